"""A fit runs the functions that the lectures teach, and `fast=True` ends where it does."""

import sys
from pathlib import Path

import autograd.numpy as np
import pytest
from pytest import approx

import bnn_teach as bt


def entered(run):
    """The package's functions that a call enters, as 'folder/file.function'."""
    names, package = set(), Path(bt.__file__).parent

    def note(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(str(package)):
            path = Path(frame.f_code.co_filename).relative_to(package).with_suffix("")
            names.add(f"{path.as_posix()}.{frame.f_code.co_qualname}")

    run()  # so that imports are over
    sys.setprofile(note)
    try:
        run()
    finally:
        sys.setprofile(None)
    return names


CLIMB = "train.ascend adam.adam_step"
TAUGHT = {
    bt.fit_map: f"{CLIMB} layers.dense_layer joint.log_joint",
    bt.fit_ensemble: f"{CLIMB} layers.dense_layer joint.log_joint",
    bt.fit_vi: f"{CLIMB} elbo.elbo elbo.lrt layers.lrt_layer gaussian.kl",
    bt.fit_prior: f"{CLIMB} snis.lrt_pointwise snis.snis layers.lrt_layer",
    bt.fit_laplace: f"{CLIMB} beyond/laplace.linearise beyond/laplace.gauss_newton",
    bt.fit_hmc: "beyond/hmc.leapfrog joint.log_joint layers.dense_layer",
}


def test_a_default_fit_and_its_prediction_run_the_taught_functions_and_no_twin(quick_fit, line):
    model = bt.BNN((1, 3, 1))
    names = entered(lambda: quick_fit(model, line.x, line.y, warn=False).predict(line.x).sd)
    assert names >= set(TAUGHT[quick_fit.func].split())
    assert [name for name in names if "/fast/" in name] == []


def test_fast_takes_the_twin_of_each_built_in_part_beside_a_part_of_ones_own(line):
    model = bt.BNN((1, 2, 1), activation=np.sin)
    names = entered(lambda: bt.fit_vi(model, line.x, line.y, steps=2, fast=True, warn=False))
    assert names >= {
        "_fits/fast/network.lrt_layer",
        "_fits/fast/densities.exact_kl",
        "train.ascend",
    }


def test_both_paths_give_the_same_fit(quick_fit, small_task):
    model, x, y = small_task
    fast, plain = (quick_fit(model, x, y, fast=fast, warn=False) for fast in (True, False))
    assert plain.history["objective"] == approx(fast.history["objective"], rel=1e-9)
    assert plain.predict(x).outputs == approx(fast.predict(x).outputs, abs=1e-9)


@pytest.mark.parametrize(
    "fitter, options",
    [
        (bt.fit_vi, {"estimator": "reparam", "learn": ("prior_mean", "prior_sd_per_weight")}),
        (bt.fit_vi, {"estimator": "reinforce", "learn": "noise_sd", "batch_size": 7}),
        (bt.fit_vi, {"family": "full", "learn": "prior_sd", "hyperprior": bt.Hyperprior()}),
        (bt.fit_prior, {"estimator": "score", "samples": 20}),
        (bt.fit_prior, {"estimator": "lrt_joint", "samples": 20}),
        (bt.fit_prior, {"estimator": "lrt_pointwise", "proposal": "repaired", "samples": 20}),
    ],
)
def test_both_paths_agree_under_other_options(fitter, options, line):
    data = bt.BNN((1, 4, 1), activation="relu"), line.x, line.y
    fast, plain = (fitter(*data, steps=20, warn=False, fast=f, **options) for f in (True, False))
    assert plain.history["objective"] == approx(fast.history["objective"], rel=1e-9)
