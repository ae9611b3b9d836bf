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

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bnn_teach import plots
from bnn_teach._fits.formulas import (
    Formula,
    Numbers,
    as_parts,
    checked_call,
    refuse_unless_function,
    trial_numbers,
)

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
    """What the reader's formula gave, what the right one gave, and whether they agree."""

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
        if self.formula is not None:
            refuse_unless_function(self.formula)

    def __call__(self, *arguments: Any) -> Answer:
        right = self.right(*arguments)
        if self.formula is None:
            return Answer(right, right, Verdict.NO_FORMULA)
        value = checked_call(self.formula, arguments, right, self.returns)
        if not _same(value, right):
            return Answer(value, right, Verdict.DIFFERS)
        return Answer(value, right, Verdict.AGREES if self._passes else Verdict.DIFFERS_ELSEWHERE)

    @cached_property
    def _passes(self) -> bool:
        assert self.formula is not None
        numbers = partial(trial_numbers, np.random.default_rng(0))
        for _ in range(_TRIALS):
            arguments = self.trial(numbers)
            right = self.right(*arguments)
            value = checked_call(self.formula, arguments, right, self.returns, " on trial inputs")
            if not _same(value, right):
                return False
        return True


def _same(value: Any, right: Any) -> bool:
    return all(
        np.abs(theirs - ours).max() <= 1e-6 * np.abs(ours).max() + 1e-12
        for theirs, ours in zip(as_parts(value), as_parts(right), strict=True)
    )


def unlike_weights(importance: NDArray) -> str:
    """Why these columns are not normalised weights, and so have no ESS; or else nothing."""
    if importance.min() < 0:
        return "some weights are negative"
    sums = importance.sum(axis=0)
    worst = sums[np.abs(sums - 1).argmax()]
    return "" if abs(worst - 1) < 1e-3 else f"weights sum to {worst:.4g}, not 1"
