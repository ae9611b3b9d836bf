"""A lecture's own code, so that a benchmark measures what the students read."""

from pathlib import Path

import nbformat


def method_cells(lecture: Path) -> dict:
    """Run the cells with the tag "method", and return the names that they define."""
    names: dict = {}
    for cell in nbformat.read(lecture, as_version=4).cells:
        if "method" in cell.metadata.get("tags", ()):
            exec(cell.source, names)
    return names
