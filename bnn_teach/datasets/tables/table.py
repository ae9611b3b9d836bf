"""`read_table`: decide what to do with each column, do it, and say so."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from bnn_teach.datasets.dataset import Dataset
from bnn_teach.datasets.tables import predictions
from bnn_teach.datasets.tables.cells import CALCULATE, MAX_CATEGORIES, Cells, on_lines
from bnn_teach.datasets.tables.columns import (
    NumberColumn,
    NumberReader,
    TextColumn,
    categories,
    is_gap,
    largest,
)
from bnn_teach.datasets.tables.sheet import Sheet, fold, read_sheet

MAX_VALUES = 50_000_000  # 400 MB of inputs; one-hot columns can multiply a file's size.
FEW_LEVELS = 10  # A target with no more whole numbers than this may hold classes.
ID_NAME = re.compile(r"(.*\W)?(id|no\.|nr\.?|#)|id\W.*|index|row( ?names?)?|unnamed: 0|no")
# These may name a quantity too, so the column must also number the rows, from any start.
NUMBER_NAME = re.compile(r".*(\bno|nr|\bnum|\bnumber)")
# These say still less, so it must count down the rows from 0 or 1.
COUNTER_NAME = re.compile(r".*(id|no|number|num|index)|obs(ervation)?|case|record|sample")
Column = NumberColumn | TextColumn


@dataclass(frozen=True, eq=False, repr=False)
class NewRows:
    """Inputs `x` (M, D) to predict on. Row i comes from line `lines[i]` of the file."""

    x: np.ndarray
    lines: np.ndarray
    notes: tuple[str, ...]
    _origin: tuple["Table", Sheet, str]  # the last is the decimal mark

    def __repr__(self) -> str:
        return f"<NewRows: x of shape {self.x.shape}>"

    def write_predictions(
        self,
        path: str | os.PathLike[str],
        prediction: Any,
        *,
        estimate: np.ndarray | None = None,
        interval: tuple[np.ndarray, np.ndarray] | None = None,
        extra: Mapping[str, Sequence[Any]] | None = None,
    ) -> None:
        """Write a CSV file of these rows, as they came, with `fit.predict(self.x)` beside them.

        estimate  numbers to write in place of the model's mean
        interval  (low, high), a 95% interval to write in place of the model's own
        extra     further columns, each with a value for every row of `x`

        Only unedited predictions of this target are replaced. Any other file gets an error.
        """
        table, sheet, mark = self._origin
        ours = predictions.columns_for(table, prediction, estimate, interval, len(self.x), mark)
        path, inputs = Path(path).expanduser(), [sheet.path, table._sheet.path]
        predictions.write(path, sheet, self.lines.tolist(), extra or {}, ours, mark, inputs)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Table(Dataset):
    """A `Dataset` from a file. Row i is from line `lines[i]`; `notes` says what was done."""

    lines: np.ndarray
    notes: tuple[str, ...]
    _columns: tuple[Column, ...]
    _reader: NumberReader
    _missing: str
    _sheet: Sheet

    def column(self, name: str) -> np.ndarray:
        """Any column of the file as text, (N,), even one that is not an input."""
        cells = self._sheet.columns[self._sheet.find(name)]
        return np.array([cells.text[i] for i in np.searchsorted(cells.lines, self.lines)])

    def read_new(
        self,
        path: Any,
        *,
        decimal: Literal[".", ","] | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        quiet: bool = False,
    ) -> NewRows:
        """Read rows to predict on, and treat them exactly as this table's rows were treated.

        Columns are matched by name, in any order. The target is not needed.
        """
        notes: list[str] = []
        headers = [column.header for column in self._columns]
        found = read_sheet(path, headers, encoding, sheet, notes, first=self._sheet)
        cells = found.columns
        places = [found.find(header) for header in headers]
        used = set(places)
        if unused := [repr(c.name) for i, c in enumerate(cells) if c.name and i not in used]:
            notes.append(f"Did not use {', '.join(unused)}.")
        read = NumberReader.of(found, decimal, notes, earlier=self._reader)
        values = []
        for column, place in zip(self._columns, places, strict=True):
            cells[place].check(notes)
            if isinstance(column, TextColumn):
                values.append(column.read(cells[place], notes))
                continue
            numbers, unit = read(cells[place])
            column.compare_units(cells[place], numbers, unit, notes)
            values.append(numbers)
        lines = found.lines
        keep = _usable_rows(np.ones(len(lines), bool), values, lines, self._missing, notes)
        if not keep.any():
            raise ValueError(f"{found.name}: every row has a missing value.")
        x = _encode(self._columns, [v[keep] for v in values], lines[keep], notes)
        mark = read.given_mark or read.likely_mark or ("," if found.separator == ";" else ".")
        return NewRows(x, lines[keep], _report(found, notes, quiet), (self, found, mark))

    def _select(self, chosen: np.ndarray) -> Self:
        return replace(super()._select(chosen), lines=self.lines[chosen])


def read_table(
    path: Any,
    *,
    target: str,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    missing: Literal["fill", "drop"] = "fill",
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    quiet: bool = False,
) -> Table:
    """Read a CSV file, an .xlsx workbook or a DataFrame, and print what had to be done to it.

    target       the column to predict; text, or just 0 and 1, becomes class labels
    drop         columns to leave out
    categorical  columns (the target too) whose cells are labels, taken exactly as written
    missing      "fill" a missing input with its column's median, or "drop" the row
    decimal      the decimal mark, needed only if the file leaves it open (is 1,500 one and a half?)
    encoding     needed only if it is not UTF-8, or one of those that Excel saves
    sheet        a workbook's sheet; by default, the first that has the target
    quiet        keep the report in `.notes` without printing it
    """
    if not isinstance(target, str) or not target.strip():
        raise ValueError(f"target must be a column's name, not {target!r}.")
    if missing not in ("fill", "drop"):
        raise ValueError(f"missing must be 'fill' or 'drop', not {missing!r}.")
    notes: list[str] = []
    found = read_sheet(path, [target], encoding, sheet, notes)
    cells = found.columns
    lines = found.lines
    goal = found.find(target)
    dropped, labelled = _find_all(found, drop), _find_all(found, categorical)
    labelled |= {i for i, column in enumerate(cells) if column.labels}
    if goal in dropped:
        raise ValueError(f"{target!r} is the target, so it cannot be dropped.")
    read = NumberReader.of(found, decimal, notes)

    def read_column(i: int) -> tuple[np.ndarray, str]:
        found.find(cells[i].name)  # Refuses two columns of one name.
        cells[i].check(notes)
        if i in labelled:
            return cells[i].as_labels(), ""
        return read(cells[i]) if cells[i].are_numbers else (cells[i].as_words(notes=notes), "")

    if goal not in labelled and (reason := _why_useless(cells[goal])):
        raise ValueError(f"{found.name}: {target!r} cannot be the target: {reason}.")
    y, y_unit = read_column(goal)
    inputs = {}
    for i, column in enumerate(cells):
        if i == goal or i in dropped or not (column.name or column.filled):
            continue
        if i not in labelled and (reason := _why_not_input(column, missing)):
            notes.append(
                f"Left out {repr(column.name) if column.name else f'column {i + 1}'}: {reason}."
            )
        else:
            inputs[i] = read_column(i)
            if i not in labelled and column.are_numbers and _looks_like_labels(column):
                notes.append(
                    f"Used {column.name!r} as a quantity. If it only labels or counts the rows, "
                    f"pass drop=[{column.name!r}]."
                )

    keep = ~is_gap(y)
    if not keep.all():
        notes.append(f"Dropped the rows with no target ({on_lines(lines[~keep].tolist())}).")
    # A column that is left out costs no rows, even one that is constant only in complete rows.
    inputs = _varying(inputs, keep, found, notes)
    complete = _usable_rows(keep, [values for values, _ in inputs.values()], lines, missing, [])
    if complete.sum() > 1:
        inputs = _varying(inputs, complete, found, notes)
    keep = _usable_rows(keep, [values for values, _ in inputs.values()], lines, missing, notes)
    if len(set(y[keep])) < 2:
        raise ValueError(
            f"{found.name}: {target!r} needs at least two different values, but has "
            f"{len(set(y[keep]))} in the {keep.sum()} usable rows. {' '.join(notes)}".strip()
        )
    if not inputs:
        raise ValueError(f"{found.name} has no usable input column. {' '.join(notes)}".strip())

    columns = tuple(
        _learn(found, i, values[keep], unit, i in labelled, notes)
        for i, (values, unit) in inputs.items()
    )
    x = _encode(columns, [values[keep] for values, _ in inputs.values()], lines[keep], notes)
    x_names, x_units = zip(*(label for column in columns for label in column.labels()), strict=True)
    y, classes = _target(y[keep], cells[goal].name, notes)
    return Table(
        name=found.name,
        x=x,
        y=y,
        x_names=x_names,
        x_units=x_units,
        y_name=found.short_name(goal) if y_unit else cells[goal].name,
        y_unit=y_unit,
        classes=classes,
        lines=lines[keep],
        notes=_report(found, notes, quiet),
        _columns=columns,
        _reader=read,
        _missing=missing,
        _sheet=found,
    )


def _find_all(sheet: Sheet, names: Sequence[str]) -> set[int]:
    return {sheet.find(name) for name in ([names] if isinstance(names, str) else names)}


def _why_useless(cells: Cells) -> str | None:
    if not cells.filled:
        return "it is empty"
    if cells.unsaved == cells.filled:
        return f"it holds formulas that were saved without their values; {CALCULATE}"
    if cells.are_numbers:
        return None
    if cells.are_dates():
        return "it holds dates or times; to use them, make a column of days or hours elapsed"
    distinct = len({cell.casefold() for cell in cells.counts})
    if distinct > min(MAX_CATEGORIES, max(10, cells.filled / 2)):
        return (
            f"its {distinct} different texts, such as {next(iter(cells.counts))[:40]!r}, look "
            f"like names or remarks; if they are categories, pass categorical=[{cells.name!r}]"
        )
    return None


def _why_not_input(cells: Cells, missing: str) -> str | None:
    if reason := _why_useless(cells):
        return reason
    if not cells.name:
        return "it has no name"
    if cells.unsaved:
        return None  # Its kind is not known yet, so reading it will be refused.
    if cells.are_numbers and (codes := cells.codes()):
        return f"it mixes numbers with {len(codes)} different texts, such as {codes[0][:40]!r}"
    if len(cells.lines) > 2 and _identifies_rows(cells):
        return "it only identifies the rows"
    if missing == "drop" and cells.filled < len(cells.lines) / 2:
        return "it is mostly empty, and would cost most of the rows"
    return None


def _identifies_rows(cells: Cells) -> bool:
    if not cells.are_numbers:
        return len(cells.counts) == len(cells.lines)
    name, serials = _words(cells.name), cells.serials
    if serials is None:
        return False
    return bool(
        ID_NAME.fullmatch(name)
        or (NUMBER_NAME.fullmatch(name) and np.ptp(serials) == len(serials) - 1)
        or (COUNTER_NAME.fullmatch(name) and _counts_rows(cells))
    )


def _words(name: str) -> str:
    """`PassengerId` ends in the word "id"; `paid` does not."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _counts_rows(cells: Cells) -> bool:
    values = cells.serials
    return values is not None and values[0] <= 1 and bool(np.all(np.diff(values) == 1))


