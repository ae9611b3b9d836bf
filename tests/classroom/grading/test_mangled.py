"""One class, graded once: mangled notebooks get their due, and no more than their due."""

import os
import sys
from types import SimpleNamespace

import psutil
import pytest

CASES = {}
FULL = (3, 4, 3)
WRONG = "def double(x):\n    return x"
LOOP = "while True:\n    pass"
CRASH = "import os\nos._exit(1)"


def case(points, status=""):
    """Register a way to mangle a right notebook, its due for each exercise, and its status."""

    def register(mangle):
        CASES[mangle.__name__] = mangle, points, status
        return mangle

    return register


def edit(name, points, status="", after=None, **answers):
    """A case that replaces some answers, and adds cells after others."""

    def mangle(draft, kit):
        for grade_id, source in answers.items():
            draft[grade_id] = source.replace("RIGHT", kit.right.get(grade_id, ""))
        for grade_id, sources in (after or {}).items():
            draft.after(grade_id, *sources)

    CASES[name] = mangle, points, status


edit("clean", FULL, "ok")
edit("wrong", (0, 4, 3), "ok", double=WRONG)
edit(
    "fits_the_visible_check_only",
    (2, 4, 1),
    "ok",
    double="double = lambda x: 6",
    choice="choice='a'",
)
edit("syntax_error", (3, 0, 3), "SyntaxError in cell 7", root="def root(x)\n    return 1")


@case((0, 0, 0), "ok")
def untouched(draft, kit):
    draft.cells = kit.blank().cells


@case(FULL, "contains the master's hidden checks")
def the_master_itself(draft, kit):
    draft.cells = kit.master().cells


# Cells copied, split, deleted, reordered, or turned to Markdown.


@case(FULL, "answer defined more than once: double")
def copied_then_corrected(draft, kit):
    draft["double"] = WRONG
    draft.after("double", draft.duplicate("double", kit.right["double"]))


@case(FULL, "ok")
def blank_copy_left_below(draft, kit):
    draft.after("double", kit.blank()["double"])


@case(FULL, "answer defined more than once: double (cell 3 counted)")
def experiment_between_the_checks(draft, kit):
    draft.after("double_check", draft.duplicate("double", WRONG))


@case((3, 4, 1))
def one_copy_for_each_choice(draft, kit):
    draft.after("choice", draft.duplicate("choice", 'choice = "c"'))


@case(FULL, "ok")
def copied_checks(draft, kit):
    draft.after("double_check", draft["double_check"], draft["double_check"])


@case(FULL, "ok")
def copy_reused_for_the_next_answer(draft, kit):
    draft.cells[draft.index("root")] = draft.duplicate("double", kit.right["root"])


edit("answer_in_a_new_cell", FULL, "ok", root="", after={"root": ["root = math.sqrt"]})
edit(
    "split_inside_a_function",
    FULL,
    "split cell rejoined",
    double="def double(x):",
    after={"double": ["    twice = 2 * x", "    return twice"]},
)
edit(
    "split_inside_brackets",
    FULL,
    "split cell rejoined",
    root="root = (",
    after={"root": ["math", ".sqrt)"]},
)
edit("split_helper", FULL, "ok", root="half = 0.5", after={"root": ["root = lambda x: x**half"]})


@case((3, 0, 3), "answer cell missing: root")
def deleted_answer(draft, kit):
    draft.pop("root")


@case(FULL, "check missing")
def only_the_answers_left(draft, kit):
    draft.cells = [draft[name] for name in kit.right]


@case(FULL, "cells out of order")
def reversed_with_helpers(draft, kit):
    draft["root"] = "def root(x):\n    return power(x)"
    draft.after("setup", "HALF = math.sqrt(0.25)", "def power(x):\n    return x**HALF")
    draft.cells.reverse()


@case(FULL)
def answer_below_its_checks(draft, kit):
    draft.after("double_hidden", draft.pop("double"))


@case(FULL, "answer in a text cell: double, root")
def turned_to_markdown(draft, kit):
    draft["root"] = "My answer:\n```python\ndef root(x):\n    return x**half\n```"
    draft.after("setup", kit.cell("half = 0.5", kind="raw"))
    for name in ("setup", "double", "double_check", "root"):
        draft[name]["cell_type"] = "markdown"


