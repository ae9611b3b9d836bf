"""`bnn-teach grade`: from a course's download to a gradebook.

download, master            -> results      what each piece of work earned; cached
overrides.csv, saved marks  -> decisions    what people decided, and about what
marks(results, decisions)   -> for each person a mark or none, its steps, and any doubts
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm

from . import changes, migration, pages
from .assignment import Assignment
from .attempts import refuse_other_homework
from .attention import Concern, needs_a_person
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
from .results import Result, fill_in
from .runner import NOT_RUN, RAN, REUSED, run_class
from .running.machine import default_jobs
from .running.pool import Pool
from .running.probe import UNCONFINED, prove_confinement
from .scores import plural
from .similar import similar_pairs


def grade(
    master: Path,
    submissions: Path,
    out: Path,
    *,
    roster: Path | None = None,
    column: str | None = None,
    groups: Path | None = None,
    marks: Sequence[Path] = (),
    jobs: int | None = None,
    timeout: float = 30.0,
    memory: float = 2000.0,
    unconfined: bool = False,
) -> bool:
    """Write everything into `out`. Returns False if a submission could not be graded."""
    assignment = Assignment(master, read_master(master), timeout=timeout, memory=memory)
    _refuse_bad_places(submissions, out, roster, column, groups)
    sheet = None
    if roster:
        teams = read_groups(groups) if groups else {}
        sheet = Roster(roster, assignment.name, column, remembered_column(out), teams)
    with open_download(submissions, leave_out=[out, master]) as files:
        students, stray = find_students(files, assignment.name, sheet.fit if sheet else None)
        if not students:
            raise ValueError(f"{submissions} holds no notebooks: give the course's download")
        refuse_other_homework(students, assignment, least=1 if roster else 2)
        with locked(out):
            folder = Folder(out, assignment, migration.homework_record(out, assignment))
            absent = _match(folder, students, sheet)
            results = {s: Result(s, problem="no submission", counts=False) for s in absent}
            # A first reading, before anything runs, so that a slip in a file is heard of at once.
            _take_in(folder, assignment, {s: Result(s) for s in students} | results, marks)
            size = min(jobs or default_jobs(memory), len(students))
            # In this order: the pool closes first, which releases the threads that wait on it.
            with ThreadPoolExecutor(size) as threads, Pool(confined=not unconfined) as pool:
                private = [path for path in (master, submissions, out, roster) if path]
                enforced = UNCONFINED if unconfined else prove_confinement(pool.run, private)
                print(enforced)
                results = _run(folder, assignment, students, pool, threads, size) | results
            if not (out / DECISIONS).exists():
                migration.write_decisions(_take_in(folder, assignment, results, ()))
            _publish(folder, assignment, results, marks, sheet, stray, enforced)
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


def _run(
    folder: Folder,
    assignment: Assignment,
    students: list[Student],
    pool: Pool,
    threads: ThreadPoolExecutor,
    size: int,
) -> dict[Student, Result]:
    cache, picture_folder, results = Cache(folder.path / "cache"), folder.path / "answers", {}
    counts = {RAN: 0, REUSED: 0, NOT_RUN: 0}
    assignment.run_master(pool, cache)
    folder.save()
    runs = run_class(students, assignment, cache, pool, threads, size)
    for how, bare, rebuilt, outcomes in tqdm(runs, "Grading", len(students), unit="student"):
        results[bare.student] = fill_in(bare, rebuilt, outcomes, assignment, picture_folder)
        counts[how] += 1
    said = ", ".join(f"{count} {how}" for how, count in counts.items())
    print(f"{plural(len(students), 'submission')}: {said}.")
    return {student: results[student] for student in students}


def _take_in(
    folder: Folder, assignment: Assignment, results: dict[Student, Result], files: Sequence[Path]
) -> Intake:
    everyone = {who: result for s, result in results.items() for who in (s, *s.members)}
    intake = Intake(folder, assignment.exercises, everyone)
    for file in map(MarksFile, files):
        intake.take(file, migration.taken_in_before(folder, file))
    return intake


def _publish(
    folder: Folder,
    assignment: Assignment,
    results: dict[Student, Result],
    files: Sequence[Path],
    roster: Roster | None,
    stray: list[str],
    enforced: str,
) -> None:
    intake = _take_in(folder, assignment, results, files)
    marks, doubts = combine(assignment.exercises, intake.works, intake.record.decisions)

    handed_in = [student for student, result in results.items() if result.work.fingerprint]
    names, out, histories = pages.page_names(handed_in), folder.path, intake.record.histories
    entries = {
        who: Entry(who, result, marks[who], assignment.exercises, names.get(who, ""))
        for who, result in intake.results.items()
    }
    submissions = [entries[student] for student in handed_in]
    people = [entries[person] for student in results for person in student.members or [student]]
    speakers = [entry for entry in people if entry.page]
    # A group writes one answer, but its members speak alone.
    by_hand = [
        (e, speakers if e.is_oral else submissions) for e in assignment.exercises if e.is_manual
    ]
    to_mark = [(entry.student, e.name) for e, marked in by_hand if e.counts for entry in marked]
    changes.note_given(people, histories)
    intake.save_overrides(doubts, to_mark)

    said = intake.news + write_gradebook(folder, assignment, people)
    said += _upload(folder, roster, people, assignment.max_score)
    changed = {
        "Marks in the roster that change": (
            changes.in_the_roster(people, roster, histories) if roster else []
        ),
        "Scores that changed": changes.since_the_last_whole_mark(people, histories),
    }
    concerns = needs_a_person(people, doubts, names)
    similar = similar_pairs({e.student: e.result.answers for e in submissions}, assignment.template)

    pages.write_feedback(out, assignment, entries.values())
    said += pages.write_zip(out, assignment, submissions)
    pages.write_oral_sheets(out, assignment, people)
    links = pages.write_marking_pages(out, assignment, by_hand, intake, doubts)
    pages.write_summary(
        out,
        assignment,
        people,
        concerns,
        changed,
        similar,
        intake.record.decisions,
        links,
        stray,
        enforced,
    )
    _print(concerns, changed)
    # Only now has anyone been shown these marks, and the work behind them.
    changes.note_told(people, histories)
    intake.record.note_shown(intake.now)
    intake.record.save(out)
    folder.save()

    if waiting := sum(len(entry.to_mark) for entry in people):
        said.insert(0, f"{plural(waiting, 'answer')} to mark by hand: see summary.html.")
    if similar:
        said.insert(0, f"{plural(len(similar), 'pair')} of similar work: see summary.html.")
    for line in said:
        _say(line)


def _upload(folder: Folder, roster: Roster | None, people: list[Entry], most: float) -> list[str]:
    path = folder.path / "upload.csv"
    if not roster:
        stale = "upload.csv is from an earlier run: give --roster to bring it up to date."
        return [stale] if path.exists() else []
    scores = {entry.student: entry.mark.score for entry in people}
    return roster.write(path, scores, most, folder.record["filled"])


def _print(concerns: list[Concern], changed: dict[str, list[changes.Change]]) -> None:
    for heading, _, cases in concerns:
        print(f"{heading} ({len(cases)}):")
        for student, _, detail in cases[:10]:
            _say(f"  {student}: {detail}"[:300] if detail else f"  {student}")
        if len(cases) > 10:
            print(f"  and {len(cases) - 10} more, in summary.html")
    for heading, found in changed.items():
        if found:
            print(f"{heading} ({len(found)}):")
        for change in found:
            _say(f"  {change.entry.student}: {change.before} to {change.after}. Why: {change.why}")


def _say(line: str) -> None:
    print("".join(c if c.isprintable() else " " for c in line))


def _refuse_bad_places(
    submissions: Path, out: Path, roster: Path | None, column: str | None, groups: Path | None
) -> None:
    if out.exists() and not out.is_dir():
        raise ValueError(f"{out} is a file: --out needs a folder")
    if submissions.resolve() in (
        out.resolve(),
        *(out.resolve() / n for n in ("feedback", "answers", "cache", "feedback.zip")),
    ):
        raise ValueError(f"writing in {out} would change the submissions: choose another --out")
    if roster and roster.resolve() in (out.resolve() / n for n in ("upload.csv", "grades.csv")):
        raise ValueError(f"{roster} would be overwritten: give the file that the course exported")
    if column and not roster:
        raise ValueError("--column names a column of the roster, so it needs --roster")
    if groups and not roster:
        raise ValueError("--groups fills the members' rows of the roster, so it needs --roster")
