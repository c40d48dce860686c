"""Reading a journal of any format so far, also while a controller writes it."""

import heapq
import json
import logging
import math
import re
import sqlite3
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from smr_edge.core.decision import Authority, Consequence, Priority
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Codes, Floats
from smr_edge.core.state import Snapshot
from smr_edge.journal import schema
from smr_edge.journal.cycles import Recorded, decode
from smr_edge.journal.events import CONTROLLER, STARTED
from smr_edge.journal.salvage import salvage as salvage_file
from smr_edge.journal.setup import Setup
from smr_edge.journal.tail import read_tail

T = TypeVar("T")

_HISTORY_PAGE_ROWS = 5000
_EVENT_COLUMNS = ("time_s", "unix_s", "cycle", "kind", "subject", "message", "setup", "id", "details")
# False only where damage has cost a configuration. In the queries, a `+` before a column keeps SQLite from
# choosing an index for that condition.
_HAS_ITS_SETUP = "setup IN (SELECT digest FROM setups)"

log = logging.getLogger(__name__)


class Block(NamedTuple):
    """A checkpoint and the cycles that follow it."""

    id: int
    setup: str
    authority: Authority
    controller_id: int
    continues: bool
    start_s: float
    end_s: float
    release: str  # of the software that made it


class LoggedEvent(NamedTuple):
    """A stored event. The fields after `id` have their defaults in rows that an earlier release wrote."""

    time_s: float
    unix_s: float
    cycle: int
    kind: str
    subject: str
    message: str
    setup: str
    id: int = 0
    advised: bool = False
    priority: Priority | None = None
    consequence: Consequence | None = None
    cause: str | None = None
    details: dict[str, Any] = {}  # all that was stored besides kind, subject and message, by name


class Outage(NamedTuple):
    """From the last recorded cycle of one run of the controller to the first of the next."""

    from_s: float
    to_s: float
    from_unix_s: float
    to_unix_s: float
    orderly: bool | None  # whether it began with a stop; None if the record does not say


class HistoryRow(NamedTuple):
    """One sample of the long history. The fields after `numbers` have their defaults in format 1."""

    time_s: float
    unix_s: float
    setup: str
    state: str
    condition: str
    numbers: Floats  # the channels, NaN where not good, then the set points that the plant followed
    quality: Codes | None = None  # of each channel, after validation
    setpoints: Floats | None = None  # what passed the guard; in advisory authority, the advice
    authority: Authority | None = None
    set_aside: tuple[str, ...] = ()  # the sensors that a detector blamed
    id: int = 0


