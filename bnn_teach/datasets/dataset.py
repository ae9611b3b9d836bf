"""Inputs and targets, with their names and units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bnn_teach._fits.scales import Scale


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """N examples: inputs `x` (N, D) and targets `y` (N,).

    `x_names` and `x_units` have an entry for each input; a unit is "" where there is none.
    If the targets are class labels, `classes[k]` names label k. Otherwise `classes` is empty.
    """

    name: str
    x: np.ndarray
    y: np.ndarray
    x_names: tuple[str, ...]
    x_units: tuple[str, ...]
    y_name: str
    y_unit: str = ""
    classes: tuple[str, ...] = ()
    credit: str = ""

    def __repr__(self) -> str:
        rows, inputs = self.x.shape
        detail = f"{len(self.classes)} classes" if self.classes else self.y_unit
        target = f"{self.y_name} ({detail})" if detail else self.y_name
        plural = "" if inputs == 1 else "s"
        return (
            f"<{type(self).__name__} {self.name}: {rows} rows, {inputs} input{plural} -> {target}>"
        )

    def standardized(self, *, like: "Dataset | None" = None) -> "Dataset":
        """Give each input, and a numerical target, mean 0 and sd 1. Class labels stay as they are.

        Test rows must be put on the training rows' scale: `test.standardized(like=train)`,
        where `train` has not been standardised yet. A constant column is only centred.
        """
        like = self if like is None else like
        if (like.x_names, like.x_units) != (self.x_names, self.x_units):
            raise ValueError(
                "`like` must have the same inputs in the same units. "
                "Pass the training rows as they were before standardising."
            )
        # A plain Dataset: what a subclass knows about the original units no longer holds.
        return Dataset(
            name=self.name,
            x=Scale.of(like.x).standardised(self.x),
            y=self.y if self.classes else Scale.of(like.y).standardised(self.y),
            x_names=self.x_names,
            x_units=("sd",) * len(self.x_names),
            y_name=self.y_name,
            y_unit=self.y_unit if self.classes else "sd",
            classes=self.classes,
            credit=self.credit,
        )

    def split(
        self, *, test_fraction: float = 0.2, seed: int | np.random.Generator = 0
    ) -> tuple[Self, Self]:
        """Deal the rows at random into (train, test). Each keeps the original order."""
        rows = len(self.y)
        test_rows = round(test_fraction * rows) if 0 < test_fraction < 1 else 0
        if not 0 < test_rows < rows:
            raise ValueError(
                f"test_fraction={test_fraction} cannot split {rows} rows in two. Choose a "
                "fraction between 0 and 1, such as 0.2, that leaves each part at least one row."
            )
        held_out = np.random.default_rng(seed).permutation(rows) < test_rows
        return self._select(~held_out), self._select(held_out)

    def _select(self, chosen: np.ndarray) -> Self:
        return replace(self, x=self.x[chosen], y=self.y[chosen])
