"""Turns the daily schedule into target requests, once for each entry that comes due."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

from smr_edge.config.runtime import ScheduleEntry
from smr_edge.core.decision import Request

_LOOK_PERIOD_S = 1.0
# A clock that steps back by more than this had been wrong, so the schedule starts again from the new time.
_CLOCK_STEP_S = 7 * 86400.0


class Schedule:
    """The configured entries, and the due time of the last one that was requested."""

    def __init__(self, entries: Sequence[ScheduleEntry]) -> None:
        self._entries = entries
        self._looked_unix_s = -math.inf
        self.requested_unix_s = -math.inf  # saved across restarts

    def due(self, unix_s: float) -> tuple[Request, ...]:
        """The request for the entry that came due last, unless it has been made already."""
        if not self._entries or abs(unix_s - self._looked_unix_s) < _LOOK_PERIOD_S:
            return ()
        self._looked_unix_s = unix_s
        now = datetime.fromtimestamp(unix_s, UTC)
        entry = max(self._entries, key=lambda entry: entry.last_due(now).timestamp())
        due_unix_s = entry.last_due(now).timestamp()
        if 0 <= self.requested_unix_s - due_unix_s < _CLOCK_STEP_S:
            return ()
        stepped_back = due_unix_s < self.requested_unix_s
        self.requested_unix_s = due_unix_s
        if stepped_back:
            return ()
        return (Request("target", entry.target, entry.mode, sender="the schedule", automatic=True),)
