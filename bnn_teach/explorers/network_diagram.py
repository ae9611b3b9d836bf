"""The explorer of notebook 00 and lecture 06: a whole network, drawn beside its prediction."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from numpy.typing import NDArray

from bnn_teach import BNN, Gaussian, fit_collapsed, fit_vi, plots
from bnn_teach._fits.collapsed import LEAST_ESS
from bnn_teach._fits.states import states_of
from bnn_teach.explorers.drawing import scale_sliders, sd_band, sd_edges
from bnn_teach.explorers.frame import Control, Explorer, Points, Resample, Slider, Toggle
from bnn_teach.gaussian import Layerwise

STEPS, NETWORKS = 3000, 200
GRID = np.linspace(-4, 4, 61)
_X = np.array([-2.2, -1.9, -1.6, -1.3, -1.0, 1.0, 1.3, 1.6, 1.9, 2.2])
DATA = np.column_stack([_X, [1.0, 0.7, 0.1, -0.6, -0.9, 0.9, 0.6, 0.0, -0.7, -0.9]])
# Across the diagram, from 0 to 1: the middles of its columns, and half the width of each.
SLOPE, BIAS, UNIT, OUTGOING, HALF = 0.19, 0.36, 0.54, 0.73, 0.075
REACH = (8.0, 3.5)  # the weight at the right-hand end of a bell, in each layer


class Beliefs(NamedTuple):
    """Whole networks, drawn from the reference and from what the diagram shows."""

    model: BNN
    reference: list[NDArray]
    words: str
    q: Layerwise | None = None
    step: int = 0


def inside_a_network() -> Explorer:
    """A bell for each weight and a function for each unit, beside the prediction that they make.

    The posterior comes from the collapsed estimator. Under VI, the diagram shows q as it trains.
    """

    def compute(
        points: NDArray, prior_sd: float, noise_sd: float, width: int, vi: bool
    ) -> Iterator[Any]:
        model = BNN((1, width, 1), prior_sd=prior_sd, likelihood=Gaussian(noise_sd))
        if not len(points):
            yield Beliefs(model, _draws(model.prior), "no data, so this is the prior")
            return
        options: dict[str, Any] = {"standardize": False, "warn": False, "fast": True}
        for state in states_of(fit_collapsed)(model, *points.T, **options):
            yield partial(_posterior, state)
        if vi:
            reference = _posterior(state)
            options |= {"steps": STEPS, "initial_sd": 1.0}
            for training in states_of(fit_vi)(model, *points.T, **options):
                yield partial(_with_q, reference, training)

    def setup(axes: list[Axes]) -> None:
        diagram, prediction = axes
        diagram.set(xlim=(-0.01, 1.01), ylim=(0, 1.14))
        diagram.set_axis_off()
        titles = {SLOPE: "slope a", BIAS: "bias b", UNIT: "unit", OUTGOING: "weight v"}
        for place, title in titles.items():
            diagram.text(place, 1.075, title, ha="center")
        for place, name in [(0.025, "x"), (0.965, "f")]:
            node = {"boxstyle": "circle", "facecolor": "white", "edgecolor": plots.DATA}
            diagram.text(place, 0.5, name, ha="center", va="center", bbox=node, zorder=5)
        diagram.text(0.92, 0.02, "bias", ha="center")
        prediction.set(xlim=GRID[[0, -1]], ylim=(-4.5, 4.5), xlabel="x", ylabel="f(x)")

    def draw(axes: list[Axes], found: Beliefs, points: NDArray, seed: int) -> str:
        (diagram, prediction), model, words = axes, found.model, found.words
        networks, curves = found.reference, _curves(model, found.reference)
        name, colour = ("posterior", plots.POSTERIOR) if len(points) else ("prior", plots.PRIOR)
        mean, sd = curves.mean(axis=0), curves.std(axis=0)
        sd_band(prediction, GRID, mean, sd, color=colour, alpha=0.3, label=f"{name}, ± 2 sd")
        prediction.plot(GRID, mean, color=colour)
        means, sds = [w.mean(axis=0) for w in networks], [w.std(axis=0) for w in networks]
        if found.q:
            networks, colour = _draws(found.q), plots.APPROXIMATION
            means, sds, curves = *_moments(found.q), _curves(model, networks)
            mean, sd = curves.mean(axis=0), curves.std(axis=0)
            sd_edges(prediction, GRID, mean, sd, color=colour, linewidth=2, label="VI, ± 2 sd")
            idle = np.sum(np.abs(means[1][:-1]) < sds[1][:-1])
            words = f"VI, step {found.step:,}: {idle} of {model.layers[1]} units are idle;  {words}"
        plots.points(prediction, *points.T, label="data")

        index = np.random.default_rng(seed).integers(NETWORKS)
        one = [w[index] for w in networks]
        _edges(diagram, one if seed else means, _moments(model.prior)[1])
        style: dict[str, Any] = {"facecolor": "none", "edgecolor": plots.PRIOR, "linewidth": 1.3}
        _bells(diagram, *_moments(model.prior), label="prior of a weight", **style)
        _bells(diagram, means, sds, facecolor=colour, alpha=0.55, linewidth=0)
        _units(diagram, networks[0][:: NETWORKS // 10], color=colour, alpha=0.5, linewidth=1)
        if seed:
            across, up, reach = _places(model.layers[1])
            values = np.clip(_in_order(one) / reach, -1, 1)
            plots.points(diagram, across + HALF * values, up, color=plots.TRUTH, markersize=8)
            _units(diagram, one[0][None], color=plots.TRUTH, linewidth=3, alpha=1)
            prediction.plot(GRID, curves[index], color=plots.TRUTH, lw=3, label="one network")
        return words

    controls: list[Control] = [
        *scale_sliders(prior=(0.3, 4, 1.8), noise=(0.1, 2, 0.25)),
        Slider("width", "Hidden units", 1, 8, 6, integer=True),
        Toggle("vi", "Train by VI"),
        Resample(label="Draw one network"),
        Points("points", "Data", DATA, most=30, panel=1),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2, width_ratios=(6, 5))


def _posterior(state: Any) -> Beliefs:
    fit = state.fit()
    picks = np.linspace(0, len(fit.weights[0]) - 1, NETWORKS).astype(int)
    rough = ", so it is only rough" if fit.ess < LEAST_ESS else ""
    words = f"the posterior rests on {fit.ess:,.0f} effective samples{rough}"
    return Beliefs(fit.model, [w[picks] for w in fit.weights], words)


def _with_q(reference: Beliefs, state: Any) -> Beliefs:
    return reference._replace(q=state.fit().posterior, step=state.step)


def _draws(distribution: Layerwise) -> list[NDArray]:
    return list(distribution.sample(distribution.noise(NETWORKS, np.random.default_rng(0))))


def _moments(distribution: Layerwise) -> tuple[list[NDArray], list[NDArray]]:
    return [layer.mean for layer in distribution], [layer.sd for layer in distribution]


def _curves(model: BNN, networks: list[NDArray]) -> NDArray:
    return model.forward(networks, GRID[:, None])[..., 0]


def _rows(width: int) -> tuple[NDArray, float]:
    """The middle of each unit's row, from the top, and the height of its box."""
    return 1 - (np.arange(width) + 0.5) / width, min(0.85 / width, 0.22)


