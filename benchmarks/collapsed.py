"""The collapsed estimator: how right, how quick, how it scales, and where it fails.

    pip install -e ".[peers]"
    python benchmarks/collapsed.py

Times are the least of a few runs, so the machine should be idle.
"""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import argparse
import time
import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

import bnn_teach as bt
from bnn_teach._fits.choice import choose
from bnn_teach._fits.problem import prepare

QUIET = {"progress": False, "warn": False}
DOZEN = bt.BNN((1, 32, 1), prior_sd=2.0, likelihood=bt.Gaussian(0.3))
GRID = np.linspace(-3, 3, 25)


def timed(run, repeats=1):
    """The result, and the least time in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return result, min(times)


def dozen_points(seed):
    rng = np.random.default_rng(seed)
    x = np.concatenate([rng.uniform(-2, -1, 6), rng.uniform(1, 2, 6)])
    return x, np.sin(2 * x) + 0.3 * rng.normal(size=12)


def against_hmc():
    """Each row's worst gap from a long run of HMC, over 25 inputs and five data sets."""
    from numpyro_agreement import nuts_curves

    def ours(fitter, **options):
        return lambda x, y: fitter(DOZEN, x, y, **QUIET, **options).predict(GRID).outputs[..., 0]

    methods = {
        "fit_collapsed": ours(bt.fit_collapsed),
        "fit_collapsed, 100 samples": ours(bt.fit_collapsed, samples=100),
        "fit_hmc, fast": ours(bt.fit_hmc, fast=True, seed=1),
        "NumPyro's NUTS": lambda x, y: nuts_curves(x, y, GRID, 32, 300, 500).reshape(-1, 25),
        "fit_vi, fast": ours(bt.fit_vi, fast=True),
    }
    rows = {name: [] for name in methods}
    for x, y in map(dozen_points, range(5)):
        long = bt.fit_hmc(DOZEN, x, y, draws=500, chains=16, fast=True, progress=False)
        exact = long.predict(GRID, samples=8000)
        for name, method in methods.items():
            curves, seconds = timed(partial(method, x, y), 5 if "collapsed" in name else 1)
            of_mean = np.abs(curves.mean(axis=0) - exact.mean) / exact.epistemic_sd
            of_sd = np.abs(curves.std(axis=0) / exact.epistemic_sd - 1)
            rows[name].append((of_mean.max(), of_sd.max(), seconds))
    hmc = np.median(rows["fit_hmc, fast"], axis=0)[2]
    for name, row in rows.items():
        (of_mean, of_sd, _), seconds = np.max(row, axis=0), np.median(row, axis=0)[2]
        print(
            f"{name}: mean {of_mean:.2f} sd, sd {of_sd:.0%}, {seconds:.3g} s, {hmc / seconds:.3g}x"
        )


def surface(rows, noise_sd, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (rows + 500, 3))
    y = np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] * x[:, 2] + noise_sd * rng.normal(size=len(x))
    return x[:rows], y[:rows], x[rows:], y[rows:]


def where_it_fails():
    """One thing is changed at a time. Gains are in test log likelihood, paired over ten seeds."""
    base = {"rows": 60, "width": 100, "noise_sd": 0.3}
    for change in ({}, {"rows": 1000}, {"width": 8}, {"noise_sd": 0.02}):
        case, found = base | change, []
        for seed in range(10):
            x, y, x_test, y_test = surface(case["rows"], case["noise_sd"], seed)
            model = bt.BNN((3, case["width"], 1))
            ours = bt.fit_collapsed(model, x, y, samples=1000, seed=seed, **QUIET)
            rival = bt.fit_laplace(model, x, y, fast=True, seed=seed, **QUIET)
            a, b = (bt.metrics.log_likelihood(f.predict(x_test), y_test) for f in (ours, rival))
            found.append((ours.ess, ours.predict(x[:1]).aleatoric_sd[0], a - b))
        (ess, noise, _), gains = np.median(found, axis=0), np.array(found)[:, 2]
        gain = f"{gains.mean():+.2f} ± {stats.sem(gains):.2f}"
        print(f"{case}: ESS {ess:.1f} of 1,000, noise {noise:.2f}, over Laplace {gain}")


def scaling():
    """One estimate of the gradient, from 16 samples of an 8-50-1 network."""
    model = replace(DOZEN, layers=(8, 50, 1))
    for rows in (256, 2560, 25_600):
        x = np.random.default_rng(0).normal(size=(rows, 8))
        step = partial(bt.evidence_gradient, model, x, x[:, 0], samples=16, warn=False)
        seconds = timed(step, 5)[1]
        tracemalloc.start()
        step()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{rows} rows: {1e6 * seconds / rows:.0f} µs and {peak / 1000 / rows:.0f} kB a row")


def cost_of_choosing():
    """A default fit_vi, over one of the same model that states what was chosen."""
    for rows in (100, 256, 1000, 10_000):
        x, y, *_ = surface(rows, 0.3, 0)
        model, fit_vi = bt.BNN((3, 32, 1)), partial(bt.fit_vi, x=x, y=y, **QUIET)
        fit, unstated = timed(partial(fit_vi, model), 3)
        stated = timed(partial(fit_vi, fit.model), 3)[1]
        alone = timed(partial(choose, prepare(model, x, y)), 3)[1]
        print(f"{rows} rows: {unstated / stated:.2f} times as long; the evidence, {alone:.2f} s")


if __name__ == "__main__":
    parts = {f.__name__: f for f in (against_hmc, where_it_fails, scaling, cost_of_choosing)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    for name in parser.parse_args().parts:
        print(f"\n{parts[name].__doc__}")
        parts[name]()
