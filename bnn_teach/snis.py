"""The gradient of the evidence by self-normalised importance sampling (Tomczak and Turner).

All the estimators push noise through the prior, weigh each sample by its likelihood, and average
a gradient. They differ in the noise that they draw, and so in what they converge to:

    collapsed                    the gradient of log p(D); the one to use on a network
    score, reparam, lrt_joint    the same, but their weights collapse beyond a few points
    lrt_pointwise, lrt_product   the gradient of sum_n log p(y_n | x_n)
    lrt_shared                   that of a third objective, in which all points share one noise

Each returns its objective, whose derivative in the prior and the likelihood is the estimator, and
the effective sample size (ESS). `noise` has mean 0 and sd 1 under the prior. If it came from a
proposal instead, `log_ratio` is log(prior / proposal) at it: (S, 1), or (S, N) for each point.
On a minibatch, `scale` is N / B.
"""

import math

import autograd.numpy as np

from . import last_layer
from .arrays import Array, Noise, constant, log_sum_exp
from .gaussian import Moments, shift_and_scale
from .layers import dense_layer, joint_layer
from .network import BNN

Estimate = tuple[Array, Array]


def normalise(log_weights: Array) -> Array:
    """Importance weights that sum to 1 over the S samples on the first axis."""
    importance = np.exp(log_weights - np.max(log_weights, axis=0))
    return importance / np.sum(importance, axis=0)


def effective_sample_size(importance: Array) -> Array:
    """S if all samples weigh the same, and 1 if one sample has all the weight."""
    return 1 / np.sum(importance**2, axis=0)


def snis(log_weights: Array) -> Estimate:
    """From log weights (S, G), estimate G log normalisers; return their sum and each one's ESS.

    The gradient of the sum is sum_s importance_s * grad(log weight_s).
    """
    values = constant(log_weights)
    importance, log_mean = normalise(values), log_sum_exp(values, 0) - math.log(len(values))
    change = log_weights - values  # its value is zero, and its gradient is that of the log weights
    return np.sum(log_mean) + np.sum(importance * change), effective_sample_size(importance)


def score(model: BNN, x: Array, y: Array, noise: Noise, log_ratio: Array, scale: float) -> Estimate:
    """Eq 5 and 20: the sampled weights are constants, and the prior's density moves."""
    weights = [constant(shift_and_scale(p, e)) for p, e in zip(model.prior, noise, strict=True)]
    log_prior = model.log_prior(weights)[:, None]
    log_ratio = log_ratio + (log_prior - constant(log_prior))
    return snis(_all_points(model, model.forward(weights, x), y, scale) + log_ratio)


def reparam(
    model: BNN, x: Array, y: Array, noise: Noise, log_ratio: Array, scale: float
) -> Estimate:
    """The noise is constant, and the weights move with the prior."""
    return snis(_all_points(model, outputs("reparam", model, x, noise), y, scale) + log_ratio)


def collapsed(
    model: BNN, x: Array, y: Array, noise: Noise, log_ratio: Array, scale: float
) -> Estimate:
    """Sample the hidden layers alone. A sample's weight is the exact evidence of the last layer."""
    *hidden, last = model.prior
    weights = [shift_and_scale(p, e) for p, e in zip(hidden, noise, strict=True)]
    design = last_layer.features(model, weights, x)
    log_evidence = last_layer.log_evidence(design, y, last, model.likelihood.noise_sd)
    total, ess = snis(log_evidence[:, None] + log_ratio)
    return scale * total, ess


def lrt_pointwise(
    model: BNN, x: Array, y: Array, noise: Noise, log_ratio: Array, scale: float
) -> Estimate:
    """Eq 7: each point has its own noise, and its own importance weights."""
    log_likelihood = model.likelihood.log_prob(model.forward_lrt(model.prior, x, noise), y)
    total, ess = snis(log_likelihood + log_ratio)
    return scale * total, ess


def lrt_product(
    model: BNN, x: Array, y: Array, noise: Noise, log_ratio: Array, scale: float
) -> Estimate:
    """Eq 7 as printed: the same noise, and one weight that is the product over the points."""
    log_likelihood = model.likelihood.log_prob(model.forward_lrt(model.prior, x, noise), y)
    return snis(scale * np.sum(log_likelihood + log_ratio, axis=1, keepdims=True))


def lrt_shared(
    model: BNN, x: Array, y: Array, noise: Noise, log_ratio: Array, scale: float
) -> Estimate:
    """Eq 6 and 25, read literally: one noise (S, 1, fan_out) serves all the points."""
    return snis(_all_points(model, model.forward_lrt(model.prior, x, noise), y, scale) + log_ratio)


def lrt_joint(
    model: BNN, x: Array, y: Array, noise: Noise, log_ratio: Array, scale: float
) -> Estimate:
    """The repair: pre-activations that keep their correlation between the points."""
    return snis(_all_points(model, outputs("lrt_joint", model, x, noise), y, scale) + log_ratio)


def _all_points(model: BNN, outputs: Array, y: Array, scale: float) -> Array:
    """log p(D | sample), (S, 1). N / B inside a weight adds bias (Li and Turner, 2016)."""
    return scale * np.sum(model.likelihood.log_prob(outputs, y), axis=1, keepdims=True)


ESTIMATORS = {
    f.__name__: f
    for f in (collapsed, score, reparam, lrt_pointwise, lrt_product, lrt_shared, lrt_joint)
}
WEIGHT_SPACE = ("score", "reparam")
PER_POINT = ("lrt_pointwise", "lrt_product")
PER_UNIT = (*PER_POINT, "lrt_shared")


def draws_weights(estimator: str, layer: Moments, rows: int) -> bool:
    """Whether a layer's noise stands for its weights, or for its pre-activations."""
    if estimator != "lrt_joint":
        return estimator in WEIGHT_SPACE
    # With more rows than inputs, H H' is singular; with unshared variances, each unit would
    # need a factor of its own. Weights give the same distribution, and cost less then.
    return rows > len(layer.mean) or np.ndim(layer.log_variance) > 0


def noise_shapes(estimator: str, model: BNN, rows: int) -> list[tuple[int, int]]:
    """The shape of one sample's noise, in each layer, for a batch of `rows` points."""
    if estimator == "collapsed":
        return model.shapes[:-1]
    noisy_rows = 1 if estimator == "lrt_shared" else rows
    return [
        shape if draws_weights(estimator, layer, rows) else (noisy_rows, shape[1])
        for layer, shape in zip(model.prior, model.shapes, strict=True)
    ]


def outputs(estimator: str, model: BNN, x: Array, noise: Noise) -> Array:
    """g(x, noise): the outputs (S, N, K), as a differentiable function of prior and noise."""
    prior = model.prior
    if estimator in PER_UNIT:
        return model.forward_lrt(prior, x, noise)

    def layer(index: int, inputs: Array) -> Array:
        if draws_weights(estimator, prior[index], len(x)):
            return dense_layer(inputs, shift_and_scale(prior[index], noise[index]))
        return joint_layer(inputs, prior[index], noise[index])

    return model.propagate(x, layer)
