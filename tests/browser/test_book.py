"""The book, opened from the disk with the network blocked."""

import re
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from bnn_teach._classroom.export import export, notebooks
from bnn_teach._classroom.stills import is_explorer
from bnn_teach._files import shipped_notebooks
from tools.classroom import BROKEN, PATIENCE, Panel, drag, place, stroke

pytestmark = pytest.mark.long
PHONE = {"width": 390, "height": 700}
# The text outside code and typeset formulas.
PROSE = """() => { const main = document.querySelector('main').cloneNode(true);
    main.querySelectorAll('mjx-container, pre, code, script, .macros').forEach(x => x.remove());
    return main.textContent }"""
# Formulas, tables and code that are cut off with no word of it, or that say so and are whole.
MISLEADING = """async () => {
    document.querySelectorAll('details').forEach(fold => fold.open = true);
    for (const _ of 'abc') await new Promise(requestAnimationFrame);
    const parts = [...document.querySelectorAll('.cell :is(mjx-math, tbody, pre > code)')];
    return parts.filter(part => {
        const box = part.closest('.formula, table, pre, .cell');
        const over = part.getBoundingClientRect().right - box.getBoundingClientRect().right;
        const says = getComputedStyle(box, '::after').content.includes('Scroll');
        return says ? over < -15 && box.matches('.formula') : over > 1;
    }).map(part => part.parentNode.textContent) }"""

FEWEST_FRAMES = "import bnn_teach.explorers.frame.record as _record; _record.SECONDS = 0"
OWN = """
from bnn_teach.explorers import *

controls = [Slider("a", "<i>First</i>", 0, 10, 2, integer=True), Slider("b", "Second", 0, 10, 2)]
controls.append(Points("data", "Data"))
idle = lambda a: ["b"] * (a == 0)
Explorer(lambda **v: v, lambda ax, v: f"{v['a']} {v['b']}", controls, idle=idle)
"""


@pytest.fixture
def page(browser):
    context, faults = browser.new_context(viewport=PHONE, offline=True), []
    context.set_default_timeout(1000 * PATIENCE)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
    yield page
    assert faults == [] and BROKEN not in page.content()
    context.close()


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    return export(tmp_path_factory.mktemp("books") / "my book #1")


def typeset(page, name):
    page.wait_for_url(re.compile(re.escape(name)))
    page.locator("body[data-typeset]").wait_for()


def test_every_page_is_typeset_and_fits_a_phone(page, book):
    page.goto(book.as_uri())
    page.locator("[rel=chapter]").first.click()
    for path in notebooks():
        typeset(page, path.stem)
        assert page.title() == page.inner_text("h1")
        assert page.locator("mjx-math").count() > 0 == page.locator("mjx-merror").count()
        assert page.locator("mtext[mathcolor=red]").count() == 0, "an unknown command"
        assert not set("\\$") & set(page.evaluate(PROSE))
        assert page.evaluate(MISLEADING) == []
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        if path != notebooks()[-1]:
            page.locator("[rel=next]").first.click()


def test_a_search_leads_to_the_section_by_keyboard_alone(page, book):
    page.goto(book.with_name("00_getting_started.html").as_uri())
    for _ in range(3):  # past the contents and the next page
        page.keyboard.press("Tab")
    page.keyboard.type("FAR apart distrib\n")
    typeset(page, "index.html?q=FAR")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.keyboard.press("Enter")
    typeset(page, "04_variational_inference.html#")
    assert "How far apart are two distributions?" in page.inner_text("h2:target")
    assert abs(page.locator("h2:target").bounding_box()["y"]) < 5
    page.go_back()
    box = page.get_by_role("searchbox")
    typeset(page, "index.html")
    assert box.input_value() == "FAR apart distrib"
    box.fill("<b>zebra (")
    page.get_by_text("No section has “<b>zebra (”.").wait_for()
    box.fill("fit_laplace")
    page.locator(".results mark", has_text="fit_laplace").first.wait_for()
    assert page.locator(".lectures").is_hidden()


