"""Checks for homework 1: from the log joint to the posterior and the evidence."""

import itertools
from dataclasses import replace
from typing import Any

import autograd.numpy as anp
import numpy as np
from numpy.random import Generator

from bnn_teach.homework import mistakes
from bnn_teach.homework.calling import Answer, call
from bnn_teach.homework.checking import (
    UNDERFLOW,
    check,
    close,
    compare,
    differentiable,
    judge,
    validate,
)
from bnn_teach.homework.mistakes import CheckFailed, Mistake, Suspects
from bnn_teach.homework.oracles import (
    Array,
    argmax,
    derivative,
    expectation,
    log_multinormal,
    log_normal,
    normalised,
)
from bnn_teach.homework.problems import Regression, random_covariance, random_sd

BEST_FIT = Mistake(
    "Best fit for the evidence",
    "You have evaluated the fit at the best weights. The evidence averages over all the weights "
    "that the prior allows, so those that fit badly lower it.",
)


@check((7, 3), (12, 2), (4, 5))
def check_log_joint(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """log p(y, w), and that autograd can differentiate it. Each size is (N, D)."""
    model, weights = Regression.draw(rng, points, dims), rng.normal(size=dims)
    fit, prior = model.log_likelihood(weights), model.log_prior(weights)

    def suspects() -> Suspects:
        yield mistakes.PRIOR_MISSING, fit
        for mistake, misread in model.misread():
            yield mistake, misread.log_joint(weights)
        yield mistakes.MEAN_FOR_SUM, fit / points + prior
        yield mistakes.MEAN_FOR_SUM, fit / points + prior / dims
        noise_peak, prior_peak = log_normal(0, 0, np.array([model.noise_sd, model.prior_sd]))
        for lost in (
            points * noise_peak + dims * prior_peak,
            (points - 1) * noise_peak + (dims - 1) * prior_peak,
            (points + dims) * log_normal(0, 0, 1),
            dims * prior_peak,
        ):
            yield mistakes.CONSTANTS_MISSING, fit + prior - lost

    arguments = (weights, *model.arguments)
    hint = "There are N + D Gaussian log densities here. Test one against scipy.stats.norm."
    compare(answer, arguments, fit + prior, suspects, hint)
    differentiable(answer, arguments, 0)


@check((7, 3), (12, 2), (4, 5))
def check_map_weights(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """The peak of the log joint. Each size is (N, D)."""
    model = Regression.draw(rng, points, dims)

    def suspects() -> Suspects:
        for mistake, other in model.mistaken():
            yield mistake, other.solve()[0]
        swapped = replace(model, prior_sd=model.noise_sd, noise_sd=model.prior_sd)
        hint = "In your answer a wider prior shrinks the weights more. It should shrink them less."
        yield Mistake("Penalty upside down", hint), swapped.solve()[0]
        hint = "Noisier data should count for less against the prior, but noise_sd has no effect."
        yield Mistake("Noise left out", hint), replace(model, noise_sd=1.0).solve()[0]

    hint = "At the peak, autograd's gradient of your log_joint is zero. Is it?"
    compare(answer, model.arguments, model.solve()[0], suspects, hint)


@check((5, 2, 3), (4, 3, 2), (3, 1, 1))
def check_minibatch_gradient(
    answer: Answer, rng: Generator, points: int, batch_size: int, dims: int
) -> None:
    """The average over every possible batch. Each size is (N, B, D), with N small."""
    design, weights = rng.normal(size=(points, dims)), rng.normal(size=dims)
    y = 1.0 * rng.integers(2, size=points)

    def log_likelihood(weights: Any, design: Array, y: Array) -> Any:
        return anp.sum(y * anp.dot(design, weights) - anp.logaddexp(0, anp.dot(design, weights)))

    def log_prior(weights: Any) -> Any:
        return -anp.sum(anp.log1p(weights**2))

    def estimate(design: Array, batch: Array) -> Array:
        result = call(answer, log_likelihood, log_prior, weights, design, y, batch)
        return validate(result, (dims,))

    batches = np.array(list(itertools.combinations(range(points), batch_size)))
    estimates = [estimate(design, batch) for batch in batches]
    others_moved = design + (np.arange(points) >= batch_size)[:, None]
    if not close(estimate(others_moved, batches[0]), estimates[0]):
        raise CheckFailed(
            "Batch ignored", "Your estimate depends on rows outside the batch, so it saves no work."
        )
    fit = derivative(lambda moved: log_likelihood(moved, design, y), weights)
    prior, ratio = derivative(log_prior, weights), points / batch_size

    def suspects() -> Suspects:
        yield mistakes.N_OVER_B_MISSING, fit / ratio + prior
        yield mistakes.PRIOR_RESCALED, fit + prior * ratio
        yield mistakes.PRIOR_RESCALED, (fit + prior) / ratio
        yield mistakes.PRIOR_MISSING, fit
        yield mistakes.MEAN_FOR_SUM, fit / points + prior
        yield mistakes.N_FOR_N_OVER_B, fit * batch_size + prior

    hint = "Averaged over all batches, your estimate is not the gradient. Try B = N first."
    judge(np.mean(estimates, axis=0), fit + prior, suspects, hint)


@check((7, 3), (12, 2), (4, 5))
def check_posterior(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """The posterior under any Gaussian prior, from the log joint's shape. Each size is (N, D)."""
    model = Regression.draw(rng, points, dims)
    centre, spread = rng.normal(size=dims), random_covariance(rng, dims)

    def update(model: Regression, *prior: Array) -> tuple[Array, Array, float]:
        return normalised(lambda w: model.log_likelihood(w) + log_multinormal(w, *prior), dims)

    mean, covariance, _ = update(model, centre, spread)

    def suspects() -> Suspects:
        mistake, misread = next(model.misread())
        yield mistake, update(misread, centre, spread)
        yield mistakes.PRECISION_RETURNED, (None, np.linalg.inv(covariance))
        hint = "With no data your posterior would be centred on 0, and not on the prior's mean."
        yield Mistake("Prior mean ignored", hint), update(model, 0 * centre, spread)
        hint = "A Gaussian's exponent holds the inverse of its covariance: precisions add."
        for inverse in (np.linalg.inv(spread), np.diag(1 / np.diag(spread))):
            yield Mistake("Prior covariance not inverted", hint), update(model, centre, inverse)

    arguments = (model.design, model.y, centre, spread, model.noise_sd)
    hint = "Collect the terms of the log joint that are quadratic in w, then the linear ones."
    compare(answer, arguments, (mean, covariance), suspects, hint, parts=("mean", "covariance"))


@check((7, 3), (12, 2), (4, 5))
def check_predictive(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """The mean and sd of new targets, by cubature. Each size is (M, D)."""
    design, noise_sd = rng.normal(size=(points, dims)), random_sd(rng)
    mean, covariance = rng.normal(size=dims), random_covariance(rng, dims)
    centre = expectation(lambda w: design @ w, mean, covariance)

    def sd(covariance: Array, noise_sd: float) -> Array:
        def square(w: Array) -> Array:
            return np.mean([(design @ w + e - centre) ** 2 for e in (noise_sd, -noise_sd)], axis=0)

        return np.sqrt(expectation(square, mean, covariance))

    right = sd(covariance, noise_sd)

    def suspects() -> Suspects:
        hint = "This is the sd of the function's value. A new y also has its own noise."
        yield Mistake("Noise left out", hint), (None, sd(covariance, 0))
        yield mistakes.variance_returned("each prediction"), (None, right**2)
        yield mistakes.SDS_ADDED, (None, sd(covariance, 0) + noise_sd)
        yield mistakes.sd_for_variance("noise_sd"), (None, sd(covariance, noise_sd**0.5))
        yield mistakes.CORRELATIONS_IGNORED, (None, sd(np.diag(np.diag(covariance)), noise_sd))

    arguments = (design, mean, covariance, noise_sd)
    hint = "A new y is a linear function of the Gaussian w, plus independent noise."
    compare(answer, arguments, (centre, right), suspects, hint, parts=("mean", "sd"))


@check((7, 3), (12, 2), (4, 5))
def check_log_evidence(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """The log of the integral of the joint density. Each size is (N, D)."""
    model = Regression.draw(rng, points, dims)
    mean, _, right = model.solve()

    def suspects() -> Suspects:
        for mistake, misread in model.misread():
            yield mistake, misread.solve()[2]
        yield BEST_FIT, model.log_joint(mean)
        yield BEST_FIT, model.log_likelihood(mean)
        rows = (replace(model, design=model.design[[n]], y=model.y[[n]]) for n in range(points))
        hint = "The points are independent given w. With w unknown they share it, and are not."
        yield Mistake("Points treated as independent", hint), sum(row.solve()[2] for row in rows)
        for count in (points, points - 1, dims):
            yield mistakes.CONSTANTS_MISSING, right - count * log_normal(0, 0, 1)

    hint = "Before any data are seen, y = X w + noise is Gaussian. What is its covariance?"
    compare(answer, model.arguments, right, suspects, hint)


def _one_input(rng: Generator, points: int, noise_sd: float, slope: float) -> tuple[Array, Array]:
    """Inputs x with |x| = 3, and noisy targets whose least-squares slope is `slope`."""
    x, noise = rng.normal(size=points), noise_sd * rng.normal(size=points)
    x = 3 * x / np.linalg.norm(x)
    return x, noise + (slope - x @ noise / 9) * x


@check((7,), (12,), (2,))
def check_laplace_map(answer: Answer, rng: Generator, points: int) -> None:
    """The peak under a Laplace prior, by search, for strong and weak slopes. Each size is (N,)."""
    for slope in (rng.uniform(2, 3), -rng.uniform(2, 3), 0.02, -0.03):
        _try_laplace_map(answer, rng, points, slope)


def _try_laplace_map(answer: Answer, rng: Generator, points: int, slope: float) -> None:
    scale, noise_sd = rng.uniform(0.4, 0.8), rng.uniform(1.3, 2.2)
    x, y = _one_input(rng, points, noise_sd, slope)

    def peak(penalty: Any = abs, noise_sd: float = noise_sd, scale: float = scale) -> float:
        return argmax(lambda w: log_normal(y, w * x, noise_sd).sum() - penalty(w) / scale, -9, 9)

    def suspects() -> Suspects:
        yield mistakes.sd_for_variance("noise_sd"), peak(noise_sd=noise_sd**0.5)
        yield mistakes.PRIOR_MISSING, slope
        hint = "The prior shrinks w towards zero, but cannot change its sign. What happens at 0?"
        yield Mistake("Shrunk past zero", hint), peak(lambda w: np.sign(slope) * w)
        hint = "|w| has one derivative for w > 0 and another for w < 0. Treat both."
        for one_sided in (peak(lambda w: w), max(0.0, peak())):
            yield Mistake("Negative slope mishandled", hint), one_sided
        hint = "The log prior is -|w| / scale, so a larger scale is a weaker penalty."
        yield Mistake("Penalty upside down", hint), peak(scale=1 / scale)

    hint = "Find the peak supposing that w > 0, then that w < 0. What if neither is consistent?"
    compare(answer, (x, y, scale, noise_sd), peak(), suspects, hint)


@check((7,), (12,), (500,))
def check_probability_of_zero(answer: Answer, rng: Generator, points: int) -> None:
    """The spike's share of the integral of the joint density. Each size is (N,)."""
    prior_sd, noise_sd, chance = rng.uniform(1.3, 2.2), rng.uniform(2, 3), rng.uniform(0.15, 0.35)
    x, y = _one_input(rng, points, noise_sd, rng.uniform(0.2, 0.8) * noise_sd)
    model = Regression(x[:, None], y, prior_sd, noise_sd)
    mean, _, slab = model.solve()

    def share(slab: float, chance: float = chance, model: Regression = model) -> float:
        logs = np.log([chance, 1 - chance]) + [model.log_likelihood(np.zeros(1)), slab]
        return np.exp(logs[0] - np.logaddexp(*logs))

    def suspects() -> Suspects:
        hint = "This is the probability that the weight is not zero."
        yield Mistake("The other hypothesis", hint), 1 - share(slab)
        hint = "Bayes' rule weighs each hypothesis's evidence by its prior probability."
        for wrong in (0.5, 1 - chance):
            yield Mistake("Prior odds misused", hint), share(slab, wrong)
        for weights in (mean, np.array([x @ y / 9])):
            yield BEST_FIT, share(model.log_likelihood(weights))
        for mistake, misread in model.misread():
            yield mistake, share(misread.solve()[2], model=misread)
        if points * np.log(noise_sd**2) > np.log(np.finfo(float).max) / 2:
            hint = (
                "Your result is exactly 0 or 1, because a density or a determinant of hundreds of "
                "points has underflowed or overflowed. Stay with logs: np.linalg.slogdet gives "
                "log det without forming det."
            )
            yield from ((UNDERFLOW._replace(hint=hint), end) for end in (0.0, 1.0))

    arguments = (x, y, chance, prior_sd, noise_sd)
    hint = "There are two models, w = 0 and w Gaussian. Find the evidence of each."
    compare(answer, arguments, share(slab), suspects, hint, not_finite=UNDERFLOW)
