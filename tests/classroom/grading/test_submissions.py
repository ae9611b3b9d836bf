"""Whose file is whose, in a folder and in a zip."""

import io
import unicodedata
import zipfile
from contextlib import suppress

import pytest

from bnn_teach._classroom.grading.course import download
from bnn_teach._classroom.grading.course.submissions import find_students, latest_first

HW = "hw3_reinforce.ipynb"
MOODLE = "assignsubmission_file"
LAYOUTS = {
    "canvas": {
        "doejane_LATE_1234_5678_hw3_reinforce-1.ipynb": ("doejane", "1234"),
        "doejane_1299_5601_hw3_2024_10_final.ipynb": ("doejane", "1299"),
        "de_la_cruzjosé_77_5602_My homework (2).IPYNB": ("de_la_cruzjosé", "77"),
        "lateralan_5_5603_hw3.ipynb.txt": ("lateralan", "5"),
        "roerichard_88_5604_hw3.pdf": ("roerichard", "88"),
        "poeedgar_89_link.html": ("poeedgar", "89"),
        "LATE_anon_Xy12z_5605_hw3.ipynb": ("anon_Xy12z", "anon_Xy12z"),
    },
    "moodle": {
        f"Zoë Ångström_1234_{MOODLE}_/{HW}": ("Zoë Ångström", "1234"),
        f"Zoë Ångström_1235_{MOODLE}/work/{HW}": ("Zoë Ångström", "1235"),
        f"Li Wei_7_{MOODLE}_hw3_1_2_final.ipynb": ("Li Wei", "7"),
        f"Ann O'Neil_8_{MOODLE}.ipynb": ("Ann O'Neil", "8"),
        "Tom Text_9_assignsubmission_onlinetext_/onlinetext.html": ("Tom Text", "9"),
    },
    "blackboard": {
        "HW_2_700101_attempt_2026-03-01-10-00-00_hw2.ipynb": ("700101", ""),
        "HW_2_700102_attempt_2026-03-01-11-00-00_hw2.ipynb": ("700102", ""),
        "HW_2_a_lee_attempt_2026-03-01-12-00-00.txt": ("a_lee", ""),
    },
    "numbered by the students": {
        "hw_3_1003_Ann.ipynb": ("hw_3_1003_Ann", ""),
        "hw_3_1004_Bob.ipynb": ("hw_3_1004_Bob", ""),
    },
    "folders, with one file named as Canvas or Moodle would": {
        "ada/bob_1234_56_hw3.ipynb": ("ada", ""),
        f"bob/Ada_1_{MOODLE}.ipynb": ("bob", ""),
        f"cy/{HW}": ("cy", ""),
    },
    "one moodle student": {f"Li Wei_7_{MOODLE}/mine.ipynb": ("Li Wei", "7")},
    "folders": {
        "ada/hw3_1_2_final.ipynb": ("ada", ""),
        "bob/hw3_1_2_final.ipynb": ("bob", ""),
        f"José María/ps1/{HW}": ("José María", ""),
        "eve/essay.docx": ("eve", ""),
    },
    "one folder": {f"ada/{HW}": ("ada", "")},
    "plain": {"ada.ipynb": ("ada", ""), "Dr. É. Noether.ipynb": ("Dr. É. Noether", "")},
}
JUNK = [f"__MACOSX/x/._{HW}", f".ipynb_checkpoints/{HW}", ".DS_Store", "._ada.ipynb", "Thumbs.db"]


