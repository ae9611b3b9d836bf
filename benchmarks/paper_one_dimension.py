"""Tomczak and Turner's first experiment: three points and two tanh layers of 128.

    python benchmarks/paper_one_dimension.py [--controls]

Each run is saved as it ends, and a second call goes on from there. See docs/reproduction.md.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import baselines
import numpy as np
import pandas as pd
import paper_figures as figures
from paper_ways import RESULTS, Recipe, Results, diagnostics, train

import bnn_teach as bt

NOISE_SD = 0.3
TEST_POINTS = 200
FIRST_TUNING_DRAW = 1_000_000  # so that no draw serves both for tuning and for testing
SAMPLES = 32  # in each step, of VI and of SNIS alike
RIVALS = ("collapsed, then VI", "collapsed", "laplace", "gp")


def truth(x: np.ndarray) -> np.ndarray:
    return (x + 1) * np.sin(2 * x + 2)


def draw_task(draw: int) -> tuple[np.ndarray, ...]:
    """x and y of three points, one from each third of [-2, 2], then those of the test points."""
    rng = np.random.default_rng(draw)
    x = np.concatenate(
        [-2 + 4 * (np.arange(3) + rng.random(3)) / 3, rng.uniform(-2, 2, TEST_POINTS)]
    )
    y = truth(x) + NOISE_SD * rng.standard_normal(len(x))
    x = x.astype(np.float32)
    return x[:3], y[:3], x[3:], y[3:]


def rival(name: str, width: int, draw: int) -> dict[str, float]:
    x, y, x_test, y_test = draw_task(draw)
    if name == "gp":
        return baselines.gaussian_process(x[:, None], y, x_test[:, None], y_test)
    width = min(width, 32) if name == "laplace" else width  # it takes at most 5,000 weights
    model = bt.BNN((1, width, width, 1))
    options = {"seed": draw, "fast": True, "warn": False, "progress": False}
    if name == "collapsed, then VI":
        model = bt.fit_prior(model, x, y, **options).model
    fitter = {"collapsed": bt.fit_collapsed, "laplace": bt.fit_laplace}.get(name, bt.fit_vi)
    return baselines.scores(fitter(model, x, y, **options).predict(x_test), y_test)


@dataclass
class Experiment:
    results: Results
    width: int

    def fits(self, recipe: Recipe, draw: int) -> Iterator[tuple[str, Any]]:
        """The fit at the end of each phase."""
        model = bt.BNN((1, self.width, self.width, 1), likelihood=bt.Gaussian(noise_sd=1.0))
        for phase, state in train(recipe, model, *draw_task(draw)[:2], seed=draw):
            if state.step == state.steps:
                yield phase, state.fit()

    def run(self, recipe: Recipe, draws: range) -> pd.DataFrame:
        """A row for each draw and phase."""

        def scores(draw: int) -> Iterator[dict[str, Any]]:
            x, y = draw_task(draw)[2:]
            for phase, fit in self.fits(recipe, draw):
                prediction = fit.predict(x, samples=200)
                yield {
                    "phase": phase,
                    "nll": -bt.metrics.log_likelihood(prediction, y),
                    "coverage": bt.metrics.coverage(prediction, y),
                    "rmse": bt.metrics.rmse(prediction, y),
                    "noise_sd": fit.model.likelihood.noise_sd,
                } | diagnostics(fit)

        return pd.concat(
            self.results.get(recipe, lambda d=d: scores(d), width=self.width, draw=d) for d in draws
        )

    def run_rival(self, name: str, draws: range) -> pd.DataFrame:
        """A method at its own defaults, with nothing stated but the layers."""

        def scores(draw: int) -> Iterator[dict[str, Any]]:
            found = rival(name, self.width, draw)
            yield {"phase": name, "nll": -found["log_likelihood"], "coverage": found["coverage"]}

        recipe = Recipe(name, 0, 0.0)
        return pd.concat(
            self.results.get(recipe, lambda d=d: scores(d), width=self.width, draw=d) for d in draws
        )

    def median_nll(self, recipe: Recipe, draws: range) -> float:
        return float(self.run(recipe, draws).groupby("draw").nll.last().median())


def ways(steps: int, learning_rate: float, vi_steps: int) -> dict[str, Recipe]:
    fixed = Recipe("fixed", steps, learning_rate, vi_samples=SAMPLES)
    snis = replace(fixed, way="snis", samples=SAMPLES, vi_steps=vi_steps)
    return {
        "(a) fixed": fixed,
        "(b) ELBO": replace(fixed, way="elbo"),
        "(c) lrt_pointwise": snis,
        "(c) lrt_joint": replace(snis, estimator="lrt_joint"),
    }


def as_printed(four_ways: dict[str, Recipe]) -> dict[str, Recipe]:
    """Way (c) with Eq 7's weight as the paper prints it, and with its Eq 33."""
    snis = four_ways["(c) lrt_pointwise"]
    return {
        "(c) lrt_product": replace(snis, estimator="lrt_product"),
        "(c) Eq 33": replace(snis, way="eq33", estimator="lrt_shared", proposal="published"),
    }


