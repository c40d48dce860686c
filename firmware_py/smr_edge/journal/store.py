"""Writes cycles, events and state to the journal's database. It commits seldom, to spare the flash."""

import hashlib
import json
import math
import sqlite3
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np

from smr_edge.config.controller import Config
from smr_edge.config.runtime import JournalConfig
from smr_edge.core.findings import condition_of
from smr_edge.core.frame import Quality
from smr_edge.core.release import this_release
from smr_edge.journal import schema
from smr_edge.journal.cycles import Batch, Batcher, Cycle, encode, to_json
from smr_edge.journal.entries import Checkpoint, Entry, Latest
from smr_edge.journal.events import CONTROLLER, NewEvent
from smr_edge.journal.retention import Retention
from smr_edge.journal.setup import Setup
from smr_edge.journal.tail import TailChunk, TailWriter, read_tail

_DEFAULT_PERIOD_S = Config.model_fields["period_s"].default
_ROUNDING_S = 1e-6  # so that a cycle exactly on a history period is not missed by rounding


class Store:
    """One open journal. After any error it must be closed, and another one opened."""

    def __init__(self, path: Path, config: JournalConfig) -> None:
        self._database = schema.connect(path, create=True)
        try:
            with self._database:
                merge_tail(self._database, path)
            self._tail = TailWriter(path)
        except BaseException:
            self._database.close()
            raise
        self._config = config
        self._retention = Retention(self._database, config)
        self._checkpoint: Checkpoint | None = None
        self._block: int | None = None
        self._batcher = Batcher()
        self._uncommitted: list[Batch] = []  # also in the tail
        self._end_s = self._history_due_s = -math.inf

    @property
    def page_bytes(self) -> int:
        return self._database.execute("PRAGMA page_size").fetchone()[0]

    def close(self) -> None:
        self._database.close()
        with suppress(OSError):  # it tries once more to write what a failing disk refused
            self._tail.close()

    def write(self, entries: Sequence[Entry], events: Collection[NewEvent], commit: bool) -> None:
        """Store all of it or nothing. Routine cycles go only to the tail, unless `commit` is set.

        Cycles are skipped until the first checkpoint.
        """
        cycles = [entry for entry in entries if isinstance(entry, Cycle)]
        only_cycles = len(cycles) == len(entries) and not events
        history_is_due = bool(cycles) and cycles[-1].frame.time_s >= self._history_due_s
        if commit or not only_cycles or history_is_due or self._block is None:
            self._commit(entries, events)
        elif cycles:
            batch = self._batcher.batch(cycles)
            self._tail.append(self._block, self._end_s, TailChunk(batch.end_s, encode([batch])))
            self._uncommitted.append(batch)
            self._end_s = batch.end_s

    def _commit(self, entries: Sequence[Entry], events: Collection[NewEvent]) -> None:
        # Routine frames need only survive a kill. The saved state must survive a power cut too.
        durable = any(isinstance(entry, Latest) for entry in entries)
        self._database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        with self._database:
            for event in events:  # first, so that the frames around them are kept before any expire
                self._add_event(event)
            for are_cycles, group in groupby(entries, lambda entry: isinstance(entry, Cycle)):
                if are_cycles:
                    self._add_cycles([entry for entry in group if isinstance(entry, Cycle)])
                else:
                    self._add_states(list(group))
            self._add_uncommitted()
        self._tail.start_over()

    def _add_states(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Latest):
                self._database.execute("REPLACE INTO latest VALUES (1, ?)", [schema.pack(entry.state)])
            elif isinstance(entry, Checkpoint):
                self._add_uncommitted()
                self._checkpoint = entry._replace(continues=entry.continues and self._block is not None)
                self._block = None

    def _add_cycles(self, cycles: Sequence[Cycle]) -> None:
        if self._checkpoint is None:
            return
        if self._block is None:
            self._block = self._open_block(self._checkpoint, cycles[0].frame.time_s)
        self._uncommitted.append(self._batcher.batch(cycles))
        self._end_s = cycles[-1].frame.time_s
        for cycle in cycles:
            if cycle.frame.time_s >= self._history_due_s:
                self._add_history(cycle, self._checkpoint.setup.digest)

    def _add_uncommitted(self) -> None:
        if self._uncommitted and self._block is not None:
            _add_chunk(self._database, self._block, encode(self._uncommitted), self._end_s)
            self._uncommitted = []

    def _open_block(self, checkpoint: Checkpoint, time_s: float) -> int:
        """Make room for a new block, store its checkpoint, and return its id."""
        self._retention.prune(checkpoint.setup.document.get("period_s", _DEFAULT_PERIOD_S))
        if not checkpoint.continues:
            _add_setup(self._database, checkpoint.setup)
        state = schema.pack(checkpoint.state)
        row = {
            "setup": checkpoint.setup.digest,
            "authority": checkpoint.authority,
            "controller_id": checkpoint.controller_id,
            "continues": checkpoint.continues,
            "start_s": time_s,
            "end_s": time_s,
            "kept": time_s <= self._retention.keep_until_s,
            "bytes": len(state),
            "software": this_release(),
        }
        block = self._insert("blocks", row)
        self._insert("checkpoints", {"block": block, "state": state})
        self._batcher = Batcher()
        return block

    def _add_event(self, event: NewEvent) -> None:
        """Store an event. The frames around an alarm, a fallback or a crash are then kept for longer."""
        words = {"kind": event.kind, "subject": event.subject, "message": event.message}
        self._insert("events", event.moment._asdict() | words | {"details": to_json(event.details)})
        fell_back = event.kind == "state" and event.subject in ("run_back", "shutdown")
        ended_abruptly = event.kind == CONTROLLER and not event.details.get("orderly", True)
        if event.kind == "alarm" or fell_back or ended_abruptly:
            self._retention.keep_around(event.moment.time_s)

    def _add_history(self, cycle: Cycle, setup: str) -> None:
        """Store one cycle as a sample of the long history, and note when the next is due."""
        decision, period_s = cycle.decision, self._config.history_period_s
        slot = math.floor(round(decision.time_s / period_s, 6))
        self._history_due_s = (slot + 1) * period_s - _ROUNDING_S
        quality = decision.readings.quality
        good_values = np.where(quality == Quality.GOOD, cycle.frame.values, np.nan)
        row = {
            "time_s": decision.time_s,
            "unix_s": cycle.unix_s,
            "setup": setup,
            "state": decision.state,
            "condition": condition_of(decision.recognition) if decision.recognition else "",
            "numbers": np.concatenate([good_values, cycle.frame.readbacks]).astype("<f4").tobytes(),
            "quality": quality.tobytes(),
            "setpoints": np.array(decision.setpoints, "<f4").tobytes(),
            "authority": decision.authority,
            "set_aside": to_json(decision.set_aside) if decision.set_aside else None,
        }
        self._insert("history", row)

    def _insert(self, table: str, row: dict[str, object]) -> int:
        cursor = self._database.execute(schema.insert_statement(table, list(row)), list(row.values()))
        assert cursor.lastrowid is not None
        return cursor.lastrowid


