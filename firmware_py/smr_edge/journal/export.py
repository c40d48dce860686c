"""The journal as a table that the trainers accept."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Quality
from smr_edge.journal.cycles import Recorded
from smr_edge.journal.reader import HistoryRow, Reader
from smr_edge.journal.times import utc

_CHUNK_ROWS = 20_000
_SPACING_SAMPLES = 20  # the history's step is taken from its first rows
_WHOLE_TOLERANCE_STEPS = 0.02  # jitter makes the step inexact
_MANY_STEPS = 10  # with so many in a period, a sample is late by a tenth of it at most


def rows(reader: Reader, from_s: float, to_s: float, period_s: float | None) -> Iterator[HistoryRow]:
    """One sample a period, from full-rate frames where the history is too coarse and they are still kept."""
    if period_s is None:
        yield from reader.history(from_s, to_s)
        return
    history_serves = _history_serves(reader, from_s, to_s, period_s)
    last_slot = -math.inf
    for row in reader.history(from_s, to_s) if history_serves else _finest(reader, from_s, to_s):
        slot = round(row.time_s / period_s, 6) // 1  # which period; rounded so that 2.9999999 counts as 3
        if slot > last_slot:
            last_slot = slot
            yield row


def _history_serves(reader: Reader, from_s: float, to_s: float, period_s: float) -> bool:
    """Whether the period is a whole number of the history's steps, or so many that a remainder is small."""
    spacings_s = np.diff([row.time_s for row in islice(reader.history(from_s, to_s), _SPACING_SAMPLES)])
    if len(spacings_s) < 2:
        return False
    steps = float(period_s / np.median(spacings_s))
    is_whole = steps >= 0.99 and abs(steps - round(steps)) <= _WHOLE_TOLERANCE_STEPS
    return is_whole or steps >= _MANY_STEPS


def _finest(reader: Reader, from_s: float, to_s: float) -> Iterator[HistoryRow]:
    """Full-rate frames where they are kept, and the history's samples in between."""
    for block in reader.blocks(from_s, to_s):
        if loaded := reader.load(block):
            yield from reader.history(from_s, math.nextafter(block.start_s, -math.inf))
            for cycle in loaded[1]:
                if from_s <= cycle.frame.time_s <= to_s:
                    yield _as_history_row(cycle, block.setup)
            from_s = math.nextafter(block.end_s, math.inf)
    yield from reader.history(from_s, to_s)


def _as_history_row(cycle: Recorded, setup: str) -> HistoryRow:
    frame = cycle.frame
    good_values = np.where(cycle.quality == Quality.GOOD, frame.values, np.nan)
    numbers = np.concatenate([good_values, frame.readbacks])
    best_known, unknown = cycle.outline["condition"] or ("", False)  # None without a classifier
    condition = "unknown" if unknown else best_known
    return HistoryRow(frame.time_s, cycle.unix_s, setup, cycle.outline["state"], condition, numbers)


def chunks(
    reader: Reader, source: Iterator[HistoryRow], setpoints: bool
) -> Iterator[dict[str, NDArray[Any]]]:
    """The rows as columns by name, a chunk at a time. A channel is empty where a configuration lacks it."""
    stored = reader.point_names()
    wanted = reader.point_names(setpoints)
    names = list(dict.fromkeys(name for group in wanted.values() for name in group))
    while chunk := list(islice(source, _CHUNK_ROWS)):
        columns = {name: np.full(len(chunk), np.nan, np.float32) for name in names}
        setups = np.array([row.setup for row in chunk])
        for setup in set(setups):
            numbers = np.array([row.numbers for row in chunk if row.setup == setup])
            for name in wanted[setup]:
                columns[name][setups == setup] = numbers[:, stored[setup].index(name)]
        yield {
            "time_s": np.round([row.time_s for row in chunk], 4),
            "timestamp": np.array([utc(row.unix_s, "milliseconds") for row in chunk]),
            **columns,
            "controller_state": np.array([row.state for row in chunk]),
            "recognised_condition": np.array([row.condition for row in chunk]),
        }
