"""The explorers of lecture 06: priors over functions, LRT, and a BNN on the motorcycle data."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bnn_teach import BNN, Gaussian, datasets, fit_vi, layers, metrics, plots
from bnn_teach._fits.states import states_of
from bnn_teach._fits.vi import VIFit
from bnn_teach.datasets import Dataset
from bnn_teach.explorers import formulas, own_data
from bnn_teach.explorers.drawing import idle_if_learnt, sd_band
from bnn_teach.explorers.formulas import Verdict
from bnn_teach.explorers.frame import Choice, Control, Explorer, Points, Resample, Slider, Toggle
from bnn_teach.explorers.own_data import Quantity, plain_ticks, span
from bnn_teach.gaussian import MeanField
from bnn_teach.predictive import ValuePrediction

STEPS, SAMPLES = 1500, 2
PRIOR_SD, NOISE_SD = 3, 0.45
CURVES, PAIRS = 8, 300
_WIDEST, _DEEPEST = 100, 3
_WIDTH = Slider("width", "Units in a hidden layer", 1, _WIDEST, 16, log=True, integer=True)
_ACTIVATION = Choice("activation", "Activation", {"tanh": "tanh", "ReLU": "relu"})


class TwoWays(NamedTuple):
    """By way of sampling: curves (3, N), and pairs (PAIRS, 2) of outputs at two inputs."""

    curves: dict[str, NDArray]
    pairs: dict[str, NDArray]
    verdict: Verdict


class Progress(NamedTuple):
    """A fit so far, with its predictions on a grid of inputs and at the held-out rows."""

    fit: VIFit
    curve: ValuePrediction
    held_out: ValuePrediction
    diverged: bool


def network_prior(*, data: Dataset | None = None) -> Explorer:
    """Functions drawn from a network's prior, and a data set that one of them would give.

    `data` is a table of your own, with one input. The picture is then in the table's units.
    """
    if data is None:
        table, note = datasets.load("mcycle").standardized(), ""
        x, y = Quantity("time", "standardised"), Quantity("acceleration", "standardised")
    else:
        table, note = own_data.checked(data, most_rows=5000), " (standardised)"
        x, y = own_data.quantities(table)
    # The prior is for standardised data, so `grid`, `curves` and `top` are standardised too.
    inputs, top = x.standardised(table.x[:, 0]), max(6, 1.1 * abs(y.standardised(table.y)).max())
    grid = np.linspace(min(-3, 1.05 * inputs.min()), max(3, 1.05 * inputs.max()), 121)
    along = x.original(grid)

    def compute(
        first_sd: float, later_sd: float, width: int, depth: int, activation: str, seed: int
    ) -> NDArray:
        prior_sd = [first_sd] + depth * [later_sd]
        model = BNN((1, *depth * [width], 1), activation=activation, prior_sd=prior_sd)
        return model.forward(_prior_weights(model, CURVES, seed), grid[:, None])[..., 0]

    def setup(axes: list[Axes]) -> None:
        for ax in axes:
            ax.set(xlim=along[[0, -1]], ylim=y.original([-top, top]), xlabel=x.label())
            plain_ticks(ax.xaxis, ax.yaxis)
        axes[0].set(ylabel=y.label(), title=f"{CURVES} draws from the prior")
        axes[1].set_title("The bold one, with noise")
        plots.points(axes[1], table.x, table.y, markersize=4, zorder=1, label="real data")

    def draw(axes: list[Axes], curves: NDArray, noise_sd: float, seed: int) -> str:
        bold, *others = y.original(curves)
        plots.functions(axes[0], along, others, color=plots.PRIOR, alpha=0.8, linewidth=1.4)
        axes[0].plot(along, bold, color=plots.PRIOR, linewidth=4, label="f from the prior")
        noise = noise_sd * np.random.default_rng(seed).standard_normal(len(inputs))
        made_up = y.original(np.interp(inputs, grid, curves[0]) + noise)
        axes[1].plot(along, bold, color=plots.PRIOR)
        plots.points(axes[1], table.x, made_up, color=plots.NOISE, ms=5, label="simulated data")
        size, outside = np.sqrt(np.mean(curves**2)), np.mean(np.abs(curves) > top)
        words = f"root mean square of these curves {size:,.2f}{note}"
        if outside > 0.005:
            words += f";  {outside:.0%} of their length is off the axes"
        return words

    controls: list[Control] = [
        Slider("first_sd", "Prior sd, first layer", 0.2, 20, 1, log=True),
        Slider("later_sd", "Prior sd, later layers", 0.2, 5, 1.6, log=True),
        _WIDTH,
        Slider("depth", "Hidden layers", 1, _DEEPEST, 1, integer=True),
        _ACTIVATION,
        Slider("noise_sd", "Noise sd" + note, 0.05, 2, 0.45, log=True),
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2)


def lrt_curves(formula: formulas.Formula | None = None) -> Explorer:
    """Sampled weights beside LRT: alike at any one input, and unlike at two.

    `formula(inputs, weights, noise)` may take the place of the package's LRT layer.
    """
    grid = np.linspace(-3, 3, 61)
    ways = {"reparam": "sampled weights", "lrt": "LRT"}

    def trial(numbers: formulas.Numbers) -> tuple[NDArray, MeanField, NDArray]:
        return numbers(5, 4, 2), MeanField(numbers(3, 6), numbers(3, 6)), numbers(5, 4, 6)

    def by_definition(inputs: NDArray, weights: MeanField, noise: NDArray) -> NDArray:
        """The judge of a formula is not the package's layer, which a student may have changed."""
        mean = inputs @ weights.mean[:-1] + weights.mean[-1]
        variance = np.broadcast_to(weights.variance, weights.mean.shape)
        return mean + np.sqrt(inputs**2 @ variance[:-1] + variance[-1]) * noise

    right = layers.lrt_layer if formula is None else by_definition
    editable = formulas.Editable(formula, right, trial, "pre-activations")

    def compute(second: float, prior_sd: float, width: int, seed: int) -> TwoWays:
        model = BNN((1, width, 1), prior_sd=(prior_sd, 1.0))
        weights = _prior_weights(model, PAIRS, seed)
        verdicts: list[Verdict] = []

        def both(x: NDArray, count: int) -> dict[str, NDArray]:
            rng = np.random.default_rng(seed)  # unit by unit, so each keeps its noise at any width
            noise = [rng.standard_normal((units, count, len(x))) for units in (1, width)]
            noise = [np.moveaxis(eps, 0, -1) for eps in reversed(noise)]

            def layer(i: int, h: NDArray) -> NDArray:
                value, _, verdict = editable(h, model.prior[i], noise[i])
                verdicts.append(verdict)
                return value

            local = model.propagate(x[:, None], layer)
            whole = model.forward([w[:count] for w in weights], x[:, None])
            return {"reparam": whole[..., 0], "lrt": local[..., 0]}

        return TwoWays(both(grid, 3), both(np.array([1.0, second]), PAIRS), min(verdicts))

    def setup(axes: list[Axes]) -> None:
        for ax, title in zip(axes, ["Sampled weights", "LRT"], strict=False):
            ax.set(xlim=(-3.1, 3.1), ylim=(-3.5, 3.5), xlabel="x", ylabel="f(x)", title=title)
            ax.axvline(1, color=plots.MUTED, linewidth=1.2)
        axes[2].set(xlim=(-3.5, 3.5), ylim=(-3.5, 3.5), xlabel="f(1)", ylabel="f(second input)")
        axes[2].set_title(f"{PAIRS} draws at two inputs")

    def draw(axes: list[Axes], found: TwoWays, second: float) -> str:
        parts = []
        for ax, (way, label) in zip(axes, ways.items(), strict=False):
            colour, zorder = (plots.COLOURS[way], 2) if way == "lrt" else (plots.PRIOR, 3)
            pairs = found.pairs[way]
            plots.functions(ax, grid, found.curves[way][:1], color=colour, alpha=1, linewidth=2.2)
            plots.functions(ax, grid, found.curves[way][1:], color=colour, alpha=0.6)
            ax.plot([second, second], [-3.5, 3.5], "--", color=plots.MUTED, linewidth=1.2)
            plots.points(axes[2], *pairs.T, color=colour, ms=4, label=label, zorder=zorder)
            correlation = np.corrcoef(pairs.T)[0, 1] if np.ptp(pairs, axis=0).all() else 0
            parts.append(f"{label}: sd {pairs[:, 1].std():.2f}, correlation {correlation:.2f}")
        found.verdict.write(axes[1])
        return ";    ".join(parts)

    controls: list[Control] = [
        Slider("second", "Second input", -3, 3, 0.5, step=0.1),
        Slider("prior_sd", "Prior sd, first layer", 0.2, 20, 2, log=True),
        _WIDTH,
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=3)


