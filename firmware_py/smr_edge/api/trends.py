"""The journal's history, thinned to a few hundred steps for a trend.

Thinning must hide nothing. Each step keeps the least and the greatest value of each point and whether a
reading was missing, and the times without any record are listed apart from the steps.
"""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smr_edge.journal.reader import HistoryRow, Reader

_MOST_STEPS = 360
_EARLY_S = 1e-3  # a row may be stamped a rounding error before its turn
_GAP_PERIODS = 1.5  # rows that lie further apart than this have lost one between them
_STORED_DIGITS = 7  # the journal keeps single-precision numbers

Values = NDArray[np.float32]


class Gap(NamedTuple):
    """A time of which the journal holds nothing."""

    from_s: float
    to_s: float
    cause: Literal["stopped", "unrecorded"]  # "unrecorded" if no event says that the controller stopped


class _Step(NamedTuple):
    """What the rows of one step held, for each point."""

    low: Values
    high: Values
    incomplete: NDArray[np.bool_]  # some row had no good reading
    clock: tuple[float, float]  # the controller's time and the box's clock in the first row

    def joined(self, later: "_Step") -> "_Step":
        low, high = np.fmin(self.low, later.low), np.fmax(self.high, later.high)
        return _Step(low, high, self.incomplete | later.incomplete, self.clock)


class ThinnedHistory:
    """The latest `span_s` seconds of all points. `catch_up` reads only the rows that are new."""

    def __init__(self, span_s: float, row_period_s: float, names: Sequence[str]) -> None:
        self._step_s = row_period_s * math.ceil(span_s / _MOST_STEPS / row_period_s)
        self._span_s, self._row_period_s, self._names = span_s, row_period_s, names
        self._steps: dict[int, _Step] = {}  # by their number, counted from time 0
        self._shown = range(0)
        self._last_row_s = -math.inf
        self._last_spacing_s = row_period_s
        self._row_gaps: list[Gap] = []
        self._gaps: list[Gap] = []

    def catch_up(self, reader: Reader, now_s: float) -> None:
        """Take in the rows since the last call, and forget those that have left the span."""
        self._shown = range(self._step_number(now_s - self._span_s), self._step_number(now_s) + 1)
        start_s = self._shown.start * self._step_s
        self._steps = {number: step for number, step in self._steps.items() if number >= self._shown.start}
        self._row_gaps = [gap for gap in self._row_gaps if gap.to_s > start_s]
        if self._last_row_s < start_s:  # the rows in between are skipped, not missing
            self._last_row_s = -math.inf
        self._add_rows(reader, max(math.nextafter(self._last_row_s, math.inf), start_s - _EARLY_S))

        stops = [Gap(outage.from_s, outage.to_s, "stopped") for outage in reader.outages(start_s, now_s)]
        unexplained = [gap for gap in self._row_gaps if not any(_overlap(gap, stop) for stop in stops)]
        self._gaps = sorted([*stops, *unexplained])

    def answer(self, names: Sequence[str]) -> dict[str, object]:
        """The body of `GET /api/history` for these points."""
        steps = [self._steps.get(number) for number in self._shown]
        series = {}
        for name in names:
            column = self._names.index(name)
            lows = np.array([step.low[column] if step else np.nan for step in steps])
            highs = np.array([step.high[column] if step else np.nan for step in steps])
            incomplete = [index for index, step in enumerate(steps) if step and step.incomplete[column]]
            series[name] = {"low": _listed(lows), "high": _listed(highs), "incomplete": incomplete}
        return {
            "start_s": self._shown.start * self._step_s,
            "step_s": self._step_s,
            "series": series,
            "gaps": [gap._asdict() for gap in self._gaps],
            "clock": [step.clock for step in steps if step],
        }

    def _step_number(self, time_s: float) -> int:
        return math.floor((time_s + _EARLY_S) / self._step_s)

    def _add_rows(self, reader: Reader, from_s: float) -> None:
        columns_of_setup: dict[str, list[int]] = {}
        batches = groupby(reader.history(from_s), lambda row: (self._step_number(row.time_s), row.setup))
        for (number, setup), batch in batches:
            if setup not in columns_of_setup:  # an earlier configuration may have had other points
                had = reader.point_names()[setup]
                columns_of_setup[setup] = [had.index(name) if name in had else -1 for name in self._names]
            rows = list(batch)
            step = _step_of(rows, columns_of_setup[setup])
            self._steps[number] = self._steps[number].joined(step) if number in self._steps else step
            for row in rows:
                self._note_spacing(row.time_s)

    def _note_spacing(self, time_s: float) -> None:
        if math.isfinite(self._last_row_s):
            spacing_s = time_s - self._last_row_s
            # Rows may once have been written less often than now; an even spacing is no gap.
            if spacing_s > _GAP_PERIODS * max(self._row_period_s, self._last_spacing_s):
                self._row_gaps.append(Gap(self._last_row_s, time_s, "unrecorded"))
            self._last_spacing_s = spacing_s
        self._last_row_s = time_s


def _overlap(one: Gap, other: Gap) -> bool:
    return one.from_s < other.to_s and other.from_s < one.to_s


def _step_of(rows: Sequence[HistoryRow], columns: list[int]) -> _Step:
    """Column -1 stands for a point that these rows do not have."""
    stored = np.array([row.numbers for row in rows], np.float32)
    absent = np.full((len(rows), 1), np.nan, np.float32)
    values = np.hstack([stored, absent])[:, columns]
    clock = (round(rows[0].time_s, 2), round(rows[0].unix_s, 2))
    return _Step(np.fmin.reduce(values), np.fmax.reduce(values), np.isnan(values).any(axis=0), clock)


def _listed(numbers: NDArray[np.floating]) -> list[float | None]:
    """As JSON numbers with no more digits than were stored, and None for NaN."""
    finite = np.isfinite(numbers)
    largest = np.abs(numbers[finite]).max(initial=1e-30)
    decimals = _STORED_DIGITS - 1 - math.floor(math.log10(largest))
    return np.where(finite, numbers.astype(float).round(decimals), None).tolist()  # type: ignore[call-overload]
