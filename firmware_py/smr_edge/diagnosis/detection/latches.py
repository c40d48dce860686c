"""What balances and models share: when a residual may be judged, and when an alarm begins and ends."""

from typing import Annotated

import numpy as np

from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful

CLEAR = 0.6  # of the threshold
BLIND_S = 3.0  # a gap this short does not make a residual settle again
BLIND_COST = 10.0  # seconds of settling that each second of a gap undoes


class Settling(Stateful):
    """Delays judging a residual until its condition has held, with good inputs, for its settling time."""

    _held_s: Annotated[Floats, Saved("held_s")]

    def __init__(self, settle_s: Floats, shape: tuple[int, ...], period_s: float) -> None:
        self._settle_s = settle_s
        self._most_s = settle_s + BLIND_COST * max(BLIND_S, 2 * period_s)
        self._period_s = period_s
        self._held_s = np.zeros(shape)
        self.after_restore()

    def after_restore(self) -> None:
        # Once the timers have stopped changing: the flags that they stopped at, and the answer to those.
        self._at_rest: tuple[bytes, Flags] | None = None

    def ready(self, elapsed_s: float, holds: Flags, known: Flags) -> Flags:
        """Advance the timers, and return which residuals may be judged now. Do not change that array.

        `holds` says whether each one's condition is true, and `known` whether its inputs are good. A false
        condition resets the timer. A gap in the inputs only runs it backward, `BLIND_COST` times as fast.
        """
        missed_s = max(0.0, elapsed_s - 2 * self._period_s)
        flags = holds.tobytes() + known.tobytes()
        if self._at_rest and self._at_rest[0] == flags and not missed_s:
            return self._at_rest[1]
        change_s = np.where(known, elapsed_s - missed_s * (1 + BLIND_COST), -BLIND_COST * elapsed_s)
        held_s = np.minimum(np.maximum(self._held_s + change_s, 0.0), self._most_s)
        held_s *= holds | ~known  # zero where the condition is known to be false
        ready = holds & known & (held_s >= self._settle_s)
        has_changed = missed_s or np.count_nonzero(held_s != self._held_s)
        self._held_s, self._at_rest = held_s, None if has_changed else (flags, ready)
        return ready


class AnomalyLatches(Stateful):
    """Alarm flags with hysteresis: on above a score of 1, and off at or below `CLEAR`.

    `since_s` is when each score last rose above `CLEAR`, which is taken as the start of the anomaly.
    """

    active: Annotated[Flags, Saved("active")]
    since_s: Annotated[Floats, Saved("since_s")]

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.active = np.zeros(shape, bool)
        self.since_s = np.full(shape, np.inf)
        self.after_restore()

    def after_restore(self) -> None:
        self._any_was_raised = True

    def update(self, time_s: float, scores: Floats) -> None:
        """Set or clear each flag by its latest score."""
        raised = scores > CLEAR
        any_is_raised = bool(np.count_nonzero(raised))
        if any_is_raised or self._any_was_raised:
            self.since_s = np.where(raised, np.minimum(self.since_s, time_s), np.inf)
            self.active = (scores > 1) | (self.active & raised)
        self._any_was_raised = any_is_raised
