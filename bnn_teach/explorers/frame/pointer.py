"""Controls that lie on the picture, in a panel's own data coordinates.

`panel` counts the axes from 0, as `draw` gets them; any that `setup` adds come after those.
A value is kept as tuples, which can be compared, and is given to the functions as an array.
"""

import inspect
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Followed(tuple):
    """Points that still come from their rule. To pass them back to `set` is to keep them so."""


class _OnThePicture:
    name: str
    value: Any
    panel: int | Sequence[int]

    @property
    def panels(self) -> list[int]:
        return np.ravel(self.panel).tolist()

    @property
    def stops(self) -> tuple[Any, ...]:
        return (self.value,)

    def array(self, value: Any) -> NDArray:
        return np.array(value, float)

    def _numbers(self, value: Any, form: str, *shape: int) -> NDArray:
        """`value` as finite numbers of this shape, in which -1 is any length."""
        try:
            array = np.array(value, float)
            if array.shape == (0,):
                array = np.zeros((0, shape[-1]))
            fits = all(want in (-1, got) for want, got in zip(shape, array.shape, strict=True))
        except (TypeError, ValueError):
            fits = False
        if not (fits and np.isfinite(array).all()):
            raise ValueError(f"{self.name} must be {form}, all finite, not {value!r:.80}")
        return array


@dataclass(frozen=True)
class Points(_OnThePicture):
    """Points to drag, add and remove. The functions get an (N, 2) array of x and y.

    value: rows of (x, y). Or a function of other controls that returns them: the points then
        follow it until they are touched, and again whenever one of those controls moves.
    panel: where they can be touched; a list names several panels.
    classes: names for a third column, which counts them from 0.
    fewest, most: how many points there may be.
    count: the slider that tells the function how many to make. It counts those placed by hand too.
    final: the mouse cannot move a point once it is placed, so every click adds one, as in a game.
    """

    name: str
    label: str
    value: Any = ()
    _: KW_ONLY
    panel: int | Sequence[int] = 0
    classes: Sequence[str] = ()
    fewest: int = 0
    most: int = 200
    count: str | None = None
    final: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.classes, str) or len(self.classes) == 1:
            raise ValueError(f"points {self.name!r} need a list of at least two classes, or none")
        if not 0 <= self.fewest <= self.most:
            raise ValueError(f"points {self.name!r} need 0 <= fewest <= most")
        if self.count is not None and self.count not in self.follows:
            raise ValueError(f"count={self.count!r} must be an argument of the points' function")
        if not callable(self.value):
            object.__setattr__(self, "value", self.check(self.value))

    @property
    def follows(self) -> list[str]:
        """The controls that the rule names."""
        return list(inspect.signature(self.value).parameters) if callable(self.value) else []

    def check(self, value: Any) -> tuple[Any, ...]:
        if callable(self.value) and (value is self.value or isinstance(value, Followed)):
            return Followed()
        form = "rows of (x, y, class)" if self.classes else "rows of (x, y)"
        rows = self._numbers(value, form, -1, 3 if self.classes else 2)
        if not self.fewest <= len(rows) <= self.most:
            raise ValueError(
                f"{self.name} must have {self.fewest} to {self.most} points, not {len(rows)}"
            )
        if not np.isin(rows[:, 2:], range(len(self.classes))).all():
            raise ValueError(f"each class in {self.name} must be 0 to {len(self.classes) - 1}")
        return tuple((x, y, *map(int, rest)) for x, y, *rest in rows.tolist())

    def array(self, value: Any) -> NDArray:
        return np.array(value, float).reshape(-1, 3 if self.classes else 2)

    def text(self, value: Any) -> str:
        return f"{len(value)} placed by hand"


@dataclass(frozen=True)
class Handle(_OnThePicture):
    """One point to drag, which starts at `value`. The functions get an array of its x and y."""

    name: str
    label: str
    value: Any
    _: KW_ONLY
    panel: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", self.check(self.value))

    def check(self, value: Any) -> tuple[float, ...]:
        return tuple(self._numbers(value, "a pair (x, y)", 2).tolist())

    def text(self, value: Any) -> str:
        return "({:g}, {:g})".format(*value)


@dataclass(frozen=True)
class Pad(_OnThePicture):
    """A panel to draw on. The functions get a (size, size) array of ink from 0 to 1.

    Its first row is the top one, as for `imshow`. It starts at `value`, or else blank.
    """

    name: str
    label: str
    value: Any = None
    _: KW_ONLY
    size: int = 28
    panel: int = 0

    def __post_init__(self) -> None:
        if self.size not in range(2, 129):
            raise ValueError(f"pad {self.name!r} needs a size from 2 to 128, not {self.size!r}")
        first = np.zeros((self.size, self.size)) if self.value is None else self.value
        object.__setattr__(self, "value", self.check(first))

    def check(self, value: Any) -> tuple[Any, ...]:
        ink = self._numbers(value, f"{self.size} rows of {self.size}", self.size, self.size)
        if ink.min() < 0 or ink.max() > 1:
            raise ValueError(f"{self.name} must hold ink from 0 to 1: divide pixels by 255")
        return tuple(map(tuple, ink.tolist()))

    def text(self, value: Any) -> str:
        return "drawn by hand" if np.any(value) else "blank"


Hand = Points | Handle | Pad
