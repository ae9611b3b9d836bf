"""The course's own masters, through `release` and `grade`."""

import json
import random
from pathlib import Path

import pytest

from bnn_teach._classroom.grading.release import release

MASTERS = sorted((Path(__file__).parents[3] / "notebooks" / "solutions").glob("hw*.ipynb"))


@pytest.mark.parametrize(
    "master",
    [MASTERS[0], *(pytest.param(m, marks=pytest.mark.classroom) for m in MASTERS[1:])],
    ids=lambda path: path.stem,
)
def test_blank_shuffled_and_wrong_notebooks_get_their_due(kit, tmp_path, master):
    other = MASTERS[MASTERS.index(master) - 1]
    for path, name in [(master, "blank"), (other, "other")]:
        release(path, tmp_path / "in" / f"{name}.ipynb")
    cells = json.loads((tmp_path / "in" / "blank.ipynb").read_bytes())["cells"]
    for cell, solved in zip(cells, json.loads(master.read_bytes())["cells"], strict=True):
        if cell["metadata"].get("nbgrader", {}).get("solution"):
            cell["source"] = solved["source"]
    random.Random(0).shuffle(cells)
    shuffled = kit.Draft(cells)
    shuffled.strip()
    shuffled.save(tmp_path / "in" / "shuffled.ipynb")

    result = kit.run("grade", master, tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1)
    assert result.code == 0, result.err
    blank, wrong, right = kit.rows(tmp_path / "out" / "grades.csv")
    assert (blank["score"], blank["status"]) == ("0", "ok")
    assert (wrong["score"], wrong["status"]) == ("0", f"wrong homework: this is {other.stem}")
    assert (right["score"], right["review"]) == (right["max_score"], "")
