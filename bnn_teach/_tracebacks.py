"""A traceback, cut down to the lines that its reader wrote."""

import site
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path

MOST_LINES = 4
_LIBRARIES = [str(Path(__file__).parent), sysconfig.get_path("stdlib")]
_LIBRARIES += [*site.getsitepackages(), site.getusersitepackages()]


def outside_libraries(frame: traceback.FrameSummary) -> str:
    """The function's name, unless Python, this package or another one holds it."""
    in_library = any(map(Path(frame.filename).is_relative_to, _LIBRARIES))
    return "" if in_library else frame.name


def own_lines(
    error: BaseException, place: Callable[[traceback.FrameSummary], str] = outside_libraries
) -> list[str]:
    """The last lines that led to the error. `place` names a frame, or gives "" to leave it out."""
    frames = list(traceback.extract_tb(error.__traceback__))
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, "", line=error.text))
    lines = [quoted(where, frame) for frame in frames if frame.line and (where := place(frame))]
    return lines[-MOST_LINES:]


def quoted(where: str, frame: traceback.FrameSummary) -> str:
    return f"In {where}, line {frame.lineno}:  {frame.line:.200}"
