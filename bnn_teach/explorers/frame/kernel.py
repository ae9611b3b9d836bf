"""What explorers need from the Jupyter kernel: its event loop, its interrupts and its cells."""

import asyncio
import gc
import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from weakref import WeakSet

# Some front ends do not say which cell runs, so no explorer is known to have left the screen.
# Each run then counts as a new cell, and only this many keep their explorers.
RUNS_KEPT = 12


class _Shown(NamedTuple):
    cells: set[str]
    close: Callable[[], None]
    after_cell: Callable[[], None]


_shown: dict[object, _Shown] = {}
_nameless_runs: list[str] = []
# Whatever has a `stop` to call on an interrupt.
_workers: WeakSet[Any] = WeakSet()
_computing = False


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def note_shown(explorer: object, close: Callable[[], None], after_cell: Callable[[], None]) -> None:
    """Call `after_cell` after each cell, and `close` once no cell shows the explorer any more."""
    shell = _shell()
    if shell is None:
        return
    for event, callback in [("pre_run_cell", _before_cell), ("post_run_cell", _after_cell)]:
        if callback not in shell.events.callbacks[event]:
            shell.events.register(event, callback)
    shown = _shown.setdefault(explorer, _Shown(set(), close, after_cell))
    cell = _request(shell).get("cellId")
    run = shell.kernel.get_parent().get("msg_id", "")
    shown.cells.add(cell or run)
    if not cell and run not in _nameless_runs:
        _nameless_runs.append(run)
        if len(_nameless_runs) > RUNS_KEPT:
            _clear(shell, [_nameless_runs.pop(0)])


def in_a_cell() -> bool:
    """False while the kernel answers a widget's message, or a page that has been reloaded."""
    shell = _shell()
    return shell is None or shell.kernel.get_parent().get("msg_type") == "execute_request"


def on_screen() -> list[Any]:
    """The explorers that cells have shown, oldest first."""
    return list(_shown)


def stop_on_interrupt(worker: Any) -> None:
    """Let the stop button reach work between cells, when the kernel would ignore it."""
    _workers.add(worker)
    ignored = signal.getsignal(signal.SIGINT) is signal.SIG_IGN
    if ignored and _shell() and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, _on_interrupt)


@contextmanager
def interruptible() -> Iterator[None]:
    """Within this, an interrupt raises KeyboardInterrupt, so that it can end an endless loop."""
    global _computing
    _computing = True
    try:
        yield
    finally:
        _computing = False


def _on_interrupt(*_: Any) -> None:
    if loop := running_loop():
        loop.call_soon_threadsafe(_stop_all)
    if _computing:
        raise KeyboardInterrupt


def _stop_all() -> None:
    for worker in list(_workers):
        worker.stop()


def _after_cell(result: Any) -> None:
    for shown in _shown.values():
        shown.after_cell()
    if result is not None and isinstance(result.error_in_exec, KeyboardInterrupt):
        _stop_all()


def _before_cell(_: Any) -> None:
    shell = _shell()
    request = _request(shell)
    _clear(shell, [request.get("cellId"), *request.get("deletedCells", [])])


def _clear(shell: Any, cells: Collection[Any]) -> None:
    """Close the explorers that only these cells showed."""
    for shown in _shown.values():
        shown.cells.difference_update(cells)
    if gone := [explorer for explorer, shown in _shown.items() if not shown.cells]:
        while gone:
            _forget(shell, gone.pop())
        # Figures are full of cycles, and hold megabytes that the collector cannot see.
        gc.collect()


def _forget(shell: Any, explorer: object) -> None:
    _shown.pop(explorer).close()
    # IPython keeps each cell's last value, and so would keep every explorer with its data.
    outputs = shell.user_ns.get("Out", {})
    outputs = outputs if isinstance(outputs, dict) else {}  # the name may have been reused
    for number in [n for n, value in outputs.items() if value is explorer]:
        del outputs[number]
        for names in (shell.user_ns, shell.user_ns_hidden):
            names.pop(f"_{number}", None)


def _shell() -> Any:
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell if hasattr(getattr(shell, "kernel", None), "get_parent") else None


def _request(shell: Any) -> dict[str, Any]:
    """What the front end said about the cell that is running."""
    return shell.kernel.get_parent().get("metadata") or {}
