"""A decision stays with the work that it judged: one example of each way to get that wrong."""

import json
import re
import shutil
from pathlib import Path

import pytest

from bnn_teach._files import write_table

pytestmark = pytest.mark.usefixtures("no_kernels")
NAMES = {1: "Ash, Ada", 2: "Birch, Bob", 3: "Cedar, Cy"}
ADA, BOB, CY = NAMES.values()


class Course:
    """Ada and Bob are a group, and Cy works alone. The code is worth 10 points, the essay 4."""

    def __init__(self, kit, folder):
        self.kit, self.folder, self.out = kit, folder, folder / "out"
        self.master, self.copy = kit.released(kit.with_an_essay(), folder)
        self.roster, self.groups = dict.fromkeys(NAMES, ""), "1,Red\n2,Red\n"
        self.hand_in("red_1_10")
        self.hand_in("cedarcy_3_11")

    def hand_in(self, start, **answers):
        draft = self.copy(**self.kit.right | {"essay": "Signs."} | answers)
        return draft.save(self.folder / "in" / f"{start}_hw.ipynb")

    def add(self, *rows):
        with (self.out / "overrides.csv").open("a", encoding="utf-8") as file:
            print(*rows, sep="\n", file=file)

    def edit(self, old, new):
        text = (path := self.out / "overrides.csv").read_text(encoding="utf-8")
        assert old in text
        path.write_text(text.replace(old, new), encoding="utf-8")

    def say_yes(self, question):
        rows = self.kit.rows(path := self.out / "overrides.csv")
        (row,) = (row for row in rows if row["confirm"].startswith(question))
        row["confirm"] = "yes"
        write_table(path, [rows[0], *(each.values() for each in rows)])

    def page(self):
        return (self.out / "answers/essay.html").read_text(encoding="utf-8")

    def save(self, name, *marks, page=None):
        return self.kit.saved_from(page or self.page(), self.folder / f"{name}.csv", marks)

    def grade(self, *files):
        rows = "".join(f'"{NAMES[key]}",{key},{cell}\n' for key, cell in self.roster.items())
        roster, groups = self.folder / "roster.csv", self.folder / "groups.csv"
        roster.write_text(f"Student,ID,hw1_small (7)\n{rows}", encoding="utf-8")
        groups.write_text(f"id,group\n{self.groups}", encoding="utf-8")
        words = ["--roster", roster, "--groups", groups, *(["--marks", *files] if files else [])]
        result = self.kit.grade(self.folder, *words, master=self.master)
        if result.code == 0:
            result.upload = [
                r["hw1_small (7)"] for r in self.kit.imported(roster, self.out / "upload.csv")
            ]
            result.summary = (self.out / "summary.html").read_text(encoding="utf-8")
        return result


@pytest.fixture
def course(kit, tmp_path, no_kernels):
    course = Course(kit, tmp_path)
    assert course.grade().upload == ["", "", ""]
    return course


def test_a_members_comment_changes_no_number_and_penalties_add(course):
    course.add("Red,,essay,4,Clear", ",1,essay,,Well argued", "Red,,penalty,2,", ",2,penalty,50%,")
    result = course.grade()
    assert result.upload == ["12", "5", ""] and "confirm" not in result.out
    page = (course.out / result.rows[ADA]["feedback"]).read_text(encoding="utf-8")
    assert "Comment: Clear" in page and "Comment: Well argued" in page


def test_part_of_a_score_never_reaches_the_roster(course):
    course.roster = {1: "17", 2: "", 3: "35"}
    (course.folder / "in/cedarcy_3_11_hw.ipynb").write_text("{", encoding="utf-8")
    result = course.grade()
    assert (result.rows[ADA]["score"], result.rows[ADA]["whole"]) == ("10", "no")
    assert course.grade(course.save("zero", (CY, 0, ""))).upload == ["17", "", "35"]
    (course.folder / "in/cedarcy_3_11_hw.ipynb").unlink()
    result = course.grade()
    assert result.upload == ["17", "", "35"] and "not in this download" in result.rows[CY]["status"]
    course.add(",3,total,0,Nothing handed in")
    assert course.grade().upload == ["17", "", "0"]


def test_each_change_to_the_roster_is_named_with_its_reason(course):
    course.add("Red,,essay,3,", ",3,essay,2,")
    course.roster = dict(zip(NAMES, course.grade().upload, strict=True)) | {3: "9"}
    course.add(",2,root,1,Copied from a book")
    result = course.grade()
    for change in ("root from 4 to 1 (by hand: Copied from a book)", "9 did not come from this"):
        assert change in result.out and change in result.summary
    assert f"{BOB} 2: 13 to 10." in result.out and f"{CY} 3: 9 to 12." in result.out
    assert ADA not in result.out


