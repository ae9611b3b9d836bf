"""The ipywidgets widget that carries an explorer. All that it shows is made by `panel.js`."""

from pathlib import Path

from anywidget import AnyWidget
from traitlets import Bytes, Dict

SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
STYLE = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")


class Panel(AnyWidget):
    """`picture` is the latest frame, and `about` says where things stand. See `live.py`."""

    _esm, _css = SCRIPT, STYLE
    spec = Dict().tag(sync=True)
    picture = Bytes().tag(sync=True)
    about = Dict().tag(sync=True)
