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
# What a lecture's prose says of its own variables. This runs after its last cell.
CLAIMS = {
    "06": """
assert difference < 1e-9 and abs(ours - theirs) < 4 * data_term.std() * np.sqrt(2 / 400)
assert np.allclose(pred.sd**2, pred.epistemic_sd**2 + pred.aleatoric_sd**2)
assert 8.5 < pred.epistemic_sd.min() < pred.epistemic_sd.max() < 15 < 22 < pred.aleatoric_sd[0]
(shared, shared_error, _), (local, local_error, _) = results["reparam"][-1], results["lrt"][-1]
assert shared - 4 * shared_error > 10 * (local + 4 * local_error)
assert idle.sum() > 8 and np.isclose(last.sd[:-1][idle].mean(), precision**-0.5, rtol=0.15)
for each in (fit, laplace):
    gains = (scores(each) - scores(flat))[0]
    assert gains.mean() > 2 * gains.std(ddof=1) / np.sqrt(len(gains))
assert curves.mean(axis=0).min() < -90 and curves.mean(axis=0).max() > 20
plain = np.array([elbo(q, scaled.x[:, 0], scaled.y, rng) for _ in range(400)])
same_q = [bt.MeanField(mean, 2 * log_sd) for mean, log_sd in q]
fits_data = norm.logpdf(scaled.y, model.forward_lrt(same_q, scaled.x, noise)[..., 0], 0.45)
packages = fits_data.sum(axis=1).mean() - sum(map(kl, same_q, model.prior))
assert abs(plain.mean() - packages) < 4 * plain.std() * np.sqrt(2 / 400)
""",
    "08": """
error = np.sqrt((ours.var(axis=0) + theirs.var(axis=0)) / 20)
assert np.all(np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 4 * error)
assert np.all(np.abs(theirs.mean(axis=0) - pointwise) < 4 * theirs.std(axis=0) / np.sqrt(20))
covered = [bt.metrics.coverage(fit.predict(x_test), y_test) for fit in fits.values()]
assert covered[1] < 0.6 and covered[2] > 0.9 and all(fit.kl() < 0.2 for fit in fits.values())
""",
    "estimators": """
assert max(ess_at_20["reparam"], ess_at_20["lrt_joint"]) < 10 < 100 < ess_at_20["lrt_pointwise"]
assert spread["reparam"] > 3 * spread["score"]
assert np.all(ess["repaired"] > 500) and np.all(ess["published"] < 200)
assert means["score"][1] + bars["score"][1] < 0 < means["score"][-1]
assert np.ptp(means["lrt_pointwise"]) < 1e-9
""",
    "09": """
assert abs(exact - log_evidence(*setting)) < 0.03
assert np.allclose(grad(log_evidence)(*setting), theirs, atol=0.05)
assert ess[128][:, 0].mean() < 2 < ess[8][:, 1].mean() < ess[128][:, 1].mean() / 5


def wins(scores):
    gains = np.diff(list(scores.values()), axis=0)
    return list(gains.mean(axis=1) > 2 * stats.sem(gains, axis=1))


assert wins(rescue) == [True, False] and wins(relevance) == wins(transfer) == [True, True]
assert np.ptp(fits["VI, the ELBO's prior"].predict(crash.x).mean) < 0.2
epsilon = default_rng(1).standard_normal((20, 2, 50))
flat, smooth, peak, jagged = (
    log_evidence(np.log([sd, best[1], noise]), crash.x, crash.y, epsilon)
    for sd, noise in [(5, 1), (0.5, 0.5), (5, 0.5), (30, 0.5)]
)
assert max(flat, smooth) < peak - 20 and 1 < peak - jagged < 8
*_, (many_rows, _, _) = tune(*table(100, 12, 0)[:2], (21, 1))
assert many_rows[8:20].max() < 0.5 and many_rows[:8].min() < 0.5 and many_rows.argmax() == 7
for seed in (0, 1):
    *_, (few_rows, _, _) = tune(*table(20, 20, seed)[:2], (29, 1))
    assert few_rows[8:28].max() > 0.5
assert ess_of(400, 0.5, 0) < 5 and ess_of(25, 0.2, 0) < ess_of(25, 0.5, 0) / 2
""",
    "15": """
assert np.allclose(train(line, 0.1, rng), exact.mean, atol=1e-4)
assert np.mean(apart) - 5.38 > 4 * stats.sem(apart)
""",
    "16": """
assert bayes_action(outcomes, cost=9) == outcomes[expected.argmin()] and np.isclose(formula, drop)
closed_form = sd * (z * stats.norm.cdf(z) + stats.norm.pdf(z))
assert np.all(abs(scores[1:3] - closed_form) < 4 * stats.sem(np.maximum(draws[:, 1:3] - 60, 0)))
assert abs(joint - exact) < 4 * np.sqrt(exact * (1 - exact) / 4000)
for rival in ("greedy", "the best ε-greedy"):
    gain = (agents[rival] - agents["Thompson"])[:4]
    assert np.all(gain.mean(1) > np.maximum(2000, 2 * stats.sem(gain, 1)))
assert 130 < lost.mean() < 170
""",
}


def read(path):
    return nbformat.read(path, as_version=4)


def folded_code(cell):
    folded = "".join(re.findall(r"<details>.*?</details>", cell.source, re.DOTALL))
    return re.findall(r"```python\n(.*?)```", folded, re.DOTALL)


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
    claims = new_code_cell(CLAIMS.get(path.name[:2], "pass"))
    run = nbval([*read(path).cells, claims], tmp_path)
    assert run.returncode == 0, run.stdout
    assert "skipped" not in run.stdout.splitlines()[-1]


@pytest.mark.classroom
@pytest.mark.parametrize(
    "path", sorted(p for p in OTHERS if p.stem != "glossary"), ids=lambda path: path.stem
)
def test_the_other_notebooks_run_too(path, tmp_path):
    if "torch" in path.stem and not (importlib.util.find_spec("torch") or os.environ.get("CI")):
        pytest.skip("the appendix needs the `torch` extra")
    run = nbval([*read(path).cells, new_code_cell(CLAIMS.get(path.stem, "pass"))], tmp_path)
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
