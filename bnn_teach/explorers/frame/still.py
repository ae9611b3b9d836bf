"""The picture that stands in for an explorer on GitHub, in a handout, or before it is run."""

import base64
import io
from pathlib import Path

import matplotlib as mpl
from PIL import Image, ImageDraw, ImageFont

from bnn_teach.explorers.frame.controls import Resample
from bnn_teach.explorers.frame.pointer import Followed, Hand
from bnn_teach.explorers.frame.scene import Scene
from bnn_teach.explorers.frame.stage import SHARP

UNFINISHED = "(still training)"
_GAP = "     "


def settings(scene: Scene) -> list[str]:
    """Say where each control in use stands. One with no readout is named only if it has moved."""
    idle = scene.idle()
    return [
        f"{control.label}: {control.text(scene.values[name])}"
        for name, control in scene.controls.items()
        if not (name in idle or isinstance(scene.values[name], Followed))
        if scene.values[name] != scene.defaults[name]
        or not (isinstance(control, Resample | Hand) or getattr(control, "hidden", False))
    ]


def still(scene: Scene, scale: int = SHARP) -> Image.Image:
    """Paint the latest result, with the controls' values written below it."""
    picture = scene.picture(scale)
    typeface = Path(mpl.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    font = ImageFont.truetype(io.BytesIO(typeface.read_bytes()), 13 * scale)
    lines: list[str] = []
    for phrase in settings(scene) + ([] if scene.finished else [UNFINISHED]):
        if lines and font.getlength(lines[-1] + _GAP + phrase) < 0.97 * picture.width:
            lines[-1] += _GAP + phrase
        else:
            lines.append(phrase)
    pitch = 20 * scale
    size = picture.width, picture.height + pitch * len(lines) + 6 * scale
    page = Image.new("RGB", size, "#f0f0f0")
    page.paste(picture.convert("RGB"))
    pen = ImageDraw.Draw(page)
    for row, line in enumerate(lines, start=1):
        place = picture.width / 2, picture.height + row * pitch - 2 * scale
        pen.text(place, line, fill="#333333", font=font, anchor="ms")
    return page


def joined(pictures: list[Image.Image], across: bool) -> Image.Image:
    """Side by side, or one above another."""
    widths, heights = zip(*(picture.size for picture in pictures), strict=True)
    size = (sum(widths), max(heights)) if across else (max(widths), sum(heights))
    page = Image.new("RGB", size, "white")
    for i, picture in enumerate(pictures):
        page.paste(picture, (sum(widths[:i]), 0) if across else (0, sum(heights[:i])))
    return page


def png(picture: Image.Image) -> str:
    """As a cell's output holds it."""
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", compress_level=3)
    return base64.b64encode(buffer.getvalue()).decode()
