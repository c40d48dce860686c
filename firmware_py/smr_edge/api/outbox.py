"""The webhook's undelivered messages, kept on disk apart from the journal.

The file has two slots of fixed size that are overwritten in turn. Its space is taken while the disk has
room, so it can still be written once the disk is full, and a torn write leaves the other slot whole.
"""

import json
import logging
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from smr_edge.core.checksummed import as_record, whole_records

Message = dict[str, Any]

FILE_NAME = "webhook-outbox"
MOST_MESSAGES = 200
_VERSION = 1
_SLOT_BYTES = 256 * 2**10

log = logging.getLogger(__name__)


class Outbox:
    """A bounded queue of messages. Each of `folders` holds a copy, and the newest copy counts."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._paths = [folder / FILE_NAME for folder in folders]
        self._next_slot: dict[Path, int] = {}
        self._failing: set[Path] = set()
        self.messages: list[Message] = []
        self._revision = self._sequence = 0
        for path in self._paths:
            self._load(path)

    def _load(self, path: Path) -> None:
        slots = _read_slots(path)
        newest = max(slots, key=lambda slot: slots[slot]["revision"], default=None)
        self._next_slot[path] = 1 if newest == 0 else 0
        if newest is not None and slots[newest]["revision"] > self._revision:
            content = slots[newest]
            self._revision, self._sequence = content["revision"], content["sequence"]
            self.messages = content["messages"]

    def add(self, message: Message) -> None:
        """Number the message and queue it. If there are too many, the oldest of the least urgent goes."""
        self._sequence += 1
        self.messages.append(message | {"sequence": self._sequence})
        if len(self.messages) > MOST_MESSAGES:
            self._drop_one()

    def _drop_one(self) -> None:
        less_urgent = (message for message in self.messages if message["priority"] != "high")
        dropped = next(less_urgent, self.messages[0])
        self.messages.remove(dropped)
        log.warning("the webhook's queue is full: the message about %s is dropped", dropped["subject"])

    def remove(self, message: Message) -> None:
        self.messages = [other for other in self.messages if other is not message]

    def encoded(self) -> bytes:
        """The present content, for `store`."""
        self._revision += 1
        counters = {"version": _VERSION, "revision": self._revision, "sequence": self._sequence}
        while True:
            record = as_record(zlib.compress(json.dumps(counters | {"messages": self.messages}).encode()))
            if len(record) <= _SLOT_BYTES:
                return record
            self._drop_one()

    def store(self, record: bytes) -> None:
        """Write and sync each copy. It may block, and may run on another thread. A failure is only logged."""
        for path in self._paths:
            try:
                _write_slot(path, self._next_slot[path], record)
            except OSError as error:
                if path not in self._failing:
                    log.error("%s cannot be written: %s", path, error.strerror)
                self._failing.add(path)
            else:
                self._next_slot[path] = 1 - self._next_slot[path]
                self._failing.discard(path)


def _read_slots(path: Path) -> dict[int, dict[str, Any]]:
    """The contents of the slots that are whole, by slot number."""
    try:
        data = path.read_bytes()
    except OSError:
        return {}
    slots = {}
    for slot in (0, 1):
        if record := next(whole_records(data[slot * _SLOT_BYTES :]), None):
            content = json.loads(zlib.decompress(record))
            if content["version"] == _VERSION:
                slots[slot] = content
    return slots


def _write_slot(path: Path, slot: int, record: bytes) -> None:
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
        # Real zeros, since space that is only reserved may need more room when it is first written.
        size_bytes = file.seek(0, os.SEEK_END)
        file.write(bytes(max(0, 2 * _SLOT_BYTES - size_bytes)))
        file.seek(slot * _SLOT_BYTES)
        file.write(record)
        file.flush()
        os.fdatasync(file.fileno())
