"""The posterior from the collapsed estimator's samples."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.random import default_rng
from pytest import approx

import bnn_teach as bt

X = np.concatenate([np.linspace(-2, -1, 6), np.linspace(1, 2, 6)])
Y, GRID = np.sin(2 * X) + 0.3 * default_rng(0).normal(size=12), np.linspace(-3, 3, 25)
MODEL = bt.BNN((1, 32, 1), prior_sd=2.0, likelihood=bt.Gaussian(0.3))


@pytest.mark.filterwarnings("error")
def test_on_a_plane_it_is_exact(plane):
    fit = bt.fit_collapsed(*plane.data)
    mean, sd = bt.linear.predict(plane.posterior, plane.design)
    assert (fit.log_evidence(), fit.ess) == approx((plane.log_evidence, np.inf))
    assert fit.predict(plane.x).mean == approx(mean)
    assert fit.predict(plane.x).epistemic_sd == approx(sd, rel=0.1)


def test_on_a_tiny_network_it_meets_the_prior_weighed_by_brute_force():
    model = bt.BNN((1, 2, 2, 1), prior_sd=1.5, prior_mean=0.1, likelihood=bt.Gaussian(0.7))
    x, y = X[::3], Y[::3]
    curves = model.sample_functions(np.append(x, GRID), samples=400_000)
    mass = np.exp(model.likelihood.log_prob(curves[:, :4, None], y).sum(axis=1))
    mean = np.average(curves[:, 4:], 0, mass)
    sd = np.sqrt(np.average((curves[:, 4:] - mean) ** 2, 0, mass))
    fit = bt.fit_collapsed(model, x, y, samples=5000)
    assert fit.log_evidence() == approx(np.log(mass.mean()), abs=0.05)
    assert np.abs((fit.predict(GRID).mean - mean) / sd).max() < 0.1
    assert fit.predict(GRID).epistemic_sd == approx(sd, rel=0.1)


@pytest.mark.long
def test_on_a_dozen_points_it_agrees_with_hmc():
    hmc = bt.fit_hmc(MODEL, X, Y, draws=1000, fast=True)
    ours, theirs = bt.fit_collapsed(MODEL, X, Y).predict(GRID), hmc.predict(GRID, samples=4000)
    assert hmc.diagnostics.mixed
    assert np.abs((ours.mean - theirs.mean) / theirs.epistemic_sd).max() < 0.15
    assert ours.epistemic_sd == approx(theirs.epistemic_sd, rel=0.15)


def test_it_draws_until_the_ess_is_enough_unless_told_how_many():
    wide, narrow = (bt.fit_collapsed(replace(MODEL, layers=(1, h, 1)), X, Y) for h in (64, 16))
    assert min(wide.ess, narrow.ess) >= 500
    assert len(wide.history["objective"]) < len(narrow.history["objective"])
    assert len(bt.fit_collapsed(MODEL, X, Y, samples=777).history["objective"]) == 777


def test_a_posterior_from_a_few_samples_is_refused_with_advice():
    model = replace(MODEL, layers=(1, 3, 1), likelihood=bt.Gaussian(0.02))
    with pytest.raises(ValueError, match=r"only \d\.\d of 20,000.*wider layers.*fit_laplace"):
        bt.fit_collapsed(model, X, Y)
    with pytest.warns(UserWarning, match="of 100, too low to trust"):
        bt.fit_collapsed(model, X, Y, samples=100)


def test_a_state_on_the_way_is_the_fit_from_the_samples_so_far():
    first, *_ = bt.fit_collapsed.states(MODEL, X, Y, samples=1200)
    shorter = bt.fit_collapsed(MODEL, X, Y, samples=len(first.fit().history["objective"]))
    assert first.fit().predict(GRID).mean == approx(shorter.predict(GRID).mean)


def test_chunks_change_nothing_but_the_random_numbers(monkeypatch):
    whole = bt.fit_collapsed(MODEL, X, Y).predict(GRID)
    monkeypatch.setattr("bnn_teach._fits.collapsed.CHUNK", 20_000)
    chunked = bt.fit_collapsed(MODEL, X, Y).predict(GRID)
    assert np.abs((chunked.mean - whole.mean) / whole.epistemic_sd).max() < 0.2


def test_it_saves_starts_other_fits_and_keeps_the_users_units(tmp_path):
    x, y = 100 * X + 5, 30 * Y - 2
    fit = bt.fit_collapsed(MODEL, x, y, standardize=True)
    unit = bt.fit_collapsed(MODEL, X, Y, standardize=True)
    assert fit.log_evidence() == approx(unit.log_evidence() - 12 * np.log(30))
    fit.save(tmp_path / "fit")
    back = bt.load(tmp_path / "fit")
    assert (back.ess, back.log_evidence()) == (fit.ess, fit.log_evidence())
    assert np.array_equal(back.sample_functions(x), fit.sample_functions(x))
    assert bt.metrics.rmse(bt.fit_map(MODEL, x, y, start=back, steps=20).predict(x), y) < 15


def test_another_likelihood_is_pointed_to_the_fits_that_take_it():
    with pytest.raises(ValueError, match="not Poisson.*fit_laplace"):
        bt.fit_collapsed(bt.BNN((1, 2, 1), likelihood=bt.Poisson()), [0, 1], [2, 3])


def test_the_least_ess_holds_where_many_rows_allow_few_samples(monkeypatch):
    monkeypatch.setattr("bnn_teach._fits.collapsed.MOST_SAMPLES_TIMES_ROWS", 200 * len(X))
    monkeypatch.setattr("bnn_teach._fits.collapsed._ess", lambda log_weights: 25.0)
    with pytest.raises(ValueError, match="only 25.0 of 200"):
        bt.fit_collapsed(MODEL, X, Y)
