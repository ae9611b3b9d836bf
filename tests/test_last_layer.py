"""The collapsed estimator, against lecture 03's closed forms and against quadrature."""

from dataclasses import replace

import autograd.numpy as np
import pytest
from autograd import value_and_grad
from numpy.random import default_rng
from pytest import approx
from scipy import optimize, stats

import bnn_teach as bt
from bnn_teach import last_layer, linear

X, Y = np.array([-1.5, -0.5, 0.3, 1, 1.8]), np.array([-1, -0.7, 0.4, 0.9, 1.1])


def flat(estimate):
    return np.hstack([estimate.objective, bt.train.flatten(estimate.gradient)])


@pytest.fixture(params=[2, 9], ids=["fewer rows than weights", "more"])
def designs(request):
    """Three designs, a target, and a prior with a mean and a variance for each of 4 weights."""
    rng = default_rng(0)
    prior = bt.MeanField(rng.normal(size=(4, 1)), rng.normal(size=(4, 1)))
    return rng.normal(size=(3, request.param, 4)), rng.normal(size=request.param), prior


def test_the_evidence_is_the_density_of_y(designs):
    design, y, prior = designs
    covariances = design * prior.variance.T @ design.mT + 0.09 * np.eye(len(y))
    means = (design @ prior.mean)[..., 0]
    exact = [
        stats.multivariate_normal(*each).logpdf(y) for each in zip(means, covariances, strict=True)
    ]
    assert last_layer.log_evidence(design, y, prior, 0.3) == approx(exact)


def test_draws_have_the_exact_posteriors_mean_and_covariance(designs):
    design, y, prior = designs
    size = 4 + len(y)  # a draw is linear in its noise, so unit vectors reveal all of it
    noise = np.eye(size, size + 1, k=1) * np.ones((3, 1, 1))
    normal = linear.Normal(prior.mean[:, 0], np.diag(prior.variance[:, 0]))
    for each, draws in zip(design, last_layer.sample(design, y, prior, 0.3, noise), strict=True):
        exact, root = linear.posterior(each, y, prior=normal, noise_sd=0.3), draws - draws[:, :1]
        assert draws[:, 0] == approx(exact.mean)
        assert root @ root.T == approx(exact.covariance)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [2, 30, 600])
def test_on_a_line_the_value_and_gradient_are_exact(plane, rows):
    x, y = np.resize(plane.x, (rows, 2)), np.resize(plane.y, rows)

    def exact(v):
        prior = linear.Normal(v[:3], np.exp(v[3]) * np.eye(3))
        return linear.log_evidence(linear.design(x), y, prior=prior, noise_sd=np.exp(v[4] / 2))

    model, learn = replace(plane.model, prior_mean=0.2), ("prior_mean", "prior_sd", "noise_sd")
    at = np.array([0.2, 0.2, 0.2, np.log(1.5**2 / 2), np.log(0.25)])
    found = bt.evidence_gradient(model, x, y, learn=learn)
    assert flat(found) == approx(np.hstack(value_and_grad(exact)(at)))


def by_quadrature(log_variances):
    """The evidence of a 1-1-1 network. The last layer's share is a Gaussian in N dimensions."""
    nodes = np.linspace(-7, 7, 300)  # halving this grid's step moves the answer by 1e-6
    mass = stats.norm.pdf(nodes)
    first, last, noise = np.exp(log_variances)
    slope, bias = (grid.reshape(-1, 1) for grid in np.meshgrid(nodes, nodes))
    h = np.tanh(np.sqrt(first) * (slope * X + bias))
    covariance = last * (h[:, :, None] * h[:, None, :] + 1) + noise * np.eye(5)
    density = np.exp(-0.5 * (np.linalg.inv(covariance) @ Y) @ Y) / np.sqrt(
        np.linalg.det(2 * np.pi * covariance)
    )
    return np.log(np.outer(mass, mass).ravel() @ density / mass.sum() ** 2)


@pytest.mark.parametrize("fast", [False, True])
def test_on_a_tiny_network_it_meets_quadrature(fast, assert_unbiased):
    model = bt.BNN((1, 1, 1), prior_sd=(2, 1), likelihood=bt.Gaussian(0.3))
    at, nudges = np.log([4, 1, 0.09]), 1e-5 * np.eye(3)
    slopes = [(by_quadrature(at + nudge) - by_quadrature(at - nudge)) / 2e-5 for nudge in nudges]
    found = [
        flat(bt.evidence_gradient(model, X, Y, samples=5000, fast=fast, seed=seed))
        for seed in range(20)
    ]
    assert_unbiased(found, [by_quadrature(at), *slopes])
    assert stats.sem(found).max() < 0.01


