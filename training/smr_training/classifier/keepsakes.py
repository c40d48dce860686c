"""The compact set of training examples that a bundle carries, so that retraining forgets nothing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.diagnosis.features import FeatureMap, Rows
from smr_training.classifier.hardening import Examples

# Rounded in compressed units: a level to 0.2 %, a rate to 6 %. Whole numbers compress well.
_STEPS = np.array([1 / 16, 1 / 16, 1 / 512, 1 / 16])[:, None]
_LEVEL = 2
FOR_TRAINING, FOR_CHECKING = 900, 300


def evenly(labels: Rows, count: int, rng: np.random.Generator) -> Rows:
    """About `count` labelled rows, as many of one class as of another."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
    return np.concatenate([rng.permutation(rows)[: max(count // len(members), 10)] for rows in members])


def packed(name: str, examples: Examples, features: FeatureMap) -> dict[str, NDArray[Any]]:
    deviations = features.deviations(examples.means) * ~examples.missing[:, None]
    offsets = deviations - deviations[:, [_LEVEL]]
    offsets[:, _LEVEL] = deviations[:, _LEVEL]
    codes = np.rint(np.arcsinh(offsets) / _STEPS).clip(-32767, 32767).astype(np.int16)
    return {
        f"{name}_codes": np.ascontiguousarray(codes.transpose(1, 2, 0)),
        f"{name}_missing": examples.missing,
        f"{name}_labels": examples.labels.astype(np.int16),
    }


def unpacked(name: str, arrays: Mapping[str, NDArray[Any]], features: FeatureMap, source: str) -> Examples:
    if f"{name}_codes" not in arrays:
        raise InputError(f"{source}: carries no earlier examples; only the default recipe can be retrained")
    offsets = np.sinh(arrays[f"{name}_codes"].transpose(2, 0, 1) * _STEPS)
    deviations = offsets + offsets[:, [_LEVEL]]
    deviations[:, _LEVEL] = offsets[:, _LEVEL]
    means = deviations * features.scale + features.reference
    return Examples(means, arrays[f"{name}_missing"], arrays[f"{name}_labels"].astype(np.intp))