def _looks_like_labels(cells: Cells) -> bool:
    name = _words(cells.name)
    if name != "no" and (ID_NAME.fullmatch(name) or NUMBER_NAME.fullmatch(name)):  # NO is a gas
        return True
    return len(cells.lines) >= 20 and _counts_rows(cells)


def _varying(
    inputs: dict[int, tuple[np.ndarray, str]], keep: np.ndarray, sheet: Sheet, notes: list[str]
) -> dict[int, tuple[np.ndarray, str]]:
    varying = {}
    for i, (values, unit) in inputs.items():
        known = values[keep & ~is_gap(values)]
        if np.any(known != known[:1]):
            varying[i] = values, unit
        else:
            notes.append(f"Left out {sheet.header[i]!r}: it is constant.")
    return varying


def _usable_rows(
    keep: np.ndarray, values: list[np.ndarray], lines: np.ndarray, missing: str, notes: list[str]
) -> np.ndarray:
    gaps = keep & np.any([is_gap(column) for column in values], axis=0)
    if missing == "fill" or not gaps.any():
        return keep
    notes.append(f"Dropped the rows with a missing input ({on_lines(lines[gaps].tolist())}).")
    return keep & ~gaps


def _learn(
    sheet: Sheet, i: int, values: np.ndarray, unit: str, exact: bool, notes: list[str]
) -> Column:
    header = sheet.header[i]
    if values.dtype != object:
        median = float(np.nanmedian(values))
        return NumberColumn(sheet.columns[i], sheet.short_name(i), unit, median, largest(values))
    found = categories(values)
    listed = ", ".join(found[:8]) + (", ..." if len(found) > 8 else "")
    notes.append(f"Turned {header!r} into {len(found)} inputs of 0 or 1: {listed}.")
    return TextColumn(header, found, exact)


