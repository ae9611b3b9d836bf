"""`init --from` and `lab --from`: a lecturer's course in place of the shipped one."""

import json
import shutil
import stat
import zipfile
from contextlib import suppress
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from bnn_teach._classroom import course, lab, own_course
from bnn_teach._classroom.cli import main
from bnn_teach._classroom.references import left_out
from bnn_teach._files import shipped_notebooks

ONE, TWO, DATA = "lectures/01_één.ipynb", "lectures/02_two.ipynb", "lectures/data/yield.csv"
MASTER = shipped_notebooks() / "solutions" / "hw1_posterior.ipynb"

# Students keep these: never edit it. The one file holds "v1".
MANIFEST_V2 = """{
 "version": 2,
 "source": "%s",
 "files": {
  "lectures/data/yield.csv": "3bfc269594ef649228e9a74bab00f042efc91d5acc6fbee31a382e80d42388fe"
 }
}"""


def notebook(*texts):
    cells = [new_markdown_cell(text, id=f"cell-{n}") for n, text in enumerate(texts)]
    return nbformat.writes(new_notebook(cells=cells)).encode()


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != course.MANIFEST)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


FILES = {ONE: notebook("one"), TWO: notebook("two"), DATA: b"v1", "tools/__init__.py": b""}


@pytest.fixture
def own(tmp_path):
    put(tmp_path / "stats 301", FILES)
    return tmp_path / "stats 301"


@pytest.fixture
def mine(tmp_path):
    return tmp_path / "mine"


@pytest.fixture
def opened(monkeypatch):
    calls = []
    monkeypatch.setattr(lab, "serve", lambda folder, flags: calls.append((folder, flags)))
    return calls


@pytest.mark.parametrize(
    "spell",
    [
        lambda name: name,
        lambda name: f"./{name}",
        lambda name: f"stats301/{name}",
        lambda name: f"stats301/{name}".replace("/", "\\"),  # Windows PowerShell
        lambda name: f"stats301/{name}".replace("é", "e\u0301"),  # macOS
    ],
)
def test_a_zip_gives_the_same_course_as_its_folder_whatever_made_it(tmp_path, own, spell):
    litter = {"lectures/.DS_Store": b"", "lectures/~$a.xlsx": b"", ".git/config": b""}
    litter["lectures/.ipynb_checkpoints/02_two-checkpoint.ipynb"] = notebook("old")
    put(own, litter)
    files = {spell(name): content for name, content in (FILES | litter).items()}
    archive = zipped(tmp_path / "course.zip", files | {"__MACOSX/._lectures": b""})
    assert own_course.read(archive) == own_course.read(own) == FILES


def test_a_zip_of_the_lectures_alone_keeps_their_folder(tmp_path):
    assert own_course.read(zipped(tmp_path / "a.zip", {TWO: FILES[TWO]})) == {TWO: FILES[TWO]}


def test_updates_arrive_work_is_kept_and_no_shipped_lecture_comes(own, mine, monkeypatch):
    monkeypatch.chdir(own.parent)
    assert main(["init", "mine", "--from", own.name]) == 0
    assert contents(mine) == FILES
    put(mine, {ONE: b"my notes"})
    news = {ONE: notebook("mended"), DATA: b"v2", "lectures/03_three.ipynb": notebook("three")}
    put(own, news)
    monkeypatch.chdir(mine / "tools")
    assert main(["init", "."]) == 0
    beside = {ONE: b"my notes", "lectures/01_één.new.ipynb": news[ONE]}
    assert contents(mine) == FILES | news | beside
    assert course.init(mine) == course.Changes()


def test_a_dropped_notebook_goes_unless_it_holds_work_and_data_stays(own, mine):
    course.init(mine, own)
    put(mine, {ONE: b"my notes"})
    put(own, {ONE: notebook("mended")})
    course.init(mine)
    shutil.rmtree(own / "lectures")
    put(own, {"lectures/02_Two.ipynb": FILES[TWO]})
    assert course.init(mine).withdrawn == ["lectures/01_één.new.ipynb", TWO]
    kept = {ONE: b"my notes", DATA: b"v1", "tools/__init__.py": b""}
    assert contents(mine) == kept | {"lectures/02_Two.ipynb": FILES[TWO]}


