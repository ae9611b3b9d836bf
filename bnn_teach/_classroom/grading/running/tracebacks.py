"""Tracebacks that a student may read: their own lines, and no line of a hidden check."""

import traceback
from pathlib import PurePath
from typing import Any

from .job import Step

MAX_MESSAGE = 2000
MAX_FRAMES = 8


def describe(error: BaseException, cells: dict[str, Step]) -> dict[str, Any]:
    """The content of a Jupyter error message. `cells` maps file names to their steps."""
    # A check that wraps the student's error has the useful frames in the cause.
    cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    shown = cause if cause and _frames(cause, cells, student_only=True) else error
    lines = _frames(shown, cells)
    if lines and type(shown).__name__ != "CheckFailed":
        lines.append(f"{type(shown).__name__}: {_message(shown)}".removesuffix(": "))
    return {"ename": type(error).__name__, "evalue": _message(error), "traceback": lines}


def _message(error: BaseException) -> str:
    try:
        text = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:
        text = ""
    return text[:MAX_MESSAGE].encode("utf-8", "replace").decode("utf-8")


def _frames(error: BaseException, cells: dict[str, Step], student_only: bool = False) -> list[str]:
    frames = list(traceback.extract_tb(error.__traceback__))
    if isinstance(error, SyntaxError) and error.filename in cells:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, "", line=error.text))
    lines = []
    library = None  # the innermost frame of a library that the student's code called
    in_student_code = False
    for frame in frames:
        code = (frame.line or "").strip()
        if cell := cells.get(frame.filename):
            in_student_code, library = cell.role == "student", None
            public = cell.public is None or code in map(str.strip, cell.public.splitlines())
            if public and (in_student_code or not student_only):
                lines.append(_format(cell.label, frame, code))
        elif in_student_code:
            library = _format("/".join(PurePath(frame.filename).parts[-2:]), frame, "")
    if library:
        lines.append(library)
    if len(lines) > MAX_FRAMES:
        lines[MAX_FRAMES // 2 : -MAX_FRAMES // 2] = ["..."]
    return lines


def _format(place: str, frame: traceback.FrameSummary, code: str) -> str:
    function = f", in {frame.name}" if frame.name.isidentifier() else ""
    return f"{place}, line {frame.lineno}{function}\n    {code[:200]}".rstrip()
