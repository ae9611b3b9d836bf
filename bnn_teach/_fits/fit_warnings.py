"""A fit can run to its end, and yet not describe its data."""

import math
from typing import Any, NoReturn

import numpy as np
from scipy import special

from .._checks import warn
from .._parts import provides
from ..arrays import Array
from ..likelihoods import cdf_at
from ..network import BNN
from .problem import Problem

_RESCALE = (
    "Leave out prior_sd, so that it is chosen from the data; or pass standardize=True; or state a "
    "prior and a noise in the data's own units."
)
_NARROWER = "Try fewer units, fit_collapsed or fit_laplace."


def review(fit: Any, problem: Problem, by_vi: bool = False) -> None:
    """Look for trouble, on up to 200 training rows as the model saw them.

    It is a warning if the user's own choices may be the cause, and otherwise an error.
    """
    model, stride = fit.model, math.ceil(len(problem.y) / 200)
    x, y = problem.x[::stride].astype(float), problem.y[::stride].astype(float)
    likelihood, has_cdf = model.likelihood, provides(model.likelihood, "cdf")
    real = likelihood.support == "real"
    noise_may_vary = real and model.layers[-1] > 1
    # If the choice of prior found little that x explains, a flat fit is the right one.
    has_signal = "prior_sd" not in problem.chosen or problem.explained > 0.3 + 2 / len(problem.y)
    may_be_flat = by_vi and has_signal
    with np.errstate(all="ignore"):
        message = _units(model, x, y)
        if not message and (has_cdf or noise_may_vary or may_be_flat):
            outputs = fit._marginals(x, 100 if has_cdf else 20, np.random.default_rng(0))
            if noise_may_vary and (message := _collapse(likelihood, outputs)):
                refuse(message)
            message = (
                (has_cdf and _misfit(likelihood, outputs, y, problem.chosen))
                or (may_be_flat and _flatness(model, outputs, y))
                or (by_vi and real and problem.unaided and _vagueness(likelihood, outputs, y))
                or None
            )
    if message:
        refuse(message) if problem.unaided else warn(message)


def refuse(message: str) -> NoReturn:
    raise ValueError(f"{message} To see the result all the same, pass warn=False.")


def _units(model: BNN, x: Array, y: Array) -> str | None:
    """Is the data a hundred times larger than anything that the prior expects?"""
    layers = model.prior
    sizes = [np.sqrt(np.mean(x**2, axis=0))]  # of what enters each layer, and of the outputs
    for p in layers:
        sizes.append(np.sqrt(np.append(sizes[-1], 1) ** 2 @ (p.mean**2 + p.variance)))
    if len(layers) > 1 and sizes[1].max() > 100 and sizes[0].max() > 100:
        return f"x reaches {abs(x).max():.3g}, far too large for the prior's weights. {_RESCALE}"
    if model.likelihood.support in ("real", None) and abs(y).mean() > 100 * sizes[-1].max():
        return (
            f"y is about {abs(y).mean():.3g} in size, but the prior expects outputs of about "
            f"{sizes[-1].max():.3g}, so the fit cannot be trusted. {_RESCALE}"
        )
    return None


def _collapse(likelihood: Any, outputs: Array) -> str | None:
    """Where the network can meet targets exactly, their density grows without limit."""
    if not provides(likelihood, "variance"):
        return None
    sd = np.sqrt(np.median(likelihood.variance(outputs), axis=0))
    if sd.max() > 1000 * sd.min():
        return (
            f"The noise has collapsed: at some training points its sd is {sd.min() / sd.max():.0e} "
            "of that at others. Those points then outweigh the rest, and the mean cannot be "
            "trusted. Are many targets equal, such as exact zeros? Model them apart, or use one "
            "noise level, as Gaussian() has."
        )
    return None


def _misfit(likelihood: Any, outputs: Array, y: Array, chosen: tuple[str, ...]) -> str | None:
    """Even its training targets can lie outside a fit's intervals, or fill a tiny part of them."""
    real = likelihood.support == "real"
    places = (y, np.nextafter(y, -np.inf), np.full_like(y, y.min()), np.full_like(y, y.max()))
    at, below, lowest, highest = (cdf_at(likelihood, outputs, v).mean(axis=0) for v in places)
    misses = int(np.sum((at < 0.025) | (below > 0.975)))
    allowed = 0.3 if real else 0.15  # a real y's noise is the user's own choice, and often rough
    if misses > allowed * len(y) and special.bdtrc(misses - 1, len(y), 0.05) < 0.001:
        advice = "leave the noise unstated, or pass standardize=True"
        if not real or {"noise_sd", "scale"} & set(chosen):
            advice = "or try fit_laplace, or another likelihood"
        return (
            f"The fit's 95% intervals hold only {1 - misses / len(y):.0%} of its own training "
            "targets. Either it has not converged, or the data is noisier than the likelihood "
            f"allows. Take more steps, {advice}."
        )
    if real and len(np.unique(y)) > 4 and np.median(highest - lowest) < 0.02:
        return f"The fit's intervals are far wider than the whole range of y. {_RESCALE}"
    return None


def _flatness(model: BNN, outputs: Array, y: Array) -> str | None:
    """A flat fit has good coverage and a smooth ELBO curve, so nothing else reveals it."""
    if len(model.layers) == 2 or len(y) == 1:
        return None
    spread = outputs.mean(axis=0).std(axis=0)
    real = model.likelihood.support == "real"
    if (spread[0] < 0.05 * y.std()) if real else (spread.max() < 0.05):
        return (
            "The fit is flat: its predictions hardly depend on x. Either x says little about y, "
            "or VI has underfitted, as it does with many units and few points. "
            f"{_NARROWER} A prior and a noise that you leave unstated are chosen to avoid this."
        )
    return None


def _vagueness(likelihood: Any, outputs: Array, y: Array) -> str | None:
    """At a training point, a true posterior is less unsure of the function than the noise is."""
    means, noise = likelihood.mean(outputs), np.mean(likelihood.variance(outputs))
    doubt, error = np.mean(means.var(axis=0)), np.mean((means.mean(axis=0) - y) ** 2)
    if doubt > 3 * noise and doubt + noise > max(4 * error, y.var() / 2):
        return (
            f"The fit's intervals are {np.sqrt((doubt + noise) / error):.1f} times too wide: "
            f"mean-field VI has left this network near its prior. {_NARROWER}"
        )
    return None
