"""Predictions in the user's own units, from a fit to a standardised y."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._parts import need
from ..arrays import Array
from ..likelihoods import Heteroscedastic, Likelihood
from .scales import Scales


def in_users_units(likelihood: Any, outputs: Array, scales: Scales) -> tuple[Any, Array]:
    """The likelihood and outputs that describe the user's own y.

    The first output is moved as y is. The others stay, but for Heteroscedastic's log sd.
    """
    if (scales.y_mean, scales.y_sd) == (0, 1):
        return likelihood, outputs
    # Single precision would keep little but a large mean.
    dtype = float if abs(scales.y_mean) > 100 * scales.y_sd else outputs.dtype
    shifts, factors = np.zeros(outputs.shape[-1], dtype), np.ones(outputs.shape[-1], dtype)
    shifts[0], factors[0] = scales.y_mean, scales.y_sd
    if isinstance(likelihood, Heteroscedastic):
        shifts[1] = math.log(scales.y_sd)
    return Rescaled(likelihood, scales, shifts, factors), shifts + factors * outputs


@dataclass(frozen=True, eq=False, repr=False)
class Rescaled(Likelihood):
    """The distribution of y_mean + y_sd * y, by a change of variables."""

    original: Any
    scales: Scales
    shifts: Array  # of each output
    factors: Array
    support = "real"

    def log_prob(self, outputs: Array, y: Array) -> Array:
        return self.scales.log_density(self.original.log_prob(*self._undo(outputs, y)))

    def mean(self, outputs: Array) -> Array:
        mean = need(self.original, "mean", "A predictive mean")(*self._undo(outputs))
        return self.scales.y_mean + self.scales.y_sd * mean

    def variance(self, outputs: Array) -> Array:
        variance = need(self.original, "variance", "A predictive sd")(*self._undo(outputs))
        return self.scales.y_sd**2 * variance

    def cdf(self, outputs: Array, y: Array) -> Array:
        return need(self.original, "cdf", "An interval")(*self._undo(outputs, y))

    def _undo(self, outputs: Array, *targets: Array) -> tuple[Array, ...]:
        before = map(self.scales.targets, targets)
        return (outputs - self.shifts) / self.factors, *before

    def __repr__(self) -> str:
        return f"{self.original} of the standardised y"
