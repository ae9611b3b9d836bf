"""What the scripts share: who the students are, and how to run as root."""

import grp
import os
import subprocess
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager

GROUP, LECTURERS = "bnn-students", "bnn-lecturers"


def members(name: str = GROUP) -> set[str]:
    return {login for group in grp.getgrall() if group.gr_name == name for login in group.gr_mem}


@contextmanager
def as_root(parser: ArgumentParser) -> Iterator[None]:
    """Files made inside are private, and an error ends the script with its message."""
    if os.geteuid() != 0:
        parser.error("run this as root")
    os.umask(0o077)
    try:
        yield
    except (ValueError, OSError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"{error}\n")