def _encode(
    columns: Sequence[Column], values: list[np.ndarray], lines: np.ndarray, notes: list[str]
) -> np.ndarray:
    widths = {column.header: len(column.labels()) for column in columns}
    if len(lines) * sum(widths.values()) > MAX_VALUES:
        raise ValueError(
            f"{len(lines):,} rows of {sum(widths.values()):,} inputs are over the limit of "
            f"{MAX_VALUES:,} values. Drop {max(widths, key=widths.__getitem__)!r}, or some rows."
        )
    return np.hstack([c.encode(v, lines, notes) for c, v in zip(columns, values, strict=True)])


def _target(y: np.ndarray, name: str, notes: list[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    if y.dtype != object:
        levels = np.unique(y)
        if levels.tolist() != [0, 1]:
            if len(levels) <= min(FEW_LEVELS, len(y) - 1) and np.all(levels % 1 == 0):
                notes.append(
                    f"Read the target {name!r} as a quantity, though it holds only "
                    f"{', '.join(f'{level:.0f}' for level in levels)}. If these are classes, "
                    f"pass categorical=[{name!r}]."
                )
            return y, ()
        y = y.astype(int).astype(str).astype(object)
    classes = categories(y)
    label = {word: k for k, word in enumerate(classes)}
    listed = ", ".join(f"{k} = {word!r}" for word, k in label.items())
    notes.append(f"Read the target {name!r} as classes: {listed}.")
    return np.array([label[word] for word in y]), classes


def _report(sheet: Sheet, notes: list[str], quiet: bool) -> tuple[str, ...]:
    if notes and not quiet:
        print(f"{sheet.name}:", *notes, sep="\n  ")
    return tuple(notes)
