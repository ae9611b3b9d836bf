"""The twin of a BNN: its layers and activations."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from autograd.extend import defvjp, primitive

from ...arrays import Array, constant
from ...gaussian import Layerwise, MeanField
from ...likelihoods import Gaussian
from ...network import BNN
from ..formulas import is_replaced
from ..working import WorkingModel
from .autodiff import attach, sum_to
from .densities import TwinGaussian, TwinMeanField

tanh = primitive(lambda z: np.tanh(z))
defvjp(tanh, lambda h, z: lambda g: g * (1 - h * h))


class TwinBNN(BNN):
    def forward(self, weights: Sequence[Array], x: Array) -> Array:
        return self.propagate(x, lambda index, h: dense_layer(h, weights[index]))

    def forward_lrt(self, q: Sequence[MeanField], x: Array, noise: Sequence[Array]) -> Array:
        if is_replaced("lrt_layer"):
            return super().forward_lrt(q, x, noise)
        return self.propagate(x, lambda index, h: lrt_layer(h, q[index], noise[index]))


def twin_of(model: WorkingModel) -> WorkingModel:
    """The same model, with a twin in place of each part that is exactly a built-in one."""
    network, prior, likelihood = model.network, model.prior, model.likelihood
    if type(network) is not BNN:  # no twin can know what a subclass has changed
        return model
    activation = tanh if network.activation == "tanh" else network.activation
    network = TwinBNN(network.layers, activation=activation, likelihood=likelihood)
    if type(likelihood) is Gaussian:
        likelihood = TwinGaussian(likelihood.noise_sd)
    if all(type(layer) is MeanField for layer in prior):
        prior = Layerwise(TwinMeanField(layer.mean, layer.log_variance) for layer in prior)
    return replace(model, network=network, prior=prior, likelihood=likelihood)


def dense_layer(inputs: Array, weights: Array) -> Array:
    """The twin of `layers.dense_layer`."""
    h, w = constant(inputs), constant(weights)
    value = h @ w[..., :-1, :] + w[..., -1:, :]

    def backward(g: Array, wanted: list[int]) -> dict[int, Array]:
        result = {}
        if 0 in wanted:
            result[0] = sum_to(g @ w[..., :-1, :].mT, h.shape)
        if 1 in wanted:
            parts = [h.mT @ g, g.sum(axis=-2, keepdims=True)]
            result[1] = sum_to(np.concatenate(parts, axis=-2), w.shape)
        return result

    return attach(value, backward, inputs, weights)


def lrt_layer(inputs: Array, weights: MeanField, noise: Array) -> Array:
    """The twin of `layers.lrt_layer`. Inputs without a sample axis are multiplied only once."""
    arguments = (inputs, weights.mean, weights.log_variance, noise)
    h, mean, log_variance, eps = map(constant, arguments)
    rows, lead = h.reshape(-1, h.shape[-1]), h.shape[:-1]
    variance, shared = np.exp(log_variance), np.ndim(log_variance) == 0
    centre = rows @ mean[:-1]
    centre += mean[-1]
    if shared:
        sd = variance * (np.vecdot(rows, rows)[:, None] + 1)
    else:
        squares = rows * rows
        sd = squares @ variance[:-1]
        sd += variance[-1]
    sd = np.sqrt(sd, out=sd).reshape(*lead, -1)
    value = sd * eps
    value += centre.reshape(*lead, -1)

    def backward(g: Array, wanted: list[int]) -> dict[int, Array]:
        g_centre = sum_to(g, (*lead, g.shape[-1])).reshape(len(rows), -1)
        g_sd = sum_to(np.vecdot(g, eps)[..., None] if shared else g * eps, sd.shape)
        g_variance = np.divide(g_sd, sd, out=g_sd).reshape(len(rows), -1)  # halved below
        result = {}
        if 0 in wanted:
            spread = g_variance * variance if shared else g_variance @ variance[:-1].T
            result[0] = (g_centre @ mean[:-1].T).reshape(h.shape)
            result[0] += (spread * rows).reshape(h.shape)
        g_variance *= 0.5
        if 1 in wanted:
            result[1] = _outer(rows, g_centre)
        if 2 in wanted and shared:
            result[2] = np.vdot(g_variance, sd * sd)
        elif 2 in wanted:
            result[2] = _outer(squares, g_variance)
            result[2] *= variance
        if 3 in wanted:
            result[3] = sum_to(g * sd, eps.shape)
        return result

    return attach(value, backward, *arguments)


def _outer(inputs: Array, g: Array) -> Array:
    """[inputs, 1]' g, without building the column of ones."""
    result = np.empty((inputs.shape[1] + 1, g.shape[1]), g.dtype)
    np.matmul(inputs.T, g, out=result[:-1])
    g.sum(axis=0, out=result[-1])
    return result
