"""Deletes old records from the journal.

Age is measured in recorded running time, not by the clock, so an outage or a wrong date expires nothing.
"""

import math
import sqlite3

from smr_edge.config.runtime import JournalConfig
from smr_edge.journal.entries import BLOCK_CYCLES

_RESERVE_BYTES = 3 * 2**20  # for the write-ahead log, the tail and the batch in hand
_ROWS_AT_A_TIME = 500
_FRAMES_SHARE = 1 / 3  # of the space, that full-rate frames keep when the journal is full
_ROW_COUNT = "SELECT coalesce((SELECT max(id) FROM {0}) - (SELECT min(id) FROM {0}) + 1, 0)"


class Retention:
    """Keeps an open journal within the configured spans and size."""

    def __init__(self, database: sqlite3.Connection, config: JournalConfig) -> None:
        self._execute = database.execute
        self._config = config
        self.keep_until_s = -math.inf  # a block that starts before this time is near an event

    def keep_around(self, time_s: float) -> None:
        """Exempt the frames before and after this time from expiry by age."""
        span_s = self._config.around_event_s
        self.keep_until_s = max(self.keep_until_s, time_s + span_s)
        self._execute("UPDATE blocks SET kept = 1 WHERE kept = 0 AND end_s >= ?", [time_s - span_s])

    def prune(self, period_s: float) -> None:
        """Delete what has expired, and then what does not fit. `period_s` is the scan's."""
        self._expire_frames(period_s)
        history_rows = round(self._config.history_days * 86400 / self._config.history_period_s)
        self._execute("DELETE FROM history WHERE id <= (SELECT max(id) FROM history) - ?", [history_rows])
        budget_bytes = self._config.max_mib * 2**20 - _RESERVE_BYTES
        while self._used_bytes() > budget_bytes and self._drop_oldest(budget_bytes):
            pass

    def _expire_frames(self, period_s: float) -> None:
        """Delete the blocks that are too old, unless they are near an event."""
        wanted_s = max(self._config.recent_s, self._config.around_event_s)
        longest_block_s = BLOCK_CYCLES * period_s  # more than that is a jump of the clock
        recorded_s = 0.0
        newest_first = self._execute("SELECT id, end_s - start_s FROM blocks ORDER BY id DESC")
        for block, span_s in newest_first:
            recorded_s += min(span_s + period_s, longest_block_s)
            if recorded_s >= wanted_s:
                newest_first.close()
                self._execute("DELETE FROM blocks WHERE kept = 0 AND id < ?", [block])
                return

    def _used_bytes(self) -> int:
        pages, free_pages, page_bytes = (
            self._execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return (pages - free_pages) * page_bytes

    def _drop_oldest(self, budget_bytes: float) -> bool:
        """Delete frames down to their share of the space, then history or events. False if none is left."""
        execute = self._execute
        (frame_bytes,) = execute("SELECT total(bytes) FROM blocks").fetchone()
        if frame_bytes <= _FRAMES_SHARE * budget_bytes:
            rows = {table: execute(_ROW_COUNT.format(table)).fetchone()[0] for table in ("history", "events")}
            longest = max(rows, key=rows.__getitem__)
            oldest_rows = f"id < (SELECT min(id) FROM {longest}) + {_ROWS_AT_A_TIME}"
            if execute(f"DELETE FROM {longest} WHERE {oldest_rows}").rowcount:
                return True
        return execute("DELETE FROM blocks WHERE id = (SELECT min(id) FROM blocks)").rowcount > 0
