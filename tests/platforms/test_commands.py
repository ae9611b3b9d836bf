"""`check`, `grade`, `export`, saved fits and tables, in each environment."""

import csv
import shutil
import sys

import nbformat
import pytest

from tools.platforms import ROOT

pytestmark = [
    pytest.mark.platforms,
    pytest.mark.parametrize("name", ["windows", "colab", "lowest", "newest", "native"]),
]
MASTER = ROOT / "notebooks" / "solutions" / "hw1_posterior.ipynb"

PROGRAM = """
import numpy as np, pandas as pd, bnn_teach as bt

data = bt.datasets.load("mcycle")
pd.DataFrame({"dur\\xe9e": data.x[:, 0], "g": data.y}).to_excel("\\xe9t\\xe9.xlsx", index=False)
table = bt.datasets.read_table("\\xe9t\\xe9.xlsx", target="g")
fit = bt.fit_vi(bt.BNN((1, 8, 1)), table.x, table.y, steps=50, standardize=True, warn=False)
for _ in range(2):
    fit.save("mod\\xe8le.npz")
rows = table.read_new("\\xe9t\\xe9.xlsx")
rows.write_predictions("out.csv", bt.load("mod\\xe8le.npz").predict(rows.x))
assert np.allclose(pd.read_csv("out.csv")["predicted g"], fit.predict(data.x).mean, atol=1)
"""


def test_a_fit_is_saved_and_predicts_to_a_file(machine, name):
    pc = machine(name)
    pc.run("-c", PROGRAM)
    assert (pc.folder / "out.csv").read_text("utf-8-sig").startswith("durée,g,predicted g")


def test_homework_is_checked_and_graded_within_its_limits(machine, name):
    pc = machine(name)
    (pc.folder / "remis").mkdir()
    shutil.copy(MASTER, pc.folder)
    mischief = {"Zoë": "", "loop": "while True: pass", "hog": "hog = b'x' * 900_000_000"}
    for student, source in mischief.items():
        notebook = nbformat.read(MASTER, as_version=4)
        answer = next(c for c in notebook.cells if "BEGIN SOLUTION" in c.source)
        answer.source = f"{source}\n{answer.source}"
        nbformat.write(notebook, pc.folder / "remis" / f"{student}.ipynb")
    checked = pc.kit("check", "remis/Zoë.ipynb")
    assert "FAIL" not in checked and "Warning" not in checked
    words = ["grade", MASTER.name, "remis", "--out", "noté", "--timeout", "8", "--memory", "600"]
    if name == "windows" or sys.platform == "win32":
        assert "WSL" in pc.kit(*words, status=2)
        words.append("--unconfined")
    pc.kit(*words)
    with (pc.folder / "noté" / "grades.csv").open(encoding="utf-8-sig") as file:
        rows = {row["student"]: row for row in csv.DictReader(file)}
    assert rows["Zoë"]["score"] == rows["Zoë"]["max_score"]
    pages = "".join(page.read_text("utf-8") for page in pc.folder.glob("noté/**/*.html"))
    assert "Stopped after 8 s" in pages and "over 600 MB" in pages


def test_a_lecture_is_exported(machine, name):
    pc = machine(name)
    pc.kit("init", "cours")
    pc.kit("export", "cours/lectures/01_why_be_bayesian.ipynb", "--out", "livré")
    assert "01 · Why be Bayesian?" in (pc.folder / "livré" / "index.html").read_text("utf-8")
