"""The explorers of lecture 11: HMC and Laplace on two weights, and five methods across a gap."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.special import logsumexp

from bnn_teach import BNN, Gaussian, fit_ensemble, fit_hmc, fit_laplace, fit_map, fit_vi, plots
from bnn_teach._fits.states import State, states_of
from bnn_teach.beyond import laplace
from bnn_teach.beyond.diagnostics import Diagnostics, diagnose
from bnn_teach.beyond.hmc import Point, transition
from bnn_teach.datasets import Dataset
from bnn_teach.explorers import own_data
from bnn_teach.explorers.drawing import BLUES, scale_sliders, sd_band, sd_edges
from bnn_teach.explorers.frame import Choice, Control, Explorer, Points, Resample, Slider, Toggle
from bnn_teach.explorers.own_data import Quantity, plain_ticks, short, span
from bnn_teach.gaussian import MeanField, kl, normal_log_density

X = np.linspace(-1.5, 1.5, 8)
Y = 1.5 * np.tanh(0.8 * X) + 0.3 * np.random.default_rng(0).standard_normal(8)
GRID = np.linspace(-3, 3, 61)
CHAINS, WARMUP, TRANSITIONS = 4, 50, 300
NAMES = {"vi": "mean-field VI", "laplace": "Laplace", "ensemble": "ensemble", "map": "MAP"}
NAMES["hmc"] = "HMC"


@dataclass(frozen=True)
class OneUnit:
    """The posterior of f(x) = w2 tanh(w1 x), given X and Y."""

    prior_sd: float
    noise_sd: float

    def at(self, w: NDArray) -> Point:
        """The log joint at each row of w. Its gradient is by hand: autograd takes too long."""
        f, jacobian = linearised(w, X)
        likelihood = normal_log_density(Y, f, 2 * np.log(self.noise_sd)).sum(axis=1)
        prior = normal_log_density(w, 0, 2 * np.log(self.prior_sd)).sum(axis=1)
        slope = np.einsum("cn,cnd->cd", Y - f, jacobian) / self.noise_sd**2 - w / self.prior_sd**2
        return Point(w, likelihood + prior, slope)

    def given(self, w1: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """With w1 fixed the model is linear: w2's mean and variance, and the log joint there."""
        h = np.tanh(w1[:, None] * X)
        variance = 1 / (np.sum(h**2, axis=1) / self.noise_sd**2 + 1 / self.prior_sd**2)
        mean = variance * (h @ Y) / self.noise_sd**2
        return mean, variance, self.at(np.column_stack([w1, mean])).log_density

    def paint(self, ax: Axes, low: float, high: float) -> None:
        axis = np.linspace(low, high, 181)
        mean, variance, height = self.given(axis)
        log_density = height - height.max() - 0.5 * (axis[:, None] - mean) ** 2 / variance
        # The root of the density, so that the tails show.
        image, extent = np.exp(0.5 * log_density), (low, high, low, high)
        ax.imshow(image, BLUES, extent=extent, origin="lower", aspect="auto", vmin=0, vmax=1.2)


class Chains(NamedTuple):
    """Positions (T, CHAINS, 2), the last paths likewise, and a verdict once the run ends."""

    positions: NDArray
    path: NDArray
    acceptance: float
    diagnostics: Diagnostics | None


class Band(NamedTuple):
    """The mean and the epistemic sd on a grid of inputs."""

    mean: NDArray
    sd: NDArray


class Peak(NamedTuple):
    """Laplace's Gaussian and log evidence; bands named "exact", "linearised" and "network"."""

    mode: NDArray
    covariance: NDArray
    log_evidence: float
    exact_log_evidence: float
    bands: dict[str, Band]


class Comparison(NamedTuple):
    """Each method's band so far. `caveat` says why HMC is no reference, and is empty if it is."""

    bands: dict[str, Band]
    unfinished: set[str]
    caveat: str


