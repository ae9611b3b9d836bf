"""The cell at the end of a set, which shows the score so far."""

import ast
import io
import sys
import tokenize
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

from bnn_teach.homework.calling import NOT_ANSWERED, silence
from bnn_teach.homework.mistakes import CheckFailed


def show_score(*checks: tuple[str, float, str]) -> None:
    """Run each check on the answers as they stand in this kernel, and print the points.

    A check is (exercise, points, source). In a master, write `show_score()` on a line of its own:
    `bnn-teach release` puts the visible checks into the student's copy.
    """
    if not checks:
        print("In the student's copy, this cell shows the score on the visible checks.")
        return
    variables = sys._getframe(1).f_globals  # the notebook's
    width, score, lines = max(len(name) for name, _, _ in checks), 0.0, []
    for name, points, source in checks:
        earned, verdict = _try(source, points, dict(variables))
        verdict = "Skipped" if verdict == NOT_ANSWERED.name and not points else verdict
        score += earned
        lines.append(f"{name:{width}}  {earned:g}/{points:g}  {verdict}")
    print(*lines, sep="\n")
    print(f"\nScore: {score:g}/{sum(points for _, points, _ in checks):g} on the visible checks.")
    print("This is for the answers as you last ran them. Save the notebook before you hand it in.")


@contextmanager
def optional() -> Iterator[None]:
    """Round the check of an exercise with no points: a blank answer does not stop Run All."""
    try:
        yield
    except (CheckFailed, NotImplementedError) as error:
        if isinstance(error, CheckFailed) and error.mistake != NOT_ANSWERED.name:
            raise
        print("Skipped: this exercise is optional, and has no answer.")


def split_closing(statements: list[ast.stmt]) -> tuple[list[ast.stmt], ast.expr]:
    """A check's statements, and apart from them the expression that it ends in, or None."""
    if statements and isinstance(last := statements[-1], ast.Expr):
        return statements[:-1], last.value
    return statements, ast.Constant(None)


def partial_credit(value: object, source: str) -> float | None:
    """As in nbgrader, a check that ends in a number earns that much, up to its points.

    After a semicolon IPython shows no value, so there is none. The grader uses this rule too.
    """
    if not isinstance(value, Real) or isinstance(value, bool) or not float(value) >= 0:
        return None
    tokens = tokenize.generate_tokens(io.StringIO(source).readline)
    words = [t.string for t in tokens if t.string.strip() and t.type != tokenize.COMMENT]
    return None if words[-1] == ";" else min(float(value), sys.float_info.max)


def _try(source: str, points: float, variables: dict[str, Any]) -> tuple[float, str]:
    try:
        body, closing = split_closing(ast.parse(source).body)
    except (SyntaxError, ValueError):
        return 0.0, "Run this check in its own cell"
    try:
        with silence():
            exec(compile(ast.Module(body, []), "<check>", "exec"), variables)
            credit = partial_credit(eval(ast.unparse(closing), variables), source)
    except CheckFailed as failure:
        return 0.0, failure.mistake
    except NameError:
        return 0.0, "Not run: run the set-up cell and this answer"
    except (Exception, SystemExit) as error:
        return 0.0, "Not answered" if type(error) is NotImplementedError else type(error).__name__
    if credit is None or credit >= points:
        return points, "Passed"
    return credit, "Partial credit"
