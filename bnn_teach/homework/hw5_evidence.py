"""Checks for homework 5: the evidence gradient by self-normalised importance sampling."""

from typing import Any

import autograd.numpy as anp
import numpy as np
from numpy.random import Generator

from bnn_teach.homework import mistakes, oracles
from bnn_teach.homework.calling import Answer, call
from bnn_teach.homework.checking import NOT_FINITE, UNDERFLOW, check, compare, differentiable, judge
from bnn_teach.homework.mistakes import CheckFailed, Mistake, Suspects
from bnn_teach.homework.oracles import Array, Function, derivative, log_normal, normalised

THROUGH_THE_WEIGHTS = Mistake(
    "Gradient let through the weights",
    "You have differentiated the weighted average, importance weights and all. The estimator is "
    "a weighted average of gradients: work out the weights first, and hold them constant.",
)


def _weigh(log_weights: Any) -> tuple[Any, Any]:
    """Normalise by comparing all pairs: too slow for real use, but autograd can follow it."""
    importance = 1 / anp.sum(anp.exp(log_weights[None] - log_weights[:, None]), axis=1)
    return importance, 1 / anp.sum(importance**2, axis=0)


@check((5, 3), (6,), (4, 4))
def check_weigh(answer: Answer, rng: Generator, *shape: int) -> None:
    """Normalised weights and their ESS, also for extreme logs. Each size is (S, N) or (S,)."""
    offsets = rng.uniform(1, 2, shape[1:]) * np.arange(1, 1 + np.prod(shape[1:])).reshape(shape[1:])
    for scale in (0, -1e4, 1e3):
        _try_weigh(answer, rng.normal(size=shape) + scale * offsets)
    uneven = rng.normal(size=shape)
    uneven[0] -= 1e5  # only a shift by the largest survives a weight that is far below the rest
    _try_weigh(answer, uneven)


def _try_weigh(answer: Answer, log_weights: Array) -> None:
    importance, ess = _weigh(log_weights)

    def suspects() -> Suspects:
        yield mistakes.WRONG_AXIS, (_weigh(log_weights.T)[0].T, 1 / np.sum(importance**2, axis=-1))
        whole = _weigh(log_weights.ravel())[0].reshape(log_weights.shape)
        yield mistakes.WRONG_AXIS, (whole, 1 / np.sum(importance**2))
        hint = "Return the weights themselves, which add up to 1, and not their logs."
        yield Mistake("Logs returned", hint), (np.log(importance), None)
        hint = "S equal weights should give an ESS of S, and one dominant weight an ESS of 1."
        for wrong in (1 / ess, ess / len(log_weights), 1 / (ess * len(log_weights))):
            yield Mistake("ESS on the wrong scale", hint), (None, wrong)

    hint = "Each column should add up to 1, and not change if you add a constant to its logs."
    extreme = UNDERFLOW._replace(hint=f"{UNDERFLOW.hint} Each column needs its own shift.")
    parts = ("importance", "ess")
    compare(
        answer, (log_weights,), (importance, ess), suspects, hint, parts=parts, not_finite=extreme
    )


@check((3,), (1,), (6,))
def check_ess_fraction(answer: Answer, rng: Generator, dims: int) -> None:
    """The limit of ESS / S, for a wide, a narrow and a too narrow proposal. Each size is (D,)."""
    for sd in rng.uniform([1.15, 0.85, 0.3], [1.35, 0.93, 0.65]):
        _try_ess_fraction(answer, np.float64(rng.uniform(0.2, 0.5)), sd, dims)


