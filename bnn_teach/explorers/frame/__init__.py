"""The frame that turns `compute`, `draw` and a list of controls into a live panel.

controls    what can be moved, as plain data
pointer     the controls that lie on the picture
widgets     between controls and ipywidgets' own
run         one call of `compute`, advanced a little at a time
stage       one matplotlib figure: what stays and what moves
off_axes    marks for results that leave the axes
draft_text  cheap text for a picture that is moving
scene       the values, their result and its picture; knows nothing of Jupyter
still       the picture for readers without a kernel
wire        a scene as JSON
panel       the widget; panel.js puts the picture and the controls on the screen
live        the work on the kernel's event loop
record      frames made beforehand, for a book
errors      an error as its message and the reader's own line
kernel      interrupts, and closing an explorer whose cell is run again
explorer    the public face of them all
"""

from bnn_teach.explorers.frame.controls import Choice, Control, Resample, Slider, Toggle
from bnn_teach.explorers.frame.explorer import Explorer
from bnn_teach.explorers.frame.pointer import Handle, Pad, Points

__all__ = [
    "Choice",
    "Control",
    "Explorer",
    "Handle",
    "Pad",
    "Points",
    "Resample",
    "Slider",
    "Toggle",
]