def test_at_any_depth_it_agrees_with_sampling_every_layer(assert_unbiased):
    model = bt.BNN((1, 3, 2, 1), activation="relu", prior_sd=1.0, likelihood=bt.Gaussian(0.8))
    ours, theirs = (
        [
            flat(bt.evidence_gradient(model, X, Y, estimator=name, samples=5000, seed=seed))
            for seed in range(20)
        ]
        for name in ("collapsed", "reparam")
    )
    assert_unbiased(ours, np.mean(theirs, axis=0), stats.sem(theirs))


def test_the_ess_rises_with_the_width_where_reparam_has_none():
    data = bt.datasets.load("mcycle").standardized()

    def ess(width, estimator):
        model = bt.BNN((1, width, 1), prior_sd=(4.5, 2), likelihood=bt.Gaussian(0.45))
        options = {"estimator": estimator, "samples": 200, "warn": False}
        return bt.evidence_gradient(model, data.x, data.y, **options).ess

    assert ess(100, "collapsed") > 2 * ess(16, "collapsed") > 4 * ess(100, "reparam")


def test_fit_prior_finds_the_peak_of_the_evidence_and_leaves_the_means(line):
    def loss(v):
        prior = linear.isotropic(2, sd=np.exp(v[0]))
        return -linear.log_evidence(line.design, line.y, prior=prior, noise_sd=np.exp(v[1]))

    tuned = bt.fit_prior(*line.data).model
    peak = np.exp(optimize.minimize(loss, [0, 0]).x)
    assert (*tuned.prior_sd, tuned.likelihood.noise_sd) == approx(peak, rel=0.01)
    assert tuned.prior_mean == 0


@pytest.mark.filterwarnings("error")
def test_its_prior_rescues_a_fit_that_is_flat_under_the_elbos():
    train, test = bt.datasets.load("mcycle").split(test_fraction=0.25, seed=0)
    model = bt.BNN((1, 50, 1), prior_sd=1.0, likelihood=bt.Gaussian(1.0))
    data, options = (train.x, train.y), {"standardize": True, "fast": True}
    by_elbo = bt.fit_vi(model, *data, learn=("prior_sd", "noise_sd"), warn=False, **options)
    rescued = bt.fit_vi(bt.fit_prior(model, *data, **options).model, *data, **options)
    gains = rescued.predict(test.x).log_prob(test.y) - by_elbo.predict(test.x).log_prob(test.y)
    assert gains.mean() > max(0.4, 3 * stats.sem(gains))


class Squashed(bt.BNN):
    def propagate(self, x, layer):
        return np.tanh(super().propagate(x, layer))


@pytest.mark.parametrize("call", [bt.fit_prior, bt.evidence_gradient])
@pytest.mark.parametrize(
    "model, options, cause",
    [
        (bt.BNN((1, 2, 1), likelihood=bt.Bernoulli()), {}, "not Bernoulli"),
        (bt.BNN((1, 2, 1), likelihood=bt.StudentT()), {}, "not StudentT"),
        (bt.BNN((1, 2, 1), prior_family="laplace"), {}, "prior_family='gaussian'"),
        (Squashed((1, 2, 1)), {}, "which Squashed changes"),
        (bt.BNN((1, 2, 1)), {"proposal": "repaired"}, "takes no proposal"),
    ],
)
def test_where_it_does_not_apply_the_error_says_which_to_choose(call, model, options, cause):
    with pytest.raises(ValueError, match=f"{cause}.*estimator='reparam'.*'lrt_pointwise'"):
        call(model, X, Y > 0, **options)


@pytest.mark.filterwarnings("error")
def test_by_default_an_estimate_can_be_trusted_or_is_refused():
    data, model = bt.datasets.load("mcycle"), bt.BNN((1, 32, 1))
    tuned = bt.fit_prior(model, data.x, data.y).model
    assert bt.evidence_gradient(tuned, data.x, data.y).ess > 10
    with pytest.raises(ValueError, match="collapsed.*standardised data"):
        bt.evidence_gradient(model, data.x, data.y)
