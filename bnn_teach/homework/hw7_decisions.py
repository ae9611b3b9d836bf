"""Checks for homework 7: other models and methods, and decisions made with their predictions."""

import itertools
from collections.abc import Callable
from functools import cache
from typing import Any

import autograd.numpy as anp
import numpy as np
from numpy.random import Generator

from bnn_teach.homework import mistakes
from bnn_teach.homework.calling import Answer
from bnn_teach.homework.checking import NOT_FINITE, UNDERFLOW, check, compare, differentiable
from bnn_teach.homework.mistakes import Mistake, Suspects
from bnn_teach.homework.oracles import Array, derivative, kl, log_normal, nodes, normalised
from bnn_teach.homework.problems import random_sd

BITS = Mistake("Bits for nats", "Use the natural logarithm, as everywhere in the course.")


def _log_above(y: Array, mean: Array, sd: float) -> Array:
    """log P(mean + sd * epsilon > y), by quadrature."""
    values, widths = nodes(y, np.maximum(y, mean) + 10 * sd)
    return np.log(np.sum(widths * np.exp(log_normal(values, mean, sd)), axis=0))


@check((7, 3), (4, 0), (2, 2))
def check_censored_log_likelihood(answer: Answer, rng: Generator, points: int, cut: int) -> None:
    """Against quadrature of the noise's density. Each size is (N, censored points)."""
    outputs, noise_sd = rng.normal(size=points), random_sd(rng)
    y, censored = outputs + noise_sd * rng.normal(size=points), rng.permutation(points) < cut

    def total(outputs: Array, sd: float = noise_sd) -> float:
        return np.where(censored, _log_above(y, outputs, sd), log_normal(y, outputs, sd)).sum()

    right, density = total(outputs), log_normal(y, outputs, noise_sd)

    def suspects() -> Suspects:
        hint = "A censored y is a lower limit for the value. You have used it as the value itself."
        yield Mistake("Censoring ignored", hint), density.sum()
        hint = "A censored point still says that the value was large. It needs a term of its own."
        yield Mistake("Censored points dropped", hint), density[~censored].sum()
        hint = "The value is above the limit, so a larger output must make the point more probable."
        yield Mistake("Wrong tail", hint), total(2 * y - outputs)
        hint = "A censored point has a probability and no density. Each point has just one term."
        yield Mistake("Both terms used", hint), right + density[censored].sum()
        hint = "A density is divided by noise_sd when y is standardised. A probability is not."
        for count in (points - cut, -cut):
            yield Mistake("Scale factor misplaced", hint), right + count * np.log(noise_sd)
        yield mistakes.sd_for_variance("noise_sd"), total(outputs, noise_sd**0.5)
        for sd in (1, noise_sd):
            yield mistakes.CONSTANTS_MISSING, right - (points - cut) * log_normal(0, 0, sd)
        yield mistakes.MEAN_FOR_SUM, right / points

    hint = "A censored point whose output equals its limit must add log(1/2). Does yours?"
    compare(answer, (outputs, y, censored, noise_sd), right, suspects, hint)
    differentiable(answer, (outputs, y, censored, noise_sd), 0, 3)
    far = np.where(censored, y - 12 * noise_sd, outputs)
    hint = "An output is 12 sds below its limit here, and 1 - cdf rounds to 0. Use norm.logcdf."
    underflow = UNDERFLOW._replace(hint=hint)
    compare(answer, (far, y, censored, noise_sd), total(far), hint=hint, not_finite=underflow)


