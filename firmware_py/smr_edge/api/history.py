"""Trends and past events, read from the journal on one worker thread and shared by all the viewers."""

import asyncio
import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.api.status import encoded, plain
from smr_edge.config.controller import Config
from smr_edge.core.errors import InputError, OperationError
from smr_edge.journal.reader import Reader, read_journal

SPANS_S = (600, 3600, 6 * 3600, 86400, 7 * 86400)

_MOST_POINTS = 360
_EVENTS_SHOWN = 200
_REREAD_S = 0.5
_EARLY_S = 1e-3  # a row may be stamped a rounding error before its turn


class _Span:
    """The least and the greatest of each point in equal steps of time, so that thinning hides no peak."""

    def __init__(self, span_s: float, row_period_s: float, names: Sequence[str]) -> None:
        self.step_s = row_period_s * math.ceil(span_s / _MOST_POINTS / row_period_s)
        self._span_s, self._names = span_s, names
        self._extremes: dict[int, NDArray[np.float32]] = {}  # by step: the lows, then the highs negated
        self._read_to_s = -math.inf
        self.read_s = -math.inf  # on the monotonic clock
        self.table = np.zeros((0, 2, len(names)), np.float32)
        self.start_s = 0.0

    def catch_up(self, reader: Reader, now_s: float) -> None:
        first = math.floor((now_s - self._span_s) / self.step_s)
        columns: dict[str, list[int]] = {}
        for row in reader.history(max(math.nextafter(self._read_to_s, math.inf), first * self.step_s)):
            if row.setup not in columns:  # an earlier configuration may have had other points
                had = reader.point_names()[row.setup]
                columns[row.setup] = [had.index(name) if name in had else -1 for name in self._names]
            numbers = np.append(row.numbers, np.float32("nan"))[columns[row.setup]]
            both, step = (
                np.array([numbers, np.negative(numbers)]),
                math.floor((row.time_s + _EARLY_S) / self.step_s),
            )
            self._extremes[step] = np.fmin(self._extremes.get(step, both), both)
            self._read_to_s = row.time_s
        last = math.floor((now_s + _EARLY_S) / self.step_s)
        self._extremes = {step: both for step, both in self._extremes.items() if step >= first}
        gap = np.full((2, len(self._names)), np.nan, np.float32)
        self.table = np.array([self._extremes.get(step, gap) for step in range(first, last + 1)])
        self.start_s = first * self.step_s


class History:
    def __init__(self, state_dir: Path, config: Config) -> None:
        self._state_dir = state_dir
        self._names = [*config.plant.channel_index, *config.plant.setpoint_index]
        self._spans = {
            span_s: _Span(span_s, config.journal.history_period_s, self._names) for span_s in SPANS_S
        }
        self._worker = ThreadPoolExecutor(1, "history")
        self._events, self._events_read_s = b"", -math.inf

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)

    async def trends(self, names: Sequence[str], span_s: int, now_s: float) -> bytes:
        if span_s not in self._spans:
            raise InputError(f"span_s: choose from {', '.join(map(str, SPANS_S))}")
        if unknown := [name for name in names if name not in self._names]:
            raise InputError(f"channels: the plant has no point named {unknown[0]!r}")
        return await self._read(self._trends, names, self._spans[span_s], now_s)

    async def events(self) -> bytes:
        return await self._read(self._latest_events)

    async def _read(self, function: Any, *arguments: object) -> bytes:
        try:
            return await asyncio.wrap_future(self._worker.submit(function, *arguments))
        except InputError:
            raise OperationError("the journal cannot be read") from None

    def _trends(self, names: Sequence[str], span: _Span, now_s: float) -> bytes:
        if time.monotonic() - span.read_s > _REREAD_S:
            with read_journal(self._state_dir) as reader:
                span.catch_up(reader, now_s)
            span.read_s = time.monotonic()
        series = {}
        for name in names:
            lows, highs = span.table[:, :, self._names.index(name)].T
            series[name] = {"low": _listed(lows), "high": _listed(-highs)}
        return encoded({"start_s": span.start_s, "step_s": span.step_s, "series": series})

    def _latest_events(self) -> bytes:
        if time.monotonic() - self._events_read_s > _REREAD_S:
            with read_journal(self._state_dir) as reader:
                self._events = encoded({"events": plain(reader.events(last=_EVENTS_SHOWN))})
            self._events_read_s = time.monotonic()
        return self._events


def _listed(numbers: NDArray[np.float32]) -> list[float | None]:
    finite = np.isfinite(numbers)
    # Seven digits of the largest are all that the journal kept.
    decimals = 6 - math.floor(math.log10(np.abs(numbers[finite]).max(initial=1e-30)))
    return np.where(finite, numbers.astype(float).round(decimals), None).tolist()  # type: ignore[call-overload]
