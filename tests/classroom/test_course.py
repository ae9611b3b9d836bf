"""`init` keeps a student's folder up to date and never loses their work."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from bnn_teach._classroom import course, own_course

LECTURE, HOMEWORK = "lectures/00_start.ipynb", "homework/hw1.ipynb"
NEW, NEW2 = "homework/hw1.new.ipynb", "homework/hw1.new2.ipynb"

# As release 0.1.0 wrote it, for files that hold "v1". Students keep these: never edit it.
MANIFEST_V1 = """{
 "version": 1,
 "files": {
  "homework/hw1.ipynb": "3bfc269594ef649228e9a74bab00f042efc91d5acc6fbee31a382e80d42388fe",
  "lectures/00_start.ipynb": "3bfc269594ef649228e9a74bab00f042efc91d5acc6fbee31a382e80d42388fe"
 }
}"""


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8")
        for path in folder.rglob("*")
        if path.is_file() and path.name != course.MANIFEST
    }


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Zoë's course"


@pytest.fixture
def install(tmp_path, folder, monkeypatch):
    """Install a release whose notebooks all hold `text`, and run `init`."""
    origin = tmp_path / "notebooks"
    put(origin, {"solutions/hw1.ipynb": "key", "homework/.ipynb_checkpoints/hw1.ipynb": "old"})
    for module in (course, own_course):
        monkeypatch.setattr(module, "shipped_notebooks", lambda: origin)

    def install(text, into=folder):
        put(origin, {LECTURE: text, HOMEWORK: text})
        return course.init(into)

    return install


def test_only_lectures_and_homework_are_copied_and_only_once(install, folder):
    assert install("v1").added == [HOMEWORK, LECTURE]
    assert contents(folder) == {LECTURE: "v1", HOMEWORK: "v1"}
    put(folder, {HOMEWORK: "mine"})
    assert install("v1") == course.Changes()
    assert contents(folder) == {LECTURE: "v1", HOMEWORK: "mine"}


def test_an_upgrade_refreshes_untouched_files_and_goes_beside_touched_ones(install, folder):
    put(folder, {course.MANIFEST: MANIFEST_V1, LECTURE: "v1", HOMEWORK: "mine"})
    assert install("v2") == course.Changes(refreshed=[LECTURE], beside=[(HOMEWORK, NEW)])
    assert contents(folder) == {LECTURE: "v2", HOMEWORK: "mine", NEW: "v2"}
    install("v3")
    assert contents(folder) == {LECTURE: "v3", HOMEWORK: "mine", NEW: "v3"}
    put(folder, {NEW: "mine too"})
    assert install("v3") == course.Changes()
    install("v4")
    assert contents(folder) == {LECTURE: "v4", HOMEWORK: "mine", NEW: "mine too", NEW2: "v4"}


def test_a_deleted_notebook_comes_back_but_a_deleted_new_version_does_not(install, folder):
    install("v1")
    put(folder, {HOMEWORK: "mine"})
    install("v2")
    (folder / LECTURE).unlink()
    (folder / NEW).unlink()
    install("v2")
    assert contents(folder) == {LECTURE: "v2", HOMEWORK: "mine"}


def test_an_update_goes_to_the_version_that_counts(install, folder):
    install("v1")
    put(folder, {HOMEWORK: "mine"})
    install("v2")
    put(folder, {NEW: "mine, moved"})
    (folder / HOMEWORK).unlink()
    install("v2")
    install("v3")
    assert contents(folder) == {LECTURE: "v3", HOMEWORK: "v2", NEW: "mine, moved", NEW2: "v3"}


@pytest.mark.parametrize(
    "damage", [None, b"", b"\xff\x00", b'{"version": 1, "fi', b"[]", b'{"version": 1, "files": 3}']
)
def test_without_a_sound_manifest_whatever_differs_counts_as_work(install, folder, damage):
    put(folder, {LECTURE: "v2", HOMEWORK: "mine"})
    if damage is not None:
        (folder / course.MANIFEST).write_bytes(damage)
    install("v2")
    assert contents(folder) == {LECTURE: "v2", HOMEWORK: "mine", NEW: "v2"}
    install("v3")
    assert contents(folder) == {LECTURE: "v3", HOMEWORK: "mine", NEW: "v3"}


def test_a_manifest_from_a_later_release_is_left_alone(install, folder):
    put(folder, {course.MANIFEST: '{"version": 3}'})
    with pytest.raises(ValueError, match="newer bnn-teach"):
        install("v1")
    assert json.loads((folder / course.MANIFEST).read_bytes()) == {"version": 3}


@pytest.mark.parametrize("writes_that_succeed", [0, 1, 2])
def test_a_run_that_is_cut_off_is_finished_by_the_next(
    install, folder, monkeypatch, writes_that_succeed
):
    install("v1")
    write, lives = Path.write_bytes, iter(range(writes_that_succeed))

    def failing_write(path, content):
        if next(lives, None) is None:
            write(path, content[:1])
            raise OSError("No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_bytes", failing_write)
        install("v2")
    assert set(contents(folder).values()) <= {"v1", "v2"}
    install("v2")
    install("v3")
    assert contents(folder) == {LECTURE: "v3", HOMEWORK: "v3"}


def test_no_history_of_edits_and_upgrades_loses_work(install, tmp_path_factory):
    steps = st.sampled_from(["upgrade", "init", "lose the manifest", HOMEWORK, NEW, NEW2])

    @settings(derandomize=True, deadline=None, max_examples=60)
    @given(st.lists(steps, max_size=10))
    def check(history):
        folder, release, work = tmp_path_factory.mktemp("course"), 0, {}
        for time, step in enumerate([*history, "upgrade"], start=1):
            if step in ("upgrade", "init"):
                release = time if step == "upgrade" else release
                install(f"v{release}", folder)
            elif step == "lose the manifest":
                (folder / course.MANIFEST).unlink(missing_ok=True)
            else:
                work[step] = f"work {time}"
                put(folder, {step: work[step]})
        found = contents(folder)
        assert work.items() <= found.items()
        assert f"v{release}" in [text for name, text in found.items() if "hw1" in name]

    check()


def test_a_file_in_place_of_the_folder_is_kept(install, folder):
    folder.write_bytes(b"essay")
    with pytest.raises(NotADirectoryError, match="is a file"):
        install("v1")
    assert folder.read_bytes() == b"essay"


def test_the_originals_can_be_opened_in_place(install):
    assert install("v1", course.shipped_notebooks()) == course.Changes()
    assert not (course.shipped_notebooks() / course.MANIFEST).exists()


def test_the_default_folder_is_the_course_that_one_stands_in(install, folder, monkeypatch):
    install("v1")
    monkeypatch.chdir(folder / "homework")
    assert course.default_folder() == folder
    monkeypatch.chdir(folder.parent)
    assert course.default_folder() == folder.parent / "bnn-course"
