"""Groups as Canvas and Moodle name them."""

import pytest

pytestmark = pytest.mark.usefixtures("no_kernels")
WORKSHEET = """\
Identifier,Full name,Group,Grade,Maximum Grade
Participant {}1,Ada Ash,Team_1,{},10
Participant {}2,Bob Birch,Default group,,10
Participant {}3,Cy Cedar,Default group,,10
"""
GRADEBOOK = 'Student,ID,hw1_small (9)\n"Ash, Ada",1,\n"Birch, Bob",45,\n"Cedar, Cy",46,\n'


def put(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def uploaded(kit, folder, title):
    return [row[title] for row in kit.imported(folder.parent / "roster.csv", folder / "upload.csv")]


@pytest.fixture
def moodle(kit, tmp_path):
    kit.solved().save(tmp_path / "in/Team 1_77_assignsubmission_file/hw.ipynb")
    kit.solved(root="root = abs").save(tmp_path / "in/Default group_assignsubmission_file/hw.ipynb")

    def grade(homework, *words, mark="", **places):
        sheet = put(tmp_path / "roster.csv", WORKSHEET.format(homework, mark, homework, homework))
        return kit.grade(tmp_path, "--roster", sheet, *words, **places)

    return grade


def test_moodles_default_group_gets_its_mark(kit, tmp_path, moodle):
    moodle(1)
    assert uploaded(kit, tmp_path / "out", "Grade") == ["10", "6", "6"]


def test_another_homeworks_worksheet_is_refused_for_groups_too(kit, tmp_path, moodle):
    assert "nothing in a group's submission shows" in moodle(1, mark="3").err
    assert "Ada Ash 11: 3 to 10" in moodle(1, "--column", "Grade", mark="3").out
    assert "is not the one that was filled before" in moodle(2, mark="3").err
    other = kit.master().save(tmp_path / "hw2.ipynb")
    assert "belongs to hw1_small" in moodle(1, master=other, out="next").err
    assert moodle(2, master=other, out="next").code == 0


def test_a_mark_given_before_the_worksheet_follows_the_group(kit, tmp_path, moodle):
    kit.grade(tmp_path)
    put(tmp_path / "out/overrides.csv", "student,id,exercise,points,comment\nTeam 1,77,root,1,\n")
    kit.grade(tmp_path)
    assert "Team_1: root, 1: the group has changed" in moodle(1).out


@pytest.mark.parametrize(
    ("groups", "marks"), [("45,Team_1\n46,Team_1", ["", "6", "6"]), ("45,Red\n46,Red", None)]
)
def test_a_number_in_a_canvas_groups_name_is_not_an_id(kit, tmp_path, groups, marks):
    kit.solved().save(tmp_path / "in/team_1_45_900_hw.ipynb")
    kit.solved(root="root = abs").save(tmp_path / "in/team_1_45_1000_hw.ipynb")
    words = ["--roster", put(tmp_path / "roster.csv", GRADEBOOK)]
    result = kit.grade(tmp_path, *words, "--groups", put(tmp_path / "g.csv", f"id,group\n{groups}"))
    if marks:
        assert uploaded(kit, tmp_path / "out", "hw1_small (9)") == marks
    else:  # it could be Ada's or Bob's
        assert result.code == 2 and "no submission has an id" in result.err
