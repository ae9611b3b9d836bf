"""The command line of `check`, `release` and `grade`. Imports wait, so that --help is quick."""

import argparse
import math
from functools import partial
from pathlib import Path

from .. import course


def add_commands(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    check = subparsers.add_parser(
        "check",
        help="score your own homework, with hints",
        description="Run a saved homework notebook from the top and score its visible checks. "
        "The exit code is 0 only if they all pass.",
    )
    check.add_argument("notebook", type=_path, metavar="NOTEBOOK")
    _add_limits(check)
    check.set_defaults(run=_check)

    release = subparsers.add_parser(
        "release",
        help="make the student's copy of a master notebook",
        description="Run a master, to see that it passes its own checks, and copy it without its "
        "solutions, hidden checks and outputs.",
    )
    release.add_argument("master", type=_path, metavar="MASTER")
    default = "default: ../homework/ for a master in solutions/, otherwise release/ beside it"
    release.add_argument("--out", type=_path, metavar="FILE", help=default)
    release.add_argument("--no-run", action="store_true", help="do not run the master first")
    _add_limits(release)
    release.set_defaults(run=_release)

    grade = subparsers.add_parser(
        "grade",
        help="turn a folder or zip of submissions into a gradebook",
        description="Grade every submission against a master. Run it again at any time: only "
        "what has changed is run, and the marks in DIR/overrides.csv are kept. Students' code "
        "is confined to its own folder, with no network.",
    )
    grade.add_argument("master", type=_path, metavar="MASTER")
    grade.add_argument("submissions", type=_path, metavar="SUBMISSIONS", help="a folder or a zip")
    grade.add_argument(
        "--out", type=_path, metavar="DIR", required=True, help="for the gradebook and feedback"
    )
    add_file = partial(grade.add_argument, type=_path, metavar="FILE")
    add_file("--roster", help="a Canvas export or Moodle worksheet, to make DIR/upload.csv from")
    grade.add_argument("--column", metavar="NAME", help="the roster's column to fill")
    add_file("--groups", help="Canvas's list of a group set's members")
    add_file("--marks", nargs="+", action="extend", default=[], help="saved from a page of answers")
    grade.add_argument("--jobs", type=_count, metavar="N", help="notebooks to run at a time")
    grade.add_argument(
        "--unconfined",
        action="store_true",
        help="let students' code read, change and send whatever you can; Windows needs this",
    )
    _add_limits(grade)
    grade.set_defaults(run=_grade)


def _add_limits(parser: argparse.ArgumentParser) -> None:
    for option, default, unit, what in [
        ("--timeout", 30.0, "SECONDS", "a cell that runs for longer"),
        ("--memory", 2000.0, "MB", "a notebook that uses more memory"),
    ]:
        text = f"stop {what} than this (default: {default:g})"
        parser.add_argument(option, type=_positive, default=default, metavar=unit, help=text)


def _path(text: str) -> Path:
    return Path(text).expanduser()  # PowerShell and cmd leave "~" as it is


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above zero")
    return int(text)


def _positive(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above zero")
    return number


def _check(args: argparse.Namespace) -> int:
    from .check import check

    path, root = args.notebook, course.enclosing(Path.cwd())
    if root and not path.exists() and (root / path).is_file():
        path = root / path  # A terminal that is opened from the Launcher may stand in lectures/.
    return 0 if check(path, timeout=args.timeout, memory=args.memory) else 1


def _release(args: argparse.Namespace) -> int:
    from .assignment import try_master
    from .release import release

    limits = {"timeout": args.timeout, "memory": args.memory}
    prints = {} if args.no_run else try_master(args.master, **limits)
    print(f"Wrote {release(args.master, args.out, prints)}")
    return 0


def _grade(args: argparse.Namespace) -> int:
    from .grade import grade

    return 0 if grade(args) else 1
