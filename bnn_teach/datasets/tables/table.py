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
from bnn_teach.datasets.tables.cells import CALCULATE, MAX_CATEGORIES, UNSAVED, Cells, on_lines
from bnn_teach.datasets.tables.columns import (
    UNSEEN,
    NumberColumn,
    TextColumn,
    categories,
    is_gap,
    refuse_a_code,
)
from bnn_teach.datasets.tables.sheet import Sheet, fold, read_sheet

MAX_VALUES = 50_000_000  # 400 MB of inputs; one-hot columns can multiply a file's size.
FEW_LEVELS = 10  # A target with no more whole numbers than this may hold classes.
# The last word of a name that may label the rows. After an id, the numbers need only differ.
LABEL = re.compile(
    r"(?P<id>(.*\W)?(id|#)|id\W.*|index|row( ?names?)?|unnamed: 0|no\.?|nr\.?)|"
    r".*(userid|\bno\.?|nr\.?|\bnum|\bnumber)|obs(ervation)?|case|record|sample"
)
Column = NumberColumn | TextColumn


@dataclass(frozen=True, eq=False, repr=False)
class NewRows:
    """Inputs `x` (M, D) to predict on. Row i comes from line `lines[i]` of the file."""

    x: np.ndarray
    lines: np.ndarray
    notes: tuple[str, ...]
    _table: "Table"
    _sheet: Sheet
    _remarks: list[str]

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
        table, sheet = self._table, self._sheet
        mark = sheet.likely_mark or ("," if sheet.separator == ";" else ".")
        ours = predictions.columns_for(table, prediction, estimate, interval, len(self.x), mark)
        path, inputs = Path(path).expanduser(), [sheet.path, table._sheet.path]
        extra = {**(extra or {}), **({"remark": self._remarks} if any(self._remarks) else {})}
        predictions.write(path, sheet, self.lines.tolist(), extra, ours, mark, inputs)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Table(Dataset):
    """A `Dataset` from a file. Row i is from line `lines[i]`; `notes` says what was done."""

    lines: np.ndarray
    notes: tuple[str, ...]
    _columns: tuple[Column, ...]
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
        headers = [column.first.name for column in self._columns]
        found = read_sheet(path, headers, decimal, encoding, sheet, notes, first=self._sheet)
        cells, places = found.columns, [found.find(header) for header in headers]
        used = set(places)
        if unused := [repr(c.name) for i, c in enumerate(cells) if c.name and i not in used]:
            notes.append(f"Did not use {', '.join(unused)}.")
        values, remarks = [], np.full(len(found.lines), "", object)
        for column, place in zip(self._columns, places, strict=True):
            new = cells[place] = replace(cells[place], na_values=column.first.na_values)
            new.check(notes, isinstance(column, NumberColumn))
            if isinstance(column, TextColumn):
                values.append(column.read(new, notes))
                remarks[column.codes(values[-1]) == UNSEEN] = f"unreliable: unknown {new.name}"
                continue
            numbers, unit = found.numbers(place)
            column.compare_units(new, numbers, unit)
            refuse_a_code(new, np.append(column.values, numbers))
            values.append(numbers)
        lines = found.lines
        keep = _usable_rows(np.ones(len(lines), bool), values, lines, self._missing, notes)
        if not keep.any():
            raise ValueError(f"{found.name}: every row has a missing value.")
        x = _encode(self._columns, [v[keep] for v in values], lines[keep], notes)
        return NewRows(x, lines[keep], found.report(notes, quiet), self, found, [*remarks[keep]])

    def _select(self, chosen: np.ndarray) -> Self:
        return replace(super()._select(chosen), lines=self.lines[chosen])


