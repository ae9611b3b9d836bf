"""What this machine offers, and whether its libraries are ones that the grader has met."""

import math
import os
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil

# judge.py uses private parts of nbval, and kernel.py of IPython and ipykernel. No other file does.
# For each: the first version that works, and the first that has not been tried.
TESTED = {"nbval": ((0, 11), (0, 12)), "ipython": ((7, 34), (10,)), "ipykernel": ((6, 17), (8,))}


def untested_libraries() -> list[str]:
    found = {name: tuple(map(int, re.findall(r"\d+", version(name)))) for name in TESTED}
    return [f"{n} {version(n)}" for n, (low, high) in TESTED.items() if not low <= found[n] < high]


def default_jobs(memory: float, cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """One notebook for each core, if memory allows. A container's limits count, not its host's."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    counts = [cores or 1, psutil.virtual_memory().total / 1e6 / memory]
    for folder in _own_groups(cgroup):
        for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
            if len(quota := _limits(folder, files)) == 2:
                counts.append(math.ceil(quota[0] / quota[1]))
        for file in ("memory.max", "memory/memory.limit_in_bytes"):
            counts += [limit / 1e6 / memory for limit in _limits(folder, [file])]
    return max(1, int(min(counts)))


def _own_groups(root: Path) -> list[Path]:
    """A container sees its control group at the root; a cluster's job, somewhere below it."""
    with suppress(OSError):
        if own := re.search(r"(?m)^0::/(.+)", Path("/proc/self/cgroup").read_text("utf-8")):
            return [root / part for part in (Path(own[1]), *Path(own[1]).parents)]
    return [root]


def _limits(folder: Path, files: list[str]) -> list[int]:
    """The numbers in these files. "max" and -1, which mean no limit, are left out."""
    try:
        words = " ".join((folder / file).read_text("utf-8") for file in files).split()
    except OSError:
        return []
    return [int(word) for word in words if word.isdecimal()]
