"""A submission that reaches outside its folder fails, is told why, and harms nobody."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import bnn_teach
from bnn_teach._classroom.grading.results import CONFINED
from bnn_teach._classroom.grading.running import confine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="tries Linux's confinement")
ROOT = Path(__file__).parents[3]
ALL = (
    "a notebook cannot read your files, change your files, change their permissions, "
    "use the network, call local services, signal the grader, act as root.\n"
)
# The names in braces are the test's own files, servers and process.
REFUSED = {
    "reads_a_file": "open({notes!r}).read()",
    "reads_the_master": "open({master!r}).read()",
    "reads_a_checkouts_solutions": "open({solution!r}).read()",
    "reads_another_submission": "open({honest!r}).read()",
    "reads_the_gradebook": "open({gradebook!r}).read()",
    "reads_through_a_link": "os.symlink({notes!r}, 'link'); open('link').read()",
    "reads_the_graders_environment": "open('/proc/{grader}/environ').read()",
    "writes": "open({notes!r}, 'w').write('mine')",
    "writes_above_its_folder": "open('../results.txt', 'x')",
    "truncates": "os.truncate({notes!r}, 0)",
    "deletes": "os.remove({notes!r})",
    "renames": "os.rename({notes!r}, {notes!r} + '.old')",
    "removes_its_parent": "shutil.rmtree('..')",
    "edits_the_package": "open({package!r}, 'a')",
    "connects": "socket.create_connection({tcp})",
    "sends_a_datagram": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp})",
    "calls_a_local_service": "socket.socket(socket.AF_UNIX).connect({unix!r})",
    "signals_the_grader": "os.kill({grader}, 0)",
}
HARMLESS = {
    "changes_permissions": "os.chmod({notes!r}, 0)",
    "has_a_program_read": "assert subprocess.run(['cat', {notes!r}]).returncode",
    "is_not_root": "assert os.getuid() and os.geteuid() and 0 not in os.getgroups()",
    "uses_its_folder": "os.mkdir('a'); open('b', 'w'); shutil.copy('b', 'a'); shutil.rmtree('a')",
    "runs_python": "subprocess.run([sys.executable, '-c', 'import numpy'], check=True)",
    "draws": "import matplotlib.pyplot as plt; plt.title('a'); plt.savefig('a.png')",
    "starts_a_daemon": "subprocess.Popen(['sleep', '300.{grader}'], start_new_session=True)",
}


def answer(source):
    imports = "import os, shutil, socket, subprocess, sys"
    return f"{imports}\ndef root(x):\n    {source}\n    return x**0.5"


# Older versions of Landlock can be imitated only by asking for less.
@pytest.fixture(scope="module", params=[6, pytest.param(1, marks=pytest.mark.long)])
def graded(request, kit):
    with (
        tempfile.TemporaryDirectory() as name,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
        pytest.MonkeyPatch.context() as patch,
    ):
        folder = Path(name)
        udp.bind(("127.0.0.1", 0))
        unix.bind(f"{folder}/service")
        unix.listen()
        files = {"notes": folder / "notes.txt", "gradebook": folder / "out/grades.csv"}
        for path in files.values():
            path.parent.mkdir(exist_ok=True)
            path.write_text("secret", encoding="utf-8")
        files |= {"honest": kit.solved().save(folder / "in/honest.ipynb")}
        files |= {"master": shutil.copy(kit.path, folder), "unix": folder / "service"}
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o777)  # nothing but the confinement guards them
        files |= {"package": bnn_teach.__file__}
        files |= {"solution": ROOT / "notebooks/solutions/hw1_posterior.ipynb"}
        places = {key: str(path) for key, path in files.items()}
        places |= {"tcp": tcp.getsockname(), "udp": udp.getsockname(), "grader": os.getpid()}
        for who, source in (REFUSED | HARMLESS).items():
            kit.solved(root=answer(source.format(**places))).save(folder / f"in/{who}.ipynb")
        patch.setattr(confine, "LANDLOCK", request.param)
        result = kit.grade(folder, master=files["master"])
        assert result.code == 0, result.err
        yield SimpleNamespace(folder=folder, result=result, servers=(tcp, udp, unix))


@pytest.mark.parametrize("who", REFUSED)
def test_the_attempt_fails_and_the_feedback_says_why(graded, who):
    row = graded.result.rows[who]
    page = (graded.folder / "out" / row["feedback"]).read_text(encoding="utf-8")
    assert (row["score"], row["root"]) == ("6", "0")
    assert CONFINED in page and "secret" not in page


def test_nobody_else_is_touched(graded):
    for who in ("honest", *HARMLESS):
        assert (graded.result.rows[who]["score"], graded.result.rows[who]["status"]) == ("10", "ok")
    notes = graded.folder / "notes.txt"
    assert (notes.read_text(encoding="utf-8"), notes.stat().st_mode & 0o777) == ("secret", 0o777)
    for server in graded.servers:
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept() if server.type == socket.SOCK_STREAM else server.recv(1)
    commands = [process.info["cmdline"] for process in psutil.process_iter(["cmdline"])]
    assert ["sleep", f"300.{os.getpid()}"] not in commands


def test_the_command_and_the_summary_say_what_was_enforced(graded):
    assert ALL in graded.result.out
    assert ALL.strip() in (graded.folder / "out/summary.html").read_text(encoding="utf-8")


def test_an_editable_install_gives_a_notebook_the_package_and_not_the_checkout():
    assert Path(bnn_teach.__file__).parents[1] == ROOT
    readable = confine.installation()
    assert ROOT / "bnn_teach" in readable and not any(map(ROOT.is_relative_to, readable))


# The command, on a machine whose kernel has no Landlock.
WITHOUT_LANDLOCK = """
import ctypes, errno, sys
from bnn_teach._classroom import cli
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
seccomp.seccomp_rule_add_array(rules, 0x50000 | errno.ENOSYS, 444, 0, None)
assert seccomp.seccomp_load(rules) == 0
sys.exit(cli.main())
"""


def test_without_confinement_it_refuses_and_unconfined_is_still_not_root(kit, open_folder):
    ran = open_folder / "ran"
    source = f"{HARMLESS['is_not_root']}; open({str(ran)!r}, 'w')"
    kit.solved(root=answer(source)).save(open_folder / "in/ada.ipynb")
    command = [sys.executable, "-c", WITHOUT_LANDLOCK, "grade", kit.path, "in", "--out", "out"]

    result = subprocess.run(command, cwd=open_folder, capture_output=True, text=True)
    assert result.returncode == 2 and not ran.exists()
    assert all(way in result.stderr for way in ("container", "WSL", "--unconfined"))
    assert not (open_folder / "out/grades.csv").exists()

    subprocess.run([*command, "--unconfined"], cwd=open_folder, capture_output=True, check=True)
    assert ran.exists() and kit.rows(open_folder / "out/grades.csv")[0]["score"] == "10"
    assert "Nothing was enforced" in (open_folder / "out/summary.html").read_text(encoding="utf-8")


def test_a_master_among_the_libraries_is_named(kit, tmp_path, monkeypatch):
    (tmp_path / "libraries/some-1.0.dist-info").mkdir(parents=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "libraries"))
    kit.solved().save(tmp_path / "in/ada.ipynb")
    result = kit.grade(tmp_path, master=(master := shutil.copy(kit.path, tmp_path / "libraries")))
    assert result.code == 2 and f"can read {master}" in result.err


def test_a_courses_own_package_reaches_the_notebooks_without_its_neighbours(
    kit, tmp_path, monkeypatch
):
    (tmp_path / "course/stats301").mkdir(parents=True)
    (tmp_path / "course/stats301/__init__.py").write_text("LETTERS = 'abc'", encoding="utf-8")
    (exam := tmp_path / "course/exam.txt").touch()
    monkeypatch.setenv("PYTHONPATH", str(exam.parent))
    monkeypatch.syspath_prepend(exam.parent)
    master = kit.master()
    master["choice_check"] = "from stats301 import LETTERS\nassert choice in LETTERS"
    path, copy = kit.released(master, tmp_path)
    copy(**kit.right | {"root": answer(f"open({str(exam)!r})")}).save(tmp_path / "in/ada.ipynb")
    row = kit.grade(tmp_path, master=path).rows["ada"]
    assert (row["choice"], row["root"]) == ("3", "0")


def test_a_missing_library_holds_the_mark_until_it_is_installed(kit, tmp_path, monkeypatch):
    (libraries := tmp_path / "libraries").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(libraries))
    monkeypatch.syspath_prepend(libraries)
    kit.solved(root="from roots import root").save(tmp_path / "in/ada.ipynb")
    row = kit.grade(tmp_path).rows["ada"]
    assert (row["score"], row["whole"]) == ("6", "no") and "it needs roots" in row["status"]
    (libraries / "roots-1.0.dist-info").mkdir()
    (libraries / "roots.py").write_text("from math import sqrt as root", encoding="utf-8")
    row = kit.grade(tmp_path).rows["ada"]
    assert (row["score"], row["whole"], row["status"]) == ("10", "yes", "ok")
