"""Each class of the plans fits its 90 minutes, by the lectures' own estimates."""

import re
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/instructors.md").read_text(encoding="utf-8")
WEEKS = [row.split("|")[2:-1] for row in re.findall(r"(?m)^\| \d+ \|(?:.*?\|){3}$", PAGE)]
PLANS = [[cell.strip() for cell in plan if cell.strip()] for plan in zip(*WEEKS, strict=True)]
NEEDS = {"hw1": [3], "hw2": [4], "hw3": [5], "hw4": [6], "hw5": [7, 8], "hw6": [10, 11]}
NEEDS |= {"hw7": [10, 13, 14, 15, 16], "briefs 2 to 4": [10, 11, 12, 15]}
NEEDS |= {"hw8": [7, 9], "the project": [10, 11, 12, 13, 15, 16]}


def sections(number):
    (path,) = ROOT.glob(f"notebooks/lectures/{number}_*.ipynb")
    text = "\n".join(cell.source for cell in nbformat.read(path, 4).cells)
    found = re.findall(r"(?m)^#{2,3} (.+)\n+\*[^\n]*?(\d+) minutes", text)
    assert found, path
    return {heading: int(minutes) for heading, minutes in found}


def minutes(part):
    """Of "14", or of "15, sections 1 to 3 and 9"."""
    if "short path" in part:
        total = 0
        for number, names, stated in re.findall(r'(?m)^\| (0\d) \| (".*) \| (\d+) \|$', PAGE):
            taught = [sections(number)[name] for name in re.findall(r'"(.*?)"', names)]
            assert sum(taught) == int(stated)
            total += int(stated)
        return total
    number, _, chosen = part.partition(", section")
    spans = [(int(a), int(b or a)) for a, b in re.findall(r"(\d+)(?: to (\d+))?", chosen)]
    numbered = {f"{n}." for first, last in spans for n in range(first, last + 1)}
    return sum(
        m for name, m in sections(number).items() if not chosen or name.split()[0] in numbered
    )


@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: f"{len(plan)} weeks")
def test_each_class_fits_and_follows_what_its_homework_needs(plan):
    assert len(plan) in (6, 12, 16)
    had = set()
    for week in plan:
        taught, _, work = week.partition("; set ")
        parts = taught.split("; then ")
        assert 0 < sum(map(minutes, parts)) <= 90, week
        had |= {7, 8, 9} if "short path" in taught else {int(part[:2]) for part in parts}
        assert all(had >= set(NEEDS[name]) for name in work.split(" and ") if name), week
