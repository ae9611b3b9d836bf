"""What a lecturer may do to an explorer in front of the class."""

import re
import time

import nbformat
import pytest

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from tools.classroom import NOTEBOOK, drag

pytestmark = pytest.mark.long
SET_UP = """
import gc, itertools, threading, time
import autograd, autograd.numpy as np, ipywidgets, matplotlib.pyplot as plt
from bnn_teach.explorers import *

threads, steps = set(), [0]

def build(forever=False):
    ballast = np.ones(1_000_000)

    def compute(prior_sd, seed, **others):
        if prior_sd == 10:
            raise ValueError("the prior is <b>too</b> wide")
        for step in itertools.count() if forever else range(20):
            threads.add(threading.current_thread().name)
            steps[0] += 1
            yield ballast[seed] * autograd.grad(lambda w: np.sin(prior_sd * w))(1.0)

    def draw(axes, slope):
        threads.add(threading.current_thread().name)
        for ax in axes:
            ax.plot([0, 1], [0, slope], label="line")
        return f"slope {slope:.3f}"

    controls = [Slider("prior_sd", "Prior standard deviation", 0.1, 10, 1, log=True)]
    controls += [Slider(n, "Another rather long label", 1e-5, 1, 1, log=True) for n in "abcde"]
    controls += [Choice("way", "Estimator", ["one", "two"]), Toggle("on", "Show it"), Resample()]
    return Explorer(compute, draw, controls, panels=(2, 3))
"""


def open_cells(lab, browser, *cells, **options):
    return lab.open(browser, lab.write("scratch.ipynb", [SET_UP, *cells]), **options)


def is_training(notebook):
    before = notebook.evaluate("steps[0]")
    time.sleep(1)
    return notebook.evaluate("steps[0]") != before


@pytest.mark.classroom
def test_the_largest_explorer_suits_the_room(lab, browser):
    with open_cells(lab, browser, "explorer = build()\nexplorer", density=2) as notebook:
        notebook.run_all()
        panel, keyboard = notebook.explorer(1), notebook.page.keyboard
        first, box = panel.settle(), panel.root.bounding_box()
        assert box["height"] <= notebook.page.locator(".jp-Notebook").bounding_box()["height"]
        assert panel.image.evaluate("i => i.naturalWidth >= i.clientWidth * devicePixelRatio")

        panel.control("Prior").locator("input").focus()
        for key in 2 * ["ArrowRight"] + 6 * ["Tab"] + ["ArrowDown", "Tab", "Space", "Tab", "Space"]:
            keyboard.press(key)
        assert panel.rest() != first
        values = "[explorer.values[name] for name in ('prior_sd', 'way', 'on', 'seed')]"
        assert notebook.evaluate(values) == "[1.2, 'two', True, 1]"

        drag(panel.control("Prior"), 1)
        panel.error.wait_for()
        assert panel.error.inner_text() == "the prior is <b>too</b> wide"
        assert panel.root.bounding_box()["height"] == box["height"]
        panel.press("Reset")
        panel.error.wait_for(state="hidden")
        assert panel.rest() == first


@pytest.mark.classroom
def test_labels_stand_out_in_the_dark_theme(lab, browser):
    with open_cells(lab, browser, "build()") as notebook:
        notebook.run_all()
        notebook.command("apputils:change-theme", theme="JupyterLab Dark")
        notebook.page.locator("body[data-jp-theme-light=false]").wait_for(state="attached")
        for part in (".bnn-label", ".bnn-readout", "select", "button", ".bnn-status"):
            element = notebook.explorer(1).root.locator(part).first
            colour = element.evaluate("element => getComputedStyle(element).color")
            assert min(map(int, re.findall(r"\d+", colour)[:3])) > 180, part


