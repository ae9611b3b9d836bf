"""Write notebooks as a book: a static site that opens from a disk or any host, with no network."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bnn_teach._classroom.book import pages
from bnn_teach._classroom.book.chapter import FILES, Chapter, find, read_chapters
from bnn_teach._classroom.mathjax import copy_mathjax
from bnn_teach._files import shipped_notebooks, write

COURSE = "Bayesian neural networks"
APPENDIX = ("estimators", "proofs", "glossary")


def notebooks(sources: Sequence[Path] = ()) -> list[Path]:
    """The notebooks that `export` puts in the book, in order."""
    if not sources:
        shipped = shipped_notebooks()
        appendix = (shipped / "appendix" / f"{name}.ipynb" for name in APPENDIX)
        sources = [shipped / "lectures", *filter(Path.is_file, appendix)]
    return find(sources)


def export(
    out: Path, sources: Sequence[Path] = (), *, live: bool = False, title: str = COURSE
) -> Path:
    """Write a page for each notebook into the folder `out`, and return the page of contents.

    `sources` are notebooks or folders; with none, the shipped lectures and `APPENDIX`.
    Without `live`, a page shows the outputs that its notebook was saved with, if they are finished.
    """
    with tempfile.TemporaryDirectory() as scratch:
        paths = notebooks(sources)
        if live and not sources:  # a copy, since a lecture that is run may write beside itself
            copy = shutil.copytree(lectures := paths[0].parent, Path(scratch, "lectures"))
            paths = [copy / path.name if path.parent == lectures else path for path in paths]
        chapters = read_chapters(paths)
        _refuse_to_overwrite(out, ["index.html", *(chapter.name for chapter in chapters)])
        if to_run := chapters if live else _unfinished(chapters):
            from bnn_teach._classroom.book.running import run_all

            run_all(to_run, out if live else None)
        files = pages.pages(chapters, title, live)
    copy_mathjax(out / FILES)
    for name, content in files.items():
        write(out / name, content)
    for chapter in chapters if live else []:
        _remove_outdated(out, chapter, set(files))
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
        if path.exists() and pages.MARK.encode() not in path.read_bytes():
            raise FileExistsError(
                f"{path} is not a page of a book, and would be lost. Use another folder."
            )


def _remove_outdated(out: Path, chapter: Chapter, files: set[str]) -> None:
    """Delete the frames and pictures of this page's earlier versions."""
    used = files | {f"{chapter.folder}/{r['folder']}" for r in chapter.recordings.values()}
    for path in (out / chapter.folder).glob("[0-9a-f]" * 12 + "*"):
        if f"{chapter.folder}/{path.name}" not in used:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
