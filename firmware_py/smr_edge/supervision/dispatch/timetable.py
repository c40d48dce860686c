"""The dated schedule that is in force: which row is due, and when to start for the next one."""

import base64
import json
import math
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Annotated

from smr_edge.core.decision import Mode, ScheduleRow
from smr_edge.core.errors import InputError
from smr_edge.core.state import Saved, Stateful

MOST_ROWS = 5000
_MOST_UNPACKED_BYTES = 2**23
# A clock that moves by more than these between two looks was wrong before, or is wrong now.
_LONGEST_STEP_BACK_S = 600.0
_LONGEST_STEP_FORWARD_S = 86400.0


def _packed(rows: Sequence[ScheduleRow]) -> str:
    """The rows as one short text, with their times in whole milliseconds."""
    if not rows:
        return ""
    times_ms = [0, *(round(1000 * row.unix_s) for row in rows)]
    steps_ms = [later - earlier for earlier, later in pairwise(times_ms)]
    columns = [steps_ms, [row.target for row in rows], [row.mode for row in rows]]
    return base64.b64encode(zlib.compress(json.dumps(columns, separators=(",", ":")).encode())).decode()


def _unpacked(text: str) -> list[ScheduleRow]:
    """The rows of a packed text. One without a mode gets that of the row before."""
    if not text:
        return []
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(text), _MOST_UNPACKED_BYTES)
    except zlib.error:
        raise InputError("the saved schedule is damaged") from None
    steps_ms, targets, modes = json.loads(content)
    lasting_modes: Iterator[Mode | None] = accumulate(modes, lambda before, mode: mode or before)
    return [
        ScheduleRow(time_ms / 1000, target, mode)
        for time_ms, target, mode in zip(accumulate(steps_ms), targets, lasting_modes, strict=True)
    ]


class Timetable(Stateful):
    """Each row holds from its time until the next row's. The last one holds until the table is replaced."""

    # The state is saved and sent to the standby many times a minute, so the rows are packed once, on loading.
    _text: Annotated[str, Saved("packed_rows")]
    unix_s: Annotated[float, Saved("unix_s")]  # the latest time that was believed; it never goes back
    trusts_clock: Annotated[bool, Saved("trusts_clock")]
    _started_for_s: Annotated[float, Saved("started_for_s")]  # the time of a row that was begun early

    def __init__(self) -> None:
        self.rows: list[ScheduleRow] = []
        self._rows_text = ""  # what `rows` was unpacked from
        self.replace((), 0.0)

    def replace(self, rows: Sequence[ScheduleRow], unix_s: float) -> None:
        """Load other rows, and take the clock to be right."""
        self._text, self._started_for_s = _packed(rows), math.nan
        self.unix_s, self.trusts_clock = round(unix_s, 3), True
        self.after_restore()

    def after_restore(self) -> None:
        if self._text != self._rows_text:
            self.rows, self._rows_text = _unpacked(self._text), self._text

    def read_clock(self, unix_s: float) -> None:
        """Move on to this time, unless the clock has jumped."""
        self.trusts_clock = -_LONGEST_STEP_BACK_S <= unix_s - self.unix_s <= _LONGEST_STEP_FORWARD_S
        if self.trusts_clock:
            self.unix_s = max(self.unix_s, unix_s)

    def _rows_begun(self) -> int:
        return bisect_right(self.rows, self.unix_s, key=lambda row: row.unix_s) if self.rows else 0

    @property
    def due(self) -> ScheduleRow | None:
        """The last row whose time has come."""
        begun = self._rows_begun()
        return self.rows[begun - 1] if begun else None

    @property
    def upcoming(self) -> ScheduleRow | None:
        """The first row that is not yet due."""
        begun = self._rows_begun()
        return self.rows[begun] if begun < len(self.rows) else None

    def in_force(self, lead_s: Callable[[ScheduleRow], float]) -> ScheduleRow | None:
        """The row that is due, or the next one once it is no more than its `lead_s` away."""
        if not self.trusts_clock:
            return None
        upcoming = self.upcoming
        if (
            upcoming
            and upcoming.unix_s != self._started_for_s
            and upcoming.unix_s - self.unix_s <= lead_s(upcoming)
        ):
            self._started_for_s = upcoming.unix_s  # the lead shrinks as the plant moves, so remember it
        return upcoming if upcoming and upcoming.unix_s == self._started_for_s else self.due
