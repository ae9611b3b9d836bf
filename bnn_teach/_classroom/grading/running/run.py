"""Run one notebook's steps, in a new kernel after each one that has to be stopped."""

import math
import shutil
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from .job import CRASH, DISK_LIMIT, STOPS, Job, MachineFault, Outcome, Step
from .judge import Judge
from .watch import Stopped, Watch

LOOK_EVERY = 0.05  # seconds
MAX_STOPS = 3  # after this many, the student's other added cells give only their definitions
KILLED = (-1, -9, -15)  # the exit codes after SIGHUP, SIGKILL and SIGTERM
# Errors that another program can cause. They count only in a notebook that runs alone.
IN_DOUBT = ("KeyboardInterrupt", "MemoryError", "Cannot allocate memory", "temporarily unavailable")


class Run:
    def __init__(self, job: Job, starter: Any, unwanted: threading.Event) -> None:
        self.job, self.starter, self.unwanted = job, starter, unwanted
        self.found: dict[int, Outcome] = {}
        self.disk_was_full = False

    def outcomes(self) -> list[Outcome]:
        pending, stops = dict(enumerate(self.job.steps)), 0
        while len(self.found) < len(self.job.steps):
            if (stopped := self._in_a_new_kernel(pending)) is None:
                break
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
                if not (step.role == "check" and index in self.found and not step.keeps)
            }
        errors = " ".join(f"{o.error}: {o.message}" for o in self.found.values() if o.error)
        is_full = self.disk_was_full or "No space left" in errors
        if errors and is_full and DISK_LIMIT not in errors:
            raise MachineFault(f"the disk of {self.starter.scratch.parent} is full")
        if not self.job.alone and any(sign in errors for sign in IN_DOUBT):
            raise MachineFault("it was interrupted, or memory ran short")
        return [self.found[index] for index in range(len(self.job.steps))]

    def _in_a_new_kernel(self, steps: dict[int, Step]) -> int | None:
        """Add to `found`; return the index of the step that was stopped, if one was."""
        job, scratch = self.job, self.starter.scratch
        with tempfile.TemporaryDirectory("", "", scratch, ignore_cleanup_errors=True) as room:
            _furnish(Path(room, "work"), job)
            pid, address = self.starter.start_kernel(room, job.preload)
            self.watch = Watch(pid, job.memory, Path(room), job.alone)
            judge = Judge(address, self._look)
            try:
                stopped = self._follow(judge, steps)
            finally:
                has_died = self.watch.look() is None
                self.disk_was_full |= self.watch.disk_was_full
                judge.stop()
                self.watch.kill()
                exit_code = self.starter.end_kernel()
        if stopped is not None and has_died and exit_code in KILLED:
            raise MachineFault("its kernel was killed, by a person or for its memory")
        return stopped

    def _follow(self, judge: Judge, steps: dict[int, Step]) -> int | None:
        try:
            judge.wait_until_heard()
        except Stopped as stop:
            raise MachineFault(f"the kernel did not start ({stop.args[0].lower()})") from None
        for index, step in steps.items():
            self.watch.start_cell(step.seconds)
            try:
                verdict = self._verdict(judge, step)
                if step.role == "check":
                    self.found.setdefault(index, verdict)
                self.watch.enforce(math.inf)  # now, or the next cell would get the blame
                self.found.setdefault(index, verdict)
            except Stopped as stop:
                if index not in self.found or self.found[index].error not in ("", *STOPS):
                    self.found[index] = Outcome(*stop.args)
                return index
        return None

    def _verdict(self, judge: Judge, step: Step) -> Outcome:
        try:
            verdict = judge.run(step)
        except (ValueError, TypeError, LookupError, AttributeError):
            raise Stopped(CRASH, "The kernel's messages made no sense.") from None
        self.watch.look()
        return replace(verdict, seconds=self.watch.seconds)

    def _look(self) -> None:
        if self.unwanted.is_set():
            raise MachineFault("interrupted")
        if time.monotonic() - self.watch.looked > LOOK_EVERY:
            self.watch.enforce(self.watch.limit)


def _furnish(folder: Path, job: Job) -> None:
    """The master's files come last, so that none of the student's stands in for one."""
    folder.mkdir()
    for name, content in job.handed_in.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    notebooks = shutil.ignore_patterns("*.ipynb")
    for file in map(Path, job.files):
        if file.is_dir():
            shutil.copytree(file, folder / file.name, ignore=notebooks, dirs_exist_ok=True)
        else:
            shutil.copy(file, folder)
