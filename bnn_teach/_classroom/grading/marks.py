"""From results and decisions to marks. This is the only place where they are combined.

- A decision counts only on the ground on which it was made. Otherwise it is in doubt.
- Two different marks for one thing are both in doubt.
- A member's mark replaces the group's, for that question alone.
- Penalties add. A total overrules everything. A comment changes no number.
- Work with a doubt about it is in doubt until a person accepts it as graded.
- A mark is whole, or there is none. It is whole only if nothing about it is in doubt.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from .course.submissions import Student
from .decisions import AS_GRADED, PENALTY, TOTAL, Decision, Work, snapshots, standing, what_changed
from .master import Exercise
from .scores import number

# Where a step's points come from, or why it has none.
CHECKS, BY_HAND, TO_MARK, NOT_RUN, IN_DOUBT = "checks", "by hand", "to mark", "not run", "in doubt"
ALONE = "each member alone"


@dataclass(frozen=True)
class Subtotal:
    points: float | None  # None while they are not known
    source: str
    comments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Mark:
    score: float | None  # None unless it is whole
    so_far: float  # with 0 for whatever is not known
    steps: dict[str, Subtotal]  # one for each question
    penalty: Subtotal | None  # its points are those taken off
    total: Subtotal | None
    doubts: dict[Decision, str]  # for a person to settle
    overruled: list[str]  # what the total makes pointless


def marks(
    exercises: Sequence[Exercise], works: Mapping[Student, Work], decisions: Iterable[Decision]
) -> tuple[dict[Student, Mark], dict[Decision, str]]:
    """The marks, and the questions for a person, some of which may concern nobody who is here.

    A question is a decision in doubt, or the one that would accept doubtful work.

    `works` holds everyone: each student, whether or not they handed in, and each group.
    """
    decisions = standing(decisions)
    doubts = _doubts(exercises, works, decisions)
    made_for, group_had = defaultdict(list), defaultdict(list)
    for decision in dict.fromkeys([*decisions, *doubts]):
        made_for[decision.who].append(decision)
        for member in decision.members:
            group_had[member].append(decision)
    groups = {member: group for group in works for member in group.members}
    found = {}
    for person, work in works.items():
        shared = made_for[groups[person]] if person in groups else []
        # A group's decision is still in question for someone who has left the group.
        left = [d for d in group_had[person.id] if d in doubts and d not in shared]
        found[person] = _mark(exercises, person, work, made_for[person], shared + left, doubts)
    asked = {decision for mark in found.values() for decision in mark.doubts}
    return found, {d: why for d, why in doubts.items() if d in asked or d.who not in works}


def _doubts(
    exercises: Sequence[Exercise], works: Mapping[Student, Work], decisions: list[Decision]
) -> dict[Decision, str]:
    now = {who: snapshots(exercises, work) for who, work in works.items()}
    names = {exercise.name for exercise in exercises}
    people = {who.id: who.name for who in works}
    doubts, rivals, accepted = {}, defaultdict(list), defaultdict(list)
    for decision in decisions:
        if decision.about == AS_GRADED:
            accepted[decision.who].append(decision)
        elif decision.who not in now:
            doubts[decision] = f"{decision.who.name} is not in this download"
        elif decision.about not in now[decision.who]:
            doubts[decision] = "the master has no such exercise now"
        elif change := what_changed(decision, now[decision.who][decision.about], people):
            doubts[decision] = change
        elif decision.amount and (decision.about != PENALTY or PENALTY in names):
            rivals[decision.who, decision.about].append(decision)
    for given in rivals.values():
        if len(amounts := sorted({decision.amount for decision in given})) > 1:
            doubts |= {d: f"it was given {' and also '.join(amounts)}" for d in given}
    for who, work in ((who, work) for who, work in works.items() if work.doubts):
        ground = now[who][AS_GRADED]
        if all(decision.snapshot != ground for decision in accepted[who]):
            question = [*accepted[who], Decision("", who, AS_GRADED, ground)][0]
            checks = "" if ground.earned is None else f"; the checks give {number(ground.earned)}"
            doubts[question] = "; ".join(work.doubts) + checks
    return doubts


def _mark(
    exercises: Sequence[Exercise],
    who: Student,
    work: Work,
    own: list[Decision],
    shared: list[Decision],
    doubts: dict[Decision, str],
) -> Mark:
    def comments(about: str) -> tuple[str, ...]:
        sound = [d for d in shared + own if d.about == about and d not in doubts]
        return tuple(dict.fromkeys(d.comment for d in sound if d.comment))

    def decided(about: str, otherwise: float | None, source: str) -> Subtotal:
        for decisions in (own, shared):
            if given := [d for d in decisions if d.about == about and d.amount]:
                if any(d in doubts for d in given):
                    return Subtotal(None, IN_DOUBT, comments(about))
                return Subtotal(given[0].points, BY_HAND, comments(about))
        return Subtotal(otherwise, source, comments(about))

    steps = {}
    for exercise in exercises:
        if exercise.name in work.earned:
            steps[exercise.name] = decided(exercise.name, work.earned[exercise.name], CHECKS)
        else:
            source = TO_MARK if exercise.is_manual and work.answers else NOT_RUN
            source = ALONE if who.members and exercise.is_oral else source
            steps[exercise.name] = decided(exercise.name, None, source)
    counted = {e.name: steps[e.name] for e in exercises if e.counts}
    counted = {name: step for name, step in counted.items() if step.source != ALONE}
    earned = sum(step.points or 0.0 for step in counted.values())

    others = [d for d in shared + own if d.about not in steps]
    penalties = [d for d in others if d.about == PENALTY]
    sound = [d for d in penalties if d not in doubts]
    off = min(earned, sum((d.points or 0) * (earned / 100 if d.percent else 1) for d in sound))
    penalty = Subtotal(off, BY_HAND, comments(PENALTY)) if sound else None
    total = decided(TOTAL, None, "") if any(d.about == TOTAL for d in others) else None
    asked = {d: doubts[d] for d in shared + own if d in doubts}

    if total and total.points is not None:
        overruled = [name for name, step in counted.items() if step.source in (BY_HAND, TO_MARK)]
        overruled += [PENALTY] if any(d.points for d in sound) else []
        penalty = Subtotal(0.0, BY_HAND, penalty.comments) if penalty else None
        return Mark(total.points, total.points, steps, penalty, total, {}, overruled)
    whole = not asked and all(step.points is not None for step in counted.values())
    return Mark(earned - off if whole else None, earned - off, steps, penalty, total, asked, [])
