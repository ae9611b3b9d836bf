"""What every way of fitting owes its user."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bnn_teach as bt

X, Y = np.linspace(-1, 1, 8), np.linspace(-1, 1, 8) ** 2
MODEL = bt.BNN((1, 3, 1))


@pytest.mark.filterwarnings("error")
def test_every_fit_works_with_every_likelihood(quick_fit, small_task):
    model, x, y = small_task
    fit = quick_fit(model, x, y)
    assert fit.predict(x).log_prob(y).shape == (9,)
    assert np.isfinite(fit.predict(x).log_prob(y)).all()
    assert fit.sample_functions(x[:2], samples=5).shape[:2] == (5, 2)
    assert np.isfinite(fit.history["objective"]).all()
    assert len(repr(fit)) < 280


def test_the_seed_alone_decides_the_result(quick_fit):
    first, again, other = (quick_fit(MODEL, X, Y, seed=s).predict(X).mean for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_lists_columns_and_pandas_give_the_same_fit(quick_fit):
    expected = quick_fit(MODEL, X, Y).predict(X).log_prob(Y)
    frame = pd.DataFrame({"x": X, "y": Y}, index=range(8, 0, -1))
    for x, y in [
        (list(X), list(Y)),
        (X[:, None], Y[:, None]),
        (frame["x"], frame["y"]),
        (frame[["x"]], frame[["y"]].astype("Float64")),
    ]:
        assert np.array_equal(quick_fit(MODEL, x, y).predict(x).log_prob(y), expected)


def test_standardize_predicts_in_the_users_units(quick_fit):
    unit = quick_fit(MODEL, (X - X.mean()) / X.std(), (Y - Y.mean()) / Y.std())
    x, y = 50 * X + 1000, 20 * Y - 7
    ours = quick_fit(MODEL, x, y, standardize=True).predict(x[:3])
    theirs = unit.predict((X[:3] - X.mean()) / X.std())
    assert ours.mean == approx(theirs.mean * y.std() + y.mean())
    assert ours.sd == approx(theirs.sd * y.std())
    expected = theirs.log_prob((y[:3] - y.mean()) / y.std()) - np.log(y.std())
    assert ours.log_prob(y[:3]) == approx(expected)


def test_the_bound_and_the_evidence_follow_the_users_units():
    def scores(y):
        vi = bt.fit_vi(MODEL, X, y, standardize=True, steps=20, warn=False)
        laplace = bt.fit_laplace(MODEL, X, y, standardize=True, steps=20)
        return np.array([vi.elbo(), laplace.log_evidence()])

    assert scores(10 * Y) == approx(scores(Y) - 8 * np.log(10))


def test_standardize_survives_a_constant_column_and_leaves_labels_alone():
    x, model = np.column_stack([X, np.full(8, 0.1)]), bt.BNN((2, 1), likelihood=bt.Bernoulli())
    fit = bt.fit_map(model, x, X > 0, standardize=True, steps=100)
    assert np.array_equal(fit.predict(x).labels, X > 0)


def test_single_precision_stays_single(small_task):
    model, x, y = small_task
    x = x.astype(np.float32)
    fit = bt.fit_vi(model, x, y, steps=3, standardize=True, warn=False)
    assert fit.posterior[0].mean.dtype == fit.sample_functions(x).dtype == np.float32
    for result in (
        bt.elbo_gradient(model, model.prior, x, y, learn=("prior_mean", "prior_sd")),
        bt.evidence_gradient(model, x, y, estimator="lrt_pointwise", samples=4, warn=False),
    ):
        assert result.gradient["prior_mean"][0].dtype == np.float32


@pytest.mark.parametrize(
    "x, y, message",
    [
        ([1, 2, np.nan], [1, 2, 3], "x holds NaN or infinity.*row 2.*Drop"),
        ([1, 2, 3], [1, np.inf, 3], "y holds NaN or infinity.*row 1"),
        ([1, 2, 3], pd.Series([1, None, 3], dtype="Int64"), "y holds NaN|missing"),
        (np.ma.array([1, 2], mask=[0, 1]), [1, 2], "masked"),
        ([1, 2, 3], [1, 2], "3 rows of inputs but 2 targets"),
        ([], [], "one row for each point"),
        (["a", "b"], [1, 2], "Encode text as numbers"),
        ([[1], [2, 3]], [1, 2], "rows of equal length"),
        (np.ones((3, 2)), [1, 2, 3], "takes 1 input column"),
        ([1, 2], np.eye(2), "not one-hot"),
    ],
)
def test_bad_data_is_refused_with_its_cause(quick_fit, x, y, message):
    with pytest.raises(ValueError, match=message):
        quick_fit(MODEL, x, y)


@pytest.mark.parametrize(
    "likelihood, width, y, message",
    [
        (bt.Bernoulli(), 1, [-1, 1], r"y\[0\] is -1.*labels 0 to 1"),
        (bt.Bernoulli(), 1, [0, 0.5], r"y\[1\] is 0.5"),
        (bt.Categorical(), 3, [1, 3], r"y\[1\] is 3.*labels 0 to 2"),
        (bt.Poisson(), 1, [2, -1], "counts"),
        (bt.Poisson(), 1, [2, 1.5], "counts"),
    ],
)
def test_targets_out_of_range_are_refused_in_fitting_and_scoring(likelihood, width, y, message):
    model = bt.BNN((1, width), likelihood=likelihood)
    with pytest.raises(ValueError, match=message):
        bt.fit_vi(model, [0, 1], y)
    with pytest.raises(ValueError, match=message):
        bt.fit_map(model, [0, 1], [0, 1], steps=1).predict([0, 1]).log_prob(y)


@pytest.mark.parametrize("fitter", [bt.fit_map, bt.fit_ensemble, bt.fit_hmc, bt.fit_collapsed])
def test_a_fit_that_learns_nothing_says_what_does(fitter):
    with pytest.raises(ValueError, match="takes no `learn`.*chosen from the data.*fit_prior"):
        fitter(MODEL, X, Y, learn="noise_sd")


@pytest.mark.parametrize("kind", [list, np.array, pd.Series, pd.Categorical])
def test_text_labels_are_refused_with_a_recipe_that_works(kind):
    model, y = bt.BNN((1, 2), likelihood=bt.Categorical()), kind(4 * ["no"] + 4 * ["yes"])
    with pytest.raises(ValueError, match=r"np.unique\(y, return_inverse=True\)"):
        bt.fit_map(model, X, y)
    names, codes = np.unique(y, return_inverse=True)
    assert list(names[bt.fit_map(model, X, codes, steps=100).predict(X).labels]) == list(y)