def _in_order(layers: list[NDArray]) -> NDArray:
    """The slopes, the biases, the outgoing weights, and the output's bias."""
    return np.concatenate(layers, axis=None)


def _places(width: int) -> tuple[NDArray, NDArray, NDArray]:
    """For each weight, in that order: where its 0 is drawn, and the `REACH` of its bell."""
    across = np.append(np.repeat([SLOPE, BIAS, OUTGOING], width), 0.92)
    up = np.append(np.tile(_rows(width)[0], 3), 0.09)
    return across, up, np.repeat(REACH, [2 * width, width + 1])


def _edges(ax: Axes, weights: list[NDArray], prior_sds: list[NDArray]) -> None:
    """The units' boxes, and the edges, which are thicker for a larger weight."""
    rows, height = _rows(weights[0].shape[1])
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (HALF, height / 2)
    boxes = [corners + (UNIT, row) for row in rows]
    ax.add_collection(PolyCollection(boxes, facecolor="none", edgecolor=plots.MUTED), autolim=False)
    into = [[(0.025, 0.5), (SLOPE - HALF, row), (UNIT - HALF, row)] for row in rows]
    out = [[(UNIT + HALF, row), (OUTGOING + HALF, row), (0.965, 0.5)] for row in rows]
    sizes = np.append(weights[0][0] / prior_sds[0][0], (weights[1] / prior_sds[1])[:-1])
    widths = np.append(0.7 + 1.6 * np.minimum(np.abs(sizes), 2.5), 0.7)
    bias = [(0.92 - HALF, 0.09), (0.92 + HALF, 0.09), (0.965, 0.5)]
    edges = LineCollection([*into, *out, bias], color=plots.MUTED, linewidths=widths, zorder=1)
    ax.add_collection(edges, autolim=False)


def _bells(ax: Axes, means: list[NDArray], sds: list[NDArray], **style: Any) -> None:
    """Each Gaussian, standing on its edge. All are drawn equally tall."""
    width = means[0].shape[1]
    across, up, reach = (column[:, None] for column in _places(width))
    mean, sd = _in_order(means)[:, None], _in_order(sds)[:, None]
    z = np.linspace(-3.2, 3.2, 33)
    x = across + HALF * np.clip((mean + sd * z) / reach, -1, 1)
    y = up + 0.7 * _rows(max(width, 6))[1] * np.exp(-(z**2) / 2)
    ax.add_collection(PolyCollection(list(np.stack([x, y], axis=-1)), **style), autolim=False)


def _units(ax: Axes, first_layers: NDArray, **style: Any) -> None:
    """In each unit's box, tanh(a x + b) for each of these networks, (S, 2, H)."""
    rows, height = _rows(first_layers.shape[2])
    slopes, biases = np.moveaxis(first_layers[..., None], 1, 0)
    y = rows[:, None] + 0.42 * height * np.tanh(slopes * GRID + biases)
    plots.functions(ax, UNIT + HALF * GRID / GRID[-1], y.reshape(-1, len(GRID)), **style)
