"""Divides the healthy rows into regions of operation, and fits a Gaussian to each."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from smr_edge.core.frame import Flags, Floats
from smr_edge.diagnosis.estimation.model import diagonal_blocks, operating_points, region_distances
from smr_edge.diagnosis.estimation.smoothing import FEATURES
from smr_training.estimates.rows import Rows

Arrays = dict[str, NDArray[Any]]

_FEATURE_WEIGHTS = (1.0, 0.5, 0.25)  # in the choice of regions: the level, and the two measures of movement
_OVERLAP = 1.5  # a region also learns from rows that are this much further from it than from the nearest
_CLUSTERED_ROWS, _CHUNK_ROWS = 12_000, 256
_FEWEST_REGION_ROWS = 20
_LEAST_VARIANCE = 1e-6  # of a standardised feature, for a channel without noise
# Each variance is widened by a share of itself, the more so with few rows. It is also widened by a share of
# the usual error of its estimate, the more so with few runs, since each run has its own calibration errors.
_RIDGE, _FLOOR, _FLOOR_PER_CHANNEL_AND_RUN = 5e-4, 0.02, 0.03


class Regions:
    """The regions are found once. Their Gaussians can then be fitted to any part of the rows."""

    def __init__(self, rows: Rows, count: int, seed: int) -> None:
        features, self._pieces = rows.features[rows.settled], rows.pieces[rows.settled]
        self._settled = rows.settled
        self._centres, spreads = features.mean(axis=0), features.std(axis=0)
        self._scales = np.maximum(spreads, 1e-6 * spreads.max(axis=1, keepdims=True))
        standardised = (features - self._centres) / self._scales
        self._rows = standardised.reshape(len(features), -1)
        step = len(standardised) // _CLUSTERED_ROWS + 1
        self._point_weights = _shared(standardised[::step]) * _FEATURE_WEIGHTS
        points = operating_points(standardised, self._point_weights)
        anchors = _anchors(points[::step], count, seed)
        chunks = np.array_split(points, len(points) // _CHUNK_ROWS + 1)
        distances = np.vstack([region_distances(chunk, anchors) for chunk in chunks])
        is_kept = np.bincount(distances.argmin(axis=1), minlength=len(anchors)) >= _FEWEST_REGION_ROWS
        self._anchors, distances = anchors[is_kept], distances[:, is_kept]
        is_near = distances <= _OVERLAP * distances.min(axis=1, keepdims=True)
        self._members = [np.flatnonzero(column) for column in is_near.T]
        self._usual_variances = np.full(self._rows.shape[1], _LEAST_VARIANCE)
        self._usual_variances = self._variances_of_errors()

    def fit(self, fitted: Flags | None = None) -> Arrays:
        """The arrays of a `Mixture`, from the flagged rows or from all.

        A region with too few of those rows knows nothing, and takes the spread of all the rows.
        """
        means, factors, weights = [], [], []
        for members in self._members:
            own = members if fitted is None else members[fitted[self._settled][members]]
            is_known = len(own) >= _FEWEST_REGION_ROWS / 2
            rows = self._rows[own] if is_known else self._rows[:: len(self._rows) // 1000 + 1]
            covariance = np.cov(rows, rowvar=False)
            size, runs = len(covariance), max(len(np.unique(self._pieces[own])), 1)
            ridge = _RIDGE * size / len(rows) * np.diag(covariance)
            floor = (_FLOOR + _FLOOR_PER_CHANNEL_AND_RUN * size / FEATURES / runs) * self._usual_variances
            means.append(rows.mean(axis=0))
            factors.append(np.linalg.cholesky(np.linalg.inv(covariance + np.diag(ridge + floor))))
            weights.append(len(rows))
        return {
            "centres": self._centres,
            "scales": self._scales,
            "anchors": self._anchors,
            "point_weights": self._point_weights,
            "means": np.array(means),
            "factors": np.array(factors, np.float32),
            "weights": np.array(weights) / sum(weights),
        }

    def _variances_of_errors(self) -> Floats:
        """The usual variance of each feature about its estimate from the other channels."""
        arrays = self.fit()
        factors = arrays["factors"].astype(np.float64)
        blocks = np.linalg.inv(diagonal_blocks(factors @ factors.swapaxes(1, 2)))
        variances = np.einsum("kcii->kci", blocks).reshape(len(blocks), -1)
        usual = np.quantile(variances, 0.6, axis=0, weights=arrays["weights"], method="inverted_cdf")
        return np.maximum(usual, _LEAST_VARIANCE)


def _shared(standardised: Floats) -> Floats:
    """The share of each feature's variance that the other channels explain. So noise divides no rows."""
    covariance = np.cov(standardised.reshape(len(standardised), -1), rowvar=False)
    precision = np.linalg.inv(covariance + _LEAST_VARIANCE * np.eye(len(covariance)))
    unexplained = np.einsum("cii->ci", np.linalg.inv(diagonal_blocks(np.array([precision], np.float64))[0]))
    return np.asarray(np.clip(1 - unexplained, 0.0, 1.0))


def _anchors(points: Floats, count: int, seed: int) -> Floats:
    """The centre of each region, by K-means."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct points than regions
        kmeans = KMeans(count, n_init=2, max_iter=30, random_state=seed).fit(points.reshape(len(points), -1))
    return np.asarray(kmeans.cluster_centers_).reshape(count, *points.shape[1:])
