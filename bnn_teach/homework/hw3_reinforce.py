"""Checks for homework 3: REINFORCE and the reparameterised gradient."""

import itertools
from typing import Any

import autograd.numpy as anp
import numpy as np
from numpy.random import Generator

from bnn_teach.homework import mistakes
from bnn_teach.homework.calling import Answer, call
from bnn_teach.homework.checking import check, close, compare, judge, validate
from bnn_teach.homework.mistakes import Mistake, Suspects
from bnn_teach.homework.oracles import Array, Function, derivative, log_normal, nodes
from bnn_teach.homework.problems import random_mean_field, random_sd

WRONG_PARAMETER = Mistake(
    "Derivative in the wrong parameter",
    "The last D columns are derivatives in the log variance. Yours are in the sd, the log sd or "
    "the variance: one more step of the chain rule is needed.",
)


def _log_q(weights: Array, parameters: Array) -> Array:
    """log q of each row of weights (S, D), for parameters = (means, log variances)."""
    mean, log_variance = np.split(parameters, 2)
    return log_normal(weights, mean, np.exp(log_variance / 2)).sum(axis=1)


def _scores(weights: Array, parameters: Array) -> Array:
    return derivative(lambda moved: _log_q(weights, moved), parameters)


def _in_other_parameters(rows: Array, log_variance: Array) -> Suspects:
    ones = np.ones_like(log_variance)
    for factor in (2 * ones, 2 * np.exp(-log_variance / 2), np.exp(-log_variance)):
        yield WRONG_PARAMETER, rows * np.concatenate([ones, factor])


@check((5, 3), (4, 1), (2, 4))
def check_score(answer: Answer, rng: Generator, samples: int, dims: int) -> None:
    """The score of a mean-field Gaussian, against finite differences. Each size is (S, D)."""
    mean, log_variance = random_mean_field(rng, dims)
    weights = mean + np.exp(log_variance / 2) * rng.normal(size=(samples, dims))
    right = _scores(weights, np.concatenate([mean, log_variance]))

    def suspects() -> Suspects:
        yield from _in_other_parameters(right, log_variance)
        for power in (2, 0.5):
            misread = _scores(weights, np.concatenate([mean, power * log_variance]))
            yield mistakes.LOG_VARIANCE_AS_LOG_SD, misread
        hint = "The normalising constant of q depends on the variance, so it has a derivative."
        yield Mistake("Normaliser not differentiated", hint), right + np.repeat([0, 0.5], dims)
        hint = "The sample stays where it is and the mean moves. You have moved the sample."
        yield Mistake("Derivative in the sample", hint), right * np.repeat([-1, 1], dims)

    hint = "Write log q for one weight in terms of its mean and log variance, and differentiate."
    compare(answer, (weights, mean, log_variance), right, suspects, hint)


@check((5, 3), (4, 2), (2, 4))
def check_reinforce(answer: Answer, rng: Generator, samples: int, dims: int) -> None:
    """Each row against the derivative of the bound's integrand, over q. Each size is (S, D)."""
    parameters = np.concatenate(random_mean_field(rng, dims))
    weights, log_joint = rng.normal(size=(samples, dims)), rng.normal(-5, 3, samples)
    scores, log_q = _scores(weights, parameters), _log_q(weights, parameters)

    def integrand(moved: Array) -> Array:
        log_moved = _log_q(weights, moved)
        return np.exp(log_moved - log_q) * (log_joint - log_moved)

    right = derivative(integrand, parameters, step=5e-5)

    def suspects() -> Suspects:
        hint = (
            "Your estimator is unbiased, but this exercise asks for every term. The parameters "
            "occur twice in q * log q, so the product rule gives two."
        )
        yield Mistake("Product rule incomplete", hint), right + scores
        without = right + scores * log_q[:, None]
        for rows in (without, without + scores):
            yield mistakes.ENTROPY_MISSING, rows
        hint = "The bound is E[log joint - log q]. Carry that minus through the product rule."
        for factor in (2 * log_q, 2 * log_q + 1, 2 * log_q + 2, np.full(samples, 2)):
            yield Mistake("Entropy has the wrong sign", hint), right + scores * factor[:, None]

    hint = "Differentiate q * (log joint - log q), then take a factor q out of every term."
    compare(answer, (scores, log_joint, log_q), right, suspects, hint)


