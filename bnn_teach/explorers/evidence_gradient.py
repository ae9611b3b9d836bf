"""The explorers of lecture 07: the best hyperparameters, and importance sampling towards them."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from autograd import elementwise_grad, grad
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy.special import softmax

from bnn_teach import linear, plots
from bnn_teach.explorers import formulas
from bnn_teach.explorers.drawing import posterior_of, reach, scale_sliders
from bnn_teach.explorers.evidence_line import POINTS, Relief, Surface, line_data, surface_axes
from bnn_teach.explorers.frame import Choice, Control, Explorer, Resample, Slider, Toggle
from bnn_teach.gaussian import normal_log_density
from bnn_teach.proposal import PRIOR_SHARE, mixture_log_ratio
from bnn_teach.snis import effective_sample_size, normalise, snis

_TYPICAL_SDS = (1.0, 0.3)  # of the prior and the noise
_NEW_X = 3.0
_NEW_Y = np.linspace(-1, 7, 161)


class _Average(NamedTuple):
    relief: Relief
    chosen: tuple[float, float]
    band: tuple[NDArray, NDArray]
    density: NDArray
    averaged: NDArray


def _averaged_density(x: NDArray, y: NDArray, end: float = 4.5) -> NDArray:
    """The prediction at _NEW_X, averaged over the hyperparameters' posterior.

    Their logarithms have standard normal priors about _TYPICAL_SDS, followed out to `end`.
    A flat prior would not do: the evidence stays above zero as the prior sd goes to zero.
    """
    z = np.linspace(-end, end, int(20 * end))
    sds = np.outer(_TYPICAL_SDS, np.exp(z))
    log_evidence = Surface.of(x, y).grid(*sds)
    belief = softmax(log_evidence - (z**2 + z[:, None] ** 2) / 2)
    used, new_ys = belief > 1e-7, [-1.0, 0.0, 1.0]
    # log p(new y | D) = log p(D, new y) - log p(D) is a parabola, so three values fix it.
    with_new = [Surface.of(np.append(x, _NEW_X), np.append(y, v)).grid(*sds)[used] for v in new_ys]
    parabolas = np.polyfit(new_ys, with_new - log_evidence[used], 2)
    return np.exp(np.vander(_NEW_Y, 3) @ parabolas) @ belief[used]


def best_hyperparameters() -> Explorer:
    """A prediction from one prior and noise, beside the average over all of them."""
    grid = np.linspace(0, _NEW_X, 40)
    design = linear.design(grid)

    @cache
    def everything(points: int) -> tuple[Relief, NDArray]:
        x, y = line_data(points)
        return Relief.of(Surface.of(x, y).grid()), _averaged_density(x, y)

    def compute(prior_sd: float, noise_sd: float, points: int, best: bool) -> _Average:
        relief, averaged = everything(points)
        if best:
            prior_sd, noise_sd = relief.peak
        x, y = line_data(points)
        posterior = posterior_of(linear.design(x), y, prior_sd, noise_sd)
        mean, sd = linear.predict(posterior, design)
        sd = np.hypot(sd, noise_sd)
        density = np.exp(normal_log_density(_NEW_Y, mean[-1], 2 * np.log(sd[-1])))
        band = (mean - 1.96 * sd, mean + 1.96 * sd)
        return _Average(relief, (prior_sd, noise_sd), band, density, averaged)

    def setup(axes: list[Axes]) -> None:
        surface, fit, new = axes
        surface_axes(surface)
        surface.set_title("Log evidence")
        fit.set(xlim=(-0.1, _NEW_X), ylim=(-3, 6), xlabel="x", ylabel="y", title="95% band")
        new.set(xlim=_NEW_Y[[0, -1]], ylim=(0, 1.8), xlabel="y", ylabel="density")
        new.set_title(f"Prediction at x = {_NEW_X:g}")

    def draw(axes: list[Axes], result: _Average, points: int) -> str:
        surface, fit, new = axes
        result.relief.draw(surface)
        plots.points(surface, *np.log10(result.chosen), color=plots.POSTERIOR, clip_on=False)
        plots.band(fit, grid, *result.band)
        plots.points(fit, *line_data(points), markersize=5, label="data")
        new.plot(_NEW_Y, result.density, color=plots.POSTERIOR, label="one prior and noise")
        new.plot(_NEW_Y, result.averaged, "--", color=plots.DATA, label="average over all")
        return "prior sd {:.2g}, noise sd {:.2g}; the peak is near {:.2g}, {:.2g}".format(
            *result.chosen, *result.relief.peak
        )

    controls: list[Control] = [
        *scale_sliders((0.1, 10, 0.5), (0.03, 3, 0.8)),
        Slider("points", "Points seen, N", 2, POINTS, POINTS, integer=True),
        Toggle("best", "Use the peak instead"),
    ]

    def idle(best: bool) -> list[str]:
        return ["prior_sd", "noise_sd"] if best else []

    return Explorer(compute, draw, controls, setup=setup, panels=3, height=350, idle=idle)


_RUNS = 5
_MOST_SAMPLES = 3000
_PLANE = np.array([[0.2, -1.9], [2.2, 0.3]])  # two corners of the panel round the posterior
_PRIOR_SHARES = {"prior": 1.0, "vi": 0.0, "mixed": PRIOR_SHARE}


class _Weighted(NamedTuple):
    gaussians: dict[str, linear.Normal]  # by label
    weights: NDArray  # the first run's samples, (S, 2)
    importance: NDArray  # (runs, S)
    running: NDArray  # each run's estimate from its first 1, 2, ..., S samples
    exact: float
    verdict: formulas.Verdict


def importance_sampling(formula: formulas.Formula | None = None) -> Explorer:
    """Samples of a line's weights, their importance, and the gradient that they give.

    `formula(log_likelihood, log_prior, log_proposal)` may give one run's normalised weights.
    """
    x, y = line_data()
    design, surface = linear.design(x), Surface.of(x, y)

    def right(log_likelihood: NDArray, log_prior: NDArray, log_proposal: NDArray) -> NDArray:
        return softmax(log_likelihood + log_prior - log_proposal)

    normalised = formulas.Editable(formula, right, lambda numbers: (*numbers(3, 7),), "weights")

    @lru_cache(maxsize=1)
    def randomness(seed: int) -> tuple[NDArray, NDArray]:
        rng = np.random.default_rng(seed)
        return rng.standard_normal((_RUNS, _MOST_SAMPLES, 2)), rng.random((_RUNS, _MOST_SAMPLES))

    def compute(
        prior_sd: float, noise_sd: float, samples: int, proposal: str, seed: int
    ) -> _Weighted:
        prior = linear.isotropic(2, sd=prior_sd)
        posterior = linear.posterior(design, y, prior=prior, noise_sd=noise_sd)
        q, share = linear.best_mean_field(posterior), _PRIOR_SHARES[proposal]
        noise, coin = (values[:, :samples] for values in randomness(seed))
        weights = np.where(coin[..., None] < share, prior_sd * noise, q.mean + q.sd * noise)
        log_prior = prior.log_prob(weights)
        log_ratio = mixture_log_ratio(q.log_prob(weights) - log_prior, share)
        # By Bayes' rule, which is quicker than a sum over the points.
        log_evidence = linear.log_evidence(design, y, prior=prior, noise_sd=noise_sd)
        log_likelihood = log_evidence + posterior.log_prob(weights) - log_prior
        runs = list(map(normalised, log_likelihood, log_prior, log_prior - log_ratio))
        importance, verdict = np.array([r.value for r in runs]), min(r.verdict for r in runs)
        log_variances = np.full(weights.shape, 2 * np.log(prior_sd))
        scores = elementwise_grad(normal_log_density, 2)(weights, 0, log_variances).sum(axis=-1)
        # The share of a run's importance that its first samples have. It may round to zero.
        floored = np.where(importance == 0, 1e-300, importance)
        so_far = np.cumsum(np.abs(floored), axis=1)
        running = np.cumsum(floored * scores, axis=1) / so_far * so_far[:, -1:]
        gaussians = {"posterior": posterior} | ({"mean-field q": q} if share < 1 else {})
        exact = surface.gradient(prior_sd, noise_sd)[0]
        return _Weighted(gaussians, weights[0], importance, running, exact, verdict)

    def setup(axes: list[Axes]) -> None:
        plane, error = axes
        plane.set(xlim=_PLANE[:, 0], ylim=_PLANE[:, 1], xlabel="slope", ylabel="bias")
        plane.set_title("Near the posterior: area shows importance")
        error.axhline(0, color=plots.TRUTH, linewidth=1.5)
        error.set(xscale="log", xlim=(1, _MOST_SAMPLES))
        error.set_yscale("asinh", linear_width=1)
        error.yaxis.set_major_formatter("{x:.3g}")
        error.minorticks_off()
        error.set_xticks([1, 10, 100, 1000], ["1", "10", "100", "1,000"])
        error.set(xlabel="samples used", ylabel="estimate − exact")
        error.set_title("Five runs: error in the prior's gradient")

    def draw(axes: list[Axes], result: _Weighted, samples: int) -> str:
        plane, error = axes
        importance, colour = result.importance[0], plots.COLOURS["proposal"]
        # Beyond the panel, only a sample that has some importance is worth a mark.
        near = np.all(result.weights == result.weights.clip(*_PLANE), axis=1)
        plots.points(plane, *result.weights[near].T, color="#999999", markersize=3, zorder=1)
        heavy = np.argsort(importance)[-60:]
        heavy = heavy[near[heavy] | (importance[heavy] > 0.01)]
        sizes = 2000 * importance[heavy].clip(0, 1)
        slopes, biases = result.weights[heavy].T
        plane.scatter(slopes, biases, sizes, colour, alpha=0.6, edgecolors="white")
        shades = plots.POSTERIOR, plots.APPROXIMATION
        for (label, gaussian), shade in zip(result.gaussians.items(), shades, strict=False):
            plots.ellipse(plane, gaussian.mean, gaussian.covariance, color=shade, label=label)
        used = np.unique(np.geomspace(1, samples, 150).round().astype(int))
        errors = result.running[:, used - 1] - result.exact
        plots.functions(error, used, errors, color=colour, alpha=0.7)
        limit = reach(1.5 * np.abs(errors[:, -1]), 4)
        ticks = [-0.75 * limit, -1, 0, 1, 0.75 * limit]
        error.set(ylim=(-limit, limit), yticks=ticks)
        result.verdict.write(error)
        if not (quality := formulas.unlike_weights(result.importance.T)):
            ess = effective_sample_size(result.importance.T)
            quality = f"ESS {ess.min():,.0f} to {ess.max():,.0f} of {samples:,}"
        return (
            f"{quality};  estimates "
            f"{result.running[:, -1].min():.2f} to {result.running[:, -1].max():.2f};  "
            f"exact {result.exact:.2f}"
        )

    proposals = {"the prior": "prior", "q alone": "vi", "q mixed with the prior": "mixed"}
    controls: list[Control] = [
        *scale_sliders((0.3, 3, 1), (0.1, 3, 0.5)),
        Slider("samples", "Samples, S", 10, _MOST_SAMPLES, 1000, log=True, integer=True),
        Choice("proposal", "Proposal", proposals),
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2)


_ROWS = 100
_MOST_WEIGHTS = 32
_MANY_SAMPLES = 10_000
_MISFIT_EDGES = np.geomspace(0.2, 10, 61)
_HEAVIEST = 15


class _Collapse(NamedTuple):
    prior_misfit: NDArray  # each sample's root mean squared residual
    posterior_misfit: NDArray
    importance: NDArray
    estimate: float
    exact: float


def _plane_data(dimension: int) -> tuple[NDArray, NDArray]:
    """The lecture's data for D weights: whatever D, the signal has sd 1 and the noise 0.3."""
    rng = np.random.default_rng(0)
    noise, x = rng.standard_normal(_ROWS), rng.standard_normal((_ROWS, dimension - 1))
    return x, x.sum(axis=1) / math.sqrt(dimension - 1) + 0.3 * noise


