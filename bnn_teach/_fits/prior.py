"""`fit_prior`: tune the prior and the likelihood's parameters by the SNIS gradient."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from .. import _checks as checks
from ..arrays import Array, Seed
from ..hyperprior import Hyperprior
from ..network import BNN
from ..predictive import Prediction
from ..snis import PER_POINT
from . import fit_warnings
from .choice import bound_like_a_choice
from .hyperparameters import Hyperparameters, names_in
from .importance import ImportanceSampler
from .loop import AUTO_BATCH, BatchSize, climb, estimate_once
from .problem import Problem, as_the_model_has_it, prepare
from .result import Fit, PriorFit
from .states import State, drained, watched
from .unstated import unstated
from .vi import VIFit, with_refined_noise


@drained
def fit_prior(
    model: BNN,
    x: Any,
    y: Any,
    *,
    estimator: str = "collapsed",
    learn: Collection[str] | None = None,
    proposal: str | VIFit = "prior",
    proposal_steps: int | None = None,
    one_objective: bool = False,
    hyperprior: Hyperprior | None = None,
    steps: int | None = None,
    batch_size: BatchSize = "auto",
    samples: int | None = None,
    learning_rate: float | None = None,
    standardize: bool | None = None,
    start: Fit | None = None,
    fast: bool = False,
    warn: bool = True,
    seed: Seed = 0,
    progress: bool = True,
) -> Iterator[State[PriorFit]]:
    """Tune the prior and the noise by SNIS, and return a PriorFit. Pass its `model` to `fit_vi`.

    estimator: "collapsed" climbs the evidence, for a Gaussian likelihood and prior. So do "score",
        "reparam" and "lrt_joint", for any likelihood but few points. "lrt_pointwise" (Tomczak and
        Turner's method) and "lrt_product" climb the sum of each point's own evidence.
        "lrt_shared" climbs neither.
    learn: as in `fit_vi`. By default the prior sds and the likelihood's parameters, and for the
        two per-point estimators the prior means too. Whatever is unstated is learnt as well.
    proposal: "prior", "published" (Eq 8), "repaired", or the result of `fit_vi`.
    proposal_steps: steps on a learnt proposal for each step on the prior. By default 1; or 20 if
        it has parameters for each point and must be fitted anew to each minibatch.
    one_objective: Eq 33. Uniform weights, so prior and proposal climb the same lower bound.
    steps: by default 100 for "collapsed", whose learning_rate is 0.2, and otherwise 500. Learnt
        means overfit, so then a fifth of the rows is held out, and picks the step to stop at.
    batch_size: "auto" is all the rows, but at most 256 for "lrt_pointwise", and for "collapsed" on
        a network. That one then climbs the mean evidence of such batches, times N / B.
    warn: whether to warn of collapsed weights, and of a per-point objective with fixed means.
    The other options are those of `fit_vi`. The history also holds "ess" and "least_ess".
    """
    needs = _needs(estimator, proposal)
    problem = prepare(model, x, y, standardize, start, fast, warn, seed, **needs)
    left_out = unstated(problem.model)
    problem = replace(problem, chosen=(*problem.chosen, *left_out), unaided=False)
    hyper = Hyperparameters(problem, _names(learn, model, estimator) | set(left_out), hyperprior)
    bound_like_a_choice(hyper, problem)
    first = hyper.first_values(start, problem.rng)
    held_out = None
    if steps is None and "prior_mean" in hyper.learn and len(problem.y) > 1:
        problem, held_out = _hold_out(problem)
    if steps is None:
        steps = 100 if estimator == "collapsed" else 500
    if learning_rate is None and estimator == "collapsed" and "prior_mean" not in hyper.learn:
        learning_rate = 0.2
    options = (estimator, proposal, one_objective, samples, batch_size, proposal_steps)
    sampler = ImportanceSampler(problem, hyper, first, *options, steps)
    if warn and estimator in PER_POINT and "prior_mean" not in hyper.learn:
        checks.warn(
            f"{estimator!r} learns through the prior's means. With zero means it cannot see the "
            "sign of y, or tell noise from signal. Add 'prior_mean' to learn."
        )

    def review(fit: PriorFit) -> None:
        recent = fit.history["ess"][-1 - (steps - 1) // 10 :]
        # "collapsed" finds a good prior though one sample has most of the weight. But on many rows
        # its noise is then too large, and only an unstated one is mended.
        if estimator != "collapsed" or len(problem.y) > AUTO_BATCH and "noise_sd" not in left_out:
            sampler.warn_if_collapsed(float(np.median(recent)))
        fit_warnings.review(fit, problem)

    run = climb(
        problem,
        sampler.estimate,
        first,
        steps,
        learning_rate,
        build=lambda _, **fields: PriorFit(**fields),
        review=(lambda _: None) if held_out else review,
        hyper=hyper,
        record=lambda value: {"objective": value} | sampler.sizes,
    )
    if held_out:
        run = _stopped_early(run, *held_out, review if warn else None)
    if estimator == "collapsed" and len(model.layers) > 2:
        run = _refined_at_the_end(run, problem)
    return watched(run, progress)


def _hold_out(problem: Problem) -> tuple[Problem, tuple[Array, Array]]:
    count = int(np.clip(len(problem.y) // 5, 1, AUTO_BATCH))
    held, kept = np.split(problem.rng.permutation(len(problem.y)), [count])
    x, y = problem.x, problem.y
    return replace(problem, x=x[kept], y=y[kept]), (x[held], y[held])


def _stopped_early(
    run: Iterator[State[PriorFit]], x: Array, y: Array, review: Callable[[PriorFit], None] | None
) -> Iterator[State[PriorFit]]:
    """End on the prior that predicts these rows best, once 100 more steps have found no better."""
    best, highest = None, -np.inf
    for state in run:
        if state.step % 10 == 1:
            fit = state.fit()
            outputs = fit._outputs(x, 30, np.random.default_rng(0))
            score = Prediction(fit.model.likelihood, outputs).log_prob(y).sum()
            if best is None or score > highest:
                best, highest = state, score
        if best and state.step in (state.steps, best.step + 100):
            if review:
                review(best.fit())
            yield State(state.step, state.step, best.fit)
            return
        yield state


def _refined_at_the_end(
    run: Iterator[State[PriorFit]], problem: Problem
) -> Iterator[State[PriorFit]]:
    for state in run:
        if state.step == state.steps:
            fit = state.fit()
            model = with_refined_noise(replace(problem, model=fit.model)).model
            state = replace(state, fit=partial(replace, fit, model=model))
        yield state


@dataclass(frozen=True, eq=False)
class EvidenceGradient:
    """One SNIS estimate.

    objective: the log evidence, or whatever else the estimator climbs, plus the log hyperprior.
    gradient: "prior_mean" and "prior_log_variance" by layer, and the likelihood's parameters.
    ess, least_ess: the effective sample size; with weights for each point, its median and least.
    """

    objective: float
    gradient: dict[str, Any] = field(repr=False)
    ess: float
    least_ess: float


def evidence_gradient(
    model: BNN,
    x: Any,
    y: Any,
    *,
    estimator: str = "collapsed",
    learn: Collection[str] | None = None,
    proposal: str | VIFit = "prior",
    proposal_steps: int | None = None,
    one_objective: bool = False,
    hyperprior: Hyperprior | None = None,
    samples: int | None = None,
    batch_size: int | None = None,
    fast: bool = False,
    warn: bool = True,
    seed: Seed = 0,
) -> EvidenceGradient:
    """Estimate the gradient once, at the model's own prior and noise.

    The options are those of `fit_prior`, but nothing is chosen from the data. A learnt proposal is
    trained first, for `proposal_steps` steps (300 by default).
    """
    needs = _needs(estimator, proposal)
    problem = prepare(model, x, y, as_the_model_has_it(model), None, fast, warn, seed, **needs)
    hyper = Hyperparameters(problem, _names(learn, model, estimator), hyperprior)
    values = hyper.values_in(model)
    options = (estimator, proposal, one_objective, samples, batch_size, proposal_steps)
    sampler = ImportanceSampler(problem, hyper, values, *options)
    value, gradient = estimate_once(problem, sampler.estimate, values)
    result = EvidenceGradient(value, gradient, **sampler.sizes)
    if warn:
        sampler.warn_if_collapsed(result.ess)
    return result


def _needs(estimator: str, proposal: Any) -> dict[str, Any]:
    """Factorising needs double precision. "score" does not differentiate the network."""
    differentiated = estimator != "score" or proposal == "repaired"
    return {"double": estimator in ("collapsed", "lrt_joint"), "differentiated": differentiated}


def _names(learn: Collection[str] | None, model: BNN, estimator: str) -> set[str]:
    means = ["prior_mean"] if estimator in PER_POINT else []
    return names_in(["prior_sd", *means, *model.likelihood.learnable] if learn is None else learn)
