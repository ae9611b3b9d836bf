"""The training loop. Every fit that climbs runs `ascend`, and watches it from outside."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from autograd import value_and_grad
from numpy.random import Generator

from . import adam
from .arrays import Array


def ascend(
    objective: Callable[[Any, Generator], Array],
    parameters: Any,
    steps: int,
    learning_rate: Array,
    rng: Generator,
    schedule: Callable[[int, int], float] = adam.decay,
    update: Callable[..., Any] | None = None,
) -> Iterator[tuple[Array, Any]]:
    """Adam on a noisy `objective(parameters, rng)`.

    After each step it yields the estimate that it climbed and the new parameters, so that a
    caller can draw or stop. `learning_rate` is one number, or one for each flattened value.
    To try another optimiser, pass an `update` with the arguments of `adam_step`.
    """
    estimate = value_and_grad(objective)
    values, averages = flatten(parameters), (0, 0)
    for step in range(1, steps + 1):
        value, gradient = estimate(parameters, rng)
        rate = learning_rate * schedule(step - 1, steps)
        values, averages = (update or adam.adam_step)(
            values, flatten(gradient), averages, step, rate
        )
        parameters, _ = unflatten(values, like=parameters)
        yield value, parameters


# `autograd.misc.flatten` does what follows, but at the cost of a whole step of a small network.


def flatten(nest: Any) -> Array:
    """An array, or nested lists and dicts of arrays -> all their numbers in one vector."""
    arrays, left = [], [nest]
    while left:
        part = left.pop(0)
        if isinstance(part, dict | list | tuple):
            left[:0] = part.values() if isinstance(part, dict) else part
        else:
            arrays.append(part)
    return np.concatenate(arrays, axis=None)


def unflatten(values: Array, like: Any) -> tuple[Any, Array]:
    """The first values in the form of `like`, and the values that are left."""
    if not isinstance(like, dict | list | tuple):
        like = np.asarray(like)
        return values[: like.size].reshape(like.shape), values[like.size :]
    nest: Any = dict(like) if isinstance(like, dict) else list(like)
    for key in like if isinstance(like, dict) else range(len(like)):
        nest[key], values = unflatten(values, like[key])
    return nest, values
