"""The newest cycles, in a small file beside the journal, until the next commit takes them in.

A commit to SQLite appends several pages to its log, however little has changed, and all of them reach the
flash. This file is overwritten in place and never synced. The kernel keeps it through a kill of the
controller, but writes it to the flash only about twice a minute.
"""

import os
import struct
from pathlib import Path
from typing import NamedTuple

from smr_edge.core.checksummed import as_record, whole_records

_PLACE = struct.Struct("<qdd")  # the block, the time of the cycle before the chunk, and that of its last


class TailChunk(NamedTuple):
    """Some encoded cycles, and the time of the last of them."""

    end_s: float
    data: bytes


def tail_path(journal: Path) -> Path:
    return journal.with_name(f"{journal.name}-tail")


def read_tail(journal: Path, block: int, after_s: float) -> list[TailChunk]:
    """The chunks that continue `block`, without a gap, from its committed end at `after_s`."""
    try:
        content = tail_path(journal).read_bytes()
    except OSError:
        return []
    chunks = []
    for record in whole_records(content):
        its_block, its_after_s, end_s = _PLACE.unpack_from(record)
        if (its_block, its_after_s) != (block, after_s):
            break
        chunks.append(TailChunk(end_s, record[_PLACE.size :]))
        after_s = end_s
    return chunks


class TailWriter:
    """Writes each chunk with its place in the block, which is how a reader tells it from older content."""

    def __init__(self, journal: Path) -> None:
        self._file = open(os.open(tail_path(journal), os.O_RDWR | os.O_CREAT, 0o644), "r+b")  # noqa: SIM115

    def append(self, block: int, after_s: float, chunk: TailChunk) -> None:
        self._file.write(as_record(_PLACE.pack(block, after_s, chunk.end_s) + chunk.data))
        self._file.flush()

    def start_over(self) -> None:
        """After a commit. What the file still holds no longer continues any block, so readers ignore it."""
        self._file.seek(0)

    def close(self) -> None:
        self._file.close()