def motorcycle_fit(*, data: Dataset | None = None) -> Explorer:
    """Train a BNN by mean-field VI, live, and split its uncertainty in two.

    `data` is a table of your own, with one input. A random fifth of its rows is held out.
    """
    table = datasets.load("mcycle") if data is None else own_data.checked(data, most_rows=500)
    (train, test), (x, y) = table.split(), own_data.quantities(table)
    xlim, ylim = span(table.x, 0.1), span(table.y, 0.3)
    # Round the ELBO of a flat fit, which depends on the number of rows and on y's units.
    usual_elbo = _round_limits(len(train.y) * (np.array([-5, -0.5]) - np.log(y.sd)))
    if data is None:
        y, xlim, ylim, usual_elbo = replace(y, decimals=0), (0, 65), (-200, 150), (-1000, -480)
    grid, given = np.linspace(*xlim, 100), np.column_stack([train.x, train.y])

    def progress(state: Any, diverged: bool = False) -> Progress:
        fit = state.fit()
        samples = 500 if state.step == state.steps else 50
        curve, held_out = (fit.predict(x, samples=samples) for x in (grid, test.x))
        return Progress(fit, curve, held_out, diverged)

    def compute(
        prior_sd: float,
        noise_sd: float,
        width: int,
        depth: int,
        activation: str,
        learn: bool,
        seed: int,
        points: NDArray,
    ) -> Iterator[Any]:
        if len(points) < 2 or not np.ptp(points, axis=0).all():
            yield "Click to add points. The fit needs two that differ in both x and y."
            return
        if learn:  # always from the same start, so that the sliders do not matter
            prior_sd, noise_sd = PRIOR_SD, NOISE_SD
        widths, likelihood = (1, *depth * [width], 1), Gaussian(noise_sd)
        model = BNN(widths, activation=activation, likelihood=likelihood, prior_sd=prior_sd)
        start = partial(
            states_of(fit_vi), steps=STEPS, samples=SAMPLES, standardize=True, warn=False
        )
        learnt = ("prior_sd", "noise_sd") if learn else ()
        try:
            for state in start(model, *points.T, learn=learnt, fast=True, seed=seed):
                yield partial(progress, state)
        except FloatingPointError:
            yield progress(state, diverged=True)

    def setup(axes: list[Axes]) -> None:
        axes[0].set(xlim=xlim, ylim=ylim, xlabel=x.label(), ylabel=y.label())
        plain_ticks(axes[0].xaxis, axes[0].yaxis)
        axes[1].set(xlim=(0, STEPS), xlabel="step", ylabel="ELBO (nats)")

    def draw(axes: list[Axes], found: Progress | str, points: NDArray) -> str:
        # The held-out rows say nothing about points that are all the reader's own.
        if scored := bool((points[:, None] == given).all(axis=2).any()):
            look: dict[str, Any] = {"color": plots.APPROXIMATION, "marker": "x"}
            plots.points(axes[0], test.x, test.y, label="held out", **look)
        plots.points(axes[0], *points.T, markersize=4, label="training")
        if isinstance(found, str):
            axes[1].set_ylim(usual_elbo)
            return found
        fit, curve, held_out, diverged = found
        for sd, colour, alpha, label in [
            (curve.sd, plots.NOISE, 0.3, "± 2 sd, with noise"),
            (curve.epistemic_sd, plots.POSTERIOR, 0.45, "± 2 epistemic sd"),
        ]:
            sd_band(axes[0], grid, curve.mean, sd, color=colour, alpha=alpha, label=label)
        axes[0].plot(grid, curve.mean, color=plots.POSTERIOR, label="mean")
        # In y's units, like `fit.elbo()`, and averaged over blocks to calm the noise.
        elbo = fit.scales.log_density(fit.history["objective"], len(fit.y))
        starts = np.arange(0, len(elbo), 50)
        sizes = np.diff(starts, append=len(elbo))
        blocks = np.add.reduceat(elbo, starts) / sizes
        axes[1].plot(starts + sizes, blocks, color=plots.POSTERIOR)
        axes[1].set_title(f"ELBO {blocks[-1]:,.0f}")
        # One axis lets fits be compared, and keeps a drag quick. It gives way if it hides the end.
        hidden = len(blocks) > 2 and not usual_elbo[0] < blocks[-1] < usual_elbo[1]
        axes[1].set_ylim(_round_limits(blocks[1:]) if hidden else usual_elbo)
        if diverged:
            return "The fit diverged. Choose a less extreme prior or noise."
        verdict = ";  the fit is flat" if np.ptp(curve.mean) < 0.5 * fit.scales.y_sd else ""
        words = f"KL {fit.kl():,.0f} nats;  noise sd {y.text(curve.aleatoric_sd[0])}{verdict}"
        if not scored:
            return words
        rmse, coverage = metrics.rmse(held_out, test.y), metrics.coverage(held_out, test.y)
        return f"held out: RMSE {y.text(rmse)}, coverage {coverage:.0%};  {words}"

    controls: list[Control] = [
        Slider("prior_sd", "Prior sd", 0.1, 10, PRIOR_SD, log=True),
        Slider("noise_sd", "Noise sd (standardised)", 0.1, 2, NOISE_SD, log=True),
        Slider("width", "Units in a hidden layer", 1, 60, 16, log=True, integer=True),
        Slider("depth", "Hidden layers", 1, 2, 1, integer=True),
        _ACTIVATION,
        Toggle("learn", "Learn prior and noise"),
        Resample(),
        Points("points", "Training data", given, most=max(200, len(table.y))),
    ]

    return Explorer(
        compute, draw, controls, setup=setup, panels=2, width_ratios=(5, 2), idle=idle_if_learnt
    )


def _round_limits(values: NDArray) -> tuple[float, float]:
    low, *_, high = MaxNLocator(4, steps=[1, 2, 5]).tick_values(*span(values, 0.05))
    return low, high


def _prior_weights(model: BNN, count: int, seed: int) -> list[NDArray]:
    """Draws from the prior in which a unit keeps its noise as the network grows round it."""
    weights = []
    for index, layer in enumerate(model.prior):
        (rows, columns), last = layer.mean.shape, index == len(model.prior) - 1
        shape = (count, 1 + (_WIDEST if index else 1), 1 if last else _WIDEST)
        noise = _noise(seed, 1 if last else index + 2, shape)
        weights.append(layer.sample(noise[:, [*range(rows - 1), -1], :columns]))
    return weights


@lru_cache(maxsize=8)
def _noise(seed: int, stream: int, shape: tuple[int, ...]) -> NDArray:
    return np.random.default_rng([seed, stream]).standard_normal(shape)
