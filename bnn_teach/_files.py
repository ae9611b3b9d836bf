"""Write a file whole or not at all; read and write CSV files as spreadsheets do."""

import csv
import hashlib
import io
import json
import re
import secrets
import statistics
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parent


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield partial
        try:
            partial.replace(path)
        except PermissionError:
            raise PermissionError(
                f"cannot replace {path}: close it in Excel or any editor"
            ) from None
    finally:
        partial.unlink(missing_ok=True)


def sweep(folder: Path) -> None:
    """Delete what `replacing` left in this folder, when its process was killed."""
    for path in folder.glob(f".{'[0-9a-f]' * 16}.partial"):
        path.unlink(missing_ok=True)


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put the file, row or cell in front of the message of a ValueError."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def write(path: Path, content: str | bytes) -> None:
    data = content.encode("utf-8", "replace") if isinstance(content, str) else content
    with replacing(path) as partial:
        partial.write_bytes(data)


def write_table(
    path: Path, rows: Iterable[Iterable[str]], delimiter: str = ",", *, mark: bool = True
) -> None:
    """Without a byte-order `mark`, Excel takes UTF-8 for the local code page."""
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    write(path, "\ufeff" * mark + text.getvalue())


def as_text(cell: str, delimiter: str = ",") -> str:
    """An apostrophe stops a spreadsheet from running a cell as a formula."""
    if re.fullmatch(r"-|[-+][$€£]?[\d.,]+([eE][-+]?\d+)?%?", cell.strip()):
        return cell
    # After another separator too: a spreadsheet that expects that one starts a new cell there.
    others = ";\t" if delimiter == "," else ";\t,"
    return re.sub(rf'(^|[{others}])(?=[\s"]*[=+@-])', r"\1'", cell)


def from_text(cell: str) -> str:
    return re.sub(r"""(^|[;\t,])'(?=[\s"]*[=+@-])""", r"\1", cell)


def digest(value: object) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def file_hash(path: Path) -> str | None:
    """The SHA-256 of its contents, or None if it is no file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_csv_text(
    path: Path, limit: int, encoding: str | None = None, *, if_large: str = "", if_foreign: str = ""
) -> tuple[str, str]:
    """The text, and its encoding. The last two arguments add the caller's advice to an error."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Give the CSV file itself.")
    if not path.exists():
        raise FileNotFoundError(f"There is no file {path.resolve()}. Check its name and folder.")
    with path.open("rb") as file:
        raw = file.read(limit + 1)
    if len(raw) > limit:
        raise ValueError(f"{path.name} is over the limit of {limit // 10**6} MB.{if_large}")
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"%PDF")):
        raise ValueError(
            f"{path.name} is not a text file. If it is a workbook, save it as 'CSV UTF-8'. "
            "If it is an archive, unpack it."
        )
    from ftfy import guess_bytes  # here, so that the fits do not load it

    advice = f"Save it as 'CSV UTF-8'{if_foreign}."
    try:
        # Its "sloppy" Windows-1252 lets through the bytes that betray another encoding.
        encoding = encoding or guess_bytes(raw)[1].removeprefix("sloppy-")
        text = raw.decode(encoding)
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path.name} cannot be read as {encoding or 'text'}. {advice}") from error
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(
            f"{path.name}, line {line}: a zero byte, so the file is damaged, or is in UTF-32 or "
            f"in UTF-16 with no byte-order mark. {advice}"
        )
    # Files that were joined have a byte-order mark in the middle too; DOS ends one with Ctrl-Z.
    return _unwrap(re.sub("[\ufeff\x1a]", "", text)), encoding


def csv_rows(
    file: object, lines: Iterable[str], separator: str, **dialect: Any
) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, after the number of the line that it starts on."""
    # A quote that is never closed swallows this last line, which the text cannot hold.
    reader = csv.reader(chain(lines, ["\0"]), delimiter=separator, **dialect)
    line = 1
    try:
        for cells in reader:
            if cells == ["\0"]:
                return
            if cells and cells[-1].endswith("\0"):
                raise ValueError(f'{file}, line {line}: a quote (") is never closed. Remove it.')
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{file}, line {line}: a cell is over the limit of {csv.field_size_limit():,} "
            'characters. Is a quote (") never closed?'
        ) from error


def _unwrap(text: str) -> str:
    """Excel, set to another separator, keeps each line in one cell, and may save it in quotes."""
    if not (wrapped := re.compile(r'(?<![^\r\n])"((?:[^"\r\n]|"")*+)"(?![^\r\n])')).search(text):
        return text

    def inside(line: re.Match[str]) -> str:
        return line[1].replace('""', '"')

    def width(line: str, separator: str) -> int:
        return re.sub(r'"[^"]*"', "", line).count(separator) + 1

    lines = [line for line in wrapped.sub(inside, text).splitlines()[:200] if line.strip()]
    widths = {s: max(statistics.multimode(width(x, s) for x in lines or [""])) for s in "\t;,"}
    separator = next((s for s in widths if widths[s] > 1), None)
    # One column of numbers with decimal commas has none in its header.
    if separator is None or (widths[separator] == 2 and width(lines[0], separator) == 1):
        return text
    full = widths[separator]
    return wrapped.sub(lambda m: inside(m) if width(inside(m), separator) == full else m[0], text)


def shipped_notebooks() -> Path:
    """The folder that holds lectures/ and homework/: in the wheel, or else in the checkout."""
    for folder in (PACKAGE / "notebooks", PACKAGE.parent / "notebooks"):
        if (folder / "lectures").is_dir():
            return folder
    raise FileNotFoundError(f"The notebooks are missing from {PACKAGE}. Install bnn-teach again.")
