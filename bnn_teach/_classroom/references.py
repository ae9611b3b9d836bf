"""Find the links, and words such as "lecture 07", that point to something a course leaves out."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import PurePosixPath

from bs4 import BeautifulSoup

from bnn_teach._classroom.grading.notebook import Cell, parse_notebook, read_notebook
from bnn_teach._classroom.markdown import local_path, to_html
from bnn_teach._classroom.own_course import is_notebook
from bnn_teach._files import naming, shipped_notebooks

_NUMBER = r"\d\d?(?![.,]?\d)"
_MENTION = re.compile(
    rf"(?i)\b(?:(lecture|notebook|homework)s\s+({_NUMBER}(?:(?:,|,?\s+and|,?\s+or|\s+to|[-–])"
    rf"\s*{_NUMBER})*)|(lecture|notebook|homework|hw)\s*({_NUMBER}))"
)
# A file's name says which lecture or homework it is: 07_x, lecture 7, hw4_x.
_NUMBERED = re.compile(r"(?i)(lecture|homework|hw|)[ _-]?(\d\d?)(?!\d)")


def left_out(files: Mapping[str, bytes], *, book: bool = False) -> list[str]:
    """One line for each notebook and missing thing. A `book` has pictures, and no homework."""
    notebooks = [name for name in files if is_notebook(name)]
    numbered = {_label_of(name): PurePosixPath(name).name for name in notebooks}
    places = {str(p) for name in files for p in (name, *PurePosixPath(name).parents)}
    lines = []
    for name in notebooks:
        missing = defaultdict(list)
        with naming(name):
            cells = parse_notebook(files[name]).cells
        for number, cell in enumerate(cells, start=1):
            for target in _links(cell, "a" if book else "a, img"):
                place = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
                if (posixpath.basename(place) if book else place) not in places:
                    missing[f"the link to {target}"].append(number)
            for label, line in _mentions(cell.source):
                meant = _shipped().get(label)
                if label not in numbered:
                    if not (book and label.startswith("hw")):
                        missing[label].append(number)
                # The shipped words mean the shipped lecture, whatever now has its number.
                elif meant and meant != numbered[label] and line in _shipped_lines():
                    missing[f"{label}, meaning {meant}"].append(number)
        for what, numbers in sorted(missing.items()):
            where = list(map(str, dict.fromkeys(numbers)))
            noun = "cells" if len(where) > 1 else "cell"
            lines.append(f"{name}, {noun} {', '.join(where)}: {what}")
    return lines


def _links(cell: Cell, tags: str) -> Iterator[str]:
    """The local files that a cell points to."""
    if cell.kind == "markdown":
        for tag in BeautifulSoup(to_html(cell.source), "html.parser").select(tags):
            if path := local_path(str(tag.get("href") or tag.get("src") or "")):
                yield path


def _mentions(text: str) -> Iterator[tuple[str, str]]:
    """Each lecture or homework that is named, with its line. "07 to 09" names three."""
    for found in _MENTION.finditer(text):
        start = text.rfind("\n", 0, found.start()) + 1
        line = text[start:].partition("\n")[0]
        for first, last in re.findall(r"(\d+)(?:\s*(?:to|[-–])\s*(\d+))?", found[2] or found[4]):
            for number in range(int(first), int(last or first) + 1):
                yield _label(found[1] or found[3], number), line


def _label(word: str, number: int) -> str:
    return f"hw{number}" if word.lower().startswith("h") else f"lecture {number:02}"


def _label_of(name: str) -> str:
    found = _NUMBERED.match(PurePosixPath(name).name)
    return _label(found[1], int(found[2])) if found else ""


@cache
def _shipped() -> dict[str, str]:
    return {_label_of(path.name): path.name for path in shipped_notebooks().glob("[lh]*/*.ipynb")}


@cache
def _shipped_lines() -> set[str]:
    notebooks = map(read_notebook, shipped_notebooks().glob("[lha]*/*.ipynb"))
    return {line for one in notebooks for cell in one.cells for line in cell.source.split("\n")}
