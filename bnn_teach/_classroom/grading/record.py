"""decisions.json: every decision that was ever made, and what each person was last shown with.

Decisions are only ever added. One that is changed or deleted is followed by another.
"""

import json
import secrets
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bnn_teach._files import write

from .course.names import Directory
from .course.submissions import Student
from .decisions import TOTAL, Decision, Snapshot

NAME, FORMAT = "decisions.json", 2
PLAIN_FIELDS = ("id", "about", "points", "percent", "comment", "source")


@dataclass
class History:
    """Of one person or group. The file has these fields, under these names."""

    shown: dict[str, Snapshot] = field(default_factory=dict)  # by the last run's pages
    first: dict[str, Snapshot] = field(default_factory=dict)  # by the first, where that differs
    score: float | None = None  # the last whole mark that a person was told of
    steps: dict[str, dict[str, float]] = field(default_factory=dict)  # behind each score so far
    is_held: bool = False  # and they have been told that it no longer stands
    group: str = ""  # whose work earned the last whole mark


@dataclass
class Record:
    decisions: list[Decision] = field(default_factory=list)
    histories: dict[Student, History] = field(default_factory=lambda: defaultdict(History))
    # For each version of overrides.csv, what the questions in it were about.
    asked: dict[int, dict[str, Snapshot]] = field(default_factory=dict)
    # A browser keeps unsaved marks under this name, wherever the folder is moved to.
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    def note_shown(self, now: Mapping[Student, dict[str, Snapshot]]) -> None:
        for who, snapshots in now.items():
            history = self.histories[who]
            for about, snapshot in history.shown.items():
                if snapshot != snapshots.get(about):
                    history.first.setdefault(about, snapshot)
            history.shown = snapshots

    def save(self, folder: Path) -> None:
        decisions = [
            {name: getattr(d, name) for name in (*PLAIN_FIELDS, "follows", "spelling")}
            | {"who": [d.who.name, d.who.id], "ground": d.snapshot}
            for d in self.decisions
        ]
        people = [{"who": [who.name, who.id]} | vars(past) for who, past in self.histories.items()]
        record = {"format": FORMAT, "token": self.token, "decisions": decisions, "people": people}
        write(folder / NAME, json.dumps(record | {"asked": self.asked}, ensure_ascii=False))


def read_record(folder: Path, directory: Directory) -> Record:
    if not (path := folder / NAME).exists():
        return Record()
    try:
        stored = json.loads(path.read_text(encoding="utf-8-sig"))
        if stored["format"] in (1, FORMAT):
            return _record(stored, directory)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ValueError(
            f"{path} is damaged. Put back a copy; or delete it, and each row of overrides.csv "
            "is taken as given for the work in the last gradebook"
        ) from None
    raise ValueError(f"{folder} was written by a later bnn-teach: upgrade to use it")


def _record(stored: dict[str, Any], directory: Directory) -> Record:
    record = Record(token=stored["token"])
    for each in stored["decisions"]:
        decision = Decision(
            who=directory.recall(*each["who"]),
            snapshot=Snapshot.from_fields(each["ground"]),
            follows=tuple(each["follows"]),
            spelling=tuple(each["spelling"]),
            **{name: each[name] for name in PLAIN_FIELDS},
        )
        record.decisions.append(decision)
    for each in stored["people"]:
        who = directory.recall(*each.pop("who"))
        shown, first = _snapshots(each["shown"]), _snapshots(each["first"])
        history = History(**each | {"shown": shown, "first": first, "steps": dict(each["steps"])})
        record.histories[who] = history
    if stored["format"] == 1:
        _from_format_1(record.histories)
    record.asked = {int(v): _snapshots(each) for v, each in stored.get("asked", {}).items()}
    return record


def _from_format_1(histories: dict[Student, History]) -> None:
    """It forgot a score that was held, though not its steps; and only a snapshot had the group."""
    people = {who: h.shown[TOTAL].people for who, h in histories.items() if TOTAL in h.shown}
    groups = {key: who.name for who in people if not who.id for key in people[who]}
    for who, past in ((who, past) for who, past in histories.items() if past.steps):
        past.is_held, past.score = past.score is None, float(list(past.steps)[-1])
        past.group = groups.get(who.id, "")


def _snapshots(stored: dict[str, Any]) -> dict[str, Snapshot]:
    return {key: Snapshot.from_fields(fields) for key, fields in stored.items()}
