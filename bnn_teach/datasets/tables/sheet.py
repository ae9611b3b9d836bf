"""Find the header and the rows among a file's cells, however it was saved."""

import difflib
import itertools
import re
import statistics
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bnn_teach.datasets.tables import frames, sources, workbook
from bnn_teach.datasets.tables.cells import UNSAVED, Cells, loosely, on_lines
from bnn_teach.datasets.tables.numbers import is_blank, parse
from bnn_teach.datasets.tables.sources import Row

HEADER_WITHIN = 200  # rows from the top
# The comma comes late: a file with semicolons and decimal commas also splits at its commas.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
TOTAL = re.compile(r"((grand |sub-?)?totals?|sum|mean|average|summe|gesamt|moyenne):?", re.I)
# These may also be names, so they end a table only with further evidence.
STATISTIC = re.compile(r"((max|min)(imum)?|median|count|n|s[de]|std?\.? ?(dev\w*)?)\.?:?", re.I)
NAME_AND_UNIT = re.compile(r"(.+?) [(\[]([^()\[\]]+)[)\]]")


@dataclass(frozen=True)
class Sheet:
    """Named columns of one length. Only a text file has a `separator` other than a comma."""

    name: str
    path: Path | None
    separator: str
    columns: list[Cells]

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
    encoding: str | None,
    sheet: str | None,
    notes: list[str],
    first: Sheet | None = None,
) -> Sheet:
    """Read the table whose header holds `names`, adding to `notes` whatever was unusual.

    New rows are read in the light of the `first` table.
    """
    if frames.is_frame(source):
        return _frame_sheet(source, sheet, notes, first)
    path = sources.as_path(source)
    name, separator, page = path.name, ",", None
    if workbook.is_workbook(path):
        pages = workbook.read_pages(path, sheet)
        tops = {title: page.rows[:HEADER_WITHIN] for title, page in pages.items()}
        chosen, start = _locate_header(name, tops, names)
        page, rows = pages[chosen], pages[chosen].rows
        if len(pages) > 1:
            notes.append(f"Read the sheet {chosen!r}. For another, pass sheet='its name'.")
    elif sheet is not None:
        raise ValueError(f"{name} is not an .xlsx workbook, so it has no sheet {sheet!r}.")
    else:
        text = sources.decode(path, encoding, notes)
        tops = {s: sources.top_rows(name, text, s, HEADER_WITHIN) for s in SEPARATORS}
        if text.strip() and not any(tops.values()):
            list(sources.text_rows(name, text, ","))  # says why
        separator, start = _locate_header(name, tops, names, spaces=" ")
        rows = list(sources.text_rows(name, text, separator))
    if title := [row.line for row in rows if row.line < start and row.filled]:
        notes.append(f"Skipped the text above the header ({on_lines(title)}).")
    header, *rows = [row for row in rows if row.line >= start]
    if separator != "," and len(header.cells) > 1:
        notes.append(f"Split the columns at {SEPARATORS[separator]}.")
    rows = _data_rows(header, rows, notes, first)
    if not rows or not header.cells:
        raise ValueError(f"{name} has a header, but no rows under it.")
    lines = np.array([row.line for row in rows])
    written = zip(*(_fit(name, row, header) for row in rows), strict=True)
    columns = [Cells(name, n, lines, w) for n, w in zip(_names(header), written, strict=True)]
    if page:
        page.compare_with_screen(columns, notes)
    return Sheet(name, path, separator, columns)


def _frame_sheet(frame: Any, sheet: str | None, notes: list[str], first: Sheet | None) -> Sheet:
    """Every row of a DataFrame is data."""
    if sheet is not None:
        raise ValueError(f"A DataFrame is not an .xlsx workbook, so it has no sheet {sheet!r}.")
    columns = frames.columns_of(frame)
    for column in columns:
        last = column.source.iloc[-1]
        total = isinstance(last, str) and TOTAL.fullmatch(last) and column.written.count(last) == 1
        if total and not (first and first.has_label(column.name, last)):
            notes.append(
                f"Used the last row, {last!r}, as data. If it is not, pass frame.iloc[:-1]."
            )
    return Sheet(frames.NAME, None, ",", columns)


def _names(header: Row) -> list[str]:
    # numpy.savetxt writes its header as a comment, and some programs quote with apostrophes.
    names = [re.sub(r"^# ?(?=\w)", "", header.cells[0]), *header.cells[1:]]
    return [name[1:-1] if name[:1] == name[1:][-1:] == "'" else name for name in names]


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
            # Spaces split titles and names too, so they must give exactly the rows' width.
            if key == spaces and not len(row.cells) == width > 1:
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
    if any(re.fullmatch(r"[-+\d.,;\s]+", cell) for cell in header):
        return f"{problem} Does it lack a header? Put the columns' names on the first line."
    known = {bare(other): other for other in header if other}
    close = difflib.get_close_matches(bare(name), known, n=1)
    hint = f" Did you mean {known[close[0]]!r}?" if close else ""
    listed = ", ".join(repr(other[:60]) for other in header[:30] if other)
    return f"{problem}{hint} Its columns are {listed}{', ...' if len(header) > 30 else ''}."


