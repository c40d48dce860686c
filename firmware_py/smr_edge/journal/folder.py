"""The state folder: its lock, what a start finds in it, and replacing a damaged journal."""

import fcntl
import logging
import os
import shutil
import sqlite3
import time
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.state import Snapshot
from smr_edge.journal import schema
from smr_edge.journal.events import CONTROLLER, STOPPED, Moment, PreviousRun
from smr_edge.journal.reader import Reader
from smr_edge.journal.salvage import salvage
from smr_edge.journal.setup import Setup
from smr_edge.journal.tail import read_tail

# Empty marker files, which show that the saved state can be trusted. A failure to write deletes them, as
# deleting works even on a full disk.
_STATE_IS_CURRENT = "state-is-current"
_NO_STATE_YET = "no-state-yet"
_RESTORED = "restored-from-backup"  # there until the restored controller has saved a state of its own

_DAMAGED_PREFIX = "damaged-"
_LARGEST_REWRITE_BYTES = 512 * 2**20  # new cycles wait in memory meanwhile
_SQLITE_SUFFIXES = ("", "-wal", "-shm")
_UNREADABLE = (sqlite3.Error, zlib.error, LookupError, TypeError, ValueError)

log = logging.getLogger(__name__)


class Found(NamedTuple):
    """What a starting controller finds in the folder, left by the one that last used it."""

    saved: Snapshot | None = None
    doubt: str | None = None  # why the saved state may not be the last one
    last_time_s: float | None = None  # of the last recorded cycle
    previous_run: PreviousRun | None = None
    last_setup: Setup | None = None
    damage: Exception | None = None


class StateFolder:
    """Locks the folder against a second controller until it is closed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = path / schema.FILE_NAME
        self._copy = path / "unfinished-copy.sqlite"
        path.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._descriptor = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise OperationError(f"{path}: another controller is using this state folder") from None

    def close(self) -> None:
        os.close(self._descriptor)

    def inspect(self) -> Found:
        """Read the saved state and the end of the record. Raises InputError only for a later format."""
        try:
            return self._inspect()
        except OSError as error:
            return _unreadable(error)

    def _inspect(self) -> Found:
        is_current = (self.path / _STATE_IS_CURRENT).exists()
        used_before = is_current or self.journal.exists() or any(self.path.glob(f"{_DAMAGED_PREFIX}*"))
        if not used_before:
            with suppress(OSError):
                (self.path / _NO_STATE_YET).touch()
            return Found()
        found = _read_journal(self.journal) if self.journal.exists() else Found()
        if (self.path / _RESTORED).exists():
            # The box that was backed up may still run, so this one draws an id of its own.
            saved = found.saved and found.saved | {"controller_id": None}
            run = found.previous_run
            if run and not run.stop_is_recorded:
                run = run._replace(orderly=None, ends_with_backup=True)
            return found._replace(saved=saved, previous_run=run, doubt="the state was restored from a backup")
        if found.doubt is None:
            if found.saved is None and (is_current or not (self.path / _NO_STATE_YET).exists()):
                return found._replace(doubt="the saved state is missing")
            if found.saved is not None and not is_current:
                return found._replace(doubt="the disk was failing when the controller last stopped")
        return found

    def mark_state_current(self) -> None:
        (self.path / _STATE_IS_CURRENT).touch()
        for name in (_NO_STATE_YET, _RESTORED):
            (self.path / name).unlink(missing_ok=True)

    def mark_state_restored(self) -> None:
        """Make the next start doubt the saved state, so that only a person can raise the plant."""
        (self.path / _RESTORED).touch()
        self.mark_state_doubtful()
        os.fsync(self._descriptor)

    def mark_state_doubtful(self) -> None:
        for name in (_STATE_IS_CURRENT, _NO_STATE_YET):
            with suppress(OSError):
                (self.path / name).unlink()

    def replace_damaged_journal(self) -> None:
        """Keep the damaged file as `damaged-*`, and put what can be read of it in its place."""
        try:
            incomplete = self._make_copy()
            loss = f"some rows of {', '.join(incomplete)} were lost" if incomplete else "no row was lost"
            log.warning("the damaged journal was salvaged: %s", loss)
        except (OSError, *_UNREADABLE) as error:
            log.error("the damaged journal is set aside, and a new one begins empty: %s", error)
        prefix = f"{_DAMAGED_PREFIX}{time.time_ns()}-"
        for suffix in _SQLITE_SUFFIXES:
            name = schema.FILE_NAME + suffix
            with suppress(FileNotFoundError):
                (self.path / name).rename(self.path / (prefix + name))
        if self._copy.exists():
            self._copy.rename(self.journal)
        os.fsync(self._descriptor)

    def rewrite_with_small_pages(self) -> None:
        """Replace a journal with format 1's large pages by a copy. It stays as it is unless all goes well."""
        try:
            if self.journal.stat().st_size > _LARGEST_REWRITE_BYTES:
                raise OSError("it is too large to copy while the controller runs")
            with closing(schema.open_file(self.journal, "rw")) as database:
                (busy, _, _) = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if busy or self._make_copy():
                raise OSError("it is in use or damaged")
        except (OSError, *_UNREADABLE) as error:
            log.warning("the journal keeps its large pages, which wear the flash more: %s", error)
            _remove_database(self._copy)
            return
        for suffix in _SQLITE_SUFFIXES[1:]:  # the log is empty, so a kill at any point here loses nothing
            (self.path / (schema.FILE_NAME + suffix)).unlink(missing_ok=True)
        self._copy.replace(self.journal)
        os.fsync(self._descriptor)

    def _make_copy(self) -> list[str]:
        """Copy all that is readable, and return the tables that lost rows. A failure leaves no copy."""
        _remove_database(self._copy)  # a kill may have left half of one
        if shutil.disk_usage(self.path).free < 2 * self.journal.stat().st_size:
            raise OSError("a copy would leave too little room on the disk")
        try:
            return salvage(self.journal, self._copy)
        except BaseException:
            _remove_database(self._copy)
            raise


