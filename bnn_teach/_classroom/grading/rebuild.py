"""The notebook that is graded: the master's set-up and checks, with the student's work between."""

import builtins
from dataclasses import dataclass, field, replace

from bnn_teach._files import digest

from . import code
from .master import has_hidden_tests
from .matching import Match, StudentCell, Template, as_code
from .notebook import Cell, Notebook
from .oral import oral_questions
from .running.job import Step
from .scores import some_of
from .written import macros

WRONG_HOMEWORK, OTHER_VERSION = "wrong homework", "another version of this homework"


@dataclass(frozen=True)
class Rebuilt:
    steps: list[Step]
    notes: list[str]  # what was odd
    answers: dict[str, str]  # what the student wrote, by grade_id
    doubtful: bool  # little in it suggests this homework
    doubts: list[str]  # each holds the mark back
    written: dict[str, list[Cell]]  # the answers that are marked by hand
    other_version: list[str]  # the checks that the student was given in another form
    macros: str  # the formulas that define LaTeX commands
    digest: str  # of every answer, as `judged` in homework.json has it
    files: dict[str, bytes] = field(default_factory=dict)  # handed in with it, by their path

    def with_helpers(self, name: str) -> str:
        """An answer, after the cells of the student's own that it uses."""
        own = [step for step in self.steps if step.grade_id == name and step.role == "student"]
        added, used = [step for step in self.steps if step.added], set[int]()
        while own:
            needs = code.read_names(own.pop().source)
            for place, step in enumerate(added):
                if place not in used and needs & code.bound_names(step.source):
                    used.add(place)
                    own.append(step)
        return "\n\n".join([*(added[place].source for place in sorted(used)), self.answers[name]])

    def fingerprint(self, name: str) -> str:
        """It changes when this answer does."""
        cells = [(cell.source.split(), cell.attachments) for cell in self.written.get(name, [])]
        lines = self.with_helpers(name).splitlines() if name in self.answers else []
        return digest([cells, [line.rstrip() for line in lines if line.strip()]])

    @property
    def is_an_attempt(self) -> bool:
        return bool(self.answers) and not self.doubtful


def master_steps(template: Template) -> list[Step]:
    """The master's own run, with its solutions in the student's place."""
    cells = enumerate(template.cells)
    return _up_to_last_check([_from_master(template, i) for i, c in cells if c.kind == "code"])


def rebuild(template: Template, notebook: Notebook) -> Rebuilt:
    """Raises ValueError if the notebook is not this homework."""
    found = template.match(notebook)
    answers = {index: _answer(template, found, index) for index in template.names}
    _refuse_other_homework(template, notebook, found)

    placed: dict[int, list[StudentCell]] = {index: list(cells) for index, cells in answers.items()}
    spare: list[StudentCell] = []  # Markdown that may turn out to be a helper
    for work in found.work:
        if not any(work in cells for cells in answers.values()):
            (placed.setdefault(_place(template, work), []) if work.is_code else spare).append(work)

    steps = [_from_student(work) for work in placed.get(-1, [])]
    for index, cell in enumerate(template.cells):
        if cell.kind == "code" and not answers.get(index):
            own = _from_master(template, index)
            steps.append(replace(own, source=template.released[index]) if cell.is_answer else own)
        for work in sorted(placed.get(index, []), key=lambda work: work.number):
            steps.append(
                _from_student(work, cell.grade_id if work in answers.get(index, []) else "")
            )
    steps = _with_needs_met(steps, [_from_student(work) for work in spare])

    written = {template.cells[index].grade_id: cells for index, cells in answers.items()}
    for index, cell in enumerate(template.cells):
        if cell.is_manual and index not in answers:
            is_oral = bool(oral_questions(cell))
            written[cell.grade_id] = [] if is_oral else _prose_answer(template, found, index)
    has_a_check = any(index in template.visible_checks for _, index in found.unchanged)
    has_marks = any(work.marked_as is not None for work in found.work)
    few = 2 * sum(map(bool, answers.values())) < len(answers)
    doubtful = few and bool(found.work) and not (has_a_check or has_marks)
    leaked = any(
        code.content(notebook.cells[number - 1].source) != code.content(template.released[i])
        and has_hidden_tests(notebook.cells[number - 1])
        for number, i in found.unchanged
    )
    doubts = {
        "may be the wrong homework": doubtful,
        f"{OTHER_VERSION}: {some_of(found.other_version)}": bool(found.other_version),
        "contains the master's hidden checks": leaked,
    }
    theirs = {name: [w for w in cells if not w.is_given] for name, cells in written.items()}
    by_hand = [cell.grade_id for cell in template.cells if cell.is_manual]
    # With no other answer, a question's cell that is not the master's is shown: one may be in it.
    shown = {name: theirs[name] or written[name] for name in by_hand if not notebook.is_as_released}
    pictures = [notebook.cells[w.number - 1].attachments for n in by_hand for w in written[n]]
    return Rebuilt(
        _up_to_last_check(steps),
        _notes(template, notebook, found, answers),
        _joined(theirs),
        doubtful,
        [doubt for doubt, holds in doubts.items() if holds],
        {
            name: [replace(notebook.cells[w.number - 1], source=w.source) for w in cells]
            for name, cells in shown.items()
            if cells
        },
        found.other_version,
        macros(cell.source for cell in notebook.cells if cell.kind == "markdown"),
        digest([_joined(written), pictures]),
    )


