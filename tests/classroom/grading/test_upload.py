"""Models of Canvas's and Moodle's imports, from their source: only what we decided changes."""

import copy
import csv

import pytest

pytestmark = pytest.mark.usefixtures("no_kernels")
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Notes,Quiz (4),hw1_small (9),Current Score
    Points Possible,,,,,,5,10,(read only)
"Ash, Ada",1,a1,ada,A,,,,0
"Birch, Bob",2,b2,bob,A,,2,,40
"Cedar, Cy",3,c3,cy,B,,3,,60
"""
MOODLE = """\
Identifier,Full name,Status,Grade,Maximum Grade,Last modified (grade),Feedback comments
Participant 1,Ada Ash,Submitted for grading,,10,-,
Participant 2,Bob Birch,Submitted for grading,,10,-,
Participant 3,Cy Cedar,No submission,,10,-,
"""


def into_canvas(book, rows):
    """GradebookImporter: each later cell replaces the stored one, and a blank one clears it."""
    header, *rows = rows
    assert header[:2] == ["Student", "ID"] and len(header) > 3
    first = header.index("Section") + 1
    for row in rows:
        key = "Points Possible" if "Points Possible" in row[0] else row[1]
        book[key] |= dict(zip(header[first:], row[first:], strict=True))


def into_moodle(book, rows):
    """assignfeedback_offline: a blank grade is skipped, but a blank comment clears the comment."""
    header, *rows = rows
    assert {"Identifier", "Grade", "Last modified (grade)"} <= set(header)
    for row in (dict(zip(header, row, strict=True)) for row in rows):
        stored = book[row["Identifier"].removeprefix("Participant ")]
        stored["Grade"] = row["Grade"] or stored["Grade"]
        stored["Feedback comments"] = row.get("Feedback comments", stored["Feedback comments"])


SYSTEMS = {
    "canvas": (CANVAS, into_canvas, "hw1_small (9)", ["ashada_1_11_", "birchbob_2_12_"]),
    "moodle": (
        MOODLE,
        into_moodle,
        "Grade",
        ["Ada Ash_1_assignsubmission_file/", "Bob Birch_2_assignsubmission_file/"],
    ),
}


@pytest.mark.parametrize("system", SYSTEMS)
def test_what_was_typed_since_the_export_stays(kit, tmp_path, system):
    export, take_in, column, (ada, bob) = SYSTEMS[system]
    kit.solved().save(tmp_path / f"in/{ada}hw.ipynb")
    kit.solved().save(tmp_path / f"in/{bob}hw.ipynb").write_text("{", encoding="utf-8")
    (roster := tmp_path / "roster.csv").write_text(export, encoding="utf-8")
    assert kit.grade(tmp_path, "--roster", roster).code == 0

    typed = dict.fromkeys(export.partition("\n")[0].split(","), "typed since the export")
    book = {key: dict(typed) for key in ("Points Possible", "1", "2", "3")}
    expected = copy.deepcopy(book)
    expected["1"][column] = "10"
    with (tmp_path / "out/upload.csv").open(encoding="utf-8-sig", newline="") as file:
        take_in(book, list(csv.reader(file)))
    assert book == expected
