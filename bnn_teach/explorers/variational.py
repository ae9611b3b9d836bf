"""The explorers of lecture 04: the KL divergence, the ELBO's gap, and what mean-field costs."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bnn_teach import linear, plots
from bnn_teach._fits.formulas import formula_error
from bnn_teach.explorers import formulas
from bnn_teach.explorers.drawing import prior_ellipse, reach, scale_sliders, sd_band, sd_edges
from bnn_teach.explorers.frame import Explorer, Slider
from bnn_teach.gaussian import normal_log_density

# The six made-up points that the lecture also types in.
X = np.array([0.0, 0.4, 0.8, 1.2, 1.6, 2.0])
Y = np.array([0.1, 1.2, 0.7, 1.9, 1.6, 2.6])
HUMP_SD = 0.5
_LOWEST_ELBO = -30
_MODEL_CONTROLS = scale_sliders((0.2, 5, 1), (0.2, 2, 0.5))


class Divergences(NamedTuple):
    """The two densities on a grid, and each KL at every mean of q; the last mean is q's own."""

    p: NDArray
    q: NDArray
    q_to_p: NDArray
    p_to_q: NDArray


class Approximation(NamedTuple):
    """A q beside the exact answers for a straight line through (x, y)."""

    x: NDArray
    y: NDArray
    q: linear.Normal
    exact: linear.Normal
    elbo: float
    gap: float  # KL(q || exact)
    verdict: formulas.Verdict = formulas.Verdict.NO_FORMULA


def kl_two_ways() -> Explorer:
    """Move a Gaussian q over a p with two modes, and watch KL(q || p) and KL(p || q)."""
    w, means = np.linspace(-6, 6, 401), np.linspace(-4, 4, 81)
    noise = np.linspace(-6, 6, 241)
    mass = np.exp(-0.5 * noise**2) / np.exp(-0.5 * noise**2).sum()

    def compute(mean: float, sd: float, distance: float) -> Divergences:
        def log_p(w: NDArray) -> NDArray:
            humps = (normal_log_density(w, s * distance / 2, 2 * np.log(HUMP_SD)) for s in (-1, 1))
            return np.logaddexp(*humps) - np.log(2)

        centres, log_variance = np.append(means, mean)[:, None], 2 * np.log(sd)
        under_q = centres + sd * noise
        q_to_p = (normal_log_density(under_q, centres, log_variance) - log_p(under_q)) @ mass
        p, log_q = np.exp(log_p(w)), normal_log_density(w, centres, log_variance)
        p_to_q = (log_p(w) - log_q) @ p * (w[1] - w[0])
        return Divergences(p, np.exp(log_q[-1]), np.maximum(q_to_p, 0), np.maximum(p_to_q, 0))

    def setup(axes: list[Axes]) -> None:
        axes[0].set(xlim=(-6, 6), ylim=(0, 1.05), xlabel="w", ylabel="density")
        axes[0].set_title("The target and its approximation")
        axes[1].set(xlim=(-4.3, 4.3), xlabel="mean of q", ylabel="divergence (nats)")
        axes[1].set_yscale("asinh", linear_width=0.5)
        axes[1].minorticks_off()
        axes[1].set_yticks([0, 0.5, 1, 3, 10, 30, 100], ["0", "0.5", "1", "3", "10", "30", "100"])
        axes[1].set(ylim=(-0.05, 250), title="Every mean, at this sd of q")

    def draw(axes: list[Axes], found: Divergences, mean: float) -> str:
        plots.band(axes[0], w, 0, found.p, label="p")
        axes[0].plot(w, found.p, color=plots.POSTERIOR)
        axes[0].plot(w, found.q, color=plots.APPROXIMATION, label="q")
        for values, label, colour, line in [
            (found.q_to_p, "KL(q ‖ p)", plots.DATA, "-"),
            (found.p_to_q, "KL(p ‖ q)", plots.ACCENT, "--"),
        ]:
            axes[1].plot(means, values[:-1], line, color=colour, label=label)
            plots.points(axes[1], mean, values[-1], color=colour, markersize=10)
        return f"KL(q ‖ p) = {found.q_to_p[-1]:.2f} nats;  KL(p ‖ q) = {found.p_to_q[-1]:.2f} nats"

    controls = [
        Slider("mean", "Mean of q", -4, 4, 0.8, step=0.1),
        Slider("sd", "Sd of q", 0.4, 3, 1, log=True),
        Slider("distance", "Distance between modes", 0, 6, 4, step=0.1),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2)


