"""The kernel's part of `explorer_drag.py`: when each stage of each frame began and ended."""

import os
import time
from functools import wraps

from bnn_teach.explorers.frame import live, scene, stage

_FRAME = ["computing", "artists", "painting", "encoding"]
SPANS: list[tuple[str, float, float]] = []


def watch() -> None:
    jpeg = live.jpeg
    live.jpeg = lambda picture: jpeg(picture) + os.urandom(6)  # so that no cache knows the picture
    for owner, name, label in [
        (scene.Scene, "advance", "computing"),
        (stage.Stage, "play", "artists"),
        (stage.Stage, "paint", "painting"),
        (live, "jpeg", "encoding"),
    ]:
        setattr(owner, name, _timed(getattr(owner, name), label))


def _timed(function, label: str):
    @wraps(function)
    def timed(*arguments):
        began = 1000 * time.time()
        result = function(*arguments)
        SPANS.append((label, began, 1000 * time.time()))
        return result

    return timed


def stages(moved: float, arrived: float) -> dict[str, float]:
    """Share out the time from the last move to its picture's arrival, in ms since 1970."""
    spans = [span for span in SPANS if span[2] > moved and span[2] <= arrived]
    SPANS.clear()
    while spans and spans[-1][0] != "encoding":
        spans.pop()
    if [label for label, _, _ in spans[-4:]] != _FRAME:
        return {}  # The picture was begun already, or was drawn ahead.
    earlier, own = spans[:-4], spans[-4:]
    waiting = sum(end - max(began, moved) for _, began, end in earlier)
    found = {"earlier frames": waiting, "message there": own[0][1] - moved - waiting}
    found |= {label: end - began for label, began, end in own}
    return found | {"message back": arrived - own[-1][2]}
