"""Checks for homework 8: the collapsed evidence, relevance, and a prior of one's own."""

from itertools import product
from typing import Any

import autograd.numpy as anp
import numpy as np
from numpy.random import Generator

from bnn_teach.homework import mistakes, oracles
from bnn_teach.homework.calling import Answer, call
from bnn_teach.homework.checking import UNDERFLOW, check, compare, validate
from bnn_teach.homework.mistakes import Mistake, Suspects
from bnn_teach.homework.oracles import Array, Function, derivative, log_multinormal
from bnn_teach.homework.problems import random_covariance

UNITS, ROWS, NEW_ROWS = 30, 50, 40  # of the open task
MARGIN = 0.2  # in nats for each new row

OCCAM_MISSING = Mistake(
    "Occam factor missing",
    "You have the misfit alone. The log determinant is what charges for a flexible prior.",
)


def _problem(rng: Generator, points: int, columns: int) -> tuple[Array, Array, float, float]:
    """A design, its targets, the last layer's sd and the noise sd."""
    sds = rng.uniform([1.3, 0.4], [1.9, 0.7])
    return rng.normal(size=(points, columns)), rng.normal(size=points), sds[0], sds[1]


def _covariance(design: Array, last_sd: float, noise_sd: float) -> Array:
    return last_sd**2 * design @ design.T + noise_sd**2 * np.eye(len(design))


def _log_weight(design: Array, y: Array, last_sd: float, noise_sd: float) -> float:
    return log_multinormal(y, 0 * y, _covariance(design, last_sd, noise_sd))


@check((7, 3), (2, 5), (1, 1))
def check_log_weight(answer: Answer, rng: Generator, points: int, columns: int) -> None:
    """The last layer's evidence, from sums over the rows. Each size is (N, M)."""
    design, y, last_sd, noise_sd = _problem(rng, points, columns)
    right = _log_weight(design, y, last_sd, noise_sd)

    def suspects() -> Suspects:
        constant = 0.5 * points * np.log(2 * np.pi)
        misfit = right - _log_weight(design, 0 * y, last_sd, noise_sd)
        yield mistakes.CONSTANTS_MISSING, right + constant
        yield OCCAM_MISSING, misfit - constant - points * np.log(noise_sd)
        hint = "K has N eigenvalues, and each holds a factor of the noise variance. Count them."
        for count in (0, columns):
            yield Mistake("Noise miscounted", hint), right + (points - count) * np.log(noise_sd)
        yield mistakes.sd_for_variance("last_sd"), _log_weight(design, y, last_sd**0.5, noise_sd)

    hint = "With a design of zeros, it should be the log density of y under the noise alone."
    sums = design.T @ design, design.T @ y, y @ y, points
    compare(answer, (*sums, last_sd, noise_sd), right, suspects, hint)


@check((5, 3), (2, 4), (3, 3))
def check_design_slope(answer: Answer, rng: Generator, points: int, columns: int) -> None:
    """The log weight's derivative in each entry of the design. Each size is (N, M)."""
    design, y, last_sd, noise_sd = _problem(rng, points, columns)

    def slope(y: Array) -> Array:
        def moved(entries: Array) -> float:
            return _log_weight(entries.reshape(design.shape), y, last_sd, noise_sd)

        return derivative(moved, design.ravel()).reshape(design.shape)

    right = slope(y)

    def suspects() -> Suspects:
        yield OCCAM_MISSING, right - slope(0 * y)
        hint = "The design occurs twice in K, and the product rule has a term for each."
        yield Mistake("Product rule missed", hint), right / 2
        yield mistakes.sd_for_variance("last_sd"), right / last_sd

    hint = "Try N = M = 1, where K is one number."
    compare(answer, (design, y, last_sd, noise_sd), right, suspects, hint)


