"""What every fit starts from: a checked model and data, and first weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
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
from .unstated import may_be_standardised, noise_of, unstated, with_noise
from .working import WorkingModel


@dataclass(frozen=True, eq=False)
class Problem:
    """`x` and `y` are as the model sees them. `model` is the user's, and goes into the result.

    chosen: what has been chosen from the data: "scales", and names as in `learn`.
    unaided: whether the user stated nothing, so that a poor fit is none of their doing.
    explained: the share of the targets' variance that the choice put down to x.
    """

    model: BNN
    x: Array
    y: Array
    scales: Scales
    rng: Generator
    fast: bool
    warn: bool
    chosen: tuple[str, ...]
    unaided: bool
    explained: float = 0.0

    @cached_property
    def working(self) -> WorkingModel:
        """What the methods run on: the model in the data's precision, perhaps as its twin."""
        working = WorkingModel.of(self.model, self.x.dtype)
        return twins.twin_of(working) if self.fast else working

    @property
    def origin(self) -> dict[str, Any]:
        """The fields that every fit takes from its problem."""
        return {"scales": self.scales, "chosen": self.chosen}

    def quickened(self, function: Any) -> Any:
        """Wrap a function that is about to be differentiated."""
        return twins.with_quick_indexing(function) if self.fast else function


def check_model(model: Any) -> None:
    if not isinstance(model, BNN):
        raise ValueError(f"model must be a BNN, not {type(model).__name__}. A fit has `.model`.")


def prepare(
    model: BNN,
    x: Any,
    y: Any,
    standardize: bool | None = None,
    start: Any = None,
    fast: bool = False,
    warn: bool = True,
    seed: Seed = 0,
    *,
    double: bool = False,
    differentiated: bool = True,
) -> Problem:
    """Check the input, and rescale the data: if asked, if `start` did, or if nothing forbids it."""
    check_model(model)
    if model.shapes != [(a + 1, b) for a, b in pairwise(model.layers)]:
        raise ValueError(
            f"{type(model).__name__} has its own `shapes`, but the fits take fully connected "
            "layers. For a convolution, see the appendix 'pytorch.ipynb'."
        )
    earlier = _earlier_scales(model, start, standardize)
    own_units = standardize is None and not model.standardized and _chooses_scales(model, start)
    unasked = own_units or earlier is not None and model.scales is not None
    if standardize is None and earlier is None:
        standardize = own_units or model.standardized
    scales = earlier or Scales()
    if hasattr(x, "columns"):
        x = scaling.match_columns(x, scales.columns)
        scales = replace(scales, columns=scales.columns or scaling.column_names(x))
    x, y = check_data(model, x, y)
    if standardize:
        found = scaling.scales_of(model.likelihood, x, y)
        if earlier is None:
            scales = replace(found, columns=scales.columns)
        elif start and start.model.likelihood.support != "real":  # its y had no scale to keep
            scales = replace(scales, y_mean=found.y_mean, y_sd=found.y_sd)
    y = scales.targets(y)
    # Single precision has seven digits: too few for a large target, or a large count's density.
    dtype = float if double or np.abs(y).max() > 1e4 else x.dtype
    x, y = x.astype(dtype, copy=False), y.astype(dtype)
    if standardize or earlier:
        x = scales.inputs(x)
    if warn and model.standardized and np.ndim(scales.x_mean) == 0:
        scaling.refuse_unless_standardized(model.likelihood, x, y)
    scales = replace(scales, spread=x[:: 1 + len(x) // 5000].std(axis=0, dtype=float))
    left_out, model = unstated(model), scales.mark(model, unasked)
    stated = [value for name, value in noise_of(model).items() if name not in left_out]
    if own_units and stated:
        model = with_noise(model, stated[0] / scales.y_sd)
    if own := own_parts(model):
        check_parts(model, y, differentiated, warn)
    rng = default_rng(seed)
    rng = twins.TwinGenerator(rng.bit_generator) if fast else rng
    unaided = "prior_sd" in left_out and model.standardized and not (stated or own or start)
    return Problem(model, x, y, scales, rng, fast, warn, ("scales",) * unasked, unaided)


def as_the_model_has_it(model: BNN) -> bool | None:
    """The `standardize` of a single estimate: it finds no scales, but follows the model's."""
    check_model(model)
    return None if model.scales else False


def _chooses_scales(model: BNN, start: Fit | None) -> bool:
    """Whether the data is standardised though the model's numbers are in the user's own units."""
    if start is None:
        return may_be_standardised(model)
    if "scales" in start.chosen and not may_be_standardised(model):
        raise ValueError(
            "start chose to standardise its data, but this model states a prior or a likelihood "
            "in your own units. Fit start with this model too; or pass standardize=True, and the "
            "model's numbers refer to the standardised data."
        )
    return "scales" in start.chosen


def _earlier_scales(model: BNN, start: Any, standardize: bool | None) -> Scales | None:
    """Those that the weights of `start` refer to, or else the model's numbers. They must stay."""
    if start is not None:
        _check_start(start, model, standardize)
    scales = start.scales if start else None if standardize is False else model.scales
    moves_y = scales and (scales.y_mean, scales.y_sd) != (0, 1)
    if moves_y and support_of(model.likelihood) != "real":
        raise ValueError(
            f"{'start' if start else 'The model'} was fitted to a standardised y, which "
            f"{model.likelihood} cannot take: its `support` is not 'real'."
        )
    return scales


def _check_start(start: Any, model: BNN, standardize: bool | None) -> None:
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
    if standardize and np.ndim(start.scales.x_mean) == 0:
        raise ValueError("start was fitted without standardize=True. Leave it out here too.")


def first_weights(model: BNN, start: Fit | None, rng: Generator, dtype: DType) -> list[Array]:
    """Those of `start`; or the prior's means if they tell the units apart; or random ones."""
    if isinstance(start, PriorFit):  # it has no weights, only a prior to start near
        model = start.model
    elif start is not None:
        return [w.astype(dtype) for w in start._centre(rng)]
    weights = []
    for layer, fan_in in zip(model.prior, model.layers, strict=False):
        apart = np.ptp(layer.mean) > 0 and np.unique(layer.mean, axis=1).shape == layer.mean.shape
        sd = 0 if apart else np.minimum(layer.sd, 1 / np.sqrt(fan_in))
        weights.append((layer.mean + sd * rng.standard_normal(layer.mean.shape)).astype(dtype))
    return weights
