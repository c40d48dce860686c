"""The regression methods of a surrogate. Each maps standardised inputs to a standardised target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from smr_edge.bundles.layers import layers_in, outputs_of
from smr_edge.bundles.network import Network
from smr_edge.core.frame import Floats
from smr_edge.margins.gaussian import Kernel, Posterior

Arrays = Mapping[str, NDArray[Any]]
# From the simplest to the most complex; the trainer prefers the earlier of two that are equally good.
Method = Literal["constant", "linear", "gp", "network", "forest", "extra_trees", "boosting"]
TREES = "trees"  # the name of a tree ensemble's ONNX graph
_LARGEST_SINGLE = 1e30  # fits in single precision


@dataclass(frozen=True)
class Parameters:
    """What a bundle stores of a fitted model: plain arrays and ONNX graphs, by name."""

    arrays: Arrays = field(default_factory=dict)
    networks: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Mapping[str, "Parameters"]) -> "Parameters":
        """Store several models side by side, under names of the form PART.NAME."""
        arrays: dict[str, NDArray[Any]] = {}
        networks: dict[str, bytes] = {}
        for prefix, part in parts.items():
            arrays |= {f"{prefix}.{name}": array for name, array in part.arrays.items()}
            networks |= {f"{prefix}.{name}": graph for name, graph in part.networks.items()}
        return cls(arrays, networks)

    def part(self, prefix: str) -> "Parameters":
        """Take back one of the models that `joined` stored."""

        def select(named: Mapping[str, Any]) -> dict[str, Any]:
            start = f"{prefix}."
            return {name.removeprefix(start): item for name, item in named.items() if name.startswith(start)}

        return Parameters(select(self.arrays), select(self.networks))


class Regressor(Protocol):
    """A fitted model. Both methods take (rows, features) and return one number for each row."""

    def mean(self, x: Floats) -> Floats: ...

    def spread(self, x: Floats) -> Floats:
        """The model's own measure of its error, in any unit. It is 1 if the model has none."""
        return np.ones(len(x))


def single_precision(x: Floats) -> NDArray[np.float32]:
    """Trees are grown and evaluated in single precision."""
    return np.clip(x, -_LARGEST_SINGLE, _LARGEST_SINGLE).astype(np.float32)


class Layers(Regressor):
    """Dense layers with ReLU between them. A single layer is linear regression."""

    def __init__(self, parameters: Parameters) -> None:
        self._layers = layers_in(parameters.arrays)

    def mean(self, x: Floats) -> Floats:
        return outputs_of(self._layers, x)[:, 0]


class Trees(Regressor):
    """A forest or boosted trees, evaluated by onnxruntime."""

    def __init__(self, parameters: Parameters) -> None:
        self._network = Network(parameters.networks[TREES])

    def mean(self, x: Floats) -> Floats:
        return self._network(single_precision(x))[:, 0].astype(np.float64)


class Version1Forest(Regressor):
    """Reads a forest as release 0.2.0 stored it: all trees in one table of nodes.

    It is not converted to ONNX on loading, because that needs the `onnx` package, which a box lacks.
    """

    def __init__(self, parameters: Parameters) -> None:
        arrays = parameters.arrays
        self._roots, self._features, self._cuts = arrays["roots"], arrays["features"], arrays["cuts"]
        self._children, self._depth = arrays["children"].reshape(-1, 2), int(arrays["depth"])

    def mean(self, x: Floats) -> Floats:
        """Walk every tree for every row of `x` at once, and average the leaves."""
        cells, rows = single_precision(x), np.arange(len(x))[:, None]
        nodes = np.tile(self._roots, (len(x), 1))
        for _ in range(self._depth):
            goes_right = cells[rows, self._features[nodes]] > self._cuts[nodes]
            nodes = self._children[nodes, goes_right.astype(np.intp)]
        # A leaf is its own child, and holds its value in place of a cut.
        return self._cuts[nodes].mean(1)


class Process(Regressor):
    """A Gaussian process. Its spread is the standard deviation of a new observation."""

    def __init__(self, parameters: Parameters) -> None:
        arrays = parameters.arrays
        variance, trend_variance, self._noise_variance = arrays["variances"].tolist()
        shape: Any = "squared_exponential" if arrays["squared_exponential"] else "matern"
        kernel = Kernel(arrays["lengths"], variance, trend_variance, shape)
        self.posterior = Posterior(kernel, arrays["points"], arrays["weights"], arrays["errors"])

    @staticmethod
    def arrays(posterior: Posterior, noise_variance: float) -> Arrays:
        """The arrays to store. With a `noise_variance` of zero, intervals are for the true value."""
        kernel = posterior.kernel
        return {
            "variances": np.array([kernel.variance, kernel.trend_variance, noise_variance]),
            "squared_exponential": np.array(kernel.shape == "squared_exponential"),
            "lengths": kernel.lengths,
            "points": posterior.points,
            "weights": posterior.weights,
            "errors": posterior.errors,
        }

    def mean(self, x: Floats) -> Floats:
        return self.posterior.mean(x)

    def spread(self, x: Floats) -> Floats:
        return np.sqrt(self.posterior.variance(x) + self._noise_variance)


REGRESSORS: dict[Method, Callable[[Parameters], Regressor]] = {
    "constant": Layers,
    "linear": Layers,
    "gp": Process,
    "network": Layers,
    "forest": Trees,
    "extra_trees": Trees,
    "boosting": Trees,
}


def leading_method(weights: Mapping[Method, float]) -> Method:
    """The member of a blend with the largest weight."""
    return max(weights, key=lambda method: weights[method])


class Blend(Regressor):
    """A weighted mean of several methods. Its spread is that of the leading one."""

    def __init__(self, parameters: Parameters, weights: Mapping[Method, float]) -> None:
        self._weights = weights
        self._members = {method: REGRESSORS[method](parameters.part(method)) for method in weights}
        self._leader = self._members[leading_method(weights)]

    def mean(self, x: Floats) -> Floats:
        terms = [weight * self._members[method].mean(x) for method, weight in self._weights.items()]
        return np.sum(terms, axis=0)

    def spread(self, x: Floats) -> Floats:
        return self._leader.spread(x)
