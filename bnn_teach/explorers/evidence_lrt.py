"""The explorers of lecture 08 and its appendix: what LRT keeps, loses and climbs."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import autograd.numpy as np
from autograd import grad_and_aux
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from numpy.random import Generator, default_rng
from numpy.typing import NDArray
from scipy.special import softmax

from bnn_teach import BNN, Gaussian, MeanField, linear, plots, proposal as proposals, snis, train
from bnn_teach._fits.working import WorkingModel
from bnn_teach.explorers import formulas
from bnn_teach.explorers.drawing import scale_sliders
from bnn_teach.explorers.evidence_line import POINTS, Relief, Surface, line_data, surface_axes
from bnn_teach.explorers.frame import Choice, Control, Explorer, Resample, Slider
from bnn_teach.gaussian import Layerwise

ESTIMATORS = (*snis.WEIGHT_SPACE, *snis.PER_UNIT, "lrt_joint")
_PROPOSALS = {"the prior": "prior", "as published": "published", "repaired": "repaired"}
_FIRST_X = 1.0


def line_model(prior_sd: float, noise_sd: float) -> BNN:
    return BNN((1, 1), prior_sd=prior_sd, likelihood=Gaussian(noise_sd))


class _Pairs(NamedTuple):
    curves: NDArray  # (4, grid)
    pairs: NDArray  # (S, 2): the targets at the two inputs
    covariance: NDArray  # of that pair, under the model


def lost_correlation() -> Explorer:
    """Two targets drawn from a line's prior, by sampling weights or pre-activations."""
    grid = np.linspace(-2, 2, 25)

    def compute(
        estimator: str, other: float, prior_sd: float, noise_sd: float, seed: int
    ) -> _Pairs:
        model, rng = line_model(prior_sd, noise_sd), default_rng(seed)

        def outputs(x: NDArray, samples: int) -> NDArray:
            noise = _normal(estimator, model, len(x), samples, rng)
            return snis.outputs(estimator, model, x[:, None], noise)[..., 0]

        x = np.array([_FIRST_X, other])
        pairs = noise_sd * rng.standard_normal((1000, 2)) + outputs(x, 1000)
        design = linear.design(x)
        covariance = prior_sd**2 * design @ design.T + noise_sd**2 * np.eye(2)
        return _Pairs(outputs(grid, 4), pairs, covariance)

    def setup(axes: list[Axes]) -> None:
        curves, plane = axes
        curves.axvline(_FIRST_X, color=plots.MUTED, linewidth=1)
        curves.set(xlim=(-2.05, 2.05), ylim=(-6, 6), xlabel="x", ylabel="f(x)", title="Four draws")
        plane.set(xlim=(-7, 7), ylim=(-7, 7), aspect="equal", title="1,000 draws")
        plane.set(xlabel=f"y at x = {_FIRST_X:g}", ylabel="y at the second input")

    def draw(axes: list[Axes], result: _Pairs, other: float) -> str:
        curves, plane = axes
        plots.functions(curves, grid, result.curves, color=plots.PRIOR, alpha=1, linewidth=1.8)
        curves.plot([other, other], [-6, 6], "--", color=plots.MUTED, lw=1.5, label="second input")
        plots.points(plane, *result.pairs.T, color=plots.PRIOR, markersize=3, zorder=1)
        exact = result.covariance
        plots.ellipse(plane, (0, 0), exact, color=plots.TRUTH, label="95% under the model")
        sds, true_sds = result.pairs.std(axis=0), np.sqrt(np.diag(exact))
        return (
            f"sds {sds[0]:.1f} and {sds[1]:.1f} (model: {true_sds[0]:.1f} and {true_sds[1]:.1f});  "
            f"correlation {np.corrcoef(result.pairs.T)[0, 1]:+.2f} "
            f"(model: {exact[0, 1] / true_sds.prod():+.2f})"
        )

    ways = {
        "weights": "reparam",
        "LRT, an ε for each point": "lrt_pointwise",
        "LRT, one ε for all": "lrt_shared",
        "LRT, correlated ε": "lrt_joint",
    }
    controls: list[Control] = [
        Choice("estimator", "What is drawn", ways, "lrt_pointwise"),
        Slider("other", "Second input", -2, 2, 1.5, step=0.1),
        *scale_sliders((0.3, 1.6, 1), (0.03, 2, 0.3)),
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2, width_ratios=(3, 2))


_ARROWS = 6
_ARROW_LENGTH = 0.85  # in powers of ten
_PROPOSAL_STEPS = 120


class _Arrows(NamedTuple):
    reliefs: tuple[Relief, Relief]  # of the evidence, and of what the estimator climbs
    exact: tuple[NDArray, NDArray]  # their gradients
    estimates: tuple[NDArray, ...] = ()
    ess: float = math.nan
    note: str = ""