def _data_rows(header: Row, rows: list[Row], notes: list[str], first: Sheet | None) -> list[Row]:
    def known(row: Row) -> bool:
        """Whether it starts with a label that the first table has, such as "Average"."""
        pairs = (pair for pair in zip(_names(header), row.cells, strict=False) if pair[1])
        return first is not None and first.has_label(*next(pairs, ("", "")))

    while rows and not rows[-1].filled:
        rows.pop()
    skipped: dict[str, list[int]] = {}
    kept = []
    for row in rows:
        if not row.filled:
            skipped.setdefault("empty rows", []).append(row.line)
        elif row.cells == header.cells:
            skipped.setdefault("repeats of the header", []).append(row.line)
        elif _is_comment(row, header) and not known(row):
            skipped.setdefault("comments", []).append(row.line)
        else:
            kept.append(row)
    if len(kept) > 1 and _is_rule(*kept[:2]):
        skipped["dashes under the header"] = [kept.pop(0).line]
    while len(kept) > 1 and _is_footer(kept[-1], kept[:-1], header) and not known(kept[-1]):
        skipped.setdefault("totals or text under the table", []).insert(0, kept.pop().line)
    notes.extend(f"Skipped {kind} ({on_lines(lines)})." for kind, lines in skipped.items())
    return kept


def _is_rule(row: Row, below: Row) -> bool:
    """A line under the header, or a row that says that no column has a unit."""
    over_numbers = any(a and parse(b) for a, b in zip(row.cells, below.cells, strict=False))
    return over_numbers and not "".join(row.cells).strip("-–—")


def _is_comment(row: Row, header: Row) -> bool:
    # "#N/A" and "#12" are cells of a full row, not comments.
    alone = row.filled == 1 < header.filled
    return row.cells[0].startswith("#") and (alone or len(row.cells) != len(header.cells))


def _is_footer(row: Row, above: list[Row], header: Row) -> bool:
    label = next(cell for cell in row.cells if cell)
    place = row.cells.index(label)
    if any(other.cells[place : place + 1] == [label] for other in above):
        return False  # A category, such as "average" among "good" and "poor".
    if TOTAL.fullmatch(label) or set(row.cells) <= {UNSAVED, ""}:
        return True
    among_numbers = any(parse(cell) for cell in above[0].cells[place : place + 1])
    if STATISTIC.fullmatch(label):
        before = next(cell for cell in above[-1].cells if cell)
        follows = TOTAL.fullmatch(before) or (STATISTIC.fullmatch(before) and len(label) > 2)
        if among_numbers or follows or _holds_extremes(row, above, label):
            return True
    # A lone word in a column of words is a row with gaps, unless the row is also short.
    pairs = zip(row.cells, above[0].cells, strict=False)
    out_of_place = len(row.cells) < header.filled and row.filled == 1
    out_of_place |= any(cell and not is_blank(cell) and parse(first) for cell, first in pairs)
    return out_of_place and row.filled <= header.filled / 2 and not any(map(parse, row.cells))


def _holds_extremes(row: Row, above: list[Row], label: str) -> bool:
    """Whether each number in a row called Max, or Min, is that of its column."""
    pick, found = {"max": max, "min": min}.get(label[:3].lower()), []
    for cell, *others in itertools.zip_longest(*(r.cells for r in (row, *above)), fillvalue=""):
        values = [n.point or n.comma or 0 for n in map(parse, (cell, *others)) if n]
        if pick and parse(cell) and values[1:]:
            found.append(values[0] == pick(values[1:]))
    return bool(found) and all(found)


def _fit(file: str, row: Row, header: Row) -> list[str]:
    """Forgive a separator too many or too few at the end of a line, but never a shifted cell."""
    width = len(header.cells)
    if any(row.cells[width:]) or any(header.cells[len(row.cells) :]):
        hint = (
            "Put quotes round a cell that contains the separator, or name the extra column."
            if len(row.cells) > width
            else "Is the line cut off? A missing value still needs its separator."
        )
        raise ValueError(
            f"{file}, line {row.line}: {len(row.cells)} cells, but the header on line "
            f"{header.line} has {width}. {hint}"
        )
    return row.written[:width] + [""] * (width - len(row.written))
