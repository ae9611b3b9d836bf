"""The look of the course: large type, and one colour for each idea.

The colours are Okabe and Ito's and Paul Tol's, which colour-blind readers can tell apart.
"""

import sys
from types import MappingProxyType
from typing import Any

import matplotlib as mpl
from cycler import cycler

DATA = "#222222"
PRIOR = "#E69F00"
POSTERIOR = "#0072B2"
TRUTH = "#009E73"
APPROXIMATION = "#D55E00"
NOISE = "#A6A6A6"
ACCENT = "#CC79A7"
MUTED = "#888888"
_INDIGO = "#332288"
_WINE = "#882255"

COLOURS = MappingProxyType(
    {
        # Ways to get a posterior.
        "exact": POSTERIOR,
        "hmc": POSTERIOR,
        "vi": APPROXIMATION,
        "laplace": ACCENT,
        "ensemble": _INDIGO,
        "map": _WINE,
        # Estimators of the ELBO's gradient.
        "reinforce": APPROXIMATION,
        "reinforce_baseline": ACCENT,
        "reparam": POSTERIOR,
        "lrt": _INDIGO,
        # Estimators of the evidence's gradient; "reparam" is as above.
        "score": APPROXIMATION,
        "lrt_joint": _INDIGO,
        "lrt_pointwise": ACCENT,
        # Ways to choose a prior, and what importance sampling draws from.
        "fixed": MUTED,
        "elbo": APPROXIMATION,
        "snis": POSTERIOR,
        "proposal": _WINE,
    }
)

STYLE: dict[Any, Any] = {
    "figure.figsize": (9.0, 3.8),
    "figure.dpi": 100,
    "figure.facecolor": "white",
    "figure.constrained_layout.use": True,
    "font.size": 13,
    "axes.titlesize": 13,
    "axes.titley": 1.0,
    "axes.labelsize": 13,
    "xtick.labelsize": 12,
    "ytick.labelsize": 12,
    "legend.fontsize": 12,
    "legend.frameon": False,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.3,
    "axes.facecolor": "white",
    "axes.edgecolor": "#555555",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=[POSTERIOR, APPROXIMATION, TRUTH, ACCENT, PRIOR, _INDIGO]),
    "lines.linewidth": 2.2,
    "image.cmap": "cividis",
    "image.interpolation": "nearest",
}


def show(description: str) -> None:
    """Like `plt.show()`, with a description of the figure for those who cannot see it."""
    import matplotlib.pyplot as plt
    from IPython.display import display

    display(plt.gcf(), metadata={"image/png": {"alt": description}})
    plt.close()


def use_style() -> None:
    """Give every later pyplot figure the course's look. Explorers have it already."""
    mpl.rcParams.update(STYLE)
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        import matplotlib.pyplot as plt
        from matplotlib_inline.backend_inline import set_matplotlib_formats

        # Starting the backend resets the format, so start it first.
        plt.switch_backend(plt.get_backend())
        set_matplotlib_formats("retina")
