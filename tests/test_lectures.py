"""Every lecture runs cleanly under nbval, and is committed in the form that readers need."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from bnn_teach import explorers
from bnn_teach._classroom.book.chapter import book_settings
from bnn_teach._classroom.stills import is_explorer
from bnn_teach.explorers.frame.explorer import FINISH_VARIABLE
from tests.lecture_claims import CLAIMS
from tools import run_lecture

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
LECTURES = sorted(NOTEBOOKS.glob("lectures/*.ipynb"))
OTHERS = [*NOTEBOOKS.glob("appendix/*.ipynb"), *NOTEBOOKS.glob("projects/*.ipynb")]
SLOW = {f"{n:02}": [pytest.mark.long] for n in range(9, 15)}
WITH_EXPLORERS = [*LECTURES, NOTEBOOKS / "appendix" / "estimators.ipynb"]
each_lecture = pytest.mark.parametrize("path", LECTURES, ids=lambda path: path.stem)

# nbval judges by exceptions alone, so these two cells turn a shown warning into one.
LISTEN = """
import sys as _sys
import io as _io
_heard = _sys.stderr = _io.StringIO()
"""
REPORT = "assert not _heard.getvalue().strip(), 'shown on stderr: ' + _heard.getvalue()"


def read(path):
    return nbformat.read(path, as_version=4)


def folded_code(cell):
    folded = "".join(re.findall(r"<details>.*?</details>", cell.source, re.DOTALL))
    return re.findall(r"```python\n(.*?)```", folded, re.DOTALL)


def with_claims(path, name):
    cells = read(path).cells
    for key, claim in CLAIMS.get(name, {}).items():
        at = max(i for i, c in enumerate(cells) if c.cell_type == "code" and key in c.source)
        cells.insert(at + 1, new_code_cell(f"exec({claim!r}, dict(globals()))"))
    return cells


def nbval(cells, folder):
    """Run the cells, and the code in their folded answers, which gets a copy of the variables."""
    sources = [LISTEN]
    for cell in cells:
        if cell.cell_type == "code":
            sources.append(cell.source)
        else:
            sources += [f"exec({code!r}, dict(globals()))" for code in folded_code(cell)]
    notebook = new_notebook(cells=[new_code_cell(source) for source in [*sources, REPORT]])
    nbformat.write(notebook, folder / "lecture.ipynb")
    return subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval-lax", "--nbval-current-env", "-x", "-q"],
        cwd=folder,
        env=os.environ | {FINISH_VARIABLE: "1", "PYTHONUTF8": "1", "PYTEST_ADDOPTS": ""},
        capture_output=True,
        encoding="utf-8",
    )


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=SLOW.get(path.name[:2], [])) for path in LECTURES],
    ids=lambda path: path.stem,
)
def test_runs_under_nbval_without_a_warning(path, tmp_path):
    run = nbval(with_claims(path, path.name[:2]), tmp_path)
    assert run.returncode == 0, run.stdout
    assert "skipped" not in run.stdout.splitlines()[-1]


@pytest.mark.classroom
@pytest.mark.parametrize(
    "path", sorted(p for p in OTHERS if p.stem != "glossary"), ids=lambda path: path.stem
)
def test_the_other_notebooks_run_too(path, tmp_path):
    if "torch" in path.stem and not (importlib.util.find_spec("torch") or os.environ.get("CI")):
        pytest.skip("the appendix needs the `torch` extra")
    run = nbval(with_claims(path, path.stem), tmp_path)
    assert run.returncode == 0, run.stdout


LATE_FAILURE = """
import time
from bnn_teach.explorers import Explorer

def compute():
    yield 1
    time.sleep(1.5)  # longer than an explorer trains before it is shown
    yield 2
    raise ArithmeticError("late in " + "training")

