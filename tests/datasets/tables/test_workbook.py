"""A workbook is read as it shows on screen, or the difference is named."""

import datetime
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from openpyxl.styles import PatternFill

from bnn_teach.datasets import read_table
from bnn_teach.datasets.tables import workbook


@pytest.fixture
def book(tmp_path):
    """Save rows, after `change(sheet)`, and with the replacements `xml` in the saved sheet."""

    def book(rows, change=None, xml=(), **formats):
        made, path = Workbook(), tmp_path / "é.xlsx"
        for row in rows:
            made.active.append(row)
        for letter, code in formats.items():
            for cell in made.active[letter]:
                cell.number_format = code
        if change:
            change(made.active)
        made.save(path)
        with zipfile.ZipFile(path) as old:
            parts = {name: old.read(name).replace(b"<v />", b"<v></v>") for name in old.namelist()}
        for before, after in xml:
            assert before in parts["xl/worksheets/sheet1.xml"]
            parts = {name: part.replace(before, after) for name, part in parts.items()}
        with zipfile.ZipFile(path, "w") as new:
            for name, part in parts.items():
                new.writestr(name, part)
        return path

    return book


def rows(*xs):
    return [["x", "z", "y"], *([x, i * i, i + 1.5] for i, x in enumerate(xs))]


def test_a_workbook_and_a_frame_read_like_their_csv(book, read):
    header = ["mass (g)", "kind", "when", "y"]
    body = [[1.234, "a", 2], [None, "b", 3.5], [2.345, "a", 5]]
    body = [[m, k, datetime.datetime(2024, 5, i + 1), y] for i, (m, k, y) in enumerate(body)]

    def add_trials(first):
        page = first.parent.create_sheet("Trials")
        for row in [["Spring trials"], [], header, *body, ["Total", None, None, "=SUM(E4:E6)"]]:
            page.append([None, *row])
        page.merge_cells("B1:E2")

    frame = pd.DataFrame(body, columns=header, index=[7, 3, 5])
    expected = read(frame.to_csv(index=False))
    for source, lines in [(book([["Read me first"]], add_trials), [4, 5, 6]), (frame, [0, 1, 2])]:
        data = read_table(source, target="y", decimal=",")
        assert (data.x_names, data.lines.tolist()) == (expected.x_names, lines)
        assert np.array_equal(data.x, expected.x) and np.array_equal(data.y, expected.y)
        assert np.array_equal(expected.read_new(source).x, expected.x)


@pytest.mark.parametrize("code", ["0%", "0.0%;[Red]-0.0%", "0.00\\ %"])
def test_a_percentage_means_the_same_in_a_workbook_and_in_its_csv(book, save, code):
    data = read_table(book(rows(0.12, 0.07, -1.5), A=code), target="y")
    assert (data.x[:, 0].tolist(), data.x_units[0]) == ([12, 7, -150], "%")
    assert data.notes == ("Read 'x' in %: 12% is 12, not 0.12.",)
    assert np.array_equal(data.read_new(save("x,z\n12%,0\n7%,1\n-150%,4\n")).x, data.x)


def test_plain_numbers_beside_percentages_are_named_or_refused(book, read, save):
    path = book(rows(0.12, 0.07, 0.5), A="0%")
    percent, fractions = read_table(path, target="y"), pd.read_excel(path)
    for first, new in [(percent, fractions), (read_table(fractions, target="y"), path)]:
        with pytest.raises(
            ValueError, match="'x' .* except in DataFrame. Is 0.12 there 12% or 0.12%"
        ):
            first.read_new(new)
    assert percent.read_new(save("x,z\n12,1\n")).x.tolist() == [[12, 1]]
    assert percent.read_new(save("x (%),z\n0.5,1\n")).x.tolist() == [[0.5, 1]]
    assert read("x (%),y\n0.5,2\n3,4\n").read_new(save("x\n0.5\n", "new.csv")).notes == ()


def test_one_cell_in_another_format_keeps_its_columns_scale(book):
    path = book(rows(0.12, 0.07, 0.5), lambda s: setattr(s["A3"], "number_format", "0.00"), A="0%")
    data = read_table(path, target="y")
    assert data.x[:, 0].tolist() == [12, 7, 50]


@pytest.mark.parametrize("code", ['0.00" %"', "0.00\\%", "0", "#,##0,", "[$€-407] #,##0.00"])
def test_any_other_format_leaves_the_number_as_it_is_stored(book, code):
    assert read_table(book(rows(1234.25, -2, 0), A=code), target="y").x[:, 0].tolist() == [
        1234.25,
        -2,
        0,
    ]


@pytest.mark.parametrize(
    "value",
    [
        lambda i: datetime.date(2024, 5, i + 1),
        lambda i: datetime.time(i, 30),
        lambda i: datetime.timedelta(hours=30 * i),
    ],
)
def test_dates_times_and_durations_are_named_as_such(book, value):
    data = read_table(book(rows(*map(value, [0, 1, 1, 2]))), target="y")
    assert data.x_names == ("z",) and "'x': it holds dates or times" in data.notes[0]