def _try_ess_fraction(answer: Answer, shift: float, sd: float, dims: int) -> None:
    def fraction(target: tuple[float, float], proposal: tuple[float, float]) -> float:
        def log_integrand(w: Array) -> float:
            return np.sum(2 * log_normal(w, *target) - log_normal(w, *proposal))

        if log_integrand(np.array([1e4])) > 0:
            return 0.0
        return np.exp(-normalised(log_integrand, 1)[2]) ** dims

    right = fraction((0, 1), (shift, sd))

    def suspects() -> Suspects:
        hint = "A weight is a product over the D coordinates, and so is its second moment."
        for wrong in (right ** (1 / dims), right ** (1 / dims) / dims):
            yield Mistake("Dimension mishandled", hint), wrong
        hint = "A weight is target over proposal, and the samples come from the proposal."
        yield Mistake("Target and proposal swapped", hint), fraction((shift, sd), (0, 1))
        hint = "The fraction lies between 0 and 1. You have returned its reciprocal."
        yield Mistake("ESS on the wrong scale", hint), np.divide(1, right)
        yield mistakes.sd_for_variance("proposal_sd"), fraction((0, 1), (shift, sd**0.5))

    hint = "Write E[weight^2] as an integral, complete the square, and see when it converges."
    diverges = Mistake(
        "Infinite variance missed",
        "For a proposal as narrow as this one, the integral for E[weight^2] diverges. What does "
        "that make the fraction?",
    )
    not_finite = NOT_FINITE if right else diverges
    compare(answer, (shift, sd, dims), right, suspects, hint, not_finite=not_finite)


def _problem(rng: Generator, points: int, dims: int) -> tuple[Array, Array, Array]:
    """Hyperparameters, design and targets, mild enough that no importance weight dominates."""
    hyper = np.concatenate([rng.uniform([-1.2, 0.5], [-0.5, 1.2]), rng.normal(0, 0.5, dims)])
    return hyper, rng.normal(0, 0.7, (points, dims)), rng.normal(0, 1.5, points)


def _unpack(hyper: Array) -> tuple[Array, float, float]:
    return hyper[2:], np.exp(hyper[0] / 2), np.exp(hyper[1] / 2)


def _log_total(log_weights: Function, hyper: Array) -> Array:
    """The gradient of the log of the total weight, which is what SNIS works out."""
    return derivative(lambda moved: np.log(np.exp(log_weights(moved)).sum(axis=0)).sum(), hyper)


@check((6, 4, 2), (9, 5, 3), (4, 2, 1))
def check_score_gradient(
    answer: Answer, rng: Generator, samples: int, points: int, dims: int
) -> None:
    """Eq 5, against finite differences of the estimated evidence. Each size is (S, N, D)."""
    hyper, design, y = _problem(rng, points, dims)
    weights = rng.normal(0, 0.5, (samples, dims))
    log_proposal = log_normal(weights, 0, 0.5).sum(axis=1)

    def log_prior(hyper: Array) -> Array:
        return log_normal(weights, *_unpack(hyper)[:2]).sum(axis=1)

    def log_joint(hyper: Array) -> Array:
        return log_normal(y, weights @ design.T, _unpack(hyper)[2]).sum(axis=1) + log_prior(hyper)

    right = _log_total(lambda moved: log_joint(moved) - log_proposal, hyper)

    def suspects() -> Suspects:
        for offset in (0, log_proposal):

            def average(moved: Array, offset: Any = offset) -> float:
                return _weigh(log_joint(moved) - log_proposal)[0] @ (log_joint(moved) - offset)

            yield THROUGH_THE_WEIGHTS, derivative(average, hyper)
        each = derivative(log_joint, hyper)
        yield mistakes.UNWEIGHTED, each.mean(axis=0)
        hint = "A weight is likelihood times prior over proposal. One of these is not in yours."
        for lost in (-log_proposal, log_prior(hyper), log_prior(hyper) - log_proposal):
            importance = _weigh(log_joint(hyper) - log_proposal - lost)[0]
            yield Mistake("Importance weight incomplete", hint), importance @ each
        hint = "The noise is a hyperparameter too, and it enters through the likelihood."
        yield Mistake("Noise gradient missing", hint), right * (np.arange(len(hyper)) != 1)
        yield mistakes.AVERAGED_TWICE, right / samples

    arguments = (_weigh, hyper, weights, log_proposal, design, y)
    hint = "With one sample its weight is 1, and the estimate is the gradient of the log joint."
    compare(answer, arguments, right, suspects, hint)


@check((6, 4, 2), (5, 5, 3), (4, 1, 2))
def check_pointwise_gradient(
    answer: Answer, rng: Generator, samples: int, points: int, dims: int
) -> None:
    """Eq 7, against finite differences of its objective. Each size is (S, N, D)."""
    hyper, design, y = _problem(rng, points, dims)
    # Positive inputs first: a missing square then gives numbers to diagnose, and not NaN.
    for each in (np.abs(design), design):
        _try_pointwise_gradient(answer, hyper, rng.normal(size=(samples, points)), each, y)


