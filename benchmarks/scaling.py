"""Do time and memory grow no faster than N, S and the number of weights?

    python benchmarks/scaling.py

Each piece of work runs at a usual size and with one quantity ten times larger. Time is the best
of five runs, in CPU seconds; memory is the peak that tracemalloc sees, which includes numpy's.
"""

import time
import tracemalloc
from collections.abc import Callable

import numpy as np

import bnn_teach as bt

USUAL = {"rows": 1000, "samples": 5, "width": 100}
LARGER = {"N": {"rows": 10_000}, "S": {"samples": 50}, "weights": {"width": 1000}}


def tasks(rows: int, samples: int, width: int) -> dict[str, Callable]:
    x = np.random.default_rng(0).normal(size=(rows, 50))
    data, quiet = (
        (bt.BNN((50, width, 1), prior_sd=1.0, likelihood=bt.Gaussian(1.0)), x, x[:, 0]),
        {"warn": False, "progress": False},
    )
    options = {"steps": 2, "batch_size": None, "samples": samples, "fast": True} | quiet
    fit = bt.fit_vi(*data, steps=1, **quiet)
    return {
        "fit_vi, lrt": lambda: bt.fit_vi(*data, **options),
        "fit_vi, reparam": lambda: bt.fit_vi(*data, estimator="reparam", **options),
        "fit_prior, lrt_pointwise": lambda: bt.fit_prior(
            *data, estimator="lrt_pointwise", **options
        ),
        "fit_prior, score": lambda: bt.fit_prior(*data, estimator="score", **options),
        "predict": lambda: fit.predict(x, samples=10 * samples).log_prob(x[:, 0]),
    }


def cost(task: Callable) -> np.ndarray:
    seconds = []
    for _ in range(5):
        start = time.process_time()
        task()
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    task()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([min(seconds), peak])


def main() -> None:
    usual, larger = tasks(**USUAL), [tasks(**USUAL | change) for change in LARGER.values()]
    print("| Time / memory, as ratios | " + " | ".join(f"10 × {name}" for name in LARGER) + " |")
    print("|---" * (len(LARGER) + 1) + "|")
    for name, task in usual.items():
        base = cost(task)
        cells = ["{:.1f} / {:.1f}".format(*cost(other[name]) / base) for other in larger]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
