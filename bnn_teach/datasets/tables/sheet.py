"""Find the header and the rows among a file's cells, however it was saved."""

import difflib
import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bnn_teach.datasets.tables import frames, sources
from bnn_teach.datasets.tables.cells import Cells, loosely, on_lines
from bnn_teach.datasets.tables.numbers import is_blank, is_mark, parse
from bnn_teach.datasets.tables.sources import Row
from bnn_teach.datasets.tables.totals import total_rows

HEADER_WITHIN = 200  # rows from the top
# The comma comes late: a file with semicolons and decimal commas also splits at its commas.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
Skipped = dict[str, list[int]]  # lines, by what they hold
NAME_AND_UNIT = re.compile(r"(.+?) [(\[]([^()\[\]]+)[)\]]")


@dataclass(frozen=True)
class Sheet:
    """Named columns of one length. Only a text file has a `separator` other than a comma."""

    name: str
    path: Path | None
    separator: str
    columns: list[Cells]
    decimal: str | None = None  # the mark that the user gave
    likely_mark: str | None = None  # the one that the whole file suggests

    @cached_property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def lines(self) -> np.ndarray:
        return self.columns[0].lines

    @cached_property
    def places(self) -> list[dict[str, list[int]]]:
        """For each way to spell a name, the columns that have it."""
        places: list[dict[str, list[int]]] = [{}, {}, {}]
        for i, name in enumerate(self.header):
            for index, spelling in zip(places, SPELLINGS, strict=True):
                index.setdefault(spelling(name), []).append(i)
        return places

    def find(self, name: str) -> int:
        """The index of a column, by the closest kind of match that finds one."""
        for index, spelling in zip(self.places, SPELLINGS, strict=True):
            found = index.get(spelling(str(name)), [])
            if len(found) == 1:
                return found[0]
            if found:
                places = " and ".join(f"{i + 1} ({self.header[i]!r})" for i in found[:5])
                raise ValueError(
                    f"{self.name}: {name!r} fits columns {places}. "
                    "Give each column its own name, and use that name in full."
                )
        raise ValueError(_no_such_column(self.name, str(name), self.header))

    def has_label(self, name: str, label: str) -> bool:
        columns = (self.columns[i] for i in self.places[2].get(bare(name), []))
        return any(loosely(label) in column.usual for column in columns if not column.are_numbers)

    def numbers(self, i: int) -> tuple[np.ndarray, str]:
        """A column's values, and its unit."""
        values, unit = self.columns[i].as_numbers(self.decimal, self.likely_mark)
        return values, unit or split_unit(self.header[i])[1]

    def report(self, notes: list[str], quiet: bool) -> tuple[str, ...]:
        if notes and not quiet:
            print(f"{self.name}:", *notes, sep="\n  ")
        return tuple(notes)

    def short_name(self, i: int) -> str:
        """The name without its unit, unless the brackets are all that tell two columns apart."""
        name = self.header[i]
        return name if len(self.places[2][bare(name)]) > 1 else split_unit(name)[0]


