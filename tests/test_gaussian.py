import numpy as np
from hypothesis import given, strategies as st
from pytest import approx
from scipy import integrate, stats

from bnn_teach.gaussian import MeanField, kl

means, log_variances = st.floats(-3, 3), st.floats(-3, 3)


@given(means, log_variances, means, log_variances)
def test_kl_matches_quadrature(m1, v1, m2, v2):
    q, p = stats.norm(m1, np.exp(v1 / 2)), stats.norm(m2, np.exp(v2 / 2))
    w = np.linspace(*q.interval(1 - 1e-14), 2001)
    exact = integrate.simpson(q.pdf(w) * (q.logpdf(w) - p.logpdf(w)), x=w)
    ours = kl(MeanField(np.full((2, 3), m1), v1), MeanField(np.full((2, 3), m2), v2))
    assert ours == approx(6 * exact, abs=1e-8)


def test_log_prob_matches_scipy_for_each_sample():
    rng = np.random.default_rng(0)
    q = MeanField(rng.normal(size=(3, 2)), rng.normal(size=(3, 2)))
    weights = rng.normal(size=(5, 3, 2))
    assert q.log_prob(weights) == approx(stats.norm(q.mean, q.sd).logpdf(weights).sum((1, 2)))


def test_a_sample_lies_noise_many_sds_from_the_mean():
    q = MeanField(np.ones((2, 1)), np.log(9.0))
    assert q.sample(np.array([[2.0], [-1.0]])).ravel() == approx([7, -2])
    assert q.variance == approx(np.full((2, 1), 9))
