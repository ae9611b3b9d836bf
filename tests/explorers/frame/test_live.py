"""The frame on an event loop, given the messages that the front end would send."""

import asyncio
import io
import itertools
import json
import threading
import warnings

import ipywidgets
import pytest
from PIL import Image

from bnn_teach import explorers
from bnn_teach.explorers import Choice, Explorer, Handle, Points, Resample, Slider, Toggle
from bnn_teach.explorers.frame import wire
from bnn_teach.explorers.frame.live import Live

CLASSROOM = pytest.mark.classroom
COUNT = Slider("count", "Count", 0, 20, 0, integer=True)


@pytest.fixture
def loop():
    loop = asyncio.new_event_loop()
    yield loop
    loop.close()


@pytest.fixture
def show(loop):
    def show(compute, controls=(COUNT,), draw=lambda ax, result: str(result)):
        explorer = Explorer(compute, draw, controls)
        explorer._live = Live(explorer._scene, loop)
        return explorer, explorer._live.panel

    return show


def move(explorer, drawn=False, **changes):
    explorer._live.receive({"view": "a", "move": 1, "changes": changes, "drawn": drawn})


def prefetch(explorer, *changes):
    """Ask for frames ahead. Return the list to which each is added, as (about, picture)."""
    sent, live = [], explorer._live
    live.panel.send = lambda about, buffers: sent.append((about, buffers[0]))
    live.receive({"values": live.panel.about["values"], "prefetch": changes})
    return sent


def pictures(panel):
    seen = []
    panel.observe(lambda change: seen.append(change.new), "picture")
    return seen


def run(loop, until):
    async def wait():
        while not until():
            await asyncio.sleep(0.005)

    loop.run_until_complete(asyncio.wait_for(wait(), 120))


def settle(loop, explorer):
    live = explorer._live
    run(loop, lambda: not (live.waiting() or live._prefetch or live._timer))


def test_a_drag_on_another_thread_is_drawn_once_and_on_the_loop(loop, show):
    calls = []
    explorer, panel = show(lambda count: calls.append((count, threading.current_thread())))

    def drag():
        for index in range(1, 21):
            move(explorer, count=index)

    thread = threading.Thread(target=drag)
    thread.start()
    thread.join()
    assert explorer.values == {"count": 20}
    settle(loop, explorer)
    assert calls == [(0, threading.current_thread()), (20, threading.current_thread())]


def test_a_draft_comes_first_and_then_the_sharp_picture(loop, show):
    explorer, panel = show(lambda count: count)
    seen = pictures(panel)
    move(explorer, count=3)
    settle(loop, explorer)
    assert [Image.open(io.BytesIO(picture)).width for picture in seen] == [900, 1800]


def test_a_move_abandons_training_and_the_end_depends_on_the_values_alone(loop, show):
    def train(count):
        yield from itertools.count() if count == 0 else range(count)

    explorer, panel = show(train)
    first = panel.picture
    run(loop, lambda: panel.picture != first)
    assert "Training" in panel.about["status"]
    move(explorer, count=5)
    settle(loop, explorer)
    assert (explorer.result, panel.about["status"]) == (4, "")


def test_stop_ends_training_and_says_so(loop, show):
    explorer, panel = show(lambda count: (step for step in itertools.count()))
    explorer._live.stop()
    settle(loop, explorer)
    assert "Interrupted" in panel.about["status"]


@pytest.mark.parametrize("where", ["compute", "training", "draw"])
def test_an_error_shows_in_the_panel_as_text_until_the_next_move(loop, show, where):
    def check(place, count):
        if place == where and count == 13:
            raise ArithmeticError("<b>unlucky</b>")
        return count

    def train(count):
        yield check("compute", count)
        yield check("training", count)

    explorer, panel = show(train, draw=lambda ax, count: str(check("draw", count)))
    move(explorer, count=13)
    settle(loop, explorer)
    assert "ArithmeticError: <b>unlucky" in panel.about["error"]
    move(explorer, count=0)
    settle(loop, explorer)
    assert panel.about["error"] == ""
    with pytest.raises(ArithmeticError):
        explorer.set(count=13)
    assert "unlucky" in panel.about["error"]


@pytest.mark.filterwarnings("default")
def test_a_warning_shows_in_the_panel(loop, show):
    explorer, panel = show(lambda count: count and warnings.warn("few samples", stacklevel=1))
    move(explorer, count=1)
    settle(loop, explorer)
    assert "few samples" in panel.about["status"]


