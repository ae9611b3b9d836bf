"""What a course holds: the one answer, for `init`, `zip`, `export` and the hub."""

import io
import os
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO

from bnn_teach._classroom.archives import is_litter, members, open_zip
from bnn_teach._classroom.grading.master import gives_away
from bnn_teach._classroom.grading.notebook import MEGABYTE
from bnn_teach._files import replacing, shipped_notebooks, sweep

PARTS = ("lectures", "homework", "appendix")
# A book's own folder, and what is in the head of each of its pages.
BOOK_FILES, BOOK_MARK = "bnn-teach-files", b'<meta name="generator" content="bnn-teach">'
MOST_FILES, MOST_BYTES = 2000, 500 * MEGABYTE
# Never installed, but a master's copy in it reaches whoever gets the folder or the zip.
_CHECKPOINTS = ".ipynb_checkpoints"
_Entry = tuple[str, int, Callable[[], IO[bytes]]]  # a name, a size, and how to open it


def read(source: Path | None, *, for_a_book: bool = False) -> dict[str, bytes]:
    """Each file's contents, by its name in a folder, a zip or else the shipped course."""
    if source is None:
        root = shipped_notebooks().resolve()
        parts = [part for part in PARTS if (root / part).is_dir()]
        files = _load(root, (e for p in parts for e in _in_folder(root / p, root, f"{p}/")))
        return {name: files[name] for name in files if _CHECKPOINTS not in name}
    if source.is_dir():
        files = _load(source, _in_folder(source, source.resolve()))
    elif not source.exists():
        raise FileNotFoundError(f"There is no folder or zip {source}. Give its place with --from.")
    else:
        damaged = ValueError(
            f"{source} cannot be read as a zip. Give a folder, or a whole zip with no password."
        )
        with open_zip(source, damaged) as archive:
            try:
                files = _unwrap(_load(source, _in_zip(archive)))
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
                raise damaged from None
    if for_a_book:  # It has no homework, so a student's own answers there do no harm.
        theirs = [n for n in files if n.startswith("homework/") and not gives_away("", files[n])]
        files = {name: files[name] for name in files if name not in theirs}
    refuse_answers(source, files)
    files = {name: files[name] for name in files if _is_handed_out(name, files[name])}
    if not any(map(is_notebook, files)):
        raise ValueError(f"There is no notebook (.ipynb) in {source}.")
    return files


def refuse_answers(source: Path, files: Mapping[str, bytes]) -> None:
    if masters := [f"{name} ({why})" for name in files if (why := gives_away(name, files[name]))]:
        raise ValueError(
            f"{source} holds answers, so nothing was written: {'; '.join(masters)}. Keep masters "
            "in another folder, and put in the copies that `bnn-teach release` makes."
        )


def write_zip(files: Mapping[str, bytes], path: Path) -> None:
    sweep(path.parent)
    with replacing(path) as unfinished, zipfile.ZipFile(unfinished, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(f"{path.stem}/{name}"), content, zipfile.ZIP_DEFLATED)


def is_notebook(name: str) -> bool:
    return name.lower().endswith(".ipynb")


def is_page(content: bytes) -> bool:
    """Whether `export` wrote it."""
    return BOOK_MARK in content[:500]


def _wanted(step: str) -> bool:
    return step == _CHECKPOINTS or not (is_litter(step) or step == BOOK_FILES)


def _is_handed_out(name: str, content: bytes) -> bool:
    return _CHECKPOINTS not in name and not is_page(content)


def _in_folder(folder: Path, root: Path, prefix: str = "") -> Iterator[_Entry]:
    for path in sorted(path for path in folder.iterdir() if _wanted(path.name)):
        name = prefix + path.name
        if not Path(os.path.realpath(path)).is_relative_to(root):
            raise _leaves(name, root)
        if path.is_file():
            yield name, path.stat().st_size, partial(io.FileIO, path)
        elif path.is_dir() and not path.is_symlink():
            yield from _in_folder(path, root, f"{name}/")
        else:
            raise ValueError(f"{path} is not a plain file or folder. Put a copy in its place.")


def _in_zip(archive: zipfile.ZipFile) -> Iterator[_Entry]:
    for member in members(archive):
        path = PureWindowsPath(member.name)  # for which either slash parts the folders
        if ".." in path.parts or path.anchor or ":" in member.name or member.is_link:
            raise _leaves(member.name, archive.filename)
        if not member.is_folder and all(map(_wanted, path.parts)):
            yield path.as_posix(), member.size, member.open


def _leaves(name: str, source: object) -> ValueError:
    return ValueError(
        f"{name} in {source} may lead out of the course's folder, so nothing was installed. "
        "Put a plain copy of the file in the course."
    )


def _load(source: Path, entries: Iterator[_Entry]) -> dict[str, bytes]:
    readers: dict[str, Callable[[], IO[bytes]]] = {}
    folded: dict[str, str] = {}
    total = 0
    for name, size, reader in entries:
        name = unicodedata.normalize("NFC", name)  # A Mac writes é as two characters.
        if other := folded.get(name.casefold()):
            raise ValueError(
                f"{other} and {name} in {source} are one file on Windows or a Mac. Rename one."
            )
        readers[name], folded[name.casefold()], total = reader, name, total + size
        if len(readers) > MOST_FILES or total > MOST_BYTES:
            raise ValueError(
                f"{source} is over the limit for a course: {MOST_FILES:,} files and "
                f"{MOST_BYTES // MEGABYTE} MB. Give the course's own folder, with nothing else."
            )
    files = {}
    for name in sorted(readers):
        with readers[name]() as stream:
            files[name] = stream.read()
    return files


def _unwrap(files: dict[str, bytes]) -> dict[str, bytes]:
    """A folder that was zipped gives the same course as the folder."""
    tops = {name.partition("/")[0] for name in files}
    if len(tops) != 1 or tops <= {*PARTS, *files}:
        return files
    return {name.partition("/")[2]: content for name, content in files.items()}
