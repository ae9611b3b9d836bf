"""The explorer of notebook 00: Adam finds the line through some points."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bnn_teach import adam, plots
from bnn_teach.explorers.frame import Explorer, Slider

_STEPS = 60
_START = (-1.5, -1.5)
_MEMORY = (0.9, 0.999)  # as in autograd's `adam`, which the notebook uses


def adam_descent() -> Explorer:
    """Sixty steps of Adam on a straight line's squared error, at any learning rate."""
    x = np.linspace(0, 2, 12)
    y = 0.5 + 1.2 * x + 0.3 * np.random.default_rng(0).standard_normal(len(x))
    design = np.column_stack([np.ones_like(x), x])
    best = np.linalg.lstsq(design, y, rcond=None)[0]

    def loss(weights: NDArray) -> NDArray:
        return np.mean((weights @ design.T - y) ** 2, axis=-1)

    def compute(learning_rate: float) -> NDArray:
        path, averages = [np.array(_START)], (0, 0)
        for step in range(1, _STEPS + 1):
            downhill = 2 / len(x) * (y - design @ path[-1]) @ design
            weights, averages = adam.adam_step(
                path[-1], downhill, averages, step, learning_rate, _MEMORY
            )
            path.append(weights)
        return np.array(path)

    def setup(axes: list[Axes]) -> None:
        surface, fit = axes
        grid = np.stack(np.meshgrid(*2 * [np.linspace(-2, 4, 80)]), axis=-1)
        levels = loss(best) + np.array([0.1, 0.5, 1.5, 4, 8, 16, 32])
        surface.contour(*grid.T.swapaxes(1, 2), loss(grid), levels, colors="#bbbbbb", linewidths=1)
        plots.points(surface, *best, color=plots.TRUTH, marker="*", markersize=17, label="best")
        surface.set(xlim=(-2, 4), ylim=(-2, 4), xlabel="intercept", ylabel="slope")
        surface.set_title("Contours of the loss")
        plots.points(fit, x, y, label="data")
        fit.set(xlim=(-0.1, 2.1), ylim=(-4, 4), xlabel="x", ylabel="y")
        fit.set_title(f"The line after {_STEPS} steps")

    def draw(axes: list[Axes], path: NDArray) -> str:
        surface, fit = axes
        colour = plots.APPROXIMATION
        surface.plot(*path.T, ".-", color=colour, linewidth=1.2, label="Adam")
        fit.plot(x, design @ path[-1], color=colour)
        return f"loss {loss(path[-1]):.3f}; the best possible is {loss(best):.3f}"

    controls = [Slider("learning_rate", "Learning rate", 0.003, 3, 0.03, log=True)]
    return Explorer(compute, draw, controls, setup=setup, panels=2)
