"""What is sent to a worker, and what comes back."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

# "check": all of it must run. "given": the master's other code. "student": the student's code.
Role = Literal["check", "given", "student"]
Message = tuple[str, dict[str, Any]]  # one output of a cell: Jupyter's type and content
# What a check's cell shows once its last statement has run: the evidence for its points.
REACHED_THE_END = "reached the end"

TIME_LIMIT = "Time limit"
MEMORY_LIMIT = "Memory limit"
DISK_LIMIT = "Disk limit"
CRASH = "Kernel crashed"
OTHER_OUTPUT = "Unexpected output"
STOPS = (TIME_LIMIT, MEMORY_LIMIT, DISK_LIMIT, CRASH)


class MachineFault(OSError):
    """The machine, or another notebook, may have spoilt the run, so it is no evidence."""


@dataclass(frozen=True)
class Step:
    """One cell to run."""

    label: str  # its name in a traceback
    source: str
    role: Role
    seconds: float = 30.0
    grade_id: str = ""
    public: str | None = None  # the lines that a traceback may quote; None means all
    expected: str | None = None  # what a check printed in the master
    keeps: list[str] = field(default_factory=list)  # names to remember after it has run
    restores: list[str] = field(default_factory=list)  # remembered names to put back first
    added: bool = False  # a cell of the student's own
    definitions_only: bool = False


@dataclass(frozen=True)
class Outcome:
    """How one step ended. `error` is empty if, and only if, nbval passed it."""

    error: str = ""
    message: str = ""
    traceback: str = ""
    output: str = ""
    value: float | None = None  # a check's last expression, if a number: partial credit
    seconds: float = 0.0

    @property
    def mistake(self) -> str:
        """A name that is the same for everyone who went wrong in this way."""
        if self.error == "CheckFailed" and self.message:
            return self.message.splitlines()[0]
        return "Not answered" if self.error == "NotImplementedError" else self.error

    @property
    def hint(self) -> str:
        if self.error == "CheckFailed":
            return self.message.partition("\n")[2].strip()
        return self.message.strip()


@dataclass(frozen=True)
class Job:
    steps: list[Step]
    memory: float  # megabytes
    lenient: bool = True  # outside checks, go on to the next statement after an error
    folder: str | None = None  # where to run; None for a new scratch folder
    files: list[str] = field(default_factory=list)  # copied into the scratch folder
    preload: list[str] = field(default_factory=list)  # modules that the kernel will import
    alone: bool = False  # no other notebook is running

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @staticmethod
    def from_json(text: str) -> "Job":
        fields = json.loads(text)
        return Job(**fields | {"steps": [Step(**step) for step in fields["steps"]]})
