"""The reliability diagram: how often a prediction is right, against how often it says it is."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cbook import normalize_kwargs
from matplotlib.lines import Line2D

from bnn_teach.plots.style import MUTED, POSTERIOR


def reliability(
    ax: Axes,
    curve: Any,
    *,
    color: str = POSTERIOR,
    intervals: bool = True,
    diagonal: bool = True,
    **style: Any,
) -> Line2D:
    """Draw the result of `metrics.reliability`, for classes or for values.

    Below the diagonal a prediction is overconfident; above it, underconfident.

    intervals: give each point a bar, the 95% interval that its count leaves for its frequency.
    diagonal: also draw the diagonal, and set the limits and labels. Turn it off for a second
        curve on the same axes, or in an explorer's `draw`.
    """
    if not all(hasattr(curve, name) for name in ("expected", "observed", "counts")):
        raise ValueError(
            f"Pass the result of metrics.reliability(prediction, y), not a {type(curve).__name__}."
        )
    if diagonal:
        reliability_axes(ax, "stated probability", "observed frequency")
    if intervals:
        low, high = _wilson_interval(curve.observed, curve.counts)
        ax.vlines(curve.expected, low, high, color=color, linewidth=1.5, alpha=0.45)
    look: dict[str, Any] = {"marker": "o", "markersize": 6}
    style = look | normalize_kwargs(style, Line2D)
    return ax.plot(curve.expected, curve.observed, color=color, **style)[0]


def reliability_axes(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.plot([0, 1], [0, 1], color=MUTED, linestyle="--", linewidth=1.2, zorder=1)
    ax.set(xlim=(0, 1.03), ylim=(0, 1.03), xlabel=xlabel, ylabel=ylabel)


def _wilson_interval(share: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unlike share ± 2 standard errors, this stays wide when a small bin is all right or wrong."""
    pull = 1.96**2 / counts
    centre = (share + pull / 2) / (1 + pull)
    half_width = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return centre - half_width, centre + half_width
