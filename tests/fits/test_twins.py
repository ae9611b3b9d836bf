"""Each quick twin equals its readable definition, in value and in every derivative."""

from types import SimpleNamespace

import autograd.numpy as np
import pytest
from autograd import value_and_grad
from hypothesis import given, strategies as st
from pytest import approx
from scipy import stats

from bnn_teach import adam, elbo, layers
from bnn_teach._fits.fast import autodiff, densities, network, steps
from bnn_teach.gaussian import Layerwise, MeanField
from bnn_teach.likelihoods import Gaussian

sizes = st.integers(1, 4)


def quick_value_and_grad(function, parameters):
    return value_and_grad(lambda p: function(autodiff.unpacked(p)))(parameters)


def assert_twins(quick, plain, shapes):
    rng = np.random.default_rng(0)
    arguments = {"all": [rng.normal(size=shape) for shape in shapes]}
    value, gradient = quick_value_and_grad(lambda p: np.sum(np.sin(quick(*p["all"]))), arguments)
    expected, reference = value_and_grad(lambda p: np.sum(np.sin(plain(*p["all"]))))(arguments)
    assert value == approx(expected)
    for ours, theirs in zip(gradient["all"], reference["all"], strict=True):
        assert np.shape(ours) == np.shape(theirs)
        assert ours == approx(theirs)

    single = {"all": [array.astype(np.float32) for array in arguments["all"]]}
    _, gradient = quick_value_and_grad(lambda p: np.sum(quick(*p["all"])), single)
    assert all(array.dtype == np.float32 for array in gradient["all"])


@given(sizes, sizes, sizes, sizes, st.booleans(), st.booleans(), st.booleans())
def test_lrt_layer(samples, rows, fan_in, fan_out, stacked, shared_variance, shared_noise):
    weights = (fan_in + 1, fan_out)
    assert_twins(
        lambda h, m, v, e: network.lrt_layer(h, MeanField(m, v), e),
        lambda h, m, v, e: layers.lrt_layer(h, MeanField(m, v), e),
        [
            (samples, rows, fan_in) if stacked else (rows, fan_in),
            weights,
            () if shared_variance else weights,
            (samples, 1 if shared_noise else rows, fan_out),
        ],
    )


@given(sizes, sizes, sizes, sizes, st.booleans(), st.booleans())
def test_dense_layer(samples, rows, fan_in, fan_out, stacked_inputs, stacked_weights):
    inputs = (samples,) * stacked_inputs + (rows, fan_in)
    weights = (samples,) * stacked_weights + (fan_in + 1, fan_out)
    assert_twins(network.dense_layer, layers.dense_layer, [inputs, weights])


@given(sizes, sizes, st.booleans())
def test_kl(rows, columns, shared):
    def by(kl):
        return lambda a, b, c, d: kl(
            Layerwise([MeanField(a, b), MeanField(c, b)]),
            SimpleNamespace(prior=[MeanField(c, d)] * 2),
        )

    shape = (rows, columns)
    shapes = [shape, shape, shape, () if shared else shape]
    assert_twins(by(densities.exact_kl), by(elbo.exact_kl), shapes)


@given(sizes, sizes)
def test_gaussian_likelihood(samples, rows):
    y = np.linspace(-1, 1, rows, dtype=np.float32)
    assert_twins(
        lambda f, v: densities.TwinGaussian(np.exp(v)).log_prob(f, y),
        lambda f, v: Gaussian(np.exp(v)).log_prob(f, y),
        [(samples, rows, 1), ()],
    )


@given(sizes, sizes, st.booleans(), st.booleans())
def test_gaussian_prior(rows, columns, stacked, shared):
    mean = np.linspace(-1, 1, rows * columns, dtype=np.float32).reshape(rows, columns)
    moments = mean, np.float32(0.3) if shared else mean**2
    shapes = [(3,) * stacked + mean.shape]
    assert_twins(densities.TwinMeanField(*moments).log_prob, MeanField(*moments).log_prob, shapes)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_single_precision_noise_is_standard_normal_and_independent(bits):
    noise = steps.TwinGenerator(bits(0)).standard_normal((3, 100_001), np.float32)
    assert noise.shape == (3, 100_001) and noise.dtype == np.float32
    assert stats.kstest(noise.ravel(), "norm").pvalue > 2 * stats.norm.sf(4)
    first, second = noise.ravel()[:150_001], noise.ravel()[150_002:]  # the two halves of each pair
    for power in (1, 2):
        assert abs(np.corrcoef(first**power, second**power)[0, 1]) < 4 / np.sqrt(len(first))


def test_tanh():
    assert_twins(network.tanh, np.tanh, [(3, 4)])


def test_a_parameter_used_twice_or_never_gets_its_right_gradient():
    parameters = {"a": [np.array([1.0, 2.0]), np.array([3.0])]}
    _, gradient = quick_value_and_grad(lambda p: np.sum(p["a"][0] * p["a"][0]), parameters)
    assert gradient["a"][0] == approx([2, 4])
    assert gradient["a"][1] == approx([0])


@pytest.mark.parametrize("rate", [0.1, np.linspace(0.01, 0.2, 11)], ids=["one rate", "one each"])
def test_adam_across_blocks(rate, monkeypatch):
    monkeypatch.setattr(steps, "BLOCK", 4)
    rng = np.random.default_rng(0)
    quick = plain = (rng.normal(size=11), (0, 0))
    for step in range(1, 6):
        g = rng.normal(size=11)
        quick = steps.adam_step(quick[0], g.copy(), quick[1], step, rate)
        plain = adam.adam_step(plain[0], g, plain[1], step, rate)
    assert quick[0] == approx(plain[0])
