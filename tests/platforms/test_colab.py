"""Every lecture on Colab's Python and packages. `test_front_ends.py` has two in a browser."""

import shutil
import tomllib

import nbformat
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bnn_teach._classroom.stills import is_explorer
from bnn_teach.explorers.frame.explorer import FINISH_VARIABLE
from tools.platforms import ROOT

pytestmark = pytest.mark.platforms
LECTURES = sorted(ROOT.glob("notebooks/lectures/*.ipynb"))


def outputs(path):
    cells = nbformat.read(path, as_version=4).cells
    return [output for cell in cells for output in cell.get("outputs", [])]


def test_the_manuals_cell_brings_every_dependency_but_jupyterlab(machine):
    pc = machine("colab")
    assert pc.run("--version").startswith("Python 3.13.")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed, there = (
        {canonicalize_name(Requirement(line).name) for line in lines}
        for lines in (project["dependencies"], pc.run("-mpip", "list", "--format=freeze").split())
    )
    assert needed - there - {"jupyter-server"} == {"jupyterlab"}


@pytest.mark.parametrize("path", LECTURES, ids=lambda path: path.stem)
def test_a_lecture_runs_alone_and_trains_to_the_end(machine, path):
    pc = machine("colab")
    pc.variables[FINISH_VARIABLE] = "1"
    copy = shutil.copy(path, pc.folder)
    pc.run("-m", "nbconvert", "--execute", "--inplace", copy)
    assert [output.text for output in outputs(copy) if output.get("name") == "stderr"] == []
    assert sum(map(is_explorer, outputs(copy))) == sum(map(is_explorer, outputs(path))) > 0