Explorer(compute, lambda ax, result: None, [])
"""


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (new_code_cell(LATE_FAILURE), "late in training"),
        (new_code_cell("import warnings; warnings.warn('mind ' + 'out')"), "mind out"),
        (new_markdown_cell("<details>\n\n```python\n1 / 0\n```\n\n</details>"), "ZeroDivision"),
    ],
    ids=["explorer", "warning", "folded answer"],
)
def test_a_fault_fails_the_run(cell, message, tmp_path):
    run = nbval([cell], tmp_path)
    assert run.returncode == 1
    assert message in run.stdout


@pytest.mark.parametrize("path", [*LECTURES, *sorted(OTHERS)], ids=lambda path: path.stem)
def test_is_in_committed_form(path):
    """`python tools/run_lecture.py NOTEBOOK` mends whatever fails here."""
    notebook = read(path)
    nbformat.validate(notebook)
    assert notebook.metadata == run_lecture.METADATA
    assert run_lecture.faults(notebook) == []
    assert run_lecture.WIDGET not in path.read_text(encoding="utf-8")
    assert path.stat().st_size < 1_500_000
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for cell in code:
        assert "execution" not in cell.metadata
        shown = [output.data for output in cell.outputs if "data" in output]
        stills = [data for data in shown if data["text/plain"].startswith("Explorer(")]
        assert all("image/png" in data for data in stills)
        assert stills or not re.search(r"^bt\.explorers\.\w+\(.*\)\Z", cell.source, re.MULTILINE)


@each_lecture
def test_every_cell_has_slide_metadata(path):
    kinds = [cell.metadata.get("slideshow", {}).get("slide_type") for cell in read(path).cells]
    assert kinds[0] == "slide"
    assert set(kinds) <= {"slide", "subslide", "fragment", "-", "skip", "notes"}


@each_lecture
def test_folded_answers_render(path):
    for cell in read(path).cells:
        # Without the blank line, what is inside is not read as Markdown.
        counts = {cell.source.count(tag) for tag in ("<details>", "</summary>\n\n", "</details>")}
        assert len(counts) == 1, cell.source


@each_lecture
def test_points_to_functions_that_exist(path):
    text = "\n".join(cell.source for cell in read(path).cells)
    notes = re.findall(r"^\*\*In the package,\*\*.*", text, re.MULTILINE)
    pointers = re.findall(r"(.*?), in `(bnn_teach/[\w/]+)\.py`", "\n".join(notes))
    assert pointers
    for words, file in pointers:
        module = importlib.import_module(file.replace("/", "."))
        names = re.findall(r"`(\w+)`", words.rpartition("class:")[2])
        assert {getattr(module, name).__module__ for name in names} == {module.__name__}


def test_every_explorer_is_in_a_lecture():
    code = "\n".join(cell.source for path in WITH_EXPLORERS for cell in read(path).cells)
    factories = [name for name in explorers.__all__ if name.islower()]
    assert [name for name in factories if f"explorers.{name}(" not in code] == []


def test_the_book_can_try_each_question_or_says_why_not():
    asked = []
    for cells in (read(path).cells for path in WITH_EXPLORERS):
        shown = [
            i for i, cell in enumerate(cells) if any(map(is_explorer, cell.get("outputs", [])))
        ]
        for i, cell in enumerate(cells):
            if "**Before you drag:**" in cell.source:
                # Its explorer is the last one that is shown before the next piece of text.
                text = next(n for n in range(i + 1, len(cells)) if cells[n].cell_type == "markdown")
                asked.append(book_settings(cells[max(n for n in shown if n < text)]))
    assert asked and all(one["tries"] or one["needs_notebook"] for one in asked)


@pytest.mark.parametrize("path", [*LECTURES[:13], WITH_EXPLORERS[-1]], ids=lambda path: path.stem)
def test_each_try_is_a_setting_that_the_sliders_can_reach(path):
    for cell in read(path).cells:
        made = re.search(r"explorers\.([a-z]\w+)", cell.source)
        if made and (tries := book_settings(cell)["tries"]):
            explorer = getattr(explorers, made[1])()
            controls = explorer._scene.controls
            for name, value in (pair for one in tries for pair in one.items()):
                if name != "way" or "(fits" not in cell.source:  # the lecture names those
                    assert (tuple(value) if isinstance(value, list) else value) in controls[
                        name
                    ].stops


def test_tidying_keeps_the_still_and_drops_what_needs_a_kernel():
    bundle, _ = explorers.adam_descent()._repr_mimebundle_()
    outputs = [
        new_output("display_data", {run_lecture.WIDGET: {}, "text/plain": "0%|"}),
        new_output("stream", name="stderr", text="\r 50%|##  | 1/2 [00:01, 1it/s]\r     \r"),
        new_output("stream", name="stdout", text="one\n"),
        new_output("stream", name="stdout", text="two\n"),
        new_output("execute_result", bundle),
    ]
    text, still = run_lecture.tidy_outputs(outputs)
    assert text.text == "one\ntwo\n"
    assert set(still.data) == {"image/png", "text/plain"}
    assert len(still.data["image/png"]) < len(bundle["image/png"]) / 2


def test_a_lecture_that_warns_is_left_as_it_was(tmp_path):
    path = tmp_path / "lecture.ipynb"
    nbformat.write(new_notebook(cells=[new_code_cell("import warnings; warnings.warn('x')")]), path)
    before = path.read_bytes()
    assert "cell 1 warns" in run_lecture.refresh(path)[0]
    assert path.read_bytes() == before
