"""Missing values, text and constants are handled, reported, and handled alike in new rows."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bnn_teach.datasets import load, read_table, shipped
from bnn_teach.datasets.tables import table

MIXES = """\
id,Water (kg),sand,lab,poured,Y (MPa)
1,160,fine,A,2024-03-01,30
2,,coarse,A,2024-03-02,41
3,180,Fine,A,2024-03-02,
4,200,n/a,A,2024-03-04,25.5
5,150,fine,A,2024-03-04,52
6,190,coarse,A,2024-03-07,38
"""


def test_a_clean_file_is_read_as_it_is_and_in_silence(capsys):
    data = read_table(shipped.FOLDER / "concrete.csv", target="strength")
    assert np.array_equal(data.x, load("concrete").x) and np.array_equal(data.y, load("concrete").y)
    assert data.notes == () and capsys.readouterr().out == ""


def test_every_treatment_is_made_and_printed(read, capsys):
    data = read(MIXES)
    assert data.x_names == ("Water", "sand=coarse", "sand=fine")
    assert (data.x_units[0], data.y_name, data.y_unit) == ("kg", "Y", "MPa")
    assert data.x.tolist() == [[160, 0, 1], [175, 1, 0], [200, 0, 0], [150, 0, 1], [190, 1, 0]]
    assert data.y.tolist() == [30, 41, 25.5, 52, 38]
    printed = capsys.readouterr().out
    assert printed.splitlines()[1:] == [f"  {note}" for note in data.notes]
    for report in [
        "'id': it only identifies",
        "'Fine' as 'fine'",
        "'poured': it holds dates",
        "no target (line 4)",
        "'lab': it is constant",
        "'sand' into 2 inputs",
        "median, 175 (line 3)",
        "'sand' is missing, all its inputs are 0 (line 5)",
    ]:
        assert report in printed
    assert read(MIXES, quiet=True).notes == data.notes and capsys.readouterr().out == ""


def test_rows_with_gaps_can_be_dropped(read):
    data = read(MIXES, missing="drop")
    assert (data.y.tolist(), data.lines.tolist()) == ([30, 52, 38], [2, 6, 7])
    assert "Dropped the rows with a missing input (lines 3, 5)." in data.notes


def test_gaps_in_an_unused_column_cost_no_rows(read):
    text = "x,same,empty,unwanted,y\n1,7,,,2\n2,,,5,3\n3,7,,6,4\n"
    data = read(text, missing="drop", drop=["Unwanted"])
    assert data.x.tolist() == [[1], [2], [3]]


def test_none_is_a_gap_among_numbers_and_a_category_among_words(read):
    data = read("x,pain,y\n1,none,2\nNone,some,3\n5,none,4\n#N/A,some,5\n")
    assert data.x.tolist() == [[1, 1, 0], [3, 0, 1], [5, 1, 0], [3, 0, 1]]


def test_free_text_is_left_out_unless_asked_for(read):
    text = "x,name,y\n" + "".join(f"{i},n{i % 60},{i}\n" for i in range(200))
    assert read(text).x_names == ("x",)
    assert "pass categorical=['name']" in read(text).notes[-1]
    assert read(text, categorical="name").x.shape == (200, 61)


def test_categorical_columns_are_taken_as_written(read):
    data = read("gene,site,y\nAa,10,1\naa,2,2\nAA,2,3\n", categorical=["gene", "site"])
    assert data.x_names == ("gene=AA", "gene=Aa", "gene=aa", "site=2", "site=10")


@pytest.mark.parametrize("labels", [("+", "-"), ("AS", "EU", "NA"), ("-", "?"), ("None", "null")])
def test_labels_may_look_like_missing_values(read, save, labels):
    cells = [*labels, *labels, "", "#N/A"]
    text = "kind,x,y\n" + "".join(f"{cell},{i * i},{i / 2}\n" for i, cell in enumerate(cells))
    data = read(text, categorical="kind", missing="drop")
    assert data.x_names == (*(f"kind={label}" for label in labels), "x")
    assert np.array_equal(data.x[:, :-1], np.tile(np.eye(len(labels)), (2, 1)))
    assert "In 'kind', read #N/A as missing" in data.notes[0]
    new = data.read_new(save(f"kind,x\n{labels[-1]},1\nn.a.,2\n", "new.csv"))
    assert new.x.tolist() == [[0] * (len(labels) - 1) + [1, 1]]
    assert read(text, target="kind", categorical="kind").classes == labels


def test_a_label_that_is_taken_as_missing_is_named_with_the_way_to_keep_it(read):
    with pytest.raises(ValueError, match=r"read '-' as missing.*categorical=\['y'\]"):
        read("x,y\n1,+\n2,-\n3,+\n")


def test_among_numbered_classes_na_is_still_missing(read):
    assert read("x,y\n1,1\n2,NA\n3,2\n4,3\n", categorical="y").classes == ("1", "2", "3")


@pytest.mark.parametrize(("ys", "named"), [("1 2 3 2", True), ("-1 1 1", True), ("1 2.5 1", False)])
def test_a_target_of_a_few_whole_numbers_is_a_quantity_but_not_in_silence(read, ys, named):
    data = read("x,y\n" + "".join(f"{i},{y}\n" for i, y in enumerate(ys.split())))
    assert data.classes == () and ("pass categorical=['y']" in "".join(data.notes)) == named


@pytest.mark.parametrize("label", ["Average", "total", "Max", "#1"])
def test_a_last_new_row_of_a_known_category_is_predicted(read, save, label):
    data = read(f"grade,x,y\n{label.title()},1,2\ngood,2,3\ngood,5,4\n")
    for x in ("3", ""):
        assert data.read_new(save(f"grade,x\ngood,3\n{label},{x}\n")).lines.tolist() == [2, 3]
    rows = "grade,x\ngood,3\ngood,5\ngood,7\n"
    assert data.read_new(save(f"{rows}{label},3\nSum,18\n")).lines.tolist() == [2, 3, 4, 5]


def test_brackets_that_tell_columns_apart_stay_in_their_names(read):
    data = read("height (mother),height (father),y\n1,2,3\n4,5,6\n")
    assert data.x_names == ("height (mother)", "height (father)")


@pytest.mark.parametrize(
    ("labels", "options", "classes", "y"),
    [
        ("pass fail Pass pass", {}, ("fail", "pass"), [1, 0, 1, 1]),
        ("1 0 1.0 0", {}, ("0", "1"), [1, 0, 1, 0]),
        ("10 2 2 3", {"categorical": ["y"]}, ("2", "3", "10"), [2, 0, 0, 1]),
        ("a a a. ｂ b b", {}, ("a", "b"), [0, 0, 0, 1, 1, 1]),
        ("a b c", {}, ("a", "b", "c"), [0, 1, 2]),
    ],
)
def test_a_target_of_labels_becomes_classes(read, labels, options, classes, y):
    rows = "".join(f"{i},{label}\n" for i, label in enumerate(labels.split()))
    data = read("x,y\n" + rows, **options)
    assert (data.classes, data.y.tolist(), data.y.dtype.kind) == (classes, y, "i")
    assert data.standardized().y.tolist() == y
    assert f"0 = {classes[0]!r}" in data.notes[-1]


def test_new_rows_get_the_first_files_treatment(read, save):
    new = read(MIXES).read_new(save("SAND;remark;water\nFINE;;\n\nriver;wet;171,5\n", "new.csv"))
    assert new.x.tolist() == [[175, 0, 1], [171.5, 0, 0]]
    assert new.lines.tolist() == [2, 4]
    for report in ["Did not use 'remark'", "median, 175 (line 2)", "such as 'river'"]:
        assert report in " ".join(new.notes)


def test_dashes_for_units_are_no_new_row(read, save):
    assert read(MIXES).read_new(save("sand,water\n,-\nfine,170\n", "new.csv")).lines.tolist() == [3]


def test_a_last_row_with_only_its_category_is_not_a_footer(read, save):
    new = read(MIXES).read_new(save("sand,water\nfine,170\ncoarse,\n", "new.csv"))
    assert new.x.tolist() == [[170, 0, 1], [175, 1, 0]]


@pytest.mark.parametrize("missing", ["fill", "drop"])
def test_the_first_file_read_as_new_rows_gives_the_same_inputs(save, missing):
    path = save(MIXES)
    train, _ = read_table(path, target="y", missing=missing).split()
    new = train.read_new(path)
    assert np.array_equal(new.x[np.isin(new.lines, train.lines)], train.x)
    assert (3 in new.lines) == (missing == "fill")


def test_one_new_column_takes_the_first_files_decimal_mark(read, save):
    new = save("x\n1.500\n", "new.csv")
    assert read("x;y\n1,5;2\n3;4\n").read_new(new).x.tolist() == [[1500]]
    assert read("x,y\n1.5,2\n3,4\n").read_new(new).x.tolist() == [[1.5]]
    assert read("x,y\n1.5,2\n3,4\n").read_new(save("x\n1,5\n", "new.csv")).x.tolist() == [[1.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("water,lab\n1,A\n", "no column called 'sand'"),
        ("water (lb),sand\n1,fine\n", "is in lb, but .* has it in kg"),
        ("water,sand\n1,fine\nlots,fine\n", "line 3, column 'water'"),
    ],
)
def test_new_rows_that_do_not_fit_are_refused(read, save, text, message):
    with pytest.raises(ValueError, match=message):
        read(MIXES).read_new(save(text, "new.csv"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y\n1,5\n2,5\n", {}, "at least two different values"),
        ("x,y\n1,\n2,\n", {}, "cannot be the target: it is empty"),
        ("x,y\n1,3/4/2024\n2,5/4/2024\n", {}, "cannot be the target: it holds dates"),
        ("x,y\n1,2\n1,3\n", {}, "no usable input column.*'x': it is constant"),
        (MIXES, {"drop": ["y"]}, "is the target"),
        (MIXES, {"drop": ["sandy"]}, "Did you mean 'sand'"),
        (MIXES, {"missing": "mean"}, "'fill' or 'drop'"),
        (MIXES, {"decimal": ";"}, "decimal must be"),
        (MIXES, {"target": -1}, "a column's name"),
    ],
)
def test_a_table_with_nothing_to_learn_or_a_wrong_option_is_refused(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


def test_too_many_one_hot_values_are_refused(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_VALUES", 14)
    with pytest.raises(ValueError, match="5 rows of 3 inputs .* Drop 'sand'"):
        read(MIXES)


def test_the_manual_shows_the_real_report(tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[3] / "docs" / "data.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    printed = capsys.readouterr().out
    shown = re.findall(r"```text\n(.*?)```", manual, re.DOTALL)
    assert shown and all(block in printed for block in shown)


@pytest.mark.parametrize(("cell", "value"), [("2.5", 2.5), ("1 500", 1500)])
def test_one_new_cell_is_not_split_at_spaces(read, save, cell, value):
    for header in ("dose (mg)", "dose"):
        new = read("dose (mg),y\n1,2\n3,4\n").read_new(save(f"{header}\n{cell}\n", "new.csv"))
        assert new.x.tolist() == [[value]]


@pytest.mark.parametrize("mark", [":", "..", "x", "k.A.", "*", "n.d."])
@pytest.mark.parametrize("share", [0.1, 0.7])
def test_a_mark_among_numbers_is_missing_however_common(read, mark, share):
    cells = [mark if i < 30 * share else i * i for i in range(30)]
    data = read("x,y\n" + "".join(f"{cell},{i % 7}.5\n" for i, cell in enumerate(cells)))
    assert data.x_names == ("x",) and len(data.y) == 30
    assert f"read {mark} as missing" in data.notes[0]


def test_a_word_among_numbers_is_refused_until_it_is_named(read):
    text = "x,y\n" + "".join(f"{'withheld' if i % 4 else i},{i % 7}.5\n" for i in range(30))
    with pytest.raises(ValueError, match=r"na_values=\['withheld'\]"):
        read(text)
    assert read(text, na_values="Withheld", missing="fill").x.shape == (30, 1)


@pytest.mark.parametrize(("code", "times"), [("-999", 1), ("-999.0", 3), ("9999", 2), ("-1", 2)])
@pytest.mark.parametrize("as_frame", [False, True])
def test_a_code_far_from_the_rest_is_refused_until_it_is_named(save, code, times, as_frame):
    def source(cells):
        path = save("x,y\n" + "".join(f"{cell},{i % 7}.5\n" for i, cell in enumerate(cells)))
        return pd.read_csv(path) if as_frame else path

    readings, value = list(range(40, 61)), int(float(code))
    clean = read_table(source(readings), target="y")
    with pytest.raises(ValueError, match=rf"na_values=\[{value}\]"):
        clean.read_new(source([code] * times))
    table = source([code] * times + readings)
    with pytest.raises(ValueError, match=rf"'x'.*na_values=\[{value}\]"):
        read_table(table, target="y")
    assert read_table(table, target="y", na_values=[]).x[0, 0] == value
    for named in ([value], {"X": [code]}):
        data = read_table(table, target="y", na_values=named)
        assert data.x.mean() == 50
    assert data.read_new(source([code, 41])).x.tolist() == [[50], [41]]
