import numpy as np
import pytest
from pytest import approx

import bnn_teach as bt

CONSTANT, VARYING = bt.BNN((1, 16, 1)), bt.BNN((1, 16, 2), likelihood=bt.Heteroscedastic())


@pytest.mark.parametrize("fitter", [bt.fit_vi, bt.fit_laplace])
def test_a_known_noise_curve_is_recovered(fitter):
    rng, ends = np.random.default_rng(0), np.array([-1.0, 1.0])
    x = rng.normal(size=2000)
    y = 30 + 2 * x + np.exp(0.7 * x - 1) * rng.normal(size=2000)
    model = bt.BNN((1, 2), likelihood=bt.Heteroscedastic())
    prediction = fitter(model, x, y, steps=400, standardize=True).predict(ends)
    # Each point has Fisher information 2 for the log sd, so at x = 1 its variance is 1 / N.
    assert np.log(prediction.aleatoric_sd) == approx(0.7 * ends - 1, abs=4 / 2000**0.5)


@pytest.mark.classroom
@pytest.mark.parametrize(
    "fitter, constant, varying, least",
    [
        (bt.fit_laplace, ("prior_sd", "noise_sd"), ("prior_sd",), 0.1),
        (bt.fit_vi, (), (), 0.1),
        (bt.fit_vi, ("prior_sd", "noise_sd"), ("prior_sd",), 0),
    ],
)
def test_on_the_motorcycle_data_varying_noise_predicts_better(fitter, constant, varying, least):
    data, scores = bt.datasets.load("mcycle"), np.zeros((2, 133))
    for test in np.array_split(np.random.default_rng(0).permutation(133), 5):
        x, y = np.delete(data.x, test, axis=0), np.delete(data.y, test)
        for row, model, learn in [(0, CONSTANT, constant), (1, VARYING, varying)]:
            fit = fitter(model, x, y, learn=learn, standardize=True, fast=True)
            scores[row, test] = fit.predict(data.x[test]).log_prob(data.y[test])
    gain = scores[1] - scores[0]
    print(scores.mean(axis=1), f"gain {gain.mean():.2f} ± {gain.std(ddof=1) / 133**0.5:.2f}")
    assert gain.mean() > least


@pytest.mark.parametrize("prior", [{}, {"prior_sd": 1.0}], ids=str)
def test_noise_that_collapses_on_equal_targets_is_refused(prior):
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, 100)
    y = np.where(x > 0, 2 + 1.5 * x + 0.5 * rng.normal(size=100), 0)
    with pytest.raises(ValueError, match="noise has collapsed.*exact zeros"):
        bt.fit_laplace(
            bt.BNN((1, 16, 2), likelihood=bt.Heteroscedastic(), **prior), x, y, fast=True
        )
