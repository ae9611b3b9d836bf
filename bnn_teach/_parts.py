"""Checks of a model's parts. A part that lacks a method is asked for it by name."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from . import _checks as checks
from .arrays import Array, constant

_MEANINGS = {
    "mean": "mean(outputs), the mean of y, shaped (..., N)",
    "variance": "variance(outputs), the variance of y, shaped (..., N)",
    "cdf": "cdf(outputs, y), the probability of a target at or below y, shaped (..., N)",
    "probs": "probs(outputs), each class's probability, shaped (..., N, classes)",
    "fisher": "fisher(outputs), the Fisher information in the outputs, shaped (..., N, K, K)",
    "quantile": "quantile(u), the inverse of its distribution function",
}
SUPPORTS = ("real", "positive", "counts", "labels")


class Unstated(float):
    """A number that the user left out. A fit chooses it from the data; with no data it is 1."""

    def __repr__(self) -> str:
        return "UNSTATED"


UNSTATED = Unstated(1)


def provides(part: Any, name: str) -> bool:
    """Whether the part has this method, and it describes the part's own `log_prob`.

    A subclass of Gaussian with a new `log_prob` inherits a `cdf` that is no longer true of it.
    """
    for owner in (part, *type(part).__mro__):
        defined = getattr(owner, "__dict__", {})
        if name in defined:
            return True
        if "log_prob" in defined:
            return False
    return False


def need(part: Any, name: str, purpose: str) -> Callable[..., Array]:
    """The part's method, or an error that says what to write."""
    if provides(part, name):
        return getattr(part, name)
    stale = " The inherited one belongs to another log_prob." if hasattr(part, name) else ""
    raise ValueError(
        f"{purpose} needs {type(part).__name__} to define `{name}`: {_MEANINGS[name]}.{stale}"
    )


def support_of(likelihood: Any) -> str | None:
    """What the targets are. A likelihood with class probabilities need not say."""
    return likelihood.support or ("labels" if hasattr(likelihood, "probs") else None)


def check_support(likelihood: Any, y: Array, width: int) -> None:
    """Refuse targets to which a likelihood with `width` outputs gives no probability."""
    support, y = support_of(likelihood), constant(y)
    if support in ("real", None):
        return
    bad = (y < 0) | (y != np.round(y))
    wanted = "counts 0, 1, 2, ... For other numbers, use Gaussian()"
    if support == "positive":
        bad, wanted = y <= 0, "numbers above 0"
    elif support == "labels" and hasattr(likelihood, "probs"):
        top = likelihood.probs(np.zeros((1, width))).shape[-1] - 1
        bad |= y > top
        wanted = (
            f"labels 0 to {top}. Number the classes from 0; for K classes, "
            "use Categorical() with a last layer of K"
        )
    if bad.any():
        row = bad.argmax()
        raise ValueError(f"y[{row}] is {y[row]:g}, but here {likelihood} takes {wanted}.")


def check_data(model: Any, x: Any, y: Any) -> tuple[Array, Array]:
    """Clean copies of x, (N, D), and y, (N,). y is in double precision."""
    labels, x = checks.row_labels(x), checks.as_inputs(x, model.layers[0])
    if support_of(model.likelihood) == "labels" and _is_text(y):
        raise ValueError(
            "y holds text, but classes are numbered from 0. Pass the codes of "
            "`names, codes = np.unique(y, return_inverse=True)`; names[prediction.labels] is "
            "then the predicted text."
        )
    y = checks.as_targets(y, len(x), labels).astype(float)
    if model.likelihood.support != "real":
        check_support(model.likelihood, y, model.layers[-1])
    return x, y


def _is_text(y: Any) -> bool:
    if isinstance(y, np.ndarray) and y.dtype.kind in "biuf":  # log_joint comes here at every step
        return False
    return any(isinstance(v, str) and not v.isdigit() for v in np.array(y, object).flat)


def checked_widths(layers: Any) -> tuple[int, ...]:
    if np.ndim(layers) != 1 or len(layers) < 2:
        raise ValueError(f"layers lists every width, as in (1, 16, 1), not {layers!r}.")
    for width in layers:
        checks.count("Each width in layers", width)
    return tuple(map(int, layers))


def check_choices(model: Any, activations: Collection[str], families: Collection[str]) -> None:
    if not callable(model.activation):
        checks.one_of("An activation that is not a function", model.activation, activations)
    if isinstance(model.prior_family, type) or not hasattr(model.prior_family, "log_prob"):
        name = "A prior_family that is not an object with `log_prob`, such as MyPrior(),"
        checks.one_of(name, model.prior_family, families)


def check_likelihood(likelihood: Any, width: int, base: Any, categorical: Any) -> None:
    if not isinstance(likelihood, base):
        raise ValueError(
            "likelihood must be one such as Gaussian(noise_sd=0.3) or Bernoulli(), with the "
            f"brackets, or an instance of your own subclass of Likelihood, not {likelihood!r}."
        )
    if likelihood.support is not None:
        checks.one_of("A likelihood's support", likelihood.support, SUPPORTS)
    if isinstance(likelihood.learnable, str):
        raise ValueError(f"learnable must be a tuple of names: ({likelihood.learnable!r},).")
    if likelihood.width not in (None, width) or isinstance(likelihood, categorical) and width == 1:
        raise ValueError(
            f"{likelihood} does not fit a last layer of {width}: it takes "
            f"{likelihood.width or 'one for each class'}. Categorical() takes an output for each "
            "class, and Heteroscedastic() one for the mean and one for the noise."
        )


def by_layer(name: str, value: Any, shapes: list[tuple[int, int]]) -> Any:
    """A hyperparameter as a float, or as a tuple of a float or an array for each layer."""
    if isinstance(value, Unstated):
        return value
    single = not isinstance(value, list | tuple) and np.ndim(value) == 0
    entries = [checks.finite(name, entry) for entry in ([value] if single else value)]
    for entry in entries if name == "prior_sd" else ():
        checks.positive(name, float(entry.min()))
    if single:
        return float(entries[0])
    if len(entries) != len(shapes) or any(
        entry.shape not in ((), shape) for entry, shape in zip(entries, shapes, strict=True)
    ):
        raise ValueError(
            f"{name} must be one number, or {len(shapes)} entries, one for each layer of weights: "
            f"numbers, or arrays of shapes {shapes}."
        )
    return tuple(entry if entry.ndim else float(entry) for entry in entries)


def brief(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(brief, value))}]"
    if isinstance(value, np.ndarray):
        return f"<array {value.shape}>"
    if isinstance(value, float | str):
        return f"{value:.3g}" if isinstance(value, float) else repr(value)
    return getattr(value, "__name__", f"{type(value).__name__}()")
