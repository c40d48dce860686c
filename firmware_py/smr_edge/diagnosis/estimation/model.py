"""What healthy readings look like together, and how far given readings are from that.

The model is a mixture of Gaussians over the features of all channels: one for each region of operation, in
which the plant is nearly linear. A Gaussian gives the estimate of any channel from any set of the others in
closed form, so a lost sensor needs no model of its own. The region is chosen by the operating point, and
not by how well it fits: a fault would otherwise find a loose region to hide in.

Nothing here has state.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.estimation.smoothing import FEATURES

_ACTIVITY_QUANTILE = 0.6  # of the channels, so that a few failing sensors do not make the plant look busy
_ONE_CHANNEL_SHARE = 0.15  # in a plain ramp, the quickest channel moves several times as fast as most
_EACH_FEATURE = np.ones(FEATURES)  # a product with this is a sum, and quicker


class Comparison(NamedTuple):
    """Readings beside their estimates. Shapes are given for one row."""

    region: Any  # an index, or an array of them for many rows
    distance: Floats  # squared, of the operating point from the region's centre
    errors: Floats  # (channels, 3): each feature less its estimate, in the channel's unit
    spreads: Floats  # (channels,): the standard deviation of a healthy channel about its estimate
    # (3 * channels + 1,): the errors in standard deviations, made independent, and then the misfit.
    # That is the root mean square error without the worst channel. Above 1, it shrinks the others.
    statistics: Floats
    explained: Floats  # (channels,): how much of the squared error each channel's failure would account for
    activity: Floats  # how fast the plant is moving, beside its usual movement


class _Reduced(NamedTuple):
    """One region without some channels."""

    # Three square matrices side by side, for the offsets from the region's mean. The first gives the errors,
    # the second makes each channel's errors independent deviations, and the third is the precision.
    maps: Floats
    used: NDArray[np.intp]
    spreads: Floats


def diagonal_blocks(matrices: Floats) -> Floats:
    """Each channel's own 3 by 3 block of each matrix."""
    regions, channels = len(matrices), matrices.shape[1] // FEATURES
    return np.einsum("kcicj->kcij", matrices.reshape(regions, channels, FEATURES, channels, FEATURES))


def operating_points(standardised: Floats, weights: Floats) -> Floats:
    """Where the plant is and how it moves, for the choice of a region. Fast movement is compressed."""
    points = np.arcsinh(2 * standardised)
    points[..., 0] = standardised[..., 0]
    return points * weights


def region_distances(points: Floats, anchors: Floats) -> Floats:
    """The squared distance of each row from each region, without the channel that is furthest off.

    So one wrong sensor cannot move the plant to another region. A channel that is NaN counts for nothing.
    """
    by_channel = np.fmax(np.square(points[..., None, :, :] - anchors) @ _EACH_FEATURE, 0.0)
    return np.asarray(np.add.reduce(by_channel, axis=-1) - np.maximum.reduce(by_channel, axis=-1))


def _activity(movements: Floats, errors: Floats) -> Floats:
    """How fast the plant moves: as most channels do, or as any one does whose estimate moves with it.

    The second shows a heat-up, a start or a stop, which move few channels. A failing sensor moves alone.
    """
    sizes = abs(movements)
    confirmed = np.maximum.reduce(np.minimum(sizes, abs(movements - errors)), axis=-1)
    sizes.sort()
    usual = sizes[..., int(_ACTIVITY_QUANTILE * (sizes.shape[-1] - 1))]
    return np.asarray(np.maximum(usual, _ONE_CHANNEL_SHARE * confirmed))


