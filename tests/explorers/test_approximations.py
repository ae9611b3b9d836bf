"""Lecture 11's explorers, against the package and against brute force."""

import numpy as np
import pytest
from autograd import grad
from matplotlib.text import Text
from pytest import approx
from scipy import integrate, stats
from scipy.special import logsumexp

import bnn_teach as bt
from bnn_teach.beyond.diagnostics import effective_sample_size
from bnn_teach.explorers.approximations import GRID, WARMUP, Band, OneUnit, X, Y, distance

GAP, CLUSTER = 30, 45  # where GRID is 0 and 1.5


def brute_force(prior_sd, noise_sd):
    """Every pair of weights on a grid, their posterior probabilities, and the log evidence."""
    axis, spacing = np.linspace(-5 * prior_sd, 5 * prior_sd, 401, retstep=True)
    w = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    log_joint = stats.norm.logpdf(Y, w[:, 1:] * np.tanh(w[:, :1] * X), noise_sd).sum(axis=1)
    log_joint += stats.norm.logpdf(w, 0, prior_sd).sum(axis=1)
    total = logsumexp(log_joint)
    return w, np.exp(log_joint - total), total + 2 * np.log(spacing)


@pytest.fixture(scope="module")
def chains(from_defaults):
    return from_defaults(bt.explorers.hmc_paths())


@pytest.fixture(scope="module")
def peak(from_defaults):
    return from_defaults(bt.explorers.laplace_at_the_peak())


def test_the_hand_written_gradient_is_that_of_the_package():
    model = bt.BNN((1, 1, 1))

    def log_joint(w):
        weights = [w[d] * np.array([[1.0], [0.0]]) for d in range(2)]  # no biases
        fit = bt.Gaussian(0.4).log_prob(model.forward(weights, X[:, None]), Y).sum()
        return fit + bt.linear.isotropic(2, sd=1.5).log_prob(w)

    w = np.array([0.7, -1.2])
    _, value, slope = OneUnit(1.5, 0.4).at(w[None])
    assert value[0] == approx(log_joint(w))
    assert slope[0] == approx(grad(log_joint)(w))


def test_the_default_chains_mix_and_find_the_exact_means(chains):
    found, (w, share, _) = chains(), brute_force(1.5, 0.4)
    draws = np.abs(found.positions[WARMUP:])
    error = draws.std(axis=(0, 1)) / np.sqrt(effective_sample_size(draws))
    assert found.diagnostics.mixed
    assert np.all(np.abs(draws.mean(axis=(0, 1)) - share @ np.abs(w)) < 4 * error)


@pytest.mark.parametrize("values", [{"step_size": 0.005}, {"steps": 1}])
def test_short_paths_are_accepted_and_do_not_mix(chains, values):
    found = chains(**values)
    assert found.acceptance > 0.95
    assert not found.diagnostics.mixed


@pytest.mark.parametrize("values", [{"step_size": 0.6}, {"noise_sd": 0.1}])
def test_steps_too_long_for_the_valley_are_rejected(chains, values):
    found = chains(**values)
    assert found.acceptance < 0.01
    assert not found.diagnostics.mixed


@pytest.mark.parametrize(("prior_sd", "noise_sd"), [(1.5, 0.4), (0.5, 0.1), (3, 1)])
def test_the_exact_evidence_and_band_agree_with_a_grid(peak, prior_sd, noise_sd):
    found = peak(prior_sd=prior_sd, noise_sd=noise_sd)
    w, share, log_evidence = brute_force(prior_sd, noise_sd)
    f = w[:, 1] * np.tanh(w[:, 0] * GRID[-1])
    assert found.exact_log_evidence == approx(log_evidence, abs=0.01)
    assert found.bands["exact"].mean[-1] == approx(share @ f, rel=0.01)
    assert found.bands["exact"].sd[-1] ** 2 == approx(share @ (f - share @ f) ** 2, rel=0.01)


def test_laplace_is_better_with_less_noise(peak):
    def error(found):
        return abs(found.log_evidence + np.log(2) - found.exact_log_evidence)

    assert error(peak(noise_sd=0.1)) < 0.2 < error(peak(noise_sd=1))


def test_linearising_beats_putting_the_draws_through_the_network(peak):
    exact, linearised, network = peak().bands.values()
    assert distance(exact, linearised, 0.4) < distance(exact, network, 0.4)
    assert network.mean[CLUSTER] < 0.8 * exact.mean[CLUSTER]
    assert network.sd[CLUSTER] > 2 * exact.sd[CLUSTER]


def test_the_distance_is_the_kl_divergence_of_the_predictions():
    p, q = stats.norm(0.2, np.hypot(0.9, 0.3)), stats.norm(-0.1, np.hypot(0.4, 0.3))
    exact, _ = integrate.quad(lambda y: p.pdf(y) * (p.logpdf(y) - q.logpdf(y)), -12, 12)
    assert distance(Band(0.2, 0.9), Band(-0.1, 0.4), 0.3) == approx(exact)


def read_out(explorer):
    return " ".join(text.get_text() for text in explorer.figure.findobj(Text))


def test_chains_that_are_running_or_unmixed_are_no_reference(monkeypatch):
    brief = {"warmup": 10, "draws": 20, "leapfrog_steps": 2}
    states = bt.fit_hmc.states
    monkeypatch.setattr(bt.fit_hmc, "states", lambda *a, **k: states(*a, **k | brief))
    explorer = bt.explorers.across_the_gap()
    first = next(explorer._scene.compute(prior_sd=2, noise_sd=0.3, gap=2))()
    assert "hmc" in first.unfinished
    assert "through its run" in first.caveat

    found = explorer.set(gap=3).result
    assert not found.unfinished
    assert "NOT MIXED" in found.caveat
    assert "No reference" in read_out(explorer)
    assert "nats" not in read_out(explorer)
    # Across the wide gap Laplace's epistemic sd grows, and mean-field VI's does not.
    assert found.bands["laplace"].sd[GAP] > 1
    assert found.bands["vi"].sd == approx(0.2, abs=0.1)


@pytest.mark.classroom
def test_each_method_errs_as_the_lecture_says():
    found = bt.explorers.across_the_gap().set(gap=2).result
    assert not found.caveat
    hmc = found.bands["hmc"]
    ratio = {name: band.sd / hmc.sd for name, band in found.bands.items()}
    assert ratio["vi"][GAP] < 0.8 < 1.2 < ratio["vi"][CLUSTER]
    assert ratio["laplace"][GAP] > 1.6
    assert ratio["ensemble"][GAP] < 0.3
    order = sorted(found.bands, key=lambda name: distance(hmc, found.bands[name], 0.3))
    assert order == ["hmc", "laplace", "vi", "ensemble", "map"]
