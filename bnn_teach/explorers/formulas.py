"""Running the reader's own formula inside an explorer, and saying whether it is right.

One rule: a formula agrees only if its own output matches the right one, both on fixed trial
inputs and on what is on show. The trials are there because the controls can hide a mistake: a
missing square at an sd of 1, or a missing term that is zero for one proposal.

    def trial(numbers):  # one set of arguments; give every axis a length of its own
        return numbers(5, 4, 2), MeanField(numbers(3, 6), numbers(3, 6)), numbers(5, 4, 6)

    layer = formulas.Editable(formula, lrt_layer, trial, "pre-activations")
    value, right, verdict = layer(inputs, weights, noise)  # in compute
    verdict.write(ax)  # in draw

If `formula` is None, `value` is the right one and nothing is written. The verdict on several
calls is the `min` of theirs.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partial
from traceback import FrameSummary
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bnn_teach import plots
from bnn_teach._tracebacks import own_lines, quoted

Formula = Callable[..., Any]
Numbers = Callable[..., NDArray]
_TRIALS = 5


class Verdict(IntEnum):
    """From worst to best."""

    DIFFERS = 0
    DIFFERS_ELSEWHERE = 1  # what is on show is right, but a trial is not
    AGREES = 2
    NO_FORMULA = 3

    def write(self, ax: Axes, hint: str = "") -> None:
        """Say it in the panel's corner. The `hint` follows if what is on show differs."""
        if self is Verdict.NO_FORMULA:
            return
        words = (f"DIFFERS{hint}", "DIFFERS,\nbut not at these settings", "agrees")[self]
        colour = plots.TRUTH if self is Verdict.AGREES else plots.APPROXIMATION
        look: dict[str, Any] = {"size": 11, "color": colour, "weight": "bold", "zorder": 7}
        look["bbox"] = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
        ax.text(0.02, 0.02, f"your formula {words}", transform=ax.transAxes, **look)


class Answer(NamedTuple):
    """What the reader's formula gave, and what the right one gave: arrays, or tuples of them."""

    value: Any
    right: Any
    verdict: Verdict


@dataclass(frozen=True)
class Editable:
    """The reader's `formula` beside the `right` one, which returns an array or a tuple of them.

    `trial(numbers)` makes arguments from `numbers(*shape)`, which have both signs and are far
    from 0 and 1. `returns` names the result, for messages.
    """

    formula: Formula | None
    right: Formula
    trial: Callable[[Numbers], tuple[Any, ...]]
    returns: str

    def __post_init__(self) -> None:
        if not (self.formula is None or callable(self.formula)):
            given = f"{self.formula!r:.60}"
            raise ValueError(f"Pass the function itself, with no brackets, not {given}.")

    def __call__(self, *arguments: Any) -> Answer:
        right = self.right(*arguments)
        if self.formula is None:
            return Answer(right, right, Verdict.NO_FORMULA)
        value = self._run(arguments, right)
        if not _same(value, right):
            return Answer(value, right, Verdict.DIFFERS)
        return Answer(value, right, Verdict.AGREES if self._passes else Verdict.DIFFERS_ELSEWHERE)

    def error(self, problem: str, lines: Sequence[str] = ()) -> ValueError:
        """An error that names the reader's function, and quotes these lines or else its last."""
        name = getattr(self.formula, "__name__", "Your function")
        if not lines and (code := getattr(self.formula, "__code__", None)):
            last = max(number or 0 for *_, number in code.co_lines())
            lines = [quoted(name, FrameSummary(code.co_filename, last, name))]
        return ValueError("\n".join([f"{name} {problem}", *lines]))

    @cached_property
    def _passes(self) -> bool:
        numbers = partial(_numbers, np.random.default_rng(0))
        for _ in range(_TRIALS):
            arguments = self.trial(numbers)
            right = self.right(*arguments)
            if not _same(self._run(arguments, right, " on trial inputs"), right):
                return False
        return True

    def _run(self, arguments: tuple[Any, ...], right: Any, where: str = "") -> Any:
        """The formula's result, which must be finite numbers in the shape of the right one."""
        assert self.formula is not None
        with np.errstate(all="ignore"):  # copies, since a formula may write into what it is given
            found = self.formula(*deepcopy(arguments))
        if found is None:
            raise self.error(f"returned nothing{where}. Does it end with `return`?")
        several = isinstance(right, tuple)
        parts = found if several and isinstance(found, tuple | list) else [found]
        given, wanted = (" and ".join(map(_form, each)) for each in (parts, _parts(right)))
        if given != wanted:
            raise self.error(f"must return the {self.returns}: {wanted}{where}. It gave {given}.")
        value = tuple(np.asarray(part, float) for part in parts)
        if not all(np.isfinite(part).all() for part in value):
            raise self.error(
                f"returned NaN or infinity{where}. Does it take the root or the log of a negative "
                "number, or divide by zero? An exponential can round to zero or to infinity.",
                self._first_nan(arguments),
            )
        return value if several else value[0]

    def _first_nan(self, arguments: tuple[Any, ...]) -> list[str]:
        """The reader's lines that led to it."""
        assert self.formula is not None
        try:
            with np.errstate(all="raise", under="ignore"):
                self.formula(*deepcopy(arguments))
        except FloatingPointError as error:
            return own_lines(error)
        return []


def _numbers(rng: np.random.Generator, *shape: int) -> NDArray:
    """Half are negative. In size, half are from 0.4 to 0.8, and half from 1.3 to 2.5."""
    count = int(np.prod(shape))
    sign, side = (rng.permutation(np.resize(rng.permutation([-1, 1]), count)) for _ in range(2))
    return (sign * np.exp(side * rng.uniform(0.25, 0.9, count))).reshape(shape)


def _parts(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _form(part: Any) -> str:
    try:
        array = np.asarray(part)
    except ValueError:
        return f"a {type(part).__name__} of unlike arrays"
    return f"shape {array.shape}" if array.dtype.kind in "biuf" else f"{part!r:.40}"


def _same(value: Any, right: Any) -> bool:
    return all(
        np.abs(theirs - ours).max() <= 1e-6 * np.abs(ours).max() + 1e-12
        for theirs, ours in zip(_parts(value), _parts(right), strict=True)
    )


def unlike_weights(importance: NDArray) -> str:
    """Why these columns are not normalised weights, and so have no ESS; or else nothing."""
    if importance.min() < 0:
        return "some weights are negative"
    sums = importance.sum(axis=0)
    worst = sums[np.abs(sums - 1).argmax()]
    return "" if abs(worst - 1) < 1e-3 else f"weights sum to {worst:.4g}, not 1"
