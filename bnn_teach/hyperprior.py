"""A prior on the learnt variances."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import autograd.numpy as np

from ._checks import positive
from .arrays import Array
from .gaussian import normal_log_density


@dataclass(frozen=True, kw_only=True)
class Hyperprior:
    """A Gaussian on each learnt log variance. The defaults are Tomczak and Turner's.

    In each layer, log sigma^2 ~ N(log(scale / (fan_in + 1)), variance). If `noise_sd` is given,
    also log beta^2 ~ N(log(noise_sd^2), variance_for_noise).
    """

    scale: float = 50.0
    variance: float = 500.0
    noise_sd: float | None = None
    variance_for_noise: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if (name, value) != ("noise_sd", None):
                positive(name, value)


def log_hyperprior(
    belief: Hyperprior,
    layers: Sequence[int],
    prior_log_variances: Sequence[Array],
    noise_log_variances: Sequence[Array],
) -> Array:
    """The log density of the learnt log variances. Either list is empty if it is not learnt."""
    terms = [
        (value, belief.scale / (fan_in + 1), belief.variance)
        for value, fan_in in zip(prior_log_variances, layers, strict=False)
    ]
    if belief.noise_sd:
        terms += [(v, belief.noise_sd**2, belief.variance_for_noise) for v in noise_log_variances]
    return sum(
        np.sum(normal_log_density(value, math.log(centre), np.log(variance, dtype=value.dtype)))
        for value, centre, variance in terms
    )
