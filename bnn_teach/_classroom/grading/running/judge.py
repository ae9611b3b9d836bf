"""nbval runs each cell in the kernel, and gives the verdict.

pytest is set up once, and the kernel is ours to start and watch. Both need nbval's inner classes,
which is why pyproject.toml holds it to one version.
"""

import io
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from .job import CRASH, OTHER_OUTPUT, REACHED_THE_END, Outcome, Step

for unused in ("rfc3987_syntax", "debugpy"):  # nbval's imports would spend seconds on these
    sys.modules.setdefault(unused, None)  # type: ignore[arg-type]

import nbformat
import nbval.plugin
import pytest
import zmq
from jupyter_client.connect import ConnectionFileMixin
from nbval.kernel import RunningKernel

WAIT_MS, MAX_MESSAGE_BYTES = 20, 100_000_000


@cache
def pytest_session() -> pytest.Session:
    """Setting pytest up takes longer than most homework does, so one session serves a class."""
    sessions = []

    class Keeper:
        @pytest.hookimpl(tryfirst=True)
        def pytest_collection(self, session: pytest.Session) -> bool:
            sessions.append(session)
            return True

    options = ["--nbval-lax", "--noconftest", "--assert=plain", "-s", "-c", os.devnull]
    options += ["-p", "no:cacheprovider", "-p", "no:faulthandler", "-p", "no:unraisableexception"]
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(io.StringIO()):
        patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        patch.setenv("PYTEST_ADDOPTS", "")
        pytest.main(options, plugins=[nbval.plugin, Keeper()])
    return sessions[0]


class Judge(RunningKernel):
    """nbval's handle on one kernel. It calls `look` while it waits, which raises at a limit."""

    def __init__(self, address: dict[str, Any], look: Callable[[], None]) -> None:
        self.notebook: Any = nbval.plugin.IPyNbFile.from_parent(
            pytest_session(), path=Path("homework.ipynb").absolute()
        )
        self.notebook.kernel, self.look = self, look
        self.ignored = set(self.notebook.skip_compare)
        peer: Any = ConnectionFileMixin()
        self.context = peer.context = zmq.Context()
        self.context.setsockopt(zmq.MAXMSGSIZE, MAX_MESSAGE_BYTES)
        peer.load_connection_info(address)
        self.session = peer.session
        self.shell, self.iopub = peer.connect_shell(), peer.connect_iopub()

    def wait_until_heard(self) -> None:
        """What a kernel publishes is lost until our subscription has reached it."""
        while not self.iopub.poll(WAIT_MS // 4):
            self.session.send(self.shell, "kernel_info_request", {})
            self.iopub.poll(WAIT_MS)
            self.look()

    def run(self, step: Step) -> Outcome:
        self.step = step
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
        value = ends[-1].metadata.get("value") if ends else None
        return Outcome(output=printed, value=None if value is None else max(0.0, float(value)))

    def execute_cell_input(self, cell_input: str, allow_stdin: bool = False) -> str:
        content = {"code": cell_input, "silent": False, "store_history": False}
        content |= {"allow_stdin": allow_stdin, "stop_on_error": False}
        metadata = {"step": asdict(self.step)}
        request = self.session.send(self.shell, "execute_request", content, metadata=metadata)
        return str(request["header"]["msg_id"])

    def await_reply(self, msg_id: str, timeout: float | None = None) -> None:
        """Go straight on to the outputs: a progress bar's messages would overflow their queue."""

    def get_message(self, stream: str, timeout: float | None = None) -> dict[str, Any]:
        while True:
            self.look()
            if self.iopub.poll(WAIT_MS):
                message = self.session.recv(self.iopub)[1]
                if message["msg_type"] in ("status", "stream", "display_data", "error"):
                    return dict(message)

    def is_alive(self) -> bool:
        return True

    def stop(self) -> None:
        self.context.destroy(linger=0)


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
            return Outcome(str(out.ename or "Error"), str(out.evalue), "\n".join(out.traceback))
    if any(out.output_type == "display_data" for out in outputs):
        return Outcome(OTHER_OUTPUT, "The check did not print what it prints for a right answer.")
    return Outcome(CRASH, "The check did not run to its end.")
