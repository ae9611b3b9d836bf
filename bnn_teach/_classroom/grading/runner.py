"""Run a class's notebooks: from the cache, side by side, and again alone after any mishap."""

from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from .assignment import Assignment
from .attempts import choose_attempt
from .cache import Cache
from .course.submissions import Student
from .rebuild import Rebuilt
from .results import Result, fill_in
from .running.job import DISK_LIMIT, MachineFault, Outcome
from .running.pool import Pool
from .scores import plural

RAN, REUSED, NOT_RUN = "run", "as before", "could not be run"


def run_class(
    students: list[Student], assignment: Assignment, pool: Pool, out: Path
) -> dict[Student, Result]:
    results, counts = {}, Counter[str]()
    runs = _runs(students, assignment, Cache(out / "cache"), pool)
    for how, bare, rebuilt, outcomes in tqdm(runs, "Grading", len(students), unit="student"):
        results[bare.student] = fill_in(bare, rebuilt, outcomes, assignment, out / "answers")
        counts[how] += 1
    said = ", ".join(f"{counts[how]} {how}" for how in (RAN, REUSED, NOT_RUN))
    print(f"{plural(len(students), 'submission')}: {said}.")
    return {student: results[student] for student in students}


def _runs(
    students: list[Student], assignment: Assignment, cache: Cache, pool: Pool
) -> Iterator[tuple[str, Result, Rebuilt | None, list[Outcome]]]:
    """Reads a few notebooks ahead of the kernels, so that memory does not grow with the class."""
    waiting = deque((student, False) for student in students)  # who, and whether to run alone
    running: dict[Future[list[Outcome]], tuple[str, Result, Rebuilt, bool]] = {}
    while waiting or running:
        while waiting and len(running) < (1 if waiting[0][1] else 2 * pool.size):
            student, alone = waiting.popleft()
            row, rebuilt = choose_attempt(student, assignment)
            if not (rebuilt and rebuilt.steps):
                yield NOT_RUN, row, rebuilt, []
                continue
            key, job = assignment.job(rebuilt)
            if outcomes := cache.load(key):
                yield REUSED, row, rebuilt, outcomes
            else:
                future = pool.threads.submit(pool.run, replace(job, alone=alone))
                running[future] = key, row, rebuilt, alone
        # With a time-out, because Windows holds back Ctrl-C during an endless wait.
        for future in wait(running, timeout=0.5, return_when=FIRST_COMPLETED).done:
            key, row, rebuilt, alone = running.pop(future)
            try:
                outcomes = future.result()
            except MachineFault as fault:
                if alone:
                    yield NOT_RUN, row.not_graded(str(fault)), None, []
                else:
                    waiting.append((row.student, True))
                continue
            if all(outcome.error != DISK_LIMIT for outcome in outcomes):  # room may be made
                cache.store(key, outcomes)
            yield RAN, row, rebuilt, outcomes
