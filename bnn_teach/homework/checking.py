"""Hold an answer against an oracle, and work out which mistake explains a difference."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import autograd
import autograd.numpy as anp
import numpy as np

from bnn_teach.homework.calling import (
    NOT_ANSWERED,
    Answer,
    autograd_mistake,
    call,
    describe,
    silence,
)
from bnn_teach.homework.mistakes import CheckFailed, Mistake, Suspects
from bnn_teach.homework.oracles import Array, derivative

Check = Callable[..., None]
Sizes = Sequence[tuple[int, ...]]

NOT_FINITE = Mistake(
    "NaN or infinity",
    "Your result is not finite. Look for the log or root of a negative number, a division by "
    "zero, or an exp that overflows.",
)
UNDERFLOW = Mistake(
    "Underflow or overflow",
    "Your result is not finite. In floating point exp(-750) is 0 and exp(750) is infinite. "
    "Take differences of logs first, and exponentiate last.",
)
WRONG_SIGN = Mistake("Wrong sign", "Your result is the negative of the right one.")


def check(*usual_sizes: tuple[int, ...]) -> Callable[[Check], Check]:
    """Turn `check_NAME(answer, rng, *size)`, which tries one case, into a check of several.

    The result is called as `check_NAME(answer, seed=0, sizes=None)`, and prints "Passed: NAME".
    """
    if not usual_sizes or not all(isinstance(size, tuple) for size in usual_sizes):
        raise ValueError(
            "Give check a tuple for each case, as in @check((3,), (1,)), or @check(())."
        )

    def decorate(trial: Check) -> Check:
        def public(answer: Answer, *, seed: int = 0, sizes: Sizes | None = None) -> None:
            cases = usual_sizes if sizes is None else sizes
            if len(cases) == 0:
                raise ValueError("sizes is empty, so nothing would be checked; give at least one.")
            rng = np.random.default_rng(seed)
            with silence():
                for count, size in enumerate(cases):
                    try:
                        trial(answer, rng, *size)
                    except CheckFailed as failure:
                        shown = _with_its_size(failure, size, cases[:count], trial)
                        raise shown.with_traceback(None) from None
            # The line that a grader looks for; in one piece, so that a kernel sends one message.
            sys.stdout.write(f"Passed: {trial.__name__.removeprefix('check_')}\n")

        for attribute in ("__name__", "__qualname__", "__doc__", "__module__"):
            setattr(public, attribute, getattr(trial, attribute))
        return public

    return decorate


def _with_its_size(
    failure: CheckFailed, size: tuple[int, ...], passed: Sizes, trial: Check
) -> CheckFailed:
    """An answer that is right for some shapes alone is hard to mend without knowing which."""
    if not passed or tuple(size) in map(tuple, passed) or failure.mistake == NOT_ANSWERED.name:
        return failure
    letters = re.search(r"size is (\(.*?\))", " ".join((trial.__doc__ or "").split()))
    words = f"It failed for {letters[1] + ' =' if letters else 'the size'} {tuple(size)}"
    if len(set(size)) < len(size) and max(size) > 1:
        words += ", where two lengths are equal, so an array may be square"
    words += f". It passed for {', '.join(str(tuple(each)) for each in passed)}."
    first, newline, rest = failure.hint.partition("\n")
    return CheckFailed(failure.mistake, f"{first} {words}{newline}{rest}")


def close(got: Any, expected: Any) -> bool:
    """Equal to five digits: looser than any oracle's error, tighter than any real mistake."""
    if np.shape(got) != np.shape(expected):
        return False
    floor = 1e-7 + 1e-6 * np.max(np.abs(np.nan_to_num(expected)))
    return bool(np.allclose(got, expected, rtol=1e-5, atol=floor, equal_nan=True))


def numbers(result: Any, what: str = "The result") -> Array:
    """`result` as an array of floats."""
    try:
        array = np.real_if_close(np.asarray(result))
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise CheckFailed(
            "Wrong shape",
            f"{what} should be one real number or one array of them, not this "
            f"{type(result).__name__}.",
        )
    return array.astype(float)