def test_a_folder_of_the_shipped_course_can_change_to_a_lecturers(own, mine):
    course.init(mine)
    put(mine, {"homework/hw1_posterior.ipynb": b"my answers"})
    course.init(mine, own)
    course.init(mine)
    notebooks = [name for name in contents(mine) if name.endswith(".ipynb")]
    assert sorted(notebooks) == ["homework/hw1_posterior.ipynb", ONE, TWO]


def test_a_folder_that_is_its_own_source_gets_nothing_back_even_when_moved(mine, opened):
    course.init(mine)
    assert main(["lab", str(mine), "--from", str(mine)]) == 0
    for path in mine.glob("lectures/1*"):
        path.unlink()
    left, moved = contents(mine), mine.rename(mine.with_name("moved"))
    assert main(["lab", str(moved / "lectures"), "--port", "9"]) == 0
    assert contents(moved) == left
    assert opened == [(mine, []), (moved, ["--port", "9"])]


def test_a_source_that_has_a_new_file_of_its_own_delivers_both(own, mine):
    course.init(mine, own)
    put(mine, {TWO: b"my notes"})
    put(own, {TWO: notebook("mended"), "lectures/02_two.new.ipynb": notebook("other")})
    assert course.init(mine).beside == [(TWO, "lectures/02_two.new2.ipynb")]
    assert course.init(mine) == course.Changes()


def test_a_stored_manifest_is_followed_and_a_damaged_one_asks(own, mine):
    put(mine, {course.MANIFEST: (MANIFEST_V2 % own.as_posix()).encode(), DATA: b"v1"})
    put(own, {DATA: b"v2"})
    assert course.init(mine).refreshed == [DATA]
    put(mine, {course.MANIFEST: MANIFEST_V2[:60].encode()})
    with pytest.raises(ValueError, match="damaged.*--from"):
        course.init(mine)
    assert course.init(mine, own) == course.Changes()


def test_without_its_source_the_lab_opens_and_init_fails(own, mine, opened, capsys):
    course.init(mine, own)
    shutil.rmtree(own)
    assert main(["init", str(mine)]) == main(["lab", str(mine), "--from", str(own)]) == 2
    capsys.readouterr()
    assert main(["lab", str(mine)]) == 0
    assert f"not updated. There is no folder or zip {own}" in capsys.readouterr().err
    assert (opened, contents(mine)) == ([(mine, [])], FILES)


def without_markers():
    return b"\n".join(
        line for line in MASTER.read_bytes().split(b"\n") if b"BEGIN " not in line
    ).replace(b"END ", b"")


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("homework/week1.ipynb", MASTER.read_bytes),
        ("homework/week1.ipynb", without_markers),
        ("homework/.ipynb_checkpoints/week1-checkpoint.ipynb", MASTER.read_bytes),
        ("old/week1.ipynb.bak", MASTER.read_bytes),
    ],
)
def test_a_master_is_refused_by_name(own, mine, capsys, name, content, as_zip):
    put(own, {name: content()})
    source = zipped(own.with_suffix(".zip"), contents(own)) if as_zip else own
    assert main(["init", str(mine), "--from", str(source)]) == 2
    assert f"{name} (a master" in capsys.readouterr().err
    assert not mine.exists()


@pytest.mark.parametrize("name", ["../x.py", "a/../../x", "..\\x", "/tmp/x", "C:\\x", "a/C:x", ""])
def test_a_path_that_leaves_the_folder_is_refused_by_name(tmp_path, mine, name):
    entry = zipfile.ZipInfo(name or "link")
    entry.external_attr = (stat.S_IFREG if name else stat.S_IFLNK) << 16
    with pytest.raises(ValueError, match="out of the course") as caught:
        course.init(mine, zipped(tmp_path / "a.zip", FILES | {entry: b".."}))
    assert entry.filename in str(caught.value)
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]


