"""The kinds of surrogate as plain arrays. Each maps standardised inputs to a standardised target."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Floats
from smr_edge.margins.gaussian import Kernel, Posterior

Arrays = Mapping[str, NDArray[Any]]
Method = Literal["constant", "linear", "gp", "network", "forest"]


class Regressor(Protocol):
    def mean(self, x: Floats) -> Floats: ...

    def spread(self, x: Floats) -> Floats:
        """Proportional to the error that is to be expected at each row."""


class Layers:
    """Dense layers with ReLU between them. A single layer is linear regression."""

    def __init__(self, arrays: Arrays) -> None:
        count = sum(name.startswith("weights_") for name in arrays)
        self._layers = [(arrays[f"weights_{index}"], arrays[f"biases_{index}"]) for index in range(count)]

    def mean(self, x: Floats) -> Floats:
        for weights, biases in self._layers[:-1]:
            x = np.maximum(x @ weights + biases, 0)
        weights, biases = self._layers[-1]
        return (x @ weights + biases)[:, 0]

    def spread(self, x: Floats) -> Floats:
        return np.ones(len(x))


class Forest:
    """All trees in one table of nodes. A leaf is its own child, and holds its value in `cuts`."""

    def __init__(self, arrays: Arrays) -> None:
        self._roots, self._features, self._cuts = arrays["roots"], arrays["features"], arrays["cuts"]
        self._children, self._depth = arrays["children"], int(arrays["depth"])

    def mean(self, x: Floats) -> Floats:
        # The trees were grown on single precision.
        cells = np.clip(x, -1e30, 1e30).astype(np.float32).ravel()
        starts = np.arange(len(x))[:, None] * x.shape[1]
        nodes = np.tile(self._roots, (len(x), 1))
        for _ in range(self._depth):
            nodes = self._children[2 * nodes + (cells[starts + self._features[nodes]] > self._cuts[nodes])]
        return self._cuts[nodes].mean(1)

    def spread(self, x: Floats) -> Floats:
        return np.ones(len(x))


class Process:
    def __init__(self, arrays: Arrays) -> None:
        variance, trend_variance, self._noise_variance = arrays["variances"].tolist()
        shape: Any = "squared_exponential" if arrays["squared_exponential"] else "matern"
        kernel = Kernel(arrays["lengths"], variance, trend_variance, shape)
        self.posterior = Posterior(kernel, arrays["points"], arrays["weights"], arrays["errors"])

    @staticmethod
    def arrays(posterior: Posterior, noise_variance: float) -> Arrays:
        """`noise_variance` is that of a new observation; zero gives intervals for the true value."""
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


REGRESSORS: dict[Method, Callable[[Arrays], Regressor]] = {
    "constant": Layers,
    "linear": Layers,
    "gp": Process,
    "network": Layers,
    "forest": Forest,
}
