import dataclasses

import numpy as np
import pytest
from hypothesis import given, strategies as st
from pytest import approx
from scipy import special, stats

import bnn_teach as bt
from bnn_teach import layers, network
from bnn_teach.gaussian import Layerwise


def draw(model, q, samples, rng):
    return Layerwise(q).sample(Layerwise(q).noise(samples, rng))


FOUR_SIGMA = 2 * stats.norm.sf(4)


def test_the_prior_has_variance_prior_sd_squared_over_fan_in():
    first, second = bt.BNN((4, 9, 1), prior_sd=(2, 6)).prior
    assert first.variance == approx(np.full((5, 9), 4 / 4))
    assert second.variance == approx(np.full((10, 1), 36 / 9))
    assert not first.mean.any()


@pytest.mark.parametrize(
    "name, activation",
    [
        ("tanh", np.tanh),
        ("relu", lambda z: z * (z > 0)),
        ("sigmoid", special.expit),
        ("softplus", lambda z: np.log1p(np.exp(z))),
    ],
)
def test_forward_is_the_textbook_network(name, activation):
    rng = np.random.default_rng(0)
    x, a, b = rng.normal(size=(5, 2)), rng.normal(size=(3, 4)), rng.normal(size=(5, 1))
    expected = activation(x @ a[:2] + a[2]) @ b[:4] + b[4]
    assert bt.BNN((2, 4, 1), activation=name).forward([a, b], x) == approx(expected)


@given(st.lists(st.integers(1, 4), min_size=2, max_size=4), st.integers(1, 5), st.integers(1, 3))
def test_both_passes_agree_in_shape_and_value_as_the_variance_vanishes(widths, rows, samples):
    model = bt.BNN(widths, likelihood=bt.Categorical() if widths[-1] > 1 else bt.Gaussian())
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, widths[0]))
    q = [bt.MeanField(rng.normal(size=shape), np.full(shape, -60.0)) for shape in model.shapes]
    local = model.forward_lrt(q, x, [rng.normal(size=(samples, rows, w)) for w in widths[1:]])
    assert local.shape == (samples, rows, widths[-1])
    assert local == approx(model.forward(draw(model, q, samples, rng), x), abs=1e-9)


def test_lrt_keeps_each_points_distribution_and_drops_the_correlation():
    rng, samples = np.random.default_rng(0), 20_000
    model, x = bt.BNN((1, 3, 1), prior_sd=2.0), np.array([[1.5], [1.6]])
    q = [bt.MeanField(rng.normal(size=s), rng.normal(size=s)) for s in model.shapes]
    whole = model.forward(draw(model, q, samples, rng), x)[..., 0]
    local = model.forward_lrt(q, x, [rng.normal(size=(samples, 2, w)) for w in (3, 1)])[..., 0]
    assert stats.ks_2samp(whole[:, 0], local[:, 0]).pvalue > FOUR_SIGMA
    assert np.corrcoef(whole.T)[0, 1] > 0.9
    assert abs(np.corrcoef(local.T)[0, 1]) < 4 / np.sqrt(samples)


def test_the_joint_layer_has_the_covariance_of_sampled_weights():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(3, 5))
    # With the identity as noise, the output is the factor itself.
    factor = layers.joint_layer(inputs, bt.MeanField(np.zeros((6, 3)), np.log(2.0)), np.eye(3))
    assert factor @ factor.T == approx(2 * (inputs @ inputs.T + 1), abs=1e-4)


def test_sampled_functions_do_not_depend_on_chunks_or_on_other_rows(monkeypatch):
    model, x = bt.BNN((1, 8, 1)), np.linspace(-1, 1, 50)
    functions = model.sample_functions(x, samples=4, seed=1)
    assert functions.shape == (4, 50)
    assert model.sample_functions(x[:7], samples=4, seed=1) == approx(functions[:, :7])
    monkeypatch.setattr(network, "CHUNK", 100)
    assert model.sample_functions(x, samples=4, seed=1) == approx(functions)


def test_a_model_is_frozen_and_prints_briefly():
    model = bt.BNN((784, 400, 1), prior_mean=[np.ones((785, 400)), 0.0])
    assert len(repr(model)) < 160
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.prior_sd = 2.0


@pytest.mark.parametrize(
    "options, message",
    [
        ({"layers": (3,)}, "lists every width"),
        ({"layers": 16}, "lists every width"),
        ({"layers": (1, 0, 1)}, "whole number"),
        ({"layers": (1, 2.5, 1)}, "whole number"),
        ({"layers": (1, 3)}, "does not fit a last layer of 3"),
        ({"likelihood": bt.Categorical()}, "does not fit a last layer of 1"),
        ({"likelihood": bt.Gaussian}, "with the brackets"),
        ({"activation": "swish"}, "one of 'tanh'"),
        ({"prior_sd": 0}, "prior_sd must be one positive"),
        ({"prior_sd": (1, -1)}, "prior_sd must be one positive"),
        ({"prior_sd": np.nan}, "prior_sd holds NaN"),
        ({"prior_sd": (1, 1, 1)}, "2 entries"),
        ({"prior_mean": [np.zeros((1, 4)), 0]}, r"shapes \[\(2, 4\), \(5, 1\)\]"),
    ],
)
def test_a_bad_model_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bt.BNN(**{"layers": (1, 4, 1)} | options)