@check((5, 3, 2), (2, 4, 1), (9, 2, 3))
def check_gp_posterior(answer: Answer, rng: Generator, points: int, new: int, dims: int) -> None:
    """Against the posterior of a linear model with the same kernel. Each size is (N, M, D)."""
    x, new_x = rng.normal(size=(points, dims)), rng.normal(size=(new, dims))
    y, noise_sds = rng.normal(size=points), rng.uniform(0.3, 0.8, points)
    frequencies, phases = rng.normal(0, 1.5, (dims, 7)), rng.uniform(0, 6, 7)

    def features(x: Array) -> Array:
        return 0.7 * np.cos(x @ frequencies + phases)

    def kernel(first: Array, second: Array) -> Array:
        return features(first) @ features(second).T

    seen, asked = features(x), features(new_x)

    def posterior(sds: Any) -> tuple[Array, Array]:
        mean, covariance, _ = normalised(
            lambda w: log_normal(y, seen @ w, sds).sum() - w @ w / 2, len(phases)
        )
        return asked @ mean, asked @ covariance @ asked.T

    mean, covariance = posterior(noise_sds)

    def suspects() -> Suspects:
        yield mistakes.sd_for_variance("Each of noise_sds"), posterior(noise_sds**0.5)
        hint = "Your mean passes through every point. The covariance of y is more than that of f."
        yield Mistake("Noise missing", hint), (asked @ np.linalg.pinv(seen) @ y, None)
        hint = "Each point has its own noise sd. You have used one value for all."
        for sd in (noise_sds[0], noise_sds.mean(), np.mean(noise_sds**2) ** 0.5):
            yield Mistake("One noise sd for all", hint), posterior(sd)
        hint = "The noise is independent, so it adds to the diagonal alone. See np.diag."
        for added in (noise_sds**2, noise_sds[:, None] ** 2):
            wrong = kernel(new_x, x) @ np.linalg.pinv(kernel(x, x) + added) @ y
            yield Mistake("Noise added to every entry", hint), (wrong, None)
        prior = kernel(new_x, new_x)
        hint = "The posterior's covariance is the prior's, less the part that the data explain."
        for wrong in (prior, 2 * prior - covariance, prior - covariance):
            yield Mistake("Covariance not reduced", hint), (None, wrong)
        hint = "Return the whole (M, M) matrix. The values at nearby inputs are correlated."
        for wrong in (np.diag(covariance), np.diag(np.diag(covariance))):
            yield Mistake("Correlations ignored", hint), (None, wrong)

    arguments = (kernel, x, y, noise_sds, new_x)
    hint = "Try N = M = 1 by hand. With a very large noise sd you must get the prior back."
    compare(answer, arguments, (mean, covariance), suspects, hint, parts=("mean", "covariance"))


@check((3, 4, 20), (1, 2, 9), (2, 5, 5))
def check_sgld_step(
    answer: Answer, rng: Generator, dims: int, batch_size: int, points: int
) -> None:
    """Against finite differences of each term. Each size is (P, B, N)."""
    x, y = rng.normal(size=(batch_size, dims)), rng.normal(size=batch_size)
    weights, noise = rng.normal(size=(2, dims))
    (prior_sd, temperature), step = random_sd(rng, 2), rng.uniform(0.05, 0.2)

    def log_likelihood(weights: Any, x: Array, y: Array) -> Any:
        return anp.sum(log_normal(y, anp.sin(anp.dot(x, weights)), 0.8))

    def pull(sd: float) -> Array:
        return derivative(lambda w: log_normal(w, 0, sd).sum(), weights)

    # One point picked at random, times N, is unbiased; so is the mean of B such estimates.
    data = points * derivative(lambda w: log_likelihood(w, x, y) / batch_size, weights)
    prior, ratio, usual = pull(prior_sd), points / batch_size, (step * temperature) ** 0.5

    def moved(slope: Array = data + prior, sd: float = usual) -> Array:
        return weights + step * slope / 2 + sd * noise

    def suspects() -> Suspects:
        yield mistakes.N_OVER_B_MISSING, moved(data / ratio + prior)
        yield mistakes.N_FOR_N_OVER_B, moved(data * batch_size + prior)
        yield mistakes.PRIOR_RESCALED, moved(data + prior * ratio)
        yield mistakes.PRIOR_MISSING, moved(data)
        yield mistakes.sd_for_variance("prior_sd"), moved(data + pull(prior_sd**0.5))
        yield mistakes.DESCENT, moved(-data - prior)
        hint = "The prior's gradient must point towards its mean, which is zero."
        yield Mistake("Prior has the wrong sign", hint), moved(data - prior)
        hint = (
            "The gradient is multiplied by half the step size. Without it, T is in effect halved."
        )
        for sd in (usual, usual * 2**0.5):
            yield Mistake("Half missing", hint), moved(2 * (data + prior), sd)
        hint = "The random part has the variance step_size * temperature. Scale the draw by its sd."
        for sd in (usual**2, step**0.5 * temperature, step * temperature**0.5):
            yield Mistake("Variance and sd confused", hint), moved(sd=sd)
        hint = "In this form of the step, the temperature scales the random part, and only that."
        for slope in (data + prior, (data + prior) / temperature, data / temperature + prior):
            yield Mistake("Temperature misplaced", hint), moved(slope, step**0.5)

    arguments = (log_likelihood, weights, x, y, points, prior_sd, step, temperature, noise)
    hint = "With T = 0 and B = N, this is gradient ascent on the log joint, with half the step."
    compare(answer, arguments, moved(), suspects, hint)


