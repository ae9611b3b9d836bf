"""Frames drawn ahead follow a slider with no help from the kernel, and are never stale."""

import pytest

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from tools.classroom import drag

pytestmark = pytest.mark.long
CELL = """
from bnn_teach.explorers import *
colour, drawn = "red", set()

def draw(ax, count):
    drawn.add(count)
    ax.fill([0, count, count, 0], [0, 0, 1, 1], colour)

Explorer(lambda count: count, draw, [Slider("count", "Count", 1, 8, 8, integer=True)])
"""
# Moves the slider, and reads a pixel of the picture as soon as the page has one.
MOVE = """async (root, index) => {
    const input = root.querySelector('input'), image = root.querySelector('img'), was = image.src;
    input.value = index;
    input.dispatchEvent(new Event('input'));
    const at_once = image.src !== was;
    while (image.src === was) await new Promise(wake => setTimeout(wake));
    while (!await image.decode().then(() => true, () => false));  // a newer frame may arrive
    const pen = new OffscreenCanvas(100, 100).getContext('2d');
    pen.drawImage(image, 0, 0, 100, 100);
    const [red, , blue] = pen.getImageData(15, 50, 1, 1).data;
    return [at_once, red > blue ? 'red' : 'blue'];
}"""
WATCH = """root => {
    const first = root.querySelector('.bnn-input');
    const name = node => first.contains(node) ? 'the slider' : node.className || node.localName;
    const observer = new MutationObserver(all => rewritten.push(...all.map(m => name(m.target))));
    window.rewritten = [];
    observer.observe(root, {attributes: true, childList: true, subtree: true});
    observer.observe(document.head, {childList: true});
}"""


def test_a_kept_frame_shows_at_once_and_a_cell_makes_it_void(lab, browser):
    cells = [CELL, "colour = 'blue'"]
    with lab.open(browser, lab.write("ahead.ipynb", cells)) as notebook:
        notebook.run_cell(0)
        panel = notebook.explorer(0)
        while notebook.evaluate("len(drawn)") != "8":
            panel.rest()
        panel.rest()
        assert [panel.root.evaluate(MOVE, i) for i in (2, 5, 3)] == 3 * [[True, "red"]]
        notebook.run_cell(1)
        assert [panel.root.evaluate(MOVE, i)[1] for i in (5, 2, 3, 7)] == 4 * ["blue"]


def test_a_move_rewrites_only_its_own_control_and_leaves_the_tabs_icon(lab, browser):
    source = "import bnn_teach as bt\nbt.explorers.kl_two_ways()"
    with lab.open(browser, lab.write("quiet.ipynb", [source])) as notebook:
        notebook.run_cell(0)
        panel = notebook.explorer(0)
        before = panel.rest()
        panel.root.evaluate(WATCH)
        drag(panel.controls.first, 0.9)
        assert panel.rest() != before
        rewritten = set(notebook.page.evaluate("window.rewritten"))
        assert rewritten == {"the slider", "bnn-picture", "bnn-spoken"}
        value = panel.controls.first.locator(".bnn-readout")
        assert value.evaluate("node => getComputedStyle(node).clipPath") == "none"  # it is seen
