"""Frames made beforehand, for a book."""

import numpy as np
import pytest
from PIL import Image

from bnn_teach.explorers import Explorer, Points, Slider, Toggle
from bnn_teach.explorers.frame import record
from bnn_teach.explorers.frame.stage import DRAFT


@pytest.fixture
def calls():
    return []


@pytest.fixture
def explorer(calls):
    def compute(slope, flip, data):
        calls.append(slope)
        if slope == 8:
            raise ValueError("too steep")
        return -slope if flip else slope

    def draw(ax, slope):
        ax.plot([0, 1], [0, slope], linewidth=20)
        ax.set(ylim=(-9, 9))

    controls = [Slider("slope", "Slope", 0, 8, 3, integer=True), Toggle("flip", "Flip")]
    return Explorer(compute, draw, [*controls, Points("data", "Data")])


def test_with_no_time_it_makes_the_ends_and_every_way_to_a_try(explorer, tmp_path, monkeypatch):
    monkeypatch.setattr(record, "SECONDS", 0)
    made = record.record(explorer._scene, tmp_path, "code", [{"slope": 5, "flip": True}])
    frames = {tuple(frame["values"]): frame for frame in made["frames"]}
    assert set(frames) == {(0, False), (3, False), (5, False), (8, False), (3, True), (5, True)}
    assert frames.pop((8, False))["error"] == "too steep"
    assert (made["by_hand"], explorer.values["slope"]) == (["Data"], 3)

    drawn = {}
    for slope, flip in frames:
        picture = explorer.set(slope=slope, flip=flip)._scene.picture(DRAFT)
        drawn[slope, flip] = np.array(picture.convert("L"), float)
    for values, frame in frames.items():
        stored = np.array(Image.open(tmp_path / made["folder"] / frame["file"]).convert("L"))
        assert min(drawn, key=lambda key: np.abs(drawn[key] - stored).mean()) == values


def test_it_carries_on_after_a_stop_but_not_after_an_edit(explorer, calls, tmp_path):
    first = record.record(explorer._scene, tmp_path, "code", [])
    assert len(first["frames"]) == 18
    log = tmp_path / first["folder"] / "frames.jsonl"
    log.write_bytes(log.read_bytes()[:-20])
    log.with_name(first["frames"][0]["file"]).write_bytes(b"half")
    calls.clear()
    again = record.record(explorer._scene, tmp_path, "code", [])
    assert len(calls) == 2
    assert sorted(map(str, again["frames"])) == sorted(map(str, first["frames"]))
    assert record.record(explorer._scene, tmp_path, "edited", [])["folder"] != first["folder"]


@pytest.mark.parametrize(
    ("one", "message"),
    [({"slop": 1}, "no control 'slop'"), ({"slope": 9}, "0 to 8"), ({"data": []}, "by hand")],
)
def test_a_try_that_cannot_be_is_refused(explorer, one, message):
    with pytest.raises(ValueError, match=message):
        record.plan(explorer._scene, [one])