class Gapped(NamedTuple):
    """Points with a gap. `rows(width)` gives x, y and which are kept; `top` is y's reach in sds."""

    x: Quantity
    y: Quantity
    rows: Callable[[float], tuple[NDArray, NDArray, NDArray]]
    width: Slider
    centre: float
    grid: NDArray
    top: float


def linearised(w: NDArray, x: NDArray) -> tuple[NDArray, NDArray]:
    """One unit's outputs (C, N) and their Jacobian (C, N, 2), for weights (C, 2)."""
    h = np.tanh(w[:, :1] * x)
    return w[:, 1:] * h, np.stack([w[:, 1:] * x * (1 - h**2), h], axis=-1)


def hmc_paths() -> Explorer:
    """Four chains of HMC on a posterior that can be drawn, with the step size set by hand."""

    def scattered(seed: int | np.random.Generator) -> NDArray:
        return np.random.default_rng(seed).standard_normal((CHAINS, 2))

    def compute(
        step_size: float, steps: int, prior_sd: float, noise_sd: float, seed: int, starts: NDArray
    ) -> Iterator[Any]:
        unit, rng = OneUnit(prior_sd, noise_sd), np.random.default_rng(seed)
        scattered(rng)  # so that the momenta do not repeat the numbers that gave the starts
        point = unit.at(starts)
        positions: list[NDArray] = []
        errors: list[NDArray] = []
        path: list[NDArray] = []

        def at(w: NDArray) -> Point:
            path.append(w)
            return unit.at(w)

        def chains(count: int, path: NDArray) -> Chains:
            seen, error, verdict = np.array(positions[:count]), np.array(errors[:count]), None
            if count == TRANSITIONS:  # Signs are ignored: both peaks give the same function.
                verdict = diagnose(np.abs(seen[WARMUP:]), error[WARMUP:] > 1000)
            return Chains(seen, path, np.exp(-np.maximum(error, 0)).mean(), verdict)

        for count in range(1, TRANSITIONS + 1):
            path[:] = [point.position]
            point, error = transition(at, point, np.array(step_size), steps, rng)
            positions.append(point.position)
            errors.append(error)
            yield partial(chains, count, np.array(path))

    def setup(axes: list[Axes]) -> None:
        axes[0].set(xlim=(-4, 4), ylim=(-4, 4), xlabel="$w_1$", ylabel="$w_2$")
        axes[0].set_title("The posterior (blue)")
        axes[1].set(xlim=(0, TRANSITIONS), ylim=(0, 4), xlabel="transition", ylabel="size of $w_1$")
        axes[1].axvspan(0, WARMUP, color=plots.MUTED, alpha=0.15, linewidth=0, label="warm-up")

    def draw(
        axes: list[Axes], found: Chains, prior_sd: float, noise_sd: float, starts: NDArray
    ) -> str:
        OneUnit(prior_sd, noise_sd).paint(axes[0], -4, 4)
        draws = found.positions[WARMUP::2]
        plots.points(axes[0], *draws.T, ms=2.5, alpha=0.5, zorder=2, label="draws")
        paths = np.where(np.abs(found.path) < 100, found.path, np.nan).T
        lines = axes[0].plot(paths[0].T, paths[1].T, ".-", color=plots.APPROXIMATION, lw=1.5)
        lines[0].set_label("each chain's last leapfrog path")
        colours = [plots.APPROXIMATION, plots.TRUTH, plots.ACCENT, plots.COLOURS["ensemble"]]
        chains = np.concatenate([starts[None], found.positions]).swapaxes(0, 1)
        for chain, colour in zip(chains, colours, strict=True):
            axes[0].plot(*chain[:4].T, ":s", color=colour, lw=1.5, ms=8, markevery=[0], zorder=3)
            axes[1].plot(np.abs(chain[:, 0]), color=colour, linewidth=1)
        axes[0].plot([], [], ":s", color=plots.MUTED, lw=1.5, label="start, and first moves")
        mixed = found.diagnostics and found.diagnostics.mixed
        axes[1].set_title("Four chains" + ("" if mixed else ": not the posterior"))
        verdict = found.diagnostics or "still running"
        if found.diagnostics and found.diagnostics.r_hat > 100:
            verdict = (
                f"NOT MIXED: the chains are stuck, {found.diagnostics.divergences} divergences"
            )
        return f"accepted {found.acceptance:.0%};  {verdict}"

    controls: list[Control] = [
        Slider("step_size", "Step size", 0.005, 0.6, 0.08, log=True),
        Slider("steps", "Leapfrog steps", 1, 40, 20, integer=True),
        *scale_sliders((0.5, 3, 1.5), (0.1, 1, 0.4)),
        Resample(),
        Points("starts", "Start of a chain", scattered, fewest=CHAINS, most=CHAINS),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2)


