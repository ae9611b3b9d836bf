"""Say whose each file is, from the names that Canvas, Moodle, Blackboard and people give them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from os.path import commonprefix

from .download import File

# Moodle's "Default group", of those who are in no other, has no id.
MOODLE = re.compile(r"(?s)(?P<name>.+?)(_(?P<id>\d+))?_assignsubmission_[a-z]+([_.](?P<file>.*))?")
BLACKBOARD = re.compile(r"(?P<start>.+)_attempt_(?P<time>\d{4}(-\d\d){5})(_(?P<file>.+)|\.txt)")
CANVAS = re.compile(
    r"(?:(?P<name>.+?)_)??(?:(?P<late>LATE|late)_)?(?P<id>\d+|anon_[A-Za-z0-9]+)"
    r"_(?:(?P<attachment>\d+)_(?P<file>.+)|(?:text|link)\.html)"
)
SUFFIX = re.compile(r"(\.ipynb(\.txt|\.json)?|\.\w{1,5})$", re.IGNORECASE)
COPY_NUMBER = re.compile(r"(?:-|-Copy| ?\(|[ _-]v)(\d{1,3})\)?$")


@dataclass(eq=False)
class Student:
    name: str
    id: str = ""
    files: list[File] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # about who this is
    late: bool | None = None  # as the roster has it; a Canvas file's name says for itself
    members: list["Student"] = field(default_factory=list)  # if this is a group
    group: str = ""  # if this is one of them
    in_download: str = ""  # their name there, if the roster spells it better
    aliases: set[str] = field(default_factory=set)  # all that the roster knows them by, folded
    uploads: list[str] = field(default_factory=list)  # the names on a group's files, folded
    earlier: list[tuple[str, str]] = field(default_factory=list)  # a group's name and id there

    def __str__(self) -> str:
        return f"{self.name} {self.id}".rstrip()


# How well a name and an id fit the roster: 2 if both do, 1 if the id does, and otherwise 0.
Fit = Callable[[str, str], int]
Reading = tuple[str, str, File]  # a name, an id, and the file with whatever else its name says


def find_students(
    files: list[File], assignment: str, fit: Fit | None = None
) -> tuple[list[Student], list[str]]:
    """Returns the students, and the names of the files that are nobody's."""
    depth = _wrapping(files, assignment)
    wrapper = next((file.parts[:depth] for file in files if _is_work(file)), ())
    stray = [file.name for file in files if file.parts[:depth] != wrapper and file.parts[-1]]
    files = [replace(f, parts=f.parts[depth:]) for f in files if f.parts[:depth] == wrapper]
    files = [file for file in files if file.parts != ("",)]
    readings = _in_one_layout(files, assignment, fit or (lambda name, key: 0))
    # A folder with no work in it is a student's only if students have folders.
    has_folders = not readings and any(_is_work(file) and file.parts[1:] for file in files)
    students: dict[tuple[str, str], Student] = {}
    for file in files:
        if file in readings:
            name, key, file = readings[file]
        elif _is_work(file) or (has_folders and file.parts[1:]):
            name, key = file.parts[0] if file.parts[1:] else SUFFIX.sub("", file.name), ""
        else:
            stray += [file.name] if file.parts[-1] else []
            continue
        student = students.setdefault((name, key), Student(name, key))
        student.files += [file] if file.parts[-1] else []

    found = sorted(students.values(), key=lambda student: (name_key(student.name), student.id))
    if has_folders:
        _refuse_sections(found)
    known = {reading[:2] for reading in readings.values()}
    names, ids = Counter(stem(s.name) for s in found), Counter(s.id for s in found)
    originals = {s.name.casefold() for s in found if not s.id}
    for student in found:
        if names[stem(student.name)] > 1 and stem(student.name) in originals:
            student.doubts.append("another row has this name")
        elif student.id and ids[student.id] > 1:
            student.doubts.append("another row has this id")
        elif known and (student.name, student.id) not in known:
            student.doubts.append("its name is not of the same form as the others'")
    return found, stray


def latest_first(files: list[File]) -> list[File]:
    """By the course's own order, then the number that a copy's name ends in, then the date."""

    def order(file: File) -> tuple[object, ...]:
        copy = COPY_NUMBER.search(SUFFIX.sub("", file.name))
        return file.attempt, int(copy[1]) if copy else 0, file.changed, file.name

    return sorted(files, key=order, reverse=True)


def stem(name: str) -> str:
    """What a file's name has in common with those of its copies."""
    name = re.sub(r"(?i)(\.new\d*)?\.(ipynb|zip).*", "", name)
    return COPY_NUMBER.sub("", name).casefold()


