"""Lecture 08's explorers of Figure 1, and what its prose says about them."""

import numpy as np
import pytest

import bnn_teach as bt
from bnn_teach.explorers import choosing_priors
from bnn_teach.explorers.frame.run import Run


def final(explorer, **values):
    """The last result at these values, without painting any frame."""
    scene = explorer._scene
    run = Run(scene.compute(**scene._given("compute", scene.after(values))))
    run.advance()
    return run.take()


@pytest.fixture(scope="module")
def overfitting():
    return bt.explorers.prior_overfitting()


def test_figure_1_underfits_overfits_and_fits_with_posteriors_that_stay_at_the_prior():
    fixed, elbo, snis = final(bt.explorers.three_priors())
    assert snis.test[0] < fixed.test[0] < elbo.test[0]
    assert np.ptp(fixed.posterior.mean) < 0.3
    assert elbo.test[1] < 0.7 < 0.88 < snis.test[1]
    assert max(way.kl for way in (fixed, elbo, snis)) < 0.2


def test_moving_a_point_moves_the_data():
    scene = bt.explorers.three_priors()._scene
    scene.move({"x3": -1, "offset3": 0.5})
    x, y = scene.arguments("compute")["points"].T
    assert x == pytest.approx([-1.8, 0, -1])
    assert y == pytest.approx([0.8 * np.sin(1.6) + 0.05, np.sin(2) - 0.05, 0.5])


def test_fixed_prior_fits_once_the_noise_is_small():
    x, model = np.array(choosing_priors._X), choosing_priors._model(1, 0.1)
    y = choosing_priors._truth(x) + choosing_priors._OFFSETS
    *_, progress = choosing_priors._train(model, x, y, "fixed", 200)
    assert progress().kl > 5
    assert progress().test[0] < 1.2


def test_long_run_gains_on_the_objective_and_loses_on_the_test_points(overfitting):
    short, long = (final(overfitting, steps=steps) for steps in (100, 600))
    assert long.history["objective"][-1] > short.history["objective"][-1] + 5
    assert long.history["noise_sd"][-1] < 0.03
    assert long.test[1] < 0.15 < 0.88 < short.test[1]


def test_elbo_stopped_early_predicts_as_well_as_eq_7(overfitting):
    elbo = final(overfitting, way="elbo", steps=200)
    assert elbo.test[0] == pytest.approx(final(overfitting).test[0], abs=0.15)


def test_zero_means_give_a_flat_fit(overfitting):
    assert np.ptp(final(overfitting, learn=("prior_sd", "noise_sd")).posterior.mean) < 0.3


@pytest.mark.classroom
def test_the_true_evidence_overfits_too(overfitting):
    assert final(overfitting, steps=600, way="lrt_joint").test[1] < 0.3


@pytest.mark.classroom
@pytest.mark.parametrize("hyperprior", ["sds", "noise"])
def test_a_tight_hyperprior_stops_the_overfitting(overfitting, hyperprior):
    nll, coverage = final(overfitting, steps=600, hyperprior=hyperprior).test
    assert nll < 1.2
    assert coverage > 0.88


def test_with_no_points_each_way_has_the_starting_prior_and_no_score():
    ways = final(bt.explorers.three_priors(), points=[])
    assert [(way.posterior, way.test) for way in ways] == 3 * [(None, None)]
    assert ways[2].prior.sd == pytest.approx(ways[0].prior.sd)
