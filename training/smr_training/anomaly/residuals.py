"""What the trainers of empirical models share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.empirical import Method, predictor_for

LEAST_VARIANCE = 1e-6


class Fitted(NamedTuple):
    arrays: dict[str, NDArray[Any]]
    shift_tested: NDArray[np.bool_]  # for each residual
    residuals: Floats  # a network's of every row; the linear model's of the fitted rows, cross-validated


def persistence(series: Floats) -> Floats:
    """The lag-one autocorrelation of each column, from 0 to just under 1."""
    centred = series - series.mean(axis=0)
    power = np.maximum((centred**2).mean(axis=0), 1e-300)
    return np.clip((centred[1:] * centred[:-1]).mean(axis=0) / power, 0.0, 0.999)


def whitening(covariance: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(covariance + LEAST_VARIANCE * np.eye(len(covariance))))


def replay(method: Method, arrays: dict[str, NDArray[Any]], standard: Sequence[Floats]) -> Floats:
    """The residuals of every row, from the box's own code."""
    residuals = []
    for stretch in standard:
        predictor = predictor_for(method, arrays)
        residuals += [predictor.residuals(row, 1.0) for row in stretch]
    return np.array(residuals)