def controls(long: dict[str, Recipe]) -> dict[str, Recipe]:
    """The long runs, changed to find what the result hangs on."""
    fixed, elbo, pointwise, joint = long.values()
    held = {"steps": 3 * elbo.steps, "noise_hyperprior": True}
    return {
        "(b), unchanged": elbo,
        "(c), unchanged": pointwise,
        "(c) lrt_joint, zero means": replace(joint, learn_means=False),
        "(c), hyperprior on the noise": replace(pointwise, noise_hyperprior=True),
        "(b), three times the steps": replace(elbo, steps=3 * elbo.steps),
        "(b), those steps and that hyperprior": replace(elbo, **held),
        "(c), those steps and that hyperprior": replace(pointwise, **held),
        "(a), warm-up": replace(fixed, kl_warmup=0.5),
        "(b), narrow start and warm-up": elbo.with_package_defaults(),
        "(c), narrow start and warm-up": pointwise.with_package_defaults(),
        "(c), S = 4": replace(pointwise, samples=4),
        "(c), repaired proposal": replace(pointwise, proposal="repaired"),
    }


def summarise(rows: pd.DataFrame, by_elbo: pd.DataFrame) -> dict[str, Any]:
    """Medians over the draws, some quartiles, and the mean gap in NLL to (b), draw by draw."""
    last, prior = rows[rows.phase != "prior"], rows[rows.phase == "prior"]
    summary = last.iloc[0][["steps", "learning_rate"]].to_dict() | {"draws": len(last)}
    for name in ("nll", "coverage"):
        quartiles = last[name].quantile([0.5, 0.25, 0.75], interpolation="midpoint")
        summary |= dict(zip([name, f"{name}_q1", f"{name}_q3"], quartiles, strict=True))
    gaps = (last.set_index("draw").nll - by_elbo.set_index("draw").nll).dropna()
    summary |= {"gap": gaps.mean(), "gap_error": gaps.sem()}
    summary |= last[["rmse", "noise_sd", "kl"]].median().to_dict()
    if not prior.empty:
        summary |= {"prior_nll": prior.nll.median(), "ess": prior.ess.median()}
    return summary


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--draws", type=int, default=20, help="draws of the task to report on")
    add("--tuning-draws", type=int, default=8, help="other draws, which choose the settings")
    add("--steps", type=int, nargs="+", default=[100, 300], help="to choose from")
    add(
        "--learning-rates",
        type=float,
        nargs="+",
        default=[0.003, 0.01, 0.03],
        help="to choose from",
    )
    add("--vi-steps", type=int, default=100, help="steps of VI once (c) has its prior")
    add("--width", type=int, default=128, help="units in each hidden layer")
    add("--controls", action="store_true", help="also run the controls, on half the draws")
    add("--out", type=Path, default=RESULTS, help="folder for the results")
    add("--figures", type=Path, metavar="FOLDER", help="also draw the figures, into this folder")
    options = parser.parse_args(arguments)

    experiment = Experiment(Results(options.out / "paper_one_dimension_runs.csv"), options.width)
    tuning = range(FIRST_TUNING_DRAW, FIRST_TUNING_DRAW + options.tuning_draws)
    settings = product(options.steps, options.learning_rates)
    grid = [ways(*setting, options.vi_steps) for setting in settings]

    def best(name: str, candidates: list[dict[str, Recipe]]) -> Recipe:
        return min((c[name] for c in candidates), key=lambda r: experiment.median_nll(r, tuning))

    long = ways(max(options.steps), max(options.learning_rates), options.vi_steps)
    tables = {"tuned": {name: best(name, grid) for name in long}, "long": long}
    printed = [as_printed(four_ways) for four_ways in grid]
    tables["as printed"] = {name: best(name, printed) for name in printed[0]}
    draws = dict.fromkeys(tables, range(options.draws))
    if options.controls:
        tables["controls"], draws["controls"] = controls(long), range(-(-options.draws // 2))
    found = {
        (table, name): experiment.run(recipe, draws[table])
        for table, recipes in tables.items()
        for name, recipe in recipes.items()
    }
    found |= {("defaults", name): experiment.run_rival(name, draws["tuned"]) for name in RIVALS}
    summary = pd.DataFrame(
        {"table": table, "name": name} | summarise(rows, found["tuned", "(b) ELBO"])
        for (table, name), rows in found.items()
    ).round(3)
    summary.to_csv(options.out / "paper_one_dimension.csv", index=False, encoding="utf-8")
    print(summary.to_string(index=False))
    if options.figures:
        fits = {name: dict(experiment.fits(r, 0))["vi"] for name, r in tables["tuned"].items()}
        path = options.figures / "paper_one_dimension.png"
        figures.save(path, figures.priors_and_posteriors, fits, draw_task(0)[:2], truth)
        runs = {name: pd.concat(experiment.run(c[name], tuning) for c in grid) for name in long}
        runs = {name: rows[rows.phase == "vi"] for name, rows in runs.items()}
        figures.save(options.figures / "paper_stopping.png", figures.stopping, runs)


if __name__ == "__main__":
    main()
