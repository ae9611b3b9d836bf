"""Axes that make room for a result, but hold still while it moves a little."""

import numpy as np
from numpy.typing import ArrayLike


def reach(values: ArrayLike, usual: float) -> float:
    """The usual limit, or else 3, 9, 27, ... times it: the first that no value exceeds."""
    return float(usual * 3 ** np.ceil(np.log(np.max(values, initial=usual) / usual) / np.log(3)))
