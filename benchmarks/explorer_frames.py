"""The kernel's cost of one frame of each explorer, beside `interact` and pyplot.

    python benchmarks/explorer_frames.py [EXPLORER ...]

Each slider is moved to five places along its track, and each move is drawn both ways in turn.
A time runs from the new value to the encoded picture, `compute` included. An explorer's figure
is the mean, over its sliders, of the median CPU time. For one that trains, it is the time to the
first new frame; "step" is the longest stretch of training during which a move would have to wait.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import time
from collections.abc import Callable
from statistics import mean, median

import matplotlib.pyplot as plt
from explorer_peer import pyplot_figure, sliders
from IPython.core.pylabtools import print_figure

from bnn_teach import explorers, plots
from bnn_teach.explorers.frame.scene import jpeg
from bnn_teach.explorers.frame.stage import DRAFT

PLACES = (0.1, 0.3, 0.5, 0.7, 0.9)


def milliseconds(work: Callable, *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - start)


def ours(explorer: explorers.Explorer, values: dict) -> None:
    explorer._scene.move(values)
    jpeg(explorer._scene.picture(DRAFT))


def theirs(explorer: explorers.Explorer, values: dict) -> None:
    figure = pyplot_figure(explorer, values)
    print_figure(figure, "png")  # What Jupyter's inline backend calls.
    plt.close(figure)


def frame_times(explorer: explorers.Explorer) -> tuple[float, float]:
    defaults = explorer.values
    moves = [
        [{s.name: s.stops[int(place * len(s.stops))]} for place in PLACES]
        for s in sliders(explorer)
    ] or [[{c.name: stop} for stop in c.stops] for c in explorer._scene.controls.values()]
    theirs(explorer, defaults)
    medians = []
    for track in moves:
        times = [
            [milliseconds(way, explorer, defaults | m) for way in (ours, theirs)] for m in track
        ]
        medians.append([median(column) for column in zip(*times, strict=True)])
    ours(explorer, defaults)
    return mean(row[0] for row in medians), mean(row[1] for row in medians)


def longest_step(explorer: explorers.Explorer) -> float:
    scene, steps = explorer._scene, [0.0]
    while not scene.finished:
        steps.append(milliseconds(scene.advance, 0))
    return max(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="EXPLORER")
    names = parser.parse_args().names or [name for name in explorers.__all__ if name.islower()]
    plt.switch_backend("agg")
    plots.use_style()
    ratios: dict[bool, list[float]] = {False: [], True: []}
    print("| Explorer | Ours (ms) | interact (ms) | Ratio | Step (ms) |\n|---|---|---|---|---|")
    for name in names:
        explorer = getattr(explorers, name)()
        trains = explorer._scene.trains
        fast, slow = frame_times(explorer)
        ratios[trains].append(slow / fast)
        step = f"{longest_step(explorer):.0f}" if trains else ""
        print(f"| {name} | {fast:.1f} | {slow:.0f} | {slow / fast:.1f} | {step} |", flush=True)
    for trains, found in ratios.items():
        if found:
            kind = "train" if trains else "do not train"
            print(f"{len(found)} that {kind}: median {median(found):.1f}, least {min(found):.1f}")


if __name__ == "__main__":
    main()