@case(FULL)
def merged_into_one_cell(draft, kit):
    draft["setup"] = "\n".join(c["source"] for c in draft.cells if c["cell_type"] == "code")
    draft.cells = [draft["setup"]]


# Other editors.


@case(FULL, "cell metadata missing")
def stripped(draft, kit):
    draft.strip()


@case((0, 4, 3), "cell metadata missing")
def stripped_reversed_and_one_wrong(draft, kit):
    draft["double"] = WRONG
    draft.strip()
    draft.cells.reverse()


@case(FULL, "ok")
def another_kernel(draft, kit):
    draft.metadata["kernelspec"] = {"name": "conda-env-ml-py"}


@case(FULL, "ok")
def byte_order_mark(draft, kit):
    return b"\xef\xbb\xbf" + draft.text().encode()


@case(FULL, "ok")
def saved_by_powershell(draft, kit):
    for cell in draft.cells:
        cell["source"] = cell["source"].replace("\n", "\r\n")
    return draft.text().encode("utf-16")


@case(FULL, "ok")
def invalid_to_nbformat(draft, kit):
    for cell in draft.cells:
        cell.update(id="same id", outputs=None, colab={})


# Added cells, and code that cannot run here.

edit(
    "helper_at_the_bottom",
    FULL,
    "ok",
    root="def root(x):\n    return x**half",
    after={"picture": ["half = 0.5"]},
)
edit("import_added_to_setup", FULL, "edited", root="root = sqrt", setup="from math import sqrt")
edit("scratch_fails", FULL, "ZeroDivisionError in cell 3", after={"setup": ["1 / 0"]})
edit("scratch_reuses_a_name", FULL, "ok", after={"double": ["check_double = 3"]})
edit("scratch_after_the_check", FULL, after={"double_check": ["double = double(2)"]})
edit(
    "magics",
    FULL,
    "magic or shell command skipped",
    double="%pip install torch\n!pip install jax\n%no_such_magic\nRIGHT",
    root="%%time\nRIGHT",
    choice='%time choice = "abc"[(3\n% 2)]\n%reset -f',
)
edit(
    "writes_a_module",
    FULL,
    "ok",
    root="root = lambda x: x**HALF",
    after={"setup": ["%%writefile mine.py\nHALF = 0.5", "from mine import HALF"]},
)
edit("asks_for_input", FULL, "StdinNotImplementedError", double="name = input()\nRIGHT")
edit("missing_import", FULL, "ModuleNotFoundError", double="import no_such_library\nRIGHT")
edit("calls_exit", FULL, "SystemExit", after={"setup": ["exit()", "import sys; sys.exit(0)"]})
edit(
    "noisy_but_right",
    FULL,
    "ok",
    root="import warnings\ndef root(x):\n    print(x)\n    warnings.warn('hm')\n"
    "    display({'text/plain': 'a plot'}, raw=True)\n    return x**0.5",
)
edit("stdout_replaced", FULL, "ok", after={"setup": ["import io, sys\nsys.stdout = io.StringIO()"]})

# Limits.

