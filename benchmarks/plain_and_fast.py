"""Each fit with its defaults, beside the same fit with `fast=True`.

    python benchmarks/plain_and_fast.py

The two take turns within one run, on one thread. A ratio is the median over the rounds, of CPU
times.
"""

import argparse
import os
import time
import warnings
from dataclasses import replace

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import numpy as np

import bnn_teach as bt

BOTH = ("prior_sd", "noise_sd")


def cases():
    """A name, the function, the model, the data and the options."""
    helmet, mixes = (bt.datasets.load(n).standardized() for n in ("mcycle", "concrete"))
    digits = bt.datasets.load("mnist5k")
    small, table = (helmet.x, helmet.y), (mixes.x, mixes.y)
    images = digits.x.astype(np.float32), digits.y

    curve = bt.BNN((1, 16, 1), likelihood=bt.Gaussian(0.45), prior_sd=3.0)
    regression = bt.BNN((8, 20, 1), likelihood=bt.Gaussian(0.3), prior_sd=1.0)
    classifier = bt.BNN((784, 64, 10), activation="relu", likelihood=bt.Categorical(), prior_sd=1.0)
    wide = replace(classifier, layers=(784, 400, 400, 10))
    return [
        ("fit_vi, mcycle", bt.fit_vi, curve, small, {}),
        ("fit_vi, learning prior and noise", bt.fit_vi, curve, small, {"learn": BOTH}),
        ("fit_vi, digits, 300 steps", bt.fit_vi, classifier, images, {"steps": 300}),
        ("fit_vi, digits, wide, 50 steps", bt.fit_vi, wide, images, {"steps": 50}),
        ("fit_map, mcycle", bt.fit_map, curve, small, {}),
        ("fit_ensemble, mcycle", bt.fit_ensemble, curve, small, {}),
        (
            "fit_laplace, concrete, learning both",
            bt.fit_laplace,
            regression,
            table,
            {"learn": BOTH},
        ),
        ("fit_hmc, 100 draws", bt.fit_hmc, curve, small, {"draws": 100, "warmup": 60}),
        ("fit_prior, lrt_pointwise", bt.fit_prior, curve, small, {"estimator": "lrt_pointwise"}),
        ("fit_prior, score", bt.fit_prior, curve, small, {"estimator": "score"}),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    warnings.simplefilter("ignore")
    print(f"{'':38}{'seconds, fast':>14}{'plain / fast':>14}")
    for name, fit, model, data, options in cases():
        seconds = np.zeros((rounds, 2))
        for turn, fast in np.ndindex(seconds.shape):
            began = time.process_time()
            fit(model, *data, progress=False, fast=bool(fast), **options)
            seconds[turn, fast] = time.process_time() - began
        plain, quick = seconds.T
        print(f"{name:38}{np.median(quick):14.2f}{np.median(plain / quick):14.2f}")


if __name__ == "__main__":
    main()
