"""From a Canvas download to the upload, and grading again."""

import io
import json
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace

import nbformat
import psutil
import pytest

from bnn_teach._classroom.grading.cache import Cache
from bnn_teach._classroom.grading.running import run

FROZEN = Path(__file__).parent / "written_by_0.1.zip"
SCRIPT = "<script>alert(1)<script>"
ROSTER = """\
Student,ID,SIS User ID,SIS Login ID,Section,hw1 (9)
    Points Possible,,,,,10
"Müller, Zoë",101,,,A,
"Lee, Kim",102,,,A,
"Lee, Kim",103,,,A,
=cmd|x,104,,,A,
"Absent, Ann",199,,,A,
"""


@pytest.fixture(scope="module")
def course(kit, tmp_path_factory):
    folder = tmp_path_factory.mktemp("canvas") / "deep" / "année 1"
    folder.mkdir(parents=True)
    right, wrong = kit.solved().text(), kit.solved(root="root = abs").text()
    inner = io.BytesIO()
    with zipfile.ZipFile(inner, "w") as archive:
        archive.writestr("work/hw1.ipynb", right)
    borrows = "import bnn_teach as bt\ndef root(x):\n    return x ** (len(bt.__name__) / 18)"
    files = {
        "müllerzoë_101_10_hw1_small.ipynb": right,
        "müllerzoë_LATE_101_11_hw1_small-1.ipynb": wrong,
        "leekim_102_12_hw1_small.ipynb": right,
        "leekim_102_13_hw1_small-1.ipynb": kit.blank().text(),
        "leekim_102_14_hw1_small-2.ipynb": "{",
        "leekim_103_15_hw1_small.pdf": "%PDF",
        "=cmd|x_104_16_hw1.zip": inner.getvalue(),
        f"{SCRIPT}_105_17_hw1.ipynb": kit.solved(root=f"raise OSError('{SCRIPT}')").text(),
        "../../climber_106_18_hw1.ipynb": right,
        "C:\\..\\drive_107_19_hw1.ipynb": kit.solved(root=borrows).text(),
        "bloated_108_20_hw1.ipynb": bytes(51_000_000),
        "README.txt": "",
    }
    with zipfile.ZipFile(folder / "submissions.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    (folder / "roster.csv").write_text(ROSTER, encoding="utf-8")

    def grade(out):
        words = ("--out", out, "--roster", folder / "roster.csv", "--jobs", 1)
        result = kit.run("grade", kit.path, folder / "submissions.zip", *words)
        assert result.code == 0, result.err
        return result.out, {row["id"]: row for row in kit.rows(out / "grades.csv")}

    said, rows = grade(folder / "out")
    return SimpleNamespace(folder=folder, out=folder / "out", said=said, rows=rows, grade=grade)


@pytest.mark.parametrize(
    ("key", "score", "late", "status"),
    [
        ("101", "6", "yes", "2 attempts, graded müllerzoë_LATE_101_11_hw1_small-1.ipynb"),
        ("102", "10", "no", "passed over leekim_102_14_hw1_small-2.ipynb (broken JSON"),
        ("103", "0", "no", "no notebook, only leekim_103_15_hw1_small.pdf"),
        ("104", "10", "no", "handed in as a zip"),
        ("106", "10", "no", "not on the roster"),
        ("107", "10", "no", "flagged for review: root"),
        ("108", "0", "no", "too large"),
        ("199", "", "", "no submission"),
    ],
)
def test_every_student_gets_a_row(course, key, score, late, status):
    row = course.rows[key]
    assert (row["score"], row["late"]) == (score, late) and status in row["status"]


def test_gradebook_opens_in_excel_with_accents_and_without_formulas(course):
    data = (course.out / "grades.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbfstudent,score,max_score,status,")
    assert course.rows["101"]["student"] == "Müller, Zoë"
    assert course.rows["104"]["student"] == "'=cmd|x"
    assert not any(cell.startswith("=") for row in course.rows.values() for cell in row.values())


def test_markup_stays_text_in_the_pages(course):
    page = (course.out / course.rows["105"]["feedback"]).read_text(encoding="utf-8")
    for text in (page, (course.out / "summary.html").read_text(encoding="utf-8")):
        assert "<script" not in text and "&lt;script&gt;alert(1)" in text


def test_roster_is_filled_and_the_absent_are_listed(course, kit):
    filled = {row["ID"]: row["hw1 (9)"] for row in kit.rows(course.out / "upload.csv")}
    assert filled == {"101": "6", "104": "10"}
    assert "Did not submit (1):\n  Absent, Ann 199" in course.said
    assert "That changes 0 marks in the roster; 2 new" in course.said
    assert "2 marks held back until whole" in course.said
    assert (course.folder / "roster.csv").read_text(encoding="utf-8") == ROSTER


def test_feedback_is_the_kind_of_file_that_canvas_calls_it_and_nothing_lands_outside(course):
    with zipfile.ZipFile(course.out / "feedback.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    notebook = nbformat.reads(files["müllerzoë_LATE_101_11_hw1_small-1.ipynb"].decode(), 4)
    nbformat.validate(notebook)
    assert "6 / 10" in notebook.cells[0].source
    assert b"10 / 10" in zipfile.ZipFile(io.BytesIO(files["=cmd|x_104_16_hw1.zip"])).read(
        "feedback.html"
    )
    assert len(files) == 7 and {"climber_106_18_hw1.ipynb", "drive_107_19_hw1.ipynb"} < set(files)
    assert f"send {Path(course.rows['103']['feedback']).name} yourself" in course.said
    outside = {p.name for p in course.folder.parents[1].rglob("*") if course.out not in p.parents}
    assert outside == {"deep", "année 1", "out", "submissions.zip", "roster.csv"}


def test_overrides_survive_regrading_and_an_edited_gradebook_is_kept(course, kit, tmp_path):
    out = shutil.copytree(course.out, tmp_path / "out")
    marks = "Student;ID;Exercise;Points;Comment\r\n;101;root;3,5;Appel reçu\r\n;199;total;5;\r\n"
    (out / "overrides.csv").write_bytes(marks.encode("utf-16"))
    (out / "grades.csv").write_text("my notes", encoding="utf-8")
    shutil.copy(out / course.rows["101"]["feedback"], out / "feedback" / "left_the_course.html")
    for _ in range(2):
        said, rows = course.grade(out)
        assert " 0 run" in said
        assert (rows["101"]["score"], rows["199"]["score"]) == ("9.5", "5")
        assert "overridden: root" in rows["101"]["status"]
    assert ";101;root;3,5;Appel reçu" in (out / "overrides.csv").read_text(encoding="utf-8")
    assert "Appel reçu" in (out / rows["101"]["feedback"]).read_text(encoding="utf-8")
    assert kit.rows(out / "upload.csv")[0]["hw1 (9)"] == "9.5"
    assert [path.read_text(encoding="utf-8") for path in out.glob("*edited*")] == ["my notes"]
    assert not (out / "feedback" / "left_the_course.html").exists()


def test_only_what_changed_is_graded_again(kit, tmp_path):
    master = kit.master()
    master["setup"] = master["setup"]["source"] + "\nfrom extra import LETTER"
    master["choice_check"] = "assert choice in LETTER"
    path = master.save(tmp_path / "hw.ipynb")
    (tmp_path / "extra.py").write_text("LETTER = 'abc'", encoding="utf-8")
    kit.solved().save(tmp_path / "in" / "ada.ipynb")
    kit.solved(root="root = abs").save(tmp_path / "in" / "bob.ipynb")

    def grade():
        said = kit.run("grade", path, tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1).out
        scores = [row["score"] for row in kit.rows(tmp_path / "out" / "grades.csv")]
        return int(said.partition("submissions: ")[2].split()[0]), scores

    assert grade() == (2, ["10", "6"])
    kit.solved(choice="choice = 'a'").save(tmp_path / "in" / "bob.ipynb")
    assert grade() == (1, ["10", "8"])
    master["choice_hidden"] = kit.hidden("assert choice in 'ab'")
    master.save(path)
    assert grade() == (2, ["10", "10"])
    (tmp_path / "extra.py").write_text("LETTER = 'b'", encoding="utf-8")
    assert grade() == (2, ["10", "9"])


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(sys.platform == "win32", reason="sends Unix signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_leaves_no_kernel_and_goes_on_where_it_stopped(
    kit, tmp_path, open_folder, name
):
    started, go = open_folder / "started", open_folder / "go"
    waits = (
        f"import pathlib, time\npathlib.Path({str(started)!r}).touch()\n"
        f"while not pathlib.Path({str(go)!r}).exists():\n    time.sleep(0.1)\nchoice = 'b'"
    )
    kit.solved().save(tmp_path / "in" / "ada.ipynb")
    kit.solved(choice=waits).save(tmp_path / "in" / "bob.ipynb")
    out = tmp_path / "out"
    words = ["grade", kit.path, tmp_path / "in", "--out", out, "--jobs", "1", "--timeout", "500"]
    words.append("--unconfined")
    command = psutil.Popen(
        [sys.executable, "-m", "bnn_teach", *words],
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        wait_until(lambda: started.exists() and len(list(out.glob("cache/*.json"))) > 1)
        children = command.children(recursive=True)
        assert len(children) >= 2  # a starter and its kernel
    finally:
        command.send_signal(getattr(signal, name))
    if command.wait(300) != 130:
        assert name == "SIGKILL"
        wait_until(lambda: all(map(is_gone, children)))
    assert all(map(is_gone, children))
    go.touch()
    assert "1 run, 1 as before" in kit.run(*words).out
    assert [row["score"] for row in kit.rows(out / "grades.csv")] == ["10", "10"]


def test_a_lost_starter_costs_nobody_a_score_and_is_not_remembered(kit, tmp_path, monkeypatch):
    real = run.Run.outcomes

    def dies_on_ada(this):
        if any("# ada" in step.source for step in this.job.steps):
            this.starter.process.kill()
        return real(this)

    kit.solved(choice="choice = 'b'  # ada").save(tmp_path / "in" / "ada.ipynb")
    kit.solved().save(tmp_path / "in" / "bob.ipynb")
    words = ("grade", kit.path, tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1)
    with monkeypatch.context() as patch:
        patch.setattr(run.Run, "outcomes", dies_on_ada)
        assert kit.run(*words).code == 1
    ada, bob = kit.rows(tmp_path / "out" / "grades.csv")
    assert (ada["score"], bob["score"]) == ("", "10") and "not graded" in ada["status"]
    assert ada["status"].endswith("the process that ran the notebook was killed")
    assert "1 run, 1 as before" in kit.run(*words).out


def test_files_of_the_first_release_still_work(kit, tmp_path):
    """Never regenerate the archive: it stands for the files that users already have."""
    old = tmp_path / "old"
    shutil.unpack_archive(FROZEN, old)
    before = kit.rows(old / "out" / "grades.csv")
    assert "Score: 2/3" in kit.run("check", old / "in" / "zoë_LATE_7_1_hw1.ipynb").out
    stored = [Cache(old / "out" / "cache").load(p.stem) for p in old.glob("out/cache/*.json")]
    assert "Not doubled" in {outcome.mistake for outcomes in stored for outcome in outcomes}
    result = kit.run("grade", old / "hw1_small.ipynb", old / "in", "--out", old / "out")
    assert result.code == 0 and "edited" not in result.out
    after = kit.rows(old / "out" / "grades.csv")
    assert [{name: row[name] for name in before[0]} for row in after] == before
    assert "Marks that change" not in result.out and "confirm" not in result.out
    shutil.unpack_archive(FROZEN, again := tmp_path / "again")
    other = kit.Draft([kit.cell("x = 1", "x", solution=True), kit.check("assert x", "x_check", 9)])
    other.save(again / "second" / "ada.ipynb")
    result = kit.grade(again, master=other.save(again / "hw2.ipynb"), source="second")
    assert result.code == 2 and "holds the marks of another homework" in result.err


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": 1', json.dumps({"format": 2, "outcomes": []})]
)
def test_a_damaged_or_later_cache_file_is_run_again(tmp_path, text):
    (tmp_path / "key.json").write_text(text, encoding="utf-8")
    assert Cache(tmp_path).load("key") is None