def validate(
    result: Any, shape: tuple[int, ...], what: str = "The result", not_finite: Mistake = NOT_FINITE
) -> Array:
    """`result` as a finite array of the given shape."""
    array = numbers(result, what)
    if array.shape != shape:
        wanted = f"have shape {shape}" if shape else "be a single number"
        raise CheckFailed(
            "Wrong shape",
            f"{what} should {wanted}; yours has shape {array.shape}. Look at the axis of each "
            "sum, and at what broadcasting does to (N,) beside (N, 1).",
        )
    if not np.isfinite(array).all():
        raise not_finite.failure()
    return array


def _unexplained(got: Array, expected: Array, what: str, hint: str) -> CheckFailed:
    worst = np.unravel_index(np.argmax(np.abs(got - expected)), got.shape)
    place = f"{what}, at index {[int(i) for i in worst]}," if worst else what
    detail = f"{place} is {got[worst]:.6g} where {expected[worst]:.6g} was expected."
    if close(-got, expected):
        return WRONG_SIGN.failure(detail)
    factor = got[worst] / expected[worst]
    if got.size > 1 and factor != 0 and np.isfinite(factor) and close(got, factor * expected):
        return CheckFailed(
            "Wrong by a factor", f"{what} is {factor:.4g} times the right one.\n{hint}"
        )
    return CheckFailed("Wrong value", f"{hint}\n{detail}")


def judge(
    result: Any,
    expected: Any,
    suspects: Callable[[], Suspects],
    hint: str,
    *,
    parts: Sequence[str] = (),
    not_finite: Mistake = NOT_FINITE,
) -> None:
    """Raise `CheckFailed` unless `result` is `expected`, naming the first suspect that matches.

    `hint` is for a difference that no suspect explains. If the result is a tuple, `parts` names
    its items; a suspect then has to explain only the first wrong one, and may give None for any.
    """
    if parts:
        is_sequence = isinstance(result, tuple | list) or np.ndim(result) > 0
        if not is_sequence or len(result) != len(parts):
            raise CheckFailed("Wrong shape", f"Return {len(parts)} things: {', '.join(parts)}.")
    else:
        result, expected = [result], [expected]
    for index, what in enumerate(parts or ["The result"]):
        got, wanted = numbers(result[index], what), np.asarray(expected[index], dtype=float)
        if close(got, wanted):
            continue
        for mistake, outcome in suspects():
            symptom = outcome[index] if parts else outcome
            if symptom is not None and np.isfinite(symptom).any() and close(got, symptom):
                raise mistake.failure()
        raise _unexplained(validate(got, wanted.shape, what, not_finite), wanted, what, hint)


def differentiable(answer: Answer, arguments: Sequence[Any], *positions: int) -> None:
    """Require autograd's derivative, in each of these arguments, to match finite differences."""
    for position in positions:
        before, point, after = arguments[:position], arguments[position], arguments[position + 1 :]

        def along(step: Any, before: Any = before, point: Any = point, after: Any = after) -> Any:
            # Scaling keeps a variance positive and a covariance symmetric.
            return anp.sum(answer(*before, point * (1 + step[0]), *after))

        try:
            slope = autograd.grad(along)(np.zeros(1))
            agrees = close(slope, derivative(along, np.zeros(1)))
        except Exception as error:
            raise autograd_mistake(answer, error).failure(*describe(error)) from None
        if not agrees:
            raise autograd_mistake(answer).failure("The value is right, but its gradient is not.")


def compare(
    answer: Answer,
    arguments: Sequence[Any],
    expected: Any,
    suspects: Callable[[], Suspects] | Mapping[Mistake, Any] | None = None,
    hint: str = "No known mistake explains it. Try a case that is small enough to do by hand.",
    *,
    parts: Sequence[str] = (),
    not_finite: Mistake = NOT_FINITE,
) -> None:
    """Raise `CheckFailed` unless `answer(*arguments)` is `expected`, to about five digits.

    Args:
        suspects: each `Mistake`, with the result that it leads to. The first that fits is named.
            A dictionary, or a function that yields pairs and is called only for a wrong answer.
        hint: for a difference that no suspect explains.
        parts: if the result is a tuple, a name for each item.
        not_finite: the mistake to name for NaN or infinity.
    """
    listed = suspects if callable(suspects) else (suspects or {}).items
    judge(call(answer, *arguments), expected, listed, hint, parts=parts, not_finite=not_finite)
