"""What the class can move. A control is plain data; `panel.js` puts it on the screen.

Each has a `name` (the argument that it fills), a `label` (what the room reads), a starting
`value`, and `stops`, the values that it offers. Those that lie on the picture are in `pointer.py`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from bnn_teach.explorers.frame.pointer import Hand

# Round numbers, about equally spaced in the logarithm.
_FINE = (1, 1.1, 1.2, 1.4, 1.6, 1.8, 2, 2.2, 2.5, 2.8, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 9)
_COARSE = (1, 1.5, 2, 3, 5, 7)
_MOST_STOPS = 2001


@dataclass(frozen=True)
class Slider:
    """A number from `low` to `high`, which starts at `value`.

    Use `log=True` for a scale, `integer=True` for a count, and both for a number of samples.
    A linear slider moves by `step`; by default, a round number that gives 50 to 125 stops.
    With `handle="x"` or `"y"` it can also be dragged along that axis of `panel`; one of each
    share a handle. A `hidden` one can be moved only by its handle, or from Python.
    """

    name: str
    label: str
    low: float
    high: float
    value: float
    _: KW_ONLY
    log: bool = False
    integer: bool = False
    step: float | None = None
    handle: str | None = None
    panel: int = 0
    hidden: bool = False

    def __post_init__(self) -> None:
        if self.handle not in (None, "x", "y"):
            raise ValueError(f"slider {self.name!r} takes handle='x' or 'y', not {self.handle!r}")
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError(f"slider {self.name!r} needs finite ends with low < high")
        if self.log and self.low <= 0:
            raise ValueError(f"slider {self.name!r} is logarithmic, so low must be above 0")
        if self.step is not None:
            if self.log:
                raise ValueError(f"slider {self.name!r} is logarithmic, so it takes no step")
            if self.step <= 0 or (self.high - self.low) / self.step >= _MOST_STOPS:
                raise ValueError(
                    f"slider {self.name!r} needs a positive step that gives at most "
                    f"{_MOST_STOPS} stops, not {self.step}"
                )
        for name in ("low", "high", "value"):
            object.__setattr__(self, name, self.check(getattr(self, name)))

    @property
    def stops(self) -> tuple[float, ...]:
        grid = self._log_grid() if self.log else self._linear_grid()
        rounded = (round(v) if self.integer else float(f"{v:.10g}") for v in grid)
        inside = {v for v in rounded if self.low < v < self.high}
        return tuple(sorted(inside | {self.low, self.value, self.high}))

    def check(self, value: Any) -> float:
        if not isinstance(value, Real) or not self.low <= float(value) <= self.high:
            raise ValueError(
                f"{self.name} must be a number from {self.low:g} to {self.high:g}, not {value!r}"
            )
        if self.integer and not float(value).is_integer():
            raise ValueError(f"{self.name} must be a whole number, not {value!r}")
        return int(float(value)) if self.integer else float(value)

    def text(self, value: float) -> str:
        return f"{value:,}" if self.integer else f"{value:g}"

    def _log_grid(self) -> list[float]:
        first, last = math.floor(math.log10(self.low)), math.ceil(math.log10(self.high))
        digits = _FINE if last - first <= 6 else _COARSE
        return [digit * 10.0**power for power in range(first, last) for digit in digits]

    def _linear_grid(self) -> list[float]:
        if self.step is not None:
            count = int((self.high - self.low) / self.step) + 1
            return [round(self.low + i * self.step, 12) for i in range(count)]
        widest = (self.high - self.low) / 50
        unit = 10.0 ** math.floor(math.log10(widest))
        step = max(digit * unit for digit in (1, 2, 5) if digit * unit <= widest * (1 + 1e-9))
        if self.integer:
            step = max(step, 1)
        return [i * step for i in range(math.floor(self.low / step), math.ceil(self.high / step))]


@dataclass(frozen=True)
class Choice:
    """One of a few `options`: a list of values, or a dictionary from labels to values.

    It starts at `value`, or else at the first option.
    """

    name: str
    label: str
    options: Sequence[Any] | Mapping[str, Any]
    value: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.options, str) or len(self.options) < 2:
            raise ValueError(f"choice {self.name!r} needs a list of at least two options")
        if self.value is None and None not in self.stops:
            object.__setattr__(self, "value", self.stops[0])
        self.check(self.value)

    @property
    def stops(self) -> tuple[Any, ...]:
        return tuple(self.options.values() if isinstance(self.options, Mapping) else self.options)

    def check(self, value: Any) -> Any:
        if value not in self.stops:
            raise ValueError(f"{self.name} must be one of {list(self.stops)}, not {value!r}")
        return value

    def text(self, value: Any) -> str:
        return str(list(self.options)[self.stops.index(value)])


@dataclass(frozen=True)
class Toggle:
    """On or off."""

    name: str
    label: str
    value: bool = False

    stops = (False, True)

    def check(self, value: Any) -> bool:
        if not isinstance(value, bool | np.bool_):
            raise ValueError(f"{self.name} must be True or False, not {value!r}")
        return bool(value)

    def text(self, value: bool) -> str:
        return "on" if value else "off"


@dataclass(frozen=True)
class Resample:
    """A button that adds one to a seed. Until it is pressed, the noise stays as it is."""

    name: str = "seed"
    label: str = "Resample"
    value: int = 0

    @property
    def stops(self) -> tuple[int, ...]:
        return (self.value, self.value + 1)

    def check(self, value: Any) -> int:
        if not isinstance(value, Integral) or int(value) < 0:
            raise ValueError(f"{self.name} must be a whole number, 0 or more, not {value!r}")
        return int(value)

    def text(self, value: int) -> str:
        return str(value)


@dataclass(frozen=True)
class External:
    """One of ipywidgets' own controls, which shows itself and checks its own value.

    The browser knows a value by its place in `seen`, so it may be of any type.
    """

    name: str
    label: str
    value: Any
    stand_in: Slider | Choice | Toggle | None
    seen: list[Any] = field(default_factory=list)

    @property
    def stops(self) -> tuple[Any, ...]:
        return self.stand_in.stops if self.stand_in else (self.value,)

    def check(self, value: Any) -> Any:
        return value

    def text(self, value: Any) -> str:
        return (
            f"{value:.3g}" if isinstance(value, float) else getattr(value, "__name__", str(value))
        )

    def index(self, value: Any) -> int:
        if value not in self.seen:
            self.seen.append(value)
        return self.seen.index(value)


Control = Slider | Choice | Toggle | Resample | External | Hand
