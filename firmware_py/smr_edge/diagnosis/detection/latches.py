"""What balances and models share: when a residual may be judged, and when an alarm begins and ends."""

from typing import Annotated

import numpy as np

from smr_edge.core.frame import ZERO, Flags, Floats, constant
from smr_edge.core.state import Saved, Stateful

CLEAR = 0.6  # of the threshold
BLIND_S = 3.0  # a gap this short does not make a residual settle again
BLIND_COST = 10.0  # seconds of settling that each second of a gap undoes
_CLEAR, _ONE = constant(CLEAR), constant(1.0)


class Settling(Stateful):
    """Delays judging a residual until its condition has held, with good inputs, for its settling time."""

    _held_s: Annotated[Floats, Saved("held_s")]

    def __init__(self, settle_s: Floats, shape: tuple[int, ...], period_s: float) -> None:
        self._settle_s = settle_s
        self._most_s = settle_s + BLIND_COST * max(BLIND_S, 2 * period_s)
        self._period_s = period_s
        self._held_s = np.zeros(shape)
        # From step to step, the flags and the step's length are nearly always the same.
        self._step_for: tuple[object, ...] = ()
        self._change_s = self._highest_s = self._needed_s = np.zeros(shape)

    def ready(self, elapsed_s: float, holds: Flags, known: Flags) -> Flags:
        """Advance the timers, and return which residuals may be judged now.

        `holds` says whether each one's condition is true, and `known` whether its inputs are good. A false
        condition resets the timer. A gap in the inputs only runs it backward, `BLIND_COST` times as fast.
        """
        if (key := (elapsed_s, holds.tobytes(), known.tobytes())) != self._step_for:
            missed_s = max(0.0, elapsed_s - 2 * self._period_s)
            self._step_for = key
            self._change_s = np.where(known, elapsed_s - missed_s * (1 + BLIND_COST), -BLIND_COST * elapsed_s)
            self._highest_s = self._most_s * (holds | ~known)  # zero where the condition is known to be false
            self._needed_s = np.where(holds & known, self._settle_s, np.inf)
        self._held_s = np.minimum(np.maximum(self._held_s + self._change_s, ZERO), self._highest_s)
        return self._held_s >= self._needed_s


class AnomalyLatches(Stateful):
    """Alarm flags with hysteresis: on above a score of 1, and off at or below `CLEAR`.

    `since_s` is when each score last rose above `CLEAR`, which is taken as the start of the anomaly.
    """

    active: Annotated[Flags, Saved("active")]
    since_s: Annotated[Floats, Saved("since_s")]

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.active = np.zeros(shape, bool)
        self.since_s = np.full(shape, np.inf)

    def update(self, time_s: float, scores: Floats) -> None:
        """Set or clear each flag by its latest score."""
        raised = scores > _CLEAR
        self.active = (scores > _ONE) | (self.active & raised)
        if raised.tobytes() != np.isfinite(self.since_s).tobytes():
            self.since_s = np.where(raised, np.minimum(self.since_s, time_s), np.inf)
