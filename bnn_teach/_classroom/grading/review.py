"""Find answers that lean on the package's own version of the exercise."""

import ast
import builtins
from collections.abc import Iterator
from functools import lru_cache

from . import code
from .running.job import Step

PACKAGE = "bnn_teach"
HARMLESS = ("bnn_teach.datasets", "bnn_teach.plots", "bnn_teach.explorers")


def package_uses(steps: list[Step], grade_id: str, names: set[str], others: set[str]) -> set[str]:
    """The package's names that an answer reaches, itself or through the student's helpers.

    `names` are those the exercise asks for. `others` belong to other exercises, and are not
    followed. A comparison with the package in a statement of its own is not part of the answer.
    """
    last = max((i for i, step in enumerate(steps) if step.grade_id == grade_id), default=0)
    last = next((i for i in range(last, len(steps)) if steps[i].role == "check"), len(steps))
    aliases: dict[str, str] = {}
    definitions: dict[str, list[ast.stmt]] = {}
    for step in steps[:last]:
        for node in code.statements(step.source):
            bound = code.names_bound_by(node)
            updates = not isinstance(node, (ast.FunctionDef, ast.ClassDef))
            for name in bound:
                aliases.pop(name, None)
                earlier, definitions[name] = definitions.get(name, []), []
                if step.role == "student":
                    keep = updates and name in code.names_read_by(node)
                    definitions[name] = [*earlier, node] if keep else [node]
            aliases |= {k: v for k, v in _imports(node).items() if k in bound}

    uses, seen, todo = set(), set(others - names), list(names)
    while todo:
        name = todo.pop()
        if name in seen:
            continue
        seen.add(name)
        if name in aliases and name in names:
            uses.add(aliases[name])
        elif name not in aliases and name not in definitions and "*" in aliases:
            if not hasattr(builtins, name):
                uses.add(aliases["*"].replace("*", name))
        elif name not in aliases:
            for node in definitions.get(name, []):
                read = code.names_read_by(node)
                visible = {alias: path for alias, path in aliases.items() if alias in read - others}
                uses.update(_paths(node, visible | _imports(node)))
                todo += read
    return {p for p in uses if p.partition(".")[0] == PACKAGE and not p.startswith(HARMLESS)}


@lru_cache(maxsize=1024)
def _imports(node: ast.AST) -> dict[str, str]:
    aliases = {}
    for part in ast.walk(node):
        if isinstance(part, ast.Import):
            for alias in part.names:
                root = alias.name.partition(".")[0]
                aliases[alias.asname or root] = alias.name if alias.asname else root
        elif isinstance(part, ast.ImportFrom):
            for alias in part.names:
                aliases[alias.asname or alias.name] = f"{part.module}.{alias.name}"
    return aliases


def _paths(node: ast.AST, aliases: dict[str, str]) -> Iterator[str]:
    """Each dotted name, with its first part spelt out; and strings, for `import_module`."""
    todo = [node]
    while todo:
        part, attributes = todo.pop(), ""
        while isinstance(part, ast.Attribute):
            attributes = f".{part.attr}{attributes}"
            part = part.value
        if isinstance(part, ast.Name) and part.id in aliases:
            yield aliases[part.id] + attributes
        elif isinstance(part, ast.Constant) and isinstance(part.value, str):
            if part.value.replace(".", "").isidentifier():
                yield part.value
        else:
            todo += ast.iter_child_nodes(part)
