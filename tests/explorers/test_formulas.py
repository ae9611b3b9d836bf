"""The lectures' own formulas drive their explorers, and no wrong one is said to agree."""

import ast
import inspect
import linecache
import re
import types
from contextlib import suppress
from copy import deepcopy
from functools import cache
from pathlib import Path
from traceback import walk_tb

import nbformat
import numpy as np
import pytest
from matplotlib.text import Text
from scipy import special

import bnn_teach as bt
from bnn_teach.explorers import formulas
from bnn_teach.explorers.frame.stage import DRAFT

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
PATHS = {path.name[:2]: path for path in NOTEBOOKS.glob("lectures/*.ipynb")}
PATHS["08"] = NOTEBOOKS / "appendix" / "estimators.ipynb"
# For each lecture, the settings that hide most: ones, zeros, symmetry and no data.
HIDING = {
    "03": {"prior_sd": 1, "noise_sd": 1, "seen": 0},
    "04": {"prior_sd": 1, "noise_sd": 1, "centre": 0},
    "05": {"width": 0, "mean": 0, "sd": 1},
    "06": {"second": 1, "prior_sd": 1, "width": 1},
    "07": {"proposal": "prior", "noise_sd": 3, "samples": 10},
    "08": {"proposal": "prior", "noise_sd": 1},
}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


@cache
def cells():
    """By lecture, the cell that defines a formula and hands it to an explorer."""
    return {
        lecture: cell.source
        for lecture, path in PATHS.items()
        for cell in nbformat.read(path, 4).cells
        if re.match(r"def (\w+).*\nbt\.explorers\.\w+\(\1\)$", cell.source, re.DOTALL)
    }


def run(lecture, *edit):
    """Run that cell, after replacing one text by another."""
    source = cells()[lecture]
    assert not edit or edit[0] in source
    return run_cell(source.replace(*edit) if edit else source)


def run_cell(source):
    formula, _, call = source.rpartition("\n")
    linecache.cache["<cell>"] = len(source), None, source.splitlines(True), "<cell>"  # as IPython
    names = {"np": np, "bt": bt, "special": special}
    exec(compile(formula, "<cell>", "exec"), names)
    return eval(call, names)


def words(explorer):
    explorer._scene.picture(DRAFT)
    stage = explorer._scene._stage()
    return " ".join(a.get_text() for a in [*stage._moving(), stage._readout] if isinstance(a, Text))


def slips(node, arguments):
    """What a student might write for one expression: wrong signs, factors, axes and terms."""
    text = f"({ast.unparse(node)})"
    if isinstance(node, ast.Slice | ast.Tuple):
        return
    if isinstance(node, ast.Constant):
        yield from (str(n) for n in (-1, 0, 1, 2, None) if isinstance(node.value, int))
        return
    yield from (f"-{text}", f"2 * {text}", f"1.01 * {text}", f"abs{text}", f"np.transpose{text}")
    if isinstance(node, ast.Name):
        yield from arguments
    elif isinstance(node, ast.BinOp):
        left, right = f"({ast.unparse(node.left)})", f"({ast.unparse(node.right)})"
        yield from (left, right, *(left + operator + right for operator in "+-*/"))
    elif isinstance(node, ast.Call):
        yield from map(ast.unparse, node.args)
    elif isinstance(node, ast.Attribute):
        yield ast.unparse(node.value)


def mutants(source):
    """The cell, with one slip in its formula."""
    function = ast.parse(source).body[0]
    arguments, lines = [a.arg for a in function.args.args], source.split("\n")
    found = set()
    for node in ast.walk(function):
        if isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store):
            line = lines[node.lineno - 1]
            for slip in set(slips(node, arguments)) - {ast.unparse(node)}:
                new = f"{line[: node.col_offset]}({slip}){line[node.end_col_offset :]}"
                found.add("\n".join([*lines[: node.lineno - 1], new, *lines[node.lineno :]]))
    return sorted(found)


def random_arguments(lecture, rng):
    """Inputs that owe nothing to the explorers' own trials."""

    def normal(*shape):
        return rng.standard_normal(shape)

    root, inputs = normal(2, 2), normal(8, 9, 4) if rng.random() < 0.5 else normal(9, 4)
    return {
        "03": (normal(9, 2), normal(9), *np.exp(normal(2))),
        "04": (root @ root.T,),
        "05": (np.tan, rng.normal(), rng.lognormal(), normal(11)),
        "06": (inputs, bt.MeanField(normal(5, 7), normal(5, 7)), normal(8, 9, 7)),
        "07": normal(3, 11),
        "08": normal(2, 11, 4),
    }[lecture]


