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


def test_edited_skipped_and_endless_checks_do_not_pass(kit, tmp_path):
    draft = kit.solved(root="def root(x):\n    while True:\n        pass", choice="choice = 'z'")
    draft["double_check"] = "pass"
    draft["choice_check"] = "# NBVAL_SKIP\n%no_such_magic\n" + draft["choice_check"]["source"]
    draft.after("choice_check", kit.cell("# NBVAL_SKIP\n" + kit.blank()["choice_check"]["source"]))
    result = kit.run("check", draft.save(tmp_path / "mine.ipynb"), "--timeout", 2)
    assert result.code == 1 and "Score: 0/3" in result.out
    for sign in (
        "Put it back, in a code cell:\n      check_double(double)",
        "Time limit",
        "Assert",
    ):
        assert sign in result.out


def test_a_notebook_without_checks_gets_advice(kit, tmp_path):
    draft = kit.solved()
    draft.strip()
    result = kit.run("check", draft.save(tmp_path / "mine.ipynb"))
    assert result.code == 2 and "copy your answers into a fresh copy" in result.err


def test_it_warns_of_what_grading_will_do_otherwise(kit, tmp_path):
    (tmp_path / "my_helpers.py").write_text("from math import sqrt", encoding="utf-8")
    draft = kit.solved(root="from my_helpers import sqrt as root", double="double = abs")
    draft.after("double_check", kit.right["double"])
    result = kit.run("check", draft.save(tmp_path / "mine.ipynb"))
    assert "Your code uses my_helpers.py. Hand it in too" in result.out
    assert "Cell 5 defines it again, below the check, and does not count" in result.out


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
    _, copy = kit.released(master, tmp_path)
    draft = copy(double=kit.right["double"], choice=kit.right["choice"])
    result = kit.run("check", draft.save(tmp_path / "mine.ipynb"))
    assert result.code == 0 and "skip  root" in result.out
