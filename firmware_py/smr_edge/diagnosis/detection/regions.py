"""An empirical model with one set of linear relations for each region of operating points.

The operating point is the value of a few channels that the user names, such as power and flow. A region is
a box of such points in which the training rows dwelt. Outside every box the model judges nothing.

Arrays are (variables,) for one run and (variables, runs) for many. A missing reading is NaN.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.diagnosis.detection.predictors import LONGEST_STEP, Arrays, likeliest_values

OUTSIDE = -1  # in place of a region's number
POINT_HELD_ROWS = 12  # a lost reading of the operating point is taken as unchanged for this long
STRAY_ROWS = 3  # noise may take the point outside for this long without its having moved


def locate(lows: Floats, highs: Floats, points: Floats) -> NDArray[np.intp]:
    """The region of each point, or `OUTSIDE`. Where boxes overlap, the one with the nearest centre wins.

    `lows` and `highs` are (regions, channels). `points` is (channels,) or (points, channels).
    """
    points = points[..., None, :]
    inside = ((points >= lows) & (points <= highs)).all(axis=-1)
    distances = ((points - (lows + highs) / 2) ** 2).sum(axis=-1)
    nearest = np.where(inside, distances, np.inf).argmin(axis=-1)
    return np.where(inside.any(axis=-1), nearest, OUTSIDE)


def apart(lows: Floats, highs: Floats) -> Flags:
    """(regions, regions): whether two boxes do not overlap, so that going between them is a jump."""
    above = (lows[:, None] > highs).any(axis=-1)
    return np.asarray(above | above.T)


class RegionalPredictor(Stateful):
    """Gives the residuals of the present region, each in units of its healthy spread in that region.

    As in `LinearPredictor`, they are each channel by itself, given the others, and given the recent past.
    The channels of the operating point have no residuals of their own.
    """

    _window: Annotated[Floats, Saved("window")]
    _rows: Annotated[Floats, Saved("rows")]
    _point: Annotated[Floats, Saved("point")]
    _point_age_rows: Annotated[Floats, Saved("point_age_rows")]
    _away_rows: Annotated[Floats, Saved("away_rows")]
    _unsettled_rows: Annotated[Floats, Saved("unsettled_rows")]
    region: Annotated[NDArray[np.intp], Saved("region")]

    def __init__(self, arrays: Arrays, batch: tuple[int, ...]) -> None:
        self._point_columns = arrays["point_columns"]
        self._lows, self._highs = arrays["region_lows"], arrays["region_highs"]
        self._weights, self._offsets = arrays["weights"], arrays["offsets"]
        self._means, self._precisions = arrays["means"], arrays["precision"]
        self._channels = self._means.shape[1]
        self._uses_past = self._weights[:, :, self._channels :].any(axis=(0, 2))
        self._window = np.zeros((self._weights.shape[2], *batch))  # the newest row first
        self._rows = np.zeros(batch)  # complete ones in a row, all in the present region
        self._point = np.full((len(self._point_columns), *batch), np.nan)
        self._point_age_rows = np.zeros_like(self._point)
        self._apart, self._settle_rows = apart(self._lows, self._highs), float(arrays["settle_rows"])
        self._away_rows = np.zeros(batch)  # in a row, outside every region
        self._unsettled_rows = np.zeros(batch)  # still to wait since the point last moved
        self.region = np.full(batch, OUTSIDE, np.intp)

    @property
    def outside(self) -> Flags:
        """Whether the point is in no region, or the plant is still settling after a move."""
        return (self.region == OUTSIDE) | (self._unsettled_rows > 0)

    def residuals(self, standard: Floats, steps: float) -> Floats:
        """Zero while `outside`. `steps` is the time since the last row, in the model's periods."""
        count, region_before = self._channels, self.region
        self._follow_point(standard[self._point_columns], steps)
        self._window[count:] = self._window[:-count]
        self._window[:count] = standard
        self._window[self._point_columns] = np.nan_to_num(self._point)
        missing = np.isnan(self._window[:count])
        if missing.any():
            self._impute(self._window[:count].reshape(count, -1), missing.reshape(count, -1))

        unbroken = (self.region == region_before) & (steps <= LONGEST_STEP)
        self._rows = np.asarray((self._rows * unbroken + 1.0) * ~missing.any(axis=0))
        past_known = self._rows * count >= len(self._window)
        usable = (~self._uses_past | past_known[..., None]) & ~self.outside[..., None]
        residuals = np.einsum("...rw,w...->...r", self._weights[self.region], self._window)
        return ((residuals - self._offsets[self.region]) * usable).T

    def _follow_point(self, readings: Floats, steps: float) -> None:
        lost = np.isnan(readings)
        self._point_age_rows = np.where(lost, self._point_age_rows + steps, 0.0)
        held = np.where(self._point_age_rows <= POINT_HELD_ROWS, self._point, np.nan)
        self._point = np.where(lost, held, readings)
        before, self.region = self.region, locate(self._lows, self._highs, self._point.T)

        # What happened in a gap is unknown, as it is before the first row.
        unbroken = steps <= LONGEST_STEP
        jumped = (before != OUTSIDE) & (self.region != OUTSIDE) & self._apart[before, self.region] & unbroken
        self._away_rows = np.where(self.region == OUTSIDE, self._away_rows * unbroken + 1, 0.0)
        moved = jumped | (self._away_rows > STRAY_ROWS)
        self._unsettled_rows = np.where(
            moved, self._settle_rows, np.maximum(self._unsettled_rows - steps, 0.0)
        )

    def _impute(self, columns: Floats, missing: Flags) -> None:
        for run in np.flatnonzero(missing.any(axis=0)):
            region, lost = self.region.flat[run], missing[:, run]
            mean = self._means[region]
            departures = likeliest_values(self._precisions[region], columns[:, run] - mean, lost)
            columns[lost, run] = mean[lost] + departures
