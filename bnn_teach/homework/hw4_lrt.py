"""Checks for homework 4: a Bayesian neural network with the local reparameterisation trick."""

import itertools
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.extend import Box
from autograd.misc.optimizers import adam
from numpy.random import Generator

from bnn_teach.homework import mistakes
from bnn_teach.homework.calling import Answer, call
from bnn_teach.homework.checking import check, close, compare, differentiable, validate
from bnn_teach.homework.mistakes import CheckFailed, Mistake, Suspects
from bnn_teach.homework.oracles import Array, expectation, log_normal, normal_average
from bnn_teach.homework.problems import random_mean_field, random_sd

ROOT_MISSING = Mistake(
    "Variance and sd confused", "Standard normal noise is scaled by an sd, not by a variance."
)


@check((3, 2), (2, 5), (1, 1))
def check_kl(answer: Answer, rng: Generator, rows: int, columns: int) -> None:
    """KL(q || prior) for a layer, against quadrature. Each size is the weights' shape."""
    mean, log_variance = random_mean_field(rng, (rows, columns))
    prior_mean, prior_sd = rng.normal(size=mean.shape), random_sd(rng)
    q, prior = (mean, np.exp(log_variance / 2)), (prior_mean, prior_sd)

    def kl(q: Any, p: Any) -> float:
        return normal_average(lambda w: log_normal(w, *q) - log_normal(w, *p), *q).sum()

    right = kl(q, prior)

    def suspects() -> Suspects:
        yield mistakes.KL_REVERSED, kl(prior, q)
        yield mistakes.MEAN_FOR_SUM, right / mean.size
        yield mistakes.sd_for_variance("prior_sd"), kl(q, (prior_mean, prior_sd**0.5))
        yield mistakes.LOG_VARIANCE_AS_LOG_SD, kl((mean, np.exp(log_variance)), prior)
        hint = "Moving the prior's mean onto q's should lower the KL. In your answer it does not."
        yield Mistake("Prior mean ignored", hint), kl(q, (0.0, prior_sd))
        yield mistakes.KL_OFFSET, right + mean.size / 2

    arguments = (mean, log_variance, prior_mean, prior_sd)
    hint = "The KL divergence is 0 when q is the prior, and positive otherwise. Is yours?"
    compare(answer, arguments, right, suspects, hint)
    differentiable(answer, arguments, 0, 1)


@check((5, 3, 2), (4, 1, 3), (2, 4, 1))
def check_lrt_layer(answer: Answer, rng: Generator, points: int, fan_in: int, units: int) -> None:
    """Against the moments of a layer with sampled weights. Each size is (N, inputs, outputs)."""
    inputs = rng.normal(size=(points, fan_in))
    # Positive inputs first: a missing square then gives numbers to diagnose, and not NaN.
    for each in (np.abs(inputs), inputs):
        _try_lrt_layer(answer, rng, each, units)


def _try_lrt_layer(answer: Answer, rng: Generator, inputs: Array, units: int) -> None:
    mean, log_variance = random_mean_field(rng, (inputs.shape[1] + 1, units))
    noise, variance = rng.normal(size=(len(inputs), units)), np.exp(log_variance)
    padded = np.column_stack([inputs, np.ones(len(inputs))])

    def spread(padded: Array, variance: Array) -> Array:
        zero = np.zeros(len(variance))
        each = [expectation(lambda w: (padded @ w) ** 2, zero, np.diag(v)) for v in variance.T]
        return np.sqrt(np.column_stack(each))

    centre, sd = padded @ mean, spread(padded, variance)

    def suspects() -> Suspects:
        yield mistakes.INPUT_NOT_SQUARED, centre + np.sqrt(padded @ variance) * noise
        yield ROOT_MISSING, centre + sd**2 * noise
        for wrong in (variance**2, variance**0.5):
            yield mistakes.LOG_VARIANCE_AS_LOG_SD, centre + spread(padded, wrong) * noise
        yield mistakes.SDS_ADDED, centre + padded @ np.sqrt(variance) * noise
        hint = "The last row is the bias. It is a random weight too, whose input is always 1."
        bare = spread(inputs, variance[:-1]) * noise
        first = np.roll(padded, 1, axis=1)
        for wrong in (centre, centre - mean[-1]):
            yield Mistake("Bias mishandled", hint), wrong + bare
        yield Mistake("Bias mishandled", hint), first @ mean + spread(first, variance) * noise
        hint = "Each data point has its own row of noise. You have used one row for all."
        yield Mistake("Noise shared between points", hint), centre + sd * noise[0]

    arguments = (inputs, mean, log_variance, noise)
    hint = "With zero noise you should get the pre-activations' mean; with ones, mean plus sd."
    compare(answer, arguments, centre + sd * noise, suspects, hint)
    differentiable(answer, arguments, 0, 1, 2)


