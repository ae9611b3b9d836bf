"""The explorers of lecture 05: reparameterisation against REINFORCE."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from scipy import special

from bnn_teach import BNN, Gaussian, MeanField, fit_vi, gaussian, linear, plots
from bnn_teach._fits.states import states_of
from bnn_teach.explorers import formulas
from bnn_teach.explorers.drawing import reach, scale_sliders
from bnn_teach.explorers.frame import Choice, Control, Explorer, Resample, Slider, Toggle
from bnn_teach.gaussian import normal_log_density

NAMES = {
    "reinforce": "REINFORCE",
    "reinforce_baseline": "REINFORCE with a baseline",
    "reparam": "reparameterised",
}
Q_SD = 0.5  # the clouds are drawn at q = N(0, Q_SD**2 I), and every observation is TARGET
TARGET = 2.0
ESTIMATES, MOST_SAMPLES, MOST_WEIGHTS = 150, 100, 1000
RACE_STEPS, RACE_POINTS = 300, 100
_KL = Choice("kl_term", "KL term", {"sampled": "sampled", "closed form": "exact"})
_REACH = np.array([12, 5])  # of the clouds' axes


class Clouds(NamedTuple):
    """By estimator: estimates (ESTIMATES, 2), and the exact variance of the first column.

    The columns are the derivatives by the first weight's mean and log variance. `variances` has
    one for each of `dimensions`, the last of which is the slider's.
    """

    exact: NDArray
    estimates: dict[str, NDArray]
    dimensions: NDArray
    variances: dict[str, NDArray]


class Race(NamedTuple):
    """By estimator, a row for each checkpoint: step, nats below the best q, two means of q."""

    best: NDArray
    tracks: dict[str, NDArray]


class StepEstimates(NamedTuple):
    """E_q u at every mean, its slope at q's mean, and each estimator's one-sample estimates."""

    smoothed: NDArray
    exact: float
    estimates: dict[str, NDArray]
    verdict: formulas.Verdict


def gradient_clouds() -> Explorer:
    """Many estimates of one gradient, for D weights that are each observed once."""

    def setup(axes: list[Axes]) -> None:
        axes[0].set(xlim=(-_REACH[0], _REACH[0]), ylim=(-_REACH[1], _REACH[1]))
        axes[0].set(xlabel="derivative by the mean", ylabel="derivative by the log variance")
        axes[0].set_title(f"{ESTIMATES} estimates, for one weight")
        axes[1].set(xscale="log", yscale="log", xlim=(0.85, 1200), ylim=(1e-5, 1e9))
        axes[1].set(xlabel="number of weights, D", ylabel="variance")
        axes[1].set_title("Variance of the derivative by the mean")
        axes[1].minorticks_off()

    def draw(axes: list[Axes], found: Clouds, baseline: bool) -> str:
        for name, variances in found.variances.items():
            colour = plots.COLOURS[name]
            axes[1].plot(found.dimensions[:-1], variances[:-1], color=colour, label=NAMES[name])
            plots.points(axes[1], found.dimensions[-1], variances[-1], color=colour, markersize=9)
        rival = "reinforce_baseline" if baseline else "reinforce"
        for name in (rival, "reparam"):
            cloud = found.estimates[name]
            plots.points(axes[0], *cloud.T, color=plots.COLOURS[name], markersize=5, alpha=0.7)
        # Long thin lines, under the dots: a cloud can be smaller than any marker.
        (x, y), (wide, high) = found.exact, _REACH
        cross = np.array([[-wide, y], [wide, y], [np.nan, np.nan], [x, -high], [x, high]])
        axes[0].plot(*cross.T, color=plots.DATA, linewidth=1, label="exact, where they cross")
        outside = np.mean((np.abs(found.estimates[rival]) > _REACH).any(axis=1))
        ratio = found.variances[rival][-1] / found.variances["reparam"][-1]
        note = f";  {outside:.0%} fall outside the panel" if outside else ""
        return f"{NAMES[rival]}: {float(f'{ratio:.2g}'):,.10g} times the variance{note}"

    controls: list[Control] = [
        Slider("samples", "Samples, S", 2, MOST_SAMPLES, 4, log=True, integer=True),
        Slider("dimension", "Number of weights, D", 1, MOST_WEIGHTS, 1, log=True, integer=True),
        Toggle("baseline", "Baseline"),
        _KL,
        *scale_sliders((0.5, 5, 1), (0.5, 3, 1)),
        Resample(),
    ]
    return Explorer(_clouds, draw, controls, setup=setup, panels=2)


def _clouds(
    samples: int, dimension: int, kl_term: str, prior_sd: float, noise_sd: float, seed: int
) -> Clouds:
    """The three estimators of `elbo`, written out for the first of D weights.

    Each weight adds a + b eps + c eps**2 to what is sampled, so the other D - 1 weights matter
    only through the sums of their eps and eps**2, and D = 1,000 costs no more than D = 1.
    """
    eps, own, prior = np.array([-1.0, 0.0, 1.0]), 2 * np.log(Q_SD), 2 * np.log(prior_sd)
    term = normal_log_density(TARGET, Q_SD * eps, 2 * np.log(noise_sd))
    sampled = kl_term == "sampled"
    if sampled:
        term += normal_log_density(Q_SD * eps, 0, prior) - normal_log_density(Q_SD * eps, 0, own)
    a, b, c = term[1], (term[2] - term[0]) / 2, (term[2] + term[0]) / 2 - term[1]
    kl_slope = np.array([0, 0.5 * (Q_SD**2 / prior_sd**2 - 1)])
    exact = np.array([TARGET, -0.5 * Q_SD**2]) / noise_sd**2 - kl_slope

    first, along, rest = (noise[:, :samples].T for noise in _noise(seed, dimension))
    others = (dimension - 1) * a + b * np.sqrt(dimension - 1) * along
    others += c * ((dimension > 1) * along**2 + rest)
    reward, w = a + b * first + c * first**2 + others, Q_SD * first
    baseline = (reward.sum(axis=0) - reward) / (samples - 1)
    score = np.array([first / Q_SD, (first**2 - 1) / 2])
    slope = (TARGET - w) / noise_sd**2 - sampled * w / prior_sd**2
    # A sampled KL term has log q in it, whose own derivative gives each `sampled` below.
    by_sample = {
        "reinforce": (reward - sampled) * score,
        "reinforce_baseline": (reward - baseline) * score,
        "reparam": np.array([slope, (slope * w + sampled) / 2]),
    }
    closed_form = 0 if sampled else kl_slope
    estimates = {name: each.mean(axis=1).T - closed_form for name, each in by_sample.items()}

    # From the Gaussian's moments: E eps**2, eps**4 and eps**6 are 1, 3 and 15.
    dimensions = np.append(np.geomspace(1, MOST_WEIGHTS, 40), dimension)
    level, spread = dimensions * (a + c) - sampled, dimensions * (b**2 + 2 * c**2)
    variances = {
        "reinforce": (level + 2 * c) ** 2 + spread + b**2 + 4 * c**2,
        "reinforce_baseline": spread + b**2 + 8 * c**2 + (spread + b**2) / (samples - 1),
        "reparam": np.full_like(spread, (2 * c - sampled) ** 2),
    }
    variances = {name: value / (samples * Q_SD**2) for name, value in variances.items()}
    return Clouds(exact, estimates, dimensions, variances)


@lru_cache(maxsize=4)
def _noise(seed: int, dimension: int) -> tuple[NDArray, NDArray, NDArray]:
    """The first weight's eps; the others' eps along (1, ..., 1); and their remaining squares."""
    rng, shape = np.random.default_rng(seed), (ESTIMATES, MOST_SAMPLES)
    first, along = rng.standard_normal((2, *shape))
    return first, along, 2 * rng.standard_gamma(max(dimension - 2, 0) / 2, shape)


def gradient_race() -> Explorer:
    """The three estimators climb the same ELBO, with equal numbers of samples and steps."""

    def setup(axes: list[Axes]) -> None:
        axes[0].set(xlim=(0, RACE_STEPS), yscale="log", ylim=(1e-4, 1e6), xlabel="step")
        axes[0].set(ylabel="nats below the best q", title="ELBO shortfall")
        axes[0].minorticks_off()
        axes[1].set(xlim=(-2, 4), ylim=(-3, 3), xlabel="mean of weight 1")
        axes[1].set(ylabel="mean of weight 2", title="The path of q")

    def draw(axes: list[Axes], race: Race) -> str:
        for name, track in race.tracks.items():
            colour = plots.COLOURS[name]
            axes[0].plot(*track[:, :2].T, color=colour, label=NAMES[name])
            axes[1].plot(*track[:, 2:].T, color=colour, linewidth=1.6)
            plots.points(axes[1], *track[-1, 2:], color=colour, markersize=9)
        plots.points(axes[1], *track[0, 2:], color=plots.MUTED, marker="s", label="start")
        plots.points(axes[1], *race.best, marker="+", markersize=18, label="best q")
        left = (race.tracks[name][-1, 1] for name in NAMES)
        plain, baseline, reparam = (f"{nats:.2f}" if nats < 10 else f"{nats:,.0f}" for nats in left)
        return f"shortfall:  REINFORCE {plain};  baseline {baseline};  reparameterised {reparam}"

    controls: list[Control] = [
        Slider("samples", "Samples, S", 2, MOST_SAMPLES, 4, log=True, integer=True),
        Slider("dimension", "Number of weights, D", 2, 80, 5, log=True, integer=True),
        Slider("learning_rate", "Learning rate", 0.01, 0.3, 0.1, log=True),
        _KL,
        *scale_sliders((0.1, 5, 1), (0.2, 3, 0.5)),
        Resample(),
    ]
    return Explorer(_race, draw, controls, setup=setup, panels=2, width_ratios=(3, 2))


def _race(
    samples: int,
    dimension: int,
    learning_rate: float,
    kl_term: str,
    prior_sd: float,
    noise_sd: float,
    seed: int,
) -> Iterator[Any]:
    rng = np.random.default_rng(0)
    noise, x = rng.standard_normal(RACE_POINTS), rng.standard_normal((dimension - 1, RACE_POINTS)).T
    design = linear.design(x)
    y = design[:, :2] @ [1.0, -1.0] + 0.5 * noise
    # The slider is each weight's own sd, so undo the network's division by the fan-in.
    scale = prior_sd * np.sqrt(dimension - 1)
    model = BNN((dimension - 1, 1), likelihood=Gaussian(noise_sd), prior_sd=scale)
    exact = linear.posterior(design, y, prior=linear.prior_of(model), noise_sd=noise_sd)
    precision = np.linalg.inv(exact.covariance)
    best = MeanField(np.zeros(dimension), -np.log(np.diag(precision)))

    def checkpoint(state: Any, step: int) -> list[float]:
        (q,) = state.fit().posterior
        miss = q.mean[:, 0] - exact.mean
        shortfall = 0.5 * miss @ precision @ miss + gaussian.kl(
            MeanField(best.mean, q.log_variance[:, 0]), best
        )
        return [step, shortfall, *q.mean[:2, 0]]

    def standings(count: int) -> Race:
        return Race(exact.mean[:2], {name: np.array(rows[name][:count]) for name in NAMES})

    start = partial(states_of(fit_vi), model, x, y, steps=RACE_STEPS, samples=samples, seed=seed)
    start = partial(start, learning_rate=learning_rate, kl=kl_term, kl_warmup=0, warn=False)
    start = partial(start, fast=True)
    runs = [
        start(estimator="reinforce", baseline=False),
        start(estimator="reinforce", baseline=True),
        start(estimator="reparam"),
    ]
    unmoved = checkpoint(next(start(learning_rate=1e-12)), 0)
    rows = {name: [unmoved] for name in NAMES}
    for step in range(1, RACE_STEPS + 1):
        for name, run in zip(NAMES, runs, strict=True):
            # A run that has wandered far off is refused at its end; its track shows as much.
            with suppress(FloatingPointError, StopIteration):
                state = next(run)
                if step == 1 or step % 5 == 0:
                    rows[name].append(checkpoint(state, step))
        yield partial(standings, len(rows["reparam"]))


def step_gradient(formula: formulas.Formula | None = None) -> Explorer:
    """Sharpen a smooth ramp into a step, and see which estimator still finds the gradient.

    `formula(u, mean, sd, noise)` may give REINFORCE's estimate from each sample.
    """
    w, counts = np.linspace(-3, 3, 241), np.unique(np.geomspace(1, 10_000, 200).astype(int))

    def ramp(w: NDArray, width: float) -> NDArray:
        return special.ndtr(w / width) if width else 1.0 * (w > 0)

    def bell(w: Any, sd: float) -> Any:
        return np.exp(normal_log_density(w, 0, 2 * np.log(sd)))

    def right(u: formulas.Formula, mean: float, sd: float, noise: NDArray) -> NDArray:
        return u(mean + sd * noise) * noise / sd

    def trial(numbers: formulas.Numbers) -> tuple[Any, ...]:
        mean, sd, shift = numbers(3)
        return lambda w: 2 * np.sin(w + shift), mean, abs(sd), numbers(7)

    one_sample = formulas.Editable(formula, right, trial, "estimate from each sample")

    def compute(width: float, mean: float, sd: float, seed: int) -> StepEstimates:
        noise = np.random.default_rng(seed).standard_normal(counts[-1])
        reinforce, _, verdict = one_sample(partial(ramp, width=width), mean, sd, noise)
        reparam = bell(mean + sd * noise, width) if width else np.zeros_like(noise)
        estimates = {"reinforce": reinforce, "reparam": reparam}
        # The ramp is a step blurred by a Gaussian; q blurs it again, and the variances add.
        blur = float(np.hypot(width, sd))
        return StepEstimates(ramp(w, blur), bell(mean, blur), estimates, verdict)

    def setup(axes: list[Axes]) -> None:
        axes[0].set(xlim=(-3, 3), ylim=(-0.03, 1.05), xlabel="w, or the mean of q", ylabel="value")
        axes[0].set_title("The function and its expectation")
        axes[1].set(xscale="log", xlim=(1, counts[-1]), xlabel="samples, S")
        axes[1].set(ylabel="derivative by the mean", title="The average of S estimates")

    def draw(axes: list[Axes], found: StepEstimates, width: float, mean: float, sd: float) -> str:
        plots.band(axes[0], w, 0, bell(w - mean, sd), color=plots.MUTED, label="q")
        axes[0].plot(w, ramp(w, width), color=plots.DATA, label="u(w)")
        axes[0].plot(w, found.smoothed, "--", color=plots.TRUTH, label="exact E[u], and its slope")
        plots.points(axes[0], mean, np.interp(mean, w, found.smoothed), color=plots.TRUTH, ms=10)
        for name, estimates in found.estimates.items():
            running = np.cumsum(estimates)[counts - 1] / counts
            axes[1].plot(counts, running, color=plots.COLOURS[name], label=NAMES[name])
        axes[1].plot(counts[[0, -1]], 2 * [found.exact], "--", color=plots.TRUTH)
        end = 1.25 * found.estimates["reinforce"].mean()
        axes[1].set_ylim(-reach(0.25 - end, 0.3), reach(0.9 * end, 1.2))  # clear of the verdict
        found.verdict.write(axes[1], " sample by sample.\nIs its average right?")
        parts = (
            f"{NAMES[n]} {e.mean():.2f} (sd {e.std():.2f})" for n, e in found.estimates.items()
        )
        return f"exact {found.exact:.2f};  " + ";  ".join(parts)

    controls: list[Control] = [
        Slider("width", "Width of the ramp", 0, 1, 0.5, step=0.01),
        Slider("mean", "Mean of q", -2, 2, -0.5, step=0.1),
        Slider("sd", "Sd of q", 0.4, 2, 1, log=True),
        Resample(),
    ]
    return Explorer(compute, draw, controls, setup=setup, panels=2)
