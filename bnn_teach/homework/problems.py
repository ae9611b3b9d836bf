"""Random problems for the checks, drawn so that the usual mistakes cannot pass by coincidence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from bnn_teach.homework.mistakes import PRIOR_MISSING, Mistake, sd_for_variance
from bnn_teach.homework.oracles import Array, log_normal, normalised


def random_sd(rng: Generator, size: Any = None) -> Any:
    """Standard deviations well away from 1, where an sd and a variance would agree."""
    return rng.uniform(1.3, 2.2, size) ** rng.choice([-1, 1], size)


def random_covariance(rng: Generator, dims: int) -> Array:
    factor = rng.normal(size=(dims, dims)) + 0.5
    return 0.4 * factor @ factor.T / dims + 0.1 * np.eye(dims)


def random_mean_field(rng: Generator, shape: Any) -> tuple[Array, Array]:
    """Means and log variances."""
    return rng.normal(size=shape), 2 * np.log(random_sd(rng, shape))


@dataclass(frozen=True)
class Regression:
    """A linear model with the prior N(0, prior_sd**2 I), and its data."""

    design: Array
    y: Array
    prior_sd: float
    noise_sd: float

    @classmethod
    def draw(cls, rng: Generator, points: int, dims: int) -> "Regression":
        # The offsets correlate the columns, and so the posterior.
        design = rng.normal(size=(points, dims)) + rng.uniform(0.5, 1.0, dims)
        noise_sd = rng.uniform(0.4, 0.8)
        y = design @ rng.normal(size=dims) + noise_sd * rng.normal(size=points)
        return cls(design, y, rng.uniform(1.3, 2.2), noise_sd)

    @property
    def arguments(self) -> tuple[Array, Array, float, float]:
        return self.design, self.y, self.prior_sd, self.noise_sd

    def log_likelihood(self, weights: Array) -> float:
        return log_normal(self.y, self.design @ weights, self.noise_sd).sum()

    def log_prior(self, weights: Array) -> float:
        return log_normal(weights, 0.0, self.prior_sd).sum()

    def log_joint(self, weights: Array) -> float:
        return self.log_likelihood(weights) + self.log_prior(weights)

    def solve(self) -> tuple[Array, Array, float]:
        """The posterior's mean and covariance, and the log evidence."""
        return normalised(self.log_joint, self.design.shape[1])

    def misread(self) -> Iterator[tuple[Mistake, "Regression"]]:
        """The models that result from taking one sd, or both, for a variance."""
        noise_sd, prior_sd = self.noise_sd**0.5, self.prior_sd**0.5
        yield sd_for_variance("noise_sd"), replace(self, noise_sd=noise_sd)
        yield sd_for_variance("prior_sd"), replace(self, prior_sd=prior_sd)
        both = replace(self, noise_sd=noise_sd, prior_sd=prior_sd)
        yield sd_for_variance("Each of prior_sd and noise_sd"), both

    def mistaken(self) -> Iterator[tuple[Mistake, "Regression"]]:
        """The models whose posterior a student may have found in place of this one's."""
        yield from self.misread()
        if len(self.y) >= self.design.shape[1]:
            yield PRIOR_MISSING, replace(self, prior_sd=1e9)
