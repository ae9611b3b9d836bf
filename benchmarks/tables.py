"""Time and memory of `read_table`, each beside a yardstick from the same run.

    python benchmarks/tables.py

A DataFrame is held against the same table as a CSV file. A workbook with a coloured empty cell in
the last column of each row is held against the same workbook without those cells.
"""

import re
import time
import tracemalloc
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.styles import PatternFill

import bnn_teach as bt


def seconds(source) -> float:
    """CPU time; the least of three."""
    times = []
    for _ in range(3):
        start = time.process_time()
        bt.datasets.read_table(source, target="y", quiet=True)
        times.append(time.process_time() - start)
    return min(times)


def megabytes(source) -> float:
    """The most that Python holds at once."""
    tracemalloc.start()
    bt.datasets.read_table(source, target="y", quiet=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def workbook(path: Path, values: np.ndarray, *, coloured: bool) -> Path:
    book = Workbook()
    for line, row in enumerate([["x", "y"], *values.tolist()], start=1):
        book.active.append(row)
        if coloured:
            book.active.cell(line, 16_384).fill = PatternFill("solid", fgColor="FFFF00")
    book.save(path)
    return path


def long_workbook(path: Path, count: int) -> Path:
    """Rows of ten numbers. The XML is written here, since openpyxl would take minutes."""
    Workbook().save(path)
    with zipfile.ZipFile(path) as empty:
        parts = {name: empty.read(name).decode() for name in empty.namelist()}
    names = (f'<c r="{a}1" t="str"><v>{a.replace("J", "y")}</v></c>' for a in "ABCDEFGHIJ")
    row = "".join(f'<c r="{a}{{0}}"><v>{{{i}}}</v></c>' for i, a in enumerate("ABCDEFGHIJ", 1))
    values = np.random.default_rng(0).integers(1000, size=(count - 1, 10)).tolist()
    body = (f'<row r="{n}">{row.format(n, *each)}</row>' for n, each in enumerate(values, 2))
    data = f'<sheetData><row r="1">{"".join(names)}</row>{"".join(body)}</sheetData>'
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = re.sub("<sheetData.*(sheetData>|<sheetData ?/>)", data, parts[sheet])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        for name, part in parts.items():
            book.writestr(name, part)
    return path


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(20_000, 20))).rename(columns={19: "y"})
    mixed = numbers.copy()
    for column in range(5):
        mixed[column] = rng.choice(["north", "south", "east", "west"], len(mixed))
    print("| DataFrame of 20,000 by 20 | CPU (s) | As a CSV file (s) | Ratio |\n|---|---|---|---|")
    for name, frame in [("All numbers", numbers), ("Five columns of text", mixed)]:
        frame.to_csv(folder / "table.csv", index=False)
        direct, text = seconds(frame), seconds(folder / "table.csv")
        print(f"| {name} | {direct:.3f} | {text:.2f} | {direct / text:.3f} |", flush=True)

    values = rng.integers(1000, size=(2000, 2))
    seconds(workbook(folder / "table.xlsx", values[:9], coloured=False))  # loads the modules
    plain, coloured = (
        megabytes(workbook(folder / "table.xlsx", values, coloured=c)) for c in (False, True)
    )
    print(f"\nWorkbook of 2,000 rows: {plain:.1f} MB; coloured in column XFD: {coloured:.1f} MB")
    for count in (2000, 20_000):
        path = long_workbook(folder / "long.xlsx", count)
        each = 1e6 * seconds(path) / count, 1e3 * megabytes(path) / count
        print("{:,} rows of ten: {:.0f} µs and {:.1f} kB a row".format(count, *each))
    path, start = long_workbook(folder / "long.xlsx", 500_001), time.process_time()
    try:
        seconds(path)
    except ValueError as refusal:
        print(f"After {time.process_time() - start:.1f} s: {refusal}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
