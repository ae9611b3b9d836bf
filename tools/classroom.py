"""A real classroom for tests and benchmarks: `bnn-teach lab`, seen through Chromium."""

import json
import os
import shutil
import socket
import sys
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any

import nbformat
import psutil
from playwright.sync_api import Browser, Locator, Page, sync_playwright

TOKEN = "classroom"
BROKEN = "Error displaying widget"
# In seconds. It is long, since a loaded machine is not a failure.
PATIENCE = int(os.environ.get("CLASSROOM_PATIENCE", "600"))
PROJECTOR = {"width": 1280, "height": 720}
NOTEBOOK = "window.jupyterapp.shell.currentWidget"
HANDLE = 16  # the width of a slider's handle in Chromium, in pixels
SLIDE = """async show => {
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    const seen = selector => [...show.querySelectorAll(selector)].filter(e => e.checkVisibility());
    const isOff = ({left, top, right, bottom}) =>
        left < 0 || top < 0 || right > innerWidth || bottom > innerHeight;
    const scrolls = e => /auto|scroll/.test(getComputedStyle(e).overflow)
        && (e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1);
    const [number, total] = show.querySelector(':scope > nav > span').innerText.split('/');
    return {
        number: +number,
        total: +total,
        text: seen('.jp-Cell').map(cell => cell.innerText).join('\\n').trim(),
        folds: seen('details').map(fold => fold.open),
        scale: +show.style.getPropertyValue('--bnn-scale'),
        overflow: seen('.bnn-shown, .bnn-shown :not(mjx-container *, .cm-announced)')
            .filter(e => scrolls(e) || isOff(e.getBoundingClientRect()))
            .map(e => e.className || e.localName),
    };
}"""

Place = tuple[float, float]


def find_browser() -> str | None:
    """The system's Chromium or Chrome, or else the one that `playwright install` fetched."""
    for name in ("chromium", "chromium-browser", "google-chrome"):
        if path := shutil.which(name):
            return path
    with sync_playwright() as playwright:
        path = playwright.chromium.executable_path
    return path if Path(path).exists() else None


@contextmanager
def chromium() -> Iterator[Browser]:
    path = find_browser()
    with sync_playwright() as playwright:
        # Without a graphics card, an emulated one costs more than it saves.
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking", "--disable-gpu"]
        )
        try:
            yield browser
        finally:
            browser.close()


@dataclass
class Lab:
    """A running `bnn-teach lab`."""

    folder: Path
    url: str
    process: psutil.Popen

    def request(self, path: str, method: str = "GET") -> Any:
        headers = {"Authorization": f"token {TOKEN}"}
        request = urllib.request.Request(f"{self.url}/api/{path}", headers=headers, method=method)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=PATIENCE) as response:
            return json.loads(response.read() or "null")

    def write(self, name: str, sources: Sequence[str]) -> str:
        """Make a notebook of these code cells."""
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for s in sources])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / name)
        return name

    def kernel(self) -> psutil.Process:
        (kernel,) = (p for p in self.process.children() if "ipykernel_launcher" in p.cmdline())
        return kernel

    @contextmanager
    def open(
        self, browser: Browser, path: str, *, density: int = 1, touch: bool = False
    ) -> Iterator["Notebook"]:
        """Show a notebook on a projector. Its kernel is shut down afterwards."""
        context = browser.new_context(
            viewport=PROJECTOR, device_scale_factor=density, has_touch=touch
        )
        context.set_default_timeout(1000 * PATIENCE)
        try:
            notebook = Notebook(context.new_page())
            notebook.page.goto(f"{self.url}/lab/tree/{path}?reset&token={TOKEN}")
            notebook.wait_for_kernel()
            yield notebook
            assert notebook.page.get_by_text(BROKEN).count() == 0, BROKEN
        finally:
            context.close()
            for session in self.request("sessions"):
                self.request(f"sessions/{session['id']}", "DELETE")


@contextmanager
def lab(scratch: Path, *, subshells: bool = True) -> Iterator[Lab]:
    """Start the course in `scratch`, with none of the user's own Jupyter settings.

    With `subshells`, widget messages get a thread of their own, as in JupyterLab 4.4 to 4.6.
    """
    settings = scratch / "jupyter_config_dir/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "kernels-settings.jupyterlab-settings").write_text(
        json.dumps({"commsOverSubshells": "perCommTarget" if subshells else "disabled"}),
        encoding="utf-8",
    )
    command = [sys.executable, "-P", "-m", "bnn_teach", "lab", scratch / "course"]
    with serve(scratch, command) as server:
        yield server


