"""Say whose each file is, from the names that Canvas, Moodle and people give them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache

from .download import File

# Moodle's "Default group", of those who are in no other, has no id.
MOODLE = re.compile(r"(?P<name>.+?)(_(?P<id>\d+))?_assignsubmission_[a-z]+([_.].*)?", re.DOTALL)
CANVAS = re.compile(
    r"(?:(?P<name>.+?)_)??(?:(?P<late>LATE|late)_)?(?P<id>\d+|anon_[A-Za-z0-9]+)"
    r"_(?:(?P<attachment>\d+)_.+|(?:text|link)\.html)"
)
SUFFIX = re.compile(r"(\.ipynb(\.txt|\.json)?|\.\w{1,5})$", re.IGNORECASE)
COPY_NUMBER = re.compile(r"(?:-|-Copy| ?\()(\d{1,3})\)?$")


@dataclass(eq=False)
class Student:
    name: str
    id: str = ""
    files: list[File] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    late: bool | None = None  # as the roster has it; a Canvas file's name says for itself
    members: list["Student"] = field(default_factory=list)  # if this is a group
    group: str = ""  # if this is one of them
    in_download: str = ""  # their name there, if the roster spells it better
    aliases: set[str] = field(default_factory=set)  # all that the roster knows them by, folded
    earlier: list[tuple[str, str]] = field(default_factory=list)  # a group's name and id there

    def __str__(self) -> str:
        return f"{self.name} {self.id}".rstrip()


# How well a name and an id fit the roster: 2 if both do, 1 if the id does, and otherwise 0.
Fit = Callable[[str, str], int]


def find_students(
    files: list[File], assignment: str, fit: Fit | None = None
) -> tuple[list[Student], list[str]]:
    """Returns the students, and the names of the files that are nobody's."""
    students: dict[tuple[str, ...], Student] = {}
    stray = []
    depth = _wrapping(files, assignment)
    wrapper = next((file.parts[:depth] for file in files if _is_work(file)), ())
    for file in files:
        inside = file.parts[:depth] == wrapper
        file = replace(file, parts=file.parts[depth:]) if inside else file
        if inside and (owner := _owner(file, assignment)):
            if owner[0] == "canvas" and fit:
                owner, file = _best_reading(owner, file, fit)
            student = students.setdefault(owner, Student(owner[1], owner[2]))
            student.files += [file] if file.parts[-1] else []
        elif file.parts[-1]:
            stray.append(file.name)
    # A folder with no work in it is a student's only if students have folders.
    if not any(key[0] == "folder" and any(map(_is_work, s.files)) for key, s in students.items()):
        for key in [key for key in students if key[0] == "folder"]:
            stray += [file.name for file in students.pop(key).files]

    found = sorted(students.values(), key=lambda student: (name_key(student.name), student.id))
    names = Counter(COPY_NUMBER.sub("", s.name).casefold() for s in found)
    plain = {student.name.casefold() for student in found}
    ids = Counter(student.id for student in found)
    for student in found:
        base = COPY_NUMBER.sub("", student.name).casefold()
        if names[base] > 1 and base in plain:
            student.notes.append("another row has this name")
        if student.id and ids[student.id] > 1:
            student.notes.append("another row has this id")
    return found, stray


def latest_first(files: list[File]) -> list[File]:
    """By Canvas's attachment id, then the number that a copy's name ends in, then the date."""

    def order(file: File) -> tuple[object, ...]:
        canvas = _canvas(file)
        copy = COPY_NUMBER.search(SUFFIX.sub("", file.name))
        attachment = int(canvas["attachment"] or 0) if canvas else 0
        return attachment, int(copy[1]) if copy else 0, file.changed, file.name

    return sorted(files, key=order, reverse=True)


def is_from_canvas(student: Student, file: File) -> bool:
    in_a_group = bool(student.group or student.members) and not file.parts[1:]
    return bool((canvas := _canvas(file)) and (canvas["id"] == student.id or in_a_group))


def is_late(student: Student, file: File | None) -> bool | None:
    canvas = _canvas(file) if file and is_from_canvas(student, file) else None
    return bool(canvas["late"]) if canvas else student.late


def original_name(file: File) -> str:
    """As the student named it, before Canvas or Moodle added to it."""
    name = file.name.rpartition("/")[2]
    if canvas := CANVAS.fullmatch(name, 0 if file.inner else file.after_name):
        return re.sub(r"-\d+(?=\.\w+$)", "", name[canvas.end("attachment") + 1 :])
    return re.sub(r".+_assignsubmission_file_", "", name)


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Letters and digits alone, so that "Doe, Jane" is Canvas's "doejane"."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _owner(file: File, assignment: str) -> tuple[str, str, str] | None:
    """(kind, name, id), which tells two students of one name apart."""
    for part in file.parts:
        if moodle := MOODLE.fullmatch(part):
            return "moodle", moodle["name"], moodle["id"] or ""
    in_folder = len(file.parts) > 1
    canvas = CANVAS.fullmatch(file.parts[-1])
    if canvas and (canvas["name"] or canvas["id"].startswith("anon")):
        name = canvas["name"] or canvas["id"]
        # In a student's folder, hw3_1_2_final.ipynb is not Canvas's work.
        if not in_folder or (len(canvas["id"]) > 2 and not _named_after(name, assignment)):
            return "canvas", name, canvas["id"]
    if in_folder:
        return "folder", file.parts[0], ""
    return ("file", SUFFIX.sub("", file.name), "") if _is_work(file) else None


def _canvas(file: File) -> re.Match[str] | None:
    return CANVAS.fullmatch(file.parts[-1], file.after_name)


def _best_reading(
    owner: tuple[str, str, str], file: File, fit: Fit
) -> tuple[tuple[str, str, str], File]:
    """team_1_45_67_hw.ipynb may be from user 1 of "team", or from user 45 of "team_1"."""
    readings, name = [(owner, file)], file.parts[-1]
    for number in re.finditer(r"_\d+(?=_)", name):
        rest = CANVAS.fullmatch(name, number.end() + 1)
        if rest and not rest["name"]:
            reading = "canvas", name[: number.end()], rest["id"]
            readings.append((reading, replace(file, after_name=number.end() + 1)))
    fits = [fit(*owner[1:]) for owner, _ in readings]
    best = [reading for reading, each in zip(readings, fits, strict=True) if each == max(fits)]
    if max(fits) == 1 and len(best) > 1:  # it could be either's, so it fills no row
        return ("canvas", best[-1][0][1], ""), best[-1][1]
    return best[0]


def _is_work(file: File) -> bool:
    return file.is_notebook or file.name.lower().endswith(".zip")


def _named_after(name: str, assignment: str) -> bool:
    start = name_key(re.split(r"[\W_]", assignment)[0])
    return bool(start) and name_key(name).startswith(start)


def _wrapping(files: list[File], assignment: str) -> int:
    """How many folders enclose the whole class, as when someone zips the folder itself."""
    work = [file.parts for file in files if _is_work(file)]
    depth = 0
    while work and all(len(p) > depth + 1 and p[depth] == work[0][depth] for p in work):
        a_class_of_one = all(
            len(parts) == depth + 2 and _named_after(parts[-1], assignment) for parts in work
        )
        if MOODLE.fullmatch(work[0][depth]) or (a_class_of_one and len(work) < 3):
            break
        depth += 1
    return depth