class Mixture:
    """The regions of a bundle. `factors` are the Cholesky factors of their precision matrices."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._centres, self._scales = arrays["centres"], arrays["scales"]  # (channels, 3)
        self._anchors, self._point_weights = arrays["anchors"], arrays["point_weights"]
        self._means = arrays["means"]  # (regions, features), standardised
        factors = arrays["factors"].astype(np.float64)
        self.precisions = factors @ factors.swapaxes(1, 2)
        self._reduced = lru_cache(maxsize=64)(self._reduce)

    def compare(self, features: Floats, unused: tuple[int, ...] = ()) -> Comparison:
        """Estimate each channel from all the others but `unused`. `features` is (channels, 3).

        An unused channel is estimated too, but is not judged. Its features may be NaN.
        """
        standardised = (features - self._centres) / self._scales
        points = operating_points(standardised, self._point_weights)
        if unused:
            points[unused, :] = np.nan
            standardised[np.isnan(standardised)] = 0.0
        distances = region_distances(points, self._anchors)
        region = int(distances.argmin())
        return self._compare_in(region, distances[region], standardised, unused)

    def compare_rows(self, features: Floats) -> Comparison:
        """The same for many rows at once, with every channel. Each result has the rows first."""
        standardised = (features - self._centres) / self._scales
        points = operating_points(standardised, self._point_weights)
        distances = region_distances(points, self._anchors)
        regions, parts = distances.argmin(axis=1), []
        for region in np.unique(regions).tolist():
            own = np.flatnonzero(regions == region)
            part = self._compare_in(region, distances[own, region], standardised[own], ())
            parts.append(part._replace(region=regions[own], spreads=np.tile(part.spreads, (len(own), 1))))
        order = np.argsort(np.argsort(regions, kind="stable"))
        return Comparison._make(np.concatenate(each)[order] for each in zip(*parts, strict=True))

    def _compare_in(
        self, region: int, distance: Floats, standardised: Floats, unused: tuple[int, ...]
    ) -> Comparison:
        """Works on one row or on many. It runs in the box's step, so it makes few calls."""
        reduced, size = self._reduced(region, unused), self._means.shape[1]
        offsets = standardised.reshape(*standardised.shape[:-2], size) - self._means[region]
        mapped = offsets @ reduced.maps
        errors, deviations = mapped[..., :size].reshape(standardised.shape), mapped[..., size : 2 * size]
        explained = np.square(deviations).reshape(standardised.shape) @ _EACH_FEATURE
        rest = np.vecdot(mapped[..., 2 * size :], offsets) - np.maximum.reduce(explained, axis=-1)
        misfit = np.sqrt(abs(rest) / (FEATURES * max(len(reduced.used) - 1, 1)))[..., None]
        shrink = np.maximum(misfit, 1.0)
        statistics = np.concatenate([abs(deviations) / shrink, misfit], axis=-1)
        activity = _activity(standardised[..., reduced.used, 1], errors[..., reduced.used, 1])
        errors = errors * self._scales
        return Comparison(
            region, distance, errors, reduced.spreads, statistics, explained / shrink**2, activity
        )

    def estimated_features(self, features: Floats, comparison: Comparison) -> Floats:
        """The estimates behind a comparison, also for the channels whose features are NaN."""
        return np.where(np.isnan(features), self._centres, features) - comparison.errors

    def spreads(self, unused: tuple[int, ...]) -> Floats:
        """How far a healthy channel lies from its estimate, in each region, without `unused`."""
        return np.array([self._reduce(region, unused).spreads for region in range(len(self._means))])

    def _reduce(self, region: int, unused: tuple[int, ...]) -> _Reduced:
        """Marginalise the unused channels, which is a Schur complement of the precision matrix."""
        channels = len(self._centres)
        is_used = ~np.isin(np.arange(channels), unused)
        left_out = ~is_used.repeat(FEATURES)
        full = self.precisions[region]
        left_out_covariance = np.linalg.inv(full[np.ix_(left_out, left_out)])
        left_out_errors = left_out_covariance @ full[left_out]
        precision = (full - full[:, left_out] @ left_out_errors) * np.outer(~left_out, ~left_out)

        # The covariance of each channel's errors, and the errors themselves as a linear map.
        blocks = np.empty((channels, FEATURES, FEATURES))
        blocks[is_used] = np.linalg.inv(diagonal_blocks(precision[None])[0, is_used])
        blocks[~is_used] = diagonal_blocks(np.array([left_out_covariance], np.float64))[0]
        errors = (blocks @ precision.reshape(channels, FEATURES, -1)).reshape(precision.shape)
        errors[left_out] = left_out_errors
        whitening = np.linalg.inv(np.linalg.cholesky(blocks)) * is_used[:, None, None]
        spreads = np.sqrt(np.einsum("ci,cij,cj->c", self._scales, blocks, self._scales))
        deviations = (whitening @ errors.reshape(channels, FEATURES, -1)).reshape(errors.shape)
        maps = np.hstack([errors.T, deviations.T, precision])
        return _Reduced(maps, np.flatnonzero(is_used), spreads)
