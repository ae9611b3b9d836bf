"""Turn a column of cells into inputs, in a way that can be repeated on new rows."""

import math
from dataclasses import dataclass

import numpy as np

from bnn_teach.datasets.tables.cells import Cells, loosely, on_lines
from bnn_teach.datasets.tables.sheet import fold

GAP, UNSEEN = -1, -2  # in place of a category's number


@dataclass(frozen=True)
class NumberColumn:
    """One input. A gap is filled with `median`, which comes from the first file."""

    first: Cells
    name: str
    unit: str
    median: float
    values: np.ndarray  # each different one

    def compare_units(self, new: Cells, values: np.ndarray, unit: str) -> None:
        """New rows must be on the first file's scale."""
        if unit and self.unit and fold(unit) != fold(self.unit):
            raise ValueError(
                f"{new.file}: {new.name!r} is in {unit}, but {self.first.file} "
                f"has it in {self.unit}. Convert it first."
            )
        plain, its = (self.first, self.values) if new.in_percent else (new, values)
        may_be_shares = 0 < np.nanmax(np.abs(its), initial=0) <= 1 and "%" not in plain.name
        if new.in_percent != self.first.in_percent and may_be_shares:
            raise ValueError(
                f"The cells of {new.name!r} have a % sign, except in {plain.file}. Is 0.12 there "
                "12% or 0.12%? Put % in its cells too, or (%) in its header."
            )

    def labels(self) -> list[tuple[str, str]]:
        return [(self.name, self.unit)]

    def encode(self, values: np.ndarray, lines: np.ndarray, notes: list[str]) -> np.ndarray:
        gaps = is_gap(values)
        if gaps.any():
            fill = f"its median, {self.median:g} ({on_lines(lines[gaps])})"
            notes.append(f"Filled the gaps in {self.first.name!r} with {fill}.")
        return np.where(gaps, self.median, values)[:, None]


@dataclass(frozen=True)
class TextColumn:
    """An input of 0 or 1 for each category of the first file (one-hot)."""

    first: Cells
    categories: tuple[str, ...]
    exact: bool

    def labels(self) -> list[tuple[str, str]]:
        return [(f"{self.first.name}={category}", "") for category in self.categories]

    def read(self, new: Cells, notes: list[str]) -> np.ndarray:
        return new.as_labels(self.categories) if self.exact else new.as_words(notes=notes)

    def codes(self, values: np.ndarray) -> np.ndarray:
        key = str if self.exact else loosely
        index = {key(category): i for i, category in enumerate(self.categories)} | {"": GAP}
        code = {value: index.get(key(value), UNSEEN) for value in set(values)}
        return np.array([code[value] for value in values])

    def encode(self, values: np.ndarray, lines: np.ndarray, notes: list[str]) -> np.ndarray:
        codes = self.codes(values)
        gaps, unseen = codes == GAP, codes == UNSEEN
        if gaps.any():
            where = on_lines(lines[gaps])
            notes.append(f"Where {self.first.name!r} is missing, all its inputs are 0 ({where}).")
        if unseen.any():
            notes.append(
                f"{self.first.name!r} has categories that the first file lacks, such as "
                f"{values[unseen][0]!r}. All its inputs are 0 there, so those predictions "
                f"are unreliable ({on_lines(lines[unseen])})."
            )
        return (codes[:, None] == np.arange(len(self.categories))).astype(float)


def is_gap(values: np.ndarray) -> np.ndarray:
    return values == "" if values.dtype == object else np.isnan(values)


def refuse_a_code(cells: Cells, values: np.ndarray) -> None:
    """A value such as -999, which stands apart from all the others, may mean "no value"."""
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(levels) < 4 or cells.na_values is not None and not cells.na_values:
        return
    for end in (0, -1):
        value, count, rest = levels[end], counts[end], np.delete(levels, end)
        gap, is_nines = abs(rest - value).min(), set(f"{value:.15g}") <= set("-9.")
        is_apart = gap > np.ptp(rest) or value < 0 <= rest[0] and gap > 5 * np.median(np.diff(rest))
        is_code = is_nines or value < 0 == value % 1
        if is_apart and is_code and (count > 1 or is_nines and abs(value) > 9):
            raise ValueError(
                f"{cells.file}: in {cells.name!r}, {value:g} is far from all the other values. If "
                f"it means 'no value', pass na_values=[{value:.15g}]; if it is real, na_values=[]."
            )


def categories(words: np.ndarray) -> tuple[str, ...]:
    """The distinct words, in an order that does not depend on the rows': 2 comes before 10."""

    def order(word: str) -> tuple[float, str, str]:
        return (float(word) if word.isdecimal() else math.inf, word.casefold(), word)

    return tuple(sorted(set(words) - {""}, key=order))
