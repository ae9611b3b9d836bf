"""Rosters and other CSV files, as spreadsheets save them."""

import io
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from bnn_teach._files import csv_rows, read_csv_text

from ..notebook import MEGABYTE
from .submissions import name_key

MAX_TABLE_BYTES = 50 * MEGABYTE
HEADER_WITHIN = 20  # rows


@dataclass(frozen=True)
class CsvFile:
    header: list[str]
    rows: list[tuple[int, list[str]]]  # (row number as a spreadsheet shows it, cells)
    delimiter: str
    above: list[list[str]]  # whatever comes before the header
    is_unicode: bool = True  # if not, its code page is only a guess

    def column(self, *names: str) -> int | None:
        """The first column with one of these names, in any letter case."""
        titles = [name_key(title) for title in self.header]
        return next(
            (titles.index(name_key(name)) for name in names if name_key(name) in titles), None
        )

    def add_column(self, title: str) -> None:
        self.header.append(title)
        for _, row in self.rows:
            row.append("")


def read_csv(path: Path, is_header: Callable[[set[str]], bool], wanted: str) -> CsvFile:
    """`is_header` gets each `name_key` in a row. `wanted` describes such a row, for the error."""
    text, encoding = read_csv_text(path, MAX_TABLE_BYTES)
    for delimiter in ",;\t|":
        rows = (cells for _, cells in csv_rows(path, io.StringIO(text, newline=""), delimiter))
        top: list[list[str]] = []
        with suppress(ValueError):  # under a wrong delimiter, a stray quote can swallow the file
            top.extend(islice(rows, HEADER_WITHIN))
        for start, header in enumerate(top):
            if is_header({name_key(cell) for cell in header}):
                return replace(_table(path, text, start, delimiter), is_unicode="utf" in encoding)
    raise ValueError(f"{path} has no header row with {wanted}")


def _table(path: Path, text: str, start: int, delimiter: str) -> CsvFile:
    rows = [cells for _, cells in csv_rows(path, io.StringIO(text, newline=""), delimiter)]
    header = [cell.strip() for cell in rows[start]]
    while not header[-1]:
        header.pop()
    body = []
    for number, row in enumerate(rows[start + 1 :], start=start + 2):
        if any(cell.strip() for cell in row[len(header) :]):
            raise ValueError(
                f"{path}, row {number} has more cells than the header: "
                f'put "quotes" round any cell that holds a {delimiter!r}'
            )
        if any(cell.strip() for cell in row):
            body.append((number, (row + [""] * len(header))[: len(header)]))
    return CsvFile(header, body, delimiter, rows[:start])


def read_number(text: str) -> float | None:
    """A mark, with a decimal point or comma. Marks are too small to have thousands."""
    text = unicodedata.normalize("NFKC", text).strip().replace(",", ".")
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d\d?)?", text) else None


def read_id(text: str) -> str:
    """An id in one form, whether a spreadsheet took it for text or for a number."""
    text = text.strip().lstrip("'=").strip('"')
    if re.fullmatch(r"\d{1,3}([,.\s'’]\d{3})+([.,]00?)?|\d+([.,]00?)?", text):
        return str(int(re.sub(r"[.,]00?$|\D", "", text)))
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", text, re.IGNORECASE):
        raise ValueError(
            f"the spreadsheet has rounded an id to {text}; format the column as text, "
            "and enter the ids again"
        )
    return text.casefold()
