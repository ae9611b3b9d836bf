"""The drawn network against HMC, and what notebook 00 and lecture 06 say that it shows."""

import numpy as np
import pytest

import bnn_teach as bt
from bnn_teach.explorers.network_diagram import DATA, GRID


@pytest.fixture(scope="module")
def explorer():
    return bt.explorers.inside_a_network()


@pytest.fixture(scope="module")
def beliefs(explorer, from_defaults):
    return from_defaults(explorer)


def spread(found, *inputs):
    return found.model.forward(found.reference, np.reshape(inputs, (-1, 1)))[..., 0].std(axis=0)


def test_the_band_is_wide_where_there_are_no_data_until_a_point_is_added(beliefs):
    at_data, in_gap, beyond = before = spread(beliefs(), 1.6, 0, 4)
    assert in_gap > 3 * at_data and beyond > 3 * at_data
    after = spread(beliefs(points=[*DATA, (0, 0)]), 1.6, 0, 4) / before
    assert after[1] < 0.4 and min(after[0], after[2]) > 0.7


@pytest.mark.long
def test_the_band_is_hmcs(beliefs):
    found = beliefs()
    hmc = bt.fit_hmc(found.model, *DATA.T, standardize=False, fast=True, progress=False)
    exact = hmc.predict(GRID, samples=2000)
    curves = found.model.forward(found.reference, GRID[:, None])[..., 0]
    # Its 200 networks are worth about 130 independent ones: these are four standard errors.
    assert np.all(np.abs(curves.mean(axis=0) - exact.mean) < 0.35 * exact.epistemic_sd)
    assert curves.std(axis=0) == pytest.approx(exact.epistemic_sd, rel=0.25)


def test_vi_fixes_a_few_units_and_the_idle_ones_return_to_the_prior(beliefs):
    found = beliefs(vi=True)
    (first, last), (first_prior, last_prior) = found.q, found.model.prior
    idle = (np.abs(last.mean) < last.sd)[:-1, 0]
    assert 0 < idle.sum() < len(idle) and np.all(last.sd < 0.2 * last_prior.sd)
    widths = first.sd / first_prior.sd
    assert widths[:, idle].min() > 0.8 and widths[:, ~idle].max() < 0.5
    assert np.all(found.reference[0].std(axis=0) > 0.7 * first_prior.sd)


def test_one_networks_dots_are_the_weights_of_its_curve(explorer, beliefs):
    beliefs(seed=3)
    diagram, prediction = explorer.figure.axes
    (dots,), curve = diagram.lines, prediction.lines[-1].get_ydata()
    middles = np.repeat([0.19, 0.36, 0.73, 0.92], [6, 6, 6, 1])
    a, b, v, bias = np.split((dots.get_xdata() - middles) / 0.075, [6, 12, 18])
    assert np.tanh(8 * (GRID[:, None] * a + b)) @ (3.5 * v) + 3.5 * bias == pytest.approx(curve)


def test_with_no_data_it_shows_the_prior_and_says_so(explorer, beliefs):
    assert spread(beliefs(points=[], vi=True), 0)[0] > 1
    assert explorer._scene.readout() == "no data, so this is the prior"
