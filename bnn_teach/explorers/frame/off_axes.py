"""Arrowheads on a panel's edge, which point to results that lie beyond its axes.

A curve that crosses the edge shows by itself where it goes. What needs a mark is whatever cannot
be seen at all, and the end of a curve that has a label, since its end is often the result.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection, PathCollection
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Bbox, Transform
from numpy.typing import NDArray

_SLACK = 0.004  # of the panel: what lies on its edge can be seen
_PANEL = Bbox.unit().padded(_SLACK)
_INSET = 7  # in points
_FEW = 5  # More on one side of a panel share one arrowhead, and are counted.


def find(ax: Axes, artists: Iterable[Artist]) -> Iterator[tuple[Artist, NDArray]]:
    """Each artist that strays, and where to, with the panel as the unit square."""
    corner, size = ax.bbox.min, ax.bbox.size

    def shares(vertices: Any, transform: Transform) -> NDArray:
        at = (transform.transform(np.ma.filled(vertices, np.nan)) - corner) / size
        return at if np.isfinite(at).all() else np.clip(at, -1e9, 1e9)

    for artist in artists:
        if not (ax.axison and artist.get_visible() and artist.get_clip_on()):
            continue
        if isinstance(artist, Line2D):
            at = shares(artist.get_path().vertices, artist.get_transform())
            if artist.get_linestyle() == "None":
                places = _outside(at)
            else:
                places = _unseen([at], False)
                if len(at) > 2 and not (len(places) or str(artist.get_label()).startswith("_")):
                    end = _outside(at[~np.isnan(at).any(axis=1)][-1:])
                    places = end[abs(end[:, 0] - 0.5) <= 0.5 + _SLACK]
        elif isinstance(artist, PathCollection):
            places = _outside(shares(artist.get_offsets(), artist.get_offset_transform()))
        elif isinstance(artist, Collection | Patch):
            paths = artist.get_paths() if isinstance(artist, Collection) else [_outline(artist)]
            transform = artist.get_transform()
            filled = bool(np.any(np.reshape(artist.get_facecolor(), (-1, 4))[:, 3]))
            places = _unseen((shares(path.vertices, transform) for path in paths), filled)
        else:
            continue
        if len(places):
            yield artist, places


def marks(ax: Axes, strays: list[tuple[Artist, NDArray]]) -> list[Artist]:
    """Arrowheads in each stray's colour, and a few words beside the first."""
    ax.apply_aspect()  # or a square panel has its final size only once it has been painted
    inset = _INSET * ax.figure.dpi / 72 / np.array(ax.bbox.size)
    heads: dict[tuple[str, str], list[NDArray]] = defaultdict(list)
    count = sum(len(places) for _, places in strays)
    for artist, places in strays:
        axis = abs(places - 0.5).argmax(axis=1)
        sides = 2 * axis + (places[np.arange(len(places)), axis] > 0.5)
        for side in np.unique(sides):
            at = np.clip(places[sides == side], inset, 1 - inset)
            heads[_colour(artist), "<>v^"[side]] += list(at) if len(at) <= _FEW else [at.mean(0)]
    made: list[Artist] = [
        Line2D(*np.transpose(at), ls="", marker=head, ms=11, color=colour, mec="white", mew=0.8)
        for (colour, head), at in heads.items()
    ]
    x, y = next(iter(heads.values()))[0]
    text = f"{count:,} off the axes" if count > _FEW else "off the axes"
    align, step = ("right", -1.2) if x > 0.5 else ("left", 1.2)
    words = Text(x + step * inset[0], y, text, c="#444444", va="center", ha=align, size=10)
    words.set_bbox({"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 1})
    for artist in (made := [words, *made]):
        artist.set(transform=ax.transAxes, in_layout=False, gid="stray")
    return made


def _outside(at: NDArray) -> NDArray:
    return at[(abs(at - 0.5) > 0.5 + _SLACK).any(axis=1) & ~np.isnan(at).any(axis=1)]


def _unseen(outlines: Iterable[NDArray], filled: bool) -> NDArray:
    """The nearest vertex, if no outline meets the panel."""
    nearest = np.empty((0, 2))
    for at in outlines:
        distance = np.nan_to_num(abs(at - 0.5).max(axis=1, initial=0), nan=np.inf)
        if not np.isfinite(distance).any():
            continue
        if distance.min() <= 0.5 + _SLACK or Path(at).intersects_bbox(_PANEL, filled):
            return np.empty((0, 2))
        nearest = np.vstack([nearest, at[distance.argmin()]])
    return nearest[np.argsort(abs(nearest - 0.5).max(axis=1))[:1]]


def _outline(patch: Patch) -> Path:
    """In the coordinates of the patch's transform, and without the dummy vertex that closes it."""
    path = patch.get_path()
    if path.codes is None:
        return path
    vertices, closes = np.asarray(path.vertices), np.asarray(path.codes) == Path.CLOSEPOLY
    return Path(np.where(closes[:, None], vertices[0], vertices))


def _colour(artist: Any) -> str:
    if isinstance(artist, Line2D):
        return to_hex(artist.get_color())
    colours = np.append(artist.get_facecolor(), artist.get_edgecolor()).reshape(-1, 4)
    return next((to_hex(rgba[:3]) for rgba in colours if rgba[3]), "#444444")
