"""The Gaussian process that trainers fit and the box evaluates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from smr_edge.core.frame import Floats

Shape = Literal["matern", "squared_exponential"]


def squared_distances(a: Floats, b: Floats) -> Floats:
    """The squared Euclidean distance from each row of `a` to each row of `b`."""
    squares = a @ (-2 * b.T)
    squares += np.square(a).sum(1)[:, None]
    squares += np.square(b).sum(1)
    return np.maximum(squares, 0, out=squares)


def correlation(squares: Floats, shape: Shape) -> Floats:
    """The correlation at squared distances, measured in length scales. The Matérn is of order 5/2."""
    if shape == "squared_exponential":
        return np.exp(-0.5 * squares)
    distances = np.sqrt(5 * squares)
    return (1 + distances + 5 / 3 * squares) * np.exp(-distances)


@dataclass(frozen=True)
class Kernel:
    """A linear trend with a stationary departure from it. Both widen the variance beyond the data."""

    lengths: Floats
    variance: float
    trend_variance: float
    shape: Shape = "matern"

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.variance * self.correlation(a, b) + self.trend_variance * (1 + a @ b.T)

    def correlation(self, a: Floats, b: Floats) -> Floats:
        """The correlation of the stationary part, between each row of `a` and each row of `b`."""
        return correlation(squared_distances(a / self.lengths, b / self.lengths), self.shape)

    def diagonal(self, a: Floats) -> Floats:
        """The prior variance at each row."""
        return self.variance + self.trend_variance * (1 + np.square(a).sum(1))


@dataclass(frozen=True)
class Posterior:
    """The process given its data. The mean at x is `kernel(x, points) @ weights`."""

    kernel: Kernel
    points: Floats
    weights: Floats
    errors: Floats  # of the data: one variance a point, or a covariance matrix

    def mean(self, x: Floats) -> Floats:
        stationary = self.kernel.variance * (self.kernel.correlation(x, self.points) @ self.weights)
        trend = self.kernel.trend_variance * (self.weights.sum() + x @ (self.weights @ self.points))
        return stationary + trend

    def variance(self, x: Floats) -> Floats:
        """The variance of the true value at each row, without the noise of an observation."""
        return np.maximum(self.kernel.diagonal(x) - np.square(self._explained(x)).sum(1), 0)

    def covariance(self, x: Floats) -> Floats:
        """The covariance matrix of the true values at the rows."""
        explained = self._explained(x)
        return self.kernel(x, x) - explained @ explained.T

    def _explained(self, x: Floats) -> Floats:
        return self.kernel(x, self.points) @ self._whitening.T

    @cached_property
    def _whitening(self) -> Floats:
        """The inverse of the Cholesky factor of the data's covariance."""
        errors = np.diag(self.errors) if self.errors.ndim == 1 else self.errors
        return np.linalg.inv(np.linalg.cholesky(self.kernel(self.points, self.points) + errors))