@check((3,), (1,), (5,))
def check_constant_term(answer: Answer, rng: Generator, dims: int) -> None:
    """The moments of a constant times the score, by quadrature. Each size is (D,)."""
    mean, log_variance = random_mean_field(rng, dims)
    constant = -rng.uniform(2.5, 6)
    noise, mass = np.polynomial.hermite_e.hermegauss(4)
    mass = mass / mass.sum()
    weights = mean + np.outer(noise, np.exp(log_variance / 2))
    term = constant * _scores(weights, np.concatenate([mean, log_variance]))
    average = mass @ term
    variance = mass @ (term - average) ** 2

    def suspects() -> Suspects:
        hint = "What does multiplying a random number by a constant do to its variance?"
        for wrong in (constant, abs(constant), constant**2):
            yield Mistake("Constant not squared", hint), (None, variance / wrong)
        yield mistakes.sd_returned("the term"), (None, np.sqrt(variance))
        hint = "The last D variances need Var(eps^2) = E[eps^4] - E[eps^2]^2, and E[eps^4] is 3."
        for factor in (0.5, 1.5):
            wrong = variance * np.repeat([1, factor], dims)
            yield Mistake("Wrong fourth moment", hint), (None, wrong)
        hint = "Differentiate both sides of: the integral of q is 1. What is the mean score?"
        for sign in (1, -1):
            wrong = sign * constant * np.repeat([0, 0.5], dims)
            yield Mistake("Mean score miscalculated", hint), (wrong, None)

    hint = "Put w = mean + sd * eps into your score, and use the moments of a standard normal."
    arguments = (constant, mean, log_variance)
    compare(answer, arguments, (average, variance), suspects, hint, parts=("mean", "variance"))


@check((5, 3), (2, 4), (6, 6))
def check_with_baseline(answer: Answer, rng: Generator, samples: int, parameters: int) -> None:
    """The leave-one-out estimator. Each size is (S, P), with S at least 2."""
    scores, values = rng.normal(size=(samples, parameters)), rng.normal(-20, 3, samples)
    contrast = np.zeros(samples)
    for one, other in itertools.permutations(range(samples), 2):
        contrast[one] += (values[one] - values[other]) / (samples - 1)

    def suspects() -> Suspects:
        hint = (
            "Your estimate is (S - 1)/S times the right one, so it is biased. A baseline must "
            "not depend on the sample whose score it multiplies."
        )
        yield Mistake("Baseline includes its own sample", hint), rows(values - values.mean())
        hint = "The baseline is not an average of the others. How many others are there?"
        yield Mistake("Baseline miscounted", hint), rows(values - (values.sum() - values) / samples)
        yield Mistake("Baseline miscounted", hint), rows(values - (values.sum() - values))
        hint = "Adding 100 to every value should leave your result as it is. It does not."
        for wrong in (values, 2 * values - contrast):
            yield Mistake("Baseline not subtracted", hint), rows(wrong)

    def rows(factors: Array) -> Array:
        return scores * factors[:, None]

    hint = "Work out S = 2 by hand: each sample's baseline is then the other's value."
    compare(answer, (scores, values), rows(contrast), suspects, hint)


def _bumpy(rng: Generator, dims: int) -> Function:
    """A log joint (S, D) -> (S,) that couples the weights and is not a quadratic."""
    mixing, centre = rng.normal(size=(dims, 3)), rng.normal(size=dims)

    def log_joint(weights: Any) -> Any:
        bumps = anp.sum(anp.sin(weights @ mixing), axis=-1)
        return bumps - anp.sum((weights - centre) ** 2, axis=-1) - 3

    return log_joint


