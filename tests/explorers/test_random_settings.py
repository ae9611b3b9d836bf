"""Wherever its controls stand, an explorer shows its result, marks where it went, or says why not.

The judge reads the figure's artists, and shares no code with the frame's own marking.
"""

import dis
import itertools
import re
import traceback
from pathlib import Path

import numpy as np
import pytest
from matplotlib.collections import Collection, PathCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text

import bnn_teach as bt
from bnn_teach.explorers import Explorer, Handle, Pad, Points, Resample, Slider
from bnn_teach.explorers.frame import off_axes
from bnn_teach.explorers.frame.pointer import Hand
from bnn_teach.explorers.frame.stage import DRAFT, WIDTH

RANDOM_SETTINGS = 10
SLICES = 20  # of training, in the quick test
SLACK, INSET = 3, 16  # pixels beyond an edge that still count as on it; from an edge to its mark

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def ends(control):
    return (control.low, control.high) if isinstance(control, Slider) else control.stops


def corners(scene):
    """Controls that only `draw` uses vary fastest, so that one training run serves them all."""
    controls = [c for c in scene.controls.values() if not isinstance(c, Resample | Hand)]
    controls.sort(key=lambda c: (c.name not in scene.arguments("compute"), isinstance(c, Slider)))
    names = [control.name for control in controls]
    return [dict(zip(names, c, strict=True)) for c in itertools.product(*map(ends, controls))]


def few_runs(scene):
    """The corners, cut to few training runs: any two ends of two controls still meet in one."""
    hidden = [name for name, control in scene.controls.items() if getattr(control, "hidden", False)]
    trained, runs = [*scene.arguments("compute"), *hidden], {}  # hidden sliders place the points
    for corner in corners(scene):
        run = tuple((name, repr(value)) for name, value in corner.items() if name in trained)
        runs.setdefault(run, []).append(corner)
    pairs = {run: set(itertools.combinations_with_replacement(run, 2)) for run in runs}
    left, chosen = set().union(*pairs.values()), []
    while left or not chosen:
        best = max(runs, key=lambda run: len(pairs[run] & left))
        chosen += runs[best]
        left -= pairs[best]
    return chosen


def at_random(scene, rng):
    """A slider is at one of its ends half of the time."""
    values = {}
    for name, control in scene.controls.items():
        if isinstance(control, Resample):
            values[name] = int(rng.integers(100))
        elif not isinstance(control, Hand):
            stops = ends(control) if rng.random() < 0.5 else control.stops
            values[name] = stops[rng.integers(len(stops))]
    return values


def by_hand(control, panels, rng):
    """What a hand might do: no points, one, a heap, a row, a column, the corners, a scatter."""
    if isinstance(control, Pad):
        blank, dot = np.zeros((2, control.size, control.size))
        dot[0, 0] = 1
        return [blank, dot, blank + 1, blank + 0.01, rng.random(blank.shape)]
    panel = panels[str(control.panels[0])]

    def place(shares):
        tables = zip(np.transpose(shares), (panel["x"], panel["y"]), strict=True)
        return np.transpose([np.interp(s, np.linspace(0, 1, len(t)), t) for s, t in tables])

    edges, scatter = np.array([(0, 0), (1, 1), (0, 1), (1, 0)]), rng.random((12, 2))
    if isinstance(control, Handle):
        return list(place([*edges, (0.5, 0.5), scatter[0]]))
    heaps = [np.tile(spot, (12, 1)) for spot in ((0.5, 0.5), edges[rng.integers(4)])]
    lines = [scatter * (1, 0) + (0, 0.7), scatter * (0, 1) + (0.7, 0)]
    found = []
    for shares in [scatter[:0], scatter[:1], *heaps, *lines, edges, scatter]:
        count = np.clip(len(shares), control.fewest, control.most)
        rows = place(np.resize(shares if len(shares) else scatter, (count, 2)))
        if control.classes:  # all of one class, or else mixed
            rows = np.c_[rows, np.arange(count) % len(control.classes) * rng.integers(2)]
        found.append(rows)
    return found


