from types import SimpleNamespace

import autograd.numpy as np
import pytest
from autograd import grad
from hypothesis import given, strategies as st
from pytest import approx
from scipy import stats

import bnn_teach as bt
from bnn_teach import linear


def random_normal(rng, size):
    root = rng.normal(size=(size, size))
    return linear.Normal(rng.normal(size=size), root @ root.T + 0.1 * np.eye(size))


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    rows, size, noise_sd = (
        draw(st.integers(1, 12)),
        draw(st.integers(1, 5)),
        draw(st.floats(0.1, 3)),
    )
    x, y, prior = rng.normal(size=(rows, size)), rng.normal(size=rows), random_normal(rng, size)
    covariance = x @ prior.covariance @ x.T + noise_sd**2 * np.eye(rows)
    return SimpleNamespace(
        x=x,
        y=y,
        prior=prior,
        noise_sd=noise_sd,
        model={"prior": prior, "noise_sd": noise_sd},
        q=random_normal(rng, size),
        covariance=covariance,
        log_evidence=stats.multivariate_normal(x @ prior.mean, covariance).logpdf(y),
    )


@given(problems())
def test_evidence_is_the_density_of_y_in_n_dimensions(p):
    assert linear.log_evidence(p.x, p.y, **p.model) == approx(p.log_evidence)


@given(problems())
def test_posterior_is_the_joint_gaussian_conditioned_on_y(p):
    gain = p.prior.covariance @ p.x.T @ np.linalg.inv(p.covariance)
    exact = linear.posterior(p.x, p.y, **p.model)
    assert exact.mean == approx(p.prior.mean + gain @ (p.y - p.x @ p.prior.mean), abs=1e-8)
    expected = p.prior.covariance - gain @ p.x @ p.prior.covariance
    assert exact.covariance == approx(expected, abs=1e-8)


@given(problems())
def test_the_bound_falls_short_by_the_kl_and_is_tight_at_the_posterior(p):
    exact = linear.posterior(p.x, p.y, **p.model)
    gap = p.log_evidence - linear.elbo(p.q, p.x, p.y, **p.model)
    assert gap > 0
    assert gap == approx(linear.kl(p.q, exact))
    assert linear.elbo(exact, p.x, p.y, **p.model) == approx(p.log_evidence)


@given(problems())
def test_the_best_mean_field_is_where_the_bounds_gradient_vanishes(p):
    best = linear.best_mean_field(linear.posterior(p.x, p.y, **p.model))

    def bound(q):
        return linear.elbo(linear.Normal(q[0], np.diag(np.exp(q[1]))), p.x, p.y, **p.model)

    assert grad(bound)(np.array([best.mean, 2 * np.log(best.sd)])) == approx(0, abs=1e-7)


@given(problems())
def test_the_two_other_snis_objectives_match_scipy(p):
    mean, sd = p.x @ p.prior.mean, np.sqrt(np.diag(p.x @ p.prior.covariance @ p.x.T))
    pointwise = stats.norm(mean, np.hypot(sd, p.noise_sd)).logpdf(p.y).sum()
    shared = stats.multivariate_normal(mean, np.outer(sd, sd) + p.noise_sd**2 * np.eye(len(sd)))
    assert linear.pointwise_objective(p.x, p.y, **p.model) == approx(pointwise)
    assert linear.shared_objective(p.x, p.y, **p.model) == approx(shared.logpdf(p.y))


def test_kl_is_the_mean_log_ratio_of_samples():
    rng = np.random.default_rng(0)
    q, p = random_normal(rng, 3), random_normal(rng, 3)
    weights = q.sample(samples=20_000, seed=1)
    ratios = q.log_prob(weights) - stats.multivariate_normal(p.mean, p.covariance).logpdf(weights)
    assert linear.kl(q, p) == approx(ratios.mean(), abs=4 * stats.sem(ratios))


def test_with_no_data_the_posterior_is_the_prior():
    prior = linear.isotropic(2, sd=3.0)
    assert linear.posterior(np.zeros((0, 2)), [], prior=prior, noise_sd=1).sd == approx([3, 3])


def test_design_and_prior_follow_the_networks_layout():
    assert linear.design([2, 3], degree=2).tolist() == [[4, 2, 1], [9, 3, 1]]
    assert linear.prior_of(bt.BNN((4, 1), prior_sd=6.0)).sd == approx(np.full(5, 3))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: linear.Normal([0, 0], [1, 1]), "np.diag"),
        (lambda: linear.Normal([0, 0], [[1, 2], [2, 1]]), "positive definite"),
        (lambda: linear.isotropic(2, sd=0), "sd must be one positive"),
        (lambda: linear.prior_of(bt.BNN((1, 2, 1))), "is a linear model"),
        (lambda: linear.posterior([1], [1], prior=1.0, noise_sd=1), "isotropic"),
        (lambda: linear.posterior([1], [1], prior=linear.isotropic(2), noise_sd=1), "column"),
        (lambda: linear.posterior([1], [1, 2], prior=linear.isotropic(1), noise_sd=1), "2 targets"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
