"""Know a row of totals by its arithmetic, whatever it is called.

A row of data may equal a sum or an extreme by luck. So each match is weighed by how often this
table's own numbers would make it.
"""

import math
import warnings
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from bnn_teach.datasets.tables.cells import Cells

LUCK = 1e-3  # a match that data would make less often than this is not data
MISS = 50  # what a number that matches nothing counts against its row
MOST_AT_THE_END = 8
Statistics = list[Callable[..., Any]]
# One row may mix these, as Excel's totals row does. Each of the others fills a row by itself.
MIXED: Statistics = [np.nansum, np.nanmean, lambda x, axis: np.nanstd(x, axis, ddof=1)]
MIXED += [lambda x, axis: np.isfinite(x).sum(axis)]
KINDS: list[Statistics] = [MIXED, [np.nanmin], [np.nanmax], [np.nanmedian]]


def total_rows(columns: list[Cells], is_label: Callable[[Cells, int], bool]) -> list[int]:
    """The positions of the totals. `is_label` says whether a cell could be the name of one."""
    if not (numeric := [column for column in columns if column.are_numbers]):
        return []
    for mark, has_subtotals in product(".,", [False, True]):
        values = np.column_stack([column.amounts(mark) for column in numeric])
        rows = every = np.flatnonzero(np.isfinite(values).any(axis=1))
        with warnings.catch_warnings(action="ignore"):  # of a column with no numbers yet
            rows = np.delete(rows, _subtotals(values[rows]) if has_subtotals else [])
            rest = values[rows[1:]]
            if len(rest) > 2 and _luck(values[rows[0]], rest, [[np.nansum]], rest) < LUCK:
                rows = rows[1:]
            named = [any(is_label(c, i) for c in columns) for i in rows[-MOST_AT_THE_END:]]
            rows = rows[: _end_of_data(values[rows], named)]
        if len(rows) < len(every):
            break
    if len(rows) > 5 and _is_nearly_a_sum(values[rows[-1]], values[rows[:-1]]):
        raise ValueError(
            f"{columns[0].file}, line {columns[0].lines[rows[-1]]}: this looks like a total, but "
            "does not add up. Delete it; or, if it is data, move it up among the other rows."
        )
    return np.setdiff1d(every, rows).tolist()


def _is_nearly_a_sum(row: np.ndarray, above: np.ndarray) -> bool:
    sums, largest = np.nansum(above, axis=0), np.fmax.reduce(abs(above))
    is_near = np.isclose(sums, row, 0.55, 0) & (np.fmin(sums, row) > 2.5 * largest)  # not 1, 3, 9
    return bool(is_near.sum() > np.isfinite(row).sum() / 2)


def _subtotals(values: np.ndarray) -> list[int]:
    """Each is the sum of the rows since the one before. One column finds those worth a look."""
    start, so_far, found = 0, 0.0, dict[int, float]()
    for i, value in enumerate(column := max(np.nan_to_num(values).T, key=np.std)):
        if value and math.isclose(value, so_far):
            near = np.delete(values[start : i + 50], i - start, axis=0)
            is_long = np.count_nonzero(column[start:i]) > (1 if found else 2)  # not 1, 2, 3
            if is_long and (luck := _luck(values[i], values[start:i], [[np.nansum]], near)) < 0.02:
                start, so_far, found[i] = i + 1, 0.0, luck
                continue
        so_far += value
    return list(found) if math.prod(found.values()) < LUCK / 10 else []


def _end_of_data(values: np.ndarray, named: list[bool]) -> int:
    """`named` says which of the last rows have a name of their own. An extreme needs one."""
    for count in range(min(len(named), len(values) - 3), 0, -1):
        above, lucks = values[:-count], []
        for row, has_name in zip(values[-count:], named[-count:], strict=True):
            if not all(named[-count:-1]) or np.all(above == row, axis=1).sum() > 1:
                break
            lucks.append(_luck(row, above, KINDS if has_name else [MIXED], above))
        if len(lucks) == count and max(lucks) <= 1 > lucks[0] and math.prod(lucks) < LUCK:
            return len(above)
    return len(values)


def _luck(row: np.ndarray, above: np.ndarray, kinds: list[Statistics], table: np.ndarray) -> float:
    """How often a row of the `table` would match statistics of the rows `above` as this does."""
    has = np.isfinite(row)
    row, above, sample = row[has], above[:, has], table[:: len(table) // 500 + 1, has]
    unit = np.array([10.0 ** -len(f"{v:.9f}".rstrip("0").partition(".")[2]) for v in row])
    terms = np.count_nonzero(np.nan_to_num(above), axis=0)
    is_far = (abs(row) > np.nanmax(abs(table[:, has]), axis=0)) & (terms > 2)
    lucks = []
    for kind in kinds:
        found = np.array([statistic(above, axis=0) for statistic in kind])
        room = unit / 2 + 1e-9 * abs(found)
        hits = np.any(abs(found - row) <= room, axis=0) & (terms > 1)
        usual = np.any(abs(found[:, None] - sample) <= room[:, None], axis=0).mean(axis=0)
        chance = np.fmax(usual, unit / (np.nanmax(sample, 0) - np.nanmin(sample, 0) + unit))
        chance[(row == above[-1] + 1) & (row == len(above))] = 1  # it numbers the rows
        chance = np.where(is_far & np.isclose(found[0], row, 0.01, 0), LUCK / 2, chance)
        miss = MISS if hits.any() and kind[0] is np.nansum else math.inf
        lucks.append(np.exp(np.log(np.where(hits, chance, miss)).sum()))
    return float(min(lucks))
