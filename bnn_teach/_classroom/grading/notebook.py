"""Read a notebook, whatever saved it, and say what nbgrader's metadata makes of each cell."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bnn_teach._files import digest, naming

MEGABYTE = 1_000_000
MAX_NOTEBOOK_BYTES = 50 * MEGABYTE
MAX_CELLS = 2000
# Each object, list and item takes up to this many bytes once it is read, however short its text.
BYTES_ONCE_READ, MAX_BYTES_ONCE_READ = {"{": 240, "[": 100, ",": 60}, 400 * MEGABYTE
# Parsing code takes hundreds of times its size in memory.
MAX_CELL_CHARACTERS, MAX_CHARACTERS = 200_000, 1_000_000
KERNEL = {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"}
KEY = "bnn_teach"  # our entry in a student copy's metadata
FORMAT = 1  # of that entry


@dataclass(frozen=True)
class Cell:
    """A cell without its outputs: nothing that was saved in a notebook counts as evidence."""

    kind: str
    source: str
    id: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    attachments: dict[str, Any] = field(default_factory=dict)

    @property
    def marks(self) -> dict[str, Any]:
        return _mapping(self.metadata.get("nbgrader"))

    @property
    def grade_id(self) -> str:
        return str(self.marks.get("grade_id") or "")

    @property
    def is_answer(self) -> bool:
        return bool(self.marks.get("solution"))

    @property
    def is_check(self) -> bool:
        return bool(self.marks.get("grade")) and not self.is_answer and not self.is_manual

    @property
    def is_manual(self) -> bool:
        """Whether a person marks it: nbgrader's manually graded answers and its tasks."""
        return bool(self.marks.get("task") or (self.marks.get("grade") and self.is_answer))

    @property
    def points(self) -> float:
        """NaN unless the metadata holds a number."""
        try:
            return float(self.marks["points"])
        except (KeyError, TypeError, ValueError):
            return math.nan


@dataclass(frozen=True)
class Notebook:
    cells: list[Cell]
    metadata: dict[str, Any]

    @property
    def release_record(self) -> dict[str, Any]:
        """What `release` noted in a student copy; empty in any other notebook."""
        return _mapping(self.metadata.get(KEY))

    @property
    def is_as_released(self) -> bool:
        return self.release_record.get("digest") == digest([cell.source for cell in self.cells])

    @property
    def issued_checks(self) -> dict[str, str]:
        """The visible source of each check as this copy was released, by grade_id."""
        graded = self.release_record.get("graded")
        entries = map(_mapping, graded if isinstance(graded, list) else [])
        return {str(e.get("grade_id")): str(e.get("source", "")) for e in entries}


def read_notebook(path: Path) -> Notebook:
    """Read a file; a ValueError names it and says what is wrong with it."""
    if not path.is_file():
        raise ValueError(f"{path} is not a file: give the path of a notebook (.ipynb)")
    with naming(path):
        refuse_if_large(path.stat().st_size)
        return parse_notebook(path.read_bytes())


def refuse_if_large(size: int) -> None:
    if size > MAX_NOTEBOOK_BYTES:
        raise ValueError(
            f"too large: the limit for a notebook is {MAX_NOTEBOOK_BYTES // MEGABYTE} MB; "
            "clear its outputs and save it again"
        )


def parse_notebook(data: bytes) -> Notebook:
    """Take the cells from a file's bytes.

    nbformat's reader is not used because it rejects much that still holds a student's work:
    a byte-order mark, repeated ids, missing fields, another editor's additions.
    """
    from ftfy import guess_bytes  # here, so that a homework's kernel does not load it

    text = guess_bytes(data)[0].removeprefix("\ufeff").strip()
    if not text:
        raise ValueError("empty file")
    if sum(text.count(sign) * size for sign, size in BYTES_ONCE_READ.items()) > MAX_BYTES_ONCE_READ:
        raise ValueError("too large: it has millions of parts; clear its outputs and save it again")
    try:
        document = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        if not text.startswith("{"):
            raise ValueError(f"not a notebook: {_what_else(text)}") from None
        raise ValueError(
            f"broken JSON at line {error.lineno}: the file was cut off or edited as text"
        ) from None
    except RecursionError:
        raise ValueError("broken JSON: nested too deeply") from None

    document = _mapping(document)
    cells = document.get("cells")
    if cells is None and isinstance(sheets := document.get("worksheets"), list) and sheets:
        cells = _mapping(sheets[0]).get("cells")  # format 3
    if not isinstance(cells, list):
        raise ValueError("not a notebook: it is JSON, but has no cells")
    if len(cells) > MAX_CELLS:
        raise ValueError(f"too large: the limit for a notebook is {MAX_CELLS} cells")
    cells = [_cell(cell) for cell in cells if isinstance(cell, dict)]
    _refuse_much_code(cells)
    return Notebook(cells, _mapping(document.get("metadata")))


def _refuse_much_code(cells: list[Cell]) -> None:
    """A long text cell is let through, and never parsed: it is a pasted picture."""
    for number, cell in enumerate(cells, start=1):
        if cell.kind == "code" and len(cell.source) > MAX_CELL_CHARACTERS:
            raise ValueError(
                f"too large: cell {number} holds {len(cell.source):,} characters of code, and the "
                f"limit is {MAX_CELL_CHARACTERS:,}"
            )
    if sum(len(cell.source) for cell in cells if cell.kind == "code") > MAX_CHARACTERS:
        raise ValueError(f"too large: the limit is {MAX_CHARACTERS:,} characters of code")


def _what_else(text: str) -> str:
    starts = {"%PDF": "a PDF", "<": "a web page", "PK": "a zip or Office file"}
    kind = next((name for start, name in starts.items() if text.startswith(start)), "not JSON")
    return f"it is {kind}"


def _cell(raw: dict[str, Any]) -> Cell:
    source = raw.get("source", raw.get("input")) or ""
    text = "".join(map(str, source)) if isinstance(source, list) else str(source)
    return Cell(
        kind=str(raw.get("cell_type", "code")),
        # Half of a surrogate pair is legal in JSON, and cannot be written anywhere else.
        source=text.replace("\r\n", "\n").encode("utf-8", "replace").decode("utf-8"),
        id=str(raw.get("id") or ""),
        metadata=_mapping(raw.get("metadata")),
        attachments=_mapping(raw.get("attachments")),
    )


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
