"""The model as a fit runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..arrays import Array, DType, Noise, Weights
from ..gaussian import Layerwise, MeanField
from ..network import BNN


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WorkingModel(BNN):
    """A `network`, under a prior and a likelihood whose numbers autograd may be tracing.

    The prior is a field here, and nothing is checked, so `dataclasses.replace` can change it at
    every step.
    """

    network: BNN
    prior: Layerwise = Layerwise()

    @classmethod
    def of(cls, model: BNN, dtype: DType = float) -> "WorkingModel":
        return cls(
            model.layers,
            network=model,
            prior=Layerwise(layer.astype(dtype) for layer in model.prior),
            likelihood=model.likelihood,
            prior_family=model.prior_family,
        )

    def __post_init__(self) -> None:
        """The network has been checked already."""

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return self.network.shapes

    def propagate(self, x: Array, layer: Callable[[int, Array], Array]) -> Array:
        return self.network.propagate(x, layer)

    def forward(self, weights: Weights, x: Array) -> Array:
        return self.network.forward(weights, x)

    def forward_lrt(self, q: Sequence[MeanField], x: Array, noise: Noise) -> Array:
        return self.network.forward_lrt(q, x, noise)
