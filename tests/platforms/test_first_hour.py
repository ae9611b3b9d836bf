"""A student's first hour, to the letter: the README's command, notebook 00, and again next day."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from functools import partial

import nbformat
import pytest

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from tools import classroom
from tools.classroom import PATIENCE, Panel, drag
from tools.platforms import ROOT

pytestmark = pytest.mark.platforms


@contextmanager
def typed(command, folder):
    """Run a command with no terminal, as nohup would. Yield the address that it opens."""
    opened, opener = folder.parent / "opened", folder.parent / "browser"
    opened.unlink(missing_ok=True)
    opener.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n', encoding="utf-8")
    opener.chmod(0o755)
    variables = classroom.own_settings(folder.parent) | {"BROWSER": str(opener), "PYTHONPATH": ""}
    paths = variables["PATH"].split(os.pathsep)
    variables["PATH"] = os.pathsep.join(p for p in paths if not shutil.which("bnn-teach", path=p))
    (folder.parent / "jupyter_config_dir").mkdir(exist_ok=True)
    (folder.parent / "jupyter_config_dir" / "jupyter_server_config.json").write_text(
        json.dumps({"ServerApp": {"allow_root": True}}), encoding="utf-8"
    )
    log = folder.parent / "log"
    with log.open("wb") as out:
        quiet = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": out}
        shell = subprocess.Popen(
            command, shell=True, cwd=folder, env=variables, start_new_session=True, **quiet
        )
    try:
        deadline = time.monotonic() + 900
        while not (opened.exists() and opened.read_text("utf-8")):
            assert shell.poll() is None and time.monotonic() < deadline, log.read_text("utf-8")
            time.sleep(0.2)
        yield opened.read_text("utf-8").strip()
    finally:
        os.killpg(shell.pid, signal.SIGTERM)
        shell.wait(PATIENCE)


def choose(page, *path):
    page.get_by_role("menuitem", name=path[0], exact=True).click()
    for item in path[1:]:
        page.locator(".lm-Menu-itemLabel").get_by_text(item, exact=True).click()


def scroll_to(page, target):
    page.locator(".jp-Notebook").hover()
    page.mouse.wheel(0, -100_000)
    deadline = time.monotonic() + PATIENCE
    while not target.is_visible():
        assert time.monotonic() < deadline
        time.sleep(0.3)
        page.mouse.wheel(0, 300)
    target.scroll_into_view_if_needed()


def listen(log, socket):
    socket.on("framereceived", lambda frame: log.append(frame))


VERDICT = """
ours, wrong = (each.predict(times).epistemic_sd.mean() for each in fits.values())
print("Far wider:", wrong > 5 * ours)
"""


def a_replaced_formula_changes_the_fit(page, course):
    """Lecture 06 as far as its replaced layer, on a package that is installed and not editable."""
    lecture = nbformat.read(next(course.glob("lectures/06_*.ipynb")), 4)
    code = [cell for cell in lecture.cells if cell.cell_type == "code"]
    last = next(i for i, cell in enumerate(code) if "bt.using(" in cell.source)
    lecture.cells = [*code[: last + 2], nbformat.v4.new_code_cell(VERDICT)]
    nbformat.write(lecture, course / "six.ipynb")
    page.goto(page.url.partition("/lab")[0] + "/lab/tree/six.ipynb?reset")
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
    page.locator("#jupyterlab-splash").wait_for(state="detached")
    choose(page, "Run", "Run All Cells")
    verdict = page.locator(".jp-OutputArea-output", has_text="Far wider:")
    scroll_to(page, verdict)
    assert "True" in verdict.inner_text()


def test_the_first_hour(browser, tmp_path):
    folder = tmp_path / "Zoë's course"
    litter = shutil.ignore_patterns(".*", "__pycache__", "bnn-course")
    shutil.copytree(ROOT, folder, ignore=litter)
    install = re.search(r"```bash\n(.*)\n```", (ROOT / "README.md").read_text("utf-8"))[1]
    lecture = (ROOT / "notebooks/lectures/00_getting_started.ipynb").read_text("utf-8")
    check = re.search(r"bnn-teach check homework/\S+\.ipynb", lecture)[0]
    assert "Your set-up works:" not in lecture
    for day, command in enumerate([install, install.rpartition("&&")[2]]):
        with (
            typed(command, folder) as address,
            browser.new_context(viewport=classroom.PROJECTOR) as context,
        ):
            context.set_default_timeout(1000 * PATIENCE)
            page, screen = context.new_page(), []
            page.on("websocket", partial(listen, screen))
            page.goto(address)
            page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
            page.locator("#jupyterlab-splash").wait_for(state="detached")
            if day:
                page.get_by_role("tab", name="00_getting_started").click()
            choose(page, "Run", "Run All Cells")
            scroll_to(page, page.get_by_text("bt.check_setup()"))
            page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
            page.get_by_text("Your set-up works: the maths").wait_for()
            explorer = page.locator(".bnn-explorer", has_text="Learning rate")
            scroll_to(page, explorer)
            panel = Panel(explorer)
            before = panel.settle()
            with panel.new_frame():
                drag(panel.control("Learning rate"), 0.9)
            assert panel.settle() != before
            choose(page, "File", "Save Notebook")
            choose(page, "File", "New", "Terminal")
            page.locator(".jp-Terminal:visible").click()
            page.wait_for_timeout(2000)
            page.keyboard.type(f"{check}; echo ended=$?\n")
            deadline = time.monotonic() + PATIENCE
            while not re.search(r"ended=\d", text := "".join(f for f in screen if type(f) is str)):
                assert time.monotonic() < deadline, text
                page.wait_for_timeout(300)
            assert "Score: 0/" in text
            if day:
                a_replaced_formula_changes_the_fit(page, folder / "bnn-course")
