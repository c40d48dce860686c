"""Fits the box's `RegionalPredictor`: finds the regions, and a linear model for each."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist
from scipy.stats import median_abs_deviation

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.predictors import Arrays
from smr_edge.diagnosis.detection.regions import OUTSIDE, STRAY_ROWS, apart, locate
from smr_training.anomaly.linear import LAGS, UNEXPLAINED, windows_of_every_row
from smr_training.anomaly.residuals import LEAST_VARIANCE, moving_average, spread_of_average, whitening

Flags = NDArray[np.bool_]

RADIUS = 0.2  # of a region, in standard deviations of each channel of the operating point
RADIUS_IN_NOISE = 4.0  # but no less than this many deviations of that channel's noise
RADIUS_GROWTH = 1.3  # the factor from one attempt to the next
COVERED_SHARE = 0.9  # the radius grows until the regions hold this share of the rows
MOST_REGIONS = 40
FEWEST_REGION_ROWS = 60  # a point that was held for fewer rows has not been seen
MOST_CENTRES, MOST_COUNTED = 1000, 10_000  # rows that the search for regions looks at
BOX_MARGIN = 0.15  # a box reaches past its rows by this share of their range, on each side
LEAST_MARGIN = 0.005  # in standard deviations, for a set point without noise
POOLED_ROWS = 100.0  # the covariance of all regions counts for this many rows in that of each
RIDGE, PAST_RIDGE = 1e-3, 0.03  # as shares of each variance
FOLDS = 4
SETTLE_ROWS = (0, 15, 30, 60, 120, 240)  # the waits after a move to choose from
MOST_SETTLING_SHARE = 0.2  # of the training rows
UNSETTLED_SIZE = 3.0  # the plant is still settling while a residual is this many times its usual size
SPREAD_WINDOW_ROWS = 20.0  # residuals are scaled by the spread of their average over this many rows


class Boxes(NamedTuple):
    """The corners of each region, as (regions, channels of the operating point)."""

    lows: Floats
    highs: Floats


def find_regions(points: Floats, fewest_rows: int) -> Boxes:
    """Cover the standardised operating points, given in order of time, with boxes of enough rows each."""
    noise = median_abs_deviation(np.diff(points, axis=0), scale="normal") / np.sqrt(2)
    scaled = points / np.maximum(RADIUS, RADIUS_IN_NOISE * noise)
    random = np.random.default_rng(0)  # every n-th row could fall in step with a daily cycle
    counted = random.permutation(scaled)[:MOST_COUNTED]
    distances = cdist(counted[:MOST_CENTRES], counted, "chebyshev")
    radius = 1.0
    while True:
        groups = _densest_groups(distances <= radius, fewest_rows * len(counted) / len(points))
        if sum(group.sum() for group in groups.values()) >= COVERED_SHARE * len(counted):
            break
        radius *= RADIUS_GROWTH

    corners = []
    free = np.ones(len(points), bool)
    for centre in groups:
        members = free & (abs(scaled - counted[centre]).max(axis=1) <= radius)
        free &= ~members
        low, high = points[members].min(axis=0), points[members].max(axis=0)
        margin = BOX_MARGIN * (high - low) + LEAST_MARGIN
        corners.append((low - margin, high + margin))
    boxes = Boxes(*np.swapaxes(corners, 0, 1))
    # Boxes overlap, so a small one may lose most of its rows to its neighbours.
    rows = np.bincount(_locate_all(boxes, points) + 1, minlength=len(corners) + 1)[1:]
    kept = rows >= min(fewest_rows / 2, rows.max())
    return Boxes(boxes.lows[kept], boxes.highs[kept])


def _densest_groups(near: Flags, fewest: float) -> dict[int, Flags]:
    """Group rows greedily: each centre in turn is the one with the most ungrouped rows near it.

    `near` has the shape (centres, rows). Returns the rows of each chosen centre.
    """
    groups: dict[int, Flags] = {}
    free, counts = np.ones(near.shape[1], bool), near.sum(axis=1)
    while len(groups) < MOST_REGIONS and counts.max() >= min(fewest, near.shape[1]):
        centre = int(counts.argmax())
        groups[centre] = members = near[centre] & free
        counts -= near[:, members].sum(axis=1)
        free &= ~members
    return groups


def _locate_all(boxes: Boxes, points: Floats) -> NDArray[np.intp]:
    chunks = np.array_split(points, len(points) // MOST_COUNTED + 1)
    return np.concatenate([locate(*boxes, chunk) for chunk in chunks])


class RegionalRows:
    """Standardised, complete stretches, from any part of which a regional model can be fitted."""

    def __init__(self, stretches: Sequence[Floats], point_columns: Sequence[int]) -> None:
        self._channels = stretches[0].shape[1]
        self._point_columns = np.array(point_columns)
        self._judged = np.setdiff1d(np.arange(self._channels), point_columns)
        self._windows, self._has_past = windows_of_every_row(stretches)
        lengths = [len(stretch) for stretch in stretches]
        self._rows_into_stretch = np.concatenate([np.arange(length) for length in lengths])

    def fit(self, fitted: Flags) -> dict[str, NDArray[Any]]:
        """The arrays of a `RegionalPredictor`, from the rows that are flagged in `fitted`."""
        points = self._windows[:, self._point_columns]
        boxes = find_regions(points[fitted], max(FEWEST_REGION_ROWS, 3 * self._channels))
        since_move = self._rows_since_move(boxes, self._regions(boxes)[0])
        # A fit that took in the rows after a move would learn their transients as normal, and see no lag.
        waits = [rows for rows in SETTLE_ROWS if np.mean(since_move[fitted] < rows) <= MOST_SETTLING_SHARE]
        arrays = self._fit_regions(boxes, fitted, since_move >= waits[-1])
        residuals, inside = self.residuals(arrays, fitted)
        wait = _settle_rows(residuals[inside], since_move[fitted][inside], waits)
        if wait < waits[-1]:
            arrays = self._fit_regions(boxes, fitted, since_move >= wait)
        return arrays | {"settle_rows": np.array(wait)}

    def _fit_regions(self, boxes: Boxes, fitted: Flags, settled: Flags) -> dict[str, NDArray[Any]]:
        """Fit each region on its settled rows, or on all its rows if too few of them are settled."""
        regions, has_past = self._regions(boxes)
        members = [fitted & (regions == region) for region in range(len(boxes.lows))]
        members = [
            rows & settled if (rows & settled).sum() >= FEWEST_REGION_ROWS else rows for rows in members
        ]
        samples = [self._without_unknown_past(self._windows[rows], has_past[rows]) for rows in members]
        covariances = [np.cov(sample.T, bias=True) for sample in samples]
        pooled = np.average(covariances, axis=0, weights=[len(sample) for sample in samples])
        models = [self._fit_region(sample, pooled) for sample in samples]
        arrays = {name: np.array([model[name] for model in models]) for name in models[0]}
        return arrays | {
            "point_columns": self._point_columns,
            "settle_rows": np.array(0),
            "region_lows": boxes.lows,
            "region_highs": boxes.highs,
            "region_rows": np.array([len(sample) for sample in samples]),
            "owners": np.tile(self._judged, 3),
            "witnesses": self._witnesses(pooled),
        }

    def residuals(self, arrays: Arrays, rows: Flags) -> tuple[Floats, Flags]:
        """What the box's `RegionalPredictor` gives on the flagged rows, and which of them are inside."""
        boxes = Boxes(arrays["region_lows"], arrays["region_highs"])
        regions, has_past = self._regions(boxes)
        regions[self._rows_since_move(boxes, regions) < arrays["settle_rows"]] = OUTSIDE
        windows, regions = self._windows[rows], regions[rows]
        residuals = np.zeros((len(windows), len(arrays["owners"])))
        for region, (weights, offsets) in enumerate(zip(arrays["weights"], arrays["offsets"], strict=True)):
            residuals[regions == region] = windows[regions == region] @ weights.T - offsets
        residuals[~has_past[rows], 2 * len(self._judged) :] = 0.0
        return residuals, regions != OUTSIDE

    def _regions(self, boxes: Boxes) -> tuple[NDArray[np.intp], Flags]:
        """The region of each row, and whether its last rows were in the same one."""
        regions = _locate_all(boxes, self._windows[:, self._point_columns])
        has_past = self._has_past.copy()
        for lag in range(1, LAGS + 1):
            has_past &= regions == np.roll(regions, lag)
        return regions, has_past

    def _rows_since_move(self, boxes: Boxes, regions: NDArray[np.intp]) -> Floats:
        """How long ago the point last jumped or was away from every region. Infinite if it has not."""
        inside, before = regions != OUTSIDE, np.roll(regions, 1)
        jumped = inside & (before != OUTSIDE) & apart(*boxes)[before, regions] & (self._rows_into_stretch > 0)
        away = self._rows_into_stretch >= STRAY_ROWS
        for lag in range(STRAY_ROWS + 1):
            away &= ~np.roll(inside, lag)
        row = np.arange(len(regions))
        since = row - np.maximum.accumulate(np.where(jumped | away, row, -np.inf))
        return np.where(since <= self._rows_into_stretch, since, np.inf)

    def _without_unknown_past(self, windows: Floats, has_past: Flags) -> Floats:
        """A row without a past in this region still shows the levels, so it stands in for its own past."""
        windows[~has_past] = np.tile(windows[~has_past, : self._channels], LAGS + 1)
        return windows

    def _fit_region(self, windows: Floats, pooled: Floats) -> dict[str, Floats]:
        """One region's relations, scaled by how far they miss on blocks that they were not fitted on."""
        missed = []
        for block in np.array_split(np.arange(len(windows)), FOLDS):
            weights, mean, _ = self._solve(np.delete(windows, block, axis=0), pooled)
            missed.append((windows[block] - mean) @ weights.T)
        errors = np.vstack(missed)
        spread = spread_of_average(errors, moving_average(errors, SPREAD_WINDOW_ROWS), SPREAD_WINDOW_ROWS)
        weights, mean, precision = self._solve(windows, pooled)
        weights /= spread[:, None]
        return {
            "weights": weights,
            "offsets": weights @ mean,
            "means": mean[: self._channels],
            "precision": precision,
            "gains": weights.reshape(len(weights), LAGS + 1, -1).sum(axis=1),  # of a steady error
        }

    def _solve(self, windows: Floats, pooled: Floats) -> tuple[Floats, Floats, Floats]:
        """The weights of the three kinds of residual, the mean window, and the precision of one row."""
        count, judged = self._channels, self._judged
        own_share = len(windows) / (len(windows) + POOLED_ROWS)
        covariance = own_share * np.cov(windows.T, bias=True) + (1 - own_share) * pooled
        present = _with_ridge(covariance[:count, :count], RIDGE)
        precision = np.linalg.inv(present).astype(float)
        past = np.linalg.solve(
            _with_ridge(covariance[count:, count:], PAST_RIDGE), covariance[count:, :count]
        )
        itself = np.eye(count)[judged]
        given_others = (precision / np.diag(precision)[:, None])[judged]
        no_past = np.zeros((len(judged), LAGS * count))
        weights = np.block([[itself, no_past], [given_others, no_past], [itself, -past.T[judged]]])
        return weights, windows.mean(axis=0), precision

    def _witnesses(self, pooled: Floats) -> NDArray[np.intp]:
        """For each channel, its residual given the others if they can contradict it, and else -1."""
        present = _with_ridge(pooled[: self._channels, : self._channels], RIDGE)
        unexplained = 1 / (np.diag(np.linalg.inv(present)) * np.diag(present))
        given_others = len(self._judged) + np.arange(len(self._judged))
        witnesses = np.full(self._channels, -1)
        witnesses[self._judged] = np.where(unexplained[self._judged] < UNEXPLAINED, given_others, -1)
        return witnesses


