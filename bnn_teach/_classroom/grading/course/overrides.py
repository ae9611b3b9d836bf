"""overrides.csv, and the files that a marking page saves: their rows, as people save them."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from bnn_teach._files import as_text, from_text, write_table

from ..decisions import PENALTY, Snapshot
from .submissions import name_key
from .tables import CsvFile, read_csv, read_number

COLUMNS = ("student", "id", "exercise", "points", "comment")
CONFIRM = "confirm"  # the grader asks its question in this column, and a person types over it
YES = ("yes", "y")


@dataclass(eq=False)
class MarkRow:
    table: CsvFile
    place: str  # its file and number, for an error
    cells: list[str]

    def __getitem__(self, title: str) -> str:
        column = self.table.column(title)
        text = "" if column is None else from_text(self.cells[column])
        return re.sub(r"\r\n?", "\n", text).strip()

    def __setitem__(self, title: str, text: str) -> None:
        if self[title] == text:
            return
        if self.table.column(title) is None:
            self.table.add_column(title)
        if title == "points" and self.table.delimiter == ";":
            text = text.replace(".", ",")
        self.cells[self.table.column(title) or 0] = as_text(text, self.table.delimiter)

    @property
    def is_empty(self) -> bool:
        return not (self["points"] or self["comment"])

    @property
    def is_confirmed(self) -> bool:
        text = self[CONFIRM]
        if text and not text.endswith("?") and name_key(text) not in YES:
            raise ValueError(f"to confirm a row, type yes under {CONFIRM}, not {text!r}")
        return name_key(text) in YES

    def amount(self, is_penalty: bool) -> tuple[float | None, bool]:
        """The points, and whether they are a percentage."""
        if not (text := self["points"]):
            return None, False
        percent = is_penalty and text.endswith("%")
        points = read_number(text.removesuffix("%").removeprefix("-") if is_penalty else text)
        if is_penalty and (points is None or points < 0 or (percent and points > 100)):
            raise ValueError(
                f"a {PENALTY} is the points to take off, or a percentage such as 10%, not {text!r}"
            )
        # "+2" and "-2" look like changes, but a row gives the mark itself.
        if points is None or (text[0] in "+-" and not is_penalty):
            raise ValueError(f"points must be the mark itself, not {text!r}")
        return round(points, 4), percent

    @property
    def snapshot(self) -> Snapshot | None:
        """Only a row that a marking page saved has one."""
        try:
            return Snapshot.from_fields(json.loads(self["ground"])) if self["ground"] else None
        except (ValueError, TypeError):
            raise ValueError("its ground is damaged; save the marks again from the page") from None


class MarksFile:
    """A file of rows. Whatever else a person keeps in it is written back as it was.

    A heading gives its version, by which a row that was deleted is told from one that is newer.
    """

    def __init__(self, path: Path, *, optional: bool = False) -> None:
        self.path, self.table = path, CsvFile(list(COLUMNS), [], ",", [])
        self.exists = path.exists() and path.stat().st_size > 0
        if self.exists or not optional:
            self.table = read_csv(
                path,
                lambda titles: (
                    {"exercise", "points"} <= titles and bool({"student", "id"} & titles)
                ),
                ", ".join(COLUMNS),
            )
        self.rows = [MarkRow(self.table, f"{path}, row {n}", cells) for n, cells in self.table.rows]
        self.as_read = [list(row.cells) for row in self.rows]
        versions = (re.fullmatch(r"version(\d+)", name_key(title)) for title in self.table.header)
        self.version = next((int(match[1]) for match in versions if match), 0)

    def add(self, name: str, key: str, exercise: str) -> MarkRow:
        self.table.rows.append((0, cells := [""] * len(self.table.header)))
        self.rows.append(row := MarkRow(self.table, "", cells))
        row["student"], row["id"], row["exercise"] = name, key, exercise
        return row

    @property
    def has_changed(self) -> bool:
        return [row.cells for row in self.rows] != self.as_read or not self.exists

    def save(self, version: int) -> None:
        table, heading = self.table, f"version {self.version}"
        for title in (title for title in (CONFIRM, heading) if table.column(title) is None):
            table.add_column(title)
        table.header[table.column(heading) or 0] = f"version {version}"
        body = [row.cells for row in self.rows]
        write_table(self.path, [*table.above, table.header, *body], table.delimiter)
