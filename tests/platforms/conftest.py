"""The kit, installed from its wheel into the environments of `tools/platforms.py`."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass

import nbformat
import pytest
from filelock import FileLock

from tools import platforms
from tools.platforms import ROOT


@dataclass
class Machine:
    python: list
    variables: dict
    folder: object

    def run(self, *words, status=0):
        result = subprocess.run(
            [*map(str, self.python), *map(str, words)],
            cwd=self.folder,
            env=os.environ | self.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=900,
        )
        output = (result.stdout + result.stderr).decode(errors="replace")
        assert result.returncode == status, output
        return output

    def kit(self, *words, status=0):
        return self.run("-m", "bnn_teach", *words, status=status)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One folder for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def wheel(shared):
    with FileLock(shared / "wheel.lock"):
        if not any(shared.glob("*.whl")):
            platforms.run(sys.executable, "-m", "hatchling", "build", "-twheel", "-d", shared)
    return next(shared.glob("*.whl"))


@pytest.fixture
def machine(shared, wheel, tmp_path_factory):
    """`machine(name)` works in a folder with spaces and accents."""

    def prepare(name):
        folder = tmp_path_factory.mktemp("pc") / "Zoë's cours d'été"
        folder.mkdir()
        if name == "native":
            return Machine([sys.executable], {}, folder)
        python = platforms.python(name)
        if not python.exists():
            pytest.fail(f"run `python tools/platforms.py {name}` first")
        found = Machine([python], {"PYTHONPATH": ""}, folder)
        if name == "windows":
            found = Machine(["wine", python], found.variables | platforms.wine_variables(), folder)
        with FileLock(shared / f"{name}.lock"):
            if not (shared / name).exists():
                install(name, found, wheel)
                (shared / name).touch()
        return found

    return prepare


def install(name, machine, wheel):
    if name == "colab":
        return run_the_manuals_cell(machine, wheel)
    place = platforms.FOR_WINDOWS if name == "windows" else ["--python", platforms.python(name)]
    platforms.uv("pip", "install", *place, "--no-deps", "--reinstall", wheel)


def run_the_manuals_cell(machine, wheel):
    platforms.new_colab_session()
    manual = (ROOT / "docs" / "install.md").read_text(encoding="utf-8")
    cell = re.search(r'(?s)```py\nKIT = "[^"]*"(.*?)```', manual)[1]
    cells = [f"KIT = {shutil.copy(wheel, machine.folder.parent)!r}{cell}", "import bnn_teach"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
    nbformat.write(notebook, machine.folder / "install.ipynb")
    before = set(machine.run("-m", "pip", "list", "--format=freeze").split())
    machine.run("-m", "nbconvert", "--execute", "--inplace", "install.ipynb")
    assert before < set(machine.run("-m", "pip", "list", "--format=freeze").split())


@pytest.fixture(scope="module")
def browser():
    from tools import classroom

    with classroom.chromium() as browser:
        yield browser
