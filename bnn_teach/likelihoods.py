"""Likelihoods p(y | f), each with its normalising constant.

`outputs` is the network's output before the inverse link, (..., N, K), and `y` is (N,).
"""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import autograd.numpy as np
from autograd.extend import defjvp, defvjp, primitive
from scipy import special

from ._checks import positive
from ._parts import UNSTATED, Unstated, need
from .arrays import Array, constant, is_traced, log_sum_exp
from .gaussian import normal_log_density


class Likelihood:
    """The base of every likelihood. `log_prob` alone is enough to fit a model and to score it.

    Optional methods: `mean` and `variance` for a prediction's moments, `cdf` for its intervals,
    `probs` for classes, and `fisher` for `fit_laplace`. docs/extending.md has examples.

    support: what the targets are: "real", "positive", "counts" or "labels".
    width: how many outputs the last layer must have.
    learnable: the names of positive attributes that `learn` may tune.
    """

    support: ClassVar[str | None] = None
    width: ClassVar[int | None] = None
    learnable: ClassVar[tuple[str, ...]] = ()

    def log_prob(self, outputs: Array, y: Array) -> Array:
        """log p(y_n | outputs_n): (..., N, K) and (N,) -> (..., N)."""
        raise ValueError(f"{type(self).__name__} must define `log_prob(self, outputs, y)`.")

    def __repr__(self) -> str:
        values = {name: constant(getattr(self, name)) for name in self.learnable}
        stated = (f"{name}={v:.3g}" for name, v in values.items() if not isinstance(v, Unstated))
        return f"{type(self).__name__}({', '.join(stated)})"


@dataclass(frozen=True, repr=False)
class Gaussian(Likelihood):
    """Real targets: y ~ N(f, noise_sd**2). Leave noise_sd out, and a fit chooses it."""

    noise_sd: float = UNSTATED
    support, width, learnable = "real", 1, ("noise_sd",)

    def __post_init__(self) -> None:
        _check_parameters(self, Gaussian)

    def log_prob(self, outputs: Array, y: Array) -> Array:
        log_variance = 2 * np.log(self.noise_sd * np.ones((), outputs.dtype))
        return normal_log_density(y, single(outputs), log_variance)

    def mean(self, outputs: Array) -> Array:
        return single(outputs)

    def variance(self, outputs: Array) -> Array:
        return np.full(outputs.shape[:-1], self.noise_sd**2)

    def cdf(self, outputs: Array, y: Array) -> Array:
        return special.ndtr((y - single(outputs)) / self.noise_sd)

    def fisher(self, outputs: Array) -> Array:
        return np.ones((*outputs.shape, 1)) / self.noise_sd**2


@dataclass(frozen=True, repr=False)
class StudentT(Likelihood):
    """Real targets with outliers: y = f + scale * t, where t has `df` degrees of freedom."""

    scale: float = UNSTATED
    df: float = 4.0
    support, width, learnable = "real", 1, ("scale", "df")

    def __post_init__(self) -> None:
        _check_parameters(self, StudentT)

    def log_prob(self, outputs: Array, y: Array) -> Array:
        return student_t_log_density(y - single(outputs), self.scale, self.df)

    def mean(self, outputs: Array) -> Array:
        if self.df <= 1:
            raise ValueError(f"{self} has no mean, as df <= 1. Use `interval`, or a larger df.")
        return single(outputs)

    def variance(self, outputs: Array) -> Array:
        inflation = self.df / (self.df - 2) if self.df > 2 else np.inf
        return np.full(outputs.shape[:-1], inflation * self.scale**2)

    def cdf(self, outputs: Array, y: Array) -> Array:
        return special.stdtr(self.df, (y - single(outputs)) / self.scale)

    def fisher(self, outputs: Array) -> Array:
        """The Hessian is negative at an outlier. This, its expectation, never is."""
        return np.ones((*outputs.shape, 1)) * (self.df + 1) / ((self.df + 3) * self.scale**2)


@dataclass(frozen=True, repr=False)
class Heteroscedastic(Likelihood):
    """Real targets whose noise depends on x. The outputs are the mean and the log noise sd."""

    support, width = "real", 2

    def log_prob(self, outputs: Array, y: Array) -> Array:
        return normal_log_density(y, outputs[..., 0], 2 * outputs[..., 1])

    def mean(self, outputs: Array) -> Array:
        return outputs[..., 0]

    def variance(self, outputs: Array) -> Array:
        return np.exp(2 * outputs[..., 1])

    def cdf(self, outputs: Array, y: Array) -> Array:
        return special.ndtr((y - outputs[..., 0]) * np.exp(-outputs[..., 1]))

    def fisher(self, outputs: Array) -> Array:
        return np.diag([1, 0]) / self.variance(outputs)[..., None, None] + np.diag([0, 2])


