"""The pages that `grade` writes in its folder. They show marks, and work none out.

They come from `templates/`, which escape whatever they are given. None needs a network.
"""

import base64
import hashlib
import json
import re
import statistics
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import count
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from bnn_teach._files import replacing, write

from ..mathjax import copy_mathjax
from . import written
from .assignment import Assignment
from .changes import explained
from .course.submissions import SUFFIX, Student
from .decisions import Decision, standing
from .gradebook import Entry
from .intake import Intake
from .marks import ALONE, BY_HAND, IN_DOUBT
from .master import Exercise, has_hidden_tests
from .notebook import KERNEL
from .oral import listings, oral_questions
from .record import Record
from .scores import earned, number, plural, some_of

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
_TEMPLATES.globals |= {"earned": earned, "is_hidden": has_hidden_tests, "listings": listings}
_TEMPLATES.globals |= {"oral_questions": oral_questions, "in_jupyter": False}
_TEMPLATES.globals |= {"ALONE": ALONE, "BY_HAND": BY_HAND, "IN_DOUBT": IN_DOUBT}


def page_names(students: list[Student]) -> dict[Student, str]:
    """A group has a page, which all its members are sent; and each of them has their own."""
    taken: set[str] = set()
    everyone = [each for student in students for each in (student, *student.members)]
    return {s: _unique(_file_name(s.in_download or s.name, s.id), taken) for s in everyone}


def write_feedback(out: Path, assignment: Assignment, entries: Iterable[Entry]) -> None:
    page = partial(_render, "feedback.html", assignment=assignment, pictures=out / "answers")
    _replace_pages(out / "feedback", ((e.page, page(entry=e)) for e in entries if e.page))


