"""Linear regression in closed form: the exact answers that every method is held against.

The model is y = X w + noise, with design matrix X (N, D), prior w ~ N(m0, S0) and noise sd beta.
Autograd can differentiate every function here with respect to q, the prior and the noise.
"""

from dataclasses import dataclass
from typing import Any

import autograd.numpy as np

from . import _checks as checks
from .arrays import Array, Seed, constant
from .gaussian import LOG_2PI, normal_log_density
from .layers import with_ones
from .network import BNN


@dataclass(frozen=True, eq=False, repr=False)
class Normal:
    """A Gaussian over D weights: `mean` (D,) and `covariance` (D, D)."""

    mean: Array
    covariance: Array

    def __post_init__(self) -> None:
        for name in ("mean", "covariance"):
            object.__setattr__(self, name, checks.finite(name, getattr(self, name)))
        checks.gaussian(constant(self.mean), constant(self.covariance))

    @property
    def sd(self) -> Array:
        return np.sqrt(np.diag(self.covariance))

    def log_prob(self, weights: Array) -> Array:
        """The log density of weights (..., D), as (...)."""
        gap = weights - self.mean
        distance = np.sum(np.dot(gap, np.linalg.inv(self.covariance)) * gap, axis=-1)
        return -0.5 * (len(self.mean) * LOG_2PI + _log_det(self.covariance) + distance)

    def sample(self, *, samples: int = 10, seed: Seed = 0) -> Array:
        """Weights (S, D). With one seed, the samples move smoothly as the Gaussian changes."""
        checks.count("samples", samples)
        noise = np.random.default_rng(seed).standard_normal((samples, len(self.mean)))
        return self.mean + noise @ np.linalg.cholesky(self.covariance).T

    def __repr__(self) -> str:
        mean, sd = (np.array2string(v, precision=3, threshold=6) for v in (self.mean, self.sd))
        return f"Normal(mean={mean}, sd={sd})"


def design(x: Any, *, degree: int = 1) -> Array:
    """The columns [x**degree, ..., x, 1]. The bias comes last, as it does in a network."""
    x = checks.as_inputs(x)
    if degree == 0:
        return np.ones((len(x), 1))
    checks.count("A degree other than 0", degree)
    return with_ones(np.concatenate([x**power for power in range(degree, 0, -1)], axis=1))


def isotropic(dimension: int, *, sd: Array = 1.0) -> Normal:
    """The prior N(0, sd**2 I)."""
    checks.count("dimension", dimension)
    checks.positive("sd", sd)
    return Normal(np.zeros(dimension), sd**2 * np.eye(dimension))


def prior_of(model: BNN) -> Normal:
    """The prior of a BNN with layers=(D, 1), over the columns of `design(x)`."""
    if model.layers[1:] != (1,):
        raise ValueError(f"Only layers=(D, 1) is a linear model, not layers={model.layers}.")
    if model.prior_family != "gaussian":
        raise ValueError("The closed forms need a Gaussian prior: prior_family='gaussian'.")
    (layer,) = model.prior
    return Normal(layer.mean[:, 0], np.diag(layer.variance[:, 0]))


def posterior(design: Any, y: Any, *, prior: Normal, noise_sd: Array) -> Normal:
    """Precisions add: S = (S0^-1 + X'X / beta^2)^-1, and m = S (S0^-1 m0 + X'y / beta^2)."""
    design, y = _checked(design, y, prior, noise_sd)
    prior_precision = np.linalg.inv(prior.covariance)
    covariance = np.linalg.inv(prior_precision + design.T @ design / noise_sd**2)
    mean = covariance @ (prior_precision @ prior.mean + design.T @ y / noise_sd**2)
    return Normal(mean, 0.5 * (covariance + covariance.T))


def predict(q: Normal, design: Any) -> tuple[Array, Array]:
    """The mean and sd of f = X w under q, each (N,). For y, add the noise's variance."""
    design = checks.as_inputs(design, len(q.mean), "design")
    return design @ q.mean, np.sqrt(np.sum((design @ q.covariance) * design, axis=1))


