"""Small tables of our own, each with the quirks of some well-known public ones."""

import datetime

import numpy as np
import pandas as pd
import pytest

from bnn_teach.datasets import read_table
from bnn_teach.datasets.tables import sheet


def table(rows=40, **columns):
    data = {name: [make(i) for i in range(rows)] for name, make in columns.items()}
    data |= {"x": [i * 7 % 11 for i in range(rows)], "y": [i * 3 % 13 for i in range(rows)]}
    return pd.DataFrame(data).to_csv(index=False)


def test_tickets_that_are_mostly_numbers_are_left_out(read):
    data = read(table(ticket=lambda i: f"B/{i} 40{i}" if i % 4 == 0 else 7000 + i))
    assert data.x_names == ("x",)
    assert "Left out 'ticket': it mixes numbers with 10 different texts" in data.notes[0]


def test_one_slip_among_many_numbers_is_not_advised_to_become_categories(read):
    with pytest.raises(ValueError, match=r"line 7.*drop=\['ticket'\]"):
        read(table(80, ticket=lambda i: "7OO" if i == 5 else 7000 + i))


@pytest.mark.parametrize(
    "name", ["PassengerId", "Student ID", "patient_id", "No.", "ID code", "Sample Number", "userid"]
)
@pytest.mark.parametrize("number", [lambda i: i + 1, lambda i: i + 1.0])
def test_row_numbers_are_left_out(read, name, number):
    assert read(table(**{name: number})).notes == (
        f"Left out {name!r}: it only identifies the rows.",
    )


@pytest.mark.parametrize("name", ["customerNo", "order_no", "InvoiceNumber", "Kundennr", "CaseNum"])
def test_numbered_rows_may_start_anywhere_and_be_sorted_by_something_else(read, name):
    assert read(table(**{name: lambda i: 1001 + i * 7 % 40})).x_names == ("x",)
    assert f"drop=[{name!r}]" in read(table(**{name: lambda i: 1001 + i * i})).notes[0]


@pytest.mark.parametrize("name", ["paid", "Acid", "Flight number"])
def test_a_quantity_with_a_like_name_stays(read, name):
    assert read(table(**{name: lambda i: i * i})).x_names == (name, "x")


def test_a_doubtful_column_stays_but_not_in_silence(read):
    data = read(table(**{"Site ID": lambda i: i % 3}))
    assert data.x_names == ("Site ID", "x") and "drop=['Site ID']" in data.notes[0]


def test_a_column_that_is_left_out_costs_no_rows(read):
    comments = table(comments=lambda i: ["late", "wet"][i % 2] if i < 6 else "")
    assert read(comments, missing="drop").x.shape == (40, 1)
    text = "a,b,y\n1,7,1\n2,7,2\n3,,3\n,8,4\n5,7,5\n"  # b varies only where a is missing
    assert read(text, missing="drop").y.tolist() == [1, 2, 3, 5]


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["US$16,185.00", "US$ 3.50"], [16185, 3.5], "US$"),
        ([" $ -   ", "$(1,000.25)", "($2.50)", "$ 4.00"], [0, -1000.25, -2.5, 4], "$"),
        (["- €", "(3,5) €", "2,25 €"], [0, -3.5, 2.25], "€"),
        (["CHF 1'200.50", "CHF 3"], [1200.5, 3], "CHF"),
    ],
)
def test_money_is_a_number(read, cells, values, unit):
    data = read("x;y\n" + "".join(f"{cell};{i + 2}\n" for i, cell in enumerate(cells)))
    assert (data.x[:, 0].tolist(), data.x_units) == (values, (unit,))


@pytest.mark.parametrize(
    ("foot", "rows"),
    [
        ("Total,9,12\nMax,4,5\n", 3),
        ("Min,2,3\nMax,4,5\nMean,3,4\nStd. dev,1,1\n", 3),
        ("Max,3,9\n", 4),  # a person
        ("Max,3,9\nTotal,12,21\n", 4),
    ],
)
def test_rows_of_statistics_are_not_data(read, foot, rows):
    data = read("name,x,y\nAda,2,3\nBo,3,4\nCy,4,5\n" + foot)
    assert len(data.y) == rows
    assert any("totals" in note for note in data.notes) == (foot != "Max,3,9\n")


def test_remarks_spread_over_cells_under_the_table_are_not_data(read):
    assert len(read("name,a,b,y\nAda,2,1,3\nBo,3,2,4\n,asked,,twice\n,,by post,\n").y) == 2


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%b %d %Y", "%H:%M"])
def test_dates_are_known(read, form):
    start, step = datetime.datetime(2024, 3, 1), datetime.timedelta(days=3, minutes=7)
    assert (
        "holds dates" in read(table(when=lambda i: (start + i % 9 * step).strftime(form))).notes[0]
    )


@pytest.mark.parametrize(
    "words",
    [("1-5", "6-9"), ("May", "June"), ("98-98.9F", "99-99.9F"), ("18 to 25 years", "older")],
)
def test_ranges_and_months_are_categories(read, words):
    assert len(read(table(group=lambda i: words[i % 2])).x_names) == 3


def test_work_grows_in_step_with_the_columns(read, monkeypatch):
    calls, fold = [], sheet.fold
    monkeypatch.setattr(sheet, "fold", lambda name: calls.append(name) or fold(name))
    counts = []
    for width in (100, 400):
        read(table(5, **{f"gene {k}": lambda i: i * i for k in range(width)}))
        counts.append(len(calls) - sum(counts))
    assert counts[1] < 4.5 * counts[0]


def test_a_header_longer_than_one_cell_may_be_is_read_whole(read):
    data = read(table(4, **{f"{k} {'question ' * 50}?": lambda i: i * i for k in range(400)}))
    assert data.x.shape == (4, 401)
    with pytest.raises(ValueError, match="limit of 131,072 characters"):
        read("x" * 140_000 + ",y\n1,2\n3,4\n")


@pytest.mark.parametrize(
    ("source", "message"), [(np.ones((2, 2)), "not a ndarray"), ("https://x.invalid/a", "Download")]
)
def test_what_is_no_table_is_refused(source, message):
    with pytest.raises(ValueError, match=message):
        read_table(source, target="y")
