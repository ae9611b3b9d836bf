"""Copies are listed, and honest likeness is not."""

import json
import random
import textwrap
from pathlib import Path

from bs4 import BeautifulSoup

from bnn_teach._classroom.grading.course.submissions import Student
from bnn_teach._classroom.grading.master import CODE_STUB, TEXT_STUB, read_master
from bnn_teach._classroom.grading.matching import Template
from bnn_teach._classroom.grading.similar import similar_pairs

CLASS = json.loads(Path(__file__).with_name("class_of_100.json").read_bytes())
PLANTED = {frozenset(copy["pair"]) for copy in CLASS["copies"]}
TEMPLATE = Template(
    read_master(Path(__file__).parents[3] / "notebooks/solutions/hw2_vi_linear.ipynb")
)
STUBS = {cell.grade_id: stub for cell, stub in zip(TEMPLATE.cells, TEMPLATE.released, strict=True)}
ESSAY = (
    "A function has to give one value, so somebody had to choose between the two numbers whose "
    "square is four. The positive one was chosen because lengths cannot be negative."
)


def listed(students):
    def typed(name, text):
        stub, body = (textwrap.indent(each, "    ") for each in (CODE_STUB, text))
        return text if STUBS[name] == TEXT_STUB else STUBS[name].replace(stub, body)

    answers = {
        Student(who): {n: typed(n, t) for n, t in texts.items() if t not in (CODE_STUB, TEXT_STUB)}
        for who, texts in students.items()
    }
    return {frozenset((a.name, b.name)) for a, b, _ in similar_pairs(answers, TEMPLATE)}


def test_five_planted_copies_are_listed_and_at_most_two_innocent_pairs():
    found = listed(CLASS["students"])
    assert len(PLANTED) == 5 and found >= PLANTED and len(found - PLANTED) <= 2


def test_what_most_of_the_class_wrote_alike_is_left_out():
    first = CLASS["students"]["s001"]
    most = {f"same{n}": first for n in range(30)}
    assert listed(most | dict(list(CLASS["students"].items())[1:20])) == set()


def test_answers_made_of_the_same_stock_sentences_are_not_copies():
    rng, texts = random.Random(0), [each["why_narrow"] for each in CLASS["students"].values()]
    stock = [text for text in texts if len(text.split()) > 14][:20]
    students = {f"s{n}": {"why_narrow": " ".join(rng.sample(stock, 4))} for n in range(60)}
    assert listed(students | {"copy": students["s7"]}) == {frozenset(("s7", "copy"))}


def test_the_summary_shows_a_pair_side_by_side_and_no_mark_changes(kit, tmp_path, no_kernels):
    master, copy = kit.released(kit.with_an_essay(0), tmp_path)
    essays = {"ada": ESSAY, "bob": f"<b>{ESSAY}".replace("somebody", "we"), "cy": "No idea."}
    for name, essay in essays.items():
        copy(**kit.right, essay=essay).save(tmp_path / "in" / f"{name}.ipynb")
    result = kit.grade(tmp_path, master=master)
    assert {(row["score"], row["status"]) for row in result.rows.values()} == {("10", "ok")}
    page = BeautifulSoup((tmp_path / "out/summary.html").read_bytes(), "html.parser")
    (pair,) = page.select(".similar")
    assert [pre.text for pre in pair.select(".pair pre")] == [essays["ada"], essays["bob"]]
    assert "1 pair of similar work" in result.out
    assert "bob" not in (tmp_path / "out/feedback/ada.html").read_text(encoding="utf-8")
