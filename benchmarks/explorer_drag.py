"""In Chromium: from the end of a fast drag to the final picture, stage by stage.

    python benchmarks/explorer_drag.py [EXPLORER ...] [--interact] [--subshells]

The page itself moves an explorer's first slider 30 times, 16 ms apart, with no rest before, and
then does the same with its first ring. A cell is run before each drag, so no frame is left from an
earlier one. The time runs from the last move until Chromium reports the last picture on the screen.
For an explorer that trains there is one move, and the time is to the first new picture.

With no names, it takes the first explorer of each lecture's file, and `elbo_by_hand` for its ring.

`--interact` adds the same drag with `interact`, and ours after two seconds' rest on the slider.

It needs ChromeDriver. Playwright copies every message and picture to itself, which slows the page.
"""

import argparse
import os
import shutil
import tempfile
import time
from ast import literal_eval
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median

from explorer_peer import sliders
from selenium.webdriver import Chrome, ChromeOptions, ChromeService

from bnn_teach import explorers
from tools.classroom import PATIENCE, PROJECTOR, TOKEN, Notebook, find_browser, lab

SLIDER, RING = ".bnn-control:not([hidden]) [type=range]", ".bnn-marker"
STAGES = ["earlier frames", "message there", "computing", "artists", "painting", "encoding"]
STAGES += ["message back", "decoding and screen", "all"]

SET_UP = """
import sys
sys.path.append({benchmarks!r})
import bnn_teach as bt, explorer_stages, matplotlib_inline
explorer_stages.watch()
bt.plots.use_style()
matplotlib_inline.backend_inline.set_matplotlib_formats("png")
"""

DRAG = """async ({selector, to, moves, rest}) => {
    const thing = document.querySelector(selector);
    thing.closest('.jp-OutputArea').scrollIntoView({block: 'center'});
    const sleep = ms => new Promise(wake => setTimeout(wake, ms));
    const kernel = window.jupyterapp.shell.currentWidget.sessionContext.session.kernel;
    const output = thing.closest('.jp-Cell-outputWrapper'), arrivals = [], shown = [];
    const track = (thing.closest('.noUi-base, .bnn-area') ?? thing).getBoundingClientRect();
    const box = thing.getBoundingClientRect(), native = thing.type === 'range';
    const ring = thing.type === 'button';
    const from = native ? thing.value / thing.max : (box.x + box.width / 2 - track.x) / track.width;
    let moved, busy = 0, latest = output.querySelector('img').src;
    function send(type, share) {
        const was = thing.value, left = thing.style.left, time = performance.now();
        if (native) thing.value = Math.round(share * thing.max);
        if (native && type === 'move' && thing.value === was) return;
        const name = native ? {move: 'input', up: 'change'}[type] : !ring ? `mouse${type}`
            : type === 'up' ? 'lostpointercapture' : `pointer${type}`;
        thing.dispatchEvent(new PointerEvent(name, {bubbles: true, cancelable: true, buttons: 1,
            pointerId: 1, clientX: track.x + share * track.width, clientY: box.y}));
        if (type === 'move' && !(ring && thing.style.left === left)) moved = time;
    }
    await kernel.requestExecute({code: 'pass', store_history: false}).done;
    thing.closest('.bnn-input')?.dispatchEvent(new Event('pointerenter'));
    await sleep(rest);
    // Chromium tells when the picture of an element with this attribute has reached the screen.
    const changes = new MutationObserver(() => output.querySelectorAll('img').forEach(image => {
        if (image.src !== latest) arrivals.push(performance.now());
        image.setAttribute('elementtiming', arrivals.length - 1);
        latest = image.src;
    }));
    changes.observe(output, {subtree: true, childList: true, attributeFilter: ['src']});
    const screen = new PerformanceObserver(list => shown.push(
        ...list.getEntries().filter(entry => entry.naturalWidth < 1500)));
    screen.observe({type: 'element'});
    send('down', from);
    for (let move = 1; move <= moves; move++) {
        await sleep(16);
        send('move', from + (to - from) * move / moves);
    }
    send('up', to);
    const arrived = entry => arrivals[entry.identifier];
    const late = () => shown.filter(entry => arrived(entry) > moved);
    const quiet = () => performance.now() - Math.max(moved, busy, shown.at(-1)?.renderTime ?? 1e12);
    while ((moves > 1 ? quiet() < 700 : !late().length) && performance.now() - moved < 30000) {
        await sleep(100);
        if (kernel.status !== 'idle' && !output.querySelector('.bnn-picture'))
            busy = performance.now();
    }
    changes.disconnect();
    screen.disconnect();
    const last = moves > 1 ? shown.at(-1) : late()[0];
    const times = [moved, arrived(last), last.renderTime];
    return [...times.map(time => time + Date.now() - performance.now()), shown.length];
}"""


