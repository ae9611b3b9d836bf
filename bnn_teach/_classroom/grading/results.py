"""What one piece of work earned from the checks, before any person has had a say."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from bnn_teach._files import digest

from . import written
from .assignment import Assignment
from .course.download import File
from .course.submissions import Student
from .decisions import Work
from .master import Exercise, has_hidden_tests
from .rebuild import OTHER_VERSION, Rebuilt
from .running.job import OTHER_OUTPUT, STOPS, Outcome
from .scores import earned, some_of

REFUSED = re.compile("Permission denied|not permitted|name resolution|not known")
CONFINED = "a notebook may use only its own folder, and no network"


@dataclass
class Result:
    """One is kept for the whole class, so it holds no notebook and no picture."""

    student: Student
    file: File | None = None
    problem: str = ""  # why nothing could be run
    counts: bool = True  # False if there is no score to give: not even zero
    notes: list[str] = field(default_factory=list)  # what was odd, and was dealt with
    doubts: list[str] = field(default_factory=list)  # each holds the mark back
    work: Work = field(default_factory=Work)
    digest: str = ""  # of the answers, as `judged` in homework.json has it
    review: dict[str, list[str]] = field(default_factory=dict)
    is_untouched: bool = False
    mistakes: dict[str, str] = field(default_factory=dict)  # by exercise
    checks: dict[str, Outcome] = field(default_factory=dict)  # by grade_id
    failed_cells: list[tuple[str, str, Outcome]] = field(default_factory=list)  # label, grade_id
    answers: dict[str, str] = field(default_factory=dict)  # as typed, with their helpers
    written: dict[str, list[str]] = field(default_factory=dict)  # as HTML
    macros: str = ""  # the notebook's own LaTeX commands
    other_version: list[str] = field(default_factory=list)

    def not_graded(self, cause: str) -> "Result":
        self.problem, self.counts = f"not graded: {cause}", False
        return self

    @property
    def borrowings(self) -> str:
        return "; ".join(f"{name} uses {', '.join(uses)}" for name, uses in self.review.items())


def fill_in(
    result: Result,
    rebuilt: Rebuilt | None,
    outcomes: list[Outcome],
    assignment: Assignment,
    picture_folder: Path | None = None,
) -> Result:
    people = tuple(sorted(member.id for member in result.student.members))
    if not rebuilt:
        file = result.file
        result.work = Work(digest([file.name, file.size] if file else None), people=people)
        return result
    result.digest, result.other_version = rebuilt.digest, rebuilt.other_version
    result.answers = {name: rebuilt.with_helpers(name) for name in rebuilt.answers}
    result.answers = {name: written.without_pictures(text) for name, text in result.answers.items()}
    result.macros, result.is_untouched = rebuilt.macros, not rebuilt.answers
    result.written = {
        name: [written.render(cell, picture_folder) for cell in cells]
        for name, cells in rebuilt.written.items()
    }
    result.doubts += rebuilt.doubts
    result.review |= assignment.borrowed(rebuilt.steps)
    result.notes += rebuilt.notes
    for step, outcome in zip(rebuilt.steps, outcomes, strict=True):
        own = assignment.outcomes.get(step.label, Outcome())
        if step.role == "check":
            result.checks[step.grade_id] = outcome
        elif outcome.error and outcome.mistake != "Not answered" and not own.error:
            result.failed_cells.append((step.label, step.grade_id, outcome))

    points = {}
    for exercise in (exercise for exercise in assignment.exercises if not exercise.is_manual):
        points[exercise.name], result.mistakes[exercise.name] = _judge(exercise, result)
    _note_incidents(result)
    whole = digest(sorted(map(rebuilt.fingerprint, rebuilt.answers)))
    answers = {
        # A task, such as an oral, is about everything that was handed in.
        e.name: digest([rebuilt.fingerprint(e.name), whole if e.is_task else ""])
        for e in assignment.exercises
    }
    result.work = Work(whole, answers, points, people)
    return result


def _judge(exercise: Exercise, result: Result) -> tuple[float, str]:
    checks = [(cell, result.checks[cell.grade_id]) for cell in exercise.cells]
    points = sum(earned(cell.points, outcome) for cell, outcome in checks)
    failures = sorted((c for c in checks if c[1].error), key=lambda c: has_hidden_tests(c[0]))
    if not failures:
        return points, "Partial credit" if points < exercise.points else ""
    if any(cell.grade_id in result.other_version for cell in exercise.cells):
        return points, OTHER_VERSION.capitalize()
    if (failure := failures[0][1]).mistake == "Not answered" and not exercise.points:
        return points, ""  # it is optional
    if failure.error == "NameError":  # the cause is whatever kept the answer from being defined
        for _, grade_id, outcome in result.failed_cells:
            if grade_id == exercise.name:
                return points, outcome.mistake
        if not result.answers.get(exercise.name, exercise.name == exercise.cells[0].grade_id):
            return points, "Not answered"
    return points, failure.mistake


def _note_incidents(result: Result) -> None:
    """A check that was stopped has lost its points. Another cell's failure costs none in itself."""
    checks = list(result.checks.items())
    others = [(label, outcome) for label, _, outcome in result.failed_cells]
    stopped = [(name, o) for name, o in checks if o.error in (*STOPS, OTHER_OUTPUT)]
    for said, failures in [(result.doubts, stopped), (result.notes, others)]:
        for error in dict.fromkeys(outcome.error for _, outcome in failures):
            what = error.lower() if error in (*STOPS, OTHER_OUTPUT) else error[:40]
            said.append(f"{what} in {some_of([n for n, o in failures if o.error == error])}")
    if refused := [label for label, outcome in checks + others if REFUSED.search(outcome.message)]:
        result.notes.append(f"{CONFINED}; that stopped {some_of(refused)}")
    missing = [name for _, outcome in checks + others for name in outcome.missing]
    if missing and set(result.mistakes.values()) - {"", "Not answered"}:
        result.doubts.append(f"it needs {some_of(missing)}, which the grader does not have")
