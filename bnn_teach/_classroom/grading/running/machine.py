"""How many notebooks this machine can run at once."""

import math
import os
import re
from contextlib import suppress
from pathlib import Path

import psutil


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
