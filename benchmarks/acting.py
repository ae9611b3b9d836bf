"""Lecture 16's decisions, over many seeds: what a network gains by acting on its posterior.

    python benchmarks/acting.py statements digits search    run, and print the tables
    python benchmarks/acting.py                             print the stored tables

The rules and the problems are the lecture's own cells: those with the tag "method". The results
go beside the lecture, which reads them. Each file has a row for each rule and seed.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from benchmarks.lecture_cells import method_cells

LECTURE = Path(__file__).parents[1] / "notebooks/lectures/16_acting_on_uncertainty.ipynb"
RESULTS = LECTURE.parent / "data"
SEEDS = {"statements": 40, "digits": 20, "search": 50}
# For each task, the baseline; and the heading of each column that is shown.
TABLES = {
    "statements": ("cross-validated sd", {"loss": "Loss"}),
    "digits": ("random", {"60": "Error at 60 labels", "120": "Error at 120 labels"}),
    "search": (
        "greedy",
        {"24": "Shortfall at 24 tests", "48": "Shortfall at 48 tests", "top": "Top mixes found"},
    ),
}
TOP = 30  # the strongest 3% of the mixes

Rows = Iterator[tuple[str, dict]]


def lecture() -> SimpleNamespace:
    return SimpleNamespace(**method_cells(LECTURE))


def statements(cells: SimpleNamespace, seed: int) -> Rows:
    for name, loss in cells.losses(seed).items():
        yield name, {"loss": loss}


def digits(cells: SimpleNamespace, seed: int) -> Rows:
    for name, rule in cells.LABEL.items():
        yield name, {len(known): error for known, error in cells.label_digits(rule, seed)}


def search(cells: SimpleNamespace, seed: int) -> Rows:
    ranked = np.sort(cells.concrete.y)
    for name, rule in cells.SEARCH.items():
        found = cells.search(rule, seed)
        shortfalls = {n: ranked[-1] - found[:n].max() for n in range(8, len(found) + 1, 4)}
        yield name, shortfalls | {"top": np.sum(found >= ranked[-TOP])}


TASKS = {task.__name__: task for task in (statements, digits, search)}


def run(task: str, cells: SimpleNamespace, seeds: int) -> pd.DataFrame:
    return pd.DataFrame(
        {"rule": name, "seed": seed} | scores
        for seed in range(seeds)
        for name, scores in TASKS[task](cells, seed)
    )


def by_seed(task: str, column: str) -> pd.DataFrame:
    """One stored score, with a row for each seed and a column for each rule."""
    runs = pd.read_csv(RESULTS / f"acting_{task}.csv")
    return runs.pivot(index="seed", columns="rule", values=column)[runs.rule.unique()]


def table(task: str) -> str:
    """Each mean, then its difference from the baseline on the same seeds ± a standard error."""
    baseline, headings = TABLES[task]
    columns = []
    for column in headings:
        scores = by_seed(task, column)
        gaps = scores.sub(scores[baseline], axis=0)
        paired = gaps.apply(lambda gap: f" ({gap.mean():+.1f} ± {gap.sem():.1f})")
        paired[baseline] = ""
        columns.append(scores.mean().map("{:.1f}".format) + paired)
    rows = pd.concat(columns, axis=1).reset_index().values
    lines = [["Rule", *headings.values()], ["---"] * (len(headings) + 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    tasks = parser.parse_args().tasks
    if unknown := set(tasks) - set(TASKS):
        parser.error(f"no task is called {unknown.pop()}")
    for task in tasks or TASKS:
        if tasks:
            began = time.process_time()
            runs = run(task, lecture(), SEEDS[task])
            runs.to_csv(RESULTS / f"acting_{task}.csv", index=False, float_format="%.2f")
            print(f"{task}: {time.process_time() - began:.0f} CPU seconds")
        print(table(task), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
