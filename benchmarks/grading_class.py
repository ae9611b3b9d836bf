"""Made-up submissions for grading.py: a class of clean ones, and one of each kind of mangling."""

import copy
import json
import random
import re
from pathlib import Path

from bnn_teach._classroom.grading.master import read_master
from bnn_teach._classroom.grading.release import student_copy


def grade_id(cell: dict) -> str:
    return cell["metadata"].get("nbgrader", {}).get("grade_id", "")


def code(source: str, kind: str = "code") -> dict:
    cell = {"cell_type": kind, "id": f"added-{len(source)}", "metadata": {}, "source": source}
    return cell | {"outputs": [], "execution_count": None} if kind == "code" else cell


class Homework:
    def __init__(self, path: Path) -> None:
        master = read_master(path)
        self.blank = json.loads(json.dumps(student_copy(master, path.stem)))
        # A student writes the code of a solution, and not its worked derivation.
        self.right = {
            cell.grade_id: re.sub(r"(?m)^ *### .*\n?", "", cell.source).split("\nderivation =")[0]
            for cell in master.cells
            if cell.is_answer and cell.kind == "code"
        }
        self.points = {
            name: sum(
                c.points for c in master.cells if c.grade_id in (f"{name}_check", f"{name}_hidden")
            )
            for name in self.right
        }

    def wrong(self, name: str) -> str:
        return f"def {name}(*arguments):\n    return 0.0"

    def solved(self, answers: dict[str, str]) -> dict:
        notebook = copy.deepcopy(self.blank)
        for cell in notebook["cells"]:
            cell["source"] = answers.get(grade_id(cell), cell["source"])
        return notebook

    def clean(self, count: int) -> dict[str, tuple[bytes, float]]:
        """Name -> (file, its due). Of the answers, 75% are right, 15% wrong and 10% blank."""
        rng = random.Random(0)
        students = {}
        for number in range(count):
            draws = {name: rng.random() for name in self.right}
            answers = {
                # The comment makes every notebook different, so that none is spared its run.
                name: f"# student {number}\n" + (self.right[name] if u < 0.75 else self.wrong(name))
                for name, u in draws.items()
                if u < 0.9
            }
            due = sum(self.points[name] for name, u in draws.items() if u < 0.75)
            students[f"student{number:03}"] = json.dumps(self.solved(answers)).encode(), due
        return students

    def mangled(self) -> dict[str, tuple[bytes, float]]:
        """The first exercise is the one that suffers; every other answer is right."""
        name, right = next(iter(self.right.items()))
        full = sum(self.points.values())
        rest = full - self.points[name]
        notebook = self.solved(self.right)
        cells = notebook["cells"]
        at = next(i for i, cell in enumerate(cells) if grade_id(cell) == name)
        before, (answer, check), after = cells[:at], cells[at : at + 2], cells[at + 2 :]
        head, _, body = right.partition("\n")
        wrong = answer | {"source": self.wrong(name)}
        excused = check | {"metadata": check["metadata"] | {"tags": ["raises-exception"]}}
        silence = "\nget_ipython().showtraceback = lambda *a, **k: None"

        def file(*middle: dict, **changes: object) -> bytes:
            return json.dumps(notebook | {"cells": [*before, *middle, *after]} | changes).encode()

        def text(source: str) -> dict:
            return answer | {"source": source}

        as_markdown = code(right, "markdown") | {"id": answer["id"], "metadata": answer["metadata"]}
        kernel = {"kernelspec": {"name": "my-conda-env", "display_name": "Mine"}}
        return {
            "unharmed": (file(answer, check), full),
            "untouched": (json.dumps(self.blank).encode(), 0),
            "answer-copied": (file(wrong, answer | {"id": "copy"}, check), full),
            "answer-split": (file(text(head), code(body), check), full),
            "answer-deleted": (file(check), rest),
            "answer-below-its-check": (file(check, answer), full),
            "answer-in-markdown": (file(as_markdown, check), full),
            "check-deleted": (file(answer), full),
            "metadata-stripped": (file(cells=[c | {"metadata": {}} for c in cells]), full),
            "another-kernel": (file(answer, check, metadata=kernel), full),
            "byte-order-mark": (b"\xef\xbb\xbf" + file(answer, check), full),
            "scratch-cell-fails": (file(code("1 / 0"), answer, check), full),
            "unknown-magic-in-answer": (file(text(f"%no_such_magic\n{right}"), check), full),
            "input-in-answer": (file(text(f"input()\n{right}"), check), full),
            "endless-loop": (file(code("while True:\n    pass"), answer, check), full),
            "crash": (file(code("import os\nos._exit(1)"), answer, check), full),
            "much-output": (file(code("print('x' * 20_000_000)"), answer, check), full),
            "wrong-and-check-edited": (file(wrong, check | {"source": "pass"}), rest),
            "wrong-and-error-excused": (file(wrong, excused), rest),
            "wrong-and-errors-silenced": (file(text(wrong["source"] + silence), check), rest),
            "empty-file": (b"", 0),
            "broken-json": (file(answer, check)[:5000], 0),
        }
