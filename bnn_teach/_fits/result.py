"""What every fit can do: predict, draw functions and save itself, in the user's own units."""

import os
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator, default_rng

from .. import _checks as checks
from .._parts import support_of
from ..arrays import Array, Seed, Weights
from ..gaussian import Distribution, Layerwise
from ..network import BNN, forward_in_chunks, sample_outputs
from ..predictive import ClassPrediction, ValuePrediction
from .rescaled import in_users_units
from .saving import save
from .scales import Scales, match_columns
from .summary import as_html

History: TypeAlias = dict[str, Array]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """model: the BNN, with any learnt hyperparameters in it.
    history: arrays with a row for each step; "objective" is always there.
    scales: the training data's scales. `model` and `history` refer to the rescaled data.
    chosen: what the user left out, and was chosen from the data.
    """

    model: BNN
    history: History
    scales: Scales
    chosen: tuple[str, ...] = ()

    def predict(self, x: Any, *, samples: int | None = None, seed: Seed = 0) -> Any:
        """The predictive distribution at x, from 500 networks (fewer of a very large one)."""
        if samples is None:
            samples = int(np.clip(10_000_000 // self.model.size, 20, 500))
        kind = ClassPrediction if support_of(self.model.likelihood) == "labels" else ValuePrediction
        return kind(*self._evaluate(x, samples, default_rng(seed)), checks.row_labels(x))

    def sample_functions(self, x: Any, *, samples: int = 10, seed: Seed = 0) -> Array:
        """The outputs of S random networks: (S, N), or (S, N, K) if there are K > 1.

        A fit that holds fewer than S networks repeats them.
        """
        rng = default_rng(seed)
        _, outputs = self._evaluate(x, samples, rng)
        outputs = outputs[np.resize(self._order(len(outputs), rng), samples)]
        return outputs if self.model.layers[-1] > 1 else outputs[..., 0]

    def sample_prior(self, x: Any, *, samples: int = 10, seed: Seed = 0) -> Array:
        """Like `sample_functions`, for networks drawn from the prior of `model`."""
        prior = PriorFit(model=self.model, history=self.history, scales=self.scales)
        return prior.sample_functions(x, samples=samples, seed=seed)

    @property
    def relevance(self) -> Any:
        """A pandas Series: for each input, its sd times the prior sd of the weights that leave it.

        That is how far the input moves a hidden unit. Near 0, the fit ignores it.
        """
        import pandas as pd  # here, because it is slow to import

        first = self.model.prior[0]
        if np.ndim(first.log_variance) == 0:
            raise ValueError(
                "All the inputs share one prior sd. Fit with learn='prior_sd_per_input'."
            )
        sizes = np.sqrt(first.variance[:-1].mean(axis=1)) * self.scales.spread
        return pd.Series(sizes, list(self.scales.columns) or None, name="relevance")

    def save(self, path: str | os.PathLike[str], *, with_data: bool = False) -> None:
        """Write the fit to exactly this path, as an .npz file that `bnn_teach.load` opens.

        with_data: keep the training rows that the fit holds. Without them, `elbo` cannot draw anew.
        """
        save(self if with_data else self._without_rows(), path)

    def _without_rows(self) -> "Fit":
        """The same fit, with what it works out from its training rows in their place."""
        return self

    def _networks(self, count: int, rng: Generator) -> Weights:
        """Random weights, (count, fan_in + 1, fan_out) a layer; or all, if it holds fewer."""
        raise NotImplementedError

    def _centre(self, rng: Generator) -> Weights:
        """One typical network."""
        return [w[0] for w in self._networks(1, rng)]

    def _outputs(self, x: Array, samples: int, rng: Generator) -> Array:
        """Outputs (S, N, K) at rescaled inputs."""
        return forward_in_chunks(self.model, self._networks(samples, rng), x)

    def _marginals(self, x: Array, samples: int, rng: Generator) -> Array:
        """Like `_outputs`, but only each row on its own need have the right distribution."""
        return self._outputs(x, samples, rng)

    def _order(self, count: int, rng: Generator) -> Array:
        """An order for `_outputs` in which each one is a random network."""
        return np.arange(count)

    def _evaluate(self, x: Any, samples: int, rng: Generator) -> tuple[Any, Array]:
        checks.count("samples", samples)
        x = checks.as_inputs(match_columns(x, self.scales.columns), self.model.layers[0])
        outputs = self._outputs(self.scales.inputs(x), samples, rng)
        return in_users_units(self.model.likelihood, outputs, self.scales)

    def _facts(self) -> dict[str, str]:
        """The rows of its table that belong to its method."""
        steps = len(self.history["objective"])
        return {"steps": f"{steps:,}"} if steps else {}

    def _repr_html_(self) -> str:
        return as_html(self)

    def __repr__(self) -> str:
        steps = len(self.history["objective"])
        return f"{type(self).__name__}({self.model}{f', {steps} steps' if steps else ''})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SampleFit(Fit):
    """`weights` holds an (S, fan_in + 1, fan_out) array for each layer."""

    weights: tuple[Array, ...]

    def _pooled(self) -> list[Array]:
        return [w.reshape(-1, *w.shape[-2:]) for w in self.weights]

    def _networks(self, count: int, rng: Generator) -> Weights:
        pooled = self._pooled()
        if count >= len(pooled[0]):
            return pooled
        chosen = rng.permutation(len(pooled[0]))[:count]
        return [w[chosen] for w in pooled]

    def _order(self, count: int, rng: Generator) -> Array:
        return rng.permutation(count)


class DistributionFit(Fit):
    """It draws its networks from `_q`."""

    @property
    def _q(self) -> Distribution:
        return Layerwise(self.model.prior)

    def _networks(self, count: int, rng: Generator) -> Weights:
        return self._q.sample(self._q.noise(count, rng))

    def _outputs(self, x: Array, samples: int, rng: Generator) -> Array:
        return sample_outputs(self.model, self._q, x, samples, rng)


class PriorFit(DistributionFit):
    """`model` holds the tuned prior and noise, and predictions are the prior's."""
