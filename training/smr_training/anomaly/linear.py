"""The default model: one Gaussian over the channels and their last two rows.

A channel that drifts slowly, and that the others do not explain, will go further than the training rows show.
Its level gets extra variance, so that neither it nor anything predicted from it alarms when it does.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.linalg import block_diag

from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.predictors import Arrays
from smr_training.anomaly.residuals import LEAST_VARIANCE, ResidualModel, persistence, whitening

LAGS = 2  # how many earlier rows a prediction uses
FOLDS = 5
# Added to the diagonal of a covariance before it is inverted. A SHORT_ setting is for a short table.
RIDGE = 1e-4
PAST_RIDGE, SHORT_PAST_RIDGE = 0.01, 0.03
# An analyser changes in less than the first share of the rows. Unlike a coarse sensor, it then nearly always
# takes a new value: its distinct values are more than the second share of its changes.
ANALYSER_CHANGE_SHARE, ANALYSER_DISTINCT_SHARE = 0.55, 0.5
# The other channels, or the past, explain a channel if they leave less than this share of its variance.
UNEXPLAINED, SHORT_UNEXPLAINED = 0.5, 0.3
DRIFT_GAIN = 0.06  # scales the extra variance of a slowly drifting channel
STEADY = 0.3  # of the variance of a channel's change: the most drift variance that leaves it a shift test
FROZEN_REPEATS = 4  # a channel that ever repeats its reading this many times running gets no frozen test
FROZEN_LIMIT = 0.7  # of the share of recent readings that repeat: 12 in a row reach it


def _windows(stretch: Floats) -> Floats:
    return np.hstack([stretch[LAGS - lag : len(stretch) - lag] for lag in range(LAGS + 1)])


def windows_of_every_row(stretches: Sequence[Floats]) -> tuple[Floats, NDArray[np.bool_]]:
    """Each row followed by its last `LAGS` rows, and flags for the rows that have such a past."""
    padded = (np.pad(stretch, ((LAGS, 0), (0, 0))) for stretch in stretches)
    has_past = np.concatenate([np.arange(len(stretch)) >= LAGS for stretch in stretches])
    return np.vstack([_windows(stretch) for stretch in padded]), has_past


def linear_residuals(arrays: Arrays, stretches: Sequence[Floats]) -> Floats:
    """What the box's `LinearPredictor` gives along complete stretches, for all rows at once."""
    windows, has_past = windows_of_every_row(stretches)
    residuals = windows @ arrays["weights"].T - arrays["offsets"]
    uses_past = arrays["weights"][:, stretches[0].shape[1] :].any(axis=1)
    residuals[np.ix_(~has_past, uses_past)] = 0.0
    return residuals


def _renewed(rows: Floats) -> NDArray[np.bool_]:
    """Which channels take a new value in most rows. A constant one does not, nor a slow analyser."""
    changes = np.count_nonzero(np.diff(rows, axis=0), axis=0)
    levels = np.array([len(np.unique(column)) for column in rows.T])
    held = (changes < ANALYSER_CHANGE_SHARE * len(rows)) & (levels > ANALYSER_DISTINCT_SHARE * changes)
    return (changes > 0) & (~held | held.all())


def _drift_variance(rows: Floats) -> Floats:
    """Each channel's extra variance, which grows with the memory of what the others leave unexplained."""
    precision = np.linalg.inv(np.atleast_2d(np.cov(rows.T)) + RIDGE * np.eye(rows.shape[1]))
    unexplained = rows @ precision / np.diag(precision)
    memory = persistence(unexplained)
    return DRIFT_GAIN * unexplained.var(axis=0) * (memory / (1 - memory)) ** 2


def _solve(windows: Floats, drift: Floats, past_ridge: float) -> tuple[Floats, Floats, Floats]:
    """Weights and offsets of the residuals given the others and given the past, and the precision."""
    count = len(drift)
    covariance = np.cov(windows.T) + np.kron(np.ones((LAGS + 1, LAGS + 1)), np.diag(drift))
    precision = np.linalg.inv(covariance[:count, :count] + RIDGE * np.eye(count))
    past = np.linalg.solve(
        covariance[count:, count:] + past_ridge * np.eye(LAGS * count), covariance[count:, :count]
    )
    weights = np.block([[precision / np.diag(precision)[:, None], 0 * past.T], [np.eye(count), -past.T]])
    return weights, weights @ windows.mean(axis=0), precision.astype(float)


