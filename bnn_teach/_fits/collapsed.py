"""`fit_collapsed`: the posterior from the collapsed estimator's own samples, with no training."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import default_rng

from .. import _checks as checks, last_layer, snis
from ..arrays import Array, Seed, Weights
from ..gaussian import Layerwise
from ..network import BNN, CHUNK
from .choice import choose
from .fit_warnings import review
from .probes import check_collapsible
from .problem import Problem, prepare
from .result import Fit, SampleFit
from .states import State, drained, watched

ENOUGH_ESS, LEAST_ESS = 500, 30  # where drawing stops, and below which the result is refused
MOST_SAMPLES, MOST_SAMPLES_TIMES_ROWS = 20_000, 4_000_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CollapsedFit(SampleFit):
    """`weights` holds up to 1,000 whole networks, drawn from the posterior.

    The history has a row for each sample: "objective" is its log weight.
    """

    ess: float
    rows: int

    def log_evidence(self) -> float:
        """The log of the mean weight, in nats and the user's units."""
        log_mean, _ = snis.snis(self.history["objective"])
        return float(self.scales.log_density(log_mean, self.rows))

    def predict(self, x: Any, *, samples: int | None = None, seed: Seed = 0) -> Any:
        """From all the networks, or from `samples` of them."""
        return super().predict(
            x, samples=len(self.weights[0]) if samples is None else samples, seed=seed
        )

    def _facts(self) -> dict[str, str]:
        ess = f"{self.ess:.0f} of {len(self.history['objective']):,} samples"
        return {
            "ESS": "infinite: it is exact" if self.ess == math.inf else ess,
            "log evidence": f"{self.log_evidence():.1f}",
        }

    def __repr__(self) -> str:
        return f"CollapsedFit({self.model}, ESS {self._facts()['ESS']})"


@drained
def fit_collapsed(
    model: BNN,
    x: Any,
    y: Any,
    *,
    samples: int | None = None,
    standardize: bool | None = None,
    start: Fit | None = None,
    fast: bool = False,
    warn: bool = True,
    seed: Seed = 0,
    progress: bool = True,
) -> Iterator[State[CollapsedFit]]:
    """Draw hidden layers from the prior, and weigh each by the exact evidence of the last layer.

    It returns a CollapsedFit, and needs a Gaussian likelihood and prior. It suits few rows and
    wide layers. With no hidden layer it is exact, and its `ess` is infinite.
    samples: how many to draw. By default it draws until the effective sample size (ESS) is 500,
        up to 20,000 samples, or 4,000,000 / rows if that is fewer (but at least 200). If the ESS
        is then under 30, it stops with an error.
    start: only its scales are kept, since nothing is trained.
    The other options are those of `fit_vi`.
    """
    problem = prepare(
        model, x, y, standardize, start, fast, warn, seed, double=True, differentiated=False
    )
    check_collapsible(model, "Use fit_laplace, fit_vi or fit_hmc.")
    rows, exact = len(problem.y), len(model.layers) == 2
    if samples is not None:
        checks.count("samples", samples)
    problem = choose(problem, as_offered=samples is None, own_width=True)
    most = samples or int(np.clip(MOST_SAMPLES_TIMES_ROWS // rows, 200, MOST_SAMPLES))
    pairs = min(most, int(np.clip(5_000_000 // model.size, 10, 500)))
    draws = _Draws(problem, 1 if exact else most)

    def build(chunks: int) -> CollapsedFit:
        log_weights = np.concatenate(draws.log_weights[:chunks])
        return CollapsedFit(
            model=problem.model,
            history={"objective": log_weights},
            weights=tuple(draws.networks(snis.normalise(log_weights), pairs)),
            ess=math.inf if exact else _ess(log_weights),
            rows=rows,
            **problem.origin,
        )

    def states() -> Iterator[State[CollapsedFit]]:
        for step in range(1, len(draws.sizes) + 1):
            ess = draws.add_chunk()
            if step == len(draws.sizes) or (samples is None and ess >= ENOUGH_ESS):
                break
            yield State(step, len(draws.sizes), partial(build, step))
        trusted = not warn or exact or _is_trusted(ess, samples, most)
        fit = build(step)
        if warn and trusted:
            review(fit, problem)
        yield State(step, step, lambda: fit)

    return watched(states(), progress)


class _Draws:
    """Hidden layers, a chunk at a time. A chunk's seed is kept, and draws it again when needed."""

    def __init__(self, problem: Problem, samples: int) -> None:
        self.model, self.x, self.y = problem.working, problem.x, problem.y
        self.hidden, self.last = Layerwise(self.model.prior[:-1]), self.model.prior[-1]
        numbers = self.model.size + len(self.y) * max(self.model.layers)
        self.size = int(np.clip(CHUNK // numbers, 1, 500))
        self.sizes = np.diff([*range(0, samples, self.size), samples])
        self.seed, self.log_weights = int(problem.rng.integers(2**63)), list[Array]()

    def add_chunk(self) -> float:
        """Weigh one more chunk, and return the ESS so far."""
        design = last_layer.features(self.model, self._chunk(len(self.log_weights)), self.x)
        noise_sd = self.model.likelihood.noise_sd
        self.log_weights.append(last_layer.log_evidence(design, self.y, self.last, noise_sd))
        return _ess(np.concatenate(self.log_weights))

    def networks(self, importance: Array, pairs: int) -> Weights:
        """Pick samples by their weights, and draw two last layers for each, opposite each other.

        Evenly spaced picks and opposite draws both keep the Monte Carlo error of a mean small.
        """
        rng, noise_sd = default_rng(self.seed), self.model.likelihood.noise_sd
        places = (np.arange(pairs) + rng.random()) / pairs
        picks = np.searchsorted(np.cumsum(importance)[:-1], places)
        parts = []
        for group in np.split(picks, range(self.size, pairs, self.size)):
            chunks, members = np.divmod(group, self.size)
            drawn = [[w[members[chunks == c]] for w in self._chunk(c)] for c in np.unique(chunks)]
            hidden = [np.concatenate(layer) for layer in zip(*drawn, strict=True)]
            design = last_layer.features(self.model, hidden, self.x)
            noise = rng.standard_normal((len(group), sum(design.shape[1:]), 1)) * [1, -1]
            last = last_layer.sample(design, self.y, self.last, noise_sd, noise)
            parts += [[*hidden, last[..., :1]], [*hidden, last[..., 1:]]]
        return [np.concatenate(layer) for layer in zip(*parts, strict=True)]

    def _chunk(self, index: int) -> Weights:
        rng = default_rng([self.seed, 1 + index])
        return self.hidden.sample(self.hidden.noise(self.sizes[index], rng))


def _ess(log_weights: Array) -> float:
    if not np.isfinite(log_weights).all():
        raise FloatingPointError(
            "The evidence is not finite. Pass standardize=True, or choose a less extreme prior_sd "
            "and noise_sd."
        )
    return float(snis.effective_sample_size(snis.normalise(log_weights)))


def _is_trusted(ess: float, samples: int | None, most: int) -> bool:
    """If not, it is an error; or a warning, if the user chose the number of samples."""
    if ess > (LEAST_ESS if samples is None else min(LEAST_ESS, 1 + 0.1 * (samples - 1))):
        return True
    message = (
        f"The effective sample size (ESS) is only {ess:.1f} of {most:,}, too low to trust. Hidden "
        "layers drawn from the prior cannot follow many rows, many inputs or little noise. Try "
        "wider layers, more `samples`, or fit_laplace, which learns its features."
    )
    if samples is None:
        raise ValueError(message)
    checks.warn(message)
    return False