@check((5, 3), (4, 1), (2, 4))
def check_reparameterised(answer: Answer, rng: Generator, samples: int, dims: int) -> None:
    """The reparameterised gradient, against finite differences. Each size is (S, D)."""
    mean, log_variance = random_mean_field(rng, dims)
    noise, log_joint = rng.normal(size=(samples, dims)), _bumpy(rng, dims)
    parameters = np.concatenate([mean, log_variance])

    def path(moved: Array, power: float = 0.5) -> Array:
        return moved[:dims] + np.exp(power * moved[dims:]) * noise

    joint = derivative(lambda moved: log_joint(path(moved)), parameters)
    entropy = derivative(lambda moved: -_log_q(path(moved), moved), parameters)
    right = joint + entropy

    def suspects() -> Suspects:
        yield mistakes.ENTROPY_MISSING, joint
        yield Mistake("Entropy has the wrong sign", "A wider q has more entropy."), joint - entropy
        yield from _in_other_parameters(right, log_variance)
        for mistake, rows in _in_other_parameters(joint, log_variance):
            yield mistake, rows + entropy
        wide = derivative(lambda moved: log_joint(path(moved, 1.0)), parameters)
        for rows in (wide, wide * np.repeat([1, 0.5], dims)):
            yield mistakes.LOG_VARIANCE_AS_LOG_SD, rows + entropy
        hint = (
            "log q depends on the parameters directly, and also through the sample. You have one "
            "of the two routes; this exercise asks for both."
        )
        direct = -_scores(path(parameters), parameters)
        for rows in (joint + direct, right - direct):
            yield Mistake("Chain rule incomplete", hint), rows

    hint = "Write log joint - log q as a function of the parameters, with the noise held fixed."
    compare(answer, (log_joint, mean, log_variance, noise), right, suspects, hint)


def _noise_grid(dims: int) -> tuple[Array, Array, Array]:
    """Quadrature for the first noise and the squared length of all D: points, and their mass."""
    first, mass = np.polynomial.hermite_e.hermegauss(5)
    rest, rest_mass = np.zeros(1), np.ones(1)
    if dims > 1:
        radius, widths = nodes(max(0.0, np.sqrt(dims) - 9), np.sqrt(dims) + 9)
        log_density = (dims - 2) * np.log(radius) - radius**2 / 2
        rest, rest_mass = radius**2, widths * np.exp(log_density - log_density.max())
    joint = np.outer(mass, rest_mass)
    return first[:, None], first[:, None] ** 2 + rest, joint / joint.sum()


@check((4,), (1,), (10,))
def check_variances(answer: Answer, rng: Generator, dims: int) -> None:
    """The variances of three estimators, by quadrature. Each size is (D,)."""
    sd = random_sd(rng)

    def variances(dims: int, sd: float, independent: bool = False) -> list[float]:
        first, length, mass = _noise_grid(dims)
        value, score = -(sd**2) * length / 2, first / sd
        factors = value, value - np.sum(mass * value)
        if independent:
            return [np.sum(mass * score**2) * np.sum(mass * factor**2) for factor in factors] + [0]
        estimates = score * factors[0], score * factors[1], -sd * first
        return [np.sum(mass * (each - np.sum(mass * each)) ** 2) for each in estimates]

    right = variances(dims, sd)

    def suspects() -> Suspects:
        yield mistakes.sd_returned("an estimator"), np.sqrt(right)
        yield mistakes.sd_for_variance("sd"), variances(dims, sd**0.5)
        hint = "f(w) contains the first weight too, so it is not independent of the score."
        yield Mistake("Dependence ignored", hint), variances(dims, sd, independent=True)
        hint = "The score involves one weight, but the f that multiplies it involves all D."
        yield Mistake("Other dimensions ignored", hint), variances(1, sd)

    hint = "Expand each square in eps_1 and the rest; then try your formula against a simulation."
    parts = ("plain", "with_baseline", "reparameterised")
    compare(answer, (dims, sd), right, suspects, hint, parts=parts)


