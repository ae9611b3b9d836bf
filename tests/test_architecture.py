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
TOP = [path.stem for path in PACKAGE.glob("[a-z]*.py")]
ORDER = ["top", "beyond", "_fits", "datasets", "plots", "explorers", "homework", "_classroom"]
# What may be imported from further down the order.
HELPERS = (
    "_fits/checks",
    "_fits/parts",
    "_classroom/files",
    "_classroom/course",
    "explorers/frame",
)
HELPERS += ("_classroom/grading/code",)  # so that the score cell reads a check as the grader does


def imports(path):
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ([*module.split("."), alias.name] for alias in node.names)


def file_of(name):
    """The package's file that a dotted name lies in, as 'folder/file'."""
    for end in range(len(name), 1, -1):
        for path in ("/".join(name[1:end]), "/".join([*name[1:end], "__init__"])):
            if path in FILES:
                return path
    return None  # a public name, such as BNN


FILES = {p.relative_to(PACKAGE).with_suffix("").as_posix(): p for p in PACKAGE.glob("*/**/*.py")}
FILES |= {name: PACKAGE / f"{name}.py" for name in TOP}
NAMES = {file: list(imports(path)) for file, path in FILES.items()}
OURS = {
    file: {file_of(name) for name in names if name[0] == "bnn_teach"} - {None}
    for file, names in NAMES.items()
}


def folder_of(file):
    return "top" if file in TOP else file.partition("/")[0]


def files_in(*folders):
    return [file for file in FILES if folder_of(file) in folders or file.startswith(folders)]


def libraries(*folders):
    found = {name[0] for file in files_in(*folders) for name in NAMES[file]}
    return found - set(sys.stdlib_module_names) - {"bnn_teach"}


def test_imports_point_up_the_order_or_to_a_helper():
    down = [
        (file, used)
        for file in FILES
        for used in OURS[file]
        if ORDER.index(folder_of(used)) > ORDER.index(folder_of(file))
    ]
    assert [(file, used) for file, used in down if not used.startswith(HELPERS)] == []


def test_the_maths_and_the_fits_have_no_circle_of_imports():
    graph = {file: OURS[file] for file in files_in("top", "beyond", "_fits")}
    assert set(TopologicalSorter(graph).static_order()) == {*graph, "_classroom/files"}


def test_the_maths_needs_few_libraries_and_the_grader_none_of_them():
    assert libraries("top", "beyond", "_fits") == {"numpy", "scipy", "autograd", "tqdm"}
    assert not libraries("_classroom/grading") & {"numpy", "scipy", "autograd"}


@pytest.mark.parametrize("folder", ["homework", "_classroom/grading"])
def test_what_judges_the_students_uses_none_of_the_packages_maths(folder):
    used = {folder_of(used) for file in files_in(folder) for used in OURS[file]}
    assert not used & {"top", "beyond", "_fits"}


def test_no_file_reaches_into_autograds_tracer():
    private = (["autograd", "tracer"], ["autograd", "core"])
    assert [file for file in FILES if any(name[:2] in private for name in NAMES[file])] == []


def test_the_readme_lists_each_file_at_the_top():
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    assert [name for name in TOP if f"(bnn_teach/{name}.py)" not in readme] == []


def test_the_maths_loads_no_plotting_widgets_or_pandas():
    program = (
        "import sys, bnn_teach as bt;"
        "[getattr(bt, name) for name in bt.__all__ if name not in ('plots', 'explorers')];"
        "print(sorted({'matplotlib', 'ipywidgets', 'pandas'} & set(sys.modules)))"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert result.stdout.strip() == b"[]"
