"""A fit in words and in the user's own units: the line that it prints, and its table."""

from typing import Any

import numpy as np

from .._parts import brief
from ..network import prior_sds
from .unstated import noise_of


def what_was_chosen(fit: Any) -> str:
    facts = [f"{name} {text}" for name, text in _numbers(fit).items() if name in fit.chosen]
    if "scales" in fit.chosen:
        facts.append("(the weights and fit.model refer to standardised data)")
    return "\n  ".join(["Chosen from the data:", *facts])


def as_html(fit: Any) -> str:
    """pandas escapes the text, and the classes keep Jupyter from reading a $ as maths."""
    import pandas as pd  # here, because it is slow to import

    model = fit.model
    facts = {
        "network": f"{'-'.join(map(str, model.layers))}, {brief(model.activation)}",
        "likelihood": type(model.likelihood).__name__,
        "data": "standardised" if model.standardized else "as given",
    }
    for name, text in _numbers(fit).items():
        facts[f"{name}, from the data" if name in fit.chosen else name] = text
    facts |= fit._facts()
    if np.ndim(model.prior[0].log_variance):
        largest = fit.relevance.nlargest(5)
        facts["relevance"] = ", ".join(f"{name}: {size:.2g}" for name, size in largest.items())
    table = pd.DataFrame({type(fit).__name__: facts})
    return table.to_html(classes=["tex2jax_ignore", "mathjax_ignore"])


def _numbers(fit: Any) -> dict[str, str]:
    """The likelihood's parameters and the prior, by their names in `learn`."""
    model, scales, numbers = fit.model, fit.scales, {}
    for name in model.likelihood.learnable:
        value = getattr(model.likelihood, name)
        numbers[name] = f"{value:.3g}"
        if name in noise_of(model):
            numbers[name] = f"{value * scales.y_sd:.3g} in the units of y"
    each = prior_sds(model, [layer.log_variance for layer in model.prior])
    sds = [np.sqrt(np.mean(sd**2)) for sd in each]
    sds[-1] *= scales.y_sd
    texts = [f"{sd:.3g}" for sd in sds]
    if model.likelihood.support == "real":
        texts[-1] += " in the units of y"
    if model.standardized:
        one = model.layers[0] == 1
        texts[0] += (
            f" for a step of {scales.x_sd[0]:.3g} in x" if one else " for an sd of each input"
        )
    numbers["prior_sd"] = ", then ".join(texts)
    if "prior_mean" in fit.chosen:
        numbers["prior_mean"] = f"for a typical count of {np.exp(model.prior[-1].mean[-1, 0]):.3g}"
    return numbers
