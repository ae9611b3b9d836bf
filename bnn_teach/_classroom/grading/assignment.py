"""A master that has been run, and so knows what its checks print and how long they take."""

import hashlib
import re
import tempfile
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path

from bnn_teach._files import digest

from .cache import Cache, contents_digest, libraries_digest
from .code import uses_file
from .master import exercises, read_master
from .matching import Template
from .notebook import Notebook
from .rebuild import Rebuilt, master_steps
from .review import package_uses
from .running.job import Job, Outcome, Step, words
from .running.pool import CONFINE_OWN_WORK, Pool
from .scores import earned, number

MASTER_SECONDS = 600.0
HEADROOM = 5  # a student's cell always gets this many times what the master's took
# Run last, to learn which of the libraries that are safe to load before a fork a kernel imports.
SAFE = ("numpy", "scipy", "autograd", "matplotlib", "pandas", "PIL", "bnn_teach")
IMPORTS = f"print(*(n for n in list(__import__('sys').modules) if n.partition('.')[0] in {SAFE}))"


class Assignment:
    def __init__(self, path: Path, master: Notebook, *, timeout: float, memory: float) -> None:
        self.path, self.name, self.timeout, self.memory = path, path.stem, timeout, memory
        self.template = Template(master)
        self.exercises = exercises(master)
        self.max_score = sum(exercise.points for exercise in self.exercises)
        self.steps = master_steps(self.template)
        self.files = files_named_in([step.source for step in self.steps], path)
        self.outcomes: dict[str, Outcome] = {}  # the master's own, by label
        self.expected: dict[str, str] = {}  # the `words` that each check prints, by grade_id
        self.preload: list[str] = []
        self.surroundings = ""

    def run_master(self, pool: Pool, cache: Cache) -> None:
        """Stored outputs may be stale or absent, so the master is run; it must pass."""
        steps = [*self.steps, Step("imports", IMPORTS, "check")]
        patient = [replace(step, seconds=max(self.timeout, MASTER_SECONDS)) for step in steps]
        libraries = [libraries_digest(), pool.confined]
        while True:
            job = Job(patient, self.memory, self.files, alone=True)
            self.surroundings = digest([asdict(job), contents_digest(self.files), libraries])
            outcomes = cache.load(self.surroundings) or pool.run(job)
            if not self.add_missed_files(outcomes):
                break
        self._refuse_failures(steps, outcomes)
        cache.store(self.surroundings, outcomes)
        self.outcomes = {step.label: out for step, out in zip(steps, outcomes, strict=True)}
        self.expected = {s.label: words(self.outcomes[s.label].output) for s in steps}
        self.preload = outcomes[-1].output.split()

    def add_missed_files(self, outcomes: list[Outcome]) -> bool:
        """A name that the code puts together, as by an f-string, shows when it cannot be opened.

        Files whose names differ from it only in their digits come too. So does a module that a
        confined kernel cannot reach, such as a course's own, on PYTHONPATH.
        """
        missed, beside = set(), list(self.path.absolute().parent.iterdir())
        for name in (name for outcome in outcomes for name in outcome.missing):
            first = re.sub(r"\d+", "0", re.split(r"[/\\]", name.removeprefix("./"))[0])
            found = [p for p in beside if re.sub(r"\d+", "0", p.name) in (first, f"{first}.py")]
            if not found and name.isidentifier() and (spec := find_spec(name)):
                found = list(map(Path, spec.submodule_search_locations or [str(spec.origin)]))
            missed |= {str(path) for path in found if path.suffix != ".ipynb"} - set(self.files)
        self.files = sorted([*self.files, *missed])
        return bool(missed)

    def _refuse_failures(self, steps: list[Step], outcomes: list[Outcome]) -> None:
        cells = {cell.grade_id: cell for cell in self.template.cells if cell.is_check}
        may_fail = [
            cell.source
            for cell in self.template.cells
            if re.search("raises.exception", f"{cell.metadata.get('tags')}{cell.source}", re.I)
        ]
        for step, outcome in zip(steps, outcomes, strict=True):
            points = cells[step.grade_id].points if step.grade_id in cells else 0.0
            if outcome.error and (step.role == "check" or step.source not in may_fail):
                problem = f"{outcome.error}: {outcome.message}".removesuffix(": ")
            elif earned(points, outcome) < points:
                problem = (
                    f"it ends in the number {number(outcome.value or 0)}, which counts as "
                    f"partial credit out of {number(points)}"
                )
            else:
                continue
            raise ValueError(f"{self.path} fails its own run, in {step.label}: {problem}")

    def job(self, rebuilt: Rebuilt) -> tuple[str, Job]:
        """The job that grades this work, and its key in the cache."""
        files = {name: hashlib.sha256(data).hexdigest() for name, data in rebuilt.files.items()}
        key = digest([self.surroundings, self.timeout, list(map(vars, rebuilt.steps)), files])
        ready = []
        for step in rebuilt.steps:
            own = self.outcomes.get(step.grade_id or step.label, Outcome())
            expected = self.expected.get(step.grade_id) if step.role == "check" else None
            seconds = max(self.timeout, HEADROOM * own.seconds)
            ready.append(replace(step, seconds=seconds, expected=expected))
        return key, Job(ready, self.memory, self.files, rebuilt.files, self.preload)

    def borrowed(self, steps: list[Step]) -> dict[str, list[str]]:
        """For each answer, what it takes from the package that the master's solution does not."""
        asked = self.template.names
        everything = set[str]().union(*asked.values())
        found = {}
        for index, names in asked.items():
            name = self.template.cells[index].grade_id
            if uses := package_uses(steps, name, names, everything):
                uses -= package_uses(self.steps, name, names, everything)
            if uses:
                found[name] = sorted(uses)
        return found


def files_named_in(sources: list[str], notebook: Path) -> list[str]:
    """The files and folders beside the notebook that this code uses."""
    beside = sorted(notebook.absolute().parent.iterdir())
    return [str(path) for path in beside if uses_file(sources, path.name)]


def try_master(path: Path, *, timeout: float, memory: float) -> dict[str, str]:
    """Raise ValueError unless the master gets full marks. Returns what `check` should expect.

    That leaves out this package's own checks, which raise an error and never print a verdict.
    """
    assignment = Assignment(path, read_master(path), timeout=timeout, memory=memory)
    with tempfile.TemporaryDirectory() as scratch, Pool(confined=CONFINE_OWN_WORK) as pool:
        assignment.run_master(pool, Cache(Path(scratch)))
    ours = [name for name, own in assignment.outcomes.items() if own.output.startswith("Passed: ")]
    return {name: printed for name, printed in assignment.expected.items() if name not in ours}