def fold(name: str) -> str:
    """A name without its letter case and spacing: `Fly Ash` is `fly_ash`."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def bare(name: str) -> str:
    """A folded name without its unit."""
    return fold(split_unit(name)[0])


SPELLINGS: tuple[Callable[[str], str], ...] = (str, fold, bare)


def split_unit(name: str) -> tuple[str, str]:
    """`Strength (MPa)` is ("Strength", "MPa")."""
    match = NAME_AND_UNIT.fullmatch(name)
    return (match[1], match[2]) if match else (name, "")


def read_sheet(
    source: Any,
    names: Sequence[str],
    decimal: str | None,
    encoding: str | None,
    sheet: str | None,
    notes: list[str],
    first: Sheet | None = None,
) -> Sheet:
    """Read the table whose header holds `names`, adding to `notes` whatever was unusual.

    New rows are read in the light of the `first` table.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
    path = None if frames.is_frame(source) else sources.as_path(source)
    if sheet is not None and not (path and sources.is_workbook(path)):
        raise ValueError(f"Only an .xlsx workbook has sheets, so there is no sheet {sheet!r}.")
    if path is None:
        columns = frames.columns_of(source)
        if lines := _totals(columns, first):
            notes.append(f"Skipped totals ({on_lines(lines)}).")
            columns = frames.columns_of(source, without=lines)
        return Sheet(frames.NAME, None, ",", columns, decimal, _mark(columns, ",", first))
    name, separator, page = path.name, ",", None
    if sources.is_workbook(path):
        from bnn_teach.datasets.tables.workbook import read_pages  # openpyxl is slow to import

        pages = read_pages(path, sheet)
        tops = {title: page.rows[:HEADER_WITHIN] for title, page in pages.items()}
        try:
            chosen, start = _locate_header(name, tops, names)
        except ValueError as error:  # unless the table may be on a sheet that was not read
            raise next((p.refusal for p in pages.values() if p.refusal), error) from None
        page, rows = pages[chosen], pages[chosen].rows
        if len(pages) > 1:
            notes.append(f"Read the sheet {chosen!r}. For another, pass sheet='its name'.")
    else:
        text = sources.decode(path, encoding, notes)
        tops = {s: sources.top_rows(name, text, s, HEADER_WITHIN) for s in SEPARATORS}
        if text.strip() and not any(tops.values()):
            list(sources.text_rows(name, text, ","))  # says why
        separator, start = _locate_header(name, tops, names, spaces=" ")
        rows = list(sources.text_rows(name, text, separator))
    if title := [row.line for row in rows if row.line < start and row.filled]:
        notes.append(f"Skipped the text above the header ({on_lines(title)}).")
    header, *rows = [row for row in rows if row.line >= start and row.filled]
    if separator != "," and len(header.cells) > 1:
        notes.append(f"Split the columns at {SEPARATORS[separator]}.")
    if _has_row_names(header, rows, separator):
        header = Row(header.line, ["", *header.cells], ["", *header.written])
    skipped: Skipped = defaultdict(list)
    totals = {row.line for row in rows if page and row.line in page.totals}
    rows = _data_rows(header, [row for row in rows if row.line not in totals], skipped, first)
    columns = _columns(name, header, rows)
    if totals := totals.union(_totals(columns, first)):
        skipped["totals"] = list(totals)
        rows = _data_rows(header, [row for row in rows if row.line not in totals], skipped, first)
        columns = _columns(name, header, rows)
    for row in rows:
        _check_width(name, row, header)
    notes.extend(f"Skipped {kind} ({on_lines(sorted(lines))})." for kind, lines in skipped.items())
    if page:
        page.compare_with_screen(columns, notes)
    if (decimal or (likely := _mark(columns, separator, first))) == ",":
        notes.append("Read commas in numbers as decimal marks.")
    return Sheet(name, path, separator, columns, decimal, decimal or likely)


def _mark(columns: list[Cells], separator: str, first: Sheet | None) -> str | None:
    """The decimal mark that some cells prove and none contradicts."""
    parsed = [pair for column in columns if column.are_numbers for pair in column.parsed.items()]
    if separator in ", " and not any("," in cell for cell, _ in parsed):
        return "."  # Where commas or spaces part the cells, 1.500 is one and a half.
    if len(marks := {number.mark for _, number in parsed if number} - {None}) == 1:
        return marks.pop()
    # A few new rows may prove nothing, but were saved in the same way as the first file.
    is_alike = first and (first.separator == separator or len(columns) == 1)
    return first.likely_mark if first and is_alike else None


def _columns(file: str, header: Row, rows: list[Row]) -> list[Cells]:
    if not rows or not header.cells:
        raise ValueError(f"{file} has a header, but no rows under it.")
    lines, padding = np.array([row.line for row in rows]), [""] * len(header.cells)
    written = zip(*(row.written + padding[len(row.written) :] for row in rows), strict=False)
    return [Cells(file, name, lines, w) for name, w in zip(_names(header), written, strict=False)]


def _totals(columns: list[Cells], first: Sheet | None) -> list[int]:
    def is_label(column: Cells, i: int) -> bool:
        word = column.lone_word(i)
        return bool(word) and not (first and first.has_label(column.name, word))

    return columns[0].lines[total_rows(columns, is_label)].tolist()


def _has_row_names(header: Row, rows: list[Row], separator: str) -> bool:
    """R writes no name above them. Decimal commas would also give each row one cell more."""
    names = [row.cells[0] for row in rows if len(row.cells) - 1 == header.filled > 1]
    if len(set(names)) < max(len(rows), 1) or not any(row.cells[-1] for row in rows):
        return False
    counts = names == [str(i + 1) for i in range(len(names))]
    return all(header.cells) and (separator != "," or counts or not any(map(parse, names)))


def _names(header: Row) -> list[str]:
    # numpy.savetxt writes its header as a comment, and some programs quote with apostrophes.
    names = [re.sub(r"^# ?(?=\w)", "", header.cells[0]), *header.cells[1:]]
    return [re.sub(r"^'(.*)'$", r"\1", name) for name in names]


