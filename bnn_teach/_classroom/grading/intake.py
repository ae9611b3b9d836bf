"""Turn what people typed and saved into decisions, and keep overrides.csv in step with them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

from bnn_teach._files import digest, naming

from .course.names import Directory
from .course.overrides import CONFIRM, MarkRow, MarksFile
from .course.submissions import Student, name_key
from .decisions import AS_GRADED, PENALTY, TOTAL, Decision, Snapshot, Work, snapshots, standing
from .folder import Folder
from .master import Exercise
from .record import read_record
from .results import Result
from .scores import number, plural

NOWHERE = Snapshot((), "", "", 0.0, None)


class Intake:
    """Reads the record and overrides.csv. Only `save_overrides` writes.

    A row that cannot be understood raises ValueError.
    """

    def __init__(
        self, folder: Folder, exercises: Sequence[Exercise], results: Mapping[Student, Result]
    ) -> None:
        self.folder, self.exercises, self.directory = folder, exercises, Directory(results)
        self.results = results
        self.record = read_record(folder.path, self.directory)
        self.works = {who: self._with_doubts(who, result) for who, result in results.items()}
        self.now = {who: snapshots(exercises, work) for who, work in self.works.items()}
        self.spellings = {d.spelling: d.who for d in self.record.decisions}
        self.seen = set(map(_content, self.record.decisions))
        self.sheet = MarksFile(folder.path / "overrides.csv", optional=True)
        self.rows: dict[MarkRow, Decision] = {}
        self.news: list[str] = []
        self._take_overrides()

    def _with_doubts(self, who: Student, result: Result) -> Work:
        """A doubt about a group's work is the group's, so that it is asked once."""
        doubts = [*(result.doubts if who is result.student else ()), *who.doubts]
        past = self.record.histories[who]
        if past.group not in ("", who.group) and name_key(past.group) not in result.student.uploads:
            went = f"moved to {who.group} from" if who.group else "has no part in the work of"
            doubts.append(f"{went} {past.group}, whose {list(past.steps)[-1]} the roster may have")
        return replace(result.work, doubts=tuple(doubts))

    def _take_overrides(self) -> None:
        """A new row is a new decision, and a row that has gone withdraws one.

        An older copy of the file, such as a killed run leaves, can add decisions and undo none.
        """
        record, version = self.record, self.sheet.version
        self.is_old = is_old = 0 < version < max(record.asked, default=0)
        current = standing(record.decisions)
        known = {_content(d): d for d in (*(record.decisions if is_old else ()), *current)}
        read = {}
        for row in self.sheet.rows:
            with naming(row.place):
                if row.is_empty and _is_about_the_work(row) and row.is_confirmed:
                    row["comment"] = "Accepted"
                if not row.is_empty:
                    read[row] = self._read(row, self.sheet), row.is_confirmed
        typed = {_content(decision) for decision, _ in read.values()}
        gone = [d for d in current if _content(d) not in typed and self.sheet.exists and not is_old]
        # A file with no version is one that a person made, and may never have had the pages' marks.
        gone = [d for d in gone if version or d.source.startswith(self.sheet.path.name)]
        same_points = {_content(decision)[:3]: decision for decision in gone if decision.amount}
        rivals = defaultdict(list)
        for decision in current:
            rivals[_topic(decision)].append(decision)
        asked = dict(record.asked.get(version, {}))
        for row, (new, is_confirmed) in read.items():
            with naming(row.place):
                if _content(new) not in known:
                    known[_content(new)] = self._add_typed(new, same_points.get(_content(new)[:3]))
                    rivals[_topic(new)].append(known[_content(new)])
                self.rows[row] = old = known[_content(new)]
                # A yes answers the question that stood in this version, and does so once.
                if is_confirmed and (_topic(new) in asked or version not in record.asked):
                    shown = record.histories[new.who].shown.get(new.about)
                    others = [old] if is_old else rivals[_topic(new)]
                    self.rows[row] = self._confirm(old, others, asked.get(_topic(new), shown))
                    record.asked.get(version, {}).pop(_topic(new), None)
        kept = set(map(_topic, self.rows.values()))
        for old in gone:
            self._add(replace(old, points=None, comment="", follows=(old.id,), source=_today()))
            if _topic(old) not in kept:
                what = old.amount or "a comment"
                self.news.append(f"Withdrawn, since its row is gone: {_topic(old)}, {what}.")
        if is_old:
            self.news.append(
                "overrides.csv was an older copy, so only its new rows were taken in. "
                "It is up to date now: open it again before you edit it."
            )

    def _add_typed(self, new: Decision, edited: Decision | None) -> Decision:
        if new.about == AS_GRADED:  # only a yes accepts the work
            return self._add(new)
        if edited:  # only its comment has changed, which settles no doubt about the points
            return self._add(replace(new, snapshot=edited.snapshot))
        snapshot = self._snapshot(new, self.record.histories[new.who].shown.get(new.about))
        return self._add(replace(new, snapshot=snapshot))

    def _confirm(self, old: Decision, others: list[Decision], shown: Snapshot | None) -> Decision:
        """The same decision for what was shown, in place of any other mark for the same thing."""
        rivals = [d for d in others if _content(d) == _content(old)]
        if old.amount and not self._is_penalty(old.about):
            rivals = [d for d in others if d.amount]
        follows, snapshot = tuple(d.id for d in rivals), self._snapshot(old, shown)
        return self._add(replace(old, snapshot=snapshot, follows=follows, source=_today()))

    def _snapshot(self, decision: Decision, shown: Snapshot | None) -> Snapshot:
        """What the person had before them: the last run's pages, and not today's download."""
        now = self.now.get(decision.who, {}).get(decision.about)
        for snapshot in filter(None, (shown, now)):
            if _fits(decision, snapshot):
                return snapshot
        if not now:
            raise ValueError(f"there is no {_topic(decision)} any more; delete the row")
        if not now.maximum:
            raise ValueError("this question has no points: give it some in the master first")
        raise ValueError(f"points must be from 0 to {number(now.maximum)}, not {decision.amount!r}")

    def take(self, sheet: MarksFile, is_known: Callable[[Decision], bool]) -> None:
        """Take in a file of marks. One that is in the record, or `is_known`, does nothing."""
        path, homework = sheet.path, self.folder.name
        if other := {row["homework"] for row in sheet.rows} - {homework, ""}:
            raise ValueError(f"{path} has the marks of {min(other)}, not of {homework}")
        by_id = {decision.id: decision for decision in self.record.decisions}
        count, rows = len(by_id), [row for row in sheet.rows if row["ground"] or not row.is_empty]
        for row in rows:
            with naming(row.place):
                new = self._read(row, sheet)
                if snapshot := row.snapshot:
                    new = _as_saved(new, row, snapshot, by_id)
                    if new.id not in by_id:
                        self.record.decisions.append(by_id.setdefault(new.id, new))
                        self.seen.add(_content(new))
                elif not (_content(new) in self.seen or is_known(new)):
                    # Nothing says when it was written, so it may be as old as the folder.
                    history = self.record.histories[new.who]
                    first = (history.shown | history.first).get(new.about)
                    self._add(replace(new, snapshot=self._snapshot(new, first)))
        count = len(self.record.decisions) - count
        self.news.append(
            f"{path.name}: {plural(count, 'new decision')}; {len(rows) - count} taken in before."
        )

    def _read(self, row: MarkRow, sheet: MarksFile) -> Decision:
        who, about = self._subject(row)
        if about == AS_GRADED and row["points"]:
            raise ValueError(f"to give points, add a row for an exercise or for the {TOTAL}")
        points, percent = row.amount(self._is_penalty(about))
        new = Decision("", who, about, NOWHERE, points, percent, row["comment"])
        if not (new.comment.isascii() or sheet.table.is_unicode or _content(new) in self.seen):
            raise ValueError("its comment's letters would be a guess; save the file as 'CSV UTF-8'")
        return replace(new, spelling=(row["student"], row["id"]), source=_today(sheet.path.name))

    def _subject(self, row: MarkRow) -> tuple[Student, str]:
        spelling, exercise = (row["student"], row["id"]), row["exercise"]
        names = list(dict.fromkeys([TOTAL, PENALTY, AS_GRADED, *(e.name for e in self.exercises)]))
        fits = [name for name in names if name_key(name) == name_key(exercise)]
        fits = [exercise] if exercise in fits else fits
        if row["ground"]:  # a page wrote these cells, so they were true then
            return self.directory.recall(*spelling), fits[0] if fits else exercise
        who = self.spellings.get(spelling) or self.directory.find(*spelling)
        if not fits:  # it may have left the master since this row was taken in
            earlier = {d.about for d in self.record.decisions if d.who == who}
            fits = [name for name in earlier if name_key(name) == name_key(exercise)]
        if len(fits) != 1:
            raise ValueError(f"no exercise {exercise!r}; choose from {', '.join(names)}")
        return who, fits[0]

    def _is_penalty(self, about: str) -> bool:
        return about == PENALTY and all(exercise.name != PENALTY for exercise in self.exercises)

    def _add(self, decision: Decision) -> Decision:
        self.record.decisions.append(replace(decision, id=f"row{len(self.record.decisions)}"))
        self.seen.add(_content(decision))
        return self.record.decisions[-1]

    def save_overrides(
        self, doubts: Mapping[Decision, str], to_mark: Sequence[tuple[Student, str]]
    ) -> None:
        """Give each standing decision a row, and each answer in `to_mark` at least an empty one."""
        decisions = {decision.id: decision for decision in standing(self.record.decisions)}
        places: dict[tuple[Student, str], list[MarkRow]] = defaultdict(list)
        for row in self.sheet.rows:
            if row in self.rows and self.rows[row].id not in decisions:
                row["points"] = row["comment"] = ""
                del self.rows[row]
        self.sheet.rows = [r for r in self.sheet.rows if not (r.is_empty and _is_about_the_work(r))]
        for row in self.sheet.rows:
            with suppress(ValueError):  # an empty row may be anyone's
                places[self._subject(row)].append(row)
        listed = {_content(decision) for decision in self.rows.values()}
        for who, about in to_mark:
            if not places[who, about]:
                places[who, about].append(self.sheet.add(who.name, who.id, about))
        for decision in (d for d in decisions.values() if _content(d) not in listed):
            who, about = decision.who, decision.about
            empty = [row for row in places[who, about] if row.is_empty]
            row = empty[0] if empty else self.sheet.add(*decision.spelling, about)
            row["points"], row["comment"] = decision.amount, decision.comment
            self.rows[row] = decision
            listed.add(_content(decision))
        unanswered = {self.sheet.add(d.who.name, d.who.id, d.about): d for d in doubts if not d.id}
        asked = {_content(decision): doubt for decision, doubt in doubts.items()}
        for row in self.sheet.rows:
            its = self.rows.get(row) or unanswered.get(row)
            doubt = asked.get(_content(its)) if its else None
            row[CONFIRM] = f"{doubt[0].upper()}{doubt[1:]}. Keep it?" if doubt else ""
        versions, version = self.record.asked, self.sheet.version
        last = {who: history.shown for who, history in self.record.histories.items()} | self.now
        topics = {_topic(d): last.get(d.who, {}).get(d.about, NOWHERE) for d in doubts}
        if self.is_old or self.sheet.has_changed or versions.get(version, {}) != topics:
            versions[version := max([version, *versions]) + 1] = topics
        self.record.save(self.folder.path)  # before anything that is derived from it
        if version != self.sheet.version:
            self.sheet.save(version)


def _as_saved(
    new: Decision, row: MarkRow, snapshot: Snapshot, by_id: dict[str, Decision]
) -> Decision:
    """A marking page gives a decision its identity, its snapshot and what it follows."""
    if not _fits(new, snapshot):
        raise ValueError(f"points must be from 0 to {number(snapshot.maximum)}, not {new.amount!r}")
    key = row["decision"]
    if not key or (key in by_id and _content(by_id[key]) != _content(new)):  # edited by hand
        key = digest([key, *new.spelling, *_content(new)[1:]])
    return replace(new, id=key, snapshot=snapshot, follows=tuple(row["follows"].split()))


def _content(decision: Decision) -> tuple[Student, str, str, str]:
    """All that a row of overrides.csv says."""
    return decision.who, decision.about, decision.amount, decision.comment


def _is_about_the_work(row: MarkRow) -> bool:
    return name_key(row["exercise"]) == name_key(AS_GRADED)


def _topic(decision: Decision) -> str:
    return f"{decision.about} of {decision.who}"


def _fits(decision: Decision, snapshot: Snapshot) -> bool:
    return decision.percent or (decision.points or 0.0) <= snapshot.maximum + 1e-9


def _today(file: str = "overrides.csv") -> str:
    return f"{file}, {date.today()}"
