"""The slide show, on small notebooks. `test_lectures_live.py` walks the lectures."""

from contextlib import contextmanager
from io import BytesIO

import nbformat
import pytest
from nbformat.v4 import new_code_cell as code, new_markdown_cell as text
from PIL import Image

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from tools.classroom import Panel, drag, place, stroke

pytestmark = pytest.mark.long

# What JupyterLab or the browser would edit a notebook with.
EDITS = [*"axddvzmry1M", "Enter", "Delete", "Backspace", "Shift+Enter", "Alt+Enter"]
EDITS += [f"Control+{key}" for key in ["v", "z", "y", "Enter", "Backspace", "Shift+ArrowUp"]]


def fold(answer):
    return f"<details>\n<summary>Answer</summary>\n\n{answer}\n\n</details>\n\n"


def lines(count):
    return "".join(f"Line {n}.\n\n" for n in range(1, count + 1))


@contextmanager
def lecture(lab, browser, *cells):
    """Open a notebook of (slide type, cell) pairs."""
    path = lab.folder / lab.write("show.ipynb", [])
    content = nbformat.read(path, 4)
    for kind, cell in cells:
        cell.metadata.slideshow = {"slide_type": kind}
        content.cells.append(cell)
    nbformat.write(content, path)
    with lab.open(browser, path.name) as notebook:
        errors = []
        notebook.page.on("pageerror", lambda error: errors.append(error.stack))
        yield notebook
        assert [error for error in errors if "slides.js" in error] == []


def press(notebook, *keys):
    for key in keys:
        notebook.page.keyboard.press(key)


def after(notebook, *keys):
    """The slide's number and its folds, after these keys."""
    press(notebook, *keys)
    slide = notebook.slide()
    return slide["number"], slide["folds"]


def is_black(page):
    return Image.open(BytesIO(page.screenshot())).convert("L").getextrema() == (0, 0)


def test_forward_back_blank_and_start_are_enough_to_teach(lab, browser):
    with lecture(
        lab,
        browser,
        ("slide", text("Some words.\n\n> Why?")),
        ("notes", text("A note.")),
        ("subslide", code("2 + 2")),
        ("subslide", text(fold("Because."))),
        ("slide", text(f"One?\n\n{fold('Yes.')}Two?\n\n{fold('No.')}")),
        ("fragment", text("The end.")),
    ) as notebook:
        page, show = notebook.page, notebook.page.locator(".bnn-slides")
        notebook.cell(3).locator("summary").click()
        page.evaluate("window.loadedOnce = true")
        assert after(notebook, "F5") == (1, []) and "A note" not in notebook.slide()["text"]
        steps = [(1, []), (2, []), (3, [False]), (3, [True]), (4, [False, False])]
        steps += [(4, [True, False]), (4, [True, True]), (5, [True, True])]
        for forward, back in [
            ("PageDown", "PageUp"),
            ("ArrowRight", "ArrowLeft"),
            ("ArrowDown", "ArrowUp"),
            ("Space", "Shift+Space"),
        ]:
            assert [after(notebook, forward) for _ in steps[1:]] == steps[1:]
            assert [after(notebook, back) for _ in steps[1:]] == steps[-2::-1]

        press(notebook, "PageDown", "PageDown", "PageDown")
        assert notebook.slide()["text"].split() == ["Why?", "Answer", "Because."]
        for blank, again in ["bb", "..", ("b", "PageDown")]:
            press(notebook, blank)
            assert is_black(page)
            assert after(notebook, again) == (3, [True]) and not is_black(page)

        assert after(notebook, "F5", "Shift+F5") == (3, [True])
        content = notebook.content()
        press(notebook, "Escape")
        show.wait_for(state="detached")
        page.wait_for_function("!document.fullscreenElement && !document.querySelector(':focus')")
        assert after(notebook, "b", "Shift+F5") == (3, [False])
        assert notebook.content() == content and page.evaluate("window.loadedOnce")

        press(notebook, "End", "Escape")
        page.wait_for_function("!document.fullscreenElement")
        notebook.command("bnn-teach:slides", here=True)
        assert after(notebook) == (4, [False, False])
        notebook.command("launcher:create")  # as a link to another notebook would
        show.wait_for(state="detached")


def test_only_a_code_cell_that_was_clicked_into_takes_keys(lab, browser):
    with lecture(
        lab,
        browser,
        ("slide", text(f"Some words.\n\n{fold('More words.')}")),
        ("-", code("2 + 2")),
        ("slide", text("The end.")),
    ) as notebook:
        (show, _), page = notebook.slides(), notebook.page
        editor, words = show.locator(".jp-CodeCell .cm-line"), show.locator("p").first
        editor.click()
        page.keyboard.type(" * 20  # b.")
        press(notebook, "Shift+Enter")
        show.locator(".jp-OutputArea").get_by_text("42").wait_for()
        notebook.wait_for_kernel()
        content = notebook.content()
        assert content["cells"][1]["source"] == "2 + 2 * 20  # b."

        def check():
            press(notebook, *EDITS)
            assert notebook.slide()["text"].startswith("Some words.\n")
            assert show.locator(".jp-MarkdownCell .cm-editor:visible").count() == 0
            assert notebook.content() == content

        check()
        for way_out in [
            ["Escape"],
            ["PageDown", "Home"],
            ["ArrowUp"] * 2 + ["ArrowDown"] * 2 + ["PageUp"],
        ]:
            editor.click()
            press(notebook, *way_out)
            check()
        editor.click()
        page.evaluate("document.exitFullscreen()")  # what a real browser does with Esc
        page.wait_for_function("!document.activeElement.isContentEditable")
        check()
        words.dblclick()
        check()
        words.click(button="right")
        assert page.locator(".lm-Menu").count() == 0
        editor.click()
        words.click()
        for _ in range(4):  # the fold, the code cell and its output
            check()
            press(notebook, "Tab")


