"""The public face of the frame."""

import base64
import io
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from IPython.display import display
from matplotlib.figure import Figure

from bnn_teach.explorers.frame import kernel, wire
from bnn_teach.explorers.frame.controls import Control
from bnn_teach.explorers.frame.errors import briefly
from bnn_teach.explorers.frame.live import Live
from bnn_teach.explorers.frame.scene import Scene
from bnn_teach.explorers.frame.stage import DRAFT, TALLEST, WIDTH, Layout
from bnn_teach.explorers.frame.still import settings, still

# Where no one watches (tests, handouts), set this to finish all training before a cell ends.
FINISH_VARIABLE = "BNN_TEACH_FINISH"
# Otherwise training gets this many seconds, so that the first picture is worth seeing.
_HEAD_START = 1.0


class Explorer:
    """A picture that follows its controls. Make it the last line of a cell.

    Each function is given the controls that it names among its arguments.

    Args:
        compute: `compute(<controls>)` returns what is to be drawn. To train, make it a
            generator that yields a first result at once and better ones as it goes.
        draw: `draw(axes, result, <controls>)` adds what moves, with ordinary matplotlib calls.
            A string that it returns is written below the panels.
        controls: `Slider`, `Choice`, `Toggle` and `Resample`; on the picture, `Points`, `Handle`
            and `Pad`. Reset is always there.
        setup: `setup(axes, <controls>)` draws what stays: limits, labels, fixed data.
        panels: how many in a row, or `(rows, columns)`, or a mosaic such as `"AB;AC"`.
            `axes` is the Axes if there is one, and otherwise a flat list of them.
        width_ratios, height_ratios: the relative sizes of the columns and rows.
        height: of the picture, in pixels. It is 900 wide.
        legend: whether to gather all labels into one legend above the panels.
        idle: `idle(<controls>)` names the controls that have no effect at these values.
    """

    def __init__(
        self,
        compute: Callable[..., Any],
        draw: Callable[..., object],
        controls: Sequence[Control],
        *,
        setup: Callable[..., object] | None = None,
        panels: int | tuple[int, int] | str = 1,
        width_ratios: Sequence[float] | None = None,
        height_ratios: Sequence[float] | None = None,
        height: int | None = None,
        legend: bool = True,
        idle: Callable[..., Iterable[str]] | None = None,
    ) -> None:
        mosaic = _mosaic(panels)
        if height is None:
            height = 400 if len(mosaic) == 1 else TALLEST
        layout = Layout(mosaic, int(height), width_ratios, height_ratios, legend)
        self._live: Live | None = None
        with briefly():
            self._scene = Scene(compute, draw, setup or (lambda axes: None), controls, layout, idle)
            # Now, so that a mistake is raised in the cell that made it.
            self._scene.picture(DRAFT)
            wire.about(self._scene)
        if os.environ.get(FINISH_VARIABLE):
            self._finish()

    @property
    def controls(self) -> tuple[Control, ...]:
        """The controls, as they were given."""
        return tuple(self._scene.controls.values())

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

    def _close(self) -> None:
        if self._live is not None:
            self._live.close()
        self._live = None

    def _note_cell(self) -> None:
        if self._live is not None:
            self._live.note_cell()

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
            self._live = Live(self._scene, kernel.running_loop())
        else:
            self._live.refresh()
        kernel.note_shown(self, self._close, self._note_cell)
        data, metadata = self._live.panel._repr_mimebundle_() or ({}, {})
        return data | self._still(), metadata | {"image/png": {"width": WIDTH}}

    def _still(self) -> dict[str, str]:
        buffer = io.BytesIO()
        still(self._scene).save(buffer, "PNG", compress_level=3)
        return {"text/plain": repr(self), "image/png": base64.b64encode(buffer.getvalue()).decode()}


def _mosaic(panels: int | tuple[int, int] | str) -> list[list[Any]]:
    if isinstance(panels, str):
        return [list(row) for row in panels.replace(";", " ").split()]
    rows, columns = (1, panels) if isinstance(panels, int) else panels
    if rows < 1 or columns < 1:
        raise ValueError(f"an explorer needs at least one panel, not panels={panels!r}")
    return [[row * columns + column for column in range(columns)] for row in range(rows)]
