"""Keeps a panel's picture in step with its controls, on the kernel's own event loop.

JupyterLab runs widget callbacks on another thread than cells, and neither matplotlib nor
autograd can be used from two threads. So a callback only notes the message and wakes the
loop. All work happens there, in slices short enough for the next move to be heard.

The browser sends two messages. A move is {view, move, changes, drawn}: who moved, its count of
moves, the new values, and whether it had the frame already. At rest it sends {values, prefetch}:
the changes whose frames it would like drawn ahead. Those go back as messages, and are not kept.
"""

import asyncio
import io
import math
import time
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from typing import Any

from bnn_teach.explorers.frame import kernel, wire
from bnn_teach.explorers.frame.errors import problem
from bnn_teach.explorers.frame.panel import Panel
from bnn_teach.explorers.frame.scene import Scene, jpeg
from bnn_teach.explorers.frame.stage import DRAFT, SHARP

# In seconds.
_SLICE = 0.015  # of training, between two looks at the controls
_FRAME_GAP = 0.15  # between two pictures of training, so that most time goes to the training
_REST = 0.25  # without a move, before the sharp picture replaces the draft
_BREATH = 0.001  # between slices, for the threads that carry the messages
_PAUSE = 0.004  # between frames drawn ahead: enough for a waiting move or cell to go first
_SLOW = 0.25  # a `compute` that takes longer is never run unasked


