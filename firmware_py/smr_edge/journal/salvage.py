"""Copying what can still be read of a damaged journal into a new one.

Rows are read by their row id, which needs no index, and a damaged page costs only the rows on it. The
`.recover` command does more, but it belongs to the sqlite3 shell, which a box need not have.
"""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from smr_edge.journal import schema
from smr_edge.journal.cycles import decode

Row = tuple[Any, ...]  # the row id, then the columns

_ROWS_AT_A_TIME = 200
_HIGHEST_ROW_ID = 2**40  # beyond what a journal reaches in centuries
_COMPRESSED_COLUMN = {"latest": "state", "checkpoints": "state", "chunks": "data"}
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)


def salvage(damaged: Path, target: Path) -> list[str]:
    """Write a sound journal at `target`, and return the tables that lost rows. `damaged` is only read.

    Raises sqlite3.Error if not even the list of tables can be read.
    """
    with closing(schema.open_file(damaged)) as source:
        source.execute("PRAGMA writable_schema = ON")  # makes SQLite accept a file that was cut short
        if not any(schema.columns_of(source, table) for table in schema.TABLES):
            raise schema.DamagedJournal("it has none of a journal's tables")
        with closing(schema.connect(target, create=True)) as copy:
            # Without a log each page is written once. An unfinished copy is never used.
            copy.executescript("PRAGMA journal_mode = OFF; PRAGMA foreign_keys = OFF;")
            with copy:
                incomplete = [table for table in schema.TABLES if not _copy_table(source, copy, table)]
                if incomplete:
                    _mend_blocks(copy)
    return incomplete


def _copy_table(source: sqlite3.Connection, copy: sqlite3.Connection, table: str) -> bool:
    """Returns whether every row was copied."""
    columns = [name for name in schema.columns_of(source, table) if name in schema.columns_of(copy, table)]
    if not columns:
        return False
    insert, whole = schema.insert_statement(table, columns), True
    for row in _TableScan(source, table, columns).rows():
        if row is not None and _is_sound(table, dict(zip(columns, row[1:], strict=True))):
            copy.execute(insert, row[1:])
        else:
            whole = False
    return whole


def _is_sound(table: str, row: dict[str, Any]) -> bool:
    """SQLite does not notice damage inside a long value."""
    try:
        if table in _COMPRESSED_COLUMN:
            zlib.decompress(row[_COMPRESSED_COLUMN[table]])
        elif table == "setups":
            json.loads(row["document"])
            json.loads(row["files"])
            json.loads(row.get("others") or "null")
    except (zlib.error, LookupError, TypeError, ValueError):
        return False
    return True


class _TableScan:
    """Reads one table in the order of its row ids, and steps over what cannot be read."""

    def __init__(self, source: sqlite3.Connection, table: str, columns: list[str]) -> None:
        self._source = source
        self._select = f"SELECT rowid, {', '.join(columns)} FROM {table}"

    def rows(self) -> Iterator[Row | None]:
        """Each readable row once, and None for each stretch that is lost."""
        last_id = 0
        while True:
            rows = self._after(last_id, _ROWS_AT_A_TIME)
            if rows is None:  # the damage is somewhere among these, so go on one by one
                rows = self._after(last_id, 1)
            if rows is None:
                yield None
                rows = self._beyond_damage(last_id)
            if not rows or rows[-1][0] <= last_id:
                return
            yield from rows
            last_id = rows[-1][0]

    def _fetch(self, condition: str, *values: int) -> list[Row] | None:
        try:
            return self._source.execute(f"{self._select} WHERE {condition}", values).fetchall()
        except _UNREADABLE:
            return None

    def _after(self, row_id: int, count: int) -> list[Row] | None:
        return self._fetch("rowid > ? ORDER BY rowid LIMIT ?", row_id, count)

    def _beyond_damage(self, last_id: int) -> list[Row]:
        """Probe in growing steps for a readable place, then walk back from there to the damage."""
        distance = 1
        while (found := self._after(last_id + distance, 1)) is None:
            distance += 1 + distance // 100
            if distance > _HIGHEST_ROW_ID:
                return []
        before_id = found[0][0] if found else _HIGHEST_ROW_ID
        while earlier := self._fetch("rowid < ? ORDER BY rowid DESC LIMIT 1", before_id):
            if not last_id < earlier[0][0] < before_id:
                break
            found += earlier
            before_id = earlier[0][0]
        return found[::-1]


def _mend_blocks(copy: sqlite3.Connection) -> None:
    """A chunk builds on the one before, so a block that lost a chunk must end there."""
    copy.execute("DELETE FROM blocks WHERE id NOT IN (SELECT block FROM checkpoints)")
    short_of_bytes = copy.execute(
        "SELECT id, start_s FROM blocks WHERE bytes != "
        "(SELECT length(state) FROM checkpoints WHERE block = blocks.id) + "
        "(SELECT total(length(data)) FROM chunks WHERE block = blocks.id)"
    )
    for block, start_s in short_of_bytes.fetchall():
        _cut_block(copy, block, start_s)
    for table in ("checkpoints", "chunks"):
        copy.execute(f"DELETE FROM {table} WHERE block NOT IN (SELECT id FROM blocks)")


def _cut_block(copy: sqlite3.Connection, block: int, start_s: float) -> None:
    chunks = copy.execute("SELECT id, data FROM chunks WHERE block = ? ORDER BY id", [block]).fetchall()
    unbroken = [chunk for index, chunk in enumerate(chunks) if chunk[0] == chunks[0][0] + index]
    times_s: list[float] = []
    with suppress(LookupError, ValueError):
        times_s = [cycle.frame.time_s for cycle in decode(data for _, data in unbroken)]
    if not times_s or times_s[0] != start_s:
        copy.execute("DELETE FROM blocks WHERE id = ?", [block])
        return
    copy.execute("DELETE FROM chunks WHERE block = ? AND id > ?", [block, unbroken[-1][0]])
    copy.execute("UPDATE blocks SET end_s = ? WHERE id = ?", [times_s[-1], block])
    copy.execute("UPDATE blocks SET continues = 0 WHERE id = ?", [block + 1])
