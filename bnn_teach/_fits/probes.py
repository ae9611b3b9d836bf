"""Try the user's own parts on a few numbers, so that a slip is named before a fit starts."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from autograd import make_vjp
from autograd.misc import flatten

from .. import _checks as checks, last_layer
from ..arrays import Array, to_layers
from ..gaussian import MeanField
from ..layers import dense_layer
from ..likelihoods import Gaussian
from ..network import BNN, own_parts

_STEPS = "For a function with steps, use fit_vi(estimator='reinforce')."


def probe_values(width: int) -> Array:
    """Fixed numbers of both signs and many sizes, shaped like outputs: (2, 7, width)."""
    return 2 * np.sin(np.arange(1.0, 14 * width + 1) ** 2).reshape(2, 7, width)


def check_parts(model: BNN, y: Array, differentiated: bool, warn: bool) -> None:
    own, values, y = own_parts(model), probe_values(model.layers[-1]), np.resize(y, 7)
    functions: dict[str, Callable[[Array], Array]] = {}
    if "likelihood" in own:
        _check_likelihood(model.likelihood, values, y)
        functions["The likelihood's log_prob"] = lambda f: model.likelihood.log_prob(f, y)
    if "activation" in own:
        functions["The activation"] = _elementwise("The activation", model.activation)
    if "prior_family" in own:
        name = "The prior family's log_prob"
        functions[name] = _elementwise(name, model.prior_family.log_prob)
        if warn:
            _warn_unless_standard(model.prior_family)
    if differentiated:
        for name, function in functions.items():
            check_gradient(name, function, values)


def agrees_with_forward(model: BNN, name: str) -> bool:
    """Whether "forward_lrt", "propagate" or "features" agrees with a subclass's `forward`."""
    weights = to_layers(probe_values(model.size)[0, 0], model.shapes)
    x, depth = probe_values(model.layers[0])[0], len(weights)
    if name == "propagate":
        outputs = model.propagate(x, lambda index, h: dense_layer(h, weights[index]))
    elif name == "features":
        try:
            outputs = last_layer.features(model, weights[:-1], x) @ weights[-1]
        except ValueError:  # a subclass may count on the outputs' shape
            return False
    else:
        certain = [MeanField(w, np.full_like(w, -100)) for w in weights]
        outputs = model.forward_lrt(certain, x, depth * [np.zeros((1, 1, 1))])
    return np.allclose(outputs, model.forward(weights, x), equal_nan=True)


def check_pass(model: BNN, name: str, method: str) -> None:
    """Refuse to fit one network and to predict with another."""
    if type(model) is not BNN and not agrees_with_forward(model, name):
        raise ValueError(
            f"{type(model).__name__}.forward computes another network than `{name}`, which "
            f"{method} runs. Make your change in `propagate`, which every pass uses; or use "
            "fit_map, fit_hmc or fit_vi(estimator='reparam'), which run `forward` alone."
        )


def check_collapsible(model: BNN, advice: str) -> None:
    """Refuse a model whose last layer is not lecture 03's linear model."""
    if type(model.likelihood) is not Gaussian:
        need = f"the Gaussian likelihood, not {model.likelihood}"
    elif model.prior_family != "gaussian":
        need = "prior_family='gaussian'"
    elif type(model) is not BNN and not agrees_with_forward(model, "features"):
        need = f"outputs that are the last layer's, which {type(model).__name__} changes"
    else:
        return
    raise ValueError(f"To collapse the last layer, by integrating it out, needs {need}. {advice}")


def check_family(q: Any, size: int, reinforce: bool) -> None:
    """Try a q over all the weights: its shapes, and the gradient that the estimator needs."""
    name, (noise,) = type(q.family).__name__, q.noise(7, np.random.default_rng(0))
    weights = q.family.sample(noise)
    shapes = np.shape(weights), np.shape(q.family.log_prob(weights))
    if shapes != ((7, size), (7,)):
        raise ValueError(
            f"{name}.sample must return (S, P), and its log_prob (S,). For S = 7 and "
            f"P = {size} they gave {shapes[0]} and {shapes[1]}."
        )
    method, argument = ("log_prob", weights) if reinforce else ("sample", noise)
    check_gradient(
        f"{name}.{method}", lambda p: getattr(q.at(p).family, method)(argument), q.parameters()
    )


def check_gradient(
    name: str, function: Callable[[Any], Array], at: Array, advice: str = _STEPS
) -> None:
    """Refuse a function that autograd cannot follow, or that gives it nothing to climb."""
    if not flatten(gradient_of(name, function, at))[0].any():
        raise ValueError(f"{name} has a gradient of zero, so nothing would be learnt. {advice}")


def gradient_of(name: str, function: Callable[[Any], Array], at: Array) -> Array:
    """That of the sum of its values, or an error that says how to write it."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            backward, value = make_vjp(function)(at)
            return backward(np.ones(np.shape(value)))
    except Exception as error:
        raise ValueError(
            f"{name} cannot be differentiated ({type(error).__name__}: {error}). Write it with "
            "autograd.numpy and autograd.scipy, in place of numpy, math and scipy."
        ) from error


def _elementwise(name: str, function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    try:
        shape: Any = np.shape(function(probe_values(3)))
    except (TypeError, ValueError) as error:
        shape = f"an error: {error}"
    if shape != (2, 7, 3):
        raise ValueError(
            f"{name} must work on each element of an array. From shape (2, 7, 3) it gave {shape}."
        )
    return function


def _check_likelihood(likelihood: Any, outputs: Array, y: Array) -> None:
    name = type(likelihood).__name__
    rule = f"{name}.log_prob must take outputs (..., N, K) and y (N,), and return (..., N)."
    try:
        with np.errstate(all="ignore"):
            whole, part = (
                likelihood.log_prob(outputs, y),
                likelihood.log_prob(outputs[1, 2:], y[2:]),
            )
    except (IndexError, ValueError) as error:
        raise ValueError(f"{rule} Given outputs {outputs.shape}, it failed: {error}") from error
    if np.shape(whole) != (2, 7):
        raise ValueError(
            f"{rule} From outputs {outputs.shape} it gave {np.shape(whole)}. "
            "Take an output as outputs[..., 0], and do not sum over the points."
        )
    if np.shape(part) != (5,) or not np.allclose(whole[1, 2:], part, equal_nan=True):
        raise ValueError(
            f"{rule} Each value must depend on its own point and network alone. "
            "Take an output as outputs[..., 0], not outputs[:, 0]."
        )


def _warn_unless_standard(family: Any) -> None:
    """A missing constant shifts the ELBO and the evidence; another sd changes `prior_sd`."""
    edges = 0.001 * np.sinh(np.linspace(-17, 17, 20_001))
    z = (edges[1:] + edges[:-1]) / 2
    with np.errstate(all="ignore"):
        mass = np.exp(family.log_prob(z)) * np.diff(edges)
        mean, sd = mass @ z / mass.sum(), np.sqrt(np.cov(z, aweights=mass, ddof=0))
    if not np.allclose([mass.sum(), mean, sd], [1, 0, 1], atol=0.02):
        checks.warn(
            f"{type(family).__name__} integrates to {mass.sum():.3g}, with mean {mean:.2f} and sd "
            f"{sd:.3g}; a prior family should have 1, 0 and 1. Otherwise prior_mean and prior_sd "
            "are not the weights' mean and sd, or the ELBO and the evidence lack a constant."
        )