def _information(table: Array) -> float:
    """The KL divergence from a joint table of probabilities to the product of its marginals."""
    rows, columns = table.sum(axis=1), table.sum(axis=0)
    return sum(p * np.log(p / (rows[i] * columns[j])) for (i, j), p in np.ndenumerate(table) if p)


@check((4, 5, 3), (3, 2, 2), (2, 1, 4))
def check_mutual_information(
    answer: Answer, rng: Generator, samples: int, points: int, classes: int
) -> None:
    """Against the joint table of network and class. Each size is (S, N, C), with C >= 2."""
    probs = rng.dirichlet(np.ones(classes), (samples, points))

    def each(probs: Array) -> Array:
        return np.array([_information(probs[:, n] / samples) for n in range(points)])

    right = each(probs)

    def suspects() -> Suspects:
        total = np.array([_information(np.diag(p)) for p in probs.mean(axis=0)])
        hint = "This is the entropy of the prediction. It is large even if all the networks agree."
        yield Mistake("Total entropy returned", hint), total
        hint = "This is the aleatoric part: the entropy that is left once the network is known."
        yield Mistake("Aleatoric part returned", hint), total - right
        yield BITS, right / np.log(2)
        yield mistakes.SUM_OVER_SAMPLES, total - samples * (total - right)
        hint = "An entropy is a sum over the classes. Only the networks are averaged."
        yield Mistake("Mean over classes", hint), right / classes
        hint = "Both terms are the same in your answer. One averages before the log, and one after."
        yield Mistake("Same entropy twice", hint), 0 * right

    hint = "Networks that agree must give 0. Two that are sure of different classes give log 2."
    compare(answer, (probs,), right, suspects, hint)
    probs[0], probs[:, 0] = np.eye(classes)[0], np.eye(classes)[np.arange(samples) % 2]
    zeros = NOT_FINITE._replace(hint="A probability may be exactly 0. Then p log p counts as 0.")
    compare(answer, (probs,), each(probs), hint=hint, not_finite=zeros)


@check((3, 4), (1, 2), (4, 2))
def check_batch_information(answer: Answer, rng: Generator, points: int, rank: int) -> None:
    """Against the KL divergence that defines it. Each size is (B, rank of the covariance)."""
    features, noise_sd = rng.normal(0.5, 1, (points, rank)), random_sd(rng)

    def information(features: Array, sd: float = noise_sd) -> float:
        # The weights of a linear model and its targets, as a linear map of standard normal draws.
        size, dims = features.shape
        both = np.block([[np.eye(dims), np.zeros((dims, size))], [features, sd * np.eye(size)]])
        joint, is_weight = both @ both.T, np.arange(dims + size) < dims
        apart, zero = joint * np.equal.outer(is_weight, is_weight), np.zeros(dims + size)
        return kl((zero, joint), (zero, apart))

    right = information(features)

    def suspects() -> Suspects:
        hint = "This is the sum over single points. Information that two points share counts twice."
        yield Mistake("Correlations ignored", hint), sum(information(f[None]) for f in features)
        yield mistakes.sd_for_variance("noise_sd"), information(features, noise_sd**0.5)
        hint = "A Gaussian's entropy goes with the log of its sd, not of its variance."
        yield Mistake("Half missing", hint), 2 * right
        yield BITS, right / np.log(2)
        hint = "Subtract the entropy of all B noise terms. A covariance of zero must give 0."
        for left in (np.log(noise_sd), 0.5 - log_normal(0, 0, noise_sd)):
            for count in (points, points - 1):
                yield Mistake("Entropy of the noise missing", hint), right + count * left

    hint = "For B = 1 you must get the formula for one point; for a diagonal covariance, a sum."
    compare(answer, (features @ features.T, noise_sd), right, suspects, hint)


