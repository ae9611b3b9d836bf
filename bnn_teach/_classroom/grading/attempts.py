"""Choose which of a student's files to grade."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from .assignment import Assignment
from .code import imported_modules, uses_file
from .course.download import File, Unreadable
from .course.submissions import Student, latest_first, named_after, stem
from .notebook import MAX_NOTEBOOK_BYTES, parse_notebook
from .rebuild import WRONG_HOMEWORK, Rebuilt, rebuild
from .results import Result
from .review import PACKAGE
from .scores import some_of

MAX_ATTEMPTS = 20  # of one student, that are opened in search of this homework
SAMPLE = 15  # students whose work shows whether the master is the right one


def refuse_other_homework(students: list[Student], assignment: Assignment, least: int) -> None:
    """Refuse if most of the class, and at least `least`, answered some other homework."""
    rows = [choose_attempt(s, assignment)[0] for s in students[:: -(-len(students) // SAMPLE)]]
    wrong = [row.problem for row in rows if row.problem.startswith(WRONG_HOMEWORK)]
    if len(wrong) >= least and len(wrong) > sum(not row.problem for row in rows):
        raise ValueError(
            f"most of these submissions are not {assignment.name} ({wrong[0].partition(': ')[2]}). "
            "Nothing was graded: check the master and the download"
        )


def choose_attempt(student: Student, assignment: Assignment) -> tuple[Result, Rebuilt | None]:
    """The latest notebook with an answer to this homework in it; failing that, the latest."""
    tried = list(islice(_attempts(student, assignment), MAX_ATTEMPTS))
    usable = [(file, rebuilt) for file, rebuilt in tried if isinstance(rebuilt, Rebuilt)]
    if not tried:
        names = ", ".join(file.parts[-1] for file in student.files[:3])
        problem = f"no notebook, only {names}" if names else "no notebook"
        return Result(student, next(iter(student.files), None), problem), None
    if not usable:
        row = Result(student, tried[0][0], str(tried[0][1]))
        return row.not_graded(row.problem) if isinstance(tried[0][1], Unreadable) else row, None
    real = [pair for pair in usable if pair[1].is_an_attempt]
    file, rebuilt = (real or usable)[0]
    if "-Copy" in file.name:  # JupyterLab's "Duplicate", which is as often a backup
        together = [pair for pair in real if _were_handed_in_together(pair[0], file)]
        together = together or [(file, rebuilt)]
        file, rebuilt = max(together, key=lambda pair: (len(pair[1].answers), pair[0].changed))
    row = Result(student, file)
    if len(tried) > 1:
        row.notes.append(f"{len(tried)} attempts, graded {file.name}")
    for later, why in tried[: tried.index((file, rebuilt))]:
        if isinstance(why, Unreadable):  # the work that counts may be in there
            return Result(student, later).not_graded(str(why)), None
        if not (isinstance(why, Rebuilt) and why.is_an_attempt):
            reason = "no answers to this homework" if isinstance(why, Rebuilt) else why
            is_blank = isinstance(why, Rebuilt) and not why.answers
            (row.notes if is_blank else row.doubts).append(f"passed over {later.name} ({reason})")
    for other, its in real:
        stems = {stem(file.original), stem(other.original)}
        differ = [name for name, text in its.answers.items() if text != rebuilt.answers.get(name)]
        if lacking := [name for name in differ if name not in rebuilt.answers]:
            row.doubts.append(f"{other.name} answers {some_of(lacking)}, and {file.name} does not")
        elif len(stems) > 1 and not all(named_after(each, assignment.name) for each in stems):
            row.doubts.append(f"{other.name} has answers too, and may be someone else's")
        elif differ and _were_handed_in_together(other, file):
            row.doubts.append(f"{other.name} has other answers to {some_of(differ)}")
    if file.inner:
        row.notes.append("handed in as a zip")
    files = _other_files(student, file, rebuilt, assignment)
    if used := [name for name in files if uses_file([s.source for s in rebuilt.steps], name)]:
        row.notes.append(f"uses its own {some_of(used)}")
    row.review = {n: [PACKAGE] for n in used if n.endswith(".py") and PACKAGE.encode() in files[n]}
    return row, replace(rebuilt, files=files)


def _were_handed_in_together(a: File, b: File) -> bool:
    """In one zip, folder or attempt. Canvas's attempts are loose files, each with a number."""
    return a.parts[:1] == b.parts[:1] or a.attempt == b.attempt


def _attempts(
    student: Student, assignment: Assignment
) -> Iterator[tuple[File, Rebuilt | ValueError]]:
    """Each notebook, the latest first, rebuilt or with the reason why it cannot be."""
    for outer in latest_first(student.files):
        try:
            notebooks = latest_first([file for file in outer.unpacked() if file.is_notebook])
        except ValueError as error:
            yield outer, error
            continue
        for file in notebooks:
            try:
                yield file, rebuild(assignment.template, parse_notebook(file.read()))
            except ValueError as error:
                yield file, error
            except RecursionError:
                yield file, ValueError("its cells are nested too deeply to follow")


def _other_files(
    student: Student, notebook: File, rebuilt: Rebuilt, assignment: Assignment
) -> dict[str, bytes]:
    """The .py files that were handed in, and any other that the code names, up to one limit."""
    files: dict[str, File] = {}
    folder = notebook.name[: notebook.name.rfind("/") + 1]
    for outer in latest_first(student.files):
        with suppress(ValueError):
            for file in outer.unpacked():
                below = file.name.removeprefix(folder) if file.name.startswith(folder) else ""
                files.setdefault(below if "/" in below else file.original, file)
    given = set[str]().union(*(imported_modules(step.source) for step in assignment.steps))
    found, sources, room = {}, [step.source for step in rebuilt.steps], MAX_NOTEBOOK_BYTES
    for name in sorted(files, key=lambda name: not name.endswith(".py")):
        first = name.partition("/")[0]
        is_wanted = first.endswith(".py") or uses_file(sources, first)
        if is_wanted and first.removesuffix(".py") not in given and files[name].size <= room:
            with suppress(ValueError):
                found[name] = files[name].read()
                room -= len(found[name])
                sources += [found[name].decode("utf-8", "replace")] if name.endswith(".py") else []
    return found
