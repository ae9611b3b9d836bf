"""A written answer is rendered, and whatever else is in it stays text."""

import json

import pytest
from bs4 import BeautifulSoup

from bnn_teach._classroom.grading.notebook import Cell, parse_notebook
from bnn_teach._classroom.grading.written import macros, render, standalone


def page(source, **attachments):
    cell = Cell("markdown", source, attachments=attachments)
    return BeautifulSoup(standalone(render(cell)), "html.parser")


def test_markdown_maths_and_both_kinds_of_pasted_picture():
    source = "**So** $a_1 < b_2$, for \\$5 or `$x$`.\n\n$$\\frac{1}{2}$$\n\n"
    source += "![](attachment:my%20plot) ![](data:image/jpeg;base64,BBBB)"
    found = page(source, **{"my plot": {"image/png": ["AA", "AA\n"]}})
    assert (found.strong.text, found.code.text) == ("So", "$x$") and "for $5" in found.text
    assert [formula.text for formula in found("math")] == ["a1<b2", "12"]
    assert [image["src"][-16:] for image in found("img")] == [
        "/png;base64,AAAA",
        "jpeg;base64,BBBB",
    ]


@pytest.mark.parametrize(
    "source",
    [
        "<script>alert(1)</script>",
        '<img src="https://example.org/a.png" onerror="alert(1)">',
        "![a](https://example.org/a.png) [b](javascript:alert(1)) <https://example.org>",
        r"$\text{<script>alert(1)</script>}$ $\text{&lt;script&gt;}$",
        r"$\href{javascript:alert(1)}{a}$ $\style{position:fixed}{a}$",
        '```"><script>$a$\nalert(1)\n```',
        "![](attachment:drawing)",
        r"$\frac{$ $\def\a{\a\a}\a$",
        "> " * 5000 + "deep",
        "a" + "`" * 20_000,
        "- [ ] <input> @@0@@ [a](@@1@@) ![$b$]($c$)",
    ],
)
def test_nothing_of_the_writers_becomes_an_element_or_an_address(source):
    found = page(source, drawing={"image/svg+xml": "<svg onload='alert(1)'/>"})
    assert found.text.strip() and not found(["script", "img", "a", "svg", "input"])
    assert not {"href", "src", "style"} & {name for element in found() for name in element.attrs}


@pytest.mark.parametrize(
    ("source", "text", "rows"),
    [
        (r"$\arg\max_w f$", "argmaxwf", 0),
        (r"$\mathbf x \boldsymbol\mu \mathcal N \mathbb R \mathcal L$", "𝐱𝝁𝒩ℝℒ", 0),
        (r"\begin{eqnarray} a &=& b \\ c &=& d \end{eqnarray}", "a=bc=d", 2),
        (r"\begin{gather} a \\ b \end{gather}", "ab", 2),
        (r"\\( a_1 \\)", "a1", 0),
    ],
)
def test_maths_on_a_page_with_no_script(source, text, rows):
    found = page(source)
    assert (found.math.text, len(found("mtr"))) == (text, rows)


@pytest.mark.parametrize(
    ("source", "text", "formulas"),
    [
        (r"$a \text{ if $b$}$ c", r"a \text{ if $b$} c", 1),
        (r"\\$5 or \\$6", "$5 or $6", 0),
        ("~~~\n$x$\n~~~", "$x$", 0),
        ("|a|b|\n|-|-|\n|$p(w|y)$|", "a b p(w|y)", 1),
        ("# @@0@@ $x$ [see](here)", "@@0@@ x see (here)", 1),
    ],
)
def test_maths_is_found_where_the_writer_saw_it(source, text, formulas):
    found = BeautifulSoup(render(Cell("markdown", source)), "html.parser")
    assert (found.text.split(), len(found.select(".tex"))) == (text.split(), formulas)


@pytest.mark.parametrize("depth", [48, 49, 50, 99, 100])
@pytest.mark.parametrize("sign", ["> ", "- "])
def test_nothing_is_lost_by_deep_nesting(sign, depth):
    text = page(f"{sign * depth}deep\n\nafter").text
    assert "deep" in text and "after" in text


def test_definitions_are_collected_without_their_signs():
    texts = [r"$\def\a{1}$ $x$ `$\def\b{2}$`", r"$$\newcommand{\c}{3}$$", r"\def in prose"]
    assert macros(texts).splitlines() == [r"\def\a{1}", r"\newcommand{\c}{3}"]


def test_a_formula_that_is_not_understood_is_shown_as_it_was_typed():
    found = page(r"$\KL(q \| p) < 1$")
    assert not found.math and found.code.text == r"\KL(q \| p) < 1"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_answers_letters_survive_any_editor(encoding):
    cells = [{"cell_type": "markdown", "source": "naïve – 5 €, í"}]
    saved = json.dumps({"cells": cells}, ensure_ascii=False).encode(encoding)
    assert parse_notebook(saved).cells[0].source == cells[0]["source"]