def test_a_link_is_followed_only_to_a_file_of_the_course(tmp_path, own):
    (own / "copy.csv").symlink_to(own / DATA)
    assert own_course.read(own)["copy.csv"] == b"v1"
    (own / "marks").symlink_to(tmp_path)
    with pytest.raises(ValueError, match="^marks in .* out of the course"):
        own_course.read(own)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({DATA: b""}, "no notebook"),
        ({TWO: b'{"cells": ['}, "02_two.ipynb: broken JSON"),
        (FILES | {TWO.upper(): b""}, "one file on Windows"),
        (FILES | {f"{n}.txt": b"" for n in range(2000)}, "2,000 files"),
    ],
)
def test_a_bad_source_changes_nothing(tmp_path, own, mine, files, cause):
    course.init(mine, own)
    with pytest.raises(ValueError, match=cause):
        course.init(mine, zipped(tmp_path / "a.zip", files))
    assert (contents(mine), course.remembered(mine)) == (FILES, str(own))


def test_what_is_no_source_is_named(tmp_path, own, mine):
    archive = zipped(tmp_path / "a.zip", FILES)
    archive.write_bytes(archive.read_bytes()[:-30])
    for folder, source, cause in [
        (mine, archive, "whole zip"),
        (mine, own / TWO, "cannot be read as a zip"),
        (own / "copy", own, "inside the other"),
        (tmp_path, own, "inside the other"),
    ]:
        with pytest.raises(ValueError, match=cause):
            course.init(folder, source)


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("Lecture 2, lecture\n01 and notebook 02; a lecture 90.5 minutes long, in 2024", []),
        ("See Lecture 7.", ["lecture 07"]),
        ("Lectures 02 to 04, and lectures 1, 8 and 9", [f"lecture 0{n}" for n in (3, 4, 8, 9)]),
        ("Homework 3 is hw3_reinforce", ["hw3"]),
        ("[a](01_%C3%A9%C3%A9n.ipynb#Top) [b](data/) [c](#x) [d](https://a.org/b)", []),
        ("`[a](b)` and $f[a](b)$ ![c](attachment:c.png)", []),
        ("[a][p]\n\n[p]: ../proofs.ipynb#A", ["the link to ../proofs.ipynb"]),
        ('<a href="DATA/yield.csv">a</a>', ["the link to DATA/yield.csv"]),
        ("![a](<a b.png>)", ["the link to a b.png"]),
    ],
)
def test_what_points_to_something_left_out_is_listed(text, missing):
    found = left_out(FILES | {TWO: notebook("# Two", text)})
    assert found == [f"{TWO}, cell 2: {what}" for what in missing]


def test_a_number_that_now_means_another_lecture_is_listed_in_our_words_alone():
    ours = next(shipped_notebooks().glob("lectures/02_*"))
    files = {ours.name: ours.read_bytes(), "01_mine.ipynb": notebook("Lecture 01 is this one.")}
    [line] = [line for line in left_out(files) if "lecture 01" in line]
    assert line.startswith(ours.name) and line.endswith("meaning 01_why_be_bayesian.ipynb")


def test_the_whole_shipped_course_is_a_source_that_leaves_nothing_out(tmp_path, mine, capsys):
    course.init(tmp_path / "all")
    assert main(["init", str(mine), "--from", str(tmp_path / "all")]) == 0
    assert "left out" not in capsys.readouterr().out
    assert contents(mine) == contents(tmp_path / "all")


def opened_and_saved(path):
    """As JupyterLab leaves it: with Python's version, and a last cell that is empty."""
    saved = nbformat.read(path, 4)
    saved.metadata.language_info = {"name": "python", "version": "3.11.7"}
    saved.cells.append(new_markdown_cell())
    nbformat.write(saved, path)


