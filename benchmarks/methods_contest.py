"""Tune each method, run it until its objective has settled, and score it on fresh seeds."""

import json
from functools import cache

import numpy as np
import pandas as pd
from methods_cells import (
    classification,
    distance,
    log_likelihoods,
    quick_lecture,
    reference,
    regression,
)
from numpy.random import default_rng

import bnn_teach as bt

TASKS = ("regression", "classification", "digits", "joint")
BASELINE = "plain network"
STEPS = dict(zip(TASKS, (2000, 2000, 3000, 1000), strict=True))  # to start with
SCORE = dict(zip(TASKS, ("distance", "distance", "NLL", "joint loss"), strict=True))
SEEDS = dict(zip(TASKS, (6, 6, 6, 30), strict=True))  # from 1
TUNING_SEEDS = dict(zip(TASKS, (2, 2, 1, 8), strict=True))  # from 100
IMAGES = 1750
TIE = {"objective": 0.5, "score": 0.0005}  # a smaller gain does not move a setting
MOST_DOUBLINGS = 3

# Each setting's first value. The optimiser's own settings are chosen by the method's objective,
# so that none can win by stopping it early. The others are chosen by the score.
METHODS = {
    "plain network": ("plain_network", dict(rate=0.03, temperature=1)),
    "blind noise": ("plain_network", dict(rate=0.03, temperature=1, blind_sd=1)),
    "ensemble": ("ensemble", dict(rate=0.03)),
    "randomised ensemble": ("ensemble", dict(rate=0.03, randomness=0.5)),
    "MC dropout": ("mc_dropout", dict(rate=0.03, dropout_rate=0.1)),
    "last-layer Laplace": ("last_layer_laplace", dict(rate=0.03, stiffness=1)),
    "SGLD": ("sgld", dict(step_size=0.001, temperature=0.5)),
    "SWAG": ("swag", dict(rate=0.0003)),
    "IVON": ("ivon", dict(rate=0.1, start=1, memory=0.1, temperature=0.5)),
    "mean-field VI": ("mean_field_vi", dict(rate=0.03, initial_sd=0.3)),
    "Laplace": ("laplace", dict(rate=0.03)),
}
LEFT_OUT = dict.fromkeys(TASKS[:2], ("blind noise",))
LEFT_OUT |= {"digits": ("blind noise", "Laplace"), "joint": ("SWAG", "IVON", "Laplace")}
# Between a setting's neighbours; otherwise 3.
FACTORS = dict(prior_sd=2, randomness=2, dropout_rate=2, blind_sd=1.5)
GRADIENTS = {"ensemble": 5, "randomised ensemble": 5, "SGLD": 2, "SWAG": 2}  # for each step


def chosen_by(method: str, setting: str) -> str:
    if method == "mean-field VI":
        return "score"  # its highest ELBOs prune many units, and predict far worse
    is_optimisers = setting in ("rate", "start", "memory", "initial_sd") and method != "SWAG"
    return "objective" if is_optimisers else "score"


def neighbours(method: str, settings: dict, name: str) -> list[dict]:
    factor = FACTORS.get(name, 3)
    if name == "temperature" and METHODS[method][0] == "plain_network":
        factor = 1.25
    return [settings | {name: float(f"{settings[name] * f:.4g}")} for f in (1 / factor, factor)]


def laplace(problem, rate, rng):
    options = dict(steps=problem.steps, batch_size=problem.batch_size, warn=False, fast=True)
    return bt.fit_laplace(*problem[:3], learning_rate=rate, seed=rng, progress=False, **options)


def objective(method: str, fit, problem, settings: dict, cells) -> float:
    """What the method itself climbs. For SGLD and SWAG, the log joint about which they wander."""
    if method == "mean-field VI":
        return fit.elbo()
    if method == "Laplace":
        return bt.log_joint(problem.model, fit.weights, problem.x, problem.y)
    if method not in ("MC dropout", "SGLD", "SWAG", "IVON"):
        return np.mean(cells.trained)
    w = np.hstack([layer.reshape(len(layer), -1) for layer in fit.weights])
    precision, data_term = cells.prior_precision(problem.model), log_likelihoods(fit, problem)
    if method == "IVON":  # the ELBO of the tempered posterior, times the temperature
        temperature = settings.get("temperature", 1)
        ratio = precision * w.var(axis=0) / temperature
        spread = temperature * np.sum(ratio - 1 - np.log(ratio)) / 2
        return data_term - np.sum(precision * w.mean(axis=0) ** 2) / 2 - spread
    squares = w.mean(axis=0) ** 2 if method == "MC dropout" else np.mean(w**2, axis=0)
    return data_term - np.sum(precision * squares) / 2


