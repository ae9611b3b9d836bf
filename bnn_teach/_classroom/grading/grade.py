"""`bnn-teach grade`: from a course's download to a gradebook.

download, master            -> results      what each piece of work earned; cached
overrides.csv, saved marks  -> decisions    what people decided, and about what
marks(results, decisions)   -> for each person a mark or none, its steps, and any doubts
"""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from . import changes, migration, pages
from .assignment import Assignment
from .attempts import refuse_other_homework
from .attention import needs_a_person
from .cache import Cache
from .course.download import open_download
from .course.groups import read_groups
from .course.overrides import MarksFile
from .course.roster import Roster
from .course.submissions import Student, find_students
from .folder import Folder, locked, remembered_column
from .gradebook import Entry, write_gradebook
from .intake import Intake
from .marks import marks as combine
from .master import read_master
from .record import NAME as DECISIONS
from .results import Result
from .runner import run_class
from .running.pool import Pool, default_size
from .running.probe import UNCONFINED, prove_confinement
from .scores import plural
from .similar import similar_pairs


def grade(given: Namespace) -> bool:
    """`given` is the command line. Returns False if a submission could not be graded."""
    master, out, roster = given.master, given.out, None
    assignment = Assignment(master, read_master(master), timeout=given.timeout, memory=given.memory)
    _refuse_bad_places(given)
    if given.roster:
        groups = read_groups(given.groups) if given.groups else {}
        roster = Roster(given.roster, assignment.name, given.column, remembered_column(out), groups)
    with open_download(given.submissions, leave_out=[out, master]) as files:
        students, stray = find_students(files, assignment.name, roster.fit if roster else None)
        if not students:
            raise ValueError(f"{given.submissions} holds no notebooks: give the course's download")
        refuse_other_homework(students, assignment, least=1 if roster else 2)
        size = given.jobs or default_size(given.memory)
        with locked(out), Pool(confined=not given.unconfined, size=size) as pool:
            folder = Folder(out, assignment, migration.homework_record(out, assignment))
            absent = _match(folder, students, roster)
            results = {s: Result(s, problem="no submission", counts=False) for s in absent}
            # A first reading, before anything runs, so that a slip in a file is heard of at once.
            _take_in(folder, assignment, {s: Result(s) for s in students} | results, given.marks)
            private = [path for path in (master, given.submissions, out, given.roster) if path]
            print(enforced := prove_confinement(pool.run, private) if pool.confined else UNCONFINED)
            assignment.run_master(pool, Cache(out / "cache"))
            folder.save()
            results = run_class(students, assignment, pool, out) | results
            if not (out / DECISIONS).exists():
                migration.write_decisions(_take_in(folder, assignment, results, ()))
            intake = _take_in(folder, assignment, results, given.marks)
            _publish(intake, assignment, roster, stray=stray, enforced=enforced)
    print(f"Wrote grades.csv, summary.html, feedback/ and feedback.zip in {out}")
    return all(results[student].counts for student in students)


def _match(folder: Folder, students: list[Student], roster: Roster | None) -> list[Student]:
    """Returns those on the roster who did not submit."""
    record, has_groups = folder.record, bool(roster and roster.groups)
    if record["has_groups"] and not has_groups:
        raise ValueError(f"{folder.path} was graded by groups: give --roster and --groups again")
    if not roster:
        return []
    absent = roster.match(students)
    if roster.title != record["column"]:
        record["filled"] = {}
    if roster.is_canvas:
        folder.claim_column(roster.title)
    elif roster.is_known_by_groups_alone:
        folder.claim_worksheet(roster.path, roster.people.keys())
    roster.refuse_to_replace_on_a_guess(record["filled"])
    record |= {"column": roster.title, "column_was_named": roster.is_named}
    record["has_groups"] = has_groups
    return absent


