"""Every check, visible and hidden, against the right and wrong answers in answers/."""

import ast
import inspect

import pytest

from bnn_teach.homework import CheckFailed

both_checks = pytest.mark.parametrize("kind", ["check", "hidden"])


def mistake_in(exercise, answer, kind, variables=None):
    try:
        exercise.run(answer, kind, variables)
    except CheckFailed as failure:
        assert str(failure).splitlines()[0] == failure.mistake
        assert str(failure).isascii() and len(failure.hint) > 20
        return failure.mistake
    return None


@both_checks
def test_right_answers_pass_with_one_constant_line(exercise, kind, capsys):
    for answer in exercise.right_answers:
        exercise.run(answer, kind)
        assert capsys.readouterr() == (f"Passed: {exercise.name}\n", "")


@both_checks
def test_wrong_answers_are_named(exercise, kind):
    answers, expected = zip(*exercise.wrong_answers, strict=True)
    assert tuple(mistake_in(exercise, answer, kind) for answer in answers) == expected


@both_checks
@pytest.mark.parametrize(
    ("body", "mistakes"),
    [
        ("raise NotImplementedError()", {"Not answered"}),
        ("print(1)", {"Nothing returned"}),
        ("return 1 / 0", {"Error in your code"}),
        ("raise SystemExit", {"Error in your code"}),
        ("return 'yes'", {"Wrong shape", "Wrong number of steps"}),
        ("return np.zeros((11, 13))", {"Wrong shape", "Wrong number of steps"}),
    ],
)
def test_answers_that_are_no_answers(exercise, kind, body, mistakes):
    assert mistake_in(exercise, exercise.with_body(body), kind) in mistakes


def test_nan_is_called_nan(exercise):
    if exercise.name == "costs":
        pytest.skip("a choice, not a number")
    name = exercise.name
    answer = f"""{exercise.solution}
def {name}(*arguments, solution={name}):
    result = solution(*arguments)
    return [np.nan * part for part in result] if type(result) is tuple else np.nan * result
"""
    assert mistake_in(exercise, answer, "check") in {"NaN or infinity", "Underflow or overflow"}


@pytest.mark.parametrize("seeds", [20, pytest.param(200, marks=pytest.mark.classroom)])
def test_right_answers_never_fail_by_luck(exercise, seeds):
    variables = exercise.homework.set_up()
    check = getattr(variables["hw"], f"check_{exercise.name}")
    if "seed" not in inspect.signature(check).parameters:
        pytest.skip("nothing in this check is random")
    if exercise.name == "my_prior":
        seeds //= 5  # each trains four priors
    (call,) = ast.parse(exercise.check_source("hidden")).body
    hidden = {option.arg: ast.literal_eval(option.value) for option in call.value.keywords}
    answers = exercise.right_answers[: 1 if seeds <= 20 else None]
    for turn, answer in enumerate(answers):  # they share the seeds out
        exec(answer, variables)
        for seed in range(turn, seeds, len(answers)):
            for sizes in (None, hidden["sizes"]):
                check(variables[exercise.name], seed=seed, sizes=sizes)


def test_breaking_one_exercise_costs_that_exercise_alone(exercise):
    variables = exercise.homework.set_up()
    broken = exercise.wrong_answers[0][0]
    lost = {
        (other.name, kind)
        for other in exercise.homework.exercises
        for kind in ("check", "hidden")
        if mistake_in(other, broken if other == exercise else other.solution, kind, variables)
    }
    assert lost == {(exercise.name, "check"), (exercise.name, "hidden")}


def test_an_answer_that_remembers_the_visible_cases_loses_the_hidden_points(exercise):
    if exercise.name in {"costs", "train", "tune"}:
        pytest.skip("has no inputs, or is watched as it runs")
    variables = exercise.homework.set_up()
    name = exercise.name
    recorder = f"""{exercise.solution}
seen = set()
def {name}(*arguments, solution={name}):
    key = tuple(str(a) for a in arguments if isinstance(a, float | np.ndarray))
    if recording:
        seen.add(key)
    return solution(*arguments) if key in seen else None
"""
    variables["recording"] = True
    exercise.run(recorder, "check", variables)
    variables["recording"] = False
    assert mistake_in(exercise, "", "check", variables) is None
    assert mistake_in(exercise, "", "hidden", variables) == "Nothing returned"


def test_two_costs_are_marked_by_the_hidden_key_alone(exercises):
    costs = exercises["hw2-costs"]
    answer = costs.solution.replace("N D^2 + D^3", "N D^2")
    assert mistake_in(costs, answer, "check") is None
    assert mistake_in(costs, answer, "hidden") == "Wrong cost: exact time"


@both_checks
def test_an_error_of_one_part_in_a_thousand_is_caught(exercise, kind):
    """No named mistake explains this, so it also runs every diagnosis to its end."""
    if exercise.name in {"costs", "train", "my_prior"}:
        pytest.skip("a choice, an open task, or a loop that may be written with another epsilon")
    name = exercise.name
    answer = f"""{exercise.solution}
def {name}(*arguments, solution={name}):
    result = solution(*arguments)
    return [1.001 * part for part in result] if type(result) is tuple else 1.001 * result
"""
    vague = {"Wrong value", "Wrong by a factor", "The model has changed"}
    assert mistake_in(exercise, answer, kind) in vague


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        (
            "hw2-expected_log_likelihood",
            "squares = (y - design @ mean) ** 2 + np.diagonal(design @ covariance @ design.T)\n"
            "return -0.5 * np.sum(np.log(2 * np.pi * noise_sd**2) + squares / noise_sd**2)",
            r"cannot follow np\.diagonal.*np\.diag\(a\)",
        ),
        (
            "hw1-probability_of_zero",
            "def log_density(k):\n"
            "    return -0.5 * (np.log(np.linalg.det(k)) + y @ np.linalg.solve(k, y))\n"
            "spike = log_density(noise := noise_sd**2 * np.eye(len(y)))\n"
            "slab = log_density(noise + prior_sd**2 * np.outer(x, x))\n"
            "return 1 / (1 + (1 / prior_probability - 1) * np.exp(slab - spike))",
            "Underflow or overflow",
        ),
        (
            "hw1-probability_of_zero",
            "k = noise_sd**2 * np.eye(len(y)) + prior_sd**2 * np.outer(x, x)\n"
            "slab = -0.5 * (np.log(np.linalg.det(k)) + y @ np.linalg.solve(k, y))\n"
            "spike = -len(y) * np.log(noise_sd) - 0.5 * y @ y / noise_sd**2\n"
            "return 1 / (1 + (1 / prior_probability - 1) * np.exp(slab - spike))",
            "(?s)Underflow or overflow.*slogdet",
        ),
        (
            "hw1-predictive",
            "rows = new_design if new_design.shape[0] != len(mean) else new_design.T\n"
            "return rows @ mean, np.sqrt(np.diag(rows @ covariance @ rows.T) + noise_sd**2)",
            r"failed for \(M, D\) = \(\d, \d\).*square. It passed for",
        ),
    ],
)
def test_the_hint_points_at_the_cause(exercises, name, body, words):
    exercise = exercises[name]
    with pytest.raises(CheckFailed, match=words):
        for kind in ("check", "hidden"):
            exercise.run(exercise.with_body(body), kind)
