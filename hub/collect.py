"""Copy one homework from every student's home to a new folder that `bnn-teach grade` reads.

This runs as root, in folders that students control. So it takes only plain files that the
student owns, and it asks that of the file once it is open, when it can no longer be swapped.
"""

import argparse
import os
import pwd
import re
import stat
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from accounts import as_root, members

from bnn_teach._classroom.course import DEFAULT_FOLDER, MANIFEST, fingerprints
from bnn_teach._classroom.grading.course.submissions import CANVAS, MOODLE

MOST_FILES, MOST_BYTES = 50, 100_000_000  # of one student
NO_FILE = "no file"


def read(path: Path, owner: int, limit: int) -> tuple[bytes, int]:
    """The contents, and the time of the last change."""
    if not stat.S_ISREG(path.lstat().st_mode):
        raise ValueError("it is not a plain file")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_uid != owner:
            raise ValueError("it is not the student's own file")
        if status.st_size > limit:
            raise ValueError(f"it is over the limit of {MOST_BYTES // 10**6} MB for a student")
        return file.read(status.st_size), status.st_mtime_ns


def candidates(folder: Path, stem: str) -> tuple[list[str], list[str]]:
    """The notebook, with the copies that `init` and JupyterLab make; and what it may import."""
    notebook = re.compile(rf"{re.escape(stem)}(\.new\d*|-Copy\d+)*\.ipynb")
    try:
        names = sorted((path.name for path in folder.iterdir()), key=lambda n: (len(n), n))
    except OSError:
        return [], []
    # `grade` would give a file with a name like Canvas's or Moodle's to another student.
    names = [name for name in names if not (CANVAS.fullmatch(name) or MOODLE.fullmatch(name))]
    modules = [name for name in names if re.fullmatch(r"\w+\.py", name)]
    return list(filter(notebook.fullmatch, names)), modules


def collect(login: str, homework: Path, out: Path) -> Iterator[str]:
    """Copy one student's work, and yield what the lecturer should know."""
    student = pwd.getpwnam(login)
    course = Path(student.pw_dir, DEFAULT_FOLDER)
    notebooks, modules = candidates(course / homework.parent, homework.stem)
    if not notebooks:
        yield NO_FILE
        return
    try:
        handed_out = read(course / MANIFEST, student.pw_uid, MOST_BYTES)[0]  # it lists their hashes
    except (ValueError, OSError):
        handed_out = b""
    names, room, untouched = notebooks + modules, MOST_BYTES, set()
    if len(names) > MOST_FILES:
        yield f"left out {len(names) - MOST_FILES} files, over the limit of {MOST_FILES}"
    for name in names[:MOST_FILES]:
        try:
            content, changed = read(course / homework.parent / name, student.pw_uid, room)
        except (ValueError, OSError) as error:
            yield f"left out {name}: {error}"
            continue
        if name in notebooks and any(f.encode() in handed_out for f in fingerprints(name, content)):
            untouched.add(name)
            continue
        (out / name).write_bytes(content)
        os.utime(out / name, ns=(changed, changed))  # `grade` takes the latest copy with answers.
        room -= len(content)
    if untouched == set(notebooks):
        yield "not started"


def collect_all(homework: Path, out: Path) -> None:
    if homework.suffix != ".ipynb" or homework.is_absolute() or ".." in homework.parts:
        raise ValueError("Name the notebook as students see it: homework/hw1_posterior.ipynb.")
    if out.exists():
        raise ValueError(f"{out} exists, and may be the record of a deadline. Give a new folder.")
    logins = sorted(members())
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=".") as scratch:
        notes, partial = {}, Path(scratch, "collected")
        for login in logins:
            (partial / login).mkdir(parents=True)
            notes[login] = list(collect(login, homework, partial / login))
        if all(said == [NO_FILE] for said in notes.values()):
            raise ValueError(f"None of the {len(logins)} students has {homework}. Check its name.")
        partial.rename(out)
    for login in filter(notes.get, logins):
        print(f"{login}: {'; '.join(notes[login])}")
    done = sum(any((out / login).glob("*.ipynb")) for login in logins)
    print(f"The work of {done} of {len(logins)} students is in {out}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("homework", type=Path, help="such as homework/hw1_posterior.ipynb")
    parser.add_argument("out", type=Path, help="the folder to make")
    args = parser.parse_args()
    with as_root(parser):
        collect_all(args.homework, args.out)


if __name__ == "__main__":
    main()