def _remove_database(path: Path) -> None:
    for suffix in _SQLITE_SUFFIXES:
        path.with_name(path.name + suffix).unlink(missing_ok=True)


def _read_journal(path: Path) -> Found:
    with suppress(OSError):
        schema.mend_header(path)
    try:
        with closing(schema.open_file(path)) as database:
            found = _read_state(database, path)
    except sqlite3.OperationalError:
        return _read_without_log(path)
    except _UNREADABLE as error:
        return _unreadable(error)
    with suppress(*_UNREADABLE), closing(Reader(path)) as reader:
        found = found._replace(previous_run=_previous_run(reader, found.last_time_s))
    with suppress(InputError, *_UNREADABLE), closing(Reader(path)) as reader:
        found = found._replace(last_setup=reader.last_setup())
    return found


def _read_without_log(path: Path) -> Found:
    """On a full or read-only disk SQLite cannot index its write-ahead log, but it can read the main file."""
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
            found = _read_state(database, path)
    except _UNREADABLE as error:
        return _unreadable(error)
    write_ahead_log = path.with_name(f"{path.name}-wal")
    if write_ahead_log.exists() and write_ahead_log.stat().st_size:
        return found._replace(doubt="the newest part of the journal cannot be read")
    return found


def _read_state(database: sqlite3.Connection, path: Path) -> Found:
    """Each part is read by itself and without an index, so that damage elsewhere does not cost the state."""
    if schema.format_version(database, path) == 0:
        return Found()
    try:
        row = database.execute("SELECT state FROM latest").fetchone()
        found = Found(saved=schema.unpack(row[0]) if row else None)
    except _UNREADABLE as error:
        found = _unreadable(error)
    with suppress(*_UNREADABLE):
        found = found._replace(last_time_s=_last_time_s(database, path))
    return found


def _unreadable(error: Exception) -> Found:
    # A state that does not decompress is simply replaced by the next one.
    damage = error if schema.is_damage(error) and not isinstance(error, zlib.error) else None
    return Found(doubt=f"the saved state is unreadable: {error}", damage=damage)


def _last_time_s(database: sqlite3.Connection, path: Path) -> float | None:
    row = database.execute("SELECT id, end_s FROM blocks ORDER BY id DESC LIMIT 1").fetchone()
    if row is None:
        return None
    tail = read_tail(path, *row)
    return tail[-1].end_s if tail else row[1]


def _previous_run(reader: Reader, last_time_s: float | None) -> PreviousRun | None:
    if last_time_s is None:
        return None
    block = reader.blocks(last_time_s)[-1]
    if (loaded := reader.load(block)) is None:
        return None
    checkpoint, cycles = loaded[0], list(loaded[1])
    end = Moment(cycles[-1].frame.time_s, cycles[-1].unix_s, checkpoint["cycle"] + len(cycles), block.setup)
    starts_and_stops = reader.events(last=1, kinds=[CONTROLLER])
    if not starts_and_stops:
        return PreviousRun(end, block.authority, stop_is_recorded=False, orderly=None)
    last = starts_and_stops[0]
    stopped = last.subject == STOPPED
    return PreviousRun(end, block.authority, stopped, orderly=stopped and last.details["orderly"])
