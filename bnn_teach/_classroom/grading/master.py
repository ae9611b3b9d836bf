"""A master notebook: its exercises, and what a student sees of each cell."""

import json
import math
import re
import textwrap
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from bnn_teach._files import digest, naming

from . import code
from .notebook import Cell, Notebook, parse_notebook, read_notebook
from .oral import oral_questions

SOLUTION, HIDDEN, MARK_SCHEME = "SOLUTION", "HIDDEN TESTS", "MARK SCHEME"
CODE_STUB = "# YOUR CODE HERE\nraise NotImplementedError()"
TEXT_STUB = "YOUR ANSWER HERE"
SHOW_SCORE = re.compile(r"(?m)^show_score\(\)$")
OPTIONAL = "from bnn_teach.homework import optional\n\nwith optional():\n"


@dataclass(frozen=True)
class Exercise:
    """What gets one column of the gradebook: an answer's checks, or one hand-marked cell."""

    name: str
    cells: tuple[Cell, ...]
    statement: tuple[Cell, ...]  # the text cell that sets it, if there is one

    @cached_property
    def wording(self) -> str:
        """A fingerprint of what was asked, with its checks or its rubric."""
        texts = [" ".join(cell.source.split()) for cell in self.statement]
        return digest(texts + [code.content(cell.source) for cell in self.cells])

    @property
    def question(self) -> list[Cell]:
        """The text that asks for it, as students got it."""
        cells = self.cells if self.is_task else self.statement
        return [replace(cell, source=student_source(cell)) for cell in cells]

    @property
    def points(self) -> float:
        return sum(cell.points for cell in self.cells)

    @property
    def is_manual(self) -> bool:
        return self.cells[0].is_manual

    @property
    def is_task(self) -> bool:
        """Whether it has no answer cell of its own."""
        return self.is_manual and not self.cells[0].is_answer

    @property
    def is_oral(self) -> bool:
        return bool(oral_questions(self.cells[0]))

    @property
    def counts(self) -> bool:
        """A written question without points can be read and commented on, and needs no mark."""
        return not self.is_manual or self.points > 0


def read_master(path: Path) -> Notebook:
    """Read a master, and refuse one that would leak a solution or could not be graded."""
    master = read_notebook(path)
    if master.release_record:
        raise ValueError(f"{path} is a student copy: give the master, which has the solutions")
    for number, cell in enumerate(master.cells, start=1):
        with naming(f"{path}, cell {number}"):
            _validate(cell)
    for name, count in Counter(cell.grade_id for cell in master.cells).items():
        if name and count > 1:
            raise ValueError(f"{path}: {count} cells have the grade_id {name!r}; rename one")
    answers = [cell.grade_id for cell in master.cells if cell.is_answer]
    for number, cell in enumerate(master.cells, start=1):
        for name in {n for q in oral_questions(cell) for n in q.exercises} - set(answers):
            raise ValueError(
                f"{path}, cell {number}: an oral question is about {name!r}, which is no answer "
                f"cell; choose from {', '.join(answers)}"
            )
    if not exercises(master):
        raise ValueError(
            f"{path} has no graded cell: a check needs nbgrader metadata with "
            '"grade": true, a "grade_id" and "points"'
        )
    return master


def exercises(notebook: Notebook) -> list[Exercise]:
    """Group the graded cells: a check belongs to the answer it is named after, or the last one."""
    answers = [c.grade_id for c in notebook.cells if c.is_answer and not c.is_manual]
    groups: dict[str, list[Cell]] = {}
    last_answer = ""
    for cell in notebook.cells:
        if cell.is_manual:
            groups[cell.grade_id] = [cell]
            if cell.kind == "code":
                last_answer = ""  # its name is taken, so its checks go under their own
        elif cell.is_answer:
            last_answer = cell.grade_id
        elif cell.is_check:
            stem = re.sub(r"_(check|hidden)$", "", cell.grade_id)
            name = stem if stem in answers else last_answer or cell.grade_id
            groups.setdefault(name, []).append(cell)
    set_by = {
        cell.grade_id: (above,)
        for above, cell in pairwise(notebook.cells)
        if cell.is_answer and above.kind == "markdown" and not above.is_manual
    }
    return [Exercise(name, tuple(cells), set_by.get(name, ())) for name, cells in groups.items()]


def graded_cells(master: Notebook) -> list[dict[str, Any]]:
    """The list by which `check` knows the points, and notices a deleted or edited check."""
    return [
        {
            "exercise": exercise.name,
            "grade_id": c.grade_id,
            "points": c.points,
            "kind": "hidden" if has_hidden_tests(c) else "manual" if c.is_manual else "visible",
            "source": student_source(c) if c.is_check else "",
        }
        for exercise in exercises(master)
        for c in exercise.cells
    ]


