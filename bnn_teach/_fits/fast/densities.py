"""The twins of the Gaussian likelihood, the Gaussian prior and the KL term."""

import math
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from ... import elbo
from ...arrays import Array, constant, is_traced
from ...gaussian import LOG_2PI, Layerwise, MeanField
from ...likelihoods import Gaussian
from ...network import BNN
from ..formulas import is_replaced
from .autodiff import attach, sum_to


class TwinGaussian(Gaussian):
    def log_prob(self, outputs: Array, y: Array) -> Array:
        noise_sd = float(constant(self.noise_sd))
        errors = (y - constant(outputs)[..., 0]) / noise_sd
        squares = errors * errors

        def backward(g: Array, wanted: list[int]) -> list[Array]:
            by_noise = np.vdot(g, squares - 1) / noise_sd if 1 in wanted else None
            return [(g * errors / noise_sd)[..., None], by_noise]

        value = -0.5 * squares - (0.5 * LOG_2PI + math.log(noise_sd))
        return attach(value, backward, outputs, self.noise_sd)


class TwinMeanField(MeanField):
    def log_prob(self, weights: Array) -> Array:
        if is_traced(self.mean) or is_traced(self.log_variance):  # the prior is being learnt
            return super().log_prob(weights)
        gap = constant(weights) - self.mean
        slope = gap * -np.exp(-self.log_variance)
        value = 0.5 * (gap * slope - (LOG_2PI + self.log_variance)).sum(axis=(-2, -1))
        return attach(value, lambda g, _: [slope * np.asarray(g)[..., None, None]], weights)


def exact_kl(q: Sequence[MeanField], model: BNN) -> Array:
    """The twin of `elbo.exact_kl`, for a mean-field q with a variance for each weight."""
    if is_replaced("kl"):
        return elbo.exact_kl(Layerwise(q), model)
    values, backwards = zip(*map(_kl, q, model.prior), strict=True)
    layers = chain.from_iterable(zip(q, model.prior, strict=True))
    arguments = [array for layer in layers for array in (layer.mean, layer.log_variance)]
    return attach(sum(values), lambda g, _: [a for back in backwards for a in back(g)], *arguments)


def _kl(q: MeanField, p: MeanField) -> tuple[Array, Callable[[Array], list[Array]]]:
    """One layer's KL, and its gradients in the mean and log variance of q and then of p."""
    mean, log_variance, prior_mean, prior_log_variance = map(
        constant, (q.mean, q.log_variance, p.mean, p.log_variance)
    )
    gap, log_ratio = mean - prior_mean, log_variance - prior_log_variance
    slope, excess = gap * np.exp(-prior_log_variance), np.exp(log_ratio) - 1

    def backward(g: Array) -> list[Array]:
        of_mean, of_variance = g * slope, 0.5 * g * excess
        of_prior_variance = None
        if is_traced(p.log_variance):
            of_prior_variance = sum_to(-of_variance - 0.5 * gap * of_mean, p.log_variance.shape)
        return [of_mean, of_variance, -of_mean if is_traced(p.mean) else None, of_prior_variance]

    return 0.5 * (np.vdot(gap, slope) + (excess - log_ratio).sum(axis=0).sum()), backward
