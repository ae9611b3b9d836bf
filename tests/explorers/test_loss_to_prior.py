"""Lecture 02's explorers against exact answers, and the claims that the lecture makes of them."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import bnn_teach as bt
from bnn_teach.explorers import loss_to_prior
from bnn_teach.explorers.loss_to_prior import STEPS, shortfall


@pytest.fixture(scope="module")
def ridge(from_defaults):
    return from_defaults(loss_to_prior.prior_as_penalty())


@pytest.fixture(scope="module")
def climb(from_defaults):
    return from_defaults(loss_to_prior.sgd_path())


def test_map_is_least_squares_with_a_penalty(ridge):
    data = bt.datasets.load("mcycle")
    design, y = loss_to_prior.bumps(data.x[::6, 0]), data.y[::6]
    assert design.shape == (23, 21)
    stacked = np.vstack([design, 20 / 40 * np.eye(21)]), np.append(y, np.zeros(21))
    assert ridge(prior_sd=40).weights == approx(np.linalg.lstsq(*stacked)[0])


def test_only_the_ratio_of_noise_to_prior_matters(ridge):
    assert ridge(prior_sd=80, noise_sd=40).weights == approx(ridge(prior_sd=40).weights)


def test_a_tighter_prior_costs_training_error_and_first_gains_held_out_error(ridge):
    loose, right, tight = ridge(), ridge(prior_sd=40), ridge(prior_sd=1)
    assert loose.train_error < right.train_error < tight.train_error
    assert [loose.test_error, right.test_error] == approx([42, 24], abs=0.5)
    assert tight.test_error > 50


def log_joint(weights):
    design, y = loss_to_prior.line_data()
    return stats.norm.logpdf(y, design @ weights).sum() + stats.norm.logpdf(weights, 0, 0.3).sum()


def test_a_full_batch_follows_the_exact_gradient_to_the_peak(climb):
    path, peak = climb(batch_size=100, learning_rate=0.002)
    gradient = [(log_joint(path[0] + h) - log_joint(path[0] - h)) / 2 for h in np.eye(2)]
    assert (path[1] - path[0]) / 0.002 == approx(gradient)
    assert path[-1] == approx(peak.mean, abs=1e-5)


def test_shortfall_is_the_drop_in_the_log_joint(climb):
    result = climb()
    drops = [log_joint(result.peak.mean) - log_joint(weights) for weights in result.path[::50]]
    assert shortfall(result)[::50] == approx(drops)


@pytest.mark.parametrize("rescale, share", [(True, 1), (False, 5 / 100)])
def test_without_the_factor_sgd_finds_the_peak_for_fewer_data(climb, rescale, share):
    design, y = loss_to_prior.line_data()
    target = np.linalg.solve(share * design.T @ design + np.eye(2) / 0.09, share * design.T @ y)
    rate = 0.002 if rescale else 0.01
    paths = [climb(rescale=rescale, learning_rate=rate, seed=seed).path for seed in range(12)]
    ends = np.array([path[300:].mean(axis=0) for path in paths])
    assert np.all(np.abs(ends.mean(axis=0) - target) < 4 * stats.sem(ends))
    assert target[0] == approx(1.8 if rescale else 0.87, abs=0.05)


def test_larger_batches_and_a_shrinking_rate_calm_the_path(climb):
    settings = [{"batch_size": 1}, {}, {"decay": True}, {"batch_size": 100}]
    jitter = [shortfall(climb(learning_rate=0.002, **values))[-100:].mean() for values in settings]
    assert jitter == sorted(jitter, reverse=True)


@pytest.mark.parametrize(
    "values", [{"learning_rate": 0.03}, {"noise_sd": 0.3, "learning_rate": 0.002}]
)
def test_a_diverged_path_is_cut_short_and_named(values):
    explorer = loss_to_prior.sgd_path().set(**values)
    assert len(explorer.result.path) < STEPS
    assert any("Diverged" in text.get_text() for text in explorer.figure.texts)


def test_at_the_defaults_the_bug_ends_far_further_from_the_peak(climb):
    for seed in range(10):
        right, wrong = (climb(rescale=rescale, seed=seed) for rescale in (True, False))
        miss = [np.linalg.norm(run.path[-1] - run.peak.mean) for run in (right, wrong)]
        assert 3 * miss[0] < miss[1]


def test_a_full_batch_leaves_nothing_to_rescale_or_resample():
    explorer = loss_to_prior.sgd_path().set(batch_size=100)
    path = explorer.result.path
    assert explorer._scene.idle() == ["rescale", "seed"]
    assert explorer.set(rescale=False, seed=1).result.path == pytest.approx(path)
