"""The public face of the frame."""

import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from IPython import get_ipython
from IPython.display import display
from ipywidgets import Box, DOMWidget, HBox
from matplotlib.figure import Figure
from PIL import Image

from bnn_teach.explorers.frame import kernel, widgets, wire
from bnn_teach.explorers.frame.controls import Control
from bnn_teach.explorers.frame.errors import briefly
from bnn_teach.explorers.frame.live import Live
from bnn_teach.explorers.frame.pointer import Followed
from bnn_teach.explorers.frame.scene import Scene
from bnn_teach.explorers.frame.stage import DRAFT, SHARP, TALLEST, WIDTH, Layout
from bnn_teach.explorers.frame.still import UNFINISHED, joined, png, settings, still

VIEW = "application/vnd.jupyter.widget-view+json"
# Where no one watches (tests, handouts), set this to finish all training before a cell ends.
FINISH_VARIABLE = "BNN_TEACH_FINISH"
# Otherwise training gets this many seconds, so that the first picture is worth seeing.
_HEAD_START = 1.0


class Explorer(Box):
    """A picture that follows its controls. End a cell with it, or put it in an ipywidgets box.

    Each function is given the controls that it names among its arguments.

    Args:
        compute: `compute(<controls>)` returns what is to be drawn. To train, make it a
            generator that yields a first result at once and better ones as it goes.
        draw: `draw(axes, result, <controls>)` adds what moves, with ordinary matplotlib calls.
            A string that it returns is written below the panels.
        controls: `Slider`, `Choice`, `Toggle` and `Resample`; on the picture, `Points`, `Handle`
            and `Pad`. Or a dictionary by name, which also takes whatever `interact` does, such
            as `{"prior_sd": FloatLogSlider(1.0)}`. Reset is always there.
        setup: `setup(axes, <controls>)` draws what stays: limits, labels, fixed data.
        panels: how many in a row, or `(rows, columns)`, or a mosaic such as `"AB;AC"`.
            `axes` is the Axes if there is one, and otherwise a flat list of them.
        width_ratios, height_ratios: the relative sizes of the columns and rows.
        height: of the picture, in pixels. It is 900 wide.
        legend: whether to gather all labels into one legend above the panels.
        idle: `idle(<controls>)` names the controls that have no effect at these values.
    """

    _live: Live | None = None
    _last_id = ""

    def __init__(
        self,
        compute: Callable[..., Any],
        draw: Callable[..., object],
        controls: Sequence[Control] | Mapping[str, Any],
        *,
        setup: Callable[..., object] | None = None,
        panels: int | tuple[int, int] | str = 1,
        width_ratios: Sequence[float] | None = None,
        height_ratios: Sequence[float] | None = None,
        height: int | None = None,
        legend: bool = True,
        idle: Callable[..., Iterable[str]] | None = None,
    ) -> None:
        super().__init__()
        self.add_class("bnn-box")
        mosaic = _mosaic(panels)
        if height is None:
            height = 400 if len(mosaic) == 1 else TALLEST
        layout = Layout(mosaic, int(height), width_ratios, height_ratios, legend)
        with briefly():
            controls, given = widgets.controls_of(controls)
            self._scene = Scene(compute, draw, setup or (lambda axes: None), controls, layout, idle)
            # Now, so that a mistake is raised in the cell that made it.
            self._scene.picture(DRAFT)
            wire.about(self._scene)
        self._shown = [widget for widget in given.values() if isinstance(widget, DOMWidget)]
        self._widgets: dict[str, Any] = {}
        self._agreed: dict[str, Any] = {}  # the value that last passed to or from each widget
        for name, widget in given.items():
            self._link(name, widget)
        if os.environ.get(FINISH_VARIABLE):
            self._finish()

    @property
    def controls(self) -> dict[str, Any]:
        """A widget for each control, by name. Its `value` follows the explorer, and moves it."""
        for name, control in self._scene.controls.items():
            if name not in self._widgets:
                self._link(name, widgets.widget_for(control))
        return {name: self._widgets[name] for name in self._scene.controls}

    @property
    def values(self) -> dict[str, Any]:
        """Where each control stands now, by name."""
        return self._scene.after(self._live.waiting() if self._live else {})

    @property
    def result(self) -> Any:
        """What `compute` gives for the current values, after any training has finished."""
        self._finish()
        return self._scene.advance().take()

    @property
    def figure(self) -> Figure:
        """The finished picture, as a matplotlib figure of your own to change or save."""
        self._finish()
        return self._scene.figure()

    def set(self, **values: Any) -> "Explorer":
        """Move controls by name, finish any training, and return the explorer."""
        values = self._scene.check(values)
        if self._live is not None:
            self._live.take_moves()
        self._scene.move(values)
        self._tell(values)
        self._finish()
        return self

    @briefly()
    def _finish(self) -> None:
        if self._live is None:
            self._scene.advance()
            self._scene.picture(DRAFT)
            return
        try:
            self._live.take_moves()
            self._scene.advance()
            self._live.refresh()
        except BaseException as error:
            self._live.fail(error)
            raise

    def _link(self, name: str, widget: Any) -> None:
        self._widgets[name] = widget
        self._tell([name])
        # Weakly, since ipywidgets keeps every widget, and would keep the explorer with it.
        widget.observe(partial(_pass_on, weakref.ref(self), name), "value")

    def _hear(self, name: str, value: Any) -> None:
        """A widget has moved. Called on any thread."""
        if value is self._agreed[name]:
            return
        changes = self._scene.check({name: value})
        if changes[name] == self._agreed[name]:
            return
        self._agreed |= changes
        if self._live is not None:
            self._live.move(changes)
        else:
            self._scene.move(changes)
            self._tell([])

    def _tell(self, names: Iterable[str]) -> None:
        """Move these widgets, and those of points that follow a rule. Others may be in a hand."""
        for name, value in self._scene.values.items():
            if name in self._widgets and (name in names or isinstance(value, Followed)):
                self._agreed[name] = value
                self._widgets[name].value = value

    def open(self) -> None:
        """Not yet: ipywidgets keeps whatever is open, and many explorers are never shown."""

    @property
    def model_id(self) -> str:
        """A box asks for this as the explorer is put in it, which is as good as showing it."""
        if self.comm is None and (kernel.in_a_cell() or not self._last_id):
            self._scene.advance(_HEAD_START)
            self._open()
        if self._live is not None and kernel.in_a_cell():
            kernel.note_shown(self, self.close, self._live.note_cell)
        return self._last_id if self.comm is None else self.comm.comm_id

    def _open(self) -> None:
        self._live = Live(self._scene, kernel.running_loop(), self._tell)
        self.children = [*self._shown, self._live.panel]
        self.layout.open()
        super().open()
        self._last_id = self.comm.comm_id
        if shell := get_ipython():
            shell.display_formatter.formatters["image/png"].for_type(Box, _still_of_box)

    def close(self) -> None:
        """Take it off the screen. It can be shown again."""
        live, self._live = self._live, None
        if live is not None:
            super().close()
            live.close()
            self.layout.close()
            self.children, self._model_id = [], None
            for name in ("_repr_mimebundle_", "_ipython_display_"):  # closing has masked one
                self.__dict__.pop(name, None)

    def __repr__(self) -> str:
        return f"Explorer({'; '.join(settings(self._scene))})"

    @briefly()
    def _ipython_display_(self) -> None:
        """One that is still training gets an output whose still can be replaced at the end."""
        if self._scene.advance(_HEAD_START).finished:
            raise NotImplementedError  # which tells IPython to go on to `_repr_mimebundle_`
        data, metadata = self._repr_mimebundle_()
        output = display(data, metadata=metadata, raw=True, display_id=True)
        assert self._live is not None
        self._live.when_trained = lambda: output.update(
            data | self._still(), metadata=metadata, raw=True
        )

    @briefly()
    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The live widget, and a still for whatever cannot show one."""
        if self._live is None:
            self._open()
        else:
            self._live.refresh()
        assert self._live is not None
        kernel.note_shown(self, self.close, self._live.note_cell)
        data, metadata = self._live.panel._repr_mimebundle_() or ({}, {})
        data[VIEW]["model_id"] = self.model_id
        return data | self._still(), metadata | {"image/png": {"width": WIDTH}}

    def _still(self) -> dict[str, str]:
        words = repr(self) + ("" if self._scene.finished else f" {UNFINISHED}")
        return {"text/plain": words, "image/png": png(still(self._scene))}


def _pass_on(explorer: "weakref.ref[Explorer]", name: str, change: Any) -> None:
    if (found := explorer()) is not None:
        found._hear(name, change.new)


def _still_of_box(box: Box) -> tuple[str, dict[str, Any]] | None:
    """For IPython: a box that holds explorers is stored with their pictures, as they are."""
    picture = None if isinstance(box, Explorer) else _pictures_in(box)
    if picture is None:
        return None
    return png(picture), {"width": picture.width // SHARP, "explorers": True}


def _pictures_in(widget: Any) -> Image.Image | None:
    if isinstance(widget, Explorer):
        return still(widget._scene)
    pictures = list(filter(None, map(_pictures_in, getattr(widget, "children", ()))))
    return joined(pictures, isinstance(widget, HBox)) if pictures else None


def _mosaic(panels: int | tuple[int, int] | str) -> list[list[Any]]:
    if isinstance(panels, str):
        return [list(row) for row in panels.replace(";", " ").split()]
    rows, columns = (1, panels) if isinstance(panels, int) else panels
    if rows < 1 or columns < 1:
        raise ValueError(f"an explorer needs at least one panel, not panels={panels!r}")
    return [[row * columns + column for column in range(columns)] for row in range(rows)]
