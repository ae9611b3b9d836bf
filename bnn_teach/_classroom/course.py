"""Copy the course to a student's folder, and keep it up to date without touching their work.

A manifest in that folder records the hash of every file as we wrote it. A file is replaced
only while it still has such a hash, so losing the manifest can never lose work.

Its `source`, if any, is where a lecturer's own course comes from, or "." in that folder itself.
Version 1 is the same, but never has one.
"""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from bnn_teach._classroom import own_course
from bnn_teach._classroom.own_course import PARTS
from bnn_teach._files import file_hash, shipped_notebooks, write

DEFAULT_FOLDER = "bnn-course"
MANIFEST = ".bnn-teach.json"
MANIFEST_VERSION = 2


@dataclass(frozen=True)
class Changes:
    """What `init` did. Names are relative to the student's folder."""

    added: list[str] = field(default_factory=list)
    refreshed: list[str] = field(default_factory=list)
    beside: list[tuple[str, str]] = field(default_factory=list)  # (theirs, the new version)
    withdrawn: list[str] = field(default_factory=list)


def default_folder() -> Path:
    return enclosing(Path.cwd()) or Path.cwd() / DEFAULT_FOLDER


def enclosing(folder: Path) -> Path | None:
    """The course that this folder is, or lies in, so that a second one is not made inside it."""
    folder = folder.resolve()
    return next((f for f in (folder, *folder.parents) if (f / MANIFEST).is_file()), None)


def init(folder: Path, own: Path | None = None) -> Changes:
    """Add missing files, refresh untouched ones, and put new versions beside touched ones.

    `own` is a lecturer's folder or zip, to use from now on in place of the shipped course.
    """
    changes, folder = Changes(), folder.resolve()
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Give a folder for the course.")
    if folder == shipped_notebooks().resolve():
        return changes  # An author who is editing the originals.
    earlier, recorded = _read_manifest(folder / MANIFEST, own)
    # A link stays a link in the manifest, so that the lecturer can point it at the next version.
    origin = os.path.abspath(own) if own else earlier  # noqa: PTH100
    if origin is None:
        files = _shipped_files()
    elif (place := (folder / origin).resolve()) == folder:
        origin, files = ".", {}
        if own:  # nothing is copied, but a master in it is still refused
            own_course.read(folder)
    elif folder.is_relative_to(place) or (place.is_dir() and place.is_relative_to(folder)):
        raise ValueError(f"One of {folder} and {place} is inside the other. Put them side by side.")
    else:
        files = own_course.read(Path(origin))
    folder.mkdir(parents=True, exist_ok=True)
    written = dict(recorded)
    try:
        if origin not in (None, "."):  # first, in case a name has changed only its letter case
            _withdraw(files, folder, written, changes)
        for name in files:
            _deliver(name, files, folder, written, changes)
    finally:
        if (origin, written) != (earlier, recorded):
            manifest = {"version": MANIFEST_VERSION} | ({"source": origin} if origin else {})
            listed = {"files": dict(sorted(written.items()))}
            write(folder / MANIFEST, json.dumps(manifest | listed, indent=1))
    return changes


def first_page(folder: Path) -> str:
    """Where JupyterLab opens in a copy of this course: at its first lecture, if it has one."""
    first = min(folder.glob("lectures/[!.]*.ipynb"), key=lambda path: path.stem, default=None)
    return f"/lab/tree/lectures/{quote(first.name)}" if first else "/lab"


def remembered(folder: Path) -> str | None:
    """The lecturer's source that this folder is a copy of."""
    return _read_manifest(folder / MANIFEST)[0]


def holds(course: Path, folder: Path) -> bool:
    """Whether `folder` lies in a part of this course, such as its lectures."""
    origin, written = _read_manifest(course / MANIFEST)
    if origin == ".":
        return folder.exists()
    parts = {*PARTS, *(name.partition("/")[0] for name in written)}
    return any(folder.is_relative_to(course / part) for part in parts)


def _shipped_files() -> dict[str, bytes]:
    origin, files = shipped_notebooks(), {}
    for part in PARTS:
        for path in sorted((origin / part).rglob("*")):
            name = path.relative_to(origin)
            if path.is_file() and not any(step.startswith((".", "__")) for step in name.parts):
                files[name.as_posix()] = path.read_bytes()
    return files


def _deliver(
    name: str, files: Mapping[str, bytes], folder: Path, written: dict[str, str], changes: Changes
) -> None:
    """Put a file in the first of NAME, NAME.new, NAME.new2, ... that holds nobody's work."""
    content = files[name]
    latest = hashlib.sha256(content).hexdigest()
    original = PurePosixPath(name)
    stem, suffix = str(original.with_suffix("")), original.suffix
    family = re.compile(rf"{re.escape(stem)}(\.new\d*)?{re.escape(suffix)}")
    ours = {digest for other, digest in written.items() if family.fullmatch(other)}

    for tag in itertools.chain(["", ".new"], (f".new{n}" for n in itertools.count(2))):
        place = f"{stem}{tag}{suffix}"
        if tag and place in files:
            continue
        path = folder / place
        found = file_hash(path)
        if found == latest:
            break
        if not os.path.lexists(path) or (found in ours and not path.is_symlink()):
            write(path, content)
            if tag:
                changes.beside.append((name, place))
            else:
                (changes.refreshed if found else changes.added).append(name)
            break
        if latest in ours:
            return  # They have had this version, and have worked on it or thrown it away.
    written[place] = latest


def _withdraw(
    files: Mapping[str, bytes], folder: Path, written: dict[str, str], changes: Changes
) -> None:
    """Remove untouched notebooks that the course has dropped. Data stays: work may need it."""
    for name in filter(own_course.is_notebook, list(written)):
        path = folder / name
        dropped = not {name, re.sub(r"\.new\d*(?=\.\w+$)", "", name)} & files.keys()
        if dropped and path.resolve() == path.absolute() and file_hash(path) == written[name]:
            path.unlink()
            del written[name]
            changes.withdrawn.append(name)


def _read_manifest(path: Path, own: Path | None = None) -> tuple[str | None, dict[str, str]]:
    """The source, and each file's hash as we wrote it; nothing if they are lost or damaged."""
    data = path.read_bytes() if path.is_file() else b""
    try:
        manifest = json.loads(data)
    except ValueError:
        manifest = None
    match manifest:
        case {"version": int(version)} if version > MANIFEST_VERSION:
            raise ValueError(
                f"{path.parent} was set up by a newer bnn-teach. Upgrade, or use another folder."
            )
        case {"version": 1 | 2, "files": dict(files)}:
            hashes = {name: digest for name, digest in files.items() if isinstance(digest, str)}
            return str(manifest["source"]) if "source" in manifest else None, hashes
    if b'"source"' in data and not own:
        raise ValueError(f"{path} is damaged. Say again where the course is, with --from.")
    return None, {}