def _take_in(
    folder: Folder, assignment: Assignment, results: dict[Student, Result], files: Sequence[Path]
) -> Intake:
    everyone = {who: result for s, result in results.items() for who in (s, *s.members)}
    intake = Intake(folder, assignment.exercises, everyone)
    for file in map(MarksFile, files):
        intake.take(file, migration.taken_in_before(folder, file))
    return intake


def _publish(
    intake: Intake, assignment: Assignment, roster: Roster | None, **facts: object
) -> None:
    """`facts` are for the summary."""
    folder, record, out = intake.folder, intake.record, intake.folder.path
    marks, doubts = combine(assignment.exercises, intake.works, record.decisions)
    handed_in = [s for s, its in intake.results.items() if its.work.fingerprint and not s.group]
    names = pages.page_names(handed_in)
    entries = {
        who: Entry(who, result, marks[who], assignment.exercises, names.get(who, ""))
        for who, result in intake.results.items()
    }
    submissions = [entries[student] for student in handed_in]
    people = [entry for who, entry in entries.items() if not who.members]
    speakers = [entry for entry in people if entry.page]
    # A group writes one answer, but its members speak alone.
    by_hand = [
        (e, speakers if e.is_oral else submissions) for e in assignment.exercises if e.is_manual
    ]
    to_mark = [(entry.student, e.name) for e, marked in by_hand if e.counts for entry in marked]
    for entry in people:
        changes.note_given(entry, record.histories[entry.student])
    intake.save_overrides(doubts, to_mark)

    said = intake.news + write_gradebook(folder, assignment, people)
    if roster:
        scores, filled = {e.student: e.mark.score for e in people}, folder.record["filled"]
        said += roster.write(out / "upload.csv", scores, assignment.max_score, filled)
    elif (out / "upload.csv").exists():
        said.append("upload.csv is from an earlier run: give --roster to bring it up to date.")
    pages.write_feedback(out, assignment, entries.values())
    said += pages.write_zip(out, assignment, submissions)
    pages.write_oral_sheets(out, assignment, people)
    links = pages.write_marking_pages(out, assignment, by_hand, intake, doubts)
    similar = similar_pairs({e.student: e.result.answers for e in submissions}, assignment.template)
    changed = {e.student: changes.change(e, record.histories[e.student], roster) for e in people}
    concerns = needs_a_person(people, doubts, changed)
    facts |= {"concerns": concerns, "similar": similar, "links": links}
    pages.write_summary(out, assignment, people, record, **facts)

    for heading, _, cases in concerns:
        print(f"{heading} ({len(cases)}):")
        for student, _, detail in cases[:10]:
            _say(f"  {student}: {detail}"[:300] if detail else f"  {student}")
        if len(cases) > 10:
            print(f"  and {len(cases) - 10} more, in summary.html")
    if similar:
        print(f"{plural(len(similar), 'pair')} of similar work: see summary.html.")
    if waiting := sum(len(entry.to_mark) for entry in people):
        print(f"{plural(waiting, 'answer')} to mark by hand: see summary.html.")
    for line in said:
        _say(line)
    # Only now has anyone been shown these marks, and the work behind them.
    for entry in people:
        changes.note_told(entry, record.histories[entry.student])
    record.note_shown(intake.now)
    record.save(out)
    folder.save()


def _say(line: str) -> None:
    print("".join(c if c.isprintable() else " " for c in line))


def _refuse_bad_places(given: Namespace) -> None:
    out, roster = given.out, given.roster
    if out.exists() and not out.is_dir():
        raise ValueError(f"{out} is a file: --out needs a folder")
    ours = ("", "feedback", "answers", "cache", "feedback.zip")
    if given.submissions.resolve() in (out.resolve() / name for name in ours):
        raise ValueError(f"writing in {out} would change the submissions: choose another --out")
    if roster and roster.resolve() in (out.resolve() / n for n in ("upload.csv", "grades.csv")):
        raise ValueError(f"{roster} would be overwritten: give the file that the course exported")
    if (given.column or given.groups) and not roster:
        raise ValueError("--column and --groups say how to fill the roster, so they need --roster")
