"""An error that a student may read: their own lines, and no line of a hidden check."""

from traceback import FrameSummary
from typing import Any

from bnn_teach._tracebacks import own_lines

from .job import Step

MAX_MESSAGE = 2000


def describe(error: BaseException, cells: dict[str, Step]) -> dict[str, Any]:
    """The content of a Jupyter error message. `cells` maps file names to their steps."""

    def public(frame: FrameSummary) -> str:
        if (cell := cells.get(frame.filename)) is None:
            return ""
        quotable = [line.strip() for line in (cell.public or "").splitlines()]
        if cell.public is not None and frame.line not in quotable:
            return ""
        return f"{frame.name}, {cell.label}" if frame.name.isidentifier() else cell.label

    def students(frame: FrameSummary) -> str:
        cell = cells.get(frame.filename)
        return public(frame) if cell and cell.role == "student" else ""

    # A check that wraps the student's error has the useful lines in the cause.
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    shown = cause if cause and own_lines(cause, students) else error
    lines = own_lines(shown, public)
    if lines and type(shown).__name__ != "CheckFailed":
        lines.append(f"{type(shown).__name__}: {_message(shown)}".removesuffix(": "))
    return {"ename": type(error).__name__, "evalue": _message(error), "traceback": lines}


def _message(error: BaseException) -> str:
    try:
        text = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        text = ""
    return text[:MAX_MESSAGE].encode("utf-8", "replace").decode("utf-8")