@pytest.mark.parametrize("how", ["saved", "saved, and taken in late", "typed", "in a plain file"])
def test_a_mark_does_not_pass_to_a_new_answer(course, how):
    files = [course.save("marks", (CY, 4, ""))]
    course.hand_in("cedarcy_3_12", essay="Habit.")
    if how == "typed":
        files = course.add(",3,essay,4,") or []
    elif how != "saved":
        course.grade()
    if how == "in a plain file":
        files[0].write_text("student,id,exercise,points,comment\n,3,essay,4,", encoding="utf-8")
    result = course.grade(*files)
    assert result.upload[2] == "" and "to confirm: essay (new work" in result.rows[CY]["status"]
    assert "In doubt: 4" in course.page()
    course.edit("New work since it was marked by hand. Keep it?", "Yes")
    assert course.grade().upload[2] == "14"
    course.hand_in("cedarcy_3_13", essay="A third.")
    assert course.grade().upload[2] == "", "one yes confirms it once"


def test_editing_a_comment_confirms_nothing(course):
    course.add(",3,essay,4,Godo")
    course.grade()
    course.hand_in("cedarcy_3_12", essay="Habit.")
    course.grade()
    course.edit("Godo", "Good")
    assert course.grade().upload[2] == ""
    course.edit(",4,Good", ",3,Good")
    assert course.grade().upload[2] == "13"


def test_a_change_to_one_answer_leaves_the_others_decisions_alone(course):
    course.hand_in("cedarcy_3_12", root="def helper(x):\n    return x\n\n\nroot = helper")
    course.grade()
    course.add(",3,essay,4,", ",3,root,1,")
    course.hand_in(
        "cedarcy_3_13", root="def helper(x):\n    return x\n\n\nroot = helper", choice="0"
    )
    assert course.grade().upload[2] == "8"


def test_an_appeal_stands_when_the_marks_come_again(course):
    page = course.page()
    course.grade(first := course.save("marks", (CY, 2, "Thin")))
    course.edit(",2,Thin", ",3.5,Appeal upheld")
    result = course.grade(first, shutil.copy(first, course.folder / "marks (1).csv"))
    assert result.upload[2] == "13.5" and "0 new decisions; 1 taken in before" in result.out
    assert "Thin" in result.summary.partition("replaced or withdrawn")[2]

    result = course.grade(course.save("colleague", (CY, 1, ""), page=page))
    assert result.upload[2] == "" and "it was given 1 and also 3.5" in result.out
    assert course.grade(course.save("settled", (CY, 3, ""))).upload[2] == "13"
    rows = course.kit.rows(course.out / "overrides.csv")
    assert [row["points"] + row["confirm"] for row in rows if row["points"]] == ["3"]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"points": 2}, "it was given out of 4, not 2"),
        ({"question": "Explain."}, "the master has changed"),
    ],
)
def test_a_mark_is_for_one_question_and_one_scale(course, change, why):
    course.add(",3,essay,3,", ",3,penalty,10%,")
    course.grade()
    course.kit.with_an_essay(**change).save(course.master)
    assert course.grade().rows[CY]["status"].startswith(f"to confirm: essay ({why}); penalty")


def test_a_mark_for_an_exercise_that_has_gone_is_asked_about(course):
    course.add(",3,essay,3,")
    course.grade()
    course.kit.master().save(course.master)
    assert "essay, 3: the master has no such exercise now" in course.grade().out


def test_a_yes_for_a_group_that_is_not_there_lets_none_of_its_members_off(course):
    course.add("Red,,penalty,10%,")
    course.grade()
    course.groups = "1,Blue\n2,Blue\n"
    course.grade()
    course.say_yes("Red is not in this download")
    assert "penalty (Red is not in this download)" in course.grade().rows[BOB]["status"]


def test_a_groups_decision_is_asked_about_when_its_people_change(course):
    course.add("Red,,essay,4,", "Red,,penalty,3,")
    assert course.grade().upload == ["11", "11", ""]
    course.groups = "1,Blue\n2,Blue\n"
    result = course.grade()
    assert "penalty (Red is not in this download)" in result.rows[BOB]["status"]
    course.edit("Red,", "Blue,")
    assert course.grade().upload == ["", "", ""]
    course.say_yes("A file is named for red, which is no group now")
    assert course.grade().upload == ["11", "11", ""]
    course.groups = "1,Blue\n3,Blue\n"
    assert f"{CY} joined, {BOB} left" in course.grade().out


