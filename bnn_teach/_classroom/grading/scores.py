"""Points: what a check earns, and how numbers and lists are written."""

from .running.job import Outcome


def earned(points: float, outcome: Outcome) -> float:
    if outcome.error:
        return 0.0
    return points if outcome.value is None else min(outcome.value, points)


def number(value: float) -> str:
    return f"{value:.4f}".rstrip("0").rstrip(".")


def plural(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'' if count == 1 else 's'}"


def some_of(names: list[str]) -> str:
    """A list short enough for a spreadsheet's cell."""
    names = list(dict.fromkeys(names))
    return (
        ", ".join(names) if len(names) <= 4 else f"{', '.join(names[:3])} and {len(names) - 3} more"
    )
