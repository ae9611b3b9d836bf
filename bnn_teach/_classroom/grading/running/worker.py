"""A process that takes jobs on standard input, a line each, and answers with their outcomes,
or with a sentence on what the machine did.

Starting Python, pytest, IPython and numpy takes longer than most homework does. So on Linux
the worker imports them once and forks a fresh kernel for each notebook. No student's
code ever runs in the worker itself. Elsewhere forking is unsafe, and a kernel starts from nothing.
"""

import gc
import importlib
import json
import math
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import redirect_stdout, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import psutil

from .job import DISK_LIMIT, STOPS, Job, MachineFault, Message, Outcome, Step
from .pool import STOP
from .watch import Watch

SETTINGS = "ipython"  # its folder, so that the user's own is neither read nor written
LOOK_EVERY = 0.05  # seconds
STARTUP_SECONDS = 120
MAX_STOPS = 3  # after this many, the student's other added cells give only their definitions
KILLED = (-1, -9, -15)  # the exit codes after SIGHUP, SIGKILL and SIGTERM
# Errors that another program can cause. They count only in a notebook that runs alone.
IN_DOUBT = ("KeyboardInterrupt", "MemoryError", "Cannot allocate memory", "temporarily unavailable")

# nbformat imports jsonschema, which spends over a second on this optional parser of URLs.
sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