def laplace_at_the_peak() -> Explorer:
    """Laplace's Gaussian, band and evidence, each beside the exact one."""
    noise = np.random.default_rng(0).standard_normal((1000, 2))

    def compute(prior_sd: float, noise_sd: float) -> Peak:
        unit = OneUnit(prior_sd, noise_sd)
        edges, spacing = np.linspace(0, 5 * prior_sd, 1501, retstep=True)
        w1 = edges[1:] - spacing / 2  # the mirror image holds the other half of the mass
        w2, variance, height = unit.given(w1)
        log_mass = height + 0.5 * np.log(2 * np.pi * variance)
        share, h = np.exp(log_mass - logsumexp(log_mass)), np.tanh(w1[:, None] * GRID)
        mean = (share * w2) @ h
        bands = {"exact": Band(mean, np.sqrt((share * (w2**2 + variance)) @ h**2 - mean**2))}

        mode = np.array([[w1[height.argmax()], w2[height.argmax()]]])
        outputs, jacobian = (array[0][:, None] for array in linearised(mode, X))
        precision = laplace.gauss_newton(jacobian, Gaussian(noise_sd).fisher(outputs))
        precision += np.eye(2) / prior_sd**2
        covariance = np.linalg.inv(precision)
        root, (f, slopes) = np.linalg.cholesky(covariance), linearised(mode, GRID)
        bands["linearised"] = Band(f[0], np.linalg.norm(slopes[0] @ root, axis=1))
        curves = linearised(mode + noise @ root.T, GRID)[0]
        bands["network"] = Band(curves.mean(axis=0), curves.std(axis=0))
        estimate = laplace.log_evidence(height.max(), np.linalg.cholesky(precision))
        return Peak(mode[0], covariance, estimate, logsumexp(log_mass) + np.log(2 * spacing), bands)

    def setup(axes: list[Axes]) -> None:
        axes[0].set(xlim=(-1, 4), ylim=(-1, 4), xlabel="$w_1$", ylabel="$w_2$")
        axes[0].set_title("One peak, and Laplace's 95% ellipse")
        axes[1].set(xlim=(-3, 3), ylim=(-3.5, 3.5), xlabel="x", ylabel="f(x)")
        axes[1].set_title("Mean ± 2 epistemic sd")
        plots.points(axes[1], X, Y, label="data")

    def draw(axes: list[Axes], peak: Peak, prior_sd: float, noise_sd: float, linear: bool) -> str:
        colour = plots.COLOURS["laplace"]
        OneUnit(prior_sd, noise_sd).paint(axes[0], -1, 4)
        plots.ellipse(axes[0], peak.mode, peak.covariance, color=colour)
        plots.points(axes[0], *peak.mode, marker="+", ms=11, label="mode")
        sd_band(axes[1], GRID, *peak.bands["exact"], label="exact")
        _outline(
            axes[1], GRID, peak.bands["linearised" if linear else "network"], colour, "Laplace"
        )
        return (
            f"log evidence: exact {peak.exact_log_evidence:.2f};  Laplace {peak.log_evidence:.2f}"
            f", or {peak.log_evidence + np.log(2):.2f} counting both peaks"
        )

    controls: list[Control] = [
        *scale_sliders((0.5, 3, 1.5), (0.1, 1, 0.4)),
        Toggle("linear", "Predict by linearising", True),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2)


