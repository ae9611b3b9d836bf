"""A method is a generator of states, and `fit_*` drains it: behind a bar, or up to a Ctrl-C."""

import functools
import inspect
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, TypeVar, cast

from .._checks import warn
from .summary import what_was_chosen

F = TypeVar("F", covariant=True)
P = ParamSpec("P")


@dataclass(frozen=True)
class State(Generic[F]):
    """Where a run stands after `step` of its `steps`. `fit()` builds the fit so far."""

    step: int
    steps: int
    fit: Callable[[], F] = field(repr=False)


def drained(method: Callable[P, Iterator[State[F]]]) -> Callable[P, F]:
    """The function that returns a method's last fit. Its `.states` is the method, with no bar."""

    signature = inspect.signature(method)

    @functools.wraps(method)
    def fit(*arguments: P.args, **options: P.kwargs) -> F:
        if "learn" in options and "learn" not in signature.parameters:
            raise ValueError(
                f"{method.__name__} takes no `learn`. Leave prior_sd and the noise out of the "
                "model, and they are chosen from the data; or tune them with fit_prior, fit_vi or "
                "fit_laplace, and pass on that fit's `model`."
            )
        run = method(*arguments, **options)
        state = next(run)
        try:
            for state in run:  # noqa: B007  (the last state is the result)
                pass
        except KeyboardInterrupt:
            warn(f"Interrupted after {state.step} of {state.steps} steps: the fit so far.")
        result: Any = state.fit()
        if options.get("progress", True) and set(result.chosen) - {"scales"}:
            print(what_was_chosen(result))
        return result

    # So that `help` shows the fit as the result.
    kind = signature.return_annotation.__args__[0].__args__[0]
    vars(fit)["__signature__"] = signature.replace(return_annotation=kind)
    vars(fit)["states"] = functools.partial(cast(Any, method), progress=False)
    return fit


def states_of(fit: Callable[P, F]) -> Callable[P, Iterator[State[F]]]:
    """`fit.states`, in a form that mypy can follow."""
    return vars(fit)["states"]


def watched(run: Iterator[State[F]], progress: bool) -> Iterator[State[F]]:
    """The same states. A bar appears after a second, if wanted, and leaves nothing behind."""
    from tqdm import tqdm  # here, because it is slow to import

    # In a notebook it is plain text: a widget would reopen as an error, and `interact` passes on
    # no update to a display. Elsewhere it needs a terminal.
    options: dict[str, Any] = {"disable": None}
    if hasattr(sys.stdout, "set_parent"):  # a kernel's stream
        options = {"file": sys.stdout, "ncols": 80, "mininterval": 0.25}
    if not progress:
        options = {"disable": True}
    with tqdm(delay=1, leave=False, **options) as bar:
        while state := _next_state(run):
            bar.total = state.steps
            bar.update()
            yield state


def _next_state(run: Iterator[State[F]]) -> State[F] | None:
    """Autograd discards a KeyboardInterrupt that lands in some of its lines. Raise it again."""
    usual = signal.getsignal(signal.SIGINT)
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        return next(run, None)
    raised: list[KeyboardInterrupt] = []

    def remember(*arguments: Any) -> None:
        try:
            usual(*arguments)
        except KeyboardInterrupt as interrupt:
            raised.append(interrupt)
            raise

    try:
        signal.signal(signal.SIGINT, remember)
        state = next(run, None)
    finally:
        signal.signal(signal.SIGINT, usual)
    if raised:
        raise raised[0]
    return state
