"""The numbers in bold in docs/exam.md, worked out afresh: where it can be, by another route."""

import re
from pathlib import Path

import autograd.numpy as anp
import numpy as np
import pytest
from autograd import grad
from scipy import integrate, optimize, special, stats

import bnn_teach as bt

PAGE = (Path(__file__).parents[1] / "docs" / "exam.md").read_text(encoding="utf-8")
ANSWERS = dict(re.findall(r"(?s)\n### (\S+)\n.*?\*Answer\.\*(.*?)(?=\n#|\Z)", PAGE))


def posterior(design, y, prior_sd, noise_sd, formula=bt.linear.posterior):
    prior = bt.linear.isotropic(1, sd=prior_sd)
    return formula(np.array(design, float), np.array(y, float), prior=prior, noise_sd=noise_sd)


def evidence(*arguments):
    return posterior(*arguments, formula=bt.linear.log_evidence)


def best(function, low, high):
    options = dict(bounds=(low, high), options={"xatol": 1e-9})
    return optimize.minimize_scalar(lambda x: -function(x), **options).x


def variance(function):
    return stats.norm.expect(lambda e: function(e) ** 2) - stats.norm.expect(function) ** 2


def answer_01a():
    pmf = stats.poisson.pmf(k := np.arange(80)[:, None], [1, 2, 6]) * [0.5, 0.3, 0.2]
    mean = np.sum(k * pmf)
    within = np.sum((k - [1, 2, 6]) ** 2 * pmf)
    return mean, within, np.sum((k - mean) ** 2 * pmf) - within


def answer_01b():
    empty = stats.poisson.pmf(0, [0.5, 3])
    joint = empty * [0.2, 0.8]
    return joint[0] / joint.sum(), joint @ empty / joint.sum(), empty[0]


def answer_02a():
    fit, loose = (posterior([[1], [2]], [2, 3], sd, 0.5).mean[0] for sd in (0.25, 1e6))
    return 8 / fit - 5, fit, loose


def answer_02b():
    model = bt.BNN((1, 1), likelihood=bt.Bernoulli(), prior_sd=0.5)
    at = [np.array([[1.0], [0.0]])]
    one, two = (grad(bt.log_joint, 1)(model, at, [2, 1], [1, 0], s)[0][0, 0] for s in (500, 1000))
    return two - one, 2 * one - two, one


def answer_03a():
    q = posterior([[1], [2]], [1, 3], 2, 1)
    return q.mean[0], q.sd[0], np.hypot(3 * q.sd[0], 1)


def answer_03b():
    def at(sd):
        return evidence([[1]], [2], sd, 1)

    return at(0.5), at(10), best(at, 0.1, 9)


def answer_04a():
    q, p = (bt.linear.Normal(np.array([m]), np.array([[v]])) for m, v in [(1.0, 0.25), (0.0, 4.0)])
    return bt.linear.kl(q, p), bt.linear.kl(p, q)


def answer_04b():
    p = bt.linear.Normal(np.zeros(2), np.array([[1, 0.6], [0.6, 1]]))
    q = bt.linear.best_mean_field(p)
    return q.sd[0], -10 - bt.linear.kl(q, p), q.covariance.sum() ** 0.5, p.covariance.sum() ** 0.5


def answer_05a():
    path, score = (lambda e: 2 * (1 + e)), (lambda e: e * (1 + e) ** 2)
    return stats.norm.expect(score), variance(path), variance(score)


def answer_05b():
    def left(b):
        return variance(lambda e: e * ((1 + e) ** 2 - b))

    b = best(lambda b: -left(b), 0, 9)
    return b, left(b)


def answer_06a():
    q = [bt.MeanField(np.array([[0.5], [1], [0.1]]), 2 * np.log([[0.2], [0.3], [0.5]]))]

    def at(e):
        return bt.BNN((2, 1)).forward_lrt(q, np.array([[2.0, -1]]), [np.full((1, 1, 1), e)]).item()

    return at(0), at(1) - at(0), at(-1)


