import re
import shutil
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.sign import NotebookNotary
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output, new_raw_cell

from bnn_teach._classroom import cli, own_course
from bnn_teach._classroom.export import export, notebooks
from bnn_teach._classroom.markdown import to_html
from bnn_teach._files import shipped_notebooks
from bnn_teach.explorers import Explorer

WIDGET = "application/vnd.jupyter.widget-view+json"
PROSE = r"""# 01 · Fish & \<chips> for €5

[Next](02_caf%C3%A9%20au%20lait.ipynb#Caf%C3%A9-1), [homework](../homework/hw1.ipynb) and
[a site](https://example.org/a.ipynb).

<details>
<summary><b>Answer</b></summary>

It is **bold**, and $a_1 + b_1 \lt 2$.

</details>
"""


def dead_links(book):
    pages = {p.name: BeautifulSoup(p.read_bytes(), "html.parser") for p in book.glob("*.html")}
    places = {name: {"", *(tag["id"] for tag in page(id=True))} for name, page in pages.items()}
    links = [(name, urlsplit(a["href"])) for name in pages for a in pages[name]("a", href=True)]
    return [
        (name, to.geturl())
        for name, to in links
        if not to.scheme and unquote(to.fragment) not in places.get(unquote(to.path) or name, ())
    ]


@pytest.fixture
def small_course(tmp_path, monkeypatch):
    """Two lectures, the first saved from a live session."""
    live = {WIDGET: {"model_id": "abc123"}, "text/plain": 'Explorer(Width "a": 1)'}
    outputs = [
        new_output("display_data", live | {"image/png": "AAAA"}),
        new_output("display_data", live | {"text/plain": "a progress bar"}),
        new_output("stream", text="<script>alert(1)</script>"),
    ]
    first = new_notebook(cells=[new_markdown_cell(PROSE), new_code_cell("x", outputs=outputs)])
    first.metadata.widgets = {"application/vnd.jupyter.widget-state+json": {"state": {}}}
    lectures = tmp_path / "source" / "lectures"
    lectures.mkdir(parents=True)
    nbformat.write(first, lectures / "01_fish.ipynb")
    second = new_notebook(cells=[new_markdown_cell("## Café 1")])
    nbformat.write(second, lectures / "02_café au lait.ipynb")
    for module in ("export", "own_course"):
        where = f"bnn_teach._classroom.{module}.shipped_notebooks"
        monkeypatch.setattr(where, lambda: lectures.parent)
    return tmp_path / "mes polycopiés"


@pytest.fixture
def page(small_course):
    return export(small_course).with_name("01_fish.html").read_text(encoding="utf-8")


@pytest.mark.long
def test_every_lecture_gets_a_page_with_all_its_pictures_and_no_dead_link(tmp_path, caplog):
    assert cli.main(["export", "--out", str(tmp_path)]) == 0
    index = (tmp_path / "index.html").read_text(encoding="utf-8")
    for lecture in (shipped_notebooks() / "lectures").glob("*.ipynb"):
        assert f'href="{lecture.stem}.html"' in index
        page = (tmp_path / f"{lecture.stem}.html").read_text(encoding="utf-8")
        outputs = [o for cell in nbformat.read(lecture, 4).cells for o in cell.get("outputs", [])]
        pictures = sum("image/png" in output.get("data", {}) for output in outputs)
        assert page.count('src="data:image/png') == pictures > 0
        loaded = re.findall(r'<(?:script|link|img)[^>]* (?:src|href)="(?!data:)([^"]*)"', page)
        assert loaded and all((tmp_path / name).is_file() for name in loaded)
        assert len(page.encode()) < 1_500_000
    assert dead_links(tmp_path) == [] and caplog.messages == []


def test_the_notebooks_of_a_book_can_be_listed_without_making_it():
    lectures = sorted((shipped_notebooks() / "lectures").glob("*.ipynb"))
    assert notebooks() == lectures + sorted((shipped_notebooks() / "appendix").glob("*.ipynb"))
    assert notebooks([lectures[1], lectures[0], lectures[1]]) == [lectures[1], lectures[0]]


