"""Around `train.ascend`: minibatches, learning rates, history, divergence, progress and Ctrl-C."""

import functools
import math
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, ParamSpec, TypeAlias, TypeVar, cast

import numpy as np
from autograd import value_and_grad
from numpy.random import Generator

from .. import _checks as checks, train
from .._checks import warn
from ..arrays import Array, Parameters
from . import fast
from .hyperparameters import Hyperparameters
from .problem import Problem

F = TypeVar("F", covariant=True)
P = ParamSpec("P")
Fitter = TypeVar("Fitter", bound=Callable[..., Any])
BatchSize: TypeAlias = int | Literal["auto"] | None
Batch: TypeAlias = tuple[Array, Array, float]  # x, y and N / B

AUTO_BATCH = 256
LOG_RATE = 0.05  # the default learning rate of whatever is a log
_BY_LAYER = ("mean", "log_variance", "prior_mean", "prior_log_variance")
_STEP_BY_STEP = object()  # as `progress`, it asks a fit for its states


@dataclass(frozen=True)
class State(Generic[F]):
    """Where a run stands after `step` of its `steps`."""

    step: int
    steps: int
    build: Callable[[], F] = field(repr=False)

    def fit(self) -> F:
        """The fit so far. It is built only if asked for."""
        return self.build()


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
    objective, update = problem.quickened(objective), fast.adam_step if problem.fast else None
    run = train.ascend(objective, parameters, steps, each, problem.rng, update=update)
    entries: dict[str, list[Any]] = defaultdict(list)

    def fit_at(parameters: Parameters, step: int) -> F:
        model = hyper.to_model(parameters) if hyper else problem.model
        history = {name: np.array(values[:step]) for name, values in entries.items()}
        return build(parameters, model=model, history=history, scales=problem.scales)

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
    return float(value), named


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


def states_of(fit: Callable[P, F]) -> Callable[P, Iterator[State[F]]]:
    """From a function that ends in `finish`: one that yields a State after each step."""

    @functools.wraps(fit, assigned=("__module__", "__name__", "__doc__"))
    def states(*arguments: Any, **options: Any) -> Any:
        return cast(Any, fit)(*arguments, **options, progress=_STEP_BY_STEP)

    return states


def with_states(fit: Fitter) -> Fitter:
    """Add `.states`. The function stays as it is written, which is what editors show."""
    vars(fit)["states"] = states_of(fit)
    return fit


def finish(run: Iterator[State[F]], progress: bool) -> F:
    """Take all the steps behind a progress bar, or as many as come before a Ctrl-C."""
    run = _interruptible(run)
    if progress is _STEP_BY_STEP:
        return cast(F, run)
    state = next(run)
    try:
        with _progress_bar(state.steps, progress) as bar:
            for state in run:  # noqa: B007  (the last state is the result)
                bar.update()
    except KeyboardInterrupt:
        warn(f"Interrupted after {state.step} of {state.steps} steps: the fit so far.")
    return state.fit()


def _interruptible(run: Iterator[State[F]]) -> Iterator[State[F]]:
    """Autograd discards a KeyboardInterrupt that lands in some of its lines. Raise it again."""
    raised: list[KeyboardInterrupt] = []

    def remember(*arguments: Any) -> None:
        try:
            usual(*arguments)
        except KeyboardInterrupt as interrupt:
            raised.append(interrupt)
            raise

    while True:
        usual: Any = signal.getsignal(signal.SIGINT)
        watching = callable(usual) and threading.current_thread() is threading.main_thread()
        try:
            if watching:
                signal.signal(signal.SIGINT, remember)
            state = next(run, None)
        finally:
            if watching:
                signal.signal(signal.SIGINT, usual)
        if raised:
            raise raised[0]
        if state is None:
            return
        yield state


def _progress_bar(steps: int, wanted: bool) -> Any:
    """It appears after a second, in a terminal or a notebook, and leaves nothing behind."""
    from tqdm import tqdm  # here, because it is slow to import

    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    options: dict[str, Any] = {"disable": None if wanted else True}
    if wanted and hasattr(shell, "kernel"):
        options = {"file": _Line(), "ncols": 80, "mininterval": 0.25}
    return tqdm(total=steps, initial=1, delay=1, leave=False, **options)


class _Line:
    """A file whose latest line is one output of the cell. A widget would reopen as an error."""

    encoding, _handle = "utf-8", None

    def write(self, text: str) -> None:
        shown = {"text/plain": text.strip()}
        if self._handle is not None and text != "":
            self._handle.update(shown, raw=True)
        elif text.strip():
            self._handle = sys.modules["IPython.display"].display(shown, raw=True, display_id=True)

    def flush(self) -> None:
        """Each write has been shown already."""
