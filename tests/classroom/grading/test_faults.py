"""What the machine does to a notebook is tried again, and is never cached or blamed on anyone."""

import os
import shutil
import sys
from types import SimpleNamespace

import psutil
import pytest
from filelock import FileLock

from bnn_teach._classroom.grading.running import pool, watch
from bnn_teach._classroom.grading.running.job import DISK_LIMIT, MachineFault

# Each does to the notebook what would otherwise come from outside.
FAULTS = {
    "killed": ("os.kill(os.getpid(), 9)", "its kernel was killed"),
    "starved": ("os.kill(os.getpid(), signal.SIGSTOP)", "too busy"),
    "no_room": ("open('/dev/full', 'wb', 0).write(b'x')", "is full"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and /dev/full")
@pytest.mark.long
def test_each_has_the_true_score_or_none_and_a_rerun_mends_it(kit, tmp_path, open_folder):
    def suffers(name, fault, flag, once):
        (flag := open_folder / flag).touch()
        answer = f"import os, signal\ndef root(x):\n    if os.path.exists({str(flag)!r}):\n"
        answer += (
            f"        os.remove({str(flag)!r})\n" * once + f"        {fault}\n    return x**0.5"
        )
        kit.solved(root=answer).save(tmp_path / "in" / f"{name}.ipynb")

    for name, (fault, _) in FAULTS.items():
        suffers(name, fault, "lasting", once=False)
    for name, fault in [("kill", FAULTS["killed"][0]), ("crash", "os._exit(1)")]:
        suffers(f"one_{name}", fault, name, once=True)
    first = kit.grade(tmp_path, "--timeout", 0.4, "--jobs", 2, "--unconfined")
    assert first.code == 1
    for name, row in first.rows.items():
        if name in FAULTS:
            assert row["score"] == "" and row["status"].startswith("not graded")
            assert FAULTS[name][1] in row["status"]
        else:
            assert (row["score"], row["status"]) == ("10", "ok")
    (open_folder / "lasting").unlink()
    second = kit.grade(tmp_path, "--timeout", 0.4, "--unconfined")
    assert second.code == 0 and "3 run, 2 as before" in second.out
    assert {(row["score"], row["status"]) for row in second.rows.values()} == {("10", "ok")}


@pytest.mark.parametrize("written", [0, 8_000_000])
@pytest.mark.parametrize("alone", [False, True])
def test_a_full_disk_costs_only_the_notebook_that_filled_it(tmp_path, monkeypatch, written, alone):
    watcher = watch.Watch(os.getpid(), 1e9, tmp_path, alone)
    (tmp_path / "file").write_bytes(bytes(written))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    if not written:
        assert watcher.enforce(1e9) is None and watcher.disk_was_full
    elif alone:
        with pytest.raises(watch.Stopped, match=DISK_LIMIT):
            watcher.enforce(1e9)
    else:
        with pytest.raises(MachineFault):
            watcher.enforce(1e9)


def test_a_second_grader_is_told_of_the_first(kit, tmp_path):
    kit.solved().save(tmp_path / "in" / "ada.ipynb")
    with FileLock(tmp_path / "out" / ".lock"):
        result = kit.grade(tmp_path)
    assert result.code == 2 and "another `grade` is writing" in result.err and not result.rows


@pytest.mark.parametrize(("cores", "memory", "size"), [(2, 64e9, 2), (32, 64e9, 8), (8, 5e9, 2)])
def test_cores_and_memory_decide_how_many_run_at_once(monkeypatch, cores, memory, size):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=memory))
    assert pool.default_size(2000) == size
