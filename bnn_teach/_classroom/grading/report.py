"""The pages that `grade` writes in its folder. They show marks, and work none out."""

import re
import zipfile
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

from bnn_teach._files import replacing, write

from ..mathjax import copy_mathjax
from . import pages
from .assignment import Assignment
from .course.submissions import SUFFIX, Student
from .decisions import Decision
from .gradebook import Entry
from .intake import Intake
from .master import Exercise
from .oral import oral_questions


def page_names(students: list[Student]) -> dict[Student, str]:
    """A group has a page, which all its members are sent; and each of them has their own."""
    taken: set[str] = set()
    everyone = [each for student in students for each in (student, *student.members)]
    return {s: _unique(_file_name(s.in_download or s.name, s.id), taken) for s in everyone}


def write_feedback(out: Path, assignment: Assignment, entries: Iterable[Entry]) -> None:
    found = ((e.page, pages.feedback(assignment, e, out / "answers")) for e in entries if e.page)
    _replace_pages(out / "feedback", found)


def write_zip(out: Path, submissions: Sequence[Entry]) -> None:
    """Canvas and Moodle know whose a page is by the name that the submission had."""
    taken: set[str] = set()
    with (
        replacing(out / "feedback.zip") as partial,
        zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for entry in submissions:
            name = "/".join(entry.result.file.parts) if entry.result.file else entry.page
            archive.write(out / "feedback" / entry.page, _unique(SUFFIX.sub("", name), taken))


def write_marking_pages(
    out: Path,
    assignment: Assignment,
    by_hand: Iterable[tuple[Exercise, Sequence[Entry]]],
    intake: Intake,
    doubts: dict[Decision, str],
) -> dict[str, str]:
    """A page for each question that a person marks. Returns their names, by question."""
    taken: set[str] = set()
    links = {}
    for exercise, entries in by_hand:
        page = pages.answers(assignment, exercise, entries, intake, doubts)
        links[exercise.name] = _unique(_file_name(exercise.name), taken)
        write(out / "answers" / links[exercise.name], page)
    if links:
        copy_mathjax(out / "answers")
    return links


def write_oral_sheets(out: Path, assignment: Assignment, people: Sequence[Entry]) -> None:
    """One for each person whose work could be read, and all of them in one file, to print."""
    questions = [q for exercise in assignment.exercises for q in oral_questions(exercise.cells[0])]
    ready = [entry for entry in people if questions and not entry.result.problem]
    _replace_pages(out / "oral", ((e.page, pages.oral(assignment, [e], questions)) for e in ready))
    if questions:
        write(out / "oral.html", pages.oral(assignment, ready, questions))


def _replace_pages(folder: Path, new: Iterable[tuple[str, str]]) -> None:
    current = set()
    for name, page in new:
        write(folder / name, page)
        current.add(name.casefold())
    for path in folder.glob("*.html"):
        # Left by an earlier run, for someone who is no longer in the download.
        if path.name.casefold() not in current and pages.SIGNATURE in path.read_bytes():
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