def _try_pointwise_gradient(
    answer: Answer, hyper: Array, noise: Array, design: Array, y: Array
) -> None:
    def terms(hyper: Array, lengths: Array | None = None) -> Array:
        mean, prior_sd, noise_sd = _unpack(hyper)
        lengths = np.linalg.norm(design, axis=1) if lengths is None else lengths
        return log_normal(y, design @ mean + prior_sd * lengths * noise, noise_sd)

    right = _log_total(terms, hyper)

    def suspects() -> Suspects:
        through = derivative(lambda moved: np.sum(_weigh(terms(moved))[0] * terms(moved)), hyper)
        yield THROUGH_THE_WEIGHTS, through
        each = derivative(terms, hyper)
        yield mistakes.WRONG_AXIS, np.tensordot(_weigh(terms(hyper).T)[0].T, each)
        yield mistakes.UNWEIGHTED, each.mean(axis=0).sum(axis=0)
        hint = "You have one weight for each sample, from all the points. Give each point its own."
        shared = _log_total(lambda moved: terms(moved).sum(axis=1), hyper)
        yield Mistake("Weights shared between points", hint), shared
        unsquared = np.sqrt(design.sum(axis=1))
        yield mistakes.INPUT_NOT_SQUARED, _log_total(lambda moved: terms(moved, unsquared), hyper)
        yield mistakes.MEAN_FOR_SUM, right / len(y)
        yield mistakes.AVERAGED_TWICE, right / len(noise)

    hint = "The outputs depend on hyper, so compute them inside the function you differentiate."
    compare(answer, (_weigh, hyper, noise, design, y), right, suspects, hint)


