"""Lecture 15's methods: their distance from HMC, on the digits, and on joint predictions.

    python benchmarks/methods.py regression classification digits joint    run these
    python benchmarks/methods.py                                     print the stored tables

The methods are the lecture's own cells: those with the tag "method". The results go beside the
lectures, which read them; every tuning run goes to benchmarks/results.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from methods_contest import BASELINE, METHODS, TASKS, run

from bnn_teach._files import shipped_notebooks

DATA, TUNING = shipped_notebooks() / "lectures" / "data", Path(__file__).parent / "results"


def stored(task: str) -> pd.DataFrame:
    return pd.read_csv(DATA / f"methods_{task}.csv")


def by_seed(runs: pd.DataFrame, score: str) -> pd.DataFrame:
    """A column for each method."""
    return runs.pivot(index="seed", columns="method", values=score)[runs.method.unique()]


def paired(runs: pd.DataFrame, score: str, baseline: str = BASELINE) -> pd.Series:
    """Each mean, with the standard error of its difference from the baseline on the same seeds."""
    scores = by_seed(runs, score)
    errors = scores.sub(scores[baseline], axis=0).sem().map(" ± {:.3f}".format)
    means = scores.mean(skipna=False).map("{:.3f}".format)
    return means + errors.mask(errors.index == baseline, "")


def markdown(columns: dict[str, pd.Series]) -> str:
    order = list(dict.fromkeys(name for column in columns.values() for name in column.index))
    table = pd.DataFrame(columns).reindex(order).fillna("")
    lines = [["Method", *table], ["---"] * (len(columns) + 1), *table.reset_index().values]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def tables() -> list[str]:
    near = {task.capitalize(): paired(stored(task), "distance", "SGLD") for task in TASKS[:2]}
    digits, joint = stored("digits"), stored("joint")
    scores = ("NLL", "Brier", "calibration", "AUROC")
    large = {score[0].upper() + score[1:]: paired(digits, score) for score in scores}
    small = {"NLL": paired(joint, "NLL", "blind noise")}
    small["Joint loss"] = paired(joint, "joint loss", "blind noise")
    chosen = digits.groupby("method", sort=False).first()
    settings = {
        "Settings": chosen.settings.map(
            lambda text: ", ".join(f"{name} {value:g}" for name, value in json.loads(text).items())
        ),
        "Gradients": chosen.gradients.map("{:,}".format),
        "Objective": chosen.objective.map("{:.0f}".format),
        "With twice the steps": chosen.doubled.map("{:.0f}".format),
    }
    return [markdown(columns) for columns in (near, large, small, settings)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=", ".join(TASKS))
    parser.add_argument(
        "--only", choices=METHODS, nargs="+", default=[], help="keep the others' stored rows"
    )
    arguments = parser.parse_args()
    tasks = arguments.tasks
    if unknown := set(tasks) - set(TASKS):
        parser.error(f"no task is called {unknown.pop()}")
    for task in tasks:
        for name, table in run(task, arguments.only).items():
            path = (TUNING if name.endswith("tuning") else DATA) / f"methods_{name}.csv"
            if arguments.only:
                others = pd.read_csv(path)
                table = pd.concat([others[~others.method.isin(table.method)], table])
                place = {name: n for n, name in enumerate(METHODS)}
                table = table.sort_values("method", key=lambda m, p=place: m.map(p), kind="stable")
            table.to_csv(path, index=False, float_format="%.5g")
    if not tasks:
        print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
