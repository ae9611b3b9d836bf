"""The lectures as a class sees them: JupyterLab, in Chromium, on a projector."""

from functools import partial
from pathlib import Path

import pytest

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from tools.classroom import BROKEN, PROJECTOR, Panel, drag, place, stroke

LECTURES = sorted(
    path.name for path in Path(__file__).parents[2].glob("notebooks/lectures/*.ipynb")
)

FOR_NEW_POINTS = '[aria-label="Class of a new point"]'
CUT_OFF = """root => [...root.querySelectorAll('.bnn-label, button')]
    .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText)"""


@pytest.mark.classroom
def test_dragging_the_prior_changes_the_earthquake_fits(lab, browser):
    (name,) = (name for name in LECTURES if name.startswith("01_"))
    with lab.open(browser, f"lectures/{name}") as notebook:
        notebook.run_all()
        assert notebook.complaints() == []
        panels = map(notebook.explorer, notebook.explorer_cells())
        panel = next(panel for panel in panels if panel.control("Prior").count())
        before = panel.settle()
        with panel.new_frame():
            drag(panel.control("Prior"), 1)
        assert panel.settle() != before
        assert panel.error.is_hidden()
        heard = panel.root.locator("[aria-live=polite]").text_content()
        assert any(map(str.isdigit, heard)), "a screen reader gets the read-out"


def ways_to_move(panel, control):
    """Each other option of a choice, or each end of a slider at which it does not stand."""
    if control.locator("select").count():
        select = control.locator("select")
        for index in range(select.locator("option").count()):
            if index != select.evaluate("select => select.selectedIndex"):
                yield lambda index=index: select.select_option(index=index)
    elif control.locator("[type=checkbox]").count():
        yield control.locator("input").click
    else:
        for end in (0, 1):
            if control.locator("input").evaluate("input => input.value / input.max") != end:
                yield lambda end=end: drag(control, end, steps=2)


def changes_the_picture(panel, moves):
    before = panel.settle()
    for move in moves:
        move()
        after = panel.rest()
        assert panel.error.is_hidden(), panel.error.inner_text()
        assert panel.status.inner_text().strip() == ""
        if after != before:
            return True
    return False


def make_three_tries(panel):
    """A game starts empty, and some of its controls matter only once it has begun."""
    if panel.root.locator("[aria-live=polite]").text_content().startswith("0 of"):
        for across in (0.15, 0.3, 0.3):  # the last is on the one before
            panel.page.mouse.click(*place(panel.image, across))
            panel.rest()
        assert panel.root.locator("[aria-live=polite]").text_content().startswith("3 of")


def check_every_slide(notebook, path):
    """Teach the whole lecture from a clicker, and press keys that would edit it on every slide."""
    for index in notebook.explorer_cells():  # The end of a training replaces a stored picture.
        notebook.explorer(index).rest()
    notebook.save()
    content, stored = notebook.content(), path.read_bytes()
    (show, _), press = notebook.slides(), notebook.page.keyboard.press
    assert show.bounding_box() == {"x": 0, "y": 0, **PROJECTOR}
    show.locator("h1").wait_for()
    live, answers = set(), 0
    for number in range(1, notebook.slide()["total"] + 1):
        for root in show.locator(".bnn-shown .bnn-explorer").all():
            assert Panel(root).error.is_hidden()
            live.add(root.evaluate("root => root.closest('.jp-Cell').dataset.windowedListIndex"))
        for key in ["b", ".", "x", "d", "d", "Enter"]:
            press(key)
        slide = notebook.slide()
        folds = len(slide["folds"])
        assert len(slide["text"].splitlines()) > folds, f"slide {number} is empty, or only a fold"
        for unfolded in range(folds + 1):
            slide = notebook.slide() if unfolded else slide
            assert (slide["number"], slide["overflow"]) == (number, [])
            assert slide["folds"] == [n < unfolded for n in range(folds)]
            assert BROKEN not in slide["text"]
            press("PageDown")
        answers += folds
    assert answers == sum(cell["source"].count("<details>") for cell in content["cells"]) > 0
    assert len(live) == len(notebook.explorer_cells()) > 0
    press("Escape")
    show.wait_for(state="detached")
    assert notebook.content() == content
    assert path.read_bytes() == stored


@pytest.mark.classroom
@pytest.mark.parametrize("name", LECTURES)
def test_every_slide_shows_and_every_control_changes_its_picture(lab, browser, name):
    """One test, so that one Run All serves both."""
    with lab.open(browser, f"lectures/{name}") as notebook:
        saved = notebook.explorer_cells()
        assert saved
        assert notebook.cell(saved[0]).locator(".jp-RenderedImage img").wait_for() is None
        notebook.run_all()
        assert notebook.explorer_cells() == saved
        check_every_slide(notebook, lab.folder / "lectures" / name)
        room = notebook.page.locator(".jp-Notebook").bounding_box()
        for index in saved:
            panel = notebook.explorer(index)
            first, box = panel.settle(), panel.root.bounding_box()
            assert box["height"] <= room["height"]
            assert panel.root.evaluate(CUT_OFF) == []
            if panel.root.get_by_role("button", name="Resample").count():
                assert changes_the_picture(panel, [partial(panel.press, "Resample")])
            make_three_tries(panel)
            for thing in [*panel.markers.all()[:1], *panel.root.locator(".bnn-pad").all()]:
                x, y = place(thing)
                assert changes_the_picture(
                    panel, [partial(stroke, panel.page, [(x, y), (x + 20, y - 40)])]
                )
            # A control may matter only once another has moved, so the idle ones get a second try.
            idle = [c for c in panel.controls.all() if not c.locator(FOR_NEW_POINTS).count()]
            for _ in range(2):
                idle = [c for c in idle if not changes_the_picture(panel, ways_to_move(panel, c))]
                if idle:
                    panel.press("Reset")
                    panel.rest()
            assert [control.locator("..").inner_text() for control in idle] == [], f"cell {index}"
            panel.press("Reset")
            assert panel.rest() == first, f"cell {index}"
            assert panel.root.bounding_box()["height"] == box["height"]
        assert notebook.complaints() == []