def answer_06b():
    def q(sd):
        return bt.linear.isotropic(1, sd=sd)

    def cost(sd):
        return 100 * sd**2 / (2 * 0.25) + bt.linear.kl(q(sd), q(0.2))

    sd = best(lambda sd: -cost(sd), 0.001, 1)
    return sd, 30 * cost(sd)


def answer_07a():
    omega = special.softmax([-1002, -1000, -1001])
    scores = [grad(lambda v, w=w: -(v + w**2 / anp.exp(v)) / 2)(0.0) for w in (0, 1, 2)]
    return omega.max(), 1 / np.sum(omega**2), omega @ scores


def answer_07b():
    q = posterior([[1]], [3], 1, 1)
    return q.mean[0] ** 2 + q.sd[0] ** 2, grad(lambda v: evidence([[1]], [3], anp.exp(v / 2), 1))(
        0.0
    )


def answer_08a():
    setting = dict(prior=bt.linear.isotropic(1), noise_sd=1.0)
    alone = bt.linear.pointwise_objective(np.ones((2, 1)), np.array([2.0, -2]), **setting)
    return alone, evidence([[1], [1]], [2, 2], 1, 1), evidence([[1], [1]], [2, -2], 1, 1)


def answer_08b():
    q = bt.linear.Normal(np.array([3.0, -1]), 0.25 * np.eye(2))

    def kl(m, v):
        return bt.linear.kl(q, bt.linear.Normal(m, v * np.eye(2)))

    v = best(lambda v: -kl(np.zeros(2), v), 0.1, 20)
    return v, kl(np.zeros(2), v), kl(q.mean, 0.25)


def answer_09a():
    log_weights = np.array([evidence([[h]], [2], 1, 1) for h in (0, 2)])
    weights = special.softmax(log_weights)
    return special.logsumexp(log_weights) - np.log(2), 1 / np.sum(weights**2)


def answer_09b():
    def at(v, mean):
        return evidence([[1]] * 4, mean + np.array([-1, 1, -0.5, 0.5]), v**0.5, 1)

    return [best(lambda v, m=m: at(v, m), 1e-9, 20) for m in (1.5, 0.25)]


def answer_10a():
    weights = np.zeros((2, 2, 1))
    weights[:, 1, 0] = special.logit([0.1, 0.7])
    pred = bt.from_samples(bt.BNN((1, 1), likelihood=bt.Bernoulli()), [weights]).predict([0.0])
    return pred.entropy[0], pred.aleatoric_entropy[0], pred.epistemic_entropy[0]


def answer_10b():
    fit = bt.from_samples(bt.BNN((1, 1), likelihood=bt.Bernoulli()), [np.array([[[1.0], [0]]])])
    pred = fit.predict(special.logit(np.repeat([0.95, 0.6], [80, 20])))
    y = np.repeat([1, 0, 1, 0], [68, 12, 14, 6])
    return bt.metrics.calibration_error(pred, y), -bt.metrics.log_likelihood(pred, y)


def answer_11a():
    kick, drift = np.array([[1, 0], [-0.5, 1]]), np.array([[1, 1], [0, 1]])
    w, v = kick @ drift @ kick @ [0, 1]
    return w, v, np.prod(stats.norm.pdf([w, v]) / stats.norm.pdf([0, 1]))


def answer_11b():
    def log_joint(w):
        return 4 * anp.log(w) - 2 * w

    mode = best(log_joint, 0.1, 9)
    sd = (-grad(grad(log_joint))(mode)) ** -0.5
    exact = integrate.quad(lambda w: np.exp(log_joint(w)), 0, 60)[0]
    return mode, sd, np.exp(log_joint(mode)) / stats.norm.pdf(0, 0, sd), exact


def answer_12a():
    misses = [0.1, 0.3, 0.4, 0.6, 0.9, 1.1, 1.5, 1.8, 2.6]
    reach = np.quantile([*misses, np.inf], 0.8, method="inverted_cdf")
    return reach, 30 - 5 * reach, 30 + 5 * reach, len(misses) / (len(misses) + 1)


