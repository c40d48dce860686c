"""Fitting the feed-forward network with scikit-learn, and exporting it."""

import copy
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from rich.console import Console
from rich.progress import track
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from smr_edge.bundles.layers import DenseLayers
from smr_edge.bundles.network import Network
from smr_edge.core.errors import OperationError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.recognition.features import Rows, Singles
from smr_training.classifier.recipe import Recipe

_FIRST_RATE, _FIRST_RATE_TUNING, _LAST_RATE = 4e-3, 5e-4, 5e-5
_LEAST_VARIANCE = 0.03  # whitening must not blow up directions that hold only noise
_EXPORT_TOLERANCE = 2e-3


def inverse_root(covariance: Floats) -> Floats:
    """The inverse square root of a covariance matrix, which whitens data that has it."""
    variances, axes = np.linalg.eigh(covariance)
    return (axes / np.sqrt(variances)) @ axes.T


def fit_network(
    draw: Callable[[], tuple[Singles, Rows]], recipe: Recipe, start: bytes | None = None
) -> bytes:
    """Train on a fresh draw in each epoch, from scratch or from the network `start`. Returns ONNX."""
    features, labels = draw()
    centre, spread = features.mean(axis=0), features.std(axis=0) + 0.03
    covariance = np.cov((features - centre) / spread, rowvar=False) + _LEAST_VARIANCE * np.eye(len(centre))
    whitening = (inverse_root(covariance) / spread[:, None]).astype(np.float32)
    # A shared generator, since a plain seed would shuffle every epoch alike.
    state = np.random.RandomState(recipe.seed)
    network = MLPClassifier(
        recipe.hidden,
        alpha=recipe.weight_decay,
        batch_size=256,
        max_iter=1,
        warm_start=True,
        random_state=state,
    )
    console = Console(stderr=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if start is not None:
            _load_weights(network, start, centre, whitening, features, labels)
        for epoch in track(
            range(recipe.epochs), "Training", console=console, disable=not console.is_terminal
        ):
            if epoch:
                features, labels = draw()
            rate = (_FIRST_RATE if start is None else _FIRST_RATE_TUNING) * (1 - epoch / recipe.epochs)
            network.set_params(learning_rate_init=rate + _LAST_RATE).fit(
                (features - centre) @ whitening, labels
            )

    # The whitening goes into the first layer, so that the box feeds the network plain features.
    folded = copy.deepcopy(network)
    folded.coefs_[0] = whitening @ network.coefs_[0]
    folded.intercepts_[0] = network.intercepts_[0] - centre @ folded.coefs_[0]
    sample = features[:: 1 + len(features) // 2000]
    return export_network(folded, sample, network.predict_proba((sample - centre) @ whitening))


def export_network(network: Any, sample: Singles, expected: Floats) -> bytes:
    """The network as ONNX, once the box's runtime has given the `expected` outputs for `sample`."""
    if isinstance(network, MLPClassifier):
        graph = to_onnx(network, sample[:1], "classifier", options={"zipmap": False})
    else:
        outputs = [("scores", FloatTensorType([None, expected.shape[1]]))]
        graph = to_onnx(network, sample[:1], "classifier", final_types=outputs)
        # skl2onnx ends a regressor by reshaping to one column, however many outputs it has.
        reshape = next(node for node in graph.graph.node if node.op_type == "Reshape")
        shape = next(item for item in graph.graph.initializer if item.name == reshape.input[1])
        shape.CopyFrom(onnx.numpy_helper.from_array(np.array([-1, expected.shape[1]], np.int64), shape.name))
    model: bytes = graph.SerializeToString()
    error = np.abs(Network(model)(sample) - expected).max()
    if not error < _EXPORT_TOLERANCE:
        raise OperationError(f"the ONNX export differs from the trained network by {error:.2g}")
    return model


def _exported_weights(model: bytes) -> tuple[list[Singles], list[Singles]]:
    """Each layer's weights, and each layer's biases, from a network that `export_network` made."""
    tensors = {
        item.name: onnx.numpy_helper.to_array(item) for item in onnx.load_from_string(model).graph.initializer
    }
    weights = [array.copy() for name, array in tensors.items() if name.startswith("coefficient")]
    biases = [array.ravel().copy() for name, array in tensors.items() if name.startswith("intercepts")]
    return weights, biases


def layers_of(model: bytes) -> DenseLayers:
    """The layers of a network that `fit_network` made, with one output for each class."""
    weights, biases = _exported_weights(model)
    if len(biases[-1]) == 1:  # of two classes, the second against the first
        weights[-1], biases[-1] = np.pad(weights[-1], ((0, 0), (1, 0))), np.pad(biases[-1], (1, 0))
    return tuple(zip(weights, biases, strict=True))


def _load_weights(
    network: MLPClassifier, model: bytes, centre: Singles, whitening: Singles, features: Singles, labels: Rows
) -> None:
    """Give `network` the weights of an exported one. Outputs for new classes start with weights of zero."""
    weights, biases = _exported_weights(model)
    biases[0] += centre @ weights[0]
    weights[0] = np.linalg.solve(whitening, weights[0])
    one_of_each = np.resize(np.unique(labels, return_index=True)[1], 256)
    network.set_params(hidden_layer_sizes=[len(bias) for bias in biases[:-1]])
    network.fit(features[one_of_each], labels[one_of_each])
    if added := network.n_outputs_ - len(biases[-1]):
        # scikit-learn gives two classes a single output: the second class against the first.
        padding = (1, added - 1) if len(biases[-1]) == 1 else (0, added)
        weights[-1], biases[-1] = np.pad(weights[-1], ((0, 0), padding)), np.pad(biases[-1], padding)
    network.coefs_, network.intercepts_ = weights, biases