def _each_alone(answer: Answer, function: Function, parameters: Any, samples: Array) -> Array:
    """The answer's estimates. A weighted sum gives their mean only if none uses another sample."""
    rows = validate(call(answer, function, parameters, samples), samples.shape)
    for chosen in ([0, 0], [-1, 0, -1]):
        few = validate(call(answer, function, parameters, samples[chosen]), samples[chosen].shape)
        if not close(few, rows[chosen]):
            raise Mistake(
                "Baseline from the batch",
                "A sample's estimate changes with the other samples, and here it must not. The "
                "batch's own mean, as a baseline, includes that sample: with S = 2 it halves the "
                "gradient.",
            ).failure()
    return rows


@check((3,), (1,), (4,))
def check_bernoulli_gradient(answer: Answer, rng: Generator, dims: int) -> None:
    """Any unbiased estimator passes: its mean is found by enumeration. Each size is (D,)."""
    logits, log_joint = rng.uniform(0.4, 2, dims) * rng.choice([-1, 1], dims), _bumpy(rng, dims)
    switches = np.array(list(itertools.product([0.0, 1.0], repeat=dims)))

    def q(logits: Array) -> Array:
        unnormalised = np.exp(switches @ logits)
        return unnormalised / unnormalised.sum()

    joint = derivative(lambda moved: q(moved) @ log_joint(switches), logits)
    entropy = derivative(lambda moved: -q(moved) @ np.log(q(moved)), logits)
    rows = _each_alone(answer, log_joint, logits, switches)

    def suspects() -> Suspects:
        yield mistakes.ENTROPY_MISSING, joint
        hint = "The bound is E[log joint - log q]. You have added log q."
        yield Mistake("Entropy has the wrong sign", hint), joint - entropy
        on = q(logits) @ switches
        hint = "This is the gradient in the probabilities. The parameters are their logits."
        yield WRONG_PARAMETER._replace(hint=hint), (joint + entropy) / (on * (1 - on))
        hint = "Your score is zero for a switch that is off, but log q(0) depends on the logit."
        values = q(logits) * (log_joint(switches) - np.log(q(logits)))
        for shifted in (values, values - q(logits)):
            yield Mistake("Switches that are off ignored", hint), shifted @ switches * (1 - on)

    hint = "Averaged under q, your rows are not the gradient. Try D = 1, with its two outcomes."
    judge(q(logits) @ rows, joint + entropy, suspects, hint)


@check((1,), (2,), (3,))
def check_uniform_gradient(answer: Answer, rng: Generator, waves: int) -> None:
    """Any unbiased estimator passes: its mean is found by quadrature. Each size is (waves,)."""
    width, heights = random_sd(rng), rng.uniform(0.5, 1.5, waves)

    def function(w: Any) -> Array:
        # Plain numpy on plain floats: a black box, as the exercise says.
        phases = np.multiply.outer(np.asarray(w, dtype=float), np.arange(1, waves + 1))
        return np.cos(phases) @ heights / waves + 3 * np.asarray(w, dtype=float) + 2

    def average(width: Array) -> Any:
        points, widths = nodes(0.0, width[0])
        return widths @ function(points) / width[0]

    right = derivative(average, np.array([width]))[0]
    points, widths = nodes(0.0, width)
    estimates = _each_alone(answer, function, width, points)

    def suspects() -> Suspects:
        inside = -average(np.array([width])) / width
        hint = (
            "This is score * f, and here it is biased: for a constant f it is not even zero. The "
            "upper limit of the integral depends on the width too."
        )
        yield Mistake("Moving boundary ignored", hint), inside
        hint = "As the interval grows, the density inside it falls. That has a derivative too."
        yield Mistake("Score term missing", hint), right - inside
        hint = "Does a wider interval raise or lower the density at a point inside it?"
        yield Mistake("Score has the wrong sign", hint), right - 2 * inside

    hint = "Averaged under q, your estimates are not the derivative. Try f = 1, then f(w) = w."
    judge(widths @ estimates / width, right, suspects, hint)