def test_ones_own_live_book(page, tmp_path):
    cells = [
        new_markdown_cell(r"# Mine" + "\n\n" + r"From \$5 to \$6, or $$a = b \\ c = d$$"),
        new_code_cell(FEWEST_FRAMES + OWN),
    ]
    cells[1].metadata.book = {"tries": [{"a": 7, "b": 5}]}
    nbformat.write(new_notebook(cells=cells), path := tmp_path / "week 1.ipynb")
    page.goto(export(tmp_path / "book", [path], live=True).with_name("week 1.html").as_uri())
    typeset(page, "week")
    assert "From $5 to $6" in page.inner_text("main") and page.locator("mjx-mtr").count() == 2
    assert "“Data” by hand needs the notebook" in page.inner_text("figcaption")
    panel, readouts = Panel(page.locator(".bnn-explorer")), page.locator(".bnn-readout")
    first = panel.image.get_attribute("src")
    with panel.new_frame():
        drag(panel.control("<i>First</i>"), 0.65)
    with panel.new_frame():
        panel.control("Second").locator("input").press("ArrowRight")
    assert readouts.all_inner_texts() == ["7", "5"] and panel.status.inner_text() == ""
    panel.control("Second").locator("input").press("End")
    assert readouts.all_inner_texts() == ["2", "10"]
    assert "Also moved: <i>First</i>" in panel.status.inner_text()
    track = panel.control("<i>First</i>").locator("input")
    stroke(page, [place(track, x) for x in (0.2, 0.98, 0.7)])  # The second jumps back at 0.98.
    assert "Also moved: Second" in panel.status.inner_text()
    panel.control("<i>First</i>").locator("input").press("Home")
    assert page.locator(".bnn-idle .bnn-label").all_inner_texts() == ["Second"]
    panel.press("Reset")
    assert panel.image.get_attribute("src") == first and not page.locator(".bnn-idle").count()
    page.emulate_media(media="print")
    page.locator("figure > img").wait_for()
    assert panel.root.is_hidden()

    cells[1].source += "  # edited"
    nbformat.write(new_notebook(cells=cells), path)
    export(tmp_path / "book", [path], live=True)
    assert len(list(tmp_path.glob("book/**/frames.jsonl"))) == 1


def move_every_slider(page):
    """To each end. Return how many pictures each explorer has shown."""
    counts = []
    for root in page.locator(".bnn-explorer").all():
        root.scroll_into_view_if_needed()
        panel, seen = Panel(root), set()
        for slider in root.locator("[type=range]").all():
            for key in ("End", "Home"):
                slider.press(key)
                panel.wait("image.complete")
                assert panel.error.is_hidden(), panel.error.inner_text()
                seen.add(panel.image.get_attribute("src"))
            panel.press("Reset")
        counts.append(len(seen))
    return counts


@pytest.mark.classroom
def test_the_explorers_that_lectures_13_to_16_define_work_in_a_live_book(page, tmp_path):
    lectures = shutil.copytree(shipped_notebooks() / "lectures", tmp_path / "lectures")
    explorers = {}
    for path in sorted(lectures.glob("1[3-6]_*.ipynb")):
        notebook = nbformat.read(path, 4)
        shows = [any(map(is_explorer, cell.get("outputs", []))) for cell in notebook.cells]
        last = max(number for number, found in enumerate(shows) if found)
        notebook.cells = [new_code_cell(FEWEST_FRAMES), *notebook.cells[: last + 1]]
        nbformat.write(notebook, path)
        explorers[path] = sum(shows)
    index = export(tmp_path / "book", list(explorers), live=True)
    for path, count in explorers.items():
        page.goto(index.with_stem(path.stem).as_uri())
        typeset(page, path.stem)
        assert [pictures > 1 for pictures in move_every_slider(page)] == [True] * count, path.name


def test_a_late_macro_holds_and_a_search_unfolds_its_word(page, tmp_path):
    folded = "<details>\n<summary>Answer</summary>\n\nA zebra.\n\n</details>"
    texts = ["# Mine", r"$a$ and $b$, then $\newcommand{\mine}{z}$", r"$\mine$" + "\n\nLine." * 60]
    cells = list(map(new_markdown_cell, [*texts, folded]))
    nbformat.write(new_notebook(cells=cells), path := tmp_path / "week.ipynb")
    page.goto(export(tmp_path / "book", [path]).as_uri() + "?q=ZEBRA")
    page.locator(".results a").click()
    typeset(page, "week")
    assert page.locator("mjx-mtext[style*=red], mtext[mathcolor=red], mjx-merror").count() == 0
    assert page.evaluate("String(getSelection())") == "zebra"
    assert 0 < page.get_by_text("A zebra.").bounding_box()["y"] < PHONE["height"]
