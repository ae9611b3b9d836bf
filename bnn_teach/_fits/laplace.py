"""`fit_laplace`: find the mode, add up the curvature there, and tune the model by the evidence."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from autograd import elementwise_grad
from numpy.random import Generator
from scipy.linalg import cho_solve

from .. import _checks as checks
from ..arrays import Array, Seed, Weights, to_layers, to_vector
from ..beyond import laplace
from ..joint import log_joint
from ..likelihoods import Gaussian
from ..network import BNN, family_of
from .choice import choose, to_refine
from .fit_warnings import review
from .hyperparameters import Hyperparameters, names_in
from .loop import STEPS, BatchSize
from .map import MAPFit, find_mode
from .probes import check_pass
from .problem import first_weights, prepare
from .result import Fit
from .states import State, drained, watched

MOST_WEIGHTS = 5000  # the precision matrix is then 200 MB


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LaplaceFit(Fit):
    """`weights` is the mode; `x` and `y` are the data that set the curvature there.

    `mean`, `precision` and `covariance` list all P weights layer by layer, row by row. A saved fit
    has no `x` and `y`, but the log joint at the mode and the precision's lower triangle.
    """

    weights: tuple[Array, ...]
    x: Array
    y: Array
    saved_height: float = np.nan
    saved_precision: Array = None

    @property
    def mean(self) -> Array:
        return to_vector(self.weights)

    @cached_property
    def precision(self) -> Array:
        """The prior's precision, plus sum_n J_n' (curvature of the likelihood) J_n."""
        if self.y is None:
            return self.saved_precision + np.tril(self.saved_precision, -1).T
        return laplace.precision(self.model, self.weights, self.x, self.y)

    @property
    def covariance(self) -> Array:
        return cho_solve((self._factor, True), np.eye(self.model.size))

    def log_evidence(self) -> float:
        """MacKay's estimate, in nats and the user's units."""
        return float(laplace.log_evidence(self._height, self._factor))

    @property
    def _height(self) -> float:
        if self.y is None:
            return self.saved_height
        height = log_joint(self.model, self.weights, self.x, self.y)
        return float(self.scales.log_density(height, len(self.y)))

    def _without_rows(self) -> Fit:
        triangle = np.tril(self.precision)
        return replace(self, x=None, y=None, saved_height=self._height, saved_precision=triangle)

    @cached_property
    def _factor(self) -> Array:
        return laplace.factorise(self.precision)

    def _networks(self, count: int, rng: Generator) -> Weights:
        shifts = laplace.shifts(self._factor, rng.standard_normal((count, self.model.size)))
        return to_layers(self.mean + shifts, self.model.shapes)

    def _facts(self) -> dict[str, str]:
        return super()._facts() | {"log evidence": f"{self.log_evidence():.1f}"}

    def _centre(self, rng: Generator) -> Weights:
        return self.weights

    def _outputs(self, x: Array, samples: int, rng: Generator) -> Array:
        half = rng.standard_normal(((samples + 1) // 2, self.model.size))
        noise = np.concatenate([half, -half])[:samples]  # in pairs, so that their mean is zero
        shifts = laplace.shifts(self._factor, noise)
        return laplace.linearised_outputs(self.model, self.weights, x, shifts)


@drained
def fit_laplace(
    model: BNN,
    x: Any,
    y: Any,
    *,
    learn: Collection[str] = (),
    steps: int = STEPS // 2,
    newton_steps: int = 50,
    batch_size: BatchSize = "auto",
    learning_rate: float | None = None,
    standardize: bool | None = None,
    start: Fit | None = None,
    fast: bool = False,
    warn: bool = True,
    seed: Seed = 0,
    progress: bool = True,
) -> Iterator[State[LaplaceFit]]:
    """Find the mode, set a Gaussian on it, and return a LaplaceFit.

    It works best with a smooth activation, such as the default tanh.
    learn: "prior_sd", "prior_sd_per_input" (for a Gaussian prior) and the likelihood's parameters,
        such as "noise_sd", tuned by the evidence.
    steps: steps of `fit_map`, which come near the mode.
    newton_steps: Gauss-Newton steps on all the data, which settle on it. Each also updates what
        is learnt.
    The other options are those of `fit_vi`. The history's objective is the log joint.
    """
    problem = prepare(model, x, y, standardize, start, fast, warn, seed, double=True)
    for name in Hyperparameters(problem, learn).learn:
        per_input = ["prior_sd_per_input"] * (model.prior_family == "gaussian")
        choices = ("prior_sd", *per_input, *model.likelihood.learnable)
        checks.one_of("For fit_laplace, each name in learn", name, choices)
    checks.count("steps", steps)
    checks.count("newton_steps", newton_steps)
    _check_model(model)
    changed = len(learn) or learning_rate or steps < STEPS // 2
    problem = choose(problem, as_offered=not changed)
    hyper = Hyperparameters(problem, names_in(learn) | to_refine(problem))
    model = hyper.to_model(hyper.values_in(start.model)) if start else problem.model
    quiet = replace(problem, model=model, warn=False)
    weights, total = first_weights(problem.model, start, problem.rng, float), steps + newton_steps

    def around(state: State[MAPFit]) -> LaplaceFit:
        mode, data = state.fit(), {"x": problem.x, "y": problem.y} | problem.origin
        return LaplaceFit(model=model, history=mode.history, weights=mode.weights, **data)

    def states() -> Iterator[State[LaplaceFit]]:
        for state in find_mode(MAPFit, quiet, weights, steps, batch_size, learning_rate):
            yield State(state.step, total, partial(around, state))
        fit, damping = around(state), 1.0
        for step in range(steps + 1, total + 1):
            mode, height, damping = laplace.newton_step(
                fit.model, fit.weights, fit.x, fit.y, fit.precision, damping
            )
            tuned = _tuned(hyper, fit, mode) if hyper.learn else model
            history = {"objective": np.append(fit.history["objective"], height)}
            fit = replace(fit, model=tuned, weights=tuple(mode), history=history)
            if step == total and warn:
                review(fit, problem)
            yield State(step, total, partial(replace, fit))

    return watched(states(), progress)


def _check_model(model: BNN) -> None:
    check_pass(model, "propagate", "fit_laplace")
    if model.size > MOST_WEIGHTS:
        raise ValueError(
            f"This network has {model.size:,} weights, and a full covariance fits at most "
            f"{MOST_WEIGHTS:,}. Use a smaller network, or fit_vi."
        )
    with np.errstate(all="ignore"):
        below, above = elementwise_grad(family_of(model).log_prob)(np.array([-1e-9, 1e-9]))
    if not abs(above - below) < 1e-3:
        raise ValueError(
            "This prior has a corner at its mode, and so no curvature there for a Laplace "
            "approximation to match. Use fit_vi or fit_hmc, or prior_family='student_t'."
        )


def _tuned(hyper: Hyperparameters, fit: LaplaceFit, mode: Weights) -> BNN:
    """One update of what is learnt: by MacKay's formulas where they hold, and otherwise by EM."""
    model, y, values = fit.model, fit.y, hyper.values_in(fit.model)
    (root, variances), outputs = laplace.covariance_root(fit._factor), model.forward(mode, fit.x)
    mackay = {}
    if model.prior_family == "gaussian":
        mackay["prior_log_variance"], determined = laplace.mackay_update(
            model, mode, to_layers(variances, model.shapes), "prior_sd_per_input" in hyper.learn
        )
        if type(model.likelihood) is Gaussian:
            mackay["noise_log_variance"] = [laplace.mackay_noise_update(outputs, y, determined)]
    values = {key: mackay.get(key, value) for key, value in values.items()}
    if not (left := [key for key in values if key not in mackay]):
        return hyper.to_model(values)
    from scipy.optimize import minimize  # here, because it is slow to import

    covariances = laplace.output_covariances(model, fit.weights, fit.x, root)

    def moved(changes: Array) -> BNN:
        each = iter(changes)
        return hyper.to_model(values | {key: [v + next(each) for v in values[key]] for key in left})

    def loss(changes: Array) -> float:
        height = laplace.expected_log_joint(
            moved(changes), mode, outputs, y, covariances, variances
        )
        return -height / len(y)

    count = sum(len(values[key]) for key in left)
    return moved(minimize(loss, np.zeros(count), bounds=[(-1, 1)] * count).x)
