"""Fits with `fast=True` beside those of an earlier commit, and the default beside both.

    python benchmarks/against_release.py [COMMIT]

The three take turns within one run, on one thread. Each figure is the median over the rounds of
a ratio of CPU times. The last column is the largest gap between that commit's predictions
and the default's, in predictive sds or in probability.
"""

import argparse
import importlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import numpy as np  # noqa: E402

import bnn_teach  # noqa: E402

BOTH = ("prior_sd", "noise_sd")


def unpack(commit: str, folder: Path, *more: str) -> None:
    command = ["git", "archive", commit, "bnn_teach", *more]
    archive = subprocess.run(
        command, cwd=Path(__file__).parents[1], capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


def package_at(commit: str, folder: Path):
    """The package as it was, under another name. Its maths uses relative imports alone."""
    unpack(commit, folder)
    (folder / "bnn_teach").rename(folder / "released")
    sys.path.insert(0, str(folder))
    return importlib.import_module("released")


def cases():
    """A name, the function, the model (from a package), the data and the options."""
    helmet, mixes = (bnn_teach.datasets.load(n).standardized() for n in ("mcycle", "concrete"))
    digits = bnn_teach.datasets.load("mnist5k")
    small, table = (helmet.x, helmet.y), (mixes.x, mixes.y)
    images = digits.x.astype(np.float32), digits.y

    def curve(bt):
        return bt.BNN((1, 16, 1), likelihood=bt.Gaussian(0.45), prior_sd=3.0)

    def regression(bt):
        return bt.BNN((8, 20, 1), likelihood=bt.Gaussian(0.3))

    def classifier(bt):
        return bt.BNN((784, 64, 10), activation="relu", likelihood=bt.Categorical())

    def wide(bt):
        return replace(classifier(bt), layers=(784, 400, 400, 10))

    return [
        ("fit_vi, mcycle", "fit_vi", curve, small, {}),
        ("fit_vi, learning prior and noise", "fit_vi", curve, small, {"learn": BOTH}),
        ("fit_vi, digits, 300 steps", "fit_vi", classifier, images, {"steps": 300}),
        ("fit_vi, digits, wide, 50 steps", "fit_vi", wide, images, {"steps": 50}),
        ("fit_map, mcycle", "fit_map", curve, small, {}),
        ("fit_ensemble, mcycle", "fit_ensemble", curve, small, {}),
        ("fit_laplace, concrete, learning both", "fit_laplace", regression, table, {"learn": BOTH}),
        ("fit_hmc, 100 draws", "fit_hmc", curve, small, {"draws": 100, "warmup": 60}),
        ("fit_prior, lrt_pointwise", "fit_prior", curve, small, {"estimator": "lrt_pointwise"}),
        ("fit_prior, score", "fit_prior", curve, small, {"estimator": "score"}),
    ]


def gap(first, second, x) -> float:
    one, other = first.predict(x[:200]), second.predict(x[:200])
    if hasattr(one, "probs"):
        return np.abs(one.probs - other.probs).max()
    return np.max(np.abs(one.mean - other.mean) / one.sd)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commit", nargs="?", default="2bfdcc0")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        released = package_at(arguments.commit, Path(folder))
        contenders = [(released, {"fast": True}), (bnn_teach, {"fast": True}), (bnn_teach, {})]
        print(f"{'':38}{'seconds':>8}{'fast / then':>13}{'plain / fast':>14}{'gap':>9}")
        for name, function, model, data, options in cases():
            seconds, fits = np.zeros((arguments.rounds, 3)), {}
            for turn, which in np.ndindex(seconds.shape):
                bt, extra = contenders[which]
                run, began = getattr(bt, function), time.process_time()
                fits[which] = run(model(bt), *data, progress=False, **options, **extra)
                seconds[turn, which] = time.process_time() - began
            now, plain = np.median(seconds[:, 1:] / seconds[:, :-1], axis=0)
            apart = gap(fits[0], fits[2], data[0])
            print(f"{name:38}{np.median(seconds[:, 1]):8.2f}{now:13.2f}{plain:14.2f}{apart:9.0e}")


if __name__ == "__main__":
    main()
