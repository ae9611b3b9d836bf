"""The masters and the students' copies, as files and in a kernel."""

import ast
import os
import re
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from xml.etree import ElementTree

import nbclient
import nbformat
import pytest

from bnn_teach._classroom import cli
from bnn_teach._classroom.grading.release import release

# These tests start kernels. By default every master runs once, and the rest try one set only.
one_set_by_default = pytest.mark.parametrize(
    "homework",
    [
        pytest.param(path.stem, marks=() if path.stem == "hw2_vi_linear" else pytest.mark.classroom)
        for path in sorted((Path(__file__).parents[2] / "notebooks/solutions").glob("hw*.ipynb"))
    ],
    indirect=True,
)

# Added after the set was released, so they have no points until a lecturer gives them some.
EXTRA = {"joint_log_loss", "expected_improvement"}

NOISY = """
import warnings
import matplotlib.pyplot as plt
def {name}(*arguments, solution={name}):
    print("debugging")
    display({{"text/plain": "displayed"}}, raw=True)
    warnings.warn("careful")
    plt.figure()
    plt.show()
    plt.figure()
    return solution(*arguments)
"""


def total(homework, kind):
    return sum(exercise.points(kind) for exercise in homework.exercises)


def check_command(path, capsys):
    status = cli.main(["check", str(path), "--timeout", "600"])
    return status, capsys.readouterr().out


