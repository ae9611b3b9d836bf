"""A reader's own table in an explorer: what can be shown, and in which names and units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bnn_teach._fits.scales import Scale
from bnn_teach.datasets import Dataset

FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Quantity(Scale):
    """An input or the target. Without `decimals`, an amount is given to three digits."""

    name: str
    unit: str = ""
    decimals: int | None = None

    def label(self, words: str = "{}", most: int = 32) -> str:
        """For an axis: the name, in its place among `words`, and then the unit."""
        unit = f" ({short(self.unit, 12)})" if self.unit else ""
        return literal(short(words.format(self.name), most - len(unit)) + unit)

    def text(self, amount: float) -> str:
        """For a read-out: the amount, and then the unit."""
        number = f"{float(f'{amount:.3g}'):,.10g}"
        if self.decimals is not None:
            number = f"{amount:,.{self.decimals}f}"
        return literal(f"{number} {short(self.unit, 8)}".strip())


def checked(data: Any, *, most_rows: int, most_inputs: int = 1) -> Dataset:
    """The data in double precision, or else an error that says how to get some that fit."""
    if not isinstance(data, Dataset):
        raise ValueError(
            f"data must be a table, not a {type(data).__name__}. Read your file or DataFrame "
            "first: data=bt.datasets.read_table(FILE, target=COLUMN)."
        )
    if data.classes:
        raise ValueError(
            f"This explorer predicts a number, but {data.y_name!r} holds {len(data.classes)} "
            "classes. Give read_table a column of numbers as the target."
        )
    x, y = np.asarray(data.x, float), np.asarray(data.y, float)
    rows, inputs = x.shape
    if inputs > most_inputs:
        limit, other = f"at most {most_inputs} inputs", ""
        if most_inputs == 1:
            limit = "one input of numbers"
            other = ", or use concrete_slices(data=...), which takes several"
        names = ", ".join(map(repr, data.x_names[:8])) + (", ..." if inputs > 8 else "")
        raise ValueError(
            f"This explorer takes {limit}, but {data.name} has {inputs}: {names}. "
            f"Leave columns out with read_table(..., drop=[...]){other}."
        )
    if rows > most_rows:
        spare = -(-1000 * (rows - most_rows) // rows) / 1000
        raise ValueError(
            f"This explorer takes at most {most_rows:,} rows, but {data.name} has {rows:,}. For a "
            f"random part of them, pass data=table.split(test_fraction="
            f"{spare if spare < 1 else f'1 - {most_rows} / {rows}'})[0]."
        )
    if rows < FEWEST_ROWS:
        raise ValueError(
            f"This explorer needs at least {FEWEST_ROWS} rows, but {data.name} has {rows}. "
            "Use a longer table."
        )
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise ValueError(f"{data.name} has gaps. Read it with read_table, which deals with them.")
    if not (np.ptp(y) and np.ptp(x, axis=0).any()):
        name = data.x_names[0] if np.ptp(y) else data.y_name
        raise ValueError(f"{name!r} is the same in every row. Choose a column that varies.")
    return replace(data, x=x, y=y)


def quantities(data: Dataset) -> list[Quantity]:
    """Each input, and then the target."""
    names, units = (*data.x_names, data.y_name), (*data.x_units, data.y_unit)
    columns = zip([*data.x.T, data.y], names, units, strict=True)
    return [Quantity.of(values, name=name, unit=unit) for values, name, unit in columns]


def span(values: NDArray, margin: float) -> tuple[float, float]:
    """Limits for an axis: the values' range, and this share of it on each side."""
    reach = margin * (np.ptp(values) or np.abs(values).max() or 1)
    return float(values.min() - reach), float(values.max() + reach)


def plain_ticks(*axes: Axis) -> None:
    """Write long numbers out in full, since an offset in a corner, such as +1.7e9, is missed."""
    for axis in axes:
        low, high = axis.get_view_interval()
        digits = 1 - int(np.floor(np.log10(high - low)))

        def text(value: float, _: Any = None, digits: int = digits) -> str:
            return f"{round(value, digits + 1):z,.12g}".replace("-", "−")

        if max(len(text(round(end, digits))) for end in (low, high)) > 5:
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
            axis.set_tick_params(labelrotation=25 if isinstance(axis, XAxis) else 0)
            axis.set_major_formatter(text)


def short(text: str, most: int) -> str:
    """On one line, and cut in the middle, since long names often differ only at their ends."""
    text, tail = " ".join(text.split()), most // 3
    return text if len(text) <= most else f"{text[: most - tail - 1]}…{text[-tail:]}"


def literal(text: str) -> str:
    """Matplotlib would take what lies between two dollar signs for a formula."""
    return text.replace("$", r"\$")
