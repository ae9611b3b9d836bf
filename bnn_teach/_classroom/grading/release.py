"""`bnn-teach release`: make the student's copy of a master."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat

from bnn_teach._files import digest, write

from .master import graded_cells, read_master, released_sources
from .notebook import FORMAT, KERNEL, KEY, Cell, Notebook, read_notebook


def release(master_path: Path, out: Path | None = None, prints: Mapping[str, str] = {}) -> Path:
    """Write the student's copy and return its path. `prints` is what `check` should expect."""
    master = read_master(master_path)
    if out is None:
        folder = master_path.absolute().parent
        out = folder.with_name("homework") if folder.name == "solutions" else folder / "release"
        out /= master_path.name
    elif out.is_dir() or not out.suffix:
        out /= master_path.name
    if out.exists() and not _is_untouched_copy(out):
        raise ValueError(
            f"{out} exists and is not an untouched student copy: "
            "delete it, or choose another place with --out"
        )
    copy = student_copy(master, master_path.stem)
    for entry in copy.metadata[KEY]["graded"]:
        if entry["kind"] == "visible" and entry["grade_id"] in prints:
            entry["prints"] = prints[entry["grade_id"]]
    write(out, nbformat.writes(copy) + "\n")
    return out


def student_copy(master: Notebook, name: str) -> nbformat.NotebookNode:
    cells: list[dict[str, Any]] = []
    for number, (cell, source) in enumerate(
        zip(master.cells, released_sources(master), strict=True)
    ):
        usable = re.fullmatch(r"[\w-]{1,64}", cell.id, re.ASCII)
        taken = any(cell.id == earlier["id"] for earlier in cells)
        cell_id = cell.id if usable and not taken else f"released-{number}"
        cells.append(_student_cell(cell, source, cell_id))
    # Widget state is left behind with the outputs: either can show an answer.
    metadata = {"kernelspec": KERNEL} | {k: v for k, v in master.metadata.items() if k != "widgets"}
    metadata[KEY] = {
        "format": FORMAT,
        "assignment": name,
        "digest": digest([cell["source"] for cell in cells]),
        "graded": graded_cells(master),
    }
    return nbformat.from_dict(
        {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}
    )


def _student_cell(cell: Cell, source: str, cell_id: str) -> dict[str, Any]:
    metadata = {key: value for key, value in cell.metadata.items() if key != "execution"}
    if cell.is_answer:
        metadata["deletable"] = False
        metadata.pop("editable", None)
    elif cell.is_check or cell.is_manual or cell.marks.get("locked"):
        metadata |= {"deletable": False, "editable": False}
    result: dict[str, Any] = {
        "cell_type": cell.kind,
        "id": cell_id,
        "metadata": metadata,
        "source": source,
    }
    if cell.kind == "code":
        # With no output compared, plain nbval judges by exceptions alone, whatever was saved.
        tags = [tag for tag in metadata.get("tags", []) if not tag.endswith("-output")]
        metadata["tags"] = [*tags, "nbval-ignore-output"]
        result |= {"execution_count": None, "outputs": []}
    elif shown := {k: v for k, v in cell.attachments.items() if f"attachment:{k}" in source}:
        result["attachments"] = shown
    return result


def _is_untouched_copy(path: Path) -> bool:
    try:
        return read_notebook(path).is_as_released
    except ValueError:
        return False
