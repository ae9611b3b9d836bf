"""The roster and the overrides, as courses export them and as Excel saves them."""

import csv
import io

import pytest

from bnn_teach._classroom.grading.assignment import Assignment
from bnn_teach._classroom.grading.course.overrides import MarksFile
from bnn_teach._classroom.grading.course.roster import Roster
from bnn_teach._classroom.grading.course.submissions import Student
from bnn_teach._classroom.grading.folder import Folder
from bnn_teach._classroom.grading.intake import Intake
from bnn_teach._classroom.grading.master import read_master
from bnn_teach._classroom.grading.results import Result

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,HW 1 (501),HW 10 (502),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,20.00,5.00,(read only)
"Müller, Zoë",1234,007,zm1,A,,4.50,90
"Lee, Kim",21,008,kl1,A,EX,,
"Lee, Kim",22,009,kl2,A,3.00,,
"Student, Test",99,,,A,,,
"""
MOODLE = """\
Identifier,Full name,Email address,Status,Grade,Maximum Grade,Last modified (grade)
Participant 1234,Zoë Müller,zm1@example.org,Submitted for grading - 2 days late,,100.00,-
Participant 21,Kim Lee,kl1@example.org,Submitted for grading,,100.00,-
Participant 22,Kim Lee,kl2@example.org,No submission - Assignment is overdue by: 2 days,,100.00,-
"""
OVERRIDES = """\
student,id,exercise,points,comment
Zoë Müller,1234,root,2.5,"Appeal upheld, très bien"
Kim Lee,21,total,9,
Kim Lee,22,root,,
"""


def european(text, delimiter=";"):
    out = io.StringIO()
    rows = csv.reader(io.StringIO(text))
    csv.writer(out, delimiter=delimiter).writerows(
        [c.replace(".", ",") if c[:1].isdigit() else c for c in row] for row in rows
    )
    return out.getvalue()


SAVED = {
    "as exported": lambda text: text.encode(),
    "CSV UTF-8": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "semicolons": lambda text: european(text).encode("cp1252"),
    "Unicode text": lambda text: european(text, "\t").encode("utf-16"),
    "Macintosh": lambda text: text.replace("\n", "\r").encode("mac_roman"),
    "title and gaps": lambda text: ("sep=,\nWeek 1\n\n" + text.replace("\n", ",,\n,,\n")).encode(),
    "ids as numbers": lambda text: text.replace(",1234,", ',"1,234.00",').encode(),
    "scientific": lambda text: text.replace(",2.5,", ",2.5E+00,").encode(),
    "all in one column": lambda text: "".join(
        '"' + line.replace('"', '""') + '"\n' for line in text.splitlines()
    ).encode(),
}


def fill(tmp_path, data, students, column=None):
    (tmp_path / "roster.csv").write_bytes(data)
    roster = Roster(tmp_path / "roster.csv", "hw1_small", column)
    absent = roster.match(students)
    roster.write(tmp_path / "upload.csv", dict.fromkeys(students, 7.25), 10, {})
    return absent, (tmp_path / "upload.csv").read_text(encoding="utf-8-sig")


@pytest.mark.parametrize("form", SAVED)
def test_canvas_export_gives_our_column_of_the_rows_that_we_mark(tmp_path, form):
    students = [Student("x", "1234"), Student("leekim", "21"), Student("gone", "5")]
    absent, text = fill(tmp_path, SAVED[form](CANVAS), students)
    assert text.splitlines() == [
        "Student,ID,SIS User ID,SIS Login ID,Section,HW 1 (501)",
        '"Müller, Zoë",1234,007,zm1,A,14.5',
    ]
    assert [(student.name, student.id) for student in absent] == [("Lee, Kim", "22")]
    assert students[2].doubts == ["not on the roster"]


@pytest.mark.parametrize("form", SAVED)
def test_moodle_worksheet_is_filled_and_gives_lateness(tmp_path, form):
    students = [Student("Zoë Müller", "1234"), Student("Kim Lee", "21")]
    absent, text = fill(tmp_path, SAVED[form](MOODLE), students)
    assert text.splitlines() == [
        "Identifier,Full name,Grade,Last modified (grade)",
        "Participant 1234,Zoë Müller,72.5,-",
        "Participant 21,Kim Lee,72.5,-",
    ]
    assert [student.late for student in students + absent] == [True, False, None]


def test_moodle_in_another_language(tmp_path):
    dutch = "Id,Volledige naam,Status,Cijfer,Maximumcijfer,Laatst gewijzigd,Opmerkingen\n"
    dutch += 'Deelnemer7,An,,,20,-,Goed\nDeelnemer8,Bo,,,20,"maandag, 2 maart 2026, 10:05",\n'
    with pytest.raises(ValueError, match="--column"):
        fill(tmp_path, dutch.encode(), [Student("An", "7")])
    text = fill(tmp_path, dutch.encode(), [Student("An", "7")], "Cijfer")[1]
    assert text == "Id,Volledige naam,Cijfer,Laatst gewijzigd\nDeelnemer7,An,14.5,-\n"


def test_files_without_ids_are_matched_only_when_certain(tmp_path):
    students = [Student("Zoë Müller"), Student("KL2"), Student("Kim Lee")]
    fill(tmp_path, CANVAS.encode(), students)
    assert [student.id for student in students] == ["1234", "22", ""]
    assert students[2].doubts == ["name fits several roster rows"]
    twice = [Student("zm1"), Student("a", "1234"), Student("b", "21")]
    assert len(fill(tmp_path, CANVAS.encode(), twice)[1].splitlines()) == 1


@pytest.mark.parametrize("column", ["HW 10", "502", "hw 10 (502)"])
def test_column_can_be_named(tmp_path, column):
    assert "zm1,A,3.62" in fill(tmp_path, CANVAS.encode(), [Student("x", "1234")], column)[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CANVAS.replace("HW 1 ", "Essay "), r"--column. It has: Essay \(501\), HW 10"),
        (CANVAS.replace("1234", "1.23E+11"), "row 4: the spreadsheet has rounded an id"),
        (CANVAS.replace(",22,", ",21,"), "row 6: the id 21 comes twice"),
        (CANVAS.replace("1234", "4321"), "no submission has an id from"),
        (MOODLE.replace("Maximum Grade", "Scale"), "grades on a scale"),
        ("PK\x03\x04", "is a workbook"),
        ("", "has no header row"),
    ],
)
def test_an_unusable_roster_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        fill(tmp_path, text.encode(), [Student("x", "1234")])


def overrides(kit, tmp_path, data):
    (tmp_path / "overrides.csv").write_bytes(data)
    students = [Student("Zoë Müller", "1234"), Student("Kim Lee", "21"), Student("Kim Lee", "22")]
    assignment = Assignment(kit.path, read_master(kit.path), timeout=1, memory=1)
    results = {student: Result(student) for student in students}
    intake = Intake(Folder(tmp_path, assignment), assignment.exercises, results)
    return [(d.who.id, d.about, d.points, d.comment) for d in intake.record.decisions]


@pytest.mark.parametrize("form", SAVED)
def test_overrides_are_read_as_excel_saves_them(kit, tmp_path, form):
    very = "assez" if form in ("semicolons", "Macintosh") else "très"
    assert overrides(kit, tmp_path, SAVED[form](OVERRIDES.replace("très", very))) == [
        ("1234", "root", 2.5, f"Appeal upheld, {very} bien"),
        ("21", "total", 9, ""),
    ]


def test_a_comment_in_a_code_page_is_not_guessed_at(kit, tmp_path):
    with pytest.raises(ValueError, match="row 5.*CSV UTF-8"):
        overrides(kit, tmp_path, (OVERRIDES.replace("è", "e") + ",22,root,1,Błąd").encode("cp1250"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Kim Lee,,root,1,", "2 students fit 'Kim Lee'"),
        ("Kim Li,,root,1,", "no student 'Kim Li'"),
        ("Zoë Müller,21,root,1,", "the id 21 is Kim Lee's"),
        (",22,rot,1,", "no exercise 'rot'"),
        (",22,root,5,", "from 0 to 4, not '5'"),
        (",22,root,+1,", "the mark itself"),
        (",22,root,nan,", "not 'nan'"),
        ('"Müller, Zoë",21,root,1,', "the id 21 is Kim Lee's, not Müller, Zoë's"),
        ("Zoe,21,root,1,", "the id 21 is Kim Lee's, not Zoe's"),
        (",22,penalty,11,", "from 0 to 10, not '11'"),
        (",22,penalty,120%,", "a penalty is the points to take off"),
        (",22,root,2,5,fine", "more cells than the header"),
    ],
)
def test_an_override_that_cannot_be_applied_names_its_row(kit, tmp_path, row, message):
    with pytest.raises(ValueError, match=f"row 5.*{message}"):
        overrides(kit, tmp_path, (OVERRIDES + row).encode())


def gradebook(*titles, mark=""):
    heads = ",".join(f"{title} ({n})" for n, title in enumerate(titles, start=1))
    return f"Student,ID,{heads}\nAda,7{f',{mark}' * len(titles)}\n"


@pytest.mark.parametrize(
    ("titles", "column"),
    [
        (["Homework 3", "HW3 peer review"], None),
        (["Homework 2"], None),
        (["Homework 13", "Homework 03", "Quiz 3"], "Homework 03 (2)"),
        (["hw3 reinforce", "HW3 peer review"], "hw3 reinforce (1)"),
    ],
)
def test_a_column_is_guessed_only_if_one_fits(tmp_path, titles, column):
    (path := tmp_path / "roster.csv").write_text(gradebook(*titles), encoding="utf-8")
    if column:
        assert Roster(path, "hw3_reinforce", None).title == column
    else:
        with pytest.raises(ValueError, match="--column"):
            Roster(path, "hw3_reinforce", None)


def test_split_names_are_importable(tmp_path):
    text = 'LastName,FirstName,ID,Notes,hw1 (5)\r\nLee,Kim,7,- see me,\r\nNg,Al,8,"=a\r\nb",\r\n'
    (absent,), _ = fill(tmp_path, text.encode(), [Student("leekim", "7")])
    assert (
        tmp_path / "upload.csv"
    ).read_bytes() == b"LastName,FirstName,ID,hw1 (5)\r\nLee,Kim,7,7.25\r\n"
    assert absent.name == "Ng, Al"


def test_anonymous_submissions_are_named_as_the_cause(tmp_path):
    with pytest.raises(ValueError, match="anonymous"):
        fill(tmp_path, CANVAS.encode(), [Student("anon_Xy", "anon_Xy")])


def test_a_quote_that_is_never_closed_does_not_swallow_the_rows_below_it(tmp_path):
    path = tmp_path / "overrides.csv"
    path.write_text(OVERRIDES.replace('bien"', "bien"), encoding="utf-8")
    with pytest.raises(ValueError, match="line 2: a quote .* is never closed"):
        MarksFile(path)


def test_columns_that_were_moved_go_back_in_canvass_order(tmp_path):
    text = fill(tmp_path, b"hw1 (5),Section,ID,Student\n,A,7,Kim\n", [Student("kim", "7")])[1]
    assert text == "Student,ID,Section,hw1 (5)\nKim,7,A,7.25\n"
