"""Terms played at random through `grade`, beside a model that shares no code with it."""

import csv
import inspect
import shutil
import textwrap
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings, strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from bnn_teach._classroom.grading import decisions, intake, marks, matching

NAMES = {"Red": "Red", "11": "Ann", "12": "Bob", "13": "Cy", "14": "Di"}
PEOPLE, UNITS = ("11", "12", "13", "14"), ("Red", "13", "14")
WORDINGS = ("Why is the root of four not minus two?", "Explain which root `sqrt` gives.")
BROKEN = "broken", "broken"
works = st.tuples(st.booleans(), st.sampled_from(["Signs.", "Habit."]))  # is `root` right; essay
anyone, units = st.sampled_from(list(NAMES)), st.sampled_from(UNITS)


@dataclass(eq=False)
class Said:
    who: str
    about: str
    points: float | None
    saw: tuple
    replaces: list = field(default_factory=list)


class Model:
    """Ann and Bob are the group Red. Cy joins it and leaves it, and so does Ann, who uploaded its
    work. Di works alone."""

    def __init__(self):
        self.red, self.work, self.out_of, self.wording = ("11", "12"), {}, 4, 0
        self.said, self.gone = [], set()
        self.paid_as_red, self.accepted = {}, {}  # the last whole mark, if it was Red's; and yeses

    def unit(self, who):
        return "Red" if who in self.red and self.work.get("Red") else who

    def sees(self, who, about):
        """All that matters to someone who decides about this."""
        unit = self.unit(who)
        work = self.work.get(unit) if unit not in self.red else None
        people = self.red if unit == "Red" else ()
        if about == "essay":
            return people, work and work[1], self.wording, self.out_of
        return people, work and (work[0] if about == "root" else work)

    def standing(self):
        return [each for each in self.said if each not in self.gone]

    def in_doubt(self, said):
        sound = [s for s in self.standing() if self.holds(s) and s.points is not None]
        rivals = [s for s in sound if (s.who, s.about) == (said.who, said.about)]
        return not self.holds(said) or (said in rivals and rivals[1:] and said.about != "penalty")

    def holds(self, said):
        now, depth = self.sees(said.who, said.about), 3 if said.points is None else 4
        return now[:depth] == said.saw[:depth] and (said.who != "Red" or self.work.get("Red"))

    def has_left(self, person):
        """What a person must accept, for someone whose last whole mark was the group's."""
        if person in self.paid_as_red and self.unit(person) != "Red":
            return self.paid_as_red[person], self.sees(person, "penalty")

    def must_accept(self, person):
        return self.has_left(person) not in (None, self.accepted.get(person))

    def mark(self, person):
        """The mark or None, and whether a person must be asked."""
        own = [s for s in self.standing() if s.who == person]
        in_red = self.unit(person) == "Red"
        shared = [s for s in self.standing() if s.who == "Red" and (in_red or person in s.saw[0])]
        asked = any(map(self.in_doubt, own + shared))
        asked |= self.must_accept(person)
        work = self.sees(person, "penalty")[1]
        if work in (None, BROKEN):
            return None, asked
        points = {"others": 6, "root": 4 * work[0], "essay": None}
        for about in ("root", "essay"):
            for level in (shared, own):  # the member's comes last, and so replaces the group's
                if given := [s for s in level if s.about == about and s.points is not None]:
                    points[about] = None if any(map(self.in_doubt, given)) else given[0].points
        penalties = [s for s in own + shared if s.about == "penalty"]
        if None in points.values() or asked:
            return None, asked
        kept = max(0, 1 - sum(s.points for s in penalties) / 100)
        return sum(points.values()) * kept, asked