def estimator_arrows() -> Explorer:
    """Each estimator's gradient, on the evidence and on the surface that it really climbs."""

    @cache
    def landscape(points: int, estimator: str) -> tuple[Surface, Relief]:
        surface = Surface.of(*line_data(points), estimator)
        return surface, Relief.of(surface.grid())

    def idle(estimator: str, proposal: str) -> list[str]:
        undefined = proposal == "published" and estimator not in snis.PER_UNIT
        return ["samples", "seed"] if undefined else []

    def compute(
        estimator: str,
        proposal: str,
        prior_sd: float,
        noise_sd: float,
        samples: int,
        points: int,
        seed: int,
    ) -> Iterator[_Arrows | None]:
        evidence, target = landscape(points, "score"), landscape(points, estimator)
        exact = evidence[0].gradient(prior_sd, noise_sd), target[0].gradient(prior_sd, noise_sd)
        result = _Arrows((evidence[1], target[1]), exact)
        if idle(estimator, proposal):
            yield result._replace(note=f"{estimator} has no published proposal: choose another")
            return
        x, y = line_data(points)
        model, x, rng = line_model(prior_sd, noise_sd), x[:, None], default_rng(seed)
        (shape,) = snis.noise_shapes(estimator, model, points)
        r = np.zeros((2, *((1, 1) if proposal == "published" else shape)))

        def bound(r: NDArray, rng: Generator) -> NDArray:
            normal = _normal(estimator, model, points, proposals.TRAINING_SAMPLES, rng)
            return proposals.proposal_bound([MeanField(r[0], r[1])], estimator, model, x, y, normal)

        if proposal != "prior":
            yield result._replace(note="learning the proposal …")
            for _, moved in train.ascend(bound, r, _PROPOSAL_STEPS, proposals.LEARNING_RATE, rng):
                r = moved
                yield None

        def objective(log_variances: NDArray) -> tuple[NDArray, NDArray]:
            prior = Layerwise([MeanField(np.zeros((2, 1)), log_variances[0])])
            likelihood = Gaussian(np.exp(0.5 * log_variances[1]))
            traced = replace(WorkingModel.of(model), prior=prior, likelihood=likelihood)
            drawn = _draw(proposal, MeanField(*r), estimator, model, points, samples, rng)
            return snis.ESTIMATORS[estimator](traced, x, y, *drawn, 1.0)

        ess = []
        for _ in range(_ARROWS):
            estimate, sizes = grad_and_aux(objective)(2 * np.log(np.array([prior_sd, noise_sd])))
            ess.append(np.median(sizes))
            result = result._replace(estimates=(*result.estimates, estimate), ess=np.median(ess))
            yield result

    def setup(axes: list[Axes]) -> None:
        for ax, title in zip(axes, ("The evidence", "This estimator's objective"), strict=True):
            surface_axes(ax)
            ax.set_title(title)

    def draw(
        axes: list[Axes], result: _Arrows, prior_sd: float, noise_sd: float, samples: int
    ) -> str:
        here = np.log10([prior_sd, noise_sd])
        colour = plots.APPROXIMATION
        for ax, relief, exact in zip(axes, result.reliefs, result.exact, strict=True):
            relief.draw(ax)
            tip = here + _ARROW_LENGTH * _direction(exact)
            plots.arrow(ax, here, tip, color=plots.TRUTH, lw=5, mutation_scale=30, zorder=3)
            tips = [here + 0.75 * _ARROW_LENGTH * _direction(g) for g in result.estimates]
            rays = np.reshape([(here, tip) for tip in tips], (-1, 2)).T
            ax.plot(*rays, "o-", color=colour, lw=2, ms=9, zorder=4, label="six estimates")
            plots.points(ax, *here)
        axes[0].plot([], [], color=plots.TRUTH, linewidth=5, label="exact gradient in that panel")
        first = "evidence ({:+.1f}, {:+.1f});  its own objective ({:+.1f}, {:+.1f})".format(
            *np.concatenate(result.exact)
        )
        if not result.estimates:
            return f"{first}\n{result.note}"
        prior, noise = np.mean(np.array(result.estimates), axis=0)
        second = (
            f"mean estimate ({prior:+.1f}, {noise:+.1f});  ESS {result.ess:,.0f} of {samples:,}"
        )
        return f"{first}\n{second}"

    controls: list[Control] = [
        Choice("estimator", "Estimator", ESTIMATORS, "lrt_pointwise"),
        Choice("proposal", "Proposal", _PROPOSALS),
        *scale_sliders((0.3, 3, 0.8), (0.1, 1, 0.5)),
        Slider("samples", "Samples, S", 10, 5000, 1000, log=True, integer=True),
        Slider("points", "Points seen, N", 1, POINTS, POINTS, integer=True),
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2, height=440, idle=idle)


def _normal(estimator: str, model: BNN, rows: int, samples: int, rng: Generator) -> list[NDArray]:
    return [rng.standard_normal((samples, *s)) for s in snis.noise_shapes(estimator, model, rows)]


