"""Ten tables, and a network of 50 units of which nothing else is stated.

    python benchmarks/defaults.py FOLDER

FOLDER is as for uci.py, whose runs on the same splits join the tables. Each result is appended to
a CSV file as it comes, so a run resumes.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import baselines
import numpy as np
import pandas as pd
import uci
from sklearn import datasets

import bnn_teach as bt

CLASSES = ["wine", "iris", "breast_cancer"]
SMALL = ["mcycle", "concrete-100"]
KEYS, MEASURES = ["set", "method", "split"], ["log_likelihood", "coverage", "width", "ess"]


def _by_elbo(model, x, y, **options):
    model = replace(model, prior_sd=1.0, likelihood=bt.Gaussian(1.0))
    learn = ("prior_sd", "noise_sd")
    return bt.fit_vi(model, x, y, learn=learn, standardize=True, warn=False, **options)


def _by_evidence(model, x, y, **options):
    return bt.fit_vi(bt.fit_prior(model, x, y, **options).model, x, y, **options)


def _collapsed(model, x, y, **options):
    """A refusal would hide how it fails. On the large tables, more samples do not raise the ESS."""
    return bt.fit_collapsed(
        model, x, y, samples=200 if len(y) > 200 else None, warn=False, **options
    )


BASELINES = {"linear": baselines.linear, "gp": baselines.gaussian_process}
FITS = {"vi": bt.fit_vi, "laplace": bt.fit_laplace, "map": bt.fit_map}
FOR_REAL_TARGETS = {"evidence": _by_evidence, "collapsed": _collapsed, "elbo": _by_elbo}


def split_of(folder: Path, name: str, split: int) -> tuple[np.ndarray, ...]:
    """x and y to fit, then x and y to score. A table with no standard splits holds out a fifth."""
    rng = np.random.default_rng(split)
    if name in CLASSES or name == "mcycle":
        helmet = bt.datasets.load("mcycle")
        x, y = (helmet.x, helmet.y)
        if name in CLASSES:
            x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        test, seen = np.split(rng.permutation(len(y)), [len(y) // 5])
        return x[seen], y[seen], x[test], y[test]
    seen, test = uci.rows_of(folder, name.removesuffix("-100"), split, tune=False)
    seen = rng.permutation(seen)[:100] if name == "concrete-100" else seen
    return seen[:, :-1], seen[:, -1], test[:, :-1], test[:, -1]


def score(folder: Path, name: str, method: str, split: int) -> dict[str, float]:
    x, y, x_test, y_test = split_of(folder, name, split)
    if method in BASELINES:
        return BASELINES[method](x, y, x_test, y_test)
    model = bt.BNN((x.shape[1], 50, 1))
    if name in CLASSES:
        model = bt.BNN((x.shape[1], 50, y.max() + 1), likelihood=bt.Categorical())
    fit = (FITS | FOR_REAL_TARGETS)[method](model, x, y, fast=True, seed=split, progress=False)
    return baselines.scores(fit.predict(x_test), y_test) | {"ess": getattr(fit, "ess", np.nan)}


def methods_for(name: str) -> list[str]:
    if name in CLASSES:
        return ["linear", *FITS]
    return [m for m in (*BASELINES, *FITS, *FOR_REAL_TARGETS) if m != "elbo" or name in SMALL]


def report(results: pd.DataFrame) -> None:
    """Means over the splits. A difference between methods is taken split by split."""
    by_method = results.pivot(index=["set", "split"], columns="method", values="log_likelihood")
    tables = {measure: results.pivot_table(measure, "set", "method") for measure in MEASURES}
    tables = {measure: table.round(2) for measure, table in tables.items()}
    for base in ("linear", "evidence"):
        gains = by_method.sub(by_method[base], axis=0).drop(columns=base)
        gains = gains.dropna(how="all").groupby("set")
        tables[f"log_likelihood, less that of {base}"] = gains.agg(
            lambda gain: f"{gain.mean():+.2f} ± {gain.sem():.2f}" if gain.count() else ""
        )
    for title, table in tables.items():
        print(f"\n{title}\n{table.to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", default=[*SMALL, *CLASSES, *uci.PUBLISHED])
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--out", type=Path, default=uci.RESULTS / "defaults.csv")
    args = parser.parse_args()
    if not args.out.exists():
        pd.DataFrame(columns=KEYS + MEASURES).to_csv(args.out, index=False)
    done = set(pd.read_csv(args.out)[KEYS].itertuples(index=False, name=None))
    for split, name in product(range(args.splits), args.sets):
        for job in ((name, method, split) for method in methods_for(name)):
            if job not in done:
                row = dict(zip(KEYS, job, strict=True)) | score(args.folder, *job)
                row = pd.DataFrame([row], columns=KEYS + MEASURES).round(4)
                row.to_csv(args.out, mode="a", header=False, index=False)
    earlier = pd.read_csv(uci.RESULTS / "uci.csv").query("method == 'elbo'")
    report(pd.concat([pd.read_csv(args.out), earlier]))


if __name__ == "__main__":
    main()
