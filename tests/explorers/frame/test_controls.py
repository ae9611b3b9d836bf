import numpy as np
import pytest

from bnn_teach.explorers import Choice, Resample, Slider, Toggle


@pytest.mark.parametrize(
    "slider",
    [
        Slider("a", "A", -1.234, 5.678, 0.111),
        Slider("a", "A", 0, 1, 0.33, step=0.1),
        Slider("a", "A", 0.003, 3, 0.0314, log=True),
        Slider("a", "A", 1e-12, 1e6, 1, log=True),
        Slider("a", "A", 1, 133, 7, integer=True),
        Slider("a", "A", 1, 10_000, 13, integer=True, log=True),
    ],
    ids=repr,
)
def test_stops_rise_from_end_to_end_through_the_starting_value(slider):
    stops = slider.stops
    assert (stops[0], stops[-1]) == (slider.low, slider.high)
    assert slider.value in stops
    assert np.all(np.diff(stops) > 0)
    assert {type(stop) for stop in stops} == {int if slider.integer else float}
    assert len({slider.text(stop) for stop in stops}) == len(stops)
    assert max(len(slider.text(stop)) for stop in stops) <= 7


def test_a_log_slider_gives_each_decade_the_same_room():
    stops = Slider("a", "A", 0.01, 100, 1, log=True).stops
    assert np.ptp(np.diff([stops.index(10.0**power) for power in range(-2, 3)])) == 0


def test_a_short_integer_slider_offers_every_number():
    assert Slider("a", "A", 0, 9, 3, integer=True).stops == tuple(range(10))


def test_a_choice_may_label_its_values():
    choice = Choice("way", "Way", {"Local": "lrt", "None at all": None}, "lrt")
    assert (choice.stops, choice.text(None)) == (("lrt", None), "None at all")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Slider("a", "A", 1, 1, 1), "low < high"),
        (lambda: Slider("a", "A", 0, 1, 0.5, log=True), "above 0"),
        (lambda: Slider("a", "A", 0, 1, 2), "from 0 to 1"),
        (lambda: Slider("a", "A", 0, 1, float("nan")), "from 0 to 1"),
        (lambda: Slider("a", "A", 0, 9, 0.5, integer=True), "whole number"),
        (lambda: Slider("a", "A", 0, 1, 0, step=1e-9), "at most"),
        (lambda: Slider("a", "A", 1, 9, 1, log=True, step=1), "no step"),
        (lambda: Choice("a", "A", "xy"), "list of at least two"),
        (lambda: Choice("a", "A", ["x", "y"], "z"), "one of"),
        (lambda: Toggle("a", "A").check("yes"), "True or False"),
        (lambda: Resample().check(-1), "0 or more"),
    ],
)
def test_nonsense_is_refused_with_the_reason(make, message):
    with pytest.raises(ValueError, match=message):
        make()
