"""Which explorers a real kernel keeps, when the front end names its cells and when it does not."""

import ast

import pytest
from jupyter_client.manager import start_new_kernel

from bnn_teach._classroom.stills import VIEW
from bnn_teach.explorers.frame.kernel import RUNS_KEPT

pytestmark = pytest.mark.long
SETUP = """
import weakref
from bnn_teach.explorers import Explorer, Slider

made = weakref.WeakSet()

def explorer():
    new = Explorer(lambda a: a, lambda axes, a: None, [Slider("a", "a", 0, 1, 0)], height=200,
                   setup=lambda axes: axes.set_axis_off())
    made.add(new)
    return new
"""


class FrontEnd:
    """`live` has the widgets that were shown and not closed, in order."""

    def __init__(self, client):
        self.client, self.live = client, []

    def run(self, code, **metadata):
        """Return the widgets that the code shows."""
        content = {"code": code, "silent": False}
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(request)
        shown, self.printed = [], ""
        while True:
            message = self.client.get_iopub_msg(timeout=300)
            kind, content = message["msg_type"], message["content"]
            assert kind != "error", "\n".join(content["traceback"])
            if kind in ("execute_result", "display_data") and VIEW in content["data"]:
                shown.append(content["data"][VIEW]["model_id"])
                self.live = [*dict.fromkeys([*self.live, shown[-1]])]
            elif kind == "comm_close" and content["comm_id"] in self.live:
                self.live.remove(content["comm_id"])
            elif kind == "stream":
                self.printed += content["text"]
            ours = message["parent_header"].get("msg_id") == request["msg_id"]
            if ours and content.get("execution_state") == "idle":
                return shown

    def in_memory(self):
        self.run("import gc; gc.collect(); print(len(made))")
        return ast.literal_eval(self.printed)


@pytest.fixture
def front_end():
    manager, client = start_new_kernel(startup_timeout=300)
    try:
        front_end = FrontEnd(client)
        front_end.run(SETUP)
        yield front_end
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_named_cell_closes_its_explorer_when_run_again_or_deleted(front_end):
    run = front_end.run
    first, second = run("explorer()", cellId="a"), run("kept = explorer(); kept", cellId="b")
    again = run("explorer()", cellId="a")
    assert first != again and front_end.live == second + again
    assert run("kept", cellId="c") == second
    run("pass", cellId="b", deletedCells=["a"])
    assert front_end.live == second
    run("pass", cellId="c")
    assert front_end.live == []


def test_without_names_only_the_latest_runs_keep_their_explorers(front_end):
    run = front_end.run
    named = run("explorer()", cellId="a")
    first, twice = run("first = explorer(); first"), run("twice = explorer(); twice")
    pair = run("display(explorer(), explorer())")
    later = [run("explorer()")[0] for _ in range(RUNS_KEPT - 3)]
    run("'A cell without an explorer does not count.';")
    assert front_end.live == named + first + twice + pair + later

    assert run("twice") == twice
    assert front_end.live == named + twice + pair + later
    later += [run("explorer()")[0] for _ in range(3)]
    assert front_end.live == named + twice + later[1:]
    assert front_end.in_memory() == len(front_end.live) + 1  # `first` still names one

    revived = run("first")
    assert revived != first and front_end.live[-1:] == revived
