"""What healthy readings look like together, and how far given readings are from that.

The model is a mixture of Gaussians over the features of all channels: one for each region of operation, in
which the plant is nearly linear. A Gaussian gives the estimate of any channel from any set of the others in
closed form, so a lost sensor needs no model of its own. Nothing here has state. Arrays have their rows first.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Flags, Floats
from smr_edge.diagnosis.estimation.smoothing import FEATURES

# A region is chosen by a Student-t likelihood, and one wrong channel counts for little in that choice.
_DEGREES_OF_FREEDOM, _WORST_CHANNEL_DEGREES = 300.0, 8.0
_ACTIVITY_QUANTILE = 0.6  # of the channels, so that a few failing sensors do not make the plant look busy


class Comparison(NamedTuple):
    """Readings beside their estimates. Shapes are given for one row."""

    region: NDArray[np.intp]
    errors: Floats  # (channels, 3): each feature less its estimate, in the channel's unit
    spreads: Floats  # (channels,): the standard deviation of a healthy channel about its estimate
    # (3 * channels + 1,): the errors in standard deviations, made independent, and then the misfit.
    # That is the root mean square error without the worst channel. Above 1, it shrinks the others.
    statistics: Floats
    explained: Floats  # (channels,): how much of the squared error each channel's failure would account for
    activity: Floats  # how fast the plant is moving, beside its usual movement


class _Reduced(NamedTuple):
    """The regions without some channels. Every array has the regions first."""

    columns: NDArray[np.intp]  # the features of the unused channels
    covariances: Floats  # of those features, given the rest
    couplings: Floats  # the precision's columns for them
    blocks: Floats  # (channels, 3, 3): the covariance of a channel's features, given the other used channels
    whitening: Floats  # (channels, 3, 3): turns its pull into independent deviations
    spreads: Floats
    costs: Floats  # the part of -2 log likelihood that does not depend on the readings
    used: Flags


def diagonal_blocks(matrices: Floats) -> Floats:
    """Each channel's own 3 by 3 block of each matrix."""
    regions, channels = len(matrices), matrices.shape[1] // FEATURES
    return np.einsum("kcicj->kcij", matrices.reshape(regions, channels, FEATURES, channels, FEATURES))


class Mixture:
    """The regions of a bundle. `factors` are the Cholesky factors of their precision matrices."""

    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._centres, self._scales = arrays["centres"], arrays["scales"]  # (channels, 3)
        self._means = arrays["means"]  # (regions, features), standardised
        factors = arrays["factors"].astype(np.float64)
        self.precisions = factors @ factors.swapaxes(1, 2)
        log_determinants = -2 * np.log(np.einsum("kii->ki", factors)).sum(axis=1)
        self._costs = log_determinants - 2 * np.log(arrays["weights"])
        self._reduced = lru_cache(maxsize=16)(self._reduce)

    def compare(self, features: Floats, unused: tuple[int, ...] = ()) -> Comparison:
        """Estimate each channel from all the others but `unused`. `features` is (rows, channels, 3).

        An unused channel is estimated too, but is not judged. Its features may be NaN.
        """
        reduced = self._reduced(unused)
        rows, channels = features.shape[:2]
        standardised = (features - self._centres) / self._scales
        flat = standardised.reshape(rows, -1)
        offsets = flat - self._means[:, None]  # (regions, rows, features)
        if unused:
            offsets[:, :, reduced.columns] = 0.0
            offsets[:, :, reduced.columns] = -(offsets @ reduced.couplings) @ reduced.covariances
        pulls = offsets @ self.precisions  # half the gradient of the squared distance; zero where unused
        by_channel = pulls.reshape(len(pulls), rows, channels, FEATURES)
        deviations = (by_channel.swapaxes(1, 2) @ reduced.whitening).swapaxes(1, 2)
        explained = np.einsum("krci,krci->krc", deviations, deviations)
        worst = explained.max(axis=2)
        rest = np.maximum(np.einsum("krf,krf->kr", pulls, offsets) - worst, 0.0)
        rest_count = FEATURES * max(channels - len(unused) - 1, 1)
        region = self._likeliest(rest, rest_count, worst, reduced.costs)

        chosen = region, np.arange(rows)
        errors = (reduced.blocks[region] @ by_channel[chosen][..., None]).reshape(rows, -1)
        if unused:
            estimates = (self._means[region] + offsets[chosen])[:, reduced.columns]
            errors[:, reduced.columns] = np.nan_to_num(flat[:, reduced.columns]) - estimates
        misfit = np.sqrt(rest[chosen] / rest_count)[:, None]
        shrink = np.maximum(misfit, 1.0)
        movements = np.sort(abs(standardised[:, reduced.used, 1]), axis=1)
        return Comparison(
            region,
            errors.reshape(features.shape) * self._scales,
            reduced.spreads[region],
            np.hstack([abs(deviations[chosen]).reshape(rows, -1) / shrink, misfit]),
            explained[chosen] / shrink**2,
            movements[:, int(_ACTIVITY_QUANTILE * (movements.shape[1] - 1))],
        )

    def estimated_features(self, features: Floats, comparison: Comparison) -> Floats:
        """The estimates behind a comparison, also for the channels whose features are NaN."""
        return np.where(np.isnan(features), self._centres, features) - comparison.errors

    @staticmethod
    def _likeliest(rest: Floats, rest_count: int, worst: Floats, costs: Floats) -> NDArray[np.intp]:
        of_rest = (rest_count + _DEGREES_OF_FREEDOM) * np.log1p(rest / _DEGREES_OF_FREEDOM)
        shrunk = worst / np.maximum(rest / rest_count, 1.0)
        of_worst = _WORST_CHANNEL_DEGREES * np.log1p(shrunk / _WORST_CHANNEL_DEGREES)
        return (of_rest + of_worst + costs[:, None]).argmin(axis=0)

    def _reduce(self, unused: tuple[int, ...]) -> _Reduced:
        """Marginalise the unused channels, which is a Schur complement of each precision matrix."""
        used = np.ones(len(self._centres), bool)
        used[list(unused)] = False
        columns = np.flatnonzero(~used.repeat(FEATURES))
        couplings = self.precisions[:, :, columns]
        covariances = np.asarray(np.linalg.inv(couplings[:, columns]), np.float64)
        per_channel = couplings.reshape(len(couplings), len(used), FEATURES, len(columns))
        removed = per_channel @ covariances[:, None] @ per_channel.swapaxes(2, 3)
        precision_blocks = diagonal_blocks(self.precisions) - removed
        blocks = np.empty_like(precision_blocks)
        blocks[:, used] = np.linalg.inv(precision_blocks[:, used])
        blocks[:, ~used] = diagonal_blocks(covariances)
        whitening = np.linalg.cholesky(blocks) * used[:, None, None]
        spreads = np.sqrt(np.einsum("ci,kcij,cj->kc", self._scales, blocks, self._scales))
        costs = self._costs - np.linalg.slogdet(covariances)[1]
        return _Reduced(columns, covariances, couplings, blocks, whitening, spreads, costs, used)
