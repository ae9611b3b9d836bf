"""A master written for nbgrader, with none of this course's habits."""

from types import SimpleNamespace

import pytest

SQUARES = "def squares(n):\n    return [i * i for i in range(1, n + 1)]"
USES_SQUARES = """\
original = squares
del squares
try:
    total(1)
except NameError:
    pass
else:
    raise AssertionError("total does not use squares")
finally:
    squares = original"""


def master(kit):
    return kit.Draft(
        [
            kit.cell("import time\nfrom tools import LIMIT\nwords = open('data/words.txt').read()"),
            kit.cell(SQUARES, "squares", solution=True),
            kit.check("%%time\nassert squares(2) == [1, 4]", "first", 0.5),
            kit.check(
                "print('took', time.time())\nprint(squares(LIMIT) == [1, 4, 9])", "prints", 1
            ),
            kit.cell(
                "def total(n):\n    print('hm')\n    return sum(squares(n))", "q2", solution=True
            ),
            kit.check(USES_SQUARES, "patches", 1),
            kit.check("(total(1) == 1) + (total(2) == 5)", "partial", 2),
            kit.cell("answer = len(words)", "q3", solution=True),
            kit.check("assert answer == 5", "q3-test", 1),
            kit.cell("answer = 7", "q4", solution=True),
            kit.check("assert answer == int(open(f'key{1}.txt').read())\nabs(0);", "q4-test", 1),
            kit.cell("Why?", kind="markdown"),
            kit.cell("Because.", "essay", "markdown", solution=True, grade=True, points=2),
            kit.cell("Be tidy.", "style", "markdown", task=True, locked=True, points=1),
        ]
    )


@pytest.fixture(scope="module")
def graded(kit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("conventions")
    path = master(kit).save(folder / "ps1.ipynb")
    (folder / "tools.py").write_text("LIMIT = 3", encoding="utf-8")
    (folder / "key1.txt").write_text("7", encoding="utf-8")
    (folder / "data").mkdir()
    (folder / "data" / "words.txt").write_text("hello", encoding="utf-8")

    right, half, stripped = master(kit), master(kit), master(kit)
    right["q2"] = "def total(n):\n    return sum(squares(n))"
    right["squares"] = SQUARES.replace("return", "time.sleep(0.01)\n    return")  # ms, not μs
    right["essay"] = "My <b>own</b> words."
    half["squares"] = "def squares(n):\n    return [1, 4][:n]"
    half["q2"] = "def total(n):\n    return 1"
    half["q4"] = "answer = 5"
    stripped["essay"] = "Found by its place."
    stripped.strip()
    for name, draft in {"right": right, "half": half, "stripped": stripped}.items():
        draft.save(folder / "in" / f"{name}.ipynb")

    def grade():
        result = kit.run("grade", path, folder / "in", "--out", folder / "out", "--jobs", 1)
        assert result.code == 0, result.err
        return {row["student"]: row for row in kit.rows(folder / "out" / "grades.csv")}

    return SimpleNamespace(rows=grade(), grade=grade, out=folder / "out")


def test_each_kind_of_check_gives_its_points(graded):
    columns = ("squares", "q2", "q3", "q4", "essay", "style", "score", "max_score")
    table = {name: [row[column] for column in columns] for name, row in graded.rows.items()}
    assert table["right"] == table["stripped"] == ["1.5", "3", "1", "1", "", "", "6.5", "9.5"]
    assert table["half"] == ["0.5", "1", "1", "0", "", "", "2.5", "9.5"]
    assert "unexpected output in prints" in graded.rows["half"]["status"]


def test_hand_marked_answers_are_shown_listed_and_then_counted(graded):
    assert graded.rows["right"]["status"] == "to mark by hand: essay, style"
    page = graded.out / "feedback" / "right.html"
    assert "My &lt;b&gt;own&lt;/b&gt; words." in page.read_text(encoding="utf-8")
    assert "Found by its place." in page.with_stem("stripped").read_text(encoding="utf-8")

    overrides = graded.out / "overrides.csv"
    text = overrides.read_text(encoding="utf-8")
    text = text.replace("right,,essay,,", "right,,essay,1.5,Nearly")
    overrides.write_text(text.replace("right,,style,,", "right,,style,0,"), encoding="utf-8")
    row = graded.grade()["right"]
    assert (row["score"], row["essay"], row["style"], row["status"]) == ("8", "1.5", "0", "ok")
    assert "Nearly" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("assert double(1) == 3", "in double_check: AssertionError"),
        ("%no_such_magic\nassert False", "in double_check: UsageError"),
    ],
)
def test_a_master_that_fails_its_own_checks_is_refused(kit, tmp_path, source, message):
    broken = kit.master()
    broken["double_check"] = source
    broken["double_check"]["metadata"]["tags"] = ["raises-exception"]
    submission = kit.solved().save(tmp_path / "ada.ipynb")
    out = tmp_path / "out"
    result = kit.run("grade", broken.save(tmp_path / "hw.ipynb"), submission, "--out", out)
    assert result.code == 2 and message in result.err
    assert not (out / "grades.csv").exists()