def test_an_explorer_is_its_still_and_no_widget_is_left(page):
    assert re.search(r"<img alt=.Explorer\(Width [^>]*base64,AAAA", page)
    assert "abc123" not in page
    assert "Moving its controls needs the notebook" in page
    assert "a progress bar" not in page


def test_a_folded_answer_keeps_its_markdown_and_maths(page):
    folded = page[page.index("<details>") : page.index("</details>")]
    assert "<strong>bold</strong>" in folded
    assert r"$a_1 + b_1 \lt 2$" in folded


def test_no_link_is_dead(small_course, page):
    assert dead_links(small_course) == []
    assert 'href="02_caf%C3%A9%20au%20lait.html#Caf%C3%A9-1"' in page
    assert "hw1.ipynb" not in page
    assert "homework" in page
    assert 'href="https://example.org/a.ipynb"' in page


def test_text_stays_text(small_course, page):
    assert "<script>alert" not in page
    index = (small_course / "index.html").read_text(encoding="utf-8")
    assert "Fish &amp; &lt;chips&gt; for €5" in index


def test_it_replaces_its_own_pages_and_no_others(small_course):
    index = export(small_course)
    assert export(small_course) == index
    index.write_text("my home page", encoding="utf-8")
    with pytest.raises(FileExistsError, match="another folder"):
        export(small_course)
    assert index.read_text(encoding="utf-8") == "my home page"
    with pytest.raises(NotADirectoryError, match="is a file"):
        export(index)


def own(folder, name, *cells):
    folder.mkdir(parents=True, exist_ok=True)
    nbformat.write(new_notebook(cells=list(cells)), folder / name)
    return folder / name


def test_ones_own_notebooks_in_the_order_given(tmp_path):
    prose = "```\n# a comment\n```\n# My title\n## Part\n## Part\n![](plot.png)"
    first = own(tmp_path / "mine", "z.ipynb", new_markdown_cell(prose))
    (tmp_path / "mine/plot.png").write_bytes(b"pixels")
    own(tmp_path / "course/lectures", "a.ipynb")
    own(tmp_path / "course/homework", "my answers.ipynb")
    sources = [str(first), str(tmp_path / "course")]
    assert cli.main(["export", *sources, "--out", str(tmp_path / "out"), "--title", "A <b>"]) == 0
    index = (tmp_path / "out/index.html").read_text(encoding="utf-8")
    assert re.findall(r'<a href="([^"]*)', index) == [
        "z.html",
        "z.html#Part",
        "z.html#Part-",
        "a.html",
    ]
    assert "My title" in index and "<h1>A &lt;b&gt;</h1>" in index
    page = (tmp_path / "out/z.html").read_text(encoding="utf-8")
    assert 'href="a.html" rel="next"' in page and "base64,cGl4ZWxz" in page


