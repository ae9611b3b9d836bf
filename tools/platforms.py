"""Install, in `~/.cache/bnn-teach`, the other environments that students have.

    python tools/platforms.py [NAME ...] && pytest -n 2 -m platforms

It needs the `platforms` extra, micromamba, and Debian's wine, wine64 and firefox-esr.
The kit itself is left out: the tests install it as it stands.
With `--pin`, it writes `constraints.txt` and installs nothing.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOME = Path.home() / ".cache" / "bnn-teach"
PROJECT = ["-r", ROOT / "pyproject.toml"]
WINDOWS = HOME / "windows"
FOR_WINDOWS = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11"]
FOR_WINDOWS += ["--target", WINDOWS / "Lib" / "site-packages"]
CONSTRAINTS = ROOT / "constraints.txt"
HEADING = """\
# The tested versions. After a change of dependencies, run `python tools/platforms.py --pin`.
# To renew them between terms, delete this file first. Then run .ci/run.
"""
# Later releases cannot be installed on an Intel Mac without a compiler.
HELD_BACK = ["argon2-cffi-bindings<26", "nbconvert<7.18"]


def run(*command: object, **options: object) -> None:
    subprocess.run([*map(str, command)], check=True, stdin=subprocess.DEVNULL, **options)


def uv(*words: object) -> None:
    run(sys.executable, "-m", "uv", "--quiet", "--system-certs", *words)


def pin() -> None:
    """Pins that are there stay, if they still can."""
    held = [f"--upgrade-package={requirement}" for requirement in HELD_BACK]
    everywhere = ["--universal", "--python-version=3.11", "--no-annotate", "--no-header"]
    uv("pip", "compile", ROOT / "pyproject.toml", *everywhere, *held, "-o", CONSTRAINTS)
    pins = CONSTRAINTS.read_text(encoding="utf-8")
    CONSTRAINTS.write_text(HEADING + pins, encoding="utf-8", newline="\n")


def python(name: str) -> Path:
    return WINDOWS / "python.exe" if name == "windows" else HOME / name / "bin" / "python"


def wine_variables() -> dict[str, str]:
    return {
        "WINEPREFIX": str(HOME / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree=;mshtml=",  # Windows' own C library; no .NET
        "WINEPATH": ";".join(map(in_wine, [WINDOWS, WINDOWS / "Library" / "bin"])),
    }


def in_wine(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def _environment(name: str, *packages: object) -> None:
    uv("venv", "--clear", "--python", sys.executable, HOME / name)
    uv("pip", "install", "--compile-bytecode", "--python", python(name), *packages)


def _conda(folder: Path, *words: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    channel = ["--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", "--quiet", "--yes", "--prefix", folder, *channel, *words)


def colab() -> None:
    _conda(HOME / "colab", "python=3.13")
    new_colab_session()


def new_colab_session() -> None:
    """Colab's packages and no others, whatever was installed since."""
    held = ROOT / "tests" / "platforms" / "colab.txt"
    uv("pip", "sync", "--compile-bytecode", "--python", python("colab"), held)


def lowest() -> None:
    _environment("lowest", "--resolution", "lowest-direct", *PROJECT)


def newest() -> None:
    """With Notebook 7, and an IPython that is older than its ipykernel expects."""
    _environment("newest", *PROJECT, "notebook>=7", "ipython==9.15.*")


def managers() -> None:
    """With two extensions that take over the saving of notebooks."""
    _environment("managers", "jupytext", "jupyter-fs", "lazy-loader")


def programs() -> None:
    _conda(HOME / "programs", "actionlint", "geckodriver")


def windows() -> None:
    """Wine 8 lacks functions that Python 3.12, and any later rpds-py or nh3, call."""
    _conda(WINDOWS, "--platform", "win-64", "python=3.11")
    shutil.rmtree(WINDOWS / "lib", ignore_errors=True)  # Windows could not tell it from `Lib`
    pins = CONSTRAINTS.read_text(encoding="utf-8")
    pins = re.sub(r"(?m)^(rpds-py|jsonschema)==.*", "", pins) + "rpds-py==0.18.1\n"
    (WINDOWS / "constraints.txt").write_text(pins, encoding="utf-8")
    uv("pip", "install", *FOR_WINDOWS, *PROJECT, "--constraints", WINDOWS / "constraints.txt")
    uv("pip", "install", *FOR_WINDOWS, "nh3==0.2.15")
    for name in ("share", "etc"):
        shutil.copytree(WINDOWS / "Lib/site-packages" / name, WINDOWS / name, dirs_exist_ok=True)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    run("wine", "winecfg", "-v", "win10", env=os.environ | wine_variables(), **quiet)


def main() -> None:
    builders = {f.__name__: f for f in (colab, lowest, newest, managers, programs, windows)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(builders))
    parser.add_argument("--pin", action="store_true", help="write constraints.txt")
    arguments = parser.parse_args()
    if arguments.pin:
        return pin()
    names = arguments.names or [*builders]
    if unknown := set(names) - set(builders):
        parser.error(f"no environment is called {unknown.pop()}")
    for name in names:
        print("Installing", name, flush=True)
        builders[name]()


if __name__ == "__main__":
    main()