def _draw(
    proposal: str, r: MeanField, estimator: str, model: BNN, rows: int, samples: int, rng: Generator
) -> tuple[snis.Noise, NDArray]:
    """Noise for SNIS, and log(prior / proposal) at it."""
    normal = _normal(estimator, model, rows, samples, rng)
    shape = (samples, rows if estimator in snis.PER_POINT else 1)
    if proposal == "prior":
        return normal, np.zeros(shape)
    share = proposals.PRIOR_SHARE if proposal == "repaired" else 0
    return proposals.draw_gaussian([r], model, normal, rng.random(shape), share)


def _direction(gradient: NDArray) -> NDArray:
    return gradient / max(math.hypot(*gradient), 1e-12)


_SAMPLES = 1000


class _Proposed(NamedTuple):
    posterior: MeanField  # of each point's noise, (N, 1)
    proposal: MeanField  # its Gaussian part, (N, 1) or (1, 1)
    noise: NDArray  # (S, N)
    weights: formulas.Answer  # (S, N)


def noise_proposals(formula: formulas.Formula | None = None) -> Explorer:
    """The noise that each point needs, the noise that it is offered, and its ESS.

    `formula(log_likelihood, log_ratio)`, both (S, N), may give the normalised weights.
    """
    x, y = line_data()
    grid = np.linspace(0, 2, 30)

    def right(log_likelihood: NDArray, log_ratio: NDArray) -> NDArray:
        return softmax(log_likelihood + log_ratio, axis=0)

    by_point = formulas.Editable(formula, right, lambda numbers: (*numbers(2, 7, 3),), "weights")

    def compute(proposal: str, prior_sd: float, noise_sd: float, seed: int) -> _Proposed:
        model = line_model(prior_sd, noise_sd)
        sd = prior_sd * np.hypot(x, 1)[:, None]
        # y_n = sd_n * noise + error is itself a linear model, so Eq 8's optimum needs no training.
        gain, pull = sd**2 / noise_sd**2, sd * y[:, None] / noise_sd**2
        if proposal == "published":
            best = _updated(gain.sum(keepdims=True), pull.sum(keepdims=True))
        else:
            best = _updated(gain, pull) if proposal == "repaired" else _updated(0 * gain, 0 * pull)
        rng = default_rng(seed)
        noise, log_ratio = _draw(proposal, best, "lrt_pointwise", model, POINTS, _SAMPLES, rng)
        outputs = model.forward_lrt(model.prior, x[:, None], noise)
        weights = by_point(model.likelihood.log_prob(outputs, y), log_ratio)
        return _Proposed(_updated(gain, pull), best, noise[0][..., 0], weights)

    def setup(axes: list[Axes]) -> None:
        data, noise, ess = axes
        plots.points(data, x, y, markersize=5)
        data.set(ylim=(-3, 3), ylabel="y", title="Data, and the prior's f")
        noise.set(ylim=(-7, 7), ylabel="ε", title="Each point's ε, ± 2 sd")
        ess.set(ylim=(-0.1, 3.15), ylabel=f"ESS of {_SAMPLES:,}", title="Each point's ESS")
        ess.set_yticks([0, 1, 2, 3], ["1", "10", "100", "1,000"])
        for ax in axes:
            ax.set(xlim=(-0.08, 2.08), xlabel="x")

    def draw(axes: list[Axes], result: _Proposed, prior_sd: float) -> str:
        data, noise, ess = axes
        reach, colour = 2 * prior_sd * np.hypot(grid, 1), plots.COLOURS["proposal"]
        plots.band(data, grid, -reach, reach, color=plots.PRIOR, label="prior, ± 2 sd")
        for gaussian, shade, width, label in (
            (result.proposal, to_rgba(colour, 0.35), 7, "proposal"),
            (result.posterior, plots.POSTERIOR, 2, "posterior"),
        ):
            mean, sd = gaussian.mean[:, 0] + 0 * x, gaussian.sd[:, 0]
            ends = np.column_stack([mean - 2 * sd, mean + 2 * sd, np.full(POINTS, np.nan)])
            noise.plot(
                np.repeat(x, 3),
                ends.ravel(),
                color=shade,
                lw=width,
                label=label,
                solid_capstyle="round",
            )
        weights, right, verdict = result.weights
        verdict.write(data)
        if verdict is formulas.Verdict.DIFFERS:
            means = np.sum(weights * result.noise, axis=0)
            plots.points(noise, x, means, color=plots.APPROXIMATION, label="your weighted mean")
            sizes = snis.effective_sample_size(right)
            plots.points(ess, x, np.log10(sizes), marker="x", label="package")
        if fault := formulas.unlike_weights(weights):
            return f"no ESS: {fault}"
        sizes = snis.effective_sample_size(weights)
        plots.points(ess, x, np.log10(sizes), color=colour)
        return f"median ESS {np.median(sizes):,.0f}, least {sizes.min():,.0f}"

    controls: list[Control] = [
        Choice("proposal", "Proposal", _PROPOSALS),
        *scale_sliders((0.16, 1.4, 0.3), (0.05, 1, 0.2)),
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=3, height=360)


def _updated(gain: NDArray, pull: NDArray) -> MeanField:
    """N(0, 1), after data add `gain` to its precision and `pull` to its precision times mean."""
    return MeanField(pull / (1 + gain), -np.log1p(gain))