def outputs(lecture, source):
    """What a cell's formula gives on twenty random inputs. Nothing, if it cannot run."""
    function = run_cell(re.sub(r"\nbt\.explorers\.\w+", "\n", source))
    rng = np.random.default_rng(1)
    with suppress(Exception), np.errstate(all="ignore"):
        found = [function(*deepcopy(random_arguments(lecture, rng))) for _ in range(20)]
        return [np.asarray(p, float) for f in found for p in (f if isinstance(f, tuple) else [f])]
    return []


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("lecture", HIDING)
def test_of_all_slips_only_those_that_change_nothing_agree(lecture, monkeypatch):
    source, explorer = cells()[lecture], run(lecture)
    scene, right, counts = explorer._scene, outputs(lecture, source), {True: 0, False: 0}
    # One figure serves every mutant, which then supplies only its `compute`.
    monkeypatch.setattr(inspect.getmodule(scene.compute), "Explorer", lambda f, *_, **__: f)
    for mutant in mutants(source):
        found = outputs(lecture, mutant)
        harmless = len(found) == len(right) and all(
            a.shape == b.shape and np.allclose(a, b, rtol=1e-7, atol=0)
            for a, b in zip(found, right, strict=True)
        )
        counts[harmless] += 1
        scene.compute = run_cell(mutant)
        for values in ({}, HIDING[lecture]):
            scene.move(scene.defaults | values)
            scene.forget()
            try:
                said = words(explorer)
            except Exception as error:
                files = [frame.f_code.co_filename for frame, _ in walk_tb(error.__traceback__)]
                assert ", line " in str(error) or "<cell>" in files, (mutant, values)
                # A shift that cancels in the algebra may still overflow.
                assert not harmless or "NaN or infinity" in str(error), (mutant, values)
            else:
                assert f"your formula {'agrees' if harmless else 'DIFFERS'}" in said, (mutant, said)
    print(lecture, counts)
    assert counts[False] >= 20


@pytest.mark.parametrize(
    ("lecture", "body", "hardest"),
    [
        (
            "03",
            """gram = design @ design.T + (noise_sd / prior_sd) ** 2 * np.eye(len(y))
            gain = np.linalg.solve(gram, design).T
            return [list(gain @ y), prior_sd**2 * (np.eye(2) - gain @ design)]""",
            {"prior_sd": 5, "noise_sd": 0.03, "seen": 50},
        ),
        (
            "04",
            """(a, c), (_, b) = covariance
            return (1 - c * c / (a * b)) * a, b - c * c / a""",
            {"prior_sd": 5, "noise_sd": 0.2, "centre": 3},
        ),
        (
            "05",
            """noise *= sd
            noise += mean
            return u(noise) * (noise - mean) / sd**2""",
            {"width": 0.01, "sd": 0.4, "mean": -2},
        ),
        (
            "06",
            """spread = inputs**2 @ weights.sd[:-1] ** 2 + weights.sd[-1] ** 2
            return inputs @ weights.mean[:-1] + weights.mean[-1] + noise * spread**0.5""",
            {"prior_sd": 20},
        ),
        (
            "07",
            "return special.softmax(log_prior - log_proposal + log_likelihood)",
            {"proposal": "mixed", "prior_sd": 3, "noise_sd": 0.1},
        ),
        (
            "08",
            """total = log_ratio + log_likelihood
            return np.exp(total - special.logsumexp(total, axis=0))""",
            {"proposal": "published", "prior_sd": 0.16, "noise_sd": 0.05},
        ),
    ],
    ids=HIDING,
)
def test_a_right_formula_written_another_way_agrees(lecture, body, hardest):
    first, *_, last = cells()[lecture].split("\n")
    explorer = run_cell("\n".join([first, *(f"    {n.strip()}" for n in body.split("\n")), last]))
    defaults = explorer.values
    for values in ({}, HIDING[lecture], hardest):
        assert "your formula agrees" in words(explorer.set(**defaults | values))


MARGINALS = "1 / np.diag(np.linalg.inv(covariance))", "np.diag(covariance)"
LIKELIHOOD_ALONE = " + log_prior - log_proposal", ""


@pytest.mark.parametrize(
    ("lecture", "edit", "shows", "hides"),
    [
        ("03", ("noise_sd**2", "noise_sd"), {}, {"noise_sd": 1}),
        ("04", MARGINALS, {}, {"centre": 0}),
        ("05", (" / sd", ""), {"sd": 2}, {"sd": 1}),
        ("07", LIKELIHOOD_ALONE, {"proposal": "vi"}, {"proposal": "prior"}),
        ("08", (" + log_ratio", ""), {"proposal": "published"}, {"proposal": "prior"}),
    ],
)
def test_a_mistake_that_a_lecture_invites_differs_even_where_it_cannot_be_seen(
    lecture, edit, shows, hides
):
    wrong = run(lecture, *edit)
    assert re.search("your formula DIFFERS(?!,)", words(wrong.set(**shows)))
    assert "your formula DIFFERS,\nbut not at these settings" in words(wrong.set(**hides))


