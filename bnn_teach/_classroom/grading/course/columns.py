"""Choose the column of a Canvas gradebook that a homework fills."""

import re

from .submissions import name_key


def canvas_column(header: list[str], assignment: str, wanted: str | None) -> tuple[int, bool]:
    """Its index, and whether that is only a guess."""
    titles = {i: title for i, title in enumerate(header) if re.search(r"\(\d+\)$", title)}
    names = {i: title.rsplit("(", 1)[0] for i, title in titles.items()}
    if wanted:
        chosen = [i for i, title in enumerate(header) if name_key(title) == name_key(wanted)] or [
            i
            for i, title in titles.items()
            if name_key(wanted) in map(name_key, title.rsplit("(", 1))
        ]
    else:
        chosen = [i for i, name in names.items() if name_key(name) == name_key(assignment)]
    guessed = not (wanted or chosen)
    if guessed:
        short = _words(assignment)[: 2 if re.match(r"[^\W\d]+[\W_]*\d", assignment) else 1]
        chosen = [i for i, name in names.items() if _holds(_words(name), short)]
        # The only column will do, unless its name has another number than the homework's.
        only = [i for i in names if not (_numbers(names[i]) and _numbers(assignment))]
        chosen = chosen or (only if len(names) == 1 else [])
    if len(chosen) != 1:
        raise ValueError(
            "say which assignment to fill with --column. It has: "
            + (", ".join(titles.values()) or "none; create it in Canvas and export again")
        )
    return chosen[0], guessed


def _words(name: str) -> list[str]:
    """`Homework 03` and `hw3` are both ["hw", "3"]."""
    words = re.findall(r"[^\W\d_]+|\d+", name.casefold().replace("homework", "hw"))
    return [word.lstrip("0") or "0" for word in words]


def _numbers(name: str) -> list[str]:
    return list(filter(str.isdigit, _words(name)))


def _holds(words: list[str], part: list[str]) -> bool:
    return any(words[i : i + len(part)] == part for i in range(len(words)))
