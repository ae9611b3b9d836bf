"""Work out what each cell of a submission is, however it has been mangled.

A cell's code says more than its metadata, which editors drop and copying duplicates. So a cell
is the master's if it has the same code, and an answer if it defines the name that is asked for.
"""

import ast
import re
from dataclasses import dataclass, field, replace

from rapidfuzz import fuzz, process

from . import code
from .master import exercises, released_sources
from .notebook import Cell, Notebook

MAX_PIECES = 6  # into which one cell may have been split, none of them whole by itself
RESEMBLES, MAX_COMPARED = 65, 3000  # per cent of the characters, and how many of them


@dataclass(eq=False)
class StudentCell:
    """Something that the student wrote."""

    number: int  # of its cell, from 1
    source: str
    anchor: int  # the last cell of the master that came before it, or that it is; -1 for none
    is_code: bool = True
    marked_as: int | None = None  # the answer cell that its metadata names
    defines: list[int] = field(default_factory=list)  # the answers whose names it binds
    is_given: bool = False  # it was handed out like this, before the master was reworded


@dataclass
class Match:
    work: list[StudentCell]
    unchanged: list[tuple[int, int]]  # (cell number, index in the master)
    edited: list[int]  # indices of the master's locked cells
    was_split: bool
    other_version: list[str]  # the checks that differed when the student was given them


class Template:
    """The master as students received it."""

    def __init__(self, master: Notebook) -> None:
        self.cells = master.cells
        self.released = released_sources(master)
        self.names = {
            index: self._names_asked_for(index)
            for index, cell in enumerate(self.cells)
            if cell.is_answer and cell.kind == "code"
        }
        self.visible_checks = [
            index
            for index, cell in enumerate(self.cells)
            if cell.is_check and code.statements(self.released[index])
        ]
        self.texts = [
            index
            for index, cell in enumerate(self.cells)
            if cell.kind == "markdown" and not cell.is_answer
        ]
        self.by_grade_id = {c.grade_id: i for i, c in enumerate(self.cells) if c.grade_id}
        # An exercise with no points may have been added since a student was given their copy.
        self.optional = {
            self.by_grade_id[name]
            for exercise in exercises(master)
            for name in (exercise.name, *(cell.grade_id for cell in exercise.cells))
            if not exercise.points
        }
        self.by_content: dict[str, list[int]] = {}
        for index, (cell, source) in enumerate(zip(self.cells, self.released, strict=True)):
            for form in {source, cell.source} if cell.is_check else {source}:
                self.by_content.setdefault(code.content(form), []).append(index)

    def _names_asked_for(self, index: int) -> set[str]:
        used = set[str]().union(
            *(code.read_names(cell.source) for cell in self.cells[index:] if cell.is_check)
        )
        own = [
            code.names_bound_by(node)
            for node in code.statements(self.cells[index].source)
            if not isinstance(node, (ast.Import, ast.ImportFrom))
        ]
        bound = set[str]().union(*own)
        return bound & used or bound & code.bound_names(self.released[index])

    def match(self, notebook: Notebook) -> Match:
        cells = _rejoined(notebook.cells)
        found = Match([], [], [], len(cells) < len(notebook.cells), [])
        issued = notebook.issued_checks
        for index in self.visible_checks if issued else []:
            name = self.cells[index].grade_id
            is_other = code.content(issued.get(name, "")) != code.content(self.released[index])
            if is_other and index not in self.optional:
                found.other_version.append(name)
        anchor, reworded = -1, self._reworded(cells)
        is_as_released = notebook.is_as_released
        for number, cell in cells:
            mark, source = reworded.get(number, self._mark(cell)), cell.source
            same = self.by_content.get(code.content(source), [])
            as_issued = code.content(source) == code.content(issued.get(cell.grade_id, ""))
            if mark is not None and cell.grade_id in found.other_version and as_issued:
                same = [mark]
            if same and source.strip():
                anchor = mark if mark in same else _next(same, anchor)
                found.unchanged.append((number, anchor))
                continue
            before, anchor = anchor, anchor if mark is None else mark
            if mark is not None and self.cells[mark].kind == "code" and mark not in self.names:
                source = self._additions(source, mark)
                locked = self.cells[mark].is_check or self.cells[mark].marks.get("locked")
                if locked and code.statements(self.released[mark]):
                    found.edited.append(mark)
            if not source.strip():
                continue
            work = StudentCell(number, source, anchor, cell.kind == "code")
            if mark is not None and self.cells[mark].is_answer:
                work.marked_as = mark
            is_question = mark in self.texts and not work.is_code
            work.is_given = is_as_released or is_question or code.is_stub(source)
            work.defines = self._answers_defined(work)
            if work.defines and work.is_code and work.marked_as not in work.defines:
                work.marked_as = None  # a copy of one answer cell, reused for another
                anchor = work.anchor = work.defines[0]
            if any(anchor in earlier.defines for earlier in found.work):
                anchor = work.anchor = max(anchor, before)  # a second try stays where it was put
            found.work.append(work)
        return found

    def _reworded(self, cells: list[tuple[int, Cell]]) -> dict[int, int]:
        """By number, the cells without metadata that resemble a missing text of the master."""
        present, unknown = set(), {}
        for number, cell in cells:
            known = [*self.by_content.get(code.content(cell.source), []), self._mark(cell)]
            present.update(known)
            if known == [None] and cell.kind == "markdown":
                unknown[number] = cell.source[:MAX_COMPARED]
        found = {}
        for index in (index for index in self.texts if index not in present):
            text = self.released[index][:MAX_COMPARED]
            if best := process.extractOne(text, unknown, scorer=fuzz.ratio, score_cutoff=RESEMBLES):
                found[best[2]] = index
                del unknown[best[2]]
        return found

    def _mark(self, cell: Cell) -> int | None:
        if cell.grade_id in self.by_grade_id:
            return self.by_grade_id[cell.grade_id]
        # Some editors number their cells, and a number says nothing once a cell is added.
        if cell.id and not re.fullmatch(r"(cell-?)?\d{1,3}", cell.id):
            return next((i for i, other in enumerate(self.cells) if other.id == cell.id), None)
        return None

    def _additions(self, source: str, index: int) -> str:
        """What the student added to one of the master's cells, on the lines where it was."""
        original = self.cells[index]
        known = {code.fingerprint(node) for node in code.statements(self.released[index])}
        locked = code.bound_names(original.source) if original.marks.get("locked") else set()
        lines = code.without_magics(source).split("\n")
        kept = [""] * len(lines)
        for node in code.statements(source):
            bound = code.names_bound_by(node)
            if code.fingerprint(node) not in known and not (bound and bound <= locked):
                first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
                kept[first - 1 : node.end_lineno] = lines[first - 1 : node.end_lineno]
        return "\n".join(kept)

    def _answers_defined(self, work: StudentCell) -> list[int]:
        defined = set()
        for name in code.bound_names(as_code(work)):
            # One name, such as `answer`, may serve several exercises.
            if places := [index for index, names in self.names.items() if name in names]:
                defined.add(
                    work.marked_as if work.marked_as in places else _next(places, work.anchor)
                )
        return sorted(defined)


