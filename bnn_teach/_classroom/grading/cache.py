"""Outcomes already obtained, filed under a digest of everything that could change them."""

import hashlib
import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from bnn_teach._files import PACKAGE, digest, file_hash, write

from .running.job import Outcome

FORMAT = 1


class Cache:
    """One JSON file for each run. What cannot be read is simply run again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, key: str) -> list[Outcome] | None:
        try:
            record = json.loads((self.folder / f"{key}.json").read_text(encoding="utf-8"))
            if record["format"] == FORMAT:
                return [Outcome(**fields) for fields in record["outcomes"]]
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return None

    def store(self, key: str, outcomes: list[Outcome]) -> None:
        record = {"format": FORMAT, "outcomes": [asdict(outcome) for outcome in outcomes]}
        write(self.folder / f"{key}.json", json.dumps(record, indent=1))


def contents_digest(paths: Iterable[str]) -> str:
    """A digest of these files, and of the files in these folders."""
    total = hashlib.sha256()
    for path in map(Path, sorted(paths)):
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file() and file.suffix not in (".pyc", ".ipynb"):
                total.update(bytes.fromhex(file_hash(file) or ""))
    return total.hexdigest()


def libraries_digest() -> str:
    """It changes when a library is installed, or this package is edited."""
    installed = sorted(path.name for folder in sys.path for path in Path(folder).glob("*-info"))
    sources = [str(path) for path in PACKAGE.rglob("*.py")]
    return digest([sys.version, installed, contents_digest(sources)])
