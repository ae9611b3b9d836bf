"""Variational inference: the evidence lower bound, and three unbiased estimators of its gradient.

Each function returns one number. Its value estimates the quantity, and its derivative, by
autograd, is the gradient estimator. `noise` is standard normal, with S samples on its first axis.
"""

from collections.abc import Callable, Iterator, Sequence

import autograd.numpy as np

from .arrays import Array, Noise, constant
from .gaussian import Distribution, MeanField
from .joint import log_likelihood
from .network import BNN

# The first term: E_q log p(y | x, w).


def lrt(q: Sequence[MeanField], model: BNN, x: Array, y: Array, noise: Noise) -> Array:
    """Local reparameterisation: each point has its own noise, so N points' errors average out."""
    outputs = model.forward_lrt(q, x, noise)
    return np.sum(model.likelihood.log_prob(outputs, y)) / len(outputs)


def reparam(q: Distribution, model: BNN, x: Array, y: Array, noise: Noise) -> Array:
    """The reparameterisation trick: w = mean + sd * noise, so the gradient flows through w."""
    weights = q.sample(noise)
    return np.mean(log_likelihood(model, weights, x, y))


def reinforce(
    q: Distribution, model: BNN, x: Array, y: Array, noise: Noise, baseline: bool = False
) -> Array:
    """REINFORCE: w is a constant, and q moves towards the samples that fit well."""
    weights = [constant(w) for w in q.sample(noise)]
    return score_function(log_likelihood(model, weights, x, y), q.log_prob(weights), baseline)


def score_function(values: Array, log_q: Array, baseline: bool) -> Array:
    """The mean of S values, with the gradient mean(value * grad log q) (Williams, 1992)."""
    signal = constant(values)
    if baseline:  # the mean of the other samples: a sample in its own baseline would add bias
        signal = signal - (np.sum(signal, axis=0) - signal) / (len(signal) - 1)
    score = log_q - constant(log_q)  # its value is zero, and its gradient is that of log q
    return np.mean(values + score * signal)


# The second term: KL(q || prior).


def exact_kl(q: Distribution, model: BNN) -> Array:
    """The closed form, for a Gaussian prior."""
    return q.kl(model.prior)


def reparam_kl(q: Distribution, model: BNN, noise: Noise) -> Array:
    """The mean of log q(w) - log p(w) over samples of q, for any q and any prior."""
    weights = q.sample(noise)
    return np.mean(q.log_prob(weights) - model.log_prior(weights))


def reinforce_kl(q: Distribution, model: BNN, noise: Noise, baseline: bool = False) -> Array:
    """The same mean, with REINFORCE's gradient."""
    weights = [constant(w) for w in q.sample(noise)]
    log_q = q.log_prob(weights)
    # Differentiating this log q gives the 1 in (L_MAP - 1 - log q). A baseline cancels it.
    values = (constant(log_q) if baseline else log_q) - model.log_prior(weights)
    return score_function(values, log_q, baseline)


def elbo(
    q: Distribution,
    model: BNN,
    x: Array,
    y: Array,
    noise: Noise,
    scale: float = 1.0,
    expected: Callable[..., Array] = lrt,
    divergence: Callable[..., Array] = exact_kl,
    kl_weight: float = 1.0,
) -> Array:
    """E_q log p(y | x, w) - KL(q || prior), from any estimator of each term.

    On a minibatch, `scale` is N / B. The KL term belongs to no point, so it is not scaled.
    """
    return scale * expected(q, model, x, y, noise) - weighted(divergence(q, model), kl_weight)


# KL warm-up (Sønderby et al., 2016). Without it, q can settle on the prior before it fits the data.


def kl_weights(steps: int, share: float) -> Iterator[float]:
    """A weight for each step. It rises from 0 to 1 over the first `share` of the run."""
    return (min(1.0, step / (share * steps + 1)) for step in range(1, steps + 1))


def weighted(term: Array, weight: float) -> Array:
    """The term's own value, so that the ELBO stays a bound, with `weight` times its gradient."""
    return term if weight == 1 else weight * term + (1 - weight) * constant(term)
