"""List a zip: a class's download, or a lecturer's course. Nothing is unpacked."""

import re
import stat
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

_LITTER = re.compile(r"(?is)\..*|~\$.*|__pycache__|__macosx|thumbs\.db|desktop\.ini|site-packages")


class Member(NamedTuple):
    name: str  # with either kind of slash between folders
    size: int
    changed: tuple[float, ...]
    open: Callable[[], IO[bytes]]
    is_link: bool

    @property
    def is_folder(self) -> bool:
        return self.name.endswith(("/", "\\"))


def is_litter(name: str) -> bool:
    """Whether it is hidden, or one that Python, macOS, Windows or Office leaves in a folder."""
    return bool(_LITTER.fullmatch(name))


def open_zip(file: Path | IO[bytes], problem: Exception) -> zipfile.ZipFile:
    """`problem` is raised if it is no zip."""
    try:
        return zipfile.ZipFile(file)
    except PermissionError:
        raise
    except Exception:  # a flipped bit can raise nearly anything
        raise problem from None


def members(archive: zipfile.ZipFile) -> Iterator[Member]:
    for entry in archive.infolist():
        name = entry.filename
        if not entry.flag_bits & 0x800:  # macOS writes UTF-8 and does not say so
            with suppress(UnicodeError):
                name = name.encode("cp437").decode("utf-8")
        opener, is_link = partial(archive.open, entry), stat.S_ISLNK(entry.external_attr >> 16)
        yield Member(name, entry.file_size, entry.date_time, opener, is_link)
