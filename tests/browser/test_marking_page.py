"""A class of 100, marked from the keyboard, in two tabs and by two people."""

import csv
import json
import shutil
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from playwright.sync_api import expect

from bnn_teach._classroom import cli
from bnn_teach._classroom.grading.master import CODE_STUB
from bnn_teach._classroom.grading.running.job import Outcome
from bnn_teach._classroom.grading.running.pool import Pool

pytestmark = pytest.mark.long
ROOT, NAME = Path(__file__).parents[2], "hw2_vi_linear.ipynb"
CLASS = json.loads((ROOT / "tests/classroom/grading/class_of_100.json").read_bytes())["students"]
MATHS = r"""$\arg\max_w \mathbf x \mine$ \begin{eqnarray} a &=& b \\ c &=& d \end{eqnarray}
\begin{gather} a \\ b \end{gather} $\href{https://example.org}{a} \def\log{no}$"""


def passes(pool, job):
    """No notebook is run: these tests are of the pages."""
    return [Outcome("PermissionError" if step.label == "probe" else "") for step in job.steps]


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hundred")
    master = json.loads((ROOT / "notebooks/solutions" / NAME).read_bytes())
    next(c for c in master["cells"] if c["id"] == "why_narrow")["metadata"]["nbgrader"][
        "points"
    ] = 4
    (folder / NAME).write_text(json.dumps(master), encoding="utf-8")
    (folder / "in").mkdir()
    special = {
        "s001": {"why_narrow": MATHS, "title": r"$\newcommand{\mine}{\beta}$"},
        "s002": {"why_narrow": r"$\log$" + "\n\nAnd so on." * 60},
        "s003": {"elbo": "x = 1  # a long line of code" + " and more" * 20 + "\nx = 2" * 200},
    }
    for name, answers in CLASS.items():
        notebook = json.loads((ROOT / "notebooks/homework" / NAME).read_bytes())
        for cell in notebook["cells"]:
            if text := (answers | special.get(name, {})).get(cell["id"]):
                stub, body = (textwrap.indent(each, "    ") for each in (CODE_STUB, text))
                is_code = cell["cell_type"] == "code"
                cell["source"] = "".join(cell["source"]).replace(stub, body) if is_code else text
        (folder / "in" / f"{name}.ipynb").write_text(json.dumps(notebook), encoding="utf-8")

    def grade(out, *files):
        words = ["grade", folder / NAME, folder / "in", "--out", out]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Pool, "run", passes)
            assert cli.main(list(map(str, words + (["--marks", *files] if files else [])))) == 0
        with (out / "grades.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    grade(folder / "out")
    return SimpleNamespace(out=folder / "out", grade=grade)


@pytest.fixture
def out(graded, tmp_path):
    return shutil.copytree(graded.out, tmp_path / "out")


def opened(context, out):
    page = context.new_page()
    page.goto((out / "answers/why_narrow.html").as_uri())
    return page


def points(page, number):
    return page.get_by_label("Points").nth(number)


def saved(page, folder):
    with page.expect_download() as download:
        page.keyboard.press("Control+s")
    path = folder / download.value.suggested_filename
    assert not path.exists()
    download.value.save_as(path)
    return path


def test_two_people_mark_a_hundred_answers_and_nothing_is_lost(browser, graded, out):
    with browser.new_context(offline=True) as mine, browser.new_context(offline=True) as theirs:
        shutil.copytree(out / "answers", out.parent / "sent/answers")
        page, other_tab = opened(mine, out), opened(mine, out)
        colleague = opened(theirs, out.parent / "sent")
        assert colleague.locator("a").count() == 0
        for _ in range(2):  # past the rubric
            page.keyboard.press("Tab")
        page.keyboard.type("0,4")
        page.keyboard.press("Tab")
        page.keyboard.type("Thin\n" + "4\n" * 24)
        points(other_tab, 25).focus()
        other_tab.keyboard.type("3\n" * 25)
        expect(points(page, 49)).to_have_value("3")
        points(colleague, 50).focus()
        colleague.keyboard.type("2\n" * 50)
        graded.grade(out, saved(colleague, out.parent))
        page.reload()
        expect(page.get_by_role("status")).to_contain_text("100 of 100 marked; 50 not saved")
        first = saved(page, out.parent)
        points(page, 1).fill("1")  # second thoughts, after saving
        rows = graded.grade(out, saved(page, out.parent), first)
        page.reload()
        expect(page.get_by_role("status")).to_contain_text("100 of 100 marked; 0 not saved")
    assert [row["why_narrow"] for row in rows] == ["0.4", "1", *"4" * 23, *"3" * 25, *"2" * 50]
    assert {row["whole"] for row in rows} == {"yes"}
    assert "Comment: Thin" in (out / rows[0]["feedback"]).read_text(encoding="utf-8")


def test_what_is_typed_stays_and_can_be_seen(browser, graded):
    def can_be_seen(field):
        box, footer = field.bounding_box(), page.locator("footer").bounding_box()
        return box["y"] >= 0 and box["y"] + box["height"] <= footer["y"]

    with browser.new_context(viewport={"width": 1000, "height": 600}) as context:
        page = opened(context, graded.out)
        page.locator("body[data-typeset]").wait_for()
        points(page, 0).click()
        page.keyboard.type("4")
        page.mouse.wheel(0, 300)
        page.keyboard.press("ArrowDown")
        assert points(page, 0).input_value() == "4"
        page.keyboard.press("Enter")
        assert can_be_seen(points(page, 1)) and can_be_seen(page.locator("section h2").nth(1))
        for _ in range(24):
            page.keyboard.press("Tab")
            assert can_be_seen(page.locator(":focus"))
        page.keyboard.type("5\n")
        expect(page.locator("section:focus-within")).to_contain_text("a number from 0 to 4")
        page.keyboard.press("Control+s")
        expect(page.get_by_role("status")).to_contain_text("Not saved")
        page.keyboard.press("Tab")
        page.keyboard.insert_text("A long comment. " * 20)
        comment = page.locator(":focus")
        assert can_be_seen(comment) and comment.evaluate("c => c.scrollHeight <= c.clientHeight")


def test_maths_is_typeset_as_in_jupyterlab_and_for_each_student_apart(browser, graded):
    with browser.new_context(offline=True) as context:
        page = opened(context, graded.out)
        page.locator("body[data-typeset]").wait_for()
        first, second = page.locator("section").nth(0), page.locator("section").nth(1)
        assert page.locator(".tex, mjx-merror, section .written a").count() == 0
        assert first.locator("mjx-mtr").count() == 4 and first.locator(".mjx-c1D431").count() == 1
        assert first.locator(".mjx-c1D6FD").count() == 1, "their own command, from another cell"
        assert second.locator("mjx-c").count() == len("log")


def test_every_page_fits_a_phone(browser, graded):
    with browser.new_context(viewport={"width": 360, "height": 700}) as context:
        page = context.new_page()
        for name in ("summary", "answers/why_narrow", "feedback/s003", "oral/s003"):
            page.goto((graded.out / f"{name}.html").as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, name


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_each_oral_sheet_is_one_page(browser, graded, paper):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto((graded.out / "oral.html").as_uri())
        assert page.pdf(format=paper).count(b"/Type /Page\n") == len(CLASS)
