"""Trends and past events, read from the journal on one worker thread and shared by all the viewers."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pydantic import Field

from smr_edge.api.status import encoded, plain
from smr_edge.api.trends import ThinnedHistory
from smr_edge.config.controller import Config
from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError, OperationError
from smr_edge.journal.events import CHANGE
from smr_edge.journal.reader import LoggedEvent, read_journal

SPANS_S = (600, 3600, 6 * 3600, 86400, 7 * 86400)

_MOST_DIFFERENCES = 100  # of one change: each viewer fetches the newest events every two seconds
_REREAD_S = 0.5  # viewers who ask within this time share one reading of the journal


class EventQuery(Schema):
    """Which page of events to give: the newest `limit` that pass every filter."""

    before: int | None = Field(None, ge=0, lt=2**63)  # the id of the oldest event of the page before
    limit: int = Field(200, ge=1, le=1000)
    kinds: str | None = Field(None, max_length=200, pattern=r"^[a-z_]+(,[a-z_]+)*$")
    text: str | None = Field(None, max_length=200, pattern=r"^\P{Cc}*$")


class HistoryQueries:
    """Answers `GET /api/history` and `GET /api/events`, with bodies that are ready to send."""

    def __init__(self, state_dir: Path, config: Config) -> None:
        self._state_dir = state_dir
        self._names = [*config.plant.channel_index, *config.plant.setpoint_index]
        row_period_s = max(config.journal.history_period_s, config.period_s)
        self._spans = {span_s: ThinnedHistory(span_s, row_period_s, self._names) for span_s in SPANS_S}
        self._worker = ThreadPoolExecutor(1, "history")
        # Times of reading are on the monotonic clock.
        self._span_read_s = dict.fromkeys(SPANS_S, -math.inf)
        self._newest_events, self._events_read_s = b"", -math.inf

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    async def trends(self, names: Sequence[str], span_s: int, now_s: float) -> bytes:
        """The named points over the `span_s` seconds up to the controller's time `now_s`."""
        if span_s not in self._spans:
            raise InputError(f"span_s: choose from {', '.join(map(str, SPANS_S))}")
        if unknown := [name for name in names if name not in self._names]:
            raise InputError(f"channels: the plant has no point named {unknown[0]!r}")
        return await self._on_worker(lambda: self._trends(names, span_s, now_s))

    async def events(self, query: EventQuery) -> bytes:
        """One page of events, oldest first, and whether there are earlier ones."""
        if query == EventQuery():
            return await self._on_worker(self._shared_events)
        return await self._on_worker(lambda: self._events(query))

    async def _on_worker(self, read: Callable[[], bytes]) -> bytes:
        try:
            return await asyncio.wrap_future(self._worker.submit(read))
        except InputError:
            raise OperationError("the journal cannot be read") from None

    def _trends(self, names: Sequence[str], span_s: int, now_s: float) -> bytes:
        if time.monotonic() - self._span_read_s[span_s] > _REREAD_S:
            with read_journal(self._state_dir) as reader:
                self._spans[span_s].catch_up(reader, now_s)
            self._span_read_s[span_s] = time.monotonic()
        return encoded(self._spans[span_s].answer(names))

    def _shared_events(self) -> bytes:
        if time.monotonic() - self._events_read_s > _REREAD_S:
            self._newest_events = self._events(EventQuery())
            self._events_read_s = time.monotonic()
        return self._newest_events

    def _events(self, query: EventQuery) -> bytes:
        with read_journal(self._state_dir) as reader:
            events = reader.events(
                last=query.limit + 1,
                before_id=query.before,
                kinds=query.kinds.split(",") if query.kinds else (),
                containing=query.text,
            )
        page = [_flattened(event) for event in events[-query.limit :]]
        return encoded({"events": plain(page), "more": len(events) > query.limit})


def _flattened(event: LoggedEvent) -> dict[str, object]:
    """The event with whatever else was stored with it beside its other fields."""
    fields = event._asdict()
    details = fields.pop("details")
    if event.kind == CHANGE:
        changed = details["differences"]
        left_out = max(len(changed) - _MOST_DIFFERENCES, 0)
        details = details | {"differences": changed[:_MOST_DIFFERENCES], "more_differences": left_out}
    return details | fields
