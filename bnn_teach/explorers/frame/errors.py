"""An error as its reader needs it: the message and their own lines, without the package's."""

import site
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_LIBRARIES = [str(Path(__file__).parents[2]), sysconfig.get_path("stdlib")]
_LIBRARIES += [*site.getsitepackages(), site.getusersitepackages()]
_MOST_LINES = 3


def problem(error: BaseException) -> str:
    """A ValueError is a refusal in plain words, so its type and its `raise` line add nothing."""
    refusal = type(error) is ValueError
    words = [str(error) if refusal else f"{type(error).__name__}: {error}"]
    lines = _own_lines(error)
    if not (refusal and lines and (lines[-1].line or "").startswith("raise ")):
        words += [f"In {f.name}, line {f.lineno}:  {f.line}" for f in lines[-_MOST_LINES:]]
    return "\n".join(words)


@contextmanager
def briefly() -> Iterator[None]:
    """Have IPython show an error as `problem` does. A fault of the package keeps its traceback."""
    try:
        yield
    except Exception as error:
        if type(error) is ValueError or _own_lines(error):
            lines = problem(error).splitlines()
            error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
        raise


def _own_lines(error: BaseException) -> list[traceback.FrameSummary]:
    return [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.line and not any(map(Path(frame.filename).is_relative_to, _LIBRARIES))
    ]
