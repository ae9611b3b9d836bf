"""What each twin saves: a fit with `fast=True`, beside the same fit with that one twin left out.

    python benchmarks/twins.py

Each twin is timed on the fit that it helps most. The two take turns within one run, on one thread,
and each figure is the median over the rounds. A twin that saves under 10% should be deleted.
"""

import argparse
import os
import time
from dataclasses import replace
from unittest.mock import patch

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import numpy as np

import bnn_teach as bt
from bnn_teach import adam, elbo, gaussian, layers, likelihoods, network
from bnn_teach._fits import fast
from bnn_teach._fits.fast import (
    densities,
    network as twin_network,
)


def fits():
    """Short runs, by name: the function, the model, the data and the options."""
    helmet, digits = bt.datasets.load("mcycle").standardized(), bt.datasets.load("mnist5k")
    small, curve = (
        (helmet.x, helmet.y),
        bt.BNN((1, 16, 1), likelihood=bt.Gaussian(0.45), prior_sd=1.0),
    )
    single = [values.astype(np.float32) for values in small]
    classifier = bt.BNN((784, 64, 10), activation="relu", likelihood=bt.Categorical(), prior_sd=1.0)
    wide = replace(classifier, layers=(784, 400, 400, 10))
    images, pointwise = (digits.x.astype(np.float32), digits.y), {"estimator": "lrt_pointwise"}
    return {
        "fit_vi": (bt.fit_vi, curve, small, {"steps": 300}),
        "fit_map": (bt.fit_map, curve, small, {"steps": 600}),
        "fit_ensemble": (
            bt.fit_ensemble,
            replace(curve, layers=(1, 50, 1)),
            small,
            {"members": 10, "steps": 200},
        ),
        "fit_prior, digits": (bt.fit_prior, classifier, images, pointwise | {"steps": 30}),
        "fit_vi, wide": (bt.fit_vi, wide, images, {"steps": 20}),
        "fit_vi, float32": (
            bt.fit_vi,
            replace(curve, layers=(1, 50, 50, 1), activation="relu"),
            single,
            {"samples": 8, "steps": 120},
        ),
    }


# Each twin's name, its fit, where it is looked up, and the plain part that takes its place.
TWINS = [
    ("lrt_layer", "fit_prior, digits", twin_network, "lrt_layer", layers.lrt_layer),
    ("dense_layer", "fit_map", twin_network, "dense_layer", layers.dense_layer),
    ("tanh", "fit_ensemble", twin_network, "tanh", network.ACTIVATIONS["tanh"]),
    ("kl", "fit_vi", fast, "exact_kl", elbo.exact_kl),
    ("Likelihood", "fit_map", densities.TwinGaussian, "log_prob", likelihoods.Gaussian.log_prob),
    ("Prior", "fit_map", densities.TwinMeanField, "log_prob", gaussian.MeanField.log_prob),
    ("Indexing", "fit_map", fast, "with_quick_indexing", lambda function: function),
    ("adam_step", "fit_vi, wide", fast, "adam_step", adam.adam_step),
    ("Noise", "fit_vi, float32", fast, "TwinGenerator", np.random.Generator),
]


def seconds(fitter, model, data, options) -> float:
    began = time.process_time()
    fitter(model, *data, fast=True, warn=False, progress=False, **options)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=15)
    rounds, cases = parser.parse_args().rounds, fits()
    print(f"{'twin':14}{'fit':20}{'saves':>6}   quartiles")
    for name, fit, *plain in TWINS:
        saved = []
        for _ in range(rounds):
            with patch.object(*plain):
                without = seconds(*cases[fit])
            saved.append(1 - seconds(*cases[fit]) / without)
        low, median, high = np.quantile(saved, [0.25, 0.5, 0.75])
        print(f"{name:14}{fit:20}{median:6.0%}   {low:.0%} to {high:.0%}")


if __name__ == "__main__":
    main()
