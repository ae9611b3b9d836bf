"""What a model leaves unstated, and in whose units the rest is."""

from typing import Any

import numpy as np

from .._checks import with_values
from .._parts import Unstated, support_of
from ..likelihoods import Gaussian, StudentT
from ..network import BNN, own_parts


def noise_of(model: BNN) -> dict[str, Any]:
    """The likelihood's number that is in the units of y, by its name. Not every one has any."""
    names = {Gaussian: "noise_sd", StudentT: "scale"}
    kinds = (kind for kind in names if isinstance(model.likelihood, kind))
    return {names[kind]: getattr(model.likelihood, names[kind]) for kind in kinds}


def with_noise(model: BNN, noise: float) -> BNN:
    changes = dict.fromkeys(noise_of(model), float(noise))
    return with_values(model, likelihood=with_values(model.likelihood, **changes))


def unstated(model: BNN) -> list[str]:
    """The names, as in `learn`, of the numbers that the user left out."""
    prior = {"prior_sd": model.prior_sd} if type(model).prior is BNN.prior else {}
    numbers = prior | noise_of(model)
    return [name for name in numbers if isinstance(numbers[name], Unstated)]


def has_means(model: BNN) -> bool:
    return any(np.any(layer.mean) for layer in model.prior)


def may_be_standardised(model: BNN) -> bool:
    """A stated noise can be converted to other units. A prior, or an unknown number, cannot."""
    keeps_y = support_of(model.likelihood) not in ("real", None)
    known = keeps_y or "likelihood" not in own_parts(model)
    return known and "prior_sd" in unstated(model) and not has_means(model)