def weight_collapse() -> Explorer:
    """How well the prior's samples fit the data, as the number of weights grows."""

    @lru_cache(maxsize=1)
    def randomness(seed: int) -> NDArray:
        return np.random.default_rng(seed).standard_normal((_MOST_WEIGHTS, _MANY_SAMPLES))

    def compute(
        dimension: int, samples: int, prior_sd: float, noise_sd: float, seed: int
    ) -> _Collapse:
        x, y = _plane_data(dimension)
        design, sd = linear.design(x), prior_sd / math.sqrt(dimension - 1)
        gram, noise = design.T @ design, randomness(seed)[:dimension].T

        def squared_error(weights: NDArray) -> NDArray:
            return y @ y + np.sum((weights @ gram - 2 * y @ design) * weights, axis=-1)

        posterior = posterior_of(design, y, sd, noise_sd)
        misfit = np.sqrt(squared_error(sd * noise[:samples]) / _ROWS)

        def log_likelihood(log_variance: float) -> NDArray:
            return _ROWS * normal_log_density(misfit, 0, log_variance)

        here = 2 * math.log(noise_sd)
        estimate = grad(lambda v: snis(log_likelihood(v))[0])(here)
        exact = Surface(linear.log_evidence, design, y).gradient(sd, noise_sd)[1]
        wanted = squared_error(posterior.sample(samples=500, seed=seed))
        importance = normalise(log_likelihood(here))
        return _Collapse(misfit, np.sqrt(wanted / _ROWS), importance, estimate, exact)

    def setup(axes: list[Axes]) -> None:
        misfit, heaviest = axes
        misfit.set(xlim=np.log10(_MISFIT_EDGES[[0, -1]]), ylim=(0, 1.05), yticks=[])
        misfit.set_xticks(np.log10([0.3, 1, 3, 10]), ["0.3", "1", "3", "10"])
        misfit.set(
            xlabel="a sample's root mean squared residual", ylabel="share (peak scaled to 1)"
        )
        misfit.set_title("How well do the samples fit?")
        heaviest.set(xlim=(0.3, _HEAVIEST + 0.7), ylim=(0, 1.05), xticks=[1, 5, 10, 15])
        heaviest.set(xlabel="rank", ylabel="importance weight", title="The 15 largest")

    def draw(axes: list[Axes], result: _Collapse, samples: int) -> str:
        misfit, heaviest = axes
        edges, colour = np.log10(_MISFIT_EDGES), plots.COLOURS["proposal"]
        for values, shade, label in (
            (result.prior_misfit, plots.PRIOR, "samples of the prior"),
            (result.posterior_misfit, plots.POSTERIOR, "of the posterior"),
        ):
            counts = np.histogram(np.clip(values, *_MISFIT_EDGES[[0, -1]]), _MISFIT_EDGES)[0]
            heights = np.repeat(counts / counts.max(), 2)
            outline = np.repeat(edges, 2)[1:-1]
            plots.band(misfit, outline, 0, heights, color=shade, alpha=0.6, label=label)
        best = np.log10(result.prior_misfit.min())
        misfit.plot([best, best], [0, 1], color=colour, label="the prior's best sample")
        top = np.sort(result.importance)[::-1][:_HEAVIEST]
        ranks = np.arange(1, len(top) + 1)
        heaviest.vlines(ranks, 0, top, color=colour, linewidth=9)
        return (
            f"ESS {effective_sample_size(result.importance):,.1f} of {samples:,};  "
            f"the noise's gradient: estimate {result.estimate:+,.0f}, exact {result.exact:+,.0f}"
        )

    controls: list[Control] = [
        Slider("dimension", "Weights, D", 2, _MOST_WEIGHTS, 2, integer=True),
        Slider("samples", "Samples, S", 100, _MANY_SAMPLES, 2000, log=True, integer=True),
        *scale_sliders((0.3, 3, 1), (0.1, 3, 0.5)),
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2, width_ratios=(3, 2))
