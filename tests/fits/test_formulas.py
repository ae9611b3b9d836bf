"""A student's formula drives the fit, and can be taken out again."""

import autograd.numpy as np
import numpy
import pytest
from pytest import approx

import bnn_teach as bt

paths = pytest.mark.parametrize("fast", [False, True], ids=["plain", "fast"])


def no_noise(inputs, weights, noise):
    return bt.layers.lrt_layer(inputs, weights, 0 * noise)


def doubled(q, p):
    return 2 * bt.gaussian.kl(q, p)


def stand_still(values, gradient, averages, step, learning_rate):
    return values, averages


def posterior(problem, fast, steps=1000):
    (layer,) = bt.fit_vi(*problem.data, steps=steps, fast=fast, warn=False).posterior
    return layer


@paths
def test_with_no_noise_in_the_layer_q_keeps_the_priors_sd(line, fast):
    with bt.using(lrt_layer=no_noise):
        q = posterior(line, fast)
    assert q.mean[:, 0] == approx(line.posterior.mean, abs=1e-3)
    assert q.sd == approx(line.model.prior[0].sd, rel=1e-3)


@paths
def test_twice_the_kl_is_half_the_data(line, fast):
    settings = line.exact | {"noise_sd": 2**0.5 * line.exact["noise_sd"]}
    exact = bt.linear.best_mean_field(bt.linear.posterior(line.design, line.y, **settings))
    with bt.using(kl=doubled):
        q = posterior(line, fast)
    assert bt.linear.kl(bt.linear.Normal(q.mean[:, 0], np.diag(q.variance[:, 0])), exact) < 0.01


@paths
@pytest.mark.parametrize("fitter", [bt.fit_map, bt.fit_ensemble])
def test_an_update_that_stands_still_learns_nothing(line, fitter, fast):
    with bt.using(adam_step=stand_still):
        heights = fitter(*line.data, steps=20, fast=fast, warn=False).history["objective"]
    assert heights == approx(heights[0])


@paths
def test_the_evidence_gradient_and_its_proposal_use_them_too(line, fast):
    def tuned():
        options = {"estimator": "lrt_pointwise", "proposal": "repaired", "samples": 8}
        fit = bt.fit_prior(*line.data, steps=20, fast=fast, warn=False, **options)
        return fit.history["objective"][-1]

    usual = tuned()
    for formula in ({"lrt_layer": no_noise}, {"kl": doubled}, {"adam_step": stand_still}):
        with bt.using(**formula):
            assert tuned() != approx(usual)


@paths
def test_the_packages_own_are_back_after_the_block_even_after_an_error(line, fast):
    before = posterior(line, fast, steps=20)
    formulas = {"lrt_layer": no_noise, "kl": doubled, "adam_step": stand_still}
    with pytest.raises(ZeroDivisionError), bt.using(**formulas), bt.using(kl=lambda q, p: 0.0):
        posterior(line, fast, steps=20)
        raise ZeroDivisionError
    after = posterior(line, fast, steps=20)
    assert np.array_equal(before.mean, after.mean) and np.array_equal(before.sd, after.sd)


def test_the_twin_gives_way_to_a_formula_that_was_simply_assigned(line, monkeypatch):
    usual = bt.layers.lrt_layer
    monkeypatch.setattr(bt.layers, "lrt_layer", lambda h, q, noise: usual(h, q, 0 * noise))
    assert posterior(line, fast=True).sd == approx(line.model.prior[0].sd, rel=1e-3)


def no_square(inputs, weights, noise):
    h = bt.layers.with_ones(inputs)
    return h @ weights.mean + np.sqrt(h @ weights.variance) * noise


@pytest.mark.parametrize(
    "formulas, message",
    [
        ({"lrt": no_noise}, "'lrt_layer', 'kl', 'adam_step', not 'lrt'"),
        ({"kl": 0.0}, "no brackets"),
        ({"kl": lambda q, p: None}, "returned nothing"),
        ({"kl": lambda q, p: q.mean**2}, r"sum over the weights: shape \(\). It gave shape \(3, 6"),
        ({"kl": lambda q, p: float(numpy.sum(q.mean))}, "Your kl cannot be differentiated"),
        ({"lrt_layer": no_square}, r"no_square returned NaN.*\n.*line \d+:  return h @"),
        ({"adam_step": lambda values, *_: values}, "new values and two averages"),
    ],
)
def test_a_formula_that_cannot_run_is_named_before_anything_is_replaced(formulas, message):
    usual = bt.layers.lrt_layer
    with pytest.raises(ValueError, match=message), bt.using(**{"lrt_layer": no_noise} | formulas):
        pytest.fail("the block ran")
    assert bt.layers.lrt_layer is usual
