"""Between `fit_vi`'s options and the ELBO: q as arrays for Adam, and the estimator of each term."""

from collections.abc import Callable, Sequence
from dataclasses import is_dataclass
from functools import partial
from typing import Any, TypeGuard, cast

import numpy as np
from numpy.random import Generator

from .. import _checks as checks, elbo
from .._parts import provides
from ..arrays import Array, Parameters
from ..beyond.families import AllWeights, Family, FullCovariance
from ..gaussian import Distribution, Layerwise, MeanField
from ..network import BNN, lrt_noise
from . import fast
from .hyperparameters import Hyperparameters
from .loop import BatchSize, minibatches
from .probes import check_family, check_pass
from .problem import Problem

MOST_WEIGHTS = 2000  # a full covariance then has four million parameters


def family_class(family: Any, model: Any) -> type[Family]:
    """The class of a q over all the weights."""
    if isinstance(family, str) or family is MeanField:
        checks.one_of("A family that is not a class of your own", family, ("mean_field", "full"))
        if getattr(model, "size", 0) > MOST_WEIGHTS:
            raise ValueError(
                f"This network has {model.size:,} weights, and family='full' fits at most "
                f"{MOST_WEIGHTS:,}. Use a smaller network, or family='mean_field'."
            )
        return FullCovariance
    methods = ("around", "sample", "log_prob")
    missing = [f"`{name}`" for name in methods if not hasattr(family, name)]
    if missing or not (isinstance(family, type) and is_dataclass(family)):
        raise ValueError(
            f"family must be 'mean_field', 'full' or a dataclass (the class, with no brackets) "
            f"with {', '.join(methods)}. {family!r} lacks {' and '.join(missing) or 'that form'}."
        )
    return cast(type[Family], family)


def check_layers(q: Any, model: BNN) -> None:
    """Refuse a q, given by layer, that is not a Gaussian of the model's shapes."""
    if not (
        isinstance(q, Sequence)
        and all(isinstance(layer, MeanField) for layer in q)
        and [np.shape(layer.mean) for layer in q] == model.shapes
        and all(np.shape(w.log_variance) in ((), np.shape(w.mean)) for w in q)
        and all(type(w).sample is MeanField.sample and provides(w, "sample") for w in q)
    ):
        raise ValueError(
            f"q must be a list of one MeanField for each layer, of shapes {model.shapes}, such as "
            "a Gaussian model.prior; or a fit's posterior. For another density, write a family."
        )


def as_distribution(posterior: Sequence[MeanField] | Family, model: BNN) -> Distribution:
    """q as users see it -> q as the maths takes it."""
    if isinstance(posterior, Sequence):
        return Layerwise(posterior)
    return AllWeights(posterior, model.shapes)


def as_posterior(q: Distribution) -> Layerwise | Family:
    """The inverse of `as_distribution`."""
    return getattr(q, "family", q)  # type: ignore[arg-type]


def is_mean_field(q: Distribution | Family) -> TypeGuard[Layerwise]:
    return isinstance(q, Layerwise)


def has_exact_kl(q: Distribution, model: BNN) -> bool:
    return model.prior_family == "gaussian" and provides(as_posterior(q), "kl")


def log_fields(kind: type[Family], model: BNN) -> list[str]:
    """The fields that act as logs, whatever their names: they move far as the sds shrink."""
    ones = np.ones(model.size)
    wide, narrow = (
        AllWeights(kind.around(0 * ones, sd * ones), model.shapes).parameters()
        for sd in (1e-2, 1e-5)
    )
    return [key for key in wide if np.any(np.abs(wide[key][0] - narrow[key][0]) > 1)]


class Objective:
    """The ELBO of a q like this one, by the chosen estimators, as a function of the parameters."""

    def __init__(
        self,
        problem: Problem,
        hyper: Hyperparameters | None,
        q: Distribution,
        estimator: str | None,
        samples: int,
        batch_size: BatchSize,
        baseline: bool | None,
        kl: str | None,
    ) -> None:
        mean_field, exact = is_mean_field(q), has_exact_kl(q, problem.model)
        if estimator is None:
            estimator = "lrt" if mean_field else "reparam"
        reinforce = estimator == "reinforce"
        if kl is None:
            kl = "exact" if exact and not reinforce else "sampled"
        checks.one_of("estimator", estimator, ("lrt", "reparam", "reinforce"))
        checks.one_of("kl", kl, ("exact", "sampled"))
        checks.count("samples", samples)
        if estimator == "lrt" and not mean_field:
            raise ValueError(
                "LRT needs independent Gaussian weights, which only family='mean_field' has. "
                "Use estimator='reparam'."
            )
        if kl == "exact" and not exact:
            raise ValueError(
                "The KL term has a closed form only under a Gaussian prior, for a q that is "
                "built in or defines `kl`. Use kl='sampled'."
            )
        if baseline and not (reinforce and samples > 1):
            raise ValueError(
                "The baseline is the mean of the other samples in REINFORCE: "
                "it needs estimator='reinforce' and at least 2 samples."
            )
        if estimator == "lrt" and type(problem.model) is not BNN:
            check_pass(problem.model, "forward_lrt", "LRT")
        if not mean_field:
            check_family(q, problem.model.size, reinforce)
        self.batches = minibatches(problem.x, problem.y, batch_size, problem.rng)
        self.model, self.hyper, self.q = problem.working, hyper, q
        self.samples, self.estimator = samples, estimator
        self.expected: Callable[..., Array] = getattr(elbo, estimator)
        self.divergence: Callable[..., Array] = elbo.exact_kl
        self.sampled_kl = kl == "sampled"
        if self.sampled_kl:
            self.divergence = elbo.reinforce_kl if reinforce else elbo.reparam_kl
        elif problem.fast and mean_field:
            self.divergence = fast.exact_kl
        if reinforce and samples > 1 and baseline in (None, True):
            self.expected = partial(self.expected, baseline=True)
            if self.sampled_kl:
                self.divergence = partial(elbo.reinforce_kl, baseline=True)

    def estimate(self, parameters: Parameters, rng: Generator, kl_weight: float = 1.0) -> Array:
        """Draw a batch and noise, and evaluate the ELBO, with any hyperprior's term."""
        q, (x, y, scale) = self.q.at(parameters), next(self.batches)
        model = self.hyper.traced(parameters) if self.hyper else self.model
        local, divergence = self.estimator == "lrt", self.divergence
        if local:
            noise = lrt_noise(model, len(y), self.samples, rng, x.dtype)
        else:
            noise = self.q.noise(self.samples, rng, x.dtype)
        if self.sampled_kl:  # from the first term's networks, if it drew any
            on_weights = self.q.noise(self.samples, rng, x.dtype) if local else noise
            divergence = partial(divergence, noise=on_weights)
        value = elbo.elbo(q, model, x, y, noise, scale, self.expected, divergence, kl_weight)
        if self.hyper and self.hyper.hyperprior:
            value = value + elbo.weighted(self.hyper.log_hyperprior(parameters), kl_weight)
        return value