def elbo_by_hand() -> Explorer:
    """Adjust q by hand until the ELBO equals the log evidence."""
    grid = np.linspace(-1, 3, 41)

    def compute(
        slope: float,
        bias: float,
        slope_sd: float,
        bias_sd: float,
        correlation: float,
        prior_sd: float,
        noise_sd: float,
    ) -> Approximation:
        sds = np.array([slope_sd, bias_sd])
        covariance = np.outer(sds, sds) * np.array([[1, correlation], [correlation, 1]])
        q = linear.Normal(np.array([slope, bias]), covariance)
        return _approximate(X, Y, prior_sd, noise_sd, q)

    def setup(axes: list[Axes]) -> None:
        _label(axes, weights=(-1.5, 2.8), x=(-1, 3), y=(-2.5, 5))
        axes[2].set(xlim=(0, 1), ylim=(_LOWEST_ELBO, 0), xticks=[], ylabel="nats", title="Bound")

    def draw(axes: list[Axes], found: Approximation, prior_sd: float) -> str:
        prior_ellipse(axes[0], prior_sd, ls="--", label="prior")
        _compare(axes, found, grid, "q")
        plots.points(axes[0], *found.q.mean, color=plots.APPROXIMATION)
        top, log_evidence = max(found.elbo, _LOWEST_ELBO), found.elbo + found.gap
        plots.band(axes[2], [0.2, 0.8], _LOWEST_ELBO, top, color=plots.APPROXIMATION, alpha=0.8)
        axes[2].plot([0, 1], 2 * [log_evidence], color=plots.POSTERIOR)
        axes[2].text(0.5, log_evidence + 0.6, "log evidence", ha="center", size=11)
        if found.elbo > _LOWEST_ELBO + 4:
            axes[2].text(0.5, _LOWEST_ELBO + 1, "ELBO", ha="center", color="white", weight="bold")
        else:
            axes[2].text(0.5, top + 1, "ELBO ↓", ha="center", color=plots.APPROXIMATION)
        return (
            f"ELBO {found.elbo:.2f}  +  KL(q ‖ posterior) {found.gap:.2f}"
            f"  =  log evidence {log_evidence:.2f}"
        )

    controls = [
        Slider("slope", "q: mean slope", -1, 2.5, 0, step=0.05, handle="x"),
        Slider("bias", "q: mean bias", -1, 2.5, 1.5, step=0.05, handle="y"),
        Slider("slope_sd", "q: sd of slope", 0.03, 1, 0.4, log=True),
        Slider("bias_sd", "q: sd of bias", 0.03, 1, 0.4, log=True),
        Slider("correlation", "q: correlation", -0.95, 0.95, 0, step=0.05),
        *_MODEL_CONTROLS,
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=3, width_ratios=(3, 3, 1.3))


