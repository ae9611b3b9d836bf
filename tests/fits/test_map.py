import numpy as np
import pytest
from pytest import approx
from scipy import stats

import bnn_teach as bt


@pytest.mark.parametrize("batch_size, sds", [(None, 0.01), (10, 0.2)])
def test_map_on_a_linear_model_is_the_posterior_mean(plane, batch_size, sds):
    fit = bt.fit_map(*plane.data, batch_size=batch_size)
    assert np.all(abs(fit.weights[0][:, 0] - plane.posterior.mean) < sds * plane.posterior.sd)
    assert not fit.predict(plane.x).epistemic_sd.any()


def test_the_history_is_the_log_joint_with_its_constants(plane):
    w = plane.posterior.mean
    peak = stats.norm(plane.design @ w, 0.5).logpdf(plane.y).sum() + plane.exact["prior"].log_prob(
        w
    )
    assert bt.fit_map(*plane.data, steps=500).history["objective"][-1] == approx(peak)


def test_an_ensemble_agrees_where_there_is_one_mode(plane):
    fit = bt.fit_ensemble(*plane.data, members=4, steps=800)
    assert fit.weights[0][..., 0] == approx(np.tile(plane.posterior.mean, (4, 1)), abs=1e-4)


def test_an_ensemble_of_networks_disagrees_away_from_the_data():
    x = np.linspace(-1, 1, 20)
    model = bt.BNN((1, 8, 1), likelihood=bt.Gaussian(0.1), prior_sd=3.0)
    near, far = bt.fit_ensemble(model, x, np.sin(3 * x), steps=400).predict([0, 4]).epistemic_sd
    assert far > 10 * near > 0


def test_one_function_of_an_ensemble_is_a_random_member(plane):
    fit = bt.fit_ensemble(*plane.data, members=4, steps=1, warn=False)
    biases = list(fit.weights[0][:, -1, 0])
    drawn = [fit.sample_functions([[0, 0]], samples=1, seed=s)[0, 0] for s in range(400)]
    counts = np.bincount([biases.index(bias) for bias in drawn], minlength=4)
    assert counts == approx(100, abs=4 * np.sqrt(400 * 0.25 * 0.75))


@pytest.mark.parametrize("halves", [0, 1], ids=["all units alike", "two kinds of unit"])
@pytest.mark.parametrize("fitter", [bt.fit_map, bt.fit_laplace])
def test_units_with_the_same_prior_means_do_not_stay_alike(fitter, halves, line):
    first = np.array([[1.0], [-0.5]]) + halves * (np.arange(16) < 8)
    last = np.append(np.full(16, 0.1), 0.3)[:, None]
    model = bt.BNN((1, 16, 1), prior_sd=3.0, prior_mean=[first, last], likelihood=bt.Gaussian(0.1))
    fit = fitter(model, line.x, np.sin(3 * line.x), steps=100, warn=False)
    assert len(np.unique(fit.weights[0][0])) == 16
