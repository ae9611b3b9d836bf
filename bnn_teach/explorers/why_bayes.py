"""The explorers of lecture 01: a forecast of great earthquakes, and two kinds of uncertainty."""

from functools import cache
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray
from scipy import special

from bnn_teach import datasets, linear, plots
from bnn_teach.explorers.drawing import posterior_of, sd_band
from bnn_teach.explorers.frame import Control, Explorer, Resample, Slider, Toggle

# The bins run far past the largest quake, because an empty bin is an observation too.
MAGNITUDES = np.arange(40, 86) / 10
COMPLETE = MAGNITUDES >= 4.5
GREAT = int(np.flatnonzero(MAGNITUDES == 8)[0])
DESIGN = linear.design(MAGNITUDES - 5, degree=2)  # the weights are bend, slope and height
_CURVES = 2000
# Evenly spread points (Roberts's sequence) give steadier quantiles than random ones.
_UNIFORMS = (0.5 + np.outer(1.2207440846 ** -np.arange(1.0, 4), np.arange(_CURVES))) % 1
_FLOOR, _ZERO = 1e-8, 2.2e-9  # a log axis has no zero, so empty bins get a row below the floor
_STRAIGHT, _BENT = plots.APPROXIMATION, plots.COLOURS["map"]


class QuakeForecast(NamedTuple):
    """Counts and expected counts in each bin of `MAGNITUDES`, and the posterior of the bend."""

    counts: NDArray
    straight: NDArray
    bent: NDArray
    curves: NDArray
    low: NDArray
    high: NDArray
    bends: NDArray
    bend_mass: NDArray


def most_likely(design: NDArray, counts: NDArray) -> NDArray:
    """The Poisson regression's best weights, by Newton's method from a Gutenberg-Richter line."""
    weights = np.zeros(design.shape[1])
    weights[-2:] = -2.3, np.log(counts.sum() / 15)
    for _ in range(15):
        rate = np.exp(design @ weights)
        weights += np.linalg.solve(design.T * rate @ design, design.T @ (counts - rate))
    return weights


@cache
def _gamma_draws(shape: int) -> NDArray:
    return special.gammaincinv(shape, _UNIFORMS[2])


def posterior_weights(counts: NDArray, prior_sd: float) -> tuple[NDArray, NDArray, NDArray]:
    """Draws of the weights (S, 3), then a grid of bends and the posterior mass on each.

    The priors on slope and height are flat. The empty bins make the posterior skewed, so no
    Gaussian would do. But given the other two weights, exp(height) has a gamma distribution:
    that leaves a grid of two dimensions, which is sampled by inverting distribution functions.
    """
    squares, x, _ = DESIGN[COMPLETE].T
    total = counts.sum()
    bends = np.linspace(max(-7 * prior_sd, -10), min(5 * prior_sd, 1.5), 161)
    slopes = np.linspace(-7, 2, 181)
    sums = np.exp(np.outer(bends, squares)) @ np.exp(np.outer(x, slopes))
    by_bend = bends * (counts @ squares) - 0.5 * (bends / prior_sd) ** 2
    log_mass = by_bend[:, None] + slopes * (counts @ x) - total * np.log(sums)
    mass = np.exp(np.maximum(log_mass - log_mass.max(), -100))
    bend_mass = mass.sum(axis=1) / mass.sum()

    def centred_cdf(masses: NDArray) -> NDArray:
        return (masses.cumsum(axis=-1) - masses / 2) / masses.sum(axis=-1, keepdims=True)

    rows = np.arange(len(bends))
    row = np.interp(_UNIFORMS[0], centred_cdf(bend_mass), rows)
    bend = np.interp(row, rows, bends)
    # Adding its index to each row's distribution function lets one call invert them all.
    stacked = (rows[:, None] + centred_cdf(mass)).ravel()
    slope = np.interp(np.round(row) + _UNIFORMS[1], stacked, np.tile(slopes, len(bends)))
    shape_sum = np.exp(np.outer(bend, squares) + np.outer(slope, x)).sum(axis=1)
    height = np.log(_gamma_draws(total) / shape_sum)
    return np.column_stack([bend, slope, height]), bends, bend_mass