class Term(RuleBasedStateMachine):
    def __init__(self, kit, folder):
        super().__init__()
        shutil.rmtree(folder / "in", ignore_errors=True)
        for name in ("decisions.json", "overrides.csv", "grades.csv"):
            (folder / "out" / name).unlink(missing_ok=True)
        self.kit, self.folder, self.model, self.ticks = kit, folder, Model(), count(1)
        self.roster = dict.fromkeys(PEOPLE, "") | {"14": "7"}
        self.seen, self.saved, self.to_take, self.is_hurried = {}, [], [], False
        self.copies, self.older, self.writes_left = {}, [], None
        self.master, self.copy = kit.released(kit.with_an_essay(4, WORDINGS[0]), folder)

    @initialize(red=works, cy=works, di=works, is_under_way=st.sampled_from([True, True, False]))
    def start(self, red, cy, di, is_under_way):
        """Most terms start with decisions made, so that the next few steps can disturb them."""
        self.model.work = {"Red": red, "13": cy, "14": di}
        self.blanks = {"14"} if is_under_way else set()
        self.grade()
        self.open_the_page()
        if is_under_way:
            for unit in UNITS:
                self.mark(unit, at_once=True)
            self.penalise("Red")
            self.penalise("12")
            self.grade()
            self.appeal("14", "essay")

    @rule(unit=units, work=st.one_of(works, works, st.sampled_from([None, BROKEN])))
    def resubmit(self, unit, work):
        if work or unit != "14":  # a download is never empty
            self.model.work[unit] = work

    @rule(unit=units)
    def upload_a_blank_too(self, unit):
        self.blanks.add(unit)

    @rule(person=st.sampled_from(["11", "13"]))
    def regroup(self, person):
        self.model.red = tuple(sorted(set(self.model.red) ^ {person}))

    @precondition(lambda self: not self.is_hurried)
    @rule()
    def accept_that_they_left(self):
        rows = self.kit.rows(self.folder / "out/overrides.csv")
        for row in (row for row in rows if row["exercise"] == "as graded" and row["confirm"]):
            row["confirm"], self.model.accepted[row["id"]] = "yes", self.model.has_left(row["id"])
        self.write_rows(rows)

    @precondition(lambda self: self.older and not self.is_hurried)
    @rule(data=st.data())
    def save_an_old_overrides_csv_over_the_new(self, data):
        (self.folder / "out/overrides.csv").write_bytes(data.draw(st.sampled_from(self.older)))

    @rule(writes=st.integers(0, 7))
    def kill_the_next_run(self, writes):
        """And something else happens first, so that it has changes to write."""
        self.writes_left, self.is_hurried = writes, 2

    @rule(out_of=st.sampled_from([4, 6]), wording=st.sampled_from([0, 1]))
    def edit_the_master(self, out_of, wording):
        self.model.out_of, self.model.wording = out_of, wording
        self.kit.with_an_essay(out_of, WORDINGS[wording]).save(self.master)

    @rule()
    def open_the_page(self):
        text = (self.folder / "out/answers/essay.html").read_text(encoding="utf-8")
        self.page = text, dict(self.seen), self.on_the_page

    @rule(unit=units, at_once=st.booleans())
    def mark(self, unit, at_once):
        text, seen, listed = self.page
        if f'data-student="{NAMES[unit]}"' in text:
            path, points = self.folder / f"m{next(self.ticks)}.csv", next(self.ticks) / 25
            self.kit.saved_from(text, path, [(NAMES[unit], points, "")])
            replaces = [s for s in listed if (s.who, s.about) == (unit, "essay")]
            self.saved.append((path, Said(unit, "essay", points, seen[unit, "essay"], replaces)))
            self.to_take += self.saved[-1:] if at_once else []

    @precondition(lambda self: self.saved)
    @rule(data=st.data())
    def give_a_saved_file_perhaps_again(self, data):
        path, said = self.saved[data.draw(st.integers(0, len(self.saved) - 1))]
        self.to_take.append((shutil.copy(path, self.folder / f"c{next(self.ticks)}.csv"), said))

    @rule(who=anyone, about=st.sampled_from(["root", "essay"]))
    def appeal(self, who, about):
        given = [s for s in self.model.standing() if (s.who, s.about) == (who, about) and s.points]
        self.model.gone.update(given)
        self.type_row(who, about, next(self.ticks) / 25, delete=True)

    @rule(who=anyone)
    def penalise(self, who):
        self.type_row(who, "penalty", next(self.ticks))

    @rule(who=anyone, about=st.sampled_from(["root", "essay"]))
    def comment(self, who, about):
        self.type_row(who, about, None)

    @precondition(lambda self: self.questions and not self.is_hurried)
    @rule(data=st.data())
    def confirm(self, data):
        said = self.questions[data.draw(st.integers(0, len(self.questions) - 1))]
        rows = self.kit.rows(self.folder / "out/overrides.csv")
        (row,) = [r for r in rows if r["points"] and float(r["points"].strip("%")) == said.points]
        assert row["confirm"].endswith("Keep it?")
        self.write_rows([each | {"confirm": "yes"} if each is row else each for each in rows])
        same = [s for s in self.model.standing() if (s.who, s.about) == (said.who, said.about)]
        self.model.gone.update([said] if said.about == "penalty" else [s for s in same if s.points])
        self.model.said.append(
            Said(said.who, said.about, said.points, self.seen[said.who, said.about])
        )

    @rule()
    def hurry(self):
        """Two things happen before the next `grade`."""
        self.is_hurried = 3

    def type_row(self, who, about, points, delete=False):
        self.model.said.append(Said(who, about, points, self.seen[who, about]))
        new = {"student": NAMES[who], "id": who.strip("Red"), "exercise": about}
        rows = self.kit.rows(self.folder / "out/overrides.csv")
        rows = [r for r in rows if not (delete and r["points"] and new.items() <= r.items())]
        text = "" if points is None else f"{points}%" if about == "penalty" else points
        self.write_rows([*rows, new | {"points": text, "comment": f"Note {next(self.ticks)}"}])

    def write_rows(self, rows):
        with (self.folder / "out/overrides.csv").open("w", encoding="utf-8", newline="") as file:
            table = csv.DictWriter(file, list(rows[0]))
            table.writeheader()
            table.writerows(rows)

    def lay_out(self):
        shutil.rmtree(self.folder / "in", ignore_errors=True)
        for unit, work in self.model.work.items():
            start = f"in/{NAMES[unit].lower()}_{unit.replace('Red', '11')}"
            if work and unit not in self.model.red:
                answers = self.kit.right | {"essay": work[1]} | ({} if work[0] else {"root": "0"})
                path = self.copy(**answers).save(self.folder / f"{start}_1_hw.ipynb")
                if work == BROKEN:
                    path.write_text("{", encoding="utf-8")
                elif unit in self.blanks:
                    self.copy().save(self.folder / f"{start}_2_hw.ipynb")
        cells = "".join(f"{NAMES[key]},{key},{cell}\n" for key, cell in self.roster.items())
        (self.folder / "roster.csv").write_text(f"Student,ID,hw1_small (1)\n{cells}", "utf-8")
        members = "".join(f"{key},Red\n" for key in self.model.red)
        (self.folder / "groups.csv").write_text(f"id,group\n{members}", "utf-8")

    def killed_run(self, words):
        real = Path.replace

        def counted(source, target):
            if target.parent.name == "out":  # the record, and what is derived from it
                self.writes_left -= 1
                if self.writes_left < 0:
                    raise KeyboardInterrupt
            return real(source, target)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "replace", counted)
            said = self.kit.grade(self.folder, *words, master=self.master).out
        self.writes_left = None
        return said

    def keep_a_copy(self):
        """A copy is an older one once the grader has written the file again."""
        now = (self.folder / "out/overrides.csv").read_bytes()
        heading = now.removeprefix(b"\xef\xbb\xbf").splitlines()[0]
        self.copies[heading] = self.copies.get(heading, now)
        self.older = [copy for its, copy in self.copies.items() if its != heading]

    @invariant()
    def grade(self):
        self.is_hurried = max(self.is_hurried - 1, 0)
        if self.is_hurried:
            return
        self.lay_out()
        words = ["--roster", self.folder / "roster.csv", "--groups", self.folder / "groups.csv"]
        for path, said in self.to_take:
            words += ["--marks", path]
            self.model.said += [] if said in self.model.said else [said]
            self.model.gone.update(said.replaces)
        said = self.killed_run(words) if self.writes_left is not None else ""
        result = self.kit.grade(self.folder, *words, master=self.master)
        assert result.code == 0, result.err
        self.keep_a_copy()
        rows = self.kit.imported(self.folder / "roster.csv", self.folder / "out/upload.csv")
        upload = {row["ID"]: row["hw1_small (1)"] for row in rows}
        for person in PEOPLE:
            (mark, asked), row = self.model.mark(person), result.rows[NAMES[person]]
            before, after = self.roster[person], upload[person]
            assert ("to confirm" in row["status"]) == asked
            assert ("as graded (" in row["status"]) == self.model.must_accept(person)
            if mark is None:
                assert (row["whole"], after) == ("no", before)
            else:
                assert float(row["score"]) == pytest.approx(mark, abs=1e-4)
                assert float(after) == pytest.approx(mark, abs=0.0051)
            if before and before != after:
                assert f"{NAMES[person]} {person}: {before} to {after}. Why: " in said + result.out
            if mark is not None:
                self.model.paid_as_red.pop(person, None)
                if self.model.unit(person) == "Red":
                    self.model.paid_as_red[person] = row["score"]
        self.roster, self.to_take, self.on_the_page = upload, [], self.model.standing()
        self.questions = [s for s in self.on_the_page if s.points and self.model.in_doubt(s)]
        for who in (who for who in NAMES if who != "Red" or self.model.work["Red"]):
            self.seen |= {(who, a): self.model.sees(who, a) for a in ("root", "essay", "penalty")}