def test_a_file_stays_with_its_group_when_its_uploader_moves(course):
    (course.folder / "in/cedarcy_3_11_hw.ipynb").unlink()
    course.hand_in("blue_3_12", root="root = abs")
    course.groups += "3,Blue\n"
    course.grade()
    course.add(",1,essay,4,", ",2,essay,4,", ",3,essay,4,")
    assert course.grade().upload == ["14", "14", "10"]
    course.groups = "1,Blue\n2,Red\n3,Blue\n"
    result = course.grade()
    assert [result.rows[name]["file"][:3] for name in NAMES.values()] == ["blu", "red", "blu"]
    assert f"{ADA} 1: moved to Blue from Red, whose 14 the roster may have" in result.out


def test_a_member_who_leaves_is_a_question_until_it_is_answered(course):
    course.kit.master().save(course.master)
    assert course.grade().upload == ["10", "10", "10"]
    course.groups = "1,Red\n"
    for _ in range(2):
        result = course.grade()
        assert f"{BOB} 2: has no part in the work of Red, whose 10 the roster" in result.out
    course.say_yes("Has no part")
    result = course.grade()
    assert result.upload == ["10", "", "10"] and "in doubt" not in result.out


@pytest.mark.parametrize("how", ["another version", "split", "broken later", "a missing library"])
def test_doubtful_work_is_held_and_asked_about_once(course, how):
    draft, facts = course.copy(**course.kit.right, essay="Signs."), "the checks give 10"
    if how == "another version":
        draft.metadata["bnn_teach"]["graded"][0]["source"] = "check_double(double, 5)"
    elif how == "split":
        draft, facts = course.copy(root=course.kit.right["root"], essay="Signs."), "answers double"
    elif how == "a missing library":
        draft["root"], facts = "from no_such_library import root", "it needs no_such_library"
    path = draft.save(course.folder / "in/cedarcy_3_12_hw.ipynb")
    if how == "broken later":
        path.write_text("{", encoding="utf-8")
    course.grade()
    course.add(",3,essay,4,")
    result = course.grade()
    assert (result.upload[2], result.rows[CY]["whole"]) == ("", "no")
    assert "Marks in doubt (1)" in result.summary and facts in result.summary
    questions = [
        r["confirm"] for r in course.kit.rows(course.out / "overrides.csv") if r["confirm"]
    ]
    assert len(questions) == 1 and facts.casefold() in questions[0].casefold()
    course.edit("as graded,,", "as graded,,I will ask")
    assert course.grade().upload[2] == "", "a comment is no answer"
    course.say_yes(questions[0][:12])
    for _ in range(2):
        result = course.grade()
        assert result.upload[2] == result.rows[CY]["score"] and "in doubt" not in result.summary


def test_a_total_answers_every_question_about_its_student(course):
    (course.folder / "in/cedarcy_3_12_hw.ipynb").write_text("{", encoding="utf-8")
    course.grade()
    course.add(",3,total,9,")
    result = course.grade()
    assert result.upload[2] == "9" and "in doubt" not in result.out
    assert "as graded" not in (course.out / "overrides.csv").read_text(encoding="utf-8")


def test_a_change_is_measured_from_the_last_whole_mark(course):
    course.add(",3,essay,4,")
    assert course.grade().upload[2] == "14"
    course.hand_in("cedarcy_3_12", essay="Habit.")
    assert f"{CY} 3: 14 to no mark" in course.grade().out
    assert "to no mark" not in course.grade().out
    result = course.grade(course.save("again", (CY, 1, "Thin")))
    assert f"{CY} 3: 14 to 11. Why: essay from 4 to 1" in result.out
    assert "That changes 1 mark" in result.out


def test_a_question_has_both_marks_and_a_late_student_one_instruction(course):
    course.hand_in("cedarcy_LATE_3_12", root="root = abs")
    assert "Add a penalty" in course.grade().summary
    course.add(",3,root,3,Appeal", ",3,penalty,10%,")
    course.hand_in("cedarcy_LATE_3_13")
    summary = course.grade().summary
    assert "root, 3: new work since it was marked by hand, and the checks now give 4" in summary
    assert "penalty, 10%: new work" in summary and "Add a penalty" not in summary