class Live:
    """One scene on the screen. Without a loop, each move is worked out to its end at once."""

    def __init__(
        self,
        scene: Scene,
        loop: asyncio.AbstractEventLoop | None,
        on_move: Callable[[set[str]], None] = lambda names: None,
    ) -> None:
        """`on_move` is told the controls that were moved in the panel, once the scene has moved."""
        self.scene, self._loop, self._on_move = scene, loop, on_move
        self._moves: deque[dict[str, Any]] = deque()
        self._prefetch: deque[dict[str, Any]] = deque()
        self._heard: dict[str, int] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._shown_at, self._epoch, self._warning = 0.0, 0, ""
        self.when_trained: Callable[[], None] | None = None  # unless a move comes first
        self._resting = self._outdated = self._closed = False
        self.panel = Panel(spec=wire.spec(scene), about={"serial": 0})
        self.panel.on_msg(lambda _, message, __: self.receive(message))
        self.refresh()

    def receive(self, message: dict[str, Any]) -> None:
        """Called on any thread."""
        self._prefetch = deque(message["values"] | change for change in message.get("prefetch", ()))
        if "changes" in message:
            self._moves.append(message)
        if self._loop is not None:
            self._loop.call_soon_threadsafe(self._wake)
        elif self._moves:
            self._work()

    def move(self, changes: dict[str, Any]) -> None:
        """A move that a widget has made. Called on any thread."""
        self.receive(
            {"view": "", "move": 0, "changes": wire.encode(self.scene, changes), "drawn": False}
        )

    def waiting(self) -> dict[str, Any]:
        """The moves that the scene has not yet seen."""
        changes = {k: v for move in list(self._moves) for k, v in move["changes"].items()}
        return wire.decode(self.scene, changes)

    def take_moves(self) -> dict[str, Any] | None:
        """Pass the waiting moves to the scene, and return the last. The latest values win."""
        move, in_panel = None, set[str]()
        changes: dict[str, Any] = {}
        while self._moves:
            move = self._moves.popleft()
            changes |= move["changes"]
            self._heard[move["view"]] = move["move"]
            in_panel.update(move["changes"] if move["view"] else ())
        if move:
            self._resting, self._warning, self.when_trained = False, "", None
            self._drop_outdated()
            self.scene.move(wire.decode(self.scene, changes))
            self._on_move(in_panel)
        return move

    def refresh(self) -> None:
        """Show the scene as it stands, and carry on with any training."""
        self._resting = self.scene.finished
        self._publish(self._paint(SHARP))
        self._later(None if self._resting else _BREATH)

    def note_cell(self) -> None:
        """A cell has run, and may have changed what the user's functions give."""
        self._epoch, self._outdated = self._epoch + 1, True
        self._prefetch.clear()
        self.panel.about = self.panel.about | {"epoch": self._epoch}

    def fail(self, error: BaseException) -> None:
        """Say in the panel why it has no new picture."""
        self._resting = False
        self._later(None)
        if isinstance(error, KeyboardInterrupt):
            self._publish(status="Interrupted. Move a control, or press Reset, to go on.")
        else:
            self._publish(status="Move a control, or press Reset, to go on.", error=problem(error))

    def stop(self) -> None:
        """Leave off training, and drawing ahead."""
        self._prefetch.clear()
        if self._timer is not None and self._training:
            self.fail(KeyboardInterrupt())

    def close(self) -> None:
        self._closed = True
        self._later(None)
        self.panel.layout.close()
        self.panel.close()

    @property
    def _training(self) -> bool:
        return self.scene.trains and not self.scene.finished

    def _wake(self) -> None:
        if self._moves:
            self._work()
        elif self._resting and self._prefetch:
            self._later(_PAUSE)

    def _work(self) -> None:
        if self._closed:
            return
        kernel.stop_on_interrupt(self)
        if self._resting and not self._moves:
            self._draw_ahead()
            return self._later(_PAUSE if self._prefetch else None)
        try:
            # Outside a cell, a warning would land under some other cell, or nowhere.
            with warnings.catch_warnings(record=True) as caught:
                news = self._step()
        except (Exception, KeyboardInterrupt) as error:
            return self.fail(error)
        self._warning = warning(caught) or self._warning
        if news is not None:
            self._publish(news)
        if self._resting and self.when_trained:
            self.when_trained()
            self.when_trained = None
        self._later(_BREATH if self._training else None if self._resting else _REST)

    def _step(self) -> bytes | None:
        """Do one slice of work. Return a picture; or b"" for news without one; or None."""
        scene, move = self.scene, self.take_moves()
        if move and move["drawn"] and not self._training:
            return b""
        settled = not move and not self._training
        with kernel.interruptible():
            scene.advance(math.inf if self._loop is None else 0 if move else _SLICE)
        if settled:
            self._resting = scene.finished
            return self._paint(SHARP)
        due = scene.finished or time.perf_counter() - self._shown_at > _FRAME_GAP
        if move or (due and scene.changed and not self._moves):
            return self._paint(DRAFT)
        return None

    def _draw_ahead(self) -> None:
        """Send one frame that was asked for. One that fails will say so if it is really wanted."""
        scene, wanted = self.scene, self._prefetch
        if not scene.trains and scene.compute_seconds > _SLOW:
            wanted.clear()
        with (
            suppress(Exception, KeyboardInterrupt),
            warnings.catch_warnings(record=True) as caught,
            redirect_stdout(io.StringIO()),
            kernel.interruptible(),
        ):
            values = wire.decode(scene, wanted.popleft())
            self._drop_outdated()
            scene.advance(0)
            caught.clear()
            with scene.visiting(values):
                if not scene.advance(0).finished:
                    return
                picture, about = jpeg(scene.picture(DRAFT)), wire.about(scene)
            self.panel.send(about | {"epoch": self._epoch, "status": warning(caught)}, [picture])

    def _drop_outdated(self) -> None:
        """A result from before the last cell must not meet frames from after it."""
        if self._outdated and not self.scene.trains:
            self.scene.forget()
        self._outdated = False

    def _paint(self, scale: float) -> bytes:
        picture, self._shown_at = jpeg(self.scene.picture(scale)), time.perf_counter()
        return picture

    def _publish(self, picture: bytes = b"", **words: str) -> None:
        scene, panel = self.scene, self.panel
        about = panel.about | {
            "values": wire.encode(scene, scene.values),
            "heard": dict(self._heard),
            "epoch": self._epoch,
            "resting": self._resting,
            "fresh": bool(picture),
            "status": self._warning or ("Training…" if self._training else ""),
            "error": "",
        }
        with panel.hold_sync():
            if picture:
                about |= wire.about(scene) | {"serial": panel.about["serial"] + 1}
                panel.picture = picture
            panel.about = about | words

    def _later(self, delay: float | None) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer = None
        if delay is not None and self._loop is not None and not self._closed:
            kernel.stop_on_interrupt(self)
            self._timer = self._loop.call_later(delay, self._work)


def warning(caught: list[warnings.WarningMessage]) -> str:
    return f"Warning: {caught[-1].message}" if caught else ""
