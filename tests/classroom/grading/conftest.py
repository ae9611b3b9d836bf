"""A small master, a student's draft of it, and the command line."""

import copy
import csv
import io
import json
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup

from bnn_teach._classroom import cli
from bnn_teach._classroom.grading.master import read_master
from bnn_teach._classroom.grading.release import student_copy
from bnn_teach._classroom.grading.running.job import Outcome
from bnn_teach._classroom.grading.running.pool import Pool

SETUP = """\
import math

SCALE = 2


class CheckFailed(AssertionError):
    pass


def check_double(double, x=3):
    if double(x) != SCALE * x:
        raise CheckFailed("Not doubled\\nMultiply by two.")
    print("double: passed")"""

RIGHT = {
    "double": 'def double(x):\n    """Twice x."""\n    twice = SCALE * x\n    return twice',
    "root": "def root(x):\n    return math.sqrt(x)",
    "choice": 'choice = "b"',
}


def cell(source, grade_id="", kind="code", **marks):
    made = {"cell_type": kind, "metadata": {}, "source": source}
    if kind == "code":
        made |= {"outputs": [], "execution_count": None}
    if grade_id:
        flags = dict.fromkeys(("grade", "solution", "locked", "task"), False)
        made["id"] = f"id-{grade_id}"
        made["metadata"]["nbgrader"] = flags | {"grade_id": grade_id, "schema_version": 3} | marks
    return made


def check(source, grade_id, points):
    return cell(source, grade_id, grade=True, locked=True, points=points)


def solution(head, body, indent="    "):
    lines = ["### BEGIN SOLUTION", body, "### END SOLUTION"]
    return head + "\n".join(indent + line for line in lines)


def hidden(source):
    return f"### BEGIN HIDDEN TESTS\n{source}\n### END HIDDEN TESTS"


class Draft:
    """A notebook to edit by grade_id."""

    def __init__(self, cells, metadata=None):
        self.cells, self.metadata = cells, metadata or {}

    def __getitem__(self, grade_id):
        return self.cells[self.index(grade_id)]

    def __setitem__(self, grade_id, source):
        self[grade_id]["source"] = source

    def index(self, grade_id):
        ids = [c["metadata"].get("nbgrader", {}).get("grade_id") for c in self.cells]
        return ids.index(grade_id)

    def pop(self, grade_id):
        return self.cells.pop(self.index(grade_id))

    def after(self, grade_id, *added):
        place = self.index(grade_id) + 1
        self.cells[place:place] = [cell(c) if isinstance(c, str) else c for c in added]

    def duplicate(self, grade_id, source):
        return copy.deepcopy(self[grade_id]) | {"source": source}

    def strip(self):
        self.metadata = {}
        for each in self.cells:
            each["metadata"] = {}
            each.pop("id", None)

    def text(self):
        document = {"cells": self.cells, "metadata": self.metadata}
        return json.dumps(document | {"nbformat": 4, "nbformat_minor": 5}, ensure_ascii=False)

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text(), encoding="utf-8")
        return path


def master():
    """Worth 3 + 4 + 3 points: our own layout, nbgrader's usual one, and a choice."""
    return Draft(
        [
            cell("# Homework 1", kind="markdown"),
            cell(SETUP, "setup", locked=True),
            cell(solution("def double(x):\n", "return x + x"), "double", solution=True),
            check("check_double(double)", "double_check", 2),
            check(hidden("check_double(double, x=-987654)"), "double_hidden", 1),
            cell("Now a square root.", kind="markdown"),
            cell(solution("def root(x):\n", "return x**0.5"), "root", solution=True),
            check("assert root(4) == 2\n" + hidden("assert root(15129) == 123"), "cell-77af", 4),
            cell(solution("", 'choice = "b"', ""), "choice", solution=True),
            check('assert choice in "abc"', "choice_check", 1),
            check(hidden('assert choice == "b"'), "choice_hidden", 2),
            cell("picture = [double(1), root(1), choice]", "picture", locked=True),
        ]
    )


