"""The features that the learned estimates work on: each channel's level, and two measures of its movement."""

from typing import Annotated

import numpy as np

from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful

# A sample is one row of the training table, so all of these follow the period of that table.
TIME_CONSTANTS = np.array([144.0, 24.0, 4.0])  # in samples: slow, medium, fast
FEATURES = len(TIME_CONSTANTS)
FIRST_SAMPLES = 60  # nothing is judged before so many
SETTLED_SAMPLES = 300  # and only large departures before so many
BRIEF_SAMPLES = 3  # a gap that is no longer is bridged
GAINS = -np.expm1(-1 / TIME_CONSTANTS)
_STEADY_SAMPLES = 6000  # by then the gains have reached `GAINS` in every digit


def features_of(averages: Floats) -> Floats:
    """The slow average, the medium less the slow, and the fast less the medium. They add up to the fast."""
    features = averages.copy()
    features[..., 1:] -= averages[..., :-1]
    return features


class Smoother(Stateful):
    """Three exponential averages of each channel. Each begins as a plain mean of the samples so far."""

    averages: Annotated[Floats, Saved("averages")]  # (channels, 3)
    samples: Annotated[int, Saved("samples")]
    _missed: Annotated[Floats, Saved("missed")]  # samples since each channel's last reading

    def __init__(self, channels: int) -> None:
        self.averages = np.zeros((channels, FEATURES))
        self.restart()

    def restart(self) -> None:
        self.samples = 0
        self.averages[:] = np.nan
        self._missed = np.zeros(len(self.averages))
        self.after_restore()

    def after_restore(self) -> None:
        self.is_whole = bool(self.samples) and not self._missed.any()  # the last sample had every channel

    @property
    def lost(self) -> Flags:
        """Which channels have no recent reading."""
        return (self._missed > BRIEF_SAMPLES) | np.isnan(self.averages[:, 0])

    def update(self, values: Floats) -> None:
        """Take in one sample. A channel that is NaN keeps its averages."""
        self.samples += 1
        gains = GAINS if self.samples > _STEADY_SAMPLES else GAINS / -np.expm1(-self.samples / TIME_CONSTANTS)
        missing, readings = np.isnan(values), values[:, None]
        was_whole, self.is_whole = self.is_whole, not np.count_nonzero(missing)
        if was_whole and self.is_whole:
            self.averages += gains * (readings - self.averages)
            return
        self._missed = (self._missed + 1) * missing
        np.copyto(self.averages, readings, where=np.isnan(self.averages))
        np.add(self.averages, gains * (readings - self.averages), out=self.averages, where=~missing[:, None])

    def fill_lost(self, features: Floats) -> None:
        """Give lost channels their estimated features, so that they return without a jolt."""
        lost = self.lost
        self.averages[lost] = features[lost].cumsum(axis=1)
