"""A scene as JSON, for `panel.js`: its controls, their values, and what goes with a picture.

A choice, or a widget's value, travels as its index; a handle as one row of points; and points
that follow their rule as null.
"""

from collections.abc import Mapping
from typing import Any

from bnn_teach.explorers.frame.controls import Choice, Control, External, Slider, Toggle
from bnn_teach.explorers.frame.pointer import Followed, Hand, Handle, Pad, Points
from bnn_teach.explorers.frame.scene import Scene
from bnn_teach.explorers.frame.stage import WIDTH


def spec(scene: Scene) -> dict[str, Any]:
    controls = [_describe(scene, control) for control in scene.controls.values()]
    return {"width": WIDTH, "height": scene.layout.height, "controls": controls}


def about(scene: Scene) -> dict[str, Any]:
    """What the browser must know of the picture that has just been painted."""
    points = {name: rows for name, rows in scene.values.items() if isinstance(rows, Followed)}
    values = encode(scene, scene.values)
    found = {"values": values, "panels": scene.panels(), "points": points}
    return found | {"idle": scene.idle(), "readout": scene.readout()}


def encode(scene: Scene, values: Mapping[str, Any]) -> dict[str, Any]:
    def one(control: Control, value: Any) -> Any:
        if isinstance(control, Choice):
            return control.stops.index(value)
        if isinstance(control, External):
            return control.index(value)
        if isinstance(control, Handle):
            return [value]
        return None if isinstance(value, Followed) else value

    return {name: one(scene.controls[name], value) for name, value in values.items()}


def decode(scene: Scene, values: Mapping[str, Any]) -> dict[str, Any]:
    def one(control: Control, value: Any) -> Any:
        if isinstance(control, Choice):
            return control.stops[value]
        if isinstance(control, External):
            return control.seen[value]
        if isinstance(control, Handle):
            return value[0]
        return Followed() if value is None else value

    return {name: one(scene.controls[name], value) for name, value in values.items()}


def _describe(scene: Scene, control: Control) -> dict[str, Any]:
    name, kind = control.name, "external" if isinstance(control, External) else "resample"
    fed = {name} | {
        other for other in scene.controls if name in scene.named.get(f"rule {other}", ())
    }
    restarts = scene.trains and not fed.isdisjoint(scene.named["compute"])
    found = {"name": name, "label": str(control.label), "restarts": restarts}
    found["value"] = encode(scene, {name: scene.defaults[name]})[name]
    if isinstance(control, Slider | Choice | Toggle):
        stops: tuple[Any, ...] = control.stops
        found["stops"] = [encode(scene, {name: stop})[name] for stop in stops]
        found["texts"] = [control.text(stop) for stop in stops]
        # A new `setup` costs many frames, and would push out the figure in use.
        found["ahead"] = not restarts and fed.isdisjoint(scene.named["setup"])
        kind = "choice" if isinstance(control, Choice) else "toggle"
    if isinstance(control, Slider):
        found |= {"handle": control.handle, "panel": control.panel, "hidden": control.hidden}
        kind = "slider"
    if isinstance(control, Hand):
        found["panels"], kind = control.panels, "points"
    if isinstance(control, Points):
        found |= {key: getattr(control, key) for key in ("fewest", "most", "follows", "count")}
        found |= {"classes": list(map(str, control.classes)), "final": control.final}
    if isinstance(control, Pad):
        found["size"], kind = control.size, "pad"
    return found | {"kind": kind}
