"""One notebook of awkward but ordinary Markdown, shown by JupyterLab and by the book."""

import base64
import io
import re
import time
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output, new_raw_cell
from PIL import Image

pytest.importorskip("playwright", reason="no browser: Playwright is not installed")
from bnn_teach._classroom.export import export
from tools.classroom import PATIENCE

pytestmark = pytest.mark.long
# What a reader gets: the elements and their text, each formula's MathML, and each picture's width.
SHAPE = """part => {
  const maths = (n) => n.nodeType === 3 ? n.data
    : /^(mrow|mstyle|mpadded)$/.test(n.localName) ? [...n.childNodes].map(maths).join('')
    : `${n.localName}:${n.getAttribute('mathvariant') ?? ''}`
      + `{${[...n.childNodes].map(maths).join('')}}`;
  const shape = (n) => {
    if (n.nodeType !== 1) return n.nodeType === 3 ? n.data : '';
    if (n.matches('.jp-InternalAnchorLink')) return '';
    if (n.matches('mjx-container')) {
      return `[${n.hasAttribute('display') ? 'displayed ' : ''}${maths(n.querySelector('math'))}]`;
    }
    const inside = [...n.childNodes].map(shape).join(''), href = n.getAttribute('href');
    if (n.matches('span')) return inside;
    const name = n.localName.replace('del', 's'), about = [
      /^h\\d/.test(name) && (n.dataset.jupyterId ?? n.id).replace(/-$/, ''),
      href && decodeURI(href), n.naturalWidth, n.alt, n.title, n.start > 1 && n.start, n.checked,
      n.getAttribute('width'), n.align || n.style.textAlign, n.color || n.style.color,
    ];
    return `<${[name, ...about].filter(Boolean).join(' ')}>${inside}</>`;
  };
  return [...part.childNodes].map(shape).join('').replace(/\\s+/g, ' ')
    .replace(/ ?(<.*?>) ?/g, '$1').trim();
}"""
OUTPUTS = [
    {"text/markdown": "### Made by code\n| a | b |\n|-|-|\n| $p(w|y)$ | $\\N$ |\n"},
    {"text/latex": r"$\displaystyle a_1 < b^*$ and \begin{align} c &= d \end{align}"},
    {"text/html": "<table><tr><td>$x_1$</td></tr></table><b onclick='window.ran = 1'>b</b>"},
]
RAW = "<script>window.ran = 1</script> **raw** $x$"


def write_awkward(folder):
    Image.new("RGB", (30, 20), "orange").save(picture := io.BytesIO(), "PNG")
    (folder / "a file.png").write_bytes(picture.getvalue())
    attached = {"image/png": base64.b64encode(picture.getvalue()).decode()}
    attachments = dict.fromkeys(["pic.png", "my%20pic.png", "your pic.png"], attached)
    texts = Path(__file__).with_name("awkward.md").read_text(encoding="utf-8").split("\n+++\n")
    cells = [new_markdown_cell(text.strip(), attachments=attachments) for text in texts]
    cells += [new_code_cell(outputs=[new_output("display_data", data)]) for data in OUTPUTS]
    notebook = new_notebook(cells=[*cells, new_raw_cell(RAW)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "awkward.ipynb")
    return cells


def comparable(shape):
    """Without what MathJax 3 and 4 spell differently, or the id of a heading that holds maths.

    JupyterLab makes that id from the formula's source or from its glyphs, whichever is there.
    """
    shape = shape.replace("mo:{\u2061}", "").replace("}mtext:{", "").replace("∥", "‖")
    return re.sub(r"<h2 \S*-prior>", "<h2>", shape)


def test_the_book_shows_what_jupyterlab_shows(browser, lab, tmp_path):
    cells = write_awkward(lab.folder)
    book = export(tmp_path, [lab.folder / "awkward.ipynb"]).with_name("awkward.html")
    with lab.open(browser, "awkward.ipynb") as notebook:
        page = notebook.page.context.new_page()
        page.goto(book.as_uri())
        page.locator("body[data-typeset]").wait_for()
        ours = [part.evaluate(SHAPE) for part in page.locator(".markdown, .output").all()]
        assert page.inner_text(".raw").strip() == RAW
        assert page.evaluate("window.ran") is None
        assert page.locator("[href^=javascript], [onload], [onclick], iframe").count() == 0
        page.close()
        assert len(ours) == len(cells)
        for number, shape in enumerate(ours):
            part = notebook.cell(number).locator(".jp-RenderedHTMLCommon, .jp-RenderedLatex")
            deadline = time.monotonic() + PATIENCE  # its maths and pictures come when they come
            while (theirs := comparable(part.evaluate(SHAPE))) != comparable(shape):
                if time.monotonic() > deadline:
                    break
                time.sleep(0.1)
            assert comparable(shape) == theirs != ""
