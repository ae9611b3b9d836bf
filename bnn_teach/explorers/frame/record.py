"""Frames made beforehand, for a book. This runs in the notebook's kernel, just after the cell.

No book can hold every setting. It gets those that are asked for and the ends of every control,
and then more, coarse before fine, until the explorer has had its share of time or of room.
"""

import hashlib
import io
import json
import time
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from itertools import combinations, product
from pathlib import Path
from typing import Any

from bnn_teach.explorers.frame import kernel, wire
from bnn_teach.explorers.frame.controls import Control, External, Slider
from bnn_teach.explorers.frame.errors import problem
from bnn_teach.explorers.frame.live import warning
from bnn_teach.explorers.frame.pointer import Hand
from bnn_teach.explorers.frame.scene import Scene
from bnn_teach.explorers.frame.stage import DRAFT

SECONDS, BYTES = 30.0, 4_500_000  # an explorer's share

Values = dict[str, Any]
_BY_HAND = Hand | External


def record_shown(model_id: str, parent: str, code: str, tries: str) -> str:
    """Record the explorer that this widget shows, and return the recording as JSON."""
    found = [e for e in kernel.on_screen() if e.model_id == model_id]
    return json.dumps(found and record(found[0]._scene, Path(parent), code, json.loads(tries)))


def record(scene: Scene, parent: Path, code: str, tries: list[Values]) -> dict[str, Any]:
    """Write frames into a folder of `parent`, carrying on from any that are there already.

    The folder is named for `code` and the first picture, so other code or data start afresh.
    """
    for name, control in scene.controls.items():
        if isinstance(control, External) and control.stand_in:
            scene.controls[name] = control.stand_in
    home, spec = dict(scene.values), wire.spec(scene)
    names = [name for name, control in scene.controls.items() if not isinstance(control, _BY_HAND)]
    scene.advance()
    mark = hashlib.sha256(code.encode() + scene.picture(DRAFT).tobytes()).hexdigest()[:12]
    log = parent / mark / "frames.jsonl"
    log.parent.mkdir(parents=True, exist_ok=True)
    frames = {json.dumps(frame["values"]): frame for frame in _made(log)}
    with scene.visiting({}), log.open("a", encoding="utf-8") as stream:
        stream.write("\n")  # in case the last line was cut short
        for cost, values in plan(scene, tries):
            seconds, size = (sum(f[key] for f in frames.values()) for key in ("seconds", "bytes"))
            if cost and (seconds > SECONDS or size > BYTES):
                break
            row = list(wire.encode(scene, {name: values[name] for name in names}).values())
            if (key := json.dumps(row)) not in frames:
                file = log.with_name(f"{hashlib.sha256(key.encode()).hexdigest()[:10]}.webp")
                frames[key] = {"values": row} | _draw(scene, values, file)
                print(json.dumps(frames[key]), file=stream, flush=True)
    start = wire.encode(scene, home)
    controls = [c for c in spec["controls"] if c["name"] in names]
    return {
        "folder": mark,
        "by_hand": [c["label"] for c in spec["controls"] if c["name"] not in names],
        "spec": spec | {"controls": [c | {"value": start[c["name"]]} for c in controls]},
        "frames": [
            {k: v for k, v in frame.items() if k not in ("seconds", "bytes") and v not in ("", [])}
            for frame in frames.values()
        ],
    }


def plan(scene: Scene, tries: list[Values]) -> list[tuple[int, Values]]:
    """Settings in the order to make them, each with its cost. Those that cost 0 are a must."""
    home = dict(scene.values)
    levels = {name: _levels(c) for name, c in scene.controls.items() if not isinstance(c, _BY_HAND)}
    # JSON has no tuples, which the options of a choice may be.
    tries = [{k: tuple(v) if isinstance(v, list) else v for k, v in one.items()} for one in tries]
    tries = [scene.check(one) for one in tries]
    if by_hand := {name for one in tries for name in one} - levels.keys():
        raise ValueError(f"{min(by_hand)!r} is moved by hand, so a book cannot try it")
    # Every part of a try, so that the reader may move its controls in any order.
    parts = [c for one in tries for n in range(len(one)) for c in combinations(one.items(), n + 1)]
    found = [(0, home | dict(part)) for part in [(), *parts]]
    found += [
        (0, home | {name: stop}) for name in levels for level, stop in levels[name] if not level
    ]
    for extra, base in [(1, home), *((2, home | one) for one in tries)]:
        for name in levels:
            found += [(extra + level, base | {name: stop}) for level, stop in levels[name]]
        for a, b in combinations(levels, 2):
            coarse = ([pair for pair in levels[name] if pair[0] < 5] for name in (a, b))
            found += [
                (extra + 4 + i + j, base | {a: u, b: v}) for (i, u), (j, v) in product(*coarse)
            ]
    # Settings that share a result stand together, so that it is computed once.
    computed = [name for name in scene.named["compute"] if name in levels]
    return sorted(found, key=lambda pair: (pair[0], repr([pair[1][name] for name in computed])))


def _levels(control: Control) -> list[tuple[int, Any]]:
    """Each stop with its level: 0 for a slider's ends, 1 for its middle, 2 for its quarters..."""
    stops = control.stops
    if not isinstance(control, Slider):
        return [(0, stop) for stop in stops]
    last = len(stops) - 1
    level_of: dict[int, int] = {}
    for level in reversed(range(last.bit_length() + 1)):
        level_of |= {round(i * last / 2**level): level for i in range(2**level + 1)}
    return [(level, stops[index]) for index, level in level_of.items()]


def _made(log: Path) -> Iterator[dict[str, Any]]:
    for line in log.read_text(encoding="utf-8").splitlines() if log.exists() else []:
        with suppress(ValueError, OSError):
            frame = json.loads(line)
            if "error" in frame or log.with_name(frame["file"]).stat().st_size == frame["bytes"]:
                yield frame


def _draw(scene: Scene, values: Values, file: Path) -> dict[str, Any]:
    began = time.perf_counter()
    try:
        with warnings.catch_warnings(record=True) as caught, redirect_stdout(io.StringIO()):
            scene.move(values)
            scene.advance()
            picture, idle = scene.picture(DRAFT), scene.idle()
    except Exception as error:  # the book shows it, as the notebook would
        return {"error": problem(error), "bytes": 0, "seconds": time.perf_counter() - began}
    picture.convert("RGB").save(file, quality=85, method=2)
    made = {"file": file.name, "status": warning(caught), "bytes": file.stat().st_size}
    return made | {"idle": idle, "readout": scene.readout(), "seconds": time.perf_counter() - began}
