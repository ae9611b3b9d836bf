"""Run a class's notebooks: from the cache, side by side, and again alone after any mishap."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from .assignment import Assignment
from .attempts import choose_attempt
from .cache import Cache
from .course.submissions import Student
from .rebuild import Rebuilt
from .results import Result
from .running.job import DISK_LIMIT, MachineFault, Outcome
from .running.pool import Pool

Run = tuple[Result, Rebuilt | None, list[Outcome]]


class Runner:
    """Reads a few notebooks ahead of the workers, so that memory does not grow with the class."""

    def __init__(
        self, assignment: Assignment, cache: Cache, pool: Pool, threads: ThreadPoolExecutor
    ) -> None:
        self.assignment, self.cache, self.pool, self.threads = assignment, cache, pool, threads
        self.ran = self.reused = 0
        self.running: dict[Future[list[Outcome]], tuple[str, Result, Rebuilt]] = {}
        self.again: list[Student] = []

    def results(self, students: list[Student], waiting: int) -> Iterator[Run]:
        for student in students:
            yield from self._start(student, alone=False)
            yield from self._finished(leave=waiting - 1, alone=False)
        yield from self._finished(leave=0, alone=False)
        for student in self.again:
            yield from self._start(student, alone=True)
            yield from self._finished(leave=0, alone=True)

    def _start(self, student: Student, alone: bool) -> Iterator[Run]:
        row, rebuilt = choose_attempt(student, self.assignment)
        if not (rebuilt and rebuilt.steps):
            yield row, rebuilt, []
            return
        key, job = self.assignment.job(rebuilt.steps)
        if outcomes := self.cache.load(key):
            self.reused += 1
            yield row, rebuilt, outcomes
        else:
            future = self.threads.submit(self.pool.run, replace(job, alone=alone))
            self.running[future] = key, row, rebuilt

    def _finished(self, leave: int, alone: bool) -> Iterator[Run]:
        while len(self.running) > leave:
            # With a time-out, because Windows holds back Ctrl-C during an endless wait.
            for future in wait(self.running, timeout=0.5, return_when=FIRST_COMPLETED).done:
                key, row, rebuilt = self.running.pop(future)
                try:
                    outcomes = future.result()
                except MachineFault as fault:
                    if alone:
                        yield row.not_graded(str(fault)), None, []
                    else:
                        self.again.append(row.student)
                    continue
                if all(outcome.error != DISK_LIMIT for outcome in outcomes):  # room may be made
                    self.cache.store(key, outcomes)
                self.ran += 1
                yield row, rebuilt, outcomes
