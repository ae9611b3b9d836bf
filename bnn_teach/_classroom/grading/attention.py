"""What a person must look at before the marks go out."""

from collections.abc import Mapping

from .course.submissions import Student
from .decisions import AS_GRADED, PENALTY, TOTAL, Decision
from .gradebook import Entry

Case = tuple[Student, str, str]  # who, their feedback page, and the detail
Concern = tuple[str, str, list[Case]]  # a heading, what to do, and the cases

ADVICE = {
    "Marks in doubt": "Each is held back, and has its question in overrides.csv. Type yes under "
    "confirm to keep what that row says; or change or delete it, give a total, or mend the cause.",
    "Marks that change": "",
    "Not graded": "They have no score. Mend the cause, and run the command again.",
    "Could not be run": "They have no mark. Ask for the right file, or give a total.",
    "Overruled": "The total is their mark. To take points off the rest, give a penalty instead.",
    "Flagged for review": "They keep their marks. Override any that only calls the package.",
    "Late": "Nothing has been taken off. Add a penalty in overrides.csv, of 0 to excuse it.",
    "No answers": "The notebook is as it was handed out. Was it saved before it was handed in?",
    "Did not submit": "The roster keeps what it has. For Canvas groups, give --groups.",
}


def needs_a_person(
    entries: list[Entry], doubts: Mapping[Decision, str], changes: Mapping[Student, str | None]
) -> list[Concern]:
    found: dict[str, list[Case]] = {heading: [] for heading in ADVICE}
    pages = {entry.student: entry.page for entry in entries}
    for d, why in doubts.items():
        about = "" if d.about == AS_GRADED else f"{d.about}, {d.amount or 'a comment'}: "
        found["Marks in doubt"].append((d.who, pages.get(d.who, ""), about + why))
    for entry in entries:
        mark, result = entry.mark, entry.result
        is_asked = any(decision.about in (PENALTY, TOTAL) for decision in mark.doubts)
        details = {  # True where there is nothing more to say
            "Marks that change": changes[entry.student],
            "Not graded": entry.page and not result.counts and result.problem,
            "Could not be run": result.counts and mark.score is None and result.problem,
            "Overruled": ", ".join(mark.overruled),
            "Flagged for review": result.borrowings,
            "Late": entry.late and not (is_asked or mark.penalty or mark.total),
            "No answers": result.is_untouched,
            "Did not submit": not entry.page and mark.score is None,
        }
        for heading in filter(details.get, details):
            detail = "" if details[heading] is True else str(details[heading])
            found[heading].append((entry.student, entry.page, detail.removeprefix("not graded: ")))
    return [(heading, ADVICE[heading], cases) for heading, cases in found.items() if cases]
