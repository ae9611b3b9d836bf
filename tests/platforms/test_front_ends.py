"""Live explorers in JupyterLab, Notebook 7, Notebook 6 and Firefox."""

import shutil
from contextlib import contextmanager

import nbformat
import pytest

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from bnn_teach.explorers.frame.kernel import RUNS_KEPT
from tools import classroom, platforms
from tools.classroom import PATIENCE, TOKEN, Panel, drag
from tools.platforms import ROOT

pytestmark = pytest.mark.platforms
LECTURES = sorted(path.name for path in ROOT.glob("notebooks/lectures/*.ipynb"))
WORKS = "Your set-up works: the maths"


def follows_its_slider(panel):
    before = panel.settle()
    for slider in panel.root.locator(".bnn-control:not([hidden]) > :has([type=range])").all():
        share = slider.locator("input").evaluate("input => input.value / input.max")
        with panel.new_frame():
            drag(slider, 0.25 if share > 0.5 else 0.75, steps=1)
        if panel.settle() != before or panel.error.is_visible():
            return panel.error.is_hidden()
    return not panel.root.locator("[type=range]:visible").count()


@pytest.mark.parametrize("name", ["windows", "lowest", "native"])
def test_lab_runs_notebook_00(machine, browser, name):
    pc = machine(name)
    command = [*pc.python, "-m", "bnn_teach", "lab", pc.folder / "course"]
    with (
        classroom.serve(pc.folder, command, pc.variables) as lab,
        lab.open(browser, f"lectures/{LECTURES[0]}") as notebook,
    ):
        notebook.run_all()
        assert notebook.complaints() == []
        notebook.cell(4).get_by_text(WORKS).wait_for()
        assert follows_its_slider(notebook.explorer(notebook.explorer_cells()[0]))


@contextmanager
def alone_in_notebook(pc, browser, path, *flags):
    """Open a notebook with no other file beside it."""
    (pc.folder / "course").mkdir()
    shutil.copy(path, pc.folder / "course")
    command = [*pc.python, "-m", "notebook", f"--notebook-dir={pc.folder / 'course'}", *flags]
    with (
        classroom.serve(pc.folder, command, pc.variables) as server,
        browser.new_context(viewport=classroom.PROJECTOR) as context,
    ):
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        page.goto(f"{server.url}/notebooks/{path.name}?token={TOKEN}")
        yield page


def test_notebook_7_runs_notebook_00(machine, browser):
    path = ROOT / "notebooks" / "lectures" / LECTURES[0]
    with alone_in_notebook(machine("newest"), browser, path, "--expose-app-in-browser") as page:
        notebook = classroom.Notebook(page)
        notebook.wait_for_kernel()
        notebook.run_all()
        assert notebook.complaints() == []
        notebook.cell(4).get_by_text(WORKS).wait_for()
        assert follows_its_slider(notebook.explorer(notebook.explorer_cells()[0]))


def run_in_notebook_6(page):
    """Run every cell, going on after an error, and return the outputs."""
    page.wait_for_function("window.Jupyter?.notebook?.kernel?.info_reply?.status === 'ok'")
    page.wait_for_function("Jupyter.WidgetManager?._managers.length > 0")
    page.evaluate("Jupyter.notebook.get_cells().forEach(cell => cell.execute(false))")
    page.wait_for_function("!document.querySelector('.cell.running')", polling=200)
    return page.evaluate("Jupyter.notebook.toJSON().cells.flatMap(cell => cell.outputs ?? [])")


@pytest.mark.parametrize("name", [LECTURES[0], LECTURES[6]])
def test_explorers_follow_their_sliders_on_colabs_packages(machine, browser, name):
    with alone_in_notebook(machine("colab"), browser, ROOT / "notebooks/lectures" / name) as page:
        outputs = run_in_notebook_6(page)
        assert [o for o in outputs if "ename" in o or o.get("name") == "stderr"] == []
        if name == LECTURES[0]:
            page.get_by_text(WORKS).wait_for()
        shown = sum(o.get("data", {}).get("text/plain", "")[:9] == "Explorer(" for o in outputs)
        assert shown
        for index in range(shown):
            assert follows_its_slider(Panel(page.locator(".bnn-explorer").nth(index)))


def test_notebook_6_takes_a_closed_explorer_off_the_page(machine, browser, tmp_path):
    small = "Explorer(lambda a: a, lambda ax, a: ax.plot([0, a]), [Slider('a', 'a', 0, 1, 0)])"
    sources = ["from bnn_teach.explorers import Explorer, Slider", small, small]
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "two.ipynb")
    with alone_in_notebook(machine("colab"), browser, tmp_path / "two.ipynb") as page:
        run_in_notebook_6(page)
        first, second = (page.locator(".cell").nth(n).locator(".bnn-explorer") for n in (1, 2))
        for _ in range(RUNS_KEPT - 1):
            first.wait_for()
            page.evaluate("Jupyter.notebook.get_cell(2).execute()")
            page.wait_for_function("!document.querySelector('.cell.running')", polling=50)
        first.wait_for(state="detached")
        assert follows_its_slider(Panel(second))
        page.evaluate("Jupyter.notebook.get_cell(1).execute()")
        assert follows_its_slider(Panel(first))


def test_homework_is_checked_on_colabs_packages(machine, browser):
    path = ROOT / "notebooks" / "homework" / "hw1_posterior.ipynb"
    with alone_in_notebook(machine("colab"), browser, path) as page:
        outputs = run_in_notebook_6(page)
    assert {o["ename"] for o in outputs if "ename" in o} <= {"NotImplementedError", "CheckFailed"}
    assert "Score: 0/" in outputs[-1]["text"]


def test_an_explorer_follows_the_mouse_in_firefox(tmp_path):
    from selenium import webdriver
    from selenium.webdriver.support.wait import WebDriverWait

    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
    options.add_argument("--headless")
    service = webdriver.FirefoxService(str(platforms.HOME / "programs" / "bin" / "geckodriver"))
    with classroom.lab(tmp_path) as lab, webdriver.Firefox(options, service) as firefox:

        def until(script):
            return WebDriverWait(firefox, PATIENCE).until(lambda f: f.execute_script(script))

        lab.write("one.ipynb", ["import bnn_teach as bt\nbt.explorers.line_posterior()"])
        firefox.set_window_size(1400, 1100)
        firefox.get(f"{lab.url}/lab/tree/one.ipynb?token={TOKEN}")
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        until(
            f"return {kernel}?.status === 'idle' && !document.querySelector('#jupyterlab-splash')"
        )
        firefox.execute_script("window.jupyterapp.commands.execute('notebook:run-all-cells')")
        pixels = """const image = document.querySelector('.bnn-picture');
            if (!image?.complete || image.naturalWidth < 1000) return null;
            const canvas = document.createElement('canvas');
            canvas.getContext('2d').drawImage(image, 0, 0, 300, 150);
            return canvas.toDataURL() !== window.last && (window.last = canvas.toDataURL())"""
        seen = [until(pixels)]
        for handle in (".bnn-explorer [type=range]", ".bnn-marker"):
            element = firefox.find_element("css selector", handle)
            webdriver.ActionChains(firefox).drag_and_drop_by_offset(element, 30, -20).perform()
            seen.append(until(pixels))
        assert len(set(seen)) == 3
        assert not firefox.find_element("css selector", ".bnn-error").is_displayed()


def test_the_workflow_passes_actionlint():
    platforms.run(platforms.HOME / "programs/bin/actionlint", *ROOT.glob(".github/workflows/*.yml"))