@check((3, 12, 3, 4), (2, 4, 3, 3), (1, 3, 4, 2))
def check_best_action(
    answer: Answer, rng: Generator, samples: int, points: int, classes: int, actions: int
) -> None:
    """By trying each action on each network and class. Each size is (S, N, C, A)."""
    probs = rng.dirichlet(np.full(classes, 0.6), (samples, points))
    loss = rng.uniform(3, 9, (actions, classes))
    loss[np.arange(actions), np.arange(actions) % classes] -= 3  # each action suits one class

    def cost(rule: Callable[[int, int, int], Any], loss: Array = loss) -> Array:
        """The expected loss at each point, when rule(network, point, class) gives the action."""
        total = np.zeros(points)
        for s, n, c in itertools.product(range(samples), range(points), range(classes)):
            total[n] += probs[s, n, c] / samples * loss[rule(s, n, c), c]
        return total

    def table(loss: Array) -> Array:
        return np.array([cost(lambda *_: 0, row[None]) for row in loss])

    costs = table(loss)
    chosen, least = costs.argmin(axis=0), costs.min(axis=0)
    informed = cost(lambda s, n, c: loss[:, c].argmin())

    def suspects() -> Suspects:
        hint = "The table holds losses, so the best action has the smallest expected value."
        yield Mistake("Loss maximised", hint), (costs.argmax(axis=0), None, None)
        hint = "You act as if the likeliest class were certain. A rare class may cost much more."
        likeliest = probs.mean(axis=0).argmax(axis=1)
        for wrong in (likeliest, loss.argmin(axis=0)[likeliest]):
            yield Mistake("Acted on the likeliest class", hint), (wrong, None, None)
        if actions == classes:
            hint = "Each row of loss is an action, and each column a class."
            yield Mistake("Loss transposed", hint), (table(loss.T).argmin(axis=0), None, None)
        hint = "One action must serve all the networks. Average over them before you choose."
        own = cost(lambda s, n, c: np.argmin(loss @ probs[s, n]))
        yield Mistake("Each network chooses", hint), (None, own, least - own)
        yield mistakes.SUM_OVER_SAMPLES, (None, samples * least, None)
        hint = "Once the class is known you take its best action, and still pay that action's loss."
        for wrong in (least, least - loss.min()):
            yield Mistake("Remaining loss ignored", hint), (None, None, wrong)
        hint = "This is the loss that remains when the class is known. How much less is it?"
        yield Mistake("Remaining loss returned", hint), (None, None, informed)

    hint = "If one class is certain, its best action is taken, and the test is worth 0."
    parts = ("actions", "expected_loss", "value")
    compare(answer, (probs, loss), (chosen, least, least - informed), suspects, hint, parts=parts)


_EDGES = np.linspace(0, 1, 1001)


@cache
def _grid_cdf(ones: int, zeros: int) -> Array:
    """The posterior's distribution function at _EDGES, by Bayes' rule with a flat prior."""
    chance = (_EDGES[1:] + _EDGES[:-1]) / 2
    total = np.cumsum(chance**ones * (1 - chance) ** zeros)
    return np.append(0, total / total[-1])


def _play(
    rewards: Array,
    uniforms: Array,
    *,
    draw: Callable[..., Any] = lambda u, ones, zeros: np.interp(u, _grid_cdf(ones, zeros), _EDGES),
    record: Callable[[int], tuple[int, int]] = lambda reward: (reward, 1 - reward),
    sees_all: bool = False,
) -> tuple[Array, float]:
    """The arms pulled, and the smallest lead by which one was chosen."""
    counts, arms, lead = np.zeros((rewards.shape[1], 2), dtype=int), [], np.inf
    for paid, row in zip(rewards, uniforms, strict=True):
        values = [draw(u, *seen) for u, seen in zip(row, counts.tolist(), strict=True)]
        arms.append(int(np.argmax(values)))
        lead = min(lead, max(values) - sorted([0, *values])[-2])
        for arm in range(len(paid)) if sees_all else arms[-1:]:
            counts[arm] += record(int(paid[arm]))
    return np.array(arms), lead


