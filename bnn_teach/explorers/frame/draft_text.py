"""A renderer that sets changing text from remembered words and digits.

Matplotlib rasterises each letter afresh, so a line of text costs as much as all the curves of a
frame. Here a word is rasterised once, and later copied to the nearest whole pixel. That is good
enough while the picture moves; the sharp picture that follows uses matplotlib's own renderer.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from numpy.typing import NDArray

# Words, and every other character by itself, with any combining marks (the bar of ω̄).
_PIECES = re.compile(r"(?:[A-Za-z]+|.)[\u0300-\u036f]*")


@dataclass(frozen=True)
class _Piece:
    """Ink on a strip 3 ems high. The pen starts 1 em from the left and 2 ems from the top."""

    ink: NDArray[np.uint8]
    advance: float
    ascent: float
    descent: float


class DraftRenderer(RendererAgg):
    def draw_text(
        self,
        gc: GraphicsContextBase,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if ismath or angle:
            return super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
        em, pieces = _em(prop, self.dpi), self._pieces(s, prop)
        width = int(sum(piece.advance for piece in pieces)) + 2 * em + 2
        ink, pen = np.zeros((3 * em, width), np.uint8), 0.0
        for piece in pieces:
            place = ink[:, round(pen) : round(pen) + piece.ink.shape[1]]
            np.maximum(place, piece.ink, out=place)
            pen += piece.advance
        # Four bytes at a time: red, green and blue from the pen, and alpha from the ink.
        colour = sum(round(255 * part) << 8 * i for i, part in enumerate(gc.get_rgb()[:3]))
        pixels = (ink[::-1].astype("<u4") << 24 | colour).view(np.uint8).reshape(*ink.shape, 4)
        self.draw_image(gc, round(x) - em, self.height - round(y) - em, pixels)

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        if ismath or not s:
            return super().get_text_width_height_descent(s, prop, ismath)
        pieces = self._pieces(s, prop)
        descent = max(piece.descent for piece in pieces)
        height = max(piece.ascent for piece in pieces) + descent
        return sum(piece.advance for piece in pieces), height, descent

    def _pieces(self, text: str, prop: FontProperties) -> list[_Piece]:
        known = _alphabet(prop.copy(), self.dpi)
        texts = _PIECES.findall(text)
        for new in set(texts) - known.keys():
            known[new] = _rasterise(new, prop, self.dpi)
        return [known[piece] for piece in texts]


@lru_cache(maxsize=32)
def _alphabet(prop: FontProperties, dpi: float) -> dict[str, _Piece]:
    return {}


def _em(prop: FontProperties, dpi: float) -> int:
    return int(prop.get_size_in_points() * dpi / 72) + 1


def _rasterise(text: str, prop: FontProperties, dpi: float) -> _Piece:
    measure = RendererAgg(1, 1, dpi).get_text_width_height_descent
    _, height, descent = measure(text, prop, False)
    # Measured between two bars, since the width of the ink alone leaves out the side bearings.
    advance = max(measure(f"|{text}|", prop, False)[0] - measure("||", prop, False)[0], 0)
    em = _em(prop, dpi)
    strip = RendererAgg(int(advance) + 2 * em, 3 * em, dpi)
    strip.draw_text(strip.new_gc(), em, 2 * em, text, prop, 0)
    ink = np.asarray(strip.buffer_rgba())[..., 3].copy()
    return _Piece(ink, advance, height - descent, descent)
