"""The explorers of lecture 12: what a fit to a table predicts, and how to test it."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bnn_teach import BNN, Gaussian, datasets, fit_laplace, metrics, plots
from bnn_teach._fits.laplace import LaplaceFit
from bnn_teach._fits.states import State, states_of
from bnn_teach.datasets import Dataset, Table
from bnn_teach.explorers import own_data
from bnn_teach.explorers.drawing import idle_if_learnt, sd_band
from bnn_teach.explorers.frame import Choice, Control, Explorer, Resample, Slider, Toggle
from bnn_teach.explorers.own_data import Quantity, literal, plain_ticks, short, span
from bnn_teach.plots.calibration import reliability_axes
from bnn_teach.predictive import ValuePrediction

FEATURES = ("cement", "slag", "fly ash", "water", "plasticiser", "gravel", "sand", "age")
PRIOR_SD, NOISE_SD = 1, 0.3
_MOST_CATEGORIES = 6


class Feature(NamedTuple):
    """A column of the file: one input, or an input of 0 or 1 for each category, commonest first."""

    quantity: Quantity
    columns: list[int]
    categories: list[str]


class Checked(NamedTuple):
    """A fit so far, its prediction for the held-out rows, and their measured targets."""

    fit: LaplaceFit
    prediction: ValuePrediction
    y: NDArray
    finished: bool


@dataclass(frozen=True)
class Study:
    """A table less the lecture's test rows. `place` is each group's shuffled rank, 0.2 to 1.

    `splits` is the menu of ways to hold rows out, and `beyond` has those that involve no chance.
    """

    x: NDArray
    y: NDArray
    place: NDArray
    features: list[Feature]
    target: Quantity
    typical: NDArray
    splits: dict[str, str]
    beyond: dict[str, NDArray]

    def held_out(self, split: str, seed: int) -> NDArray:
        """Which rows to keep from the fit. Groups at seed 0 are the lecture's validation set."""
        rng = np.random.default_rng(seed)
        if split in self.beyond:
            return self.beyond[split]
        if split == "rows":
            return rng.permutation(len(self.y)) < len(self.y) / 4
        places = np.unique(self.place)
        chosen = (rng.permutation(places) if seed else places)[: np.sum(places < 0.4)]
        return np.isin(self.place, chosen)

    def train(self, held: NDArray, prior_sd: float, noise_sd: float, learn: bool) -> Iterator[Any]:
        x, y, inputs = self.x, self.y, self.x.shape[1]
        width = min(1000 // (inputs + 1), 20)  # as in the lecture's template
        if learn:  # always from the same start, so that the sliders do not matter
            prior_sd, noise_sd = PRIOR_SD, NOISE_SD
        model = BNN((inputs, width, 1), prior_sd=prior_sd, likelihood=Gaussian(noise_sd))
        options: dict[str, Any] = {"fast": True, "steps": 400, "standardize": True, "warn": False}
        learnt = ("prior_sd", "noise_sd") if learn else ()

        def checked(state: State[LaplaceFit]) -> Checked:
            fit, finished = state.fit(), state.step == state.steps
            prediction = fit.predict(x[held], samples=500 if finished else 50)
            return Checked(fit, prediction, y[held], finished)

        for state in states_of(fit_laplace)(model, x[~held], y[~held], learn=learnt, **options):
            yield partial(checked, state)

    def slice_through(self, feature: int) -> tuple[NDArray, NDArray]:
        """Places along an axis, and the typical row with one feature changed to each of them."""
        _, columns, categories = self.features[feature]
        if categories:
            values = np.eye(len(columns))[:_MOST_CATEGORIES]
            along = np.arange(float(len(values)))
        else:
            seen = self.x[self.place >= 0.4, columns[0]]
            low, high = span(seen, 0.25)
            along = np.linspace(max(0, low) if seen.min() >= 0 else low, high, 80)
            values = along[:, None]
        inputs = np.tile(self.typical, (len(along), 1))
        inputs[:, columns] = values
        return along, inputs


@cache
def concrete() -> Study:
    data = datasets.load("concrete")
    x, y, place = _without_test_rows(data, data.x[:, :7])
    labels = enumerate(zip(FEATURES, data.x_units, strict=True))
    features = [Feature(Quantity(*label), [i], []) for i, label in labels]
    typical = np.array([*x[place >= 0.4, :7].mean(axis=0), 28])
    splits = {"random rows": "rows", "whole mixes": "mixes", "older than 100 days": "old"}
    target = Quantity("strength", "MPa", decimals=1)
    return Study(x, y, place, features, target, typical, splits, {"old": x[:, 7] > 100})


def study_of(data: Dataset | None, group_by: Sequence[str]) -> Study:
    names = [group_by] if isinstance(group_by, str) else list(group_by)
    if data is None:
        if names:
            raise ValueError("group_by names columns of your own table. Pass that as data= too.")
        return concrete()
    data = own_data.checked(data, most_rows=5000, most_inputs=100)
    keys = [_key(data, name) for name in names] or [np.arange(len(data.y))]
    x, y, place = _without_test_rows(data, np.column_stack(keys))
    features, typical, beyond = _features(data), np.median(x[place >= 0.4], axis=0), {}
    for quantity, columns, categories in features:
        if categories:
            typical[columns] = np.eye(len(columns))[0]
            continue
        edge = np.quantile(x[:, columns[0]], 0.8, method="lower")
        if (above := x[:, columns[0]] > edge).any():
            beyond[f"{quantity.name} above {edge:,.12g} {quantity.unit}".strip()] = above
    splits = {"random rows": "rows"} | ({"whole groups": "groups"} if names else {})
    splits |= {label: label for label in beyond}
    return Study(x, y, place, features, own_data.quantities(data)[-1], typical, splits, beyond)


def concrete_slices(*, data: Dataset | None = None, group_by: Sequence[str] = ()) -> Explorer:
    """The prediction as one input varies, beside the calibration on held-out rows.

    `data` is a table of your own. Rows that agree in its columns `group_by` are held out together.
    """
    study = study_of(data, group_by)
    held, target = study.held_out("groups", 0), study.target
    low, high = (-10, 110) if data is None else span(study.y, 0.3)
    title = ("The average mix" if data is None else "A typical row") + ", with one input changed"
    compute = partial(study.train, held)

    def setup(axes: list[Axes], feature: int = 0) -> None:
        quantity, columns, categories = study.features[feature]
        ax, along = axes[0], study.slice_through(feature)[0]
        ax.set(ylim=(low, high), ylabel=target.label(), title=title)
        plain_ticks(ax.yaxis)
        if categories:
            room = 42 // len(along)
            ticks = [literal(textwrap.fill(short(name, 2 * room), room)) for name in categories]
            more = ""
            if len(columns) > len(along):
                more = f": the commonest {len(along)} of {len(columns)}"
            ax.set(xlim=(-0.5, len(along) - 0.5), xlabel=quantity.label() + more)
            ax.set_xticks(along, ticks[: len(along)], size=11)
        else:
            seen = study.x[~held, columns[0]]
            ax.set(xlim=along[[0, -1]], xlabel=quantity.label())
            plain_ticks(ax.xaxis)
            rug = np.full(len(seen), low + (high - low) / 30)
            plots.points(ax, seen, rug, marker="|", label="values in training")
        reliability_axes(axes[1], "level of the interval", "coverage")

    def draw(axes: list[Axes], found: Checked, feature: int = 0) -> str:
        (along, inputs), bars = study.slice_through(feature), study.features[feature].categories
        curve = found.fit.predict(inputs, samples=len(found.prediction.outputs))
        for sd, colour, label in [
            (curve.sd, plots.NOISE, "± 2 sd, with noise"),
            (curve.epistemic_sd, plots.POSTERIOR, "± 2 epistemic sd"),
        ]:
            look: dict[str, Any] = {"color": colour, "alpha": 0.35, "label": label}
            if bars:
                axes[0].vlines(along, curve.mean - 2 * sd, curve.mean + 2 * sd, lw=14, **look)
            else:
                sd_band(axes[0], along, curve.mean, sd, **look)
        axes[0].plot(along, curve.mean, "o" if bars else "-", color=plots.POSTERIOR, label="mean")
        return _report(axes[1], found, target)

    names = [feature.quantity.name for feature in study.features]
    shown = _menu("feature", "Feature shown", {name: i for i, name in enumerate(names)})
    controls = [*shown, *_model_controls(learn=False)]
    return Explorer(
        compute, draw, controls, setup=setup, panels=2, width_ratios=(3, 2), idle=idle_if_learnt
    )


def concrete_splits(*, data: Dataset | None = None, group_by: Sequence[str] = ()) -> Explorer:
    """One model, judged on random rows, on whole groups, and beyond the inputs that it saw.

    `data` is a table of your own. Rows that agree in its columns `group_by` form a group.
    """
    study = study_of(data, group_by)
    target, xlim = study.target, (0, 90) if data is None else span(study.y, 0.05)
    low, high = (-20, 130) if data is None else span(study.y, 0.4)

    def compute(
        prior_sd: float, noise_sd: float, learn: bool, seed: int, split: str = "rows"
    ) -> Iterator[Any]:
        yield from study.train(study.held_out(split, seed), prior_sd, noise_sd, learn)

    def setup(axes: list[Axes]) -> None:
        axes[0].plot(xlim, xlim, "--", color=plots.MUTED, linewidth=1.2)
        axes[0].set(xlim=xlim, ylim=(low, high), title="Mean ± 2 sd")
        axes[0].set(xlabel=target.label("measured {}"), ylabel=target.label("predicted"))
        plain_ticks(axes[0].xaxis, axes[0].yaxis)
        reliability_axes(axes[1], "level of the interval", "coverage")

    def draw(axes: list[Axes], found: Checked) -> str:
        mean, reach = found.prediction.mean, 2 * found.prediction.sd
        missed = np.abs(found.y - mean) > reach
        for rows, colour, marker, label in [
            (~missed, plots.POSTERIOR, "o", "the bar covers the measurement"),
            (missed, plots.APPROXIMATION, "x", "the bar misses it"),
        ]:
            ends = (mean - reach)[rows], (mean + reach)[rows]
            axes[0].vlines(found.y[rows], *ends, color=colour, linewidth=1, alpha=0.45)
            look: dict[str, Any] = {"color": colour, "marker": marker, "ms": 5, "label": label}
            plots.points(axes[0], found.y[rows], mean[rows], **look)
        hidden = found.finished and (mean.min() < low or mean.max() > high)
        axes[0].set_ylim(span(np.append(mean, [low, high]), 0.05) if hidden else (low, high))
        return _report(axes[1], found, target)

    def idle(learn: bool, split: str = "rows") -> list[str]:
        return idle_if_learnt(learn) + (["seed"] if split in study.beyond else [])

    controls = [*_menu("split", "Hold out", study.splits), *_model_controls(learn=True), Resample()]
    return Explorer(compute, draw, controls, setup=setup, panels=2, width_ratios=(3, 2), idle=idle)


def _without_test_rows(data: Dataset, keys: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Deal the groups as the lecture's `deal` does, so that its test rows stay unseen."""
    group = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    if (count := group.max() + 1) < 3:
        raise ValueError(f"The rows form only {count} groups, too few to split. Change group_by.")
    place = np.random.default_rng(0).permutation(count)[group] / count
    return data.x[place >= 0.2], data.y[place >= 0.2], place[place >= 0.2]


def _key(data: Dataset, name: str) -> NDArray:
    if isinstance(data, Table):
        return np.char.lower(data.column(name))
    if name not in data.x_names:
        raise ValueError(f"group_by names {name!r}, but the inputs are {list(data.x_names)}.")
    return data.x[:, data.x_names.index(name)]


def _features(data: Dataset) -> list[Feature]:
    """`read_table` names the inputs of a column of text "sand=coarse", "sand=fine" and so on."""
    found: dict[str, Feature] = {}
    for i, quantity in enumerate(own_data.quantities(data)[:-1]):
        name, _, category = quantity.name.partition("=")
        if not (category and np.isin(data.x[:, i], (0, 1)).all()):
            found[quantity.name] = Feature(quantity, [i], [])
            continue
        _, columns, categories = found.setdefault(name, Feature(Quantity(name), [], []))
        rank = np.sum(data.x[:, columns].sum(axis=0) >= data.x[:, i].sum())
        columns.insert(rank, i)
        categories.insert(rank, category)
    return list(found.values())


def _menu(name: str, label: str, options: dict[str, Any]) -> list[Control]:
    return [Choice(name, label, options)] if len(options) > 1 else []


def _model_controls(*, learn: bool) -> list[Control]:
    return [
        Toggle("learn", "Learn prior and noise", learn),
        Slider("prior_sd", "Prior sd", 0.2, 10, PRIOR_SD, log=True),
        Slider("noise_sd", "Noise sd (standardised)", 0.05, 1, NOISE_SD, log=True),
    ]


def _report(ax: Axes, found: Checked, target: Quantity) -> str:
    """Draw the reliability diagram, and return the read-out."""
    prediction, y = found.prediction, found.y
    plots.reliability(ax, metrics.reliability(prediction, y), intervals=False, diagonal=False)
    ax.set_title(f"{len(y)} held-out rows" + ("" if found.finished else " (training)"))
    return (
        f"RMSE {target.text(metrics.rmse(prediction, y))};  95% intervals cover "
        f"{metrics.coverage(prediction, y):.0%};  log likelihood "
        f"{metrics.log_likelihood(prediction, y):.2f};  "
        f"noise {target.text(prediction.aleatoric_sd[0])}"
    )
