"""A DataFrame's columns, taken by their dtypes. A row's line is its position, from 0."""

import sys
from functools import cached_property
from typing import Any

import numpy as np

from bnn_teach.datasets.tables.cells import Cells
from bnn_teach.datasets.tables.numbers import Number
from bnn_teach.datasets.tables.sources import text_of, tidy

NAME = "DataFrame"


class SeriesCells(Cells):
    """`source` is a pandas Series."""

    @cached_property
    def written(self) -> list[str]:
        values = self.source.astype(object).where(self.source.notna(), None).tolist()
        return [value if type(value) is str else text_of(value) for value in values]


class NumberCells(SeriesCells):
    """Never made into text, unless they are asked for as labels or written to a file."""

    are_numbers, unsaved = True, 0
    parsed: dict[str, Number | None] = {}
    blanks: set[str] = set()

    @cached_property
    def values(self) -> np.ndarray:
        return self.source.to_numpy(float, na_value=np.nan)

    @property
    def filled(self) -> int:
        return self.source.count()

    @cached_property
    def serials(self) -> np.ndarray | None:
        whole = np.all((self.values >= 0) & (self.values == np.floor(self.values)))
        return self.values if whole and self.source.is_unique else None

    def as_numbers(self, mark: str | None, likely_mark: str | None) -> tuple[np.ndarray, str]:
        if (infinite := np.isinf(self.values)).any():
            raise self.error(self.text[infinite.argmax()], "is not finite. Set it to NaN.")
        return self.values, ""


class TimeCells(SeriesCells):
    are_numbers, unsaved = False, 0

    @property
    def filled(self) -> int:
        return self.source.count()

    def are_dates(self) -> bool:
        return True


def is_frame(source: Any) -> bool:
    return "pandas" in sys.modules and isinstance(source, sys.modules["pandas"].DataFrame)


def columns_of(frame: Any) -> list[Cells]:
    """An index with a name is a column like any other."""
    if frame.empty:
        raise ValueError(f"The {NAME} is empty.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    kinds = dict.fromkeys("iuf", NumberCells) | dict.fromkeys("mM", TimeCells)
    lines, columns = np.arange(len(frame)), []
    for label, series in frame.copy().items():
        name = tidy(" ".join(map(str, label)) if isinstance(label, tuple) else str(label))
        kind: type[Cells] = kinds.get(series.dtype.kind, SeriesCells)
        columns.append(kind(NAME, name, lines, series, labels=series.dtype.name == "category"))
    return columns
