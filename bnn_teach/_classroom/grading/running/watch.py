"""Measure a kernel and whatever it has started, and hold them to the limits."""

import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from .job import CRASH, DISK_LIMIT, MEMORY_LIMIT, TIME_LIMIT, MachineFault

WALL_FACTOR = 10  # a cell that has not had its time after this many times its limit is starved
STARTUP_SECONDS = 120.0
SEARCH_EVERY = 0.5  # seconds between searches for child processes and files, which are slow
# In bytes: what a notebook may write; the free space of a full disk; and enough to have filled it.
MAX_WRITTEN, FULL, MUCH = 500e6, 1e6, 5e6

# Only Linux tells a process that sleeps from one that queues. Elsewhere all waiting counts.
SEES_SLEEP = sys.platform == "linux"


class Stopped(Exception):
    """The running cell must be given up. The arguments are the error's name and its message."""


class Watch:
    """A cell's clock runs while it computes or sleeps, but not while it queues for a core.

    So a busy machine, or more workers than cores, costs no student their points. What might be
    another notebook's doing raises MachineFault, unless this one runs `alone`.
    """

    def __init__(self, pid: int, memory: float, room: Path, alone: bool) -> None:
        self.kernel = psutil.Process(pid)
        self.memory, self.room, self.alone = memory, room, alone
        self.children: set[psutil.Process] = set()
        self.searched = self.started = self.looked = time.monotonic()
        self.cpu = self.seconds = self.slept = 0.0
        self.limit = STARTUP_SECONDS
        self.given, self.written, self.disk_was_full = _size(room), 0, False

    def start_cell(self, limit: float) -> None:
        self.look()
        self.started, self.seconds, self.slept, self.limit = self.looked, 0.0, 0.0, limit

    def look(self) -> float | None:
        """Advance the clock. Returns the megabytes in use, or None if the kernel has died."""
        now = time.monotonic()
        try:
            with self.kernel.oneshot():
                status, cpu = self.kernel.status(), sum(self.kernel.cpu_times()[:2])
                used = self.kernel.memory_info().rss
            if now - self.searched > SEARCH_EVERY:
                self.searched, self.written = now, _size(self.room) - self.given
                self.children.update(self.kernel.children(recursive=True))
            asleep = not SEES_SLEEP or status == psutil.STATUS_SLEEPING
        except psutil.Error:
            return None
        # A long gap between looks means that the machine itself was suspended.
        slept = max(min(now - self.looked, 1.0) - (cpu - self.cpu), 0.0) if asleep else 0.0
        self.seconds, self.slept = self.seconds + slept + cpu - self.cpu, self.slept + slept
        self.started += max(now - self.looked - 1.0, 0.0)
        self.looked, self.cpu = now, cpu
        for child in list(self.children):
            try:
                used += child.memory_info().rss
            except psutil.Error:
                self.children.discard(child)
        return None if status == psutil.STATUS_ZOMBIE else used / 1e6

    def enforce(self, seconds: float) -> None:
        """Raise Stopped if the running cell must be given up."""
        used = self.look()
        if used is None:
            raise self._in_doubt(CRASH, "Python itself stopped while this cell was running.")
        if used > self.memory:
            raise Stopped(MEMORY_LIMIT, f"Stopped for using over {self.memory:g} MB of memory.")
        if self.written > MAX_WRITTEN:
            raise Stopped(DISK_LIMIT, f"Stopped for writing over {MAX_WRITTEN / 1e6:g} MB.")
        if shutil.disk_usage(tempfile.gettempdir()).free < FULL:
            if _size(self.room) - self.given > MUCH:
                raise self._in_doubt(DISK_LIMIT, "Stopped for filling the disk with files.")
            self.disk_was_full = True
        if self.seconds > seconds:
            stop = self._in_doubt if self.slept > seconds / 2 else Stopped
            raise stop(TIME_LIMIT, f"Stopped after {seconds:.3g} s. Does every loop end?")
        if self.looked - self.started > WALL_FACTOR * seconds:
            raise MachineFault("the machine was too busy to run it")

    def _in_doubt(self, error: str, message: str) -> Exception:
        return Stopped(error, message) if self.alone else MachineFault(error.lower())

    def kill(self) -> None:
        with suppress(psutil.Error):
            self.children.update(self.kernel.children(recursive=True))
        for process in (self.kernel, *self.children):
            with suppress(psutil.Error):
                process.kill()


def _size(folder: Path) -> int:
    total = 0
    for here, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(here, name).lstat().st_size
    return total
