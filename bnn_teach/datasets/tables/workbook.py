"""An .xlsx workbook, read as it shows on screen. Where that is not done, the report says so."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from bnn_teach.datasets.tables.cells import UNSAVED, Cells, on_lines
from bnn_teach.datasets.tables.numbers import Stored
from bnn_teach.datasets.tables.sources import Row, text_of, tidy

MAX_CELLS = 5_000_000  # A workbook's size says little, because it is compressed.
XML = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
# In a number format: quoted or escaped text, padding, and a colour or currency in brackets.
LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
PLAIN_FORMAT = re.compile(r"[^0#?]*[#?,]*[0#?](?:\.(?P<decimals>[0#?]*))?[^0#?,]*")


class Refusal(ValueError):
    """Of a workbook that is not damaged."""


class Page:
    """One sheet: its rows that hold anything, and its layout."""

    def __init__(self, book: Any, part: str, worksheet: Any) -> None:
        self.hidden_lines: set[int] = set()
        self.hidden_columns: list[range] = []  # numbered from 1, like all that follow
        self.merged: list[tuple[int, int, int, int]] = []  # left, top, right, bottom
        self.unsaved: list[tuple[int, int]] = []  # line, column
        self.height = self.width = 0
        self._survey(book, part)
        self.rows = self._read(worksheet) if self.width else []

    def _survey(self, book: Any, part: str) -> None:
        """openpyxl gives these facts only if it holds the whole sheet, empty cells and all."""
        from openpyxl.utils import column_index_from_string, range_boundaries
        from openpyxl.xml.functions import iterparse

        line, formulas = 0, {}
        for _, element in iterparse(book.archive.open(part)):
            hidden = element.get("hidden") in ("1", "true")
            if element.tag == XML + "col" and hidden:
                first, last = int(element.get("min")), int(element.get("max"))
                self.hidden_columns.append(range(first, last + 1))
            elif element.tag == XML + "mergeCell":
                self.merged.append(range_boundaries(element.get("ref")))
            elif element.tag == XML + "row":
                line, column = int(float(element.get("r", line + 1))), 0
                if hidden:
                    self.hidden_lines.add(line)
                for cell in element:
                    letters = cell.get("r", "").rstrip("0123456789")
                    column = column_index_from_string(letters) if letters else column + 1
                    value = cell.findtext(XML + "v") or ""
                    # A formula whose result is empty text has no value either, but has a type.
                    if cell.find(XML + "f") is not None and cell.get("t", "n") == "n":
                        formulas[line, column] = value
                    elif not value and cell.find(XML + "is") is None:
                        continue
                    self.height, self.width = line, max(self.width, column)
                if self.height * self.width > MAX_CELLS:
                    raise Refusal(
                        f"is over the limit of {MAX_CELLS:,} cells: a sheet reaches row {line:,} "
                        f"and column {self.width:,}. Clear any stray cell, or save a part."
                    )
                element.clear()
        # XlsxWriter, which pandas uses, saves 0 for every formula and asks Excel to calculate.
        asks = b'fullCalcOnLoad="1"' in book.archive.read(book.parser.workbook_part_name)
        zeros = asks and set(formulas.values()) == {"0"}
        self.unsaved = [place for place, value in formulas.items() if zeros or not value]

    def _read(self, worksheet: Any) -> list[Row]:
        grid = {}
        every = worksheet.iter_rows(max_row=self.height, max_col=self.width)
        for line, cells in enumerate(every, start=1):
            grid[line] = ["" if cell.value is None else _text(cell) for cell in cells]
        for line, column in self.unsaved:
            grid[line][column - 1] = UNSAVED
        grid = {line: row for line, row in grid.items() if "".join(row).strip()}
        for left, top, right, bottom in self.merged:
            if left == right <= self.width and top in grid:
                for line in grid.keys() & range(top, min(bottom, self.height) + 1):
                    grid[line][left - 1] = grid[top][left - 1]
        return [Row(line, [cell and tidy(cell) for cell in row], row) for line, row in grid.items()]

    def compare_with_screen(self, columns: list[Cells], notes: list[str]) -> None:
        """Put percentages on the scale that is shown, and name each other difference."""
        lines = set(columns[0].lines.tolist())
        if hidden := sorted(self.hidden_lines & lines):
            notes.append(
                f"Read the rows that are hidden or filtered out too ({on_lines(hidden)}). "
                "To do without them, copy the visible rows to a new sheet."
            )
        merged: dict[int, list[int]] = {}
        for left, top, right, _ in self.merged:
            for column in range(left, min(right, self.width) + 1) if top in lines else ():
                merged.setdefault(column if left == right else -column, []).append(top)
        for number, cells in enumerate(columns, start=1):
            name, remark = repr(cells.name), cells.remarks.append
            if any(number in span for span in self.hidden_columns):
                remark(f"Read {name}, though it is hidden.")
            if tops := sorted(merged.get(number, [])):
                remark(f"In {name}, a merged cell counts in each of its rows ({on_lines(tops)}).")
            if tops := sorted(merged.get(-number, [])):
                remark(
                    f"In {name}, a cell merged across columns counts only at its top left "
                    f"({on_lines(tops)})."
                )
            _compare_numbers(cells)


def is_workbook(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in (".xlsx", ".xlsm") and file.read(2) == b"PK"


def read_pages(path: Path, sheet: str | None) -> dict[str, Page]:
    """Each visible sheet, or the one named."""
    # Not through pandas, which fills the rectangle out to a stray cell before we could refuse.
    from openpyxl.reader.excel import ExcelReader

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"), _naming(path):
        book = ExcelReader(file, read_only=True, data_only=True)
        if sum(part.file_size for part in book.archive.infolist()) > 50 * MAX_CELLS:
            raise Refusal(f"is over the limit of {50 * MAX_CELLS // 10**6} MB, once unpacked.")
        book.read()
        parts = {entry.name: link.target for entry, link in book.parser.find_sheets()}
        every = {page.title: page for page in book.wb.worksheets}
        if sheet is not None and sheet not in every:
            raise Refusal(f"has no sheet {sheet!r}, only {list(every)}.")
        return {
            title: Page(book, parts[title], page)
            for title, page in every.items()
            if title == sheet or (sheet is None and page.sheet_state == "visible")
        }


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise ValueError(f"{path.name} {refusal}") from None
    except Exception as error:
        raise ValueError(
            f"{path.name} is a damaged workbook. Open it, and save it again as .xlsx or CSV."
        ) from error


def _text(cell: Any) -> str:
    text = text_of(cell.value)
    if isinstance(text, Stored):
        text.number_format = cell.number_format
    return text


def _compare_numbers(cells: Cells) -> None:
    """A column has one scale: that of percentages, if most of its numbers show as such."""
    stored = {i: cell for i, cell in enumerate(cells.source) if isinstance(cell, Stored)}
    values = {i: float(cell) for i, cell in stored.items()}
    formats = {i: _format(cell.number_format, values[i] < 0) for i, cell in stored.items()}
    in_percent = sum(percent for percent, _ in formats.values()) > len(stored) / 2
    if in_percent:
        cells.source = list(cells.source)
        for i in stored:
            values[i] *= 100
            cells.source[i] = Stored(f"{values[i]:.15g}%")
        cells.remarks.append(f"Read {cells.name!r} in %, as it is shown: 12% is 12, not 0.12.")
    for i, (percent, decimals) in formats.items():
        shown = math.nan if decimals is None else round(values[i], decimals)
        if values[i] and not (percent == in_percent and math.isclose(shown, values[i])):
            cells.remarks.append(
                f"Read {cells.name!r} as it is stored, not as the format "
                f"{stored[i].number_format!r} shows it: line {cells.lines[i]} holds "
                f"{cells.source[i]}."
            )
            break


@lru_cache
def _format(code: str, negative: bool) -> tuple[bool, int | None]:
    """Whether a format shows percentages, and how many decimals; None if it does more than that."""
    sections = LITERAL.sub("", code).split(";")
    section = sections[1] if negative and len(sections) > 1 else sections[0]
    if section.strip().lower() in ("general", "@"):
        return False, 400  # more than any float has
    plain = PLAIN_FORMAT.fullmatch(section)
    return "%" in section, len(plain["decimals"] or "") if plain else None
