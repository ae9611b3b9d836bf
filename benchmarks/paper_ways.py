"""Tomczak and Turner's three ways to choose a prior, as both of their experiments run them.

See docs/reproduction.md. The experiments are paper_one_dimension.py and paper_images.py.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bnn_teach as bt

RESULTS = Path(__file__).parent / "results"
AS_WIDE_AS_THE_PRIOR = 100.0  # an initial_sd for q; fit_vi caps it at the prior's own


@dataclass(frozen=True)
class Recipe:
    """Everything that decides a run, apart from the data, the network and the seed."""

    way: str  # "fixed", "elbo" or "snis" for (a), (b) and (c); "eq33" is (c) too; "map"
    steps: int
    learning_rate: float
    prior_sd: float = 1.0  # kept by (a); where (b) and (c) start
    learn_means: bool = True
    noise_hyperprior: bool = False
    initial_sd: float = AS_WIDE_AS_THE_PRIOR
    kl_warmup: float = 0.0
    vi_samples: int = 1
    # The rest concern (c) alone.
    estimator: str = "lrt_pointwise"
    samples: int = 5
    proposal: str = "prior"
    vi_steps: int = 0
    halves: bool = False  # the prior sees one half of the data, and VI the other

    def with_package_defaults(self) -> "Recipe":
        """Start q narrow and warm the KL term up, as fit_vi does unless told otherwise."""
        return replace(self, initial_sd=0.01, kl_warmup=0.5)


def train(
    recipe: Recipe, model: bt.BNN, x: np.ndarray, y: np.ndarray, **options: Any
) -> Iterator[tuple[str, Any]]:
    """Yield the phase ("prior", "vi" or "map") and the state, after every step.

    `options` go to every fit: `seed` and `batch_size`.
    """
    model = replace(model, prior_sd=recipe.prior_sd)
    options |= {"learning_rate": recipe.learning_rate, "fast": True}
    learn = ["prior_sd"] + ["prior_mean"] * recipe.learn_means
    learn += ["noise_sd"] * isinstance(model.likelihood, bt.Gaussian)
    hyperprior = bt.Hyperprior(noise_sd=1.0 if recipe.noise_hyperprior else None)
    tuned = {"learn": learn, "hyperprior": hyperprior}
    vi = {"initial_sd": recipe.initial_sd, "kl_warmup": recipe.kl_warmup, "steps": recipe.steps}
    vi["samples"] = recipe.vi_samples

    if recipe.way == "map":
        for state in bt.fit_map.states(model, x, y, steps=recipe.steps, **options):
            yield "map", state
        return
    options["warn"] = False  # flat fits and collapsed weights are among the results
    if recipe.way == "elbo":
        vi |= tuned
    if recipe.way in ("snis", "eq33"):
        half = len(y) // 2
        first, second = (slice(half), slice(half, None)) if recipe.halves else [slice(None)] * 2
        names = ("estimator", "samples", "proposal", "steps")
        snis = {name: getattr(recipe, name) for name in names}
        snis["one_objective"] = recipe.way == "eq33"
        for state in bt.fit_prior.states(model, x[first], y[first], **snis, **tuned, **options):
            yield "prior", state
        model, x, y, vi["steps"] = state.fit().model, x[second], y[second], recipe.vi_steps
    for state in bt.fit_vi.states(model, x, y, **vi, **options):
        yield "vi", state


def diagnostics(fit: Any) -> dict[str, float]:
    """What explains a score: the prior's sd in each layer, KL(q || prior) and the ESS."""
    layers = enumerate(zip(fit.model.prior, fit.model.layers, strict=False), start=1)
    found = {f"sd_{i}": math.sqrt(fan_in * math.exp(p.log_variance)) for i, (p, fan_in) in layers}
    if hasattr(fit, "posterior"):
        found["kl"] = fit.kl()
    if "ess" in fit.history:
        found["ess"] = float(np.median(fit.history["ess"][-10:]))
    return found


class Results:
    """A CSV file that gains rows after every run, so that an interrupted script can resume."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.table = pd.read_csv(path, encoding="utf-8") if path.exists() else pd.DataFrame()

    def get(
        self, recipe: Recipe, run: Callable[[], Iterable[dict[str, Any]]], **labels: Any
    ) -> pd.DataFrame:
        """The rows of one run: from the file if it is there, and otherwise from `run()`."""
        key = labels | asdict(recipe)
        if self._rows(key).empty:
            start, rows = time.process_time(), []
            try:
                rows.extend(run())
            except FloatingPointError:
                rows.append({"phase": "diverged", "nll": math.inf})
            rows[-1]["cpu_seconds"] = time.process_time() - start
            new = pd.DataFrame([key | _rounded(row) for row in rows])
            self.table = (
                new if self.table.empty else pd.concat([self.table, new], ignore_index=True)
            )
            self.path.parent.mkdir(parents=True, exist_ok=True)
            partial = self.path.with_suffix(".partial")
            self.table.to_csv(partial, index=False, encoding="utf-8", lineterminator="\n")
            partial.replace(self.path)
            print(*labels.values(), recipe.way, f"NLL {rows[-1]['nll']:.3f}", flush=True)
        return self._rows(key)

    def _rows(self, key: dict[str, Any]) -> pd.DataFrame:
        if self.table.empty:
            return self.table
        return self.table[(self.table[list(key)] == pd.Series(key)).all(axis=1)]


def _rounded(row: dict[str, Any]) -> dict[str, Any]:
    return {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in row.items()}
