"""The default model: one Gaussian over the channels and their last two rows.

A *window* is a row followed by its last two rows. Each residual is a weighted sum of a window, and they come
in three groups:

    level           every channel by itself
    given others    each updating channel, less what the other channels predict for it
    given past      each updating channel, less what the last two rows predict for it

A channel that drifts slowly, and that the others do not explain, will go further than the training rows show.
Its level gets extra variance, so that neither it nor anything predicted from it alarms when it does.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
# A residual given the past gets a shift test only if the drift variance is under this share of its own.
MOST_DRIFT_SHARE = 0.3
FROZEN_REPEATS = 4  # a channel that ever repeats its reading this many times running gets no frozen test
FROZEN_LIMIT = 0.7  # of the share of recent readings that repeat: 12 in a row reach it


class _Fit(NamedTuple):
    """The residuals given the others and given the past are `windows @ weights.T - offsets`."""

    weights: Floats
    offsets: Floats
    precision: Floats  # the inverse of the channels' covariance


def _windows(stretch: Floats) -> Floats:
    """The window of each row that has `LAGS` rows before it."""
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


def _is_updating(rows: Floats) -> NDArray[np.bool_]:
    """Which channels take a new value in most rows. A constant one does not, nor a slow analyser."""
    changes = np.count_nonzero(np.diff(rows, axis=0), axis=0)
    distinct_values = np.array([len(np.unique(column)) for column in rows.T])
    changes_seldom = changes < ANALYSER_CHANGE_SHARE * len(rows)
    is_analyser = changes_seldom & (distinct_values > ANALYSER_DISTINCT_SHARE * changes)
    if is_analyser.all():  # then that is simply the table's rate
        return changes > 0
    return (changes > 0) & ~is_analyser


def _drift_variance(rows: Floats) -> Floats:
    """Each channel's extra variance, which grows with the memory of what the others leave unexplained."""
    precision = np.linalg.inv(np.atleast_2d(np.cov(rows.T)) + RIDGE * np.eye(rows.shape[1]))
    unexplained = rows @ precision / np.diag(precision)
    memory = persistence(unexplained)
    return DRIFT_GAIN * unexplained.var(axis=0) * (memory / (1 - memory)) ** 2


def _fit_windows(windows: Floats, drift_variance: Floats, past_ridge: float) -> _Fit:
    """Regress each channel on the other channels, and on the past."""
    count = len(drift_variance)
    now, past = slice(None, count), slice(count, None)
    # A drift is the same in every row of a window, so it adds to the covariance between any two of them.
    drift_covariance = np.kron(np.ones((LAGS + 1, LAGS + 1)), np.diag(drift_variance))
    covariance = np.cov(windows.T) + drift_covariance
    precision = np.linalg.inv(covariance[now, now] + RIDGE * np.eye(count))
    on_past = np.linalg.solve(
        covariance[past, past] + past_ridge * np.eye(LAGS * count), covariance[past, now]
    )
    # In a Gaussian, a row of the precision over its diagonal entry gives that channel's error given the rest.
    given_others = np.hstack([precision / np.diag(precision)[:, None], 0 * on_past.T])
    given_past = np.hstack([np.eye(count), -on_past.T])
    weights = np.vstack([given_others, given_past])
    return _Fit(weights, weights @ windows.mean(axis=0), precision.astype(float))


def _cross_validated(windows: Floats, drift_variance: Floats, past_ridge: float) -> Floats:
    """The residuals of each window, from a fit that has not seen it."""
    residuals = np.empty((len(windows), 2 * len(drift_variance)))
    for fold in np.array_split(np.arange(len(windows)), FOLDS):
        fit = _fit_windows(np.delete(windows, fold, axis=0), drift_variance, past_ridge)
        residuals[fold] = windows[fold] @ fit.weights.T - fit.offsets
    return residuals


