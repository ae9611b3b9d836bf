"""Prior families. Each is the distribution of z = (w - mean) / sd, so it has mean 0 and sd 1.

A family needs `log_prob(z)`, element by element. To be drawn from, it needs `quantile(u)` too.
"""

import math
from dataclasses import dataclass
from typing import Any

import autograd.numpy as np
from scipy import special

from ._parts import need
from .arrays import Array
from .gaussian import LOG_2PI, Moments, shift_and_scale
from .likelihoods import student_t_log_density


class GaussianPrior:
    def log_prob(self, z: Array) -> Array:
        return -0.5 * (LOG_2PI + z**2)


class LaplacePrior:
    """A sharp peak at zero: its MAP estimate is the lasso."""

    scale = 1 / math.sqrt(2)

    def log_prob(self, z: Array) -> Array:
        return -np.abs(z) / self.scale - math.log(2 * self.scale)

    def quantile(self, u: Array) -> Array:
        return -self.scale * np.sign(u - 0.5) * np.log(2 * np.minimum(u, 1 - u))


class StudentTPrior:
    """Heavy tails: most weights are small, and a few may be large."""

    df = 4.0
    scale = math.sqrt((df - 2) / df)

    def log_prob(self, z: Array) -> Array:
        return student_t_log_density(z, self.scale, self.df)

    def quantile(self, u: Array) -> Array:
        return self.scale * special.stdtrit(self.df, u)


GAUSSIAN = GaussianPrior()
PRIOR_FAMILIES = {"gaussian": GAUSSIAN, "laplace": LaplacePrior(), "student_t": StudentTPrior()}


def from_normal(family: Any, noise: Array) -> Array:
    """Turn standard normal noise into draws of z, by matching their quantiles."""
    if family is GAUSSIAN:
        return noise
    quantile = need(family, "quantile", "Drawing from the prior")
    return quantile(special.ndtr(noise.astype(float))).astype(noise.dtype)


@dataclass(frozen=True, eq=False, repr=False)
class NonGaussian(Moments):
    """One layer's prior, w = mean + sd * z. Its methods are those of `MeanField`."""

    family: Any

    def sample(self, noise: Array) -> Array:
        return shift_and_scale(self, from_normal(self.family, noise))

    def log_prob(self, weights: Array) -> Array:
        z = (weights - self.mean) / self.sd
        return np.sum(self.family.log_prob(z) - 0.5 * self.log_variance, axis=(-2, -1))
