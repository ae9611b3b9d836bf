"""Writing a fit to a file. docs/saved-fits.md describes the format."""

import dataclasses
import inspect
import json
import os
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._files import replacing
from ..network import BNN
from .fingerprints import fingerprints

FORMAT, VERSION = "bnn_teach.fit", 4
# The field in which each of `load`'s arguments belongs.
FIELDS = {name: name for name in ("model", "likelihood", "activation", "prior_family")}
FIELDS["posterior"] = "family"


def save(fit: Any, path: str | os.PathLike[str]) -> None:
    """Write beside the target and then rename, so that a crash never harms an earlier file."""
    path = Path(path).expanduser()
    if path.is_dir():
        raise IsADirectoryError(
            f"{path} is a folder. Give a file name, such as {path / 'fit.npz'}."
        )
    if path.suffix != ".npz" and path.is_file() and path.stat().st_size and not _is_fit(path):
        raise FileExistsError(
            f"{path} exists, and is not a saved fit. Give another name, such as {path.stem}.npz."
        )
    arrays: dict[str, Any] = {}
    found, again = fingerprints(fit), fingerprints(fit)
    # A part that gives random answers cannot be recognised by them.
    steady = {name: a for name, a in found.items() if np.array_equal(a, again.get(name, ()), True)}
    contents = {"fit": fit, "fingerprints": steady}
    nodes = {name: _encode(value, name, arrays, found) for name, value in contents.items()}
    header = json.dumps({"format": FORMAT, "version": VERSION} | nodes)
    with replacing(path) as partial, partial.open("xb") as file:
        np.savez_compressed(file, header=np.frombuffer(header.encode(), np.uint8), **arrays)
        file.flush()
        os.fsync(file.fileno())


def _is_fit(path: Path) -> bool:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "header.npy" in archive.namelist()
    return False


def label(part: Any) -> str:
    """The name of a function or class, or of an object's class."""
    return getattr(part, "__name__", type(part).__name__)


def _encode(value: Any, name: str, arrays: dict[str, Any], own: Any) -> Any:
    """Describe `value` for JSON, and move its arrays into `arrays` under dotted names."""

    def each(items: Any) -> dict[str, Any]:
        return {key: _encode(item, f"{name}.{key}", arrays, own) for key, item in items}

    role = FIELDS.get(name.removeprefix("fit.").removeprefix("model."))
    if role in own:
        return {"own": label(value), "fields": each(_state(value, role).items())}
    if dataclasses.is_dataclass(value):
        return {"class": type(value).__name__, "fields": each(_state(value, "model").items())}
    if isinstance(value, dict):
        return {"fields": each(value.items())}
    if isinstance(value, tuple):
        return list(each(enumerate(value)).values())
    if isinstance(value, np.ndarray):
        arrays[name] = value
        return {"array": name}
    return value.item() if isinstance(value, np.generic) else value


def _state(part: Any, role: str | None) -> dict[str, Any]:
    """All the fields of what is built anew on loading; the plain numbers of what is handed in."""
    if role in ("model", "family"):
        names = [field.name for field in dataclasses.fields(part) if field.init]
        marks = ("standardized", "scales") if isinstance(part, BNN) else ()  # the fit has them
        return {name: getattr(part, name) for name in names if name not in marks}
    names = [] if inspect.isroutine(part) else [*getattr(part, "__dict__", ())]
    values = {name: getattr(part, name) for name in (*names, *getattr(part, "learnable", ()))}
    plain = (bool, int, float, str, np.number, np.ndarray)
    return {
        k: v for k, v in values.items() if isinstance(v, plain) and np.asarray(v).dtype != object
    }