def write_zip(out: Path, assignment: Assignment, submissions: Sequence[Entry]) -> list[str]:
    """Canvas and Moodle know whose a page is by the name that the submission had.

    Canvas then hands it over under that very name, so it must be a file of the same kind.
    Returns anything that must be said.
    """
    taken, unsent = set[str](), []
    with (
        replacing(out / "feedback.zip") as path,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for entry in submissions:
            page, file = out / "feedback" / entry.page, entry.result.file
            name = "/".join(file.parts) if file else entry.page
            if not file or file.late is None:  # not from Canvas
                archive.write(page, _unique(SUFFIX.sub("", name), taken))
            elif name.lower().endswith(".zip"):
                with archive.open(name, "w") as stream, zipfile.ZipFile(stream, "w") as inner:
                    inner.write(page, "feedback.html")
            elif file.is_notebook:
                archive.writestr(name, _as_notebook(assignment, entry, out / "answers"))
            else:
                unsent.append(entry.page)
    said = f"feedback.zip leaves out work that is no notebook: send {some_of(unsent)} yourself."
    return [said] if unsent else []


def _as_notebook(assignment: Assignment, entry: Entry, pictures: Path) -> str:
    """The page, as one line of HTML in which Markdown finds nothing to change."""
    page = _render(
        "feedback.html", assignment=assignment, entry=entry, pictures=pictures, in_jupyter=True
    )
    body = page.partition("<body>")[2].rpartition("</body>")[0].strip()
    text = re.sub(r"[\n\r$\\`]", lambda sign: f"&#{ord(sign[0])};", body.replace(">\n<", "><"))
    cell = {"cell_type": "markdown", "metadata": {}, "source": text}
    notebook = {"cells": [cell], "metadata": {"kernelspec": KERNEL}}
    return json.dumps(notebook | {"nbformat": 4, "nbformat_minor": 4})


def write_marking_pages(
    out: Path,
    assignment: Assignment,
    by_hand: Iterable[tuple[Exercise, Sequence[Entry]]],
    intake: Intake,
    doubts: dict[Decision, str],
) -> dict[str, str]:
    """A page of answers for each question that a person marks. Returns their names, by question."""
    scripts = [(_FOLDER / name).read_text(encoding="utf-8") for name in ("marking.js", "maths.js")]
    hashes = [base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in scripts]
    taken: set[str] = set()
    links = {}
    for exercise, entries in by_hand:
        known = [d for d in intake.record.decisions if d.about == exercise.name]
        decisions = defaultdict(list)
        for decision in standing(known):
            decisions[decision.who].append(decision)
        page = _render(
            "answers.html",
            assignment=assignment,
            exercise=exercise,
            macros=written.macros(cell.source for cell in assignment.template.cells),
            answers=[
                (e, json.dumps(intake.now[e.student][exercise.name]), decisions[e.student])
                for e in entries
            ],
            known=known,
            doubts=doubts,
            place=intake.record.token,
            scripts=scripts,
            hashes=hashes,
        )
        links[exercise.name] = _unique(_file_name(exercise.name), taken)
        write(out / "answers" / links[exercise.name], page)
    if links:
        copy_mathjax(out / "answers")
    return links


def write_oral_sheets(out: Path, assignment: Assignment, people: Sequence[Entry]) -> None:
    """One for each person whose work could be read, and all of them in one file, to print.

    The model answers are not on them.
    """
    questions = [q for exercise in assignment.exercises for q in oral_questions(exercise.cells[0])]
    page = partial(_render, "oral.html", assignment=assignment, questions=questions)
    ready = [entry for entry in people if questions and not entry.result.problem]
    _replace_pages(out / "oral", ((e.page, page(entries=[e])) for e in ready))
    if questions:
        write(out / "oral.html", page(entries=ready))


def write_summary(
    out: Path, assignment: Assignment, entries: list[Entry], record: Record, **facts: object
) -> None:
    ran = [entry for entry in entries if not entry.result.problem]
    scores = [entry.mark.so_far for entry in ran]
    exercises = []
    for exercise in (exercise for exercise in assignment.exercises if exercise.points):
        points = [p for e in ran if (p := e.mark.steps[exercise.name].points) is not None]
        kinds = Counter("full" if p >= exercise.points else "part" if p else "none" for p in points)
        exercises.append((exercise, statistics.fmean(points) if points else None, kinds))
    # Blank copies would fill the chart with one "Not answered" for each exercise.
    tried = [entry.result for entry in ran if not entry.result.is_untouched]
    made = Counter((m, name) for result in tried for name, m in result.mistakes.items() if m)
    current = {decision.id for decision in standing(record.decisions)}
    page = _render(
        "summary.html",
        assignment=assignment,
        entries=sorted(entries, key=lambda entry: entry.full_status == "ok"),
        replaced=[d for d in record.decisions if d.id not in current and (d.amount or d.comment)],
        pending=Counter(name for entry in entries for name in entry.to_mark),
        scores=scores,
        median=statistics.median(scores or [0]),
        absent=sum(not entry.page for entry in entries),
        exercises=exercises,
        mistakes=made.most_common(COMMON_MISTAKES),
        untouched=len(ran) - len(tried),
        **facts,
    )
    write(out / "summary.html", page)


def _render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _replace_pages(folder: Path, new: Iterable[tuple[str, str]]) -> None:
    current = set()
    for name, page in new:
        write(folder / name, page)
        current.add(name.casefold())
    for path in folder.glob("*.html"):
        # Left by an earlier run, for someone who is no longer in the download.
        if path.name.casefold() not in current and SIGNATURE in path.read_bytes():
            path.unlink()


def _file_name(name: str, key: str = "") -> str:
    """A name that every file system takes."""
    name = re.sub(r"[^\w-]+", "_", name).strip("_-")[:50] or "student"
    reserved = re.fullmatch(r"con|prn|aux|nul|(com|lpt)\d", name, re.IGNORECASE)
    suffix = re.sub(r"\W", "", key)[:30]
    return f"{name}_{suffix}" if suffix or reserved else name


def _unique(stem: str, taken: set[str]) -> str:
    names = (f"{stem}-{n}.html" if n > 1 else f"{stem}.html" for n in count(1))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())
    return name