def play(kit, folder, terms):
    options = settings(
        max_examples=terms,
        stateful_step_count=16,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(0)(lambda: Term(kit, folder)), settings=options)


@pytest.mark.parametrize("terms", [12, pytest.param(100, marks=pytest.mark.long)])
def test_every_mark_is_the_models_and_only_a_conflict_is_flagged(kit, tmp_path, no_kernels, terms):
    play(kit, tmp_path, terms)


# Each is a function, a piece of its source, and the mistake to put there.
FAULTS = {
    "a member's comment replaces the group's mark": (
        marks._mark,
        "d.about == about and d.amount]",
        "d.about == about]",
    ),
    "a member's penalty replaces the group's": (
        marks._mark,
        "penalties = [d for d in others if d.about == PENALTY]",
        "penalties = [d for d in own if d.about == PENALTY] or "
        "[d for d in others if d.about == PENALTY]",
    ),
    "part of a score goes to the roster": (marks._mark, "if whole else None", ""),
    "the 0 of a broken file goes to the roster": (
        marks._mark,
        "if whole else None",
        "if whole or (work.fingerprint and not work.earned) else None",
    ),
    "a mark passes to a new answer": (decisions.what_changed, "then.work != now.work", "False"),
    "a mark passes to another scale": (
        decisions.what_changed,
        "then.maximum != now.maximum",
        "False",
    ),
    "a file that is given again undoes an appeal": (
        intake._as_saved,
        'id=key, snapshot=snapshot, follows=tuple(row["follows"].split())',
        "id=f'again{len(by_id)}', snapshot=snapshot, "
        "follows=tuple(k for k, d in by_id.items() if _content(d)[:2] == _content(new)[:2])",
    ),
    "an old overrides.csv withdraws what it lacks": (
        intake.Intake._take_overrides,
        "0 < version < max(record.asked, default=0)",
        "False",
    ),
    "a member who leaves is not asked about": (
        intake.Intake._with_doubts,
        'past.group not in ("", who.group)',
        "False",
    ),
    "a reworded question counts as an answer": (
        matching.Template.match,
        "is_as_released or is_question or",
        "",
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("fault", FAULTS)
def test_the_terms_find_a_fault_that_is_put_back(kit, tmp_path, no_kernels, monkeypatch, fault):
    function, right, wrong = FAULTS[fault]
    source, made = textwrap.dedent(inspect.getsource(function)), dict(function.__globals__)
    assert source.count(right) == 1
    exec(source.replace(right, wrong), made)
    monkeypatch.setattr(function, "__code__", made[function.__name__].__code__)
    with pytest.raises(AssertionError):
        play(kit, tmp_path, 100)