@dataclass(frozen=True, repr=False)
class Poisson(Likelihood):
    """Counts: y ~ Poisson(exp(f))."""

    support, width = "counts", 1

    def log_prob(self, outputs: Array, y: Array) -> Array:
        log_rate = single(outputs)
        return y * log_rate - np.exp(log_rate) - special.gammaln(y + 1)

    def mean(self, outputs: Array) -> Array:
        return np.exp(single(outputs))

    def variance(self, outputs: Array) -> Array:
        return self.mean(outputs)

    def cdf(self, outputs: Array, y: Array) -> Array:
        return np.where(y < 0, 0.0, special.pdtr(np.floor(np.abs(y)), self.mean(outputs)))

    def fisher(self, outputs: Array) -> Array:
        return np.exp(outputs)[..., None]


@dataclass(frozen=True, repr=False)
class Bernoulli(Likelihood):
    """Labels 0 and 1: p(y = 1) = sigmoid(f), from one output."""

    support, width = "labels", 1

    def log_prob(self, outputs: Array, y: Array) -> Array:
        return -np.logaddexp(0, (1 - 2 * y) * single(outputs))

    def probs(self, outputs: Array) -> Array:
        return np.exp(-np.logaddexp(0, np.concatenate([outputs, -outputs], axis=-1)))

    def fisher(self, outputs: Array) -> Array:
        return self.probs(outputs).prod(axis=-1)[..., None, None]


@dataclass(frozen=True, repr=False)
class Categorical(Likelihood):
    """Labels 0 to K - 1: p(y = k) = softmax(f)[k], from K outputs."""

    support = "labels"

    def log_prob(self, outputs: Array, y: Array) -> Array:
        one_hot = np.reshape(y, (-1, 1)) == np.arange(outputs.shape[-1])
        return np.sum(outputs * one_hot, axis=-1) - log_sum_exp(outputs, axis=-1)

    def probs(self, outputs: Array) -> Array:
        return np.exp(outputs - log_sum_exp(outputs, axis=-1)[..., None])

    def fisher(self, outputs: Array) -> Array:
        probs = self.probs(outputs)
        return probs[..., None] * (np.eye(probs.shape[-1]) - probs[..., None, :])


LIKELIHOODS = (Gaussian, StudentT, Heteroscedastic, Poisson, Bernoulli, Categorical)


def cdf_at(likelihood: Likelihood, outputs: Array, y: Array) -> Array:
    """The likelihood's `cdf` at any real y. It is asked only about targets that it can take."""
    cdf = need(likelihood, "cdf", "A quantile, an interval or its coverage")
    if likelihood.support == "counts":
        return np.where(y < 0, 0.0, cdf(outputs, np.floor(np.maximum(y, 0))))
    if likelihood.support == "positive":
        return np.where(y <= 0, 0.0, cdf(outputs, np.where(y <= 0, 1.0, y)))
    return cdf(outputs, y)


def single(outputs: Array) -> Array:
    """(..., N, 1) -> (..., N)."""
    return np.reshape(outputs, outputs.shape[:-1])


def student_t_log_density(error: Array, scale: Array, df: Array) -> Array:
    peak = _log_gamma((df + 1) / 2) - _log_gamma(df / 2) - 0.5 * np.log(math.pi * df * scale**2)
    one = np.ones((), np.result_type(constant(error), np.float32))  # so float32 stays float32
    return np.array(peak, one.dtype) - (df + one) / 2 * np.log1p((error / scale) ** 2 / df)


# autograd.scipy has this too, but importing it loads most of scipy.
_log_gamma = primitive(lambda x: special.gammaln(x))
defvjp(_log_gamma, lambda _, x: lambda g: g * special.digamma(x))
defjvp(_log_gamma, lambda g, _, x: g * special.digamma(x))


def _check_parameters(likelihood: Likelihood, kind: Any) -> None:
    for field in fields(kind):
        positive(field.name, value := getattr(likelihood, field.name))
        if not is_traced(value) and not isinstance(value, Unstated):
            object.__setattr__(likelihood, field.name, float(value))