def as_code(work: StudentCell) -> str:
    """The cell's Python; in a Markdown cell it may be fenced."""
    fenced = [] if work.is_code else re.findall(r"(?ms)^```\w*[ \t]*\n(.*?)^```", work.source)
    return code.without_magics("\n".join(fenced) or work.source)


def _next(indices: list[int], anchor: int) -> int:
    return next((index for index in indices if index > anchor), indices[-1])


def _rejoined(cells: list[Cell]) -> list[tuple[int, Cell]]:
    """Number the cells, and mend any that were split in the middle of a statement."""
    result: list[tuple[int, Cell]] = []
    for number, cell in enumerate(cells, start=1):
        result.append((number, cell))
        continues = bool(re.match(r"(\s*#.*\n|\s*\n)*+[ \t]+\S", cell.source + "\n"))
        for count in range(2, min(len(result), MAX_PIECES) + 1):
            pieces = [piece for _, piece in result[-count:]]
            if any(piece.kind != "code" for piece in pieces) or cell.source.startswith("%%"):
                break
            if not (continues or code.tree(cell.source) is None or not code.tree(pieces[0].source)):
                continue
            source = "\n".join(piece.source for piece in pieces)
            if code.statements(source) and not source.lstrip("\n")[:1].isspace():
                marked = next((piece for piece in pieces if piece.grade_id), pieces[0])
                result[-count:] = [(result[-count][0], replace(marked, source=source))]
                break
    return result
