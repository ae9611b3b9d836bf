"""What the user's own parts make of fixed numbers, by which `load` knows them again.

The numbers are part of the file format: add a probe under a new name, and never change one.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from .._parts import provides, support_of
from ..arrays import Array, to_layers
from ..beyond.families import FullCovariance
from ..network import BNN, own_parts
from .probes import probe_values

Probes = dict[str, Callable[[], Array]]


def fingerprints(fit: Any) -> dict[str, Array]:
    """Under each part's role, its main method. Under "role.name", another, or a setting."""
    model, q = fit.model, vars(fit).get("posterior", ())
    z = probe_values(model.layers[-1]) ** 5  # from near 0 to about 30

    def noise() -> Array:
        return probe_values(getattr(q, "noise_size", model.size))[0]

    main: Probes = {
        "model": lambda: model.forward(
            to_layers(probe_values(model.size)[0], model.shapes), probe_values(model.layers[0])[0]
        ),
        "likelihood": lambda: model.likelihood.log_prob(z, np.array([0.0, 1, 1, 0, 1, 0, 1])),
        "activation": lambda: model.activation(z),
        "prior_family": lambda: model.prior_family.log_prob(z),
        "family": lambda: q.log_prob(q.sample(noise())),
    }
    own = own_parts(model)
    if not isinstance(q, Sequence) and type(q) is not FullCovariance:
        own.append("family")
    others = _likelihood_probes(model) if "likelihood" in own else {}
    others |= _far_probes(model)
    others["model.prior"] = lambda: [(p.mean.sum(), p.sd.sum()) for p in model.prior]
    others["prior_family.quantile"] = lambda: model.prior_family.quantile(np.arange(1, 20) / 20)
    others["family.sample"] = lambda: q.sample(noise())[0, :100]
    for role in {"likelihood", "activation", "prior_family"} & set(own):
        others |= _settings(role, getattr(model, role))
    with np.errstate(all="ignore"):
        found = {role: np.asarray(main[role](), float) for role in own}
        for name, probe in others.items():
            if name.partition(".")[0] in own:
                with suppress(Exception):  # a part need not have these, or take these numbers
                    found[name] = np.asarray(probe(), float)
    return found


def _far_probes(model: BNN) -> Probes:
    """Each main method again, on numbers of both signs from 0.001 to 10,000."""
    sizes = np.geomspace(1e-3, 1e4, 100)
    far = np.concatenate([sizes, -sizes])[:, None]
    x, z = (far * np.cos(np.arange(model.layers[end])) for end in (0, -1))
    first, *rest = to_layers(probe_values(model.size)[0, 0], model.shapes)

    def outputs(of_first: float, of_last: float) -> Array:
        """Small first weights keep far inputs from saturating; large last ones give far outputs."""
        *hidden, last = of_first * first, *rest
        return model.forward([*hidden, of_last * last], x)

    return {
        "model.far": lambda: [outputs(*each) for each in product((1e-4, 1), (1, 1e4, -1e4))],
        "likelihood.far": lambda: model.likelihood.log_prob(z[None], np.ones(len(z))),
        "activation.far": lambda: model.activation(far),
        "prior_family.far": lambda: model.prior_family.log_prob(far),
    }


def _likelihood_probes(model: BNN) -> Probes:
    """Every method that a prediction may use, on targets from all over the support."""
    likelihood, width, sizes = model.likelihood, model.layers[-1], np.geomspace(1e-3, 1e6, 300)
    support = support_of(likelihood)
    y = sizes if support == "positive" else np.concatenate([-sizes, sizes])
    if support == "counts":
        y = np.arange(300.0)
    elif support == "labels":
        y = np.arange(7.0 * max(width, 2)) % max(width, 2)
    outputs = np.resize(probe_values(width), (1, len(y), width))
    arguments = {"log_prob": (outputs, y), "cdf": (outputs, y), "fisher": (outputs[0, :7],)}
    arguments |= dict.fromkeys(("mean", "variance", "probs"), (outputs[:, :7],))
    return {
        f"likelihood.{name}": partial(getattr(likelihood, name), *values)
        for name, values in arguments.items()
        if provides(likelihood, name)
    }


def _settings(role: str, part: Any) -> Probes:
    """The numbers that a part or its class holds. `load` restores only the part's single ones."""
    found = vars(type(part)) | getattr(part, "__dict__", {})
    return {
        f"{role}.{name}": partial(np.asarray, value)
        for name, value in found.items()
        if isinstance(value, int | float | list | tuple) and not name.startswith("__")
    }
