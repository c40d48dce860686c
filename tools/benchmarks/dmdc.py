"""Dynamic mode decomposition with control (DMDc): the linear model that the forecast is compared with."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.forecast.tables import Stretch


class Dmdc(NamedTuple):
    """x(k+1) = A x(k) + B u(k), in deviations from the mean. One step is `stride` rows."""

    stride: int
    mean: Floats  # of the channels, then of the set points
    transition: Floats  # (channels, channels), acting on row vectors
    control: Floats  # (set points, channels)

    def roll(self, readings: Floats, plans: Floats) -> Floats:
        """From readings (..., channels), the state after each step of `plans` (..., steps, set points).

        A step's set points are their mean over that step.
        """
        channels = len(self.transition)
        driven = (plans - self.mean[channels:]) @ self.control
        state = readings - self.mean[:channels]
        for step in range(plans.shape[-2]):
            state = driven[..., step, :] = state @ self.transition + driven[..., step, :]
        return driven + self.mean[:channels]

    def forecast(self, stretch: Stretch, origins: np.ndarray, rows_ahead: int) -> Floats:
        """The readings `rows_ahead` after each origin."""
        starts = origins[:, None] + np.arange(0, rows_ahead, self.stride)
        plans = _step_means(stretch.setpoints, self.stride)[starts]
        return self.roll(stretch.readings[origins], plans)[:, -1]


def _step_means(setpoints: Floats, stride: int) -> Floats:
    """For each row, the mean of the set points in the `stride` rows after it."""
    return np.lib.stride_tricks.sliding_window_view(setpoints[1:], stride, axis=0).mean(axis=-1)


def fit_dmdc(stretches: Sequence[Stretch], stride: int, rank: int | None) -> Dmdc:
    """Least squares on standardised snapshots, through their `rank` leading singular vectors (None: all)."""
    before = np.vstack(
        [np.hstack([s.readings[:-stride], _step_means(s.setpoints, stride)]) for s in stretches]
    )
    after = np.vstack([stretch.readings[stride:] for stretch in stretches])
    mean, channels = before.mean(axis=0), after.shape[1]
    spread = np.where(before.std(axis=0) > 1e-6, before.std(axis=0), np.inf)
    snapshots = (before - mean) / spread
    variances, directions = np.linalg.eigh(snapshots.T @ snapshots)
    kept = np.flatnonzero(variances > 1e-12 * variances[-1])[-(rank or 0) :]
    inverse = directions[:, kept] / variances[kept] @ directions[:, kept].T
    operator = inverse @ (snapshots.T @ (after - mean[:channels])) / spread[:, None]
    return Dmdc(stride, mean, operator[:channels], operator[channels:])