@pytest.mark.parametrize("name", [f'"{ADA}"', "Ada Ash", "ada", "Red"])
def test_one_students_name_with_anothers_id_is_refused(course, name):
    course.add(f"{name},3,root,1,")
    result = course.grade()
    assert result.code == 2 and f"the id 3 is {CY}'s, not {name.strip(chr(34))}'s" in result.err


@pytest.mark.parametrize("name", ["cedarcy", "Cy Cedar", "CEDAR", ""])
def test_a_name_may_be_spelt_as_the_download_or_a_person_would(course, name):
    course.add(f"{name},3,essay,1,")
    assert course.grade().upload[2] == "11" and CY in course.page()


@pytest.mark.parametrize("blank", ["as handed out", "with a scratch cell", "without metadata"])
def test_a_blank_notebook_stays_blank_when_the_master_is_reworded(course, blank):
    draft, master = course.copy(), course.kit.with_an_essay(question="Why is a root never below 0?")
    master["asks"] = "Say why the square root of four is not minus two."
    master["root"] = master["root"]["source"].replace(":\n", ':\n    """The positive one."""\n', 1)
    if blank != "as handed out":
        draft.after("setup", "1 + 1")
    if blank == "without metadata":
        draft.strip()
    draft.save(course.folder / "in/cedarcy_3_12_hw.ipynb")
    master.save(course.master)
    row = course.grade().rows[CY]
    assert (row["score"], row["file"]) == ("10", "cedarcy_3_11_hw.ipynb")


def test_an_answer_is_found_under_an_earlier_wording_or_inside_the_question(course):
    stripped = course.copy(**course.kit.right, essay="Found by its place.")
    stripped.strip()
    stripped.save(course.folder / "in/cedarcy_3_12_hw.ipynb")
    course.hand_in("red_1_13", essay="YOUR ANSWER HERE", asks="Why? I typed here.")
    course.kit.with_an_essay(question="Say why the square root of four is not -2.").save(
        course.master
    )
    course.grade()
    assert "Found by its place." in course.page() and "I typed here." in course.page()
    assert "minus two" not in course.page()


