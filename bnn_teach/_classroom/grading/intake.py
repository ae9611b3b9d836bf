"""Turn what people typed and saved into decisions, and keep overrides.csv in step with them."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import date

from bnn_teach._files import digest, naming

from .course.names import Directory
from .course.overrides import CONFIRM, MarkRow, MarksFile
from .course.submissions import Student, name_key
from .decisions import PENALTY, TOTAL, Decision, Snapshot, snapshots, standing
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
        self.now = {who: snapshots(exercises, result.work) for who, result in results.items()}
        self.record = read_record(folder.path, self.directory)
        self.spellings = {d.spelling: d.who for d in self.record.decisions}
        self.sheet = MarksFile(folder.path / "overrides.csv", optional=True)
        self.rows: dict[MarkRow, Decision] = {}
        self.news: list[str] = []
        self._take_overrides()

    def _take_overrides(self) -> None:
        """A new row is a new decision, and a row that has gone withdraws one."""
        before = standing(self.record.decisions)
        known = {_content(decision): decision for decision in before}
        read = {}
        for row in (row for row in self.sheet.rows if not row.is_empty):
            with _naming(self.sheet, row):
                read[row] = self._read(row, self.sheet), row.is_confirmed
        typed = {_content(decision) for decision, _ in read.values()}
        gone = [decision for decision in before if _content(decision) not in typed]
        for row, (decision, is_confirmed) in read.items():
            with _naming(self.sheet, row):
                if _content(decision) not in known:
                    known[_content(decision)] = self._add_typed(decision, gone)
                self.rows[row] = known[_content(decision)]
                if is_confirmed:
                    self.rows[row] = self._confirm(self.rows[row], [*before, *known.values()])
        kept = {(decision.who, decision.about) for decision in self.rows.values()}
        for old in gone:
            self._add(replace(old, points=None, comment="", follows=(old.id,), source=_today()))
            if (old.who, old.about) not in kept:
                what = old.amount or "a comment"
                self.news.append(f"Withdrawn, since its row is gone: {_about(old)}, {what}.")

    def _add_typed(self, new: Decision, gone: list[Decision]) -> Decision:
        same = [d for d in gone if _content(d)[:3] == _content(new)[:3] and d.amount]
        if same:  # only its comment was edited, which settles no doubt about the points
            return self._add(replace(new, snapshot=same[0].snapshot))
        snapshot = self._snapshot(new, self.record.histories[new.who].shown)
        return self._add(replace(new, snapshot=snapshot))

    def _confirm(self, old: Decision, others: list[Decision]) -> Decision:
        """The same decision for today's snapshot, in place of any other mark for the same thing."""
        rivals = [d for d in others if _content(d) == _content(old)]
        if old.amount and not self._is_penalty(old.about):
            rivals = [d for d in others if (d.who, d.about) == (old.who, old.about) and d.amount]
        follows = tuple(dict.fromkeys(d.id for d in rivals))
        snapshot = self._snapshot(old, self.record.histories[old.who].shown)
        return self._add(replace(old, snapshot=snapshot, follows=follows, source=_today()))

    def _snapshot(self, decision: Decision, shown: Mapping[str, Snapshot]) -> Snapshot:
        """What the person had before them: the last run's pages, and not today's download."""
        now = self.now.get(decision.who, {}).get(decision.about)
        for snapshot in filter(None, (shown.get(decision.about), now)):
            if _fits(decision, snapshot):
                return snapshot
        if not now:
            raise ValueError(f"there is no {_about(decision)} any more; delete the row")
        if not now.maximum:
            raise ValueError("this question has no points: give it some in the master first")
        raise ValueError(f"points must be from 0 to {number(now.maximum)}, not {decision.amount!r}")

    def take(self, sheet: MarksFile, is_known: Callable[[Decision], bool]) -> None:
        """Take in a file of marks. One that is in the record, or `is_known`, does nothing."""
        path, homework = sheet.path, self.folder.name
        if other := {row["homework"] for row in sheet.rows} - {homework, ""}:
            raise ValueError(f"{path} has the marks of {min(other)}, not of {homework}")
        by_id = {decision.id: decision for decision in self.record.decisions}
        seen = set(map(_content, by_id.values()))
        count, rows = len(by_id), [row for row in sheet.rows if row["ground"] or not row.is_empty]
        for row in rows:
            with _naming(sheet, row):
                new = self._read(row, sheet)
                if snapshot := row.snapshot:
                    new = _as_saved(new, row, snapshot, by_id)
                    if new.id not in by_id:
                        self.record.decisions.append(by_id.setdefault(new.id, new))
                elif not (_content(new) in seen or is_known(new)):
                    # Nothing says when it was written, so it may be as old as the folder.
                    history = self.record.histories[new.who]
                    self._add(
                        replace(new, snapshot=self._snapshot(new, history.shown | history.first))
                    )
                    seen.add(_content(new))
        count = len(self.record.decisions) - count
        self.news.append(
            f"{path.name}: {plural(count, 'new decision')}; {len(rows) - count} taken in before."
        )

    def _read(self, row: MarkRow, sheet: MarksFile) -> Decision:
        who, about = self._subject(row)
        points, percent = row.amount(self._is_penalty(about))
        return Decision(
            "",
            who,
            about,
            NOWHERE,
            points,
            percent,
            row["comment"],
            spelling=(row["student"], row["id"]),
            source=_today(sheet.path.name),
        )

    def _subject(self, row: MarkRow) -> tuple[Student, str]:
        spelling, exercise = (row["student"], row["id"]), row["exercise"]
        names = list(dict.fromkeys([TOTAL, PENALTY, *(e.name for e in self.exercises)]))
        fits = (
            [exercise]
            if exercise in names
            else [n for n in names if name_key(n) == name_key(exercise)]
        )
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
        asked = {_content(decision): doubt for decision, doubt in doubts.items()}
        for row in self.sheet.rows:
            doubt = asked.get(_content(self.rows[row])) if row in self.rows else None
            row[CONFIRM] = f"{doubt[0].upper()}{doubt[1:]}. Keep it?" if doubt else ""
        self.sheet.save()  # first, since it is the one that may be open in Excel
        self.record.save(self.folder.path)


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


def _fits(decision: Decision, snapshot: Snapshot) -> bool:
    return decision.percent or (decision.points or 0.0) <= snapshot.maximum + 1e-9


def _about(decision: Decision) -> str:
    return f"{decision.about} of {decision.who.name}"


def _today(file: str = "overrides.csv") -> str:
    return f"{file}, {date.today()}"


def _naming(sheet: MarksFile, row: MarkRow) -> AbstractContextManager[None]:
    return naming(f"{sheet.path}, row {row.number}")
