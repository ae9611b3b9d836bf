"""The notebooks that go into a book."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode
from nbformat.sign import NotebookNotary

from bnn_teach._classroom.grading.notebook import read_notebook
from bnn_teach._classroom.stills import is_explorer
from bnn_teach.explorers.frame.still import UNFINISHED

FILES = "bnn-teach-files"  # the folder, beside the pages, for all that they load


@dataclass
class Chapter:
    path: Path
    notebook: NotebookNode
    # What `record` made of each explorer, by the number of its cell and then of its output.
    recordings: dict[tuple[int, int], dict[str, Any]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.path.stem}.html"

    @property
    def folder(self) -> str:
        return f"{FILES}/pages/{self.path.stem}"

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


def find(sources: Sequence[Path]) -> list[Path]:
    """Each notebook once: in the order given, and within a folder by name."""
    return list(dict.fromkeys(path.absolute() for source in sources for path in _notebooks(source)))


def read_chapters(paths: Sequence[Path]) -> list[Chapter]:
    taken: dict[str, object] = {"index": "the contents"}
    for path in paths:
        if (other := taken.setdefault(path.stem.casefold(), path)) != path:
            raise ValueError(f"{path} and {other} would both be {path.stem}.html. Rename one.")
    return [Chapter(path, _read(path)) for path in paths]


def book_settings(cell: NotebookNode) -> dict[str, Any]:
    """What a cell's metadata asks of the book."""
    asked = cell.metadata.get("book", {})
    if not (isinstance(asked, dict) and asked.keys() <= {"tries", "needs_notebook"}):
        raise ValueError('its metadata "book" may hold only "tries" and "needs_notebook"')
    tries = asked.get("tries", [])
    if not (isinstance(tries, list) and all(isinstance(one, dict) for one in tries)):
        raise ValueError('"tries" must be a list of settings, such as [{"prior_sd": 3}]')
    return {"tries": tries, "needs_notebook": str(asked.get("needs_notebook", ""))}


def _notebooks(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    # Of a course folder, only the lectures: its homework may hold someone's answers.
    folder = source / "lectures" if (source / "lectures").is_dir() else source
    found = [p for p in sorted(folder.iterdir()) if p.suffix.lower() == ".ipynb"]
    if not (found := [p for p in found if not p.name.startswith(".")]):
        raise ValueError(f"There is no notebook (.ipynb) in {folder}.")
    return found


def _read(path: Path) -> NotebookNode:
    read_notebook(path)  # for its refusals, which name the cause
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
