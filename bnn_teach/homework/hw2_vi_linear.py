"""Checks for homework 2: variational inference for linear regression."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import autograd.numpy as anp
import numpy as np
from numpy.random import Generator

from bnn_teach.homework import mistakes, oracles
from bnn_teach.homework.calling import Answer, call
from bnn_teach.homework.checking import check, close, compare, differentiable, validate
from bnn_teach.homework.mistakes import CheckFailed, Mistake, Suspects
from bnn_teach.homework.oracles import Array, expectation, log_normal, normal_average
from bnn_teach.homework.problems import Regression, random_covariance, random_sd

SPREAD_IGNORED = Mistake(
    "Spread of q ignored",
    "You have put q's mean in place of w. The expectation of a curved function is not the "
    "function of the expectation: a wider q must change the result.",
)


@check((7, 3), (12, 2), (4, 5))
def check_expected_log_likelihood(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """E_q log p(y | w), against cubature. Each size is (N, D)."""
    model = Regression.draw(rng, points, dims)
    mean, covariance = rng.normal(size=dims), random_covariance(rng, dims)
    right = expectation(model.log_likelihood, mean, covariance)

    def suspects() -> Suspects:
        yield SPREAD_IGNORED, model.log_likelihood(mean)
        diagonal = np.diag(np.diag(covariance))
        yield mistakes.CORRELATIONS_IGNORED, expectation(model.log_likelihood, mean, diagonal)
        mistake, misread = next(model.misread())
        yield mistake, expectation(misread.log_likelihood, mean, covariance)
        yield mistakes.MEAN_FOR_SUM, right / points
        for constant in (log_normal(0, 0, model.noise_sd), log_normal(0, 0, 1)):
            yield mistakes.CONSTANTS_MISSING, right - points * constant
            yield mistakes.CONSTANTS_MISSING, right - (points - 1) * constant

    arguments = (mean, covariance, model.design, model.y, model.noise_sd)
    hint = "For one point, write E[(y - f)^2] in terms of the mean and the variance of f."
    compare(answer, arguments, right, suspects, hint)
    differentiable(answer, arguments, 0, 1)


@check((7, 3), (12, 2), (4, 5))
def check_elbo(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """The bound, against its definition by cubature. Each size is (N, D)."""
    model = Regression.draw(rng, points, dims)
    q = rng.normal(size=dims), random_covariance(rng, dims)

    def data_term(mean: Any, covariance: Any, design: Array, y: Array, noise_sd: float) -> Any:
        offsets = anp.linalg.cholesky(dims * covariance).T
        weights = mean + anp.concatenate([offsets, -offsets])
        return anp.sum(log_normal(y, weights @ design.T, noise_sd)) / len(weights)

    fit = data_term(*q, model.design, model.y, model.noise_sd)
    prior = np.zeros(dims), model.prior_sd**2 * np.eye(dims)
    kl = oracles.kl(q, prior)

    def suspects() -> Suspects:
        yield mistakes.KL_REVERSED, fit - oracles.kl(prior, q)
        yield mistakes.KL_ADDED, fit + kl
        yield mistakes.ENTROPY_MISSING, fit + expectation(model.log_prior, *q)
        misread = prior[0], model.prior_sd * np.eye(dims)
        yield mistakes.sd_for_variance("prior_sd"), fit - oracles.kl(q, misread)
        diagonal = q[0], np.diag(np.diag(q[1]))
        hint = "The entropy of q depends on its whole covariance, not only on the diagonal."
        yield mistakes.CORRELATIONS_IGNORED._replace(hint=hint), fit - oracles.kl(diagonal, prior)
        for missing in (dims, dims - 1):
            yield mistakes.KL_OFFSET, fit - kl - missing / 2

    arguments = (data_term, *q, *model.arguments)
    hint = "Test your KL divergence alone: it is 0 when q is the prior, and positive otherwise."
    compare(answer, arguments, fit - kl, suspects, hint)
    differentiable(answer, arguments, 1, 2)


@check((7, 3), (12, 2), (4, 5))
def check_best_gaussian(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """The Gaussian that maximises the bound. Each size is (N, D)."""
    model = Regression.draw(rng, points, dims)
    mean, covariance, _ = model.solve()

    def suspects() -> Suspects:
        for mistake, other in model.mistaken():
            yield mistake, other.solve()
        yield mistakes.PRECISION_RETURNED, (None, np.linalg.inv(covariance))

    hint = "At the maximum, autograd's gradient of your elbo is zero in both arguments. Is it?"
    parts = ("mean", "covariance")
    compare(answer, model.arguments, (mean, covariance), suspects, hint, parts=parts)


def _best_variances(model: Regression) -> Array:
    """Search the bound one variance at a time; under a diagonal q its terms do not interact."""

    def search(axis: Array) -> float:
        def bound(log_sd: float) -> float:
            step = np.exp(log_sd) * axis
            return (model.log_joint(step) + model.log_joint(-step)) / 2 + log_sd

        return np.exp(2 * oracles.argmax(bound, -9, 5))

    return np.array([search(axis) for axis in np.eye(model.design.shape[1])])


@check((7, 3), (12, 2), (4, 5))
def check_best_mean_field(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """The mean-field Gaussian that maximises the bound, by search. Each size is (N, D)."""
    model = Regression.draw(rng, points, dims)
    mean, covariance, _ = model.solve()
    variance = _best_variances(model)

    def suspects() -> Suspects:
        hint = (
            "These are the posterior's marginal variances, which minimise KL(posterior || q). "
            "The bound minimises KL(q || posterior): differentiate it, and see what differs."
        )
        yield mistakes.KL_REVERSED._replace(hint=hint), (None, np.diag(covariance))
        yield mistakes.sd_returned("each weight"), (None, np.sqrt(variance))
        yield mistakes.PRECISION_RETURNED, (None, 1 / variance)
        for mistake, other in model.mistaken():
            yield mistake, (other.solve()[0], _best_variances(other))
        alone = [replace(model, design=x[:, None]).solve()[0][0] for x in model.design.T]
        hint = "q is a product, but each best mean depends on the others: solve for all together."
        yield Mistake("Weights fitted one at a time", hint), (alone, None)

    hint = "Put a diagonal covariance into the bound, and differentiate in one variance."
    compare(answer, model.arguments, (mean, variance), suspects, hint, parts=("mean", "variance"))


@check((7, 3), (12, 4), (9, 2))
def check_tight_design(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """Any design with the same evidence and no mean-field gap passes. Each size is (N, D)."""
    model = Regression.draw(rng, points, dims)
    design = validate(call(answer, model.design), model.design.shape)
    if not close(design @ design.T, model.design @ model.design.T):
        raise CheckFailed(
            "The model has changed",
            "Your design gives the outputs another prior, so it has another evidence. Scaling, "
            "centring and QR all do that. Which maps of w leave N(0, prior_sd^2 I) as it is?",
        )
    covariance = replace(model, design=design).solve()[1]
    sd = np.sqrt(np.diag(covariance))
    if not np.allclose(covariance / np.outer(sd, sd), np.eye(dims), atol=1e-5):
        raise CheckFailed(
            "The bound is not tight",
            "The model is the same, but its weights are still correlated in the posterior, so "
            "no mean-field q can equal it. Which matrix has to be diagonal? If you use a "
            "factorisation, see whether its vectors are rows or columns.",
        )


# For each question, a digest of its answer and a hint. Reading this does not give the key.
_QUESTIONS = {
    "mean-field memory": (
        "da340f39f2a4",
        "Count the numbers that define q. The data are not counted.",
    ),
    "mean-field step": ("57e5270809bc", "A step sees B rows, and need not form any D x D matrix."),
    "full memory": ("5912dba42f02", "How many entries has a triangular D x D matrix?"),
    "full step": (
        "73a376260734",
        "For each row x, how much work is L' x? And the KL, for a triangular L?",
    ),
    "exact memory": ("", "Which sums over the rows does the posterior need? They can be streamed."),
    "exact time": ("", "There are two stages: one pass over the data, then a linear solve."),
}
_ORDERS = ("1", "D", "D^2", "D^3", "B D", "B D^2", "N D", "N D^2", "N D^2 + D^3", "N^2", "N^3")


def _plain(order: object) -> str:
    return "".join(str(order).upper().split())


def _digest(question: str, order: object) -> str:
    return hashlib.sha256(f"{question}: {_plain(order)}".encode()).hexdigest()[:12]


def check_costs(answer: Answer, *, key: Mapping[str, str] | None = None) -> None:
    """Mark the four questions on SGD; or, given a `key`, the questions that it answers."""
    digests = {question: digest for question, (digest, _) in _QUESTIONS.items() if digest}
    if key is not None:
        if not key or not set(key) <= set(_QUESTIONS):
            raise ValueError(f"key must answer some of these questions: {list(_QUESTIONS)}.")
        digests = {question: _digest(question, order) for question, order in key.items()}

    @check(())
    def costs(answer: Answer, rng: Generator) -> None:
        choices = call(answer)
        if not isinstance(choices, Mapping) or set(choices) != set(_QUESTIONS):
            raise CheckFailed("Wrong shape", f"Return a dict with the keys {list(_QUESTIONS)}.")
        for question, choice in choices.items():
            if _plain(choice) not in map(_plain, _ORDERS):
                raise CheckFailed("Not an option", f"For {question!r}, choose from {_ORDERS}.")
        for question, digest in digests.items():
            if _digest(question, choices[question]) != digest:
                raise CheckFailed(f"Wrong cost: {question}", _QUESTIONS[question][1])

    costs(answer)


@check((3,), (1,), (6,))
def check_laplace_kl(answer: Answer, rng: Generator, dims: int) -> None:
    """KL(q || Laplace prior), against quadrature. Each size is (D,)."""
    sd, scale = random_sd(rng, dims), random_sd(rng)
    mean = sd * rng.uniform(0.3, 2.0, dims) * (-1) ** np.arange(1, dims + 1)

    def log_prior(w: Array) -> Array:
        return -np.abs(w) / scale - np.log(2 * scale)

    def log_q(sd: Array) -> float:
        return normal_average(lambda w: log_normal(w, mean, sd), mean, sd).sum()

    cross = -normal_average(log_prior, mean, sd).sum()
    right = log_q(sd) + cross

    def suspects() -> Suspects:
        yield SPREAD_IGNORED, log_q(sd) - log_prior(mean).sum()
        yield mistakes.ENTROPY_MISSING, cross
        yield mistakes.MEAN_FOR_SUM, right / dims
        hint = "Does your Laplace density integrate to 1, and is its constant there D times?"
        for constant in (dims * np.log(2 * scale), (dims - 1) * np.log(2 * scale)):
            yield mistakes.CONSTANTS_MISSING._replace(hint=hint), right - constant
        yield mistakes.CONSTANTS_MISSING._replace(hint=hint), right - dims * np.log(2)
        misread = log_q(sd**0.5) - normal_average(log_prior, mean, sd**0.5).sum()
        yield mistakes.sd_for_variance("sd"), misread

    hint = "Test your E|w| alone: it is near |mean| for a tiny sd, and 0.798 sd for a zero mean."
    compare(answer, (mean, sd, scale), right, suspects, hint)


@check((7, 3), (12, 2), (4, 5))
def check_poisson_term(answer: Answer, rng: Generator, points: int, dims: int) -> None:
    """E_q log p(counts | w), against quadrature for each point. Each size is (N, D)."""
    design = rng.uniform(-1, 1, (points, dims)) / np.sqrt(dims)
    mean, covariance = rng.normal(size=dims), random_covariance(rng, dims)
    counts = rng.poisson(3.0, points) + 2.0 * (np.arange(points) == 0)
    log_factorials = sum(math.lgamma(count + 1) for count in counts)

    def spread(covariance: Array) -> Array:
        return expectation(lambda w: (design @ (w - mean)) ** 2, mean, covariance)

    def term(variance: Any) -> float:
        each = normal_average(lambda f: counts * f - np.exp(f), design @ mean, np.sqrt(variance))
        return each.sum() - log_factorials

    variance = spread(covariance)
    right = term(variance)

    def suspects() -> Suspects:
        yield SPREAD_IGNORED, term(1e-14)
        yield mistakes.CORRELATIONS_IGNORED, term(spread(np.diag(np.diag(covariance))))
        hint = "The Poisson probability has a factorial. Keep it, or this is not a bound on p(D)."
        yield mistakes.CONSTANTS_MISSING._replace(hint=hint), right + log_factorials
        yield mistakes.MEAN_FOR_SUM, right / points
        hint = "In E exp(f), the spread of f enters wrongly. Complete the square once more."
        for wrong in (2 * variance, np.sqrt(variance)):
            yield Mistake("Wrong mean of exp(f)", hint), term(wrong)

    hint = "Each f_n is Gaussian under q. You need its mean, and the mean of exp(f_n)."
    compare(answer, (mean, covariance, design, counts), right, suspects, hint)
