"""Around `train.ascend`: minibatches, learning rates, history, and divergence."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from autograd import value_and_grad
from numpy.random import Generator

from .. import _checks as checks, adam, train
from ..arrays import Array, Parameters
from . import fast
from .formulas import is_replaced
from .hyperparameters import Hyperparameters
from .problem import Problem
from .states import State

F = TypeVar("F")
BatchSize: TypeAlias = int | Literal["auto"] | None
Batch: TypeAlias = tuple[Array, Array, float]  # x, y and N / B

STEPS, AUTO_BATCH = 2000, 256
LOG_RATE = 0.05  # the default learning rate of whatever is a log
_BY_LAYER = ("mean", "log_variance", "prior_mean", "prior_log_variance")


def climb(
    problem: Problem,
    objective: Callable[[Parameters, Generator], Array],
    parameters: Parameters,
    steps: int,
    learning_rate: float | None,
    *,
    build: Callable[..., F],
    review: Callable[[F], None],
    hyper: Hyperparameters | None = None,
    logs: Collection[str] = (),
    record: Callable[[float], dict[str, Any]] = lambda value: {"objective": value},
) -> Iterator[State[F]]:
    """Run `train.ascend`, and yield a state after each step.

    build: makes a fit from parameters and the fields that all fits have. `review` sees the last.
    hyper: what of the model is among the parameters.
    logs: the keys of the other parameters that are logs.
    record: the history's entries for a step, from its estimate.
    """
    checks.count("steps", steps)
    if learning_rate is not None:
        checks.positive("learning_rate", learning_rate)
    logs = [*logs, *hyper.logs] if hyper else logs
    # Weights shrink with the root of the fan-in, so their steps must too. Logs do not.
    rate = float(learning_rate or min(LOG_RATE, 0.1 / math.sqrt(max(problem.model.layers[:-1]))))
    rates = {
        key: [np.full_like(a, LOG_RATE if key in logs else rate) for a in arrays]
        for key, arrays in parameters.items()
    }
    each = train.flatten(rates) if logs and not learning_rate else rate
    update = fast.adam_step if problem.fast and not is_replaced("adam_step") else None
    if hyper and hyper.bounds:
        ends = [
            np.full((np.size(a), 2), hyper.bounds.get((key, index), (-np.inf, np.inf)), a.dtype)
            for key, arrays in parameters.items()
            for index, a in enumerate(arrays)
        ]
        update = within(np.concatenate(ends), update or adam.adam_step)
    run = train.ascend(
        problem.quickened(objective), parameters, steps, each, problem.rng, update=update
    )
    entries: dict[str, list[Any]] = defaultdict(list)

    def fit_at(parameters: Parameters, step: int) -> F:
        model = hyper.to_model(parameters) if hyper else problem.model
        history = {name: np.array(values[:step]) for name, values in entries.items()}
        return build(parameters, model=model, history=history, **problem.origin)

    for step in range(1, steps + 1):
        try:
            with np.errstate(all="ignore"):
                value, moved = next(run)
                learnt = hyper.record(parameters) if hyper else {}
                for name, entry in (record(float(value)) | learnt).items():
                    entries[name].append(entry)
                _refuse_divergence(entries["objective"], moved, is_last=step == steps)
        except FloatingPointError as cause:
            raise FloatingPointError(
                f"The fit diverged at step {step}: {cause}. Lower the learning_rate (now "
                f"{rate:.3g}), pass standardize=True, or choose a less extreme prior_sd and "
                "noise_sd."
            ) from None
        parameters = moved
        if step == steps and problem.warn:
            review(fit_at(parameters, step))
        yield State(step, steps, functools.partial(fit_at, parameters, step))


def within(bounds: Array, update: Callable[..., Any]) -> Callable[..., Any]:
    """An `update` for `train.ascend` that keeps each value between its two bounds, (P, 2)."""

    def bounded(*arguments: Any) -> tuple[Array, Any]:
        values, averages = update(*arguments)
        return np.clip(values, *bounds.T), averages

    return bounded


def _refuse_divergence(objective: list[float], parameters: Parameters, is_last: bool) -> None:
    size = sum(np.vdot(a, a) for arrays in parameters.values() for a in arrays)
    if not math.isfinite(objective[-1] + size):
        raise FloatingPointError("the objective or its gradient is not finite")
    if is_last:  # Adam's steps are bounded, so a run can diverge and still stay finite
        first, last = objective[0], max(objective[-1 - len(objective) // 20 :])
        if last < first - 100 * (abs(first) + 100):
            raise FloatingPointError(f"the objective fell from {first:.3g} to {last:.3g}")


def estimate_once(
    problem: Problem, objective: Callable[[Parameters, Generator], Array], parameters: Parameters
) -> tuple[float, dict[str, Any]]:
    """The value, and the gradient as users see it: a tuple over the layers where there are any."""
    with np.errstate(all="ignore"):
        value, gradient = value_and_grad(problem.quickened(objective))(parameters, problem.rng)
    if not np.isfinite(train.flatten([value, gradient])).all():
        raise FloatingPointError(
            "The objective or its gradient is not finite. Standardise the data, or choose less "
            "extreme variances and noise_sd."
        )
    named: dict[str, Any] = {}
    for key, arrays in gradient.items():
        values = tuple(array if np.ndim(array) else float(array) for array in arrays)
        named[key] = values if key in _BY_LAYER else values[0]
    return float(problem.scales.log_density(value, len(problem.y))), named


def rows_per_batch(rows: int, batch_size: BatchSize) -> int:
    if batch_size is None:
        return rows
    if batch_size == "auto":
        return min(rows, AUTO_BATCH)
    checks.count("batch_size", batch_size)
    return min(rows, int(batch_size))


def minibatches(x: Array, y: Array, batch_size: BatchSize, rng: Generator) -> Iterator[Batch]:
    """Endless random batches of B rows, each with the factor N / B that its sum needs."""
    size = rows_per_batch(len(y), batch_size)
    while size == len(y):
        yield x, y, 1.0
    while True:
        order = rng.permutation(len(y))
        for start in range(0, len(y) - size + 1, size):
            rows = order[start : start + size]
            yield x[rows], y[rows], len(y) / size
