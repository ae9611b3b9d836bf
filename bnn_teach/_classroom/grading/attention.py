"""What a person must look at before the marks go out."""

from collections.abc import Callable

from .course.submissions import Student
from .decisions import AS_GRADED, PENALTY, TOTAL, Decision
from .gradebook import Entry

Case = tuple[Student, str, str]  # who, their feedback page, and the detail
Concern = tuple[str, str, list[Case]]  # a heading, what to do, and the cases

IN_DOUBT = (
    "Marks in doubt",
    "Each is held back, and has its question in overrides.csv. Type yes under confirm to keep what "
    "that row says. Otherwise change or delete the row, give a total, or mend the download.",
)


def _is_late_and_undecided(entry: Entry) -> bool:
    is_asked = any(decision.about in (PENALTY, TOTAL) for decision in entry.mark.doubts)
    return bool(entry.late) and not (is_asked or entry.mark.penalty or entry.mark.total)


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
        "Overruled",
        "The total is their mark. To take points off the rest, give a penalty in its place.",
        lambda e: ", ".join(e.mark.overruled) or None,
    ),
    (
        "Flagged for review",
        "They keep their marks. Override them if the answer only calls the package.",
        lambda e: e.result.borrowings or None,
    ),
    (
        "Late",
        "Nothing has been taken off. Add a penalty in overrides.csv, of 0 to excuse it.",
        lambda e: "" if _is_late_and_undecided(e) else None,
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


def needs_a_person(
    entries: list[Entry], doubts: dict[Decision, str], pages: dict[Student, str]
) -> list[Concern]:
    asked = []
    for d, why in doubts.items():
        about = "" if d.about == AS_GRADED else f"{d.about}, {d.amount or 'a comment'}: "
        asked.append((d.who, pages.get(d.who, ""), about + why))
    found = [(*IN_DOUBT, asked)]
    for heading, advice, detail_of in _KINDS:
        cases = [(e.student, e.page, d) for e in entries if (d := detail_of(e)) is not None]
        found.append((heading, advice, cases))
    return [concern for concern in found if concern[2]]
