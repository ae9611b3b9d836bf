"""Questions about a cell's code that can be answered without running it."""

import ast
import re
import textwrap
import warnings
from functools import lru_cache

from .notebook import MAX_CELL_CHARACTERS

MAX_MAGICS = 100
_MAGIC = re.compile(r"\s*([\w, ]+=\s*)?[%!]|\s*\?|\s*[\w.]+\?\??\s*$|\s*(pip3?|conda) install ")
RUN = "get_ipython().run_line_magic('run', "
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_INNER = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _parse(source: str) -> ast.Module:
    if len(source) > MAX_CELL_CHARACTERS:
        raise SyntaxError("too long")
    with warnings.catch_warnings(action="ignore"):  # about escapes in a student's strings
        try:
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError):
            raise SyntaxError("not Python") from None


@lru_cache(maxsize=256)
def without_magics(source: str) -> str:
    """Plain Python: `%run` stays, `%time` gives way to its statement, and the rest to `pass`.

    A line changes only if Python stumbles on it, so `% 2` in a formula or a string stays.
    """
    if re.match(r"\s*%%(writefile|file)\s", source) or len(source) > MAX_CELL_CHARACTERS:
        return source
    lines = re.sub(r"\A(\s*)%%.*", r"\1", textwrap.dedent(source)).split("\n")
    for _ in range(MAX_MAGICS):
        try:
            _parse("\n".join(lines))
            break
        except SyntaxError as error:
            row = min(error.lineno or 1, len(lines)) - 1
            line = lines[row]
            if not _MAGIC.match(line):
                break
            lines[row], timed = re.subn(r"%time\s+", "", line, count=1)
            if not timed:
                script = re.match(r"\s*%run +(.*\.py\b.*)", line)
                instead = f"{RUN}{script[1]!r})" if script else "pass"
                lines[row] = line[: len(line) - len(line.lstrip())] + instead
    return "\n".join(lines)


@lru_cache(maxsize=256)
def tree(source: str) -> ast.Module | None:
    """The cell's syntax tree, or None if it is not Python."""
    try:
        return _parse(without_magics(source))
    except SyntaxError:
        return None


def statements(source: str) -> list[ast.stmt]:
    module = tree(source)
    return module.body if module else []


def fingerprint(node: ast.AST) -> str:
    try:
        return ast.dump(node)
    except RecursionError:
        return repr(node)


@lru_cache(maxsize=256)
def content(source: str) -> str:
    """Equal for two cells whose code differs in no more than comments and layout."""
    module = tree(source)
    return fingerprint(module) if module and module.body else " ".join(source.split())


@lru_cache(maxsize=1024)
def names_bound_by(node: ast.AST) -> set[str]:
    """The global names that a statement sets."""
    names, todo = set(), [node]
    while todo:
        node = todo.pop()
        if isinstance(node, _SCOPES):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif not isinstance(node, _INNER):
            todo += ast.iter_child_nodes(node)
    return names


@lru_cache(maxsize=256)
def bound_names(source: str) -> set[str]:
    if module := tree(source):
        return names_bound_by(module)
    return set(re.findall(r"^(?:def|class) +(\w+)", source, re.MULTILINE))


@lru_cache(maxsize=1024)
def names_read_by(node: ast.AST) -> set[str]:
    """The global names that a statement uses, now or when its functions are called."""
    names, todo = set(), [(node, frozenset[str]())]
    while todo:
        node, local = todo.pop()
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, *_INNER)):
            local |= {n.arg for n in ast.walk(node) if isinstance(n, ast.arg)}
            local = local.union(*map(names_bound_by, ast.iter_child_nodes(node)))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id not in local:
            names.add(node.id)
        todo += [(child, local) for child in ast.iter_child_nodes(node)]
    return names


@lru_cache(maxsize=256)
def read_names(source: str) -> set[str]:
    module = tree(source)
    return names_read_by(module) if module else set()


@lru_cache(maxsize=256)
def imported_modules(source: str) -> set[str]:
    names = []
    for node in (node for statement in statements(source) for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append(node.module or "")
    return {name.partition(".")[0] for name in names}


def uses_file(sources: list[str], name: str) -> bool:
    """Whether the code opens, imports or runs this file or folder, which is no notebook."""
    named = re.compile(rf"""(["']|%run )(-i )?(\./)?{re.escape(name)}(["'/\\]|(?<=\.py)\b)""")
    module = name.removesuffix(".py")
    is_used = any(named.search(text) or module in imported_modules(text) for text in sources)
    return is_used and not name.lower().endswith(".ipynb")


def is_stub(source: str) -> bool:
    """Whether it only defines functions that raise NotImplementedError, whatever their wording."""
    nodes = [
        inner
        for node in statements(source)
        for inner in (node.body if isinstance(node, ast.FunctionDef) else [node])
        if not (isinstance(inner, ast.Expr) and isinstance(inner.value, ast.Constant))
    ]
    return bool(nodes) and all(
        isinstance(node, ast.Raise) and "NotImplementedError" in names_read_by(node)
        for node in nodes
    )


def is_definition(node: ast.stmt) -> bool:
    """Whether a statement only names something, and so is unlikely to hang or crash."""
    if isinstance(node, (ast.Assign, ast.AnnAssign)):
        return isinstance(node.value, ast.Lambda) or not any(
            isinstance(part, (ast.Call, *_INNER)) for part in ast.walk(node)
        )
    return isinstance(node, (ast.Import, ast.ImportFrom, *_SCOPES))
