"""What a person must look at before the marks go out."""

from collections.abc import Callable

from .course.submissions import Student
from .decisions import Decision
from .gradebook import Entry

Case = tuple[Student, str, str]  # who, their feedback page, and the detail
Concern = tuple[str, str, list[Case]]  # a heading, what to do, and the cases

TO_CONFIRM = (
    "Decisions to confirm",
    "They do not count until you do, and a mark that depends on one is held back. In "
    "overrides.csv, type yes under confirm, change the points, or delete the row.",
)
# A heading, what to do, and a function that gives a row's detail, or None if it is not concerned.
_KINDS: list[tuple[str, str, Callable[[Entry], str | None]]] = [
    (
        "Not graded",
        "They have no score. Mend the cause, and run the command again.",
        lambda e: (
            e.result.problem.removeprefix("not graded: ")
            if e.page and not e.result.counts
            else None
        ),
    ),
    (
        "Could not be run",
        "They have no mark, and the roster keeps what it has. Ask for the right file, or give "
        "a total in overrides.csv.",
        lambda e: e.result.problem or None if e.result.counts and e.mark.score is None else None,
    ),
    (
        "Name or roster in doubt",
        "Check who this is. If no row of the roster was filled, enter the score by hand.",
        lambda e: "; ".join(e.student.notes) or None,
    ),
    (
        "Mark in doubt",
        "The score counts as it stands. Read the feedback page, and override it if need be.",
        lambda e: "; ".join(e.doubts) or None,
    ),
    (
        "Flagged for review",
        "They keep their marks. Override them if the answer only calls the package.",
        lambda e: e.result.borrowings or None,
    ),
    (
        "Late",
        "Nothing has been taken off. Add a penalty in overrides.csv, of 0 to excuse it.",
        lambda e: "" if e.late and not (e.mark.penalty or e.mark.total) else None,
    ),
    (
        "No answers",
        "The notebook is as it was handed out. Was it saved before it was handed in?",
        lambda e: "" if e.result.is_untouched else None,
    ),
    (
        "Did not submit",
        "Their cells in the roster are left as they were. For Canvas groups, give --groups.",
        lambda e: "" if not e.page and e.mark.score is None else None,
    ),
]


def needs_a_person(entries: list[Entry], doubts: dict[Decision, str]) -> list[Concern]:
    pages = {entry.student: entry.page for entry in entries}
    asked = [
        (d.who, pages.get(d.who, ""), f"{d.about}, {d.amount or 'a comment'}: {why}")
        for d, why in doubts.items()
    ]
    found = [(*TO_CONFIRM, asked)]
    for heading, advice, detail_of in _KINDS:
        cases = [(e.student, e.page, d) for e in entries if (d := detail_of(e)) is not None]
        found.append((heading, advice, cases))
    return [concern for concern in found if concern[2]]
