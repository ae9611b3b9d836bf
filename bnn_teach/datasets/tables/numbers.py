"""Numbers as people write them: 1234.5, `1,234.5`, `1 234,5`, `12%`, `$3`, `(4.0)`, `5 kg`."""

import re
from typing import NamedTuple

# These mean "no value" even among words. Among numbers, `is_mark` knows many more.
BLANKS = {"", "na", "n/a", "n.a.", "nan", "<na>", "null", "\\n", "?", "-", "--", "–", "—", "."}
ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}  # Excel's
MARK = re.compile(r"[\W_]{0,3}([^\W\d]\W{0,2}){0,2}|none|missing|unknown|nil", re.I)

# Typeset minus signs, and the full-width forms that East Asian keyboards type.
TO_ASCII = {0x2212: ord("-"), 0x2013: ord("-")} | {c + 0xFEE0: c for c in range(0x21, 0x7F)}
# Not any letters: `PC 17599` is a ticket.
SYMBOL = r"(?:[A-Z]{0,3}\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?)"
# An accountant writes a minus sign as brackets, and zero as a dash.
BRACKETED = re.compile(rf"(?:({SYMBOL}) ?)?\( ?([^()]+?) ?\)( ?(?:{SYMBOL}|%))?")
DASH = re.compile(rf"({SYMBOL}) ?-|- ?({SYMBOL})")
WRAPPED = re.compile(
    rf"(?P<sign>[-+]?)(?:(?P<before>{SYMBOL}) ?)?"
    r"(?P<digits>[-+]?[.,]?\d(?:[\d.,]|[ '’](?=\d))*(?:[eE][-+]?\d+)?)(?P<minus>-?)"
    rf"(?: ?(?P<symbol>{SYMBOL}|%|°[CF]?)| (?P<word>[^\W\d][\w/]*))?"
)
DIGITS = {
    mark: re.compile(
        rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+"  # 1,234,567
        rf"|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"  # 12,34,567, as in India
        rf"|\d*)(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in [(".", ","), (",", ".")]
}
# Digits with at most one mark, which cannot be parting thousands as that of 1,500 may be.
PLAIN = re.compile(r"-?(?![1-9]\d{0,2}[.,]\d{3}$)\d+(?:([.,])\d+)?", re.ASCII)


class Number(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma; None if it cannot be."""

    point: float | None
    comma: float | None
    unit: str = ""

    @property
    def mark(self) -> str | None:
        """The decimal mark, if this cell settles it: `1,5` does, but `15` and `1,500` do not."""
        return "," if self.point is None else "." if self.comma is None else None


class Stored(str):
    """The text of a cell that holds a true number, which no decimal mark or unit can change."""

    __slots__ = ("number_format",)
    number_format: str  # in a workbook


def is_blank(cell: str) -> bool:
    return cell.lower() in BLANKS or cell.lower() in ERRORS


def is_mark(cell: str) -> bool:
    """Whether it would mean "no value" among numbers: it has no digit, and two letters at most."""
    return is_blank(cell) or bool(MARK.fullmatch(cell)) and "∞" not in cell and not parse(cell)


def parse(cell: str) -> Number | None:
    """Read a cell both ways, or give None if it is not a number."""
    if isinstance(cell, Stored):
        value = float(cell.removesuffix("%"))
        return Number(value, value, "%" if cell.endswith("%") else "")
    if plain := PLAIN.fullmatch(cell):  # Most cells, and several times quicker than what follows.
        value = float(cell.replace(",", "."))
        return Number(None if plain[1] == "," else value, None if plain[1] == "." else value)
    text = cell.translate(TO_ASCII).removeprefix("'")
    if dash := DASH.fullmatch(text):
        return Number(0.0, 0.0, dash[1] or dash[2])
    if bracketed := BRACKETED.fullmatch(text):
        text = "".join(bracketed.groups(""))
    match = WRAPPED.fullmatch(text)
    if match is None:
        return None
    signs = [bracketed, match["sign"], match["minus"], match["digits"][0] in "+-"]
    if sum(map(bool, signs)) > 1:
        return None
    sign = -1 if bracketed or "-" in (match["sign"], match["minus"]) else 1
    point, comma = (
        sign * float(re.sub(rf"[^-+\deE{mark}]", "", match["digits"]).replace(",", "."))
        if pattern.fullmatch(match["digits"])
        else None
        for mark, pattern in DIGITS.items()
    )
    if point is None and comma is None:
        return None
    return Number(point, comma, match["before"] or match["symbol"] or match["word"] or "")
