"""Checks for homework 6: Markov chains, Laplace's method and calibration."""

import contextlib
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from bnn_teach.homework import mistakes
from bnn_teach.homework.calling import Answer
from bnn_teach.homework.checking import NOT_FINITE, UNDERFLOW, check, compare
from bnn_teach.homework.mistakes import Mistake, Suspects
from bnn_teach.homework.oracles import Array, Function, log_multinormal, log_normal, nodes, peak
from bnn_teach.homework.problems import random_covariance, random_sd

MASS_IGNORED = Mistake("Mass ignored", "Your result is the one for M = I. Where does M enter E?")
MASS_INVERTED = Mistake(
    "Mass for its inverse",
    "You have used M where its inverse belongs. With the same momentum, a larger mass moves less "
    "and has less kinetic energy.",
)
RATIO_REVERSED = Mistake(
    "Ratio reversed", "Your test prefers the less probable state. Swap the old and the new."
)


def _target(rng: Generator, dims: int) -> tuple[Function, Function]:
    """A log joint that is not quadratic, and its gradient."""
    mix, centre = rng.normal(size=(dims + 2, dims)), rng.normal(size=dims + 2)
    return (
        lambda w: -np.log(np.cosh(mix @ w - centre)).sum(),
        lambda w: -np.tanh(mix @ w - centre) @ mix,
    )


def _random_mass(rng: Generator, dims: int) -> Array:
    return random_covariance(rng, dims) + 1.3 * np.eye(dims)


def _stormer(
    force: Function, start: Array, momentum: Array, mass: Array, step: float, steps: int
) -> tuple[Array, Array]:
    """Newton's law with central differences in time, which visits the same points as leapfrog."""
    inverse = np.linalg.inv(mass)
    path = [start, start + inverse @ (step * momentum + step**2 * force(start) / 2)]
    for _ in range(steps):
        path.append(2 * path[-1] - path[-2] + step**2 * inverse @ force(path[-1]))
    return path[-2], mass @ (path[-1] - path[-3]) / (2 * step)


@check((3, 4), (2, 1), (1, 6))
def check_leapfrog(answer: Answer, rng: Generator, dims: int, steps: int) -> None:
    """Against central differences for Newton's law. Each size is (P, steps)."""
    (_, gradient), mass = _target(rng, dims), _random_mass(rng, dims)
    (weights, momentum), step = rng.normal(size=(2, dims)), rng.uniform(0.15, 0.3)

    def end(factor: float = 1, mass: Array = mass, push: Any = 0) -> tuple[Array, Array]:
        return _stormer(lambda w: factor * gradient(w), weights, momentum + push, mass, step, steps)

    right = end()

    def suspects() -> Suspects:
        yield MASS_IGNORED, end(mass=np.eye(dims))
        yield MASS_INVERTED, end(mass=np.linalg.inv(mass))
        hint = "gradient is that of the log joint, and E holds the negative of the log joint."
        yield Mistake("Force has the wrong sign", hint), end(-1)
        hint = "The momentum is updated twice in each step, so each update covers half the step."
        yield Mistake("Whole steps for half steps", hint), end(2)
        hint = (
            "Each step must update the momentum with the gradient at the old weights, and again "
            "with the gradient at the new ones. Otherwise it is not reversible."
        )
        for factor in (1, 0.5):
            push = factor * step * gradient(weights) / 2
            yield Mistake("Step not symmetric", hint), (end(factor, push=push)[0], None)
        hint = "The weights are right. The last update of the momentum must cover half a step."
        for sign in (1, -1):
            wrong = right[1] + sign * step * gradient(right[0]) / 2
            yield Mistake("Last half step wrong", hint), (None, wrong)
        hint = "Return the momentum as it is after the last step, without a change of sign."
        yield Mistake("Momentum flipped", hint), (None, -right[1])

    arguments = (gradient, weights, momentum, mass, step, steps)
    hint = "Run your steps, negate the momentum, and run them again. Are you back at the start?"
    compare(answer, arguments, right, suspects, hint, parts=("weights", "momentum"))


