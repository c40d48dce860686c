"""What the trainers of empirical models share."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.signal import lfilter

from smr_edge.core.frame import Floats

LEAST_VARIANCE = 1e-6


class ResidualModel(NamedTuple):
    """A fitted model before its thresholds are set: its arrays, and its residuals on healthy rows."""

    arrays: dict[str, NDArray[Any]]
    shift_tested: NDArray[np.bool_]  # for each residual
    residuals: Floats  # a network's of every row; the linear model's of the fitted rows, cross-validated


def mean_product(one: Floats, other: Floats) -> Floats:
    """The mean of `one * other` for each column, computed without an array of their size."""
    return np.einsum("i...,i...->...", one, other) / len(one)


def persistence(series: Floats) -> Floats:
    """The lag-one autocorrelation of each column, from 0 to just under 1."""
    centred = series - series.mean(axis=0)
    power = np.maximum(mean_product(centred, centred), 1e-300)
    return np.clip(mean_product(centred[1:], centred[:-1]) / power, 0.0, 0.999)


def whitening(covariance: Floats) -> Floats:
    return np.linalg.inv(np.linalg.cholesky(covariance + LEAST_VARIANCE * np.eye(len(covariance))))


def moving_average(series: Floats, window_rows: float) -> Floats:
    """The box's exponential average of each column, starting from zero."""
    return lfilter([1 / window_rows], [1, 1 / window_rows - 1], series, axis=0)


def spread_of_average(residuals: Floats, averages: Floats, window_rows: float) -> Floats:
    """The root mean square of `averages`, but no less than if the residuals were independent."""
    independent = np.maximum(mean_product(residuals, residuals), LEAST_VARIANCE) / (2 * window_rows - 1)
    return np.sqrt(np.maximum(mean_product(averages, averages), independent))
