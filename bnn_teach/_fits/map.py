"""Maximum a posteriori: the one most probable network, and an ensemble of such networks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from .. import _checks as checks
from ..arrays import Array, Parameters, Seed
from ..gaussian import shift_and_scale
from ..joint import log_joint
from ..network import BNN
from .choice import choose
from .fit_warnings import review
from .loop import STEPS, BatchSize, climb, minibatches
from .problem import Problem, first_weights, prepare
from .result import Fit, SampleFit
from .states import State, drained, watched
from .vi import with_refined_noise

S = TypeVar("S", bound=SampleFit)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MAPFit(SampleFit):
    """`weights` holds one (fan_in + 1, fan_out) matrix for each layer."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class EnsembleFit(SampleFit):
    """`weights` holds a (members, fan_in + 1, fan_out) array for each layer."""

    def predict(self, x: Any, *, samples: int | None = None, seed: Seed = 0) -> Any:
        """From all the members, or from the first `samples`. A single one is drawn at random."""
        if samples not in (None, 1):
            checks.count("samples", samples)
            self = replace(self, weights=tuple(w[:samples] for w in self.weights))
        return SampleFit.predict(self, x, samples=samples, seed=seed)


@drained
def fit_map(
    model: BNN,
    x: Any,
    y: Any,
    *,
    steps: int = STEPS,
    batch_size: BatchSize = "auto",
    learning_rate: float | None = None,
    standardize: bool | None = None,
    start: Fit | None = None,
    fast: bool = False,
    warn: bool = True,
    seed: Seed = 0,
    progress: bool = True,
) -> Iterator[State[MAPFit]]:
    """Find the weights that maximise log p(y | x, w) + log p(w), and return a MAPFit.

    Its predictions hold noise but no epistemic uncertainty. The options are those of `fit_vi`.
    """
    problem = prepare(model, x, y, standardize, start, fast, warn, seed)
    problem = _completed(problem, steps, learning_rate)
    weights = first_weights(problem.model, start, problem.rng, problem.x.dtype)
    return watched(find_mode(MAPFit, problem, weights, steps, batch_size, learning_rate), progress)


@drained
def fit_ensemble(
    model: BNN,
    x: Any,
    y: Any,
    *,
    members: int = 5,
    steps: int = STEPS,
    batch_size: BatchSize = "auto",
    learning_rate: float | None = None,
    standardize: bool | None = None,
    start: Fit | None = None,
    fast: bool = False,
    warn: bool = True,
    seed: Seed = 0,
    progress: bool = True,
) -> Iterator[State[EnsembleFit]]:
    """Run `fit_map` from several random starts at once, and return an EnsembleFit.

    The starts have the prior's mean and sd, or are networks drawn from `start`. The uncertainty
    is the members' disagreement. The history holds their mean log joint.
    """
    problem = prepare(model, x, y, standardize, start, fast, warn, seed)
    problem = _completed(problem, steps, learning_rate)
    checks.count("members", members)
    prior, dtype, rng = problem.working.prior, problem.x.dtype, problem.rng
    if start is None:
        noise = prior.noise(members, rng, dtype)
        weights = list(map(shift_and_scale, prior, noise))
    else:
        weights = [w.astype(dtype) for w in start._networks(members, rng)]
    if len(weights[0]) < members:
        raise ValueError(
            f"start holds {len(weights[0])} network(s), too few for {members} members: members "
            "that start alike stay alike. Lower `members`, or leave out `start`."
        )
    run = find_mode(EnsembleFit, problem, weights, steps, batch_size, learning_rate)
    return watched(run, progress)


def _completed(problem: Problem, steps: int, learning_rate: float | None) -> Problem:
    checks.count("steps", steps)
    problem = choose(problem, as_offered=steps >= STEPS and not learning_rate)
    return with_refined_noise(problem, min(steps, STEPS))


def find_mode(
    kind: type[S],
    problem: Problem,
    weights: list[Array],
    steps: int,
    batch_size: BatchSize,
    learning_rate: float | None,
) -> Iterator[State[S]]:
    """Maximise the log joint, from one network or a stack of them."""
    model, members = problem.working, len(weights[0]) if weights[0].ndim == 3 else 1
    batches = minibatches(problem.x, problem.y, batch_size, problem.rng)

    def objective(parameters: Parameters, _: Generator) -> Array:
        values = log_joint(model, list(parameters["weights"]), *next(batches))
        return values @ np.ones(members, values.dtype) if values.ndim else values

    return climb(
        problem,
        objective,
        {"weights": weights},
        steps,
        learning_rate,
        build=lambda found, **fields: kind(weights=tuple(found["weights"]), **fields),
        review=lambda fit: review(fit, problem),
        record=lambda value: {"objective": value / members},
    )
