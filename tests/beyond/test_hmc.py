import numpy as np
import pytest
from pytest import approx
from scipy import signal, special, stats

import bnn_teach as bt
from bnn_teach.beyond.diagnostics import diagnose, effective_sample_size

NONE_DIVERGENT = np.zeros((1000, 4), bool)


def assert_mean_within_error(values, exact):
    """`values` is (draws, chains, Q)."""
    error = values.std(axis=(0, 1)) / np.sqrt(effective_sample_size(values))
    assert np.all(abs(values.mean(axis=(0, 1)) - exact) < 4 * error)


@pytest.mark.filterwarnings("error")
def test_on_a_linear_model_it_finds_the_exact_moments(plane):
    fit = bt.fit_hmc(*plane.data, draws=600, warmup=150, chains=16, leapfrog_steps=6)
    gap = fit.weights[0][..., 0] - plane.posterior.mean
    products = (gap[..., None] * gap[..., None, :]).reshape(600, 16, 9)
    assert_mean_within_error(gap, 0)
    assert_mean_within_error(products, plane.posterior.covariance.ravel())
    assert fit.diagnostics.mixed and fit.diagnostics.divergences == 0
    assert 0.7 < fit.history["acceptance"].mean() < 0.97
    # Bayes' rule: the log joint is the log evidence plus the log posterior.
    expected = plane.log_evidence + plane.posterior.log_prob(fit.weights[0][..., 0])
    assert fit.history["objective"] == approx(expected)


def test_on_a_skewed_posterior_it_agrees_with_a_grid():
    x, y = np.array([-1.0, -0.5, 0.2, 1.0]), np.array([0, 0, 1, 1])
    grid = np.stack(np.meshgrid(*[np.linspace(-16, 16, 321)] * 2), axis=-1).reshape(-1, 2)
    likelihood = special.expit((2 * y - 1) * (grid @ bt.linear.design(x).T)).prod(axis=1)
    mass = likelihood * stats.norm(0, 3).pdf(grid).prod(axis=1)
    model = bt.BNN((1, 1), likelihood=bt.Bernoulli(), prior_sd=3.0)
    fit = bt.fit_hmc(model, x, y, draws=400, warmup=100, chains=16, leapfrog_steps=6)
    assert_mean_within_error(fit.weights[0][..., 0], mass @ grid / mass.sum())


@pytest.mark.parametrize("tasks", [pytest.param(100, marks=pytest.mark.classroom), 12])
def test_on_data_from_its_own_prior_90_percent_intervals_cover_90_percent(tasks):
    rng, model = np.random.default_rng(0), bt.BNN((1, 3, 1), likelihood=bt.Gaussian(0.3))
    covered = []
    for _ in range(tasks):
        x = rng.uniform(-2, 2, 108)
        y = model.sample_functions(x, samples=1, seed=rng)[0] + 0.3 * rng.normal(size=108)
        options = {"draws": 60, "warmup": 60, "chains": 8, "leapfrog_steps": 16, "warn": False}
        fit = bt.fit_hmc(model, x[:8], y[:8], fast=True, seed=rng, **options)
        covered.append(bt.metrics.coverage(fit.predict(x[8:]), y[8:], level=0.9))
    print(f"coverage {np.mean(covered):.3f}, standard error {stats.sem(covered):.3f}")
    assert np.mean(covered) == approx(0.9, abs=4 * stats.sem(covered))


def test_chains_that_have_not_mixed_say_so_wherever_they_are_shown(line, tmp_path):
    model = bt.BNN((1, 8, 1), likelihood=bt.Gaussian(0.05))
    with pytest.warns(UserWarning, match="NOT MIXED.*not the posterior") as caught:
        fit = bt.fit_hmc(model, line.x, line.y, draws=20, warmup=5, leapfrog_steps=2)
    assert "NOT MIXED" in repr(fit)
    fit.save(tmp_path / "fit.npz")
    with pytest.warns(UserWarning, match="NOT MIXED") as later:
        bt.load(tmp_path / "fit.npz").predict([0.0])
    assert caught[0].filename == later[0].filename == __file__


def test_by_default_it_draws_on_until_the_chains_have_mixed(plane):
    slow = bt.fit_hmc(*plane.data, warmup=60, leapfrog_steps=2, target_acceptance=0.9)
    assert slow.diagnostics.mixed and len(slow.weights[0]) > 500
    assert len(bt.fit_hmc(*plane.data, warmup=60, leapfrog_steps=4).weights[0]) == 500


def test_chains_that_never_mix_are_an_error_unless_their_length_was_stated(line):
    model = bt.BNN((1, 8, 1), likelihood=bt.Gaussian(0.3), prior_sd=3.0)
    with pytest.raises(ValueError, match="NOT MIXED.*in 8000.*more warmup"):
        bt.fit_hmc(model, line.x, line.y, warmup=50, leapfrog_steps=1, fast=True)


def test_steps_that_are_too_long_are_counted_as_divergences(plane):
    fit = bt.fit_hmc(*plane.data, draws=50, warmup=50, target_acceptance=0.02, warn=False)
    assert fit.diagnostics.divergences > 20
    assert not fit.diagnostics.mixed


@pytest.mark.parametrize("correlation", [0.0, 0.8])
def test_the_ess_of_an_autoregressive_chain(correlation):
    noise = np.random.default_rng(0).normal(size=(5000, 4, 20))
    chains = signal.lfilter([1], [1, -correlation], noise, axis=0)
    exact = 20_000 * (1 - correlation) / (1 + correlation)
    assert effective_sample_size(chains).mean() == approx(exact, rel=0.05)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda v: v + np.array([0, 0, 0, 1])[:, None],
        lambda v: v * np.array([1, 1, 1, 4])[:, None],
        lambda v: v + np.linspace(0, 2, 1000)[:, None, None],
        lambda v: 0 * v,
    ],
    ids=["one chain elsewhere", "one chain wider", "all drifting", "all stuck"],
)
def test_r_hat_notices(spoil):
    values = np.random.default_rng(0).normal(size=(1000, 4, 1))
    assert diagnose(values, NONE_DIVERGENT).r_hat < 1.01
    assert diagnose(spoil(values), NONE_DIVERGENT).r_hat > 1.05
