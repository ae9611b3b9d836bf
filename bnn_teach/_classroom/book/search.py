"""What search.js looks through: the prose and code of each section of a page."""

from bs4 import BeautifulSoup, NavigableString, Tag

from bnn_teach._classroom.markdown import formulas

HEADINGS = [f"h{level}" for level in range(1, 7)]
_APART = {"br", "div", "li", "p", "summary", "td", "th"}


def sections(body: BeautifulSoup) -> list[list[str]]:
    """The id, heading and text of each. Any text above the first heading has a row too."""
    found = [["", "", "", ""]]

    def read(part: Tag) -> None:
        for node in part.children:
            if type(node) is NavigableString:
                found[-1][2] += _quotable(node)
            elif not isinstance(node, Tag) or node.name in ("pre", "figure") and not node.code:
                continue  # a comment, what a cell printed, or an explorer
            elif node.name in HEADINGS:
                found.append([str(node["id"]), _quotable(node.get_text()), "", ""])
            elif node.name == "pre":
                found[-1][3] += f" {node.get_text()}"  # last, since prose makes the better quote
            elif node.name == "code":
                found[-1][2] += node.get_text()
            else:
                read(node)
                if node.name in _APART:
                    found[-1][2] += " "

    read(body)
    rows = ([name, head, " ".join((prose + code).split())] for name, head, prose, code in found)
    return list(filter(any, rows))


def _quotable(text: str) -> str:
    r"""A formula within a line is put between \( and \). A displayed one is left out."""
    for start, end in reversed(list(formulas(text))):
        formula = text[start:end]
        is_inline = formula[0] == "$" != formula[1]
        shown = rf"\({formula[1:-1]}\)" if is_inline else {r"\$": "$"}.get(formula, " … ")
        text = text[:start] + shown + text[end:]
    return text
