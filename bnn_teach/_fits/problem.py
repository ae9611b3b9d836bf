"""What every fit starts from: a checked model and data, and first weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng

from .._parts import check_data, support_of
from ..arrays import Array, DType, Seed
from ..network import BNN, own_parts
from . import fast as twins, scales as scaling
from .probes import check_parts
from .result import Fit, PriorFit
from .scales import Scales
from .working import WorkingModel


@dataclass(frozen=True, eq=False)
class Problem:
    """`x` and `y` are as the model sees them. `model` is the user's, and goes into the result.

    The methods run on `working`: the same model in the data's precision, perhaps as its twin.
    """

    model: BNN
    working: WorkingModel
    x: Array
    y: Array
    scales: Scales
    rng: Generator
    fast: bool
    warn: bool
    quickened: Callable[[Any], Any]  # wraps a function that is about to be differentiated


def check_model(model: Any) -> None:
    if not isinstance(model, BNN):
        raise ValueError(f"model must be a BNN, not {type(model).__name__}. A fit has `.model`.")


def prepare(
    model: BNN,
    x: Any,
    y: Any,
    standardize: bool = False,
    start: Any = None,
    fast: bool = False,
    warn: bool = True,
    seed: Seed = 0,
    *,
    double: bool = False,
    differentiated: bool = True,
) -> Problem:
    """Check the input, and rescale the data if asked or if the fit to `start` from did."""
    check_model(model)
    scales = Scales() if start is None else _inherited_scales(start, model, standardize)
    if hasattr(x, "columns"):
        x = scaling.match_columns(x, scales.columns)
        scales = replace(scales, columns=scales.columns or scaling.column_names(x))
    if warn and hasattr(x, "iloc") and hasattr(y, "iloc"):
        scaling.warn_if_rows_disagree(x, y)
    x, y = check_data(model, x, y)
    if standardize:
        found = scaling.scales_of(model.likelihood, x, y)
        if start is None:
            scales = replace(found, columns=scales.columns)
        elif start.model.likelihood.support != "real":  # its y had no scale to keep
            scales = replace(scales, y_mean=found.y_mean, y_sd=found.y_sd)
    y = (y - scales.y_mean) / scales.y_sd
    # Single precision has seven digits: too few for a large target, or a large count's density.
    dtype = float if double or np.abs(y).max() > 1e4 else x.dtype
    x, y = x.astype(dtype, copy=False), y.astype(dtype)
    if standardize or start is not None:
        x = scales.inputs(x)
    if warn and model.standardized and np.ndim(scales.x_mean) == 0:
        scaling.warn_unless_standardized(model.likelihood, x, y)
    scales = replace(scales, spread=x.std(axis=0, dtype=float))
    model = scales.mark(model)
    if own_parts(model):
        check_parts(model, y, differentiated, warn)
    working, rng = WorkingModel.of(model, dtype), default_rng(seed)
    if not fast:
        return Problem(model, working, x, y, scales, rng, fast, warn, lambda function: function)
    working, rng = twins.twin_of(working), twins.TwinGenerator(rng.bit_generator)
    return Problem(model, working, x, y, scales, rng, fast, warn, twins.with_quick_indexing)


def _inherited_scales(start: Any, model: BNN, standardize: bool) -> Scales:
    """The weights of `start` refer to its scales, so these must stay."""
    if not isinstance(start, Fit):
        raise ValueError(
            f"start must be a fit, not a {type(start).__name__}. "
            "from_samples(model, weights) makes one from weights."
        )
    if start.model.layers != model.layers:
        raise ValueError(
            f"start was fitted with layers={start.model.layers}, "
            f"but the model has layers={model.layers}."
        )
    scales = start.scales
    if standardize and np.ndim(scales.x_mean) == 0:
        raise ValueError("start was fitted without standardize=True. Leave it out here too.")
    if (scales.y_mean, scales.y_sd) != (0, 1) and support_of(model.likelihood) != "real":
        raise ValueError(
            f"start was fitted to a standardised y, which {model.likelihood} cannot take: "
            "its `support` is not 'real'."
        )
    return scales


def first_weights(model: BNN, start: Fit | None, rng: Generator, dtype: DType) -> list[Array]:
    """Those of `start`; or the prior's means if they tell the units apart; or random ones."""
    if isinstance(start, PriorFit):  # it has no weights, only a prior to start near
        model = start.model
    elif start is not None:
        return [w.astype(dtype) for w in start._centre(rng)]
    weights = []
    for layer, fan_in in zip(model.prior, model.layers, strict=False):
        sd = 0 if np.ptp(layer.mean) > 0 else np.minimum(layer.sd, 1 / np.sqrt(fan_in))
        weights.append((layer.mean + sd * rng.standard_normal(layer.mean.shape)).astype(dtype))
    return weights