def mean_field_gap(formula: formulas.Formula | None = None) -> Explorer:
    """Slide the data away from x = 0: the weights correlate, and mean-field's gap grows.

    `formula(covariance)` may give q's two variances, from the posterior's covariance.
    """
    grid = np.linspace(-5, 5, 101)

    def right(covariance: NDArray) -> NDArray:
        return linear.best_mean_field(linear.Normal(np.zeros(2), covariance)).sd ** 2

    def trial(numbers: formulas.Numbers) -> tuple[NDArray]:
        root = numbers(2, 3)
        return (root @ root.T,)

    best_variances = formulas.Editable(formula, right, trial, "variances")

    def compute(centre: float, prior_sd: float, noise_sd: float) -> Approximation:
        # The same scatter about a gentler line, along which the points slide and stay in view.
        x = X - X.mean() + centre
        best = _approximate(x, 0.3 * x + (Y - X - 0.35), prior_sd, noise_sd)
        if formula is None:
            return best
        variances, _, verdict = best_variances(best.exact.covariance)
        if variances.min() <= 0:
            raise formula_error(formula, f"must return positive variances, not {variances}.")
        q = linear.Normal(best.exact.mean, np.diag(variances))
        return _approximate(x, best.y, prior_sd, noise_sd, q)._replace(verdict=verdict)

    def setup(axes: list[Axes]) -> None:
        _label(axes, weights=(-2, 2), x=(-5, 5), y=(-4, 4))
        correlations = np.sin(np.linspace(-1.55, 1.55, 200))
        axes[2].plot(correlations, -0.5 * np.log1p(-(correlations**2)), color=plots.MUTED)
        axes[2].set(xlim=(-1.1, 1.1), xlabel="correlation", ylabel="nats")
        axes[2].set_title("The gap")

    def draw(axes: list[Axes], found: Approximation) -> str:
        limit, top = reach(np.abs(found.q.mean) + 2 * found.q.sd, 2), reach(1.05 * found.gap, 1.8)
        axes[0].set(xlim=(-limit, limit), ylim=(-limit, limit))
        axes[2].set_ylim(-0.04 * top, top)
        differs = found.verdict is formulas.Verdict.DIFFERS
        _compare(axes, found, grid, "your mean-field q" if differs else "best mean-field q")
        if differs:
            best = linear.best_mean_field(found.exact)
            plots.ellipse(
                axes[0], best.mean, best.covariance, color=plots.DATA, ls="--", label="package"
            )
        found.verdict.write(axes[1])
        correlation = round(found.exact.covariance[0, 1] / found.exact.sd.prod(), 9) + 0.0
        plots.points(axes[2], correlation, found.gap, color=plots.APPROXIMATION, ms=11)
        return (
            f"correlation {correlation:.2f};  gap {found.gap:.2f} nats;  "
            f"sd of the slope: exact {found.exact.sd[0]:.2f}, mean-field {found.q.sd[0]:.2f}"
        )

    controls = [Slider("centre", "Centre of the inputs", -3, 3, 1, step=0.1), *_MODEL_CONTROLS]
    return Explorer(compute, draw, controls, setup=setup, panels=3, width_ratios=(3, 3.4, 1.8))


def _approximate(
    x: NDArray, y: NDArray, prior_sd: float, noise_sd: float, q: linear.Normal | None = None
) -> Approximation:
    """Score `q`, which by default is the best mean-field one."""
    design, prior = linear.design(x), linear.isotropic(2, sd=prior_sd)
    exact = linear.posterior(design, y, prior=prior, noise_sd=noise_sd)
    q = q or linear.best_mean_field(exact)
    elbo = linear.elbo(q, design, y, prior=prior, noise_sd=noise_sd)
    # Where the bound is tight, rounding could otherwise print as -0.00.
    return Approximation(x, y, q, exact, elbo, max(linear.kl(q, exact), 0.0))


def _label(
    axes: list[Axes], weights: tuple[float, float], x: tuple[float, float], y: tuple[float, float]
) -> None:
    axes[0].set(xlim=weights, ylim=weights, xlabel="slope", ylabel="bias")
    axes[0].set_title("Weights (95% regions)")
    axes[1].set(xlim=x, ylim=y, xlabel="x", ylabel="y", title="Lines (mean ± 2 sd)")


def _compare(axes: list[Axes], found: Approximation, grid: NDArray, name: str) -> None:
    """The posterior shaded and q in outline, over the weights and over the lines."""
    exact, q, design = found.exact, found.q, linear.design(grid)
    plots.ellipse(axes[0], exact.mean, exact.covariance, fill=True, alpha=0.35, label="posterior")
    plots.ellipse(axes[0], q.mean, q.covariance, color=plots.APPROXIMATION, label=name)
    sd_band(axes[1], grid, *linear.predict(exact, design), alpha=0.35)
    sd_edges(axes[1], grid, *linear.predict(q, design), color=plots.APPROXIMATION, linewidth=2.2)
    plots.points(axes[1], found.x, found.y, label="data")
