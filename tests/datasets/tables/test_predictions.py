"""From a student's table to a file of predictions, by the API and by lecture 12's template."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnn_teach as bt

TEXT = 'note;x;p (Pa)\n=1+1;-1,5;101324,2\n"two\nlines  ";0,5;101325,3\n@home;2;101326,4\n007;1;\n'


def rows_of(path, delimiter=","):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


@pytest.fixture
def case(save):
    path = save(TEXT)
    table = bt.datasets.read_table(path, target="p")
    fit = bt.fit_map(
        bt.BNN((1, 1), prior_sd=1, likelihood=bt.Gaussian(1)),
        table.x,
        table.y,
        standardize=True,
        steps=50,
        warn=False,
    )
    rows = table.read_new(path)
    return path, fit, rows, fit.predict(rows.x)


def test_the_file_has_the_users_rows_as_text_and_digits_to_match_the_interval(case, tmp_path):
    _, _, rows, prediction = case
    rows.write_predictions(tmp_path / "out.csv", prediction)
    written = rows_of(tmp_path / "out.csv", ";")
    assert [row["note"] for row in written] == ["'=1+1", "two\nlines  ", "'@home", "007"]
    assert [row["x"] for row in written] == ["-1,5", "0,5", "2", "1"]
    assert {row["unit"] for row in written} == {"Pa"}
    names = ["predicted p", "95% interval from", "95% interval to"]
    for name, values in zip(names, [prediction.mean, *prediction.interval()], strict=True):
        assert [row[name] for row in written] == [f"{v:.1f}".replace(".", ",") for v in values]


def test_only_an_earlier_file_of_predictions_is_replaced(case, tmp_path):
    path, fit, rows, prediction = case
    other, out = tmp_path / "other.csv", tmp_path / "out.csv"
    other.write_text("a,b\n1,2\n", encoding="utf-8")
    for _ in range(2):
        rows.write_predictions(out, prediction)
    before = {file: file.read_bytes() for file in (path, other, out)}
    for file, message in [(path, "holds your data"), (other, "something else")]:
        with pytest.raises(FileExistsError, match=message):
            rows.write_predictions(file, prediction)
        with pytest.raises(FileExistsError, match="not a saved fit"):
            fit.save(file)
    again = bt.datasets.read_table(path, target="p").read_new(out)
    with pytest.raises(FileExistsError, match="holds your data"):
        again.write_predictions(out, prediction)
    assert {file: file.read_bytes() for file in before} == before


def test_a_file_that_only_looks_like_predictions_is_kept(case, tmp_path):
    _, _, rows, prediction = case
    out = tmp_path / "out.csv"
    rows.write_predictions(out, prediction)
    ours = out.read_bytes()
    for theirs in [
        b"field,predicted yield,unit\nA,3,t\n",
        ours.replace(b"007;1;;", b"007;1;101327;"),  # a result, typed in later
        ours + b"more;3;;;;;\r\n",
        ours.replace(b"\r\n", b";seen\r\n"),
        b"",
    ]:
        out.write_bytes(theirs)
        with pytest.raises(FileExistsError, match="something else, or .* edited"):
            rows.write_predictions(out, prediction)
        assert out.read_bytes() == theirs
    out.write_bytes(ours)
    rows.write_predictions(out, prediction, interval=(np.zeros(4), np.ones(4)))
    assert rows_of(out, ";")[0]["95% interval to"] == "1,00"


def test_untouched_predictions_are_replaced_by_those_for_other_rows(case, save, tmp_path):
    path, fit, rows, prediction = case
    rows.write_predictions(tmp_path / "out.csv", prediction)
    other = bt.datasets.read_table(path, target="p").read_new(save("x\n3\n", "new.csv"))
    other.write_predictions(tmp_path / "out.csv", fit.predict(other.x))
    assert len(rows_of(tmp_path / "out.csv")) == 1


def test_extra_columns_take_the_files_form_and_overwrite_nothing(case, tmp_path):
    _, _, rows, prediction = case
    extra = {
        "risk": np.array([0.125, -2.5e-7, np.nan, 3]),
        "unit": ["ward 1.2", "=A1", None, True],
        "x": range(4),
    }
    rows.write_predictions(tmp_path / "out.csv", prediction, extra=extra)
    written = pd.DataFrame(rows_of(tmp_path / "out.csv", ";")).to_dict("list")
    assert written["risk"] == ["0,125", "-2,5e-07", "", "3"]
    assert written["unit"] == ["ward 1.2", "'=A1", "", "True"]
    assert (written["unit (new)"], written["x (new)"]) == (["Pa"] * 4, list("0123"))


def test_what_does_not_belong_to_the_rows_is_refused(case, tmp_path):
    _, fit, rows, prediction = case
    for name, given, options, message in [
        ("a.csv", fit.predict([1.0]), {}, "these 4 rows"),
        ("a.csv", prediction, {"interval": (np.zeros(4), np.full(4, np.inf))}, "finite"),
        ("a.csv", prediction, {"extra": {"part": [1]}}, "'part' needs a value"),
        ("a.xlsx", prediction, {}, "end 'a.xlsx' with .csv"),
    ]:
        with pytest.raises(ValueError, match=message):
            rows.write_predictions(tmp_path / name, given, **options)


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    x, site = rng.uniform(-1, 1, 80), np.arange(80) % 8
    pressure = 101_325 + 5 * x + 0.4 * rng.standard_normal(80)
    kind = np.where(x + 0.2 * rng.standard_normal(80) > 0, "=high", "low")
    return pd.DataFrame({"Site": site, "half": site % 2, "x": x, "p": pressure, "kind": kind})


def test_two_settings_turn_a_small_workbook_into_predictions(template, frame, capsys):
    truth = frame.pop("p")
    del frame["kind"]  # pandas would save its "=high" as a formula
    frame.assign(p=truth.where(frame.index < 70)).to_excel("my data.xlsx", index=False)
    template(FILE="my data.xlsx", TARGET="p")
    said = capsys.readouterr().out
    assert "too few for a conformal interval" in said and "Explorer(" in said
    result = pd.read_csv("my data_p_predictions.csv")
    assert list(result["used for"] == "new") == [False] * 70 + [True] * 10
    assert np.abs(result["predicted p"] - truth).max() < 2
    assert truth.between(result["95% interval from"], result["95% interval to"]).mean() > 0.8


def test_a_classifier_writes_probabilities_and_keeps_groups_together(template, frame):
    template(FILE=frame, TARGET="kind", GROUP_BY=["site"], reader={"drop": ["Site"]})
    result = pd.read_csv("table_kind_predictions.csv")
    assert np.allclose(result["P(=high)"] + result["P(low)"], 1, atol=2e-4)
    assert (result["predicted kind"] == result["kind"]).mean() > 0.8
    assert set(result["predicted kind"]) == {"'=high", "low"}
    assert (result.groupby("Site")["used for"].nunique() == 1).all()


def test_too_few_groups_name_the_setting(template, frame):
    with pytest.raises(ValueError, match="only 2 groups.*GROUP_BY"):
        template(FILE=frame, TARGET="p", GROUP_BY=["half"])


def test_a_second_file_is_predicted_and_the_fit_is_saved(template, frame):
    Path("new.csv").write_text("name,x\na,-0.5\nb,0.5\n", encoding="utf-8")
    template(FILE=frame[["x", "p"]], TARGET="p", NEW_FILE="new.csv", SAVE_AS="fit.npz")
    written = pd.read_csv("new_p_predictions.csv")["predicted p"].tolist()
    assert written == pytest.approx([101_322.5, 101_327.5], abs=0.5)
    assert written == pytest.approx(bt.load("fit.npz").predict([-0.5, 0.5]).mean, abs=0.06)


def test_skewed_prices_get_a_log_scale_and_a_second_target_its_own_file(template, capsys):
    rng = np.random.default_rng(0)
    size = rng.standard_normal(300)
    price = np.exp(11 + size + 0.4 * rng.standard_normal(300))
    houses = pd.DataFrame({"size": size, "price (EUR)": price})
    template(FILE=houses, TARGET="price")
    said = capsys.readouterr().out
    assert "chosen: log" in said and re.search(r"off by \d+,\d00 EUR", said)
    template(FILE=houses, TARGET="size")
    result = pd.read_csv("table_price_predictions.csv")
    assert result["95% interval from"].min() > 0 and Path("table_size_predictions.csv").exists()
    assert np.mean(np.abs(np.log(result["predicted price"]) - 11 - size) < 0.15) > 0.9
    inside = result["price (EUR)"].between(result["95% interval from"], result["95% interval to"])
    assert 0.9 < inside.mean() < 0.995


def test_another_targets_predictions_are_kept(read, save, tmp_path):
    def predict(target):
        table = read("a,b\n1,2\n2,3\n4,1\n", target)
        rows, fit = table.read_new(save("a,b\n1,2\n", "new.csv")), bt.BNN((1, 1))
        prediction = bt.fit_laplace(fit, table.x, table.y, steps=5, warn=False).predict(rows.x)
        rows.write_predictions(tmp_path / "out.csv", prediction)

    predict("a")
    with pytest.raises(FileExistsError, match="another target"):
        predict("b")


def test_an_unknown_category_is_remarked_and_text_is_no_formula(read, save, tmp_path):
    table = read("city;y\nLondon;2\nParis;3\nLondon;1\n")
    rows = table.read_new(save("city;note\nParis;x,=1+1\nLondno;\n", "new.csv"))
    fit = bt.fit_laplace(bt.BNN((2, 1)), table.x, table.y, steps=5, warn=False)
    rows.write_predictions(tmp_path / "out.csv", fit.predict(rows.x))
    written = rows_of(tmp_path / "out.csv", ";")
    assert [row["remark"] for row in written] == ["", "unreliable: unknown city"]
    assert written[0]["note"] == "x,'=1+1"
