"""How good is a prediction? Each function takes the result of `fit.predict(x)` and the true y."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _checks as checks
from .arrays import Array
from .predictive import ClassPrediction, Prediction, ValuePrediction


@dataclass(frozen=True, eq=False)
class Reliability:
    """How often a prediction says it will be right, how often it is, and on how many points."""

    expected: Array
    observed: Array
    counts: Array


def log_likelihood(prediction: Prediction, y: Any) -> float:
    """The mean log predictive density, in nats for each point. Its negative is the NLL."""
    return float(np.mean(prediction.log_prob(_targets(prediction, y, Prediction))))


def rmse(prediction: ValuePrediction, y: Any) -> float:
    """The root mean squared error of the predictive mean, in the units of y."""
    y = _targets(prediction, y, ValuePrediction)
    return float(np.sqrt(np.mean((y - prediction.mean) ** 2)))


def error_rate(prediction: ClassPrediction, y: Any) -> float:
    """The share of points whose most probable class is wrong."""
    return float(np.mean(_targets(prediction, y, ClassPrediction) != prediction.labels))


def brier_score(prediction: ClassPrediction, y: Any) -> float:
    """The mean squared distance of the class probabilities from the one-hot label: 0 to 2.

    It sums over all the classes, so for two it is twice the mean of (p - y)**2.
    """
    y, probs = _targets(prediction, y, ClassPrediction), prediction.probs
    return float(np.mean(np.sum((probs - (y[:, None] == np.arange(probs.shape[1]))) ** 2, axis=1)))


def auroc(scores: Any, y: Any) -> float:
    """The area under the ROC curve: how often a point with y = 1 outscores one with y = 0.

    A tie counts half, so 0.5 is chance. `scores` is a prediction for two classes, or a number
    for each point, such as its entropy when y marks the inputs that are out of distribution.
    """
    labels = scores.index if isinstance(scores, Prediction) else checks.row_labels(scores)
    if isinstance(scores, Prediction):
        if not isinstance(scores, ClassPrediction) or scores.probs.shape[1] != 2:
            raise ValueError(
                "auroc needs one score for each point. Pass a prediction for two classes, or "
                "numbers such as prediction.entropy or prediction.probs[:, k]."
            )
        scores = scores.probs[:, 1]
    scores = checks.as_inputs(scores, name="scores")
    y = checks.as_targets(y, len(scores), labels)
    if scores.shape[1] != 1 or set(np.unique(y)) != {0, 1}:
        raise ValueError("auroc needs one score for each point, and a y of both 0s and 1s.")
    ones, zeros = scores[y == 1, 0], np.sort(scores[y == 0, 0])
    beaten = np.searchsorted(zeros, ones, "left") + np.searchsorted(zeros, ones, "right")
    return float(np.mean(beaten) / (2 * len(zeros)))


def coverage(prediction: ValuePrediction, y: Any, *, level: float = 0.95) -> float:
    """The share of points inside `prediction.interval(level)`, ends included."""
    checks.probability("level", level)
    (below, at_most), tail = _cdf_on_each_side(prediction, y), (1 - level) / 2
    return float(np.mean((at_most >= tail) & (below < 1 - tail)))


def reliability(prediction: Any, y: Any, *, bins: int = 10) -> Reliability:
    """The points of a reliability diagram; a calibrated prediction has observed = expected.

    For classes: accuracy against confidence, in equal bins of confidence, empty ones left out.
    For values: the coverage of `bins` central intervals against their levels. A count whose
    probability lies partly inside an interval counts in part (Czado, Gneiting and Held, 2009).
    """
    checks.count("bins", bins)
    y = _targets(prediction, y, Prediction)
    if isinstance(prediction, ValuePrediction):
        levels = (np.arange(bins) + 0.5) / bins
        (below, at_most), tails = _cdf_on_each_side(prediction, y), (1 - levels[:, None]) / 2
        step = np.maximum(at_most - below, 1e-300)
        inside = np.clip(1 - tails - below, 0, step) - np.clip(tails - below, 0, step)
        return Reliability(levels, np.mean(inside / step, axis=1), np.full(bins, len(y)))
    confidence = prediction.probs.max(axis=1)
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    counts = np.bincount(which)
    used = counts > 0
    expected = np.bincount(which, confidence)[used] / counts[used]
    observed = np.bincount(which, prediction.labels == y)[used] / counts[used]
    return Reliability(expected, observed, counts[used])


def calibration_error(prediction: Prediction, y: Any, *, bins: int = 10) -> float:
    """The mean distance of `reliability` from the diagonal, weighted by its counts."""
    curve = reliability(prediction, y, bins=bins)
    return float(np.average(np.abs(curve.observed - curve.expected), weights=curve.counts))


def _cdf_on_each_side(prediction: ValuePrediction, y: Any) -> tuple[Array, Array]:
    """The probability of a target below y, and of one at or below it. They differ for counts."""
    y, support = _targets(prediction, y, ValuePrediction), prediction.likelihood.support
    at_most = prediction.cdf(y)
    if support in ("real", "positive"):
        return at_most, at_most
    return prediction.cdf(np.nextafter(y.astype(float), -np.inf)), at_most


def _targets(prediction: Any, y: Any, kind: type) -> Array:
    if not isinstance(prediction, Prediction):
        raise ValueError(f"Pass the result of fit.predict(x), not a {type(prediction).__name__}.")
    if not isinstance(prediction, kind):
        suitable = (
            "error_rate or brier_score"
            if isinstance(prediction, ClassPrediction)
            else "rmse or coverage"
        )
        raise ValueError(f"That metric does not suit {prediction.likelihood}. Use {suitable}.")
    return prediction._targets(y)
