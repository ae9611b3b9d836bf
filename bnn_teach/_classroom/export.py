"""Write notebooks as a book: a static site that opens from a disk or any host, with no network."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bnn_teach._classroom import own_course
from bnn_teach._classroom.book import pages
from bnn_teach._classroom.book.chapter import Chapter, read_chapters
from bnn_teach._classroom.grading.notebook import read_notebook
from bnn_teach._classroom.mathjax import copy_mathjax
from bnn_teach._classroom.own_course import BOOK_FILES, BOOK_MARK
from bnn_teach._files import shipped_notebooks, sweep, write

COURSE = "Bayesian neural networks"
PLACES = {"lectures": 0, "appendix": 2}  # Any other folder comes between these.


def notebooks(sources: Sequence[Path] = ()) -> list[Path]:
    """Each notebook of the book, once: as they are given, and within a course by name."""
    found = []
    for source in list[Path | None](sources) or [None]:
        if source and not source.is_dir():
            read_notebook(source)  # for its refusals, which name the cause
            own_course.refuse_answers(source, {source.name: source.read_bytes()})
            found.append(source.absolute())
            continue
        names = filter(own_course.is_notebook, own_course.read(source, for_a_book=True))
        for name in sorted(names, key=lambda name: (PLACES.get(name.split("/")[0], 1), name)):
            if not name.startswith("homework/"):
                found.append((source or shipped_notebooks()).absolute() / name)
    return list(dict.fromkeys(found))


def export(
    out: Path, sources: Sequence[Path] = (), *, live: bool = False, title: str = COURSE
) -> Path:
    """Write a page for each notebook into the folder `out`, and return the page of contents.

    `sources` are notebooks or folders; with none, the shipped course.
    Without `live`, a page shows the outputs that its notebook was saved with, if they are finished.
    """
    with tempfile.TemporaryDirectory() as scratch:
        paths = notebooks(sources)
        if live and not sources:  # a copy, since a lecture that is run may write beside itself
            for name, content in own_course.read(None).items():
                write(Path(scratch, name), content)
            paths = notebooks([Path(scratch)])
        chapters = read_chapters(paths)
        _refuse_to_overwrite(out, ["index.html", *(chapter.name for chapter in chapters)])
        if to_run := [c for c in chapters if not c.is_static] if live else _unfinished(chapters):
            from bnn_teach._classroom.book.running import run_all

            run_all(to_run, out if live else None)
        files = pages.pages(chapters, title, live)
    copy_mathjax(out / BOOK_FILES)
    for name, content in files.items():
        write(out / name, content)
    _remove_outdated(out, chapters, set(files), live)
    return out / "index.html"


def _unfinished(chapters: list[Chapter]) -> list[Chapter]:
    """Those to run again. Code that this user has not run is never run unasked."""
    found = [chapter for chapter in chapters if chapter.is_unfinished]
    if others := [chapter.path for chapter in found if not chapter.trusted]:
        raise ValueError(f"{others[0]} was saved while an explorer trained. Run it, and save it.")
    return found


def _refuse_to_overwrite(out: Path, names: list[str]) -> None:
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"{out} is a file. Give a folder for the book.")
    for path in (out / name for name in names):
        if path.exists() and BOOK_MARK not in path.read_bytes():
            raise FileExistsError(
                f"{path} is not a page of a book, and would be lost. Use another folder."
            )


def _remove_outdated(out: Path, chapters: list[Chapter], used: set[str], live: bool) -> None:
    """Delete the pages, frames and pictures of earlier versions, and nothing that is not ours."""
    used |= {f"{c.folder}/{r['folder']}" for c in chapters for r in c.recordings.values()}
    used |= {chapter.folder for chapter in chapters}
    ours = [path for path in out.glob("*.html") if own_course.is_page(path.read_bytes())]
    frames = out.glob(f"{BOOK_FILES}/pages/*/*") if live else []
    for path in [*ours, *frames, *out.glob(f"{BOOK_FILES}/pages/*")]:
        if path.relative_to(out).as_posix() not in used:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    for folder in {out, *(path.parent for path in out.glob(f"{BOOK_FILES}/**/*.partial"))}:
        sweep(folder)