def read_table(
    path: Any,
    *,
    target: str,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    missing: Literal["fill", "drop"] = "fill",
    na_values: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None,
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
    na_values    other values that mean "missing": [-999], or for one column {"age": [99]}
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
    found = read_sheet(path, [target], decimal, encoding, sheet, notes)
    cells, lines = found.columns, found.lines
    _name_missing(found, na_values)
    goal = found.find(target)
    dropped, labelled = _find_all(found, drop), _find_all(found, categorical)
    labelled |= {i for i, column in enumerate(cells) if column.labels}
    if goal in dropped:
        raise ValueError(f"{target!r} is the target, so it cannot be dropped.")

    def read_column(i: int) -> tuple[np.ndarray, str]:
        found.find(cells[i].name)  # Refuses two columns of one name.
        cells[i].check(notes, as_numbers := cells[i].are_numbers and i not in labelled)
        if not as_numbers:
            return cells[i].as_labels() if i in labelled else cells[i].as_words(notes=notes), ""
        values, unit = found.numbers(i)
        refuse_a_code(cells[i], values)
        return values, unit

    if goal not in labelled and (reason := _why_useless(cells[goal])):
        raise ValueError(f"{found.name}: {target!r} cannot be the target: {reason}.")
    y, y_unit = read_column(goal)
    inputs = {}
    for i, column in enumerate(cells):
        if i == goal or i in dropped or not (column.name or column.filled):
            continue
        if i not in labelled and (reason := _why_not_input(column, missing)):
            notes.append(f"Left out {column.name or f'column {i + 1}'!r}: {reason}.")
        else:
            inputs[i] = read_column(i)
            if i not in labelled and column.are_numbers and _label(column):
                notes.append(f"Used {column.name!r}; for a mere label, drop=[{column.name!r}].")

    keep = ~is_gap(y)
    if not keep.all():
        notes.append(f"Dropped the rows with no target ({on_lines(lines[~keep])}).")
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
        notes=found.report(notes, quiet),
        _columns=columns,
        _missing=missing,
        _sheet=found,
    )


def _name_missing(sheet: Sheet, named: Any) -> None:
    if isinstance(named, Mapping):
        named = {sheet.find(name): values for name, values in named.items()}
    else:
        named = dict.fromkeys(() if named is None else range(len(sheet.columns)), named)
    for i, values in named.items():
        sheet.columns[i] = replace(sheet.columns[i], na_values=list(map(str, np.ravel(values))))


def _find_all(sheet: Sheet, names: Sequence[str]) -> set[int]:
    return {sheet.find(name) for name in ([names] if isinstance(names, str) else names)}


def _why_useless(cells: Cells) -> str | None:
    if not cells.filled:
        return "it is empty"
    if cells.are_numbers:
        return None
    if cells.are_dates():
        return "it holds dates or times; to use them, make a column of days or hours elapsed"
    if set(cells.counts) == {UNSAVED}:
        return f"it holds formulas that were saved without their values; {CALCULATE}"
    distinct = len(cells.usual)
    if distinct > min(MAX_CATEGORIES, max(10, cells.filled / 2)):
        return (
            f"its {distinct} different texts, such as {next(iter(cells.counts))[:40]!r}, look "
            f"like names or remarks; if they are categories, pass categorical=[{cells.name!r}]"
        )
    return None


def _why_not_input(cells: Cells, missing: str) -> str | None:
    if reason := _why_useless(cells) or (None if cells.name else "it has no name"):
        return reason
    odd = [cell for cell, number in cells.parsed.items() if cells.are_numbers and not number]
    if len(odd) > 3 and sum(cells.counts[cell] for cell in odd) > cells.filled / 20:  # not slips
        return f"it mixes numbers with {len(odd)} different texts, such as {odd[0][:40]!r}"
    if len(cells.lines) > 2 and _identifies_rows(cells):
        return "it only identifies the rows"
    if missing == "drop" and cells.filled < len(cells.lines) / 2:
        return "it is mostly empty, and would cost most of the rows"
    return None


def _identifies_rows(cells: Cells) -> bool:
    if not cells.are_numbers:
        return len(cells.counts) == len(cells.lines) and UNSAVED not in cells.counts
    if not (name := _label(cells)):
        return False
    levels = np.unique(cells.amounts("."))
    are_serials = len(levels) == len(cells.lines) and np.all(levels % 1 == 0)
    return bool(are_serials and (name["id"] or np.ptp(levels) == len(levels) - 1))


def _label(cells: Cells) -> re.Match[str] | None:
    return LABEL.fullmatch(fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cells.name)))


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
    notes.append(f"Dropped the rows with a missing input ({on_lines(lines[gaps])}).")
    return keep & ~gaps


def _learn(
    sheet: Sheet, i: int, values: np.ndarray, unit: str, exact: bool, notes: list[str]
) -> Column:
    if values.dtype != object:
        median = float(np.nanmedian(values))
        return NumberColumn(sheet.columns[i], sheet.short_name(i), unit, median, np.unique(values))
    found = categories(values)
    listed = ", ".join(found[:8]) + (", ..." if len(found) > 8 else "")
    notes.append(f"Turned {sheet.header[i]!r} into {len(found)} inputs of 0 or 1: {listed}.")
    return TextColumn(sheet.columns[i], found, exact)


def _encode(
    columns: Sequence[Column], values: list[np.ndarray], lines: np.ndarray, notes: list[str]
) -> np.ndarray:
    widths = {column.first.name: len(column.labels()) for column in columns}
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