def log_evidence(design: Any, y: Any, *, prior: Normal, noise_sd: Array) -> Array:
    """log N(y | X m0, X S0 X' + beta^2 I), computed in D dimensions and not N.

    Bayes' rule gives p(y) = p(y | w) p(w) / p(w | y) at any w; we take the posterior mean.
    """
    design, y = _checked(design, y, prior, noise_sd)
    exact = posterior(design, y, prior=prior, noise_sd=noise_sd)
    log_likelihood = np.sum(normal_log_density(y, design @ exact.mean, 2 * np.log(noise_sd)))
    log_posterior = -0.5 * (len(exact.mean) * LOG_2PI + _log_det(exact.covariance))
    return log_likelihood + prior.log_prob(exact.mean) - log_posterior


def kl(q: Normal, p: Normal) -> Array:
    """KL(q || p), in nats."""
    if len(q.mean) != len(p.mean):
        raise ValueError(f"The Gaussians differ in dimension: {len(q.mean)} and {len(p.mean)}.")
    precision, gap = np.linalg.inv(p.covariance), q.mean - p.mean
    spread = np.sum(precision * q.covariance) + gap @ precision @ gap
    return 0.5 * (spread - len(gap) + _log_det(p.covariance) - _log_det(q.covariance))


def elbo(q: Normal, design: Any, y: Any, *, prior: Normal, noise_sd: Array) -> Array:
    """E_q log p(y | w) - KL(q || prior). It falls short of the evidence by KL(q || posterior)."""
    design, y = _checked(design, y, prior, noise_sd)
    penalty = kl(q, prior)
    squared_error = np.sum((y - design @ q.mean) ** 2) + np.sum(design.T @ design * q.covariance)
    normaliser = len(y) * (0.5 * LOG_2PI + np.log(noise_sd))
    return -normaliser - squared_error / (2 * noise_sd**2) - penalty


def best_mean_field(posterior: Normal) -> Normal:
    """The diagonal q with the highest ELBO: it matches the precision's diagonal."""
    return Normal(posterior.mean, np.diag(1 / np.diag(np.linalg.inv(posterior.covariance))))


def pointwise_objective(design: Any, y: Any, *, prior: Normal, noise_sd: Array) -> Array:
    """sum_n log p(y_n | x_n): what "lrt_pointwise" and "lrt_product" climb."""
    design, y = _checked(design, y, prior, noise_sd)
    mean, sd = predict(prior, design)
    return np.sum(normal_log_density(y, mean, np.log(sd**2 + noise_sd**2)))


def shared_objective(design: Any, y: Any, *, prior: Normal, noise_sd: Array) -> Array:
    """log N(y | X m0, s s' + beta^2 I), with s_n^2 = x_n' S0 x_n: what "lrt_shared" climbs."""
    design, y = _checked(design, y, prior, noise_sd)
    mean, sd = predict(prior, design)
    # The covariance has one direction, s, with variance |s|^2 + beta^2; the rest have beta^2.
    gap, along = y - mean, sd @ sd + noise_sd**2
    distance = (gap @ gap - (sd @ gap) ** 2 / along) / noise_sd**2
    return -0.5 * (
        len(y) * LOG_2PI + np.log(along) + 2 * (len(y) - 1) * np.log(noise_sd) + distance
    )


def _log_det(matrix: Array) -> Array:
    return np.linalg.slogdet(matrix)[1]


def _checked(design: Any, y: Any, prior: Normal, noise_sd: Array) -> tuple[Array, Array]:
    if not isinstance(prior, Normal):
        raise ValueError("prior must be a linear.Normal, such as linear.isotropic(D, sd=1.0).")
    checks.positive("noise_sd", noise_sd)
    if np.shape(design) == (0, len(prior.mean)) and np.size(y) == 0:  # no data seen yet
        return np.zeros(np.shape(design)), np.zeros(0)
    design = checks.as_inputs(design, len(prior.mean), "design")
    return design.astype(float), checks.as_targets(y, len(design))
