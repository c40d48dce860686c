"""The journal's tables, opening them, and bringing an earlier format up to date."""

import json
import sqlite3
import zlib
from pathlib import Path
from typing import Any

import pydantic_core

from smr_edge.core.errors import InputError

FORMAT_VERSION = 2
FILE_NAME = "journal.sqlite"

# A block is a checkpoint and the cycles after it, so each one replays by itself. `time_s` is the
# controller's time, which never runs backwards; `unix_s` is the box's clock, which may.
# All SQL in this package must run on SQLite 3.34 (Debian 11), which has no RETURNING clause.
_FORMAT_1 = """
CREATE TABLE files (sha TEXT PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE setups (digest TEXT PRIMARY KEY, document TEXT NOT NULL, files TEXT NOT NULL, software TEXT);
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, setup TEXT NOT NULL, authority TEXT NOT NULL,
    controller_id INTEGER NOT NULL, continues INTEGER NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL,
    kept INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0);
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
# No stored row is rewritten: the new columns are NULL in the old rows.
_FORMAT_1_TO_2 = """
DROP INDEX IF EXISTS blocks_by_age;
ALTER TABLE setups ADD COLUMN others TEXT;
ALTER TABLE blocks ADD COLUMN software TEXT;
ALTER TABLE events ADD COLUMN details TEXT;
ALTER TABLE history ADD COLUMN quality BLOB;
ALTER TABLE history ADD COLUMN setpoints BLOB;
ALTER TABLE history ADD COLUMN authority TEXT;
ALTER TABLE history ADD COLUMN set_aside TEXT;
CREATE TABLE format (version INTEGER NOT NULL);
INSERT INTO format VALUES (2);
"""
_UPGRADES = (_FORMAT_1, _FORMAT_1_TO_2)  # the one at index N starts from version N
TABLES = ("latest", "setups", "files", "events", "history", "blocks", "checkpoints", "chunks")

# Each commit rewrites about ten pages whole, so small pages spare the flash.
PAGE_BYTES = 1024
_LOG_BYTES = 2**20  # how long the write-ahead log grows before it is copied into the file

_SQLITE_MAGIC = b"SQLite format 3\0"
# SQLite's own version fields in the file's header: offset, and the values that a journal can have there.
_HEADER_VERSIONS = {
    18: (b"\2", b"\1"),  # write version
    19: (b"\2", b"\1"),  # read version
    44: (b"\0\0\0\4", b"\0\0\0\0"),  # schema format
}


class DamagedJournal(sqlite3.DatabaseError):
    """SQLite opens the file, but its tables are not those of a journal."""


def is_damage(error: BaseException) -> bool:
    """Whether the file's content is at fault, as opposed to the disk being full, busy or read-only."""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return True
    return isinstance(error, DamagedJournal | zlib.error | UnicodeDecodeError)


def pack(content: object) -> bytes:
    return zlib.compress(pydantic_core.to_json(content))


def unpack(blob: bytes) -> Any:
    return json.loads(zlib.decompress(blob))


def columns_of(database: sqlite3.Connection, table: str) -> list[str]:
    return [row[1] for row in database.execute(f"PRAGMA table_info({table})")]


def insert_statement(table: str, columns: list[str]) -> str:
    return f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


def open_file(path: Path, mode: str = "ro") -> sqlite3.Connection:
    """A connection that has read and checked nothing yet. `mode` is SQLite's: ro, rw or rwc."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True, check_same_thread=False)


def connect(path: Path, *, create: bool = False) -> sqlite3.Connection:
    """Open a journal to read it; or, with `create`, to write it, in the present format.

    Raises sqlite3.Error for a damaged file, and InputError for one from a later release.
    """
    database = open_file(path, "rwc" if create else "ro")
    try:
        version = format_version(database, path)
        if create:
            _prepare_for_writing(database, version)
    except BaseException:
        database.close()
        raise
    return database


def format_version(database: sqlite3.Connection, path: Path) -> int:
    """The format, told from the tables; 0 for an empty file.

    No checksum covers the version in the header, so a later format must be stated in a table as well.
    """
    try:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:  # such as "unsupported file format"
            raise DamagedJournal(str(error)) from None
        raise
    if not tables:
        return 0
    if "format" in tables:
        (in_header,) = database.execute("PRAGMA user_version").fetchone()
        (in_table,) = database.execute("SELECT max(version) FROM format").fetchone()
        if in_header == in_table and in_table > FORMAT_VERSION:
            raise InputError(f"{path}: has format version {in_table}; this release reads {FORMAT_VERSION}")
    if missing := [table for table in TABLES if table not in tables]:
        raise DamagedJournal(f"it has no table named {missing[0]}")
    return FORMAT_VERSION if "format" in tables else 1


def _prepare_for_writing(database: sqlite3.Connection, version: int) -> None:
    if version == 0:
        database.execute(f"PRAGMA page_size = {PAGE_BYTES}")
    (page_bytes,) = database.execute("PRAGMA page_size").fetchone()
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -512;"
        "PRAGMA secure_delete = OFF;"  # Debian's SQLite would otherwise write zeros over all that expires
        f"PRAGMA wal_autocheckpoint = {_LOG_BYTES // page_bytes};"
        f"PRAGMA journal_size_limit = {2 * _LOG_BYTES};"
    )
    (in_header,) = database.execute("PRAGMA user_version").fetchone()
    if version < FORMAT_VERSION or in_header != FORMAT_VERSION:
        upgrades = "".join(_UPGRADES[version:])
        database.executescript(f"BEGIN; {upgrades} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")


def mend_header(path: Path) -> None:
    """Restore SQLite's version fields. One flipped bit there makes the whole file unreadable or read-only.

    Call it before any connection is open: closing a file drops all of this process's locks on it.
    """
    with path.open("r+b") as file:
        header = file.read(100)
        if len(header) < 100 or not header.startswith(_SQLITE_MAGIC):
            return
        for offset, allowed in _HEADER_VERSIONS.items():
            if not header.startswith(allowed, offset):
                file.seek(offset)
                file.write(allowed[0])