@check((3,), (1,))
def check_metropolis(answer: Answer, rng: Generator, dims: int) -> None:
    """Against the ratio of two joint densities, with uniforms on each side. Each size is (P,)."""
    (log_joint, _), mass = _target(rng, dims), _random_mass(rng, dims)
    old, new, momentum, other = rng.normal(size=(4, dims))
    while not 0.3 < log_joint(old) - log_joint(new) < 2:
        old, new = rng.normal(size=(2, dims))
    # First both energies rise, the kinetic one by less: each mistake then has its own result.
    momentum *= 0.5 / np.linalg.norm(momentum)
    first = (old, momentum, new, 1.5 * momentum)
    for states in (first, (old, other, new, momentum), (new, momentum, old, other)):
        _try_metropolis(answer, log_joint, states, mass)
    _try_metropolis(answer, log_joint, (new, 1.5 * momentum, old, momentum), mass)
    _try_metropolis(answer, lambda w: log_joint(w) - 2000, first, mass, tiny=True)


def _try_metropolis(
    answer: Answer, log_joint: Function, states: tuple[Array, ...], mass: Array, tiny: bool = False
) -> None:
    old, momentum, new, new_momentum = states

    def kinetic(mass: Array) -> float:
        before, after = (log_multinormal(v, 0 * v, mass) for v in (momentum, new_momentum))
        return after - before

    gain, moving = log_joint(new) - log_joint(old), kinetic(mass)
    chance = min(1, np.exp(gain + moving))
    hint = "Here the log joint is near -2000, and its exp is 0. Subtract before you exponentiate."
    extreme = UNDERFLOW._replace(hint=hint) if tiny else NOT_FINITE

    def suspects() -> Suspects:
        if tiny:
            yield extreme, (1.0, None)
        hint = "A probability cannot exceed 1. A move to a lower energy is always accepted."
        yield Mistake("Probability above 1", hint), (np.exp(gain + moving), None)
        hint = "E has two terms. Leapfrog exchanges one for the other, so the test needs both."
        signs = "The kinetic energy is positive, and a larger momentum must make E larger."
        half = "The momentum's density is Gaussian, so its exponent has a factor of one half."
        either = (
            "The log joint must count in favour of a state. Check the signs in E and in E - E'."
        )
        for mistake, log_ratio in [
            (RATIO_REVERSED._replace(hint=either), -gain - moving),
            (Mistake("Kinetic energy missing", hint), gain),
            (Mistake("Kinetic energy has the wrong sign", signs), gain - moving),
            (Mistake("Half missing", half), gain + 2 * moving),
            (MASS_IGNORED, gain + kinetic(np.eye(len(old)))),
            (MASS_INVERTED, gain + kinetic(np.linalg.inv(mass))),
        ]:
            yield mistake, (min(1, np.exp(log_ratio)), None)
        hint = (
            "The probability is right, but the choice is not. Move if uniform is below the "
            "probability; otherwise return the old weights."
        )
        for wrong in (old, new):
            yield Mistake("Wrong state kept", hint), (None, wrong)

    hint = "If the two states have the same energy, the probability is 1. Is yours?"
    cases = [(chance**1.05, new), (chance**0.95, old)] if chance < 1 else [(0.99, new)]
    parts = ("probability", "weights")
    for uniform, kept in cases:
        arguments = (log_joint, *states, mass, uniform)
        compare(answer, arguments, (chance, kept), suspects, hint, parts=parts, not_finite=extreme)


def _r_hat_from_pairs(chains: Array) -> float:
    """A variance is half the mean squared difference of two draws. chains is (draws, chains)."""
    draw, chain = (index.ravel() for index in np.indices(chains.shape))
    squares = np.subtract.outer(chains.ravel(), chains.ravel()) ** 2
    together = np.equal.outer(chain, chain)
    within = squares[together & np.not_equal.outer(draw, draw)]
    return np.sqrt(squares[~together].mean() / within.mean())


