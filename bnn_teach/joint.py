"""The log joint: what MAP maximises, what HMC samples, and what Laplace approximates."""

import autograd.numpy as np

from .arrays import Array, Weights
from .network import BNN


def log_likelihood(model: BNN, weights: Weights, x: Array, y: Array) -> Array:
    """log p(y | x, w), summed over the points: one number, or (S,) for a stack of S networks."""
    return np.sum(model.likelihood.log_prob(model.forward(weights, x), y), axis=-1)


def log_joint(model: BNN, weights: Weights, x: Array, y: Array, scale: float = 1.0) -> Array:
    """L_MAP. On a minibatch the data's sum is scaled by N / B, and the prior is not."""
    return scale * log_likelihood(model, weights, x, y) + model.log_prior(weights)
