"""A prior sd for each input: automatic relevance determination."""

import autograd.numpy as np
import pandas as pd
import pytest
from autograd import grad
from numpy.random import default_rng
from pytest import approx
from scipy import optimize

import bnn_teach as bt
from bnn_teach import linear

LEARN = ("prior_sd_per_input", "noise_sd")


def evidence_of(plane):
    def evidence(log_variances):
        prior = linear.Normal(np.zeros(3), np.diag(np.exp(log_variances)))
        return linear.log_evidence(plane.design, plane.y, prior=prior, noise_sd=0.5)

    return evidence


def test_on_a_plane_the_gradient_is_the_closed_forms(plane):
    found = bt.evidence_gradient(*plane.data, learn="prior_sd_per_input").gradient
    exact = grad(evidence_of(plane))(np.log(np.full(3, 1.5**2 / 2)))
    assert found["prior_log_variance"][0][:, 0] == approx(exact)


@pytest.mark.parametrize("fitter", [bt.fit_prior, bt.fit_laplace])
def test_on_a_plane_the_fit_ends_at_the_peak_of_the_evidence(plane, fitter):
    peak = optimize.minimize(lambda v: -evidence_of(plane)(v), np.zeros(3)).x
    fit = fitter(*plane.data, learn="prior_sd_per_input")
    assert fit.relevance.to_numpy() == approx(np.exp(peak[:2] / 2) * plane.x.std(0), rel=0.02)


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("estimator", ["collapsed", "score", "lrt_joint", "lrt_pointwise"])
def test_an_inputs_gradient_is_the_sum_over_its_weights(plane, estimator, fast):
    options = {"estimator": estimator, "fast": fast, "warn": False, "samples": 20}
    model = bt.BNN((2, 4, 1), prior_sd=[np.ones((3, 4)), np.ones((5, 1))])
    by_input, by_weight = (
        bt.evidence_gradient(model, plane.x, plane.y, learn=learn, **options).gradient
        for learn in ("prior_sd_per_input", "prior_sd_per_weight")
    )
    summed = by_weight["prior_log_variance"][0].sum(axis=1, keepdims=True)
    assert by_input["prior_log_variance"][0] == approx(summed)


@pytest.mark.parametrize("fitter", [bt.fit_prior, bt.fit_vi, bt.fit_laplace])
def test_junk_columns_are_found_by_name_whatever_their_units(fitter, tmp_path):
    rng = default_rng(0)
    x = pd.DataFrame(rng.normal(size=(150, 5)), columns=["dose", "shoe", "age", "dice", "moon"])
    y = np.sin(1.5 * x.dose.to_numpy()) + 0.7 * x.age + 0.2 * rng.normal(size=150)
    x = x.assign(dose=x.dose / 1000, dice=x.dice * 1000, batch=7.0)
    fit = fitter(bt.BNN((6, 16, 1)), x, y, learn=LEARN, standardize=True, fast=True)
    relevance = fit.relevance
    assert relevance[["dose", "age"]].min() > 3 * relevance.drop(["dose", "age"]).max()
    assert relevance["batch"] == 0
    fit.save(tmp_path / "fit")
    assert bt.load(tmp_path / "fit").relevance.equals(relevance)


def test_a_fit_with_one_sd_for_all_inputs_says_what_to_learn(plane):
    with pytest.raises(ValueError, match="learn='prior_sd_per_input'"):
        _ = bt.fit_prior(*plane.data).relevance
