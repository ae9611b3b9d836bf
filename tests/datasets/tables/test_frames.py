"""A DataFrame is used as it is, by its dtypes."""

import numpy as np
import pandas as pd
import pytest

from bnn_teach.datasets import read_table
from bnn_teach.datasets.tables import frames


def test_a_true_number_is_not_read_by_the_decimal_mark_of_some_text():
    frame = pd.DataFrame({"a": [1.234, 2.345], "b": ["1,5", "2,5"], "y": [2, 3]})
    assert read_table(frame, target="y").x.tolist() == [[1.234, 1.5], [2.345, 2.5]]


def test_a_frames_categories_and_gaps_are_kept():
    frame = pd.DataFrame({"site": pd.Categorical([10, 2, 2]), 5: pd.array([1, None, 3], "Int64")})
    data = read_table(frame.assign(y=[True, False, True]), target="y")
    assert data.x_names == ("site=2", "site=10", "5") and data.classes == ("False", "True")
    assert data.x.tolist() == [[0, 1, 1], [1, 0, 2], [1, 0, 3]]


def test_numbers_and_dates_are_never_made_into_text(monkeypatch):
    monkeypatch.delattr(frames, "text_of")
    values = np.random.default_rng(0).normal(size=(30, 3))
    frame = pd.DataFrame(values, columns=["a", "b", "y"]).assign(
        small=values[:, 0].astype(np.float32),
        count=pd.array([None, *range(29)], "UInt8"),
        customerId=range(500, 530),
        day=pd.date_range("2024-03-01", periods=30, tz="UTC"),
        wait=pd.to_timedelta(range(30), unit="h"),
    )
    data = read_table(frame, target="y", decimal=",")
    assert data.x_names == ("a", "b", "small", "count")
    assert np.array_equal(data.x[:, :3], frame[["a", "b", "small"]]) and data.x[0, 3] == 14
    assert np.array_equal(data.y, values[:, 2]) and np.array_equal(data.read_new(frame).x, data.x)
    assert sum("holds dates" in note for note in data.notes) == 2


def test_every_row_is_data_but_a_total():
    kinds, x = ["#1", "kind", None, "#1", "kind", "Yhteensä"], [None, 2, None, 4, 3, 9]
    frame = pd.DataFrame({"kind": kinds, "x": x, "y": [None, 2, None, 4, 1.5, 7.5]})
    data = read_table(frame, target="y")
    assert data.y.tolist() == [2, 4, 1.5] and data.notes[0] == "Skipped totals (line 5)."
    assert data.read_new(frame).lines.tolist() == [0, 1, 2, 3, 4]


def test_numbers_as_labels_agree_with_a_file_and_outlast_a_change_to_the_frame(save):
    frame = pd.DataFrame({"dose": [1.125, 2.0, 2.0], "y": [2.5, 3, 4]})
    data = read_table(frame, target="y", categorical="dose")
    frame.loc[0, "y"] = 99
    assert data.x_names == ("dose=2", "dose=1.125")
    assert data.read_new(save("dose\n1.125\n2\n")).x.tolist() == [[0, 1], [1, 0]]
    assert data.column("y").tolist() == ["2.5", "3", "4"] and data.y[0] == 2.5


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1, np.inf, 3], "line 1, column 'x': 'inf' is not finite"),
        ([1, 2.5, "lots"], "line 2, column 'x': 'lots' is not a number"),
        ([], "is empty"),
    ],
)
def test_a_frame_that_cannot_be_used_says_why(x, message):
    with pytest.raises(ValueError, match=message):
        read_table(pd.DataFrame({"x": x, "y": range(len(x))}), target="y")
