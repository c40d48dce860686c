"""The journal's tables, and opening them."""

import json
import sqlite3
import zlib
from pathlib import Path
from typing import Any

from smr_edge.core.errors import InputError

FORMAT_VERSION = 1
FILE_NAME = "journal.sqlite"

# A block is a checkpoint and the cycles after it, so each one replays by itself. `time_s` is the
# controller's time, which never runs backwards; `unix_s` is the box's clock, which may.
TABLES = """
CREATE TABLE files (sha TEXT PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE setups (digest TEXT PRIMARY KEY, document TEXT NOT NULL, files TEXT NOT NULL, software TEXT);
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, setup TEXT NOT NULL, authority TEXT NOT NULL,
    controller_id INTEGER NOT NULL, continues INTEGER NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL,
    kept INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0);
CREATE INDEX blocks_by_age ON blocks (kept, end_s);
CREATE TABLE checkpoints (block INTEGER PRIMARY KEY REFERENCES blocks ON DELETE CASCADE, state BLOB NOT NULL);
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY, block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE, data BLOB NOT NULL);
CREATE INDEX chunks_by_block ON chunks (block);
CREATE TABLE events (
    id INTEGER PRIMARY KEY, time_s REAL NOT NULL, unix_s REAL NOT NULL, cycle INTEGER NOT NULL,
    kind TEXT NOT NULL, subject TEXT NOT NULL, message TEXT NOT NULL, setup TEXT NOT NULL);
CREATE INDEX events_by_time ON events (time_s);
CREATE TABLE history (
    id INTEGER PRIMARY KEY, time_s REAL NOT NULL, unix_s REAL NOT NULL, setup TEXT NOT NULL,
    state TEXT NOT NULL, condition TEXT NOT NULL, numbers BLOB NOT NULL);
CREATE INDEX history_by_time ON history (time_s);
CREATE TABLE latest (id INTEGER PRIMARY KEY CHECK (id = 1), state BLOB NOT NULL);
"""


def pack(content: object) -> bytes:
    return zlib.compress(json.dumps(content, separators=(",", ":")).encode(), 1)


def unpack(blob: bytes) -> Any:
    return json.loads(zlib.decompress(blob))


def connect(path: Path, *, create: bool = False) -> sqlite3.Connection:
    """Raises sqlite3.Error for a damaged file, and InputError for one from a later release."""
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'ro'}"
    database = sqlite3.connect(uri, uri=True, check_same_thread=False)
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(f"{path}: has format version {version}; this release reads {FORMAT_VERSION}")
        if create:
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -512;"
                "PRAGMA wal_autocheckpoint = 128; PRAGMA journal_size_limit = 1048576;"
            )
            if version == 0:
                database.executescript(f"BEGIN; {TABLES} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
    except (sqlite3.Error, InputError):
        database.close()
        raise
    return database
