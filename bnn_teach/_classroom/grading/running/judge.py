"""nbval's verdict on one cell. It uses private parts of nbval: see `machine.TESTED`."""

import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import nbformat
import nbval.plugin
import pytest

from .job import CRASH, OTHER_OUTPUT, REACHED_THE_END, Message, Outcome, Step

# Right answers differ in their last digits, and a check may print a time.
NOT_COMPARED = r"[-+]?\d[\d.]*(e[-+]?\d+)?( ?([nuµμm]?s|min)\b)?|\s"


class Replay:
    """In place of nbval's handle on a kernel: the cell has run, and these were its messages."""

    def __init__(self, messages: list[Message]) -> None:
        self.messages: Iterator[Message] = iter(
            [*messages, ("status", {"execution_state": "idle"})]
        )

    def get_message(self, stream: str, timeout: float | None = None) -> dict[str, Any]:
        kind, content = next(self.messages)
        return {"msg_type": kind, "content": content, "parent_header": {"msg_id": None}}

    def is_alive(self) -> bool:
        return True

    def _nothing(self, *args: Any, **kwargs: Any) -> None:
        pass

    execute_cell_input = await_reply = await_idle = _nothing


class Judge:
    """Setting pytest up takes longer than most homework does, so one session serves a class."""

    def __init__(self) -> None:
        options = ["--nbval-lax", "--noconftest", "--assert=plain", "-s", "-c", os.devnull]
        with redirect_stdout(sys.stderr):
            pytest.main([*options, "-p", "no:cacheprovider"], plugins=[nbval.plugin, self])

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        path = Path("run.ipynb").absolute()  # it is never opened
        self.notebook: Any = nbval.plugin.IPyNbFile.from_parent(session, path=path)
        self.notebook.sanitize_patterns[NOT_COMPARED] = ""
        self.ignored = {*self.notebook.skip_compare}
        return True

    def verdict(self, step: Step, messages: list[Message]) -> Outcome:
        self.notebook.kernel = Replay(messages)
        self.notebook.skip_compare = self.ignored | ({"stdout"} if step.expected is None else set())
        # Nothing in the cell, such as a marker in a comment, may skip it or excuse its error.
        options = {"skip": False, "check_exception": False, "check": step.role == "check"}
        item = nbval.plugin.IPyNbCell.from_parent(
            self.notebook, name=step.label, cell_num=0, cell=_as_saved(step), options=options
        )
        try:
            item.runtest()
        except nbval.plugin.NbCellError:
            return _failure(item.test_outputs)
        printed = "".join(out.text for out in item.test_outputs if out.output_type == "stream")
        ends = [out for out in item.test_outputs if out.output_type == "display_data"]
        return Outcome(output=printed, value=ends[-1].metadata.get("value") if ends else None)


def _as_saved(step: Step) -> nbformat.NotebookNode:
    """The cell with the outputs that a right answer gives."""
    outputs: list[dict[str, Any]] = []
    if step.role == "check":
        outputs.append({"output_type": "display_data", "data": {"text/plain": REACHED_THE_END}})
        if step.expected:
            outputs.append({"output_type": "stream", "name": "stdout", "text": step.expected})
    # Without a count, nbval compares nothing.
    return nbformat.from_dict({"source": step.source, "execution_count": 1, "outputs": outputs})


def _failure(outputs: list[Any]) -> Outcome:
    for out in outputs:
        if out.output_type == "error":
            return Outcome(out.ename or "Error", out.evalue, "\n".join(out.traceback))
    if any(out.output_type == "display_data" for out in outputs):
        return Outcome(OTHER_OUTPUT, "The check did not print what it prints for a right answer.")
    return Outcome(CRASH, "The check did not run to its end.")