def released_sources(master: Notebook) -> list[str]:
    """Each cell as students get it. A bare `show_score()` is given the visible checks.

    The check of an exercise with no points lets Run All go on past a blank answer.
    """
    quoted = partial(json.dumps, ensure_ascii=False)  # in double quotes, as formatters write them
    checks = [
        f"    ({quoted(entry['exercise'])}, {entry['points']:g}, {quoted(entry['source'])}),\n"
        for entry in graded_cells(master)
        if entry["kind"] == "visible"
    ]
    call = f"show_score(\n{''.join(checks)})"
    sources = [SHOW_SCORE.sub(lambda _: call, student_source(cell)) for cell in master.cells]
    optional = [c for e in exercises(master) if not e.points for c in e.cells if c.is_check]
    for index, source in enumerate(sources):
        can_be_indented = code.statements(source) and not re.search("%%|\"\"\"|'''", source)
        if master.cells[index] in optional and can_be_indented:
            sources[index] = OPTIONAL + textwrap.indent(source, "    ")
    return sources


def gives_away(name: str, content: bytes) -> str:
    """What a file holds that is not for students; "" if nothing. Any kind of file can hold it."""
    if marker := re.search(f"BEGIN ({SOLUTION}|{HIDDEN}|{MARK_SCHEME})".encode(), content):
        return f"a master: it has {marker[0].decode()}"
    with naming(name):
        cells = parse_notebook(content).cells if name.lower().endswith(".ipynb") else []
    for number, cell in enumerate(cells, start=1):
        if cell.is_answer and not re.search(f"YOUR CODE HERE|{TEXT_STUB}", cell.source):
            return f"a master, or a solved copy: cell {number} has its answer"
    return ""


def has_hidden_tests(cell: Cell) -> bool:
    return f"BEGIN {HIDDEN}" in cell.source


def student_source(cell: Cell) -> str:
    """The cell's text with its solutions, hidden tests and mark scheme taken out."""
    source = _replace_regions(_replace_regions(cell.source, HIDDEN, ""), MARK_SCHEME, "")
    stub = CODE_STUB if cell.kind == "code" else TEXT_STUB
    if cell.is_answer and f"BEGIN {SOLUTION}" not in source:
        return stub
    source = _replace_regions(source, SOLUTION, stub)
    if has_hidden_tests(cell) and not source.strip():
        return "# Hidden checks run here when your work is graded."
    return source if source == cell.source else source.strip("\n")


def _replace_regions(source: str, name: str, stub: str) -> str:
    kept = []
    inside = False
    for line in source.split("\n"):
        if f"BEGIN {name}" in line:
            if inside:
                raise ValueError(f"BEGIN {name} comes twice with no END {name} between")
            inside = True
            indent = line[: len(line) - len(line.lstrip())]
            kept += [indent + part for part in stub.splitlines()]
        elif f"END {name}" in line:
            if not inside:
                raise ValueError(f"END {name} has no BEGIN {name} before it")
            inside = False
        elif not inside:
            kept.append(line)
    if inside:
        raise ValueError(f"BEGIN {name} has no END {name} after it")
    return "\n".join(kept)


def _validate(cell: Cell) -> None:
    graded = cell.is_check or cell.is_manual
    if (graded or cell.is_answer) and not cell.grade_id:
        raise ValueError("its nbgrader metadata needs a grade_id")
    if graded and not 0 <= cell.points < math.inf:
        raise ValueError('its nbgrader metadata needs "points": a number, zero or more')
    if cell.is_check and cell.kind != "code":
        raise ValueError('a check must be a code cell; to mark it by hand, set "solution": true')
    if f"BEGIN {SOLUTION}" in cell.source and not cell.is_answer:
        raise ValueError('it holds a solution, so its nbgrader metadata needs "solution": true')
    if has_hidden_tests(cell) and not cell.is_check:
        raise ValueError('it holds hidden tests, so its nbgrader metadata needs "grade": true')
    if re.search(r"^\s*### (HASHED )?AUTOTEST", cell.source, re.MULTILINE):
        raise ValueError(
            "it has an AUTOTEST line: expand it first, with "
            "`nbgrader generate_assignment --source_with_tests`"
        )
    # A mistyped marker would hand the solution to the class.
    marker = r"^[ \t]*#+ *(begin|end)[ _-]*(solutions?|hidden[ _-]*tests?)[ #]*$"
    # In an answer with no true marker, it would erase the signature and the docstring too.
    whole = cell.is_answer and f"BEGIN {SOLUTION}" not in cell.source
    shown = _replace_regions(cell.source, MARK_SCHEME, "") if whole else student_source(cell)
    if typo := re.search(marker, shown, re.IGNORECASE | re.MULTILINE):
        raise ValueError(
            f"{typo.group().strip()!r} is not a marker: write BEGIN or END, "
            f"then {SOLUTION} or {HIDDEN}, in capitals"
        )
