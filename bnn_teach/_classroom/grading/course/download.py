"""List the files in a folder or a zip. Nothing is unpacked, so no entry can land anywhere."""

import io
import os
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from ...archives import is_litter, members, open_zip
from ..notebook import MAX_NOTEBOOK_BYTES, MEGABYTE, refuse_if_large

MAX_ZIP_BYTES = 2000 * MEGABYTE
MAX_FILES = 50_000


class Unreadable(ValueError):
    """The file's bytes cannot be had, so nothing is known of the work in it."""


@dataclass(frozen=True)
class File:
    parts: tuple[str, ...]  # its path; a folder's ends in ""
    size: int
    changed: tuple[float, ...]  # comparable within one download
    open: Callable[[], IO[bytes]]
    inner: str = ""  # its name within a zip that the student handed in
    given: str = ""  # its name before the course's system added to it
    attempt: int = 0  # higher for one that the system got later
    late: bool | None = None  # Canvas alone says, in the name

    @property
    def name(self) -> str:
        return "/".join(filter(None, (*self.parts, self.inner)))

    @property
    def original(self) -> str:
        """As the student named it."""
        return (self.inner or self.given or self.parts[-1]).rpartition("/")[2]

    @property
    def is_notebook(self) -> bool:
        # Browsers add .txt or .json to a notebook that they download.
        return bool(re.search(r"\.ipynb(\.txt|\.json)?$", self.name, re.IGNORECASE))

    def read(self) -> bytes:
        refuse_if_large(self.size)
        try:
            with self.open() as stream:
                data = stream.read(MAX_NOTEBOOK_BYTES + 1)
        except Exception as error:  # each kind of compression has errors of its own
            locked = "encrypted" in str(error)
            raise Unreadable(
                f"unreadable file: {'it needs a password' if locked else 'it is damaged'}"
            ) from None
        refuse_if_large(len(data))
        return data

    def unpacked(self) -> list["File"]:
        """The files inside it if it is a zip, and otherwise itself."""
        if self.inner or not self.name.lower().endswith(".zip"):
            return [self]
        damaged = Unreadable("unreadable file: the zip is damaged")
        archive = open_zip(io.BytesIO(self.read()), damaged)
        return [
            replace(self, inner=file.name, size=file.size, changed=file.changed, open=file.open)
            for file in _zip_files(archive)
        ]


@contextmanager
def open_download(path: Path, leave_out: list[Path]) -> Iterator[list[File]]:
    if path.is_dir():
        yield _folder_files(path, {other.resolve() for other in leave_out})
    elif not path.is_file():
        raise ValueError(f"{path} does not exist: give the folder or zip of submissions")
    elif path.suffix.lower() == ".ipynb":
        yield [_disk_file(path, _clean(path.name))]
    elif path.stat().st_size > MAX_ZIP_BYTES:
        raise ValueError(
            f"{path} is over the limit of {MAX_ZIP_BYTES // MEGABYTE} MB for a zip: "
            "unpack it and give the folder"
        )
    else:
        damaged = ValueError(f"{path} is not a zip, or is damaged: download it again")
        with open_zip(path, damaged) as archive:
            yield _zip_files(archive)


def _folder_files(root: Path, leave_out: set[Path]) -> list[File]:
    files = []
    for folder, folders, names in os.walk(root):
        here = Path(folder)
        folders[:] = [
            f for f in folders if not is_litter(f) and (here / f).resolve() not in leave_out
        ]
        for path in (here / name for name in (*folders, *names) if not is_litter(name)):
            parts = _clean(path.relative_to(root).as_posix())
            if path.is_dir():
                files.append(_disk_file(path, (*parts, "")))
            elif path.is_file() and path.resolve() not in leave_out:
                files.append(_disk_file(path, parts))
        _refuse_if_many(len(files))
    return sorted(files, key=lambda file: file.parts)


def _disk_file(path: Path, parts: tuple[str, ...]) -> File:
    status = path.stat()
    return File(parts, status.st_size, (status.st_mtime,), lambda: path.open("rb"))


def _zip_files(archive: zipfile.ZipFile) -> list[File]:
    _refuse_if_many(len(archive.infolist()))
    files = []
    for member in members(archive):
        parts = _clean(member.name)
        if parts and not any(map(is_litter, parts)):
            parts = (*parts, "") if member.is_folder else parts
            files.append(File(parts, member.size, member.changed, member.open))
    return sorted(files, key=lambda file: file.parts)


def _refuse_if_many(count: int) -> None:
    if count > MAX_FILES:
        raise ValueError(
            f"too large: the limit is {MAX_FILES:,} files; is this the right download?"
        )


def _clean(name: str) -> tuple[str, ...]:
    """A relative path, with accents in one form: the feedback zip reuses these names."""
    name = re.sub(r"[\x00-\x1f\ud800-\udfff]", "_", unicodedata.normalize("NFC", name))
    parts = re.split(r"[/\\]", name)
    return tuple(part for part in parts if not re.fullmatch(r"[. ]*|[A-Za-z]:", part))