def _settle_rows(residuals: Floats, since_move: Floats, waits: Sequence[int]) -> int:
    """The shortest of `waits` after which every residual is of its usual size. It is 0 without a lag."""
    usual = np.sqrt((residuals[since_move >= waits[-1]] ** 2).mean(axis=0) + LEAST_VARIANCE)
    for shorter, longer in reversed(list(pairwise(waits))):
        between = residuals[(since_move >= shorter) & (since_move < longer)]
        if len(between) and (np.sqrt((between**2).mean(axis=0)) > UNSETTLED_SIZE * usual).any():
            return longer
    return 0


def _with_ridge(covariance: Floats, share: float) -> Floats:
    return covariance + np.diag(share * np.diag(covariance) + LEAST_VARIANCE)


def residual_statistics(held_out: Floats) -> dict[str, Floats]:
    """The deviations and the whitening that all regions share, from residuals of rows left out of a fit."""
    covariance = held_out.T @ held_out / len(held_out)
    count = len(covariance) // 3
    blocks = [slice(start, start + count) for start in (count, 2 * count)]
    whitenings = [whitening(_with_ridge(covariance[block, block], RIDGE)) for block in blocks]
    return {
        "deviations": np.sqrt(np.diag(covariance) + LEAST_VARIANCE),
        "whitening": block_diag(np.zeros((0, count)), *whitenings),
    }
