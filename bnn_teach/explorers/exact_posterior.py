"""The explorers of lecture 03: a line's posterior, Occam's razor, and the O-rings on a grid."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray
from scipy import special

from bnn_teach import Bernoulli, Gaussian, datasets, linear, plots
from bnn_teach._fits.formulas import formula_error
from bnn_teach.explorers import formulas
from bnn_teach.explorers.drawing import BLUES, posterior_of, prior_ellipse, reach, sd_band
from bnn_teach.explorers.formulas import Answer
from bnn_teach.explorers.frame import Choice, Control, Explorer, Points, Resample, Slider
from bnn_teach.layers import with_ones

_MAP = plots.COLOURS["map"]
TRUE_LINE = np.array([0.8, -0.5])
TRUE_NOISE_SD = 0.3
_MOST_POINTS = 50


def _ellipses(ax: Axes, belief: Answer, factor: int = 1, shift: ArrayLike = 0) -> None:
    """The posterior, and the right one if that is another."""
    looks: list[dict[str, Any]] = [{"label": "posterior"}]
    if belief.verdict is formulas.Verdict.DIFFERS:
        looks.append({"label": "package", "color": plots.DATA, "linestyle": "--"})
    for each, look in zip((belief.value, belief.right), looks, strict=False):
        plots.ellipse(ax, factor * each.mean + shift, factor**2 * each.covariance, zorder=3, **look)


def _magnify(ax: Axes, belief: Answer) -> None:
    """Once the ellipse is small, show it again in a corner, with the truth, many times larger."""
    both = belief.value, belief.right
    ends = np.array([TRUE_LINE, *(q.mean + side * q.sd for q in both for side in (-2.5, 2.5))])
    factor = int(2.1 / np.ptp(ends, axis=0).max())
    if factor < 3:
        return
    shift = (-1.5, 1.3) - factor * (ends.min(axis=0) + ends.max(axis=0)) / 2
    plots.band(ax, [-2.9, -0.1], 0.1, 2.9, color="#f2f2f2", alpha=1, zorder=2.5)
    _ellipses(ax, belief, factor, shift)
    plots.points(ax, *(factor * TRUE_LINE + shift), color=plots.TRUTH, marker="+", ms=10, mew=2)
    ax.text(-1.5, 2.5, f"{factor} × larger", ha="center", size=11)


def _update(design: NDArray, y: NDArray, prior_sd: float, noise_sd: float) -> tuple[NDArray, ...]:
    exact = posterior_of(design, y, prior_sd, noise_sd)
    return exact.mean, exact.covariance


def line_posterior(formula: formulas.Formula | None = None) -> Explorer:
    """Bayes' rule for a line, one point at a time, among the weights and among the data.

    `formula(design, y, prior_sd, noise_sd)` may give the posterior's mean and covariance.
    """
    grid = np.linspace(-2, 2, 41)
    on_grid = linear.design(grid)

    def simulated(seen: int, seed: int) -> NDArray:
        rng = np.random.default_rng(seed)
        design = linear.design(rng.uniform(-0.5, 1.5, _MOST_POINTS))[:seen]
        y = design @ TRUE_LINE + TRUE_NOISE_SD * rng.standard_normal(seen)
        return np.column_stack([design[:, 0], y])

    def trial(numbers: formulas.Numbers) -> tuple[Any, ...]:
        return numbers(5, 2), numbers(5), *np.abs(numbers(2))

    update = formulas.Editable(formula, _update, trial, "mean and the covariance")

    def compute(prior_sd: float, noise_sd: float, points: NDArray) -> Answer:
        x, y = points.T
        moments, right, verdict = update(with_ones(x[:, None]), y, prior_sd, noise_sd)
        try:
            posterior = linear.Normal(*moments)
            np.linalg.cholesky(posterior.covariance)
        except ValueError:
            raise formula_error(
                formula, "must return a symmetric, positive definite covariance."
            ) from None
        return Answer(posterior, linear.Normal(*right), verdict)

    def setup(axes: list[Axes]) -> None:
        weights, data = axes
        plots.points(weights, *TRUE_LINE, color=plots.TRUTH, marker="+", ms=10, mew=2)
        weights.set(aspect="equal", xlabel="slope", ylabel="bias")
        weights.yaxis.set_label_coords(-0.2, 0.5)  # room for the ticks of wider axes
        weights.set_title("Weights: 95% regions")
        data.plot(grid, on_grid @ TRUE_LINE, "--", color=plots.TRUTH, label="truth", zorder=4)
        data.set(xlim=(-2, 2), ylim=(-4, 3), xlabel="x", ylabel="y")
        data.set_title("Lines: 95% bands")

    def draw(
        axes: list[Axes], belief: Answer, prior_sd: float, noise_sd: float, points: NDArray
    ) -> str:
        weights, data = axes
        exact = belief.value
        limit = reach([1.1 * np.abs(q.mean) + 1.75 * q.sd for q in (exact, belief.right)], 3)
        ticks = np.array([-2, 0, 2]) * limit / 3
        weights.set(xlim=(-limit, limit), ylim=(-limit, limit), xticks=ticks, yticks=ticks)
        prior_ellipse(weights, prior_sd, lw=3.5, label="prior")
        _ellipses(weights, belief)
        draws = exact.sample(samples=12)
        plots.points(weights, *draws.T, color=plots.POSTERIOR, markersize=4, zorder=3)
        _magnify(weights, belief)
        belief.verdict.write(data)
        mean, sd = linear.predict(exact, on_grid)
        sd_band(
            data, grid, mean, np.hypot(sd, noise_sd), 1.96, color=plots.NOISE, label="with noise"
        )
        sd_band(data, grid, mean, sd, 1.96, alpha=0.15)
        plots.functions(data, grid[[0, -1]], draws @ on_grid[[0, -1]].T)
        plots.points(data, *points.T, label="data")
        if not len(points) and belief.verdict is not formulas.Verdict.DIFFERS:
            return "With no points, the posterior is the prior. Click on the right to add one."
        (slope, bias), (slope_sd, bias_sd) = exact.mean, exact.sd
        return (
            f"Mean ± sd: slope {slope:.2f} ± {slope_sd:.2f}, bias {bias:.2f} ± {bias_sd:.2f}.  "
            f"Correlation {exact.covariance[0, 1] / (slope_sd * bias_sd):.2f}"
        )

    controls: list[Control] = [
        Slider("prior_sd", "Prior sd", 0.05, 5, 1, log=True),
        Slider("noise_sd", "Noise sd (assumed)", 0.03, 3, TRUE_NOISE_SD, log=True),
        Slider("seen", "Points seen", 0, _MOST_POINTS, 1, integer=True),
        Resample(),
        Points("points", "Data", simulated, panel=1, count="seen"),
    ]
    return Explorer(
        compute,
        draw,
        controls,
        setup=setup,
        panels=2,
        width_ratios=(1, 1.5),
        idle=lambda points: [] if len(points) else ["seed"],
    )


DEGREES = np.arange(10)


class Polynomials(NamedTuple):
    """The targets, and for each of `DEGREES` the log evidence and the least-squares fit."""

    y: NDArray
    log_evidence: NDArray
    best_weights: list[NDArray]
    best_log_likelihood: NDArray


def cubic(x: NDArray) -> NDArray:
    return 0.5 * x**3 - 1.2 * x + 0.3


def occams_razor() -> Explorer:
    """Polynomials through 14 noisy points of a cubic. The evidence picks a degree."""
    x, grid = np.linspace(-2, 2, 14), np.linspace(-2.3, 2.3, 120)
    designs = [linear.design(x, degree=degree) for degree in DEGREES.tolist()]

    def compute(prior_sd: float, noise_sd: float, seed: int) -> Polynomials:
        y = cubic(x) + TRUE_NOISE_SD * np.random.default_rng(seed).standard_normal(len(x))
        evidence, weights, likelihood = [], [], []
        for design in designs:
            prior = linear.isotropic(design.shape[1], sd=prior_sd)
            evidence.append(linear.log_evidence(design, y, prior=prior, noise_sd=noise_sd))
            weights.append(np.linalg.lstsq(design, y, rcond=None)[0])
            likelihood.append(Gaussian(noise_sd).log_prob(design @ weights[-1][:, None], y).sum())
        return Polynomials(y, np.array(evidence), weights, np.array(likelihood))

    def setup(axes: list[Axes]) -> None:
        fit, scores = axes
        fit.plot(grid, cubic(grid), "--", color=plots.TRUTH, label="truth")
        fit.set(xlim=(-2.3, 2.3), ylim=(-3.5, 3.5), xlabel="x", ylabel="y", title="One degree")
        scores.set(xlim=(-0.5, 9.5), xticks=DEGREES, xlabel="degree")
        scores.set(ylabel="log probability of the data", title="Every degree")

    def draw(
        axes: list[Axes], found: Polynomials, degree: int, prior_sd: float, noise_sd: float
    ) -> str:
        fit, scores = axes
        exact = posterior_of(designs[degree], found.y, prior_sd, noise_sd)
        on_grid = linear.design(grid, degree=degree)
        mean, sd = linear.predict(exact, on_grid)
        plots.points(fit, x, found.y, label="data")
        fit.plot(grid, on_grid @ found.best_weights[degree], color=_MAP, lw=3.5, label="best fit")
        fit.plot(grid, mean, color=plots.POSTERIOR, label="posterior (95% band) and evidence")
        sd_band(fit, grid, mean, sd, 1.96)
        low = -reach(-1.1 * found.log_evidence.max(), 75)
        scores.set_ylim(low, 25)
        plots.band(scores, [degree - 0.4, degree + 0.4], low, 25, color=plots.MUTED, alpha=0.2)
        for values, colour in [
            (found.best_log_likelihood, _MAP),
            (found.log_evidence, plots.POSTERIOR),
        ]:
            scores.plot(DEGREES, values, color=colour)
            plots.points(scores, DEGREES, values, color=colour, markersize=7)
        best = found.log_evidence.argmax()
        return (
            f"Log evidence {found.log_evidence[degree]:.1f} at degree {degree}.  "
            f"The highest is {found.log_evidence[best]:.1f}, at degree {best}"
        )

    controls: list[Control] = [
        Slider("degree", "Polynomial degree", 0, 9, 9, integer=True),
        Slider("prior_sd", "Prior sd", 0.03, 100, 1, log=True),
        Slider("noise_sd", "Noise sd (assumed)", 0.1, 3, TRUE_NOISE_SD, log=True),
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2)


SLOPES, BIASES = (-10.0, 4.0), (-6.0, 3.0)
TEMPERATURES = np.arange(31, 86, 2)  # in °F; the first is that of Challenger's launch


class RiskForecast(NamedTuple):
    """Posterior mass (bias, slope), its peak, and the chance of damage at `TEMPERATURES`."""

    mass: NDArray
    peak: NDArray
    log_evidence: float
    mean: NDArray
    low: NDArray
    high: NDArray


def _launch_design(temperature: NDArray) -> NDArray:
    return linear.design((temperature - 70) / 10)


def oring_grid() -> Explorer:
    """Logistic regression on 23 shuttle launches, with the integral done as a sum over a grid."""
    data = datasets.load("orings")

    @cache
    def tables(cells: int) -> tuple[NDArray, ...]:
        """What the prior does not change: each cell's weights, likelihood and sorted risks."""
        centres = [np.linspace(*ends, 2 * cells + 1)[1::2] for ends in (SLOPES, BIASES)]
        weights = np.stack(np.meshgrid(*centres), axis=-1).reshape(-1, 2)
        outputs = weights @ _launch_design(data.x).T
        log_likelihood = Bernoulli().log_prob(outputs[..., None], data.y).sum(axis=1)
        risk = special.expit(_launch_design(TEMPERATURES) @ weights.T)
        return weights, log_likelihood, risk, risk.argsort(axis=1)

    def compute(prior_sd: float, cells: int) -> RiskForecast:
        weights, log_likelihood, risk, order = tables(cells)
        joint = np.exp(log_likelihood + linear.isotropic(2, sd=prior_sd).log_prob(weights))
        area = np.ptp(SLOPES) * np.ptp(BIASES) / cells**2
        mass, rows = joint / joint.sum(), np.arange(len(risk))
        below = mass[order].cumsum(axis=1)
        low, high = (risk[rows, order[rows, (below < p).sum(axis=1)]] for p in (0.025, 0.975))
        peak, log_evidence = weights[mass.argmax()], np.log(joint.sum() * area)
        return RiskForecast(mass.reshape(cells, cells), peak, log_evidence, risk @ mass, low, high)

    def setup(axes: list[Axes]) -> None:
        weights, risk = axes
        weights.set(xlim=SLOPES, ylim=BIASES, xlabel="slope (log odds per 10 °F)")
        weights.set(ylabel="bias (log odds at 70 °F)", title="The posterior, cell by cell")
        weights.set_xticks(range(-10, 5, 2))
        weights.spines[:].set_zorder(4)
        weights.axvline(0, color=plots.MUTED, linewidth=1, linestyle=":", zorder=4)
        # Launches at one temperature are stacked outwards, so that each can be seen.
        rows = list(zip(data.x[:, 0], data.y, strict=True))
        repeats = np.array([rows[:n].count(row) for n, row in enumerate(rows)])
        plots.points(risk, data.x, data.y + (2 * data.y - 1) * 0.035 * repeats, label="launches")
        risk.axvline(31, color=plots.MUTED, linewidth=1, linestyle=":")
        risk.text(31.7, 1.06, "Challenger", size=12, color="#555555")
        risk.set(xlim=(29, 85), ylim=(-0.11, 1.13), xlabel="temperature (°F)")
        risk.set(ylabel="probability of damage", title="The prediction")

    def draw(axes: list[Axes], forecast: RiskForecast, prior_sd: float) -> str:
        weights, risk = axes
        mass, peak, log_evidence, mean, low, high = forecast
        # As colours and not numbers, which matplotlib would map again at every pixel.
        colours = BLUES(mass / mass.max(), bytes=True)
        weights.imshow(colours, origin="lower", extent=(*SLOPES, *BIASES), aspect="auto")
        prior_ellipse(weights, prior_sd, lw=3.5, label="prior (95%)")
        plots.points(weights, *peak, color=_MAP, marker="*", ms=14, mew=0)
        plug_in = special.expit(_launch_design(TEMPERATURES) @ peak)
        risk.plot(TEMPERATURES, plug_in, "--", color=_MAP, label="MAP (best cell)", zorder=3)
        risk.plot(TEMPERATURES, mean, color=plots.POSTERIOR, label="posterior mean and 95% band")
        plots.band(risk, TEMPERATURES, low, high)
        return (
            f"Chance of no damage at 31 °F: MAP {_one_in(1 - plug_in[0])}, posterior "
            f"{_one_in(1 - mean[0])}.  Log evidence {log_evidence:.2f}"
        )

    controls: list[Control] = [
        Slider("prior_sd", "Prior sd", 0.2, 20, 2, log=True),
        Choice("cells", "Cells along each axis", [5, 10, 20, 100], 100),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2, width_ratios=(1, 1.3))


def _one_in(chance: float) -> str:
    return f"{chance:.0%}" if chance > 0.1 else f"1 in {float(f'{1 / chance:.2g}'):,.0f}"
