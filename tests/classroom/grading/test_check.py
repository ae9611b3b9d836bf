import copy
import json
import re
import subprocess
import sys

from bnn_teach._classroom.grading.running import pool
from bnn_teach.homework import show_score


def test_right_answers_pass_and_hidden_points_are_counted(kit, tmp_path):
    (tmp_path / "letter.txt").write_text("b", encoding="utf-8")
    draft = kit.solved(choice="choice = open('letter.txt').read()")
    draft.after("setup", "1 / 0")
    result = kit.run("check", draft.save(tmp_path / "mine.ipynb"))
    assert result.code == 0
    assert "Score: 3/3 on the visible checks." in result.out
    assert "when your work is graded: 7 points." in result.out
    assert "cell 3 failed" in result.out and "ZeroDivisionError" in result.out


def test_untouched_copy_scores_zero(kit, tmp_path):
    result = kit.run("check", kit.blank().save(tmp_path / "mine.ipynb"))
    assert result.code == 1 and "Score: 0/3" in result.out and "Not answered" in result.out


def test_master_scores_full_marks_where_processes_cannot_be_forked(kit, monkeypatch):
    monkeypatch.setattr(pool, "START_METHOD", "spawn")  # as on Windows and macOS
    result = kit.run("check", kit.path)
    assert result.code == 0 and "Score: 10/10" in result.out


def test_plain_nbval_agrees_on_a_notebook_saved_with_a_wrong_answer(kit, tmp_path):
    draft = kit.solved(double="def double(x):\n    print('thinking')\n    return x")
    error = {"output_type": "error", "ename": "CheckFailed", "evalue": "", "traceback": []}
    draft["double_check"].update(outputs=[error], execution_count=3)
    stale = {"output_type": "stream", "name": "stdout", "text": "from an earlier run"}
    draft["cell-77af"].update(outputs=[stale], execution_count=6)
    path = draft.save(tmp_path / "mine.ipynb")

    result = kit.run("check", path)
    assert result.code == 1
    verdicts = re.findall(r"(?m)^(pass|FAIL)  (\w+)", result.out)
    assert verdicts == [("FAIL", "double"), ("pass", "root"), ("pass", "choice")]
    assert "Not doubled\n      Multiply by two." in result.out

    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-rf", path.name]
    plain = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert re.findall(r"FAILED mine.ipynb::Cell (\d+)", plain.stdout) == ["2"]


def test_edited_deleted_and_endless_checks_do_not_pass(kit, tmp_path):
    loop = "def root(x):\n    while True:\n        pass"
    draft = kit.solved(double="double = abs", root=loop, choice="choice = 'z'")
    draft["double_check"] = "pass"
    draft.pop("choice_check")
    result = kit.run("check", draft.save(tmp_path / "mine.ipynb"), "--timeout", 1)
    assert result.code == 1 and "Score: 0/3" in result.out
    for sign in ("edited, so the original was used", "check missing", "Time limit", "Assert"):
        assert sign in result.out


def test_a_notebook_without_checks_gets_advice(kit, tmp_path):
    draft = kit.solved()
    draft.strip()
    result = kit.run("check", draft.save(tmp_path / "mine.ipynb"))
    assert result.code == 2 and "copy your answers into a fresh copy" in result.err


HELPERS = {"helpers.py": "from more import *", "more.py": "def double(x):\n    return 2 * x"}
# What is in the answer cell of `double`, the cells below its check, and the points for that check.
AT_HOME = {
    "runs_a_file": ("%run helpers.py", [], 2),
    "imports_a_file": ("from helpers import double", [], 2),
    "opens_a_file": ("double = lambda x: int(open('data/two.txt').read()) * x", [], 2),
    "stumbles_first": ("import no_such_library\n1 / 0\ndouble = lambda x: 2 * x", [], 2),
    "needs_a_shell": ("!echo 2 > n.txt\ndouble = lambda x: int(open('n.txt').read()) * x", [], 0),
    "answers_below": (None, ["double = lambda x: 2 * x"], 2),
    "corrects_it_below": ("double = abs", ["double = lambda x: 2 * x"], 0),
    "has_a_helper_below": ("double = lambda x: TWO * x", ["TWO = 2"], 2),
    "replaces_the_check": ("double = check_double = lambda x: 0", [], 0),
    "prints_something_else": ("double = lambda x: 2 * x if x == 3 else 0", [], 0),
}


def test_check_and_grade_give_one_score(kit, tmp_path):
    master = kit.master()
    master["double_check"] = "check_double(double)\nprint(double(5) == 10)"
    master.pop("double_hidden")
    assert kit.run("release", path := master.save(tmp_path / "hw.ipynb")).code == 0
    issued = json.loads((tmp_path / "release/hw.ipynb").read_bytes())
    for name, (answer, below, _) in AT_HOME.items():
        draft = kit.Draft(copy.deepcopy(issued["cells"]), issued["metadata"])
        draft["double"] = answer or draft["double"]["source"]
        draft.after("double_check", *below)
        (draft.save(tmp_path / "in" / name / "hw.ipynb").parent / "data").mkdir()
        for file, text in (HELPERS | {"data/two.txt": "2"}).items():
            (tmp_path / "in" / name / file).write_text(text, encoding="utf-8")
    rows = kit.grade(tmp_path, master=path).rows
    assert {name: float(rows[name]["double"]) for name in rows} == {
        name: points for name, (_, _, points) in AT_HOME.items()
    }
    said = {name: kit.run("check", tmp_path / "in" / name / "hw.ipynb").out for name in AT_HOME}
    for name, (_, _, points) in AT_HOME.items():
        assert f"double  {points}/2" in said[name], name
    assert "Your code uses more.py. Hand it in too" in said["runs_a_file"]
    assert "defined more than once: double (cell 3 counted)" in said["corrects_it_below"]


def test_the_score_cell_and_the_grader_agree_on_partial_credit(kit, tmp_path, capsys):
    checks = {"1;  # why": 2, "1;\n# why\n": 2, "1  # not;": 1, "len('é');": 2, "x = 0; 1": 1}
    cells = [kit.check(source, f"c{n}", 2) for n, source in enumerate(checks)]
    result = kit.run("check", kit.Draft(cells).save(tmp_path / "master.ipynb"))
    show_score(*((f"c{n}", 2, source) for n, source in enumerate(checks)))
    score = f"Score: {sum(checks.values())}/10"
    assert score in result.out and score in capsys.readouterr().out


def test_what_a_notebook_usually_starts_with_works_as_in_jupyter(kit, tmp_path):
    draft = kit.solved()
    draft.after(
        "setup",
        "%matplotlib inline\n%config InlineBackend.figure_format = 'retina'\n%autosave 0",
        "%load_ext autoreload\n%autoreload 2\n!echo hello\nabs?",
        "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()\ndisplay(1)",
        "import ipywidgets\nipywidgets.interact(lambda x: print(x), x=1)",
        "from tqdm.auto import tqdm\nlist(tqdm(range(3)))",
    )
    result = kit.run("check", draft.save(tmp_path / "mine.ipynb"))
    assert result.code == 0 and "failed" not in result.out


def test_an_exercise_with_no_points_may_be_left_out(kit, tmp_path):
    master = kit.master()
    master["cell-77af"]["metadata"]["nbgrader"]["points"] = 0
    _, copy_with = kit.released(master, tmp_path)
    draft = copy_with(double=kit.right["double"], choice=kit.right["choice"])
    result = kit.run("check", draft.save(tmp_path / "mine.ipynb"))
    assert result.code == 0 and "skip  root" in result.out