@check((40, 3), (25, 2), (6, 5))
def check_thompson(answer: Answer, rng: Generator, rounds: int, arms: int) -> None:
    """Replay the game with posteriors on a grid. Each size is (R, K), with R at most 200."""
    rewards, lead = (rng.random((rounds, arms)) < rng.uniform(0.3, 0.7, arms)).astype(int), 0.0
    # This start, with the large uniform below, tells a greedy rule from one shared uniform.
    rewards[:2, 0], rewards[2:3, 0] = 1, 0
    while lead < 2e-4:  # no choice may depend on the grid's error
        uniforms = rng.uniform(0.02, 0.98, (rounds, arms))
        uniforms[3:4, 0] = 0.97
        right, lead = _play(rewards, uniforms)

    def suspects() -> Suspects:
        def play(uniforms: Array = uniforms, **changes: Any) -> Array:
            return _play(rewards, uniforms, **changes)[0]

        hint = "You pull the arm with the best posterior mean. Draw from each posterior instead."
        yield Mistake("Greedy choice", hint), play(draw=lambda u, a, b: (a + 1) / (a + b + 2))
        hint = "Only the reward of the arm that you pull is seen. Update that arm alone."
        yield Mistake("Unseen rewards used", hint), play(sees_all=True)
        hint = "The arms' posteriors are independent, so each arm has a uniform of its own."
        yield Mistake("One uniform for all arms", hint), play(uniforms[:, [0] * arms])
        hint = "Your choices do not depend on the rewards. Update the counts after each round."
        yield Mistake("Posterior not updated", hint), uniforms.argmax(axis=1)
        hint = "A reward of 1 must move the arm's posterior up, and a reward of 0 down."
        yield Mistake("Counts swapped", hint), play(record=lambda r: (1 - r, r))
        hint = "The second parameter must grow by 1 for a reward of 0, and only then."
        yield Mistake("Zeros miscounted", hint), play(record=lambda r: (r, 0))
        yield Mistake("Zeros miscounted", hint), play(record=lambda r: (r, 1))

    hint = "In the first round every posterior is flat, so the largest uniform wins. Start there."
    compare(answer, (rewards, uniforms), right, suspects, hint)


@check((3, 6, 4), (1, 5, 2), (4, 2, 3))
def check_regret(answer: Answer, rng: Generator, runs: int, rounds: int, arms: int) -> None:
    """Against the best of all the rules that keep to one arm. Each size is (S, R, K)."""
    chances, pulled = rng.uniform(0.1, 0.9, (runs, arms)), rng.integers(arms, size=(runs, rounds))
    pulled[0, 0] = chances[0].argmin()
    pulls = np.eye(arms)[pulled]

    def behind(rounds: int) -> float:
        earned = np.einsum("srk,sk->s", pulls[:, :rounds], chances)
        return np.max([rounds * arm - earned for arm in chances.T], axis=0).mean()

    so_far = np.arange(1, rounds + 1)
    right = np.array([behind(count) for count in so_far.tolist()])

    def suspects() -> Suspects:
        hint = "Entry r is the total over the rounds up to r, so the curve can never fall."
        for wrong in (np.diff(right, prepend=0), right / so_far):
            yield Mistake("Not accumulated", hint), wrong
        hint = "The S runs estimate one expectation. More of them should not make it larger."
        yield Mistake("Sum over runs", hint), runs * right
        hint = "Each run has its own arms, and so its own best arm. Take the maximum in each row."
        best = chances.max(axis=1).mean()
        for wrong in (chances.max(), chances.mean(axis=0).max()):
            yield Mistake("One best arm for all runs", hint), right + so_far * (wrong - best)
        hint = "A wrong pull costs the difference between two chances, which may be very small."
        missed = pulled != chances.argmax(axis=1)[:, None]
        yield Mistake("Wrong pulls counted", hint), missed.cumsum(axis=1).mean(axis=0)
        hint = "Compare with the best arm. Even that one does not pay 1 in every round."
        yield Mistake("Compared with a sure reward", hint), right + so_far * (1 - best)

    hint = "A run that always pulls its best arm has a regret of 0 in every round."
    compare(answer, (chances, pulled), right, suspects, hint)


