"""Pairs of submissions that are more alike than chance explains. They never change a mark.

An answer is a bag of phrases, less those of the homework itself and those that most of the class
used. RapidFuzz says what share of their phrases two answers have in common.
"""

import ast
import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rapidfuzz import process
from rapidfuzz.distance import Indel

from . import code
from .course.submissions import Student
from .matching import Template

WORDS, TOKENS = 2, 3  # in a phrase of prose, and of code
SAME, REWORDED = 0.95, 0.55  # shares of the phrases
LONG_PROSE, LONG_CODE = 18, 80  # phrases, in an answer that can be evidence by itself
FEW, RARE_PHRASES = 4, 12  # a reworded copy keeps this many phrases that only a few students use
COPIED = 0.8  # we suppose that a copy leaves this share of the answers the same

Phrases = list[int]


@dataclass(frozen=True)
class Likeness:
    question: str
    share: float
    others: int  # students whose answer is as close
    texts: tuple[str, str]


Pair = tuple[Student, Student, list[Likeness]]


def similar_pairs(answers: Mapping[Student, Mapping[str, str]], template: Template) -> list[Pair]:
    """The least usual first."""
    students = [student for student in answers if answers[student]]
    compared, listed = [], set[tuple[int, int]]()
    odds: Any = None  # that a pair's code is a copy, against its being so alike by chance
    for index, cell in enumerate(template.cells):
        texts = [answers[student].get(cell.grade_id, "") for student in students]
        if (count := sum(map(bool, texts))) < 2:
            continue
        phrases, users = _own_phrases(texts, template, index)
        # These matrices have a row and a column for each student.
        shares = process.cdist(phrases, phrases, scorer=Indel.normalized_similarity)
        answered = shares.diagonal() * [bool(text) for text in texts] > 0
        both = answered[:, None] & answered
        alike = both & (shares >= (SAME if cell.kind == "code" else REWORDED))
        twins = (alike.sum(axis=1) - 1).clip(1)
        most = twins[:, None].clip(twins)  # the larger of the two students' counts
        compared.append((cell.grade_id, texts, phrases, shares, alike, most - 1))
        least = LONG_CODE if cell.kind == "code" else LONG_PROSE
        long = {a for a, own in enumerate(phrases) if len(own) >= least}
        pairs = [(a, int(b)) for a in long for b in alike[a].nonzero()[0] if b > a and b in long]
        for a, b in pairs:
            rare = sum(users[phrase] <= FEW for phrase in {*phrases[a]} & {*phrases[b]})
            is_copied_prose = shares[a, b] >= SAME or rare >= RARE_PHRASES
            if most[a, b] <= FEW if cell.kind == "code" else is_copied_prose:
                listed.add((a, b))
        if cell.kind == "code":
            # Short answers often agree. Agreeing counts for more, the fewer others do so too.
            ratio = 1 + both * (alike * COPIED / (most / (count - 1)) - COPIED)
            odds = ratio if odds is None else odds * ratio
    if odds is not None:  # With this bar, chance should bring up less than one pair in a class.
        high = odds > max(math.comb(len(students), 2), 1000)
        listed |= {(int(a), int(b)) for a, b in zip(*high.nonzero(), strict=True) if a < b}

    def likenesses(a: int, b: int) -> list[Likeness]:
        return [
            Likeness(name, float(shares[a, b]), int(others[a, b]), (texts[a], texts[b]))
            for name, texts, phrases, shares, alike, others in compared
            if alike[a, b] and phrases[a]
        ]

    found = [(students[a], students[b], likenesses(a, b)) for a, b in sorted(listed)]
    return sorted(found, key=lambda pair: -sum(1 / (1 + likeness.others) for likeness in pair[2]))


def _own_phrases(
    texts: list[str], template: Template, index: int
) -> tuple[list[Phrases], Counter[int]]:
    """Each answer's phrases, sorted so that their order is lost; and how many students use each."""
    if template.cells[index].kind == "code":
        stub = template.released[index]
        kept = {node.arg for node in _nodes(stub) if isinstance(node, ast.arg)}
        given, *bags = (_phrases(_tokens(text, kept), TOKENS) for text in (stub, *texts))
    else:
        handed_out = "\n".join(template.released)
        words = (re.findall(r"\w+", text.casefold()) for text in (handed_out, *texts))
        given, *bags = (_phrases(each, WORDS) for each in words)
    users = Counter(phrase for bag in bags for phrase in set(bag))
    most = max(sum(map(bool, texts)) / 2, 2)
    left_out = {*given, *(phrase for phrase, count in users.items() if count > most)}
    return [sorted(phrase for phrase in bag if phrase not in left_out) for bag in bags], users


def _phrases(words: list[str], length: int) -> Phrases:
    return [hash(tuple(words[i : i + length])) for i in range(len(words) - length + 1)]


def _tokens(source: str, kept: set[str]) -> list[str]:
    """Without comments, docstrings or layout, and with every name that the student chose alike."""
    chosen = set()
    for node in _nodes(source):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            chosen.add(node.id)
        elif isinstance(node, ast.arg):
            chosen.add(node.arg)
        elif isinstance(node, ast.FunctionDef):
            chosen.add(node.name)
    try:
        text = "\n".join(map(ast.unparse, code.statements(source))) or source
    except RecursionError:
        text = source
    text = re.sub(r"(?s)(\"\"\"|''').*?\1", "", text)
    chosen -= kept
    return ["_" if word in chosen else word for word in re.findall(r"\w+|\S", text)]


def _nodes(source: str) -> list[ast.AST]:
    return [node for statement in code.statements(source) for node in ast.walk(statement)]
