"""An explorer among ipywidgets: in their boxes, linked to them, and moved by their controls."""

import asyncio
import gc
import weakref

import ipywidgets as ipw
import pytest

from bnn_teach.explorers import Choice, Explorer, Points, Resample, Slider, Toggle
from bnn_teach.explorers.frame.record import record

SIZE = Slider("size", "Size", 0, 10, 2, integer=True)


def echo(controls):
    return Explorer(lambda **values: values, lambda ax, result: None, controls, height=150)


def shown(explorer):
    """Put it in a box. With no event loop, each move is then worked out at once."""
    ipw.HBox([explorer])
    return explorer


def in_the_panel(explorer, **changes):
    explorer._live.receive({"view": "a", "move": 1, "changes": changes, "drawn": False})


either = pytest.mark.parametrize("place", [lambda e: e, shown], ids=["not shown", "in a box"])


@pytest.mark.parametrize("box", [ipw.HBox, ipw.VBox, ipw.Tab, ipw.Accordion])
def test_it_comes_to_life_in_a_box(box):
    explorer = echo([SIZE])
    assert explorer.comm is None
    assert box([explorer]).get_state()["children"] == [f"IPY_MODEL_{explorer.comm.comm_id}"]
    assert explorer.children[-1].picture


@either
@pytest.mark.parametrize(
    "control, value",
    [
        (SIZE, 7),
        (Slider("size", "Size", 0.3, 3, 1, log=True), 0.37),
        (Choice("size", "Size", {"least": min, "most": max}), max),
        (Toggle("size", "Size"), True),
        (Resample("size"), 3),
        (Points("size", "Size", [(0, 0)]), ((0.5, 0.25), (1.0, 1.0))),
    ],
)
def test_each_control_has_a_value_that_moves_it_and_follows_it(control, value, place):
    explorer, heard = place(echo([control])), []
    widget = explorer.controls["size"]
    widget.observe(lambda change: heard.append(change.new), "value")
    widget.value = value
    assert explorer.values == {"size": value}
    explorer.set(size=control.value)
    assert heard == [value, control.value]


def test_a_link_moves_one_explorer_with_another_and_a_shared_control_does_not():
    first, second, third = (shown(echo([SIZE])) for _ in range(3))
    ipw.link((first.controls["size"], "value"), (second.controls["size"], "value"))
    in_the_panel(first, size=5)
    assert [e.result["size"] for e in (first, second, third)] == [5, 5, 2]
    in_the_panel(second, size=9)
    assert first.result["size"] == 9


@either
def test_the_widget_of_points_follows_their_rule(place):
    explorer = place(echo([SIZE, Points("data", "Data", lambda size: [(size, 0)])]))
    explorer.controls["size"].value = 4
    assert explorer.controls["data"].value == ((4, 0),)


@either
def test_it_takes_what_interact_takes_beside_its_own_controls(place):
    prior_sd, name = ipw.FloatLogSlider(1.0, min=-1, max=1), ipw.Text("a")
    given = {"prior_sd": prior_sd, "name": name, "count": (0, 8), "kind": ["x", "y"]}
    explorer = place(echo(given | {"known": ipw.fixed(abs), "width": SIZE}))
    prior_sd.value, name.value = 3.0, "b"
    expected = {"prior_sd": 3, "name": "b", "count": 4, "kind": "x", "known": abs, "width": 2}
    assert explorer.result == expected
    assert explorer.controls["prior_sd"] is prior_sd and prior_sd.description == "prior_sd"
    assert explorer.set(prior_sd=99).result["prior_sd"] == prior_sd.value == 10


def test_reset_takes_a_widget_back_and_its_new_range_is_followed():
    slider = ipw.IntSlider(2, max=10)
    explorer = shown(echo({"size": slider}))
    slider.max, slider.value = 100, 50
    assert explorer.result == {"size": 50}
    (control,) = explorer.children[-1].spec["controls"]
    in_the_panel(explorer, size=control["value"])
    assert slider.value == explorer.result["size"] == 2


def test_a_slider_in_the_hand_is_not_pulled_back_by_an_earlier_move():
    async def drag():
        slider, seen = ipw.IntSlider(0, max=10), []

        def compute(size):
            slider.value = 2 if size == 1 else slider.value  # it moves on during the frame
            return size

        explorer = shown(Explorer(compute, lambda ax, size: None, {"size": slider}, height=150))
        slider.observe(lambda change: seen.append(change.new), "value")
        slider.value = 1
        while explorer._scene.values["size"] != 2:
            await asyncio.sleep(0.01)
        return seen

    assert asyncio.run(asyncio.wait_for(drag(), 60)) == [1, 2]


def test_a_widget_does_not_keep_a_closed_explorer_in_memory():
    slider = ipw.IntSlider()
    explorer = echo({"size": slider})
    explorer._repr_mimebundle_()
    explorer.close()
    gone = weakref.ref(explorer)
    del explorer
    gc.collect()
    slider.value = 3
    assert gone() is None


def test_a_book_gets_sliders_in_place_of_the_widgets(tmp_path, monkeypatch):
    monkeypatch.setattr("bnn_teach.explorers.frame.record.SECONDS", 0)
    given = {"sd": ipw.FloatLogSlider(1.0, min=-1, max=1), "on": True, "name": ipw.Text("a")}
    given["kind"] = ipw.Dropdown(options=[("least", min), ("most", max)])
    recording = record(echo(given)._scene, tmp_path, "", [{"sd": 2}])
    assert [c["kind"] for c in recording["spec"]["controls"]] == ["slider", "toggle", "choice"]
    assert recording["by_hand"] == ["name"]
    assert {frame["values"][0] for frame in recording["frames"]} == {0.1, 1, 2, 10}


@pytest.mark.parametrize(
    "controls, message",
    [([ipw.IntSlider()], "in a dictionary by name"), ({"go": ipw.Button()}, "'go' needs a widget")],
)
def test_a_control_that_cannot_be_used_is_named(controls, message):
    with pytest.raises(ValueError, match=message):
        echo(controls)