@pytest.mark.classroom
def test_a_drag_while_a_cell_runs_corrupts_nothing(lab, browser):
    watch = """
explorer = build()
display(explorer)
heard = set()
explorer._live.panel.on_msg(lambda *_: heard.add(threading.current_thread().name))
"""
    busy = """
import pathlib
heard.clear()
print("busy")
while not pathlib.Path("dragged").exists():
    assert autograd.grad(autograd.grad(lambda w: w**3))(2.0) == 12
    plt.figure().subplots().plot([0, 1])[0].figure.canvas.draw()
    plt.close()
"""
    with open_cells(lab, browser, watch, busy) as notebook:
        notebook.run_cell(0)
        notebook.run_cell(1)
        panel = notebook.explorer(1)
        # ipykernel 7.4 uses a subshell only once a message that asks for one has been answered.
        for end in (0.7, 0.5):
            drag(panel.control("Prior"), end)
            panel.rest()
        notebook.page.evaluate(f"{NOTEBOOK}.content.activeCellIndex = 2")
        notebook.command("notebook:run-cell")
        notebook.cell(2).locator(".jp-OutputArea").get_by_text("busy").wait_for()
        for end in (0.1, 0.9, 0.3):
            drag(panel.control("Prior"), end, steps=20, pause=0.05)
        (lab.folder / "dragged").touch()
        notebook.wait_for_kernel()
        dragged = panel.rest()
        assert notebook.complaints() == []
        assert notebook.evaluate("threads") == "{'MainThread'}"
        if notebook.has_subshells():
            assert "subshell" in notebook.evaluate("heard")
        shown = panel.control("Prior").locator(".bnn-readout").inner_text()
        assert float(notebook.evaluate("explorer.values['prior_sd']")) == float(shown) != 1
        panel.press("Reset")
        assert panel.rest() != dragged
        notebook.evaluate(f"explorer.set(prior_sd={shown}) and None")
        assert panel.rest() == dragged


@pytest.mark.classroom
def test_fifty_reruns_leave_one_explorer_and_no_more_memory(lab, browser):
    with open_cells(lab, browser, "build(forever=True)") as notebook:
        notebook.run_all()
        usage = {}
        for run in range(1, 51):
            notebook.run_cell(1)
            if run in (10, 50):
                widgets = notebook.evaluate("len(ipywidgets.widgets.widget._instances)")
                usage[run] = widgets, lab.kernel().memory_info().rss
        assert usage[50][0] == usage[10][0]
        # One explorer that was kept would take over 20 MB, and forty of them over 800.
        assert usage[50][1] - usage[10][1] < 60e6
        assert is_training(notebook)
        notebook.set_source(1, "pass")
        notebook.run_cell(1)
        assert not is_training(notebook)
        assert notebook.complaints() == []


@pytest.mark.classroom
def test_interrupt_and_restart_leave_no_work_running(lab, browser):
    with open_cells(lab, browser, "build(forever=True)") as notebook:
        notebook.run_all()
        panel = notebook.explorer(1)
        assert is_training(notebook)
        notebook.command("notebook:interrupt-kernel")
        panel.status.get_by_text("Interrupted").wait_for()
        assert not is_training(notebook)

        with panel.new_frame():
            drag(panel.control("Prior"), 0.2)
        assert is_training(notebook)
        old = lab.kernel()
        notebook.restart()
        assert not old.is_running()
        notebook.run_all()
        panel = notebook.explorer(1)
        with panel.new_frame():
            drag(panel.control("Prior"), 0.8)
        assert panel.error.is_hidden()
        assert notebook.complaints() == []


def test_the_saved_picture_is_the_finished_fit_and_a_slip_is_two_lines(lab, browser):
    slow = """
import pathlib
def train(size):
    while not pathlib.Path("enough").exists():
        yield 0
    yield size
explorer = Explorer(train, lambda ax, r: f"result {r}", [Slider("size", "Size", 0, 9, 1)])
explorer
"""
    slip = "def own(size):\n    return sise\nExplorer(own, print, {'size': (0, 1)})"
    with open_cells(lab, browser, slow, slip) as notebook:
        notebook.run_all()
        [early], [error] = notebook.outputs()[1:3]
        assert error["traceback"] == [
            "NameError: name 'sise' is not defined",
            "In own, line 2:  return sise",
        ]
        notebook.explorer(1)
        (lab.folder / "enough").touch()
        while notebook.outputs()[1] == [early]:
            time.sleep(0.2)
        finished = notebook.evaluate("explorer._still()['image/png']").strip("'")
        notebook.save()
        [output] = nbformat.read(lab.folder / "scratch.ipynb", 4).cells[1].outputs
        assert output.data["image/png"] == finished != early["data"]["image/png"]
        panel = notebook.explorer(1)
        first = panel.rest()
        drag(panel.control("Size"), 0.8)
        assert panel.rest() != first and notebook.page.locator(".bnn-explorer").count() == 1