def named_after(name: str, assignment: str) -> bool:
    start = name_key(re.split(r"[\W_]", assignment)[0])
    return bool(start) and name_key(name).startswith(start)


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Letters and digits alone, so that "Doe, Jane" is Canvas's "doejane"."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _in_one_layout(files: list[File], assignment: str, fit: Fit) -> dict[File, Reading]:
    """The files as read by the system that explains most of the download, if one does."""
    starts = {match["start"] for f in files if (match := BLACKBOARD.fullmatch(f.parts[-1]))}
    title = commonprefix(list(starts)).rfind("_") + 1  # the assignment's, which may have "_" in it
    layouts: list[Callable[[File], Reading | None]] = [
        _moodle,
        lambda file: _blackboard(file, title),
        lambda file: _canvas(file, assignment, fit),
    ]
    work = list(filter(_is_work, files))
    for read in layouts:
        readings = {file: reading for file in files if (reading := read(file))}
        theirs = [readings[file] for file in work if file in readings]
        if 2 * len({file.parts[0] for *_, file in theirs}) <= len({f.parts[0] for f in work}):
            continue
        (name, key, first), *_ = theirs
        is_one_owner = len({reading[:2] for reading in theirs}) == 1 and fit(name, key) < 2
        if is_one_owner and read is layouts[-1]:  # any name with two numbers looks like Canvas's
            if len({file.parts[:-1] for *_, file in theirs}) > 1:
                continue
            if other := [f for *_, f in theirs if stem(f.original) != stem(first.original)]:
                raise ValueError(
                    f"{first.name} and {other[0].name} may be one student's or two. If they are "
                    "Canvas's, give --roster. If not, give each file its student's name alone"
                )
        return readings
    return {}


def _moodle(file: File) -> Reading | None:
    if not (match := next(filter(None, map(MOODLE.fullmatch, file.parts)), None)):
        return None
    given = match["file"] if match[0] == file.parts[-1] else ""
    return match["name"], match["id"] or "", replace(file, given=given or "")


def _blackboard(file: File, title: int) -> Reading | None:
    if not (match := BLACKBOARD.fullmatch(file.parts[-1])):
        return None
    attempt = int(match["time"].replace("-", ""))
    return match["start"][title:], "", replace(file, given=match["file"] or "", attempt=attempt)


def _canvas(file: File, assignment: str, fit: Fit) -> Reading | None:
    """team_1_45_67_hw.ipynb may be from user 1 of "team", or from user 45 of "team_1"."""
    text = file.parts[-1]
    if not ((match := CANVAS.fullmatch(text)) and (match["name"] or "anon" in match["id"])):
        return None
    owners = [(name := match["name"] or match["id"], match)]
    # hw_3_1003_Ann.ipynb is not Canvas's work; nor, in a student's folder, is ps_1_2_final.ipynb.
    if name_key(assignment).startswith(name_key(name) or "_") and fit(name, match["id"]) < 2:
        return None
    if file.parts[1:] and (len(match["id"]) < 3 or named_after(name, assignment)):
        return None
    for number in re.finditer(r"_\d+(?=_)", text):
        if (rest := CANVAS.fullmatch(text, number.end() + 1)) and not rest["name"]:
            owners.append((text[: number.end()], rest))
    most = max(fit(name, match["id"]) for name, match in owners)
    best = [(name, match) for name, match in owners if fit(name, match["id"]) == most]
    is_unclear = most == 1 and len(best) > 1  # it could be either's, so it fills no row
    name, match = best[-1 if is_unclear else 0]
    given = re.sub(r"-\d+(?=\.\w+$)", "", match["file"] or "")
    attempt, late = int(match["attachment"] or 0), bool(match["late"])
    file = replace(file, given=given, attempt=attempt, late=late)
    return name, "" if is_unclear else match["id"], file


def _refuse_sections(folders: list[Student]) -> None:
    """Students' folders repeat the homework's name. Those of sections hold a name for each."""
    held = [{stem(f.parts[1]) for f in s.files if _is_work(f) and f.parts[1:]} for s in folders]
    uses = Counter(name for names in held for name in names)
    own = [sorted(name for name in names if uses[name] == 1) for names in held if names]
    if 2 * len(crowded := [names for names in own if names[1:]]) > len(own):
        raise ValueError(
            f"these folders seem to hold several people each, as {' and '.join(crowded[0][:2])}. "
            "Put every student's file or folder at the top of the download"
        )


def _is_work(file: File) -> bool:
    return file.is_notebook or file.name.lower().endswith(".zip")


def _wrapping(files: list[File], assignment: str) -> int:
    """How many folders enclose the whole class, as when someone zips the folder itself."""
    work = [file.parts for file in files if _is_work(file)]
    depth = 0
    while work and all(len(p) > depth + 1 and p[depth] == work[0][depth] for p in work):
        a_class_of_one = all(
            len(parts) == depth + 2 and named_after(parts[-1], assignment) for parts in work
        )
        is_one_notebook = len({stem(parts[-1]) for parts in work}) == 1
        if MOODLE.fullmatch(work[0][depth]) or (a_class_of_one and is_one_notebook):
            break
        depth += 1
    return depth
