"""The Bayesian neural network: its prior, and its weight-sampled and LRT passes."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

import autograd.numpy as np
from numpy.random import Generator, default_rng

from . import _checks as checks, _parts as parts, layers
from .arrays import Array, DType, Noise, Seed, Weights
from .gaussian import Distribution, Layerwise, MeanField
from .likelihoods import LIKELIHOODS, Categorical, Gaussian, Likelihood
from .priors import GAUSSIAN, PRIOR_FAMILIES, NonGaussian

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": np.tanh,
    "relu": lambda z: z * (z > 0),
    "sigmoid": lambda z: 0.5 + 0.5 * np.tanh(0.5 * z),
    "softplus": lambda z: np.logaddexp(0, z),
}
CHUNK = 2_000_000  # numbers that a temporary array may hold while predicting


@dataclass(frozen=True, eq=False, repr=False)
class BNN:
    """A fully connected network, with an independent prior on each weight.

    layers: widths from input to output. (1, 16, 1) has one hidden layer; (D, 1) is linear.
    activation: "tanh", "relu", "sigmoid", "softplus", or a function written with autograd.numpy.
    likelihood: Gaussian(noise_sd), StudentT(scale, df), Heteroscedastic(), Poisson(),
        Bernoulli(), Categorical(), or a `Likelihood` of your own.
    prior_sd: each weight and bias has variance prior_sd**2 / fan_in. One number, or an entry
        for each layer; an entry is a number or a (fan_in + 1, fan_out) array. Leave it out, and a
        fit chooses it from the data; until then it is 1.
    prior_mean: the weights' means, in the same forms.
    prior_family: "gaussian", "laplace", "student_t" (4 degrees of freedom), or your own.
    standardized: whether the prior and the noise refer to standardised data. A fit sets it.
    scales: those of a fit that chose to standardise. Later fits and gradients rescale by them.
    """

    layers: tuple[int, ...]
    _: KW_ONLY
    activation: Any = "tanh"
    likelihood: Any = Gaussian()
    prior_sd: Any = parts.UNSTATED
    prior_mean: Any = 0.0
    prior_family: Any = "gaussian"
    standardized: bool = False
    scales: Any = None

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """The shape of each layer's weight matrix, (fan_in + 1, fan_out)."""
        return [(fan_in + 1, fan_out) for fan_in, fan_out in pairwise(self.layers)]

    @property
    def size(self) -> int:
        """The number of weights, biases included."""
        return sum(rows * columns for rows, columns in self.shapes)

    @property
    def prior(self) -> Layerwise:
        """Each layer's prior, with its means and variances: a MeanField, if it is Gaussian."""
        means, sds = (
            value if isinstance(value, tuple) else [value] * len(self.shapes)
            for value in (self.prior_mean, self.prior_sd)
        )
        moments = [
            (np.zeros(shape) + mean, 2 * np.log(sd) - np.log(shape[0] - 1))
            for shape, mean, sd in zip(self.shapes, means, sds, strict=True)
        ]
        family = family_of(self)
        return Layerwise(
            MeanField(*m) if family is GAUSSIAN else NonGaussian(*m, family) for m in moments
        )

    def log_prior(self, weights: Weights) -> Array:
        """log p(w): one number, or (S,) for a stack of S networks."""
        return Layerwise(self.prior).log_prob(weights)

    def propagate(self, x: Array, layer: Callable[[int, Array], Array]) -> Array:
        """Alternate `layer(index, inputs)` with the activation; the last layer has none."""
        activation = self.activation if callable(self.activation) else ACTIVATIONS[self.activation]
        preactivations = layer(0, x)
        for index in range(1, len(self.layers) - 1):
            preactivations = layer(index, activation(preactivations))
        return preactivations

    def forward(self, weights: Weights, x: Array) -> Array:
        """Outputs (N, K) for one matrix a layer, or (S, N, K) for stacks of S matrices."""
        return self.propagate(x, lambda index, h: layers.dense_layer(h, weights[index]))

    def forward_lrt(self, q: Sequence[MeanField], x: Array, noise: Noise) -> Array:
        """Outputs (S, N, K) by local reparameterisation, from noise (S, N, fan_out) a layer."""
        if not isinstance(q, Sequence) or isinstance(q[0], NonGaussian):
            raise ValueError("LRT holds only for independent Gaussian weights: pass MeanFields.")
        return self.propagate(x, lambda index, h: layers.lrt_layer(h, q[index], noise[index]))

    def sample_functions(self, x: Any, *, samples: int = 10, seed: Seed = 0) -> Array:
        """Outputs of networks drawn from the prior: (S, N), or (S, N, K) if there are K > 1."""
        x = checks.as_inputs(x, self.layers[0])
        checks.count("samples", samples)
        if self.standardized:
            raise ValueError(
                "This model comes from a fit to standardised data. For draws in your own units, "
                "use fit.sample_prior(x); for standardised ones, "
                "dataclasses.replace(model, standardized=False)."
            )
        outputs = sample_outputs(self, Layerwise(self.prior), x, samples, default_rng(seed))
        return outputs if self.layers[-1] > 1 else outputs[..., 0]

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", parts.checked_widths(self.layers))
        parts.check_choices(self, ACTIVATIONS, PRIOR_FAMILIES)
        parts.check_likelihood(self.likelihood, self.layers[-1], Likelihood, Categorical)
        for name in ("prior_sd", "prior_mean"):
            object.__setattr__(self, name, parts.by_layer(name, getattr(self, name), self.shapes))

    def __repr__(self) -> str:
        stated = not isinstance(self.prior_sd, parts.Unstated)
        prior = f", prior_sd={parts.brief(self.prior_sd)}" if stated else ""
        if self.prior_mean:
            prior += f", prior_mean={parts.brief(self.prior_mean)}"
        if self.prior_family != "gaussian":
            prior += f", prior_family={parts.brief(self.prior_family)}"
        return (
            f"BNN(layers={self.layers}, activation={parts.brief(self.activation)}, "
            f"likelihood={self.likelihood}{prior})"
        )


