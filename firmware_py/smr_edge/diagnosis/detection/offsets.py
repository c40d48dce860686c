"""The part of a balance's residual that belongs to this one plant, and not to a fault."""

from typing import Annotated

import numpy as np

from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful

MEASURED_SAMPLES = 60


class OwnOffsets(Stateful):
    """Each offset is the median of the first samples in which its balance applies. It never changes after.

    An offset stays within its bound, so a larger fault that is there from the start still raises an alarm.
    """

    values: Annotated[Floats, Saved("values")]
    _samples: Annotated[Floats, Saved("samples")]

    def __init__(self, bounds: Floats, shape: tuple[int, ...]) -> None:
        self._bounds = bounds
        self.values = np.zeros(shape)
        self._samples = np.where(bounds > 0, np.zeros(shape), MEASURED_SAMPLES)
        self.after_restore()

    def after_restore(self) -> None:
        self._wanted = self._samples < MEASURED_SAMPLES
        self.are_measured = not self._wanted.any()

    def measure(self, residuals: Floats, applies: Flags) -> Flags:
        """Take in one sample, and flag the balances whose offset is still not known."""
        taken = self._wanted & applies
        if not np.count_nonzero(taken):
            return self._wanted
        self._samples += taken
        # Steps that shrink lead to the median, so a glitch in these samples does no lasting harm.
        steps = np.sign(residuals - self.values) * self._bounds / np.maximum(self._samples, 1)
        self.values = np.clip(np.where(taken, self.values + steps, self.values), -self._bounds, self._bounds)
        self.after_restore()
        return self._wanted
