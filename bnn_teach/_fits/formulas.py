"""A student's formula in the place of the package's own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from functools import partial
from traceback import FrameSummary
from typing import Any

import numpy as np

from .. import _checks as checks, adam, gaussian, layers
from .._tracebacks import own_lines, quoted
from ..arrays import Array
from ..gaussian import MeanField
from .probes import gradient_of

Formula = Callable[..., Any]
Numbers = Callable[..., Array]
HOMES = {"lrt_layer": layers, "kl": gaussian, "adam_step": adam}


@contextmanager
def using(**formulas: Formula) -> Iterator[None]:
    """Within the `with` block, every fit runs your `lrt_layer`, `kl` or `adam_step`.

        with bt.using(lrt_layer=my_layer):
            fit = bt.fit_vi(model, x, y)

    Each takes the arguments of the function that it replaces, and may call that function.
    """
    for name, formula in formulas.items():
        checks.one_of("Each name in `using`", name, HOMES)
        _try(name, formula)
    with ExitStack() as stack:
        for name, formula in formulas.items():
            usual = getattr(HOMES[name], name)
            stack.callback(setattr, HOMES[name], name, usual)
            setattr(HOMES[name], name, partial(_in_place_of, name, usual, formula))
        yield


def is_replaced(name: str) -> bool:
    """Whether the file's own function has given way to another. Its twin must then do so too."""
    return getattr(getattr(HOMES[name], name), "__globals__", None) is not vars(HOMES[name])


def _in_place_of(name: str, usual: Formula, formula: Formula, *arguments: Any) -> Any:
    """While the formula runs, the name means what it did before, or it could only call itself."""
    stand_in = getattr(HOMES[name], name)
    setattr(HOMES[name], name, usual)
    try:
        return formula(*arguments)
    finally:
        setattr(HOMES[name], name, stand_in)


def _try(name: str, formula: Formula) -> None:
    """Name a mistake now, which a fit would report only as having diverged."""
    refuse_unless_function(formula)
    numbers = partial(trial_numbers, np.random.default_rng(0))
    inputs, noise, moments = numbers(5, 4, 2), numbers(5, 4, 6), numbers(2, 3, 6)
    q, prior, averages = MeanField(*moments), MeanField(*numbers(2, 3, 6)), (*numbers(2, 7) ** 2,)
    trials: dict[str, tuple[tuple[Any, ...], str]] = {
        "lrt_layer": ((inputs, q, noise), "pre-activations"),
        "kl": ((q, prior), "sum over the weights"),
        "adam_step": ((numbers(7), numbers(7), averages, 1, 0.1), "new values and two averages"),
    }
    arguments, returns = trials[name]
    checked_call(formula, arguments, getattr(HOMES[name], name)(*arguments), returns)

    def of_q(moments: Array) -> Array:
        traced = MeanField(moments[0], moments[1])
        return formula(*(traced if argument is q else argument for argument in arguments))

    if name != "adam_step":
        gradient_of(f"Your {name}", of_q, moments)


def refuse_unless_function(formula: Any) -> None:
    if not callable(formula):
        raise ValueError(f"Pass the function itself, with no brackets, not {formula!r:.60}.")


def trial_numbers(rng: np.random.Generator, *shape: int) -> Array:
    """Half are negative. In size, half are from 0.4 to 0.8, and half from 1.3 to 2.5."""
    count = int(np.prod(shape))
    sign, side = (rng.permutation(np.resize(rng.permutation([-1, 1]), count)) for _ in range(2))
    return (sign * np.exp(side * rng.uniform(0.25, 0.9, count))).reshape(shape)


def checked_call(
    formula: Formula, arguments: tuple[Any, ...], right: Any, returns: str, where: str = ""
) -> Any:
    """The formula's result, which must be finite numbers in the shape of the `right` one.

    `returns` names that result, and `where` the arguments, for messages.
    """
    with np.errstate(all="ignore"):  # copies, since a formula may write into what it is given
        found = formula(*deepcopy(arguments))
    if found is None:
        raise formula_error(formula, f"returned nothing{where}. Does it end with `return`?")
    several = isinstance(right, tuple)
    parts = found if several and isinstance(found, tuple | list) else [found]
    given, wanted = (" and ".join(map(_form, each)) for each in (parts, as_parts(right)))
    if given != wanted:
        problem = f"must return the {returns}: {wanted}{where}. It gave {given}."
        raise formula_error(formula, problem)
    value = tuple(np.asarray(part, float) for part in parts)
    if not all(np.isfinite(part).all() for part in value):
        raise formula_error(
            formula,
            f"returned NaN or infinity{where}. Does it take the root or the log of a negative "
            "number, or divide by zero? An exponential can round to zero or to infinity.",
            _lines_to_first_nan(formula, arguments),
        )
    return value if several else value[0]


def formula_error(formula: Any, problem: str, lines: Sequence[str] = ()) -> ValueError:
    """An error that names the student's function, and quotes these lines or else its last."""
    name = getattr(formula, "__name__", "Your function")
    if not lines and (code := getattr(formula, "__code__", None)):
        last = max(number or 0 for *_, number in code.co_lines())
        lines = [quoted(name, FrameSummary(code.co_filename, last, name))]
    return ValueError("\n".join([f"{name} {problem}", *lines]))


def as_parts(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _lines_to_first_nan(formula: Formula, arguments: tuple[Any, ...]) -> list[str]:
    try:
        with np.errstate(all="raise", under="ignore"):
            formula(*deepcopy(arguments))
    except FloatingPointError as error:
        return own_lines(error)
    return []


def _form(part: Any) -> str:
    try:
        array = np.asarray(part)
    except ValueError:
        return f"a {type(part).__name__} of unlike arrays"
    return f"shape {array.shape}" if array.dtype.kind in "biuf" else f"{part!r:.40}"
