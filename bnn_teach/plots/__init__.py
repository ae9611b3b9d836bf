"""Plain matplotlib in the course's style: an Axes and arrays in, artists out."""

from bnn_teach.plots.basic import arrow, band, ellipse, functions, points
from bnn_teach.plots.calibration import reliability
from bnn_teach.plots.style import (
    ACCENT,
    APPROXIMATION,
    COLOURS,
    DATA,
    MUTED,
    NOISE,
    POSTERIOR,
    PRIOR,
    TRUTH,
    show,
    use_style,
)

__all__ = ["use_style", "COLOURS", "DATA", "PRIOR", "POSTERIOR", "TRUTH", "APPROXIMATION"]
__all__ += ["NOISE", "ACCENT", "MUTED"]
__all__ += ["arrow", "band", "ellipse", "functions", "points"]
__all__ += ["reliability", "show"]