def failures_under_nbval(path, folder):
    """The ids of the cells that plain `pytest --nbval` fails."""
    report = folder / "report.xml"
    command = [sys.executable, "-m", "pytest", "--nbval", "-c", os.devnull, f"--rootdir={folder}"]
    command += ["-p", "no:cacheprovider", f"--junitxml={report}", str(path)]
    subprocess.run(command, cwd=folder, capture_output=True, timeout=1200, check=False)
    cases = ElementTree.parse(report).iter("testcase")
    ids = [cell.id for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    verdicts = {id: {child.tag for child in case} for id, case in zip(ids, cases, strict=True)}
    assert all(tags <= {"failure"} for tags in verdicts.values())
    return {id for id, tags in verdicts.items() if tags}


def test_each_cell_is_marked_for_its_part_in_grading(homework):
    names = [exercise.name for exercise in homework.exercises]
    for id, cell in homework.cells.items():
        marks, is_check = cell.metadata.nbgrader, id.endswith(("_check", "_hidden"))
        assert (marks.schema_version, marks.grade_id) == (3, id)
        assert marks.solution == (id in names + homework.questions)
        assert marks.locked == (not marks.solution and id != "my_score")
        assert marks.grade == (is_check or id in homework.questions)
        assert (marks.get("points", 0) > 0) == (is_check and id.rpartition("_")[0] not in EXTRA)
        assert not {"editable", "deletable"} & cell.metadata.keys()


def test_a_set_ends_with_oral_questions_that_students_do_not_see(homework):
    oral = homework.cells["oral"]
    assert oral.cell_type == "markdown"
    assert oral.metadata.nbgrader.task and oral.metadata.nbgrader.points == 0
    public, scheme = re.fullmatch(
        r"(?s)(.*)\n\n=== BEGIN MARK SCHEME ===\n\n(.*)\n\n=== END MARK SCHEME ===", oral.source
    ).groups()
    asked = re.findall(r"\w+", " ".join(re.findall(r"(?m)^### (.*)", scheme)))
    assert asked and set(asked) <= {exercise.name for exercise in homework.exercises}

    cells = nbformat.read(homework.student_copy, 4).cells
    assert (cells[-1].id, cells[-1].source.strip()) == ("oral", public)
    released = "\n".join(cell.source for cell in cells)
    assert [paragraph for paragraph in scheme.split("\n\n") if paragraph in released] == []


def test_the_last_code_cell_gives_the_score_so_far(homework, capsys):
    cells = nbformat.read(homework.student_copy, 4).cells
    last = [cell.source for cell in cells if cell.cell_type == "code"][-1]
    variables, (right, wrong, *_) = homework.set_up(), homework.exercises
    exec(right.solution, variables)
    exec(wrong.wrong_answers[0][0], variables)
    exec(last, variables)
    out = capsys.readouterr().out
    assert f"Score: {right.points('check')}/{total(homework, 'check')} on" in out
    assert wrong.wrong_answers[0][1] in out and out.count("Not run") == len(homework.exercises) - 2


def test_the_points_in_the_text_are_the_points_awarded(homework):
    everything = total(homework, "check") + total(homework, "hidden")
    assert everything == 40 and "40 points" in homework.cells["title"].source
    for exercise in homework.exercises:
        visible, hidden = exercise.points("check"), exercise.points("hidden")
        statement = homework.cells[f"{exercise.name}_statement"].source
        if exercise.name not in EXTRA:
            stated = re.search(r"(\d+) points\D+(\d+)", statement).groups()
            assert stated == (f"{visible + hidden:g}", f"{hidden:g}")


@pytest.mark.parametrize("homework", ["hw7_decisions"], indirect=True)
@pytest.mark.parametrize("points", [0, 2])
def test_the_extra_exercises_count_once_the_masters_metadata_says_so(
    homework, points, tmp_path, capsys
):
    master = nbformat.read(homework.master, 4)
    for cell in master.cells:
        if cell.id.removesuffix("_check") in EXTRA and cell.metadata.nbgrader.grade:
            cell.metadata.nbgrader.points = points
    nbformat.write(master, tmp_path / homework.master.name)
    cells = {
        cell.id: cell for cell in nbformat.read(release(tmp_path / homework.master.name), 4).cells
    }
    assert not any(name in cells["picture"].source for name in EXTRA)

    variables = homework.set_up()
    for exercise in homework.exercises:
        left_out = exercise.name == "expected_improvement"
        exec(cells[exercise.name].source if left_out else exercise.solution, variables)
    exec(cells["my_score"].source, variables)
    out, usual = capsys.readouterr().out, total(homework, "check")
    assert re.search(rf"joint_log_loss +{points}/{points}  Passed", out)
    verdict = "Not answered" if points else "Skipped"
    assert re.search(rf"expected_improvement +0/{points}  {verdict}", out)
    # Run All goes on past the blank one only while it is optional.
    with pytest.raises(AssertionError) if points else nullcontext():
        exec(cells["expected_improvement_check"].source, variables)
    assert f"Score: {usual + points}/{usual + 2 * points} on" in out


def test_drawing_the_picture_does_not_overwrite_an_answer(homework):
    names = {exercise.name for exercise in homework.exercises}
    for node in ast.walk(ast.parse(homework.cells["picture"].source)):
        if isinstance(node, ast.FunctionDef):
            assert node.name not in names
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            assert node.id not in names


def test_a_master_is_committed_with_its_derivations_and_picture(homework):
    for exercise in homework.exercises:
        (output,) = homework.cells[exercise.name].outputs
        assert "text/markdown" in output.data
    (output,) = homework.cells["picture"].outputs
    assert "image/png" in output.data


def test_the_students_copy_is_a_fresh_release(homework, tmp_path):
    fresh = release(homework.master, tmp_path).read_text(encoding="utf-8")
    committed = homework.student_copy.read_text(encoding="utf-8")
    assert committed == fresh, f"run: bnn-teach release {homework.master}"


def test_the_students_copy_holds_no_solution_hidden_check_or_key(homework):
    text = homework.student_copy.read_text(encoding="utf-8")
    assert not re.search(
        r"Worked solution|Model answer|Rubric|SOLUTION|seed=|sizes=|key=\{|image/png", text
    )
    cells = {cell.id: cell for cell in nbformat.reads(text, 4).cells}
    assert not any(cell.get("outputs") for cell in cells.values())
    for exercise in homework.exercises:
        stub = exercise.with_body("# YOUR CODE HERE\nraise NotImplementedError()")
        assert cells[exercise.name].source == stub
        assert ast.parse(cells[f"{exercise.name}_hidden"].source).body == []


def test_the_checks_load_no_model_no_plots_and_no_scipy(homework):
    code = f"import sys, bnn_teach.homework.{homework.name}; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    slow = ("bnn_teach.gaussian", "bnn_teach._fits", "matplotlib", "scipy")
    assert [module for module in run.stdout.split() if module.startswith(slow)] == []


@one_set_by_default
def test_a_master_runs_under_nbval(homework, tmp_path):
    assert failures_under_nbval(homework.master, tmp_path) == set()


def test_a_master_scores_full_marks(homework, capsys):
    status, out = check_command(homework.master, capsys)
    everything = total(homework, "check") + total(homework, "hidden")
    assert status == 0 and f"Score: {everything}/{everything}" in out


@one_set_by_default
def test_an_untouched_copy_scores_zero(homework, capsys):
    status, out = check_command(homework.student_copy, capsys)
    assert status == 1 and f"Score: 0/{total(homework, 'check')}" in out
    assert f"{total(homework, 'hidden')} points" in out
    assert out.count("Not answered") == len(homework.exercises)


@one_set_by_default
def test_plain_nbval_fails_every_check_of_an_untouched_copy(homework, tmp_path):
    checks = {f"{each.name}_check" for each in homework.exercises if each.name not in EXTRA}
    assert failures_under_nbval(homework.student_copy, tmp_path) == checks | {"picture"}


@one_set_by_default
def test_a_copy_run_and_saved_with_wrong_answers(homework, capsys, tmp_path):
    notebook = nbformat.read(homework.student_copy, 4)
    # The picture has no points, and what it makes of wrong answers varies.
    notebook.cells = [cell for cell in notebook.cells if cell.id != "picture"]
    cells = {cell.id: cell for cell in notebook.cells}
    right, wrong = homework.exercises[::2], homework.exercises[1::2]
    for exercise in right:
        cells[exercise.name].source = exercise.right_answers[1]
    cells[right[0].name].source += NOISY.format(name=right[0].name)
    for exercise in wrong:
        cells[exercise.name].source = exercise.wrong_answers[0][0]
    nbclient.execute(notebook, allow_errors=True, timeout=600)
    path = tmp_path / "mon devoir é.ipynb"
    nbformat.write(notebook, path)

    for exercise in right:
        outputs = cells[f"{exercise.name}_check"].outputs
        assert [output.get("text") for output in outputs] == [f"Passed: {exercise.name}\n"]
    for exercise in wrong:
        (output,) = cells[f"{exercise.name}_check"].outputs
        assert output.traceback[0] == f"CheckFailed: {exercise.wrong_answers[0][1]}"
        assert len(output.traceback) <= 3, "the student should see the hint, and no traceback"

    status, out = check_command(path, capsys)
    score = f"Score: {sum(each.points('check') for each in right)}/"
    assert status == 1 and score in out
    assert score in "".join(output.text for output in cells["my_score"].outputs)
    assert re.findall(r"^FAIL +(\w+)", out, re.MULTILINE) == [each.name for each in wrong]
    assert failures_under_nbval(path, tmp_path) == {f"{each.name}_check" for each in wrong}
