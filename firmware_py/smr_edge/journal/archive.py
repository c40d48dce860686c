"""A part of a journal as one file that replays anywhere."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from smr_edge.core.files import replacing
from smr_edge.journal import schema
from smr_edge.journal.reader import Reader
from smr_edge.journal.store import merge_tail

_BLOCKS_IN_RANGE = "SELECT id FROM blocks WHERE end_s >= :from_s AND start_s <= :to_s"
_ROWS_IN_RANGE = {
    "blocks": f"id IN ({_BLOCKS_IN_RANGE})",
    "checkpoints": f"block IN ({_BLOCKS_IN_RANGE})",
    "chunks": f"block IN ({_BLOCKS_IN_RANGE})",
    "events": "time_s BETWEEN :from_s AND :to_s",
    "history": "time_s BETWEEN :from_s AND :to_s",
}
_SETUPS_USED = "SELECT setup FROM blocks UNION SELECT setup FROM history UNION SELECT setup FROM events"


def write_archive(reader: Reader, from_s: float, to_s: float, path: Path) -> None:
    """Copy all that was recorded in a span, with the configurations and bundles that it needs."""

    def write() -> None:
        with replacing(path) as scratch, closing(schema.connect(scratch, create=True)) as archive:
            reader.database.execute("BEGIN")  # one view, whatever a running controller prunes meanwhile
            with archive, reader.database:
                for table, where in _ROWS_IN_RANGE.items():
                    _copy(reader.database, archive, table, where, {"from_s": from_s, "to_s": to_s})
                merge_tail(archive, reader.path)
                _copy_setups(reader.database, archive)
            archive.execute("PRAGMA journal_mode = DELETE")  # so that it opens from a read-only place

    reader.despite_damage(write)


def _copy_setups(source: sqlite3.Connection, archive: sqlite3.Connection) -> None:
    used = {digest for (digest,) in archive.execute(_SETUPS_USED)}
    for digest, files in source.execute("SELECT digest, files FROM setups ORDER BY rowid").fetchall():
        if digest in used:
            _copy(source, archive, "setups", "digest = :digest", {"digest": digest})
            for sha in json.loads(files).values():
                _copy(source, archive, "files", "sha = :sha", {"sha": sha})


def _copy(
    source: sqlite3.Connection, archive: sqlite3.Connection, table: str, where: str, values: dict[str, object]
) -> None:
    rows = source.execute(f"SELECT * FROM {table} WHERE {where}", values)
    archive.executemany(schema.insert_statement(table, [column[0] for column in rows.description]), rows)
