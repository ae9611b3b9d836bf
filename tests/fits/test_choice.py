"""What is not stated is chosen from the data, and what is stated is used as stated."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.random import default_rng
from pytest import approx
from scipy import optimize, stats
from sklearn import datasets
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bnn_teach as bt

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
HELMET = bt.datasets.load("mcycle")
TRAIN, TEST = HELMET.split(test_fraction=0.3, seed=0)
X = default_rng(0).uniform(-2, 2, 700)
NOISE = default_rng(1).normal(size=700)


def assert_calibrated(prediction, y, least=0.88):
    assert bt.metrics.coverage(prediction, y) >= least
    assert np.sqrt(np.mean(prediction.sd**2)) < 2 * bt.metrics.rmse(prediction, y)


def in_two_stages(model, x, y, **options):
    return bt.fit_vi(bt.fit_prior(model, x, y, **options).model, x, y, **options)


@pytest.mark.parametrize(
    "fitter",
    [
        *(bt.fit_vi, bt.fit_laplace, bt.fit_collapsed, bt.fit_map, bt.fit_ensemble, in_two_stages),
        pytest.param(bt.fit_hmc, marks=pytest.mark.long),
    ],
)
def test_the_shortest_call_fits_the_motorcycle_data(fitter):
    fit = fitter(bt.BNN((1, 32, 1)), TRAIN.x, TRAIN.y, fast=True)
    assert_calibrated(fit.predict(TEST.x), TEST.y)
    assert bt.metrics.rmse(fit.predict(TEST.x), TEST.y) < 0.6 * TEST.y.std()


def test_the_curve_passes_where_sixteen_readings_lie():
    fit = bt.fit_vi(bt.BNN((1, 16, 1)), HELMET.x, HELMET.y, standardize=True, fast=True)
    lowest = fit.sample_functions(np.linspace(15, 27, 25), samples=500).min(axis=1)
    assert np.mean(lowest < -100) > 0.8


@pytest.mark.long
@pytest.mark.parametrize("fitter", [bt.fit_vi, bt.fit_laplace, bt.fit_map, in_two_stages])
def test_on_many_rows_the_noise_is_lowered_to_the_true_one(fitter):
    x = default_rng(2).normal(size=(1500, 8))
    y = np.tanh(3 * x[:, 0] * x[:, 1]) + 0.1 * default_rng(3).normal(size=1500)
    fit = fitter(bt.BNN((8, 16, 1)), x[:1000], y[:1000], fast=True)
    assert_calibrated(fit.predict(x[1000:]), y[1000:])
    assert fit.predict(x[:1]).aleatoric_sd < 0.3  # hidden layers from the prior leave over 0.5


def test_the_elbo_may_not_raise_the_noise_of_a_wide_network():
    y, model = np.sin(3 * X) + 0.3 * NOISE, bt.BNN((1, 150, 1))
    fit = bt.fit_vi(model, X[:260], y[:260], fast=True)
    assert fit.predict([0]).aleatoric_sd == approx(0.3, rel=0.15)


@pytest.mark.parametrize("fitter", [bt.fit_vi, bt.fit_laplace, bt.fit_map, bt.fit_collapsed])
def test_data_with_no_noise_is_fitted_closely(fitter):
    prediction = fitter(bt.BNN((1, 32, 1)), X[:40], np.sin(2 * X[:40]), fast=True).predict(X)
    assert bt.metrics.rmse(prediction, np.sin(2 * X)) < 0.03
    assert bt.metrics.coverage(prediction, np.sin(2 * X)) > 0.88


def test_where_x_says_nothing_a_flat_fit_is_right_and_silent():
    assert_calibrated(
        bt.fit_vi(bt.BNN((1, 32, 1)), X[:80], NOISE[:80], fast=True).predict(X), NOISE
    )


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("fitter", [bt.fit_vi, bt.fit_laplace])
def test_on_wine_it_keeps_up_with_a_tuned_logistic_regression(fitter):
    x, y = datasets.load_wine(return_X_y=True)
    logistic = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
    model, gaps = bt.BNN((13, 50, 3), likelihood=bt.Categorical()), []
    for test in (np.arange(178) % 5 == fold for fold in range(5)):
        rival = make_pipeline(StandardScaler(), logistic).fit(x[~test], y[~test])
        theirs = rival.predict_log_proba(x[test])[np.arange(test.sum()), y[test]]
        ours = fitter(model, x[~test], y[~test], fast=True).predict(x[test]).log_prob(y[test])
        gaps.extend(theirs - ours)
    assert np.mean(gaps) < 0.1


@pytest.mark.parametrize("rate", [2, 200_000])
@pytest.mark.parametrize("fitter", [bt.fit_vi, bt.fit_laplace])
def test_counts_of_any_size_are_fitted(fitter, rate):
    y = default_rng(0).poisson(rate * np.exp(0.5 * np.sin(2 * X)))
    fit = fitter(bt.BNN((1, 16, 1), likelihood=bt.Poisson()), X[:60], y[:60], fast=True)
    assert_calibrated(fit.predict(X), y)


def test_outliers_do_not_set_a_student_ts_scale():
    y = np.sin(2 * X) + 0.1 * NOISE + 20 * (np.arange(700) % 20 == 0)
    fit = bt.fit_laplace(bt.BNN((1, 16, 1), likelihood=bt.StudentT()), X[:100], y[:100], fast=True)
    assert fit.model.likelihood.scale * fit.scales.y_sd < 0.2


@pytest.mark.parametrize("noise", [None, 20.0], ids=["nothing stated", "noise stated"])
@pytest.mark.parametrize("of_x, of_y", [(1000, 0.001), (0.001, 1000)])
def test_the_units_change_no_prediction(quick_fit, of_x, of_y, noise):
    def predict(a, b):
        model = bt.BNN((1, 4, 1), likelihood=bt.Gaussian(noise * b) if noise else bt.Gaussian())
        return quick_fit(model, a * TRAIN.x, b * TRAIN.y, warn=False).predict(a * TEST.x)

    plain, scaled = predict(1, 1), predict(of_x, of_y)
    assert scaled.mean / of_y == approx(plain.mean, abs=0.01)
    assert scaled.sd / of_y == approx(plain.sd, abs=0.01)


def test_a_stated_noise_is_in_the_users_units_also_when_going_on():
    model, options = bt.BNN((1, 4, 1), likelihood=bt.Gaussian(20.0)), {"steps": 5, "warn": False}
    data = HELMET.x, HELMET.y
    first = bt.fit_vi(model, *data, **options)
    for fit in (
        first,
        bt.fit_map(model, *data, start=first, **options),
        bt.fit_map(first.model, *data, start=first, **options),
        bt.fit_laplace(first.model, *data, **options),
    ):
        assert fit.predict([10]).aleatoric_sd == approx(20)
    asked = bt.fit_map(model, *data, standardize=True, **options)
    assert asked.predict([10]).aleatoric_sd == approx(20 * HELMET.y.std())


def test_a_hyperpriors_noise_is_in_the_users_units_too():
    belief = bt.Hyperprior(noise_sd=5.0, variance_for_noise=1e-6)
    fit = bt.fit_prior(bt.BNN((1, 1)), HELMET.x, HELMET.y, hyperprior=belief, steps=300, warn=False)
    assert fit.predict([10]).aleatoric_sd == approx(5, rel=0.02)


def test_under_a_stated_prior_only_the_noise_is_chosen_and_by_the_evidence():
    x, y = X[:200], 40 * X[:200] + 7 * NOISE[:200]
    fit = bt.fit_laplace(bt.BNN((1, 1), prior_sd=50.0), x, y, steps=10)
    design, prior = bt.linear.design(x), bt.linear.isotropic(2, sd=50.0)
    peak = optimize.minimize_scalar(
        lambda sd: -bt.linear.log_evidence(design, y, prior=prior, noise_sd=sd), bounds=(1, 20)
    )
    assert (fit.chosen, fit.model.prior_sd) == (("noise_sd",), 50)
    assert fit.model.likelihood.noise_sd == approx(peak.x, rel=(2 * 200) ** -0.5)  # its own error
    assert fit.mean == approx(stats.linregress(x, y)[:2], abs=0.05)


def test_stated_means_stay_and_keep_the_data_as_it_is():
    fit = bt.fit_map(bt.BNN((1, 4, 1), prior_mean=0.5), X[:50], NOISE[:50], steps=5, warn=False)
    assert (fit.chosen, fit.model.prior_mean) == (("prior_sd", "noise_sd"), 0.5)


def test_a_model_that_states_everything_is_left_alone_and_prints_nothing(quick_fit, line, capsys):
    assert quick_fit(*line.data, warn=False).chosen == ()
    assert capsys.readouterr().out == ""


def test_the_choice_is_printed_in_the_users_units(capsys):
    fit = bt.fit_collapsed(bt.BNN((1, 1)), X, 1000 * X + 300 * NOISE)
    assert f"noise_sd {fit.predict([0]).aleatoric_sd[0]:.3g} " in capsys.readouterr().out
    bt.fit_collapsed(bt.BNN((1, 1)), X, NOISE, progress=False)
    assert capsys.readouterr().out == ""


def test_a_chosen_model_keeps_its_units_on_other_rows_and_in_a_file(tmp_path):
    data, few = (HELMET.x, HELMET.y), (HELMET.x[:9], HELMET.y[:9])
    bt.fit_prior(bt.BNN((1, 1)), *data).save(tmp_path / "fit")
    tuned = bt.load(tmp_path / "fit").model
    fit = bt.fit_collapsed(tuned, *few)
    assert fit.predict([10]).aleatoric_sd == approx(46, rel=0.05)
    assert bt.evidence_gradient(fit.model, *few).objective == approx(fit.log_evidence())
    assert bt.evidence_gradient(tuned, *data).gradient["noise_log_variance"] == approx(0, abs=0.5)
    mode = bt.fit_map(tuned, *data, steps=300)
    assert bt.log_joint(tuned, mode.weights, *data) == approx(mode.history["objective"][-1])
    again = bt.from_samples(tuned, [w[None] for w in mode.weights])
    assert again.predict([10]).mean == approx(mode.predict([10]).mean)


def test_a_model_that_was_standardised_on_request_never_meets_raw_data_unscaled():
    scaled, model = HELMET.standardized(), bt.BNN((1, 1))
    tuned = bt.fit_prior(model, HELMET.x, HELMET.y, standardize=True).model
    assert bt.fit_collapsed(tuned, HELMET.x, HELMET.y).predict([10]).sd == approx(46, rel=0.05)
    plain, few = replace(tuned, standardized=False), (scaled.x[:4], scaled.y[:4])
    assert (
        bt.evidence_gradient(tuned, *few).objective == bt.evidence_gradient(plain, *few).objective
    )
    with pytest.raises(ValueError, match="this data is not"):
        bt.evidence_gradient(tuned, HELMET.x, HELMET.y)


def test_with_no_data_to_choose_from_an_unstated_number_is_1():
    unstated, unit = bt.BNN((1, 3, 1)), bt.BNN((1, 3, 1), prior_sd=1, likelihood=bt.Gaussian(1))
    assert np.array_equal(unstated.sample_functions(X), unit.sample_functions(X))
    assert bt.fit_prior(replace(unstated, layers=(1, 1)), X, NOISE).chosen


def test_a_students_optimiser_does_not_move_the_choice():
    def stay(values, gradient, averages, step, rate):
        return values, averages

    data = bt.BNN((1, 4, 1)), HELMET.x, HELMET.y
    with bt.using(adam_step=stay), pytest.warns(UserWarning, match="intervals hold only"):
        stuck = bt.fit_map(*data, fast=True)
    assert stuck.model.prior_sd == bt.fit_map(*data, steps=1, warn=False).model.prior_sd


def test_a_poor_fit_of_which_nothing_was_stated_is_an_error():
    y = default_rng(0).negative_binomial(2, 0.01, 100)  # far more spread than a Poisson's
    data = bt.BNN((1, 4, 1), likelihood=bt.Poisson()), X[:100], y
    with pytest.raises(ValueError, match="intervals hold only.*warn=False"):
        bt.fit_laplace(*data, fast=True)
    assert bt.fit_laplace(*data, fast=True, warn=False).chosen


@pytest.mark.long
def test_vi_that_stays_near_the_prior_of_a_huge_layer_is_an_error():
    with pytest.raises(ValueError, match="times too wide.*fewer units"):
        bt.fit_vi(bt.BNN((1, 2000, 1)), HELMET.x, HELMET.y, fast=True)


def test_what_cannot_be_chosen_is_asked_for():
    model = bt.BNN((1, 4, 1))
    for fitter in (bt.fit_vi, bt.fit_prior):
        with pytest.raises(ValueError, match="only one value.*State the likelihood's noise_sd"):
            fitter(model, [1, 2], [3, 3])
        with pytest.raises(ValueError, match="too far from 1.*standardize=True"):
            fitter(model, HELMET.x, HELMET.y, standardize=False)
    start = bt.fit_map(model, HELMET.x, HELMET.y, steps=1, warn=False)
    with pytest.raises(ValueError, match="start chose to standardise"):
        bt.fit_vi(replace(model, prior_sd=3.0), HELMET.x, HELMET.y, start=start)


@pytest.mark.parametrize("stated", [{}, {"prior_sd": 1.0}], ids=str)
def test_the_papers_method_stops_before_its_means_overfit(stated):
    x, y = datasets.load_diabetes(return_X_y=True)
    model, options = bt.BNN((10, 50, 1), **stated), {"standardize": True, "fast": True}
    tuned = bt.fit_prior(model, x[:300], y[:300], estimator="lrt_pointwise", **options)
    prediction = bt.fit_vi(tuned.model, x[:300], y[:300], **options).predict(x[300:])
    assert_calibrated(prediction, y[300:])
    assert bt.metrics.rmse(prediction, y[300:]) < 0.8 * y.std()


def test_a_run_that_stops_early_still_tells_of_collapsed_weights():
    with pytest.warns(UserWarning, match="weights have collapsed"):
        bt.fit_prior(bt.BNN((1, 8, 1)), TRAIN.x, TRAIN.y, estimator="lrt_product")


def test_a_prior_is_chosen_for_an_activation_that_autograd_cannot_follow():
    model = bt.BNN((1, 200, 1), activation=lambda z: np.heaviside(z, 0))
    assert_calibrated(bt.fit_collapsed(model, TRAIN.x, TRAIN.y).predict(TEST.x), TEST.y)


@pytest.mark.filterwarnings("error")
def test_under_an_extreme_prior_the_choice_is_quiet_or_a_clear_error():
    data, options = (HELMET.x, HELMET.y), {"steps": 1, "warn": False}
    assert bt.fit_map(bt.BNN((1, 4, 1), prior_sd=30.0), *data, **options).chosen
    with pytest.raises(FloatingPointError, match="noise_sd cannot be chosen"):
        bt.fit_map(bt.BNN((1, 4, 1), prior_sd=1e150, activation="relu"), *data, **options)
