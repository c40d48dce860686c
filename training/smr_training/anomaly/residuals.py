"""What the trainers of empirical models share."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.predictors import LinearPredictor

LEAST_VARIANCE = 1e-6


class Fitted(NamedTuple):
    arrays: dict[str, NDArray[Any]]
    shift_tested: NDArray[np.bool_]  # for each residual
    residuals: Floats  # a network's of every row; the linear model's of the fitted rows, cross-validated


def mean_product(one: Floats, other: Floats) -> Floats:
    """Of each column, without a temporary of their size."""
    return np.einsum("i...,i...->...", one, other) / len(one)


def persistence(series: Floats) -> Floats:
    """The lag-one autocorrelation of each column, from 0 to just under 1."""
    centred = series - series.mean(axis=0)
    power = np.maximum(mean_product(centred, centred), 1e-300)
    return np.clip(mean_product(centred[1:], centred[:-1]) / power, 0.0, 0.999)


def whitening(covariance: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(covariance + LEAST_VARIANCE * np.eye(len(covariance))))


def replay(arrays: dict[str, NDArray[Any]], standard: Sequence[Floats]) -> Floats:
    """The linear model's residuals of every row, from the box's own code."""
    predictors = ((LinearPredictor(arrays, ()), stretch) for stretch in standard)
    rows = (predictor.residuals(row, 1.0) for predictor, stretch in predictors for row in stretch)
    first = next(rows)
    return np.fromiter(chain([first], rows), (float, len(first)), sum(map(len, standard)))