def test_only_a_change_to_the_cells_text_is_work(own, mine):
    course.init(mine, own)
    for name in (ONE, TWO):
        opened_and_saved(mine / name)
    saved = contents(mine)
    assert course.init(mine) == course.Changes() and contents(mine) == saved
    (own / TWO).unlink()
    put(own, {ONE: notebook("mended")})
    assert course.init(mine) == course.Changes(refreshed=[ONE], withdrawn=[TWO])
    put(mine, {ONE: notebook("mended", "my notes")})
    opened_and_saved(own / ONE)  # which is no reason for a second version
    assert course.init(mine) == course.Changes()


@pytest.mark.parametrize("version", [1, 2])
def test_a_manifest_with_no_texts_learns_them(mine, version):
    course.init(mine)
    files = json.loads((mine / course.MANIFEST).read_bytes())["files"]
    put(mine, {course.MANIFEST: json.dumps({"version": version, "files": files}).encode()})
    opened_and_saved(lecture := min(mine.glob("lectures/*.ipynb")))
    assert course.init(mine) == course.Changes()
    put(other := mine.with_name("other"), {f"lectures/{lecture.name}": notebook("mended")})
    assert course.init(mine, other).refreshed == [f"lectures/{lecture.name}"]


def test_a_folder_with_no_work_in_it_mirrors_its_source(own, mine):
    course.init(mine, own)
    shutil.rmtree(own / "lectures/data")
    assert course.init(mine).withdrawn == [DATA]
    assert contents(mine) == contents(own) and not (mine / DATA).parent.exists()


def test_a_file_with_the_name_of_a_new_folder_blocks_only_that_folder(own, mine, capsys):
    put(mine, {"lectures/data": b"mine"})
    assert main(["init", str(mine), "--from", str(own)]) == 0
    assert f"Could not add {DATA}: rename your file" in capsys.readouterr().out
    assert contents(mine).keys() == FILES.keys() - {DATA} | {"lectures/data"}


def test_the_zip_is_the_course(own, mine):
    put(own, {".git/config": b"", "lectures/.ipynb_checkpoints/a-checkpoint.ipynb": notebook("a")})
    assert main(["zip", str(own)]) == 0
    with zipfile.ZipFile(path := own.with_name("stats 301.zip")) as archive:
        assert set(archive.namelist()) == {f"stats 301/{name}" for name in FILES}
    course.init(mine, path)
    assert contents(mine) == FILES


class Killed(BaseException):
    """After it, nothing more reaches the disk."""


@pytest.mark.parametrize("command", ["first", "update", "zip", "export"])
def test_a_killed_command_and_a_second_run_equal_one_clean_run(tmp_path, monkeypatch, command):
    def run(lives):
        folder = tmp_path / str(lives)
        put(own := folder / "own", FILES)
        monkeypatch.chdir(folder)
        words = {"zip": ["zip", "own"], "export": ["export", "own", "--out", "book"]}
        words = words.get(command, ["init", "mine", "--from", "own"])
        if command == "update":
            main(words)
            put(folder, {f"mine/{ONE}": notebook("notes"), f"own/{ONE}": notebook("mended")})
            (own / TWO).rename(own / "lectures/03.ipynb")
        left = iter(range(lives))

        def mortal(real):
            def change(*arguments, **options):
                if next(left, None) is None:
                    raise Killed
                return real(*arguments, **options)

            return change

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Path, "replace", mortal(Path.replace))
            patch.setattr(Path, "unlink", mortal(Path.unlink))
            main(words)
        has_source = command == "first" and (folder / "mine" / course.MANIFEST).exists()
        assert main(words[:2] if has_source else words) == 0
        assert has_source or command != "first" or lives == 0
        files = {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
        return {name: data.replace(bytes(folder), b"") for name, data in files.items()}

    clean = run(10_000)
    for lives in range(12):
        assert run(lives) == clean, lives