@check((12, 3), (9, 2), (8, 1))
def check_split_r_hat(answer: Answer, rng: Generator, draws: int, chains: int) -> None:
    """Against the differences between all pairs of draws. Each size is (S, C), with S >= 4."""
    drift = np.outer(np.linspace(0, 2, draws), rng.normal(1, 1, chains))
    values = random_sd(rng, chains) * rng.normal(size=(draws, chains)) + drift
    half = draws // 2
    halves = np.hstack([values[:half], values[-half:]])
    right = _r_hat_from_pairs(halves)

    def suspects() -> Suspects:
        hint = "Cut each chain in two first. Whole chains that all drift alike seem to agree."
        yield Mistake("Chains not split", hint), _r_hat_from_pairs(values)
        hint = (
            "A half is the first or the last n draws of one chain. A reshape can put alternate "
            "draws together instead. If S is odd, it is the middle draw that is left out."
        )
        even = values[: 2 * half]
        for wrong in (even.reshape(half, -1), np.hstack([even[:half], even[half:]])):
            yield Mistake("Wrong halves", hint), _r_hat_from_pairs(wrong)
        yield mistakes.variance_returned("the ratio of spreads"), right**2
        hint = "Axis 0 holds the draws. W is the variance along each half, not across the halves."
        yield Mistake("Wrong axis", hint), _r_hat_from_pairs(halves.T)
        means, within = halves.mean(axis=0), halves.var(axis=0, ddof=1).mean()
        hint = "The variance of the means already holds a part of W. How much, for n draws?"
        yield Mistake("Constant taken as 1", hint), np.sqrt(1 + means.var(ddof=1) / within)
        hint = "W and V are sample variances: divide by one less than the count (ddof=1)."
        for first, second in [(0, 0), (0, 1), (1, 0)]:
            ratio = means.var(ddof=second) / halves.var(axis=0, ddof=first).mean()
            rest = right**2 - means.var(ddof=1) / within
            for constant in (rest, 1):
                yield Mistake("Biased variance", hint), np.sqrt(constant + ratio)

    hint = "For long chains of independent draws from one distribution, the result is close to 1."
    compare(answer, (values,), right, suspects, hint)


@dataclass(frozen=True)
class _Logistic:
    """Logistic regression with the prior N(0, prior_sd**2 I). Weights may be stacked, (..., D)."""

    design: Array
    y: Array
    prior_sd: float

    @classmethod
    def draw(cls, rng: Generator, points: int, dims: int) -> "_Logistic":
        design = rng.normal(size=(points, dims)) + rng.uniform(0.3, 0.8, dims)
        y = design @ rng.normal(0, 0.7, dims) + rng.logistic(size=points) > 0
        return cls(design, y.astype(float), rng.uniform(1.3, 2.2))

    def log_likelihood(self, weights: Array) -> Any:
        return -np.logaddexp(0, (1 - 2 * self.y) * (weights @ self.design.T)).sum(axis=-1)

    def log_joint(self, weights: Array) -> Any:
        return self.log_likelihood(weights) + log_normal(weights, 0, self.prior_sd).sum(axis=-1)

    def solve(self) -> tuple[Array, Array]:
        return peak(self.log_joint, self.design.shape[1])


