"""A part of a journal as one file that replays anywhere."""

from contextlib import closing
from pathlib import Path

from smr_edge.core.files import replacing
from smr_edge.journal import schema
from smr_edge.journal.reader import Reader
from smr_edge.journal.store import add_setup

_IN_RANGE = "SELECT id FROM blocks WHERE end_s >= :from_s AND start_s <= :to_s"
_ROWS = {
    "blocks": f"id IN ({_IN_RANGE})",
    "checkpoints": f"block IN ({_IN_RANGE})",
    "chunks": f"block IN ({_IN_RANGE})",
    "events": "time_s BETWEEN :from_s AND :to_s",
    "history": "time_s BETWEEN :from_s AND :to_s",
}


def write_archive(reader: Reader, from_s: float, to_s: float, path: Path) -> None:
    with replacing(path) as scratch, closing(schema.connect(scratch, create=True)) as archive:
        reader.database.execute("BEGIN")  # one view, whatever a running controller prunes meanwhile
        with archive, reader.database:
            for table, where in _ROWS.items():
                rows = reader.database.execute(
                    f"SELECT * FROM {table} WHERE {where}", {"from_s": from_s, "to_s": to_s}
                )
                archive.executemany(
                    f"INSERT INTO {table} VALUES ({','.join('?' * len(rows.description))})", rows
                )
            used = "SELECT setup FROM blocks UNION SELECT setup FROM history UNION SELECT setup FROM events"
            for (digest,) in archive.execute(used).fetchall():
                add_setup(archive, reader.setup(digest))
        archive.execute("PRAGMA journal_mode = DELETE")  # so that it opens from a read-only place
