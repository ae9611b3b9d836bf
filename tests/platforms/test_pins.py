"""`constraints.txt` gives every student wheels, and leaves no version to chance."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from packaging.requirements import Requirement

from tools import platforms
from tools.platforms import CONSTRAINTS, ROOT

pytestmark = pytest.mark.platforms
PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
SYSTEMS = [
    "x86_64-pc-windows-msvc",
    "x86_64-manylinux_2_28",
    "x86_64-apple-darwin",
    "aarch64-apple-darwin",
]


def pins(path):
    lines = path.read_text(encoding="utf-8").splitlines()
    return [Requirement(line) for line in lines if not line.startswith("#")]


def markers(system, python):
    """What pip on that machine would hold a pin's marker against."""
    windows = "windows" in system
    return {
        "os_name": "nt" if windows else "posix",
        "sys_platform": "win32" if windows else "darwin" if "apple" in system else "linux",
        "python_version": python,
        "python_full_version": f"{python}.0",
    }


@pytest.mark.parametrize("system", SYSTEMS)
def test_every_package_is_pinned_to_a_version_with_a_wheel(system, tmp_path):
    def resolve(python):
        platforms.uv(
            *("pip", "compile", ROOT / "pyproject.toml", "--constraints", CONSTRAINTS),
            *("--only-binary=:all:", f"--python-platform={system}", f"--python-version={python}.0"),
            *("--no-annotate", "--output-file", tmp_path / f"{python}.txt"),
        )
        return set(map(str, pins(tmp_path / f"{python}.txt")))

    with ThreadPoolExecutor() as pool:  # the time goes in waiting for the index
        for python, chosen in zip(PYTHONS, pool.map(resolve, PYTHONS), strict=True):
            there = markers(system, python)
            pinned = [p for p in pins(CONSTRAINTS) if not p.marker or p.marker.evaluate(there)]
            assert chosen == {f"{pin.name}{pin.specifier}" for pin in pinned}, python
