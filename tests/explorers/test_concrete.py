"""Lecture 12: its explorers, its files, and the functions that it defines."""

import ast
import json

import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx

import bnn_teach as bt
from bnn_teach._files import shipped_notebooks
from bnn_teach.explorers.concrete import concrete, study_of

LECTURES = shipped_notebooks() / "lectures"
NOTEBOOK = json.loads((LECTURES / "12_your_own_data.ipynb").read_text(encoding="utf-8"))
CELLS = ["".join(cell["source"]) for cell in NOTEBOOK["cells"] if cell["cell_type"] == "code"]


@pytest.fixture
def names():
    """The functions that the lecture defines, and the modules that they use."""
    found = {"np": np, "bt": bt, "plt": plt}
    nodes = [n for cell in CELLS for n in ast.parse(cell).body if isinstance(n, ast.FunctionDef)]
    exec(compile(ast.Module(nodes, []), "lecture", "exec"), found)
    return found


@pytest.fixture(scope="module")
def table():
    path = LECTURES / "data" / "concrete_tests.csv"
    return bt.datasets.read_table(path, target="strength", missing="drop", quiet=True)


@pytest.fixture(scope="module")
def splits(from_defaults):
    return from_defaults(bt.explorers.concrete_splits())


def scores(found):
    metrics = bt.metrics.rmse, bt.metrics.coverage, bt.metrics.log_likelihood
    return [metric(found.prediction, found.y) for metric in metrics]


def test_the_untidy_file_is_the_shipped_set_less_three_rows(table):
    clean, rows = bt.datasets.load("concrete"), table.lines - 4
    assert len(rows) == len(clean.y) - 3
    assert np.array_equal(table.x, clean.x[rows])
    assert np.array_equal(table.y, clean.y[rows])


def test_the_explorers_keep_off_the_lectures_test_rows(table, names):
    train, valid, test = (
        {tuple(mix) for mix in table.x[rows, :7]} for rows in names["deal"](table.x[:, :7])
    )
    x = concrete().x[:, :7]
    assert not (train & valid or train & test or valid & test)
    assert set(map(tuple, x)) == train | valid
    assert set(map(tuple, x[concrete().held_out("mixes", 0)])) == valid


@pytest.mark.parametrize("group_by", [[], ["cement", "water"]])
def test_on_a_readers_table_they_keep_off_the_templates_test_rows(table, names, group_by):
    keys = np.column_stack([table.column(name) for name in group_by] or [table.lines])
    (_, valid, test), study = names["deal"](keys), study_of(table, group_by)
    assert np.array_equal(study.x, table.x[~test])
    assert np.array_equal(study.x[study.held_out("groups", 0)], table.x[valid])


def test_controls_that_are_greyed_have_no_effect():
    explorer = bt.explorers.concrete_splits(data=bt.datasets.load("mcycle"))
    before = explorer.set(split=explorer.controls["split"].options[-1][1]).result.prediction.mean
    assert explorer._scene.idle() == ["prior_sd", "noise_sd", "seed"]
    after = explorer.set(prior_sd=10, noise_sd=1, seed=1).result.prediction.mean
    assert np.array_equal(before, after)
    assert explorer.set(split="rows", learn=False)._scene.idle() == []


@pytest.mark.parametrize("seed", range(3))
def test_only_the_random_split_leaves_siblings_in_training(seed):
    def with_siblings(held):
        return np.isin(concrete().place[held], concrete().place[~held]).mean()

    assert with_siblings(concrete().held_out("mixes", seed)) == 0
    assert with_siblings(concrete().held_out("rows", seed)) > 0.5


def test_a_random_split_flatters_the_learnt_prior(splits):
    rows, learnt = scores(splits()), scores(splits(split="mixes"))
    fixed = scores(splits(split="mixes", learn=False))
    assert learnt[0] > 1.2 * max(rows[0], fixed[0])
    assert learnt[1] < 0.9 < fixed[1]
    assert learnt[2] < fixed[2]


def test_the_axis_makes_room_for_the_predictions_of_old_samples():
    explorer = bt.explorers.concrete_splits().set(split="old")
    assert 130 < explorer.result.prediction.mean.max() < explorer.figure.axes[0].get_ylim()[1]


def test_the_epistemic_sd_grows_beyond_the_training_values():
    explorer = bt.explorers.concrete_slices()
    fit = explorer.set(feature=0).result.fit
    sd = fit.predict(concrete().slice_through(0)[1]).epistemic_sd
    assert min(sd[0], sd[-1]) > 2 * sd.min()
    assert scores(explorer.set(noise_sd=0.05).result)[1] < 0.5


def test_conformal_intervals_cover_as_promised_under_a_wrong_model(names):
    class Wrong:
        mean, sd = 1.0, 0.1

    draws = np.random.default_rng(0).standard_t(3, (4000, 20))
    reach = np.array([names["multiplier"](Wrong, row[1:], 0.8) for row in draws])
    held = np.abs(draws[:, 0] - Wrong.mean) <= reach * Wrong.sd
    assert held.mean() == approx(0.8, abs=4 * np.sqrt(0.8 * 0.2 / len(draws)))
    assert names["multiplier"](Wrong, draws[0, :10], 0.95) == np.inf
