"""An ipykernel, with the hooks that homework needs. Each request says which step it is."""

import ast
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from traitlets.config import Config

from bnn_teach.homework.scoring import partial_credit, split_closing

from ..code import is_definition, without_magics
from .errors import describe
from .job import REACHED_THE_END, Step, words

MAX_OUTPUT = 1_000_000  # characters kept of what a check prints
HOOKS = "__import__('IPython').get_ipython().meta.hooks"


class CheckOutput(io.StringIO):
    """Keeps what a check itself prints, and drops what the student's code prints."""

    encoding = "utf-8"

    def __init__(self, cells: dict[str, Step], room: int) -> None:
        super().__init__()
        self.cells, self.room = cells, room

    def write(self, text: str) -> int:
        frame: FrameType | None = sys._getframe()
        while self.room > 0:
            if frame is None:
                self.room -= super().write(text[: self.room])
                break
            cell = self.cells.get(frame.f_code.co_filename)
            if cell and cell.role == "student":
                break
            frame = frame.f_back
        return len(text)

    def close(self) -> None:
        """It is read after the cell has ended."""


class Hooks(ast.NodeTransformer):
    def __init__(self, kernel: Any) -> None:
        self.kernel, self.pid, shell = kernel, os.getpid(), kernel.shell
        self.cells: dict[str, Step] = {}  # by the file name in their frames
        self.kept: dict[str, Any] = {}
        self.errors: list[BaseException] = []
        self.running = self.to_rewrite = None
        shell.meta.hooks = self
        shell.events.register("pre_run_cell", self.before)
        shell.events.register("post_run_cell", self.after)
        shell.ast_transformers.append(self)
        # Nobody looks, so draw nothing. `after` reports the error, without a hidden check's lines.
        shell.display_formatter.active_types = []
        shell.display_pub.publish = _nothing
        shell.showtraceback = shell.showsyntaxerror = self.note_the_error
        # A cell that restarts the kernel, as is usual after installing something, does nothing.
        kernel.do_shutdown = shell.enable_gui = _nothing
        shell.ask_exit = lambda: sys.exit("exit() was called")
        shell.system = shell.system_raw  # which needs no terminal

    def before(self, cell: Any) -> None:
        if self.running:  # a magic runs one cell inside another
            return
        self.step = step = Step(**self.kernel.get_parent("shell")["metadata"]["step"])
        self.running, self.to_rewrite, self.errors = cell, cell, []
        os.environ["IPYKERNEL_CELL_NAME"] = name = f"<cell-{len(self.cells)}>"
        self.cells[name], is_check = step, step.role == "check"
        self.kernel.shell.push({n: self.kept[n] for n in step.restores if n in self.kept})
        sys.stdout = self.output = CheckOutput(self.cells, MAX_OUTPUT if is_check else 0)
        sys.stderr = CheckOutput(self.cells, 0)

    def visit_Module(self, module: ast.Module) -> ast.Module:
        """A check says when it has reached its end. Any other cell goes on after an error."""
        if not self.to_rewrite:  # this is the code under a magic
            return module
        self.to_rewrite = None
        body = [n for n in module.body if is_definition(n) or not self.step.definitions_only]
        if self.step.role == "check":
            report: Any = ast.parse(f"{HOOKS}.report_the_end(None)").body[0]
            body, report.value.args[0] = split_closing(body)
            return ast.Module([*body, report], [])
        return ast.Module(list(map(_guarded, body)), [])

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.note_the_error()

    def note_the_error(self, *args: Any, **kwargs: Any) -> None:
        self.errors = self.errors or list(filter(None, [sys.exception()]))

    def report_the_end(self, value: object) -> None:
        points = partial_credit(value, without_magics(self.step.source))
        self._send("display_data", data={"text/plain": REACHED_THE_END}, metadata={"value": points})

    def after(self, result: Any) -> None:
        if os.getpid() != self.pid:  # the cell has forked
            os._exit(0)
        self.errors += [e for e in (result.error_before_exec, result.error_in_exec) if e]
        if result.info is not self.running:
            return
        self.running, variables = None, self.kernel.shell.user_ns
        for name in variables.keys() & self.step.keeps:
            value = variables[name]
            # Which library `np` stands for is part of the student's answer.
            if not isinstance(value, ModuleType) or value.__name__.startswith("bnn_teach"):
                self.kept[name] = value
        printed = self.output.getvalue().encode("utf-8", "replace").decode("utf-8")
        if text := (printed if self.step.expected is None else words(printed)):
            self._send("stream", name="stdout", text=text)
        if self.errors:
            self._send("error", **describe(self.errors[0], self.cells))

    def _send(self, kind: str, **content: Any) -> None:
        self.kernel.send_response(self.kernel.iopub_socket, kind, content)


def _guarded(statement: ast.stmt) -> ast.stmt:
    if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
        return statement
    guard: Any = ast.parse(f"with {HOOKS}.noting_errors(): pass").body[0]
    guard.body = [statement]
    return guard


def _nothing(*args: Any, **kwargs: Any) -> None:
    pass


def serve(announce: Connection, own: Path) -> None:
    """Send the kernel's address, and then run cells. `own` is a folder for its files."""
    config = Config({"HistoryManager": {"enabled": False}})
    config.InteractiveShell.ast_node_interactivity = "none"
    app: Any = IPKernelApp.instance(config=config, connection_file=str(own / "kernel.json"))
    if sys.platform != "win32":
        app.transport, app.ip = "ipc", str(own / "k")
    app.capture_fd_output = False
    app.load_config_file = app.init_code = _nothing  # this machine's settings must not count
    app.initialize([])
    Hooks(app.kernel)
    announce.send(app.get_connection_info() | {"key": app.session.key.decode()})
    announce.close()
    os.dup2(1, 2)  # until now, errors went to the starter's log
    app.start()
