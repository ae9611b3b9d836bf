"""Each model answer, changed by rule: into other maths, which must fail, and into other words."""

import ast
import copy
import re

import pytest

from bnn_teach.homework import CheckFailed

OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
FUNCTIONS = {"sum": "mean", "mean": "sum", "max": "min", "var": "std", "exp": "exp2", "log": "log2"}
DROPPED = {"sqrt", "abs", "sign", "inv", "exp", "log"}


def wrong_forms(node):
    """Signs, factors, powers, axes, transposes, and a function swapped or left out."""
    match node:
        case ast.BinOp(left, op, right):
            if type(op) in OPERATORS:
                yield ast.BinOp(left, OPERATORS[type(op)](), right)
                yield right
            if type(op) is not ast.MatMult:
                yield left
        case ast.UnaryOp(ast.USub(), inner) | ast.Attribute(inner, "T"):
            yield inner
        case ast.Constant(int() | float() as value) if not isinstance(value, bool):
            yield ast.Constant({0: 1, 1: 0}.get(value, 2 * value))
        case ast.Call(ast.Attribute(owner, name), arguments, keywords):
            if name in FUNCTIONS:
                yield ast.Call(ast.Attribute(owner, FUNCTIONS[name]), arguments, keywords)
            if name in DROPPED:
                yield arguments[0]
            if keywords:
                yield ast.Call(node.func, arguments, [])


def right_forms(node):
    """The same value, as another student might write it."""
    match node:
        case ast.BinOp(a, ast.MatMult(), b):
            forms, parts = ["np.dot({}, {})", "np.matmul({}, {})", "({}).dot({})"], [a, b]
        case ast.BinOp(a, ast.Pow(), ast.Constant(2)):
            forms, parts = ["np.square({})", "np.power({}, 2)", "({0}) * ({0})"], [a]
        case ast.BinOp(a, ast.Div(), b):
            forms, parts = ["np.divide({}, {})", "({}) * (1.0 * ({})) ** -1"], [a, b]
        case ast.Attribute(a, "T"):
            forms, parts = ["np.transpose({})", "({}).transpose()"], [a]
        case ast.Attribute(_, "pi"):
            forms, parts = ["__import__('math').pi"], []
        case ast.Call(ast.Attribute(_, name), parts, keywords):
            axis = "".join(map(ast.unparse, keywords))
            forms = {
                "sum": [f"({{}}).sum({axis})"],
                "mean": [f"({{}}).mean({axis})", f"np.average({{}}, {axis})"],
                "sqrt": ["({}) ** 0.5"],
                "exp": ["np.e ** ({})"],
                "inv": ["np.linalg.pinv({})", "np.linalg.solve({0}, np.eye(len({0})))"],
                "solve": ["np.linalg.inv({}) @ ({})"],
                "trace": ["np.diag({}).sum()", "np.diagonal({}).sum()", "np.einsum('ii', {})"],
                "diag": ["np.diagonal({})"],
                "concatenate": ["np.hstack({})", "np.column_stack({})"] if axis else [],
            }.get(name, [])
        case _:
            forms, parts = [], []
    for form in forms:
        yield ast.parse(form.format(*map(ast.unparse, parts)), mode="eval").body


def variants(source, forms):
    """(what was changed, the new source), for one change at a time."""
    tree = ast.parse(source)
    for place, node in enumerate(ast.walk(tree)):
        for new in forms(node):
            changed = copy.deepcopy(tree)
            target = list(ast.walk(changed))[place]
            target.__class__, target.__dict__ = type(new), dict(vars(new))
            label = f"{ast.unparse(node)} -> {ast.unparse(new)}"
            yield label, ast.unparse(ast.fix_missing_locations(changed))


def failure_of(exercise, source, variables):
    try:
        for kind in ("check", "hidden"):
            exercise.run(source, kind, variables)
    except CheckFailed as failure:
        return failure
    return None


@pytest.mark.filterwarnings("ignore::SyntaxWarning")  # a mutant may be nonsense
def test_every_mutant_that_changes_the_maths_fails(exercise):
    if exercise.name in {"costs", "my_prior"}:
        pytest.skip("a choice or an open task, not a formula")
    variables = exercise.homework.set_up()
    mutants = list(variants(exercise.solution, wrong_forms))
    survivors = [label for label, code in mutants if not failure_of(exercise, code, variables)]
    assert mutants
    assert survivors == exercise.homework.answers[exercise.name].get("still_right", [])


def test_every_rewording_passes_or_is_told_which_function_autograd_cannot_follow(exercise):
    if exercise.name == "my_prior":
        pytest.skip("an open task, whose check differentiates nothing of the answer")
    variables = exercise.homework.set_up()
    for label, code in variants(exercise.solution, right_forms):
        if failure := failure_of(exercise, code, variables):
            named = re.search(r"cannot follow (the method a\.|np\.)?(\w+)", failure.hint)
            assert named and named[2] in label.partition("->")[2], (label, str(failure))
