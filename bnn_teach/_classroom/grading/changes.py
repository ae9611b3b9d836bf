"""Name each mark that changes: whose, from what, to what, and why."""

from collections.abc import Mapping
from dataclasses import dataclass

from .course.roster import Roster
from .course.submissions import Student
from .course.tables import read_number
from .decisions import PENALTY, TOTAL
from .gradebook import Entry
from .marks import Mark, Subtotal
from .record import History
from .scores import number


@dataclass(frozen=True)
class Change:
    entry: Entry
    before: str
    after: str
    why: str


def in_the_roster(
    entries: list[Entry], roster: Roster, histories: Mapping[Student, History]
) -> list[Change]:
    """The roster's marks that upload.csv replaces."""
    changes = []
    for entry in (entry for entry in entries if entry.student in roster.replaced):
        before, after = roster.replaced[entry.student]
        given = histories[entry.student].steps
        ours = [score for score in given if roster.scaled(float(score)) == read_number(before)]
        why = _difference(given[ours[-1]], entry.mark) if ours else ""
        why = why or f"{before} did not come from this folder; now {explained(entry.mark)}"
        changes.append(Change(entry, before, after, why))
    return changes


def since_the_last_whole_mark(
    entries: list[Entry], histories: Mapping[Student, History]
) -> list[Change]:
    changes = []
    for entry in entries:
        if (history := histories[entry.student]).score is None:
            continue
        before = number(history.score)
        if entry.mark.score is None and not history.is_held:
            changes.append(Change(entry, before, "no mark", entry.lacks))
        elif entry.mark.score is not None and before != entry.shown:
            why = _difference(history.steps[before], entry.mark) or explained(entry.mark)
            changes.append(Change(entry, before, entry.shown, why))
    return changes


def note_given(entries: list[Entry], histories: Mapping[Student, History]) -> None:
    """Before the marks are written: any of them may reach the roster."""
    for entry in (entry for entry in entries if entry.mark.score is not None):
        history = histories[entry.student]
        history.steps.pop(entry.shown, None)  # the latest comes last
        history.steps[entry.shown] = {n: s.points or 0.0 for n, s in _steps(entry.mark).items()}
        history.group = entry.student.group


def note_told(entries: list[Entry], histories: Mapping[Student, History]) -> None:
    """After the changes have been shown, so that a run that is killed hides none."""
    for entry in entries:
        history, score = histories[entry.student], entry.mark.score
        history.score, history.is_held = history.score if score is None else score, score is None


def explained(mark: Mark) -> str:
    return ", ".join(f"{name} {_said(step)}" for name, step in _steps(mark).items())


def _difference(before: dict[str, float], mark: Mark) -> str:
    now = _steps(mark)
    parts = []
    for name in before | now:
        was = number(before[name]) if name in before else "none"
        if name not in now:
            parts.append(f"{name} from {was} to none")
        elif was != number(now[name].points or 0.0):
            parts.append(f"{name} from {was} to {_said(now[name])}")
    return "; ".join(parts)


def _steps(mark: Mark) -> dict[str, Subtotal]:
    steps = [*mark.steps.items(), (PENALTY, mark.penalty), (TOTAL, mark.total)]
    return {name: step for name, step in steps if step and step.points is not None}


def _said(step: Subtotal) -> str:
    comment = f": {' / '.join(step.comments)[:80]}" if step.comments else ""
    return f"{number(step.points or 0.0)} ({step.source}{comment})"
