"""The contest was fair, and what lecture 15 and the manual say follows from its stored runs."""

import importlib
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from scipy import stats

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
PLAIN, RANDOMISED, VI = "plain network", "randomised ensemble", "mean-field VI"
TASKS = ("regression", "classification", "digits", "joint")


@pytest.fixture(scope="module")
def code():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        names = ("methods", "methods_cells", "methods_contest")
        methods, cells, contest = map(importlib.import_module, names)
    return SimpleNamespace(methods=methods, cells=cells, contest=contest, lecture=cells.lecture())


@pytest.fixture
def scores(code):
    def table(task, score):
        runs = code.methods.stored(task)
        return code.methods.by_seed(runs, score).drop(columns="HMC, run again", errors="ignore")

    return table


def lower(table, method):
    """The methods than which this one is lower, by two paired standard errors or more."""
    gaps = table.sub(table[method], axis=0).drop(columns=method)
    return set(gaps.columns[gaps.mean() >= 2 * gaps.sem()])


def is_lowest(table, method):
    return lower(table, method) == set(table) - {method}


def test_the_manual_has_the_stored_tables(code):
    assert [table for table in code.methods.tables() if table not in MANUAL] == []


def test_nearest_to_hmc(scores):
    regression, classification = (scores(task, "distance") for task in TASKS[:2])
    assert is_lowest(regression, "Laplace") and is_lowest(classification, "SGLD")
    scalable = regression.drop(columns="Laplace")
    assert scalable.mean().idxmin() == "SGLD"
    assert set(scalable) - lower(scalable, "SGLD") == {"SGLD", RANDOMISED}
    for table in (regression, classification):
        assert {"ensemble", "MC dropout"} <= lower(table, RANDOMISED)


def test_a_spread_pays_on_joint_predictions_and_blind_noise_gets_most_of_it(scores):
    single, joint = scores("joint", "NLL"), scores("joint", "joint loss")
    assert not any(PLAIN in lower(single, method) for method in single if method != PLAIN)
    assert all(PLAIN in lower(joint, method) for method in ("blind noise", "SGLD", VI))
    means = joint.mean()
    assert list(means[means < means["blind noise"]].index) == ["SGLD"]
    assert "blind noise" not in lower(joint, "SGLD")
    assert 0.3 < 1 - means["blind noise"] / means[PLAIN] < 1 - means["SGLD"] / means[PLAIN] < 0.4


def test_with_new_labels_noise_costs_the_true_network(code):
    truth, scores = code.lecture["made_up"](0, 1)[1], code.lecture["joint_scores"]
    assert list(scores(truth, truth, 0).values()) == pytest.approx([0, 0], abs=1e-9)
    assert scores(truth, truth, 0, blind_sd=2)["joint loss"] > 0.01


def test_last_layer_laplaces_stiffness_leaves_its_mean_at_the_plain_networks(code):
    cells = SimpleNamespace(**code.lecture)
    problem = cells.Problem(*code.cells.regression(1)[0], 20, 1500)
    plain = cells.plain_network(problem, 0.03, default_rng(0)).predict([-3, 0, 3]).mean
    fit = cells.last_layer_laplace(problem, 0.03, default_rng(0), stiffness=0.01, samples=20_000)
    found = fit.predict([-3, 0, 3], samples=20_000)
    assert np.all(np.abs(found.mean - plain) < 0.05 + 4 * found.epistemic_sd / np.sqrt(20_000))


def test_many_digits(code, scores):
    single = scores("digits", "NLL")
    assert single.mean().idxmin() == PLAIN and VI in lower(single, PLAIN)
    assert (single.mean() - single[PLAIN].mean()).drop(VI).max() < 0.01
    assert {"SGLD", VI, RANDOMISED} <= lower(scores("digits", "AUROC"), PLAIN)
    chosen = code.methods.stored("digits").groupby("method").first()
    assert all(json.loads(chosen.settings[m])["temperature"] < 0.1 for m in ("SGLD", "IVON"))
    assert chosen.gradients["SGLD"] == 16 * chosen.gradients[PLAIN]


@pytest.mark.parametrize("task", TASKS)
def test_no_setting_is_at_an_end_and_each_run_has_settled(code, task):
    tried = pd.read_csv(ROOT / f"benchmarks/results/methods_{task}_tuning.csv")
    runs = code.methods.stored(task).dropna(subset="settings")
    for run in runs.drop_duplicates("method").itertuples():
        own = pd.DataFrame(map(json.loads, tried[tried.method == run.method].settings))
        for name, value in json.loads(run.settings).items():
            assert own[name].min() < value < own[name].max(), (run.method, name)
        if not code.contest.has_settled(task, run.method, run.objective, run.doubled):
            assert (task, run.method) == ("digits", VI) and "VI had not quite settled" in MANUAL


@pytest.mark.parametrize("task", TASKS[:3])
def test_the_benchmarks_gradient_is_the_lectures(code, task):
    cells = SimpleNamespace(**code.lecture)
    if task == "digits":
        problem = cells.digits(0, 300, 1, 8.0)
    else:
        problem = cells.Problem(*getattr(code.cells, task)(0)[0], 10, 1)
    w = cells.random_start(problem.model, default_rng(0))
    ours, theirs = code.cells.backpropagated, cells.data_gradient
    assert np.allclose(ours(problem, w, default_rng(1)), theirs(problem, w, default_rng(1)))


@pytest.mark.long
def test_vi_returns_to_the_prior_where_a_pixel_is_always_blank(code):
    cells = SimpleNamespace(**code.lecture)
    problem = cells.digits(1, 300, 2000, 8.0)
    q = cells.mean_field_vi(problem, 0.03, default_rng(1)).posterior[0]
    blank, prior = ~problem.x.any(axis=0), problem.model.prior[0]
    assert blank.any() and np.allclose(
        q.variance[:-1][blank], prior.variance[:-1][blank], rtol=0.05
    )


def test_the_joint_loss_of_a_trick_coin_and_of_a_fair_one(code):
    ten_heads = stats.bernoulli.logpmf(np.ones(10), [[0.0], [1.0]])
    assert code.lecture["joint_log_loss"](ten_heads) == pytest.approx(np.log(2))
    assert code.lecture["joint_log_loss"](np.full((3, 2000), np.log(0.5))) == pytest.approx(
        2000 * np.log(2)
    )