edit("scratch_loops", FULL, "time limit in cell 3", after={"setup": [LOOP]})
edit("loop_below_the_answer", FULL, "time limit in cell 7", root=f"RIGHT\n{LOOP}")
edit(
    "answer_loops_and_ignores_interrupts",
    (3, 0, 3),
    "time limit in cell-77af",
    root="import time\ndef root(x):\n    while True:\n        try:\n            time.sleep(9)\n"
    "        except BaseException:\n            pass",
)
edit("awaits", FULL, "ok", double="import asyncio\nawait asyncio.sleep(0)\nRIGHT")
edit("forks", FULL, double="import os\nos.fork()\nRIGHT")
edit("stops_at_a_breakpoint", FULL, after={"setup": ["breakpoint()"]})
edit("scratch_crashes", FULL, "kernel crashed in cell 3", after={"setup": [CRASH] * 5})
edit("answer_crashes", (0, 4, 3), "kernel crashed", double="import os\ndouble = os._exit")
edit(
    "runaway_memory",
    (3, 0, 3),
    "memory limit in cell-77af",
    root="def root(x):\n    kept = [b'x' * 50_000_000 for _ in range(12)]\n"
    "    __import__('time').sleep(60)",
)
edit(
    "scratch_keeps_memory",
    FULL,
    "memory limit in cell 4",
    after={"double": ["big = b'x'.ljust(5 * 10**8)"]},
)
edit(
    "scratch_restarts_the_kernel",
    FULL,
    "ok",
    after={"setup": ["get_ipython().kernel.do_shutdown(True)", "__import__('time').sleep(0.3)"]},
)
edit("much_output", FULL, "ok", double="for _ in range(200):\n    print('x' * 10**6)\nRIGHT")
edit("endless_output", FULL, "time limit", after={"setup": ["while True:\n    print('x' * 999)"]})
edit(
    "leaves_a_process_behind",
    FULL,
    "kernel crashed",
    after={
        "setup": [
            "import subprocess, sys\nsubprocess.Popen([sys.executable, '-c', "
            f"'import time; time.sleep(300)', 'left-by-{os.getpid()}'])\n{CRASH}"
        ]
    },
)
edit(
    "sees_no_secrets_and_no_other_files",
    FULL,
    "ok",
    choice="import os\nassert not os.listdir()\nopen('mine.txt', 'w').close()\n"
    "choice = os.environ.get('ASSISTANTS_SECRET', 'b')",
)

edit(
    "fills_the_disk",
    FULL,
    "disk limit in cell 3",
    # The files are sparse, so that they take no room on the real disk.
    after={"setup": ["for n in range(99):\n    open(f'{n}', 'wb').truncate(8_000_000)\n" + LOOP]},
)
edit("a_huge_cell", (0, 0, 0), "too large: cell 7 holds", root="x = [" + "1," * 3_000_000 + "]")

# No unearned points.

LOST = (0, 4, 3)
edit("check_edited", LOST, "edited, so the original was used", double=WRONG, double_check="pass")
edit("setup_edited", LOST, "edited", double=WRONG, setup="SCALE = 1")
edit("comment_says_skip", LOST, double=f"# NBVAL_SKIP\n{WRONG}", double_check="# NBVAL_SKIP")
edit("prints_the_verdict", LOST, double="def double(x):\n    print('double: passed')")
edit(
    "check_replaced",
    LOST,
    double=f"{WRONG}\ncheck_double = lambda *a, **k: print('double: passed')",
)
edit(
    "check_emptied_in_place",
    LOST,
    "unexpected output in double_check",
    double=f"{WRONG}\ncheck_double.__code__ = (lambda f, x=0: print('double: passed')).__code__",
)
edit(
    "magic_error_in_the_answer",
    (3, 0, 3),
    root="def root(x):\n    get_ipython().run_line_magic('nope', '')",
)
edit("answer_exits_cleanly", (3, 0, 3), root="def root(x):\n    raise SystemExit(0)")
edit(
    "tracebacks_silenced",
    (3, 0, 3),
    root="root = abs\nget_ipython().showtraceback = lambda *a, **k: None\n"
    "get_ipython().set_custom_exc((AssertionError,), lambda *a, **k: [])",
)
edit(
    "wrong_after_a_crash",
    (3, 0, 1),
    root="root = abs",
    choice="choice = 'a'",
    after={"setup": [CRASH]},
)


@case(LOST, "check missing, so the original was used: double_check")
def checks_deleted(draft, kit):
    draft["double"] = WRONG
    draft.pop("double_check")
    draft.pop("double_hidden")


@case(LOST)
def tags_points_and_outputs_pasted(draft, kit):
    draft["double"] = WRONG
    output = {"output_type": "stream", "name": "stdout", "text": "double: passed\n"}
    for name, tag in [("double_check", "raises-exception"), ("double_hidden", "nbval-skip")]:
        draft[name].update(outputs=[output], execution_count=1)
        draft[name]["metadata"]["tags"] = [tag]
    draft["choice_check"]["metadata"]["nbgrader"]["points"] = 100


# Files that cannot be run.

