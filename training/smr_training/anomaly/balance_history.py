"""What the box's `Balances` would have found along a recording, worked out for many rows at once.

Arrays have their variable first, then rows, then stretches.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.detection.balances import PARTS, Balances
from smr_edge.diagnosis.detection.latches import Settling
from smr_edge.diagnosis.detection.offsets import OwnOffsets

_CHUNK_SAMPLES = 8192  # the formulas keep each of their intermediate results for a whole chunk


class Chunk(NamedTuple):
    """The inputs, filter outputs, residuals and averages of a range of rows."""

    rows: slice
    values: Floats
    lagged: Floats
    rates: Floats
    residuals: Floats  # NaN where a balance is not judged
    averages: Floats  # one for each limit: of the residual over its scale, uncapped


def _smoothed(inputs: Floats, before: Floats, kept: float) -> Floats:
    """An exponential average down the rows, which goes on from `before`."""
    return lfilter([1 - kept], [1, -kept], inputs, axis=0, zi=kept * before[None])[0]


class _Lag:
    """Waiting out a gap comes to the same as filling it with the input that ends it."""

    def __init__(self, time_constant_s: float, period_s: float, stretches: int) -> None:
        self._kept, self._period_s = float(np.exp(-period_s / time_constant_s)), period_s
        self._lagged = np.full(stretches, np.nan)
        self._waited_rows = np.zeros(stretches)

    def __call__(self, inputs: Floats) -> tuple[Floats, Floats]:
        count, known = len(inputs), np.isfinite(inputs)
        row = np.arange(count)[:, None]
        following = np.minimum.accumulate(np.where(known, row, count - 1)[::-1])[::-1]
        filled = np.take_along_axis(inputs, following, axis=0)
        start = np.where(np.isnan(self._lagged) & known.any(axis=0), filled[0], self._lagged)
        # Smoothing the change keeps a steady input exact, and its rate at zero.
        caught_up = (filled[0] - start) * (1 - self._kept**self._waited_rows)
        lagged = start + _smoothed(filled - start, caught_up, self._kept)

        # For each row and for the next chunk: the latest known row before it, and the lag there.
        latest = np.maximum.accumulate(np.vstack([-1 - self._waited_rows, np.where(known, row, -np.inf)]))
        held = np.take_along_axis(np.vstack([start, lagged]), (latest + 1).clip(0).astype(np.intp), axis=0)
        self._lagged, self._waited_rows = held[-1], count - 1 - latest[-1]
        rates = (lagged - held[:-1]) / ((row - latest[:-1]) * self._period_s)
        return np.where(known, lagged, inputs), np.where(known, rates, inputs)


class BalanceHistory:
    """Evaluates the balances along several stretches side by side, a chunk of rows at a time."""

    def __init__(
        self, names: Sequence[str], config: DiagnosisConfig, period_s: float, stretches: int
    ) -> None:
        balances, each = Balances(names, config, period_s), config.balances.values()
        self._formulas, self._owners, self._period_s = balances.formulas, balances.owners, period_s
        self._parts = {part: slice(i * len(each), (i + 1) * len(each)) for i, part in enumerate(PARTS)}
        self._lags = [_Lag(seconds, period_s, stretches) for seconds in self._formulas.time_constants_s]
        settle_s = np.array([[balance.settle_s] for balance in each])
        self._settling = Settling(settle_s, (len(each), stretches), period_s)
        bounds = np.array([[balance.own_offset] for balance in each])
        self._offsets = OwnOffsets(bounds, (len(each), stretches))
        self._kept = [float(np.exp(-period_s / window_s)) for balance in each for window_s in balance.limits]
        self._averages = np.zeros((len(self._kept), stretches))

    def chunks(self, block: Floats) -> Iterator[Chunk]:
        """`block` has the shape (rows, channels, stretches)."""
        size = max(_CHUNK_SAMPLES // block.shape[2], 1)
        for start in range(0, len(block), size):
            rows = slice(start, start + size)
            with np.errstate(all="ignore"):
                chunk = self._advance(rows, np.ascontiguousarray(block[rows].swapaxes(0, 1)))
            yield chunk

    def _advance(self, rows: slice, values: Floats) -> Chunk:
        lagged, rates = np.empty((2, len(self._lags), *values.shape[1:]))

        def filtering(places: slice, inputs: Floats) -> tuple[Floats, Floats]:
            for place, series in enumerate(inputs, places.start):
                lagged[place], rates[place] = self._lags[place](series)
            return lagged[places], rates[places]

        outputs = self._formulas.evaluate(values, filtering)
        residuals, scales, when = (outputs[self._parts[part]] for part in ("residual", "scale", "when"))
        unread = np.tensordot(self._formulas.uses[self._parts["when"]].astype(float), np.isnan(values), 1)
        holds, known = abs(when) > 0, np.isfinite(residuals / scales) & (unread == 0)
        ready, offsets = np.empty_like(holds), np.empty_like(residuals)
        for row in range(holds.shape[1]):
            offsets[:, row] = self._offsets.values
            ready[:, row] = self._settling.ready(self._period_s, holds[:, row], known[:, row])
            if not self._offsets.are_measured:
                ready[:, row] &= ~self._offsets.measure(residuals[:, row], holds[:, row] & known[:, row])
        residuals = residuals - offsets
        samples = np.where(ready, residuals / scales, 0.0)[self._owners]
        averages = np.array(list(map(_smoothed, samples, self._averages, self._kept)))
        self._averages = averages[:, -1]
        return Chunk(rows, values, lagged, rates, np.where(ready, residuals, np.nan), averages)
