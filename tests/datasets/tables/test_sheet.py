"""A file as people really save it gives the same data as a clean one, or names its fault."""

import pytest

from bnn_teach.datasets import read_table
from bnn_teach.datasets.tables import sources

CLEAN = "âge,water,strength\n28,162.5,79.99\n7,228,-0.5\n90,1192.25,41\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
BODY = "".join(ROWS)

SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "quoted decimal commas": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned with spaces": CLEAN.replace(",", "   ").replace("\n", "\n  "),
    "numpy.savetxt": "# " + CLEAN.replace(",", " "),
    "header as a comment": "# " + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "Mac Roman": CLEAN.replace("\n", "\r").encode("mac-roman"),
    "each line in quotes": "".join(f'"{line}"\n' for line in CLEAN.splitlines()),
    "quotes in a quoted line": CLEAN.replace("7,228,-0.5", '"7,""228"",-0.5"'),
    "a quoted remark": CLEAN + '"Source: our lab, March"\n',
    "names in apostrophes": "'âge','water','strength'\n" + BODY,
    "no last line end": CLEAN.strip(),
    **{name: GERMAN.encode(name) for name in ["utf-8-sig", "utf-16", "cp1252"]},
    "decomposed accent": CLEAN.replace("â", "a\u0302"),
    "Excel's sep line": "sep=;\n" + GERMAN,
    "title": "Concrete strength data\nLab 2, March\n\n" + CLEAN,
    "title that is the target": "Strength,,\n,,\n" + CLEAN,
    "title with another separator": "Strength, by mix\n" + GERMAN,
    "title with a semicolon": "Strength; by mix\n" + CLEAN,
    "empty rows": "\n" + HEADER + "\n" + ",,\n".join(ROWS) + "\n , ,\n",
    "stray spaces": CLEAN.replace(",", "\u00a0 , ").replace("\n", " \n"),
    "target in capitals": CLEAN.replace("strength", "STRENGTH"),
    "target with its unit": CLEAN.replace("strength", "Strength [MPa]"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after the rows": HEADER + BODY.replace("\n", ",\n"),
    "separator after the header": HEADER.replace("\n", ",\n") + BODY,
    "pandas index": "," + HEADER + "".join(f"{i},{row}" for i, row in enumerate(ROWS)),
    "two files joined": HEADER + ROWS[0] + "\ufeff" + HEADER + ROWS[1] + ROWS[2],
    "dashes for units": HEADER + "-,,-\n" + BODY,
    "a row of units": HEADER + "days,kg/m3,MPa\n" + BODY,
    "R's row names": (HEADER + "".join(map('"{}",{}'.format, "359", ROWS))).replace(",", " "),
    "R's row names, and commas": HEADER + "".join(f'"{i + 1}",{r}' for i, r in enumerate(ROWS)),
    "quoted last": (HEADER[:-1] + ",car\n" + BODY.replace("\n", '\t"a b"\n')).replace(",", " "),
    "a line under the header": HEADER + "---,-----,---\n" + BODY,
    "comment": HEADER + "# checked twice\n" + BODY,
    "totals and a footer": CLEAN + "Total,1582.75,120.49\n\nSource: our lab\n",
    "Markdown fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("way", SAME)
def test_every_way_of_saving_gives_the_same_data(read, way):
    data = read(SAME[way], target="strength")
    assert data.x.tolist() == [[28, 162.5], [7, 228], [90, 1192.25]]
    assert data.y.tolist() == [79.99, -0.5, 41]
    assert data.x_names == ("âge", "water")


def test_whatever_was_skipped_is_reported_by_line(read):
    text = "Lab 2\nâ;y\n1,5;2\n\n3;4\n2;3\nSum;9\n"
    data = read(text.encode("cp1252"))
    assert data.lines.tolist() == [3, 5, 6]
    assert data.notes == (
        "Read the text as windows-1252. If letters look wrong, name the encoding, as in "
        "encoding='cp1250'.",
        "Skipped the text above the header (line 1).",
        "Split the columns at semicolons.",
        "Skipped totals (line 7).",
        "Read commas in numbers as decimal marks.",
    )


def test_a_padded_line_that_names_the_target_is_not_the_header(read):
    assert read("Target,y,,\na,b,c,y\n1,2,3,4\n5,6,7,8\n").y.tolist() == [4, 8]


def test_a_last_row_of_the_category_average_is_not_a_total(read):
    assert len(read("grade,y\naverage,1\ngood,2\naverage,3\n").y) == 3


def test_lines_are_counted_through_a_cell_of_two_lines(read):
    data = read('"water\n(kg)",y\n1,2\n3,4\n')
    assert (data.x_names, data.x_units, data.lines.tolist()) == (("water",), ("kg",), [3, 4])


@pytest.mark.parametrize(
    ("encoding", "end"),
    [
        ("utf-8", "\n"),
        ("utf-8-sig", "\r\n"),
        ("cp1252", "\r\n"),
        ("utf-16", "\r\n"),
        ("macroman", "\r"),
    ],
)
def test_one_accented_word_is_enough(read, encoding, end):
    for word in [
        "Søren",
        "Émile",
        "Anaïs",
        "O’Brien",
        "Martí",
        "À",
        "año",
        "Weiß",
        "°C",
        "µm",
        "€",
    ]:
        assert read(f"y,{word}{end}1,2{end}3,4".encode(encoding)).x_names == (word,)


@pytest.mark.parametrize("encoding", ["cp1250", "utf-16-le", "utf-16-be", "utf-32"])
def test_another_encoding_is_refused_until_it_is_named(read, encoding):
    content = "šťáva,y\n1,2\n3,4\n".encode(encoding)
    with pytest.raises(ValueError, match="name its encoding"):
        read(content)
    assert read(content, encoding=encoding).x_names == ("šťáva",)


def test_an_exact_name_beats_one_in_another_case(read):
    assert read("Y,y\n1,2\n3,4\n").y.tolist() == [2, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n\n", "is empty"),
        ("Land,2019,2020\nA,1,2\nB,3,4\n", "'y'. Its columns are 'Land', '2019', '2020'"),
        ("x,y\n", "no rows under it"),
        ("1,2\n3,4\n", "lack a header"),
        ("Lab 2\nx;yy\n1,5;2\n3;4\n", "Did you mean 'yy'. Its columns are 'x', 'yy'"),
        ("x,y\n1,2\n1,5,2\n3,4\n", "line 3: 3 cells, but the header on line 1 has 2"),
        ("x,z,y\n1,2,3\n4,5", "line 3: 2 cells.*cut off"),
        ('x,y\n1,2\n3,"4\n5,6\n', "line 3: a quote .* never closed"),
        pytest.param('x,y\n3,"4\n' + "5,6\n" * 40_000, "line 2: .*never closed", id="long quote"),
        ("x,y,y\n1,2,3\n4,5,6\n", "'y' fits columns 2 .* and 3"),
        ("x,x,y\n1,2,3\n4,5,6\n", "'x' fits columns 1 .* and 2"),
        ("x,y\n1,2\n5,lots\n3,4\n", r"line 3, column 'y'.*na_values=\['lots'\]"),
        ("x,y\n1,2\n3,\0\n", "line 3: a zero byte"),
        (b"PK\x03\x04workbook", "is a workbook"),
        ("x,y\n1,2".encode("utf-16")[:-1], "cannot be read as text"),
    ],
)
def test_a_broken_file_gets_a_message_that_names_the_place(read, content, message):
    with pytest.raises(ValueError, match=f"mes données.csv.*{message}"):
        read(content)


def test_a_file_over_the_limit_is_refused(read):
    with pytest.raises(ValueError, match="limit of 20 MB"):
        read(b"1" * (sources.MAX_BYTES + 1))


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no file .*absent.csv"):
        read_table(tmp_path / "absent.csv", target="y")
    with pytest.raises(IsADirectoryError, match="is a folder"):
        read_table(tmp_path, target="y")
