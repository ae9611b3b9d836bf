"""An assistant marks written answers on one page, and a lecturer varies a master in JupyterLab."""

import base64
import csv
import io
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from PIL import Image

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from bnn_teach._classroom import cli

ROOT = Path(__file__).parents[2]
NAME = "hw2_vi_linear.ipynb"


def run(*words):
    return cli.main(list(map(str, words)))


def gradebook(folder):
    with (folder / "grades.csv").open(encoding="utf-8-sig") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def edited(original, path, cell_id, **changes):
    notebook = nbformat.read(original, 4)
    next(cell for cell in notebook.cells if cell.id == cell_id).update(changes)
    path.parent.mkdir(exist_ok=True)
    nbformat.write(notebook, path)
    return path


def test_marks_typed_beside_the_answers_reach_the_gradebook(browser, tmp_path):
    marks = {"grade": True, "solution": True, "grade_id": "why_narrow", "points": 2}
    solutions, copy = (ROOT / "notebooks" / folder / NAME for folder in ("solutions", "homework"))
    master = edited(solutions, tmp_path / NAME, "why_narrow", metadata={"nbgrader": marks})
    Image.new("RGB", (30, 20)).save(picture := io.BytesIO(), "PNG")
    pasted = {"a.png": {"image/png": base64.b64encode(picture.getvalue()).decode()}}
    answer = r"It is $1/P_{dd}$ <b>here</b>: ![](attachment:a.png)"
    edited(copy, tmp_path / "in/Zoë, A.ipynb", "why_narrow", source=answer, attachments=pasted)
    command = ["grade", master, tmp_path / "in", "--out", out := tmp_path / "out", "--jobs", 1]
    assert run(*command) == 0
    edited(copy, tmp_path / "in/Late.ipynb", "why_narrow", source="No idea.")
    assert run(*command) == 0
    assert "Late,,why_narrow,," in (out / "overrides.csv").read_text(encoding="utf-8")

    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((out / "summary.html").as_uri())
        page.get_by_role("link", name="why_narrow").first.click()
        zoe = page.locator("section", has_text="Zoë")
        page.wait_for_load_state()
        assert "<b>here</b>" in zoe.inner_text()
        zoe.locator("mjx-msub").wait_for()
        assert zoe.locator("img").evaluate("image => image.naturalWidth") == 30
        assert "Rubric" in page.inner_text("details")
        zoe.get_by_label("Points").fill("1.5")
        zoe.get_by_label("Comment").fill('- "Nearly"')
        page.reload()
        with page.expect_download() as download:
            page.get_by_role("button", name="Save the marks").click()
        download.value.save_as(saved := tmp_path / "marks.csv")

    assert run(*command, "--marks", saved) == 0
    rows = gradebook(out)
    assert [rows[name]["why_narrow"] for name in ("Zoë, A", "Late")] == ["1.5", ""]
    feedback = (out / rows["Zoë, A"]["feedback"]).read_text(encoding="utf-8")
    assert "Comment: - &#34;Nearly" in feedback and "<msub>" in feedback and "base64" in feedback
    assert "Rubric" not in feedback
    appeal = (out / "overrides.csv").read_text(encoding="utf-8").replace("1.5", "2")
    (out / "overrides.csv").write_text(appeal, encoding="utf-8")
    assert run(*command, "--marks", saved) == 0
    assert gradebook(out)["Zoë, A"]["score"] == "2"


@pytest.mark.classroom
def test_vary_a_published_exercise_as_the_manual_says(lab, browser, capsys):
    manual = (ROOT / "docs" / "writing-exercises.md").read_text(encoding="utf-8")
    section = manual.partition("## Vary a published exercise")[2].partition("\n## ")[0]
    answer, visible, hidden = re.findall(r"(?ms)^```py\n(.*?)\n```", section)
    master = Path(shutil.copy(ROOT / "notebooks" / "solutions" / NAME, lab.folder))
    ids = [cell.id for cell in nbformat.read(master, 4).cells]

    with lab.open(browser, NAME) as notebook:

        def retype(cell_id, source):
            notebook.cell(ids.index(cell_id)).locator(".cm-content").click()
            notebook.page.keyboard.press("ControlOrMeta+a")
            notebook.page.keyboard.insert_text(source)
            notebook.save()

        retype("best_gaussian", answer)
        retype("best_gaussian_check", visible)
        assert run("release", master) == 2
        assert "in best_gaussian_hidden" in capsys.readouterr().err
        retype("best_gaussian_hidden", hidden)
    assert run("release", master) == 0

    copy, folder = lab.folder / "release" / NAME, lab.folder / "in"
    assert "prior_precision" in copy.read_text(encoding="utf-8")
    published = nbformat.read(ROOT / "notebooks" / "solutions" / NAME, 4).cells
    pasted = published[ids.index("best_gaussian")].source
    edited(copy, folder / "right.ipynb", "best_gaussian", source=answer)
    edited(copy, folder / "pasted.ipynb", "best_gaussian", source=pasted)
    edited(lab.folder / "homework" / NAME, folder / "shipped.ipynb", "best_gaussian", source=pasted)
    assert run("grade", master, folder, "--out", lab.folder / "out", "--jobs", 1) == 0
    rows = gradebook(lab.folder / "out")
    assert [rows[name]["score"] for name in ("right", "pasted")] == ["4", "0"]
    assert [rows[name]["status"] for name in ("right", "pasted")] == ["ok", "ok"]
    assert "another version of this homework: best_gaussian_check" in rows["shipped"]["status"]
    assert rows["shipped"]["whole"] == "no"
