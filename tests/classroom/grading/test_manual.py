"""The exercises in docs/writing-exercises.md work as the page says."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "writing-exercises.md").read_text(encoding="utf-8")
SETUP, ANSWER, VISIBLE, HIDDEN, *_ = re.findall(r"(?ms)^```py\n(.*?)^```", PAGE)


def test_the_worked_exercise(kit, tmp_path):
    metadata = json.loads(re.search(r"(?ms)^```json\n(.*?)^```", PAGE)[1])
    draft = kit.Draft(
        [
            kit.cell(SETUP, "s", locked=True),
            kit.cell(ANSWER, "entropy", solution=True),
            kit.cell(VISIBLE) | {"metadata": metadata},
            kit.check(HIDDEN, "entropy_hidden", 1),
        ]
    )
    master = draft.save(tmp_path / "hw6.ipynb")
    draft.save(tmp_path / "in" / "ada.ipynb")
    draft["entropy"] = ANSWER.replace("sd**2", "sd")
    draft.save(tmp_path / "in" / "bob.ipynb")
    result = kit.run("grade", master, tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1)
    assert result.code == 0, result.err
    assert [row["score"] for row in kit.rows(tmp_path / "out" / "grades.csv")] == ["3", "0"]
    assert "Variance for sd" in (tmp_path / "out" / "summary.html").read_text(encoding="utf-8")
