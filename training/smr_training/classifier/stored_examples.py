"""The examples that a bundle stores, so that retraining can learn them again and be checked on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.diagnosis.recognition.features import FeatureMap, Rows
from smr_training.classifier.augmentation import Examples

# Rounded in compressed units: a level to 0.2 %, a rate to 6 %. Whole numbers compress well.
_STEPS = np.array([1 / 16, 1 / 16, 1 / 512, 1 / 16])[:, None]
_LEVEL = 2  # which of the four means is stored whole; the others are stored as differences from it

# The two sets: their names in a bundle's arrays, and their sizes.
TRAINING_SET, VALIDATION_SET = "taught", "unseen"
TRAINING_ROWS, VALIDATION_ROWS = 900, 300


def draw_evenly(labels: Rows, count: int, rng: np.random.Generator) -> Rows:
    """About `count` labelled rows, as many of one class as of another."""
    members = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
    return np.concatenate([rng.permutation(rows)[: max(count // len(members), 10)] for rows in members])


def pack(name: str, examples: Examples, features: FeatureMap) -> dict[str, NDArray[Any]]:
    """The examples as arrays of 16-bit codes, with keys that start with `name`."""
    deviations = features.deviations(examples.means) * ~examples.missing[:, None]
    offsets = deviations - deviations[:, [_LEVEL]]
    offsets[:, _LEVEL] = deviations[:, _LEVEL]
    codes = np.rint(np.arcsinh(offsets) / _STEPS).clip(-32767, 32767).astype(np.int16)
    return {
        f"{name}_codes": np.ascontiguousarray(codes.transpose(1, 2, 0)),
        f"{name}_missing": examples.missing,
        f"{name}_labels": examples.labels.astype(np.int16),
    }


def unpack(name: str, arrays: Mapping[str, NDArray[Any]], features: FeatureMap, source: str) -> Examples:
    """The examples that `pack` stored under `name`, to within its rounding."""
    if f"{name}_codes" not in arrays:
        raise InputError(f"{source}: carries no earlier examples; only the default recipe can be retrained")
    offsets = np.sinh(arrays[f"{name}_codes"].transpose(2, 0, 1) * _STEPS)
    deviations = offsets + offsets[:, [_LEVEL]]
    deviations[:, _LEVEL] = offsets[:, _LEVEL]
    means = deviations * features.scale + features.reference
    return Examples(means, arrays[f"{name}_missing"], arrays[f"{name}_labels"].astype(np.intp))
