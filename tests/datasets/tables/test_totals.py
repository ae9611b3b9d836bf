"""Whatever people put round a table, the reader gives the clean table or says why it cannot."""

from pathlib import Path

import numpy as np
import pytest

from bnn_teach.datasets import read_table

SAVED = Path(__file__).with_name("libreoffice")
NAMES = ["Total", "Ergebnis", "合計", "Итого", "Σ", "All sites", ""]
NOTES = ["Source: our lab", "Stand: 31.12.2024", "* provisional", "n = 30; see the text"]
MARKS = ["", ":", "..", "NA", "x", "–", "k.A.", "#N/A"]
OTHERS = [np.nanmean, np.nanmax, np.nanmin]


def random_table(rng):
    """A header, labels and numbers. The first column is of names, of groups, or absent."""
    count, width = rng.integers(8, 60), rng.integers(2, 6)
    kinds = [
        lambda: rng.normal(50, 20, count).round(2),
        lambda: rng.lognormal(3, 0.7, count).round(1),
        lambda: rng.integers(0, 200, count),
        lambda: rng.permutation(np.arange(count) % rng.integers(2, 6)),
    ]
    numbers = np.column_stack([*(rng.choice(kinds)() for _ in range(width - 1)), kinds[0]()])
    texts = [[[f"site {i}"] for i in range(count)], [["abc"[i % 3]] for i in range(count)]]
    labels = [*texts, [[]] * count][rng.integers(3)]
    header = ["place"] * len(labels[0]) + [f"x{k}" for k in range(width - 1)] + ["y"]
    return header, labels, numbers


def as_csv(rows, separator):
    cells = ([c if isinstance(c, str) else f"{c:.10g}" for c in row] for row in rows)
    return "".join(separator.join(row) + "\n" for row in cells)


def dressed(rng):
    """A clean table, and the same one with marks, totals and notes."""
    header, labels, numbers = random_table(rng)
    numbers[rng.integers(1, len(numbers), 2), 0] = np.nan
    mark, width = rng.choice(MARKS), len(header)

    def body(mark):
        cells = [[mark if np.isnan(v) else v for v in row] for row in numbers]
        return [label + row for label, row in zip(labels, cells, strict=True)]

    def total(name, statistic):
        row = [""] * len(labels[0]) + list(statistic(numbers, axis=0).round(2))
        return [name or row[0], *row[1:]]

    foot = [total(rng.choice(NAMES), np.nansum)] * int(rng.random() < 0.8)
    if foot and foot[0][0] in NAMES[:-1]:
        foot += [total(f"row {k}", OTHERS[k]) for k in range(rng.integers(4))]
    for note in rng.choice(NOTES, rng.integers(3), replace=False):
        foot += [[]] * rng.integers(2) + [[note] + [""] * (width - 1) * rng.integers(2)]
    title = [["Table 3"], []] * rng.integers(2)
    return [header, *body("")], [*title, header, *body(mark), *[[]] * rng.integers(2), *foot]


def test_a_dressed_table_gives_the_clean_one_or_a_refusal(read):
    refused = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        clean, messy = dressed(rng)
        wanted = read(as_csv(clean, ","), quiet=True)
        assert len(wanted.y) == len(clean) - 1, seed
        try:
            found = read(as_csv(messy, rng.choice([",", "\t"])), quiet=True)
        except ValueError:
            refused += 1
        else:
            assert np.array_equal(found.x, wanted.x) and np.array_equal(found.y, wanted.y), seed
    assert refused < 10


GROUPS = "site,x,y\na,12,30.5\nb,40,11.25\nc,7,19\n{}d,25,8.5\ne,31,14\n{}"


@pytest.mark.parametrize(
    "text",
    [
        GROUPS.format("North,59,60.75\n", "South,56,22.5\nAll,115,83.25\n"),
        GROUPS.format("", ",115,16.65\n"),  # a sum and a mean, as Excel's totals row may hold
        GROUPS.format("", "").replace("y\n", "y\nWorld,115,83.25\n"),
    ],
    ids=["subtotals", "mixed", "first"],
)
def test_a_total_is_known_wherever_it_stands(read, text):
    assert read(text).y.tolist() == [30.5, 11.25, 19, 8.5, 14]


def test_a_total_that_does_not_add_up_is_refused(read):
    with pytest.raises(ValueError, match="line 7: this looks like a total"):
        read(GROUPS.format("", "Total,120,85\n"))


@pytest.mark.parametrize("step", [1, 10])
@pytest.mark.parametrize("start", [0, 1])
def test_rows_that_count_upwards_are_data(read, start, step):
    for count in (3, 5, 40, 1500):
        rows = "".join(f"n{i},{step * i},{2 * step * i}\n" for i in range(start, start + count))
        assert len(read("name,x,y\n" + rows).y) == count


@pytest.mark.parametrize("path", sorted(SAVED.glob("harvest*")), ids=lambda path: path.name)
def test_files_that_libreoffice_saved(path):
    data = read_table(path, target="Ertrag")
    assert data.y.tolist() == [4.25, 5.5, 3.75, 6, 5.25, 4.5]
    assert data.x_names == ("Regen", "Anteil") and data.x_units == ("mm", "%")
    assert data.x.T.tolist() == [[410, 655, 520, 1210, 520, 480], [12, 7, 25, 18, 9, 30]]


@pytest.mark.parametrize(
    "doses",
    [[1, 3, 10, 30, 100, 300], [k * 1e-12 for k in range(1, 9)], [0.1, 0.2, 0.4, 0.45, 1]],
)
def test_a_last_row_that_is_only_large_is_data(read, doses):
    assert len(read("x,y\n" + "".join(f"{x},{x}\n" for x in doses)).y) == len(doses)


def test_last_rows_with_nothing_to_count_are_data(read):
    rows = [[f"n{i}", i, *(np.arange(2, 12) * (40 - i) // 9 * (i < 39))] for i in range(1, 41)]
    assert len(read(as_csv([["name", "rank", *"abcdefghiy"], *rows], ",")).y) == 40
