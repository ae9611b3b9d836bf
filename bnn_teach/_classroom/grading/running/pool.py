"""Keep a starter of kernels for each notebook that runs at once, and leave nothing running."""

import json
import os
import shutil
import site
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from . import confine
from .job import Job, MachineFault, Outcome

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
# For one's own notebook. macOS's sandbox has not been tried, so only `grade` depends on it.
CONFINE_OWN_WORK = sys.platform == "linux"
# All that Python needs of the environment in order to start and find its libraries.
PASSED_ON = (
    "PATH", "PATHEXT", "SYSTEMROOT", "WINDIR", "COMSPEC", "CONDA_PREFIX",
    "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "LANG", "LC_ALL",
)  # fmt: skip


def default_size(memory: float) -> int:
    """One notebook for each core, if memory allows. This process can feed no more than eight."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cores or 1, 8, int(psutil.virtual_memory().total / 1e6 / memory)))


class Pool:
    """`run` may be called from each of its `threads` at once."""

    def __init__(self, *, confined: bool, size: int = 1) -> None:
        self.confined, self.size, self.threads = confined, size, ThreadPoolExecutor(size)
        self.closed, self.lock = threading.Event(), threading.Lock()
        self.starters: list[Starter] = []
        self.idle: list[Starter] = []

    def run(self, job: Job) -> list[Outcome]:
        """A job that runs alone gets a second try. After that, MachineFault gives the cause."""
        if job.alone:
            with suppress(MachineFault):
                return self._try(job)
        return self._try(job)

    def _try(self, job: Job) -> list[Outcome]:
        try:
            with self.lock:
                if self.closed.is_set():
                    raise MachineFault("interrupted")
                self.starters += [] if self.idle else [Starter(self.confined)]
                starter = self.idle.pop() if self.idle else self.starters[-1]
                from . import judge, run  # slow to import, so while the first starter starts

                judge.pytest_session()
            try:
                return run.Run(job, starter, self.closed).outcomes()
            finally:
                if starter.process.poll() is None:
                    self.idle.append(starter)
        except OSError as error:
            raise MachineFault(error.strerror or str(error)) from None

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.closed.set()
        self.threads.shutdown(cancel_futures=True)
        for starter in self.starters:
            starter.close()


class Starter:
    """Our end of a process that runs starter.py."""

    def __init__(self, confined: bool) -> None:
        self.landlock = confine.LANDLOCK if confined else 0
        self.scratch = Path(tempfile.mkdtemp(prefix="bnn-")).resolve()
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process: Any = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.starter", START_METHOD, self.scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            cwd=self.scratch,
            env=_environment(self.scratch),
            encoding="utf-8",
            # Ctrl-C is for this process alone, which then stops the others in good order.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def start_kernel(self, room: str, preload: list[str]) -> tuple[int, dict[str, Any]]:
        order = {"room": room, "preload": preload, "landlock": self.landlock}
        return self._ask(json.dumps(order))

    def end_kernel(self) -> int:
        return int(self._ask(""))

    def _ask(self, line: str) -> Any:
        try:
            print(line, file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline())
        except (OSError, ValueError):
            if self.process.wait() <= 0:
                raise MachineFault("the process that ran the notebook was killed") from None
        self.log.seek(0)
        said = self.log.read().decode("utf-8", "replace").splitlines() or ["it gave no reason"]
        raise MachineFault(f"the kernel did not start ({said[-1]})")

    def close(self) -> None:
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=10)
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        self.log.close()
        shutil.rmtree(self.scratch, ignore_errors=True)


def _environment(scratch: Path) -> dict[str, str]:
    """The notebooks see none of this process's other variables."""
    variables = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    variables |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(scratch))
    variables |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    if search_path := os.environ.get("PYTHONPATH"):
        folders = [str(Path(part).absolute()) for part in search_path.split(os.pathsep)]
        variables["PYTHONPATH"] = os.pathsep.join(folders)
    return variables | {
        "PYTHONUSERBASE": site.getuserbase(),
        "PYTHONHASHSEED": "0",  # the order of a set must not change a grade
        "PYTHONUTF8": "1",
        "MPLBACKEND": "agg",
        "MPLCONFIGDIR": str(_with_font_lists(scratch / "matplotlib")),
        "PIP_NO_INDEX": "1",
        "PIP_DRY_RUN": "1",
    }


def _with_font_lists(folder: Path) -> Path:
    """Copy matplotlib's lists of the fonts: it takes seconds to make them again."""
    from matplotlib import get_cachedir

    folder.mkdir()
    for file in Path(get_cachedir()).glob("fontlist*.json"):
        shutil.copy(file, folder)
    return folder