@check((3, 5, 2, 4), (4, 4, 4, 4), (2, 3, 1, 2))
def check_relevance_gradient(
    answer: Answer, rng: Generator, samples: int, points: int, inputs: int, units: int
) -> None:
    """The evidence's gradient in each input's log sd. Each size is (S, N, D, H)."""
    x, layers = rng.normal(size=(points, inputs)), rng.normal(0, 0.7, (samples, inputs, units))
    slopes, logs = rng.normal(size=(samples, points, units)), rng.normal(size=samples)

    def gradient(logs: Array, activation: Function = np.tanh) -> Array:
        def log_evidence(steps: Array) -> float:
            change = activation(x * np.exp(steps) @ layers) - activation(x @ layers)
            return np.logaddexp.reduce(logs + np.sum(slopes * change, axis=(1, 2)))

        return derivative(log_evidence, np.zeros(inputs))

    def suspects() -> Suspects:
        yield mistakes.UNWEIGHTED, gradient(0 * logs)
        yield mistakes.AVERAGED_TWICE, gradient(logs) / samples
        hint = "The slopes are in the units' outputs. The chain rule must pass through the tanh."
        yield Mistake("Activation skipped", hint), gradient(logs, np.positive)

    hint = "Raising an input's log sd by t multiplies its row of the first layer by exp(t)."
    compare(answer, (x, layers, slopes, logs), gradient(logs), suspects, hint)
    logs[0] -= 1e3  # only a shift by the largest survives this
    compare(answer, (x, layers, slopes, logs - 1e4), gradient(logs), {}, hint, not_finite=UNDERFLOW)


@check((4,), (1,), (7,))
def check_best_variance(answer: Answer, rng: Generator, points: int) -> None:
    """The best prior variance of a useful feature, and of a useless one. Each size is (N,)."""
    covariance, feature = random_covariance(rng, points), rng.normal(size=points)
    other, pull = rng.normal(size=points), np.linalg.solve(covariance, feature)
    feature *= rng.uniform(0.6, 0.8) / (feature @ pull) ** 0.5
    other -= feature * (other @ pull) / (feature @ pull)  # the feature explains none of this
    for size in rng.uniform([3, 0.2], [4, 0.6]):
        _try_best_variance(answer, feature, other + size * feature, covariance, size)


def _try_best_variance(answer: Answer, feature: Array, y: Array, k: Array, size: float) -> None:
    def log_evidence(variance: float) -> float:
        return log_multinormal(y, 0 * y, k + variance * np.outer(feature, feature))

    right = oracles.argmax(log_evidence, 0, 20) if log_evidence(1e-4) > log_evidence(0) else 0.0
    if np.ndim(found := call(answer, feature, y, k)) == 0 and validate(found, ()) < -1e-6:
        hint = "A variance is at least 0. Where is the best value, if the slope's zero is below 0?"
        raise Mistake("Negative variance", hint).failure()
    hint = "This is the square of the least-squares weight, some of which is due to noise."
    suspects = {Mistake("Noise not allowed for", hint): size**2}
    suspects[mistakes.sd_returned("the prior")] = right**0.5
    compare(answer, (feature, y, k), right, suspects, "Try N = 1, where y has variance C + v f^2.")


@check((3,), (1,), (6,))
def check_unknown_scale(answer: Answer, rng: Generator, points: int) -> None:
    """The evidence, with a Gamma prior on its precision integrated out. Each size is (N,)."""
    covariance, y = random_covariance(rng, points), rng.normal(size=points)
    shape, rate = rng.uniform([3.2, 1.3], [4.5, 2.2])
    precisions = np.geomspace(1e-7, 1e3, 120)

    def integral(rate: float) -> float:
        log_masses = shape * np.log(precisions) - rate * precisions  # of equal steps in the log
        fits = [log_multinormal(y, 0 * y, covariance / each) for each in precisions]
        return np.logaddexp.reduce(log_masses + fits) - np.logaddexp.reduce(log_masses)

    def suspects() -> Suspects:
        hint = "The Gamma density here has exp(-rate * tau). You have used a scale, 1 / rate."
        yield Mistake("Rate and scale confused", hint), integral(1 / rate)
        yield mistakes.CONSTANTS_MISSING, integral(rate) + 0.5 * points * np.log(2 * np.pi)
        hint = "You have put the prior's mean in place of tau. Integrate over tau."
        yield Mistake("Mean plugged in", hint), log_multinormal(y, 0 * y, covariance * rate / shape)

    hint = "As a function of tau, the integrand is a Gamma density without its constant."
    compare(answer, (y, covariance, shape, rate), integral(rate), suspects, hint)


