"""The explorers of lecture 02: a prior as a penalty, and stochastic gradient ascent."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bnn_teach import datasets, linear, plots
from bnn_teach.explorers.drawing import posterior_of, sd_band
from bnn_teach.explorers.frame import Control, Explorer, Resample, Slider, Toggle

_MAP = plots.COLOURS["map"]
_TIMES = np.linspace(0, 60, 200)


class Ridge(NamedTuple):
    """The MAP weights, and their root mean squared errors on training and held-out points."""

    weights: NDArray
    train_error: float
    test_error: float


def bumps(times: NDArray) -> NDArray:
    """The design matrix (N, 21) of lecture 02: a bump of width 3 ms every 3 ms."""
    return np.exp(-0.5 * ((times[:, None] - np.linspace(0, 60, 21)) / 3) ** 2)


def prior_as_penalty() -> Explorer:
    """The MAP fit to 23 readings from a crash helmet, under any prior and noise."""
    data = datasets.load("mcycle")
    x, y = data.x[:, 0], data.y
    train = np.arange(len(y)) % 6 == 0
    design, on_grid = bumps(x), bumps(_TIMES)

    def compute(prior_sd: float, noise_sd: float) -> Ridge:
        # A Gaussian's peak is its mean, so the posterior's mean is the MAP estimate.
        weights = posterior_of(design[train], y[train], prior_sd, noise_sd).mean
        squares = (y - design @ weights) ** 2
        return Ridge(weights, squares[train].mean() ** 0.5, squares[~train].mean() ** 0.5)

    penalties = np.geomspace(1e-6, 1e4, 41)
    errors = np.array([compute(1.0, penalty**0.5)[1:] for penalty in penalties])

    def setup(axes: list[Axes]) -> None:
        fit, error = axes
        plots.points(fit, x[train], y[train], label="training points")
        plots.points(fit, x[~train], y[~train], color=plots.MUTED, ms=4, zorder=1, label="held out")
        fit.set(xlim=(0, 60), ylim=(-220, 160), xlabel="time (ms)", ylabel="acceleration (g)")
        fit.set_title("The most probable curve")
        error.plot(penalties, errors[:, 0], color=plots.DATA)
        error.plot(penalties, errors[:, 1], color=plots.MUTED)
        error.text(14, 25, "training")
        error.text(3e-4, 66, "held out", color="#666666")
        error.set(xscale="log", xlim=(5e-7, 2e4), ylim=(0, 75), xticks=[1e-6, 1e-3, 1, 1e3])
        error.set(xlabel="penalty γ", ylabel="root mean squared error (g)")
        error.set_title("Its errors")

    def draw(axes: list[Axes], ridge: Ridge, prior_sd: float, noise_sd: float) -> str:
        fit, error = axes
        curve, penalty = on_grid @ ridge.weights, (noise_sd / prior_sd) ** 2
        fit.plot(_TIMES, curve, color=_MAP, label="MAP fit")
        sd_band(fit, _TIMES, curve, noise_sd, color=plots.NOISE, label="± 2 noise sd")
        error.plot([penalty, penalty], [0, 75], color=_MAP, linewidth=1)
        plots.points(error, [penalty, penalty], ridge[1:], color=_MAP, markersize=9)
        gamma = np.format_float_positional(penalty, 2, fractional=False, trim="-")
        return (
            f"γ = {gamma}.  Error: training {ridge.train_error:.0f} g, held out "
            f"{ridge.test_error:.0f} g.  Largest weight: {np.abs(ridge.weights).max():,.0f} g"
        )

    controls: list[Control] = [
        Slider("prior_sd", "Prior sd (g)", 1, 5000, 2000, log=True),
        Slider("noise_sd", "Noise sd (g)", 5, 100, 20, log=True),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2, width_ratios=(1.6, 1))


ROWS, STEPS = 100, 400
_START = (-1.0, 2.5)
_FAR = 1e4  # a weight beyond this has diverged


class Climb(NamedTuple):
    """The weights after each step (T + 1, 2), cut short if they diverge, and the exact peak."""

    path: NDArray
    peak: linear.Normal


def line_data() -> tuple[NDArray, NDArray]:
    """The design matrix and targets of lecture 02's made-up line."""
    x = np.linspace(0, 2, ROWS)
    return linear.design(x), 2 * x + 1 + np.random.default_rng(0).standard_normal(ROWS)