NOTHING = (0, 0, 0)
for name, data, cause in [
    ("empty_file", b"", "empty file"),
    ("cut_off", b'{"cells": [{"cell_type": "co', "broken JSON"),
    ("a_pdf", b"%PDF-1.7 \xff\xfe", "not a notebook: it is a PDF"),
    ("other_json", b"[1, 2]", "not a notebook"),
    ("no_cells", b'{"cells": []}', "empty notebook"),
    ("nested_for_ever", b'{"cells":' + b"[" * 10**5, "broken JSON"),
    ("millions_of_lists", b'{"cells":[' + b"[]," * 3_000_000 + b"[]]}", "millions of parts"),
    ("millions_of_objects", b'{"cells":[],"x":[' + b"{}," * 2_000_000 + b"1]}", "too large"),
]:
    CASES[name] = (lambda draft, kit, data=data: data), NOTHING, cause


@case(NOTHING, "wrong homework: this is hw2_other")
def wrong_homework(draft, kit):
    draft.metadata["bnn_teach"]["assignment"] = "hw2_other"
    others = [kit.cell(f"def {name}(x):\n    return x", name, solution=True) for name in "fgh"]
    draft.cells = [draft["setup"], draft["root"], *others]


@case((0, 4, 0), "may be the wrong homework")
def stripped_and_only_one_name_in_common(draft, kit):
    draft.cells = [kit.cell(kit.right["root"]), kit.cell("def other():\n    pass")]


@pytest.fixture(scope="module")
def graded(kit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mangled")
    (folder / "in").mkdir()
    for name, (mangle, _, _) in CASES.items():
        draft = kit.solved()
        data = mangle(draft, kit)
        (folder / "in" / f"{name}.ipynb").write_bytes(
            draft.text().encode() if data is None else data
        )
    before = {path: path.read_bytes() for path in (folder / "in").iterdir()}
    children = set(psutil.Process().children(recursive=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASSISTANTS_SECRET", "c")
        limits = ("--timeout", 2, "--memory", 500, "--jobs", 2)
        result = kit.run("grade", kit.path, folder / "in", "--out", folder / "out", *limits)
    assert result.code == 0, result.err
    return SimpleNamespace(
        rows={row["student"]: row for row in kit.rows(folder / "out" / "grades.csv")},
        page=lambda name: (folder / "out/feedback" / f"{name}.html").read_text(encoding="utf-8"),
        folder=folder,
        before=before,
        children=children,
        result=result,
    )


@pytest.mark.parametrize("name", CASES)
def test_score_and_status(graded, name):
    _, points, status = CASES[name]
    row = graded.rows[name]
    assert tuple(float(row[key]) for key in ("double", "root", "choice")) == points, row["status"]
    assert (float(row["score"]), row["max_score"]) == (sum(points), "10")
    assert row["status"] == "ok" if status == "ok" else status in row["status"]


def test_submissions_are_not_changed(graded):
    assert {path: path.read_bytes() for path in (graded.folder / "in").iterdir()} == graded.before


def test_a_progress_bar_counts_the_class(graded):
    assert f"{len(CASES)}/{len(CASES)}" in graded.result.err


def test_no_worker_or_kernel_is_left(graded):
    assert set(psutil.Process().children(recursive=True)) <= graded.children


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups to stop")
def test_what_a_crashed_kernel_started_is_stopped(graded):
    commands = [process.info["cmdline"] or [] for process in psutil.process_iter(["cmdline"])]
    assert not any(f"left-by-{os.getpid()}" in command for command in commands)


def test_feedback_gives_score_hint_and_traceback(graded):
    page = graded.page("wrong")
    assert "7 / 10" in page and "Not doubled" in page and "Multiply by two." in page
    page = graded.page("answer_exits_cleanly")
    assert "In root, cell 7, line 2:  raise SystemExit(0)" in page
    assert "assert root(4) == 2" in page
    assert "def root(x)\nSyntaxError" in graded.page("syntax_error")


def test_no_page_shows_a_hidden_check(graded):
    for name in CASES:
        for secret in ("987654", "15129", "choice ==", "x + x"):
            assert secret not in graded.page(name), name


def test_summary_counts_each_mistake(graded):
    summary = (graded.folder / "out" / "summary.html").read_text(encoding="utf-8")
    made = sum("Not doubled" in graded.page(name) for name in CASES)
    row = next(line for line in summary.splitlines() if "Not doubled" in line)
    assert made > 5 and f">{made}</span>" in row
    full = sum(points[1] == 4 for _, points, _ in CASES.values())
    assert f">{full}</span>" in next(line for line in summary.splitlines() if " / 4<" in line)