def merge_tail(database: sqlite3.Connection, journal: Path) -> None:
    """Add to `database` the cycles that only the tail of `journal` holds, as after a kill."""
    if last := database.execute("SELECT id, end_s FROM blocks ORDER BY id DESC LIMIT 1").fetchone():
        block, end_s = last
        for chunk in read_tail(journal, block, end_s):
            _add_chunk(database, block, chunk.data, chunk.end_s)


def _add_chunk(database: sqlite3.Connection, block: int, data: bytes, end_s: float) -> None:
    database.execute("INSERT INTO chunks (block, data) VALUES (?, ?)", (block, data))
    database.execute("UPDATE blocks SET end_s = ?, bytes = bytes + ? WHERE id = ?", (end_s, len(data), block))


def _add_setup(database: sqlite3.Connection, setup: Setup) -> None:
    shas = {name: hashlib.sha256(content).hexdigest() for name, content in setup.files.items()}
    database.executemany(
        "INSERT OR IGNORE INTO files VALUES (?, ?)", [(shas[name], setup.files[name]) for name in shas]
    )
    database.execute(
        "INSERT INTO setups (digest, document, files, software, others) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (digest) DO UPDATE SET others = excluded.others",
        (
            setup.digest,
            json.dumps(setup.document),
            json.dumps(shas),
            this_release(),
            json.dumps(setup.others),
        ),
    )
