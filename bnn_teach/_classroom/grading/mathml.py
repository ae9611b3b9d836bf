"""LaTeX as MathML, for a page with no script. A formula is shown right, or as it was typed."""

import html
import re
import unicodedata
from functools import lru_cache
from xml.etree.ElementTree import Element, tostring

# What the library lacks, in terms of what it has.
_SAME_AS = {
    r"\\begin\{eqnarray\*?\}": r"\\begin{array}{rcl}",
    r"\\begin\{gather(ed|\*)?\}": r"\\begin{array}{c}",
    r"\\end\{(eqnarray|gather|gathered)\*?\}": r"\\end{array}",
    r"(?<=\{)aligned(?=\})": "align*",
    r"\\arg(?![a-zA-Z])": r"\\operatorname{arg}",
}
_ATTRIBUTES = re.compile(
    r"display(style)?|mathvariant|stretchy|fence|form|accent(under)?|m(in|ax)size|linethickness"
    r"|movablelimits|columnalign|[lr]space|width|scriptlevel"
)


@lru_cache(maxsize=1024)
def mathml(latex: str, display: str) -> str | None:
    from latex2mathml.converter import convert_to_element  # slow to import, and often not needed

    if re.search(r"\\(def|(re)?newcommand|newenvironment)", latex):  # it could grow for ever
        return None
    for pattern, replacement in _SAME_AS.items():
        latex = re.sub(pattern, replacement, latex)
    try:
        return tostring(_plain(convert_to_element(latex, display=display)), encoding="unicode")
    except Exception:  # the library has an exception for each slip
        return None


def _plain(element: Element) -> Element:
    """The library leaves entities in its text, and lets LaTeX set links and styles."""
    tag = element.tag if re.fullmatch(r"m[a-z]+", element.tag) else "mrow"
    plain = Element(tag, {k: v for k, v in element.items() if _ATTRIBUTES.fullmatch(k)})
    text = html.unescape(element.text or "")
    if tag == "mi" and re.fullmatch(r"&|\\.+", text):
        raise ValueError("the library did not understand it")
    plain.text = "".join(_styled(letter, element.get("mathvariant", "")) for letter in text)
    plain.extend(map(_plain, element))
    return plain


def _styled(letter: str, variant: str) -> str:
    """Chromium ignores `mathvariant`, so bold or script needs Unicode's own letter for it."""
    name = re.sub(r"(LATIN|GREEK|LETTER) ", "", unicodedata.name(letter, ""))
    style = variant.upper().replace("BOLD-", "BOLD ")
    for wanted in (f"MATHEMATICAL {style} {name}", f"{style} {name}") if style else ():
        try:
            return unicodedata.lookup(wanted)
        except KeyError:
            continue
    return letter
