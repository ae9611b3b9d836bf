"""`fit_vi`: maximise the ELBO over q."""

import math
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng

from .. import _checks as checks
from ..arrays import Array, Parameters, Seed, Weights, to_vector
from ..beyond.families import AllWeights, Family
from ..elbo import exact_kl, kl_weights, lrt, reparam, reparam_kl
from ..gaussian import Distribution, Layerwise, MeanField
from ..hyperprior import Hyperprior
from ..network import BNN, CHUNK, chunk_sizes, lrt_noise
from . import variational
from .choice import choose, to_refine
from .fit_warnings import review
from .hyperparameters import Hyperparameters, names_in
from .loop import STEPS, BatchSize, climb, estimate_once
from .probes import agrees_with_forward
from .problem import Problem, as_the_model_has_it, first_weights, prepare
from .result import DistributionFit, Fit
from .states import State, drained, states_of, watched
from .unstated import noise_of, with_noise
from .variational import as_posterior, is_mean_field

INITIAL_SD = 0.01


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VIFit(DistributionFit):
    """`posterior` is q: a MeanField for each layer, or one object over all P weights.

    `x` and `y` are the data that it saw. A saved fit has `saved_elbo` in their place.
    """

    posterior: Layerwise | Family
    x: Array
    y: Array
    saved_elbo: float = math.nan

    def kl(self, *, samples: int | None = None, seed: Seed = 0) -> float:
        """KL(q || prior) in nats: the closed form, or else a mean over up to 2,000 samples."""
        q, model, rng = self._q, self.model, default_rng(seed)
        if variational.has_exact_kl(q, model):
            return float(exact_kl(q, model))
        if samples is None:
            samples = int(np.clip(20_000_000 // model.size, 2, 2000))
        checks.count("samples", samples)
        sizes = chunk_sizes(model, samples)
        means = [reparam_kl(q, model, q.noise(s, rng)) for s in sizes]
        return float(np.average(means, weights=sizes))

    def elbo(self, *, samples: int | None = None, seed: Seed = 0) -> float:
        """The bound in nats, summed over the training data, in the units of the user's y.

        A Monte Carlo estimate, by default from 2,000 samples (fewer on a large problem). A fit
        that was saved without its data gives the estimate that was made then.
        """
        if self.y is None:
            return self.saved_elbo
        q, model, rows, rng = self._q, self.model, len(self.y), default_rng(seed)
        if samples is None:
            samples = int(np.clip(20_000_000 // (rows * sum(model.layers)), 2, 2000))
        checks.count("samples", samples)
        size, expected = max(1, CHUNK // (samples * max(model.layers))), 0.0
        local = type(model) is BNN or agrees_with_forward(model, "forward_lrt")
        for start in range(0, rows, size):
            x, y = self.x[start : start + size], self.y[start : start + size]
            if local and is_mean_field(q):
                noise = lrt_noise(model, len(y), samples, rng, x.dtype)
                expected += float(lrt(q, model, x, y, noise))
            else:
                expected += float(reparam(q, model, x, y, q.noise(samples, rng, x.dtype)))
        return float(self.scales.log_density(expected - self.kl(seed=rng), rows))

    @property
    def _q(self) -> Distribution:
        return variational.as_distribution(self.posterior, self.model)

    def _without_rows(self) -> Fit:
        return replace(self, x=None, y=None, saved_elbo=self.elbo())

    def _facts(self) -> dict[str, str]:
        return super()._facts() | {"ELBO": f"{self.elbo():.1f}"}

    def _centre(self, rng: Generator) -> Weights:
        if is_mean_field(self._q):
            return [layer.mean for layer in self._q]
        return [w.mean(axis=0) for w in self._networks(chunk_sizes(self.model, 1000)[0], rng)]

    def _marginals(self, x: Array, samples: int, rng: Generator) -> Array:
        if not is_mean_field(self.posterior) or type(self.model) is not BNN:
            return self._outputs(x, samples, rng)
        return self.model.forward_lrt(self.posterior, x, lrt_noise(self.model, 1, samples, rng))


@drained
def fit_vi(
    model: BNN,
    x: Any,
    y: Any,
    *,
    family: Any = "mean_field",
    estimator: str | None = None,
    learn: Collection[str] = (),
    hyperprior: Hyperprior | None = None,
    steps: int = STEPS,
    batch_size: BatchSize = "auto",
    samples: int | None = None,
    learning_rate: float | None = None,
    initial_sd: float = INITIAL_SD,
    kl_warmup: float | None = None,
    baseline: bool | None = None,
    kl: str | None = None,
    standardize: bool | None = None,
    start: Fit | None = None,
    fast: bool = False,
    warn: bool = True,
    seed: Seed = 0,
    progress: bool = True,
) -> Iterator[State[VIFit]]:
    """Fit a posterior q by maximising the ELBO, and return a VIFit.

    A prior sd or a noise that the model does not state is first chosen from the data.

    family: "mean_field" (independent Gaussians), "full" (any covariance), or your own class.
    estimator: "lrt", "reparam" or "reinforce". By default "lrt" for mean-field, else "reparam".
    learn: hyperparameters that are tuned by the ELBO too: "prior_mean", "prior_sd",
        "prior_sd_per_input" (see `fit.relevance`), "prior_sd_per_weight", and those of the
        likelihood, such as "noise_sd". They come back in `fit.model`.
    hyperprior: a Hyperprior on the learnt variances; its log density joins the objective.
    steps: updates of the parameters.
    batch_size: rows in each step. None is all of them; "auto" is at most 256.
    samples: Monte Carlo samples in each step. By default 1 to 8, fewer for a wider network; 32
        for REINFORCE.
    learning_rate: Adam's first step size, which then falls to zero. By default the weights' rate
        is lower in a wider network, and logs get 0.05. A number serves for both: a log variance
        can then move by at most learning_rate * steps / 2.
    initial_sd: q's first sd, on the scale of `prior_sd`, and at most that. It is small, so that
        early gradients have little sampling noise.
    kl_warmup: the share of the run over which the KL term's weight rises from 0 to 1. Without
        it, q can settle on the prior before it fits the data. By default 0.5, or 0 when going on
        from an earlier `fit_vi`.
    baseline: whether REINFORCE subtracts one. By default it does, given two samples or more.
    kl: "exact" or "sampled". By default exact where there is a closed form, except for REINFORCE.
    standardize: rescale x, and a real y, to mean 0 and sd 1. Predictions come back in your units.
        With True, the prior and the noise that you state refer to the rescaled data. By default
        they are in your own units, and the data is rescaled only if you state no prior.
    start: an earlier fit to go on from. Its weights, its scales and its values of what is in
        `learn` are kept. Pass all the data, old and new.
    fast: True swaps the built-in parts for twins with hand-written derivatives. The fit is the
        same, and quicker. A formula that you put in with `using` still runs as you wrote it.
    warn: whether to check that the fit describes its data. One that does not is an error if you
        stated nothing, and otherwise a warning.
    seed: a number or a numpy Generator.
    progress: whether to show a progress bar, and to print what was chosen from the data.
        `fit_vi.states(...)` yields each step instead.
    """
    kind = None if family == "mean_field" else variational.family_class(family, model)
    differentiated = estimator != "reinforce"
    problem = prepare(
        model, x, y, standardize, start, fast, warn, seed, differentiated=differentiated
    )
    checks.positive("initial_sd", initial_sd)
    warmup = (0 if isinstance(start, VIFit) else 0.5) if kl_warmup is None else kl_warmup
    if not 0 <= warmup < 1:
        raise ValueError(f"kl_warmup must be at least 0 and below 1, not {kl_warmup!r}.")
    if samples is None:
        samples = 32 if estimator == "reinforce" else int(np.clip(256 // sum(model.layers), 1, 8))
    checks.count("steps", steps)
    changed = len(learn) or learning_rate or estimator == "reinforce" or kl_warmup is not None
    problem = choose(problem, as_offered=steps >= STEPS and not changed)
    lowered = to_refine(problem) - names_in(learn)
    learn = names_in(learn) | lowered
    hyper = Hyperparameters(problem, learn, hyperprior) if learn or hyperprior is not None else None
    if hyper and lowered:  # left free, the ELBO can call all of y noise
        hyper.only_lower(*lowered)
    first = hyper.first_values(start, problem.rng) if hyper else {}
    if start is None and "prior_mean" in first:
        means = first["prior_mean"]
    else:
        means = first_weights(problem.model, start, problem.rng, problem.x.dtype)
    q = _first_q(problem, kind, start, means, initial_sd)
    first |= q.parameters(problem.x.dtype)
    bound = variational.Objective(problem, hyper, q, estimator, samples, batch_size, baseline, kl)
    weights = kl_weights(steps, warmup)

    def build(parameters: Parameters, **fields: Any) -> VIFit:
        return VIFit(posterior=as_posterior(q.at(parameters)), x=problem.x, y=problem.y, **fields)

    run = climb(
        problem,
        lambda parameters, rng: bound.estimate(parameters, rng, next(weights)),
        first,
        steps,
        learning_rate,
        build=build,
        review=lambda fit: review(fit, problem, by_vi=True),
        hyper=hyper,
        logs=variational.log_fields(kind, model) if kind else ["log_variance"],
    )
    return watched(run, progress)


def with_refined_noise(problem: Problem, steps: int = STEPS) -> Problem:
    """For a method that cannot learn the noise itself: a run of VI may lower the chosen one."""
    if not (names := to_refine(problem)):
        return problem
    noise, model = noise_of(problem.model), replace(problem.model, standardized=False)
    estimator = "lrt" if type(model) is BNN else "reparam"
    options: dict[str, Any] = {"standardize": False, "samples": 1, "fast": True, "warn": False}
    run = states_of(fit_vi)(
        model, problem.x, problem.y, learn=names, estimator=estimator, steps=steps, **options
    )
    (last,) = deque(run, maxlen=1)
    lowest = min(*noise.values(), *noise_of(last.fit().model).values())
    return replace(problem, model=with_noise(problem.model, lowest))


def _first_q(
    problem: Problem, kind: type[Family] | None, start: Fit | None, means: Weights, sd: float
) -> Distribution:
    """That of `start` if it is of this family or mean-field. Otherwise a narrow one."""
    earlier = start._q if isinstance(start, VIFit) else None
    if earlier and (is_mean_field(earlier) or type(as_posterior(earlier)) is kind):
        if problem.warn and sd != INITIAL_SD:
            checks.warn("initial_sd has no effect, since q goes on from that of `start`.")
        if not is_mean_field(earlier):
            return earlier
        q = earlier
    else:
        layers = zip(problem.working.prior, means, strict=True)
        q = Layerwise(
            MeanField(w, np.minimum(p.log_variance, math.log(sd**2 / (len(w) - 1))))
            for p, w in layers
        )
    if kind is None:
        return q
    family = kind.around(to_vector([w.mean for w in q]), to_vector([w.sd for w in q]))
    return AllWeights(family, problem.model.shapes)


@dataclass(frozen=True, eq=False)
class ElboGradient:
    """One estimate of the ELBO, and of its gradient: "mean" and "log_variance", by layer."""

    objective: float
    gradient: dict[str, Any] = field(repr=False)


def elbo_gradient(
    model: BNN,
    q: Any,
    x: Any,
    y: Any,
    *,
    estimator: str | None = None,
    samples: int = 1,
    batch_size: int | None = None,
    baseline: bool | None = None,
    kl: str | None = None,
    learn: Collection[str] = (),
    fast: bool = False,
    seed: Seed = 0,
) -> ElboGradient:
    """Estimate the ELBO's gradient once, at q: a MeanField for each layer, or a fit's posterior.

    The options are those of `fit_vi`, but nothing is chosen from the data. Pass one Generator as
    `seed` to get a fresh estimate from each call.
    """
    options: dict[str, Any] = {"seed": seed, "differentiated": estimator != "reinforce"}
    problem = prepare(model, x, y, as_the_model_has_it(model), fast=fast, **options)
    if hasattr(q, "around"):
        variational.family_class(type(q), model)
    else:
        variational.check_layers(q, model)
    hyper, q = Hyperparameters(problem, learn), variational.as_distribution(q, model)
    bound = variational.Objective(problem, hyper, q, estimator, samples, batch_size, baseline, kl)
    parameters = q.parameters(problem.x.dtype) | hyper.values_in(model)
    return ElboGradient(*estimate_once(problem, bound.estimate, parameters))