@check((3, 4, 20), (2, 5, 12), (1, 6, 6))
def check_minibatch_elbo(
    answer: Answer, rng: Generator, samples: int, batch_size: int, points: int
) -> None:
    """The bound as estimated from one batch. Each size is (S, B, N)."""
    outputs, y = rng.normal(size=(samples, batch_size)), rng.normal(size=batch_size)
    kl, noise_sd = rng.uniform(5, 15), random_sd(rng)
    terms = log_normal(y, outputs, noise_sd)
    fit, ratio = points * terms.mean(), points / batch_size

    def suspects() -> Suspects:
        yield mistakes.N_OVER_B_MISSING, fit / ratio - kl
        yield mistakes.N_FOR_N_OVER_B, fit * batch_size - kl
        for wrong in (fit - kl * ratio, fit - kl / ratio, (fit - kl) / ratio):
            yield mistakes.PRIOR_RESCALED, wrong
        for wrong in (fit / points, fit / batch_size):
            yield mistakes.MEAN_FOR_SUM, wrong - kl
        yield mistakes.KL_ADDED, fit + kl
        misread = points * log_normal(y, outputs, noise_sd**0.5).mean()
        yield mistakes.sd_for_variance("noise_sd"), misread - kl
        yield mistakes.CONSTANTS_MISSING, fit - points * log_normal(0, 0, noise_sd) - kl
        yield mistakes.SUM_OVER_SAMPLES, fit * samples - kl
        hint = "The bound is the mean of the log likelihood, and not the log of its mean."
        yield Mistake("Log of a mean", hint), points * np.log(np.exp(terms).mean(0)).mean() - kl

    arguments = (outputs, y, kl, points, noise_sd)
    hint = "Start from S = 1 and B = N, where the estimate is the log likelihood less the KL."
    compare(answer, arguments, fit - kl, suspects, hint)
    differentiable(answer, arguments, 0, 2)


@check((8, 4, 40))
def check_train(answer: Answer, rng: Generator, points: int, batch_size: int, steps: int) -> None:
    """Watch a training loop, then replay it. Each size is (N, B, steps), with steps * B >= 20 N."""
    x, start = rng.normal(size=(points, 2)), rng.normal(size=2)
    y, learning_rate = x @ (start + [3.0, -3.0]), rng.uniform(0.03, 0.06)
    batches: list[Array] = []
    draws: list[float] = []

    def objective(parameters: Any, rows: Array) -> Any:
        return -anp.sum((y[rows] - anp.dot(x[rows], parameters)) ** 2)

    def elbo_estimate(parameters: Any, x_batch: Array, y_batch: Array, rng: Generator) -> Any:
        if np.shape(x_batch) != (batch_size, 2) or np.shape(y_batch) != (batch_size,):
            raise CheckFailed(
                "Wrong batch size",
                f"Each batch must have batch_size = {batch_size} rows. elbo_estimate was given "
                f"shapes {np.shape(x_batch)} and {np.shape(y_batch)}.",
            )
        rows = np.argmin(np.abs(np.subtract.outer(y_batch, y)), axis=1)
        if not close(x_batch, x[rows]):
            raise CheckFailed(
                "Inputs and targets unpaired", "Use the same row numbers for x and for y."
            )
        if isinstance(parameters, Box):  # a call only to watch the objective is not a step
            batches.append(rows)
            draws.append(rng.normal())
        return objective(parameters, rows)

    def replay(sign: int) -> Array:
        def gradient(parameters: Array, step: int) -> Array:
            return -sign * grad(objective)(parameters, batches[step])

        return adam(gradient, start, num_iters=steps, step_size=learning_rate)

    arguments = (elbo_estimate, start, x, y, batch_size, steps, learning_rate, rng)
    result = validate(call(answer, *arguments), start.shape)
    if len(batches) != steps:
        raise CheckFailed(
            "Wrong number of steps",
            f"{steps} steps need as many gradients of elbo_estimate. You took {len(batches)}.",
        )
    if len(np.unique(np.concatenate(batches))) < points:
        raise CheckFailed(
            "Batches do not cover the data",
            "Some rows were never used. Draw a new batch from all the rows at every step.",
        )
    if len(set(draws)) == 1:
        raise mistakes.NOISE_FROZEN.failure()
    # Loose enough for any of the usual ways to write Adam's epsilon and bias correction.
    if not np.allclose(result, replay(1), atol=1e-2):
        if np.allclose(result, replay(-1), atol=1e-2):
            raise mistakes.DESCENT.failure()
        raise CheckFailed(
            "Not Adam's result",
            "Your batches are right, but Adam ends elsewhere on them. Did you pass it the "
            "learning rate, and return what it gave back?",
        )