def family_of(model: BNN) -> Any:
    """The model's prior family, as an object."""
    family = model.prior_family
    return PRIOR_FAMILIES[family] if isinstance(family, str) else family


def prior_sds(model: BNN, log_variances: Sequence[Array]) -> list[Array]:
    """The `prior_sd` of each layer at which `model.prior` has these log variances."""
    pairs = zip(log_variances, model.layers, strict=False)
    return [np.exp(0.5 * log_variance) * fan_in**0.5 for log_variance, fan_in in pairs]


def own_parts(model: BNN) -> list[str]:
    """The names of the parts that the user wrote. A subclass of a built-in part counts."""
    built_in = {
        "model": type(model) is BNN,
        "likelihood": type(model.likelihood) in LIKELIHOODS,
        "activation": isinstance(model.activation, str),
        "prior_family": isinstance(model.prior_family, str),
    }
    return [name for name in built_in if not built_in[name]]


def forward_in_chunks(model: BNN, weights: Weights, x: Array) -> Array:
    """`model.forward` for stacks of S matrices, a few rows of x at a time."""
    rows = max(1, CHUNK // (len(weights[0]) * max(model.layers)))
    chunks = [model.forward(weights, x[start : start + rows]) for start in range(0, len(x), rows)]
    return np.concatenate(chunks, axis=1)


def lrt_noise(model: BNN, rows: int, samples: int, rng: Generator, dtype: DType = float) -> Noise:
    """The noise that `forward_lrt` needs: a number for each sample, row and unit."""
    return [rng.standard_normal((samples, rows, width), dtype) for width in model.layers[1:]]


def chunk_sizes(model: BNN, samples: int) -> list[int]:
    """Split S networks into groups that fit in memory."""
    chunk = max(1, CHUNK // model.size)
    return [min(chunk, samples - start) for start in range(0, samples, chunk)]


def sample_outputs(model: BNN, q: Distribution, x: Array, samples: int, rng: Generator) -> Array:
    """Outputs (S, N, K) of S networks drawn from q. Every row of x meets the same networks."""
    q = q.at(q.parameters(x.dtype))
    networks = (q.sample(q.noise(size, rng, x.dtype)) for size in chunk_sizes(model, samples))
    return np.concatenate([forward_in_chunks(model, weights, x) for weights in networks])
