"""Data in the user's own units and tables: a right answer, or a word of why not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import bnn_teach as bt

X = np.linspace(-2, 2, 60)
UNIT = {"prior_sd": 1.0, "likelihood": bt.Gaussian(1.0)}


@pytest.fixture(scope="module")
def table():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("abc"))
    return bt.BNN((3, 1)), frame, frame.a - 2 * frame.c


def test_columns_are_matched_by_name_and_stay_so_in_a_file(quick_fit, table, tmp_path):
    frame, fit = table[1], quick_fit(*table, warn=False)
    fit.save(tmp_path / "fit")
    expected = fit.predict(frame.to_numpy()).mean
    for each in (fit, bt.load(tmp_path / "fit")):
        assert each.predict(frame[["c", "a", "b"]].assign(y=1)).mean == approx(expected)


def test_columns_that_cannot_be_matched_are_named(table):
    frame, fit = table[1], bt.fit_map(*table, steps=50)
    with pytest.raises(ValueError, match="'b' is missing or repeated"):
        fit.predict(frame.rename(columns={"b": "B"}))
    with pytest.raises(ValueError, match="Rename the columns"):
        fit.predict(frame.rename(columns=str.upper))


def test_a_single_row_of_a_table_is_refused_rather_than_misread(table):
    with pytest.raises(ValueError, match="takes 3 input column"):
        bt.fit_map(*table, steps=50).predict(table[1].iloc[0][["c", "a", "b"]])


def test_going_on_matches_columns_too(table):
    model, frame, y = table
    first = bt.fit_map(*table, steps=50)
    same, moved = (
        bt.fit_map(model, f, y, start=first, steps=5) for f in (frame, frame.iloc[:, ::-1])
    )
    assert moved.weights[0] == approx(same.weights[0])


def test_rows_whose_labels_disagree_are_refused_in_fitting_and_scoring(table):
    model, frame, y = table
    ordered = frame.sort_values("a")
    for x, targets in [(ordered, y), (frame, y.sort_values()), (ordered[:9], y.sort_values()[:9])]:
        with pytest.raises(ValueError, match=r"row labels.*y.loc\[x.index\]"):
            bt.fit_map(model, x, targets, warn=False)
    fit = bt.fit_collapsed(model, ordered, y.loc[ordered.index])
    assert fit.predict(frame).mean == approx(y, abs=0.01)
    for score in (bt.metrics.rmse, bt.metrics.coverage, lambda p, y: p.log_prob(y)):
        with pytest.raises(ValueError, match="row labels"):
            score(fit.predict(ordered), y)


def test_a_new_series_has_no_labels_to_disagree(table):
    model, frame, y = table
    fit = bt.fit_collapsed(model, frame[5:], pd.Series(y[5:].to_numpy()))
    assert fit.predict(frame).mean == approx(y, abs=0.01)


@pytest.mark.parametrize(
    "x, y, message",
    [
        (X, 200_000 + 30_000 * X, "y is about 2e+05 in size"),
        (2000 + 10 * X, np.sin(X), "x reaches 2.02e+03"),
    ],
    ids=["large y", "large x"],
)
def test_a_prior_stated_in_the_wrong_units_is_pointed_out(quick_fit, x, y, message):
    with pytest.warns(UserWarning) as heard:
        quick_fit(bt.BNN((1, 8, 1), **UNIT), x, y, warn=True)
    assert {w.category for w in heard} == {UserWarning}
    (warning,) = [w for w in heard if "standardize=True" in str(w.message)]
    assert message in str(warning.message)
    assert warning.filename == __file__


@pytest.mark.parametrize("y", [1e-5 * X, 60 + 20 * np.sin(9 * X)], ids=["tiny", "noisy"])
def test_intervals_far_too_wide_or_narrow_are_pointed_out(y):
    with pytest.warns(UserWarning, match="intervals .* standardize=True"):
        bt.fit_map(bt.BNN((1, 4, 1), **UNIT), X, y, steps=200)


@pytest.mark.parametrize("fitter", [bt.fit_map, bt.fit_vi])
def test_single_precision_inputs_do_not_round_a_large_target(fitter):
    x, model = X.astype(np.float32), bt.BNN((1, 1), likelihood=bt.Gaussian(0.1))
    fit = fitter(model, x, 1.7e9 + 20 * X, standardize=True, steps=300)
    assert fit.predict(x).mean - 1.7e9 == approx(20 * X, abs=0.2)
    assert fit.sample_functions(x, samples=1)[0] - 1.7e9 == approx(20 * X, abs=3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("likelihood", [bt.Poisson(), bt.Heteroscedastic()], ids=repr)
def test_far_from_the_data_a_prediction_is_a_number_or_says_why_not(likelihood):
    model = bt.BNN((1, 1, likelihood.width), activation="relu", likelihood=likelihood)
    slopes = np.linspace(0.9, 1.1, 8)[:, None, None] * [[1], [0]]
    fit = bt.from_samples(model, [slopes, slopes * np.ones(likelihood.width)])
    for distance in (10, 30, 100, 250):
        low, high = fit.predict([distance]).interval()
        assert -np.inf < low < high < np.inf
    with pytest.raises(FloatingPointError, match="row 1.*far outside the training data"):
        fit.predict([1, 900]).interval()


@pytest.mark.parametrize("rate", [0.01, 3, 1e6, 1e9])
def test_an_interval_for_counts_has_the_exact_quantiles(rate):
    fit = bt.from_samples(bt.BNN((1, 1), likelihood=bt.Poisson()), [[[[0], [np.log(rate)]]]])
    assert np.ravel(fit.predict([0]).interval(0.9)) == approx(
        stats.poisson(rate).interval(0.9), abs=0
    )


def test_standardize_scales_y_though_the_start_was_fitted_to_counts():
    y = np.random.default_rng(0).poisson(50 * np.exp(0.5 * X)).astype(float)
    counts = bt.fit_map(bt.BNN((1, 8, 1), likelihood=bt.Poisson()), X, y, standardize=True)
    model, options = bt.BNN((1, 8, 1)), {"learn": "noise_sd", "standardize": True, "steps": 600}
    fit = bt.fit_vi(model, X, y, start=counts, **options)
    assert (fit.scales.y_mean, fit.scales.y_sd) == approx((y.mean(), y.std()))
    assert fit.scales.x_sd == counts.scales.x_sd
    assert bt.metrics.coverage(fit.predict(X), y) > 0.85


def test_a_standardised_fit_draws_from_its_prior_in_the_users_units(quick_fit, tmp_path):
    x, y = 1500 + 250 * X, 40 + 7 * np.sin(X)
    fit = quick_fit(bt.BNN((1, 4, 1)), x, y, standardize=True, warn=False)
    fit.save(tmp_path / "fit")
    same = bt.BNN((1, 4, 1), prior_mean=fit.model.prior_mean, prior_sd=fit.model.prior_sd)
    expected = y.mean() + y.std() * same.sample_functions((x - x.mean()) / x.std())
    for each in (fit, bt.load(tmp_path / "fit")):
        assert each.sample_prior(x) == approx(expected)
        with pytest.raises(ValueError, match=r"standardised data.*fit.sample_prior"):
            each.model.sample_functions(x)


def test_under_a_stated_prior_intervals_that_miss_many_counts_are_pointed_out():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 60)
    y = rng.poisson(200_000 * np.exp(0.5 * np.sin(2 * x)))
    with pytest.warns(UserWarning, match="intervals hold only [5-7].%"):
        fit = bt.fit_vi(bt.BNN((1, 16, 1), likelihood=bt.Poisson(), prior_sd=1.0), x, y, fast=True)
    assert 0.5 < bt.metrics.coverage(fit.predict(x), y) < 0.8


def test_a_standardised_fits_model_still_knows_it_after_a_change():
    data = bt.datasets.load("mcycle")
    fit = bt.fit_map(bt.BNN((1, 4, 1)), data.x, data.y, standardize=True, steps=5, warn=False)
    with pytest.raises(ValueError, match="fit.sample_prior"):
        replace(fit.model, prior_sd=2.0).sample_functions(data.x)


@pytest.mark.parametrize("first", [0, 1e4, 1.7e9], ids=["from zero", "hours in", "since 1970"])
def test_an_input_that_is_constant_but_for_rounding_is_taken_as_constant(first):
    steps = np.diff(first + 0.1 * np.arange(6001))
    assert np.ptp(steps[:60]) > 0
    fit, exact = (
        bt.fit_collapsed(bt.BNN((2, 1)), np.c_[X, column], np.sin(X))
        for column in (steps[:60], np.full(60, 0.1))
    )
    later = np.c_[X, steps[-60:]]
    assert fit.predict(later).mean == approx(exact.predict(later).mean, abs=1e-5)


@pytest.mark.parametrize("x", [1.7e9 + X, 51.5 + 1e-5 * X, 1e7 + np.round(X / 2), 1e-15 * X])
def test_an_input_that_varies_little_but_truly_is_kept(x):
    y = (x - x.mean()) / x.std() + 0.01 * np.sin(9 * X)
    assert bt.fit_collapsed(bt.BNN((1, 1)), x, y).predict(x).mean == approx(y, abs=0.05)