def earthquake_fits() -> Explorer:
    """Fiji's quakes by magnitude: a straight fit, a bent fit, and all the curves between."""
    bins = np.round(10 * (datasets.load("quakes").y - MAGNITUDES[0])).astype(int)

    @cache
    def fits(seen: int) -> tuple[NDArray, NDArray, NDArray]:
        counts = np.bincount(bins[:seen], minlength=len(MAGNITUDES))
        straight, bent = (
            np.exp(design @ most_likely(design[COMPLETE], counts[COMPLETE]))
            for design in (DESIGN[:, 1:], DESIGN)
        )
        return counts, straight, bent

    def compute(prior_sd: float, seen: int) -> QuakeForecast:
        counts, straight, bent = fits(seen)
        weights, bends, bend_mass = posterior_weights(counts[COMPLETE], prior_sd)
        log_rates = DESIGN @ weights.T
        tail = _CURVES // 40
        low, high = np.exp(np.sort(log_rates, axis=1)[:, [tail, -1 - tail]].T)
        curves = np.exp(log_rates[:, :20].T)
        return QuakeForecast(counts, straight, bent, curves, low, high, bends, bend_mass)

    controls: list[Control] = [
        Slider("prior_sd", "Prior sd of the bend", 0.01, 3, 1, log=True),
        Slider("seen", "Quakes seen", 50, 1000, 300, integer=True, step=10),
    ]
    return Explorer(
        compute,
        _draw_quakes,
        controls,
        setup=_setup_quakes,
        panels=2,
        width_ratios=(2.7, 1),
        height=440,
    )


def _setup_quakes(axes: list[Axes]) -> None:
    main, side = axes
    main.set(xlim=(3.9, 8.55), yscale="log", ylim=(7e-10, 600))
    main.set(xlabel="magnitude", ylabel="quakes in each bin of 0.1")
    ticks = {100: "100", 1: "1", 1e-2: "0.01", 1e-4: "$10^{-4}$", 1e-6: "$10^{-6}$", _ZERO: "none"}
    main.set_yticks(list(ticks), list(ticks.values()))
    main.yaxis.set_minor_locator(NullLocator())
    main.set_title("Earthquakes near Fiji")
    main.axvspan(3.9, 4.45, color="#f0f0f0", linewidth=0)
    main.text(4.18, 7e-5, "incomplete: not fitted", rotation=90, ha="center", va="center", size=12)
    main.axvline(8, color=plots.MUTED, linewidth=1, linestyle=":")
    main.text(7.95, 100, "a great quake", ha="right", va="center", size=12, color="#555555")
    main.axhspan(7e-10, _FLOOR, color="white", linewidth=0, zorder=4)
    main.axhline(_FLOOR, color="#cccccc", linewidth=1, zorder=4)
    main.spines[:].set_zorder(4.5)
    side.set(xlim=(-3.2, 1.6), ylim=(0, 1.08), yticks=[], xticks=[-3, -2, -1, 0, 1])
    side.set(xlabel="bend (0 is straight)", ylabel="density, scaled to its peak")
    side.set_title("Belief about the bend")


def _draw_quakes(axes: list[Axes], forecast: QuakeForecast, prior_sd: float) -> str:
    main, side = axes
    counts, x = forecast.counts, MAGNITUDES[COMPLETE]
    full = counts > 0
    plots.points(main, MAGNITUDES[full & COMPLETE], counts[full & COMPLETE], label="counts")
    plots.points(main, MAGNITUDES[full & ~COMPLETE], counts[full & ~COMPLETE], color=plots.MUTED)
    empty = MAGNITUDES[~full & COMPLETE]
    plots.points(main, empty, np.full(len(empty), _ZERO), markersize=4)
    for rate, colour, dashes, label in [
        (forecast.straight, _STRAIGHT, "-", "straight fit"),
        (forecast.bent, _BENT, "--", "bent fit"),
    ]:
        main.plot(x, rate[COMPLETE], color=colour, linestyle=dashes, label=label, zorder=3)
    low, high = forecast.low, forecast.high
    plots.band(main, x, low[COMPLETE], high[COMPLETE], alpha=0.2, label="posterior (95% band)")
    plots.functions(main, x, forecast.curves[:, COMPLETE], alpha=0.35, linewidth=0.9)
    main.plot([8, 8], [low[GREAT], high[GREAT]], "_-", color=plots.POSTERIOR, ms=11, mew=2.5, lw=3)

    reach = min(4 * prior_sd, 3.2)
    bends = np.linspace(-reach, reach, 81)
    prior = np.exp(-0.5 * (bends / prior_sd) ** 2)
    side.plot(bends, prior, color=plots.PRIOR, label="prior")
    plots.band(side, bends, 0, prior, color=plots.PRIOR, alpha=0.15)
    posterior = forecast.bend_mass / forecast.bend_mass.max()
    side.plot(forecast.bends, posterior, color=plots.POSTERIOR)
    plots.band(side, forecast.bends, 0, posterior, alpha=0.2)
    return (
        f"Expected at magnitude 8:  straight {_brief(forecast.straight[GREAT])},  "
        f"bent {_brief(forecast.bent[GREAT])},  "
        f"posterior {_brief(low[GREAT])} to {_brief(high[GREAT])}"
    )