def fit_linear(stretches: Sequence[Floats], short: bool) -> ResidualModel:
    """Fit the linear model to standardised stretches.

    Its residuals are each channel's level, then for each renewed channel its error given the other channels,
    and then its error given the past. A `short` table shows the spread of a residual poorly, so only the well
    explained ones get a shift test.
    """
    past_ridge, unexplained = (SHORT_PAST_RIDGE, SHORT_UNEXPLAINED) if short else (PAST_RIDGE, UNEXPLAINED)
    rows = np.vstack(stretches)
    channels = rows.shape[1]
    renewed = np.flatnonzero(_renewed(rows))
    count = len(renewed)
    whole = np.vstack([_windows(stretch) for stretch in stretches if len(stretch) > LAGS])
    columns = (renewed + channels * np.arange(LAGS + 1)[:, None]).ravel()
    windows, drift = whole[:, columns], _drift_variance(rows[:, renewed])

    # Cross-validate, to learn how large the residuals are on rows that a fit has not seen.
    held_out = np.empty((len(windows), 2 * count))
    for block in np.array_split(np.arange(len(windows)), FOLDS):
        weights, offsets, _ = _solve(np.delete(windows, block, axis=0), drift, past_ridge)
        held_out[block] = windows[block] @ weights.T - offsets
    # The final weights come from all the rows.
    related, offsets, related_precision = _solve(windows, drift, past_ridge)

    weights = np.eye(channels + 2 * count, whole.shape[1])
    weights[channels:] = 0.0
    weights[channels:, columns] = related
    gains = weights.reshape(len(weights), LAGS + 1, channels).sum(axis=1)  # of a steady error in each channel
    held_out = np.hstack([whole[:, :channels], held_out])
    covariance = held_out.T @ held_out / len(held_out) + (gains[:, renewed] * drift) @ gains[:, renewed].T
    blocks = [slice(start, start + count) for start in (channels, channels + count)]
    precision = np.eye(channels)
    precision[np.ix_(renewed, renewed)] = related_precision
    explained = (held_out**2).mean(axis=0)[channels:] < unexplained
    # The change of a drifting channel is as poorly known as its level.
    explained[count:] &= drift < STEADY * (held_out**2).mean(axis=0)[channels + count :]
    # A channel's witness is its residual given the others, if they explain it, and else -1.
    witnesses = np.full(channels, -1)
    witnesses[renewed] = np.where(explained[:count], channels + np.arange(count), -1)
    arrays = {
        "weights": weights,
        "offsets": np.concatenate([np.zeros(channels), offsets]),
        "precision": precision,
        "gains": gains,
        "owners": np.concatenate([np.arange(channels), renewed, renewed]),
        "witnesses": witnesses,
        "deviations": np.sqrt(np.diag(covariance) + LEAST_VARIANCE),
        "whitening": block_diag(np.zeros((0, channels)), *(whitening(covariance[b, b]) for b in blocks)),
    }
    return ResidualModel(arrays, np.concatenate([np.ones(channels, bool), explained | (not short)]), held_out)


def with_frozen_tests(arrays: dict[str, NDArray[Any]], healthy: Floats) -> dict[str, NDArray[Any]]:
    """Add a residual that is 1 when a reading repeats exactly, for each channel that hardly ever does so.

    A stuck sensor or valve at a plausible value would otherwise show only once the plant had moved away.
    """
    repeats = np.diff(healthy, axis=0) == 0
    running = sliding_window_view(repeats, FROZEN_REPEATS, axis=0).all(axis=-1)
    channels = np.flatnonzero(~running.any(axis=0))
    below, beside = ((0, len(channels)), (0, 0)), ((0, 0), (0, len(channels)))
    return arrays | {
        "frozen_tested": channels,
        "owners": np.concatenate([arrays["owners"], channels]),
        "deviations": np.concatenate([arrays["deviations"], np.ones(len(channels))]),
        "gains": np.pad(arrays["gains"], below),
        "whitening": np.pad(arrays["whitening"], beside),
        "shift_limits": np.pad(arrays["shift_limits"], beside, constant_values=FROZEN_LIMIT),
    }
