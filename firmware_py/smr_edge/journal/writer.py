"""The state folder's owner. The disk is touched on a thread of its own, so it can never stall a scan."""

import fcntl
import logging
import os
import sqlite3
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from smr_edge.config.runtime import JournalConfig
from smr_edge.core.errors import OperationError
from smr_edge.core.findings import State
from smr_edge.journal import schema
from smr_edge.journal.store import Checkpoint, Entry, Latest, Store

FLUSH_PERIOD_S = 0.5
_MOST_WAITING = 5000
_MARKER = "state-is-current"

log = logging.getLogger(__name__)


def _lock(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise OperationError(f"{folder}: another controller is using this state folder") from None
    return descriptor


class Journal:
    """A full disk or a damaged file raises nothing: `failure` and `doubt` say what went wrong."""

    def __init__(self, folder: Path, config: JournalConfig) -> None:
        self.folder = folder
        self._config = config
        self._store: Store | None = None
        self._waiting: deque[Entry | Callable[[bool], None]] = deque()
        self._wake = threading.Event()
        self._closing = False
        self._marked = False
        self._lock_fd = _lock(folder)
        self.failure: str | None = None  # why nothing is being recorded just now
        self.needs_checkpoint = True  # cycles were lost, so a new block must start
        self.doubt: str | None = None  # why the saved state may not be the last one
        self.saved: State | None = None
        self.last_time_s: float | None = None
        self._open()
        self._thread = threading.Thread(target=self._work, name="journal", daemon=True)
        self._thread.start()

    def _open(self) -> None:
        path, marker = self.folder / schema.FILE_NAME, self.folder / _MARKER
        try:
            self._store = Store(path, self._config)
            self.last_time_s, self.saved = self._store.last_time_s(), self._store.latest()
        except (sqlite3.Error, zlib.error, ValueError) as error:
            self.doubt = f"the saved state is unreadable: {error}"
            self._fail(error)
        if self.saved is None and (marker.exists() or any(self.folder.glob("damaged-*"))):
            self.doubt = self.doubt or "the saved state is missing"
        elif self.saved is not None and not marker.exists():
            self.doubt = "the disk was failing when the controller last stopped"

    def append(self, entry: Entry) -> None:
        if len(self._waiting) >= _MOST_WAITING:
            self.failure, self.needs_checkpoint = "the disk does not keep up", True
        elif isinstance(entry, Checkpoint):
            self._waiting.append(entry._replace(continues=entry.continues and not self.needs_checkpoint))
            self.needs_checkpoint = False
        elif not self.needs_checkpoint:
            self._waiting.append(entry)

    def flush(self, then: Callable[[bool], None]) -> None:
        """Write what waits now, then call `then(written)` on the journal's thread."""
        self._waiting.append(then)
        self._wake.set()

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(timeout=10)
        os.close(self._lock_fd)

    def _work(self) -> None:
        while not self._closing:
            self._wake.wait(FLUSH_PERIOD_S)
            self._wake.clear()
            self._write_waiting()
        self._write_waiting()
        if self._store:
            self._store.close()

    def _write_waiting(self) -> None:
        entries: list[Entry] = []
        callbacks = []
        with suppress(IndexError):
            while True:
                item = self._waiting.popleft()
                if callable(item):
                    callbacks.append(item)
                else:
                    entries.append(item)
        try:
            self._write(entries)
        except Exception as error:  # whatever it was, this thread must live to try again
            self._fail(error)
        for callback in callbacks:
            callback(self.failure is None)

    def _write(self, entries: list[Entry]) -> None:
        if not entries:
            return
        if self._store is None:
            self._store = Store(self.folder / schema.FILE_NAME, self._config)
        self._store.write(entries)
        if (self.failure or not self._marked) and any(isinstance(entry, Latest) for entry in entries):
            (self.folder / _MARKER).touch()
            self._marked, self.failure = True, None

    def _fail(self, error: Exception) -> None:
        if self.failure is None:
            log.error("the journal cannot be written: %s", error)
        self.failure, self.needs_checkpoint = str(error), True
        with suppress(OSError):  # removing a file works even on a full disk
            (self.folder / _MARKER).unlink(missing_ok=True)
        if self._store:
            self._store.close()
            self._store = None
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            self._set_aside()

    def _set_aside(self) -> None:
        """Keep a damaged journal for its owner to salvage, and start a new one."""
        with suppress(OSError):
            for path in list(self.folder.glob(f"{schema.FILE_NAME}*")):
                path.rename(path.with_name(f"damaged-{int(time.time())}-{path.name}"))
