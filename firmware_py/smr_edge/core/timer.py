"""When a part of the controller that has a period of its own is due."""

import math
from typing import Annotated

from smr_edge.core.state import Saved, Stateful


class PeriodTimer(Stateful):
    """Tells a caller that runs every `cycle_s` when its slower work, of period `period_s`, is due."""

    _last_s: Annotated[float, Saved("last_s")]

    def __init__(self, period_s: float, cycle_s: float) -> None:
        self._period_s = max(period_s, cycle_s)
        self._due_after_s = period_s - cycle_s / 2  # the nearest cycle, so that jitter does not skip one
        self._last_s = math.nan

    def elapsed_s(self, time_s: float) -> float:
        """Zero if the work is not due. Otherwise restart the timer, and return the time since the last run.

        The first call is always due, and returns one period.
        """
        elapsed_s = time_s - self._last_s
        if 0 <= elapsed_s < self._due_after_s:
            return 0.0
        self._last_s = time_s
        return elapsed_s if elapsed_s > 0 else self._period_s
