import os
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

# Tests run in parallel, on matrices too small to gain from threads. This must precede numpy.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

import numpy as np  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import bnn_teach as bt  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # By default, xdist hands one worker a whole run of slow tests at the end.
    if getattr(config.option, "dist", None) == "load":
        config.option.dist = "worksteal"


def _linear_problem(model, x, y):
    exact = {"prior": bt.linear.prior_of(model), "noise_sd": model.likelihood.noise_sd}
    design = bt.linear.design(x)
    return SimpleNamespace(
        model=model,
        x=x,
        y=y,
        data=(model, x, y),
        design=design,
        exact=exact,
        posterior=bt.linear.posterior(design, y, **exact),
        log_evidence=bt.linear.log_evidence(design, y, **exact),
    )


@pytest.fixture(scope="session")
def plane():
    """A linear model whose two inputs are correlated, so that mean-field is not exact."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 2)) @ [[1, 0.7], [0, 0.7]]
    y = x @ [1.0, -0.5] + 0.3 + 0.5 * rng.normal(size=30)
    return _linear_problem(bt.BNN((2, 1), likelihood=bt.Gaussian(0.5), prior_sd=1.5), x, y)


@pytest.fixture(scope="session")
def line():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20)
    y = 1.5 * x + 0.5 + 0.3 * rng.normal(size=20)
    model = bt.BNN((1, 1), likelihood=bt.Gaussian(0.5**0.5), prior_sd=0.5**0.5)
    return _linear_problem(model, x, y)


@pytest.fixture(scope="session")
def assert_unbiased():
    def check(estimates, exact, exact_error=0.0):
        estimates = np.asarray(estimates)
        error = np.hypot(estimates.std(axis=0, ddof=1) / np.sqrt(len(estimates)), exact_error)
        assert np.all(np.abs(estimates.mean(axis=0) - exact) <= 4 * error + 1e-9), (
            f"mean {estimates.mean(axis=0)}, exact {exact}, standard error {error}"
        )

    return check


QUICK_FITS = {
    "map": partial(bt.fit_map, steps=20),
    "ensemble": partial(bt.fit_ensemble, steps=20, members=3),
    "vi": partial(bt.fit_vi, steps=20, learn="prior_sd", warn=False),
    "prior": partial(bt.fit_prior, steps=10, samples=8, estimator="lrt_pointwise", warn=False),
    "laplace": partial(bt.fit_laplace, steps=20, newton_steps=3),
    "hmc": partial(bt.fit_hmc, draws=10, warmup=5, leapfrog_steps=3, warn=False),
}


@pytest.fixture(params=QUICK_FITS)
def quick_fit(request):
    """Each way to fit, with a run too short to converge."""
    return QUICK_FITS[request.param]


@pytest.fixture(params=["gaussian", "poisson", "bernoulli", "categorical"])
def small_task(request):
    """(model, x, y) for each likelihood."""
    x, model = (
        np.random.default_rng(0).normal(size=(9, 2)),
        bt.BNN((2, 3, 1), prior_sd=1.0, likelihood=bt.Gaussian(1.0)),
    )
    return {
        "gaussian": (model, x, x[:, 0]),
        "poisson": (replace(model, likelihood=bt.Poisson()), x, np.arange(9) % 4),
        "bernoulli": (replace(model, likelihood=bt.Bernoulli()), x, x[:, 0] > 0),
        "categorical": (
            replace(model, layers=(2, 3, 3), likelihood=bt.Categorical()),
            x,
            np.arange(9) % 3,
        ),
    }[request.param]