def test_passing_the_trials_is_not_enough():
    def lazy(values):
        return values if len(values) > 7 else -values

    negate = formulas.Editable(lazy, np.negative, lambda numbers: (numbers(7),), "negatives")
    assert negate(np.ones(3)).verdict is formulas.Verdict.AGREES
    assert negate(np.ones(8)).verdict is formulas.Verdict.DIFFERS


@pytest.mark.parametrize(
    ("lecture", "edit", "panel", "result"),
    [
        ("03", (" @ y / noise_sd**2", " @ y / noise_sd**4"), 0, lambda r: r.value.mean[1]),
        ("04", MARGINALS, 2, lambda r: r.gap),
        ("04", ("1 / ", ""), 0, lambda r: r.q.mean[1] + 2 * r.q.sd[1]),
        ("05", ("return ", "return -"), 1, lambda r: r.estimates["reinforce"].mean()),
        ("05", ("return ", "return 10 * "), 1, lambda r: r.estimates["reinforce"].mean()),
        ("07", (" / weight.sum()", ""), 1, lambda r: r.running[0, -1] - r.exact),
    ],
)
def test_a_wrong_result_lies_on_the_axes(lecture, edit, panel, result):
    wrong = run(lecture, *edit)
    low, high = wrong.figure.axes[panel].get_ylim()
    assert low < result(wrong.result) < high


@pytest.mark.parametrize("lecture", ["07", "08"])
def test_what_are_not_normalised_weights_get_no_ess(lecture):
    assert "some weights are negative" in words(run(lecture, "return ", "return -"))
    assert "weights sum to 2, not 1" in words(run(lecture, "return ", "return 2 * "))


def test_the_marginal_variances_widen_the_gap():
    wrong, right = (run("04", *edit).set(centre=3).result.gap for edit in (MARGINALS, ()))
    assert wrong > 5 * right


def test_weights_from_the_likelihood_alone_settle_on_a_wrong_gradient():
    found = run("07", *LIKELIHOOD_ALONE).set(proposal="vi", prior_sd=0.3).result
    estimates = found.running[:, -1]
    assert estimates.min() - found.exact > 5 * np.ptp(estimates)


def test_reinforce_with_a_baseline_is_calmer_and_without_its_sd_is_twice_too_large():
    def estimate(*edit, sd=1):
        found = run("05", *edit).set(sd=sd).result
        return found.exact, found.estimates["reinforce"].mean(), found.estimates["reinforce"].std()

    exact, mean, spread = estimate()
    _, same, calmer = estimate("u(mean + sd * noise)", "(u(mean + sd * noise) - 0.5)")
    assert [mean, same] == pytest.approx([exact, exact], abs=0.02) and calmer < spread
    exact, mean, _ = estimate(" / sd", "", sd=2)
    assert mean == pytest.approx(2 * exact, abs=0.02)


@pytest.mark.parametrize(
    ("lecture", "edit", "message"),
    [
        ("06", ("h**2", "h"), r"lrt_layer returned NaN.*\nIn \w+, line 3:  return h @"),
        (
            "07",
            ("= log_l", "= np.log(-1.0) + log_l"),
            r"normalised returned NaN.*\nIn \w+, line 2: ",
        ),
        ("04", ("return", ""), r"best_variances returned nothing.*\nIn \w+, line 2:  1 / np"),
        ("04", ("1 / np.diag", "1 / "), r"shape \(2,\). It gave shape \(2, 2\).\nIn \w+, line 2"),
        ("04", ("1 / ", "-1 / "), r"best_variances must return positive.*\nIn \w+, line 2"),
        ("04", ("1 / ", "1j / "), r"best_variances must return the variances.*\nIn \w+, line 2"),
        ("03", (", covariance\n", ", -covariance\n"), r"update must .* definite.*\nIn \w+, line 3"),
        ("03", (", covariance\n", ", None\n"), r"It gave shape \(2,\) and None.\nIn \w+, line 3"),
        (
            "03",
            (", covariance\n", "\n"),
            r"the covariance: .* It gave shape \(2,\).\nIn \w+, line 3",
        ),
        ("04", ("gap(best_variances)", "gap(best_variances(np.eye(2)))"), "no brackets"),
    ],
)
def test_a_formula_that_cannot_be_drawn_says_why_and_where(lecture, edit, message):
    with pytest.raises(ValueError, match=message):
        run(lecture, *edit)


def test_a_right_formula_agrees_after_a_student_has_changed_the_packages(monkeypatch):
    right = types.FunctionType(bt.layers.lrt_layer.__code__, vars(bt.layers))
    monkeypatch.setattr(bt.layers.lrt_layer, "__code__", (lambda h, q, noise: noise).__code__)
    assert "your formula agrees" in words(bt.explorers.lrt_curves(right))
