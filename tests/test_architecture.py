"""Imports point one way, as docs/architecture.md says."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import bnn_teach as bt

PACKAGE = Path(bt.__file__).parent
ORDER = ["top", "beyond", "_fits", "datasets", "plots", "explorers", "homework", "_classroom"]


def module_of(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)


def imports(path):
    """Each dotted name that a file imports, anywhere in it."""
    package = module_of(path).rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


# Every file but the two that Python enters the package by, `__init__` and `__main__`.
FILES = {module_of(p): p for p in [*PACKAGE.glob("*/**/*.py"), *PACKAGE.glob("*[!_].py")]}
PUBLIC = {f"bnn_teach.{n.rpartition('.')[2]}": n for n in imports(PACKAGE / "__init__.pyi")}
NAMES = {file: [PUBLIC.get(name, name) for name in imports(path)] for file, path in FILES.items()}


def file_of(name):
    while name not in FILES and f"{name}.__init__" not in FILES:
        name = name.rpartition(".")[0]
        assert "." in name, "import the name itself, so that its home can be seen"
    return name if name in FILES else f"{name}.__init__"


def folder_of(file):
    return file.split(".")[1] if file.count(".") > 1 else "top"


def uses(file):
    return {file_of(name) for name in NAMES[file] if name.split(".")[0] == "bnn_teach"}


def test_imports_point_up_the_order():
    place = {file: ORDER.index(folder_of(file)) for file in FILES}
    assert [(f, used) for f in FILES for used in uses(f) if place[used] > place[f]] == []


def test_there_is_no_circle_of_imports():
    TopologicalSorter({file: uses(file) for file in FILES}).prepare()


@pytest.mark.parametrize("judge", ["bnn_teach.homework.", "bnn_teach._classroom.grading."])
def test_what_judges_the_students_uses_none_of_the_packages_maths(judge):
    used = set().union(*(uses(file) for file in FILES if file.startswith(judge)))
    maths = {f for f in FILES if folder_of(f) in ORDER[:3] and not f.startswith("bnn_teach._")}
    assert not used & maths and "_fits" not in map(folder_of, used)


def test_no_file_reaches_into_autograds_tracer():
    private = ("autograd.tracer", "autograd.core")
    assert [file for file in FILES if any(name.startswith(private) for name in NAMES[file])] == []


def loaded_by(program):
    program += "; print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    return set(result.stdout.decode().split())


def test_the_maths_loads_no_plotting_widgets_or_pandas():
    program = "import sys, bnn_teach as bt; bt.snis, bt.fit_vi, bt.load, bt.metrics, bt.datasets"
    assert not loaded_by(program) & {"matplotlib", "ipywidgets", "pandas"}


def test_the_command_starts_without_the_maths():
    assert "numpy" not in loaded_by("import sys, bnn_teach._classroom.cli")


def test_every_public_name_loads():
    assert all(getattr(module, name) for module in (bt, bt.explorers) for name in module.__all__)