def test_hidden_rows_and_columns_are_read_and_named(book):
    def hide(sheet):
        sheet.row_dimensions[3].hidden = sheet.row_dimensions[9].hidden = True
        sheet.column_dimensions.group("A", "B", hidden=True)

    path = book(rows(5, 3, 9), hide)
    data = read_table(path, target="y")
    assert data.x.tolist() == [[5, 0], [3, 1], [9, 4]]
    assert "hidden or filtered out too (line 3)" in data.notes[0]
    assert data.notes[1:] == ("Read 'x', though it is hidden.", "Read 'z', though it is hidden.")
    assert set(data.notes) < set(data.read_new(path).notes)


def test_a_merged_cell_counts_in_each_of_its_rows(book):
    def merge(sheet):
        sheet.merge_cells("A2:A4")
        sheet.merge_cells("A6:B6")

    data = read_table(book(rows(7, None, None, 1, 2), merge), target="y")
    assert data.x[:, 0].tolist() == [7, 7, 7, 1, 2]


@pytest.mark.parametrize("xml", [(), [(b"<v></v>", b"<v>0</v>")]], ids=["openpyxl", "XlsxWriter"])
def test_formulas_with_no_saved_value_are_named(book, xml):
    advice = "saved without .* open the workbook in Excel"
    path = book(rows("=B2", "=B3", "=B4"), xml=xml)
    with pytest.raises(ValueError, match=f"'x' cannot be the target: it holds formulas .*{advice}"):
        read_table(path, target="x")
    assert "Left out 'x': it holds formulas" in read_table(path, target="y").notes[0]
    for xs in [(1, "=B3", 3), (1, "=B3", "=B4"), ("a", "=B3", "c")]:
        with pytest.raises(ValueError, match=f"line 3, column 'x'.*{advice}"):
            read_table(book(rows(*xs), xml=xml), target="y")
    sums = book([*rows(1, 2, 5), ["=SUM(A2:A4)", None, "=SUM(C2:C4)"]], xml=xml)
    assert read_table(sums, target="y").notes == ("Skipped totals (line 5).",)


def test_a_formula_gives_its_saved_value_even_if_that_is_empty_text(book):
    xml = [(b"B3</f><v></v>", b"B3</f><v>8</v>"), (b'<c r="A4"', b'<c r="A4" t="str"')]
    data = read_table(book(rows(2, "=8*B3", '=""'), xml=xml), target="y")
    assert data.x[:, 0].tolist() == [2, 8, 5] and "gaps in 'x'" in data.notes[0]


def test_far_cells_that_are_only_coloured_take_no_memory(book):
    def colour(sheet):
        for line in range(1, 201):
            sheet.cell(line, 16_384).fill = PatternFill("solid", fgColor="FFFF00")

    path = book(rows(*range(0, 400, 2)), colour)
    tracemalloc.start()
    try:
        assert read_table(path, target="y").x.shape == (200, 2)
        assert tracemalloc.get_traced_memory()[1] < 200 * 16_384  # a byte for each cell
    finally:
        tracemalloc.stop()


def test_a_workbook_that_cannot_be_read_says_why(book):
    with pytest.raises(ValueError, match="no sheet 'Shet', only .*'Sheet'"):
        read_table(book(rows(1, 2)), target="y", sheet="Shet")
    with pytest.raises(ValueError, match="is empty"):
        read_table(book([]), target="y")
    path = book(rows(1, 2), lambda sheet: sheet.cell(1000, 16_384, "stray"))
    with pytest.raises(ValueError, match="limit of 5,000,000 cells.* row 1,000 and column 16,384"):
        read_table(path, target="y")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match="é.xlsx is a damaged workbook"):
        read_table(path, target="y")


def test_an_escaped_line_end_makes_no_second_category(book):
    assert read_table(book(rows("a", "b", "a_x000D_", "b")), target="y").x.shape == (4, 3)


def test_a_stray_cell_matters_only_on_the_sheet_that_is_wanted(book):
    path = book(rows(1, 2, 5), lambda sheet: sheet.parent.create_sheet().cell(1000, 16_384, "y"))
    assert read_table(path, target="y").x.shape == (3, 2)
    with pytest.raises(ValueError, match="limit of 5,000,000 cells"):
        read_table(path, target="w")


def test_a_sheet_over_the_limit_is_refused_before_it_is_parsed(book, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_CELLS", 5999)
    monkeypatch.delattr(workbook, "iterparse")
    with pytest.raises(ValueError, match="limit .* row 2,000 and column 3"):
        read_table(book(rows(*range(1999))), target="y")


def test_strict_open_xml_is_named(book):
    path = book(rows(1, 2))
    with zipfile.ZipFile(path) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    usual = b"schemas.openxmlformats.org/officeDocument/2006"
    with zipfile.ZipFile(path, "w") as new:
        for name, part in parts.items():
            new.writestr(name, part.replace(usual, b"purl.oclc.org/ooxml/officeDocument"))
    with pytest.raises(ValueError, match="Strict Open XML"):
        read_table(path, target="y")
