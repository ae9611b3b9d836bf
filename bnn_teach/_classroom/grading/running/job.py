"""What is to be run, and how it ended."""

import re
from dataclasses import dataclass, field
from typing import Literal

from bnn_teach._files import digest

# "check": all of it must run. "given": the master's other code. "student": the student's code.
Role = Literal["check", "given", "student"]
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
    hidden: list[str] = field(default_factory=list)  # the lines that students have not seen
    expected: str | None = None  # the `words` that a check printed in the master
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
    def missing(self) -> list[str]:
        """The modules and files that it looked for in vain."""
        said = (
            r"No module named '(\w+)'|No such file.*?: '(.+?)'|^(?:File `')?([^\s']+)\S* not found"
        )
        return ["".join(groups) for groups in re.findall(said, self.message, re.MULTILINE)]

    @property
    def hint(self) -> str:
        if self.error == "CheckFailed":
            return self.message.partition("\n")[2].strip()
        return self.message.strip()


@dataclass(frozen=True)
class Job:
    steps: list[Step]
    memory: float  # megabytes
    files: list[str] = field(default_factory=list)  # the master's, copied into the run's folder
    handed_in: dict[str, bytes] = field(default_factory=dict)  # the student's, by their path there
    preload: list[str] = field(default_factory=list)  # modules that the kernel will import
    alone: bool = False  # no other notebook is running


def words(printed: str) -> str:
    """A digest of it without numbers or spacing: right answers differ in their last digits."""
    return digest(re.sub(r"[-+]?\d[\d.]*(e[-+]?\d+)?( ?([nuµμm]?s|min)\b)?|\s", "", printed))
