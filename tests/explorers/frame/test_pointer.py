"""Points, handles and pads, from Python."""

import numpy as np
import pytest
from pytest import approx

from bnn_teach.explorers import Explorer, Handle, Pad, Points, Slider


def echo(*controls, **options):
    return Explorer(lambda **values: values, lambda ax, result: None, controls, **options)


def test_functions_get_arrays_and_values_can_be_set_again():
    explorer = echo(
        Points("data", "Data"), Handle("spot", "Spot", (1, 2)), Pad("ink", "Ink", size=3)
    )
    shapes = {name: value.shape for name, value in explorer.result.items()}
    assert shapes == {"data": (0, 2), "spot": (2,), "ink": (3, 3)}
    first = explorer.values
    explorer.set(data=np.ones((4, 2)), ink=np.eye(3)).result["data"][:] = 7
    assert explorer.values["data"] == ((1, 1),) * 4
    assert explorer.set(**first).values == first


def test_points_follow_their_rule_until_touched_and_again_when_its_slider_moves():
    points = Points("data", "Data", lambda count: np.zeros((count, 2)))
    explorer = echo(
        points, Slider("count", "N", 0, 9, 2, integer=True), Slider("sd", "sd", 0, 1, 0)
    )
    assert len(explorer.set(**explorer.values | {"count": 3}).result["data"]) == 3
    assert explorer.set(data=[(1, 2)]).set(sd=1).result["data"].tolist() == [[1, 2]]
    assert len(explorer.set(count=5).result["data"]) == 5


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"data": [(0, 0)]}, r"rows of \(x, y, class\)"),
        ({"data": [(0, np.nan, 0)]}, "finite"),
        ({"data": [(0, 0, 2)]}, "class in data must be 0 to 1"),
        ({"data": []}, "1 to 2 points, not 0"),
        ({"spot": "here"}, "a pair"),
        ({"ink": np.full((2, 2), 255)}, "divide pixels by 255"),
    ],
)
def test_a_bad_value_is_refused_and_nothing_moves(values, message):
    points = Points("data", "Data", [(0, 0, 1)], classes=["a", "b"], fewest=1, most=2)
    explorer = echo(points, Handle("spot", "Spot", (1, 2)), Pad("ink", "Ink", size=2))
    before = explorer.values
    with pytest.raises(ValueError, match=message):
        explorer.set(**values)
    assert explorer.values == before


def test_a_panel_that_is_not_there_is_named():
    with pytest.raises(ValueError, match="panel"):
        echo(Points("data", "Data", panel=1))


def test_the_browser_is_told_matplotlibs_own_scales():
    def setup(axes):
        axes[1].set(xscale="log", xlim=(0.1, 1000), ylim=(5, -5))

    explorer = echo(Points("data", "Data", panel=1), setup=setup, panels=2)
    panel = explorer._scene.panels()["1"]
    assert panel["x"] == approx(np.geomspace(0.1, 1000, len(panel["x"])), rel=1e-4)
    assert (panel["y"][0], panel["y"][-1]) == approx((5, -5))
    assert panel["box"] == approx(explorer.figure.axes[1].get_position().bounds, abs=2e-3)
