"""Start workers, hand them jobs, and leave nothing running."""

import json
import os
import queue
import shutil
import site
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psutil

from .job import Job, MachineFault, Outcome
from .machine import untested_libraries

START_METHOD = "fork" if sys.platform == "linux" else "spawn"
# All that Python needs of the environment in order to start and find its libraries.
PASSED_ON = (
    "PATH", "PATHEXT", "SYSTEMROOT", "WINDIR", "COMSPEC", "CONDA_PREFIX",
    "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME", "LANG", "LC_ALL",
)  # fmt: skip
IN_A_RUN = "BNN_TEACH_IN_A_RUN"  # set in every kernel, so that `check` does not call itself
STOP = ".bnn-teach-stop"  # this file, in a worker's folder, tells it to end


class Pool:
    """`run` may be called from `size` threads at once.

    With `private=True` the notebooks see none of this process's environment variables.
    """

    def __init__(self, size: int, *, private: bool) -> None:
        self.size, self.private, self.closed = size, private, False
        self.workers: list[_Worker] = []
        self.idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self.lock = threading.Lock()
        if untested := untested_libraries():
            print(f"Warning: the grader has not been tried with {untested[0]}.", file=sys.stderr)

    def run(self, job: Job) -> list[Outcome]:
        """A job that runs alone gets a second try. After that, MachineFault gives the cause."""
        if job.alone:
            with suppress(MachineFault):
                return self._try(job)
        return self._try(job)

    def _try(self, job: Job) -> list[Outcome]:
        with self.lock:
            if self.closed:
                raise MachineFault("interrupted")
            try:
                while len(self.workers) < self.size:  # not before: a repeated run may need none
                    self.workers.append(_Worker(self.private))
                    self.idle.put(self.workers[-1])
            except OSError as error:
                raise MachineFault(f"no worker could start ({error.strerror})") from None
        worker = self.idle.get()
        try:
            return worker.run(job)
        finally:
            with self.lock:
                if worker.has_died and not self.closed:
                    self.workers.remove(worker)
                    worker.close()
                else:
                    self.idle.put(worker)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.closed = True
        for worker in self.workers:
            worker.ask_to_stop()
        for worker in self.workers:
            worker.close()


class _Worker:
    def __init__(self, private: bool) -> None:
        self.scratch, self.has_died = Path(tempfile.mkdtemp(prefix="bnn-teach-")), False
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        module = f"{__package__}.worker"
        self.process = subprocess.Popen(
            [sys.executable, "-m", module, self.scratch, str(os.getpid()), START_METHOD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            cwd=self.scratch,
            env=_environment(self.scratch, private),
            encoding="utf-8",
            # Ctrl-C is for this process alone, which then stops the workers in good order.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def run(self, job: Job) -> list[Outcome]:
        assert self.process.stdin and self.process.stdout
        try:
            print(job.to_json(), file=self.process.stdin, flush=True)
            reply = json.loads(self.process.stdout.readline())
        except (OSError, ValueError):
            self.has_died = True
            raise MachineFault(self._cause_of_death()) from None
        if isinstance(reply, str):
            raise MachineFault(reply)
        return [Outcome(**fields) for fields in reply]

    def _cause_of_death(self) -> str:
        with suppress(ValueError, subprocess.TimeoutExpired):  # the pool is closing
            self.log.seek(0)
            if self.process.wait(timeout=10) > 0 and b"Traceback" in (log := self.log.read()):
                return f"the grader failed ({log.decode('utf-8', 'replace').splitlines()[-1]})"
        return "the process that ran the notebook was killed"

    def ask_to_stop(self) -> None:
        assert self.process.stdin
        with suppress(OSError):
            (self.scratch / STOP).touch()
        with suppress(OSError):
            self.process.stdin.close()

    def close(self) -> None:
        self.ask_to_stop()
        try:
            self.process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
            self.process.kill()
            self.process.wait()
        assert self.process.stdout
        self.process.stdout.close()
        self.log.close()
        shutil.rmtree(self.scratch, ignore_errors=True)


def _environment(scratch: Path, private: bool) -> dict[str, str]:
    if private:
        variables = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        variables |= dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), str(scratch))
        variables |= {
            "PYTHONUSERBASE": site.getuserbase(),
            "PYTHONHASHSEED": "0",  # the order of a set must not change a grade
            "PYTHONUTF8": "1",
            "MPLCONFIGDIR": str(_font_cache() or scratch / "matplotlib"),
            "PIP_NO_INDEX": "1",
            "PIP_DRY_RUN": "1",
        }
    else:
        variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    if search_path := os.environ.get("PYTHONPATH"):
        folders = [str(Path(part).absolute()) for part in search_path.split(os.pathsep)]
        variables["PYTHONPATH"] = os.pathsep.join(folders)
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    ours = {"MPLBACKEND": "agg", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", IN_A_RUN: "1"}
    return variables | threads | ours


def _font_cache() -> Path | None:
    """Where matplotlib has already listed the fonts: it takes seconds to do so again."""
    home = Path.home()
    caches = [os.environ.get(name) for name in ("XDG_CACHE_HOME", "LOCALAPPDATA")]
    folders = [Path(cache, "matplotlib") for cache in (*caches, home / ".cache") if cache]
    return next((f for f in (*folders, home / ".matplotlib") if any(f.glob("fontlist*"))), None)
