"""The dated schedule that is in force: which row is due, and when to start for the next one."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated

from smr_edge.core.decision import ScheduleRow
from smr_edge.core.state import Saved, Stateful

MOST_ROWS = 5000


class Timetable(Stateful):
    """Each row holds from its time until the next row's. The last one holds until the table is replaced."""

    rows: Annotated[list[ScheduleRow], Saved("rows")]  # the one that is due, if any is, and all later ones
    _started_for_s: Annotated[float, Saved("started_for_s")]  # the time of a row that was begun early

    def __init__(self) -> None:
        self.replace(())

    def replace(self, rows: Sequence[ScheduleRow]) -> None:
        self.rows = list(rows)
        self._started_for_s = math.nan

    def upcoming(self, unix_s: float) -> ScheduleRow | None:
        """The first row that is not yet due."""
        return next((row for row in self.rows if row.unix_s > unix_s), None)

    def in_force(self, unix_s: float, lead_s: Callable[[ScheduleRow], float]) -> ScheduleRow | None:
        """The row that is due, or the next one once it is no more than its `lead_s` away."""
        while len(self.rows) > 1 and self.rows[1].unix_s <= unix_s:
            del self.rows[0]
        upcoming = self.upcoming(unix_s)
        if (
            upcoming
            and upcoming.unix_s != self._started_for_s
            and upcoming.unix_s - unix_s <= lead_s(upcoming)
        ):
            self._started_for_s = upcoming.unix_s  # the lead shrinks as the plant moves, so remember it
        if upcoming and upcoming.unix_s == self._started_for_s:
            return upcoming
        return self.rows[0] if self.rows and self.rows[0].unix_s <= unix_s else None