def fit_linear(stretches: Sequence[Floats], short: bool) -> ResidualModel:
    """Fit the linear model to standardised stretches, each of the shape (rows, channels).

    A `short` table shows the spread of a residual poorly, so only the well explained ones get a shift test.
    """
    past_ridge, unexplained = (SHORT_PAST_RIDGE, SHORT_UNEXPLAINED) if short else (PAST_RIDGE, UNEXPLAINED)
    rows = np.vstack(stretches)
    channels = rows.shape[1]
    updating = np.flatnonzero(_is_updating(rows))
    # The places of the second and the third group among the residuals.
    given_others = slice(channels, channels + len(updating))
    given_past = slice(given_others.stop, given_others.stop + len(updating))
    residual_count = given_past.stop

    windows = np.vstack([_windows(stretch) for stretch in stretches if len(stretch) > LAGS])
    updating_columns = (updating + channels * np.arange(LAGS + 1)[:, None]).ravel()
    updating_windows = windows[:, updating_columns]
    drift_variance = _drift_variance(rows[:, updating])
    fit = _fit_windows(updating_windows, drift_variance, past_ridge)
    levels = windows[:, :channels]
    held_out = np.hstack([levels, _cross_validated(updating_windows, drift_variance, past_ridge)])

    weights = np.zeros((residual_count, windows.shape[1]))
    weights[:channels, :channels] = np.eye(channels)
    weights[channels:, updating_columns] = fit.weights
    precision = np.eye(channels)
    precision[np.ix_(updating, updating)] = fit.precision

    # How far a steady error of 1 in each channel moves each residual. A drift is such an error.
    gains = weights.reshape(residual_count, LAGS + 1, channels).sum(axis=1)
    drift_covariance = (gains[:, updating] * drift_variance) @ gains[:, updating].T
    covariance = held_out.T @ held_out / len(held_out) + drift_covariance
    group_whitening = [whitening(covariance[group, group]) for group in (given_others, given_past)]

    variance = (held_out**2).mean(axis=0)
    is_explained = variance < unexplained
    # The change of a drifting channel is as poorly known as its level.
    is_explained[given_past] &= drift_variance < MOST_DRIFT_SHARE * variance[given_past]
    is_level = np.arange(residual_count) < channels
    shift_tested = is_level | is_explained | (not short)
    # A channel's witness is its residual given the others, if they explain it, and else -1.
    witnesses = np.full(channels, -1)
    witnesses[updating] = np.where(is_explained[given_others], channels + np.arange(len(updating)), -1)

    arrays = {
        "weights": weights,
        "offsets": np.concatenate([np.zeros(channels), fit.offsets]),
        "precision": precision,
        "gains": gains,
        "owners": np.concatenate([np.arange(channels), updating, updating]),  # each residual's channel
        "witnesses": witnesses,
        "deviations": np.sqrt(np.diag(covariance) + LEAST_VARIANCE),
        "whitening": block_diag(np.zeros((0, channels)), *group_whitening),  # the levels take no part
    }
    return ResidualModel(arrays, shift_tested, held_out)


def with_frozen_tests(arrays: dict[str, NDArray[Any]], healthy: Floats) -> dict[str, NDArray[Any]]:
    """Add a residual that is 1 when a reading repeats exactly, for each channel that hardly ever does so.

    A stuck sensor or valve at a plausible value would otherwise show only once the plant had moved away.
    """
    repeats = np.diff(healthy, axis=0) == 0
    looks_frozen = sliding_window_view(repeats, FROZEN_REPEATS, axis=0).all(axis=-1)
    channels = np.flatnonzero(~looks_frozen.any(axis=0))
    new_rows, new_columns = ((0, len(channels)), (0, 0)), ((0, 0), (0, len(channels)))
    return arrays | {
        "frozen_tested": channels,
        "owners": np.concatenate([arrays["owners"], channels]),
        "deviations": np.concatenate([arrays["deviations"], np.ones(len(channels))]),
        "gains": np.pad(arrays["gains"], new_rows),
        "whitening": np.pad(arrays["whitening"], new_columns),
        "shift_limits": np.pad(arrays["shift_limits"], new_columns, constant_values=FROZEN_LIMIT),
    }
