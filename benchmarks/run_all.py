"""Time Run All of each lecture, in a new kernel.

    python benchmarks/run_all.py [NUMBER ...]

"Run All" ends with the last cell. An explorer that trains has then had a second, and goes on in
the background. "Finished" is a second run, in which each explorer trains to its end in its cell.
"""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
import psutil
from nbclient import NotebookClient

from bnn_teach._files import shipped_notebooks
from bnn_teach.explorers.frame.explorer import FINISH_VARIABLE


def run_all(path: Path, *, finish: bool) -> tuple[float, float, float]:
    """Return seconds on the clock, the kernel's CPU seconds, and its memory in MB at the end."""
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(notebook, timeout=3600, kernel_name="python3")
    environment = os.environ | {FINISH_VARIABLE: "1" if finish else ""}
    with TemporaryDirectory() as folder, client.setup_kernel(cwd=folder, env=environment):
        kernel = psutil.Process(client.km.provisioner.pid)
        start, used = time.perf_counter(), sum(kernel.cpu_times()[:2])
        for index, cell in enumerate(notebook.cells):
            client.execute_cell(cell, index)
        clock, cpu = time.perf_counter() - start, sum(kernel.cpu_times()[:2]) - used
        return clock, cpu, kernel.memory_info().rss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("numbers", nargs="*", type=int, metavar="NUMBER")
    numbers = parser.parse_args().numbers
    print("| Lecture | Run All (s) | CPU (s) | Memory (MB) | Finished (s) |\n|---|---|---|---|---|")
    for path in sorted((shipped_notebooks() / "lectures").glob("*.ipynb")):
        if not numbers or int(path.name[:2]) in numbers:
            clock, cpu, memory = run_all(path, finish=False)
            finished = run_all(path, finish=True)[0]
            row = f"| {path.stem} | {clock:.1f} | {cpu:.1f} | {memory:.0f} | {finished:.1f} |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
