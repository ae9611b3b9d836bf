"""Bayesian neural networks, written to be read.

import bnn_teach as bt

data = bt.datasets.load("mcycle")
model = bt.BNN(layers=(1, 16, 1), likelihood=bt.Gaussian(noise_sd=0.3))
fit = bt.fit_vi(model, data.x, data.y, learn=("prior_sd", "noise_sd"), standardize=True)
low, high = fit.predict(data.x).interval(0.95)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import datasets, explorers, linear, metrics, plots
    from ._fits.hmc import fit_hmc
    from ._fits.laplace import fit_laplace
    from ._fits.loading import load
    from ._fits.map import fit_ensemble, fit_map
    from ._fits.own_method import from_samples, log_joint
    from ._fits.prior import evidence_gradient, fit_prior
    from ._fits.vi import elbo_gradient, fit_vi
    from .explorers.setup_check import check_setup
    from .gaussian import MeanField
    from .hyperprior import Hyperprior
    from .likelihoods import (
        Bernoulli,
        Categorical,
        Gaussian,
        Heteroscedastic,
        Likelihood,
        Poisson,
        StudentT,
    )
    from .network import BNN

__all__ = [
    "BNN",
    "Bernoulli",
    "Categorical",
    "Gaussian",
    "Heteroscedastic",
    "Hyperprior",
    "Likelihood",
    "MeanField",
    "Poisson",
    "StudentT",
    "check_setup",
    "datasets",
    "elbo_gradient",
    "evidence_gradient",
    "explorers",
    "fit_ensemble",
    "fit_hmc",
    "fit_laplace",
    "fit_map",
    "fit_prior",
    "fit_vi",
    "from_samples",
    "linear",
    "load",
    "log_joint",
    "metrics",
    "plots",
]

# Names load on first use: the grader needs no maths, and the maths needs no matplotlib.
_HOMES = {
    "network": ("BNN",),
    "gaussian": ("MeanField",),
    "likelihoods": (
        *("Likelihood", "Gaussian", "StudentT", "Heteroscedastic"),
        *("Poisson", "Bernoulli", "Categorical"),
    ),
    "hyperprior": ("Hyperprior",),
    "_fits.map": ("fit_ensemble", "fit_map"),
    "_fits.laplace": ("fit_laplace",),
    "_fits.hmc": ("fit_hmc",),
    "_fits.vi": ("elbo_gradient", "fit_vi"),
    "_fits.prior": ("evidence_gradient", "fit_prior"),
    "_fits.own_method": ("from_samples", "log_joint"),
    "_fits.loading": ("load",),
    "explorers.setup_check": ("check_setup",),
}
_MODULES = ("datasets", "explorers", "plots", "linear", "metrics")


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = getattr(import_module(f".{home}", __name__), name)
            return globals()[name]
    if name in _MODULES:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"bnn_teach has no {name!r}. It offers: {', '.join(__all__)}.")


def __dir__() -> list[str]:
    return __all__