def awkward(scene, rng):
    """Each thing that a hand might do, as the other controls start and then at random."""
    scene.move(scene.defaults)
    scene.picture(DRAFT)
    panels, hands = scene.panels(), [c for c in scene.controls.values() if isinstance(c, Hand)]
    moves = [{hand.name: value} for hand in hands for value in by_hand(hand, panels, rng)]
    return moves, [at_random(scene, rng) | move for move in moves]


def pixels_of(artist):
    """The artist's outlines, each (N, 2), in the picture's pixels."""
    if isinstance(artist, PathCollection):
        return [artist.get_offset_transform().transform(np.ma.filled(artist.get_offsets(), np.nan))]
    paths = artist.get_paths() if isinstance(artist, Collection) else [artist.get_path()]
    drawn = [p.vertices if p.codes is None else p.vertices[p.codes != p.CLOSEPOLY] for p in paths]
    return [artist.get_transform().transform(at).clip(-1e12, 1e12) for at in drawn if len(at)]


def inside(at, box):
    return ((box.min - SLACK <= at) & (at <= box.max + SLACK)).all(axis=-1)


def crosses(at, box):
    """Whether some piece of a line is between both pairs of edges at once."""
    start, step = at[:-1], np.diff(at, axis=0)
    step[step == 0] = 1e-30
    times = np.array([(edge - start) / step for edge in (box.min - SLACK, box.max + SLACK)])
    return (
        times.min(axis=0).max(axis=1).clip(0) <= times.max(axis=0).min(axis=1).clip(max=1)
    ).any()


def surrounds(artist, at, box):
    if isinstance(artist, Line2D) or not np.reshape(artist.get_facecolor(), (-1, 4))[:, 3].any():
        return False
    turns = np.diff(np.unwrap(np.arctan2(*(np.vstack([at, at[0]]) - box.corners().mean(0)).T)))
    return abs(turns.sum()) > np.pi


def lost(artist, box):
    """Sets of places that cannot be seen. Each set needs an arrowhead that points to one."""
    outlines = pixels_of(artist)
    places = np.concatenate([np.empty((0, 2)), *outlines])
    places = places[~np.isnan(places).any(axis=1)]
    line = isinstance(artist, Line2D)
    if isinstance(artist, PathCollection) or (line and artist.get_linestyle() == "None"):
        return list(places[~inside(places, box), None])
    if len(places) and not inside(places, box).any():
        seen = any(crosses(at, box) or surrounds(artist, at, box) for at in outlines)
        if not seen:
            return [places]
    if line and len(places) > 2 and not artist.get_label().startswith("_"):  # a named curve
        x, y = places[-1]
        if box.x0 <= x <= box.x1 and not inside(places[-1], box):
            return [np.array([(x, y)])]
    return []


def pointed_to(places, box, lines):
    """Whether an edge beyond which the places lie has an arrowhead that points outwards."""
    edges = {"<": (0, box.x0, -1), ">": (0, box.x1, 1), "v": (1, box.y0, -1), "^": (1, box.y1, 1)}
    for line in (line for line in lines if line.get_marker() in list(edges)):
        axis, edge, outwards = edges[line.get_marker()]
        near = [inside(at, box) & (abs(at[:, axis] - edge) < INSET) for at in pixels_of(line)]
        if np.any(near) and (outwards * (places[:, axis] - edge) > 0).any():
            return True
    return False


def judge(scene):
    scene.picture(DRAFT)
    stage = scene._stage()
    drawn = [a for a in stage._moving() if a not in stage._fixed and a.get_visible()]
    shapes = [a for a in drawn if isinstance(a, Line2D | Collection | Patch) and a.axes.axison]
    lines = [a for a in [*stage.figure.artists, *drawn] if isinstance(a, Line2D)]
    for artist in shapes:
        box = artist.axes.bbox
        for places in lost(artist, box):
            assert pointed_to(places, box, lines), f"{artist} is off the axes, with no mark"

    renderer, readout = stage._renderers[DRAFT], stage._readout
    texts = [a for a in [*drawn, *stage._titles, readout] if isinstance(a, Text) and a.get_text()]
    assert drawn or texts, "nothing is drawn, and nothing is said"
    for text in texts:
        assert not re.search(r"\b(nan|inf)\b", text.get_text()), text
        box = text.get_window_extent(renderer)
        assert text is readout or (box.x0 >= 0 and box.x1 <= WIDTH), f"{text} is cut off"
    titles = [text.get_window_extent(renderer) for text in texts if text in stage._titles]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(titles, 2)), "titles overlap"
    assert readout.get_fontsize() >= 10, f"{readout} is too long to read"
    assert readout.get_bbox_patch() is None, f"{readout} has more lines than at first"


