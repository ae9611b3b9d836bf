"""Fill scores into a Canvas gradebook export or a Moodle grading worksheet."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from bnn_teach._files import as_text, naming, write_table

from ..scores import number, plural
from .columns import canvas_column
from .submissions import MOODLE, Student, name_key
from .tables import read_csv, read_id, read_number

# Moodle translates its headings. In any other language, --column names the one for the grade.
MOODLE_GRADE = ("Grade", "Bewertung", "Note", "Calificación")
MOODLE_GROUP = ("Group", "Gruppe", "Groupe", "Grupo")
OTHER_IDS = ("SIS User ID", "SIS Login ID", "Email address", "Username", "ID number")
CANVAS_PEOPLE = ("FirstName", "ID", *OTHER_IDS[:2], "Integration ID", "Root Account", "Section")
MOODLE_ORDER = (
    "In Moodle, upload upload.csv first and feedback.zip second. For any later upload, tick "
    '"Allow updating records that have been modified more recently in Moodle than in the '
    'spreadsheet", or Moodle skips those rows.'
)


class Roster:
    """`earlier` is the column that was named in an earlier run, which need not be named again.

    `groups` is Canvas's; a Moodle worksheet names the groups itself.
    """

    def __init__(
        self,
        path: Path,
        assignment: str,
        column: str | None,
        earlier: str = "",
        groups: dict[str, str] | None = None,
    ) -> None:
        grades = {name_key(name) for name in (column or earlier, *MOODLE_GRADE) if name}
        self.path, self.guessed, self.groups = path, False, groups or {}
        self.table = table = read_csv(
            path,
            lambda titles: _is_canvas(titles) or (len(titles) > 3 and bool(grades & titles)),
            "Canvas's Student and ID, or Moodle's Identifier and Grade. "
            "For Moodle in another language, name the grade's column with --column",
        )
        column = column or (earlier if earlier in table.header else None)
        self.is_canvas = _is_canvas({name_key(title) for title in table.header})
        if self.is_canvas:
            self.ids = table.column("ID") or 0
            self.names = table.column("Student", "LastName") or 0
            with naming(path):
                self.grades, self.guessed = canvas_column(table.header, assignment, column)
        else:
            first = next(i for i, title in enumerate(table.header) if title)
            self.ids = table.column("Identifier") or first
            self.names = table.column("Full name") or self.ids + 1
            self.grades = table.column(*((column,) if column else MOODLE_GRADE)) or 0
            if not self.grades:
                raise ValueError(f"{path} has no column {column!r}: leave out --column")
        self.title = table.header[self.grades]
        self.is_named = not self.guessed if self.is_canvas else bool(column)
        self.people: dict[str, list[str]] = {}
        for row_number, row in table.rows:
            with naming(f"{path}, row {row_number}"):
                self._add(row)
        self.out_of = self._maximum()
        self.aliases = {key: self._aliases(key) for key in self.people}
        self.keys: dict[Student, str] = {}  # of those who have a row to fill
        self.scale = 1.0
        self.replaced: dict[Student, tuple[str, str]] = {}  # by `write`: the old mark, and the new

    def _add(self, row: list[str]) -> None:
        text = row[self.ids].strip()
        if not self.is_canvas:  # "Participant 1234", in the course's language
            text = re.sub(r"^\D+", "", text)
        if (key := read_id(text)) and self.people.setdefault(key, row) != row:
            raise ValueError(f"the id {key} comes twice; export the file again")

    def _cell(self, key: str, *titles: str) -> str:
        column = self.table.column(*titles)
        return "" if column is None else self.people[key][column].strip()

    def _name(self, key: str) -> str:
        parts = self.people[key][self.names].strip(), self._cell(key, "FirstName")
        return ", ".join(filter(None, parts))

    def _maximum(self) -> float | None:
        if self.is_canvas:
            rows = [row for _, row in self.table.rows if not row[self.ids].strip()]
            cells = [row[self.grades] for row in rows]  # "Points Possible"
        else:
            if self.table.column("Scale") is not None:
                raise ValueError(f"{self.path} grades on a scale: set the grade type to Point")
            column = self.table.column("Maximum Grade") or self.grades + 1
            cells = [cell for row in self.people.values() for cell in row[column : column + 1]]
        return next(filter(None, map(read_number, cells)), None)

    def fit(self, name: str, key: str) -> int:
        if (key := read_id(key)) not in self.people:
            return 0
        names = (*self.aliases[key], name_key(self.groups.get(key, "")))
        return 2 if name_key(name) in names else 1

    @property
    def is_known_by_groups_alone(self) -> bool:
        """Moodle's ids differ from one homework to the next, but a group's name does not."""
        return not self.is_canvas and all(student.group for student in self.keys if student.files)

    def match(self, students: list[Student]) -> list[Student]:
        """Find each student's row, and return those on the roster who did not submit.

        In `students`, a group's submissions become one, which has the members.
        """
        teams: dict[str, Student] = {}
        claims: dict[str, list[Student]] = {}
        groups = self.groups
        if not self.is_canvas:
            groups = groups or {key: self._cell(key, *MOODLE_GROUP) for key in self.people}
        named = set(filter(None, groups.values()))
        for student in list(students):
            keys = [read_id(student.id)]
            if not student.id:
                keys = [key for key in self.people if name_key(student.name) in self.aliases[key]]
            # A file stays with the group that it names, wherever its uploader has gone since.
            team = self.groups.get(keys[0]) if len(keys) == 1 else None
            if len(own := [g for g in named if name_key(g) == name_key(student.name)]) == 1:
                (team,) = own
            if team:
                self._join(students, student, teams.setdefault(team, Student(team)))
            elif len(keys) != 1 or keys[0] not in self.people:
                doubt = "name fits several roster rows" if keys[1:] else "not on the roster"
                student.doubts.append(doubt)
            elif self._is_someone_else(student, keys[0]):
                student.doubts.append(
                    f"not on the roster, where {keys[0]} is {self._name(keys[0])}; for a group, "
                    "download the worksheet that has a Group column"
                )
                student.id = ""
            else:
                claims.setdefault(keys[0], []).append(student)
        for key, name in groups.items():
            if name in teams and key in self.people:
                member = Student(self._name(key), key, teams[name].files, group=name)
                teams[name].members.append(member)
                claims.setdefault(key, []).append(member)
        for name in (name for name, team in teams.items() if not team.members):
            teams[name].doubts.append("not on the roster")
        if not claims:
            raise ValueError(self._why_nobody_fits(students))
        return self._seat(claims)

    def _join(self, students: list[Student], student: Student, team: Student) -> None:
        name, aliases = name_key(student.name), self.aliases.get(read_id(student.id), ())
        is_uploaders = not student.id or any(name in alias for alias in aliases)
        if name == name_key(team.name):
            team.earlier.append((student.name, student.id))
        elif not is_uploaders:
            team.doubts.append(f"a file is named for {student.name}, which is no group now")
        if team.uploads and name not in team.uploads:
            team.doubts.append(f"both {team.uploads[0]} and {student.name} handed work in")
        team.files += student.files
        team.uploads.append(name)
        place = students.index(student)
        students[place : place + 1] = [] if team in students else [team]

    def _is_someone_else(self, student: Student, key: str) -> bool:
        """In Moodle a group's number looks like a participant's, so the name must fit too."""
        if not any(MOODLE.fullmatch(part) for file in student.files for part in file.parts):
            return False
        name, row = name_key(student.name), self.people[key]
        words = [name_key(word) for word in re.split(r"[\s,]+", self._name(key))]
        return not (all(word in name for word in words) or name in name_key(row[self.ids]))

    def _why_nobody_fits(self, students: list[Student]) -> str:
        if all(student.id.startswith("anon_") for student in students):
            return (
                "these submissions are anonymous, so no row of the roster can be theirs: grade "
                "without --roster, or download them again once Canvas shows the names"
            )
        doubt = next((note for s in students for note in s.doubts if "Group" in note), "")
        return f"no submission has an id from {self.path}: " + (doubt or "is it this course's?")

    def _seat(self, claims: dict[str, list[Student]]) -> list[Student]:
        absent = []
        for key in self.people:
            owners = claims.get(key, [])
            if not owners and name_key(self._name(key)) != "studenttest":  # Canvas's Student View
                owners = [Student(self._name(key))]
                absent += owners
            status = self._cell(key, "Status")
            for student in owners:
                has_its_id, student.id = bool(student.id), student.id or key
                if len(owners) > 1:
                    student.doubts.append("shares a roster row, which was not filled")
                    continue
                self.keys[student], student.aliases = key, self.aliases[key]
                if has_its_id and self.is_canvas and self._name(key):  # Canvas writes "doejane"
                    student.in_download, student.name = student.name, self._name(key)
                if status.casefold().startswith("submitted"):
                    student.late = bool(re.search(r"\blate\b", status, re.IGNORECASE))
                elif key in claims and re.match("draft|reopened|no submission", status.casefold()):
                    student.doubts.append(f"Moodle says: {status}")
        return absent

    def _aliases(self, key: str) -> set[str]:
        """Whatever else the roster knows a student by."""
        surname, _, given = self._name(key).partition(",")
        known = [key, surname + given, given + surname]
        for text in (self._cell(key, title) for title in OTHER_IDS):
            known += [text, text.partition("@")[0]]
        return {name_key(text) for text in known} - {""}

    def refuse_to_replace_on_a_guess(self, ours: dict[str, list[float]]) -> None:
        """`ours` has the marks that earlier runs wrote, which a new export may hold."""
        if self.guessed:
            doubt, remedy = f'"{self.title}" is only a guess', "Say which assignment to fill with"
        elif self.is_known_by_groups_alone and not self.is_named:
            doubt = "nothing in a group's submission shows that this is its worksheet"
            remedy = f'If it is the right one, name its column, "{self.title}", with'
        else:
            return
        for key in (key for student, key in self.keys.items() if student.files):
            cell = self.people[key][self.grades].strip()
            if cell.upper() not in ("", "EX") and read_number(cell) not in ours.get(key, []):
                raise ValueError(
                    f"{self.path}: {doubt}, and it has marks already "
                    f"({self._name(key)} has {cell}). {remedy} --column"
                )

    def scaled(self, score: float) -> float:
        return round(score * self.scale, 2)

    def _columns_to_upload(self) -> list[int]:
        titles = CANVAS_PEOPLE if self.is_canvas else ("Last modified (grade)",)
        needed = [column for column in map(self.table.column, titles) if column is not None]
        if not needed:  # Moodle insists on that date, whose heading it translates
            dated = re.compile(r"-|.*\d{2}.*\d[:.]\d\d.*")
            later = range(self.grades + 1, len(self.table.header))
            needed = [i for i in later if all(dated.fullmatch(r[i]) for r in self.people.values())]
        in_canvas = [self.names, *needed, self.grades]  # the order that it insists on
        return in_canvas if self.is_canvas else [self.ids, self.names, self.grades, *needed]

    def write(
        self,
        path: Path,
        scores: Mapping[Student, float | None],
        max_score: float,
        written: dict[str, list[float]],
    ) -> list[str]:
        """Write the rows that have a mark, note each mark in `written`, and say what was done.

        An import takes every cell that it is given, so the file has no other mark or comment.
        """
        self.scale = self.out_of / max_score if self.out_of and max_score else 1.0
        counts: Counter[str] = Counter()
        columns, held = self._columns_to_upload(), 0
        rows = [[self.table.header[i] for i in columns]]
        for student, key in self.keys.items():
            row, score = self.people[key], scores.get(student)
            if score is None or row[self.grades].strip().upper() == "EX":
                held += score is None and bool(student.files)
                continue
            new, earlier = self.scaled(score), written.get(key, [])
            # The export may be older than our last upload.
            old = row[self.grades].strip() or (number(earlier[-1]) if earlier else "")
            kind = "new" if not old else "as before" if read_number(old) == new else "changed"
            counts[kind] += 1
            if kind == "changed":
                self.replaced[student] = old, number(new)
            written[key] = [*(mark for mark in earlier if mark != new), new]
            cells = {self.grades: number(new)} | ({self.ids: key} if self.is_canvas else {})
            rows.append([cells.get(i, as_text(row[i].strip())) for i in columns])
        # Canvas compares the first heading with "LastName" before it has dropped any mark.
        write_table(path, rows, mark=rows[0][0] != "LastName")
        done = f'upload.csv: {counts.total()} filled in "{self.title}"'
        if not self.out_of:
            done += f", out of {number(max_score)}: the roster gives no maximum to scale to"
        elif self.scale != 1:
            done += f", scaled from {number(max_score)} to {number(self.out_of)} points"
        said = [
            f"{done}. That changes {plural(counts['changed'], 'mark')} in the roster; "
            f"{counts['new']} new, {counts['as before']} as before."
        ]
        if held:
            said.append(f"{plural(held, 'mark')} held back until whole.")
        if self.guessed:
            said.append(f'"{self.title}" is a guess. If it is wrong, give --column.')
        return said if self.is_canvas else [*said, MOODLE_ORDER]


def _is_canvas(titles: set[str]) -> bool:
    return "id" in titles and bool({"student", "lastname"} & titles)
