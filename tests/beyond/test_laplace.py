from dataclasses import replace

import autograd.numpy as np
import pytest
from autograd import grad, hessian, jacobian
from pytest import approx
from scipy import optimize

import bnn_teach as bt
from bnn_teach import linear
from bnn_teach.arrays import to_layers


def test_on_a_linear_model_it_is_exact(plane):
    fit = bt.fit_laplace(*plane.data, steps=5)
    assert fit.mean == approx(plane.posterior.mean)
    assert fit.covariance == approx(plane.posterior.covariance)
    assert fit.log_evidence() == approx(plane.log_evidence)
    mean, sd = linear.predict(plane.posterior, plane.design)
    prediction = fit.predict(plane.x, samples=20_000)
    assert prediction.mean == approx(mean)
    assert prediction.epistemic_sd == approx(sd, rel=4 / np.sqrt(20_000))  # 10,000 mirrored pairs


def test_mackays_updates_find_the_peak_of_the_exact_evidence(plane):
    def loss(v):
        prior = linear.isotropic(3, sd=np.exp(v[0]))
        return -linear.log_evidence(plane.design, plane.y, prior=prior, noise_sd=np.exp(v[1]))

    peak = optimize.minimize(loss, [0.0, 0.0], jac=grad(loss))
    fit = bt.fit_laplace(*plane.data, learn=("prior_sd", "noise_sd"), steps=5)
    found = [fit.model.prior[0].sd[0, 0], fit.model.likelihood.noise_sd]
    assert found == approx(np.exp(peak.x), rel=1e-4)
    assert fit.log_evidence() == approx(-peak.fun)


def test_without_hidden_layers_the_precision_is_the_hessian(small_task):
    model, x, y = small_task
    model = replace(model, layers=(2, model.layers[-1]))
    fit = bt.fit_laplace(model, x, y, steps=5)

    def height(w):
        return bt.log_joint(model, to_layers(w, model.shapes), x, y)

    assert grad(height)(fit.mean) == approx(0, abs=1e-6)
    assert fit.precision == approx(-hessian(height)(fit.mean), abs=1e-9)


def test_a_network_gets_gauss_newton_curvature_and_linearised_predictions(line):
    model = bt.BNN((1, 3, 2, 1), likelihood=bt.Gaussian(0.3), prior_sd=1.0)
    fit = bt.fit_laplace(model, line.x, line.y, steps=200)

    def slopes(x):
        return jacobian(lambda w: model.forward(to_layers(w, model.shapes), x[:, None])[:, 0])(
            fit.mean
        )

    prior = np.diag(np.repeat([1.0, 3.0, 2.0], [6, 8, 3]))
    assert fit.precision == approx(slopes(line.x).T @ slopes(line.x) / 0.09 + prior)
    far = slopes(np.array([5.0]))
    sd = fit.predict([5.0], samples=20_000).epistemic_sd
    assert sd == approx(np.sqrt(far @ fit.covariance @ far.T)[0], rel=4 / np.sqrt(20_000))


def test_it_fits_the_motorcycle_data_at_a_width_where_mean_field_goes_flat():
    data = bt.datasets.load("mcycle").standardized()
    fit = bt.fit_laplace(bt.BNN((1, 50, 1)), data.x, data.y, learn=("prior_sd", "noise_sd"))
    assert bt.metrics.rmse(fit.predict(data.x), data.y) < 0.5


def test_what_it_cannot_do_is_refused(plane):
    with pytest.raises(ValueError, match="8,001 weights.*fit_vi"):
        bt.fit_laplace(bt.BNN((2, 2000, 1)), plane.x, plane.y)
    with pytest.raises(ValueError, match="For fit_laplace, each name in learn"):
        bt.fit_laplace(*plane.data, learn="prior_mean")
