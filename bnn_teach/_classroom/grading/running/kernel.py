"""The kernel that runs a notebook: IPython, made to report one plain result for each cell.

It is Jupyter's shell, given its cells through a pipe: a whole Jupyter kernel, with its sockets and
threads, costs more than the homework. It overrides parts of IPython: see `machine.TESTED`.
"""

import ast
import builtins
import getpass
import io
import json
import multiprocessing
import os
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from multiprocessing.connection import Connection
from types import FrameType, ModuleType, SimpleNamespace
from typing import Any

from ipykernel.zmqshell import ZMQInteractiveShell
from IPython.core.compilerop import CachingCompiler
from IPython.core.displaypub import DisplayPublisher
from IPython.core.error import StdinNotImplementedError
from traitlets import Type
from traitlets.config import Config

from bnn_teach.homework.scoring import partial_credit, split_closing

from ..code import is_definition, without_magics
from .errors import describe
from .job import REACHED_THE_END, Message, Step

MAX_OUTPUT = 1_000_000  # characters kept of what a check prints
MAX_FILE_BYTES = 200_000_000


class CheckOutput(io.TextIOBase):
    """Keeps what a check itself prints, and drops what the student's code prints."""

    encoding = "utf-8"

    def __init__(self, cells: dict[str, Step], room: int) -> None:
        self.cells, self.room, self.kept = cells, room, io.StringIO()

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        frame: FrameType | None = sys._getframe()
        while self.room > 0:
            if frame is None:
                self.room -= self.kept.write(text[: self.room])
                break
            cell = self.cells.get(frame.f_code.co_filename)
            if cell and cell.role == "student":
                break
            frame = frame.f_back
        return len(text)


class Compiler(CachingCompiler):
    """Gives each cell a file name by which its frames can be traced back to it."""

    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        shell = Shell.instance()
        name = f"<cell-{len(shell.cells)}>"
        if shell.step:
            shell.cells[name] = shell.step
        return name


class NoDisplay(DisplayPublisher):
    def publish(self, *args: Any, **kwargs: Any) -> None:
        pass

    def clear_output(self, wait: bool = False) -> None:
        pass

    def set_parent(self, parent: Any) -> None:
        pass


class Shell(ZMQInteractiveShell):
    """Errors are read from each cell's result, so no change to how they are shown hides one."""

    display_pub_class: Any = Type(NoDisplay)
    compiler_class: Any = Type(Compiler)
    lenient = False
    step: Step | None = None

    def __init__(self, **kwargs: Any) -> None:
        self.cells: dict[str, Step] = {}
        self.kept: dict[str, Any] = {}
        self.errors: list[BaseException] = []
        self.messages: list[Message] = []
        self.depth = 0
        super().__init__(**kwargs)
        # A cell that restarts the kernel, as is usual after installing something, does nothing.
        self.kernel = SimpleNamespace(do_shutdown=lambda restart=False: None)
        assert self.display_formatter
        self.display_formatter.active_types = []  # nobody looks, so draw nothing

    def run_step(self, step: Step) -> list[Message]:
        self.step, self.errors, self.messages = step, [], []
        self.user_ns.update({name: self.kept[name] for name in step.restores if name in self.kept})
        output: Any = CheckOutput(self.cells, MAX_OUTPUT if step.role == "check" else 0)
        nowhere: Any = CheckOutput(self.cells, 0)
        with redirect_stdout(output), redirect_stderr(nowhere):
            self.run_cell(step.source)
        self.step = None
        self._keep(step.keeps)
        if printed := output.kept.getvalue():
            self.messages.append(("stream", {"name": "stdout", "text": printed}))
        if self.errors:
            self.messages.append(("error", describe(self.errors[0], self.cells)))
        return self.messages

    def run_cell(self, *args: Any, **kwargs: Any) -> Any:
        """A magic may run a cell inside another."""
        self.depth += 1
        try:
            result = super().run_cell(*args, **kwargs)
        finally:
            self.depth -= 1
        self._note_error(result)
        return result

    async def run_ast_nodes(
        self, nodelist: Any, cell_name: str, interactivity: str = "", *args: Any, **kwargs: Any
    ) -> bool:
        run, step = super().run_ast_nodes, self.step
        if step and step.definitions_only:
            nodelist = [node for node in nodelist if is_definition(node)]
        if step and step.role == "check":
            nodelist = _ending_in_a_report(nodelist) if self.depth == 1 else nodelist
        elif self.lenient:
            for node in nodelist:
                if await run([node], cell_name, "none", *args, **kwargs):
                    self._note_error(kwargs["result"])
            return bool(self.errors)
        return bool(await run(nodelist, cell_name, "none", *args, **kwargs))

    def report_end_of_check(self, value: object) -> None:
        assert self.step
        points = partial_credit(value, without_magics(self.step.source))
        data = {"text/plain": REACHED_THE_END}
        self.messages.append(("display_data", {"data": data, "metadata": {"value": points}}))

    def _keep(self, names: list[str]) -> None:
        for name in self.user_ns.keys() & names:
            value = self.user_ns[name]
            # Which library `np` stands for is part of the student's answer.
            if not isinstance(value, ModuleType) or value.__name__.startswith("bnn_teach"):
                self.kept[name] = value

    def _note_error(self, result: Any) -> None:
        for error in (result.error_before_exec, result.error_in_exec):
            if error is not None and not self.errors:
                self.errors.append(error)

    def showtraceback(self, *args: Any, **kwargs: Any) -> None:
        pass

    showsyntaxerror = showindentationerror = enable_gui = showtraceback

    def ask_exit(self) -> None:
        raise SystemExit("exit() was called")


def _ending_in_a_report(nodes: list[ast.stmt]) -> list[ast.stmt]:
    """Add a last statement that says so, and hands over the value of a closing expression."""
    report: Any = ast.parse("__import__('IPython').get_ipython().report_end_of_check(None)").body[0]
    body, closing = split_closing(nodes)
    report.value.args = [closing]
    return [*body, ast.fix_missing_locations(report)]


def serve(pipe: Connection, steps: dict[int, Step], folder: str, lenient: bool) -> None:
    """Run each step whose index comes through the pipe, and answer with its messages."""
    os.chdir(folder)
    if sys.platform != "win32":
        import resource

        os.setsid()  # so that whatever the notebook starts can be stopped with it
        for limit, size in [(resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, MAX_FILE_BYTES)]:
            hard = resource.getrlimit(limit)[1]
            size = size if hard == resource.RLIM_INFINITY else min(size, hard)
            resource.setrlimit(limit, (size, size))
    threading.Thread(target=_leave_with_the_worker, daemon=True).start()
    # As in Jupyter, a file in the folder cannot stand in for one of Python's own modules.
    libraries = [i for i, path in enumerate(sys.path) if path.endswith("-packages")]
    sys.path.insert(libraries[0] if libraries else 0, "")
    builtins.input = getpass.getpass = _no_input
    shell, pid = the_shell(), os.getpid()
    shell.lenient = lenient
    os.dup2(1, 2)  # until now, errors went to the worker's log
    messages: list[Message] = []
    while os.getpid() == pid:  # a cell may have forked
        pipe.send_bytes(json.dumps(messages).encode())
        messages = shell.run_step(steps[pipe.recv()])


def the_shell() -> Shell:
    """With no start-up files and no history. A worker that forks its kernels makes it for them."""
    return Shell.instance(config=Config({"HistoryManager": {"enabled": False}}))


def _no_input(*args: Any, **kwargs: Any) -> str:
    raise StdinNotImplementedError("nobody can type an answer while a notebook is graded")


def _leave_with_the_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(1)
