"""Turn what users pass into clean arrays and numbers, or say what is wrong with it."""

import copy
import inspect
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

import autograd.numpy
import numpy as np
from autograd.extend import Box

from .arrays import Array, constant

T = TypeVar("T")


def warn(message: str) -> None:
    """Warn, and point at the user's own line."""
    frame, level, here = inspect.currentframe(), 1, Path(__file__).parent
    while frame and Path(frame.f_code.co_filename).parent in (here, here / "_fits"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def with_values(original: T, **values: Any) -> T:
    """Like `dataclasses.replace`, for a user's object, whose constructor we cannot know."""
    changed = copy.copy(original)
    for name, value in values.items():
        object.__setattr__(changed, name, value)
    return changed


def finite(name: str, value: Any) -> Array:
    """A float copy of `value`. Single precision stays single; the rest becomes double."""
    if _holds_trace(value):  # autograd's stand-in stays, so that its gradient is not lost
        value = autograd.numpy.array(value)
        finite(name, constant(value))
        return value
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries. Drop those rows, or fill them in.")
    try:
        array = np.asarray(value)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        array = array.astype(np.float32 if array.dtype == np.float32 else np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be real numbers, in rows of equal length ({error}). "
            "Encode text as numbers, and drop or fill missing values."
        ) from None
    if not np.isfinite(array).all():
        bad = np.argwhere(~np.isfinite(np.atleast_1d(array)))
        raise ValueError(
            f"{name} holds NaN or infinity ({len(bad)} of {array.size} values, the first in row "
            f"{bad[0][0]}, counting from 0). Drop those rows, or fill them in."
        )
    return array


def _holds_trace(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_trace, value))
    return isinstance(value, Box)


def as_inputs(x: Any, columns: int | None = None, name: str = "x") -> Array:
    """`x` as an (N, D) array; a vector is one column."""
    x = finite(name, x)
    if x.ndim > 2 or x.size == 0:
        raise ValueError(f"{name} has shape {x.shape}. Pass one row for each point: (N, D).")
    table = x if x.ndim == 2 else x.reshape(-1, 1)
    if columns is not None and table.shape[1] != columns:
        raise ValueError(
            f"{name} has shape {x.shape}, but the model takes {columns} input column(s). "
            f"Pass shape (N, {columns}), or build a model with {table.shape[1]} input(s)."
        )
    return table


def row_labels(table: Any) -> Any:
    """The index of a pandas object, or None."""
    return table.index if hasattr(table, "iloc") else None


def _same_rows(of_x: Any, of_y: Any) -> None:
    """Rows are paired by position. Labels that say otherwise are a slip, unless one side has none.

    pandas gives a new Series 0, 1, 2, ..., which are labels only if the other side has them too.
    """
    if of_x is None or of_y is None or len(of_x) != len(of_y) or of_x.equals(of_y):
        return
    numbered = list(range(len(of_x))) in (list(of_x), list(of_y))
    if not numbered or set(of_x) == set(of_y):
        raise ValueError(
            "The row labels of x and y differ, or are in different orders. To pair the rows by "
            "label, pass y.loc[x.index]; to pair them by position, pass y.to_numpy()."
        )


def as_targets(y: Any, rows: int, labels: Any = None) -> Array:
    """`y` as an (N,) array, so that a column can never broadcast against a vector.

    labels: those of the inputs' rows, if they came from pandas.
    """
    _same_rows(labels, row_labels(y))
    y = autograd.numpy.atleast_1d(finite("y", y))
    if y.shape[1:] not in ((), (1,)):
        raise ValueError(
            f"y has shape {y.shape}. Pass one target for each point, as (N,) or (N, 1); "
            "for classes, pass labels and not one-hot rows."
        )
    if len(y) != rows:
        raise ValueError(f"There are {rows} rows of inputs but {len(y)} targets. Pass one each.")
    return y.reshape(-1)


def positive(name: str, value: Any) -> None:
    """Refuse anything but one finite number above zero."""
    number = np.asarray(constant(value))
    if number.ndim or number.dtype.kind not in "iuf" or not 0 < number < np.inf:
        raise ValueError(f"{name} must be one positive, finite number, not {constant(value)!r}.")


def probability(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")


def count(name: str, value: Any) -> None:
    """Refuse anything but a whole number of at least 1."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")


def one_of(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def gaussian(mean: Array, covariance: Array) -> None:
    if mean.ndim != 1 or covariance.shape != (mean.size, mean.size):
        raise ValueError(
            f"A mean of shape {mean.shape} and a covariance of shape {covariance.shape} do "
            "not make a Gaussian. Pass (D,) and (D, D); np.diag turns variances into a matrix."
        )
    rounding = 1e-6 * np.abs(covariance).max()
    lopsided = np.abs(covariance - covariance.T).max() > rounding
    if lopsided or np.diag(covariance).min() <= 0 or np.linalg.eigvalsh(covariance)[0] < -rounding:
        raise ValueError("covariance must be symmetric and positive definite.")
