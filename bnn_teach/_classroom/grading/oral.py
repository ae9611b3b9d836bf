"""The questions of an oral, and as much of a student's code as fits on a page beside them."""

import ast
import re
import textwrap
from dataclasses import dataclass
from functools import lru_cache

from . import code
from .notebook import Cell

# A heading that names exercises, and the paragraph after it. The rest is for the examiner.
_QUESTION = re.compile(r"(?m)^#+ +((?:`[^`\n]+`[, ]*)+)\n\s*((?:.*\S.*\n?)+)")
LINES_ON_A_PAGE, LINE_WIDTH = 68, 72  # as templates/oral.html prints them
LINES_FOR_A_QUESTION = 9  # the room that its own text takes


@dataclass(frozen=True)
class OralQuestion:
    exercises: list[str]
    cell: Cell  # its text


def oral_questions(cell: Cell) -> list[OralQuestion]:
    """Any task may have some, in its mark scheme."""
    scheme = cell.source.partition("BEGIN MARK SCHEME")[2] if cell.marks.get("task") else ""
    scheme = re.split(r"(?m)^.*END MARK SCHEME", scheme)[0]
    return [
        OralQuestion(re.findall(r"`([^`]+)`", names), Cell("markdown", text.strip()))
        for names, text in _QUESTION.findall(scheme)
    ]


def listings(questions: list[OralQuestion], answers: dict[str, str]) -> list[str]:
    """The code for each question. Short ones leave their room to the long ones."""
    wanted = [
        [line for name in question.exercises for line in _lines(answers.get(name, ""))]
        for question in questions
    ]
    room, found = LINES_ON_A_PAGE, [""] * len(questions)
    for done, index in enumerate(sorted(range(len(wanted)), key=lambda i: len(wanted[i]))):
        lines, share = wanted[index], max(room // (len(wanted) - done), LINES_FOR_A_QUESTION)
        if len(lines) > share:
            lines = [*lines[: share - 1], f"[{len(lines) - share + 1} more lines in the notebook]"]
        room -= max(len(lines), LINES_FOR_A_QUESTION)
        found[index] = "\n".join(lines)
    return found


@lru_cache(maxsize=2048)
def _lines(source: str) -> list[str]:
    """Without empty lines or docstrings, which are mostly the stub's."""
    lines: list[str] = code.without_magics(source).expandtabs(4).split("\n")
    for node in code.statements(source):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
            first, last = node.body[0].lineno, node.body[0].end_lineno or 0
            if first > node.lineno:
                lines[first - 1 : last] = [""] * (last - first + 1)
    wrap = textwrap.TextWrapper(LINE_WIDTH, subsequent_indent=" " * 12, break_on_hyphens=False).wrap
    return [part for line in lines for part in wrap(line)]