def _brief(count: float) -> str:
    """One significant figure, as 0.004 or 4×10⁻⁷."""
    digit, exponent = f"{count:.0e}".split("e")
    if int(exponent) >= -3:
        return f"{count:.1g}"
    return f"{digit}×10" + str(int(exponent)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


HEIGHTS = np.linspace(0, 100, 101)  # of a pixel in the image, in per cent
PRIOR_DISTANCE = 30.0
_NEAR, _MOST_EXAMPLES = 50, 500


class DepthEstimate(NamedTuple):
    """Training examples, and the posterior's mean and sd of the distance at `HEIGHTS`."""

    x: NDArray
    y: NDArray
    mean: NDArray
    epistemic: NDArray


def true_distance(height: NDArray) -> NDArray:
    """On a flat road, distance is inversely proportional to the gap below the horizon."""
    return 1000 / (120 - height)


def depth_features(height: NDArray) -> NDArray:
    """Bumps, scaled so that the prior's sd of the distance is that of one weight."""
    bumps = np.exp(-0.5 * ((height[:, None] - np.linspace(-20, 120, 11)) / 18) ** 2)
    return bumps / np.linalg.norm(bumps, axis=1, keepdims=True)


def noise_and_ignorance() -> Explorer:
    """A simulated camera learns distances. More examples reduce only the epistemic uncertainty."""
    features = depth_features(HEIGHTS)

    def compute(
        prior_sd: float, noise_sd: float, examples: int, far: bool, seed: int
    ) -> DepthEstimate:
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 100 if far else _NEAR, _MOST_EXAMPLES)[:examples]
        y = true_distance(x) + noise_sd * rng.standard_normal(examples)
        exact = posterior_of(depth_features(x), y - PRIOR_DISTANCE, prior_sd, noise_sd)
        mean, sd = linear.predict(exact, features)
        return DepthEstimate(x, y, PRIOR_DISTANCE + mean, sd)

    def setup(axes: list[Axes]) -> None:
        fit, split = axes
        fit.plot(HEIGHTS, true_distance(HEIGHTS), "--", color=plots.TRUTH, label="truth", zorder=4)
        fit.set(ylim=(0, 70), ylabel="distance (m)", title="Estimate, with 95% bands")
        split.set(yscale="log", ylim=(0.02, 50), ylabel="standard deviation (m)")
        split.set_yticks([0.1, 1, 10], ["0.1", "1", "10"])
        split.set_title("The two parts of the uncertainty")
        for ax in axes:
            ax.set(xlim=(0, 100), xlabel="height in the image (%)")

    def draw(axes: list[Axes], estimate: DepthEstimate, noise_sd: float) -> str:
        fit, split = axes
        x, y, mean, epistemic = estimate
        total = np.hypot(epistemic, noise_sd)
        plots.points(fit, x, y, markersize=5 if len(x) <= 60 else 2, zorder=3, label="examples")
        sd_band(fit, HEIGHTS, mean, total, 1.96, color=plots.NOISE, alpha=0.45)
        sd_band(fit, HEIGHTS, mean, epistemic, 1.96, alpha=0.35)
        fit.plot(HEIGHTS, mean, color=plots.POSTERIOR)
        split.plot(HEIGHTS, epistemic, color=plots.POSTERIOR, label="epistemic")
        split.plot([0, 100], [noise_sd, noise_sd], color=plots.NOISE, label="aleatoric (noise)")
        split.plot(HEIGHTS, total, ":", color=plots.DATA, label="total")
        return (
            f"Noise sd {noise_sd:g} m.  Epistemic sd {epistemic[25]:.2f} m at height 25%, "
            f"{epistemic[90]:.2f} m at height 90%"
        )

    controls: list[Control] = [
        Slider("prior_sd", "Prior sd (m)", 1, 30, 15, log=True),
        Slider("noise_sd", "Noise sd (m)", 0.3, 6, 2, log=True),
        Slider("examples", "Training examples", 2, _MOST_EXAMPLES, 10, log=True, integer=True),
        Toggle("far", "Train on far objects too"),
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2)
