"""Run a student's function: in silence, and with any failure turned into a hint."""

import contextlib
import io
import logging
import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

import numpy as np
from autograd.extend import Box

from bnn_teach._tracebacks import own_lines
from bnn_teach.homework.mistakes import CheckFailed, Mistake

Answer = Callable[..., Any]

NOT_ANSWERED = Mistake(
    "Not answered",
    "Replace `raise NotImplementedError()` with your code, then run that cell and this one.",
)
NOT_A_FUNCTION = Mistake(
    "Not a function",
    "The exercise's name no longer refers to a function. Has another cell used it for a "
    "variable? Rename that, and run the answer cell again.",
)
NOTHING_RETURNED = Mistake(
    "Nothing returned", "Your function gave None. It must `return` its result, not print it."
)
RAISED = Mistake("Error in your code", "Your function raised an error when the check called it.")
INPUT_CHANGED = Mistake(
    "Input changed",
    "Your function altered an array that belongs to its caller. `a += b` and `a[i] = b` write "
    "into a; `a = a + b` makes a new array.",
)
PLAIN_NUMPY = Mistake(
    "Plain numpy in place of autograd.numpy",
    "Your function calls plain numpy, which autograd cannot always follow. Remove any `import "
    "numpy`, and run the set-up cell again: its np is autograd.numpy.",
)
NOT_DIFFERENTIABLE = Mistake(
    "Autograd cannot follow your code",
    "Autograd has to differentiate this function. It cannot see through float(), math, scipy, "
    "assignment into an array, or a method such as a.dot(b): use np functions and operators.",
)

# What autograd cannot follow, as it appears in an answer or an error, and what to write instead.
INSTEAD = {
    "diagonal": ("np.diagonal", "np.diag(a)"),
    "einstein": ("np.einsum with an index twice in one array", "np.trace or np.diag"),
    "float": ("float()", "the value as it is"),
    "item": ("the method item()", "the value as it is"),
    "math": ("the math module", "the same function of np"),
    "scipy": ("scipy", "np functions"),
    "stats": ("scipy.stats", "np functions"),
    "average": ("np.average", "np.mean(a)"),
    "multi_dot": ("np.linalg.multi_dot", "a @ b @ c"),
    "pad": ("np.pad", "np.concatenate"),
    "insert": ("np.insert", "np.concatenate"),
    "vdot": ("np.vdot", "np.sum(a * b)"),
    "asarray": ("np.asarray", "the value as it is"),
    "dot": ("the method a.dot(b)", "a @ b"),  # last, since it may be np.dot, which is fine
}


class _Discard(io.StringIO):
    """A stream that keeps nothing, however much is printed."""

    def write(self, text: str) -> int:
        return len(text)


def _open_figures() -> set[int]:
    pyplot = sys.modules.get("matplotlib.pyplot")
    return set(pyplot.get_fignums()) if pyplot else set()


@contextlib.contextmanager
def silence() -> Iterator[None]:
    """Swallow prints, logs, warnings, displays and figures: a grader compares a check's output."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(_Discard()))
        stack.enter_context(contextlib.redirect_stderr(_Discard()))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(np.errstate(all="ignore"))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        if "IPython" in sys.modules:
            from IPython.utils.capture import capture_output

            stack.enter_context(capture_output(stdout=False, stderr=False))
        figures = _open_figures()
        try:
            yield
        finally:
            for number in _open_figures() - figures:
                sys.modules["matplotlib.pyplot"].close(number)


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def autograd_mistake(answer: Answer, error: BaseException | None = None) -> Mistake:
    """The likelier reason why autograd could not differentiate `answer`."""
    code = getattr(answer, "__code__", None)
    names = _names(code) if code else set()
    if any(name == "numpy" or answer.__globals__.get(name) is np for name in names):
        return PLAIN_NUMPY
    signs = r"VJP of (\w+)|make_(diagonal)|(einstein) sum|ArrayBox' object has no attribute '(\w+)"
    quoted = re.search(signs, str(error))
    name = quoted and quoted[quoted.lastindex or 0]
    used = [name for name in INSTEAD if name in names]
    if name := name or (used[0] if used else None):
        what, instead = INSTEAD.get(name, (name, "other np functions and operators"))
        hint = f"Autograd has to differentiate this function, and cannot follow {what}."
        return NOT_DIFFERENTIABLE._replace(hint=f"{hint} Your maths may be right: use {instead}.")
    return NOT_DIFFERENTIABLE


def describe(error: BaseException) -> list[str]:
    """The last lines of the student's own code that led to the error, and then the error."""
    lines = [f"  {line}" for line in own_lines(error)]
    return [*lines, f"{type(error).__name__}: {str(error)[:400]}"]


def _while_differentiating(error: BaseException) -> bool:
    """Whether the error arose with autograd's traced values about, and not from their shapes."""
    if "shape" in str(error) or "mismatch" in str(error) or isinstance(error, NameError):
        return False
    modules = (
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    return "autograd.core" in modules and any(
        sign in str(error) for sign in ("Box", "dtype('O')", "with a sequence", "VJP")
    )


def call(answer: Answer, *arguments: Any) -> Any:
    """`answer(*arguments)`, on copies of the arrays; raises `CheckFailed` if that goes wrong."""
    if not callable(answer):
        raise NOT_A_FUNCTION.failure()
    copies = [item.copy() if isinstance(item, np.ndarray) else item for item in arguments]
    try:
        result = answer(*copies)
    except CheckFailed:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, NotImplementedError) and not str(error):
            raise NOT_ANSWERED.failure() from None
        mistake = autograd_mistake(answer, error) if _while_differentiating(error) else RAISED
        raise mistake.failure(*describe(error)) from None
    if result is None:
        raise NOTHING_RETURNED.failure()
    # Where plain numpy has swallowed a traced value, it comes out of `grad` still in its box.
    first = result.flat[:1] if isinstance(result, np.ndarray) else [result]
    if _any_traced(first) and not _any_traced(arguments):
        raise autograd_mistake(answer).failure()
    for before, after in zip(arguments, copies, strict=True):
        if isinstance(before, np.ndarray) and not np.array_equal(before, after):
            raise INPUT_CHANGED.failure()
    return result


def _any_traced(values: Any) -> bool:
    return any(isinstance(value, Box) for value in values)
