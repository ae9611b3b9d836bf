"""Rows of cells, and how a text file is split into them."""

import datetime
import io
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bnn_teach._files import csv_rows, read_csv_text
from bnn_teach.datasets.tables.numbers import Stored

MAX_BYTES = 20_000_000


class Row(NamedTuple):
    """`cells` are tidied for reading; `written` is how the user has them."""

    line: int
    cells: list[str]
    written: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def as_path(source: Any) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"Give a file's path or a DataFrame, not a {type(source).__name__}.")
    if re.match(r"https?://", str(source)):
        raise ValueError("That is a web address. Download the file, and give its path.")
    return Path(source).expanduser()


def is_workbook(path: Path) -> bool:
    if path.suffix.lower() not in (".xlsx", ".xlsm") or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(2) == b"PK"


def decode(path: Path, encoding: str | None, notes: list[str]) -> str:
    text, used = read_csv_text(
        path,
        MAX_BYTES,
        encoding,
        if_large=" Save a sample of its rows, or read it with pandas and pass the DataFrame.",
        if_foreign=", or name its encoding, as in encoding='cp1250' or encoding='utf-16-le'",
    )
    if not (encoding or used.startswith("utf")):
        advice = "If letters look wrong, name the encoding, as in encoding='cp1250'."
        notes.append(f"Read the text as {used}. {advice}")
    return text


def text_rows(file: str, text: str, separator: str) -> Iterator[Row]:
    lines: Iterator[str] = io.StringIO(text, newline=None)
    if separator == " ":
        lines = (line.strip().removeprefix("# ").replace("\t", " ") + "\n" for line in lines)
    for line, cells in csv_rows(file, lines, separator, skipinitialspace=True):
        yield Row(line, [tidy(cell) for cell in cells], cells)


def top_rows(file: str, text: str, separator: str, count: int) -> list[Row]:
    """As many as can be read: under a wrong separator, a stray quote can swallow the file."""
    rows: list[Row] = []
    with suppress(ValueError):
        rows.extend(islice(text_rows(file, text, separator), count))
    return rows


def text_of(value: Any) -> str:
    """A value from a workbook or a DataFrame, as a cell."""
    if isinstance(value, float | int | np.floating | np.integer) and not isinstance(value, bool):
        return Stored(str(value).removesuffix(".0"))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


def tidy(cell: str) -> str:
    if isinstance(cell, Stored):
        return cell
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell.replace("\u200b", ""))
    return " ".join(cell.split())
