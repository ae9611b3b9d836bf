import pytest
from hypothesis import given, settings, strategies as st

from bnn_teach.datasets.tables.numbers import parse


def column(*cells):
    return "x;y\n" + "".join(f"{cell};{i + 2}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["1,234.5", "1,500"], [1234.5, 1500], ""),
        (["1.234,5", "1.500"], [1234.5, 1500], ""),
        (["0,125", "1,500"], [0.125, 1.5], ""),
        (["1\u202f234,5", "1'000"], [1234.5, 1000], ""),
        (["12,34,567", "+.5"], [1234567, 0.5], ""),
        (["1,5E-03", "2e3"], [0.0015, 2000], ""),
        (["−2.5", "(4.0)", "3-", "５．５"], [-2.5, -4, -3, 5.5], ""),
        (["12%", "0", "7.5 %"], [12, 0, 7.5], "%"),
        (["-$3.50", "$1,200"], [-3.5, 1200], "$"),
        (["5 kg", "6,5 kg"], [5, 6.5], "kg"),
    ],
)
def test_numbers_as_people_write_them(read, cells, values, unit):
    data = read(column(*cells))
    assert (data.x[:, 0].tolist(), data.x_units) == (values, (unit,))


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1O", "is not a number"),
        ("<0.1", "is not a number"),
        ("inf", "is not a number"),
        ("10²", "is not a number"),
        ("3-4", "is not a number"),
        ("1 2", "is not a number"),
        ("1e999", "is too large"),
        ("2,5", "does not fit the decimal mark '.'"),
        ("50%", "differs from the other cells"),
    ],
)
def test_one_odd_cell_is_named_and_does_not_turn_the_column_to_text(read, cell, message):
    with pytest.raises(ValueError, match=f"line 3, column 'x': '{cell}' {message}"):
        read(column("0.5", cell, "1.5"))


def test_an_open_decimal_mark_is_asked_for(read):
    text = column("1,500", "2,250")
    with pytest.raises(ValueError, match="line 2, column 'x': '1,500' could be 1500 or 1.5"):
        read(text)
    assert read(text, decimal=".").x[0, 0] == 1500
    assert read(text, decimal=",").x[0, 0] == 1.5


def test_the_rest_of_the_file_settles_the_decimal_mark(read):
    assert read("x;y\n1.500;0,5\n2.250;3\n").x[0, 0] == 1500
    assert read("x,y\n1.500,2\n2.250,3\n").x[0, 0] == 1.5


@settings(derandomize=True, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_any_float_survives_both_decimal_marks(value):
    assert parse(repr(value)).point == value
    assert parse(repr(value).replace(".", ",")).comma == value


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("019.,-+eE '%($", max_size=9))
def test_parse_agrees_with_float_wherever_float_has_an_answer(cell):
    number = parse(cell.strip())
    try:
        expected = float(cell)
    except ValueError:
        return
    assert number.point == expected
