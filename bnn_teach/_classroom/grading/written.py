"""A written answer as HTML: Markdown, maths and pasted pictures, and nothing else of the writer's.

Their HTML stays text, and nothing is fetched or linked. Maths is left as LaTeX, in an element of
class "tex", for MathJax on a marker's page. `standalone` is for a page that must go without it.
"""

import hashlib
import html
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from bnn_teach._files import write

from ..markdown import around_maths, definitions
from .mathml import mathml
from .notebook import Cell

MAX_CHARACTERS = 20_000
KINDS = ("png", "jpeg", "gif", "webp")  # not SVG, which can hold a script
_DATA = re.compile(rf"data:image/({'|'.join(KINDS)});base64,([\w+/=]+)")
_FORMULA = re.compile(
    r"(?s)(\$\$|\\\\\[|(?P<inline>\$|\\\\\())(?P<latex>.*?)(\1|\\\\[])])|\\begin.*"
)
_TEX = re.compile(r'<code class="tex (inline|block)">([^<]*)</code>')
_PICTURE = '<img alt="A pasted picture" src="{}">'
_PARSER = MarkdownIt("js-default")  # which has tables, and leaves HTML as text


def render(cell: Cell, folder: Path | None = None) -> Markup:
    """A class's pictures would make one page too large, so each gets a file in `folder`."""
    if cell.kind != "markdown":
        return Markup("<pre>{}</pre>").format(_shortened(cell.source))
    pictures = {
        f"attachment:{name}": (kind, "".join(map(str, forms[f"image/{kind}"] or "")))
        for name, forms in cell.attachments.items()
        for kind in KINDS
        if isinstance(forms, dict) and isinstance(forms.get(f"image/{kind}"), str | list)
    }
    seen: set[str] = set()

    def take_picture(match: re.Match[str]) -> str:  # Colab pastes a picture into the text
        pictures[name := f"pasted-{len(pictures)}"] = match[1], match[2]
        return name

    def picture(address: str) -> str:
        name = address if address in pictures else unquote(address)
        with suppress(KeyError, ValueError):
            kind, encoded = pictures[name]
            if name in seen:
                return "[the same picture again]"
            seen.add(name)
            data = b64decode(encoded)
            return _PICTURE.format(_stored(kind, data, folder) if folder else _inline(kind, data))
        return f"[a picture that is not in the notebook: {html.escape(name[:200])}]"

    text = _shortened(_DATA.sub(take_picture, cell.source))
    page = around_maths(text, lambda prose: _parsed(prose, picture), _formula)
    # One that is placed by an <img> tag, which stays text, is shown at the end.
    unseen = [name for name in pictures if name not in seen and name in unquote(text)]
    return Markup(page + "".join(map(picture, unseen)))


def standalone(page: str, folder: Path | None = None, in_jupyter: bool = False) -> Markup:
    """What `render` made, with no need of a script or of another file."""

    def formula(match: re.Match[str]) -> str:
        if in_jupyter:  # which drops MathML, and typesets LaTeX
            return f"${match[2]}$" if match[1] == "inline" else f"$${match[2]}$$"
        return mathml(html.unescape(match[2]), match[1]) or match[0]

    def picture(match: re.Match[str]) -> str:
        assert folder
        return _PICTURE.format(_inline(match[2], (folder / match[1]).read_bytes()))

    page = re.sub(_PICTURE.format(r"(pictures/\w+\.(\w+))"), picture, str(page))
    return Markup(_TEX.sub(formula, page))


def macros(texts: Iterable[str]) -> str:
    """The LaTeX that defines commands."""
    found = (formula for text in texts for formula in definitions(text[:MAX_CHARACTERS]))
    latex = (m["latex"] or m[0] for m in map(_FORMULA.fullmatch, found) if m)
    return "\n".join(latex)[:MAX_CHARACTERS]


def without_pictures(text: str) -> str:
    return _shortened(_DATA.sub("", text))


def _parsed(prose: str, picture: Callable[[str], str]) -> str:
    """None of the writer's text goes into an attribute."""
    blocks, address = _PARSER.parse(prose), ""
    if any(block.level >= _PARSER.options.maxNesting - 1 for block in blocks):
        return f"<pre>{html.escape(prose)}</pre>"  # the parser would drop what lies deeper
    for token in (token for block in blocks for token in block.children or [block]):
        match token.type:
            case "text":
                token.content = token.content.replace(r"\$", "$")  # as MathJax would
            case "image":
                _show_as(token, picture(str(token.attrs["src"])))
            case "link_open":
                address = str(token.attrs["href"])
                _show_as(token, "")
            case "link_close":
                _show_as(token, f" ({html.escape(address)})")
            case "heading_open":
                _show_as(token, "<p><strong>")
            case "heading_close":
                _show_as(token, "</strong></p>\n")
            case "fence" | "code_block":
                _show_as(token, f"<pre>{html.escape(token.content)}</pre>\n")
    return str(_PARSER.renderer.render(blocks, _PARSER.options, {}))


def _show_as(token: Token, page: str) -> None:
    token.type, token.content = "html_inline", page


def _formula(typed: str) -> str:
    if not (match := _FORMULA.fullmatch(typed)):
        return typed.removeprefix("\\")  # a price's dollar, or what only looks like a stand-in
    kind = "inline" if match["inline"] else "block"
    return f'<code class="tex {kind}">{html.escape(match["latex"] or typed)}</code>'


def _stored(kind: str, picture: bytes, folder: Path) -> str:
    name = f"pictures/{hashlib.sha256(picture).hexdigest()[:20]}.{kind}"
    if not (folder / name).exists():
        write(folder / name, picture)
    return name


def _inline(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(picture).decode('ascii')}"


def _shortened(text: str) -> str:
    rest = "\n\n[The rest is too long to show. It is in the notebook.]"
    return text[:MAX_CHARACTERS] + rest if len(text) > MAX_CHARACTERS else text
