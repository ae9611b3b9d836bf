"""An explorer without Jupyter: the controls' values, their result, and its picture."""

import inspect
import io
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from PIL import Image

from bnn_teach.explorers.frame.controls import Control, Slider
from bnn_teach.explorers.frame.pointer import Followed, Hand, Points
from bnn_teach.explorers.frame.run import Run
from bnn_teach.explorers.frame.stage import Layout, Stage
from bnn_teach.plots.style import STYLE

_STYLE = dict(mpl.RcParams(STYLE))
_STAGES_KEPT = 3


class Scene:
    """Calls each of `compute`, `setup` and `draw` with the controls that it names."""

    def __init__(
        self,
        compute: Callable[..., Any],
        draw: Callable[..., object],
        setup: Callable[..., object],
        controls: Sequence[Control],
        layout: Layout,
        idle: Callable[..., Iterable[str]] | None = None,
    ) -> None:
        self.compute, self.draw, self.setup, self.layout = compute, draw, setup, layout
        self.controls = {control.name: control for control in controls}
        if len(self.controls) < len(controls):
            raise ValueError("two controls have the same name: give each its own")
        self.values: dict[str, Any] = {control.name: control.value for control in controls}
        self._followers = [c for c in controls if isinstance(c, Points) and callable(c.value)]
        self.named = {
            "compute": _controls_named(compute, "compute", 0, self.values),
            "setup": _controls_named(setup, "setup", 1, self.values),
            "draw": _controls_named(draw, "draw", 2, self.values),
        }
        plain = {c.name: c for c in controls if all(c is not p for p in self._followers)}
        for c in self._followers:
            self.named[f"rule {c.name}"] = _controls_named(
                c.value, f"The rule of {c.name}", 0, plain
            )
        if unused := set(self.values).difference(*self.named.values()):
            raise ValueError(
                f"no function uses the control {min(unused)!r}: "
                "add an argument of that name to compute, draw or setup"
            )
        self._idle = idle or (lambda: ())
        self.named["idle"] = _controls_named(self._idle, "idle", 0, self.values)
        self.values = self.after({c.name: Followed() for c in self._followers})
        self.defaults = dict(self.values)
        self.trains, self.compute_seconds = False, 0.0
        self._stages: list[tuple[dict[str, Any], Stage]] = []
        self._run: Run | None = None
        self._drawn = False

    @property
    def finished(self) -> bool:
        return self._run is not None and self._run.finished

    @property
    def changed(self) -> bool:
        """Whether the next picture would differ from the last."""
        return not self._drawn or self._run is None or self._run.news

    def arguments(self, function: str) -> dict[str, Any]:
        """What the function is given."""
        return self._given(function, self.values)

    def idle(self) -> list[str]:
        """The controls whose values are not in the picture, as things stand."""
        found = self._idle(**self.arguments("idle")) or ()
        names = {found} if isinstance(found, str) else set(found)
        self.check({name: self.defaults.get(name) for name in names})
        by_hand = {f"rule {c.name}" for c in self._followers if not self._follows(c)}
        used = {n for user in self.named.keys() - by_hand - {"idle"} for n in self.named[user]}
        return [name for name in self.controls if name in names or name not in used]

    def check(self, values: Mapping[str, Any]) -> dict[str, Any]:
        if unknown := values.keys() - self.controls.keys():
            raise ValueError(
                f"there is no control {min(unknown)!r}; the controls are {list(self.controls)}"
            )
        return {name: self.controls[name].check(value) for name, value in values.items()}

    def after(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """The values as they would stand after these changes."""
        values = self.values | self.check(changes)
        for points in self._followers:
            name, rule = points.name, f"rule {points.name}"
            moved = self._settings(rule, values) != self._settings(rule, self.values)
            if isinstance(values[name], Followed) if name in changes else moved:
                values[name] = Followed(points.check(points.value(**self._given(rule, values))))
        return values

    def move(self, changes: Mapping[str, Any]) -> None:
        """Take new values. Training starts afresh only if `compute` uses one of them."""
        before, self.values = self.values, self.after(changes)
        if self._settings("compute", self.values) != self._settings("compute", before):
            self._run = None
        self._drawn = False

    def forget(self) -> None:
        """Have the result computed again."""
        self._run = None

    @contextmanager
    def visiting(self, changes: Mapping[str, Any]) -> Iterator[None]:
        """Stand at other values for a while, and then come back to the same result."""
        home = self.values, self._run
        try:
            self.move(changes)
            yield
        finally:
            (self.values, self._run), self._drawn = home, False

    def advance(self, seconds: float = math.inf) -> Run:
        """Compute for about this long, and in any case until there is something to draw."""
        # A generator that raised, or was interrupted, is spent: it must not pass for finished.
        run, self._run = self._run, None
        if run is None:
            began = time.perf_counter()
            run = Run(self.compute(**self.arguments("compute")))
            self.trains, self.compute_seconds = run.trains, time.perf_counter() - began
        run.advance(seconds)
        self._run = run
        return run

    def readout(self) -> str:
        """What is written under the last picture."""
        return self._stage().readout

    def panels(self) -> dict[str, Any]:
        """Where each panel that can be touched lies in the last picture."""
        controls = self.controls.values()
        used = {c.panel for c in controls if isinstance(c, Slider) and c.handle}
        used.update(*(c.panels for c in controls if isinstance(c, Hand)))
        return {str(index): self._stage().geometry(index) for index in used}

    def picture(self, scale: float) -> Image.Image:
        """Paint the latest result. The next call overwrites the image."""
        with _style():
            stage = self._stage()
            if self.changed:
                self._drawn = False
                self._play(stage)
                self._drawn = True
            return stage.paint(scale)

    def figure(self) -> Figure:
        """Draw the latest result on a new figure, which later moves leave alone."""
        with _style():
            stage = self._new_stage()
            stage.copy_limits(self._stage())
            self._drawn = False
            self._play(stage)
            stage.figure.draw_without_rendering()
        return stage.figure

    def _follows(self, points: Points) -> bool:
        return isinstance(self.values[points.name], Followed)

    def _settings(self, function: str, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: values[name] for name in self.named[function]}

    def _given(self, function: str, values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: control.array(value)
            if isinstance(control := self.controls[name], Hand)
            else value
            for name, value in self._settings(function, values).items()
        }

    def _play(self, stage: Stage) -> None:
        result = (self._run or self.advance(0)).take()
        stage.play(lambda axes: self.draw(axes, result, **self.arguments("draw")))

    def _new_stage(self) -> Stage:
        return Stage(self.layout, partial(self.setup, **self.arguments("setup")))

    def _stage(self) -> Stage:
        wanted = self._settings("setup", self.values)
        for arguments, stage in self._stages:
            if arguments == wanted:
                return stage
        stage = self._new_stage()
        self._stages = [(wanted, stage), *self._stages][:_STAGES_KEPT]
        return stage


def _style() -> AbstractContextManager[Any]:
    """The course's style. In a notebook that uses it already, a frame is spared the switch."""
    in_use = all(mpl.rcParams[name] == value for name, value in _STYLE.items())
    return nullcontext() if in_use else mpl.rc_context(STYLE)


def jpeg(picture: Image.Image) -> bytes:
    """Encode a live frame: several times faster than PNG, with colour at full resolution."""
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=92, subsampling=0)
    return buffer.getvalue()


def _controls_named(
    function: Callable[..., Any], role: str, leading: int, known: Mapping[str, Any]
) -> list[str]:
    """List the controls among a function's arguments, after the `leading` ones."""
    parameters = list(inspect.signature(function).parameters.values())
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return list(known)
    for p in parameters[leading:]:
        if p.name not in known and p.default is p.empty and p.kind is not p.VAR_POSITIONAL:
            raise ValueError(
                f"{role} takes {p.name!r}, but no control has that name; "
                f"the controls are {list(known)}"
            )
    return [p.name for p in parameters[leading:] if p.name in known]