def answer_12b():
    low, high = stats.norm.interval(0.95, 0, 0.5)
    lost = stats.norm.expect(lambda y: stats.norm.logpdf(y) - stats.norm.logpdf(y, 0, 0.5))
    return stats.norm.cdf(high) - stats.norm.cdf(low), lost


def answer_13a():
    def pull(kind, r):
        return grad(lambda f: kind.log_prob(f, np.array([r]))[0])(np.zeros((1, 1))).item()

    t = bt.StudentT(1.0, 4.0)
    return (
        pull(t, 1),
        pull(t, 10),
        pull(t, best(lambda r: pull(t, r), 0, 9)),
        pull(bt.Gaussian(1.0), 10),
    )


def answer_13b():
    def mode(y, prior):
        return best(lambda w: stats.norm.logpdf(y, w) + prior.logpdf(w), -9, 9)

    laplace = stats.laplace(0, 0.5**0.5)
    return mode(1, laplace), mode(4, laplace), mode(4, stats.norm())


def answer_14a():
    prior = bt.linear.Normal(np.zeros(2), np.exp(-0.5 * (1 - np.eye(2))))
    q = bt.linear.posterior(np.eye(2)[:1], np.array([2.0]), prior=prior, noise_sd=0.5)
    return q.mean[1], q.sd[1]


def answer_14b():
    def at(t):
        return special.expit(2 * t / np.sqrt(1 + np.pi * (3 * t) ** 2 / 8))

    return special.expit(4), at(2), at(1e9)


def answer_15a():
    def factor(lam):
        return lam * 0.02 * np.sum((1 - 0.01 * lam) ** (2 * np.arange(9999)))

    return factor(100), factor(1), optimize.brentq(lambda rho: abs(1 - 50 * rho) - 1, 0.01, 1)


def answer_15b():
    w = best(lambda w: -(0.2 * 2**2 + 0.8 * (2 - w / 0.8) ** 2), 0, 9)
    return w, stats.bernoulli(0.8).std() * w / 0.8


def answer_15c():
    def probability(heads, tosses, chances=(0.1, 0.9)):
        """Of one sequence, from the distribution of the number of heads."""
        return stats.binom.pmf(heads, tosses, chances).mean() / special.comb(tosses, heads)

    fair, unknown = (np.array([probability(k, 3, c) for k in range(4)]) for c in (0.5, (0.1, 0.9)))
    assert probability(1, 1) == pytest.approx(probability(1, 1, 0.5))
    truth = unknown * special.comb(3, range(4))
    seen = [probability(1, 1), fair[3], unknown[3], unknown[2]]
    return *-np.log(seen), -truth @ np.log(unknown), -truth @ np.log(fair)


def answer_16a():
    y = stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000, 100, 20)
    stock = best(lambda a: -np.mean(np.maximum(3 * (y - a), a - y)), 50, 200)
    return np.mean(y < stock), stock


def answer_16b():
    second = stats.norm(0.5, 1).expect(stats.norm(1, 0.3).cdf)
    return second, *(np.log(sd / posterior([[1]], [0], sd, 0.5).sd[0]) for sd in (0.3, 1))


def answer_16c():
    mixes = stats.norm(41, 1), stats.norm(37, 6)
    gains = [integrate.quad(mix.sf, 40, 120)[0] for mix in mixes]
    twice = mixes[1].expect(lambda f: max(40, f, f), lb=-20, ub=100, points=[40]) - 40
    return *(mix.sf(40) for mix in mixes), *gains, twice - gains[1]


def test_every_lecture_has_its_questions():
    two_each = {f"{n:02}{part}" for n in range(1, 17) for part in "ab"}
    assert set(ANSWERS) == two_each | {"15c", "16c"}


@pytest.mark.parametrize("name", ANSWERS)
def test_the_numbers_in_bold_are_right_to_their_last_digit(name):
    printed = re.findall(r"\*\*(.*?)\*\*", ANSWERS[name].replace("−", "-"))
    for text, value in zip(printed, globals()[f"answer_{name}"](), strict=True):
        digits = len(text.partition(".")[2])
        assert float(value) == pytest.approx(float(text), abs=0.5 * 10**-digits if digits else 1e-4)