class Reader:
    """Queries on one journal file. With `salvage`, damage makes it go on with a copy of what is readable."""

    def __init__(self, path: Path, salvage: bool = False) -> None:
        self.path = path
        self._may_salvage = salvage
        self._cleanup = ExitStack()
        self._columns: dict[str, list[str]] = {}
        try:
            self._open(path)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            self._switch_to_salvaged_copy(error)

    def close(self) -> None:
        self._cleanup.close()

    def _open(self, path: Path) -> None:
        self.database = schema.connect(path)
        self._cleanup.callback(self.database.close)
        self._columns.clear()

    def _switch_to_salvaged_copy(self, error: Exception) -> None:
        """Open a copy of what is readable. Raises `error` if it is not damage, or salvage is not allowed."""
        if not (self._may_salvage and schema.is_damage(error)):
            raise error
        self._may_salvage = False
        copy = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()), schema.FILE_NAME)
        try:
            incomplete = salvage_file(self.path, copy)
        except BaseException:
            self.close()
            raise
        loss = f"some rows of {', '.join(incomplete)} are lost" if incomplete else "no row is lost"
        log.warning("%s is damaged (%s). Using what can be read: %s.", self.path, error, loss)
        self._open(copy)

    def despite_damage(self, read: Callable[[], T]) -> T:
        """Call `read`, and call it again on the salvaged copy if it meets damage."""
        try:
            return read()
        except (sqlite3.Error, zlib.error, UnicodeDecodeError) as error:
            self._switch_to_salvaged_copy(error)
        return read()

    def _rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        return self.despite_damage(lambda: self.database.execute(query, values).fetchall())

    def _select(self, table: str, columns: Sequence[str]) -> str:
        """The start of a query. A column that the file's format lacks reads as NULL."""
        if table not in self._columns:
            self._columns[table] = schema.columns_of(self.database, table)
        present = [name if name in self._columns[table] else "NULL" for name in columns]
        return f"SELECT {', '.join(present)} FROM {table}"

    def blocks(self, from_s: float = -math.inf, to_s: float = math.inf) -> list[Block]:
        """The blocks of full-rate frames that overlap a span, oldest first."""
        select = self._select("blocks", [*Block._fields[:-1], "software"])
        in_span = "(end_s >= ? OR id = (SELECT max(id) FROM blocks)) AND start_s <= ?"
        rows = self._rows(f"{select} WHERE {in_span} AND {_HAS_ITS_SETUP} ORDER BY id", (from_s, to_s))
        # Format 1 kept the release only with each configuration.
        release_of_setup = dict(self._rows("SELECT digest, software FROM setups"))
        blocks = [Block._make((*row[:-1], row[-1] or release_of_setup[row[1]])) for row in rows]
        if blocks and (tail := read_tail(self.path, blocks[-1].id, blocks[-1].end_s)):
            blocks[-1] = blocks[-1]._replace(end_s=tail[-1].end_s)
        return [block for block in blocks if block.end_s >= from_s]

    def load(self, block: Block) -> tuple[Snapshot, Iterator[Recorded]] | None:
        """A block's checkpoint and cycles; None if a running controller has just pruned it."""
        return self.despite_damage(lambda: self._load(block.id))

    def _load(self, block: int) -> tuple[Snapshot, Iterator[Recorded]] | None:
        # One query for the chunks and their end, so that a commit cannot come between them.
        query = "SELECT data, end_s FROM chunks JOIN blocks ON blocks.id = block WHERE block = ?"
        rows = self.database.execute(f"{query} ORDER BY chunks.id", [block]).fetchall()
        state = self.database.execute("SELECT state FROM checkpoints WHERE block = ?", [block]).fetchone()
        if not (rows and state):
            return None
        chunks = [data for data, _ in rows]
        chunks += [chunk.data for chunk in read_tail(self.path, block, after_s=rows[-1][1])]
        return schema.unpack(state[0]), iter(list(decode(chunks)))

    def setup(self, digest: str) -> Setup:
        """The configuration and bundles that have this digest."""
        try:
            select = self._select("setups", ("document", "files", "others"))
            ((document, shas, others),) = self._rows(f"{select} WHERE digest = ?", [digest])
            files = {}
            for name, sha in json.loads(shas).items():
                ((files[name],),) = self._rows("SELECT content FROM files WHERE sha = ?", [sha])
            return Setup(json.loads(document), files, others and json.loads(others))
        except ValueError:
            raise InputError(f"{self.path}: the configuration {digest} is missing or damaged") from None

    def last_setup(self) -> Setup | None:
        """The configuration and bundles of the newest recorded cycle, or None if there is none."""
        rows = self._rows(f"SELECT setup FROM blocks WHERE {_HAS_ITS_SETUP} ORDER BY id DESC LIMIT 1")
        return self.setup(rows[0][0]) if rows else None

    def point_names(self, setpoints: bool = True) -> dict[str, list[str]]:
        """For each setup, oldest first, its channels and then its set points."""
        rows = self._rows("SELECT digest, document FROM setups ORDER BY rowid")
        plants = {digest: json.loads(document)["plant"] for digest, document in rows}
        groups = ("channels", "setpoints") if setpoints else ("channels",)
        return {
            digest: [point["name"] for group in groups for point in plant.get(group, ())]
            for digest, plant in plants.items()
        }

    def events(
        self,
        from_s: float = -math.inf,
        to_s: float = math.inf,
        last: int = -1,
        *,
        before_id: int | None = None,
        kinds: Collection[str] = (),
        containing: str | None = None,
    ) -> list[LoggedEvent]:
        """The newest `last` events that match (all for -1), oldest first.

        To page back, pass the id of the oldest event so far as `before_id`. `containing` is plain text to
        find in the subject or the message, in either case; an underscore and a space count as the same.
        """
        conditions = ["time_s BETWEEN ? AND ?"]
        values: list[object] = [from_s, to_s]
        if before_id is not None:
            conditions.append("(time_s, id) < (SELECT time_s, id FROM events WHERE id = ?)")
            values.append(before_id)
        if kinds:
            conditions.append(f"kind IN ({', '.join('?' * len(kinds))})")
            values += kinds
        if containing:
            conditions.append(r"replace(subject || char(10) || message, '_', ' ') LIKE ? ESCAPE '\'")
            literal = re.sub(r"[%\\]", r"\\\g<0>", containing.replace("_", " "))
            values.append(f"%{literal}%")
        query = f"{self._select('events', _EVENT_COLUMNS)} WHERE {' AND '.join(conditions)}"
        rows = self._rows(f"{query} ORDER BY time_s DESC, id DESC LIMIT ?", [*values, last])
        return [_logged_event(row) for row in reversed(rows)]

    def outages(self, from_s: float = -math.inf, to_s: float = math.inf) -> list[Outage]:
        """The times in which no controller was recording, that overlap a span and have since ended."""
        outages = []
        for event in self.events(from_s, kinds=[CONTROLLER]):
            previous = event.details.get("previous") if event.subject == STARTED else None
            if previous and previous["time_s"] <= to_s:
                from_unix_s, orderly = previous["unix_s"], previous["orderly"]
                outages.append(Outage(previous["time_s"], event.time_s, from_unix_s, event.unix_s, orderly))
        return outages

    def history(self, from_s: float = -math.inf, to_s: float = math.inf) -> Iterator[HistoryRow]:
        """The samples of the long history in a span, oldest first."""
        # In pages, since one long read would let a running controller's write-ahead log grow.
        query = (
            f"{self._select('history', HistoryRow._fields)} "
            f"WHERE time_s BETWEEN ? AND ? AND +{_HAS_ITS_SETUP} ORDER BY time_s LIMIT {_HISTORY_PAGE_ROWS}"
        )
        while rows := self._rows(query, (from_s, to_s)):
            yield from map(_history_row, rows)
            from_s = math.nextafter(rows[-1][0], math.inf)

    def stored_after(self, event_id: int, history_id: int, limit: int) -> list[LoggedEvent | HistoryRow]:
        """Up to `limit` of the events and samples after these two, in the order in which they happened."""
        self.database.execute("BEGIN")  # one view, so that no commit comes between the two queries
        with self.database:
            events = self._rows(
                f"{self._select('events', _EVENT_COLUMNS)} WHERE id > ? ORDER BY id LIMIT ?",
                (event_id, limit),
            )
            select = self._select("history", HistoryRow._fields)
            samples = self._rows(
                f"{select} WHERE id > ? AND +{_HAS_ITS_SETUP} ORDER BY id LIMIT ?", (history_id, limit)
            )
        merged: Iterable[LoggedEvent | HistoryRow] = heapq.merge(
            map(_logged_event, events), map(_history_row, samples), key=lambda row: row.time_s
        )
        return list(islice(merged, limit))

    def id_reached(
        self, table: Literal["events", "history"], row_id: int, time_s: float, unix_s: float
    ) -> int:
        """`row_id` if that row still has these times, else the last id that surely came before it, or 0.

        Ids are used again after a power cut has taken the newest rows, and in a journal that began anew.
        """
        earlier = "id <= ? AND +time_s <= ? AND unix_s <= ?"
        rows = self._rows(
            f"SELECT id FROM {table} WHERE {earlier} ORDER BY id DESC LIMIT 1", (row_id, time_s, unix_s)
        )
        return rows[0][0] if rows else 0

    def time_at(self, unix_s: float) -> float:
        """The controller's time that is nearest to a reading of the box's clock."""
        nearest = self._rows("SELECT time_s, unix_s FROM history ORDER BY abs(unix_s - ?) LIMIT 1", [unix_s])
        time_s, nearest_unix_s = nearest[0] if nearest else (0.0, 0.0)
        return time_s + unix_s - nearest_unix_s


