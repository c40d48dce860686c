"""Reading a journal, also while a controller writes it."""

import json
import math
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from smr_edge.core.decision import Authority
from smr_edge.core.errors import InputError
from smr_edge.core.findings import State
from smr_edge.core.frame import Floats
from smr_edge.journal import schema
from smr_edge.journal.cycles import Recorded, decode
from smr_edge.journal.setup import Setup


class Block(NamedTuple):
    id: int
    setup: str
    authority: Authority
    controller_id: int
    continues: bool
    start_s: float
    end_s: float
    release: str  # of the software that made it


class LoggedEvent(NamedTuple):
    time_s: float
    unix_s: float
    cycle: int
    kind: str
    subject: str
    message: str
    setup: str


class HistoryRow(NamedTuple):
    time_s: float
    unix_s: float
    setup: str
    state: str
    condition: str
    numbers: Floats  # the channels, NaN where not good, then the set points that the plant followed


class Reader:
    def __init__(self, database: sqlite3.Connection) -> None:
        self.database = database

    def blocks(self, from_s: float = -math.inf, to_s: float = math.inf) -> list[Block]:
        columns = ", ".join(Block._fields[:-1]) + ", (SELECT software FROM setups WHERE digest = setup)"
        query = f"SELECT {columns} FROM blocks WHERE end_s >= ? AND start_s <= ? ORDER BY id"
        return [Block(*row) for row in self.database.execute(query, (from_s, to_s))]

    def load(self, block: Block) -> tuple[State, Iterator[Recorded]] | None:
        """A block's checkpoint and cycles; None if a running controller has just pruned it."""
        execute = self.database.execute
        chunks = execute("SELECT data FROM chunks WHERE block = ? ORDER BY id", [block.id]).fetchall()
        row = execute("SELECT state FROM checkpoints WHERE block = ?", [block.id]).fetchone()
        return (schema.unpack(row[0]), decode(data for (data,) in chunks)) if row else None

    def setup(self, digest: str) -> Setup:
        execute = self.database.execute
        document, shas = execute("SELECT document, files FROM setups WHERE digest = ?", [digest]).fetchone()
        files = {
            name: execute("SELECT content FROM files WHERE sha = ?", [sha]).fetchone()[0]
            for name, sha in json.loads(shas).items()
        }
        return Setup(json.loads(document), files)

    def point_names(self, setpoints: bool = True) -> dict[str, list[str]]:
        """For each setup, oldest first, its channels and then its set points."""
        rows = self.database.execute("SELECT digest, document FROM setups ORDER BY rowid")
        plants = {digest: json.loads(document)["plant"] for digest, document in rows}
        groups = ("channels", "setpoints") if setpoints else ("channels",)
        return {
            digest: [point["name"] for group in groups for point in plant.get(group, ())]
            for digest, plant in plants.items()
        }

    def events(self, from_s: float = -math.inf, to_s: float = math.inf, last: int = -1) -> list[LoggedEvent]:
        query = (
            f"SELECT {', '.join(LoggedEvent._fields)} FROM events WHERE time_s BETWEEN ? AND ? "
            "ORDER BY time_s DESC, id DESC LIMIT ?"
        )
        return [LoggedEvent(*row) for row in self.database.execute(query, (from_s, to_s, last))][::-1]

    def history(self, from_s: float = -math.inf, to_s: float = math.inf) -> Iterator[HistoryRow]:
        # In pages, since one long read would let a running controller's write-ahead log grow.
        query = (
            f"SELECT {', '.join(HistoryRow._fields)} FROM history WHERE time_s BETWEEN ? AND ? "
            "ORDER BY time_s LIMIT 5000"
        )
        while rows := self.database.execute(query, (from_s, to_s)).fetchall():
            for time_s, unix_s, setup, state, condition, numbers in rows:
                yield HistoryRow(time_s, unix_s, setup, state, condition, np.frombuffer(numbers, "<f4"))
            from_s = math.nextafter(rows[-1][0], math.inf)

    def time_at(self, unix_s: float) -> float:
        """The controller's time that is nearest to a reading of the box's clock."""
        query = "SELECT time_s, unix_s FROM history ORDER BY abs(unix_s - ?) LIMIT 1"
        time_s, nearest_unix_s = self.database.execute(query, [unix_s]).fetchone() or (0.0, 0.0)
        return time_s + unix_s - nearest_unix_s


@contextmanager
def read_journal(place: Path) -> Iterator[Reader]:
    """`place` is a state folder, or a journal file such as an incident's archive."""
    path = place / schema.FILE_NAME if place.is_dir() else place
    if not path.is_file():
        raise InputError(f"{place}: holds no journal")
    try:
        with closing(schema.connect(path)) as database:
            yield Reader(database)
    except (sqlite3.Error, zlib.error) as error:
        raise InputError(f"{path}: not readable as a journal: {error}") from None
