"""What a user passes or overrides is used, or named."""

from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx

import bnn_teach as bt


class Doubled(bt.BNN):
    """Only `forward` knows that the outputs are doubled."""

    def forward(self, weights, x):
        return 2 * super().forward(weights, x)


class DoubledEverywhere(bt.BNN):
    def propagate(self, x, layer):
        return 2 * super().propagate(x, layer)


class Narrower(bt.BNN):
    @property
    def prior(self):
        return [bt.MeanField(p.mean, p.log_variance - np.log(4)) for p in super().prior]


@pytest.mark.parametrize(
    "fitter, options, name",
    [
        (bt.fit_vi, {}, "forward_lrt"),
        (bt.fit_prior, {"estimator": "lrt_pointwise"}, "forward_lrt"),
        (bt.fit_prior, {"estimator": "reparam"}, "propagate"),
        (bt.fit_prior, {"estimator": "score", "proposal": "repaired"}, "propagate"),
        (bt.fit_laplace, {}, "propagate"),
    ],
)
def test_a_method_that_would_go_round_an_override_refuses(line, fitter, options, name):
    with pytest.raises(ValueError, match=f"Doubled.forward.*`{name}`"):
        fitter(Doubled((1, 1)), line.x, line.y, **options)
    fitter(DoubledEverywhere((1, 1)), line.x, line.y, steps=2, warn=False, **options)


@pytest.mark.parametrize("fast", [False, True])
def test_a_method_that_runs_the_override_meets_the_exact_answer(line, fast):
    model = Doubled((1, 1), likelihood=line.model.likelihood, prior_sd=line.model.prior_sd / 2)
    fit = bt.fit_vi(model, line.x, line.y, estimator="reparam", steps=600, fast=fast)
    assert 2 * fit.posterior[0].mean[:, 0] == approx(line.posterior.mean, abs=0.02)
    assert fit.elbo() == approx(line.log_evidence, abs=0.15)


@pytest.mark.parametrize("fast", [False, True])
def test_an_overridden_prior_is_used_once(line, quick_fit, fast):
    options = {"warn": False, "fast": fast}
    if quick_fit.func in (bt.fit_vi, bt.fit_prior):
        options["learn"] = "noise_sd"
    own, same = (
        quick_fit(model, line.x, line.y, **options)
        for model in (Narrower((1, 2, 1), prior_sd=2.0), bt.BNN((1, 2, 1), prior_sd=1.0))
    )
    assert own.predict(line.x).mean == approx(same.predict(line.x).mean)


def test_an_overridden_prior_cannot_be_learnt(line):
    with pytest.raises(ValueError, match="Narrower has its own `prior`"):
        bt.fit_vi(Narrower((1, 1)), line.x, line.y, learn="prior_sd")


def test_a_q_that_is_no_longer_gaussian_is_not_taken_for_one(line):
    @dataclass(frozen=True)
    class Uniform(bt.MeanField):
        def sample(self, noise):
            return self.mean + np.tanh(noise)

    with pytest.raises(ValueError, match="one MeanField for each layer.*write a family"):
        bt.elbo_gradient(line.model, [Uniform(np.zeros((2, 1)), 0.0)], line.x, line.y)


@pytest.mark.parametrize(
    "learn, settings, unused",
    [
        ("prior_sd", {"noise_sd": 0.3}, "noise_sd"),
        (("prior_sd", "noise_sd"), {"variance_for_noise": 0.1}, "variance_for_noise"),
        ("noise_sd", {"noise_sd": 0.3, "scale": 2.0}, "scale"),
    ],
)
def test_a_hyperpriors_setting_that_covers_nothing_is_named(line, learn, settings, unused):
    with pytest.warns(UserWarning, match=f"hyperprior's {unused} has no effect"):
        bt.fit_vi(*line.data, learn=learn, hyperprior=bt.Hyperprior(**settings), steps=300)


def test_initial_sd_beside_a_q_to_start_from_is_named(line):
    start = bt.fit_vi(*line.data, steps=300)
    with pytest.warns(UserWarning, match="initial_sd has no effect"):
        bt.fit_vi(*line.data, start=start, initial_sd=1.0, steps=5)


def test_weights_of_other_shapes_are_refused_before_training(quick_fit, line):
    class Convolution(bt.BNN):
        shapes = [(4, 2), (7, 1)]

    with pytest.raises(ValueError, match="Convolution has its own `shapes`.*pytorch"):
        quick_fit(Convolution((1, 6, 1)), line.x, line.y)
