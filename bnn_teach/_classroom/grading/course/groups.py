"""Canvas names a group's submission after one member, so the groups come from a file."""

from pathlib import Path

from bnn_teach._files import naming

from .tables import read_csv, read_id


def read_groups(path: Path) -> dict[str, str]:
    """Each member's group, by their id in the roster."""
    table = read_csv(
        path,
        lambda titles: bool(titles & {"canvasuserid", "id"} and titles & {"groupname", "group"}),
        "canvas_user_id and group_name, or id and group",
    )
    ids, names = table.column("canvas_user_id", "id"), table.column("group_name", "group")
    groups: dict[str, str] = {}
    for number, row in table.rows:
        with naming(f"{path}, row {number}"):
            key, name = read_id(row[ids or 0]), row[names or 0].strip()
            if key and name and groups.setdefault(key, name) != name:
                raise ValueError(f"{key} is in two groups; give the file of one group set")
    if not groups:
        raise ValueError(f"{path} puts nobody in a group")
    return groups
