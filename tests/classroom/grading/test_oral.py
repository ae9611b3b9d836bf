"""A sheet for each student, and a mark that is entered like a written one."""

import pytest

pytestmark = pytest.mark.usefixtures("no_kernels")
ORAL = """\
You may be asked to explain your code.
=== BEGIN MARK SCHEME ===
### `double`
What would it give
for a list?

**Model answer.** The list twice over.
### `{}`
And for minus one?
=== END MARK SCHEME ==="""


def with_an_oral(kit, about="root"):
    master = kit.master()
    master.cells.append(kit.cell(ORAL.format(about), "oral", "markdown", task=True, points=5))
    return master


def test_each_member_has_a_sheet_and_a_mark_of_their_own(kit, tmp_path):
    master, copy = kit.released(with_an_oral(kit), tmp_path)
    assert "minus one" not in copy().text()
    draft = copy(**kit.right | {"double": "def double(x):\n    return twice(x)  # <b>"})
    draft.after("setup", "def twice(x):\n    return 2 * x", "unused = 1")
    draft.save(tmp_path / "in/Red_5_assignsubmission_file/hw.ipynb")
    worksheet = "Identifier,Full name,Group,Grade\n1,Ada,Red,\n2,Bob,Red,\n3,Cy,Blue,\n"
    (roster := tmp_path / "sheet.csv").write_text(worksheet, encoding="utf-8")
    kit.grade(tmp_path, "--roster", roster, master=master)

    sheets = sorted((tmp_path / "out/oral").iterdir())
    assert [path.name for path in sheets] == ["Ada_1.html", "Bob_2.html"]
    sheet = sheets[0].read_text(encoding="utf-8")
    for text in ("for a list?", "minus one?", "return 2 * x", "# &lt;b&gt;", "math.sqrt(x)"):
        assert text in sheet
    assert "twice over" not in sheet and "unused" not in sheet and "MARK SCHEME" not in sheet
    page = (tmp_path / "out/answers/oral.html").read_text(encoding="utf-8")
    assert "The list twice over" in page and "return 2 * x" in page and "../" not in page

    words = [
        "--roster",
        roster,
        "--marks",
        kit.saved_from(page, tmp_path / "m.csv", [("Ada", 3, "")]),
    ]
    rows = kit.grade(tmp_path, *words, master=master).rows
    assert [(rows[n]["score"], rows[n]["whole"]) for n in ("Ada", "Bob")] == [
        ("13", "yes"),
        ("10", "no"),
    ]
    shared = (tmp_path / "out/feedback/Red.html").read_text("utf-8")
    assert "10 / 10<" in shared and "not your mark yet" not in shared
    assert "minus one" not in (tmp_path / "out" / rows["Ada"]["feedback"]).read_text("utf-8")
    copy(**kit.right).save(tmp_path / "in/Red_5_assignsubmission_file/hw.ipynb")
    assert "to confirm: oral" in kit.grade(tmp_path, *words, master=master).rows["Ada"]["status"]


def test_a_question_about_no_exercise_is_refused(kit, tmp_path):
    result = kit.run("release", with_an_oral(kit, "rot").save(tmp_path / "hw.ipynb"), "--no-run")
    assert result.code == 2 and "an oral question is about 'rot'" in result.err