def two_clusters() -> Gapped:
    """Ten points on each side of a gap. The noise stays with its point as the gap moves."""
    noise = 0.3 * np.random.default_rng(0).standard_normal(20)

    def rows(gap: float) -> tuple[NDArray, NDArray, NDArray]:
        right = gap / 2 + np.linspace(0, 1, 10)
        x = np.concatenate([-right[::-1], right])
        return x, np.sin(2 * x) + noise, np.full(20, True)

    width = Slider("gap", "Width of the gap", 0.2, 3, 2, step=0.2, handle="x", panel=2)
    return Gapped(Quantity("x"), Quantity("y"), rows, width, 0, GRID, 4.5)


def cut_from(data: Dataset) -> Gapped:
    """A table less its middle rows. The widest gap leaves a tenth of the inputs on each side."""
    (x, y), inputs = own_data.quantities(data), data.x[:, 0]
    low, high = np.quantile(np.unique(inputs), [0.1, 0.9])
    centre = (low + high) / 2

    def rows(gap: float) -> tuple[NDArray, NDArray, NDArray]:
        return inputs, data.y, np.abs(inputs - centre) >= gap / 2

    unit = 10 ** np.floor(np.log10(high - low) - 1)
    widest, first = (float(f"{(high - low) * share // unit * unit:.2g}") for share in (1, 0.4))
    label = "Width of the gap" + (f" ({short(x.unit, 11)})" if x.unit else "")
    width = Slider("gap", label, 0, widest, first, handle="x", panel=2)
    top = max(3.5, 1.4 * np.abs(y.standardised(data.y)).max())
    return Gapped(x, y, rows, width, centre, np.linspace(*span(inputs, 0.25), len(GRID)), top)


def distance(reference: Band, other: Band, noise_sd: float) -> float:
    """The mean KL divergence between two Gaussian predictions of y, reference first."""
    p, q = (MeanField(mean, np.log(sd**2 + noise_sd**2)) for mean, sd in (reference, other))
    return float(kl(p, q) / np.size(p.mean))


