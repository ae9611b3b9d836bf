"""The cell at the end of a set, which shows the score so far."""

import ast
import inspect
from numbers import Real
from typing import Any

from bnn_teach._classroom.grading.code import ends_in_a_semicolon
from bnn_teach.homework.calling import silence
from bnn_teach.homework.mistakes import CheckFailed


def show_score(*checks: tuple[str, float, str]) -> None:
    """Run each check on the answers as they stand in this kernel, and print the points.

    A check is (exercise, points, source). In a master, write `show_score()` on a line of its own:
    `bnn-teach release` puts the visible checks into the student's copy.
    """
    if not checks:
        print("In the student's copy, this cell shows the score on the visible checks.")
        return
    frame = inspect.currentframe()
    variables = frame.f_back.f_globals if frame and frame.f_back else {}
    width, score, lines = max(len(name) for name, _, _ in checks), 0.0, []
    for name, points, source in checks:
        earned, verdict = _try(source, points, dict(variables))
        score += earned
        lines.append(f"{name:{width}}  {earned:g}/{points:g}  {verdict}")
    print(*lines, sep="\n")
    print(f"\nScore: {score:g}/{sum(points for _, points, _ in checks):g} on the visible checks.")
    print("This is for the answers as you last ran them. Save the notebook before you hand it in.")


def _try(source: str, points: float, variables: dict[str, Any]) -> tuple[float, str]:
    try:
        *first, last = ast.parse(source).body
    except (SyntaxError, ValueError):
        return 0.0, "Run this check in its own cell"
    try:
        with silence():
            closing = last.value if isinstance(last, ast.Expr) else ast.Constant(None)
            body = first if isinstance(last, ast.Expr) else [*first, last]
            exec(compile(ast.Module(body, []), "<check>", "exec"), variables)
            value = eval(ast.unparse(closing), variables)
    except CheckFailed as failure:
        return 0.0, failure.mistake
    except NameError:
        return 0.0, "Not run: run the set-up cell and this answer"
    except (Exception, SystemExit) as error:
        return 0.0, "Not answered" if type(error) is NotImplementedError else type(error).__name__
    # As in grading, a check that ends in a number gives that much partial credit.
    if isinstance(value, Real) and not (isinstance(value, bool) or ends_in_a_semicolon(source)):
        return (
            (float(value), "Partial credit") if 0 <= float(value) < points else (points, "Passed")
        )
    return points, "Passed"
