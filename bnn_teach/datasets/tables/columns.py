"""Turn a column of cells into inputs, in a way that can be repeated on new rows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bnn_teach.datasets.tables import numbers
from bnn_teach.datasets.tables.cells import Cells, loosely, on_lines
from bnn_teach.datasets.tables.sheet import Sheet, fold, split_unit


@dataclass(frozen=True)
class NumberReader:
    """Reads a column's numbers and unit in the light of the whole file."""

    separator: str
    given_mark: str | None
    likely_mark: str | None

    @classmethod
    def of(
        cls, sheet: Sheet, decimal: str | None, notes: list[str], earlier: Self | None = None
    ) -> Self:
        if decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', not {decimal!r}.")
        numeric = [column.parsed for column in sheet.columns if column.are_numbers]
        likely = numbers.agreed_mark(n for parsed in numeric for n in parsed.values())
        if sheet.separator in ", " and not any("," in c for parsed in numeric for c in parsed):
            likely = "."  # Where commas or spaces part the cells, 1.500 is one and a half.
        # A few new rows may prove nothing, but were saved in the same way as the first file.
        if earlier and (earlier.separator == sheet.separator or len(sheet.columns) == 1):
            likely = likely or earlier.given_mark or earlier.likely_mark
        if (decimal or likely) == ",":
            notes.append("Read commas in numbers as decimal marks.")
        return cls(sheet.separator, decimal, likely)

    def __call__(self, cells: Cells) -> tuple[np.ndarray, str]:
        values, unit = cells.as_numbers(self.given_mark, self.likely_mark)
        return values, unit or split_unit(cells.name)[1]


@dataclass(frozen=True)
class NumberColumn:
    """One input. A gap is filled with `median`, which comes from the first file."""

    first: Cells
    name: str
    unit: str
    median: float
    largest: float

    @property
    def header(self) -> str:
        return self.first.name

    def compare_units(self, new: Cells, values: np.ndarray, unit: str, notes: list[str]) -> None:
        """New rows must be on the first file's scale."""
        if unit and self.unit and fold(unit) != fold(self.unit):
            raise ValueError(
                f"{new.file}: {new.name!r} is in {unit}, but {self.first.file} "
                f"has it in {self.unit}. Convert it first."
            )
        plain, size = (self.first, self.largest) if new.in_percent else (new, largest(values))
        if new.in_percent == self.first.in_percent or size == 0:
            return
        clash = f"The cells of {self.header!r} have a % sign, except in {plain.file}."
        if size <= 1 and split_unit(plain.name)[1] != "%":
            raise ValueError(
                f"{clash} Is 0.12 there 12% or 0.12%? Write it as a percentage there too, "
                "with % in the cells or (%) in the header."
            )
        notes.append(f"{clash} Read 12% and 12 as the same.")

    def labels(self) -> list[tuple[str, str]]:
        return [(self.name, self.unit)]

    def encode(self, values: np.ndarray, lines: np.ndarray, notes: list[str]) -> np.ndarray:
        gaps = is_gap(values)
        if gaps.any():
            notes.append(
                f"Filled the gaps in {self.header!r} with its median, {self.median:g} "
                f"({on_lines(lines[gaps].tolist())})."
            )
        return np.where(gaps, self.median, values)[:, None]


@dataclass(frozen=True)
class TextColumn:
    """An input of 0 or 1 for each category of the first file (one-hot)."""

    header: str
    categories: tuple[str, ...]
    exact: bool

    def labels(self) -> list[tuple[str, str]]:
        return [(f"{self.header}={category}", "") for category in self.categories]

    def read(self, new: Cells, notes: list[str]) -> np.ndarray:
        return new.as_labels(self.categories) if self.exact else new.as_words(notes=notes)

    def encode(self, values: np.ndarray, lines: np.ndarray, notes: list[str]) -> np.ndarray:
        key = str if self.exact else loosely
        index = {key(category): i for i, category in enumerate(self.categories)}
        code = {value: index.get(key(value), -1) for value in set(values)}
        codes = np.array([code[value] for value in values])
        gaps = is_gap(values)
        unseen = (codes < 0) & ~gaps
        if gaps.any():
            notes.append(
                f"Where {self.header!r} is missing, all its inputs are 0 "
                f"({on_lines(lines[gaps].tolist())})."
            )
        if unseen.any():
            notes.append(
                f"{self.header!r} has categories that the first file lacks, such as "
                f"{values[unseen][0]!r}. All its inputs are 0 there, so those predictions "
                f"are unreliable ({on_lines(lines[unseen].tolist())})."
            )
        return (codes[:, None] == np.arange(len(self.categories))).astype(float)


def is_gap(values: np.ndarray) -> np.ndarray:
    return values == "" if values.dtype == object else np.isnan(values)


def largest(values: np.ndarray) -> float:
    """In size, gaps aside."""
    return float(np.nanmax(np.abs(values), initial=0))


def categories(words: np.ndarray) -> tuple[str, ...]:
    """The distinct words, in an order that does not depend on the rows': 2 comes before 10."""

    def order(word: str) -> tuple[float, str, str]:
        return (float(word) if word.isdecimal() else math.inf, word.casefold(), word)

    return tuple(sorted(set(words) - {""}, key=order))
