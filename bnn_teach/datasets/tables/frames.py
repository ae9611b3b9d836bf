"""A DataFrame's columns, taken by their dtypes. A row's line is its position, from 0."""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bnn_teach.datasets.tables.cells import Cells
from bnn_teach.datasets.tables.numbers import Number, parse
from bnn_teach.datasets.tables.sources import text_of, tidy

NAME = "DataFrame"


class SeriesCells(Cells):
    """`source` is a pandas Series."""

    @cached_property
    def written(self) -> list[str]:
        values = self.source.astype(object).where(self.source.notna(), None).tolist()
        return [value if type(value) is str else text_of(value) for value in values]


class TypedCells(SeriesCells):
    """Times or numbers. They are never made into text, unless used as labels or written."""

    are_numbers = False

    @property
    def filled(self) -> int:
        return self.source.count()

    def are_dates(self) -> bool:
        return not self.are_numbers

    def check(self, notes: list[str], as_numbers: bool) -> None:
        """They have no marks."""

    def lone_word(self, i: int) -> str:
        return ""


class NumberCells(TypedCells):
    are_numbers = True
    parsed: dict[str, Number | None] = {}

    @cached_property
    def values(self) -> np.ndarray:
        values = self.source.to_numpy(float, na_value=np.nan)
        codes = [number.point or 0.0 for number in map(parse, self.na_values or ()) if number]
        return np.where(np.isin(values, codes), np.nan, values)

    def amounts(self, mark: str) -> np.ndarray:
        return self.values

    def as_numbers(self, mark: str | None, likely_mark: str | None) -> tuple[np.ndarray, str]:
        if (infinite := np.isinf(self.values)).any():
            raise self.error(self.text[infinite.argmax()], "is not finite. Set it to NaN.")
        return self.values, ""


def is_frame(source: Any) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def columns_of(frame: Any, without: Sequence[int] = ()) -> list[Cells]:
    """An index with a name is a column like any other."""
    if frame.empty:
        raise ValueError(f"The {NAME} is empty.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    kinds = dict.fromkeys("iuf", NumberCells) | dict.fromkeys("mM", TypedCells)
    lines, columns = np.delete(np.arange(len(frame)), without), []
    for label, series in frame.take(lines).items():
        name = tidy(" ".join(map(str, label)) if isinstance(label, tuple) else str(label))
        kind: type[Cells] = kinds.get(series.dtype.kind, SeriesCells)
        columns.append(kind(NAME, name, lines, series, labels=series.dtype.name == "category"))
    return columns
