"""Markdown as JupyterLab reads it: take the maths out, parse, put the maths back, and sanitise.

The maths stays as it was typed, for MathJax to find. A browser test compares the two.
"""

import html
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from urllib.parse import unquote

import nh3
from markdown_it import MarkdownIt
from mdit_py_plugins.gfm_autolink import gfm_autolink_plugin
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_CODE = re.compile(r"(?m)^(`{3,}+|~{3,}+)[^`\n]*\n[\s\S]*?^\1`*$|(?<![\\`])(`++).*?[^`\n]\2(?!`)")
_STAND_IN = re.compile(r"@@(\d+)@@")
_SIGN = re.compile(
    r"\\(begin|end)\{[a-zA-Z]*\*?\}|\\\\[][()]|\\?[{}]|\\\$|\$\$?|\n\s*\n|" + _STAND_IN.pattern
)
_CLOSING = {"$": "$", "$$": "$$", r"\\(": r"\\)", r"\\[": r"\\]"}
_DEFINES = re.compile(r"\\(def|let|(re)?new(command|environment)|DeclareMathOperator|require)\b")
_DOUBLED = re.compile(r"(?s)\A\\(\\[([].*)\\(\\[])])\Z")

_TAGS = nh3.ALLOWED_TAGS | {"audio", "big", "font", "input", "section", "source", "tfoot", "video"}
_ATTRIBUTES = (
    "align alt bgcolor border checked class color colspan controls dir disabled face height hidden "
    "href id lang loop muted name open reversed rowspan size src start style title type valign "
    "value width"
)


def to_html(source: str) -> str:
    def as_typed(formula: str) -> str:
        return html.escape(_DOUBLED.sub(r"\1\2", formula))

    return sanitised(around_maths(source, _PARSER.render, as_typed))


def around_maths(source: str, parse: Callable[[str], str], show: Callable[[str], str]) -> str:
    """HTML in which `show` has made each formula, and `parse` all the rest."""
    source = re.sub(r"\r\n?", "\n", source)
    text, taken, done = "", dict[str, str](), 0
    for start, end in formulas(source):
        stand_in = f"@@{len(taken)}@@"
        text, done = text + source[done:start] + stand_in, end
        taken[stand_in] = show(source[start:end])
    return _STAND_IN.sub(lambda found: taken.get(found[0], found[0]), parse(text + source[done:]))


def definitions(text: str) -> list[str]:
    """The formulas that define commands. In JupyterLab, they hold for the whole notebook."""
    found = (text[start:end] for start, end in formulas(text)) if _DEFINES.search(text) else ()
    return [formula for formula in found if _DEFINES.search(formula)]


def formulas(source: str) -> Iterator[tuple[int, int]]:
    """Where each piece that the parser must not see starts and ends.

    A formula ends at its closing sign, outside braces if it can, and within its paragraph.
    """
    signs = _SIGN.finditer(_CODE.sub(lambda code: code[0].replace("$", "S"), source))
    for first in signs:
        # MathJax shows \$ as a dollar, if the parser has not taken the backslash away.
        if first[2] or (first[0] == r"\$" and not source.endswith("\\", 0, first.start())):
            yield first.span()
        closing = first[0].replace("begin", "end") if first[1] == "begin" else None
        closing, depth, end = _CLOSING.get(first[0], closing), 0, 0
        for sign in signs if closing else ():
            depth = max(depth + (sign[0] == "{") - (sign[0] == "}"), 0)
            end = sign.end() if sign[0] == closing else end
            if sign[0].isspace() or (sign[0] == closing and not depth):
                break
        if end:
            yield first.start(), end


def sanitised(page: str) -> str:
    """With no script, frame or style sheet, and with every tag closed."""
    # A word such as <path> or <int> would pass for SVG or MathML, and take what follows with it.
    known = "|".join([*_TAGS, "script", "style", "svg", "textarea"])
    return nh3.clean(
        re.sub(rf"(?i)(</?)(?!(?:{known})[\s/>])(?=[a-z])", r"\1unknown-", page),
        tags=_TAGS,
        attributes={"*": set(_ATTRIBUTES.split())},
        url_schemes={"http", "https", "ftp", "mailto", "tel", "attachment", "data"},
        link_rel=None,
    )


def local_path(address: str) -> str | None:
    """The file that a link or a picture names: "" for its own page, and None if it is remote."""
    if re.match(r"(?i)[a-z][a-z\d+.-]*:|//", address):
        return None
    return unquote(re.split("[?#]", address)[0])


def coloured(code: str, language: str, *_: str) -> str:
    with suppress(ClassNotFound):
        if not _STAND_IN.search(code):  # colouring would cut it up
            return highlight(code, get_lexer_by_name(language), HtmlFormatter(nowrap=True))
    return html.escape(code)


DEEPEST = 100  # tags within tags that a book takes. The parser drops what is deeper than its limit.
_OPTIONS = {"alerts": False, "linkify": False, "highlight": coloured, "maxNesting": 2 * DEEPEST}
_PARSER = MarkdownIt("gfm-like2", _OPTIONS)
_PARSER.use(gfm_autolink_plugin)
