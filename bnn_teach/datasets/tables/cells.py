"""One column of a table, and what its cells can be read as."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bnn_teach.datasets.tables import numbers
from bnn_teach.datasets.tables.numbers import Number
from bnn_teach.datasets.tables.sources import tidy

MAX_CATEGORIES = 50
UNSAVED = "<formula>"  # stands for a formula that was saved without its value
CALCULATE = "open the workbook in Excel, let it calculate, and save it"
# A clock's two parts, or a date's three. `1-5` and `May` may be categories.
CLOCK = r"\b([01]?\d|2[0-3]):[0-5]\d|:\d\d:"
DATE = re.compile(CLOCK + r"|\d(?P<s>[-./])\w+(?P=s)\d|\b\d\d?[.,]? ([^\W\d]{3,} )?\d{4}\b")


@dataclass(eq=False)
class Cells:
    """One column, with the line of each cell."""

    file: str
    name: str
    lines: np.ndarray
    source: Any  # the cells as the user has them
    labels: bool = False  # whether the source itself says that they are categories
    remarks: list[str] = field(default_factory=list)  # for the report, if the column is used
    na_values: Sequence[str] | None = None  # what the user says stands for a missing value

    @cached_property
    def written(self) -> Sequence[str]:
        return self.source

    @cached_property
    def text(self) -> list[str]:
        tidied = {cell: tidy(cell) for cell in dict.fromkeys(self.written)}
        if named := set(map(_meaning, self.na_values or ())):
            tidied = {cell: "" if _meaning(to) in named else to for cell, to in tidied.items()}
        return [tidied[cell] for cell in self.written]

    @property
    def filled(self) -> int:
        return self.counts.total()

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each value occurs, blanks aside."""
        return Counter({v: n for v, n in Counter(self.text).items() if not numbers.is_blank(v)})

    @cached_property
    def usual(self) -> dict[str, str]:
        """The commonest way to write each value, by its loose spelling."""
        ranked = sorted(reversed(self.counts), key=lambda cell: (self.counts[cell], cell.isascii()))
        return {loosely(cell): str(cell) for cell in ranked}

    @cached_property
    def parsed(self) -> dict[str, Number | None]:
        """Each value as a number, or None for a slip. Marks for a missing value are left out."""
        found = {cell: numbers.parse(cell) for cell in self.counts}
        marks = {cell for cell, number in found.items() if not number and numbers.is_mark(cell)}
        are_labels = sum(any(map(str.isalpha, mark)) for mark in marks) > 2
        return {cell: n for cell, n in found.items() if are_labels or cell not in marks}

    @cached_property
    def are_numbers(self) -> bool:
        """Most cells are numbers, or most different values: a word is then never a category."""
        found = [self.counts[cell] for cell, number in self.parsed.items() if number]
        return 2 * sum(found) >= self.filled > 0 or 2 * len(found) > max(len(self.counts), 4)

    def amounts(self, mark: str) -> np.ndarray:
        """The numbers (N,), with this decimal mark where they leave it open, and NaN for others."""
        found = {cell: number for cell, number in self.parsed.items() if number}
        read = {c: n.point if (n.mark or mark) == "." else n.comma for c, n in found.items()}
        return np.array([read.get(cell, np.nan) for cell in self.text], float)

    def lone_word(self, i: int) -> str:
        """The text of a cell, if it is no number and no other cell has it."""
        word = self.text[i]
        return word if self.counts[word] == 1 and not self.parsed.get(word) else ""

    @cached_property
    def blanks(self) -> set[str]:
        """What is written in place of a value, such as NA."""
        return set(self.text).difference(self.counts, [""])

    def check(self, notes: list[str], as_numbers: bool) -> None:
        """Before the column is used, say what its cells do not show."""
        if UNSAVED in self.counts:
            raise self.error(UNSAVED, f"was saved without its value: {CALCULATE}.")
        notes += self.remarks
        marks = {cell for cell in self.blanks if cell.lower() in numbers.ERRORS}
        if marks := marks.union(self.counts.keys() - self.parsed.keys() if as_numbers else ()):
            lines = on_lines(self.lines[[cell in marks for cell in self.text]])
            notes.append(f"In {self.name!r}, read {', '.join(sorted(marks))} as missing ({lines}).")

    @property
    def in_percent(self) -> bool:
        return any(number.unit == "%" for number in self.parsed.values() if number)

    def are_dates(self) -> bool:
        sample = [cell for cell, _ in self.counts.most_common(100)]
        return sum(bool(DATE.search(cell)) for cell in sample) > len(sample) / 2

    def as_numbers(self, mark: str | None, likely_mark: str | None) -> tuple[np.ndarray, str]:
        """The values (N,), NaN where blank, and the unit that the cells carry.

        `mark` is the decimal mark if the user gave one. Otherwise the column's own cells
        decide, and `likely_mark`, from the rest of the file, breaks a tie.
        """
        marks = Counter(n.mark for n in self.parsed.values() if n and n.mark)
        mark = mark or (marks.most_common(1)[0][0] if marks else likely_mark)
        units = Counter(n.unit for n in self.parsed.values() if n and (n.unit or n.point != 0))
        unit = units.most_common(1)[0][0] if units else ""
        values = {cell: self._value(cell, mark, unit) for cell in self.parsed}
        return np.array([values.get(cell, np.nan) for cell in self.text]), unit

    def as_words(self, *, notes: list[str]) -> np.ndarray:
        """The cells (N,), "" where blank. `Yes` and `yes` become the commoner of the two."""
        spelling = {cell: self.usual[loosely(cell)] for cell in self.counts}
        if merged := [f"{cell!r} as {to!r}" for cell, to in spelling.items() if cell != to]:
            notes.append(f"In {self.name!r}, read {', '.join(merged[:5])}: they hardly differ.")
        if blanks := sorted(cell for cell in self.blanks if cell.lower() not in numbers.ERRORS):
            notes.append(
                f"In {self.name!r}, read {', '.join(map(repr, blanks))} as missing. If it is a "
                f"label, read the table with categorical=[{self.name!r}]."
            )
        return np.array([spelling.get(cell, "") for cell in self.text], dtype=object)

    def as_labels(self, known: Collection[str] | None = None) -> np.ndarray:
        """The cells (N,) as written, "" where missing. Among words, NA and - are labels too.

        In new rows, they are labels if they are among the first file's, which are `known`.
        """
        if known is None:
            words = not self.are_numbers
            known = {cell for cell in self.blanks if words and cell.lower() not in numbers.ERRORS}
        missing = self.blanks.difference(known)
        return np.array(["" if cell in missing else str(cell) for cell in self.text], dtype=object)

    def error(self, cell: str, problem: str) -> ValueError:
        line = self.lines[self.text.index(cell)]
        return ValueError(
            f"{self.file}, line {line}, column {self.name!r}: {cell[:60]!r} {problem}"
        )

    def _value(self, cell: str, mark: str | None, unit: str) -> float:
        number = self.parsed[cell]
        if number is None:
            option = "categorical" if len(self.counts) <= MAX_CATEGORIES else "drop"
            raise self.error(
                cell,
                f"is not a number. If it means 'no value', pass na_values=[{cell!r:.60}]; "
                f"if the column holds labels, {option}=[{self.name!r}].",
            )
        if mark is None and number.point != number.comma:
            raise self.error(
                cell,
                f"could be {number.point:g} or {number.comma:g}. "
                "Pass decimal='.' for the first or decimal=',' for the second.",
            )
        value = number.comma if mark == "," else number.point
        if value is None:
            raise self.error(cell, f"does not fit the decimal mark {mark!r}. Use one throughout.")
        if not math.isfinite(value):
            raise self.error(cell, "is too large. Correct it or leave it empty.")
        if number.unit != unit and (number.unit or value != 0):
            others = f"are in {unit}" if unit else "have no unit"
            raise self.error(cell, f"differs from the other cells, which {others}. Use one unit.")
        return value


def _meaning(cell: str) -> float | str:
    """-999 and -999.0 are one code."""
    number = numbers.parse(cell)
    return (number.point or number.comma or 0.0) if number else loosely(cell)


def loosely(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().removesuffix(".")


def on_lines(lines: Sequence[int] | np.ndarray) -> str:
    """`line 3`, or `lines 3, 5, 8, 9, 12 and 40 more`."""
    more = f" and {len(lines) - 5} more" if len(lines) > 5 else ""
    return f"line{'s' if len(lines) > 1 else ''} {', '.join(map(str, lines[:5]))}{more}"
