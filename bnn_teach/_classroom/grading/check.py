"""`bnn-teach check`: a student's own score, from their notebook as it stands."""

import textwrap
from itertools import groupby
from pathlib import Path
from typing import Any

from .assignment import files_named_in
from .code import bound_names, content, statements
from .master import graded_cells
from .notebook import FORMAT, Cell, Notebook, read_notebook
from .running.job import Job, Outcome, Step
from .running.pool import CONFINE_OWN_WORK, Pool
from .scores import earned, number, plural


def check(path: Path, *, timeout: float, memory: float) -> bool:
    """Print the score and the hints, and return whether every visible check passed."""
    notebook = read_notebook(path)
    graded = _graded_cells(notebook, path)
    checks = [entry for entry in graded if entry["kind"] != "manual" and _runs(entry)]
    outcomes, others = _run(notebook, checks, path.absolute().parent, timeout, memory)

    score, passed = 0.0, True
    scored = {entry["exercise"] for entry in graded if entry["points"]}
    width = max(len(entry["exercise"]) for entry in graded)
    for name, group in groupby(checks, key=lambda entry: entry["exercise"]):
        results = [(entry, outcomes[entry["grade_id"]]) for entry in group]
        visible = [(entry["points"], out) for entry, out in results if entry["kind"] == "visible"]
        got = sum(earned(*result) for result in visible)
        score += got
        failures = [outcome for _, outcome in results if outcome.error]
        points = f"{number(got)}/{number(sum(p for p, _ in visible))}" if visible else ""
        verdict = "FAIL" if failures else "pass"
        if failures and name not in scored and failures[0].mistake == "Not answered":
            verdict = "skip"  # it has no points, so it may be left out
        passed &= verdict != "FAIL"
        print(f"{verdict}  {name:{width}}  {points}".rstrip())
        if failures:
            _explain(failures[0])
            _mention_later_version(notebook, results[0][0])
    for label, outcome in others:
        print(f"note  {label} failed, which costs no points in itself")
        _explain(outcome)
    _mention_own_files(notebook, path)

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


def _run(
    notebook: Notebook, checks: list[dict[str, Any]], folder: Path, timeout: float, memory: float
) -> tuple[dict[str, Outcome], list[tuple[str, Outcome]]]:
    """Returns each check's outcome, and the other cells that failed."""
    cells = {n: cell for n, cell in enumerate(notebook.cells, start=1) if cell.kind == "code"}
    outcomes, places = {}, {}
    for entry in checks:
        copies = [
            n for n, cell in cells.items() if content(cell.source) == content(entry["source"])
        ]
        copies = [n for n in copies if n not in places]
        copies.sort(key=lambda n: cells[n].grade_id != entry["grade_id"])
        if copies:
            places[copies[0]] = entry["grade_id"]
        else:
            outcomes[entry["grade_id"]] = Outcome(
                "Check edited or deleted",
                f"Grading uses the original. Put it back, in a code cell:\n{entry['source']}",
            )
    steps = [
        _step(n, cell, places.get(n, ""), timeout)
        for n, cell in cells.items()
        if n <= max(places, default=0)
    ]
    files = files_named_in("\n".join(step.source for step in steps), folder)
    with Pool(confined=CONFINE_OWN_WORK) as pool:
        results = pool.run(Job(steps, memory, files, alone=True))
    others = []
    for step, outcome in zip(steps, results, strict=True):
        if step.role == "check":
            outcomes[step.grade_id] = outcome
        elif outcome.error and outcome.mistake != "Not answered":
            others.append((step.label, outcome))
    return outcomes, others


def _step(place: int, cell: Cell, grade_id: str, timeout: float) -> Step:
    label = f"cell {place}" + (f" ({cell.grade_id})" if cell.grade_id else "")
    keeps = sorted(bound_names(cell.source))
    return Step(
        label, cell.source, "check" if grade_id else "student", timeout, grade_id, keeps=keeps
    )


def _explain(outcome: Outcome) -> None:
    parts = [outcome.mistake, outcome.hint]
    if outcome.error != "CheckFailed" and outcome.mistake != "Not answered" and outcome.traceback:
        parts = [outcome.traceback]
    print(textwrap.indent("\n".join(filter(None, parts)), " " * 6))


def _mention_later_version(notebook: Notebook, entry: dict[str, Any]) -> None:
    cells = list(enumerate(notebook.cells, start=1))
    place = next((n for n, cell in cells if cell.grade_id == entry["grade_id"]), len(cells))
    for later, cell in cells[place:]:
        if cell.kind == "code" and entry["exercise"] in bound_names(cell.source):
            print(
                f"      Cell {later} defines it again, below the check, and does not count. "
                "Move that version into the answer cell."
            )


def _mention_own_files(notebook: Notebook, path: Path) -> None:
    """`check` runs beside the student's files, and `grade` in an empty folder."""
    code = [cell for cell in notebook.cells if cell.kind == "code"]
    given = "\n".join(cell.source for cell in code if cell.marks.get("locked"))
    everything, folder = "\n".join(cell.source for cell in code), path.absolute().parent
    files = set(files_named_in(everything, folder)) - set(files_named_in(given, folder))
    for file in map(Path, sorted(files) if notebook.release_record else []):
        remedy = "Hand it in too, or copy its code into a cell."
        if file.suffix != ".py":
            remedy = "Unless it came with the homework, it will not be there when you are graded."
        print(f"note  Your code uses {file.name}. {remedy}")
