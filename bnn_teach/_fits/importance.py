"""Between `fit_prior`'s options and SNIS: which proposals suit which estimator, and their state."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from .. import _checks as checks, proposal, snis, train
from ..adam import decay
from ..arrays import Array, Noise, Parameters, constant
from ..gaussian import MeanField
from ..network import BNN, family_of
from ..priors import from_normal
from . import fit_warnings
from .hyperparameters import Hyperparameters
from .loop import Batch, BatchSize, minibatches, rows_per_batch
from .probes import check_collapsible, check_pass
from .problem import Problem
from .variational import is_mean_field
from .vi import VIFit

_LEARNT = ("published", "repaired")
_OTHERS = (
    "Choose estimator='reparam', which climbs the evidence of any model, given few points; or "
    "'lrt_pointwise', the paper's method, which climbs another objective, given any number."
)


class ImportanceSampler:
    """Draws noise from the proposal, trains a learnt one, and runs an SNIS estimator.

    `kind` is "prior"; "published" (Eq 8: a Gaussian for each unit, the same for every point);
    "repaired" (one for every noise variable, mixed with the prior); or a VIFit, mixed likewise.
    """

    def __init__(
        self,
        problem: Problem,
        hyper: Hyperparameters,
        first: Parameters,
        estimator: str,
        kind: str | VIFit,
        one_objective: bool,
        samples: int | None,
        batch_size: BatchSize,
        proposal_steps: int | None,
        steps: int | None = None,
    ) -> None:
        """`steps` is how many estimates will be asked for, if more than one."""
        self.problem, self.hyper, self.dtype = problem, hyper, problem.x.dtype
        self.estimator, self.kind, self.one_objective = estimator, kind, one_objective
        self.exact = estimator == "collapsed" and len(problem.model.layers) == 2
        unbiased = estimator in ("collapsed", "lrt_pointwise") or one_objective
        if batch_size == "auto" and (self.exact or not unbiased):
            batch_size = None  # a minibatch would bias these weights, so it is never the default
        model, rows = hyper.traced(first), rows_per_batch(len(problem.y), batch_size)
        on_weights = all(snis.draws_weights(estimator, layer, rows) for layer in model.prior)
        self._check(model, on_weights)
        self.shapes, self.learnt = snis.noise_shapes(estimator, model, rows), kind in _LEARNT
        self.unaided = estimator == "collapsed" and samples is None and steps is None
        if samples is None:
            numbers = sum(map(math.prod, self.shapes)) + rows * sum(model.layers[1:])
            samples = int(np.clip(200_000 // numbers, 5, 2000))
            if estimator == "collapsed":  # a run averages its steps; one estimate stands alone
                samples = min(samples, 16) if steps else min(10 * samples, 2000)
        checks.count("samples", samples)
        samples = 1 if self.exact else samples
        self.samples, self.batches = (
            samples,
            minibatches(problem.x, problem.y, rows, self.problem.rng),
        )
        # What a proposal learnt about one batch's points says nothing about the next batch's.
        for_each_point = kind == "repaired" and not on_weights and estimator != "lrt_shared"
        self.for_one_batch = for_each_point and rows < len(problem.y)
        self.refit = self.for_one_batch or steps is None
        self.steps, self.sizes = steps or 1, {"ess": float(samples), "least_ess": float(samples)}
        if proposal_steps is not None:
            if not self.learnt:
                raise ValueError("proposal_steps needs proposal='published' or 'repaired'.")
            checks.count("proposal_steps", proposal_steps)
        self.inner = proposal_steps or (300 if steps is None else 20 if self.refit else 1)
        self.training: Iterator[tuple[Array, Parameters]] | None = None

    def estimate(self, values: Parameters, _: Generator) -> Array:
        """Take the proposal's steps, and then run the estimator. `sizes` keeps its ESS."""
        fixed = {key: [constant(array) for array in values[key]] for key in values}
        self.batch, self.model = next(self.batches), self.hyper.traced(fixed)
        if self.learnt:
            self._train()
        model, (x, y, scale) = self.hyper.traced(values), self.batch
        if self.one_objective:
            bound = self._bound(self.r, model, self.batch, self.samples)
            return bound + self.hyper.log_hyperprior(values)
        try:
            value, ess = snis.ESTIMATORS[self.estimator](model, x, y, *self._draw(len(y)), scale)
        except np.linalg.LinAlgError:
            raise FloatingPointError("a covariance is singular or not finite") from None
        self.sizes = {"ess": float(np.median(ess)), "least_ess": float(ess.min())}
        return value + self.hyper.log_hyperprior(values)

    def warn_if_collapsed(self, ess: float) -> None:
        """Do too few samples carry the weight?"""
        if self.one_objective or self.exact or ess > min(10, 1 + 0.1 * (self.samples - 1)):
            return
        advice = ["more samples", "a larger noise_sd or a prior nearer the data to start from"]
        if self.estimator == "collapsed":
            advice += [
                "standardised data",
                "wider hidden layers",
                "fewer rows",
                "fit_laplace(learn=...)",
            ]
        else:
            advice += ["proposal='repaired'"] * (self.kind != "repaired")
            advice.append("estimator='collapsed', for a Gaussian likelihood")
        (fit_warnings.refuse if self.unaided else checks.warn)(
            f"The importance weights have collapsed: the effective sample size (ESS) is {ess:.1f} "
            f"of {self.samples}, so the gradient is biased and noisy. Try {'; or '.join(advice)}."
        )

    def _train(self) -> None:
        """Move the proposal `r` on. It starts at N(0, I): once, or for each new batch."""
        if self.refit or self.training is None:
            shared = self.kind == "published"
            zeros = [np.zeros((1 if shared else n, k), self.dtype) for n, k in self.shapes]
            self.training = train.ascend(
                self.problem.quickened(self._training_bound),
                {"mean": zeros, "log_variance": zeros},
                self.inner if self.refit else self.inner * self.steps,
                proposal.LEARNING_RATE,
                self.problem.rng,
                decay if self.refit else lambda step, _: decay(step // self.inner, self.steps),
            )
        for _ in range(self.inner):
            _, self.r = next(self.training)

    def _training_bound(self, r: Parameters, _: Generator) -> Array:
        batch = self.batch if self.for_one_batch else next(self.batches)
        return self._bound(r, self.model, batch, proposal.TRAINING_SAMPLES)

    def _bound(self, p: Parameters, model: BNN, batch: Batch, samples: int) -> Array:
        (x, y, scale), r = batch, list(map(MeanField, p["mean"], p["log_variance"]))
        kl_scale = scale if self.kind == "repaired" and self.estimator in snis.PER_POINT else 1.0
        normal = self._normal(samples)
        return proposal.proposal_bound(r, self.estimator, model, x, y, normal, scale, kl_scale)

    def _draw(self, rows: int) -> tuple[Noise, Array]:
        model, normal = self.model, self._normal(self.samples)
        groups = (self.samples, rows if self.estimator in snis.PER_POINT else 1)
        if self.kind == "prior":
            return [from_normal(family_of(model), e) for e in normal], np.zeros(groups, self.dtype)
        coins = self.problem.rng.random(groups)
        if isinstance(self.kind, VIFit):
            q = self.kind._q
            # A mean-field q can share the prior's noise, since a coin picks only one of them.
            q_noise = normal if is_mean_field(q) else q.noise(self.samples, self.problem.rng)
            return proposal.draw_posterior(q, model, normal, q_noise, coins)
        r = list(map(MeanField, self.r["mean"], self.r["log_variance"]))
        share = 0 if self.kind == "published" else proposal.PRIOR_SHARE
        return proposal.draw_gaussian(r, model, normal, coins, share)

    def _normal(self, samples: int) -> list[Array]:
        return [
            self.problem.rng.standard_normal((samples, *shape), self.dtype) for shape in self.shapes
        ]

    def _check(self, model: BNN, on_weights: bool) -> None:
        kind, name = self.kind, self.estimator
        checks.one_of("estimator", name, snis.ESTIMATORS)
        if name == "collapsed":
            check_collapsible(self.problem.model, _OTHERS)
            if kind != "prior" or self.one_objective:
                raise ValueError(
                    "'collapsed' draws its hidden layers from the prior, so it takes no proposal "
                    f"and no one_objective. {_OTHERS}"
                )
        elif name != "score" or kind == "repaired":
            runs = "forward_lrt" if name in snis.PER_UNIT else "propagate"
            check_pass(self.problem.model, runs, repr(name))
        if not self.hyper.learn:
            raise ValueError("learn is empty. Name what to tune, such as learn=('prior_sd',).")
        if name not in snis.WEIGHT_SPACE and model.prior_family != "gaussian":
            raise ValueError(
                f"{name!r} draws Gaussian pre-activations, which only a Gaussian prior gives. "
                "Use estimator='reparam' or 'score'."
            )
        if not isinstance(kind, VIFit):
            checks.one_of("A proposal other than a fit_vi result", kind, ("prior", *_LEARNT))
        elif kind.model.layers != model.layers:
            raise ValueError(
                f"The proposal was fitted with layers={kind.model.layers}, "
                f"but the model has layers={model.layers}."
            )
        elif not on_weights:
            raise ValueError(
                f"Here {name!r} draws pre-activations, so it has no weights at which to "
                "evaluate p(w) / q(w). Use proposal='repaired', or estimator='reparam'."
            )
        if kind == "published" and name not in snis.PER_UNIT:
            raise ValueError(
                f"The published proposal has one noise for each unit, which {name!r} does "
                "not draw. Use proposal='repaired', or the result of fit_vi."
            )
        if self.one_objective and name not in snis.PER_UNIT:
            raise ValueError(
                f"With {name!r}, one objective for prior and proposal is an ELBO. "
                "Use fit_vi(learn=...) for that."
            )
        if self.one_objective and kind not in _LEARNT:
            raise ValueError(
                "one_objective needs proposal='published' or 'repaired': with uniform weights and "
                "no proposal to learn, the prior just shrinks to a point."
            )
