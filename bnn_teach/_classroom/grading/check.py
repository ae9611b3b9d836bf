"""`bnn-teach check`: a student's own score. It runs and scores a notebook as `grade` does."""

import re
import textwrap
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from .assignment import Assignment, files_named_in
from .code import is_stub, statements
from .course.submissions import Student
from .master import graded_cells
from .notebook import FORMAT, Cell, Notebook, read_notebook
from .rebuild import rebuild
from .results import Result, fill_in
from .running.job import Outcome
from .running.pool import CONFINE_OWN_WORK, Pool
from .scores import earned, number, plural


def check(path: Path, *, timeout: float, memory: float) -> bool:
    """Print the score and the hints, and return whether every visible check passed."""
    notebook = read_notebook(path)
    graded = _graded_cells(notebook, path)
    checks = [entry for entry in graded if entry["kind"] != "manual" and _runs(entry)]
    master = _as_issued(notebook, checks if notebook.release_record else [])
    assignment = Assignment(path, master, timeout=timeout, memory=memory)
    assignment.expected = {e["grade_id"]: e["prints"] for e in checks if "prints" in e}
    rebuilt = rebuild(assignment.template, notebook)
    assignment.files = files_named_in([step.source for step in rebuilt.steps], path)
    with Pool(confined=CONFINE_OWN_WORK) as pool:
        while True:
            outcomes = pool.run(replace(assignment.job(rebuilt)[1], alone=True))
            if not assignment.add_missed_files(outcomes):
                break
    result = fill_in(Result(Student("")), rebuilt, outcomes, assignment)

    score, passed = 0.0, True
    scored = {entry["exercise"] for entry in graded if entry["points"]}
    width = max(len(entry["exercise"]) for entry in graded)
    for name, group in groupby(checks, key=lambda entry: entry["exercise"]):
        results = [(entry, result.checks[entry["grade_id"]]) for entry in group]
        visible = [(entry["points"], out) for entry, out in results if entry["kind"] == "visible"]
        score += (got := sum(earned(*each) for each in visible))
        failures = [outcome for _, outcome in results if outcome.error]
        points = f"{number(got)}/{number(sum(p for p, _ in visible))}" if visible else ""
        verdict = "FAIL" if failures else "pass"
        if failures and name not in scored and failures[0].mistake == "Not answered":
            verdict = "skip"  # it has no points, so it may be left out
        passed &= verdict != "FAIL"
        print(f"{verdict}  {name:{width}}  {points}".rstrip())
        if failures:
            _explain(failures[0])
    for label, _, outcome in result.failed_cells:
        print(f"note  {label} failed, which costs no points in itself")
        _explain(outcome)
    for note in result.notes if notebook.release_record else []:
        print(f"note  {note}")
    given = files_named_in([cell.source for cell in master.cells if not cell.is_answer], path)
    for file in sorted(set(assignment.files) - set(given)) if notebook.release_record else []:
        print(f"note  Your code uses {Path(file).name}. Hand it in too, unless it was handed out.")

    totals = {
        kind: sum(entry["points"] for entry in graded if entry["kind"] == kind)
        for kind in ("visible", "hidden", "manual")
    }
    print(f"\nScore: {number(score)}/{number(totals['visible'])} on the visible checks.")
    if totals["hidden"]:
        print(f"Hidden checks, run when your work is graded: {plural(totals['hidden'], 'point')}.")
    if totals["manual"]:
        print(f"Marked by hand: {plural(totals['manual'], 'point')}.")
    return passed


def _graded_cells(notebook: Notebook, path: Path) -> list[dict[str, Any]]:
    record = notebook.release_record
    if record.get("format", FORMAT) != FORMAT:
        raise ValueError(f"{path} was made by a later bnn-teach: upgrade to check it")
    graded = record.get("graded")
    if not graded:
        # A master, or a copy from another tool: whatever checks it holds are there to be run.
        sources = {cell.grade_id: cell.source for cell in reversed(notebook.cells)}
        graded = list({e["grade_id"]: e for e in graded_cells(notebook)}.values())
        for entry in graded:
            entry["source"] = sources[entry["grade_id"]]
            if entry["kind"] != "manual":
                entry["kind"] = "visible" if _runs(entry) else "hidden"
    if not graded:
        raise ValueError(
            f"{path} has no marked checks. If it is homework, an editor has removed its metadata: "
            "it can still be graded, but to check it, copy your answers into a fresh copy"
        )
    return graded


def _runs(entry: dict[str, Any]) -> bool:
    return bool(statements(entry["source"]))


def _as_issued(notebook: Notebook, checks: list[dict[str, Any]]) -> Notebook:
    """The nearest that a student has to the master: its marked cells, and the checks as issued."""
    cells: dict[str, Cell] = {}
    for cell in (cell for cell in notebook.cells if cell.grade_id and cell.kind == "code"):
        if cell.is_answer:
            source = re.sub(r"#.*(BEGIN|END) [A-Z]+", "#", cell.source)
            if is_stub(source):  # so that it is known as unanswered
                markers = r"\1### BEGIN SOLUTION\n\1pass\n\1### END SOLUTION"
                source = re.sub(r"( *)# YOUR CODE HERE\n.*", markers, source)
            cell = replace(cell, source=source)
        cells.setdefault(cell.grade_id, cell)
    order = list(cells)
    for entry in checks:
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
