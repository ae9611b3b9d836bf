"""The user's own rows, with predictions beside them, as a CSV file."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bnn_teach import _files as files
from bnn_teach.datasets.dataset import Dataset
from bnn_teach.datasets.tables.numbers import Stored
from bnn_teach.datasets.tables.sheet import Sheet
from bnn_teach.datasets.tables.sources import text_of


def columns_for(
    table: Dataset, prediction: Any, estimate: Any, interval: Any, rows: int, mark: str
) -> dict[str, list[str]]:
    """The text of each new column, for `rows` rows. `mark` is the decimal mark."""
    if not hasattr(prediction, "outputs") or prediction.outputs.shape[1] != rows:
        raise ValueError(f"Pass fit.predict(rows.x), a prediction for these {rows} rows.")
    title, of_classes = f"predicted {table.y_name}", hasattr(type(prediction), "probs")
    if of_classes and prediction.probs.shape[1] == len(table.classes):
        chances = zip(table.classes, prediction.probs.T, strict=True)
        return {title: [table.classes[k] for k in prediction.labels]} | {
            f"P({name})": [f"{p:.4f}".replace(".", mark) for p in probs] for name, probs in chances
        }
    if of_classes or table.classes:
        kind = f"{len(table.classes)} classes" if table.classes else "numbers"
        raise ValueError(f"{table.y_name!r} holds {kind}, but this prediction does not.")
    ends = np.asarray(prediction.interval(0.95) if interval is None else interval, float)
    if ends.shape != (2, rows) or not np.isfinite(ends).all() or np.any(ends[0] > ends[1]):
        raise ValueError(f"interval must be (low, high), each of {rows} finite numbers.")
    estimate = np.asarray(prediction.mean if estimate is None else estimate, float)
    if estimate.shape != (rows,):
        raise ValueError(f"estimate must be {rows} numbers.")
    # Two digits of the half-width say all that is known, however large the value is.
    digits = [max(0, 1 - math.floor(math.log10(w / 2))) if w else 6 for w in ends[1] - ends[0]]
    values = {title: estimate, "95% interval from": ends[0], "95% interval to": ends[1]}
    return {
        name: [f"{v:z.{d}f}".replace(".", mark) for v, d in zip(column, digits, strict=True)]
        for name, column in values.items()
    } | {"unit": [table.y_unit] * rows}


def write(
    path: Path,
    sheet: Sheet,
    lines: Sequence[int],
    extra: Mapping[str, Sequence[Any]],
    ours: Mapping[str, Sequence[str]],
    mark: str,
    inputs: Sequence[Path | None],
) -> None:
    """Write every row of `sheet`. Those that are not in `lines` get empty cells."""
    if path.suffix.lower() != ".csv":
        raise ValueError(f"Predictions are written as CSV, so end {path.name!r} with .csv.")
    if wrong := [name for name, column in extra.items() if len(column) != len(lines)]:
        raise ValueError(f"The column {wrong[0]!r} needs a value for each of {len(lines)} rows.")
    header = list(sheet.header)
    for name in map(str, [*extra, *ours]):
        while name in header:
            name += " (new)"
        header.append(name)
    added = dict(zip(lines, zip(*extra.values(), *ours.values(), strict=True), strict=True))
    empty = [""] * (len(extra) + len(ours))
    own = zip(sheet.lines, *(column.written for column in sheet.columns), strict=True)
    body = ([*row, *added.get(line, empty)] for line, *row in own)
    separator = ";" if sheet.separator == ";" else ","
    rows = [[_cell(value, mark, separator) for value in row] for row in [header, *body]]

    # A header cannot show that a file is ours: the user may have typed results into it since.
    receipt = path.with_name(f".{path.name}.sha256")
    if path.exists():
        if any(other and other.exists() and path.samefile(other) for other in inputs):
            raise FileExistsError(f"{path} holds your data. Give the predictions another name.")
        noted = receipt.read_text("utf-8", "replace") if receipt.exists() else ""
        title = next(iter(ours)).replace('"', '""')
        if (
            noted != files.file_hash(path)
            or title not in path.read_text("utf-8").partition("\n")[0]
        ):
            raise FileExistsError(
                f"{path} holds something else, or predictions that were edited since, or those "
                "of another target. Rename or delete it, or give another name."
            )
    files.write_table(path, rows, separator)
    files.write(receipt, files.file_hash(path) or "")


def _cell(value: Any, mark: str, separator: str) -> str:
    text = value if isinstance(value, str) else text_of(value)
    if isinstance(text, Stored):
        return "" if text == "nan" else text.replace(".", mark)
    return files.as_text(text, separator)