def own_settings(scratch: Path) -> dict[str, str]:
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    return os.environ | {name: str(scratch / name.lower()) for name in homes}


@contextmanager
def serve(
    scratch: Path, command: Sequence[object], variables: dict[str, str] | None = None
) -> Iterator[Lab]:
    """Run any Jupyter server whose root is `scratch / "course"`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    words = [*map(str, command), "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    words += [f"--port={port}", "--port-retries=0"]
    if "lab" in command:
        words += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    environment = own_settings(scratch) | {"JUPYTER_TOKEN": TOKEN} | (variables or {})
    log = scratch / "lab.log"
    # Through a pipe, since Windows' Python under Wine cannot write to a file that it inherits.
    process = psutil.Popen(words, env=environment, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT)
    threading.Thread(target=_keep_log, args=(process, log), daemon=True).start()
    server = Lab(scratch / "course", f"http://127.0.0.1:{port}", process)
    try:
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                server.request("status")
                break
            except OSError:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(log.read_text("utf-8", "replace")) from None
                time.sleep(0.2)
        yield server
    finally:
        if process.poll() is None:
            try:
                server.request("shutdown", "POST")
            except OSError:
                process.terminate()
            process.wait(PATIENCE)


def _keep_log(process: psutil.Popen, log: Path) -> None:
    with process.stdout, log.open("wb", buffering=0) as file:
        file.writelines(process.stdout)


class Notebook:
    """One notebook in JupyterLab."""

    def __init__(self, page: Page) -> None:
        self.page = page

    def command(self, name: str, **arguments: Any) -> None:
        """Start what a menu item would, without waiting for it to end."""
        self.page.evaluate(
            "([name, args]) => { window.jupyterapp.commands.execute(name, args) }",
            [name, arguments],
        )

    def wait_for_kernel(self) -> None:
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        self.page.wait_for_function(
            f"{kernel}?.connectionStatus === 'connected' && {kernel}.status === 'idle'", polling=100
        )
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def restart(self) -> None:
        self.page.evaluate(f"{NOTEBOOK}.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def save(self) -> None:
        self.page.evaluate("window.jupyterapp.commands.execute('docmanager:save')")

    def has_subshells(self) -> bool:
        """Whether widget messages can reach the kernel on a thread of their own."""
        return self.page.evaluate(f"!!{NOTEBOOK}.sessionContext.session.kernel.supportsSubshells")

    def slides(self):
        """Start the slide show. Return it, and its counter."""
        self.page.get_by_title("Show this notebook as slides").click()
        return self.page.locator(".bnn-slides"), self.page.locator(".bnn-slides > nav > span")

    def slide(self) -> dict[str, Any]:
        """What the slide show has on the screen, once it has been painted."""
        return self.page.locator(".bnn-slides").evaluate(SLIDE)

    def content(self) -> dict[str, Any]:
        """The notebook as a save would write it."""
        return self.page.evaluate(f"{NOTEBOOK}.content.model.toJSON()")

    def run_all(self) -> None:
        self.page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells')")

    def set_source(self, index: int, source: str) -> None:
        cell = f"{NOTEBOOK}.content.widgets[{index}]"
        self.page.evaluate(f"source => {cell}.model.sharedModel.setSource(source)", source)

    def run_cell(self, index: int) -> None:
        self.page.evaluate(f"{NOTEBOOK}.content.activeCellIndex = {index}")
        self.page.evaluate("window.jupyterapp.commands.execute('notebook:run-cell')")

    def evaluate(self, expression: str) -> str:
        """The repr of a Python expression in the kernel."""
        reply = self.page.evaluate(
            f"""async value => (await {NOTEBOOK}.sessionContext.session.kernel.requestExecute(
                {{code: '', silent: true, user_expressions: {{value}}}}).done).content""",
            expression,
        )["user_expressions"]["value"]
        if reply["status"] != "ok":
            raise RuntimeError(f"{expression}: {reply['ename']}: {reply['evalue']}")
        return reply["data"]["text/plain"]

    def outputs(self) -> list[list[dict[str, Any]]]:
        """Each cell's outputs, read from the model, since cells off screen are not on the page."""
        return [cell.get("outputs", []) for cell in self.content()["cells"]]

    def complaints(self) -> list[dict[str, Any]]:
        outputs = [output for cell in self.outputs() for output in cell]
        return [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"]

    def explorer_cells(self) -> list[int]:
        return [
            index
            for index, outputs in enumerate(self.outputs())
            if any(
                "".join(o.get("data", {}).get("text/plain", ""))[:9] == "Explorer(" for o in outputs
            )
        ]

    def cell(self, index: int) -> Locator:
        """Scroll to a cell."""
        self.page.evaluate(f"{NOTEBOOK}.content.scrollToItem({index}, 'center')")
        return self.page.locator(f'.jp-Notebook .jp-Cell[data-windowed-list-index="{index}"]')

    def explorer(self, index: int) -> "Panel":
        return Panel(self.cell(index).locator(".bnn-explorer"))


class Panel:
    """One explorer on the page."""

    def __init__(self, root: Locator) -> None:
        self.root, self.page = root, root.page
        self.image = root.locator(".bnn-picture")
        self.status = root.locator(".bnn-status")
        self.error = root.locator(".bnn-error")
        self.controls = root.locator(".bnn-control:not([hidden]) > .bnn-input")
        self.markers = root.locator(".bnn-marker")
        self.image.wait_for()
        self.wait("image.naturalWidth > 0")
        root.evaluate("root => root.scrollIntoView({block: 'center'})")

    def wait(self, condition: str) -> None:
        """Wait for a JavaScript condition on `image` and `root`."""
        self.page.wait_for_function(
            f"root => {{ const image = root.querySelector('.bnn-picture'); return {condition} }}",
            arg=self.root.element_handle(),
            polling=20,
        )

    def settle(self) -> bytes:
        """Wait for the sharp picture that ends all work, or for an error; return the picture."""
        self.wait(
            "!root.querySelector('.bnn-error').hidden"
            " || (image.complete && image.naturalWidth > 1000"
            " && !root.querySelector('.bnn-status').innerText.includes('Training'))"
        )
        return self.picture()

    def rest(self) -> bytes:
        """Wait until the kernel has heard every move and drawn it; return the picture."""
        notebook, pictures = Notebook(self.page), [b""]
        while len(pictures) < 3 or pictures[-1] != pictures[-2]:
            time.sleep(0.2)
            notebook.wait_for_kernel()
            notebook.evaluate("None")
            pictures.append(self.settle())
        return pictures[-1]

    def picture(self) -> bytes:
        script = """image => { const canvas = document.createElement('canvas');
            [canvas.width, canvas.height] = [450, 220];
            canvas.getContext('2d').drawImage(image, 0, 0, 450, 220); return canvas.toDataURL() }"""
        return self.image.evaluate(script).encode()

    @contextmanager
    def new_frame(self) -> Iterator[None]:
        """Wait, on leaving, until another frame has arrived."""
        before = self.image.get_attribute("src")
        yield
        self.wait(
            "!root.querySelector('.bnn-error').hidden"
            f" || (image.src !== '{before}' && image.complete)"
        )

    def control(self, label: str) -> Locator:
        return self.root.locator(f'.bnn-label:has-text("{label}") + .bnn-input').first

    def press(self, label: str) -> None:
        self.root.get_by_role("button", name=label).click()


def drag(slider: Locator, to: float, *, steps: int = 10, pause: float = 0.0) -> None:
    """Drag a slider's handle with the mouse, to a fraction of its track."""
    track = slider.locator("input")
    track.scroll_into_view_if_needed()
    box, start = track.bounding_box(), track.evaluate("input => input.value / input.max")
    left, width = box["x"] + HANDLE / 2, box["width"] - HANDLE
    places = [(left + share * width, box["y"] + box["height"] / 2) for share in (start, to)]
    stroke(slider.page, places, steps=steps, pause=pause)


def stroke(page: Page, places: Sequence[Place], *, steps: int = 10, pause: float = 0.0) -> None:
    """Press the mouse at the first place, move it through the others, and let go."""
    page.mouse.move(*places[0])
    page.mouse.down()
    for (x0, y0), (x1, y1) in pairwise(places):
        for step in range(1, steps + 1):
            page.mouse.move(x0 + (x1 - x0) * step / steps, y0 + (y1 - y0) * step / steps)
            time.sleep(pause)
    page.mouse.up()


def place(element: Locator, x: float = 0.5, y: float = 0.5) -> Place:
    """A place on the screen, by shares of an element's size from its bottom left."""
    box = element.bounding_box()
    return box["x"] + x * box["width"], box["y"] + (1 - y) * box["height"]
