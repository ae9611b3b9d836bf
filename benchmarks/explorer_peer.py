"""The usual way to make a slider: `interact`, and a new pyplot figure for each move.

It calls an explorer's own `compute`, `setup` and `draw`, so the two show the same picture. The
figure is 900 pixels wide, as the explorer's is while it moves. It is given the panels' places,
and so is spared `tight_layout`, which would make it slower still.
"""

from collections.abc import Generator
from functools import partial
from types import FunctionType

import ipywidgets
import matplotlib.pyplot as plt

from bnn_teach.explorers import Explorer, Slider
from bnn_teach.explorers.frame.stage import WIDTH


def sliders(explorer: Explorer) -> list[Slider]:
    found = [
        control for control in explorer._scene.controls.values() if isinstance(control, Slider)
    ]
    return [slider for slider in found if not slider.hidden]


def pyplot_figure(explorer: Explorer, values: dict) -> plt.Figure:
    """Draw from scratch. For an explorer that trains, this is the first frame alone."""
    scene = explorer._scene
    layout = scene.layout

    def arguments(function: str) -> dict:
        return scene._given(function, scene.after(values))

    result = scene.compute(**arguments("compute"))
    if isinstance(result, Generator):
        result = next(step for step in result if step is not None)
        result = result() if isinstance(result, partial | FunctionType) else result
    figure, named = plt.subplot_mosaic(
        layout.mosaic,
        width_ratios=layout.width_ratios,
        height_ratios=layout.height_ratios,
        figsize=(WIDTH / 100, layout.height / 100),
        layout="none",
    )
    panels = [named[key] for key in sorted(named)]
    axes = panels if len(panels) > 1 else panels[0]
    scene.setup(axes, **arguments("setup"))
    for ax, model in zip(figure.axes, scene._stage().figure.axes, strict=True):
        ax.set_position(model.get_position(original=True))
    readout = scene.draw(axes, result, **arguments("draw"))
    if isinstance(readout, str):
        figure.supxlabel(readout, fontsize=13)
    entries = {}
    for ax in figure.axes:
        if layout.legend and ax.get_legend() is None:
            handles, labels = ax.get_legend_handles_labels()
            entries |= dict(zip(labels, handles, strict=True))
    if entries:
        columns = -(-len(entries) // max(scene._stage()._legend_rows, 1))
        figure.legend(entries.values(), entries, loc="upper center", ncols=columns)
    return figure


def interact(explorer: Explorer) -> None:
    """Show the explorer's first slider with `interact`."""
    slider, defaults = sliders(explorer)[0], explorer.values

    def show(value: float) -> None:
        pyplot_figure(explorer, defaults | {slider.name: value})
        plt.show()

    options = [(slider.text(stop), stop) for stop in slider.stops]
    ipywidgets.interact(show, value=ipywidgets.SelectionSlider(options=options, value=slider.value))
