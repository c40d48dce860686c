"""Fits one regime's correction from the residuals, and calibrates its bands on other rows."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from smr_edge.core.frame import Flags, Floats
from smr_edge.forecast.model import BAND_TERMS, RECENT_LAG, Correction, Indices, shared_features

COVER = 0.955  # a little over 95 %, because the runs that calibrate a band are few beside those to come
_FEWEST_SAMPLES = 20
_DOUBTED_HORIZONS = 3.0
_DRIFT_SHARE = 0.5  # of the errors' variance
_OWN_RIDGE = 1e-3
_SHARED_RIDGES = (1e-3, 1e-2, 1e-1, 1.0)
_SHARED_WORTH = 0.95  # a channel reads the others only if that cuts its squared error to this share
_HEALTHY_QUANTILE = 0.999
_DEPARTURE_MARGIN = 1.5  # times that quantile
_RANGE_MARGIN = 0.5  # of the range of the healthy residuals, on each side
_RESOLUTION = 1e-6  # of a channel's size; no band is narrower, since the bundle has single precision


class Samples(NamedTuple):
    """Origins of forecasts, with what came of each."""

    run: Indices
    response: Floats  # (samples, channels)
    activity: Floats  # (samples, ACTIVITIES)
    residuals: Floats  # (samples, lags, channels)
    typical_residuals: Floats
    response_change: Floats  # (samples, horizons, channels)
    change_by_traits: Floats
    later_activity: Floats  # (samples, horizons, ACTIVITIES)
    outcome: Floats  # (samples, horizons, channels): the later reading less the present response, or NaN
    regime: Indices
    later_regime: Indices  # (samples, horizons)

    def ending_in(self, regime: int) -> "Samples":
        """The samples with an outcome in a regime. Their other outcomes become NaN."""
        inside = self.later_regime == regime
        chosen = Samples._make(part[inside.any(axis=1)] for part in self)
        return chosen._replace(outcome=np.where(inside[inside.any(axis=1), :, None], chosen.outcome, np.nan))


def _own_fit(samples: Samples) -> tuple[Floats, Floats]:
    """For each horizon and channel, least squares that is drawn toward "the residual stays as it is"."""
    _, horizons, channels = samples.outcome.shape
    weights = np.zeros((horizons, 1 + samples.residuals.shape[1], channels))
    weights[:, 0] = weights[:, 1 + RECENT_LAG] = 1.0
    # Differences between lags, which a constant offset of the instrument does not enter, and the slowest.
    differencing = np.eye(weights.shape[1]) - np.eye(weights.shape[1], k=-1)
    differencing[1, 0] = 0.0
    for horizon, channel in np.ndindex(horizons, channels):
        known = np.isfinite(samples.outcome[:, horizon, channel])
        if known.sum() < _FEWEST_SAMPLES:
            continue
        raw = np.column_stack(
            [samples.response_change[known, horizon, channel], samples.residuals[known, :, channel]]
        )
        remainder = samples.outcome[known, horizon, channel] - raw @ weights[horizon, :, channel]
        inputs = raw @ differencing
        gram = inputs.T @ inputs
        penalty = _OWN_RIDGE * np.diag(gram) + 3 * np.mean(remainder**2) + 1e-30
        # As if each row had an offset of its own, since an instrument may drift after its history is taken.
        penalty[-1] += _DRIFT_SHARE * np.sum(remainder**2)
        weights[horizon, :, channel] += differencing @ np.linalg.solve(
            gram + np.diag(penalty), inputs.T @ remainder
        )
    return weights[:, 0], weights[:, 1:]


def _errors(correction: Correction, samples: Samples) -> Floats:
    places = np.arange(samples.outcome.shape[1])
    return samples.outcome - correction.addition(samples.response_change, samples.residuals, places)


def _shared_fit(correction: Correction, samples: Samples, tuning: Samples, doubt: Floats) -> Floats:
    """Ridge regression of what is left on all residuals, for the channels that clearly gain by it."""
    limit = correction.shared_limit
    inputs, tuning_inputs = (
        shared_features(part.residuals).clip(-limit, limit) for part in (samples, tuning)
    )
    spread = np.sqrt(np.mean(inputs**2, axis=0)) + 1e-3 * limit
    inputs, tuning_inputs = inputs / spread, tuning_inputs / spread
    left, tuning_left = np.nan_to_num(_errors(correction, samples)), _errors(correction, tuning)
    gram, moments = inputs.T @ inputs / len(inputs), inputs.T @ left.reshape(len(inputs), -1) / len(inputs)
    best = np.zeros((len(gram), *left.shape[1:]))
    least = _SHARED_WORTH / doubt[:, None] * np.nansum(tuning_left**2, axis=0)
    for ridge in _SHARED_RIDGES:
        fit = np.linalg.solve(gram + ridge * np.eye(len(gram)), moments)
        squared = np.nansum((tuning_left - (tuning_inputs @ fit).reshape(tuning_left.shape)) ** 2, axis=0)
        best = np.where(squared < least, fit.reshape(best.shape), best)
        least = np.minimum(least, squared)
    return best.reshape(len(gram), -1) / spread[:, None]


def _bound(terms: Floats, sizes: Floats, calibrates: Flags, quantile: float, floor: float) -> Floats:
    """Weights on `terms` whose sum bounds a `quantile` of the calibrating `sizes`. The first term is 1."""
    weights = np.zeros(terms.shape[1])
    if len(sizes) and sizes.max() > floor:
        # Large errors scatter more, so each round weighs a row by the size that the last one expects.
        expected = np.full(len(sizes), sizes.mean())
        for _ in range(3):
            scaled = terms / expected[:, None]
            weights = nnls(scaled, sizes / expected)[0]
            weights[0] = max(weights[0], 0.02 * sizes.mean())
            expected = terms @ weights
        ratios = sizes / expected
        weights *= np.quantile(
            ratios[calibrates] if calibrates.sum() >= _FEWEST_SAMPLES else ratios, quantile
        )
    weights[0] = max(weights[0], floor)
    return weights


def _band_fit(correction: Correction, samples: Samples, calibrates: Flags, floor: Floats) -> Floats:
    """The shape of each band comes from all samples, and its size from those that the fits did not see."""
    sizes, band = np.abs(_errors(correction, samples)), np.zeros_like(correction.band)
    for horizon, channel in np.ndindex(*sizes.shape[1:]):
        known = np.isfinite(sizes[:, horizon, channel])
        changes = [
            abs(part[:, horizon, channel]) for part in (samples.response_change, samples.change_by_traits)
        ]
        terms = np.column_stack(
            [np.ones(len(known)), *changes, samples.activity, samples.later_activity[:, horizon]]
        )
        band[:, horizon, channel] = _bound(
            terms[known], sizes[known, horizon, channel], calibrates[known], COVER, float(floor[channel])
        )
        if horizon and known.sum() < _FEWEST_SAMPLES:
            band[:, horizon, channel] = np.maximum(band[:, horizon, channel], band[:, horizon - 1, channel])
    return band


def _departure_fit(residuals: Floats, activity: Floats, floor: Floats) -> Floats:
    sizes = np.abs(residuals[:, RECENT_LAG] - residuals[:, -1])
    terms, every = np.column_stack([np.ones(len(sizes)), activity]), np.ones(len(sizes), bool)
    bounds = [
        _bound(terms, sizes[:, index], every, _HEALTHY_QUANTILE, least)
        for index, least in enumerate(floor.tolist())
    ]
    return _DEPARTURE_MARGIN * np.array(bounds).T


def fit_correction(regime: int, samples: Samples, tuning: Samples, horizons_tuned: Floats) -> Correction:
    """`samples` are from the runs that the response was fitted to, and `tuning` from others.

    `horizons_tuned` is how often each horizon fits into the tuning rows. The fewer, the wider the bands.
    """
    doubt = 1 + _DOUBTED_HORIZONS / horizons_tuned
    samples, tuning = samples.ending_in(regime), tuning.ending_in(regime)
    # As many fitted samples as tuning ones give the bands their shape.
    thinned = Samples._make(part[:: len(samples.run) // max(len(tuning.run), 1000) + 1] for part in samples)
    both = Samples._make(np.concatenate(parts) for parts in zip(thinned, tuning, strict=True))
    _, horizons, channels = samples.outcome.shape
    floor = _RESOLUTION * np.abs(both.response).max(axis=0) + 1e-12

    here = both.regime == regime if (both.regime == regime).any() else np.ones(len(both.run), bool)
    recent, runs = both.typical_residuals[here, RECENT_LAG], both.run[here]
    low, high = np.quantile(recent, [1 - _HEALTHY_QUANTILE, _HEALTHY_QUANTILE], axis=0)
    margin = _RANGE_MARGIN * (high - low) + 100 * floor
    gain, own = _own_fit(samples)
    limit = np.quantile(np.abs(shared_features(samples.residuals)), _HEALTHY_QUANTILE, axis=0) + 1e-12
    correction = Correction(
        gain=gain,
        own=own,
        shared=np.zeros((len(limit), horizons * channels)),
        shared_limit=limit,
        band=np.zeros((BAND_TERMS, horizons, channels)),
        departure=_departure_fit(both.typical_residuals[here], both.activity[here], 100 * floor),
        residual_low=low - margin,
        residual_high=high + margin,
        offset_deviation=np.std([recent[runs == run].mean(axis=0) for run in np.unique(runs)], axis=0),
    )
    correction.shared = _shared_fit(correction, samples, tuning, doubt)
    correction.band = _band_fit(correction, both, np.arange(len(both.run)) >= len(thinned.run), floor)
    correction.band *= doubt[:, None]
    correction.departure *= doubt[-1]
    return correction
