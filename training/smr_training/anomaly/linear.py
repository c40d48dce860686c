"""The default model: one Gaussian over the channels and their last two rows.

A channel that wanders, and that the others do not explain, will go further than the training rows show.
Its level gets extra variance, so that neither it nor anything predicted from it alarms when it does.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from smr_edge.core.frame import Floats
from smr_training.anomaly.residuals import LEAST_VARIANCE, Fitted, persistence, whitening

LAGS = 2
FOLDS = 5
RIDGE = 1e-4
PAST_RIDGE = 0.03
WANDER = 0.06
STEADY = 0.3  # of the variance of a channel's change: the most wander that leaves it a shift test


def _windows(stretch: Floats) -> Floats:
    return np.hstack([stretch[LAGS - lag : len(stretch) - lag] for lag in range(LAGS + 1)])


def _renewed(rows: Floats) -> NDArray[np.bool_]:
    """False for a constant channel and for an analyser, which repeats each reading for several rows."""
    changes = np.count_nonzero(np.diff(rows, axis=0), axis=0)
    levels = np.array([len(np.unique(column)) for column in rows.T])
    held = (changes < 0.55 * len(rows)) & (levels > 0.5 * changes)
    return (changes > 0) & (~held | held.all())


def _wander(rows: Floats) -> Floats:
    precision = np.linalg.inv(np.atleast_2d(np.cov(rows.T)) + RIDGE * np.eye(rows.shape[1]))
    unexplained = rows @ precision / np.diag(precision)
    memory = persistence(unexplained)
    return WANDER * unexplained.var(axis=0) * (memory / (1 - memory)) ** 2


def _solve(windows: Floats, wander: Floats) -> tuple[Floats, Floats, Floats]:
    """Weights and offsets of the residuals given the others and given the past, and the precision."""
    count = len(wander)
    covariance = np.cov(windows.T) + np.kron(np.ones((LAGS + 1, LAGS + 1)), np.diag(wander))
    precision = np.linalg.inv(covariance[:count, :count] + RIDGE * np.eye(count))
    past = np.linalg.solve(
        covariance[count:, count:] + PAST_RIDGE * np.eye(LAGS * count), covariance[count:, :count]
    )
    weights = np.block([[precision / np.diag(precision)[:, None], 0 * past.T], [np.eye(count), -past.T]])
    return weights, weights @ windows.mean(axis=0), precision.astype(float)


def fit_linear(stretches: Sequence[Floats], unexplained: float) -> Fitted:
    """`stretches` are standardised. The residuals are every channel, then two for each renewed one.

    One that leaves less than the share `unexplained` of its channel's variance gets a shift test of its own.
    """
    rows = np.vstack(stretches)
    channels = rows.shape[1]
    renewed = np.flatnonzero(_renewed(rows))
    count = len(renewed)
    whole = np.vstack([_windows(stretch) for stretch in stretches if len(stretch) > LAGS])
    columns = (renewed + channels * np.arange(LAGS + 1)[:, None]).ravel()
    windows, wander = whole[:, columns], _wander(rows[:, renewed])

    held_out = np.empty((len(windows), 2 * count))
    for block in np.array_split(np.arange(len(windows)), FOLDS):
        weights, offsets, _ = _solve(np.delete(windows, block, axis=0), wander)
        held_out[block] = windows[block] @ weights.T - offsets
    related, offsets, related_precision = _solve(windows, wander)

    weights = np.eye(channels + 2 * count, whole.shape[1])
    weights[channels:] = 0.0
    weights[channels:, columns] = related
    gains = weights.reshape(len(weights), LAGS + 1, channels).sum(axis=1)  # of a steady error in each channel
    held_out = np.hstack([whole[:, :channels], held_out])
    covariance = held_out.T @ held_out / len(held_out) + (gains[:, renewed] * wander) @ gains[:, renewed].T
    blocks = [slice(start, start + count) for start in (channels, channels + count)]
    precision = np.eye(channels)
    precision[np.ix_(renewed, renewed)] = related_precision
    explained = (held_out**2).mean(axis=0)[channels:] < unexplained
    # The change of a wandering channel is as poorly known as its level.
    explained[count:] &= wander < STEADY * (held_out**2).mean(axis=0)[channels + count :]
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
    return Fitted(arrays, np.concatenate([np.ones(channels, bool), explained]), held_out)