def is_plain(error):
    """A ValueError from a `raise` of the course's own, in words that are not about arrays."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    file, step = frame.f_code.co_filename, dis.opname[frame.f_code.co_code[frame.f_lasti]]
    ours = file == "cell" or Path(file).is_relative_to(Path(bt.__file__).parent)
    jargon = re.search(r"(?i)\b(shape|array|nan)\b", str(error))
    return (
        type(error) is ValueError and ours and step.startswith(("RAISE", "RERAISE")) and not jargon
    )


def shows(scene, values, slices=None):
    """Judge the first frame, and one after `slices` of training or else at its end.

    Returns False if there is a plain message in place of a picture.
    """
    try:
        scene.move(scene.defaults | values)
        judge(scene)
        if not scene.finished:
            for _ in range(slices or 1):
                scene.advance(0 if slices else np.inf)
            judge(scene)
    except Exception as error:
        if is_plain(error):
            return False
        error.add_note(f"with the controls at {scene.values!r:.1500}")
        raise
    return True


def test_random_settings_and_awkward_points_give_a_picture_or_a_message(scene):
    rng, (lowest, *_, highest) = np.random.default_rng(0), corners(scene)
    settings = [lowest, highest, *(at_random(scene, rng) for _ in range(RANDOM_SETTINGS))]
    assert shows(scene, {}, SLICES)
    assert np.mean([shows(scene, values, SLICES) for values in settings]) > 0.5
    for values in awkward(scene, rng)[1]:
        shows(scene, values, SLICES)


@pytest.mark.classroom
def test_so_does_each_corner_and_each_awkward_hand_when_training_has_ended(scene):
    assert shows(scene, {})
    first = np.array(scene.picture(DRAFT))
    settings = few_runs(scene) if scene.trains else corners(scene)
    for values in [*settings, *awkward(scene, np.random.default_rng(1))[0], {}]:
        shows(scene, values)
    assert np.array_equal(scene.picture(DRAFT), first)


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: ax.plot([0, 1], [2, 3]),
        lambda ax: ax.plot([0.5, 0.7, 0.9], [0.5, 0, -3], label="its end is the result"),
        lambda ax: bt.plots.points(ax, [0.5, 7], [0.5, 0.5]),
        lambda ax: ax.scatter([0.5, 0.2], [0.5, 1.1]),
        lambda ax: bt.plots.band(ax, [0, 1], -3, -2),
        lambda ax: bt.plots.ellipse(ax, [0.5, 0.5], np.eye(2)),
    ],
)
def test_the_judge_notices_a_result_that_has_no_mark(draw, monkeypatch):
    def scene():
        setup = {"setup": lambda ax: ax.set(xlim=(0, 1), ylim=(0, 1))}
        return Explorer(lambda: 0, lambda ax, result: draw(ax), [], **setup)._scene

    assert shows(scene(), {})
    monkeypatch.setattr(off_axes, "marks", lambda *arguments: [])
    with pytest.raises(AssertionError, match="no mark"):
        shows(scene(), {})


@pytest.mark.parametrize(
    ("compute", "complaint"),
    [
        (lambda: np.linalg.inv([[0.0]]), np.linalg.LinAlgError),
        (lambda: bt.plots.band(None, [1, 2], [1, 2, 3], 0), ValueError),
        (lambda: bt.BNN((2, 1)).sample_functions(np.zeros((3, 5))), ValueError),
        (lambda: np.log(np.zeros(1)), RuntimeWarning),
        (lambda: np.nan, AssertionError),
    ],
)
def test_the_judge_takes_no_accident_for_a_message(compute, complaint):
    controls = [Points("points", "Points", [(0, 0)])]
    scene = Explorer(lambda points: len(points) or compute(), lambda ax, n: f"{n}", controls)._scene
    with pytest.raises(complaint):
        shows(scene, {"points": []})
