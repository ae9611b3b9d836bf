"""Run a book's notebooks in this environment, and have each explorer record its frames."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from tqdm import tqdm

from bnn_teach._classroom.book.chapter import Chapter, book_settings
from bnn_teach._classroom.stills import VIEW, is_explorer
from bnn_teach._files import PACKAGE, digest
from bnn_teach.explorers.frame.explorer import FINISH_VARIABLE

_SETTINGS = {FINISH_VARIABLE: "1", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_RECORDER = "__import__('importlib').import_module('bnn_teach.explorers.frame.record')"
_MOST_KERNELS = 4


def run_all(chapters: list[Chapter], out: Path | None) -> None:
    """Give each chapter fresh outputs, and recordings in `out`. No notebook's file is changed."""
    sources = digest([path.read_text(encoding="utf-8") for path in sorted(PACKAGE.rglob("*.py"))])
    cells = sum(c.cell_type == "code" for chapter in chapters for c in chapter.notebook.cells)
    with (
        tqdm(total=cells, desc="Making frames", unit="cell", smoothing=0) as bar,
        ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_KERNELS)) as pool,
    ):
        runs = [_Run(chapter, out and out.absolute(), sources, bar) for chapter in chapters]
        try:
            for done in as_completed([pool.submit(run.execute) for run in runs]):
                done.result()
        except BaseException:
            for run in runs:
                run.stop()
            raise


class _Run:
    """After each cell comes one of ours. It is filled in if that cell has shown an explorer."""

    def __init__(self, chapter: Chapter, out: Path | None, code: str, bar: tqdm) -> None:
        self.chapter, self.out, self.code, self.bar = chapter, out, code, bar
        self.cells, self.number, self.stopped = list(chapter.notebook.cells), 0, False
        self.ours = [new_code_cell() for _ in self.cells]
        self.shown: dict[int, list[int]] = {}
        # With no folders to look in, `python3` is this environment's own kernel.
        specs = KernelSpecManager(kernel_dirs=[])
        self.kernel = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=specs)

    def execute(self) -> None:
        if self.stopped:
            return
        path, notebook = self.chapter.path, self.chapter.notebook
        woven = [cell for pair in zip(self.cells, self.ours, strict=True) for cell in pair]
        client = NotebookClient(
            NotebookNode(notebook | {"cells": woven}),
            self.kernel,
            timeout=None,
            store_widget_state=False,
            on_cell_start=self._before,
            on_cell_executed=self._after,
        )
        try:
            start = {
                "cwd": path.parent,
                "env": os.environ | _SETTINGS,
                "stderr": subprocess.DEVNULL,
            }
            client.execute(cleanup_kc=True, **start)
        except (CellExecutionError, DeadKernelError) as error:
            cause = "the kernel died"
            if isinstance(error, CellExecutionError):
                cause = re.sub(r"\x1b\[[\d;]*m", "", f"{error.ename}: {error.evalue}")
            raise ValueError(
                f"{path}, cell {self.number + 1}: {cause.rstrip('.')}. Mend it and export again; "
                "the frames made so far are kept."
            ) from None
        self.chapter.trusted = True
        for number, places in self.shown.items():
            printed = [o.text for o in self.ours[number].outputs if o.get("name") == "stdout"]
            lines = "".join(printed).splitlines()[-len(places) :]
            for place, recording in zip(places, map(json.loads, lines), strict=True):
                if recording:
                    self.chapter.recordings[number, place] = recording

    def stop(self) -> None:
        self.stopped = True
        if pid := getattr(self.kernel.provisioner, "pid", None):
            with suppress(psutil.NoSuchProcess):
                if self.kernel.has_kernel:
                    psutil.Process(pid).kill()

    def _before(self, cell: NotebookNode, cell_index: int) -> None:
        if self.stopped:
            raise DeadKernelError
        self.number = cell_index // 2
        if cell_index % 2 and self.cells[self.number].cell_type == "code":
            self.bar.update()

    def _after(self, cell: NotebookNode, cell_index: int, **_: Any) -> None:
        if cell_index % 2 or not self.out:
            return
        self.code = digest([self.code, cell.source])
        folder = str(self.out / self.chapter.folder)
        for place, output in enumerate(cell.outputs):
            if is_explorer(output) and VIEW in output.data:
                self.shown.setdefault(self.number, []).append(place)
                tries = json.dumps(book_settings(cell)["tries"])
                given = output.data[VIEW]["model_id"], folder, f"{self.code} {place}", tries
                self.ours[self.number].source += f"print({_RECORDER}.record_shown{given!r})\n"
