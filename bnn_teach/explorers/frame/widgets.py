"""Between controls and ipywidgets' own: each control has a widget, and each widget a control."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import ipywidgets
import traitlets

from bnn_teach.explorers.frame.controls import Choice, Control, External, Resample, Slider, Toggle


class _OnThePicture(ipywidgets.Widget):
    """Points, a handle or a pad. ipywidgets has nothing like them, so it has no view."""

    value = traitlets.Any()


def controls_of(given: Any) -> tuple[list[Control], dict[str, Any]]:
    """The controls in a list, or in a dictionary by name; and the widgets that were among them."""
    if not isinstance(given, Mapping):
        if not all(isinstance(control, Control) for control in given):
            raise ValueError(
                "A list takes Slider, Choice and the like. Give ipywidgets' own controls in a "
                "dictionary by name, such as {'prior_sd': FloatLogSlider(1.0)}."
            )
        return list(given), {}
    controls, widgets = list[Control](), {}
    for name, item in given.items():
        if isinstance(item, Control):
            controls.append(replace(item, name=name))
            continue
        widgets[name] = widget = ipywidgets.interactive.widget_from_abbrev(item)
        if widget is None:
            raise ValueError(f"{name!r} needs a widget that has a value, not {item!r:.60}")
        widget.description = label = widget.description or name
        style = getattr(widget, "style", None)
        if style and getattr(style, "description_width", None) == "":
            style.description_width = "initial"  # or a label of two words is cut off
        controls.append(External(name, label, widget.value, _stand_in(name, label, widget)))
    return controls, widgets


def widget_for(control: Control) -> Any:
    """One with the same range, for `link`, `observe` and `Play`."""
    if isinstance(control, Slider):
        kind = ipywidgets.IntSlider if control.integer else ipywidgets.FloatSlider
        step = min(high - low for low, high in pairwise(control.stops))
        widget = kind(control.value, min=control.low, max=control.high, step=step)
    elif isinstance(control, Choice):
        widget = ipywidgets.Dropdown(options=[(control.text(v), v) for v in control.stops])
    elif isinstance(control, Toggle):
        widget = ipywidgets.Checkbox()
    elif isinstance(control, Resample):
        widget = ipywidgets.IntText()
    else:
        widget = _OnThePicture()
    widget.description = str(control.label)
    return widget


def _stand_in(name: str, label: str, widget: Any) -> Slider | Choice | Toggle | None:
    """The control of ours that can take its place in a book, which has no ipywidgets."""
    with suppress(ValueError):
        if options := getattr(widget, "options", None):
            labelled = all(isinstance(o, tuple | list) and len(o) == 2 for o in options)
            return Choice(name, label, dict(options) if labelled else options, widget.value)
        if isinstance(widget.value, bool):
            return Toggle(name, label, widget.value)
        if isinstance(widget, ipywidgets.FloatLogSlider):
            low, high = widget.base**widget.min, widget.base**widget.max
            return Slider(name, label, low, high, widget.value, log=True)
        if hasattr(widget, "min"):
            whole = isinstance(widget.value, int)
            step = getattr(widget, "step", None)
            return Slider(
                name, label, widget.min, widget.max, widget.value, integer=whole, step=step
            )
    return None
