"""An .xlsx workbook, whose numbers are read as they are stored, but for percentages."""

import io
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import column_index_from_string, escape, range_boundaries
from openpyxl.xml.functions import iterparse

from bnn_teach.datasets.tables.cells import UNSAVED, Cells, on_lines
from bnn_teach.datasets.tables.numbers import Stored
from bnn_teach.datasets.tables.sources import Row, text_of, tidy

MAX_CELLS = 5_000_000  # A workbook's size says little, because it is compressed.
XML = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
FILLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[^/]')
# In a number format: quoted or escaped text, padding, and a colour or currency in brackets.
LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


class Refusal(ValueError):
    """Of a workbook that is not damaged."""


class Page:
    """One sheet: its rows that hold anything, and its layout."""

    def __init__(self, book: Any, part: str, worksheet: Any, file: str) -> None:
        self.refusal: ValueError | None = None  # it matters only if this sheet is wanted
        self.totals: set[int] = set()  # lines
        self.hidden_lines: set[int] = set()
        self.hidden_columns: list[range] = []  # numbered from 1, like all that follow
        self.merged: list[tuple[int, int, int, int]] = []  # left, top, right, bottom
        self.unsaved: list[tuple[int, int]] = []  # line, column
        self.height = self.width = 0
        try:
            self._survey(book, part)
        except Refusal as refusal:
            self.refusal, self.width = ValueError(f"{file} {refusal}"), 0
        self.rows = self._read(worksheet) if self.width else []

    def _survey(self, book: Any, part: str) -> None:
        """openpyxl gives these facts only if it holds the whole sheet, empty cells and all."""
        # A quick look first: to parse a sheet that is over the limit would take most of a minute.
        xml, line, formulas = book.archive.read(part), 0, {}
        letters = {cell[1].decode() for cell in FILLED.finditer(xml)}
        if end := FILLED.match(xml, max(xml.rfind(b"<c ", 0, xml.rfind(b"</c>")), 0)):
            _check_size(int(end[2]), max(map(column_index_from_string, letters)))
        for _, element in iterparse(io.BytesIO(xml)):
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
                    name = cell.get("r", "").rstrip("0123456789")
                    column = column_index_from_string(name) if name else column + 1
                    value = cell.findtext(XML + "v") or ""
                    # A formula whose result is empty text has no value either, but has a type.
                    if cell.find(XML + "f") is not None and cell.get("t", "n") == "n":
                        formulas[line, column] = value
                    elif not value and cell.find(XML + "is") is None:
                        continue
                    self.height, self.width = line, max(self.width, column)
                _check_size(self.height, self.width)
                typed = (c for c in element if c.get("t", "n") == "n" and len(c) == 1)
                if any(map(_sums_its_column, element)) and next(typed, None) is None:
                    self.totals.add(line)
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
        """Put percentages on the scale that is shown, and name what is read though it is hidden."""
        if hidden := sorted(self.hidden_lines.intersection(columns[0].lines.tolist())):
            notes.append(f"Read the rows that are hidden or filtered out too ({on_lines(hidden)}).")
        for i, cells in enumerate(columns):
            if any(i + 1 in span for span in self.hidden_columns):
                cells.remarks.append(f"Read {cells.name!r}, though it is hidden.")
            stored = [cell for cell in cells.source if isinstance(cell, Stored)]
            if sum("%" in LITERAL.sub("", c.number_format) for c in stored) > len(stored) / 2:
                percents = {cell: Stored(f"{100 * float(cell):.15g}%") for cell in stored}
                columns[i] = replace(cells, source=[percents.get(c, c) for c in cells.source])
                cells.remarks.append(f"Read {cells.name!r} in %: 12% is 12, not 0.12.")


def _check_size(height: int, width: int) -> None:
    if height * width > MAX_CELLS:
        raise Refusal(
            f"is over the limit of {MAX_CELLS:,} cells: a sheet reaches row {height:,} and "
            f"column {width:,}. Clear any stray cell, or save a part."
        )


def _sums_its_column(cell: Any) -> bool:
    """Or takes any other function of it. A file has the functions' names in English."""
    formula, own = cell.findtext(XML + "f"), cell.get("r", "").rstrip("0123456789")
    whole = rf"SUBTOTAL\(.*|[\w.]+\({own}\d+:{own}\d+\)"
    return bool(formula and re.fullmatch(whole, formula.replace("$", "")))


def read_pages(path: Path, sheet: str | None) -> dict[str, Page]:
    """Each visible sheet, or the one named."""
    # Not through pandas, which fills the rectangle out to a stray cell before we could refuse.
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = ExcelReader(file, read_only=True, data_only=True)
            if sum(part.file_size for part in book.archive.infolist()) > 50 * MAX_CELLS:
                raise Refusal(f"is over the limit of {50 * MAX_CELLS // 10**6} MB, once unpacked.")
            if b"purl.oclc.org/ooxml" in book.archive.read("_rels/.rels"):
                raise Refusal("is in Strict Open XML. Save it as 'Excel Workbook', or as CSV.")
            book.read()
            parts = {entry.name: link.target for entry, link in book.parser.find_sheets()}
            if sheet is not None and sheet not in parts:
                raise Refusal(f"has no sheet {sheet!r}, only {list(parts)}.")
            return {
                page.title: Page(book, parts[page.title], page, path.name)
                for page in book.wb.worksheets
                if page.title == sheet or (sheet is None and page.sheet_state == "visible")
            }
    except Exception as error:  # a damaged file can raise nearly anything
        why = error if isinstance(error, Refusal) else "is a damaged workbook. Save it again."
        raise ValueError(f"{path.name} {why}") from None


def _text(cell: Any) -> str:
    text = escape.unescape(cell.value) if isinstance(cell.value, str) else text_of(cell.value)
    if isinstance(text, Stored):
        text.number_format = cell.number_format
    return text
