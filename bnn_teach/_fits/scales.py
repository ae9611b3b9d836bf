"""Between the user's table and the model's arrays: column names, and standardising."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._checks import with_values
from ..arrays import Array
from ..likelihoods import Likelihood
from ..network import BNN


def is_constant(column: Array) -> bool:
    """Whether it differs only by rounding: its own, or that of the large numbers that it came from.

    The second kind, as in the differences of even timestamps, shows as two or three values that
    agree to five digits. Whole numbers that agree so far, such as serial numbers, are exact.
    """
    column = column.astype(np.result_type(column, np.float32))
    gap, size = np.ptp(column), np.abs(column).max()
    if gap <= size * max(1e-11, 8 * np.finfo(column.dtype).eps):
        return True
    if gap > 1e-5 * size or not np.any(column % 1):
        return False
    return len(np.unique(column)) <= 3 < len(column)


@dataclass(frozen=True, eq=False, kw_only=True)
class Scale:
    """The mean and sd of some values, or of each column. The default changes nothing."""

    mean: Array = 0.0
    sd: Array = 1.0

    @classmethod
    def of(cls, values: Array, **fields: Any) -> Self:
        """A constant is only centred: its sd would magnify its rounding."""
        constant = np.apply_along_axis(is_constant, 0, values)
        sd = np.where(constant, 1.0, values.std(0, float))
        return cls(mean=values.mean(0, float), sd=sd[()], **fields)

    def standardised(self, values: Array) -> Array:
        """Single precision stays single."""
        single = values.dtype == np.float32
        return ((values - self.mean) / self.sd).astype(np.float32 if single else float)

    def original(self, standardised: Any) -> Array:
        return self.mean + self.sd * np.asarray(standardised)


@dataclass(frozen=True, eq=False)
class Scales:
    """The model sees (x - x_mean) / x_sd and (y - y_mean) / y_sd. The default changes nothing.

    `columns` names the inputs, if they came as a DataFrame. `spread` is each one's sd as the model
    sees it.
    """

    x_mean: Array = 0.0
    x_sd: Array = 1.0
    y_mean: float = 0.0
    y_sd: float = 1.0
    columns: tuple[str, ...] = ()
    spread: Array = 1.0

    def mark(self, model: BNN, chosen: bool) -> BNN:
        """The model of a fit with these scales. It keeps them if the user did not ask for them."""
        marks = {"standardized": np.ndim(self.x_mean) > 0, "scales": self if chosen else None}
        unchanged = all(getattr(model, name) == mark for name, mark in marks.items())
        return model if unchanged else with_values(model, **marks)

    def targets(self, y: Array) -> Array:
        return (y - self.y_mean) / self.y_sd

    def inputs(self, x: Array) -> Array:
        return Scale(mean=self.x_mean, sd=self.x_sd).standardised(x)

    def log_density(self, standardised: Array, targets: int = 1) -> Array:
        """From that of so many standardised targets, that of the user's own."""
        return standardised - targets * math.log(self.y_sd)


def scales_of(likelihood: Likelihood, x: Array, y: Array) -> Scales:
    """Those that give each input, and a real y, mean 0 and sd 1."""
    if likelihood.support is None and not hasattr(likelihood, "probs"):
        raise ValueError(
            f"standardize=True needs {type(likelihood).__name__} to define `support`. Add "
            "support = 'real' to the class, and y is rescaled; with 'positive', 'counts' or "
            "'labels' only x is."
        )
    of_x, of_y = Scale.of(x), Scale.of(y) if likelihood.support == "real" else Scale()
    return Scales(of_x.mean, of_x.sd, float(of_y.mean), float(of_y.sd))


def refuse_unless_standardized(likelihood: Likelihood, x: Array, y: Array) -> None:
    """For the model of a standardised fit, when it meets data that will not be rescaled."""
    values = np.column_stack([x, y]) if likelihood.support == "real" else x
    if len(y) >= 10 and not 1 / 3 < np.sqrt(np.mean(values**2, axis=0)).max() < 3:
        raise ValueError(
            "This model comes from a fit with standardize=True, so its prior and noise refer to "
            "standardised data, and this data is not. Standardise it, or pass standardize=True."
        )


def column_names(x: Any) -> tuple[str, ...]:
    return tuple(map(str, getattr(x, "columns", ())))


def match_columns(x: Any, wanted: tuple[str, ...]) -> Any:
    """A DataFrame's columns in the order that the fit saw them. Arrays go by position."""
    given = column_names(x)
    if not wanted or not given or given == wanted:
        return x
    numbered = any(names == tuple(map(str, range(len(names)))) for names in (wanted, given))
    if set(wanted).isdisjoint(given) and (numbered or len(given) != len(wanted)):
        return x
    if unclear := [name for name in wanted if (given.count(name), wanted.count(name)) != (1, 1)]:
        raise ValueError(
            f"The fit saw the columns {wanted}, but in x {unclear[0]!r} is missing or repeated. "
            "Rename the columns, or pass an array to take them in order."
        )
    return x[[x.columns[given.index(name)] for name in wanted]]
