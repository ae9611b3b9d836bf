"""The explorers of lectures 06, 11 and 12 on a table of the reader's own."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.lines import Line2D
from matplotlib.text import Text
from pytest import approx

import bnn_teach as bt
from bnn_teach.explorers import approximations, networks
from bnn_teach.explorers.concrete import study_of
from bnn_teach.explorers.frame.stage import DRAFT, WIDTH

ONE_INPUT = ["network_prior", "motorcycle_fit", "across_the_gap"]
ALL = [*ONE_INPUT, "concrete_slices", "concrete_splits"]
SHIPPED = r"\b(time|ms|acceleration|g|strength|MPa|mix|mixes|cement|days)\b"

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(networks, "STEPS", 200)

    def shortened(fit):
        brief = {"warmup": 5, "draws": 10, "leapfrog_steps": 2}
        less = brief if fit is bt.fit_hmc else {"steps": 10}
        return lambda *a, **k: fit.states(*a, **k | less)

    monkeypatch.setattr(approximations, "states_of", shortened)


def read(columns, **options):
    target = list(columns)[-1]
    return bt.datasets.read_table(pd.DataFrame(columns), target=target, quiet=True, **options)


def curve(rows=30, x=(0, 1), y=(0, 1), names=("load (kN)", "sag (mm)")):
    """The same points, but for an offset and a scale on each axis."""
    rng = np.random.default_rng(0)
    u = np.linspace(1, 2, rows)
    v = np.sin(5 * u) + 0.2 * rng.standard_normal(rows)
    return read(dict(zip(names, [x[0] + x[1] * u, y[0] + y[1] * v], strict=True)))


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    site, area = (
        rng.choice(["north", "south", "east"], 90, p=[0.2, 0.5, 0.3]),
        rng.uniform(1, 9, 90),
    )
    price = 3e4 * area + 1e5 * (site == "east") + 5e3 * rng.standard_normal(90)
    agents = [f"agent {i % 9}" for i in range(90)]
    return read(
        {"site": site, "area (ha)": area, "agent": agents, "price ($)": price}, drop="agent"
    )


def words(explorer):
    texts = [text.get_text() for text in explorer.figure.findobj(Text)]
    return " ".join(
        [*texts, *(control.label for control in explorer._scene.controls.values()), repr(explorer)]
    )


def placed(explorer):
    """Where each line and marker of the first panel lies, as a share of the panel."""
    ax = explorer.figure.axes[0]
    lines = [line for line in ax.get_children() if isinstance(line, Line2D)]
    return np.concatenate([ax.transLimits.transform(line.get_xydata()) for line in lines])


@pytest.mark.long
@pytest.mark.parametrize("name", ALL)
def test_the_units_change_the_labels_and_nothing_else(name):
    make = getattr(bt.explorers, name)
    plain, moved = make(data=curve()), make(data=curve(x=(1.7e9, 1e4), y=(-3e-9, 1e-12)))
    assert placed(moved) == approx(placed(plain), abs=2e-3)
    assert placed(plain).min() > -1e-9 and placed(plain).max() < 1 + 1e-9
    said = words(plain)
    assert "sag (mm)" in said and ("load (kN)" in said or name == "concrete_splits")
    assert not re.search(SHIPPED, said)


@pytest.mark.parametrize("name", ALL)
def test_long_names_and_dollar_signs_stay_text_and_fit(name):
    names = [
        f"{start} $_^ and $\\oops, as the logger wrote it down at length ($)" for start in "xy"
    ]
    scene = getattr(bt.explorers, name)(data=curve(10, (5e8, 1e6), (2e6, 3e5), names))._scene
    scene.picture(DRAFT)
    stage = scene._stage()
    for axis in (axis for ax in stage.figure.axes[:2] for axis in (ax.xaxis, ax.yaxis)):
        box = axis.label.get_window_extent(stage._renderers[DRAFT])
        assert box.x0 >= 0 and box.x1 <= WIDTH and box.y0 >= 0 and box.y1 <= scene.layout.height
    assert re.fullmatch(r".*\\\$_.*….* \(\\\$\)", stage.figure.axes[0].get_xlabel())
    assert stage._readout.get_fontsize() >= 10


def test_the_read_out_is_in_the_tables_units():
    data = curve(y=(0, 1e4))
    explorer = bt.explorers.motorcycle_fit(data=data)
    train, test = data.split()
    assert np.array_equal(explorer.values["points"], np.column_stack([train.x, train.y]))
    shown = re.search(r"RMSE ([\d,]+) mm.* noise sd ([\d,]+) mm", words(explorer)).groups()
    rmse = bt.metrics.rmse(explorer.result.fit.predict(test.x, samples=500), test.y)
    expected = [rmse, 0.45 * train.y.std()]
    assert [float(number.replace(",", "")) for number in shown] == approx(expected, rel=0.01)


def test_the_gap_hides_the_middle_rows_and_never_all():
    skewed = read({"dose": np.repeat(10.0 ** np.arange(6), 3), "effect": np.arange(18) % 7})
    for data in (curve(), skewed):
        source = approximations.cut_from(data)
        assert source.rows(0)[2].all()
        x, _, kept = source.rows(source.width.high)
        assert x[kept].min() < x[~kept].min() <= x[~kept].max() < x[kept].max()


def test_the_gaps_handle_lies_at_the_end_of_its_ruler():
    explorer = bt.explorers.across_the_gap(data=curve(x=(500, 40)))
    picture, _, ruler = explorer._scene._stage().figure.axes
    end = next(line for line in picture.lines if line.get_marker() == "|").get_xydata()[1]
    handle = ruler.transData.transform((explorer.values["gap"], 0))
    assert handle[0] == approx(picture.transData.transform(end)[0])


def test_a_column_of_text_is_one_feature_with_a_prediction_for_each_category(houses):
    explorer = bt.explorers.concrete_slices(data=houses)
    ax = explorer.figure.axes[0]
    assert list(explorer._scene.controls["feature"].options) == ["site", "area"]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["south", "east", "north"]
    south, east, north = ax.lines[-1].get_ydata()
    assert [east - south, north - south] == approx([1e5, 0], abs=2e4)


def test_the_splits_keep_groups_together_and_name_what_they_hold_out(houses):
    study = study_of(houses, ["agent"])
    _, groups, beyond = study.splits
    assert groups == "whole groups" and "whole groups" not in study_of(houses, []).splits
    agent = dict(zip(houses.y, houses.column("agent"), strict=True))
    for seed in range(3):
        held = study.held_out("groups", seed)
        assert held.any() and not {*map(agent.get, study.y[held])} & {
            *map(agent.get, study.y[~held])
        }
    edge, area = float(re.fullmatch(r"area above (.*) ha", beyond)[1]), study.x[:, -1]
    assert np.array_equal(study.held_out(beyond, 0), area > edge + 1e-9)


def test_a_shipped_set_is_a_table_too():
    data = bt.datasets.load("concrete")
    ours, lectures = study_of(data, data.x_names[:7]), study_of(None, ())
    assert np.array_equal(ours.x, lectures.x)
    assert np.array_equal(ours.held_out("groups", 0), lectures.held_out("mixes", 0))


@pytest.mark.parametrize("name", ALL)
def test_what_cannot_be_shown_is_refused_with_what_to_do(name, houses):
    make, good = getattr(bt.explorers, name), curve()
    refusals = [
        ("houses.csv", "read_table"),
        (pd.DataFrame({"x": [1.0]}), "not a DataFrame"),
        (bt.datasets.load("orings"), "2 classes"),
        (curve(9), "at least 10 rows"),
        (replace(good, y=0 * good.y), "'sag' is the same in every row"),
        (replace(good, y=np.nan * good.y), "has gaps"),
        (replace(good, x=np.tile(good.x, 101)), r"has 101: .*drop="),
    ]
    if name in ONE_INPUT:
        refusals.append((houses, "one input of numbers.*concrete_slices"))
    for data, message in refusals:
        with pytest.raises(ValueError, match=message):
            make(data=data)


@pytest.mark.parametrize("rows", [5001, 123_456, 3_000_000])
def test_the_advice_for_too_many_rows_works(rows):
    x = np.random.default_rng(0).random((rows, 1))
    table = replace(bt.datasets.load("mcycle"), x=x, y=x[:, 0])
    with pytest.raises(ValueError, match="at most 500 rows") as refusal:
        bt.explorers.motorcycle_fit(data=table)
    part = eval(re.search(r"data=(.*)\.$", str(refusal.value))[1], {"table": table})
    assert 350 < len(part.y) <= 500


def test_a_grouping_that_cannot_be_used_is_refused(houses):
    for data, group_by, message in [
        (None, ["cement"], "Pass that as data="),
        (houses, ["owner"], "owner"),
        (bt.datasets.load("quakes"), ["owner"], "the inputs are"),
        (read({"lab": list("ab") * 6, "y": np.arange(12) % 5.5}), "lab", "only 2 groups"),
    ]:
        with pytest.raises(ValueError, match=message):
            bt.explorers.concrete_splits(data=data, group_by=group_by)