def table(rng: Generator, inputs: int) -> tuple[Array, Array, Array]:
    """The open task's x and y, with the new rows last, and the two columns that matter."""
    x, used = rng.normal(size=(ROWS + NEW_ROWS, inputs)), rng.choice(inputs, 2, replace=False)
    first, second = x[:, used].T
    y = np.sin(1.3 * first) + np.tanh(3 * second) + 0.15 * rng.normal(size=len(x))
    return x, y, used


def collapsed(x: Array, y: Array, samples: int = 3) -> Function:
    """The log evidence as a function of the D + 3 log sds, which autograd can follow."""
    epsilon = np.random.default_rng(0).normal(size=(samples, x.shape[1] + 1, UNITS))
    inputs, targets = np.c_[x, np.ones(len(x))], np.tile(y[:, None], (samples, 1, 1))

    def log_evidence(log_sds: Any) -> Any:
        sds = anp.exp(anp.clip(log_sds, -6, 6))
        hidden = anp.tanh(inputs * sds[:-2] @ epsilon)
        products = (hidden @ anp.swapaxes(hidden, 1, 2) + 1) / UNITS
        k = sds[-2] ** 2 * products + sds[-1] ** 2 * np.eye(len(y))
        misfit = anp.sum(targets * anp.linalg.solve(k, targets), axis=(1, 2))
        logs = -0.5 * (misfit + anp.linalg.slogdet(2 * np.pi * k)[1])
        return anp.max(logs) + anp.log(anp.mean(anp.exp(logs - anp.max(logs))))

    return log_evidence


def baseline(log_evidence: Function, inputs: int) -> Array:
    """The log sds of the best prior on a grid, with one sd for all the inputs."""
    grid = product([0.03, 0.1, 0.3, 1], [1, 3], [0.2, 0.35, 0.6])
    return max((np.log([*[sd] * (inputs + 1), *rest]) for sd, *rest in grid), key=log_evidence)


def held_out(log_sds: Array, x: Array, y: Array) -> float:
    """The log density of the new rows given the first ones, for each new row."""
    both, seen = (collapsed(x[:rows], y[:rows], 20)(log_sds) for rows in (len(y), ROWS))
    return (both - seen) / NEW_ROWS


@check((8,))
def check_my_prior(answer: Answer, rng: Generator, inputs: int) -> None:
    """A prior that beats the baseline on the new rows of two tables. Each size is (D,)."""
    gains = []
    for x, y, _ in (table(rng, inputs), table(rng, inputs)):
        log_evidence = collapsed(x[:ROWS], y[:ROWS])
        found = validate(call(answer, log_evidence, x[:ROWS], y[:ROWS]), (inputs + 3,))
        plain = baseline(log_evidence, inputs)
        gains.append(held_out(found, x, y) - held_out(plain, x, y))
    if np.mean(gains) >= MARGIN:
        return
    hint = "Print your sds. If many inputs keep a large one, they fit noise: start them smaller."
    mistake = Mistake("Baseline not beaten", hint)
    if np.ptp(found[:inputs]) < 1e-6:
        mistake = Mistake("One sd for all inputs", "The baseline has that too. Do all matter?")
    elif log_evidence(found) < log_evidence(plain):
        hint = "The baseline's evidence is higher than yours. Climb it, and return logs of sds."
        mistake = Mistake("Evidence not climbed", hint)
    raise mistake.failure(f"You gain {np.mean(gains):+.2f} nats for each row, and need {MARGIN}.")