def _joined(answers: dict[str, list[StudentCell]]) -> dict[str, str]:
    return {name: "\n\n".join(w.source for w in cells) for name, cells in answers.items() if cells}


def _answer(template: Template, found: Match, index: int) -> list[StudentCell]:
    """The cells that make up one answer: as in Run All, those that come before its check."""
    cells = [work for work in found.work if index == work.marked_as or index in work.defines]
    in_code = [work for work in cells if work.is_code]
    # A Markdown cell stands in only for names that no code cell defines.
    if any(index in work.defines for work in in_code) or not template.names[index]:
        cells = in_code or cells
    if not cells:
        return []
    start = next((work for work in cells if work.marked_as == index), cells[0]).number
    checks = [n for n, i in found.unchanged if i > index and template.cells[i].is_check]
    checks += [w.number for w in found.work if (w.marked_as or 0) > index]
    end = min((number for number in checks if number > start), default=None)
    return [work for work in cells if start <= work.number and (end is None or work.number < end)]


def _prose_answer(template: Template, found: Match, index: int) -> list[StudentCell]:
    marked = [work for work in found.work if work.marked_as == index]
    # With no metadata, an answer is whatever stands where the answer cell stood.
    places = (index,) if marked or not template.cells[index].is_answer else (index - 1, index)
    return [w for w in found.work if w.anchor in places and w.marked_as in (None, index)]


def _place(template: Template, work: StudentCell) -> int:
    """The master's cell that an added cell follows: never between two checks of one answer."""
    cells = [(index, cell) for index, cell in enumerate(template.cells) if cell.kind == "code"]
    place = max((index for index, _ in cells if index <= work.anchor), default=-1)
    for index, cell in cells:
        if index > place:
            if place < 0 or not (template.cells[place].is_check and cell.is_check):
                break
            place = index
    return place


def _with_needs_met(steps: list[Step], spare: list[Step]) -> list[Step]:
    """Bring forward any cell that defines a name which an answer or a check lacks."""
    result: list[Step] = []
    waiting, bound = list(steps), set(dir(builtins))
    makers: dict[str, Step] = {}
    examined: set[int] = set()

    def add(step: Step) -> None:
        result.append(step)
        for name in code.bound_names(step.source):
            makers[name] = step
            bound.add(name)

    def supply(step: Step) -> None:
        examined.add(id(step))
        for name in sorted(code.read_names(step.source) - code.bound_names(step.source)):
            if name in makers and makers[name].added and id(makers[name]) not in examined:
                supply(makers[name])  # a helper has needs of its own
            if name in bound:
                continue
            for later in (*waiting, *spare):
                usable = later.role != "check" and id(later) not in examined
                if usable and name in code.bound_names(later.source):
                    supply(later)
                    add(later)
                    if later.added and later in waiting:
                        waiting.remove(later)
                    break

    while waiting:
        step = waiting.pop(0)
        if step.grade_id and step.role != "given":
            supply(step)
        add(step)
    return result


