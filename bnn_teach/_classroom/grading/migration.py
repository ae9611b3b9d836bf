"""What can be known of the decisions in a folder that has no decisions.json."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from bnn_teach._files import digest, from_text

from .course.names import Directory
from .course.overrides import MarksFile
from .course.submissions import Student
from .course.tables import read_csv, read_number
from .decisions import PENALTY, TOTAL, UNKNOWN, Decision, Question, Snapshot
from .folder import Folder
from .record import Record
from .results import Result
from .scores import number


class EarlierFolder:
    """Its gradebook says what was graded, and `judged` what each override was given for."""

    def __init__(
        self,
        folder: Folder,
        directory: Directory,
        questions: Sequence[Question],
        results: Mapping[Student, Result],
    ) -> None:
        self.judged, self.results, self.record = folder.record["judged"], results, Record()
        self.files: dict[Student, str] = {}
        self.has_another_maximum = False
        maximum = number(sum(question.maximum for question in questions))
        for row in _gradebook(folder):
            with suppress(KeyError, ValueError):  # people edit it
                who = directory.recall(row["student"], row["id"])
                self.files[who] = row["file"]
                self.has_another_maximum |= read_number(row["max_score"]) != float(maximum)
                if (score := read_number(row["score"])) is not None:
                    history = self.record.histories[who]
                    history.score, history.steps = score, {number(score): _steps(row, questions)}

    def snapshot(self, decision: Decision, now: Snapshot, was_asked: bool) -> Snapshot:
        """Today's, unless something shows that the decision was made on another."""
        who = decision.who
        result, judged = self.results[who], self.judged.get(judged_key(decision))
        file = result.file.name if result.file else ""
        if judged:
            is_same = judged == result.digest
        else:
            is_same = all(self.files.get(person, file) == file for person in who.members or [who])
        if was_asked or not is_same:
            return replace(now, work=UNKNOWN)
        if self.has_another_maximum and decision.about != PENALTY:
            return replace(now, question=UNKNOWN)
        return now


def judged_key(decision: Decision) -> str:
    who = decision.who
    return digest([who.id or who.name, decision.about, decision.points, decision.comment])


def merged_key(sheet: MarksFile) -> str:
    return digest([sheet.table.rows, sheet.path.stat().st_mtime])


def _gradebook(folder: Folder) -> list[dict[str, str]]:
    try:
        table = read_csv(folder.path / "grades.csv", lambda row: "maxscore" in row, "max_score")
    except (ValueError, OSError):
        return []
    return [dict(zip(table.header, map(from_text, row), strict=True)) for _, row in table.rows]


def _steps(row: dict[str, str], questions: Sequence[Question]) -> dict[str, float]:
    cells = {q.name: row.get(f"{q.name} (exercise)", row.get(q.name, "")) for q in questions}
    steps = {name: points for name in cells if (points := read_number(cells[name])) is not None}
    score, earned = read_number(row["score"]) or 0.0, sum(steps.values())
    if TOTAL in row["status"].partition("overridden: ")[2].partition(";")[0].split(", "):
        return steps | {TOTAL: score}
    return steps | {PENALTY: round(earned - score, 4)} if earned > score + 1e-4 else steps
