"""Given the hidden layers, the last layer is lecture 03's linear model: y = F w + noise.

F holds the last hidden layer's outputs and a column of ones. These are the closed forms of
`linear.py` for S such designs at once, (S, N, M), each solved in the smaller of N and M dimensions.
"""

import autograd.numpy as np

from .arrays import Array, Weights, constant
from .gaussian import LOG_2PI, MeanField
from .layers import dense_layer, with_ones
from .network import BNN


def features(model: BNN, hidden: Weights, x: Array) -> Array:
    """F, (S, N, M), from S draws of every layer but the last. With no hidden layer, S is 1."""

    def layer(index: int, inputs: Array) -> Array:
        return dense_layer(inputs, hidden[index]) if index < len(hidden) else with_ones(inputs)

    return model.propagate(x[None], layer)


def log_evidence(design: Array, y: Array, prior: MeanField, noise_sd: Array) -> Array:
    """log N(y | F m0, F S0 F' + beta^2 I), (S,): the fit at the mode, less the Occam factor."""
    a, r = _whitened(design, y, prior, noise_sd)
    gram = _smaller_gram(a)
    u = _mode(constant(a), constant(gram), constant(r))  # the misfit is flat in u here
    misfit = np.sum((r - a @ u) ** 2, axis=(1, 2)) + np.sum(u**2, axis=(1, 2))
    return -0.5 * (len(y) * (LOG_2PI + 2 * np.log(noise_sd)) + misfit + np.linalg.slogdet(gram)[1])


def sample(design: Array, y: Array, prior: MeanField, noise_sd: float, noise: Array) -> Array:
    """Draws from each posterior, (S, M, K), from standard normal noise (S, M + N, K).

    Move the prior's mean by a draw from the prior, and y by a draw of its noise. The mode of that
    problem is an exact draw from the posterior.
    """
    a, r = _whitened(design, y, prior, noise_sd)
    of_prior, of_y = np.split(noise, [len(prior.mean)], axis=1)
    u = of_prior + _mode(a, _smaller_gram(a), r + of_y - a @ of_prior)
    return prior.mean + prior.sd * u


def _whitened(design: Array, y: Array, prior: MeanField, noise_sd: Array) -> tuple[Array, Array]:
    """With w = m0 + sd * u, the model is r = A u + e, where u and e are standard normal."""
    return design * (prior.sd.T / noise_sd), (y[:, None] - design @ prior.mean) / noise_sd


def _smaller_gram(a: Array) -> Array:
    """I + A A' or I + A' A. Their determinants are equal."""
    rows, columns = a.shape[1:]
    turned = np.swapaxes(a, 1, 2)
    return np.eye(rows) + a @ turned if rows < columns else np.eye(columns) + turned @ a


def _mode(a: Array, gram: Array, r: Array) -> Array:
    """A' (I + A A')^-1 r, which equals (I + A' A)^-1 A' r."""
    rows, columns = a.shape[1:]
    return a.mT @ np.linalg.solve(gram, r) if rows < columns else np.linalg.solve(gram, a.mT @ r)