class Contest:
    def __init__(self, task: str) -> None:
        self.task, self.cells, self.tuning = task, quick_lecture(), []
        self.small = {"regression": regression, "classification": classification}.get(task)
        self.cells.laplace = laplace
        self.hmc = cache(lambda seed: self._hmc(seed, 0))
        self.tried = cache(self._try)

    def _hmc(self, seed: int, chain_seed: int):
        data, grid = self.small(seed)
        return reference(data, chain_seed).predict(grid, samples=2000)

    def fit(self, method: str, settings: dict, steps: int, seed: int):
        settings, cells = dict(settings), self.cells
        if self.small:
            problem = cells.Problem(*self.small(seed)[0], 10, steps)
        elif self.task == "joint":
            problem = cells.made_up(seed, steps)[0]
            settings.pop("blind_sd", None)
        else:
            problem = cells.digits(seed, IMAGES, steps, settings.pop("prior_sd"))
        cells.trained.clear()
        fit = getattr(cells, METHODS[method][0])(problem, rng=default_rng(seed), **settings)
        return fit, objective(method, fit, problem, settings, cells)

    def scores(self, fit, settings: dict, seed: int, final: bool) -> dict[str, float]:
        cells = self.cells
        if self.small:
            pred = fit.predict(self.small(seed)[1], samples=100)
            return {"distance": distance(self.hmc(seed), pred)}
        if self.task == "joint":
            truth = cells.made_up(seed, 1)[1]
            return cells.joint_scores(fit, truth, seed, settings.get("blind_sd", 0.0))
        rows, truth = cells.test if final else cells.validation, cells.labels
        known = fit.predict(cells.images[rows], samples=200)
        found = {"NLL": -np.mean(np.log(known.probs[np.arange(len(rows)), truth[rows]]))}
        if final:
            every = fit.predict(cells.images[4000:], samples=100)
            found["Brier"] = bt.metrics.brier_score(known, truth[cells.test])
            found["calibration"] = bt.metrics.calibration_error(known, truth[cells.test])
            found["AUROC"] = bt.metrics.auroc(every.entropy, truth[4000:] >= 7)
        return found

    def _try(self, method: str, settings: str, steps: int) -> dict[str, float]:
        """On data sets that are kept for tuning. A run that diverges has no scores."""
        found = []
        try:
            for seed in range(100, 100 + TUNING_SEEDS[self.task]):
                fit, reached = self.fit(method, values := json.loads(settings), steps, seed)
                found.append({"objective": reached} | self.scores(fit, values, seed, final=False))
        except (ValueError, FloatingPointError):
            found = [{}]
        means = pd.DataFrame(found).mean(skipna=False).dropna().to_dict()
        self.tuning.append(dict(method=method, settings=settings, steps=steps) | means)
        return means

    def tune(self, method: str, score: str) -> dict:
        """Move one setting at a time, until both neighbours of each have been tried and lost."""
        settings = dict(METHODS[method][1]) | ({"prior_sd": 8} if self.task == "digits" else {})
        if self.small:  # not every method has one, so beside HMC none may use it
            settings.pop("temperature", None)

        def loss(settings: dict, by: str) -> float:
            found = self.tried(method, json.dumps(settings), STEPS[self.task])
            if score not in found or "objective" not in found:
                return np.inf
            return -found["objective"] if by == "objective" else found[score]

        visited = []
        while settings not in visited:  # the two kinds of setting could chase each other
            visited.append(settings)
            for name in settings:
                by = chosen_by(method, name)
                while True:
                    near = neighbours(method, settings, name)
                    best = min(near, key=lambda other: loss(other, by))
                    if not loss(best, by) < loss(settings, by) - TIE[by]:
                        break
                    settings = best
        return settings

    def settle(self, method: str, settings: dict) -> dict:
        steps = STEPS[self.task]
        for doublings in range(MOST_DOUBLINGS + 1):
            now, then = (
                self.tried(method, json.dumps(settings), n).get("objective", np.nan)
                for n in (steps, 2 * steps)
            )
            if has_settled(self.task, method, now, then) or doublings == MOST_DOUBLINGS:
                break
            steps *= 2
        gradients = steps * GRADIENTS.get(method, 1)
        return dict(steps=steps, gradients=gradients, objective=now, doubled=then)


def has_settled(task: str, method: str, now: float, doubled: float) -> bool:
    gain = abs(doubled - now) if method in ("SGLD", "SWAG") else doubled - now
    return gain <= max(2, 0.03 * abs(now), 0.01 * IMAGES if task == "digits" else 0)


def run(task: str, only: list[str]) -> dict[str, pd.DataFrame]:
    contest, rows, curves = Contest(task), [], []
    methods = [method for method in only or METHODS if method not in LEFT_OUT[task]]
    score, seeds = SCORE[task], range(1, 1 + SEEDS[task])

    def keep_curve(method: str, pred) -> None:
        grid = regression(seeds[0])[1][:, 0]
        curves.append(
            pd.DataFrame(dict(method=method, x=grid, mean=pred.mean, sd=pred.epistemic_sd))
        )

    for method in methods:
        with np.errstate(all="ignore"):
            settings = contest.tune(method, score)
            length = contest.settle(method, settings)
        print(task, method, score, settings, length, len(contest.tuning), flush=True)
        about = dict(method=method, settings=json.dumps(settings)) | length
        for seed in seeds:
            fit, _ = contest.fit(method, settings, length["steps"], seed)
            rows.append(about | {"seed": seed} | contest.scores(fit, settings, seed, final=True))
            if task == "regression" and seed == seeds[0]:
                keep_curve(method, fit.predict(regression(seed)[1], samples=100))
    for seed in seeds if contest.small and not only else ():
        again = distance(contest.hmc(seed), contest._hmc(seed, 1))
        rows.append(dict(method="HMC, run again", seed=seed, distance=again))
    found = {task: pd.DataFrame(rows), f"{task}_tuning": pd.DataFrame(contest.tuning)}
    if curves:
        keep_curve("HMC", contest.hmc(seeds[0]))
        _, x, y = regression(seeds[0])[0]
        curves.append(pd.DataFrame(dict(method="data", x=x[:, 0], mean=y)))
        found["curves"] = pd.concat(curves)
    return found
