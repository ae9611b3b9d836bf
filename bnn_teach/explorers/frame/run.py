"""One call of an explorer's `compute`, which can be advanced a little at a time."""

import math
import time
from collections.abc import Generator
from functools import partial
from types import FunctionType
from typing import Any


class Run:
    """The improving results of a generator, or the single result of a plain function.

    A generator may yield a result; None, for "nothing new"; or a function of no arguments,
    which is called only if its result will be drawn.
    """

    def __init__(self, output: Any) -> None:
        self.trains = isinstance(output, Generator)
        self.finished = not self.trains
        self.news = not self.trains
        self._steps = output if self.trains else None
        self._latest = None if self.trains else output
        self._started = not self.trains

    def advance(self, seconds: float = math.inf) -> None:
        """Work for about this long, and in any case until there is something to draw."""
        deadline = time.perf_counter() + seconds
        while self._steps is not None:
            try:
                result = next(self._steps)
            except StopIteration as stop:
                result, self._steps, self.finished = stop.value, None, True
            if result is not None:
                self._latest, self.news, self._started = result, True, True
            if self._started and time.perf_counter() >= deadline:
                break
        if not self._started:
            raise ValueError("compute ended without yielding a result to draw")

    def take(self) -> Any:
        """Return the latest result."""
        if self.trains and isinstance(self._latest, partial | FunctionType):
            self._latest = self._latest()
        self.news = False
        return self._latest
