"""Dense layers with ReLU between them, stored as plain arrays and run in numpy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Each layer's weights, of shape (inputs, outputs), and its biases.
DenseLayers = tuple[tuple[NDArray[Any], NDArray[Any]], ...]


def layers_in(arrays: Mapping[str, NDArray[Any]]) -> DenseLayers:
    """The layers among a bundle's arrays, which may be none."""
    count = sum(name.startswith("weights_") for name in arrays)
    return tuple((arrays[f"weights_{index}"], arrays[f"biases_{index}"]) for index in range(count))


def as_arrays(layers: DenseLayers) -> dict[str, NDArray[Any]]:
    """The layers under the names that `layers_in` reads."""
    arrays: dict[str, NDArray[Any]] = {}
    for index, (weights, biases) in enumerate(layers):
        arrays |= {f"weights_{index}": weights, f"biases_{index}": biases}
    return arrays


def outputs_of(layers: DenseLayers, rows: NDArray[Any]) -> NDArray[Any]:
    """The last layer's outputs for each row."""
    for index, (weights, biases) in enumerate(layers):
        if index:
            np.maximum(rows, 0, out=rows)
        rows = rows.dot(weights)
        rows += biases
    return rows


def probabilities_of(layers: DenseLayers, rows: NDArray[Any]) -> NDArray[Any]:
    """The softmax of the outputs for each row."""
    outputs = outputs_of(layers, rows)
    outputs -= np.logaddexp.reduce(outputs, axis=1, keepdims=True)
    return np.exp(outputs, out=outputs)
