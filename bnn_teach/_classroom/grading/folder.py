"""An output folder belongs to one homework, and to one grader at a time.

`homework.json` remembers which, and whatever else must outlive the cache.
"""

import json
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bnn_teach._files import digest, write

from .assignment import Assignment

RECORD, FORMAT = "homework.json", 1
FIELDS = {
    "assignment": str,
    "cells": list,  # a digest of each cell that students were given
    "column": str,  # of the roster, and whether a person named it
    "column_was_named": bool,
    "filled": dict,  # by roster id, each mark that was ever written in that column
    "has_groups": bool,
    # These two are only read, by migration.py: decisions.json has taken their place.
    "merged": list,  # a digest of each file that --marks took in
    "judged": dict,  # for each override, a digest of the work as it was then
    "gradebook": str,  # a digest of grades.csv as it was written
}


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path / ".lock", timeout=0):  # the system lets go of it if we are killed
            yield
    except Timeout:
        raise ValueError(f"another `grade` is writing in {path}: wait for it to end") from None


class Folder:
    def __init__(
        self, path: Path, assignment: Assignment, migrated: Mapping[str, Any] = {}
    ) -> None:
        self.path, self.name = path, assignment.name
        self.record = {key: kind() for key, kind in FIELDS.items()} | _read(path) | dict(migrated)
        cells = {digest(source)[:8] for source in assignment.template.released}
        owner, known = self.record["assignment"], set(self.record["cells"])
        # A master may be mended, or renamed, and be the same homework. Two may share a name.
        shared = len(cells & known) / max(len(cells), len(known))
        if owner and not (shared >= 0.9 or (owner == self.name and (shared > 0.5 or not known))):
            what = owner if owner != self.name else f"another homework called {owner}"
            raise ValueError(
                f"{path} holds the marks of {what}, and its overrides would be applied to "
                f"{self.name}. Give each homework an --out folder of its own"
            )
        self.record |= {"assignment": self.name, "cells": sorted(cells)}

    def save(self) -> None:
        write(self.path / RECORD, json.dumps({"format": FORMAT} | self.record, indent=1))

    def claim_column(self, title: str) -> None:
        """Refuse a Canvas column that the folder next door fills with another homework."""
        for path, other in self._other_homework():
            if other["column"] == title:
                raise ValueError(
                    f'"{title}" is the column of {other["assignment"]}: give another with '
                    f"--column. If that is out of date, delete {path}"
                )

    def claim_worksheet(self, worksheet: Path, ids: Set[str]) -> None:
        """Moodle gives its participants new ids for each homework, which tell worksheets apart."""
        if ids & self.record["filled"].keys():
            return
        advice = f"download the worksheet of {self.name}. If that is out of date, delete"
        for path, other in self._other_homework():
            if ids & other["filled"].keys():
                raise ValueError(f"{worksheet} belongs to {other['assignment']}: {advice} {path}")
        if self.record["filled"]:
            raise ValueError(
                f"{worksheet} is not the one that was filled before: {advice} {self.path / RECORD}"
            )

    def _other_homework(self) -> Iterator[tuple[Path, dict[str, Any]]]:
        for path in self.path.absolute().parent.glob(f"*/{RECORD}"):
            with suppress(ValueError, OSError):
                other = _read(path.parent)
                if other["assignment"] != self.name and not path.parent.samefile(self.path):
                    yield path, other


def remembered_column(path: Path) -> str:
    """The roster's column, if a person named it in an earlier run."""
    record = _read(path)
    return record["column"] if record.get("column_was_named") else ""


def _read(folder: Path) -> dict[str, Any]:
    if not (path := folder / RECORD).exists():
        return {}
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
        version = record.pop("format")
        whole = all(isinstance(record.get(key), kind) for key, kind in FIELDS.items())
    except (ValueError, KeyError, TypeError, AttributeError):
        version, whole = FORMAT, False
    if version != FORMAT:
        raise ValueError(f"{folder} was written by a later bnn-teach: upgrade to use it")
    if not whole:
        raise ValueError(f"{path} is damaged: delete it, and run the command again")
    return record
