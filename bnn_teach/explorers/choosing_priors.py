"""Lecture 08's Figure 1: three points, and three ways to choose a network's prior."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bnn_teach import BNN, Gaussian, Hyperprior, fit_prior, fit_vi, metrics, plots
from bnn_teach._fits.states import State, states_of
from bnn_teach._fits.vi import VIFit
from bnn_teach.explorers.drawing import reach, sd_band
from bnn_teach.explorers.frame import Choice, Control, Explorer, Points, Resample, Slider
from bnn_teach.predictive import ValuePrediction

_X = (-1.8, 0.0, 1.3)
_OFFSETS = (0.05, -0.05, 0.2)  # of the three targets from the true curve
_GRID = np.linspace(-2, 2, 101)
_TRUE_NOISE_SD = 0.3
_EVERYTHING = ("prior_mean", "prior_sd", "noise_sd")
_NETWORKS = 100
_VI_STEPS = 100
_STARTING_SDS = [
    Slider("prior_sd", "Starting prior sd", 0.3, 3, 1, log=True),
    Slider("noise_sd", "Starting noise sd", 0.1, 2, 1, log=True),
]


def _truth(x: NDArray) -> NDArray:
    return (x + 1) * np.sin(2 * x + 2)


class _Progress(NamedTuple):
    """One way's answer so far. `test` is the NLL and the 95% coverage on fresh targets."""

    prior: ValuePrediction
    posterior: ValuePrediction | None = None
    test: tuple[float, float] | None = None
    kl: float | None = None
    history: dict[str, NDArray] | None = None


def _model(prior_sd: float, noise_sd: float) -> BNN:
    return BNN((1, 32, 32, 1), prior_sd=prior_sd, likelihood=Gaussian(noise_sd))


def _prior_prediction(model: BNN) -> ValuePrediction:
    outputs = model.sample_functions(_GRID, samples=_NETWORKS)
    return ValuePrediction(model.likelihood, outputs[..., None])


def _progress(state: State[Any], history: dict[str, NDArray] | None = None) -> _Progress:
    fit = state.fit()
    prior, history = _prior_prediction(fit.model), history or fit.history
    if not isinstance(fit, VIFit):
        return _Progress(prior, history=history)
    posterior = fit.predict(_GRID, samples=_NETWORKS)
    y = _truth(_GRID) + _TRUE_NOISE_SD * np.random.default_rng(1).standard_normal(len(_GRID))
    test = -metrics.log_likelihood(posterior, y), metrics.coverage(posterior, y)
    return _Progress(prior, posterior, test, fit.kl(), history)


def _train(
    model: BNN, x: NDArray, y: NDArray, way: str, steps: int, seed: int = 0, **tuning: Any
) -> Iterator[Callable[[], _Progress]]:
    """Run "fixed", "elbo" or an SNIS estimator. A yield costs nothing until it is called."""
    common: dict[str, Any] = {"learning_rate": 0.03, "fast": True, "warn": False, "seed": seed}
    # Starting q as wide as the prior spares it a long climb in its log variances.
    vi: dict[str, Any] = {"initial_sd": 100, "kl_warmup": 0, **common}
    history = None
    if way not in ("fixed", "elbo"):
        options = {"estimator": way, "steps": steps, "samples": 32, **tuning, **common}
        for state in states_of(fit_prior)(model, x, y, **options):
            yield cache(partial(_progress, state))
        tuned = state.fit()
        model, history, steps, tuning = tuned.model, tuned.history, _VI_STEPS, {}
    for vi_state in states_of(fit_vi)(model, x, y, steps=steps, **tuning, **vi):
        yield cache(partial(_progress, vi_state, history))


def _function_axes(ax: Axes) -> None:
    ax.plot(_GRID, _truth(_GRID), "--", color=plots.TRUTH, linewidth=1.6, label="truth")
    ax.set(xlim=(-2.08, 2.08), ylim=(-4, 4), yticks=[-3, 0, 3])


def _show(ax: Axes, prediction: ValuePrediction, colour: str, label: str) -> None:
    sd_band(ax, _GRID, prediction.mean, prediction.sd, color=colour, label=f"{label}, ± 2 sd")
    ax.plot(_GRID, prediction.mean, color=colour, linewidth=1.8)


_WAYS = (
    ("(a) fixed", "fixed", 200),
    ("(b) by the ELBO", "elbo", 500),
    ("(c) by SNIS, then VI", "lrt_pointwise", 100),
)


