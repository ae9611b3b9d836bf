"""The frame without a kernel: what is computed, and what is painted."""

import base64
import io
from functools import partial

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from bnn_teach import plots
from bnn_teach.explorers import Explorer, Slider, Toggle
from bnn_teach.explorers.frame.stage import DRAFT, SHARP
from bnn_teach.plots.style import STYLE

SIZE = Slider("size", "Size", 0, 1, 0.5)


def pixels(explorer, scale=SHARP):
    return np.asarray(explorer._scene.picture(scale).convert("RGB"), dtype=int)


def plain(draw, controls=(SIZE,), **options):
    return Explorer(lambda size: size, draw, controls, **options)


def line(ax, size):
    ax.plot([0, 1], [0, size])


def every_mark(**options):
    grid = np.outer(*2 * [np.linspace(0, 1, 9)])

    def setup(axes):
        for ax in axes:
            ax.set(xlim=(-1, 9), ylim=(-1, 9), xlabel="x", title="fixed")
            ax.spines[:].set_visible(False)
        plots.points(axes[0], [2, 4], [2, 2], label="data")

    def draw(axes, size):
        axes[0].plot([0, 8], [0, 8 * size], label="line")
        plots.band(axes[0], [0, 8], [0, 0], [3, 8 * size], label=f"band {size}")
        axes[1].scatter([1, 5 * size], [2, 3])
        axes[1].set_title(f"size {size}")
        axes[2].contourf(grid**size)
        axes[3].imshow(grid**size, aspect="auto")
        axes[4].bar([2, 5], [8 * size, 1])
        axes[4].set_ylabel(f"at {size}")
        plots.arrow(axes[5], (0, 0), (8, 8 * size))
        axes[5].set_xticks([0, 8 * size], ["from", "to"])
        return f"σ = {size:.2f}"

    return plain(draw, setup=setup, panels=(2, 3), **options)


def test_a_blitted_frame_is_the_picture_that_matplotlib_would_draw():
    explorer = every_mark()
    pixels(explorer)
    blitted = pixels(explorer.set(size=0.9))
    figure = explorer._scene._stage().figure
    with mpl.rc_context(STYLE):
        figure.canvas.draw()
    assert np.array_equal(blitted, np.asarray(figure.canvas.buffer_rgba())[..., :3])


def test_a_picture_leaves_no_trace_in_the_next():
    explorer = every_mark()
    first, count = pixels(explorer, DRAFT), len(explorer._scene._stage().figure.axes[4].patches)
    assert not np.array_equal(pixels(explorer.set(size=0.1), DRAFT), first)
    assert np.array_equal(pixels(explorer.set(size=0.5), DRAFT), first)
    assert len(explorer._scene._stage().figure.axes[4].patches) == count


def test_the_background_is_painted_once(monkeypatch):
    def draw(ax, size):
        ax.plot([0, size], label="line")
        ax.set(title=f"{size}", ylim=(0, 1))
        return f"{size}"

    explorer = plain(draw)
    monkeypatch.setattr(Figure, "draw", lambda *_: pytest.fail("the whole figure was redrawn"))
    before = pixels(explorer, DRAFT)
    assert not np.array_equal(pixels(explorer.set(size=1), DRAFT), before)


def test_draft_text_stands_where_matplotlib_puts_it():
    def draw(ax, size):
        ax.axis("off")
        return "ELBO −12.34, σ = 0.5; gap (nats)"

    explorer = plain(draw)
    draft, exact = (pixels(explorer, scale).min(axis=-1) < 128 for scale in (DRAFT, SHARP))
    for axis in (0, 1):
        inked, wanted = (np.flatnonzero(ink.any(axis=axis))[[0, -1]] for ink in (draft, exact))
        assert inked == pytest.approx(wanted / SHARP, abs=3)


def test_a_long_readout_and_a_long_legend_stay_inside_the_picture():
    def draw(ax, size):
        for index in range(10):
            ax.plot([0, index], label=f"a long label, number {index}")
        return "many words " * 12

    ink = pixels(plain(draw)).min(axis=-1) < 250
    assert not ink[:, [0, -1]].any()


def test_axes_stay_where_the_first_frame_put_them():
    limits = plain(line).figure.axes[0].get_ylim()
    assert plain(line).set(size=1).figure.axes[0].get_ylim() == limits


def test_setup_may_follow_a_control():
    def setup(ax, wide):
        ax.set_xlim(0, 10 if wide else 1)

    explorer = plain(line, [SIZE, Toggle("wide", "Wide")], setup=setup)
    assert explorer.set(wide=True).figure.axes[0].get_xlim() == (0, 10)


def test_panels_come_as_a_flat_list_in_alphabetical_order():
    def draw(axes, size):
        for ax, name in zip(axes, "ABC", strict=True):
            ax.set_xlabel(name)

    places = {ax.get_xlabel(): ax.get_position() for ax in plain(draw, panels="BA;CA").figure.axes}
    assert places["A"].x0 > places["B"].x1
    assert places["B"].y0 > places["C"].y1


def test_the_figure_is_the_readers_own_and_the_style_does_not_leak():
    before = dict(mpl.rcParams.copy())
    explorer = plain(line)
    figure = explorer.figure
    explorer.set(size=1)
    assert figure.axes[0].lines[0].get_ydata()[1] == 0.5
    assert (explorer.values, explorer.result) == ({"size": 1}, 1)
    assert dict(mpl.rcParams.copy()) == before


def test_training_is_finished_from_python_and_only_drawn_results_are_made():
    made, runs = [], []

    def result(step):
        made.append(step)
        return step

    def train(size):
        runs.append(size)
        for step in range(100):
            yield None
            yield partial(result, step)

    explorer = Explorer(train, lambda ax, step, bold: None, [SIZE, Toggle("bold", "Bold")])
    assert explorer.result == 99
    assert made == [0, 99]
    explorer.set(bold=True)
    assert runs == [0.5], "a control that only draw uses must not restart training"
    assert explorer.set(size=1).result == 99
    assert runs == [0.5, 1]


def test_a_failed_run_never_passes_for_a_finished_one():
    def train(size):
        yield size
        raise ArithmeticError("diverged")

    explorer = Explorer(train, line, [SIZE])
    for _ in range(2):
        with pytest.raises(ArithmeticError):
            explorer.set()


def test_one_output_holds_the_widget_and_a_still():
    data, metadata = plain(line)._repr_mimebundle_()
    still = Image.open(io.BytesIO(base64.b64decode(data["image/png"])))
    assert still.width == 2 * metadata["image/png"]["width"]
    assert data["text/plain"] == "Explorer(Size: 0.5)"
    assert "model_id" in data["application/vnd.jupyter.widget-view+json"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Explorer(lambda sise: 0, line, [SIZE]), "compute takes 'sise'"),
        (lambda: Explorer(lambda: 0, lambda ax, result: 0, [SIZE]), "no function uses"),
        (lambda: plain(line, [SIZE, SIZE]), "same name"),
        (lambda: plain(line, panels=0), "at least one panel"),
        (lambda: plain(line).set(sise=1), "no control 'sise'"),
        (lambda: plain(line).set(size=2), "from 0 to 1"),
        (lambda: plain(lambda ax, size: ax.twinx()), "in setup"),
        (lambda: Explorer(lambda: (yield), line, []), "without yielding"),
    ],
)
def test_a_mistake_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
