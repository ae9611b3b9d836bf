"""The prior and the likelihood's parameters, as arrays that Adam can move."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import autograd.numpy as np
from numpy.random import Generator

from .. import _checks as checks
from .._checks import with_values
from ..arrays import Array, Parameters, constant
from ..gaussian import Layerwise
from ..hyperprior import Hyperprior, log_hyperprior
from ..network import BNN, own_parts, prior_sds
from .probes import check_gradient, probe_values
from .problem import Problem, first_weights
from .result import Fit
from .working import WorkingModel

SDS = ("prior_sd", "prior_sd_per_input", "prior_sd_per_weight")
OF_THE_PRIOR = ("prior_mean", *SDS)


def names_in(learn: Collection[str]) -> set[str]:
    return {learn} if isinstance(learn, str) else set(learn)


class Hyperparameters:
    """Which parts of a model are learnt, and the conversion between a model and plain arrays.

    Positive numbers are learnt through their logs, so that no step can make them negative.
    """

    def __init__(
        self, problem: Problem, learn: Collection[str], hyperprior: Hyperprior | None = None
    ) -> None:
        self.model, self.working, self.dtype = problem.model, problem.working, problem.x.dtype
        self.learn, self.hyperprior = names_in(learn), hyperprior
        self.bounds: dict[tuple[str, int], tuple[float, float]] = {}  # by key and place in its list
        likelihood = self.model.likelihood
        choices = (*OF_THE_PRIOR, *likelihood.learnable)
        if "noise_sd" in self.learn - set(choices):
            raise ValueError(f"{likelihood} has no noise_sd to learn. Choose from {choices}.")
        for name in self.learn:
            checks.one_of("Each name in learn", name, choices)
        if self.learn & set(OF_THE_PRIOR) and type(self.model).prior is not BNN.prior:
            raise ValueError(
                f"{type(self.model).__name__} has its own `prior`, which need not follow prior_sd "
                "and prior_mean, so these cannot be learnt. Leave them out of learn."
            )
        # Each learnt attribute's key, and the power of it whose log is held under that key.
        self.of_likelihood = {
            name: ("noise_log_variance", 2) if name == "noise_sd" else (f"likelihood_log_{name}", 1)
            for name in likelihood.learnable
            if name in self.learn
        }
        for name in self.of_likelihood if "likelihood" in own_parts(self.model) else ():
            self._check_learnable(name, problem.y)
        if hyperprior is not None:
            self._check_hyperprior(hyperprior, problem.warn)
            if hyperprior.noise_sd and "scales" in problem.chosen:  # it is in the user's units
                noise_sd = hyperprior.noise_sd / problem.scales.y_sd
                self.hyperprior = replace(hyperprior, noise_sd=noise_sd)
        self.logs = [key for key in self.values_in(self.model) if key != "prior_mean"]

    def values_in(self, model: BNN) -> Parameters:
        """A model's own values of what is learnt."""
        values: Parameters = {}
        prior = [layer.astype(self.dtype) for layer in model.prior]
        if "prior_mean" in self.learn:
            values["prior_mean"] = [layer.mean for layer in prior]
        if "prior_sd_per_weight" in self.learn:
            values["prior_log_variance"] = [p.log_variance + 0 * p.mean for p in prior]
        elif "prior_sd_per_input" in self.learn:  # a column, with a last row for the biases
            by_row = np.log(np.mean(prior[0].variance, axis=1, keepdims=True))
            values["prior_log_variance"] = [by_row, *(layer.log_variance for layer in prior[1:])]
        elif "prior_sd" in self.learn:
            values["prior_log_variance"] = [layer.log_variance for layer in prior]
        for name, (key, power) in self.of_likelihood.items():
            value = getattr(model.likelihood, name, getattr(self.model.likelihood, name))
            values[key] = [np.asarray(power * math.log(value), self.dtype)]
        return values

    def only_lower(self, name: str) -> None:
        """Keep one of the likelihood's parameters from rising above the model's own value."""
        key, _ = self.of_likelihood[name]
        self.bounds[key, 0] = -np.inf, float(self.values_in(self.model)[key][0])

    def first_values(self, start: Fit | None, rng: Generator) -> Parameters:
        """Where learning starts. Equal means would leave all the units of a layer alike."""
        model = start.model if start else self.model
        values = self.values_in(model)
        if "prior_mean" in values:
            values["prior_mean"] = first_weights(model, None, rng, self.dtype)
        return values

    def traced(self, values: Parameters) -> WorkingModel:
        """The model at these values, in a form that autograd can follow."""
        prior, likelihood = self.working.prior, self.working.likelihood
        for name in ("mean", "log_variance"):
            if arrays := values.get(f"prior_{name}"):
                pairs = zip(prior, self._widened(arrays), strict=True)
                prior = Layerwise(replace(layer, **{name: a}) for layer, a in pairs)
        if self.of_likelihood:
            likelihood = with_values(likelihood, **self._attributes(values))
        return replace(self.working, prior=prior, likelihood=likelihood)

    def log_hyperprior(self, values: Parameters) -> Array:
        learnt = (values.get(f"{name}_log_variance", []) for name in ("prior", "noise"))
        return log_hyperprior(self.hyperprior, self.model.layers, *learnt) if self.hyperprior else 0

    def record(self, values: Parameters) -> dict[str, Any]:
        """The learnt scales, for the history. Variances of single weights are averaged."""
        record: dict[str, Any] = {name: float(v) for name, v in self._attributes(values).items()}
        if "prior_log_variance" in values:
            sds = prior_sds(self.model, values["prior_log_variance"])
            record["prior_sd"] = [math.sqrt((sd**2).mean()) for sd in sds]
        return record

    def to_model(self, values: Parameters) -> BNN:
        changes: dict[str, Any] = {}
        if "prior_mean" in values:
            changes["prior_mean"] = values["prior_mean"]
        if "prior_log_variance" in values:
            changes["prior_sd"] = prior_sds(self.model, self._widened(values["prior_log_variance"]))
        if self.of_likelihood:
            attributes = {name: float(v) for name, v in self._attributes(values).items()}
            changes["likelihood"] = with_values(self.model.likelihood, **attributes)
        return replace(self.model, **changes)

    def _widened(self, by_layer: list[Array]) -> list[Array]:
        """An input's variance is repeated for all the weights that leave it."""
        if "prior_sd_per_input" not in self.learn:
            return by_layer
        return [by_layer[0] + np.zeros(self.model.shapes[0], self.dtype), *by_layer[1:]]

    def _attributes(self, values: Parameters) -> dict[str, Array]:
        attributes = {}
        for name, (key, power) in self.of_likelihood.items():
            attributes[name] = value = np.exp(values[key][0] / power)
            if not 0 < constant(value) < np.inf:
                raise FloatingPointError(f"{name} reached {constant(value)}")
        return attributes

    def _check_hyperprior(self, hyperprior: Hyperprior, warn: bool) -> None:
        if not isinstance(hyperprior, Hyperprior):
            raise ValueError(f"hyperprior must be None or a Hyperprior(), not {hyperprior!r}.")
        used = []
        if self.learn & set(SDS):
            used += ["scale", "variance"]
        if "noise_sd" in self.learn and hyperprior.noise_sd:
            used += ["noise_sd", "variance_for_noise"]
        if not used:
            raise ValueError(
                "The hyperprior covers nothing that is learnt. Add 'prior_sd' to learn."
            )
        for name, default in vars(Hyperprior()).items():
            if warn and name not in used and getattr(hyperprior, name) != default:
                checks.warn(
                    f"The hyperprior's {name} has no effect. `scale` and `variance` need "
                    "'prior_sd' in learn; the other two need 'noise_sd' there, and a noise_sd."
                )

    def _check_learnable(self, name: str, y: Array) -> None:
        likelihood, outputs = self.model.likelihood, probe_values(self.model.layers[-1])
        checks.positive(f"To be learnt, {name}", value := getattr(likelihood, name, None))
        check_gradient(
            f"As a function of self.{name}, log_prob",
            lambda v: with_values(likelihood, **{name: v}).log_prob(outputs, np.resize(y, 7)),
            float(value),  # type: ignore[arg-type]
            f"It must read self.{name} itself, and not a number worked out from it earlier.",
        )
