"""What the explorers of several lectures work out, draw or offer in the same way."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike, NDArray

from bnn_teach import linear, plots
from bnn_teach.explorers.frame import Slider

BLUES = LinearSegmentedColormap.from_list("posterior", ["white", plots.POSTERIOR])


def posterior_of(design: NDArray, y: NDArray, prior_sd: float, noise_sd: float) -> linear.Normal:
    """A linear model's posterior, under the prior N(0, prior_sd**2 I)."""
    prior = linear.isotropic(design.shape[1], sd=prior_sd)
    return linear.posterior(design, y, prior=prior, noise_sd=noise_sd)


def prior_ellipse(ax: Axes, prior_sd: float, **style: Any) -> None:
    plots.ellipse(ax, (0, 0), prior_sd**2 * np.eye(2), color=plots.PRIOR, **style)


def sd_band(
    ax: Axes, x: NDArray, mean: NDArray, sd: ArrayLike, sds: float = 2, **style: Any
) -> None:
    """Shade the mean ± so many sds. 1.96 of them hold 95% of a Gaussian."""
    plots.band(ax, x, mean - np.multiply(sds, sd), mean + np.multiply(sds, sd), **style)


def sd_edges(ax: Axes, x: NDArray, mean: NDArray, sd: NDArray, **style: Any) -> None:
    """The mean ± 2 sd as two curves, to lie over another band."""
    plots.functions(ax, x, [mean - 2 * sd, mean + 2 * sd], alpha=1, **style)


def scale_sliders(
    prior: tuple[float, float, float], noise: tuple[float, float, float]
) -> list[Slider]:
    """The prior's and the noise's sliders, each from (low, high, value)."""
    return [
        Slider("prior_sd", "Prior sd", *prior, log=True),
        Slider("noise_sd", "Noise sd", *noise, log=True),
    ]


def idle_if_learnt(learn: bool) -> list[str]:
    return ["prior_sd", "noise_sd"] if learn else []


def reach(values: ArrayLike, usual: float) -> float:
    """A limit for an axis that makes room for a result, but holds still while it moves a little.

    It is the usual limit, or else 3, 9, 27, ... times it: the first that no value exceeds.
    """
    return float(usual * 3 ** np.ceil(np.log(np.max(values, initial=usual) / usual) / np.log(3)))
