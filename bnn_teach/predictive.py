"""Predictions: the likelihood averaged over S networks, and the uncertainty split in two.

Autograd can differentiate a prediction in x: its moments, probabilities, entropies and `log_prob`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import autograd.numpy as np

from . import _checks as checks
from ._parts import check_support, need, provides
from .arrays import Array, constant, is_traced, log_sum_exp
from .likelihoods import cdf_at
from .network import CHUNK


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """A mixture of S likelihoods at each of N points. The networks' `outputs` are (S, N, K).

    `index` holds the points' labels, if they came from pandas.
    """

    likelihood: Any
    outputs: Array
    index: Any = None

    def log_prob(self, y: Any) -> Array:
        """log p(y_n | x_n, data), (N,): the log of the mean density, not the mean of its log."""

        def log_mean(outputs: Array, y: Array) -> Array:
            values = self.likelihood.log_prob(outputs, y)
            impossible = np.all(constant(values) == -np.inf, axis=0)
            return np.where(impossible, -np.inf, log_sum_exp(values, 0) - np.log(len(values)))

        return self._by_rows(log_mean, self._targets(self._for_each_point(y)), may_be_infinite=True)

    def to_frame(self, level: float = 0.95) -> Any:
        """A pandas DataFrame with a row for each point. Its interval holds y with this chance."""
        import pandas as pd  # here, because it is slow to import

        checks.probability("level", level)
        return pd.DataFrame(self._columns(level), index=self.index)

    def _columns(self, level: float) -> dict[str, Array]:
        raise NotImplementedError

    def _for_each_point(self, y: Any) -> Array:
        """A target for each point, from N of them or from one number."""
        rows = self.outputs.shape[1]
        if np.isscalar(constant(y)) or getattr(y, "ndim", None) == 0:
            return checks.as_targets(y, 1) * np.ones(rows)
        return checks.as_targets(y, rows, self.index)

    def _targets(self, y: Any) -> Array:
        y = checks.as_targets(y, self.outputs.shape[1], self.index)
        check_support(self.likelihood, y, self.outputs.shape[2])
        return y

    def _by_rows(
        self, reduce: Callable[..., Array], *columns: Array, may_be_infinite: bool = False
    ) -> Array:
        """Reduce over the samples, a few points at a time, to keep memory small."""
        samples, rows, width = self.outputs.shape
        size = max(1, CHUNK // (samples * width))
        parts = [slice(start, start + size) for start in range(0, rows, size)]
        with np.errstate(all="ignore"):
            result = np.concatenate(
                [reduce(self.outputs[:, p].astype(float), *(c[p] for c in columns)) for p in parts]
            )
        values, outputs = constant(result), constant(self.outputs)
        if (bad := np.isnan(values) if may_be_infinite else ~np.isfinite(values)).any():
            row = np.argwhere(bad)[0, 0]
            raise FloatingPointError(
                f"The prediction for row {row}, counting from 0, is not a finite number: "
                f"the networks' outputs reach {np.abs(outputs[:, row]).max():.3g} there, "
                f"beyond what {self.likelihood} can take. Is that row far outside the training "
                "data, or in other units?"
            )
        return result

    def _average(self, name: str, purpose: str, *columns: Array, **options: bool) -> Array:
        """The mean over the networks of one of the likelihood's methods."""
        method = need(self.likelihood, name, purpose)
        return self._by_rows(lambda *a: method(*a).mean(axis=0), *columns, **options)

    def __repr__(self) -> str:
        samples, rows, _ = self.outputs.shape
        return f"{type(self).__name__}({rows} points, {samples} samples, {self.likelihood})"