def _history_row(row: Sequence[Any]) -> HistoryRow:
    stored = HistoryRow._make(row)._asdict()
    for name, dtype in (("numbers", "<f4"), ("quality", "u1"), ("setpoints", "<f4")):
        if stored[name] is not None:
            stored[name] = np.frombuffer(stored[name], dtype)
    stored["set_aside"] = tuple(json.loads(stored["set_aside"])) if stored["set_aside"] else ()
    return HistoryRow(**stored)


def _logged_event(row: Sequence[Any]) -> LoggedEvent:
    *columns, stored_details = row
    details: dict[str, Any] = {}
    with suppress(TypeError, ValueError):  # NULL in format 1
        details = json.loads(stored_details)
    typed = {name: value for name, value in details.items() if name in LoggedEvent._fields}
    return LoggedEvent(*columns)._replace(**typed, details=details)


@contextmanager
def read_journal(place: Path, salvage: bool = False) -> Iterator[Reader]:
    """Open a state folder's journal, or a journal file such as an incident's archive.

    With `salvage`, damage is read around. That copies the whole journal, so it suits commands, not servers.
    """
    path = place / schema.FILE_NAME if place.is_dir() else place
    if not path.is_file():
        raise InputError(f"{place}: holds no journal")
    try:
        reader = Reader(path, salvage)
        try:
            yield reader
        finally:
            reader.close()
    except (sqlite3.Error, zlib.error) as error:
        raise InputError(f"{path}: not readable as a journal: {error}") from None
