"""Each ranking in lecture 16 and in the manual follows from the stored runs, and the rules that
made those runs meet their exact answers."""

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng
from scipy import integrate, stats

import bnn_teach as bt
from benchmarks import acting

MANUAL = acting.LECTURE.parents[2] / "docs/acting.md"
LOWER, TIE, HIGHER = -1, 0, 1
CV, MI = "cross-validated sd", "mutual information"

# The task, its scores, the rule, the baseline, and how the rule's scores compare.
RANKINGS = [
    ("statements", ["loss"], "posterior predictive", CV, LOWER),
    ("digits", ["60", "120"], MI, "random", TIE),
    ("digits", ["120"], "entropy", "random", HIGHER),
    ("digits", ["120"], MI, "entropy", LOWER),
    ("search", ["24", "48"], "random", "greedy", HIGHER),
    ("search", ["24"], "EI", "greedy", LOWER),
    ("search", ["48"], "EI", "greedy", TIE),
    ("search", ["24"], "EI", "Thompson", TIE),
    ("search", ["24", "48"], "Thompson", "greedy", TIE),
    ("search", ["top"], "greedy", "EI", HIGHER),
    ("search", ["top"], "greedy", "Thompson", HIGHER),
]


@pytest.fixture(scope="module")
def cells():
    with mpl.rc_context():
        return acting.lecture()


@pytest.mark.parametrize(("task", "columns", "rule", "baseline", "verdict"), RANKINGS)
def test_a_ranking_follows_from_the_paired_runs(task, columns, rule, baseline, verdict):
    for column in columns:
        scores = acting.by_seed(task, column)
        gap = scores[rule] - scores[baseline]
        assert verdict == (np.sign(gap.mean()) if abs(gap.mean()) > 2 * gap.sem() else TIE)


def test_the_lectures_other_figures_are_those_of_the_runs():
    mean, noise, cv, posterior = acting.by_seed("statements", "loss").mean()
    short, top = acting.by_seed("search", "48"), acting.by_seed("search", "top").mean()
    found = (short == 0).sum()
    assert (noise - posterior) / (cv - posterior) > 2
    assert round(top.EI) == round(top.Thompson) and len(short) == found.EI
    assert mean > noise > cv > posterior and found.greedy < found.EI


@pytest.mark.parametrize("task", acting.TASKS)
def test_the_manual_has_the_stored_table(task):
    assert acting.table(task) in MANUAL.read_text("utf-8")


@pytest.mark.parametrize("task", acting.TASKS)
def test_every_rule_met_every_seed(task):
    runs = pd.read_csv(bt.datasets.example_file(f"acting_{task}.csv"))
    assert runs.notna().all(axis=None)
    assert all(
        list(seeds) == [*range(acting.SEEDS[task])] for _, seeds in runs.groupby("rule").seed
    )


@pytest.mark.parametrize(("task", "column"), [("search", "8"), ("digits", "20")])
def test_the_rules_start_alike_on_a_seed_and_the_seeds_differ(task, column):
    start = acting.by_seed(task, column)
    assert (start.nunique(axis=1) == 1).all() and (start.nunique() > 5).all()


def test_expected_improvement_is_its_integral(cells):
    rng, posterior = default_rng(0), stats.norm(0.3, 1.7)
    f = posterior.rvs(200_000, random_state=rng)
    score = cells.expected_improvement(np.column_stack([np.ones_like(f), f]), [0], rng)
    exact = integrate.quad(lambda value: (value - 1) * posterior.pdf(value), 1, np.inf)[0]
    assert score[0] == 0
    assert score[1] == pytest.approx(exact, abs=4 * stats.sem(np.maximum(f - 1, 0)))


def test_the_picks_improvements_add_up_to_the_batchs(cells):
    rng = default_rng(1)
    draws = rng.standard_normal((500, 12)) @ rng.standard_normal((12, 12))
    taken = cells.add_batch(cells.expected_improvement, draws, [3, 7], 4, rng)
    gains = [cells.expected_improvement(draws, taken[:n], rng)[taken[n]] for n in range(2, 6)]
    whole = draws[:, taken].max(axis=1) - draws[:, [3, 7]].max(axis=1)
    assert len(set(taken)) == 6 and sum(gains) == pytest.approx(whole.mean())


def test_the_lectures_cells_still_give_the_stored_losses(cells):
    stored = acting.by_seed("statements", "loss").loc[0].to_dict()
    assert cells.losses(0) == pytest.approx(stored, rel=0.05)


@pytest.mark.long
@pytest.mark.parametrize("task", ["digits", "search"])
def test_a_new_run_has_the_stored_rules_and_scores(cells, task):
    """Rounding can change one choice, and all later ones, so only the first score must agree."""
    new = acting.run(task, cells, seeds=1).rename(columns=str)
    stored = pd.read_csv(acting.RESULTS / f"acting_{task}.csv").query("seed == 0")
    assert list(new) == list(stored) and list(new.rule) == list(stored.rule)
    assert new.iloc[0, 2] == pytest.approx(stored.iloc[0, 2], rel=0.1)
