"""One class through the first five sets, with one gradebook, exported and imported each time."""

import csv
import json
from pathlib import Path

import pytest

from bnn_teach._files import write_table

NOTEBOOKS = Path(__file__).parents[3] / "notebooks"
MASTERS = sorted(NOTEBOOKS.glob("solutions/hw[1-5]_*.ipynb"))
# Homework 2 is in groups, and Homework 5 is out of 20.
GRADEBOOK = """\
Student,ID,Notes,Homework 1 (1),Homework 2 (2),Homework 3 (3),HW3 peer review (4),\
Homework 4 (5),Homework 5 (6),Midterm (7)
    Points Possible,,,40.00,40.00,40.00,5.00,40.00,20.00,100.00
"Ash, Ada",101,- see me,{},{},{},4.50,{},{},81.00
"Birch, Bob",102,,{},{},{},3.00,{},{},64.50
"Çelik, Cy",103,=2+2,{},{},{},,EX,{},
"""
FINAL = [40, 40, 40, 40, 20, 37.5, 40, 32.4, 20, 17.5, "", 35, 31, 20]
IDS = {"ada": 101, "bob": 102, "cy": 103}


def hand_in(master, path, skip_first=False):
    """The shipped copy, with the master's answers in it."""
    notebook = json.loads((NOTEBOOKS / "homework" / master.name).read_bytes())
    pairs = zip(notebook["cells"], json.loads(master.read_bytes())["cells"], strict=True)
    answers = [(a, b) for a, b in pairs if a["metadata"]["nbgrader"]["solution"]]
    for cell, solved in answers[skip_first:]:
        cell["source"] = solved["source"]
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(notebook), encoding="utf-8")


@pytest.mark.classroom
def test_every_cell_of_the_final_gradebook_is_right(kit, tmp_path):
    roster, groups = tmp_path / "gradebook.csv", tmp_path / "groups.csv"
    roster.write_text(GRADEBOOK.format(*[""] * len(FINAL)), encoding="utf-8")
    members = "name,canvas_user_id,group_name\nAda,101,Red\nBob,102,Red\nCy,103,Blue\n"
    groups.write_text(members, encoding="utf-8")
    # Who hands in, and whether they skip the first exercise; then the overrides, one at a time.
    term = [
        ({"ada": 0, "bob": 1}, [], [",102,log_joint,1.5,Appeal"]),
        ({"bob": 0, "cy": 1}, ["--groups", groups], []),
        (
            {"ada": 0, "bob_LATE": 1, "cy": 1},
            ["--column", "Homework 3"],
            [",102,penalty,10%,Late", ",103,penalty,6,", ",103,score,1,Appeal"],
        ),
        ({"ada": 0, "bob": 0, "cy": 0}, [], [",102,total,20,"]),
        ({"ada": 0, "bob": 1, "cy": 0}, [], []),
    ]
    for number, (master, (work, words, rows)) in enumerate(zip(MASTERS, term, strict=True), 1):
        places = {"master": master, "source": f"in{number}", "out": f"out{number}"}
        for who, skips in work.items():
            key = IDS[who.partition("_")[0]]
            hand_in(master, tmp_path / f"in{number}" / f"{who}_{key}_9{key}_hw.ipynb", skips)
        if number == 3:
            assert "--column" in kit.grade(tmp_path, "--roster", roster, **places).err
        if number == 4:
            assert kit.grade(tmp_path, "--roster", roster, **places | {"out": "out3"}).code == 2
        for row in [None, *rows, None]:
            if row:
                with (tmp_path / f"out{number}/overrides.csv").open("a", encoding="utf-8") as file:
                    print(row, file=file)
            result = kit.grade(tmp_path, "--roster", roster, *words, **places)
            assert result.code == 0, result.err
            table = kit.imported(roster, tmp_path / f"out{number}/upload.csv")
            write_table(roster, [table[0], *(each.values() for each in table)])
        assert " 0 run" in result.out and "changes 0 marks" in result.out
        if number == 2:
            assert "--groups again" in kit.grade(tmp_path, "--roster", roster, **places).err
    final = list(csv.reader(roster.read_text(encoding="utf-8-sig").splitlines()))
    assert final == list(csv.reader(GRADEBOOK.format(*FINAL).splitlines()))
