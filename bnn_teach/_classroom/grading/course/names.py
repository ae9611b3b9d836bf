"""Whom a name and an id mean, in a file that a person has typed."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from .submissions import Student, name_key
from .tables import read_id


class Directory:
    def __init__(self, students: Iterable[Student]) -> None:
        self.exactly: dict[tuple[str, str], list[Student]] = defaultdict(list)
        self.by_id: dict[str, list[Student]] = defaultdict(list)
        self.by_name: dict[str, list[Student]] = defaultdict(list)
        for student in students:
            for spelling in {(student.name, student.id), *student.earlier}:
                self.exactly[spelling].append(student)
            for name in _names(student):
                self.by_name[name].append(student)
            if student.id:
                self.by_id[read_id(student.id)].append(student)

    def find(self, name: str, key: str) -> Student:
        """The one person or group that fits both. Either may be empty."""
        if len(fits := self.exactly[name, key]) == 1:
            return fits[0]
        named = self._named(name)
        if not key:
            fits = named or self.by_id[read_id(name)]
        elif owners := self.by_id[read_id(key)]:
            fits = [s for s in owners if s in named or (not named and _could_be(name, s))]
            if not fits:
                raise ValueError(
                    f"the id {key} is {owners[0].name}'s, not {name}'s; correct one of them"
                )
        else:  # A student who has an id only while there is a roster is still known by name.
            fits = [student for student in named if not student.id]
        if len(fits) > 1:
            raise ValueError(
                f"{len(fits)} students fit {name or key!r}; give the id from grades.csv"
            )
        if not fits:
            raise ValueError(
                f"no student {f'{name} {key}'.strip()!r}; copy the name and id from grades.csv"
            )
        return fits[0]

    def recall(self, name: str, key: str) -> Student:
        """Whom the grader itself once called this. One who has gone is made up from it."""
        for spelling in ((name, key), ("", key)):
            with suppress(ValueError):
                return self.find(*spelling)
        if not self.exactly[name, key]:
            self.exactly[name, key].append(Student(name, key))
        return self.exactly[name, key][0]

    def _named(self, name: str) -> list[Student]:
        """The surname may come first or last."""
        words = re.split(r"[\s,]+", name)
        orders = [name_key("".join(words[i:] + words[:i])) for i in range(len(words))]
        fits = self.by_name[orders[0]] or [s for order in orders for s in self.by_name[order]]
        return [s for s in fits if s.name == name] or list(dict.fromkeys(fits))


def _names(student: Student) -> set[str]:
    return {name_key(student.name), name_key(student.in_download), *student.aliases} - {""}


def _could_be(name: str, student: Student) -> bool:
    """Whether some word of the name, with or without its accents, is in the student's."""

    def plain(text: str) -> str:
        return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.casefold())))

    known = " ".join(map(plain, [student.id, *_names(student)]))
    words = [word for word in map(plain, re.split(r"[\s,-]+", name)) if len(word) > 1]
    return not words or any(word in known for word in words)
