"""Lecture 03's explorers against exact answers, and the claims that the lecture makes of them."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import bnn_teach as bt
from bnn_teach.explorers import exact_posterior
from bnn_teach.explorers.exact_posterior import DEGREES, TRUE_LINE


@pytest.fixture(scope="module")
def line():
    """From the controls that differ to the points' x and y, and their posterior."""
    explorer = exact_posterior.line_posterior()
    defaults = explorer.values

    def at(**values):
        posterior = explorer.set(**defaults | values).result.value
        return *explorer._scene.arguments("compute")["points"].T, posterior

    return at


@pytest.fixture(scope="module")
def razor(from_defaults):
    return from_defaults(exact_posterior.occams_razor())


@pytest.fixture(scope="module")
def orings(from_defaults):
    return from_defaults(exact_posterior.oring_grid())


def test_with_no_points_the_posterior_is_the_prior(line):
    *_, posterior = line(seen=0, prior_sd=2)
    assert posterior.mean == approx(0)
    assert posterior.covariance == approx(4 * np.eye(2))


def test_line_posterior_is_the_joint_gaussian_conditioned_on_y(line):
    x, y, posterior = line(seen=7, prior_sd=2, noise_sd=0.5)
    design = np.vander(x, 2)
    gain = 4 * design.T @ np.linalg.inv(4 * design @ design.T + 0.25 * np.eye(7))
    assert posterior.mean == approx(gain @ y)
    assert posterior.covariance == approx(4 * (np.eye(2) - gain @ design))
    assert line(seen=50)[1][:7] == approx(y)


def test_with_many_points_the_noise_matters_and_the_prior_does_not(line):
    right, wide = line(seen=50)[2], line(seen=50, prior_sd=5)[2]
    assert wide.mean == approx(right.mean, abs=0.01)
    x, y, sure = line(seen=50, noise_sd=0.03)
    assert sure.sd == approx(right.sd / 10, rel=0.01)
    assert (sure.mean[0], sure.sd[0]) == approx((0.88, 0.01), abs=0.005)
    gap = sure.mean - TRUE_LINE
    assert gap @ np.linalg.solve(sure.covariance, gap) > stats.chi2.ppf(0.95, 2)
    assert np.mean(np.abs(y - np.polyval(sure.mean, x)) > 2 * 0.03) > 0.5


def test_evidence_is_the_density_of_y_under_the_prior(razor):
    found, x = razor(prior_sd=0.5, noise_sd=0.4), np.linspace(-2, 2, 14)
    for degree in DEGREES:
        design = np.vander(x, degree + 1)
        covariance = 0.25 * design @ design.T + 0.16 * np.eye(14)
        expected = stats.multivariate_normal.logpdf(found.y, cov=covariance)
        assert found.log_evidence[degree] == approx(expected)
        best = np.polyval(np.polyfit(x, found.y, degree), x)
        expected = stats.norm.logpdf(found.y, best, 0.4).sum()
        assert found.best_log_likelihood[degree] == approx(expected)


def test_the_fit_keeps_rising_and_the_evidence_picks_the_cubic(razor):
    found = razor()
    assert np.all(np.diff(found.best_log_likelihood) > 0)
    assert found.log_evidence.argmax() == 3
    assert found.log_evidence[3] - razor(prior_sd=100).log_evidence[3] == approx(17, abs=0.5)


@pytest.mark.parametrize(
    "values, degree", [({"noise_sd": 3}, 0), ({"noise_sd": 0.1}, 8), ({"prior_sd": 0.03}, 7)]
)
def test_wrong_assumptions_pick_another_degree_and_score_lower(razor, values, degree):
    evidence = razor(**values).log_evidence
    assert evidence.argmax() == degree
    assert evidence.max() < razor().log_evidence[3] - 10


@pytest.mark.parametrize("prior_sd", [0.2, 2, 20])
def test_grid_agrees_with_gauss_legendre_quadrature_over_a_wider_square(orings, prior_sd):
    data, forecast = bt.datasets.load("orings"), orings(prior_sd=prior_sd)
    nodes, areas = (min(8 * prior_sd, 16) * v for v in special.roots_legendre(150))
    slope, bias = np.meshgrid(nodes, nodes)
    f = slope[..., None] * (data.x[:, 0] - 70) / 10 + bias[..., None]
    joint = np.outer(*2 * [areas * stats.norm.pdf(nodes, scale=prior_sd)])
    joint *= special.expit((2 * data.y - 1) * f).prod(axis=-1)
    assert forecast.log_evidence == approx(np.log(joint.sum()), abs=0.005)
    risk = special.expit(-3.9 * slope + bias)
    assert forecast.mean[0] == approx(np.average(risk, weights=joint), abs=1e-3)
    assert np.average(risk < forecast.low[0], weights=joint) == approx(0.025, abs=0.005)


@pytest.mark.parametrize("prior_sd, one_in", [(2, 40), (20, 100)])
def test_averaging_tempers_the_confidence_of_the_best_fit(orings, prior_sd, one_in):
    forecast = orings(prior_sd=prior_sd)
    assert 1 / (1 - forecast.mean[0]) == approx(one_in, rel=0.1)
    assert 1 / special.expit(-forecast.peak @ [-3.9, 1]) > 8 * one_in


def test_twenty_cells_are_enough_and_five_are_not(orings):
    assert orings(cells=20).log_evidence == approx(orings().log_evidence, abs=0.005)
    assert orings(cells=5).mass.max() > 0.8


def test_the_axes_make_room_for_the_posterior_of_your_own_points():
    explorer = exact_posterior.line_posterior()
    usual = explorer.figure.axes[0].get_xlim()
    slope = explorer.set(points=[(0, -3), (0.3, 2.5)], noise_sd=0.1).result.value.mean[0]
    assert usual[1] < slope < explorer.figure.axes[0].get_xlim()[1]
    assert "Data: 2 placed by hand" in repr(explorer) and "Points seen" not in repr(explorer)
    assert explorer._scene.controls["points"].count == "seen"
    assert explorer.set(seen=2, noise_sd=0.3).figure.axes[0].get_xlim() == usual