def with_an_essay(points=4, question="Why is the square root of four not minus two?"):
    """The master, and a written question."""
    draft = master()
    model = cell("By convention.", "essay", "markdown", solution=True, grade=True, points=points)
    draft.after("choice_hidden", cell(question, "asks", "markdown", locked=True), model)
    return draft


def released(master, folder):
    """Save a master in the folder. Returns its path, and a function that makes students' copies."""
    path = master.save(folder / "hw1_small.ipynb")
    text = json.dumps(student_copy(read_master(path), path.stem))

    def copy_with(**answers):
        document = json.loads(text)
        draft = Draft(document["cells"], document["metadata"])
        for name, source in answers.items():
            draft[name] = source
        return draft

    return path, copy_with


def in_this_process(pool, job):
    """In place of a kernel, for tests of what happens after the notebooks have run."""
    if job.steps[0].label == "probe":
        return [Outcome("PermissionError")] * len(job.steps)
    variables, outcomes = {"print": lambda *_: None}, []
    for step in job.steps:
        try:
            exec(step.source, variables)
            outcomes.append(Outcome())
        except Exception as error:
            outcomes.append(Outcome(type(error).__name__, str(error)))
    return outcomes


@pytest.fixture
def open_folder():
    """One that an unconfined notebook can use, though the tests run as root and it does not."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)


@pytest.fixture
def no_kernels(monkeypatch):
    monkeypatch.setattr(Pool, "run", in_this_process)


def saved_from(page, path, marks):
    """The file that a marking page saves, for `marks`: a student's name, the points, a comment."""
    form = BeautifulSoup(page, "html.parser").form
    with path.open("w", encoding="utf-8", newline="") as file:
        write = csv.writer(file).writerow
        file.write("student,id,exercise,points,comment,homework,decision,follows,ground\n")
        for name, points, comment in marks:
            data = form.find("section", {"data-student": name})
            row = [name, data["data-id"], form["data-exercise"], points, comment]
            row += [form["data-homework"], f"page-{path.stem}-{name}".replace(" ", "")]
            write([*row, data["data-follows"], data["data-ground"]])
    return path


@dataclass
class Result:
    code: int
    out: str
    err: str


def run(*words):
    out, err = io.StringIO(), io.StringIO()
    if words[0] == "grade" and sys.platform == "win32":
        words += ("--unconfined",)
    with redirect_stdout(out), redirect_stderr(err):
        code = cli.main([str(word) for word in words])
    return Result(code, out.getvalue(), err.getvalue())


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def imported(roster, upload):
    """The roster's rows after an import. Both systems take every cell that they are given."""
    before = rows(roster)
    key = "ID" if "ID" in before[0] else "Identifier"
    given = {row[key]: row for row in rows(upload)}
    return [row | given.get(row[key], {}) for row in before]


@pytest.fixture(scope="session")
def kit(tmp_path_factory):
    """The helpers above, the master's path, and drafts of its student copy."""
    folder = tmp_path_factory.mktemp("course") / "cours d'été"
    path = master().save(folder / "solutions" / "hw1_small.ipynb")
    assert run("release", path, "--no-run").code == 0
    text = (folder / "homework" / path.name).read_text(encoding="utf-8")

    def blank():
        document = json.loads(text)
        for each in document["cells"]:
            each["source"] = "".join(each["source"])
        return Draft(document["cells"], document["metadata"])

    def solved(**answers):
        draft = blank()
        for name, source in (RIGHT | answers).items():
            draft[name] = source
        return draft

    def grade(folder, *words, master=path, out="out", source="in"):
        """Grade `folder/in`. The result's `rows` are the gradebook's, by name."""
        result = run("grade", master, folder / source, "--out", folder / out, "--jobs", 1, *words)
        book = folder / out / "grades.csv"
        result.rows = {row["student"]: row for row in rows(book)} if book.exists() else {}
        return result

    helpers = (grade, cell, check, solution, hidden, Draft, master, run, rows, blank, solved)
    helpers += (with_an_essay, released, saved_from, imported)
    return SimpleNamespace(path=path, right=RIGHT, **{h.__name__: h for h in helpers})
