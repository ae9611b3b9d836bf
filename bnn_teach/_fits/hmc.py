"""`fit_hmc`: run the chains, and judge whether they have mixed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from numpy.random import Generator

from .. import _checks as checks
from ..arrays import Array, Seed
from ..beyond import hmc
from ..beyond.diagnostics import Diagnostics, diagnose
from ..joint import log_joint
from ..network import BNN, forward_in_chunks
from . import fit_warnings
from .choice import choose
from .problem import Problem, prepare
from .result import Fit, SampleFit
from .states import State, drained, watched
from .vi import with_refined_noise

DRAWS = (500, 1000, 2000)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HMCFit(SampleFit):
    """`weights` holds a (draws, chains, fan_in + 1, fan_out) array for each layer.

    The history has a column for each chain: "objective" (the log joint), "acceptance",
    "divergent" and "step_size". `probes` are the inputs at which mixing is judged. Some are
    training rows, so a saved fit has the verdict in their place.
    """

    probes: Array
    warn: bool
    saved_diagnostics: Diagnostics | None = None

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """`.r_hat`, `.ess`, `.divergences` and the verdict, `.mixed`.

        They watch the outputs and the log joint, not the weights: swapping two hidden units
        changes the weights and nothing that matters.
        """
        if self.saved_diagnostics:
            return self.saved_diagnostics
        draws, chains = self.weights[0].shape[:2]
        outputs = forward_in_chunks(self.model, self._pooled(), self.probes)
        watched = [outputs.reshape(draws, chains, -1), self.history["objective"][..., None]]
        return diagnose(np.concatenate(watched, axis=2), self.history["divergent"])

    def _warn_unless_mixed(self, say: Callable[[str], None] = checks.warn) -> None:
        if self.warn and not self.diagnostics.mixed:
            say(
                f"The chains have {self.diagnostics}. These draws are not the posterior. Try more "
                "warmup, draws or leapfrog_steps; against divergences, a higher target_acceptance."
            )

    def _evaluate(self, x: Any, samples: int, rng: Generator) -> tuple[Any, Array]:
        self._warn_unless_mixed()
        return super()._evaluate(x, samples, rng)

    def _without_rows(self) -> Fit:
        return replace(self, probes=None, saved_diagnostics=self.diagnostics)

    def _facts(self) -> dict[str, str]:
        draws, chains = self.weights[0].shape[:2]
        return {"chains": f"{chains} chains of {draws} draws, {self.diagnostics}"}

    def __repr__(self) -> str:
        return f"HMCFit({self.model}, {self._facts()['chains']})"


@drained
def fit_hmc(
    model: BNN,
    x: Any,
    y: Any,
    *,
    draws: int | None = None,
    warmup: int = 300,
    chains: int = 4,
    leapfrog_steps: int = 64,
    target_acceptance: float = 0.8,
    standardize: bool | None = None,
    start: Fit | None = None,
    fast: bool = False,
    warn: bool = True,
    seed: Seed = 0,
    progress: bool = True,
) -> Iterator[State[HMCFit]]:
    """Draw networks from the exact posterior, and return an HMCFit. Read its `diagnostics`.

    draws: transitions that each chain keeps. By default 500, then 1,000, then 2,000, until the
        chains have mixed; if they never do, that is an error.
    warmup: transitions before those, which tune the step sizes and are thrown away.
    chains: how many chains run, each from its own random network, or one drawn from `start`.
    leapfrog_steps: the most gradients in one transition. Each takes a random number, from a
        quarter of this up, so that no path keeps returning to where it began.
    warn: whether the fit and its predictions say so if the chains have not mixed.
    The other options are those of `fit_vi`.
    """
    problem = prepare(model, x, y, standardize, start, fast, warn, seed, double=True)
    lengths = DRAWS if draws is None else (draws,)
    counts = {"warmup": warmup, "chains": chains, "leapfrog_steps": leapfrog_steps}
    counts["draws"] = lengths[0]
    for name, value in counts.items():
        checks.count(name, value)
    checks.probability("target_acceptance", target_acceptance)
    problem = with_refined_noise(choose(problem, as_offered=draws is None))
    x, y, rng, probes = problem.x, problem.y, problem.rng, _probes(problem)
    height = problem.quickened(lambda p: log_joint(problem.working, list(p["weights"]), x, y))
    target = hmc.Target(problem.model, height)
    first = _first_point(target, chains, start, rng)
    run = hmc.chains(target.at, first, warmup, leapfrog_steps, target_acceptance, rng)
    positions: list[Array] = []
    records: list[dict[str, Array]] = []

    def build(first: int, last: int) -> HMCFit:
        weights = tuple(target.weights(np.array(positions[first:last])))
        shared: dict[str, Any] = {"probes": probes, "warn": warn} | problem.origin
        kept = records[first:last]
        history = {name: np.array([record[name] for record in kept]) for name in kept[0]}
        return HMCFit(model=problem.model, history=history, weights=weights, **shared)

    def states() -> Iterator[State[HMCFit]]:
        ends = [warmup + length for length in lengths]
        for step, (point, record) in enumerate(run, start=1):
            positions.append(point.position)
            records.append({"objective": point.log_density} | record)
            # Cached, so that the diagnostics behind the warning are not worked out again.
            built = cache(partial(build, warmup if step > warmup else step - 1, step))
            if step == ends[-1] or step in ends and built().diagnostics.mixed:
                break
            yield State(step, min(end for end in ends if end > step), built)
        if warn:
            fit_warnings.review(built(), problem)
            built()._warn_unless_mixed(fit_warnings.refuse if draws is None else checks.warn)
        yield State(step, step, built)

    return watched(states(), progress)


def _probes(problem: Problem) -> Array:
    """Training inputs, and points between them: a gap in the data is where chains mix last."""
    x, rng = problem.x, problem.rng
    ends, share = x[rng.integers(len(x), size=(2, 40))], rng.random((40, 1))
    between = share * ends[0] + (1 - share) * ends[1]
    return np.concatenate([x[rng.permutation(len(x))[:40]], between])


def _first_point(target: hmc.Target, chains: int, start: Fit | None, rng: Generator) -> hmc.Point:
    shape = (chains, len(target.sd))
    if start is None:
        position = rng.standard_normal(shape) * np.minimum(1, 1 / target.sd)
    else:
        position = np.resize(target.position(start._networks(chains, rng)), shape)
    with np.errstate(all="ignore"):
        point = target.at(position)
    if not (np.isfinite(point.log_density).all() and np.isfinite(point.gradient).all()):
        raise FloatingPointError(
            "The log joint is not finite at the networks where the chains start. "
            "Pass standardize=True, or choose a smaller prior_sd."
        )
    return point
