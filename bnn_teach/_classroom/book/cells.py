"""A notebook's cells and outputs as HTML, with their pictures inside."""

import base64
import html
import json
import logging
import mimetypes
import re
from typing import Any
from urllib.parse import quote, unquote

from bs4 import BeautifulSoup
from markupsafe import Markup
from nbconvert.filters import ansi2html
from nbformat import NotebookNode

from bnn_teach._classroom.book.chapter import Chapter, book_settings
from bnn_teach._classroom.markdown import DEEPEST, coloured, local_path, sanitised, to_html
from bnn_teach._classroom.stills import VIEW, is_explorer

# The forms of an output, in JupyterLab's order of choice.
_FORMS = (
    *("application/json", "text/html", "text/markdown", "text/latex"),
    *(f"image/{kind}" for kind in ("svg+xml", "png", "jpeg", "gif", "webp", "bmp")),
    *("application/javascript", "text/plain"),
)
_FIGURE = Markup(
    '<figure class="explorer"{}><img alt="{}" src="data:image/png;base64,{}">'
    '<figcaption class="note">{}</figcaption></figure>'
)
_NOTE = Markup('<p class="note">{} needs the notebook.</p>')
_FOLD = "<details><summary>Collapsed in the notebook</summary>{}</details>"
_MEDIA = ("image/", "audio/", "video/")


def body(chapter: Chapter) -> BeautifulSoup:
    page = _parsed("")
    for number, cell in enumerate(chapter.notebook.cells):
        where = f"{chapter.path}, cell {number + 1}"
        part = page.new_tag("div", attrs={"class": f"cell {cell.cell_type}"})
        if "id" in cell:
            part["id"] = f"cell-id={cell.id}"  # as JupyterLab links to a cell
        part.extend(_parsed(_source(chapter, cell)))
        shown = ""
        for place, output in enumerate(cell.get("outputs", [])):
            if is_explorer(output):
                shown += _explorer(chapter, cell, output, chapter.recordings.get((number, place)))
            else:
                shown += f'<div class="output">{_parsed(_output(chapter, output, where))}</div>'
        if shown and cell.metadata.get("jupyter", {}).get("outputs_hidden"):
            shown = _FOLD.format(shown)
        part.extend(_parsed(shown))
        level = [part]
        for _ in range(DEEPEST):
            level = [child for tag in level for child in tag(True, recursive=False)]
        if level:
            raise ValueError(f"{where} has lists or tags over {DEEPEST} deep. Is one not closed?")
        for tag in part(src=True):
            if address := _embedded(str(tag["src"]), chapter, cell, where):
                tag["src"] = address
            else:
                tag.replace_with(_parsed(_NOTE.format(f"Showing {tag['src']}")))
        page.append(part)
    return page


def _parsed(text: str) -> BeautifulSoup:
    return BeautifulSoup(text, "html.parser")


def _source(chapter: Chapter, cell: NotebookNode) -> str:
    collapsed = cell.metadata.get("jupyter", {}).get("source_hidden")
    if cell.cell_type == "markdown":
        return (_FOLD if collapsed else "{}").format(to_html(cell.source))
    if collapsed or not cell.source.strip():
        return ""
    language = chapter.notebook.metadata.get("language_info", {}).get("name", "python")
    text = coloured(cell.source, language if cell.cell_type == "code" else "text")
    return f"<pre><code>{text}</code></pre>"


def _output(chapter: Chapter, output: NotebookNode, where: str) -> str:
    if output.output_type == "stream":
        return _printed(output.text)
    if output.output_type == "error":
        return _printed("\n".join(output.traceback))
    data = output.data
    if VIEW in data and "image/png" not in data:
        is_progress_bar = "%|" in data.get("text/plain", "")
        return "" if is_progress_bar else _NOTE.format("This widget")
    form = next((form for form in _FORMS if form in data), "")
    if form == "application/json":
        return _printed(json.dumps(data[form], indent=2, ensure_ascii=False))
    if form == "text/markdown":
        return to_html(data[form])
    if form == "text/latex":
        return html.escape(data[form])
    if form.startswith("image/"):
        about = {"alt": "A figure"} | output.metadata.get(form, {})
        given = ((name, about[name]) for name in ("alt", "width", "height") if name in about)
        attributes = Markup().join(Markup(' {}="{}"').format(*pair) for pair in given)
        return Markup('<img src="{}"{}>').format(_address(form, data[form]), attributes)
    if form in ("text/html", "application/javascript"):
        script = f"<script>{{ const element = document.currentScript.parentNode;\n{data[form]}\n}}"
        return _as_trusted(chapter, data.get("text/html", f"{script}</script>"), where)
    return _printed(data[form]) if form else _NOTE.format("This output")


def _as_trusted(chapter: Chapter, page: str, where: str) -> str:
    if chapter.trusted:
        return page
    if not _parsed(page).select("script, iframe, svg, object, embed"):
        return sanitised(page)
    logging.getLogger(__name__).warning(
        f"{where}: part of an output is left out, since Jupyter does not trust the notebook. "
        "Run and save it in JupyterLab, or use `jupyter trust` or --live."
    )
    return sanitised(page) + str(_NOTE.format("This output"))


def _printed(text: str) -> str:
    """A carriage return starts its line afresh, as a progress bar means it to."""
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return "<pre>{}</pre>".format(ansi2html("\n".join(lines)))


def _explorer(
    chapter: Chapter, cell: NotebookNode, output: NotebookNode, recording: dict[str, Any] | None
) -> str:
    word, book = "This is a still picture. Moving its controls", {}
    if recording:
        by_hand = "” or “".join(recording["by_hand"])
        word = book_settings(cell)["needs_notebook"] or (
            by_hand and f"Changing “{by_hand}” by hand"
        )
        if recording["spec"]["controls"]:
            book = {key: recording[key] for key in ("spec", "frames")}
            book["folder"] = quote(f"{chapter.folder}/{recording['folder']}")
    frames = Markup(' data-book="{}"').format(json.dumps(book, separators=(",", ":")))
    note, data = word and f"{word} needs the notebook.", output.data
    return str(_FIGURE.format(frames if book else "", data["text/plain"], data["image/png"], note))


def _embedded(address: str, chapter: Chapter, cell: NotebookNode, where: str) -> str:
    """An address that works from the book, or none for a file that is no picture, sound or film."""
    if (name := address.removeprefix("attachment:")) != address:
        attached = {unquote(key): forms for key, forms in cell.get("attachments", {}).items()}
        if not (forms := attached.get(unquote(name))):
            raise ValueError(
                f"{where} shows the attachment {unquote(name)}, which is missing. "
                "Paste the picture into that cell again."
            )
        kind, content = next(iter(forms.items()))
        return f"data:{kind};base64,{content}"
    if (path := local_path(address)) is None:
        return address
    file = chapter.path.parent / path
    if not (kind := mimetypes.guess_type(file.name, strict=False)[0] or "").startswith(_MEDIA):
        return ""
    if not file.is_file():
        raise ValueError(f"{where} shows the file {file}, which is missing.")
    return f"data:{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"


def _address(form: str, content: str) -> str:
    """An output holds SVG as text, and any other picture in base 64."""
    if form != "image/svg+xml":
        return f"data:{form};base64,{content}"
    if not re.search(r"<svg[^>]*\sxmlns=", content):  # without it, a picture is not drawn
        content = content.replace("<svg", '<svg xmlns="http://www.w3.org/2000/svg"', 1)
    return f"data:{form},{quote(content)}"
