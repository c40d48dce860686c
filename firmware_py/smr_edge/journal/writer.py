"""The journal of a running controller. A thread of its own touches the disk, so no scan waits for that."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from smr_edge.config.runtime import JournalConfig
from smr_edge.journal import schema
from smr_edge.journal.entries import Checkpoint, Entry, Latest
from smr_edge.journal.events import EventQueue
from smr_edge.journal.folder import StateFolder
from smr_edge.journal.store import Store

FLUSH_PERIOD_S = 0.5
_MOST_WAITING = 5000  # entries in the queue, so that a stalled disk cannot use up the memory
_CLOSE_WAIT_S = 10.0  # a stalled disk must not keep the controller from stopping

log = logging.getLogger(__name__)


class Journal:
    """Takes entries from the scan, and writes them twice a second.

    A full disk or a damaged file raises nothing: `failure` and `doubt` say what went wrong.
    """

    def __init__(self, folder: Path, config: JournalConfig) -> None:
        self.folder = folder
        self._config = config
        self._state_folder = StateFolder(folder)
        try:
            found = self._state_folder.inspect()
        except BaseException:
            self._state_folder.close()
            raise
        self.saved = found.saved
        self.doubt = found.doubt  # why the saved state may not be the last one
        self.last_time_s = found.last_time_s
        self.last_setup = found.last_setup
        self.failure: str | None = None  # why nothing is being recorded just now
        self.needs_checkpoint = True  # cycles were lost, so a new block must start
        self._events = EventQueue(found.previous_run, found.last_setup)
        self._store: Store | None = None
        self._is_damaged = self._overflowed = False
        self._state_is_marked = False
        self._waiting: deque[Entry | Callable[[bool], None]] = deque()
        self._wake = queue.SimpleQueue[None]()  # cheaper to wait on than an event
        self._closing = False
        self._ending_error: Exception | None = None
        self._open_at_start(found.damage)
        self._thread = threading.Thread(target=self._work, name="journal", daemon=True)
        self._thread.start()

    def _open_at_start(self, damage: Exception | None) -> None:
        """Open the journal now, so that readers find one. Salvage is slow, and is left to the thread."""
        try:
            if damage:
                raise damage
            self._store = Store(self._state_folder.journal, self._config)
        except Exception as error:
            self._fail(error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._ending_error = error if isinstance(error, Exception) else None
        self.close()

    def append(self, entry: Entry) -> None:
        """Queue an entry. Once the queue has overflowed, entries are dropped until the next checkpoint."""
        if len(self._waiting) >= _MOST_WAITING:
            self.failure = "the disk does not keep up"
            self.needs_checkpoint = self._overflowed = True
        elif isinstance(entry, Checkpoint):
            self._waiting.append(entry._replace(continues=entry.continues and not self.needs_checkpoint))
            self.needs_checkpoint = self._overflowed = False
        elif not self._overflowed:
            self._waiting.append(entry)

    def flush(self, then: Callable[[bool], None]) -> None:
        """Commit what waits now, then call `then(written)` on the journal's thread."""
        self._waiting.append(then)
        self._wake.put(None)

    def close(self) -> None:
        """Write what waits, record the stop, and unlock the folder."""
        self._closing = True
        self._wake.put(None)
        self._thread.join(_CLOSE_WAIT_S)
        self._state_folder.close()

    def _work(self) -> None:
        try:
            self._shrink_pages()
        except Exception as error:
            self._fail(error)
        while not self._closing:
            with suppress(queue.Empty):
                self._wake.get(timeout=FLUSH_PERIOD_S)
            self._write_waiting()
        self._write_waiting(last=True)
        if self._store:
            self._store.close()

    def _shrink_pages(self) -> None:
        if self._store and self._store.page_bytes > schema.PAGE_BYTES:
            self._store.close()
            self._store = None
            self._state_folder.rewrite_with_small_pages()

    def _write_waiting(self, last: bool = False) -> None:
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
            self._events.collect(entries)
            if last:
                self._events.add_stop(self._ending_error)
            if entries or self._events.unwritten or (callbacks and self._store):
                self._write(entries, commit=bool(callbacks))
        except Exception as error:  # whatever it was, this thread must live to try again
            self._fail(error)
        for callback in callbacks:
            callback(self.failure is None)

    def _write(self, entries: list[Entry], commit: bool) -> None:
        if self._is_damaged:
            self._state_folder.replace_damaged_journal()
            self._is_damaged = False
        if self._store is None:
            self._store = Store(self._state_folder.journal, self._config)
        self._store.write(entries, self._events.unwritten, commit)
        self._events.unwritten.clear()
        saved_state = any(isinstance(entry, Latest) for entry in entries)
        if saved_state and (self.failure or not self._state_is_marked):
            self._state_folder.mark_state_current()
            self._state_is_marked, self.failure = True, None

    def _fail(self, error: Exception) -> None:
        """Note a failure to write, and close the store so that the next write opens it afresh."""
        if self.failure is None:
            log.error("the journal cannot be written: %s", error)
        self.failure, self.needs_checkpoint = str(error) or repr(error), True
        self._state_folder.mark_state_doubtful()
        self._is_damaged |= schema.is_damage(error)
        if self._store:
            self._store.close()
            self._store = None