def test_marks_are_not_lost_while_overrides_csv_is_open_in_excel(course, monkeypatch):
    saved, real = course.save("marks", (CY, 4, "")), Path.replace

    def locked(source, target):
        if target.name == "overrides.csv":
            raise PermissionError
        return real(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        assert "close it in Excel" in course.grade(saved).err
    assert course.grade(saved).upload[2] == "14"


def test_an_old_copy_of_overrides_csv_undoes_nothing_and_its_new_rows_count(course):
    course.add(",3,root,1,", ",3,penalty,1,")
    course.grade()
    left_open = (path := course.out / "overrides.csv").read_bytes()
    assert course.grade(course.save("marks", (CY, 4, ""), ("Red", 3, ""))).upload[2] == "10"
    course.edit("root,1", "root,2")
    course.grade()
    path.write_bytes(left_open)
    course.add(",1,penalty,2,")
    result = course.grade()
    assert result.upload == ["11", "13", "11"] and "an older copy" in result.out
    path.unlink()
    assert course.grade().upload == ["11", "13", "11"]
    course.edit("root,2", "root,")
    assert course.grade().upload[2] == "13"
    path.write_text("student,id,exercise,points,comment\n", encoding="utf-8")
    assert course.grade().upload == ["13", "13", "14"], "a new file keeps the pages' marks"


def test_a_yes_in_an_old_copy_answers_only_the_question_that_stood_in_it(course):
    course.add(",3,essay,4,")
    course.hand_in("cedarcy_3_12", essay="Habit.")
    course.grade()
    asked = (path := course.out / "overrides.csv").read_bytes()
    course.hand_in("cedarcy_3_13", essay="A third.")
    course.grade()
    for _ in range(2):
        path.write_bytes(re.sub(rb"New work.*?Keep it\?", b"yes", asked))
        assert course.grade().upload[2] == ""


@pytest.mark.parametrize("full_at", ["decisions.json", "overrides.csv"])
def test_a_disk_that_fills_between_the_files_settles_no_doubt(course, monkeypatch, full_at):
    saved, real = course.save("marks", (CY, 4, "")), Path.replace
    course.hand_in("cedarcy_3_12", essay="Habit.")
    course.grade()

    def full(source, target):
        if target.name == full_at:
            raise OSError(28, "No space left on device")
        return real(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", full)
        assert course.grade(saved).code == 2
    assert course.grade().upload[2] == ""
    assert "to confirm: essay (new work" in course.grade(saved).rows[CY]["status"]


@pytest.mark.parametrize(
    ("text", "message"), [("{", "is damaged"), ('{"format": 3}', "a later bnn-teach")]
)
def test_a_record_that_cannot_be_read_is_refused_and_its_doubts_outlive_it(course, text, message):
    course.add(",3,essay,4,")
    course.hand_in("cedarcy_3_12", essay="Habit.")
    course.grade()
    (course.out / "decisions.json").write_text(text, encoding="utf-8")
    assert message in course.grade().err
    (course.out / "decisions.json").unlink()
    assert "to confirm" in course.grade().rows[CY]["status"]


def test_a_folder_of_the_second_release_keeps_every_decision(kit, tmp_path):
    """Never regenerate the archive: it stands for the files that users already have."""
    shutil.unpack_archive(Path(__file__).with_name("written_by_2bfdcc0.zip"), tmp_path)
    before = kit.rows(tmp_path / "out/overrides.csv")
    words = ["--roster", tmp_path / "roster.csv", "--groups", tmp_path / "groups.csv"]
    words += ["--marks", tmp_path / "saved.csv"]  # from before Cy's appeal
    first, second = (kit.grade(tmp_path, *words, master=tmp_path / "hw1_small.ipynb") for _ in "12")
    for change in (
        "Ada 1: 8 to 12",
        "Bob 2: 13 to 11",
        "Di 4: 13 to no mark",
        "Ed 5: 2 to no mark",
    ):
        assert change in first.out
    assert "Marks that change (5)" in first.out and "Marks that change" not in second.out
    assert second.rows == first.rows and "edited" not in first.out
    uploaded = {row["ID"]: row["Homework 1 (9)"] for row in kit.rows(tmp_path / "out/upload.csv")}
    assert uploaded == {"1": "12", "2": "11", "3": "9.5"}
    after = kit.rows(tmp_path / "out/overrides.csv")
    assert [{name: row[name] for name in before[0]} for row in after] == before


def test_a_folder_of_the_third_release_keeps_every_decision_and_doubt(kit, tmp_path):
    """Never regenerate this archive either."""
    shutil.unpack_archive(Path(__file__).with_name("written_by_4f63da6.zip"), tmp_path)

    def stored():
        tables = [list(row.values())[:5] for row in kit.rows(tmp_path / "out/overrides.csv")]
        tables += [(r["score"], r["whole"]) for r in kit.rows(tmp_path / "out/grades.csv")]
        tables += kit.imported(tmp_path / "roster.csv", tmp_path / "out/upload.csv")
        return tables, json.loads((tmp_path / "out/decisions.json").read_bytes())["decisions"]

    before = stored()
    words = ["--roster", tmp_path / "roster.csv", "--groups", tmp_path / "groups.csv"]
    words += ["--marks", tmp_path / "saved.csv"]
    result = kit.grade(tmp_path, *words, master=tmp_path / "hw1_small.ipynb")
    assert stored() == before and "Marks that change" not in result.out


def test_an_exercise_with_no_points_can_be_added_after_the_copies_went_out(course):
    course.add(",3,essay,4,", ",3,penalty,1,", ",1,total,9,")
    course.grade()
    kit, master = course.kit, course.kit.with_an_essay()
    answer = kit.cell("def half(x):\n    return x / 2", "half", solution=True)
    master.after("choice_hidden", answer, kit.check("assert half(4) == 2", "half_check", 0))
    master.save(course.master)
    result = course.grade()
    assert result.upload == ["9", "", "13"] and result.rows[CY]["status"] == "penalty: 1"


def test_a_blank_optional_exercise_is_skipped_on_every_page(kit, tmp_path):
    master = kit.master()
    master["cell-77af"]["metadata"]["nbgrader"]["points"] = 0
    path, copy = kit.released(master, tmp_path)
    copy(double=kit.right["double"], choice=kit.right["choice"]).save(tmp_path / "in/ada.ipynb")
    assert kit.grade(tmp_path, master=path).rows["ada"]["status"] == "ok"
    assert "<td>root</td>" not in (tmp_path / "out/summary.html").read_text(encoding="utf-8")
    page = (tmp_path / "out/feedback/ada.html").read_text(encoding="utf-8")
    assert "Skipped" in page and "Not answered" not in page


def test_a_written_mark_comes_with_its_question_and_none_of_the_model_answer(course):
    course.add(",3,essay,1,")
    page = (course.out / course.grade().rows[CY]["feedback"]).read_text(encoding="utf-8")
    assert "not minus two?" in page and "left no comment" in page and "By convention" not in page
