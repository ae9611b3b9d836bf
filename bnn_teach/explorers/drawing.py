"""What the explorers of several lectures draw, or offer, in the same way."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike, NDArray

from bnn_teach import plots
from bnn_teach.explorers.frame import Slider

BLUES = LinearSegmentedColormap.from_list("posterior", ["white", plots.POSTERIOR])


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