def three_priors() -> Explorer:
    """Tomczak and Turner's Figure 1, with three points that you can move."""

    def placed(
        x1: float, x2: float, x3: float, offset1: float, offset2: float, offset3: float
    ) -> NDArray:
        x = np.array([x1, x2, x3])
        return np.column_stack([x, _truth(x) + (offset1, offset2, offset3)])

    def compute(prior_sd: float, noise_sd: float, points: NDArray) -> Iterator[Any]:
        (x, y), model = points.T, _model(prior_sd, noise_sd)

        def started(*ways: Callable[[], _Progress]) -> list[_Progress]:
            return [progress() for progress in ways]

        if not len(x):
            yield 3 * [_Progress(_prior_prediction(model))]
            return
        yield []
        finished: list[Callable[[], _Progress]] = []
        for _, way, steps in _WAYS:
            tuning = {} if way == "fixed" else {"learn": _EVERYTHING, "hyperprior": Hyperprior()}
            for progress in _train(model, x, y, way, steps, 0, **tuning):
                yield partial(started, *finished, progress)
            finished.append(progress)

    def setup(axes: list[Axes]) -> None:
        for ax in axes:
            _function_axes(ax)
        for above, below, (title, _, _) in zip(axes[:3], axes[3:], _WAYS, strict=True):
            above.set(title=title, xticklabels=[])
            below.set_xlabel("x")
        axes[0].set_ylabel("y: prior")
        axes[3].set_ylabel("y: posterior")

    def draw(axes: list[Axes], ways: list[_Progress], points: NDArray) -> str:
        for ax in axes:
            plots.points(ax, *points.T, label="data")
        scores = ["…"] * 3
        for column, progress in enumerate(ways):
            _show(axes[column], progress.prior, plots.PRIOR, "prior")
            if progress.posterior and progress.test:
                _show(axes[3 + column], progress.posterior, plots.POSTERIOR, "posterior")
                scores[column] = "{:.2f} and {:.0%}".format(*progress.test)
        if not len(points):
            return "With no points there is nothing to tune or to fit. Click to add one."
        return "test NLL and coverage:   (a) {}    (b) {}    (c) {}".format(*scores)

    controls: list[Control] = []
    for n, (x, offset) in enumerate(zip(_X, _OFFSETS, strict=True), start=1):
        controls.append(Slider(f"x{n}", f"Point {n}: x", -2, 2, x, step=0.1, hidden=True))
        label = f"Point {n}: above the truth"
        controls.append(Slider(f"offset{n}", label, -1, 1, offset, step=0.05, hidden=True))
    controls += _STARTING_SDS
    controls.append(Points("points", "Data", placed, panel=range(6), most=15))
    return Explorer(compute, draw, controls, setup=setup, panels=(2, 3))


_MOST_STEPS = 600
_TIGHT = 0.1  # a variance of log variances: each sd may stray by about 15%


def _hyperprior(kind: str, prior_sd: float, noise_sd: float) -> Hyperprior | None:
    if kind == "sds":
        return Hyperprior(scale=prior_sd**2, variance=_TIGHT)
    if kind == "noise":
        return Hyperprior(noise_sd=noise_sd, variance_for_noise=_TIGHT)
    return Hyperprior() if kind == "paper" else None


def prior_overfitting() -> Explorer:
    """Tune the prior on three points for a few steps or for many, and test the result."""
    x = np.array(_X)
    y = _truth(x) + _OFFSETS

    def compute(
        steps: int,
        way: str,
        learn: tuple[str, ...],
        hyperprior: str,
        prior_sd: float,
        noise_sd: float,
        seed: int,
    ) -> Iterator[Any]:
        tuning = {"learn": learn, "hyperprior": _hyperprior(hyperprior, prior_sd, noise_sd)}
        for progress in _train(_model(prior_sd, noise_sd), x, y, way, steps, seed, **tuning):
            yield partial(progress)  # the frame calls a partial, but not a cached function

    def setup(axes: list[Axes], steps: int) -> None:
        fit, objective, scales = axes
        _function_axes(fit)
        plots.points(fit, x, y, label="data")
        fit.set(xlabel="x", ylabel="y")
        objective.set(ylabel="objective", xticklabels=[])
        scales.set(ylim=(-2.3, 0.7), xlabel="step", ylabel="sd")
        scales.set_yticks([-2, -1, 0], ["0.01", "0.1", "1"])
        for ax in (objective, scales):
            ax.set(xlim=(0, steps))

    def draw(axes: list[Axes], result: _Progress, noise_sd: float) -> str:
        fit, objective, scales = axes
        history = result.history or {}
        objective.plot(history["objective"], color=plots.DATA)
        low = reach(-1.1 * np.median(history["objective"][-10:]), 20)
        objective.set_ylim(-low, low / 4)
        last_layer = history["prior_sd"][:, -1]
        noise = history.get("noise_sd", np.full(len(last_layer), noise_sd))
        scales.plot(np.log10(last_layer), color=plots.PRIOR, label="last layer's prior sd")
        scales.plot(np.log10(noise), "--", color=plots.MUTED, label="noise sd")
        if not (result.posterior and result.test):
            _show(fit, result.prior, plots.PRIOR, "prior")
            return "tuning the prior …"
        _show(fit, result.posterior, plots.POSTERIOR, "posterior")
        nll, coverage = result.test
        return (
            f"test NLL {nll:,.2f};  coverage {coverage:.0%};  noise sd {noise[-1]:.2f};  "
            f"KL from the prior {result.kl:.2f}"
        )

    ways = {
        "pointwise SNIS": "lrt_pointwise",
        "the evidence (lrt_joint)": "lrt_joint",
        "the ELBO": "elbo",
    }
    learnt = {
        "means, sds and noise": _EVERYTHING,
        "means and sds": ("prior_mean", "prior_sd"),
        "sds and noise": ("prior_sd", "noise_sd"),
    }
    hyperpriors = {
        "the paper's": "paper",
        "none": "none",
        "narrow, on the prior sds": "sds",
        "narrow, on the noise": "noise",
    }
    controls: list[Control] = [
        Slider("steps", "Steps", 10, _MOST_STEPS, 100, log=True, integer=True),
        Choice("way", "Objective", ways),
        Choice("learn", "What is learnt", learnt),
        Choice("hyperprior", "Hyperprior", hyperpriors),
        *_STARTING_SDS,
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels="AB;AC", width_ratios=(3, 2))
