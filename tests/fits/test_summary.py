"""A first look: a fit's table, and a prediction's DataFrame."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pytest import approx

import bnn_teach as bt

HELMET = bt.datasets.load("mcycle")


def table_of(fit):
    rows = BeautifulSoup(fit._repr_html_(), "html.parser").select("tbody tr")
    return {row.th.text: row.td.text for row in rows}


def test_every_fit_shows_a_small_table_also_once_it_is_loaded(quick_fit, small_task, tmp_path):
    fit = quick_fit(*small_task)
    fit.save(tmp_path / "fit")
    assert 4 <= len(table_of(fit)) <= 8
    assert table_of(bt.load(tmp_path / "fit")) == table_of(fit)


def test_the_table_is_in_the_users_units_and_says_what_was_chosen():
    fit = bt.fit_collapsed(bt.BNN((1, 32, 1)), HELMET.x, HELMET.y, samples=500)
    table = table_of(fit)
    noise = float(table["noise_sd, from the data"].split()[0])
    assert noise == approx(fit.predict([0]).aleatoric_sd[0], rel=0.01)
    assert float(table["log evidence"]) == approx(fit.log_evidence(), abs=0.05)
    stated = bt.fit_collapsed(bt.BNN((1, 1), likelihood=bt.Gaussian(40.0)), HELMET.x, HELMET.y)
    assert table_of(stated)["noise_sd"].split()[0] == "40"


def test_a_columns_name_stays_text(plane):
    name = "<img src=x onerror=alert(1)> in $"
    x = pd.DataFrame(plane.x, columns=[name, "b"])
    fit = bt.fit_prior(plane.model, x, plane.y, learn="prior_sd_per_input")
    assert name in table_of(fit)["relevance"]


def test_a_prediction_becomes_a_frame_with_the_inputs_labels():
    fit = bt.fit_collapsed(bt.BNN((1, 1)), HELMET.x, HELMET.y)
    prediction = fit.predict(pd.Series([10.0, 30.0], ["early", "late"]))
    frame = prediction.to_frame(level=0.5)
    assert list(frame.index) == ["early", "late"]
    expected = [prediction.mean, prediction.sd, *prediction.interval(0.5)]
    assert frame[["mean", "sd", "low", "high"]].T.to_numpy() == approx(np.array(expected))


def test_a_frame_of_classes_has_each_ones_probability():
    model = bt.BNN((1, 3), likelihood=bt.Categorical())
    prediction = bt.fit_map(model, [0, 1, 2], [0, 1, 2], steps=300).predict([0, 2])
    frame = prediction.to_frame()
    assert frame[["p(0)", "p(1)", "p(2)"]].to_numpy() == approx(prediction.probs)
    assert list(frame.label) == [0, 2]


@pytest.mark.parametrize("standardize", [False, True])
def test_a_frame_has_the_columns_that_a_likelihood_can_give(line, standardize):
    class Rough(bt.Likelihood):
        support = "real"

        def log_prob(self, outputs, y):
            return -((y - outputs[..., 0]) ** 2)

        def mean(self, outputs):
            return outputs[..., 0]

    model = bt.BNN((1, 1), likelihood=Rough())
    fit = bt.fit_map(model, line.x, line.y, steps=5, standardize=standardize)
    assert list(fit.predict([0]).to_frame()) == ["mean"]