class Tab:
    """As much of a Playwright page as `Notebook` needs here."""

    def __init__(self, driver: Chrome) -> None:
        self.driver = driver

    def evaluate(self, expression: str, *arguments: object):
        call = f"const f = ({expression}); return f instanceof Function ? f(...arguments) : f"
        return self.driver.execute_script(call, *arguments)

    def wait(self, condition: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(f"Boolean({condition})"):
            if time.monotonic() > deadline:
                raise TimeoutError(condition)
            time.sleep(0.2)


@contextmanager
def opened(subshells: bool = False) -> Iterator[Notebook]:
    """A notebook in a browser of its own, served by `bnn-teach lab`."""
    options = ChromeOptions()
    options.binary_location = find_browser()
    flags = ["headless", "disable-gpu", "disable-background-networking"]
    for flag in flags + ["no-sandbox"] * (os.name != "nt" and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    set_up = SET_UP.format(benchmarks=str(Path(__file__).resolve().parent))
    with (
        tempfile.TemporaryDirectory() as scratch,
        lab(Path(scratch), subshells=subshells) as room,
        Chrome(options, ChromeService(shutil.which("chromedriver"))) as driver,
    ):
        path = room.write("drag.ipynb", [set_up, "", ""])
        screen = PROJECTOR | {"deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        driver.set_script_timeout(PATIENCE)
        driver.get(f"{room.url}/lab/tree/{path}?token={TOKEN}")
        notebook = Notebook(Tab(driver))
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
        notebook.page.wait(f"{session}?.kernel?.status === 'idle'")
        notebook.page.wait("!document.querySelector('#jupyterlab-splash')")
        notebook.run_all()
        yield notebook


def drags(notebook: Notebook, selector: str, trains: bool, count: int, rest: int = 0) -> list[dict]:
    rows = []
    for repeat in range(count + 1):  # the first only takes the handle to one side
        inward = 0.02 * (repeat % 8)
        drag = {"selector": selector, "to": 0.9 - inward if repeat % 2 else 0.1 + inward}
        drag["rest"] = rest
        drag["moves"] = 1 if trains else 30
        moved, arrived, shown, frames = notebook.page.evaluate(DRAG, drag)
        if trains:
            notebook.command("notebook:interrupt-kernel")
            time.sleep(0.5)
        row = literal_eval(notebook.evaluate(f"explorer_stages.stages({moved}, {arrived})"))
        rows.append(row | {"decoding and screen": shown - arrived, "all": shown - moved})
        rows[-1]["frames"] = frames
    return rows[1:]


def show(notebook: Notebook, code: str) -> None:
    """Run this in the place of whatever was shown before."""
    notebook.set_source(1, code or "pass")
    notebook.run_cell(1)
    if code:
        notebook.page.wait("document.querySelector('.jp-OutputArea img')?.naturalWidth")


def measure(notebook: Notebook, name: str, count: int, interact: bool) -> dict[str, list[dict]]:
    trains, call = getattr(explorers, name)()._scene.trains, f"bt.explorers.{name}().set()"
    show(notebook, call)
    found = {"one move" if trains else "slider": drags(notebook, SLIDER, trains, count)}
    if not trains and notebook.page.evaluate(f"!!document.querySelector('{RING}')"):
        found["ring"] = drags(notebook, RING, trains, count)
    if interact and not trains:
        found["rested"] = drags(notebook, SLIDER, trains, count, rest=2000)
        show(notebook, f"import explorer_peer\nexplorer_peer.interact({call})")
        found["interact"] = drags(notebook, ".noUi-handle", trains, count)
    show(notebook, "")  # or it would draw ahead while the next is set up
    return found


def first_of_each_lecture() -> list[str]:
    first: dict[str, str] = {}
    names = filter(str.islower, explorers.__all__)
    for name in sorted(names, key=lambda n: getattr(explorers, n).__code__.co_firstlineno):
        first.setdefault(getattr(explorers, name).__module__, name)
    return list(first.values())


def report(found: dict[str, dict[str, list[dict]]]) -> None:
    def typical(rows: list[dict], column: str = "all") -> float:
        return median(row[column] for row in rows)

    print("| Explorer | Drag | ms | Frames shown |")
    pooled, ratios = defaultdict(list), []
    for name, kinds in found.items():
        for kind, rows in kinds.items():
            print(f"| {name} | {kind} | {typical(rows):.0f} | {typical(rows, 'frames'):.0f} |")
            pooled[kind] += rows
        if "interact" in kinds:
            ratios.append(typical(kinds["interact"]) / typical(kinds["rested"]))
    print(f"\n| Mean, ms | {' | '.join(pooled)} |")
    for stage in STAGES:
        means = (fmean(row.get(stage, 0) for row in rows) for rows in pooled.values())
        print(f"| {stage} | {' | '.join(f'{mean:.1f}' for mean in means)} |")
    if ratios:
        print(f"interact over rested: {median(ratios):.0f}, {min(ratios):.0f} to {max(ratios):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="EXPLORER")
    parser.add_argument("--drags", type=int, default=6, help="of each thing")
    parser.add_argument("--interact", action="store_true")
    parser.add_argument("--subshells", action="store_true", help="as in JupyterLab 4.4 to 4.6")
    options = parser.parse_args()
    names = options.names or [*first_of_each_lecture(), "elbo_by_hand"]
    names = [name for name in names if sliders(getattr(explorers, name)())]
    with opened(options.subshells) as notebook:
        report({name: measure(notebook, name, options.drags, options.interact) for name in names})


if __name__ == "__main__":
    main()