def _locate_header(
    file: str, readings: dict[str, list[Row]], names: Sequence[str], spaces: str | None = None
) -> tuple[str, int]:
    """Pick a separator or a sheet, and a line: the first full row with the most of `names`."""
    wanted = {bare(name) for name in names}
    candidates = []
    for place, (key, top) in enumerate(readings.items()):
        rows = [row for row in top if row.filled]
        if not rows:
            continue
        width = max(statistics.multimode(len(row.cells) for row in rows[-20:]))
        for row in rows:
            # Spaces split titles and names too, so they must give the rows' width, or R's.
            splits_a_unit = any(cell.startswith(("(", "[")) for cell in row.cells)
            if key == spaces and (splits_a_unit or not 1 < len(row.cells) in (width, width - 1)):
                continue
            matches = len(wanted & {bare(name) for name in _names(row)})
            # A header fills its row, but for an index column's name; a title seldom does.
            fullness = sum(width > 1 and row.filled >= max(2, n) for n in (width / 2, width - 1))
            wordy = not any(re.fullmatch(r"[-+\d.,]+", cell) for cell in row.cells)
            rank = (matches, fullness, -place, wordy, -row.line)
            candidates.append((rank, key, row))
    if not candidates:
        raise ValueError(f"{file} is empty.")
    (matches, *_), key, row = max(candidates, key=lambda candidate: candidate[0])
    if not matches:
        raise ValueError(_no_such_column(file, names[0], _names(row)))
    return key, row.line


def _no_such_column(file: str, name: str, header: list[str]) -> str:
    problem = f"{file} has no column called {name!r}."
    if all(re.fullmatch(r"[-+\d.,;\s]*", cell) for cell in header):
        problem += " Does it lack a header? Put the columns' names on the first line."
    known = {bare(other): other for other in header if other}
    close = difflib.get_close_matches(bare(name), known, n=1)
    hint = f" Did you mean {known[close[0]]!r}?" if close else ""
    listed = ", ".join(repr(other[:60]) for other in header[:30] if other)
    return f"{problem}{hint} Its columns are {listed}{', ...' if len(header) > 30 else ''}."


def _data_rows(header: Row, rows: list[Row], skipped: Skipped, first: Sheet | None) -> list[Row]:
    def known(row: Row) -> bool:
        """Whether a new row starts with a label: one of the first table's, or any one word."""
        pairs = [(n, word) for n, word in zip(_names(header), row.cells, strict=False) if word]
        return bool(first and pairs and (pairs[0][1].isalpha() or first.has_label(*pairs[0])))

    kept = []
    for row in rows:
        if row.cells == header.cells:
            skipped["repeats of the header"].append(row.line)
        elif row.cells[0].startswith("#") and _is_short(row, header) and not known(row):
            skipped["comments"].append(row.line)
        else:
            kept.append(row)
    if len(kept) > 1 and _is_rule(*kept[:2]):
        skipped["dashes or units under the header"] = [kept.pop(0).line]
    while len(kept) > 1 and _is_note(kept, header) and not known(kept[-1]):
        skipped["text under the table"].append(kept.pop().line)
    return kept


def _is_rule(row: Row, below: Row) -> bool:
    """A line under the header, or a row of units: it has no number, and stands over numbers."""
    over = [a for a, b in zip(row.cells, below.cells, strict=False) if a and parse(b)]
    is_units = len(over) > 1 and not any(is_blank(c) or re.match(r"\W*\d", c) for c in over)
    return bool(over) and (is_units or not "".join(row.cells).strip("-–—"))


def _is_short(row: Row, header: Row) -> bool:
    return len(row.cells) != len(header.cells) or row.filled == 1 < header.filled


def _is_note(rows: list[Row], header: Row) -> bool:
    """Whether the last row has lost the table's shape: it has no numbers where they belong."""
    row, top = rows[-1], rows[: min(20, len(rows) - 1)]
    numeric = {i for other in top for i, cell in enumerate(other.cells) if parse(cell)}
    found = [cell for i, cell in enumerate(row.cells) if i in numeric and not is_mark(cell)]
    if any(map(parse, found)) or header.filled == 1:
        return False
    words = {(i, cell) for i, cell in enumerate(row.cells) if cell}
    if any(not words.isdisjoint(enumerate(other.cells)) for other in rows[-2::-1]):
        return False
    return _is_short(row, header) or len(found) > (row.filled == header.filled)


def _check_width(file: str, row: Row, header: Row) -> None:
    """Forgive a separator too many or too few at the end of a line, but never a shifted cell."""
    width = len(header.cells)
    if any(row.cells[width:]) or any(header.cells[len(row.cells) :]):
        hint = "Is the line cut off? A missing value still needs its separator."
        if len(row.cells) > width:
            hint = "Put quotes round a cell that contains the separator, or name the extra column."
        raise ValueError(
            f"{file}, line {row.line}: {len(row.cells)} cells, but the header on line "
            f"{header.line} has {width}. {hint}"
        )