def test_python_the_widgets_and_reset_agree(loop, show):
    controls = [
        Slider("sd", "Spread", 0.1, 10, 1, log=True),
        Choice("way", "Way", {"First": "a", "Second": "b"}),
        Toggle("on", "On"),
        Resample(),
        Handle("spot", "Spot", (0, 0)),
        Points("data", "Data", [(0, 1, 0)], classes=["cat", "dog"]),
    ]
    explorer, panel = show(lambda **values: repr(values["sd"]), controls)
    defaults, first = explorer.values, panel.picture
    explorer.set(sd=1.2345, way="b", on=True, seed=7, spot=(1, 2))
    told = json.loads(json.dumps(panel.about["values"]))
    assert list(told.values()) == [1.2345, 1, True, 7, [[1, 2]], [[0, 1, 0]]]
    assert panel.picture != first
    move(explorer, seed=8, way=0, spot=[[3, 4]], data=[[5, 6, 1], [7, 8, 0]])
    assert list(explorer.values.values()) == [1.2345, "a", True, 8, (3, 4), ((5, 6, 1), (7, 8, 0))]
    move(explorer, **{control["name"]: control["value"] for control in panel.spec["controls"]})
    settle(loop, explorer)
    assert (explorer.values, panel.picture) == (defaults, first)


@pytest.mark.parametrize(
    "name",
    [
        name if name in ("line_posterior", "lrt_curves") else pytest.param(name, marks=CLASSROOM)
        for name in filter(str.islower, explorers.__all__)
    ],
)
def test_a_frame_drawn_ahead_is_the_frame_that_a_move_would_draw(loop, name):
    explorer = getattr(explorers, name)().set()
    explorer._live = Live(explorer._scene, loop)
    panel, result = explorer._live.panel, explorer._scene.advance()
    home, controls = panel.about["values"], panel.spec["controls"]
    changes = [{c["name"]: c["stops"][end]} for c in controls if c.get("ahead") for end in (0, -1)]
    sent = prefetch(explorer, *changes)
    settle(loop, explorer)
    assert len(sent) == len(changes) or explorer._scene.compute_seconds > 0.25
    assert explorer._scene.advance() is result
    assert wire.encode(explorer._scene, explorer.values) == home
    for about, ahead in sent:
        seen = pictures(panel)
        move(explorer, **about["values"])
        settle(loop, explorer)
        assert seen[0] == ahead, about["values"]


def test_a_real_move_waits_for_one_frame_at_most(loop, show):
    calls = []

    def compute(count):
        calls.append(count)
        if count == 2:
            move(explorer, count=20)

    explorer, _ = show(compute)
    prefetch(explorer, *({"count": count} for count in range(1, 10)))
    settle(loop, explorer)
    assert calls == [0, 1, 2, 20]


def test_after_a_cell_frames_belong_to_a_new_epoch_and_use_the_new_code(loop, show):
    factor = [1]
    controls = [COUNT, Toggle("on", "On")]
    explorer, panel = show(lambda count: factor[0], controls, lambda ax, r, on: f"{r} {on}")
    old = prefetch(explorer, {"on": True})
    settle(loop, explorer)
    factor[0] = 2
    explorer._live.note_cell()
    new = prefetch(explorer, {"on": True})
    settle(loop, explorer)
    assert old[0][0]["epoch"] < new[0][0]["epoch"] == panel.about["epoch"]
    assert old[0][1] != new[0][1]


def test_training_is_never_started_ahead_and_a_failure_ahead_is_not_shown(loop, show):
    trainer, panel = show(lambda count: (step for step in range(3)))
    assert not panel.spec["controls"][0]["ahead"]
    explorer, panel = show(lambda count: 1 / (count - 1))
    sent = prefetch(explorer, {"count": 1}, {"count": 2})
    settle(loop, explorer)
    assert [about["values"] for about, _ in sent] == [{"count": 2}]
    assert panel.about["error"] == ""


def test_closing_leaves_no_widget_and_no_work(loop, show):
    registry = ipywidgets.widgets.widget._instances
    before = set(registry)
    explorer, _ = show(lambda count: (step for step in itertools.count()))
    live = explorer._live
    explorer.close()
    assert set(registry) == before
    assert live._timer is None
