"""Record the README's animation, from an explorer in JupyterLab.

python tools/animation.py
"""

import io
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image

from tools.classroom import Panel, chromium, lab, place

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
CELL = "import bnn_teach as bt\nbt.explorers.inside_a_network()"
# Where the first point is taken, in shares of its panel. It then goes back, to close the loop.
TOUR = [(0.08, 0.3), (0.5, 0.4)]
FRAMES_A_MOVE = 9


def screenshot(panel: Panel) -> Image.Image:
    panel.rest()
    return Image.open(io.BytesIO(panel.root.screenshot())).convert("RGB")


def record(panel: Panel) -> list[Image.Image]:
    mouse, home = panel.page.mouse, place(panel.markers.first)
    tour = [home, *(place(panel.root.locator(".bnn-area"), *shares) for shares in TOUR), home]
    frames = []
    mouse.move(*home)
    mouse.down()
    for start, end in pairwise(tour):
        for spot in np.linspace(start, end, FRAMES_A_MOVE):
            mouse.move(*spot)
            frames.append(screenshot(panel))
    mouse.up()
    for _ in range(3):
        with panel.new_frame():
            panel.press("Draw one network")
        frames += [screenshot(panel)] * FRAMES_A_MOVE
    panel.press("Reset")
    panel.control("Train by VI").locator("input").click()
    frames += [screenshot(panel)] * (2 * FRAMES_A_MOVE)
    return frames


def save_animation(frames: list[Image.Image], path: Path) -> None:
    # One palette for all frames, so that what does not move is stored once.
    strip = Image.fromarray(np.vstack(frames[::FRAMES_A_MOVE]))
    palette = strip.quantize(200, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    pauses = ([130] * (FRAMES_A_MOVE - 1) + [700]) * (len(frames) // FRAMES_A_MOVE)
    first.save(path, save_all=True, append_images=rest, duration=pauses, loop=0)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        lab(Path(scratch)) as room,
        chromium() as browser,
        room.open(browser, room.write("animation.ipynb", [CELL])) as notebook,
    ):
        notebook.run_all()
        panel = notebook.explorer(0)
        save_animation(record(panel), IMAGES / "explorer.gif")


if __name__ == "__main__":
    main()
