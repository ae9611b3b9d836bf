"""A book's pages: their headings, the links between them, and the contents."""

import base64
import hashlib
import logging
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from bs4 import BeautifulSoup
from jinja2 import Environment
from pygments.formatters import HtmlFormatter

from bnn_teach._classroom.book import cells, search
from bnn_teach._classroom.book.chapter import Chapter
from bnn_teach._classroom.markdown import definitions, local_path
from bnn_teach._classroom.own_course import BOOK_FILES

_HERE = Path(__file__).parent


@dataclass
class _Page:
    chapter: Chapter
    body: BeautifulSoup

    @cached_property
    def title(self) -> str:
        heading = self.body.select_one(".markdown h1")
        return (heading and heading.get_text().strip()) or self.chapter.path.stem

    @cached_property
    def sections(self) -> list[tuple[str, str]]:
        return [(str(heading["id"]), heading.get_text()) for heading in self.body("h2")]

    @cached_property
    def macros(self) -> str:
        """The formulas that define commands, for another page that quotes this one."""
        return " ".join(formula for text in self.body.strings for formula in definitions(text))


def pages(chapters: list[Chapter], title: str, live: bool) -> dict[str, bytes]:
    """Each file's contents by its name. A live book's pictures are files, loaded when needed."""
    book = [_Page(chapter, _with_anchors(cells.body(chapter))) for chapter in chapters]
    _mend_links(book)
    files: dict[str, bytes] = {}
    ends = [None, *book, None]
    for before, page, after in zip(ends, book, ends[2:], strict=False):
        if live:
            files |= _take_pictures(page)
        files[page.chapter.name] = _filled(title=page.title, page=page, before=before, after=after)
    index = [search.sections(page.body) for page in book]
    return files | {"index.html": _filled(title=title, book=book, index=index, live=live)}


def _with_anchors(body: BeautifulSoup) -> BeautifulSoup:
    """Give each heading the id that JupyterLab gives it, made unique."""
    taken = {""}
    for heading in body.find_all(search.HEADINGS):
        name = heading.get_text().replace(" ", "-")
        while name in taken:
            name += "-"
        if heading.get("id", name) != name:
            heading.insert(0, body.new_tag("span", id=str(heading["id"])))
        heading["id"] = name
        taken.add(name)
    return body


def _mend_links(book: list[_Page]) -> None:
    """Point links between notebooks at their pages. One that would lead nowhere becomes text."""
    named = {page.chapter.path.name: page.chapter for page in book}
    named |= {os.path.normpath(page.chapter.path): page.chapter for page in book}
    places = {
        page.chapter.name: {"", "top"}
        | {tag.get(key) for tag in page.body(True) for key in ("id", "name")}
        for page in book
    }
    for page in book:
        for link in page.body("a", href=True):
            href = str(link["href"])
            path, place = local_path(href), href.partition("#")[2]
            if path is None:
                if href.lower().startswith(("attachment:", "data:")):  # no browser opens these
                    del link["href"]
                continue
            exact = named.get(os.path.normpath(page.chapter.path.parent / path))
            target = (exact or named.get(path.rpartition("/")[2])) if path else page.chapter
            del link["href"]
            if target and places[target.name] & {place, unquote(place)}:
                link["href"] = (quote(target.name) if path else "") + (f"#{place}" if place else "")
            elif target:
                words = f"{page.chapter.path}: the link to {unquote(href)} names no heading."
                logging.getLogger(__name__).warning(words)
                if path:
                    link["href"] = quote(target.name)


def _take_pictures(page: _Page) -> dict[str, bytes]:
    files = {}
    for image in page.body("img", src=True):
        if found := re.match(r"(?s)data:image/(png|jpeg|gif);base64,(.*)", str(image["src"])):
            picture = base64.b64decode(found[2])
            name = f"{page.chapter.folder}/{hashlib.sha256(picture).hexdigest()[:12]}.{found[1]}"
            files[name], image["src"], image["loading"] = picture, quote(name), "lazy"
    return files


def _filled(**parts: Any) -> bytes:
    """The modules are in the page, since a browser refuses to load one from a disk."""

    def source(name: str) -> str:
        return (_HERE / name).read_text(encoding="utf-8")

    template = Environment(autoescape=True, trim_blocks=True).from_string(source("page.html"))
    return template.render(
        files=BOOK_FILES,
        source=source,
        colours=HtmlFormatter().get_token_style_defs("pre"),
        panel=base64.b64encode(source("../../explorers/frame/panel.js").encode()).decode("ascii"),
        **parts,
    ).encode("utf-8", errors="replace")
