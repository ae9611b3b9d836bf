"""grades.csv: a row for each person, which shows their result and their mark."""

from dataclasses import dataclass
from itertools import count

from bnn_teach._files import as_text, write, write_table

from .assignment import Assignment
from .cache import contents_digest
from .course.submissions import Student
from .decisions import TOTAL
from .folder import Folder
from .marks import BY_HAND, TO_MARK, Mark
from .master import Exercise
from .results import Result
from .scores import number


@dataclass(frozen=True)
class Entry:
    student: Student
    result: Result  # a member's is the group's
    mark: Mark
    exercises: list[Exercise]
    page: str  # of feedback; empty for someone who did not submit

    @property
    def shown(self) -> str:
        """The score so far. With no verdict on any work, it is not even zero."""
        has_score = self.result.counts or self.mark.score is not None
        return number(self.mark.so_far) if has_score else ""

    @property
    def late(self) -> bool | None:
        file = self.result.file
        return file.late if file and file.late is not None else self.student.late

    @property
    def to_mark(self) -> list[str]:
        steps = self.mark.steps
        return [e.name for e in self.exercises if e.counts and steps[e.name].source == TO_MARK]

    @property
    def lacks(self) -> str:
        """Why the mark is not whole."""
        asked = dict.fromkeys(f"{d.about} ({why})" for d, why in self.mark.doubts.items())
        lists = {"to mark by hand": self.to_mark, "to confirm": list(asked)}
        return "; ".join(filter(None, [self.result.problem, *_headed(lists)]))

    @property
    def status(self) -> str:
        mark, result, lacks = self.mark, self.result, self.lacks
        changed = [e.name for e in self.exercises if not e.is_manual]
        changed = [name for name in changed if mark.steps[name].source == BY_HAND]
        if mark.total and mark.total.points is not None:
            changed.append(TOTAL)
        off = mark.penalty and mark.penalty.points
        lists = {
            "flagged for review": list(result.review),
            "overridden": changed,
            "the total overrules": mark.overruled,
            "penalty": [number(off)] if off else [],
            "group": [self.student.group] if self.student.group else [],
        }
        accepted = [doubt for doubt in result.doubts + self.student.doubts if doubt not in lacks]
        notes = [lacks, *_headed(lists), *result.notes, *(f"accepted: {d}" for d in accepted)]
        return "; ".join(filter(None, notes)) or "ok"

    @property
    def full_status(self) -> str:
        """With what the gradebook shows in its other columns."""
        notes = {"late": self.late, "no answers": self.result.is_untouched}
        notes[self.status] = self.status != "ok"
        return "; ".join(note for note, holds in notes.items() if holds) or "ok"


def write_gradebook(folder: Folder, assignment: Assignment, entries: list[Entry]) -> list[str]:
    """Returns anything that must be said."""
    path, known, said = folder.path / "grades.csv", folder.record["gradebook"], []
    if path.exists() and contents_digest([str(path)]) != known:
        places = (path.with_name(f"grades.edited-{n}.csv") for n in count(1))
        write(saved := next(place for place in places if not place.exists()), path.read_bytes())
        why = "had been edited" if known else "has no record to show whether it was changed"
        said = [f"grades.csv {why}: it is kept as {saved.name}. Use overrides.csv for marks."]
    rows = [_row(entry, assignment.max_score) for entry in entries]
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    write_table(path, (map(as_text, row) for row in table))
    folder.record["gradebook"] = contents_digest([str(path)])
    folder.save()
    return said


def _row(entry: Entry, max_score: float) -> dict[str, str]:
    result = entry.result
    row = {
        "student": entry.student.name,
        "score": entry.shown,
        "max_score": number(max_score),
        "status": entry.status,
        "id": entry.student.id,
        "late": {True: "yes", False: "no", None: ""}[entry.late],
        "review": result.borrowings,
        "file": result.file.name if result.file else "",
        "feedback": entry.page and f"feedback/{entry.page}",
        "whole": "no" if entry.mark.score is None else "yes",
    }
    unknown = "0" if result.problem and entry.shown else ""  # what cannot be run earns nothing
    for name in (exercise.name for exercise in entry.exercises if exercise.counts):
        points = entry.mark.steps[name].points
        title = f"{name} (exercise)" if name in row else name
        row[title] = unknown if points is None else number(points)
    return row


def _headed(lists: dict[str, list[str]]) -> list[str]:
    return [f"{heading}: {', '.join(items)}" for heading, items in lists.items() if items]