def write_zip(path, names, data=b"{}"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return path


def students_in(path):
    with download.open_download(path, leave_out=[]) as files:
        return find_students(files, "hw3_reinforce")


@pytest.mark.parametrize("form", ["folder", "zip", "zipped on a Mac"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_student_is_found(tmp_path, layout, form):
    names = [*LAYOUTS[layout], *JUNK, "notes.txt"]
    path = tmp_path / "download"
    if form == "folder":
        for name in names:
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).touch()
    elif form == "zip":
        write_zip(path, names)
    else:
        write_zip(path, [unicodedata.normalize("NFD", f"week 3/{name}") for name in names])
    students, stray = students_in(path)
    assert {s.files[0].name: (s.name, s.id) for s in students} == LAYOUTS[layout]
    assert stray == ["notes.txt"]


@pytest.mark.parametrize(
    ("names", "doubted"),
    [
        (["lee_1_10_hw", "lee_2_11_hw"], []),
        (["lee_1_10_hw", "leekim_1_11_hw", "ng_2_12_hw"], ["lee", "leekim"]),
        (["lee_1_10_hw", "ng_2_11_hw", "by e-mail"], ["by e-mail"]),
        (["ada", "ada (1)", "Ada_v2", "s-1", "s-2"], ["ada", "ada (1)", "Ada_v2"]),
    ],
)
def test_rows_that_may_be_one_person_are_in_doubt(tmp_path, names, doubted):
    students, _ = students_in(write_zip(tmp_path / "a.zip", [f"{name}.ipynb" for name in names]))
    assert len(students) == len(names) and [s.name for s in students if s.doubts] == doubted


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["Section A/Ann", "Section A/Bob", "Section B/Cy", "Section B/Di"], "as ann and bob"),
        (["A/Ann/hw", "A/Bob/hw", "B/Cy/hw", "B/Di/hw"], "several people each"),
        (["ps_2_1003_Ann", "ps_2_1004_Bob"], "may be one student's or two"),
    ],
)
def test_a_layout_that_would_put_several_people_in_a_row_is_refused(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        students_in(write_zip(tmp_path / "a.zip", [f"{name}.ipynb" for name in names]))


@pytest.mark.parametrize(
    "names",
    [
        ["ada_LATE_1_1000_hw.ipynb", "ada_1_999_hw-1.ipynb"],
        [f"HW_2_7_attempt_2026-03-{day}-10-00-00_hw{n}.ipynb" for day, n in [(11, ""), (10, "-2")]],
        [f"A_1_{MOODLE}/{name}.ipynb" for name in ("hw (10)", "hw-2", "hw-Copy1", "hw")],
    ],
)
def test_order_of_attempts(tmp_path, names):
    [student], _ = students_in(write_zip(tmp_path / "a.zip", names))
    ordered = latest_first(student.files)
    assert [file.name for file in ordered] == names
    assert ordered[0].late is ("LATE" in names[0] or None)


def test_utf8_names_in_a_zip_that_does_not_declare_them(tmp_path):
    path = write_zip(tmp_path / "a.zip", ["ZoXX.ipynb"])
    path.write_bytes(path.read_bytes().replace(b"XX", "ë".encode()))
    assert students_in(path)[0][0].name == "Zoë"


def test_a_notebook_over_the_limit_is_refused_before_it_is_opened():
    file = download.File(("big.ipynb",), 50_000_001, (), open=lambda: pytest.fail("opened"))
    with pytest.raises(ValueError, match="the limit for a notebook is 50 MB"):
        file.read()


def test_a_false_size_does_not_lift_the_limit():
    file = download.File(("big.ipynb",), 10, (), open=lambda: io.BytesIO(bytes(60_000_000)))
    with pytest.raises(ValueError, match="too large"):
        file.read()


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_ZIP_BYTES", "over the limit"), ("MAX_FILES", "too large")]
)
def test_a_zip_over_a_limit_is_refused(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(download, limit, 1)
    with pytest.raises(ValueError, match=message):
        students_in(write_zip(tmp_path / "a.zip", ["a.ipynb", "b.ipynb"]))


def test_bad_places_get_a_clear_error(kit, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    for name, out, message in [
        ("nowhere", "out", "does not exist"),
        ("cut.zip", "out", "download it again"),
        ("empty", "out", "holds no notebooks"),
        ("empty", "empty", "would change the submissions"),
        ("empty", "cut.zip", "needs a folder"),
    ]:
        result = kit.run("grade", kit.path, tmp_path / name, "--out", tmp_path / out)
        assert result.code == 2 and message in result.err
    assert not (tmp_path / "out").exists()


def test_any_flipped_bit_in_a_students_zip_is_a_refusal_of_that_file(tmp_path):
    data = write_zip(tmp_path / "a.zip", ["hw.ipynb"]).read_bytes()
    for place in range(8 * len(data)):
        damaged = bytearray(data)
        damaged[place // 8] ^= 1 << place % 8
        file = download.File(("a.zip",), len(data), (), open=lambda d=damaged: io.BytesIO(d))
        with suppress(ValueError):
            assert [inner.read() for inner in file.unpacked()] in ([b"{}"], [])