class Worker:
    def __init__(self, scratch: Path, owner: int, method: str) -> None:
        self.scratch, self.owner = scratch, psutil.Process(owner)
        self.context: Any = multiprocessing.get_context(method)
        self.imported: set[str] = set()
        self.disk_was_full = False
        # Not at the top: a kernel that is spawned imports this module too, and needs no judge.
        from .judge import Judge

        self.judge = Judge()
        os.environ["IPYTHONDIR"] = str(scratch / SETTINGS)
        if method == "fork":
            from .kernel import the_shell

            the_shell()

    def run(self, job: Job) -> list[Outcome]:
        """Run the steps, in a new kernel after each one that has to be stopped."""
        if self.context.get_start_method() == "fork":
            self._preload(job.preload)
        pending = dict(enumerate(job.steps))
        outcomes: dict[int, Outcome] = {}
        stops, self.disk_was_full = 0, False
        while (stopped := self._attempt(job, pending, outcomes)) is not None:
            stops += 1
            culprit = pending.pop(stopped)
            if culprit.role != "check" and not culprit.definitions_only:
                pending[stopped] = replace(culprit, definitions_only=True)
            pending = {
                index: replace(step, definitions_only=True)
                if step.added and index > stopped and stops >= MAX_STOPS
                else step
                for index, step in sorted(pending.items())
                # A check that has been judged matters now only for the names that it defines.
                if not (step.role == "check" and index in outcomes and not step.keeps)
            }
            if len(outcomes) == len(job.steps):
                break
        errors = " ".join(f"{o.error}: {o.message}" for o in outcomes.values() if o.error)
        if (
            errors
            and DISK_LIMIT not in errors
            and (self.disk_was_full or "No space left" in errors)
        ):
            raise MachineFault(f"the disk of {self.scratch.parent} is full")
        if not job.alone and any(sign in errors for sign in IN_DOUBT):
            raise MachineFault("it was interrupted, or memory ran short")
        return [outcomes[index] for index in range(len(job.steps))]

    def sweep(self) -> None:
        """Remove whatever a notebook wrote above its own folder."""
        for path in self.scratch.iterdir():
            if path.name not in (STOP, SETTINGS, "matplotlib"):
                shutil.rmtree(path, ignore_errors=True)
                with suppress(OSError):
                    path.unlink()

    def _attempt(
        self, job: Job, steps: dict[int, Step], outcomes: dict[int, Outcome]
    ) -> int | None:
        """Add to `outcomes`; return the index of the step that was stopped, if one was."""
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as room:
            Path(home := str(Path(room, "work"))).mkdir()
            for file in map(Path, job.files):
                if file.is_dir():
                    shutil.copytree(
                        file, Path(home, file.name), ignore=shutil.ignore_patterns("*.ipynb")
                    )
                else:
                    shutil.copy(file, home)
            variables = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP", "TMP"), home)
            pipe, theirs = self.context.Pipe()
            arguments = theirs, steps, job.folder or home, job.lenient
            kernel = self.context.Process(
                target=_be_a_kernel, args=({} if job.folder else variables, arguments)
            )
            kernel.start()
            theirs.close()
            watch = Watch(kernel.pid, job.memory, Path(room), job.alone)
            try:
                stopped = self._follow(pipe, watch, steps, outcomes)
                if stopped is not None and watch.look() is None:
                    kernel.join(5)
                    if kernel.exitcode in KILLED:
                        raise MachineFault("its kernel was killed, by a person or for its memory")
                return stopped
            finally:
                self.disk_was_full |= watch.disk_was_full
                watch.kill()
                kernel.join()
                kernel.close()
                pipe.close()

    def _follow(
        self, pipe: Any, watch: Watch, steps: dict[int, Step], outcomes: dict[int, Outcome]
    ) -> int | None:
        if isinstance(stop := self._wait(pipe, watch, STARTUP_SECONDS), Outcome):
            raise MachineFault(f"the kernel did not start ({stop.error.lower()})")
        for index, step in steps.items():
            watch.start_cell()
            with suppress(OSError):  # if it has died, the watch will say so
                pipe.send(index)
            reply = self._wait(pipe, watch, step.seconds)
            # Look again once it has ended, or the next cell would get the blame.
            breach = reply if isinstance(reply, Outcome) else watch.breach(math.inf)
            if isinstance(reply, list) and (not breach or step.role == "check"):
                verdict = replace(self.judge.verdict(step, reply), seconds=watch.seconds)
                outcomes.setdefault(index, verdict)
            if breach:
                if index not in outcomes or outcomes[index].error not in ("", *STOPS):
                    outcomes[index] = breach
                return index
        return None

    def _wait(self, pipe: Any, watch: Watch, seconds: float) -> list[Message] | Outcome:
        """The kernel's reply, or why it must be given up."""
        while True:
            self._leave_if_unwanted()
            try:
                if pipe.poll(LOOK_EVERY):
                    return json.loads(pipe.recv_bytes())
            except (EOFError, OSError):
                time.sleep(LOOK_EVERY)  # it is dying
            if breach := watch.breach(seconds):
                return breach

    def _leave_if_unwanted(self) -> None:
        with suppress(psutil.Error):
            owned = self.owner.is_running() and self.owner.status() != psutil.STATUS_ZOMBIE
            if owned and not (self.scratch / STOP).exists():
                return
        raise SystemExit

    def _preload(self, modules: Iterable[str]) -> None:
        new = [name for name in modules if name not in self.imported]
        for name in new:
            with suppress(Exception), redirect_stdout(sys.stderr):
                importlib.import_module(name)
        if new:
            self.imported.update(new)
            gc.freeze()  # or each fork's first collection would copy every page


def _be_a_kernel(variables: dict[str, str], arguments: tuple[Any, ...]) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1):  # they carry the jobs
        os.dup2(nowhere, descriptor)
    os.environ.update(variables)
    tempfile.tempdir = None
    from .kernel import serve  # only now, since IPython reads the environment as it is imported

    serve(*arguments)


def main(scratch: str, owner: str, method: str) -> None:
    try:
        worker = Worker(Path(scratch), int(owner), method)
        for line in sys.stdin:
            try:
                reply: object = [asdict(outcome) for outcome in worker.run(Job.from_json(line))]
            except OSError as error:
                reply = error.strerror or str(error)
            worker.sweep()
            print(json.dumps(reply), flush=True)
    finally:
        os.chdir(Path(scratch).parent)
        shutil.rmtree(scratch, ignore_errors=True)  # the owner may have been killed


if __name__ == "__main__":
    main(*sys.argv[1:])
