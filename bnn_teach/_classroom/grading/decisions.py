"""What a person decided, and a snapshot of what they had before them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bnn_teach._files import digest

from .course.submissions import Student
from .master import Exercise
from .scores import number, some_of

TOTAL, PENALTY = "total", "penalty"
AS_GRADED = "as graded"  # a decision about this accepts the work in spite of its doubts


@dataclass(frozen=True)
class Work:
    """What one student or group handed in. `Work()` is nothing at all."""

    fingerprint: str = ""
    answers: Mapping[str, str] = field(default_factory=dict)  # a fingerprint for each question
    earned: Mapping[str, float] = field(default_factory=dict)  # from checks, if they were run
    people: tuple[str, ...] = ()  # the ids of a group's members
    doubts: tuple[str, ...] = ()  # why these may not be the right points, or the right people


class Snapshot(NamedTuple):
    """All that a decision depends on. The stored files hold it as a list, its "ground"."""

    people: tuple[str, ...]
    work: str
    question: str
    maximum: float
    earned: float | None

    @staticmethod
    def from_fields(fields: list[Any]) -> "Snapshot":
        people, work, question, maximum, earned = fields
        earned = None if earned is None else float(earned)
        return Snapshot(tuple(map(str, people)), str(work), str(question), float(maximum), earned)


@dataclass(frozen=True)
class Decision:
    """A mark, a penalty or a comment. One with none of these withdraws those that it follows."""

    id: str
    who: Student  # a person, or a group
    about: str  # a question's name, TOTAL, PENALTY or AS_GRADED
    snapshot: Snapshot
    points: float | None = None
    percent: bool = False  # only a penalty can be
    comment: str = ""
    follows: tuple[str, ...] = ()  # the decisions that it replaces
    spelling: tuple[str, str] = ("", "")  # the name and id, as its row gave them
    source: str = ""  # the file that it came from, and the day

    @property
    def members(self) -> tuple[str, ...]:
        """If it was made for a group, their ids. A member has an id, and a group has none."""
        return () if self.who.id else self.snapshot.people

    @property
    def amount(self) -> str:
        unit = "%" if self.percent else ""
        return "" if self.points is None else number(self.points) + unit


def standing(decisions: Iterable[Decision]) -> list[Decision]:
    """Those that nothing has replaced. The order in which they arrived makes no difference."""
    unique = {decision.id: decision for decision in decisions}
    replaced = {earlier for decision in unique.values() for earlier in decision.follows}
    return [d for d in unique.values() if d.id not in replaced and (d.amount or d.comment)]


def snapshots(exercises: Sequence[Exercise], work: Work) -> dict[str, Snapshot]:
    """The snapshot for each decision that could be made about this work."""
    counted = [exercise for exercise in exercises if exercise.points]
    maximum = sum(exercise.points for exercise in counted)
    wording = digest([exercise.wording for exercise in counted])
    earned = sum(work.earned.values()) if work.earned else None
    found = {
        TOTAL: Snapshot(work.people, work.fingerprint, wording, maximum, earned),
        # A penalty comes off whatever is earned, so it does not depend on any question.
        PENALTY: Snapshot(work.people, work.fingerprint, "", maximum, None),
        AS_GRADED: Snapshot(work.people, work.fingerprint, digest(work.doubts), 0.0, earned),
    }
    for e in exercises:  # an exercise that is itself called "total" keeps its name
        answer = work.answers.get(e.name, work.fingerprint)
        found[e.name] = Snapshot(work.people, answer, e.wording, e.points, work.earned.get(e.name))
    return found


def what_changed(decision: Decision, now: Snapshot, names: Mapping[str, str]) -> str:
    """What has changed since the decision was made; empty if it has not. `names` are by id."""
    then = decision.snapshot
    if then.work and not now.work:
        return "the work is not in this download"
    if then.people != now.people:
        moves = [f"{names.get(key, key)} joined" for key in now.people if key not in then.people]
        moves += [f"{names.get(key, key)} left" for key in then.people if key not in now.people]
        return f"the group has changed: {some_of(moves)}"
    if decision.amount and not decision.percent and then.maximum != now.maximum:
        return f"it was given out of {number(then.maximum)}, not {number(now.maximum)}"
    checks = "" if now.earned is None else f", and the checks now give {number(now.earned)}"
    if then.question != now.question:
        return f"the master has changed{checks}"
    if then.work != now.work:
        return f"new work since it was marked by hand{checks}"
    if decision.amount and then.earned != now.earned:
        return f"the checks gave other points when it was marked{checks}"
    return ""
