"""Choose the prior sds and the noise that were not stated, by the collapsed evidence.

That is the evidence of a stand-in: a network as deep as the model, with a Gaussian likelihood, for
targets on the scale of the model's outputs.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

import autograd.numpy as np
from numpy.random import Generator, default_rng

from .. import snis, train
from .._parts import support_of
from ..adam import adam_step
from ..arrays import Array
from ..gaussian import Layerwise, MeanField
from ..likelihoods import Gaussian, Poisson
from ..network import BNN
from .formulas import HOMES, is_replaced
from .hyperparameters import Hyperparameters
from .loop import AUTO_BATCH, within
from .probes import check_gradient, probe_values
from .problem import Problem
from .scales import is_constant
from .unstated import has_means, noise_of, unstated, with_noise
from .working import WorkingModel

STEPS, SAMPLES, LEARNING_RATE = 60, 4, 0.25
WIDTH = 50  # of the stand-in. A narrow layer that learns no features would overstate the noise.
LOGIT = 5.0  # what stands for a label: this for its class, and minus this for the others
# The sds of the hidden layers, and as shares of the targets' size, the last layer's and the noise.
TYPICAL_SD, TYPICAL_NOISE = 1.5, 0.5
# Bounds for a network, as shares again. Beyond them the evidence may rise, but Adam cannot follow.
LARGEST_LAST_SD, LEAST_NOISE = 5.0, 0.05


def choose(problem: Problem, *, as_offered: bool = True, own_width: bool = False) -> Problem:
    """The same problem, with nothing left unstated.

    as_offered: whether the run's own options are the defaults, so that the user chose nothing.
    own_width: for a method that learns no features either.
    """
    model, names = problem.model, unstated(problem.model)
    if not names:
        return problem
    targets, shift = _targets(model, problem.y), 0.0
    if type(model.likelihood) is Poisson and "prior_sd" in names and not has_means(model):
        shift = targets.mean()  # counts cannot be centred, but their log rate can
    _refuse_unless_choosable(problem, names, targets)
    sds, noise, explained = _climb(problem, names, targets - shift, own_width)
    if "prior_sd" in names:
        model = replace(model, prior_sd=sds)
    if shift:
        means = [np.zeros(shape) for shape in model.shapes]
        means[-1][-1] = shift
        model, names = replace(model, prior_mean=means), [*names, "prior_mean"]
    if noise_of(model).keys() & set(names):
        model = with_noise(model, noise)
    unaided = problem.unaided and as_offered and not any(map(is_replaced, HOMES))
    return replace(
        problem, model=model, chosen=(*problem.chosen, *names), unaided=unaided, explained=explained
    )


def to_refine(problem: Problem) -> set[str]:
    """The name of the chosen noise, if a method that sees all the rows should lower it.

    It is too large on many rows, since the stand-in learns no features; at its bound; and for a
    Student-t, whose outliers it holds. Otherwise a method's own estimate is the worse one.
    """
    noise = noise_of(problem.model)
    at_bound = noise.get("noise_sd", 0) < 1.01 * LEAST_NOISE * problem.y.std()
    too_large = len(problem.y) > AUTO_BATCH or at_bound or "scale" in noise
    return noise.keys() & set(problem.chosen) if too_large else set()


def bound_like_a_choice(hyper: Hyperparameters, problem: Problem) -> None:
    """For `fit_prior`, which learns what is unstated by its own estimator."""
    if not (names := unstated(problem.model)):
        return
    layers, y, targets = problem.model.layers, problem.y, _targets(problem.model, problem.y)
    _refuse_unless_choosable(problem, names, targets)
    if len(layers) > 2 and "prior_sd" in names:
        top = math.log((LARGEST_LAST_SD * _size(targets)) ** 2 / layers[-2])
        hyper.bounds["prior_log_variance", len(layers) - 2] = -np.inf, top
    if len(layers) > 2 and "noise_sd" in names:
        hyper.bounds["noise_log_variance", 0] = 2 * math.log(LEAST_NOISE * y.std()), np.inf


def _targets(model: BNN, y: Array) -> Array:
    """(N, C): a column for each class, or else one."""
    support, y = support_of(model.likelihood), y.astype(float)[:, None]
    if support in ("counts", "positive"):
        return np.log(y + 0.5 * (support == "counts"))
    if support == "labels":
        return np.where(y == np.unique(y), LOGIT, -LOGIT)
    return y


def _climb(
    problem: Problem, names: list[str], targets: Array, own_width: bool
) -> tuple[list[float], float, float]:
    """The prior sds, the noise sd, and the share of the targets' variance that is not noise."""
    model, x, depth = problem.model, problem.x, len(problem.model.shapes)
    free_prior, size = "prior_sd" in names, _size(targets)
    own_width = own_width or not free_prior or has_means(model)
    hidden = model.layers[1:-1] if own_width else (depth - 1) * (WIDTH,)
    stand_in = WorkingModel.of(BNN((x.shape[1], *hidden, 1), activation=_activation(model)))
    prior = model.prior if own_width else stand_in.prior
    if free_prior:  # from a prior_sd of 1, and for one output of the model's K
        means = [
            p.mean[:, : unit.mean.shape[1]] for p, unit in zip(prior, stand_in.prior, strict=True)
        ]
        prior = Layerwise(replace(p, mean=m) for p, m in zip(stand_in.prior, means, strict=True))
    stated_noise = None if "noise_sd" in names else noise_of(model).get("noise_sd")
    noise_size = targets.std() or size
    typical = np.log([*(depth - 1) * [TYPICAL_SD], TYPICAL_SD * size, TYPICAL_NOISE * noise_size])

    def objective(log_sds: Array, rng: Generator) -> Array:
        rows = rng.choice(len(x), min(len(x), AUTO_BATCH), replace=False)
        y, shifts = targets[rows, rng.integers(targets.shape[1])], 2 * log_sds * free_prior
        layers = [MeanField(p.mean, p.log_variance + shifts[i]) for i, p in enumerate(prior)]
        likelihood = Gaussian(stated_noise or np.exp(log_sds[-1]))
        tried = replace(stand_in, prior=Layerwise(layers), likelihood=likelihood)
        noise = Layerwise(prior[:-1]).noise(SAMPLES, rng)
        evidence, _ = snis.collapsed(tried, x[rows].astype(float), y, noise, 0.0, 1.0)
        # A hyperprior, with an sd of 1/2 on the prior's logs and 1 on the noise's. Without it a
        # handful of points could ask for no noise, or for no signal.
        gaps = log_sds - typical
        return evidence - 2 * np.sum(gaps[:-1] ** 2) - 0.5 * gaps[-1] ** 2

    bounds = np.full((depth + 1, 2), [-np.inf, np.inf])
    if depth > 1:
        bounds[-2, 1], bounds[-1, 0] = np.log([LARGEST_LAST_SD * size, LEAST_NOISE * noise_size])
    # The seed is fixed, so every fit to the same data makes the same choice.
    update = within(bounds, adam_step)
    run = train.ascend(objective, typical, STEPS, LEARNING_RATE, default_rng(0), update=update)
    log_sds = np.nan * typical
    with np.errstate(all="ignore"), suppress(ValueError):  # a singular matrix, or a noise of NaN
        *_, (_, log_sds) = run
    if not np.isfinite(log_sds).all():
        raise FloatingPointError(
            f"The evidence is not finite, so {' and '.join(names)} cannot be chosen. Pass "
            "standardize=True, or state a less extreme prior_sd or noise_sd."
        )
    *sds, noise = np.exp(log_sds).tolist()
    return sds, noise, 1 - ((stated_noise or noise) / noise_size) ** 2


def _activation(model: BNN) -> Any:
    """The model's own. One with steps, which REINFORCE can fit, gives the evidence no slope."""
    if callable(model.activation):
        try:
            check_gradient("The activation", model.activation, probe_values(1))
        except ValueError:
            return "tanh"
    return model.activation


def _size(values: Array) -> float:
    return math.sqrt(np.mean(np.square(values, dtype=float))) or 1.0


def _refuse_unless_choosable(problem: Problem, names: list[str], targets: Array) -> None:
    for name in noise_of(problem.model).keys() & set(names):
        if is_constant(targets[:, 0]):
            raise ValueError(
                f"y has only one value, so its noise cannot be chosen from the data. State the "
                f"likelihood's {name}."
            )
    if "prior_sd" in names and not problem.model.standardized:
        x, y = _size(problem.x), _size(targets)
        if max(x, y) > 30 or problem.model.likelihood.support == "real" and y < 1 / 30:
            raise ValueError(
                f"The data is not being standardised, and x and y have sizes of about {x:.3g} and "
                f"{y:.3g}: too far from 1 to choose a prior for. Pass standardize=True, so that "
                "the model's numbers refer to standardised data; or state prior_sd."
            )
