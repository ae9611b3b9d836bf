"""The pages, from `templates/`, which escape whatever they are given. None needs a network."""

import base64
import hashlib
import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from . import written
from .assignment import Assignment
from .attention import Concern
from .changes import Change, explained
from .decisions import Decision, standing
from .gradebook import Entry
from .intake import Intake
from .marks import BY_HAND, IN_DOUBT
from .master import Exercise, has_hidden_tests
from .notebook import Cell
from .oral import OralQuestion, listings
from .scores import earned, number, plural
from .similar import Pair

SIGNATURE = b'<meta name="generator" content="bnn-teach">'
COMMON_MISTAKES = 15

_FOLDER = Path(__file__).with_name("templates")
_TEMPLATES = Environment(
    loader=FileSystemLoader(_FOLDER),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"number": number, "plural": plural, "explained": explained}
_TEMPLATES.filters |= {"written": written.render, "standalone": written.standalone}
_TEMPLATES.globals |= {"earned": earned, "is_hidden": has_hidden_tests}
_TEMPLATES.globals |= {"BY_HAND": BY_HAND, "IN_DOUBT": IN_DOUBT}


def feedback(assignment: Assignment, entry: Entry, picture_folder: Path) -> str:
    others = [cell for cell in entry.result.failed_cells if cell[1] not in entry.mark.steps]
    return _TEMPLATES.get_template("feedback.html").render(
        assignment=assignment, entry=entry, others=others[:20], picture_folder=picture_folder
    )


def answers(
    assignment: Assignment,
    exercise: Exercise,
    entries: Sequence[Entry],
    intake: Intake,
    doubts: dict[Decision, str],
) -> str:
    """Every answer to one question."""
    known = [d for d in intake.record.decisions if d.about == exercise.name]
    decisions = defaultdict(list)
    for decision in standing(known):
        decisions[decision.who].append(decision)
    scripts = [(_FOLDER / name).read_text(encoding="utf-8") for name in ("marking.js", "maths.js")]
    hashes = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in scripts]
    return _TEMPLATES.get_template("answers.html").render(
        assignment=assignment,
        exercise=exercise,
        is_oral=exercise.is_oral,
        guide=[*exercise.statement, *exercise.cells],
        macros=written.macros(cell.source for cell in assignment.template.cells),
        answers=[
            (e, json.dumps(intake.now[e.student][exercise.name]), decisions[e.student])
            for e in entries
        ],
        known=" ".join(decision.id for decision in known),
        doubts=doubts,
        place=intake.record.token,
        scripts=scripts,
        hashes=hashes,
    )


def oral(assignment: Assignment, entries: Sequence[Entry], questions: list[OralQuestion]) -> str:
    """A sheet for each of these people. The model answers are not on it."""
    texts = [_markdown(question.text) for question in questions]
    sheets = [
        (e.student, zip(questions, texts, listings(questions, e.result.answers), strict=True))
        for e in entries
    ]
    return _TEMPLATES.get_template("oral.html").render(assignment=assignment, sheets=sheets)


@lru_cache(maxsize=64)
def _markdown(text: str) -> Markup:
    return written.standalone(written.render(Cell("markdown", text)))


def summary(
    assignment: Assignment,
    entries: list[Entry],
    concerns: list[Concern],
    changed: dict[str, list[Change]],
    similar: list[Pair],
    decisions: list[Decision],
    links: dict[str, str],
    stray: list[str],
) -> str:
    ran = [entry for entry in entries if not entry.result.problem]
    scores = [entry.mark.so_far for entry in ran]
    exercises = []
    for exercise in (exercise for exercise in assignment.exercises if exercise.counts):
        points = [p for e in ran if (p := e.mark.steps[exercise.name].points) is not None]
        kinds = Counter("full" if p >= exercise.points else "part" if p else "none" for p in points)
        exercises.append((exercise, statistics.fmean(points) if points else None, kinds))
    # Blank copies would fill the chart with one "Not answered" for each exercise.
    tried = [entry.result for entry in ran if not entry.result.is_untouched]
    made = Counter((m, name) for result in tried for name, m in result.mistakes.items() if m)
    current = {decision.id for decision in standing(decisions)}
    return _TEMPLATES.get_template("summary.html").render(
        assignment=assignment,
        entries=entries,
        concerns=concerns,
        changed=changed,
        similar=similar,
        replaced=[d for d in decisions if d.id not in current and (d.amount or d.comment)],
        links=links,
        has_oral=any(exercise.is_oral for exercise in assignment.exercises),
        pending=Counter(name for entry in entries for name in entry.to_mark),
        scores=scores,
        median=statistics.median(scores or [0]),
        absent=sum(not entry.page for entry in entries),
        exercises=exercises,
        mistakes=made.most_common(COMMON_MISTAKES),
        untouched=len(ran) - len(tried),
        stray=stray[:200],
    )
