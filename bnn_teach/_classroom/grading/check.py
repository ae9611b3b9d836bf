"""`bnn-teach check`: a student's own score. It runs and scores a notebook as `grade` does."""

import re
import textwrap
from dataclasses import replace
from pathlib import Path

from .assignment import Assignment, files_named_in
from .code import is_stub, statements
from .course.submissions import Student
from .notebook import FORMAT, Cell, Notebook, read_notebook
from .rebuild import rebuild
from .results import Result, fill_in
from .running.job import Outcome
from .running.pool import CONFINE_OWN_WORK, Pool
from .scores import earned, number, plural


def check(path: Path, *, timeout: float, memory: float) -> bool:
    """Print the score and the hints, and return whether every visible check passed."""
    notebook = read_notebook(path)
    if notebook.release_record.get("format", FORMAT) != FORMAT:
        raise ValueError(f"{path} was made by a later bnn-teach: upgrade to check it")
    graded = notebook.release_record.get("graded", [])
    assignment = Assignment(path, master := _as_issued(notebook), timeout=timeout, memory=memory)
    if not assignment.exercises:
        raise ValueError(
            f"{path} has no marked checks. If it is homework, an editor has removed its metadata: "
            "it can still be graded, but to check it, copy your answers into a fresh copy"
        )
    assignment.expected = {e["grade_id"]: e["prints"] for e in graded if "prints" in e}
    rebuilt = rebuild(assignment.template, notebook)
    assignment.files = files_named_in([step.source for step in rebuilt.steps], path)
    with Pool(confined=CONFINE_OWN_WORK) as pool:
        while True:
            outcomes = pool.run(replace(assignment.job(rebuilt)[1], alone=True))
            if not assignment.add_missed_files(outcomes):
                break
    result = fill_in(Result(Student("")), rebuilt, outcomes, assignment)

    hidden = {entry["grade_id"] for entry in graded if entry["kind"] == "hidden"}
    score, most, passed = 0.0, 0.0, True
    width = max(len(exercise.name) for exercise in assignment.exercises)
    for exercise in assignment.exercises:
        if not (cells := [c for c in exercise.cells if c.is_check and statements(c.source)]):
            continue
        visible = [cell for cell in cells if cell.grade_id not in hidden]
        score += (got := sum(earned(c.points, result.checks[c.grade_id]) for c in visible))
        most += (out_of := sum(cell.points for cell in visible))
        failures = [result.checks[c.grade_id] for c in cells if result.checks[c.grade_id].error]
        verdict = "pass" if not failures else "FAIL" if result.mistakes[exercise.name] else "skip"
        passed &= verdict != "FAIL"
        points = f"{number(got)}/{number(out_of)}" if visible else ""
        print(f"{verdict}  {exercise.name:{width}}  {points}".rstrip())
        if failures:
            _explain(failures[0])
    for label, _, outcome in result.failed_cells:
        print(f"note  {label} failed, which costs no points in itself")
        _explain(outcome)
    given = files_named_in([cell.source for cell in master.cells if not cell.is_answer], path)
    own = [Path(file).name for file in assignment.files if file not in given]
    uses = [f"Your code uses {name}. Hand it in too, unless it was handed out." for name in own]
    for note in result.notes + uses if graded else []:
        print(f"note  {note}")

    print(f"\nScore: {number(score)}/{number(most)} on the visible checks.")
    by_hand = sum(exercise.points for exercise in assignment.exercises if exercise.is_manual)
    if later := round(assignment.max_score - most - by_hand, 4):
        print(f"Hidden checks, run when your work is graded: {plural(later, 'point')}.")
    if by_hand:
        print(f"Marked by hand: {plural(by_hand, 'point')}.")
    return passed


def _as_issued(notebook: Notebook) -> Notebook:
    """The nearest that a student has to the master: its marked cells, and the checks as issued."""
    cells: dict[str, Cell] = {}
    for cell in (cell for cell in notebook.cells if cell.grade_id):
        if cell.is_answer:
            source = re.sub(r"(BEGIN|END) (SOLUTION|HIDDEN|MARK)", "", cell.source)
            if is_stub(source):  # so that it is known as unanswered
                markers = r"\1### BEGIN SOLUTION\n\1pass\n\1### END SOLUTION"
                source = re.sub(r"( *)# YOUR CODE HERE\n.*", markers, source)
            cell = replace(cell, source=source)
        cells.setdefault(cell.grade_id, cell)
    order = list(cells)
    for entry in (e for e in notebook.release_record.get("graded", []) if e["kind"] != "manual"):
        if (name := entry["grade_id"]) not in order:
            answer = entry["exercise"]
            order.insert(order.index(answer) + 1 if answer in order else len(order), name)
        marks = {"grade_id": name, "grade": True, "points": entry["points"]}
        cells[name] = Cell("code", entry["source"], metadata={"nbgrader": marks})
    return Notebook([cells[name] for name in order], {})


def _explain(outcome: Outcome) -> None:
    parts = [outcome.mistake, outcome.hint]
    if outcome.error != "CheckFailed" and outcome.mistake != "Not answered" and outcome.traceback:
        parts = [outcome.traceback]
    print(textwrap.indent("\n".join(filter(None, parts)), " " * 6))
