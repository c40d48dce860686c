"""Writing to the journal, and keeping it within its bound."""

import hashlib
import json
import math
import sqlite3
from collections.abc import Sequence
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smr_edge.config.runtime import JournalConfig
from smr_edge.core.decision import Authority
from smr_edge.core.findings import State
from smr_edge.core.frame import Quality
from smr_edge.journal import schema
from smr_edge.journal.cycles import Cycle, Encoder
from smr_edge.journal.setup import Setup

_RESERVE_BYTES = 3 * 2**20  # for the write-ahead log and the batch in hand
_THIN_ROWS = 500
_ROW_SPAN = "SELECT coalesce((SELECT max(id) FROM {0}) - (SELECT min(id) FROM {0}) + 1, 0)"


class Checkpoint(NamedTuple):
    """Starts a block."""

    setup: Setup
    authority: Authority
    controller_id: int
    state: State
    continues: bool  # the same controller made the cycle before, and none is missing


class Latest(NamedTuple):
    """What a restart takes up."""

    state: State


Entry = Cycle | Checkpoint | Latest


class Store:
    def __init__(self, path: Path, config: JournalConfig) -> None:
        self._database = schema.connect(path, create=True)
        self._config = config
        self._checkpoint: Checkpoint | None = None
        self._block: int | None = None
        self._encoder = Encoder()
        self._keep_until_s = self._history_due_s = -math.inf
        self._durable: bool | None = None

    def close(self) -> None:
        self._database.close()

    def latest(self) -> State | None:
        row = self._database.execute("SELECT state FROM latest").fetchone()
        return schema.unpack(row[0]) if row else None

    def last_time_s(self) -> float | None:
        row = self._database.execute("SELECT end_s FROM blocks ORDER BY id DESC LIMIT 1").fetchone()
        return row[0] if row else None

    def write(self, entries: Sequence[Entry]) -> None:
        """All or nothing. After a failure, cycles are skipped up to the next checkpoint."""
        # Routine frames need only survive a kill. The saved state must survive a power cut too.
        durable = any(isinstance(entry, Latest) for entry in entries)
        try:
            if durable != self._durable:
                self._database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            with self._database:
                for is_cycle, group in groupby(entries, lambda entry: isinstance(entry, Cycle)):
                    if is_cycle:
                        self._add_cycles([entry for entry in group if isinstance(entry, Cycle)])
                    else:
                        self._add_states(list(group))
        except sqlite3.Error:
            self._checkpoint = self._block = None
            raise

    def _add_states(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Latest):
                self._database.execute("REPLACE INTO latest VALUES (1, ?)", [schema.pack(entry.state)])
            elif isinstance(entry, Checkpoint):
                self._checkpoint = entry._replace(continues=entry.continues and self._block is not None)
                self._block = None

    def _open_block(self, checkpoint: Checkpoint, time_s: float) -> int:
        execute = self._database.execute
        self._prune(time_s)
        if not checkpoint.continues:
            add_setup(self._database, checkpoint.setup)
        state = schema.pack(checkpoint.state)
        (block,) = execute(
            "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            (
                *(
                    checkpoint.setup.digest,
                    checkpoint.authority,
                    checkpoint.controller_id,
                    checkpoint.continues,
                ),
                *(time_s, time_s, time_s <= self._keep_until_s, len(state)),
            ),
        ).fetchone()
        execute("INSERT INTO checkpoints VALUES (?, ?)", (block, state))
        self._encoder = Encoder()
        return block

    def _add_cycles(self, cycles: Sequence[Cycle]) -> None:
        if self._checkpoint is None:
            return
        if self._block is None:
            self._block = self._open_block(self._checkpoint, cycles[0].frame.time_s)
        execute, setup = self._database.execute, self._checkpoint.setup.digest
        data = self._encoder.encode(cycles)
        execute("INSERT INTO chunks VALUES (NULL, ?, ?)", (self._block, data))
        end_s = cycles[-1].frame.time_s
        execute(
            "UPDATE blocks SET end_s = ?, bytes = bytes + ? WHERE id = ?", (end_s, len(data), self._block)
        )
        for cycle in cycles:
            if cycle.decision.events:
                self._add_events(cycle, setup)
            if cycle.frame.time_s >= self._history_due_s:
                self._add_history(cycle, setup)

    def _add_events(self, cycle: Cycle, setup: str) -> None:
        decision = cycle.decision
        self._database.executemany(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            [(decision.time_s, cycle.unix_s, decision.cycle, *event[:3], setup) for event in decision.events],
        )
        if any(
            event.kind == "alarm" or event.subject in ("run_back", "shutdown") for event in decision.events
        ):
            span_s = self._config.around_event_s
            self._keep_until_s = decision.time_s + span_s
            self._database.execute(
                "UPDATE blocks SET kept = 1 WHERE kept = 0 AND end_s >= ?", [decision.time_s - span_s]
            )

    def _add_history(self, cycle: Cycle, setup: str) -> None:
        decision, period_s = cycle.decision, self._config.history_period_s
        self._history_due_s = (round(decision.time_s / period_s, 6) // 1 + 1) * period_s - 1e-6
        good = np.where(decision.readings.quality == Quality.GOOD, cycle.frame.values, np.nan)
        numbers = np.concatenate([good, cycle.frame.readbacks]).astype("<f4").tobytes()
        recognition = decision.recognition
        condition = "" if recognition is None else "unknown" if recognition.unknown else recognition.condition
        self._database.execute(
            "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (decision.time_s, cycle.unix_s, setup, decision.state, condition, numbers),
        )

    def _prune(self, time_s: float) -> None:
        execute, config = self._database.execute, self._config
        oldest_s = time_s - max(config.recent_s, config.around_event_s)
        execute("DELETE FROM blocks WHERE kept = 0 AND end_s < ?", [oldest_s])
        # By count, so that a wrong clock or a long outage cannot expire the history.
        rows = round(config.history_days * 86400 / config.history_period_s)
        execute("DELETE FROM history WHERE id <= (SELECT max(id) FROM history) - ?", [rows])
        budget_bytes = config.max_mib * 2**20 - _RESERVE_BYTES
        while self._used_bytes() > budget_bytes and self._drop_oldest(budget_bytes):
            pass

    def _used_bytes(self) -> int:
        pages, free, page_bytes = (
            self._database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        return (pages - free) * page_bytes

    def _drop_oldest(self, budget_bytes: float) -> bool:
        """Full-rate frames give way until they take a third of the space; then history and events do."""
        execute = self._database.execute
        (frame_bytes,) = execute("SELECT total(bytes) FROM blocks").fetchone()
        if frame_bytes <= budget_bytes / 3:
            spans = {table: execute(_ROW_SPAN.format(table)).fetchone()[0] for table in ("history", "events")}
            table = max(spans, key=spans.__getitem__)
            if execute(
                f"DELETE FROM {table} WHERE id < (SELECT min(id) FROM {table}) + {_THIN_ROWS}"
            ).rowcount:
                return True
        return execute("DELETE FROM blocks WHERE id = (SELECT min(id) FROM blocks)").rowcount > 0


def add_setup(database: sqlite3.Connection, setup: Setup) -> None:
    shas = {name: hashlib.sha256(content).hexdigest() for name, content in setup.files.items()}
    database.executemany(
        "INSERT OR IGNORE INTO files VALUES (?, ?)", [(shas[name], setup.files[name]) for name in shas]
    )
    database.execute(
        "INSERT OR IGNORE INTO setups VALUES (?, ?, ?, ?)",
        (setup.digest, json.dumps(setup.document), json.dumps(shas), version("smr-edge")),
    )
