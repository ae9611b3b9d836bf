"""The two ends of a method of your own: its target, and a fit from its samples."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _checks as checks, joint
from .._parts import check_data
from ..arrays import Array, constant
from ..network import BNN
from .probes import check_parts
from .problem import check_model
from .result import SampleFit
from .scales import Scales


def log_joint(model: BNN, weights: Sequence[Array], x: Any, y: Any, scale: float = 1.0) -> Array:
    """scale * log p(y | x, w) + log p(w), with all constants. Autograd can differentiate it.

    weights: a (fan_in + 1, fan_out) matrix for each layer, as in `model.shapes`. Stacks of S
        matrices give S values.
    scale: on a minibatch of B rows out of N, pass N / B.
    """
    check_model(model)
    _leading_shape(model, weights)
    checks.positive("scale", scale)
    x, y = check_data(model, x, y)
    check_parts(model, constant(y), differentiated=False, warn=False)
    if model.scales:
        x, y = model.scales.inputs(x), model.scales.targets(y)
    return joint.log_joint(model, weights, x, y, scale)


def from_samples(model: BNN, weights: Sequence[Any]) -> SampleFit:
    """A fit that predicts with S networks: an (S, fan_in + 1, fan_out) array for each layer."""
    check_model(model)
    lead = _leading_shape(model, weights)
    if len(lead) != 1 or lead == (0,):
        raise ValueError(
            f"Each layer's array must stack S >= 1 networks on one first axis, not on {lead}. "
            "For one network, pass [w[None] for w in weights]."
        )
    check_parts(model, np.ones(1), differentiated=False, warn=False)
    stacks = tuple(checks.finite(f"weights[{i}]", w) for i, w in enumerate(weights))
    history = {"objective": np.zeros(0)}
    scales, chosen = (model.scales, ("scales",)) if model.scales else (Scales(), ())
    return SampleFit(model=model, history=history, scales=scales, chosen=chosen, weights=stacks)


def _leading_shape(model: BNN, weights: Any) -> tuple[int, ...]:
    try:
        shapes: Any = [np.shape(constant(w)) for w in weights]
    except (TypeError, ValueError):
        shapes = []
    if [s[-2:] for s in shapes] != model.shapes or len({s[:-2] for s in shapes}) != 1:
        raise ValueError(
            f"weights must be a list with an array for each layer, whose shapes end in "
            f"{model.shapes} and start alike. To turn a list of networks into that, use "
            "[np.stack(layer) for layer in zip(*networks)]."
        )
    return shapes[0][:-2]
