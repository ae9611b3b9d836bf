"""An error as its reader needs it: the message and their own lines, without the package's."""

from collections.abc import Iterator
from contextlib import contextmanager

from bnn_teach._tracebacks import own_lines


def problem(error: BaseException) -> str:
    """A ValueError is a refusal in plain words, so its type and its `raise` line add nothing."""
    lines = own_lines(error)
    if type(error) is not ValueError:
        return "\n".join([f"{type(error).__name__}: {error}", *lines])
    if lines and ":  raise " in lines[-1]:
        return str(error)
    return "\n".join([str(error), *lines])


@contextmanager
def briefly() -> Iterator[None]:
    """Have IPython show an error as `problem` does. A fault of the package keeps its traceback."""
    try:
        yield
    except Exception as error:
        if type(error) is ValueError or own_lines(error):
            lines = problem(error).splitlines()
            error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]
        raise
