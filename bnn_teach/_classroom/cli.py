"""The `bnn-teach` command. Each subcommand imports what it needs only when it runs."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from bnn_teach._classroom import course, own_course
from bnn_teach._classroom.grading.commands import add_commands


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand. Bad input gives exit status 2, and Ctrl-C gives 130."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A Windows console or pipe may have no way to print a name or a Greek letter.
            stream.reconfigure(errors="backslashreplace")
    parser = _parser()
    args, rest = parser.parse_known_args(argv)
    if args.command is None:
        parser.error("choose a command; `bnn-teach lab` opens the course")
    if args.command == "lab":
        args.words = rest
    elif rest:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    try:
        return args.run(args)
    except KeyboardInterrupt:
        print("bnn-teach: interrupted", file=sys.stderr)
        return 130
    except (ValueError, OSError) as error:
        print(f"bnn-teach: {_one_line(error)}", file=sys.stderr)
        return 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bnn-teach",
        description="A Jupyter course on Bayesian neural networks.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('bnn-teach')}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    lab = commands.add_parser(
        "lab",
        help="copy the course and open it in JupyterLab",
        usage="bnn-teach lab [DIR] [--from SOURCE] [jupyter lab flags]",
        description=f"Copy the course to DIR, as `init` does, and open it in JupyterLab. Without "
        f"DIR: the course folder that you are in, or else ./{course.DEFAULT_FOLDER}. "
        "Flags such as --port 9999 or --no-browser go to JupyterLab.",
        allow_abbrev=False,
    )
    lab.set_defaults(run=_lab)

    init = commands.add_parser(
        "init",
        help="copy the lectures and homework to a folder",
        description="Copy the course to DIR, or bring it up to date. A file that you have "
        "changed is never overwritten: its new version goes beside it.",
    )
    init.add_argument("folder", metavar="DIR", type=Path)
    init.set_defaults(run=_init)
    for command in (lab, init):
        command.add_argument(
            "--from",
            dest="own",
            metavar="SOURCE",
            type=_source,
            help="a lecturer's folder or zip, in place of the shipped course; DIR remembers it",
        )

    pack = commands.add_parser("zip", help="check a course of your own, and write DIR.zip")
    pack.add_argument("folder", metavar="DIR", type=_source)
    pack.set_defaults(run=_zip)

    add_commands(commands)

    export = commands.add_parser(
        "export",
        help="write the lectures, or your own notebooks, as a book of web pages",
        description="Write a static site that needs no network.",
    )
    export.add_argument(
        "sources", metavar="NOTEBOOK or FOLDER", nargs="*", type=Path, help="default: the course"
    )
    export.add_argument("--out", metavar="DIR", type=Path, required=True)
    export.add_argument(
        "--live",
        action="store_true",
        help="run the notebooks, and make frames so that the sliders work; "
        "if it is stopped, the same command carries on",
    )
    export.add_argument("--title", help="the heading of the contents page")
    export.set_defaults(run=_export)
    return parser


def _source(word: str) -> Path:
    if "://" in word:
        raise argparse.ArgumentTypeError("download the zip first, and give its path")
    return Path(word).expanduser()


def _lab(args: argparse.Namespace) -> int:
    from bnn_teach._classroom import lab

    given, flags = lab.split_arguments(args.words)
    folder = _whole_course(given or course.default_folder())
    try:
        _copy_course(folder, args.own)
    except (ValueError, OSError) as error:
        if args.own or not course.remembered(folder):
            raise
        # A deleted download, or a drive that is not there today, must not keep anyone from work.
        print(f"bnn-teach: the course was not updated. {_one_line(error)}", file=sys.stderr)
    lab.serve(folder, flags)
    return 0


def _init(args: argparse.Namespace) -> int:
    _copy_course(_whole_course(args.folder), args.own)
    if args.own:
        _list_left_out(own_course.read(args.own))
    return 0


def _zip(args: argparse.Namespace) -> int:
    if not (folder := args.folder.resolve()).is_dir():
        raise NotADirectoryError(f"There is no folder {folder}.")
    own_course.write_zip(files := own_course.read(folder), path := Path(f"{folder}.zip"))
    _list_left_out(files)
    print(f"Wrote {path}, with {len(files)} files")
    return 0


def _whole_course(folder: Path) -> Path:
    folder = folder.expanduser().resolve()  # PowerShell and cmd leave "~" as it is.
    outer = course.enclosing(folder)
    return outer if outer and outer != folder and course.holds(outer, folder) else folder


def _copy_course(folder: Path, own: Path | None) -> None:
    changes = course.init(folder, own)
    for name in changes.withdrawn:
        print(f"Removed {name}: it is not in the course, and you had not changed it")
    for name in changes.refreshed:
        print(f"Updated {name}")
    for name, new_name in changes.beside:
        print(f"Kept your {name}; the course's version, which counts, is {new_name}")
    for name in changes.blocked:
        print(f"Could not add {name}: rename your file that has the name of its folder")
    added = f" ({len(changes.added)} files copied)" if changes.added else ""
    print(f"The course is in {folder}{added}", flush=True)


def _list_left_out(files: dict[str, bytes], *, book: bool = False) -> None:
    from bnn_teach._classroom.references import left_out

    if lines := left_out(files, book=book):
        print("These point to something that is left out:", *lines, sep="\n  ")


def _export(args: argparse.Namespace) -> int:
    from bnn_teach._classroom.export import COURSE, export, notebooks

    sources = [path.expanduser() for path in args.sources]
    index = export(args.out.expanduser(), sources, live=args.live, title=args.title or COURSE)
    _list_left_out({path.name: path.read_bytes() for path in notebooks(sources)}, book=True)
    print(f"Wrote {index}")
    return 0


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename2 or error.filename}: {error.strerror}"
    return " ".join(line.strip() for line in str(error).splitlines()) or type(error).__name__