def test_a_tall_slide_shrinks_and_then_scrolls(lab, browser):
    with lecture(
        lab,
        browser,
        ("slide", text(lines(10))),
        ("slide", text(lines(10) + fold(lines(5)))),
        ("slide", text(lines(30) + fold("At last."))),
        ("slide", text("The end.")),
    ) as notebook:
        show, _ = notebook.slides()
        show.locator(".bnn-shown p").last.wait_for()
        assert notebook.slide()["scale"] == 1
        for _ in range(2):
            press(notebook, "PageDown")
            slide = notebook.slide()
            assert 0.8 < slide["scale"] < 1 and slide["overflow"] == []
        assert after(notebook, "PageDown") == (3, [False])
        assert notebook.slide()["scale"] == 0.8 and notebook.slide()["overflow"]
        assert after(notebook, "PageDown") == (3, [False])
        assert after(notebook, "PageDown") == (3, [True])
        assert 0 < place(show.locator(".bnn-shown p").last, y=0)[1] < 720
        assert after(notebook, "PageDown") == (4, [])
        assert after(notebook, "PageUp") == (3, [True])
        assert after(notebook, "PageUp") == (3, [False])
        assert after(notebook, "PageUp") == (3, [False])
        assert place(show.locator(".bnn-shown p").first)[1] > 0
        assert after(notebook, "PageUp") == (2, [True])


def test_the_last_cells_show_though_jupyterlab_has_had_no_time_to_draw_them(lab, browser):
    cells = [("slide", text(f"Slide {n}.")) for n in range(1, 41)]
    with lecture(lab, browser, *cells) as notebook:
        notebook.page.add_init_script("window.requestIdleCallback = () => 0")
        notebook.page.reload()
        notebook.wait_for_kernel()
        press(notebook, "F5", "End")
        notebook.page.locator(".bnn-shown p").get_by_text("Slide 40.").wait_for()


def test_an_explorer_keeps_its_keys_after_tab_but_not_after_a_click(lab, browser):
    source = "import bnn_teach as bt\n" + "#\n" * 6 + "bt.explorers.line_posterior()"
    with lecture(lab, browser, ("slide", code(source)), ("slide", text("The end."))) as notebook:
        notebook.run_all()
        (show, _), page = notebook.slides(), notebook.page
        panel, content = Panel(show.locator(".bnn-explorer")), notebook.content()
        first, slide = panel.settle(), notebook.slide()
        assert slide["scale"] < 1 and slide["overflow"] == []

        def drag_a_point():
            x, y = place(panel.markers.first)
            stroke(page, [(x, y), (x + 30, y - 40)])
            assert place(panel.markers.first) == pytest.approx((x + 30, y - 40), abs=1.5)

        for use in [drag_a_point, lambda: drag(panel.control("Prior"), 0.2)]:
            use()
            assert panel.rest() != first
            assert after(notebook, "ArrowRight") == (2, [])
            press(notebook, "PageUp")
            panel.press("Reset")
            assert panel.rest() == first
            assert after(notebook, "Space") == (2, [])
            press(notebook, "PageUp")

        slider = panel.control("Prior").locator("input")
        for _ in range(20):
            if not slider.evaluate("slider => slider.matches(':focus')"):
                press(notebook, "Tab")
        assert after(notebook, "ArrowRight", "ArrowRight", *EDITS) == (1, [])
        assert panel.rest() != first
        assert after(notebook, "PageDown") == (2, [])
        assert notebook.content() == content


def test_a_picture_stays_with_its_question_and_its_explanation(lab, browser):
    drawn = "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()"
    with lecture(
        lab,
        browser,
        ("slide", text(lines(12) + "> Will it rise?")),
        ("subslide", code(drawn)),
        ("subslide", text("It rises.")),
        ("subslide", code(drawn)),
        ("subslide", text(lines(14))),
    ) as notebook:
        notebook.run_all()
        show, _ = notebook.slides()
        seen = []
        for _ in range(4):
            press(notebook, "PageDown")
            words = notebook.slide()["text"]
            seen.append(("rise" in words, "Line" in words, show.locator("img:visible").count()))
        assert seen == [(True, False, 1), (True, False, 1), (False, False, 1), (False, True, 0)]


def test_a_notebook_with_two_versions_says_which_counts(lab, browser):
    for name in ("twice.new.ipynb", "twice.new2.ipynb"):
        lab.write(name, ["1"])
    with lab.open(browser, lab.write("twice.ipynb", ["1"])) as notebook:
        notebook.page.get_by_text("into twice.new2.ipynb, which counts").wait_for()
        notebook.page.get_by_role("button", name="Open it").click()
        notebook.page.get_by_text("twice.new2.ipynb counts").wait_for()
