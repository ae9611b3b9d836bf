"""Touching the picture: by mouse, by finger and by keyboard."""

import re
from ast import literal_eval
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from tools.classroom import place, stroke

MANUAL = (Path(__file__).parents[2] / "docs" / "explorers.md").read_text(encoding="utf-8")
(EXAMPLE,) = (code for code in re.findall(r"(?s)```python\n(.*?)```", MANUAL) if "Points(" in code)

CLASSES = """
from bnn_teach.explorers import *
controls = [Points("data", "Data", [(1, 5, 0)], classes=["cat", "dog"], most=3)]
controls += [Handle("spot", "Spot", (0.5, 0.5), panel=1)]
setup = lambda axes: axes[0].set(xscale="log", xlim=(0.1, 1000), ylim=(10, 0))
other = Explorer(lambda **v: v, lambda axes, v: str(v["spot"]), controls, setup=setup, panels=2)
other
"""
RULED = """
controls = [Slider("seen", "Seen", 0, 9, 1, integer=True), Slider("spread", "Spread", 0, 2, 1)]
controls += [Points("data", "Data", lambda seen, spread: seen * [(0.1, spread / 2)], count="seen")]
ruled = Explorer(lambda data: data, lambda ax, data: str(len(data)), controls)
ruled
"""
CELLS = [EXAMPLE, CLASSES, "digit = bt.explorers.draw_digit()\ndigit", RULED]


@pytest.fixture(scope="module")
def notebook(lab, browser):
    with lab.open(browser, lab.write("hands.ipynb", CELLS), touch=True) as notebook:
        notebook.run_all()
        yield notebook
        assert notebook.complaints() == []


def fresh(notebook, index):
    panel = notebook.explorer(index)
    panel.press("Reset")
    panel.rest()
    return panel, panel.root.locator(".bnn-area").first


def value(notebook, panel, expression):
    panel.rest()
    return np.array(literal_eval(notebook.evaluate(expression)))


def test_the_manuals_points_are_dragged_added_and_removed(notebook):
    assert len(EXAMPLE.splitlines()) <= 25
    (panel, area), page = fresh(notebook, 0), notebook.page
    first, data = panel.picture(), "explorer.values['data']"
    stroke(page, [place(panel.markers.first), place(area, 0.25, 0.75)])
    assert place(panel.markers.first) == pytest.approx(place(area, 0.25, 0.75), abs=1.5)
    assert value(notebook, panel, data)[0] == pytest.approx([-1.5, 1.5], abs=0.03)
    assert panel.picture() != first
    page.mouse.click(*place(area, 0.75, 0.25))
    assert value(notebook, panel, data)[3] == pytest.approx([1.5, -1.5], abs=0.03)
    page.mouse.dblclick(*place(panel.markers.last))
    assert len(value(notebook, panel, data)) == 3
    notebook.evaluate("explorer.set(data=[(0, 0)]) and None")
    panel.rest()
    assert place(panel.markers) == pytest.approx(place(area), abs=1.5)
    assert fresh(notebook, 0)[0].picture() == first


def test_a_finger_moves_a_point_on_a_log_axis_and_does_not_scroll(notebook):
    (panel, area), page = fresh(notebook, 1), notebook.page
    screen, box = page.context.new_cdp_session(page), area.bounding_box()
    path = [place(panel.markers.first), place(area, 0.5, 0.6), place(area, 0.75, 0.8)]
    for kind, (x, y) in zip(["touchStart", "touchMove", "touchMove"], path, strict=True):
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert value(notebook, panel, "other.values['data']")[0] == pytest.approx([100, 2, 0], rel=0.05)
    assert area.bounding_box() == box
    panel.root.get_by_label("Class of a new point").select_option("dog")
    page.touchscreen.tap(*place(area, 0.25, 0.2))
    assert value(notebook, panel, "other.values['data']")[1] == pytest.approx([1, 8, 1], rel=0.05)


def test_the_keyboard_does_it_all_and_no_key_reaches_jupyterlab(notebook):
    (panel, _), keyboard = fresh(notebook, 1), notebook.page.keyboard
    panel.root.get_by_label("Class of a new point").select_option("cat")
    panel.markers.first.focus()
    for key in ["Enter", "c", "Shift+ArrowUp", "Enter", "Enter"]:
        keyboard.press(key)
    assert len(value(notebook, panel, "other.values['data']")) == 3
    for key in ["n", "Delete", "Tab", "ArrowRight"]:
        keyboard.press(key)
    rows = value(notebook, panel, "other.values['data']")
    assert rows[0, 1:] == pytest.approx([4.5, 1]) and len(rows) == 2
    assert value(notebook, panel, "other.values['spot']") == pytest.approx([0.51, 0.5])
    assert len(notebook.outputs()) == len(CELLS)


def test_a_drawn_digit_is_read(notebook):
    (panel, pad), page = fresh(notebook, 2), notebook.page
    panel.press("Clear")
    stroke(page, [place(pad, 0.2, 0.8), place(pad, 0.7, 0.8), place(pad, 0.4, 0.2)])
    assert value(notebook, panel, "digit.result[1].labels.tolist()") == [7]
    panel.press("Clear")
    pad.locator("canvas").focus()
    for key in ["Space", *6 * ["ArrowUp"], "Space", "ArrowLeft"]:
        page.keyboard.press(key)
    assert value(notebook, panel, "digit.result[1].labels.tolist()") == [1]


@pytest.mark.long
def test_each_button_does_what_it_says(notebook):
    (panel, _), data = fresh(notebook, 0), "explorer.values['data']"
    first = value(notebook, panel, data)
    panel.press("Remove it")
    assert "First click" in panel.status.inner_text() and panel.markers.count() == 3
    panel.press("Clear")
    for _ in range(12):
        panel.press("Add a point")
    assert pdist(value(notebook, panel, data)).min() > 0.2
    for _ in range(12):
        notebook.page.keyboard.press("Delete")
    assert notebook.page.evaluate("document.activeElement.textContent") == "Add a point"
    assert value(notebook, panel, data).size == 0
    for _ in range(25):
        panel.press("Undo")
    assert value(notebook, panel, data).tolist() == first.tolist()


@pytest.mark.long
def test_a_count_is_true_and_points_that_it_replaces_come_back(notebook):
    (panel, area), page = fresh(notebook, 3), notebook.page
    seen, spread = (panel.control(name) for name in ("Seen", "Spread"))
    for share in (0.2, 0.4, 0.6):
        page.mouse.click(*place(area, share, 0.2))
    mine = value(notebook, panel, "ruled.values['data']").tolist()
    stroke(page, [place(panel.markers.last), place(area, 0.9, 0.9)])
    panel.press("Undo")
    assert value(notebook, panel, "ruled.values['data']").tolist() == mine
    assert (len(mine), seen.inner_text(), spread.inner_text()) == (4, "4", "–")
    assert spread.evaluate("row => getComputedStyle(row).opacity") == "0.4"
    seen.locator("input").press("ArrowRight")
    assert len(value(notebook, panel, "ruled.values['data']")) == 5
    assert (seen.inner_text(), spread.inner_text()) == ("5", "1")
    panel.press("Undo")
    assert value(notebook, panel, "ruled.values['data']").tolist() == mine
    assert seen.inner_text() == "4"
