"""What an explorer tells the room: strays, idle controls, and a student's slip."""

import traceback

import numpy as np
import pytest

from bnn_teach import explorers, plots
from bnn_teach.explorers import Explorer, Points, Resample, Slider, Toggle
from bnn_teach.explorers.frame import wire

X = np.linspace(0, 1, 11)
TOP, BOTTOM, LEFT, RIGHT = "^v<>"


def marks(add, **axes):
    """The arrowheads as (shape, x, y) in shares of the panel, and the words beside them."""
    explorer = Explorer(
        lambda on: on,
        lambda ax, on: on and add(ax) and None,
        [Toggle("on", "On")],
        setup=lambda ax: ax.set(**{"xlim": (0, 1), "ylim": (0, 1)} | axes),
    )
    assert explorer.set(on=True).set(on=False).figure.artists == []
    words, *heads = explorer.set(on=True).figure.artists or [None]
    found = [(h.get_marker(), *np.round(at, 1)) for h in heads for at in h.get_xydata()]
    return sorted(found), words and words.get_text()


@pytest.mark.parametrize(
    ("add", "expected"),
    [
        (lambda ax: ax.plot(X, 2 + abs(X - 0.5)), [(TOP, 0.5, 1)]),
        (lambda ax: ax.plot(X, 0.5 - X, label="a run"), [(BOTTOM, 1, 0)]),
        (lambda ax: ax.plot(X, np.where(X < 0.55, 3 * X, np.nan), label="a"), [(TOP, 0.5, 1)]),
        (lambda ax: plots.points(ax, [0.5, -3, 9], [0.5, 0.2, 1]), [(LEFT, 0, 0.2), (RIGHT, 1, 1)]),
        (lambda ax: ax.scatter([0.3, 0.5], [-1, 0.5]), [(BOTTOM, 0.3, 0)]),
        (lambda ax: plots.band(ax, X, 2 + X, 9), [(TOP, 0, 1)]),
        (lambda ax: plots.functions(ax, X, [X - 3, X - 5]), [(BOTTOM, 1, 0)]),
        (lambda ax: plots.ellipse(ax, (0.5, -2), 0.01 * np.eye(2)), [(BOTTOM, 0.5, 0)]),
        (lambda ax: ax.axhline(7), [(TOP, 0, 1)]),
        # These can be seen.
        (lambda ax: ax.plot(X, 5 * X), []),
        (lambda ax: ax.plot([-5, 5], [-5, 5], label="straight through"), []),
        (lambda ax: ax.plot(3 * X, X, label="longer than the axis"), []),
        (lambda ax: plots.band(ax, [-1, 2], -9, 9), []),
        (lambda ax: plots.points(ax, [0, 1, np.nan], [1, 0, 5]), []),
        (lambda ax: plots.functions(ax, X, [X, X + 5]), []),
        (lambda ax: [ax.plot([], [], label="a"), plots.points(ax, [], []), ax.scatter([], [])], []),
        (lambda ax: [plots.arrow(ax, (0.2, 0.2), (5, 5)), ax.bar([0.5], [9], 0.1)], []),
    ],
)
def test_what_cannot_be_seen_gets_an_arrowhead_that_points_to_it(add, expected):
    assert marks(add) == (expected, "off the axes" if expected else None)


def test_an_outline_round_the_whole_panel_is_marked_and_a_cloud_is_counted():
    assert len(marks(lambda ax: plots.ellipse(ax, (0.5, 0.5), 9 * np.eye(2)))[0]) == 1
    assert marks(lambda ax: plots.points(ax, X, X + 5)) == ([(TOP, 0.5, 1)], "11 off the axes")


def test_the_first_marks_on_a_square_panel_lie_where_later_ones_do():
    def setup(ax):
        ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")

    controls = [Slider("x", "x", 0, 9, 5)]
    scene = Explorer(lambda x: x, lambda ax, x: ax.plot(x, 0.5, "o"), controls, setup=setup)._scene
    first = scene.picture(1).tobytes()
    scene.move({"x": 5})
    assert scene._stage()._marks and scene.picture(1).tobytes() == first


def test_marks_follow_a_log_axis_and_a_reversed_one():
    assert marks(lambda ax: ax.plot(0.5, 0, "o"), yscale="log", ylim=(1, 9))[0][0][0] == BOTTOM
    assert marks(lambda ax: ax.plot(0.5, 5, "o"), ylim=(1, 0))[0][0][0] == BOTTOM


def test_a_control_that_is_not_in_use_is_named_and_left_out_of_the_still():
    controls = [Slider("seen", "Seen", 0, 9, 2, integer=True), Resample(), Toggle("peak", "Peak")]
    controls += [Slider("sd", "Spread", 0, 2, 1)]
    controls += [Points("data", "Data", lambda seen, seed: np.ones((seen, 2)), count="seen")]
    explorer = Explorer(
        lambda data, sd, peak: 0, lambda ax, _: None, controls, idle=lambda peak: ["sd"] * peak
    )
    assert wire.about(explorer._scene)["idle"] == []
    assert repr(explorer.set(peak=True)) == "Explorer(Seen: 2; Peak: on)"
    explorer.set(peak=False, data=np.zeros((7, 2)))
    assert wire.about(explorer._scene)["idle"] == ["seen", "seed"]
    assert repr(explorer) == "Explorer(Peak: off; Spread: 1; Data: 7 placed by hand)"
    with pytest.raises(ValueError, match="no control 'spread'"):
        Explorer(lambda **_: 0, lambda ax, _: None, controls, idle=lambda: ["spread"])


def misspelt(covariance):
    precision = np.linalg.inv(covariance)
    return 1 / np.diag(precison) + 0 * precision[0]  # noqa: F821


def test_a_slip_shows_the_message_and_the_students_line_and_keeps_its_traceback():
    with pytest.raises(NameError) as caught:
        explorers.mean_field_gap(misspelt)
    message, line = caught.value._render_traceback_()
    assert message == "NameError: name 'precison' is not defined"
    assert line.startswith(f"In misspelt, line {misspelt.__code__.co_firstlineno + 2}:  return 1 /")
    assert len(traceback.extract_tb(caught.tb)) > 5


def test_a_slip_inside_numpy_shows_the_line_that_called_it():
    explorer = Explorer(
        lambda size: np.linalg.inv(size * np.eye(2)), print, [Slider("size", "Size", 0, 1, 1)]
    )
    with pytest.raises(np.linalg.LinAlgError) as caught:
        explorer.set(size=0)
    message, line = caught.value._render_traceback_()
    assert message == "LinAlgError: Singular matrix" and "np.linalg.inv(size" in line