@check((5, 3), (4, 4), (2, 6))
def check_split_uncertainty(answer: Answer, rng: Generator, samples: int, points: int) -> None:
    """Three sds of a mixture of Gaussians, by quadrature. Each size is (S, N)."""
    means, noise_sds = rng.normal(1, 2, (samples, points)), random_sd(rng, (samples, points))

    def sd(means: Array, sds: Any) -> Array:
        centre = normal_average(lambda y: y, means, sds).mean(axis=0)
        return np.sqrt(normal_average(lambda y: (y - centre) ** 2, means, sds).mean(axis=0))

    epistemic, aleatoric, total = means.std(axis=0), sd(0 * means, noise_sds), sd(means, noise_sds)

    def suspects() -> Suspects:
        yield mistakes.variance_returned("a part"), (epistemic**2, aleatoric**2, total**2)
        yield mistakes.SDS_ADDED, (None, None, epistemic + aleatoric)
        hint = "The law of total variance averages variances. You have averaged sds."
        yield Mistake("Sds averaged", hint), (None, noise_sds.mean(axis=0), None)
        hint = "The epistemic part is the variance of the means. The aleatoric part is the noise."
        yield Mistake("Parts swapped", hint), (aleatoric, epistemic, None)
        hint = "Axis 0 holds the sampled networks. You have compared the points with each other."
        yield Mistake("Wrong axis", hint), (means.std(axis=1), None, None)
        hint = "The mixture has exactly S parts, each of weight 1/S. There is no S - 1 here."
        yield Mistake("Divided by S - 1", hint), (means.std(axis=0, ddof=1), None, None)

    hint = "Var y = Var E[y | w] + E Var[y | w]. Which term would more data remove?"
    parts = ("epistemic_sd", "aleatoric_sd", "total_sd")
    compare(answer, (means, noise_sds), (epistemic, aleatoric, total), suspects, hint, parts=parts)


@check((5, 3, 2), (4, 1, 3), (2, 4, 1))
def check_dropconnect_layer(
    answer: Answer, rng: Generator, points: int, fan_in: int, units: int
) -> None:
    """Against the moments over every mask. Each size is (N, inputs, outputs), inputs few."""
    inputs, weights = rng.normal(size=(points, fan_in)), rng.normal(size=(fan_in, units))
    for each in ((np.abs(inputs), np.abs(weights)), (inputs, weights)):
        _try_dropconnect_layer(answer, rng, *each)


def _try_dropconnect_layer(answer: Answer, rng: Generator, inputs: Array, weights: Array) -> None:
    keep, noise = rng.uniform(0.6, 0.9), rng.normal(size=(len(inputs), weights.shape[1]))
    masks = np.array(list(itertools.product([0, 1], repeat=len(weights))))
    chance = np.prod(np.where(masks, keep, 1 - keep), axis=1)

    def moments(inputs: Array, weights: Array) -> tuple[Array, Array]:
        outcomes = inputs @ (masks[:, :, None] * weights)
        mean = np.average(outcomes, axis=0, weights=chance)
        return mean, np.sqrt(np.average((outcomes - mean) ** 2, axis=0, weights=chance))

    mean, sd = moments(inputs, weights)

    def suspects() -> Suspects:
        yield mistakes.INPUT_NOT_SQUARED, mean + moments(np.sqrt(inputs), weights)[1] * noise
        hint = "A weight is its value times a Bernoulli variable. How does that scale a variance?"
        yield Mistake("Weight not squared", hint), mean + moments(inputs, weights**0.5)[1] * noise
        yield ROOT_MISSING, mean + sd**2 * noise
        hint = (
            "A weight is sometimes zero, so its mean is less than its value. Nothing rescales it."
        )
        for wrong in (mean / keep + sd * noise, (mean + sd * noise) / keep):
            yield Mistake("Mean ignores the dropping", hint), wrong
        yield mistakes.SECOND_MOMENT, mean + sd / np.sqrt(1 - keep) * noise

    hint = "Find the mean and variance of one weight, then proceed as in exercise 2."
    compare(answer, (inputs, weights, keep, noise), mean + sd * noise, suspects, hint)


@check((4,), (1,), (7,))
def check_relu_moments(answer: Answer, rng: Generator, units: int) -> None:
    """The mean and variance of max(z, 0), against quadrature. Each size is (units,)."""
    sd = random_sd(rng, units)
    mean = sd * rng.uniform(0.2, 2, units) * (-1) ** np.arange(units)

    def moments(sd: Array) -> tuple[Array, Array]:
        first = normal_average(lambda z: np.maximum(z, 0), mean, sd)
        return first, normal_average(lambda z: (np.maximum(z, 0) - first) ** 2, mean, sd)

    first, variance = moments(sd)

    def suspects() -> Suspects:
        hint = (
            "The mean of relu(z) is not relu of the mean: even for a mean below 0, z may be above."
        )
        yield Mistake("Spread of z ignored", hint), (np.maximum(mean, 0), None)
        yield mistakes.SECOND_MOMENT, (None, variance + first**2)
        yield mistakes.sd_returned("relu(z)"), (None, np.sqrt(variance))
        yield mistakes.sd_for_variance("sd"), moments(np.sqrt(sd))
        hint = "This is the mean given that z > 0. A negative z is not thrown away: it counts as 0."
        positive = normal_average(lambda z: z > 0, mean, sd)
        yield Mistake("Conditioned on z > 0", hint), (first / positive, None)

    hint = "Test the limits: far above 0, relu changes nothing; far below, it gives exactly 0."
    compare(answer, (mean, sd), (first, variance), suspects, hint, parts=("mean", "variance"))