@check((5, 2), (7, 3), (1, 2))
def check_pointwise_limit(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """What Eq 7 maximises, by integrating over the weights. Each size is (N, D)."""
    hyper, design, y = _problem(rng, points, dims)
    for each in (np.abs(design), design):
        _try_pointwise_limit(answer, hyper, each, y)


def _try_pointwise_limit(answer: Answer, hyper: Array, design: Array, y: Array) -> None:
    mean, prior_sd, noise_sd = _unpack(hyper)
    residual, zero = y - design @ mean, np.zeros(len(mean))

    def fit(shift: Array, design: Array, residual: Array) -> float:
        return np.sum(log_normal(residual, design @ shift, noise_sd))

    def integral(*data: Array) -> float:
        return normalised(lambda w: fit(w, *data) + log_normal(w, 0, prior_sd).sum(), len(mean))[2]

    right = sum(map(integral, design, residual))

    def suspects() -> Suspects:
        hint = (
            "This is the log evidence, in which all the points share one w. Eq 7 draws separate "
            "noise for each point and averages each point's likelihood by itself."
        )
        yield Mistake("Evidence for the per-point objective", hint), integral(design, residual)
        hint = "The outputs are random under the prior, so prior_sd must affect the result."
        yield Mistake("Spread of the prior ignored", hint), fit(zero, design, residual)
        yield mistakes.INPUT_NOT_SQUARED, sum(map(integral, np.sqrt(design), residual))
        yield mistakes.MEAN_FOR_SUM, right / len(y)
        hint = "The average over the noise is inside the log. You have taken it outside."
        covariance = prior_sd**2 * np.eye(len(mean))
        outside = oracles.expectation(lambda w: fit(w, design, residual), zero, covariance)
        yield Mistake("Mean of a log", hint), outside

    hint = "Each y is a Gaussian output plus independent Gaussian noise. What is its density?"
    compare(answer, (hyper, design, y), right, suspects, hint)


@check((3,), (1,), (4,))
def check_log_hyperprior(answer: Answer, rng: Generator, layers: int) -> None:
    """Tomczak and Turner's hyperprior. Each size is (layers,)."""
    log_variance = rng.uniform(-12, -4, layers)
    fan_in = rng.integers(1, 4 * 3 ** np.arange(layers))
    centre, sd = np.log(50 / (fan_in + 1)), np.sqrt(500)
    right = log_normal(log_variance, centre, sd).sum()

    def suspects() -> Suspects:
        hint = "The 500 is a variance. You have used it as a standard deviation."
        yield Mistake("Variance and sd confused", hint), log_normal(log_variance, centre, 500).sum()
        hint = "Look again at the mean: it is a log, and its fan-in counts the bias as well."
        for wrong in (np.log(50 / fan_in), np.exp(centre)):
            yield Mistake("Wrong centre", hint), log_normal(log_variance, wrong, sd).sum()
        yield mistakes.MEAN_FOR_SUM, right / layers
        yield mistakes.CONSTANTS_MISSING, right - layers * log_normal(0, 0, sd)
        hint = "The density is over the log variance itself, so no change of variable is needed."
        for wrong in (right - log_variance.sum(), right + log_variance.sum()):
            yield Mistake("Density of another variable", hint), wrong

    hint = "It is a sum of Gaussian log densities, one for each layer."
    compare(answer, (log_variance, fan_in), right, suspects, hint)
    differentiable(answer, (log_variance, fan_in), 0)


@check((3, 5), (2, 8))
def check_tune(answer: Answer, rng: Generator, parameters: int, steps: int) -> None:
    """Watch a tuning loop, then replay it. Each size is (P, steps), with at least two steps."""
    start, peak, centre = rng.normal(size=(3, parameters))
    learning_rate = rng.uniform(0.05, 0.15)
    draws: list[Array] = []

    def gradient(hyper: Array, rng: Generator) -> Array:
        draws.append(rng.normal(size=parameters))
        return peak - hyper + draws[-1]

    def log_hyperprior(hyper: Any) -> Any:
        return anp.sum(log_normal(hyper, centre, 1.0))

    result = call(answer, gradient, log_hyperprior, start, steps, learning_rate, rng)
    if len(draws) != steps:
        raise CheckFailed(
            "Wrong number of steps", f"{steps} steps need {steps} gradients; you took {len(draws)}."
        )
    if np.array_equal(draws[0], draws[1]):
        raise mistakes.NOISE_FROZEN.failure()

    def replay(data: int, prior: int) -> Array:
        path = np.tile(start, (steps + 1, 1))
        for step, draw in enumerate(draws):
            force = data * (peak - path[step] + draw) + prior * (centre - path[step])
            path[step + 1 :] += learning_rate * force
        return path

    right = replay(1, 1)

    def suspects() -> Suspects:
        yield mistakes.DESCENT, replay(-1, -1)
        hint = "The objective is the log evidence plus the log hyperprior. Add their gradients."
        for sign in (0, -1):
            yield Mistake("Hyperprior not added", hint), replay(1, sign)
        hint = "Your rows are all one array, changed in place. `a = a + b` makes a new one."
        for first in (right[-1], start):
            yield Mistake("History overwritten", hint), np.vstack([first, *[right[-1]] * steps])

    judge(result, right, suspects, "Row 0 is the start, and row t is the value after t steps.")


@check((6, 3), (9, 1), (4, 4))
def check_laplace_scale(answer: Answer, rng: Generator, samples: int, dims: int) -> None:
    """Where Eq 5 vanishes for a Laplace prior, by search. Each size is (S, D)."""
    weights, importance = rng.normal(0.3, 2, (samples, dims)), rng.dirichlet(np.ones(samples))

    def best(weights: Array, importance: Array, power: int = 1) -> float:
        def fit(scale: float) -> float:
            return importance @ np.sum(
                -(np.abs(weights / scale) ** power) / power - np.log(scale), 1
            )

        return oracles.argmax(fit, 1e-6, 100)

    right = best(weights, importance)

    def suspects() -> Suspects:
        yield mistakes.UNWEIGHTED, best(weights, np.ones(samples))
        hint = "This is the answer for a Gaussian prior. The Laplace exponent has |w|, not w^2."
        yield Mistake("Gaussian prior assumed", hint), best(weights, importance, 2)
        hint = "Each of the D weights brings its own normalising constant 1/(2b)."
        yield Mistake("Normaliser counted once", hint), right * dims
        hint = "Evaluate the log prior at each sample, and not at the samples' average."
        yield Mistake("Samples averaged first", hint), best(importance[None] @ weights, np.ones(1))
        yield mistakes.AVERAGED_TWICE, right / samples

    hint = "Differentiate log p(w | b) in b, average with the importance weights, and solve."
    compare(answer, (weights, importance), right, suspects, hint)
