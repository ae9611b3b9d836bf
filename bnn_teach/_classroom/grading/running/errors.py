"""An error that a student may read: their own lines, and no line of a hidden check."""

from traceback import FrameSummary
from typing import Any

from bnn_teach._tracebacks import own_lines

from .job import Step

MAX_MESSAGE = 2000


def describe(error: BaseException, cells: dict[str, Step]) -> dict[str, Any]:
    """The content of a Jupyter error message. `cells` maps file names to their steps."""

    def public(frame: FrameSummary) -> str:
        if (cell := cells.get(frame.filename)) is None or frame.line in cell.hidden:
            return ""
        return f"{frame.name}, {cell.label}" if frame.name.isidentifier() else cell.label

    def students(frame: FrameSummary) -> str:
        cell = cells.get(frame.filename)
        return public(frame) if cell and cell.role == "student" else ""

    hidden = [line for cell in cells.values() for line in cell.hidden if len(line) > 10]
    # A check that wraps the student's error has the useful lines in the cause.
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    shown = cause if cause and own_lines(cause, students) else error
    lines = own_lines(shown, public)
    if lines and type(shown).__name__ != "CheckFailed":
        lines.append(f"{type(shown).__name__}: {_message(shown, hidden)}".removesuffix(": "))
    return {"ename": type(error).__name__, "evalue": _message(error, hidden), "traceback": lines}


def _message(error: BaseException, hidden: list[str]) -> str:
    """A hidden check's message may quote the line that failed."""
    try:
        text = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        text = ""
    for line in hidden:
        text = text.replace(line, "[hidden]")
    return text[:MAX_MESSAGE].encode("utf-8", "replace").decode("utf-8")