def across_the_gap(*, data: Dataset | None = None) -> Explorer:
    """Five methods on two clusters of points, with HMC as the reference once it has mixed.

    `data` is a table of your own, with one input. The gap then hides its middle rows from the fits.
    """
    source = two_clusters() if data is None else cut_from(own_data.checked(data, most_rows=200))
    x, y, rows, width, centre, grid, top = source
    note = "" if data is None else " (standardised)"

    @lru_cache(maxsize=8)
    def band(state: State) -> Band:
        samples = 2000 if state.step == state.steps else 100
        prediction = state.fit().predict(x.standardised(grid), samples=samples)
        return Band(y.original(prediction.mean), y.sd * prediction.epistemic_sd)

    def comparison(states: dict[str, State]) -> Comparison:
        unfinished = {name for name, state in states.items() if state.step < state.steps}
        chains = states["hmc"]
        caveat = f"HMC is {chains.step / chains.steps:.0%} through its run"
        if "hmc" not in unfinished:
            verdict = chains.fit().diagnostics
            caveat = "" if verdict.mixed else f"HMC has {verdict}"
        return Comparison({name: band(s) for name, s in states.items()}, unfinished, caveat)

    def compute(prior_sd: float, noise_sd: float, gap: float) -> Iterator[Any]:
        # All the rows set the scales, so that the prior means the same as the gap moves.
        inputs, targets, kept = rows(gap)
        model = BNN((1, 8, 1), prior_sd=prior_sd, likelihood=Gaussian(noise_sd))
        problem = model, x.standardised(inputs[kept]), y.standardised(targets[kept])
        quick: dict[str, Any] = {"fast": True, "warn": False}
        runs = {
            "laplace": states_of(fit_laplace)(*problem, steps=100, **quick),
            "vi": states_of(fit_vi)(*problem, steps=1000, **quick),
            "ensemble": states_of(fit_ensemble)(*problem, members=10, steps=600, **quick),
            "map": states_of(fit_map)(*problem, steps=600, **quick),
            "hmc": states_of(fit_hmc)(
                *problem, chains=12, warmup=100, draws=300, leapfrog_steps=48, **quick
            ),
        }
        states = {name: next(run) for name, run in runs.items()}
        for name, run in runs.items():
            for state in run:
                states = states | {name: state}
                yield partial(comparison, states)

    def setup(axes: list[Axes]) -> None:
        name, highest = ("", 3) if data is None else (y.label() + "\n", 1.5)
        axes[0].set(ylim=y.original([-top, top]), ylabel=name + "mean ± 2 epistemic sd")
        axes[1].set(ylim=(-0.05 * y.sd, highest * y.sd), ylabel=y.label("epistemic sd"))
        for ax, letters in zip(axes, (32, 24), strict=True):
            ax.set(xlim=grid[[0, -1]], xlabel=x.label(most=letters))
            plain_ticks(ax.xaxis, ax.yaxis)
        ruler = axes[0].twiny()  # for the handle, which lies at half of the gap's width
        ruler.set(xlim=2 * (grid[[0, -1]] - centre), visible=False)

    def draw(axes: list[Axes], found: Comparison, method: str, noise_sd: float, gap: float) -> str:
        colours = {**plots.COLOURS, "hmc": plots.MUTED if found.caveat else plots.POSTERIOR}
        reference, chosen = found.bands["hmc"], found.bands[method]
        sd_band(axes[0], grid, *reference, color=colours["hmc"])
        _outline(axes[0], grid, chosen, colours[method])
        inputs, targets, kept = rows(gap)
        plots.points(axes[0], inputs[kept], targets[kept], ms=5)
        if data is not None:
            hidden = inputs[~kept], targets[~kept]
            plots.points(
                axes[0], *hidden, color=plots.DATA, marker="x", ms=4, mew=1, label="hidden"
            )
        ruler = [centre - gap / 2, centre + gap / 2], y.original([-0.84 * top] * 2)
        axes[0].plot(*ruler, "|-", color=plots.DATA, lw=1.5, ms=10)
        axes[0].text(centre, y.original(-0.8 * top), "gap", ha="center", size=11)
        for name, label in NAMES.items():
            look: dict[str, Any] = {"linewidth": 3.5 if name == method else 1.6, "label": label}
            axes[1].plot(grid, found.bands[name].sd, color=colours[name], **look)
        running = " (running)" if method in found.unfinished else ""
        axes[0].set_title(f"Lines: {NAMES[method]}{running}.  Shade: HMC")
        axes[1].set_title("Grey is not the posterior" if found.caveat else "HMC has mixed")
        if found.caveat:
            return f"No reference. {found.caveat}"
        parts = [
            f"{NAMES[name]} {distance(reference, found.bands[name], y.sd * noise_sd):.2f}"
            for name in NAMES
            if name != "hmc"
        ]
        return "nats from HMC:  " + ",  ".join(parts)

    controls: list[Control] = [
        Choice("method", "Method", {label: name for name, label in NAMES.items()}),
        width,
        Slider("prior_sd", "Prior sd", 0.5, 3, 2, log=True),
        Slider("noise_sd", "Noise sd" + note, 0.1, 1, 0.3, log=True),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2, width_ratios=(3, 2))


def _outline(ax: Axes, grid: NDArray, band: Band, colour: str, label: str | None = None) -> None:
    ax.plot(grid, band.mean, color=colour, label=label)
    sd_edges(ax, grid, *band, color=colour, linewidth=1.8, linestyle="--")
