"""Bring a folder that lacks homework.json or decisions.json up to date. No other file knows of one.

Its pages name the homework, its gradebook says what was graded, and `judged` in homework.json
what each override was given for. Decisions refer to the work, so they wait until that has run.
"""

import html
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from bnn_teach._files import digest, from_text

from .assignment import Assignment
from .course.overrides import CONFIRM, MarksFile
from .course.submissions import Student
from .course.tables import CsvFile, read_csv, read_number
from .decisions import PENALTY, TOTAL, Decision, Snapshot
from .folder import RECORD, Folder
from .intake import Intake
from .master import Exercise
from .scores import number

UNKNOWN = "unknown"  # in place of a fingerprint that was never recorded; it equals no other


def homework_record(path: Path, assignment: Assignment) -> dict[str, Any]:
    """What homework.json would hold, if there is none."""
    if (path / RECORD).exists():
        return {}
    found = {}
    for page in [*path.glob("summary.html"), *path.glob("feedback/*.html")][:1]:
        text = page.read_text("utf-8", "replace")
        if name := re.search(r"<h1>(.*?)(: class summary)?</h1>", text):
            found["assignment"] = html.unescape(name[1])
    with suppress(OSError):
        found["gradebook"] = (path / "cache" / "grades.sha256").read_text("utf-8", "replace")
    if gradebook := _gradebook(path):
        names = [exercise.name for exercise in assignment.exercises if exercise.counts]
        if 2 * sum(gradebook.column(n, f"{n} (exercise)") is None for n in names) > len(names):
            raise ValueError(
                f"{path} holds the marks of {found.get('assignment', 'another homework')}, whose "
                "exercises are not these. Give each homework an --out folder of its own"
            )
    return found


def write_decisions(intake: Intake) -> None:
    """Write decisions.json. `intake` has taken each row of overrides.csv as about today's work."""
    record, folder = intake.record, intake.folder
    files: dict[Student, str] = {}
    maximum, other_maximum = number(sum(e.points for e in intake.exercises)), False
    gradebook = _gradebook(folder.path) or CsvFile([], [], ",", [])
    for _, cells in gradebook.rows:
        row = dict(zip(gradebook.header, map(from_text, cells), strict=True))
        with suppress(KeyError, ValueError):  # people edit it
            who = intake.directory.recall(row["student"], row["id"])
            files[who] = row["file"]
            other_maximum |= read_number(row["max_score"]) != float(maximum)
            if (score := read_number(row["score"])) is not None:
                record.histories[who].score = score
                record.histories[who].steps = {number(score): _steps(row, intake.exercises)}
    asked = {_key(decision) for row, decision in intake.rows.items() if row[CONFIRM]}

    def snapshot(decision: Decision) -> Snapshot:
        """Today's, unless something shows that the decision was about other work."""
        who, result = decision.who, intake.results[decision.who]
        file = result.file.name if result.file else ""
        is_same = all(files.get(person, file) == file for person in who.members or [who])
        if judged := folder.record["judged"].get(_key(decision)):
            is_same = judged == result.digest
        if _key(decision) in asked or not is_same:
            return decision.snapshot._replace(work=UNKNOWN)
        if other_maximum and decision.about != PENALTY:
            return decision.snapshot._replace(question=UNKNOWN)
        return decision.snapshot

    typed = (d for d in record.decisions if not d.follows)  # a "yes" is taken in afterwards
    record.decisions = [replace(d, id=f"row{n}", snapshot=snapshot(d)) for n, d in enumerate(typed)]
    record.save(folder.path)


def taken_in_before(folder: Folder, file: MarksFile) -> Callable[[Decision], bool]:
    """Whether a row of this file was taken in before there was a decisions.json to show it."""
    whole = digest([file.table.rows, file.path.stat().st_mtime]) in folder.record["merged"]
    return lambda decision: whole or _key(decision) in folder.record["judged"]


def _key(decision: Decision) -> str:
    who = decision.who
    return digest([who.id or who.name, decision.about, decision.points, decision.comment])


def _gradebook(path: Path) -> CsvFile | None:
    with suppress(ValueError, OSError):
        return read_csv(path / "grades.csv", lambda titles: "maxscore" in titles, "max_score")
    return None


def _steps(row: dict[str, str], exercises: Sequence[Exercise]) -> dict[str, float]:
    cells = {e.name: row.get(f"{e.name} (exercise)", row.get(e.name, "")) for e in exercises}
    steps = {name: points for name in cells if (points := read_number(cells[name])) is not None}
    score, earned = read_number(row["score"]) or 0.0, sum(steps.values())
    if TOTAL in row["status"].partition("overridden: ")[2].partition(";")[0].split(", "):
        return steps | {TOTAL: score}
    return steps | {PENALTY: round(earned - score, 4)} if earned > score + 1e-4 else steps