@lru_cache(maxsize=1)
def _shuffles(seed: int) -> NDArray:
    """An order of the rows for each step. A batch is its first B, so batches grow smoothly."""
    return np.random.default_rng(seed).random((STEPS, ROWS)).argsort(axis=1)


def sgd_path() -> Explorer:
    """Stochastic gradient ascent on a line's log joint, with and without the factor N / B."""
    design, y = line_data()
    x = design[:, 0]
    # A batch's gradient needs only the sums of these five over its rows.
    products = np.column_stack([x * y, y, x * x, x, np.ones(ROWS)])

    def compute(
        prior_sd: float,
        noise_sd: float,
        batch_size: int,
        learning_rate: float,
        rescale: bool,
        decay: bool,
        seed: int,
    ) -> Climb:
        scale = ROWS / batch_size if rescale else 1
        sums = scale / noise_sd**2 * products[_shuffles(seed)[:, :batch_size]].sum(axis=1)
        slope, bias = _START
        path = [_START]
        for step, (xy, y1, xx, x1, ones) in enumerate(sums.tolist()):
            rate = learning_rate / (1 + step / 50) if decay else learning_rate
            slope, bias = (
                slope + rate * (xy - xx * slope - x1 * bias - slope / prior_sd**2),
                bias + rate * (y1 - x1 * slope - ones * bias - bias / prior_sd**2),
            )
            path.append((slope, bias))
            if abs(slope) + abs(bias) > _FAR:
                break
        return Climb(np.array(path), posterior_of(design, y, prior_sd, noise_sd))

    controls: list[Control] = [
        Slider("prior_sd", "Prior sd", 0.05, 10, 0.3, log=True),
        Slider("noise_sd", "Noise sd (assumed)", 0.3, 5, 1, log=True),
        Slider("batch_size", "Batch size B", 1, ROWS, 5, log=True, integer=True),
        Slider("learning_rate", "Learning rate", 1e-4, 0.03, 0.0005, log=True),
        Toggle("rescale", "Multiply by N / B", True),
        Toggle("decay", "Shrink the learning rate"),
        Resample(),
    ]

    def idle(batch_size: int) -> list[str]:
        return ["rescale", "seed"] if batch_size == ROWS else []

    return Explorer(compute, _draw_climb, controls, setup=_setup_climb, panels=2, idle=idle)


def _setup_climb(axes: list[Axes]) -> None:
    surface, progress = axes
    plots.points(surface, 0, 0, color=plots.PRIOR, marker="P", ms=11, mew=0, label="prior mean")
    surface.set(xlim=(-1.4, 3.2), ylim=(-0.5, 3.3), xlabel="slope", ylabel="bias")
    surface.text(*_START, "start\n", ha="center", va="center", linespacing=1.8)
    surface.set_title("The path through the weights")
    progress.set(xlim=(0, STEPS), yscale="log", ylim=(1e-4, 1e4), xlabel="step")
    progress.set(ylabel="log joint: distance below peak", title="Convergence")


def shortfall(climb: Climb) -> NDArray:
    """L_MAP at its peak minus L_MAP at each step. The objective is exactly quadratic."""
    return climb.peak.log_prob(climb.peak.mean) - climb.peak.log_prob(climb.path)


def _draw_climb(axes: list[Axes], climb: Climb) -> str:
    surface, progress = axes
    path, peak = climb
    for drop, label in [(1, "contours of the log joint"), (9, None), (36, None), (100, None)]:
        # At this much below the peak, the squared Mahalanobis distance is 2 * drop.
        covariance, unit = drop * peak.covariance, 1 - np.exp(-1)
        plots.ellipse(surface, peak.mean, covariance, mass=unit, color="#bbbbbb", lw=1, label=label)
    surface.plot(*path.T, color=plots.APPROXIMATION, linewidth=1, label="SGD")
    plots.points(surface, *peak.mean, color=_MAP, marker="*", ms=17, mew=0, zorder=6, label="MAP")
    plots.points(surface, *path[-1], color=plots.APPROXIMATION, mec="white", mew=1, ms=9)
    gaps = shortfall(climb)
    progress.plot(np.maximum(gaps, 1.3e-4), color=plots.APPROXIMATION, linewidth=1.2)
    if len(path) <= STEPS or gaps[-1] > 100 * gaps[0]:
        return "Diverged: the steps overshoot the peak. Lower the learning rate."
    return (
        f"After {STEPS} steps: slope {path[-1, 0]:.2f}, bias {path[-1, 1]:.2f}.  "
        f"MAP: slope {peak.mean[0]:.2f}, bias {peak.mean[1]:.2f}"
    )