def _loss_in_turn(log_probs: Array) -> float:
    """The log loss of predicting each point in turn, with Bayes' rule after each."""
    posterior, loss = np.full(len(log_probs), 1 / len(log_probs)), 0.0
    for likelihood in np.exp(log_probs).T:
        predicted = posterior @ likelihood
        posterior, loss = posterior * likelihood / predicted, loss - np.log(predicted)
    return loss


@check((4, 3), (2, 6), (5, 1))
def check_joint_log_loss(answer: Answer, rng: Generator, samples: int, points: int) -> None:
    """Against the chain rule of probability. Each size is (S, T)."""
    log_probs = np.log(rng.uniform(0.05, 0.7, (samples, points)))
    right = _loss_in_turn(log_probs)

    def suspects() -> Suspects:
        hint = "These are marginal losses. Combine the points within each network, then average."
        marginal = sum(_loss_in_turn(column[:, None]) for column in log_probs.T)
        for wrong in (marginal, marginal / points):
            yield Mistake("Networks averaged first", hint), wrong
        hint = "The prediction is the mean of the networks' probabilities, not of their logs."
        for wrong in (-log_probs.sum() / samples, -log_probs.mean()):
            yield Mistake("Logs averaged", hint), wrong
        hint = "Each network has the probability 1/S. A log-sum-exp adds, and does not average."
        yield mistakes.SUM_OVER_SAMPLES._replace(hint=hint), right - np.log(samples)
        yield mistakes.MEAN_FOR_SUM, _loss_in_turn(log_probs / points)
        yield Mistake("Divided by T", "Return the loss of all T points together."), right / points
        hint = "Axis 0 holds the networks, and axis 1 the points."
        yield Mistake("Axes swapped", hint), _loss_in_turn(log_probs.T)

    hint = "For S = 1 you must get the sum of the points' losses. Then try S = T = 2 by hand."
    compare(answer, (log_probs,), right, suspects, hint)
    many = np.tile(log_probs, 1 + 2200 // points)
    hint = "With thousands of points every product rounds to 0. Subtract the largest log first."
    underflow = UNDERFLOW._replace(hint=hint)
    compare(answer, (many,), _loss_in_turn(many), hint=hint, not_finite=underflow)


@check((20, 5, 2), (6, 3, 0), (3, 4, 1))
def check_expected_improvement(
    answer: Answer, rng: Generator, samples: int, candidates: int, batch_size: int
) -> None:
    """Against the utilities of the two batches. Each size is (S, M, B), with B <= M."""
    best, chosen = rng.normal(), rng.permutation(candidates)[:batch_size]
    draws = best + rng.normal(0.2, 1, (samples, candidates))

    def gains(draws: Array = draws, best: float = best, batch: Any = chosen) -> Array:
        def utility(*batch: int) -> float:
            return sum(max([best, *row[list(batch)]]) for row in draws) / len(draws)

        return np.array([utility(*batch, m) - utility(*batch) for m in range(candidates)])

    right = gains()

    def suspects() -> Suspects:
        hint = "A candidate must also improve on those that are already in the batch."
        yield Mistake("Batch ignored", hint), gains(batch=[])
        hint = "The improvement of the mean has no uncertainty in it. Average the networks last."
        yield Mistake("Networks averaged first", hint), gains(draws.mean(axis=0, keepdims=True))
        hint = "Compare each network's value with its own values at the chosen candidates."
        known = np.column_stack([np.full(samples, best), draws[:, chosen]])
        reached = known.max(axis=1, keepdims=True)
        for level in (known.max(), known.mean(axis=0).max(), reached.mean()):
            yield Mistake("One level for all networks", hint), gains(best=level, batch=[])
        hint = "The best value so far is kept, even if everything in the batch is worse."
        yield Mistake("Best so far ignored", hint), gains(best=draws.min() - 1)
        hint = "A bad result does not lower the best value that you know. Its improvement is 0."
        yield Mistake("Negative improvements counted", hint), (draws - reached).mean(axis=0)
        hint = "This is the probability of an improvement. Its size must count too."
        yield Mistake("Probability of improvement", hint), (draws > reached).mean(axis=0)
        yield mistakes.SUM_OVER_SAMPLES, samples * right

    hint = "A candidate that is already in the batch must get 0. Try S = 1 by hand."
    compare(answer, (draws, best, chosen), right, suspects, hint)
