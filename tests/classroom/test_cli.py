import io
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from bnn_teach._classroom import cli, course, lab
from bnn_teach._files import shipped_notebooks


def test_version_is_printed_without_loading_jupyter():
    command = [sys.executable, "-X", "importtime", "-m", "bnn_teach", "--version"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout.strip() == f"bnn-teach {version('bnn-teach')}"
    assert "jupyterlab" not in result.stderr and "matplotlib" not in result.stderr


@pytest.mark.parametrize("command", ["lab", "init", "check", "release", "grade", "export"])
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([command, "--help"])
    assert f"usage: bnn-teach {command}" in capsys.readouterr().out


@pytest.mark.parametrize("argv", [[], ["init"], ["init", "a", "--port", "1"], ["export"], ["lob"]])
def test_a_wrong_command_line_gets_the_usage(argv, capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(argv)
    assert "usage: bnn-teach" in capsys.readouterr().err


def test_a_folder_of_the_course_means_that_course(tmp_path, monkeypatch, capsys):
    assert cli.main(["init", str(tmp_path)]) == 0
    assert cli.main(["init", str(tmp_path / "lectures")]) == 0
    assert not (tmp_path / "lectures" / "lectures").exists()
    monkeypatch.chdir(tmp_path / "lectures")
    assert cli.main(["check", "homework/hw1_posterior.ipynb"]) == 1
    assert "Score: 0/" in capsys.readouterr().out


def test_init_copies_the_course_and_says_where_a_new_version_went(tmp_path, capsys):
    first = min(shipped_notebooks().glob("lectures/*.ipynb"))
    mine = tmp_path / "lectures" / first.name
    mine.parent.mkdir()
    mine.write_bytes(b"mine")
    assert cli.main(["init", str(tmp_path)]) == 0
    assert mine.read_bytes() == b"mine"
    assert mine.with_suffix(".new.ipynb").read_bytes() == first.read_bytes()
    assert f"lectures/{first.stem}.new.ipynb" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "folder", "flags"),
    [
        ("", "bnn-course", ""),
        ("mine", "mine", ""),
        ("--port 9999", "bnn-course", "--port 9999"),
        ("mine --port 9999 --no-browser", "mine", "--port 9999 --no-browser"),
        ("--port 9999 mine", "mine", "--port 9999"),
        ("--port=9999 mine", "mine", "--port=9999"),
        ("--no-browser mine -y", "mine", "--no-browser -y"),
        ("--ServerApp.ip localhost", "bnn-course", "--ServerApp.ip localhost"),
    ],
)
def test_lab_tells_its_folder_from_jupyters_flags(tmp_path, monkeypatch, words, folder, flags):
    served = []
    monkeypatch.setattr(lab, "serve", lambda *arguments: served.append(arguments))
    monkeypatch.chdir(tmp_path)
    assert cli.main(["lab", *words.split()]) == 0
    assert served == [(tmp_path / folder, flags.split())]
    assert any((tmp_path / folder).glob("lectures/00_*.ipynb"))


def test_an_unquoted_path_with_a_space_is_refused(capsys):
    assert cli.main(["lab", "My", "Documents"]) == 2
    assert "quotes" in capsys.readouterr().err


def test_jupyters_own_flag_for_the_folder_is_refused(capsys):
    assert cli.main(["lab", "--notebook-dir=mine"]) == 2
    assert "bnn-teach lab DIR" in capsys.readouterr().err


def test_export_is_given_its_folder(monkeypatch, capsys):
    monkeypatch.setattr(
        "bnn_teach._classroom.export.export", lambda out, *_, **__: out / "index.html"
    )
    assert cli.main(["export", "--out", "handouts"]) == 0
    assert str(Path("handouts", "index.html")) in capsys.readouterr().out


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (ValueError("Bad input.\n  Mend it."), 2, "Bad input. Mend it."),
        (PermissionError(13, "Permission denied", "hw1"), 2, "hw1: Permission denied"),
        (KeyboardInterrupt(), 130, "interrupted"),
    ],
)
def test_a_failure_is_one_line(monkeypatch, capsys, error, status, message):
    def fail(folder, own):
        raise error

    monkeypatch.setattr(course, "init", fail)
    assert cli.main(["init", "anywhere"]) == status
    assert capsys.readouterr().err == f"bnn-teach: {message}\n"


def test_a_console_that_cannot_print_a_name_does_not_crash(tmp_path, monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    assert cli.main(["init", str(tmp_path / "Zoë 课")]) == 0
    assert b"Zo\xeb \\u8bfe" in console.buffer.getvalue()