@check((30, 3), (6, 2), (8, 1))
def check_laplace_logistic(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """The mode and the curvature there, by finite differences. Each size is (N, D)."""
    model = _Logistic.draw(rng, points, dims)
    mode, covariance = model.solve()

    def suspects() -> Suspects:
        precision, prior = np.linalg.inv(covariance), np.eye(dims) / model.prior_sd**2
        yield mistakes.PRECISION_RETURNED, (None, precision)
        hint = "A is the negative of the Hessian. A covariance has positive variances."
        yield Mistake("Hessian not negated", hint), (None, -covariance)
        hint = "The weights are correlated under the posterior. Invert the whole matrix A."
        for wrong in (np.diag(covariance), 1 / np.diag(precision)):
            yield Mistake("Correlations ignored", hint), (None, np.diag(wrong))
        hint = "This is the curvature for Gaussian noise. Here it depends on each probability."
        wrong = np.linalg.inv(model.design.T @ model.design + prior)
        yield Mistake("Curvature of a Gaussian likelihood", hint), (None, wrong)
        misread = replace(model, prior_sd=model.prior_sd**0.5)
        yield mistakes.sd_for_variance("prior_sd"), misread.solve()
        with contextlib.suppress(np.linalg.LinAlgError):  # without a prior there may be no peak
            hint = "The log prior has a second derivative too. It belongs in A."
            yield Mistake("Prior missing", hint), (None, np.linalg.inv(precision - prior))
            yield mistakes.PRIOR_MISSING, peak(model.log_likelihood, dims)

    arguments = (model.design, model.y, model.prior_sd)
    hint = "The gradient must be zero at your mode, and A must be computed there. Take 20 steps."
    compare(answer, arguments, (mode, covariance), suspects, hint, parts=("mode", "covariance"))


@check((30, 3), (6, 2), (1500, 1))
def check_laplace_evidence(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """By Bayes' rule at the mode, with the Gaussian as the posterior. Each size is (N, D)."""
    model = _Logistic.draw(rng, points, dims)
    mode, covariance = model.solve()
    height, fit = model.log_joint(mode), model.log_likelihood(mode)

    def width(covariance: Array) -> float:
        return -log_multinormal(mode, mode, covariance)

    right, constant = height + width(covariance), width(np.eye(dims))

    def suspects() -> Suspects:
        hint = "This is the log joint at the mode. The integral also depends on the peak's width."
        yield Mistake("Width missing", hint), height
        hint = "You are given the covariance, not A. A wider peak must have a larger integral."
        yield Mistake("Precision for a covariance", hint), height + width(np.linalg.inv(covariance))
        hint = "The width of a Gaussian goes with its sd, so with the root of the determinant."
        yield Mistake("Half missing", hint), height + width(covariance @ covariance)
        hint = "The determinant is the product of the variances only if nothing is correlated."
        yield Mistake("Correlations ignored", hint), height + width(np.diag(np.diag(covariance)))
        yield mistakes.PRIOR_MISSING, fit + width(covariance)
        scale = dims * np.log(model.prior_sd)
        for offset in (constant, -constant, scale, scale + constant):
            yield mistakes.CONSTANTS_MISSING, right + offset
        misread = replace(model, prior_sd=model.prior_sd**0.5).log_joint(mode)
        yield mistakes.sd_for_variance("prior_sd"), misread + width(covariance)
        yield mistakes.MEAN_FOR_SUM, right - fit + fit / points

    arguments = (model.design, model.y, model.prior_sd, mode, covariance)
    hint = "With no data the posterior is the prior, and the log evidence must be 0. Is yours?"
    compare(answer, arguments, right, suspects, hint, not_finite=UNDERFLOW)


@check((40, 4), (15, 2), (6, 1))
def check_brier_parts(answer: Answer, rng: Generator, points: int, groups: int) -> None:
    """Against the best score, by least squares. Each size is (N, groups), N >= groups."""
    levels = rng.choice(np.arange(1, 100), groups, replace=False) / 100
    group = rng.permutation([*range(groups), *rng.integers(groups, size=points - groups)])
    stated, members = levels[group], np.eye(groups)[group]
    y = (rng.random(points) < rng.uniform(0.2, 0.8, groups)[group]).astype(float)
    best = np.linalg.lstsq(members, y, rcond=None)[0]
    refinement = np.mean((members @ best - y) ** 2)
    calibration = np.mean((stated - y) ** 2) - refinement

    def suspects() -> Suspects:
        hint = "The score is a mean over the points, so a group counts in proportion to its size."
        yield Mistake("Groups counted equally", hint), (np.mean((levels - best) ** 2), None)
        yield Mistake("Groups counted equally", hint), (None, np.mean(best - best**2))
        hint = "That is the calibration error of lecture 10. The Brier score squares each error."
        yield Mistake("Absolute for squared", hint), (np.abs(stated - members @ best).mean(), None)
        hint = "Compare each stated probability with the share of ones in its own group."
        for wrong in (np.mean((stated - y.mean()) ** 2), (stated.mean() - y.mean()) ** 2):
            yield Mistake("Groups ignored", hint), (wrong, y.var())
        hint = "The refinement depends on each group's outcomes, and not on what was stated for it."
        yield Mistake("Stated for observed", hint), (None, np.mean(stated - stated**2))
        hint = "Return first the part that is 0 for a calibrated classifier."
        yield Mistake("Parts swapped", hint), (refinement, calibration)
        hint = "The Brier score is a mean over the N points. Yours is N times too large."
        yield Mistake("Sum for a mean", hint), (points * calibration, points * refinement)

    hint = "The two parts must add up to the Brier score. Try one group, by hand."
    parts = ("calibration", "refinement")
    compare(answer, (stated, y), (calibration, refinement), suspects, hint, parts=parts)


@check((3,), (1,), (2,))
def check_mala_log_ratio(answer: Answer, rng: Generator, dims: int) -> None:
    """Against the change of energy in the HMC move that makes this proposal. Each size is (P,)."""
    (shape, gradient), step = _target(rng, dims), rng.uniform(0.2, 0.6)
    old, momentum = rng.normal(size=(2, dims))
    new, new_momentum = _stormer(gradient, old, momentum, np.eye(dims), step**0.5, 1)
    correction = np.sum(log_normal(new_momentum, 0, 1) - log_normal(momentum, 0, 1))
    for move in ((old, new, correction), (new, old, -correction)):
        _try_mala(answer, lambda w: shape(w) - 2000, gradient, step, move)


def _try_mala(
    answer: Answer, log_joint: Function, gradient: Function, step: float, move: tuple[Any, ...]
) -> None:
    old, new, correction = move
    gain = log_joint(new) - log_joint(old)

    def suspects() -> Suspects:
        hint = "The proposal follows the gradient, so a move and its reverse differ in density."
        yield Mistake("Proposal taken as symmetric", hint), gain
        hint = "A move that is proposed more often than its reverse must be accepted less often."
        yield Mistake("Proposal ratio reversed", hint), gain - correction
        yield RATIO_REVERSED, -gain - correction
        hint = "The proposal's variance is step_size, and its sd is the root of that."
        for factor in (1 / step, step**0.5):
            yield Mistake("Variance and sd confused", hint), gain + factor * correction
        hint = "The reverse move starts at the proposal, so it uses the gradient there."
        yield Mistake("Old gradient reused", hint), gain - (new - old) @ gradient(old)
        hint = "Return the log of the ratio itself. The test applies the minimum afterwards."
        yield Mistake("Ratio capped", hint), min(0, gain + correction)
        hint = "The log of the ratio is asked for, and you have returned its exponential."
        for wrong in (gain + correction, min(0, gain + correction)):
            yield Mistake("Log missing", hint), np.exp(wrong)
        yield mistakes.MEAN_FOR_SUM, gain + correction / len(old)

    hint = "Swapping weights and proposal must change the sign of your result, and nothing else."
    arguments = (log_joint, gradient, old, new, step)
    compare(answer, arguments, gain + correction, suspects, hint, not_finite=UNDERFLOW)


def _below(counts: Array, rates: Array) -> Array:
    """P(Y < count) for Poisson Y: the chance that event number `count` comes after time `rate`."""
    times, widths = nodes(0.0, rates)
    scale = np.array([math.lgamma(max(count, 1)) for count in counts])
    earlier = np.sum(widths * np.exp((counts - 1) * np.log(times) - times - scale), axis=0)
    return np.where(counts > 0, 1 - earlier, 0.0)


@check((3, 6), (1, 4), (5, 2))
def check_randomised_pit(answer: Answer, rng: Generator, samples: int, points: int) -> None:
    """Against quadrature over waiting times. Each size is (S, N)."""
    rates = rng.uniform(1, 5, points) * rng.uniform(0.5, 1.5, (samples, points))
    y, uniforms = rng.poisson(rates[0]), rng.uniform(0.05, 0.95, points)
    y[1::4] = 0

    def between(counts: Array, rates: Array, share: Any) -> Array:
        return np.mean((1 - share) * _below(counts, rates) + share * _below(counts + 1, rates), 0)

    right = between(y, rates, uniforms)

    def suspects() -> Suspects:
        hint = "Your result ignores uniforms. It then takes few values, and cannot be uniform."
        for share in (0, 0.5, 1):
            yield Mistake("Not randomised", hint), between(y, rates, share)
        hint = "F(y) includes the probability of y itself. Your result must not exceed F(y)."
        yield Mistake("Off by one count", hint), between(y + 1, rates, uniforms)
        top = between(y, rates, 1)
        yield Mistake("Off by one count", hint), top + right - between(y, rates, 0)
        hint = "That is uniform too, but the statement asks for a value that rises with uniforms."
        yield Mistake("Interval reversed", hint), between(y, rates, 1 - uniforms)
        hint = "The intervals of different counts must not overlap. Yours all start at 0."
        yield Mistake("Intervals overlap", hint), uniforms * top
        hint = "A mixture of Poissons is wider than one Poisson. Average probabilities, not rates."
        yield Mistake("Rates averaged", hint), between(y, rates.mean(0, keepdims=True), uniforms)
        yield mistakes.SUM_OVER_SAMPLES, samples * right

    hint = "For y = 0 and S = 1, your result must lie between 0 and exp(-rate). Does it?"
    compare(answer, (rates, y, uniforms), right, suspects, hint)
