"""Opening a saved fit. docs/saved-fits.md describes the format."""

import json
import os
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._checks import warn, with_values
from ..beyond.diagnostics import Diagnostics
from ..beyond.families import FullCovariance
from ..gaussian import Layerwise, MeanField
from ..likelihoods import LIKELIHOODS
from ..network import BNN
from .collapsed import CollapsedFit
from .fingerprints import fingerprints
from .hmc import HMCFit
from .laplace import LaplaceFit
from .map import EnsembleFit, MAPFit
from .result import Fit, PriorFit, SampleFit
from .saving import FIELDS, FORMAT, VERSION, label
from .scales import Scales
from .vi import VIFit

# A file can name these classes and no others. Their names and fields are part of the format.
_PARTS = (BNN, MeanField, FullCovariance, Scales, Diagnostics, *LIKELIHOODS)
_FITS = (MAPFit, EnsembleFit, SampleFit, VIFit, PriorFit, LaplaceFit, HMCFit, CollapsedFit)
CLASSES = {cls.__name__: cls for cls in (*_PARTS, *_FITS)}


class _WrongPart(Exception):
    """The file is sound, but `load` was not handed what it needs."""


def load(
    path: str | os.PathLike[str],
    *,
    likelihood: Any = None,
    activation: Any = None,
    prior_family: Any = None,
    family: Any = None,
    model: Any = None,
) -> Any:
    """Open a fit that `fit.save` wrote. No code in the file is ever run.

    A file holds no code, so pass each part of your own again, as you did to `BNN` or `fit_vi`
    (`model` is a subclass of BNN). Its numbers, learnt or not, come from the file.
    """
    given = {name: part for name, part in locals().items() if part is not None and name != "path"}
    path = Path(path).expanduser()
    foreign = ValueError(f"{path} is not a bnn_teach fit: it was not written by fit.save.")
    with path.open("rb") as file:
        if not b"PK\x03\x04".startswith(file.read(4)):
            raise foreign
        file.seek(0)
        try:
            with np.load(file, allow_pickle=False) as arrays:
                header = _header(arrays)
                if header and header["version"] <= VERSION:
                    return _read(header, arrays, given)
        except _WrongPart as error:
            raise ValueError(f"{path} {error}") from error.__cause__
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
            *(AttributeError, KeyError, TypeError, ValueError),
        ) as error:
            raise ValueError(
                f"{path} is cut off or damaged ({type(error).__name__}: {error}). "
                "Copy it again, or fit and save anew."
            ) from None
    if not header:
        raise foreign
    raise ValueError(
        f"{path} has format version {header['version']}, and this bnn_teach reads up to "
        f"{VERSION}. Upgrade bnn_teach to open it."
    )


def _header(arrays: Any) -> dict[str, Any] | None:
    try:
        header = json.loads(arrays["header"].tobytes())
        return header if header["format"] == FORMAT else None
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _read(header: dict[str, Any], arrays: Any, given: dict[str, Any]) -> Fit:
    used: dict[str, str] = {}  # the name of each part of the user's, as it was saved

    def decode(node: Any, key: str = "") -> Any:
        if isinstance(node, list):
            return (Layerwise if key == "posterior" else tuple)(map(decode, node))
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return arrays[node["array"]]
        fields = {key: decode(item, key) for key, item in node["fields"].items()}
        name = node.get("own") or node.get("class")
        # Format 1 wrote a user's subclass under its own name, as if it were built in.
        if key in FIELDS and name and ("own" in node or name not in CLASSES):
            used[FIELDS[key]] = name
            return _own_part(FIELDS[key], name, given, fields)
        return CLASSES[name](**fields) if name else fields

    fit, saved = decode(header["fit"]), decode(header.get("fingerprints", {"fields": {}}))
    if not isinstance(fit, Fit):
        raise TypeError("it holds no fit")
    if spare := given.keys() - used.keys():
        raise _WrongPart(f"has no {min(spare)} of your own. Leave that argument out.")
    try:
        found = fingerprints(fit)
    except Exception as error:
        raise _WrongPart(f"cannot use the {' and '.join(used)} given: {error}") from error
    for key, values in saved.items():
        role, _, detail = key.partition(".")
        same = key in found and found[key].shape == values.shape
        if not (same and np.allclose(found[key], values, rtol=1e-4, equal_nan=True)):
            how = f"differs in `{detail}`" if detail not in ("", "far") else "computes other values"
            raise _WrongPart(
                f"was fitted with another {role}, called {used[role]}: the one given {how}. "
                "Pass the one that the fit used."
            )
    for role, name in used.items():
        # An older format holds too few values to vouch for a part, and a random part has none.
        if (header["version"] < 3 or role not in saved) and label(given[role]) != name:
            warn(
                f"The fit's {role} was called {name}, and the one given is {label(given[role])}. "
                "The file cannot tell whether they are the same. If not, predictions are wrong."
            )
    return replace(fit, model=fit.scales.mark(fit.model, "scales" in fit.chosen))


def _own_part(role: str, name: str, given: dict[str, Any], fields: dict[str, Any]) -> Any:
    built_anew = role in ("model", "family")
    if role not in given or isinstance(given[role], type) != built_anew:
        example = name if built_anew or role == "activation" else f"{name}()"
        raise _WrongPart(
            f"uses your own {role}, and a file holds no code. Pass it again: "
            f"load(path, {role}={example})."
        )
    part = given[role]
    try:
        if built_anew:
            return part(**fields)
        return with_values(part, **{key: v for key, v in fields.items() if hasattr(part, key)})
    except (AttributeError, TypeError, ValueError) as error:
        raise _WrongPart(f"was fitted with another {role}, called {name}: {error}") from error
