"""Copy the course to a student's folder, and keep it up to date without touching their work.

A manifest in that folder records the hash of every file as we wrote it, and of each notebook's
cells' text. A file is replaced only while it has one of these, so losing the manifest can never
lose work.

Its `source`, if any, is where a lecturer's own course comes from, or "." in that folder itself.
Version 1 has no source. Either version may lack the `texts`.
"""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from bnn_teach._classroom import own_course
from bnn_teach._classroom.grading.notebook import parse_notebook
from bnn_teach._classroom.own_course import PARTS
from bnn_teach._files import digest, shipped_notebooks, sweep, write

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
    blocked: list[str] = field(default_factory=list)  # by a file with the name of their folder


@dataclass
class Manifest:
    source: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        fields = {"version": MANIFEST_VERSION} | ({"source": self.source} if self.source else {})
        hashes = {"files": self.files, "texts": self.texts}
        write(folder / MANIFEST, json.dumps(fields | hashes, indent=1, sort_keys=True))

    def is_untouched(self, path: Path, names: Iterable[str]) -> bool:
        """Whether it is what we wrote under one of these names, though perhaps run and saved."""
        ours = {each.get(name) for name in names for each in (self.files, self.texts)}
        is_plain = path.is_file() and not path.is_symlink()
        return is_plain and not ours.isdisjoint(fingerprints(path.name, path.read_bytes()))


def fingerprints(name: str, content: bytes) -> tuple[str, str]:
    """Of a file's bytes, and of what counts in it: in a notebook, only the text of its cells."""
    whole = hashlib.sha256(content).hexdigest()
    with suppress(ValueError):
        if own_course.is_notebook(name):
            cells = parse_notebook(content).cells
            return whole, digest([(c.kind, c.source) for c in cells if c.source.strip()])
    return whole, whole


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
    manifest = _read_manifest(folder / MANIFEST, own)
    # A link stays a link in the manifest, so that the lecturer can point it at the next version.
    origin = os.path.abspath(own) if own else manifest.source  # noqa: PTH100
    if origin is None:
        files = own_course.read(None)
    elif (place := (folder / origin).resolve()) == folder:
        origin, files = ".", {}
        if own:  # nothing is copied, but a master in it is still refused
            own_course.read(folder)
    elif folder.is_relative_to(place) or (place.is_dir() and place.is_relative_to(folder)):
        raise ValueError(f"One of {folder} and {place} is inside the other. Put them side by side.")
    else:
        files = own_course.read(Path(origin))
    if origin != manifest.source:  # before any file, so that a killed run is not taken for another
        manifest.source = origin
        manifest.save(folder)
    for part in {folder, *((folder / name).parent for name in files)}:
        sweep(part)
    before = deepcopy(manifest)
    try:
        if origin not in (None, "."):  # first, in case a name has changed only its letter case
            _withdraw(files, folder, manifest, changes)
        for name in files:
            if any((folder / part).is_file() for part in PurePosixPath(name).parents):
                changes.blocked.append(name)
            else:
                _deliver(name, files, folder, manifest, changes)
    finally:
        if manifest != before:
            manifest.save(folder)
    return changes


def first_page(folder: Path) -> str:
    """Where JupyterLab opens in a copy of this course: at its first lecture, if it has one."""
    first = min(folder.glob("lectures/[!.]*.ipynb"), key=lambda path: path.stem, default=None)
    return f"/lab/tree/lectures/{quote(first.name)}" if first else "/lab"


def remembered(folder: Path) -> str | None:
    """The lecturer's source that this folder is a copy of."""
    return _read_manifest(folder / MANIFEST).source


def holds(course: Path, folder: Path) -> bool:
    """Whether `folder` lies in a part of this course, such as its lectures."""
    manifest = _read_manifest(course / MANIFEST)
    if manifest.source == ".":
        return folder.exists()
    parts = {*PARTS, *(name.partition("/")[0] for name in manifest.files)}
    return any(folder.is_relative_to(course / part) for part in parts)


def _deliver(
    name: str, files: Mapping[str, bytes], folder: Path, manifest: Manifest, changes: Changes
) -> None:
    """Put a file in the first of NAME, NAME.new, NAME.new2, ... that holds nobody's work."""
    latest, text = fingerprints(name, files[name])
    stem, suffix = str(PurePosixPath(name).with_suffix("")), PurePosixPath(name).suffix
    family = [other for other in manifest.files if name in (other, _original(other))]
    had = {each.get(other) for other in family for each in (manifest.files, manifest.texts)}

    tags = itertools.chain(["", ".new"], (f".new{n}" for n in itertools.count(2)))
    places: Iterable[str] = (f"{stem}{tag}{suffix}" for tag in tags)
    if later := [other for other in family if other not in files and (folder / other).exists()]:
        newest = max((len(other), other) for other in later)  # It is the one that counts.
        places = itertools.dropwhile(lambda place: (len(place), place) < newest, places)
        if not os.path.lexists(folder / name):
            write(folder / name, files[name])
            manifest.files[name], manifest.texts[name] = latest, text

    for place in (place for place in places if place == name or place not in files):
        path = folder / place
        found = fingerprints(name, path.read_bytes()) if path.is_file() else ()
        if latest in found or manifest.files.get(place) == latest and found:
            break  # They have this version, and may have worked on it.
        if not os.path.lexists(path) or text in found or manifest.is_untouched(path, family):
            write(path, files[name])
            if place != name:
                changes.beside.append((name, place))
            else:
                (changes.refreshed if found else changes.added).append(name)
            break
        if had & {latest, text}:
            return  # They have had this text, and have worked on it or thrown it away.
    manifest.files[place], manifest.texts[place] = latest, text


def _original(name: str) -> str:
    return re.sub(r"\.new([2-9]|[1-9]\d+)?(?=(\.\w+)?$)", "", name)


def _withdraw(
    files: Mapping[str, bytes], folder: Path, manifest: Manifest, changes: Changes
) -> None:
    """Remove the untouched files that the course has dropped. Data stays if work may need it."""
    dropped = [name for name in manifest.files if not {name, _original(name)} & files.keys()]
    code = (path for path in folder.rglob("*") if path.suffix in (".ipynb", ".py"))
    names = {path: path.relative_to(folder).as_posix() for path in (code if dropped else ())}
    has_work = any(
        not manifest.is_untouched(path, [name]) and path.read_bytes() != files.get(name)
        for path, name in names.items()
        if path.is_file() and ".ipynb_checkpoints" not in name
    )
    for name in (name for name in dropped if own_course.is_notebook(name) or not has_work):
        path = folder / name
        if path.resolve() == path.absolute() and manifest.is_untouched(path, [name]):
            path.unlink()
            changes.withdrawn.append(name)
        if not path.exists():
            del manifest.files[name]
            manifest.texts.pop(name, None)
            with suppress(OSError):  # unless they hold something
                os.removedirs(path.parent)


def _read_manifest(path: Path, own: Path | None = None) -> Manifest:
    """An empty one, if it is lost or damaged."""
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
            texts = manifest["texts"] if isinstance(manifest.get("texts"), dict) else {}
            hashes = ({name: str(each[name]) for name in each} for each in (files, texts))
            return Manifest(str(manifest["source"]) if "source" in manifest else None, *hashes)
    if b'"source"' in data and not own:
        raise ValueError(f"{path} is damaged. Say again where the course is, with --from.")
    return Manifest()
