"""Lecture 06's explorers against exact answers, and what the lecture says they show."""

import numpy as np
import pytest
from matplotlib.text import Text
from pytest import approx

import bnn_teach as bt
from bnn_teach.explorers.networks import PAIRS, _prior_weights


@pytest.fixture(scope="module")
def prior(from_defaults):
    return from_defaults(bt.explorers.network_prior())


@pytest.fixture(scope="module")
def two_ways(from_defaults):
    return from_defaults(bt.explorers.lrt_curves())


@pytest.fixture(scope="module")
def train(from_defaults):
    return from_defaults(bt.explorers.motorcycle_fit())


def score(metric, found):
    return metric(found.held_out, bt.datasets.load("mcycle").split()[1].y)


@pytest.mark.parametrize("width", [1, 16, 100])
def test_prior_draws_have_the_variance_that_the_lecture_derives(width):
    model = bt.BNN((1, width, 1), activation="relu", prior_sd=(2, 1.5))
    squares = model.forward(_prior_weights(model, 4000, 0), np.ones((1, 1))).ravel() ** 2
    mean_square = 0.5 * 2 * 2**2  # half the variance of a + b
    expected = 1.5**2 / width * (width * mean_square + 1)
    assert squares.mean() == approx(expected, abs=4 * squares.std() / np.sqrt(len(squares)))


def test_a_unit_keeps_its_noise_when_the_network_grows():
    small, large = (_prior_weights(bt.BNN((1, width, 1)), 3, 0) for width in (4, 16))
    assert small[0] == approx(large[0][..., :4])
    assert small[1] == approx(2 * large[1][:, [0, 1, 2, 3, -1]])


def test_the_first_layer_sets_the_pace_and_the_last_the_height(prior):
    def sharpest_turn(curves):
        return np.abs(np.diff(curves, n=2)).max() / curves.std()

    assert prior(later_sd=3.2) == approx(2 * prior(later_sd=1.6))
    assert sharpest_turn(prior(first_sd=5)) > 5 * sharpest_turn(prior())
    assert sharpest_turn(prior(width=100)) < 2 * sharpest_turn(prior())


def test_lrt_keeps_the_spread_and_loses_the_correlation(two_ways):
    pairs = two_ways(second=1.0).pairs
    assert pairs["reparam"][:, 0] == approx(pairs["reparam"][:, 1])
    assert abs(np.corrcoef(pairs["lrt"].T)[0, 1]) < 4 / np.sqrt(PAIRS)
    lrt, weights = (pairs[way][:, 1] ** 2 for way in ("lrt", "reparam"))
    assert lrt.mean() == approx(
        weights.mean(), abs=4 * np.sqrt((lrt.var() + weights.var()) / PAIRS)
    )


def test_lrt_curves_are_jagged(two_ways):
    jumps = {way: np.abs(np.diff(curves)).mean() for way, curves in two_ways().curves.items()}
    assert jumps["lrt"] > 10 * jumps["reparam"]


def test_spare_units_lower_the_bound_until_a_flat_fit_wins_and_still_covers(train):
    small, wide, flat = train(), train(width=50), train(width=50, learn=True)
    bounds = [each.fit.elbo(samples=200) for each in (small, wide, flat)]
    assert bounds[0] == approx(-545, abs=5)
    assert bounds[1] < -600
    assert bounds[2] == approx(-560, abs=5)
    assert wide.curve.epistemic_sd.mean() > small.curve.epistemic_sd.mean()
    errors = [score(bt.metrics.rmse, each) for each in (small, wide, flat)]
    assert max(errors[:2]) < 30 and errors[2] > 50
    assert np.ptp(flat.curve.mean) < 5
    assert score(bt.metrics.coverage, flat) > 0.88


def said(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def test_ten_points_of_ones_own_get_an_elbo_curve_and_no_motorcycle_scores(monkeypatch):
    monkeypatch.setattr("bnn_teach.explorers.networks.STEPS", 300)
    explorer = bt.explorers.motorcycle_fit()
    for points in ([], [(5, 0)], [(5, 0), (9, 0)]):
        assert "Click to add points" in said(explorer.set(points=points).figure)
    figure = explorer.set(points=[(5 * i, 60 * np.sin(i)) for i in range(1, 11)]).figure
    (low, high), curve = figure.axes[1].get_ylim(), figure.axes[1].lines[0].get_ydata()[1:]
    assert low < curve.min() < curve.max() < high and np.ptp(curve) > (high - low) / 3
    assert "held out" not in said(figure)

    learnt = explorer.set(learn=True).result.curve.mean
    assert explorer._scene.idle() == ["prior_sd", "noise_sd"]
    assert np.array_equal(explorer.set(prior_sd=0.1, noise_sd=2).result.curve.mean, learnt)


@pytest.mark.classroom
def test_the_other_failures_that_the_lecture_names(train):
    assert np.ptp(train(prior_sd=0.1).curve.mean) < 5
    assert score(bt.metrics.coverage, train(noise_sd=0.1)) == approx(0.5, abs=0.1)
    deep = train(depth=2).curve.mean
    assert deep.min() < -80 and deep.max() - deep[-1] < 5  # a dip, and no rebound
