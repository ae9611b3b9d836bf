"""Lecture 07's explorers, and what its prose says about them."""

import itertools

import numpy as np
import pytest
from scipy import stats

from bnn_teach import explorers, linear
from bnn_teach.explorers.evidence_gradient import _NEW_Y, _averaged_density, _plane_data
from bnn_teach.explorers.evidence_line import line_data


@pytest.fixture(scope="module")
def at(from_defaults):
    names = ("best_hyperparameters", "importance_sampling", "weight_collapse")
    built = {name: from_defaults(getattr(explorers, name)()) for name in names}
    return lambda name, **values: built[name](**values)


def ess(importance):
    return 1 / np.sum(importance**2, axis=-1)


def test_average_is_the_posterior_mean_under_the_stated_hyperprior(at):
    (x, y), z = line_data(3), np.linspace(-4.5, 4.5, 31)
    total, expected = 0, 0
    for a, b in itertools.product(z, z):
        setting = dict(prior=linear.isotropic(2, sd=np.exp(a)), noise_sd=0.3 * np.exp(b))
        mass = np.exp(linear.log_evidence(linear.design(x), y, **setting) - (a**2 + b**2) / 2)
        posterior = linear.posterior(linear.design(x), y, **setting)
        mean, sd = linear.predict(posterior, linear.design([3.0]))
        expected += mass * stats.norm.pdf(_NEW_Y, mean, np.hypot(sd, setting["noise_sd"]))
        total += mass
    assert at("best_hyperparameters", points=3).averaged == pytest.approx(
        expected / total, abs=2e-3
    )


def test_average_does_not_depend_on_where_its_grid_stops():
    near, far = (_averaged_density(*line_data(3), reach) for reach in (4.5, 9))
    assert near == pytest.approx(far, abs=1e-3)


def test_peak_stands_in_for_the_average_with_twenty_points_but_not_three(at):
    many, few = (at("best_hyperparameters", points=n, best=True) for n in (20, 3))
    assert 0.5 * np.trapezoid(np.abs(many.density - many.averaged), _NEW_Y) < 0.07
    three = np.argmin(np.abs(_NEW_Y - 3))
    assert few.density[three] < 0.01 < 0.1 < few.averaged[three]


@pytest.mark.parametrize("proposal", ["prior", "mixed"])
def test_sound_proposals_reach_the_exact_gradient(at, proposal):
    options = {"proposal": proposal, "samples": 3000, "noise_sd": 1}
    results = [at("importance_sampling", seed=seed, **options) for seed in range(6)]
    estimates = np.concatenate([result.running[:, -1] for result in results])
    assert abs(estimates.mean() - results[0].exact) < 4 * stats.sem(estimates)


def test_less_noise_collapses_the_weights_and_a_narrow_prior_biases_them(at):
    assert 5 < np.median(ess(at("importance_sampling").importance)) < 15
    assert ess(at("importance_sampling", noise_sd=0.1).importance).max() < 2.5
    narrow = at("importance_sampling", prior_sd=0.3)
    assert np.all(narrow.running[:, -1] < narrow.exact - 1)


def test_q_alone_raises_the_ess_but_its_weights_have_infinite_variance(at):
    result = at("importance_sampling", proposal="vi")
    assert ess(result.importance).min() > ess(at("importance_sampling").importance).max()
    posterior, q = (np.linalg.inv(each.covariance) for each in result.gaussians.values())
    assert np.linalg.eigvalsh(2 * posterior - q)[0] < 0  # so posterior^2 / q has no integral


@pytest.mark.parametrize("dimension", [2, 32])
def test_exact_noise_gradient_is_the_slope_of_the_evidence(at, dimension):
    x, y = _plane_data(dimension)
    prior = linear.isotropic(dimension, sd=(dimension - 1) ** -0.5)
    low, high = (
        linear.log_evidence(linear.design(x), y, prior=prior, noise_sd=0.5 * np.exp(step / 2))
        for step in (-1e-4, 1e-4)
    )
    assert at("weight_collapse", dimension=dimension).exact == pytest.approx((high - low) / 2e-4)


@pytest.mark.parametrize("seed", range(3))
def test_noise_gradient_takes_the_wrong_sign_as_the_dimension_grows(at, seed):
    two, eight = (at("weight_collapse", dimension=d, seed=seed) for d in (2, 8))
    assert two.estimate == pytest.approx(two.exact, rel=0.05)
    assert eight.prior_misfit.min() > eight.posterior_misfit.max()
    many = at("weight_collapse", dimension=32, samples=10_000, seed=seed)
    assert many.exact < 0 < many.estimate
    assert ess(many.importance) < 2


def test_the_sliders_are_idle_while_the_peak_is_used():
    explorer = explorers.best_hyperparameters()
    assert not explorer._scene.idle()
    assert explorer.set(best=True)._scene.idle() == ["prior_sd", "noise_sd"]
