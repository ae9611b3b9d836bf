"""No wrong mark in silence: folders, columns, groups, penalties and attempts."""

import io
import shutil
import zipfile
from types import SimpleNamespace

import pytest

HEAD = "student,id,exercise,points,comment\n"
MOODLE = """\
Identifier,Full name,Group,Status,Grade,Maximum Grade
Participant 1,Ada Ash,Team B,Submitted for grading,,10
Participant 2,Bob Birch,Team A,Submitted for grading - 1 day late,,10
Participant 3,Cy Cedar,Team A,Submitted for grading - 1 day late,,10
Participant 4,Di Dale,Team C,Draft (not submitted),,10
"""


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def zipped(**files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return stream.getvalue()


@pytest.fixture(scope="module")
def first_run(kit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("marks")
    right, half = kit.solved(), kit.solved(root="root = abs")
    right.save(folder / "in/ada_1_11_hw.ipynb")
    half.save(folder / "in/bob_LATE_2_12_hw.ipynb")
    kit.blank().save(folder / "in/cy_3_13_hw.ipynb")
    early = kit.blank()
    early["double"] = kit.right["double"]
    both = zipped(**{"hw.ipynb": right.text(), "hw-Copy1.ipynb": early.text()})
    (folder / "in/di_4_14_hw.zip").write_bytes(both)
    damaged = bytearray(both)
    damaged[both.index(b"PK\x01\x02") + 6] ^= 128
    (folder / "in/ed_5_15_hw.zip").write_bytes(damaged)
    kit.solved(root="from my_helpers import root").save(folder / "in/fay_6_16_hw.ipynb")
    put(folder / "in/fay_6_17_my_helpers-1.py", kit.right["root"].replace("math.sqrt(x)", "x**0.5"))
    other = kit.master()
    other["double_check"] = "check_double(lambda x: double(x, 2))"
    kit.run("release", other.save(folder / "hw1_small.ipynb"), "--no-run")
    text = (folder / "release/hw1_small.ipynb").read_text(encoding="utf-8")
    put(folder / "in/gus_7_18_hw.ipynb", text.replace("raise NotImplementedError()", "return 1"))
    put(folder / "in/hal_8_19_hw.ipynb", "%PDF")
    return SimpleNamespace(folder=folder, result=kit.grade(folder))


@pytest.fixture
def folder(first_run, tmp_path):
    return shutil.copytree(first_run.folder, tmp_path / "copy")


def canvas(folder, title, marks=",,,,,,,"):
    rows = "".join(f"S{n},{n},{mark}\n" for n, mark in enumerate(marks.split(","), start=1))
    return put(folder / "roster.csv", f"Student,ID,{title}\nPoints Possible,,10\n{rows}")


def uploaded(kit, folder, out="out"):
    rows = kit.imported(folder / "roster.csv", folder / out / "upload.csv")
    return ",".join(list(row.values())[2] for row in rows[1:])


@pytest.mark.parametrize(
    ("name", "score", "status"),
    [
        ("di", "10", "2 attempts, graded di_4_14_hw.zip/hw.ipynb"),
        ("ed", "", "not graded: unreadable file"),
        ("fay", "10", "uses its own my_helpers.py"),
        ("gus", "0", "another version of this homework: double_check"),
    ],
)
def test_each_gets_the_true_score_or_none(first_run, name, score, status):
    row = first_run.result.rows[name]
    assert row["score"] == score and status in row["status"] and "edited" not in row["status"]


def test_the_summary_opens_with_what_needs_a_person(first_run):
    assert first_run.result.code == 1
    page = (first_run.folder / "out/summary.html").read_text(encoding="utf-8")
    first = page.split("<h2>")[1]
    sections = {part.split(" (")[0]: part for part in first.split("<h3>")[1:]}
    assert first.startswith("What needs a person") and ">ada<" not in first
    assert ">bob<" in sections["Late"] and ">cy<" in sections["No answers"]
    assert ">ed<" in sections["Not graded"] and ">hal<" in sections["Could not be run"]
    assert ">gus<" in sections["Marks in doubt"]


@pytest.mark.parametrize("name", ["hw2", "hw1_small"])
def test_a_folder_belongs_to_one_homework(kit, folder, name):
    other = kit.Draft([kit.cell("x = 1", "x", solution=True), kit.check("assert x", "x_check", 9)])
    other.save(folder / "second/ada.ipynb")
    before = (folder / "out/grades.csv").read_bytes()
    result = kit.grade(folder, master=other.save(folder / f"{name}.ipynb"), source="second")
    assert result.code == 2 and "an --out folder of its own" in result.err
    assert (folder / "out/grades.csv").read_bytes() == before


def test_without_its_record_a_folder_is_known_by_its_pages(kit, folder):
    (folder / "out/homework.json").unlink()
    result = kit.grade(folder, master=shutil.copy(kit.path, folder / "hw2.ipynb"))
    assert result.code == 2 and "holds the marks of hw1_small" in result.err


def test_another_homeworks_download_is_refused(kit, folder):
    other = kit.Draft([kit.cell("x = 1", "x", solution=True), kit.check("assert x", "x_check", 9)])
    result = kit.grade(folder, master=other.save(folder / "hw2.ipynb"), out="new")
    assert result.code == 2 and "not hw2 (this is hw1_small)" in result.err
    assert not (folder / "new").exists()


def test_a_guessed_column_keeps_every_mark_but_our_own(kit, folder):
    result = kit.grade(folder, "--roster", canvas(folder, "Midterm (5)", "9,,,,,,,"))
    assert result.code == 2 and "only a guess" in result.err and "--column" in result.err
    assert "is a guess" in kit.grade(folder, "--roster", canvas(folder, "HW 1 (6)")).out
    assert (ours := uploaded(kit, folder)) == "10,6,0,10,,10,,"
    put(folder / "out/overrides.csv", HEAD + ",2,root,1,")
    result = kit.grade(folder, "--roster", canvas(folder, "HW 1 (6)", ours))
    assert "changes 1 mark in the roster" in result.out
    theirs = canvas(folder, "HW 1 (6)", "9,6,0,10,7,10,0,8")
    assert kit.grade(folder, "--roster", theirs).code == 2
    assert "changes 2 marks" in kit.grade(folder, "--roster", theirs, "--column", "HW 1").out
    assert kit.grade(folder, "--roster", theirs).code == 1, "the column is remembered"
    assert uploaded(kit, folder) == "10,7,0,10,7,10,0,8"

    other = shutil.copy(kit.path, folder / "hw2.ipynb")
    result = kit.grade(folder, "--roster", theirs, "--column", "HW 1", master=other, out="next")
    assert result.code == 2 and "is the column of hw1_small" in result.err


def test_a_penalty_adds_up_and_a_total_says_what_it_overrules(kit, folder):
    marks = ",1,total,5,\n,1,root,3,\n,2,penalty,50%,Late\n,2,root,2,\n,3,penalty,4,\n"
    put(folder / "out/overrides.csv", HEAD + marks + ",4,penalty,-1.5,\n,5,root,4,\n")
    shutil.rmtree(folder / "out/cache")
    result = kit.grade(folder)
    assert [row["score"] for row in result.rows.values()][:5] == ["5", "4", "0", "8.5", ""]
    assert "the total overrules: root" in result.rows["ada"]["status"]
    assert "overrules" not in (folder / "out" / result.rows["ada"]["feedback"]).read_text("utf-8")
    assert "Overruled (1)" in result.out and "edited" not in result.out
    page = (folder / "out" / result.rows["bob"]["feedback"]).read_text(encoding="utf-8")
    assert "a penalty of 4 points" in page and "Comment: Late" in page

    kit.solved().save(folder / "in/bob_LATE_2_30_hw-1.ipynb")
    assert "new work since it was marked by hand" in kit.grade(folder).rows["bob"]["status"]


def test_a_moodle_groups_mark_reaches_its_members_and_nobody_else(kit, folder):
    for team, draft in [("A_1", kit.solved()), ("C_2", kit.solved(root="root = abs"))]:
        draft.save(folder / f"teams/Team {team}_assignsubmission_file/hw.ipynb")
    shutil.rmtree(folder / "out")
    put(folder / "out/overrides.csv", HEAD + "Team A,,root,3,\nCy Cedar,,penalty,2,Secret\n")
    result = kit.grade(folder, "--roster", put(folder / "sheet.csv", MOODLE), source="teams")
    assert [row["Grade"] for row in kit.rows(folder / "out/upload.csv")] == ["9", "7"]
    assert result.rows["Bob Birch"]["late"] == "yes"
    assert "Draft (not submitted)" in result.rows["Di Dale"]["status"]
    assert "upload.csv first" in result.out and "Allow updating records" in result.out
    with zipfile.ZipFile(folder / "out/feedback.zip") as archive:
        assert len(archive.namelist()) == 2
        assert b"Secret" not in archive.read("Team A_1_assignsubmission_file/hw.html")

    no_groups = put(folder / "sheet.csv", MOODLE.replace("Group", "Other"))
    result = kit.grade(folder, "--roster", no_groups, source="teams")
    assert result.code == 2 and "1 is Ada Ash; for a group" in result.err