def _up_to_last_check(steps: list[Step]) -> list[Step]:
    last = max((i for i, step in enumerate(steps) if step.role == "check"), default=-1)
    return steps[: last + 1]


def _from_student(work: StudentCell, grade_id: str = "") -> Step:
    label = f"cell {work.number}"
    return Step(label, as_code(work), "student", grade_id=grade_id, added=not grade_id)


def _from_master(template: Template, index: int) -> Step:
    cell = template.cells[index]
    label = cell.grade_id or f"given cell {index + 1}"
    if cell.is_answer:
        return Step(label, code.without_magics(cell.source), "student", grade_id=cell.grade_id)
    # A check gets back the names that the master gave it, whatever the student did with them.
    theirs = set[str]().union(*(code.bound_names(template.cells[i].source) for i in template.names))
    protected = cell.is_check or cell.marks.get("locked")
    return Step(
        label,
        cell.source,
        "check" if cell.is_check else "given",
        grade_id=cell.grade_id,
        hidden=sorted(_lines(cell.source) - _lines(template.released[index])),
        keeps=sorted(code.bound_names(cell.source)) if protected else [],
        restores=sorted(code.read_names(cell.source) - theirs) if cell.is_check else [],
    )


def _lines(source: str) -> set[str]:
    return {line.strip() for line in source.splitlines()}


def _refuse_other_homework(template: Template, notebook: Notebook, found: Match) -> None:
    ours = {cell.grade_id for cell in template.cells}
    others = {c.grade_id for c in notebook.cells if c.is_answer and c.grade_id not in ours}
    recognised = {index for work in found.work for index in work.defines}
    recognised |= {index for _, index in found.unchanged if template.names.get(index)}
    recognised |= {index for _, index in found.unchanged if index in template.visible_checks}
    if not any(template.names.values()):  # all of it is marked by hand
        recognised |= {work.marked_as for work in found.work if work.marked_as is not None}
        recognised |= {i for _, i in found.unchanged if template.cells[i].is_manual or not others}
    if not any(cell.source.strip() for cell in notebook.cells):
        raise ValueError("empty notebook")
    if len(recognised) <= len(others) // 2:
        name = notebook.release_record.get("assignment")
        raise ValueError(
            f"{WRONG_HOMEWORK}: "
            + (f"this is {str(name)[:80]}" if name else "it answers none of these exercises")
        )


def _notes(
    template: Template, notebook: Notebook, found: Match, answers: dict[int, list[StudentCell]]
) -> list[str]:
    unchanged = {index for _, index in found.unchanged} | template.optional
    order = [cells[0].number for cells in answers.values() if cells]
    checks = [index for _, index in found.unchanged if index in template.visible_checks]
    by_cell = {
        "edited, so the original was used": found.edited,
        "check missing, so the original was used": [
            index for index in template.visible_checks if index not in (*unchanged, *found.edited)
        ],
        "answer cell missing": [i for i in answers if not answers[i] and i not in unchanged],
        "answer in a text cell": [i for i in answers if any(not w.is_code for w in answers[i])],
    }
    notes = [
        f"{what}: {some_of([template.cells[i].grade_id for i in indices])}"
        for what, indices in by_cell.items()
        if indices
    ]
    twice = []
    for index, cells in answers.items():
        versions = [w for w in found.work if w.is_code and index in w.defines]
        if len(versions) > 1 and cells:
            counted = max(w.number for w in ([w for w in cells if w in versions] or cells))
            twice.append(f"{template.cells[index].grade_id} (cell {counted} counted)")
    if twice:
        notes.append(
            f"answer defined more than once: {some_of(twice)}, as the last one above its check"
        )
    in_general = {
        "cell metadata missing": not any(cell.grade_id for cell in notebook.cells),
        "split cell rejoined": found.was_split,
        "cells out of order": order != sorted(order) or checks != sorted(checks),
        "magic or shell command skipped": any(
            w.is_code and as_code(w).split() != w.source.split() and code.RUN not in as_code(w)
            for w in found.work
        ),
    }
    return notes + [what for what, happened in in_general.items() if happened]
