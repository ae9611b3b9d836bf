"""Explorers in ipywidgets' boxes, under a Play, and with ipywidgets' own sliders."""

import pytest

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from tools import classroom
from tools.classroom import BROKEN, Panel, drag, place, stroke

pytestmark = pytest.mark.long
SET_UP = """
import ipywidgets as ipw
import bnn_teach as bt

def draw(ax, height):
    ax.plot([0, 1], [0, height], linewidth=9)
    ax.set(ylim=(0, 10))
"""
PAIR = """
left, right = bt.explorers.line_posterior(), bt.explorers.adam_descent()
play = ipw.Play(1, min=0, max=6, interval=50)
ipw.jslink((play, "value"), (left.controls["seen"], "value"))
"""
BOX = "ipw.VBox([play, ipw.HBox([left, right])])"
OWN = """
slider = ipw.FloatLogSlider(1, min=-1, max=1, description="Prior standard deviation")
own = bt.explorers.Explorer(lambda prior_sd: prior_sd, draw, {"prior_sd": slider})
own
"""


def use(notebook):
    """Press Play, and drag each kind of slider."""
    cell = notebook.cell(2)
    left, right = (Panel(cell.locator(".bnn-explorer").nth(i)) for i in (0, 1))
    boxes = left.image.bounding_box(), right.image.bounding_box()
    assert boxes[0]["y"] == boxes[1]["y"] and boxes[0]["x"] + boxes[0]["width"] <= boxes[1]["x"]
    assert min(box["width"] for box in boxes) >= 400

    before = left.rest(), right.rest()
    cell.locator(".widget-play button").first.click()
    left.control("Points seen").get_by_text("6", exact=True).wait_for()
    assert left.rest() != before[0] and right.rest() == before[1]
    drag(left.control("Points seen"), 0)
    left.rest()
    assert notebook.evaluate("left.controls['seen'].value") == "0"

    own = notebook.explorer(3)
    before, handle = own.rest(), notebook.cell(3).locator(".noUi-handle")
    label = notebook.cell(3).locator(".widget-label")
    assert label.evaluate("label => label.scrollWidth <= label.clientWidth")
    stroke(notebook.page, [place(handle), place(notebook.cell(3).locator(".noUi-base"), 1)])
    assert own.rest() != before and notebook.evaluate("own.result") == "10.0"
    own.press("Reset")
    assert own.rest() == before and notebook.evaluate("slider.value") == "1.0"


def test_a_box_a_play_and_a_slider_of_ipywidgets_work_and_reopen(browser, tmp_path):
    for sitting in range(2):
        with classroom.lab(tmp_path) as lab:
            path = (
                "widgets.ipynb" if sitting else lab.write("widgets.ipynb", [SET_UP, PAIR, BOX, OWN])
            )
            with lab.open(browser, path) as notebook:
                for cell in map(notebook.cell, (2, 3) if sitting else ()):
                    cell.get_by_text("Run All Cells").or_(cell.get_by_text(BROKEN)).wait_for()
                    assert cell.locator("img").evaluate("image => image.naturalWidth") > 0
                notebook.run_all()
                if sitting:  # with the same explorers in a new box, and then a reloaded page
                    notebook.run_cell(2)
                    notebook.save()
                    notebook.page.reload()
                    notebook.wait_for_kernel()
                use(notebook)
                assert notebook.complaints() == []
                notebook.save()


IN_TABS = """
output = ipw.Output()
with output:
    display(bt.explorers.adam_descent())
ipw.Tab([bt.explorers.kl_two_ways(), output], titles=["first", "second"])
"""


def test_it_fills_a_tab_and_an_output(lab, browser):
    with lab.open(browser, lab.write("tabs.ipynb", [SET_UP, IN_TABS])) as notebook:
        notebook.run_all()
        for index, title in enumerate(["first", "second"]):
            notebook.cell(1).get_by_role("tab", name=title).click()
            panel = Panel(notebook.cell(1).locator(".bnn-explorer").nth(index))
            before = panel.rest()
            drag(panel.controls.first, 0.9)
            assert panel.rest() != before and panel.image.bounding_box()["width"] > 700


SLOW_FIT = """
import time

def slow(z):
    time.sleep(0.02)
    return z

@ipw.interact(steps=(100, 120))
def fit(steps):
    model = bt.BNN((1, 2, 1), activation=slow, prior_sd=1.0, likelihood=bt.Gaussian(1.0))
    bt.fit_map(model, [0, 1], [0, 1], steps=steps, warn=False)
    print("fitted", "in", steps)
"""


def test_a_progress_bar_inside_interact_moves_and_goes(lab, browser):
    with lab.open(browser, lab.write("bar.ipynb", [SET_UP, SLOW_FIT])) as notebook:
        notebook.run_all()
        output = notebook.cell(1).locator(".widget-output")
        output.get_by_text("fitted in 110").wait_for()
        notebook.cell(1).locator(".noUi-handle").press("ArrowRight")
        output.get_by_text("/111").wait_for()
        output.get_by_text("fitted in 111").wait_for()
        assert output.inner_text().strip() == "fitted in 111"