@pytest.mark.parametrize(
    ("names", "content", "message"),
    [
        (["index.ipynb"], None, "Rename one"),
        (["a/x.ipynb", "b/a/X.ipynb"], None, "Rename one"),
        (["x.ipynb"], "{", "x.ipynb"),
        (["x.ipynb"], '{"nbformat": 4, "nbformat_minor": 4, "cells": [{}]}', "x.ipynb"),
    ],
)
def test_a_bad_source_is_refused_before_anything_is_written(tmp_path, names, content, message):
    paths = [own((tmp_path / name).parent, (tmp_path / name).name) for name in names]
    if content:
        paths[0].write_text(content, encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        export(tmp_path / "out", paths)
    assert not (tmp_path / "out").exists()


def test_a_missing_file_an_empty_folder_and_misspelt_metadata_are_named(tmp_path):
    with pytest.raises(ValueError, match="no notebook"):
        export(tmp_path / "out", [tmp_path])
    with pytest.raises(ValueError, match="gone.png, which is missing"):
        export(tmp_path / "out", [own(tmp_path, "y.ipynb", new_markdown_cell("![](gone.png)"))])
    with pytest.raises(ValueError, match="gone.ipynb is not a file"):
        export(tmp_path / "out", [tmp_path / "gone.ipynb"])
    path = own(tmp_path, "x.ipynb", new_code_cell(metadata={"book": {"try": []}}))
    with pytest.raises(ValueError, match='cell 1: .*"tries"'):
        export(tmp_path / "out", [path])


def shown(tmp_path, *cells):
    export(tmp_path / "out", [own(tmp_path, "x.ipynb", *cells)])
    return BeautifulSoup((tmp_path / "out/x.html").read_bytes(), "html.parser").main


@pytest.mark.parametrize(
    ("source", "part"),
    [
        ("a | b\n-|-\n$p(w|y)$ | 1", "<td>$p(w|y)$</td>"),
        ("$a_1 * b$ and $c_1 * d$", "<p>$a_1 * b$ and $c_1 * d$</p>"),
        ("`$a` *b* `$c`", "<em>b</em>"),
        ("$5 *a*\n\n$6", "<em>a</em>"),
        (r"\\(a<b\\) costs \$5", r"\(a&lt;b\) costs \$5"),
        ("@@0@@ and $x$", "@@0@@ and $x$"),
        ("```python\nr'\\begin{a}b\\end{a}'\n```", r"\begin{a}b\end{a}"),
        ("cd <path> and go on", "and go on"),
    ],
)
def test_the_markdown_parser_does_not_see_the_maths(source, part):
    assert part in to_html(source)


@pytest.mark.parametrize("picture", ["![](attachment:{})", '<img src="attachment:{}">'])
def test_an_attachment_is_shown_or_named(tmp_path, picture):
    attached = {"my pic.png": {"image/png": "AAAA"}}
    cell = new_markdown_cell(picture.format("my%20pic.png"), attachments=attached)
    assert shown(tmp_path, cell).img["src"] == "data:image/png;base64,AAAA"
    with pytest.raises(ValueError, match="x.ipynb, cell 2 shows the attachment my pic.png, which"):
        shown(tmp_path, cell, new_markdown_cell(cell.source))


def test_a_link_to_no_heading_is_named_and_leads_nowhere_false(tmp_path, caplog):
    links = "## Here?\n[a](#Here?) [b](#here) [c](x.ipynb#Gone) [d](attachment:notes.pdf)"
    page = shown(tmp_path, new_markdown_cell(links))
    assert [a.get("href") for a in page.select(".cell a")] == ["#Here?", None, "x.html", None]
    assert dead_links(tmp_path / "out") == []
    assert "#here names no heading" in caplog.text and "x.ipynb#Gone names no" in caplog.text


def test_a_script_runs_only_in_an_output_that_jupyter_trusts(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    script = "<script>go()</script><b onclick='go()'>b</b><a href='javascript:go()'>a</a>"
    forms = {"text/html": "<script>draw()</script>", "application/javascript": "draw()"}
    forms |= dict.fromkeys(["text/markdown", "text/latex", "text/plain"], script)
    forms["image/svg+xml"] = f"<svg>{script}</svg>"
    outputs = [new_output("display_data", {form: text}) for form, text in forms.items()]
    cells = new_markdown_cell(script), new_raw_cell(script), new_code_cell(script, outputs=outputs)
    active = "script, [onclick], [href^=javascript]"
    assert shown(tmp_path, *cells).select(active) == []
    assert "cell 3: part of an output is left out" in caplog.text
    notary = NotebookNotary()
    with closing(notary.store):
        notary.sign(nbformat.read(tmp_path / "x.ipynb", 4))
    assert ["draw()" in tag.text for tag in shown(tmp_path, *cells).select(active)] == [True, True]


def test_what_is_collapsed_or_overwritten_is_not_on_show(tmp_path):
    printed = new_output("stream", text="10%\r100%\r\n\x1b[31mred\x1b[0m")
    hidden = {"jupyter": {"source_hidden": True, "outputs_hidden": True}}
    page = shown(tmp_path, new_code_cell("secret", outputs=[printed], metadata=hidden))
    assert "secret" not in page.text
    assert page.select_one(".cell details pre").text == "100%\nred"


def test_a_live_book_names_the_cell_that_fails_and_leaves_the_notebook_alone(tmp_path):
    path = own(tmp_path, "x.ipynb", new_markdown_cell("# X"), new_code_cell("1 / 0"))
    before = path.read_bytes()
    with pytest.raises(ValueError, match="x.ipynb, cell 2: ZeroDivisionError"):
        export(tmp_path / "out", [path], live=True)
    assert path.read_bytes() == before


TRAINS = """
from bnn_teach.explorers import Explorer

def train():
    yield from range(3)

Explorer(train, lambda ax, step: f"step {step}", [])
"""


def test_a_picture_that_was_saved_in_training_is_finished_for_the_book(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    monkeypatch.setattr("bnn_teach.explorers.frame.scene.Scene.finished", False)
    early = Explorer(lambda: 1, lambda ax, result: None, [])._still() | {"image/png": "AAAA"}
    cell = new_code_cell(TRAINS, outputs=[new_output("display_data", early)])
    path = own(tmp_path, "x.ipynb", cell)
    with pytest.raises(ValueError, match="saved while an explorer trained"):
        export(tmp_path / "out", [path])
    notary = NotebookNotary()
    with closing(notary.store):
        notary.sign(nbformat.read(path, 4))
    page = export(tmp_path / "out", [path]).with_name("x.html")
    assert "base64,AAAA" not in page.read_text("utf-8")


def test_a_book_has_a_courses_subfolders_and_appendices_and_links_to_them(tmp_path):
    links = "[a](../../appendix/a.ipynb) [b](intro.ipynb) [c](../week1/intro.ipynb)"
    own(tmp_path / "c/appendix", "a.ipynb")
    own(tmp_path / "c/lectures/week1", "intro.ipynb")
    own(tmp_path / "c/lectures/week2", "intro.ipynb", new_markdown_cell(links))
    index = export(tmp_path / "out", [tmp_path / "c"])
    pages = ["week1-intro.html", "week2-intro.html", "a.html"]
    assert re.findall(r'<a href="([^"]*)', index.read_text("utf-8")) == pages
    page = BeautifulSoup(index.with_name(pages[1]).read_bytes(), "html.parser")
    assert [a["href"] for a in page.select(".cell a")] == pages[::-1]


@pytest.mark.parametrize("place", ["hw.ipynb", "lectures/hw.ipynb", "homework/hw.ipynb"])
def test_no_route_lets_a_master_out(tmp_path, capsys, place):
    source = own(tmp_path / "c/lectures", "a.ipynb").parents[1]
    (source / "homework").mkdir()
    shutil.copy(shipped_notebooks() / "solutions/hw1_posterior.ipynb", source / place)
    out = ["--out", tmp_path / "out"]
    for words in [
        ["export", source, *out],
        ["export", source / place, *out, "--live"],
        ["zip", source],
        ["init", tmp_path / "out", "--from", source],
    ]:
        assert cli.main(list(map(str, words))) == 2 and "a master" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("inside", ["book", "."])
def test_a_renamed_lecture_leaves_no_page_and_a_book_is_no_part_of_its_course(tmp_path, inside):
    path, book = own(tmp_path / "lectures", "old.ipynb"), tmp_path / inside
    export(book, [tmp_path])
    (book / "mine.html").write_text("mine", "utf-8")
    path.rename(path.with_stem("new"))
    export(book, [tmp_path])
    assert {page.name for page in book.glob("*.html")} == {"index.html", "new.html", "mine.html"}
    assert {Path(name).name for name in own_course.read(tmp_path)} == {"new.ipynb", "mine.html"}


def test_a_deep_list_is_whole_and_a_deeper_cell_is_named(tmp_path):
    def nested(depth):
        return "".join(f"{'  ' * n}- item\n" for n in range(depth)) + "\nThe end."

    page = shown(tmp_path, new_markdown_cell(nested(30)))
    assert len(page("li")) == 30 and "The end." in page.text
    for source in (nested(400), "<div>" * 1000, "> " * 5000 + "a"):
        with pytest.raises(ValueError, match="x.ipynb, cell 1 has lists or tags over"):
            shown(tmp_path, new_markdown_cell(source))
