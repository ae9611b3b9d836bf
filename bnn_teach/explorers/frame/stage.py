"""One matplotlib figure, split into what stays (drawn once) and what moves (drawn each frame).

Axes, ticks, labels and the legend take most of the time of a figure. They are painted once and
kept as pixels; a frame copies those pixels and paints only the artists that `draw` has added.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from PIL import Image

from bnn_teach.explorers.frame import off_axes
from bnn_teach.explorers.frame.draft_text import DraftRenderer

# In CSS pixels: with eight controls below it, the tallest picture fits a 1280 x 720 projector.
WIDTH = 900
TALLEST = 440
# Pixels to a CSS pixel: few while the picture moves, enough for a dense screen once it rests.
DRAFT = 1
SHARP = 2
_LINE = 24
_READOUT_SIZE = 13
_DPI = 100
# Artists from `setup` at or above this zorder, such as data points, stay over the moving ones.
_FOREGROUND = 4
_BACKGROUNDS_KEPT = 6
_RULER = DraftRenderer(1, 1, _DPI)


@dataclass(frozen=True)
class Layout:
    """Where the panels go: a mosaic, as for `Figure.subplot_mosaic`, and its proportions."""

    mosaic: Any
    height: int
    width_ratios: Sequence[float] | None
    height_ratios: Sequence[float] | None
    legend: bool


class Stage:
    """A figure whose fixed parts `setup` has drawn. Use it inside the course's style."""

    def __init__(self, layout: Layout, setup: Callable[[Any], object]) -> None:
        self.layout = layout
        self.figure = Figure((WIDTH / _DPI, layout.height / _DPI), _DPI, layout="constrained")
        FigureCanvasAgg(self.figure)
        named = self.figure.subplot_mosaic(
            layout.mosaic, width_ratios=layout.width_ratios, height_ratios=layout.height_ratios
        )
        panels = [named[key] for key in sorted(named)]
        self._axes = panels[0] if len(panels) == 1 else panels
        titles = [a for ax in panels for a in ax.get_children() if isinstance(a, Text)]
        setup(self._axes)
        self._all_axes = list(self.figure.axes)
        self._numbered = panels + [ax for ax in self._all_axes if ax not in panels]
        self._titles = {title: title.get_text() for title in titles}
        self._fixed = {artist for ax in self._all_axes for artist in ax.get_children()}
        self._foreground = {
            a for a in self._fixed if a.zorder >= _FOREGROUND and not isinstance(a, Legend)
        }
        self._containers = [len(ax.containers) for ax in self._all_axes]
        self._aspects = [ax.get_aspect() for ax in self._all_axes]
        self._readout = self.figure.text(0.5, 5 / layout.height, "", ha="center", va="bottom")
        self._readout.set_in_layout(False)
        self._legend: Legend | None = None
        self._legend_key: Hashable = ()
        self._legend_rows = self._readout_rows = 0
        self._arranged = False
        self._marks: list[Artist] = []
        self._renderers: dict[float, RendererAgg] = {}
        self._backgrounds: dict[Hashable, Any] = {}

    def play(self, draw: Callable[[Any], object]) -> None:
        """Replace the moving artists with those that `draw` adds."""
        self._clear()
        readout = draw(self._axes)
        if len(self.figure.axes) != len(self._all_axes):
            raise ValueError("draw added an axes: make colour bars and twin axes in setup")
        self._write(readout if isinstance(readout, str) else "")
        for ax, aspect in zip(self._all_axes, self._aspects, strict=True):
            # imshow asks for square pixels each time, whatever setup chose.
            if (self._arranged or aspect != "auto") and ax.get_aspect() != aspect:
                ax.set_aspect(aspect)
        if self.layout.legend:
            self._update_legend()
        if not self._arranged:
            self._arrange()
        self._mark_strays()

    def paint(self, scale: float) -> Image.Image:
        """Return the picture, at `scale` pixels to a CSS pixel. The next call overwrites it."""
        self.figure.dpi = _DPI * scale
        size = round(WIDTH * scale), round(self.layout.height * scale)
        if scale not in self._renderers:
            kind = DraftRenderer if scale == DRAFT else RendererAgg
            self._renderers[scale] = kind(*size, self.figure.dpi)
        renderer = self._renderers[scale]
        titles = [title for title, text in self._titles.items() if title.get_text() != text]
        moving = [*self._moving(), *self._marks, *titles, self._readout]
        key = (scale, self._legend_key, tuple(titles), *map(_frame_of, self._all_axes))
        if key in self._backgrounds:
            renderer.restore_region(self._backgrounds[key])
        else:
            self._paint_background(renderer, moving)
            _keep(self._backgrounds, key, renderer.copy_from_bbox(self.figure.bbox))
        for artist in moving:
            artist.draw(renderer)
        return Image.frombuffer("RGBX", size, renderer.buffer_rgba(), "raw", "RGBX", 0, 1)

    def geometry(self, panel: int) -> dict[str, list[float]]:
        """A painted panel's box, in shares of the picture, and its data at equal steps across."""
        if panel not in range(len(self._numbered)):
            last = len(self._numbered) - 1
            raise ValueError(f"a control has panel={panel!r}, but the panels are 0 to {last}")
        ax = self._numbered[panel]
        steps = np.linspace(0, 1, 2 if ax.get_xscale() == ax.get_yscale() == "linear" else 65)
        x, y = (ax.transScale + ax.transLimits).inverted().transform(np.c_[steps, steps]).T
        return {"box": list(map(float, ax.get_position().bounds)), "x": x.tolist(), "y": y.tolist()}

    def copy_limits(self, other: "Stage") -> None:
        for ax, model in zip(self._all_axes, other._all_axes, strict=True):
            ax.set(xlim=model.get_xlim(), ylim=model.get_ylim())

    @property
    def readout(self) -> str:
        return self._readout.get_text()

    def _write(self, text: str) -> None:
        """Set the read-out. One too long for its place shrinks, or covers the axis labels."""
        self._readout.set_text(text)
        self._readout.set_fontsize(_READOUT_SIZE)
        font, lines = self._readout.get_fontproperties(), text.splitlines()
        widths = [
            _RULER.get_text_width_height_descent(line, font, line.count("$") > 1)[0]
            for line in lines
        ]
        if (excess := max(widths, default=0) / (0.98 * WIDTH)) > 1:
            self._readout.set_fontsize(max(int(2 * _READOUT_SIZE / excess) / 2, 6))
        cramped = self._arranged and len(lines) > self._readout_rows
        self._readout.set_bbox({"color": "white", "pad": 2} if cramped else None)

    def _mark_strays(self) -> None:
        for ax in self._all_axes:
            if found := list(
                off_axes.find(ax, (a for a in ax.get_children() if a not in self._fixed))
            ):
                self._marks += map(self.figure.add_artist, off_axes.marks(ax, found))

    def _moving(self) -> list[Artist]:
        moving: list[Artist] = []
        for ax in self._all_axes:
            artists = [
                a for a in ax.get_children() if a not in self._fixed or a in self._foreground
            ]
            moving += sorted(artists, key=Artist.get_zorder)
        return moving

    def _clear(self) -> None:
        while self._marks:
            self._marks.pop().remove()
        for ax, count in zip(self._all_axes, self._containers, strict=True):
            for artist in ax.get_children():
                if artist not in self._fixed:
                    artist.remove()
            del ax.containers[count:]
            ax.set_prop_cycle(None)
        for title, text in self._titles.items():
            title.set_text(text)

    def _paint_background(self, renderer: RendererAgg, moving: list[Artist]) -> None:
        hidden = [artist for artist in moving if artist.get_visible()]
        try:
            for artist in hidden:
                artist.set_visible(False)
            renderer.clear()
            self.figure.draw(renderer)
        finally:
            for artist in hidden:
                artist.set_visible(True)

    def _arrange(self) -> None:
        """Fit the panels round the first frame, then hold them and their limits still."""
        for ax in self._all_axes:
            ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        for artist in self._moving():
            artist.set_in_layout(False)
        self._readout_rows = len(self._readout.get_text().splitlines())
        bottom = self._readout_rows * _LINE / self.layout.height
        top = (self._legend_rows * _LINE) / self.layout.height
        ConstrainedLayoutEngine(rect=(0, bottom, 1, 1 - top - bottom), w_pad=0.08).execute(
            self.figure
        )
        self.figure.set_layout_engine("none")
        self._aspects = [ax.get_aspect() for ax in self._all_axes]
        self._arranged = True

    def _update_legend(self) -> None:
        """Gather every label into one legend above the panels, where it can cover no data."""
        entries: dict[str, Any] = {}
        for ax in self._all_axes:
            if ax.get_legend() is None:
                for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
                    entries.setdefault(label, handle)
        key = tuple(
            (label, _colour_of(handle), _stroke_of(handle)) for label, handle in entries.items()
        )
        if key == self._legend_key:
            return
        if self._legend is not None:
            self._legend.remove()
        self._legend, self._legend_key = self._fit_legend(entries) if entries else None, key

    def _fit_legend(self, entries: dict[str, Any]) -> Legend:
        # The first frame may take a second row. Later ones shrink, so that nothing jumps.
        rows = [max(self._legend_rows, 1)] if self._arranged else [1, 2]
        attempts = [(count, size) for count in rows for size in (12, 11)]
        attempts += [(rows[-1], size) for size in (10, 9, 8)]
        for count, size in attempts:
            legend = self.figure.legend(
                entries.values(),
                entries.keys(),
                loc="upper center",
                ncols=-(-len(entries) // count),
                fontsize=size,
                borderaxespad=0.15,
                borderpad=0.3,
                labelspacing=0.3,
            )
            fits = legend.get_window_extent().width <= self.figure.bbox.width
            if fits or (count, size) == attempts[-1]:
                break
            legend.remove()
        if not self._arranged:
            self._legend_rows = count
        legend.set_in_layout(False)
        return legend


def _frame_of(ax: Axes) -> Hashable:
    """What `draw` could change that needs a new background."""
    frame: list[Hashable] = [ax.get_xlim(), ax.get_ylim(), ax.axison, str(ax.get_facecolor())]
    for axis in (ax.xaxis, ax.yaxis):
        frame += [axis.get_label_text(), axis.get_scale()]
        if isinstance(locator := axis.get_major_locator(), FixedLocator):
            ticks = list(locator())
            frame += [*ticks, *axis.get_major_formatter().format_ticks(ticks)]
    return tuple(frame)


def _colour_of(handle: Any) -> Hashable:
    for getter in ("get_color", "get_facecolor"):
        if hasattr(handle, getter):
            colour = getattr(handle, getter)()
            return tuple(colour.flat[:4]) if isinstance(colour, np.ndarray) else str(colour)
    return None


def _stroke_of(handle: Any) -> Hashable:
    parts = ("linewidth", "linestyle", "marker", "alpha")
    return tuple(str(getattr(handle, f"get_{part}", str)()) for part in parts)


def _keep(cache: dict[Hashable, Any], key: Hashable, value: Any) -> None:
    cache[key] = value
    if len(cache) > _BACKGROUNDS_KEPT:
        del cache[next(iter(cache))]
