"""A process that starts one kernel after another, and ends each with whatever that started.

Importing IPython and numpy takes longer than most homework does. So on Linux it imports them once,
and forks. It never sees a cell or a secret, so a kernel inherits none.

On standard input, a line of JSON orders a kernel, and an empty line ends it. The answers are the
kernel's process id with its address, and its exit code.
"""

import gc
import importlib
import json
import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
from contextlib import redirect_stdout, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from .confine import confine, installation, leave_root

HOMES = ("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP")
MAX_FILE_BYTES = 200_000_000
sys.modules.setdefault("debugpy", None)  # type: ignore[arg-type]  # optional, and slow to load


def main(method: str) -> None:
    context: Any = multiprocessing.get_context(method)
    if method == "fork":
        _preload([f"{__package__}.kernel", "ipykernel.debugger", "IPython.extensions.storemagic"])
    while line := sys.stdin.readline():
        order = json.loads(line)
        if method == "fork":
            _preload(order["preload"])
        address, announce = context.Pipe(duplex=False)
        kernel = context.Process(target=_be_a_kernel, args=(announce, order))
        kernel.start()
        announce.close()
        try:
            print(json.dumps([kernel.pid, address.recv()]), flush=True)
            sys.stdin.readline()
        except EOFError:
            sys.exit(1)  # the kernel has left its reason in the log
        finally:
            kernel.kill()
            if sys.platform != "win32":
                with suppress(OSError):
                    os.killpg(kernel.pid, signal.SIGKILL)
            kernel.join()
        print(kernel.exitcode, flush=True)


def _preload(modules: list[str]) -> None:
    for name in modules:
        with suppress(Exception), redirect_stdout(sys.stderr):
            importlib.import_module(name)
    gc.freeze()  # or each fork's first collection would copy every page


def _be_a_kernel(announce: Connection, order: dict[str, Any]) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1):  # they carry the orders
        os.dup2(nowhere, descriptor)
    work, own = Path(order["room"], "work"), Path(order["room"], "own")
    shutil.copytree(os.environ["MPLCONFIGDIR"], own)
    os.environ.update(dict.fromkeys(HOMES, str(work)), IPYTHONDIR=str(own), MPLCONFIGDIR=str(own))
    tempfile.tempdir = None
    os.chdir(work)
    if sys.platform != "win32":
        import resource

        os.setsid()  # so that whatever the notebook starts can be stopped with it
        for limit, size in [(resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, MAX_FILE_BYTES)]:
            with suppress(ValueError):  # the limit is lower already
                resource.setrlimit(limit, (size, size))
    leave_root(work.parent, readable := installation())
    if order["landlock"]:
        confine([work, own], readable, order["landlock"])
        sys.path[:] = [p for p in sys.path if any(map(Path(p).resolve().is_relative_to, readable))]
    from .kernel import serve

    serve(announce, own)


if __name__ == "__main__":
    method, scratch = sys.argv[1:]
    try:
        main(method)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)  # the grader may have been killed
