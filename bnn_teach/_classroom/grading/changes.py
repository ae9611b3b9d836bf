"""Name each mark that changes: whose, from what, to what, and why."""

from .course.roster import Roster
from .course.tables import read_number
from .decisions import PENALTY, TOTAL
from .gradebook import Entry
from .marks import Mark, Subtotal
from .record import History
from .scores import number


def change(entry: Entry, history: History, roster: Roster | None) -> str | None:
    """From the roster's mark if upload.csv replaces it, and otherwise from the last whole one."""
    mark = entry.mark
    if roster and entry.student in roster.replaced:
        before, after = roster.replaced[entry.student]
        ours = [s for s in history.steps if roster.scaled(float(s)) == read_number(before)]
        why = _difference(history.steps[ours[-1]], mark) if ours else ""
        why = why or f"{before} did not come from this folder; now {explained(mark)}"
        return f"{before} to {after}. Why: {why}"
    if history.score is None:
        return None
    before = number(history.score)
    if mark.score is None:
        return None if history.is_held else f"{before} to no mark. Why: {entry.lacks}"
    why = _difference(history.steps[before], mark) or explained(mark)
    return None if before == entry.shown else f"{before} to {entry.shown}. Why: {why}"


def note_given(entry: Entry, history: History) -> None:
    """Before a mark is written, since it may then reach the roster."""
    if entry.mark.score is not None:
        history.steps.pop(entry.shown, None)  # the latest comes last
        history.steps[entry.shown] = {n: s.points or 0.0 for n, s in _steps(entry.mark).items()}
        history.group = entry.student.group


def note_told(entry: Entry, history: History) -> None:
    """After a change has been shown, so that a run that is killed hides none."""
    history.is_held = entry.mark.score is None
    history.score = history.score if history.is_held else entry.mark.score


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
