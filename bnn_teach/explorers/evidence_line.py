"""What the explorers of lectures 07 and 08 share: twenty points on a line, and its evidence."""

from collections.abc import Callable
from dataclasses import dataclass

import autograd.numpy as np
from autograd import grad
from contourpy import contour_generator
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bnn_teach import linear, plots
from bnn_teach.gaussian import normal_log_density
from bnn_teach.snis import PER_POINT

POINTS = 20
# Two decades each way, so on square axes a gradient crosses the contours at right angles.
PRIOR_SDS = np.geomspace(0.1, 10, 61)
NOISE_SDS = np.geomspace(0.03, 3, 61)
_NATS_BELOW_PEAK = (0.5, 2, 5, 12, 30, 80, 250)


def line_data(points: int = POINTS) -> tuple[NDArray, NDArray]:
    """The first `points` of the data that both lectures make."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, POINTS)
    y = 1.5 * x - 1 + 0.3 * rng.standard_normal(POINTS)
    return x[:points], y[:points]


@dataclass(frozen=True)
class Surface:
    """One of `linear`'s three objectives, as a function of the prior's and the noise's sd."""

    objective: Callable[..., NDArray]
    design: NDArray
    y: NDArray

    @classmethod
    def of(cls, x: NDArray, y: NDArray, estimator: str = "score") -> "Surface":
        """The objective that an estimator climbs; by default, the evidence."""
        others = dict.fromkeys(PER_POINT, linear.pointwise_objective)
        others["lrt_shared"] = linear.shared_objective
        return cls(others.get(estimator, linear.log_evidence), linear.design(x), y)

    def grid(self, prior_sds: NDArray = PRIOR_SDS, noise_sds: NDArray = NOISE_SDS) -> NDArray:
        """The objective, with a row for each noise sd and a column for each prior sd.

        Each objective is log N(y | 0, prior_sd^2 K + noise_sd^2 I). Along K's eigenvectors the
        targets are independent, so a whole grid costs little more than one point.
        """
        gram = self.design @ self.design.T
        if self.objective is linear.pointwise_objective:
            gram = np.diag(np.diag(gram))
        elif self.objective is linear.shared_objective:
            gram = np.sqrt(np.outer(np.diag(gram), np.diag(gram)))
        values, vectors = np.linalg.eigh(gram)
        variances = prior_sds[:, None] ** 2 * np.maximum(values, 0) + noise_sds[:, None, None] ** 2
        return np.sum(normal_log_density(self.y @ vectors, 0, np.log(variances)), axis=-1)

    def gradient(self, prior_sd: float, noise_sd: float) -> NDArray:
        """With respect to the two log variances, (2,)."""

        def at(log_variances: NDArray) -> NDArray:
            prior_sd, noise_sd = np.exp(0.5 * log_variances)
            prior = linear.isotropic(self.design.shape[1], sd=prior_sd)
            return self.objective(self.design, self.y, prior=prior, noise_sd=noise_sd)

        return grad(at)(2 * np.log(np.array([prior_sd, noise_sd])))


@dataclass(frozen=True)
class Relief:
    """A surface, ready to draw: its `peak` (prior sd, noise sd), and contours in log10 units."""

    peak: tuple[float, float]
    contours: NDArray

    @classmethod
    def of(cls, grid: NDArray) -> "Relief":
        row, column = np.unravel_index(grid.argmax(), grid.shape)
        # On this scale the contours are nearly evenly spaced, so they interpolate smoothly.
        depth = np.log1p(grid.max() - grid)
        tracer = contour_generator(np.log10(PRIOR_SDS), np.log10(NOISE_SDS), depth)
        pieces = [piece for nats in _NATS_BELOW_PEAK for piece in tracer.lines(np.log1p(nats))]
        gap = np.full((1, 2), np.nan)  # lifts the pen, so that one line draws every contour
        path = np.concatenate([part for piece in pieces for part in (np.asarray(piece), gap)])
        return cls((float(PRIOR_SDS[column]), float(NOISE_SDS[row])), path)

    def draw(self, ax: Axes) -> None:
        ax.plot(*self.contours.T, color="#bbbbbb", linewidth=1)
        ax.plot(*np.log10(self.peak), "*", color=plots.TRUTH, ms=15, clip_on=False, label="peak")


def surface_axes(ax: Axes) -> None:
    ax.set(xlim=np.log10(PRIOR_SDS[[0, -1]]), ylim=np.log10(NOISE_SDS[[0, -1]]))
    ax.set(xlabel="prior sd", ylabel="noise sd", aspect="equal")
    for axis, ticks in ((ax.xaxis, (0.1, 0.3, 1, 3, 10)), (ax.yaxis, (0.03, 0.1, 0.3, 1, 3))):
        axis.set_ticks(np.log10(ticks), [f"{tick:g}" for tick in ticks])