class ValuePrediction(Prediction):
    """For real targets and counts. By the law of total variance, the two variances add."""

    @cached_property
    def mean(self) -> Array:
        return self._average("mean", "A predictive mean")

    @cached_property
    def epistemic_sd(self) -> Array:
        """How far the networks disagree about the mean. More data shrinks it."""
        mean = need(self.likelihood, "mean", "A predictive sd")
        return self._by_rows(lambda f: mean(f).std(axis=0))

    @cached_property
    def aleatoric_sd(self) -> Array:
        """The noise: the spread that each network expects around its own mean."""
        return np.sqrt(self._average("variance", "A predictive sd", may_be_infinite=True))

    @property
    def sd(self) -> Array:
        return np.hypot(self.epistemic_sd, self.aleatoric_sd)

    def cdf(self, y: Any) -> Array:
        """The chance of a target at or below y, (N,). y is one number, or one for each point."""
        return self._by_rows(self._cdf, self._for_each_point(y))

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The central interval that holds y with probability `level`, noise included."""
        checks.probability("level", level)
        return self.quantile((1 - level) / 2), self.quantile((1 + level) / 2)

    def _columns(self, level: float) -> dict[str, Array]:
        """Those for which the likelihood has the methods."""
        columns = {"mean": self.mean}
        likelihood = getattr(self.likelihood, "original", self.likelihood)  # it may be rescaled
        if provides(likelihood, "variance"):
            columns |= {
                name: getattr(self, name) for name in ("sd", "epistemic_sd", "aleatoric_sd")
            }
        if provides(likelihood, "cdf"):
            columns["low"], columns["high"] = self.interval(level)
        return columns

    def _cdf(self, outputs: Array, y: Array) -> Array:
        if is_traced(outputs) or is_traced(y):
            raise ValueError(
                "cdf, quantile and interval cannot be differentiated. "
                "mean, sd and log_prob can, as in prediction.mean + 2 * prediction.sd."
            )
        return cdf_at(self.likelihood, outputs, y).mean(axis=0)

    def quantile(self, probability: float) -> Array:
        """The smallest y whose `cdf` reaches this probability, (N,), noise included.

        It is found by bisection in asinh(y), which spans every float. Moments would give a
        shorter bracket, but a likelihood may have none.
        """
        checks.probability("probability", probability)
        support, tolerance = self.likelihood.support, 1e-6 * min(probability, 1 - probability)

        def bisect(outputs: Array) -> Array:
            ones = np.ones(outputs.shape[1])
            low, high = (0 if support in ("positive", "counts") else -710) * ones, 710 * ones
            if support == "counts":  # their cdf may add up terms, so no huge count is tried
                tops = (top * ones for top in range(1, 710))
                enough = (t for t in tops if np.all(self._cdf(outputs, np.sinh(t)) >= probability))
                high = next(enough, high)
            at_low, at_high = 0 * ones, ones
            for _ in range(70):
                middle = (low + high) / 2
                found = self._cdf(outputs, np.sinh(middle))
                below = found < probability
                low, at_low = np.where(below, middle, low), np.where(below, found, at_low)
                high, at_high = np.where(below, high, middle), np.where(below, at_high, found)
                whole = support == "counts" and np.all(np.sinh(high) - np.sinh(low) < 0.5)
                if whole or np.all(at_high - at_low < tolerance):
                    break
            y = np.where((high < 710) & (at_high >= probability), np.sinh(high), np.nan)
            return np.floor(y) if support == "counts" else y

        return self._by_rows(bisect)


class ClassPrediction(Prediction):
    """For labels. Entropies are in nats, and the two parts add up to `entropy`."""

    @cached_property
    def probs(self) -> Array:
        """Each class's probability, (N, K)."""
        return self._average("probs", "A class prediction")

    @property
    def labels(self) -> Array:
        """The most probable class, (N,)."""
        return self.probs.argmax(axis=1)

    @property
    def entropy(self) -> Array:
        return entropy_of(self.probs)

    @cached_property
    def aleatoric_entropy(self) -> Array:
        """The mean of each network's own entropy."""
        probs = need(self.likelihood, "probs", "A class prediction")
        return self._by_rows(lambda f: entropy_of(probs(f)).mean(axis=0))

    @property
    def epistemic_entropy(self) -> Array:
        """The mutual information between the label and the weights."""
        return np.maximum(self.entropy - self.aleatoric_entropy, 0)

    def _columns(self, level: float) -> dict[str, Array]:
        probs = {f"p({label})": column for label, column in enumerate(self.probs.T)}
        names = ("entropy", "epistemic_entropy", "aleatoric_entropy")
        return {"label": self.labels} | probs | {name: getattr(self, name) for name in names}


def entropy_of(probs: Array) -> Array:
    """-sum p log p over the last axis, where 0 log 0 is 0."""
    return -np.sum(probs * np.log(np.maximum(probs, 1e-300)), axis=-1)
