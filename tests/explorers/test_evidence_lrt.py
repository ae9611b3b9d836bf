"""Lecture 08's explorers, and what its prose says about them."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import bnn_teach as bt
from bnn_teach.explorers.evidence_line import line_data
from bnn_teach.explorers.evidence_lrt import ESTIMATORS, line_model
from bnn_teach.snis import effective_sample_size


@pytest.mark.parametrize(
    ("estimator", "cross"),
    [("reparam", -0.5), ("lrt_joint", -0.5), ("lrt_pointwise", 0), ("lrt_shared", 6.5**0.5)],
)
def test_every_draw_has_the_right_sds_but_lrt_has_the_wrong_covariance(estimator, cross):
    result = bt.explorers.lost_correlation().set(estimator=estimator, other=-1.5).result
    assert result.covariance == pytest.approx(np.array([[2.09, -0.5], [-0.5, 3.34]]))
    products = result.pairs[:, :, None] * result.pairs[:, None, :]
    expected = [[2.09, cross], [cross, 3.34]]
    assert np.all(np.abs(products.mean(axis=0) - expected) < 4 * stats.sem(products))


@pytest.fixture(scope="module")
def arrows(from_defaults):
    return from_defaults(bt.explorers.estimator_arrows())


def reaches(arrows, target, **values):
    """Whether 18 estimates have the target as their mean, within four standard errors."""
    estimates = np.concatenate([arrows(seed=seed, **values).estimates for seed in range(3)])
    return np.all(np.abs(estimates.mean(axis=0) - target) < 4 * stats.sem(estimates))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_all_six_follow_the_evidence_at_one_point(arrows, estimator):
    evidence, own = arrows(estimator=estimator, points=1).exact
    assert own == pytest.approx(evidence)
    assert reaches(arrows, evidence, estimator=estimator, points=1)


@pytest.mark.parametrize(
    ("estimator", "proposal"),
    [("lrt_pointwise", "prior"), ("lrt_pointwise", "repaired"), ("lrt_shared", "published")],
)
def test_lrt_follows_its_own_surface_at_twenty_points(arrows, estimator, proposal):
    evidence, own = arrows(estimator=estimator).exact
    assert evidence[0] > 0 > own[0]
    assert reaches(arrows, own, estimator=estimator, proposal=proposal)


def test_pointwise_noise_gradient_has_the_wrong_sign_under_a_narrow_prior(arrows):
    result = arrows(prior_sd=0.3)
    assert result.exact[0][1] < 0 < np.min(result.estimates, axis=0)[1]


def test_product_weights_collapse(arrows):
    assert arrows(estimator="lrt_product").ess < 2


def test_a_proposal_that_makes_no_sense_is_explained(arrows):
    result = arrows(estimator="score", proposal="published")
    assert not result.estimates
    assert "no published proposal" in result.note


def test_published_proposal_lowers_the_ess_and_the_repair_raises_it():
    explorer = bt.explorers.noise_proposals()
    ess = {
        kind: np.median(effective_sample_size(explorer.set(proposal=kind).result.weights.value))
        for kind in ("prior", "published", "repaired")
    }
    assert 2 * ess["published"] < ess["prior"] < ess["repaired"] / 5
    model, options = line_model(0.3, 0.2), {"estimator": "lrt_pointwise", "samples": 1000}
    learnt = bt.evidence_gradient(model, *line_data(), proposal="repaired", **options)
    assert learnt.ess == pytest.approx(ess["repaired"], rel=0.1)


def test_repair_keeps_three_quarters_of_the_samples_at_every_corner():
    explorer = bt.explorers.noise_proposals()
    error = np.sqrt(1000 * 0.75 * 0.25)  # of the count that the mixture's Gaussian supplies
    for prior_sd, noise_sd in product((0.16, 1.4), (0.05, 1)):
        result = explorer.set(proposal="repaired", prior_sd=prior_sd, noise_sd=noise_sd).result
        assert effective_sample_size(result.weights.value).min() > 750 - 4 * error


def test_each_points_noise_posterior_is_that_of_a_one_weight_linear_model():
    posterior = bt.explorers.noise_proposals().result.posterior
    for n, (x, y) in enumerate(zip(*line_data(), strict=True)):
        design, prior = [[0.3 * np.hypot(x, 1)]], bt.linear.isotropic(1)
        exact = bt.linear.posterior(design, [y], prior=prior, noise_sd=0.2)
        assert posterior.mean[n] == pytest.approx(exact.mean)
        assert posterior.sd[n] == pytest.approx(exact.sd)
