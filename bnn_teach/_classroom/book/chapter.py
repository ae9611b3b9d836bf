"""The notebooks that go into a book."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbformat.sign import NotebookNotary

from bnn_teach._classroom.own_course import BOOK_FILES
from bnn_teach._classroom.stills import is_explorer
from bnn_teach.explorers.frame.still import UNFINISHED


@dataclass
class Chapter:
    path: Path
    stem: str
    notebook: NotebookNode
    # What `record` made of each explorer, by the number of its cell and then of its output.
    recordings: dict[tuple[int, int], dict[str, Any]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.stem}.html"

    @property
    def folder(self) -> str:
        return f"{BOOK_FILES}/pages/{self.stem}"

    @property
    def is_static(self) -> bool:
        """Whether it was run to its end, and shows nothing that could move."""
        code = [cell for cell in self.notebook.cells if cell.cell_type == "code"]
        outputs = [output for cell in code for output in cell.outputs]
        forms = {form for output in outputs for form in output.get("data", {})}
        is_plain = forms <= {"text/plain", "image/png"} and not any(map(is_explorer, outputs))
        return is_plain and all(cell.execution_count for cell in code)

    @property
    def is_unfinished(self) -> bool:
        """Whether it was saved while an explorer trained, as one does after its cell has ended."""
        outputs = (output for cell in self.notebook.cells for output in cell.get("outputs", []))
        return any(o.data["text/plain"].endswith(UNFINISHED) for o in filter(is_explorer, outputs))

    @cached_property
    def trusted(self) -> bool:
        """Whether JupyterLab would run the scripts in its outputs: they were made by this user."""
        notary = NotebookNotary()
        with closing(notary.store):
            return bool(notary.check_signature(self.notebook))


def read_chapters(paths: Sequence[Path]) -> list[Chapter]:
    """Two notebooks of one name, in two folders, get their folders' names in front."""
    stems, taken = Counter(path.stem.casefold() for path in paths), {"index": Path("the contents")}
    chapters = []
    for path in paths:
        stem = f"{path.parent.name}-" * (stems[path.stem.casefold()] > 1) + path.stem
        if (other := taken.setdefault(stem.casefold(), path)) != path:
            raise ValueError(f"{path} and {other} would both be {stem}.html. Rename one.")
        chapters.append(Chapter(path, stem, _read(path)))
    return chapters


def book_settings(cell: NotebookNode) -> dict[str, Any]:
    """What a cell's metadata asks of the book."""
    asked = cell.metadata.get("book", {})
    if not (isinstance(asked, dict) and asked.keys() <= {"tries", "needs_notebook"}):
        raise ValueError('its metadata "book" may hold only "tries" and "needs_notebook"')
    tries = asked.get("tries", [])
    if not (isinstance(tries, list) and all(isinstance(one, dict) for one in tries)):
        raise ValueError('"tries" must be a list of settings, such as [{"prior_sd": 3}]')
    return {"tries": tries, "needs_notebook": str(asked.get("needs_notebook", ""))}


def _read(path: Path) -> NotebookNode:
    try:
        faults: dict[str, Any] = {}
        text = path.read_text(encoding="utf-8-sig")
        notebook = nbformat.reads(text, as_version=4, capture_validation_error=faults)
        if faults:
            nbformat.validate(notebook, relax_add_props=True)
    except Exception as error:  # nbformat has no one type for a malformed notebook
        raise ValueError(
            f"{path} is not a valid notebook ({str(error).partition(chr(10))[0]:.120}). "
            "Open it in JupyterLab and save it."
        ) from None
    for number, cell in enumerate(notebook.cells, start=1):
        try:
            book_settings(cell)
        except ValueError as error:
            raise ValueError(f"{path}, cell {number}: {error}.") from None
    return notebook
