"""A lecturer follows docs/own-course.md to the letter, through an update, to a book."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import numpy as np
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from tools import classroom

pytestmark = pytest.mark.classroom
MANUAL = (Path(__file__).parents[2] / "docs" / "own-course.md").read_text(encoding="utf-8")
COMMANDS = "".join(re.findall(r"(?s)```text\n(.*?)```", MANUAL)).splitlines()
(CELL,) = re.findall(r"(?s)```py\n(.*?)\n```", MANUAL)
KEPT = ("00", "02", "03", "04", "05", "06", "08", "hw1", "hw4")
SIX, FOUR = "lectures/06_bayesian_neural_networks.ipynb", "lectures/04_variational_inference.ipynb"
OURS, HOMEWORK = "lectures/20_forecasting.ipynb", "homework/hw1_posterior.ipynb"


def words(command):
    program, *rest = shlex.split(command)
    assert program == "bnn-teach"
    return [sys.executable, "-m", "bnn_teach", *rest]


def run(command, folder):
    done = subprocess.run(words(command), cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def listed(printed):
    found = re.findall(r"(?m)^  (\S+), cells? ([\d, ]+): (.*)", printed)
    return [(name, [int(n) - 1 for n in cells.split(",")], what) for name, cells, what in found]


def edit(path, change):
    notebook = nbformat.read(path, 4)
    change(notebook.cells)
    nbformat.write(notebook, path)


def notebooks(folder):
    found = (path.relative_to(folder).as_posix() for path in folder.glob("[!.]*/*.ipynb"))
    return {name: (folder / name).read_bytes() for name in found}


def test_an_afternoon_a_term_and_a_book(tmp_path, browser):
    copy, edit_own, try_it, pack, first_day, later_day, make_book = COMMANDS
    office, home = tmp_path / "office", tmp_path / "Zoë's downloads"
    own, mine = office / "stats301", home / "bnn-course"
    office.mkdir(), home.mkdir()

    run(copy, office)
    with chdir(office), classroom.serve(tmp_path, words(edit_own)) as lab:
        for name in notebooks(own):
            if not Path(name).name.startswith(KEPT):
                lab.request(f"contents/{name}", "DELETE")
        rain = np.linspace(300, 900, 40)
        rows = "".join(f"{mm:.0f};{6 + 2 * np.sin(mm / 120):.1f}\n" for mm in rain)
        (own / "lectures/data/harvest.csv").write_text("rain (mm);yield (t/ha)\n" + rows)
        edit(own / SIX, lambda cells: cells.append(new_code_cell(CELL)))
        with lab.open(browser, SIX) as notebook:
            notebook.run_all()
            assert notebook.complaints() == []
            notebook.explorer(notebook.explorer_cells()[-1]).rest()
            label = notebook.evaluate("Out[max(Out)].figure.axes[0].get_ylabel()")
            assert label == "'yield (t/ha)'"
            notebook.save()
    edit(own / FOUR, lambda cells: cells.append(new_markdown_cell("Bring a pencil.")))
    ours = (
        "# 20 · Forecasting\n\nSee [04](04_variational_inference.ipynb#04-·-Variational-inference)."
    )
    nbformat.write(new_notebook(cells=[new_markdown_cell(ours)]), own / OURS)
    chosen = set(notebooks(own))
    assert len(chosen) == len(KEPT) + 1

    missing = listed(run(try_it, office))
    dead = {f"the link to ../appendix/{name}.ipynb" for name in ("proofs", "estimators")}
    assert {"lecture 07", "hw2", *dead} <= {m[2] for m in missing}
    for name, numbers, what in missing:
        if not what.startswith("the link"):  # Those are left for the book to deal with.

            def reword(cells, numbers=numbers):
                for cell in (cells[number] for number in numbers):
                    cell.source = re.sub(r"(?i)(lectures?|homework|hw)\s*\d+", "Part", cell.source)

            edit(own / name, reword)
    assert {m[2] for m in listed(run(try_it, office))} == dead

    def hand_out_and_start(command):
        run(pack, office)
        shutil.copy(office / "stats301.zip", home)
        with chdir(home), classroom.serve(tmp_path, words(command)) as lab:
            return {entry["path"] for entry in lab.request("contents/lectures")["content"]}

    assert OURS in hand_out_and_start(first_day)
    assert notebooks(mine) == notebooks(own) and set(notebooks(mine)) == chosen
    assert (mine / "lectures/data/harvest.csv").is_file()
    for name in (HOMEWORK, FOUR):
        edit(mine / name, lambda cells: cells.append(new_markdown_cell("My notes")))
    work = {name: (mine / name).read_bytes() for name in (HOMEWORK, FOUR)}

    for name in (FOUR, OURS):
        edit(own / name, lambda cells: cells.append(new_markdown_cell("A correction")))
    next(own.glob("lectures/02_*")).unlink()
    assert "lecture 02" in [m[2] for m in listed(run(try_it, office))]
    hand_out_and_start(later_day)
    beside = {FOUR.replace(".ipynb", ".new.ipynb"): (own / FOUR).read_bytes()}
    assert notebooks(mine) == notebooks(own) | work | beside
    assert json.loads((mine / ".bnn-teach.json").read_bytes())["source"].endswith("stats301.zip")

    missing = {m[2] for m in listed(run(make_book, office))}
    assert missing == {"lecture 02", *dead}
    book = office / "book"
    pages = {p.name: BeautifulSoup(p.read_bytes(), "html.parser") for p in book.glob("*.html")}
    assert len(pages) == len(list(own.glob("lectures/*.ipynb"))) + 1
    links = [
        (name, urlsplit(tag.get("href") or tag["src"]))
        for name, page in pages.items()
        for tag in page.select("[href], [src]")
    ]
    assert len(links) > 100
    for name, link in links:
        if not link.scheme:
            assert (book / (target := unquote(link.path) or name)).is_file(), (name, link)
            if link.fragment:
                assert any(
                    pages[target].find(id=f) for f in (link.fragment, unquote(link.fragment))
                )
