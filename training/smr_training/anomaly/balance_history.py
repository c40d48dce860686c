"""What the box's `Balances` would have found along a recording, worked out for many rows at once.

A stretch is an unbroken part of the recording. Arrays have the shape (variables, rows, stretches).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.core.frame import Flags, Floats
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


def _smoothed(inputs: Floats, before: Floats, kept_share: float) -> Floats:
    """An exponential average down the rows, which goes on from `before` and keeps this share in each row."""
    return lfilter([1 - kept_share], [1, -kept_share], inputs, axis=0, zi=kept_share * before[None])[0]


class _Lag:
    """The `lag` and `rate` of one expression, over successive chunks of the shape (rows, stretches).

    The box's filter waits during a gap in its input, and then takes one step for the whole gap. That is the
    same as filtering with the gap filled by the input that ends it, which needs no loop over the rows.
    """

    def __init__(self, time_constant_s: float, period_s: float, stretches: int) -> None:
        self._kept_share = float(np.exp(-period_s / time_constant_s))
        self._period_s = period_s
        self._lagged = np.full(stretches, np.nan)  # at the latest known input
        self._gap_rows = np.zeros(stretches)  # since that input

    def __call__(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The lagged inputs and their rates per second. Both are unknown where the input is."""
        count, known = len(inputs), np.isfinite(inputs)
        row = np.arange(count)[:, None]
        next_known_row = np.minimum.accumulate(np.where(known, row, count - 1)[::-1])[::-1]
        filled = np.take_along_axis(inputs, next_known_row, axis=0)

        # A lag starts at its first known input.
        starts_now = np.isnan(self._lagged) & known.any(axis=0)
        start = np.where(starts_now, filled[0], self._lagged)
        # Smoothing the change from there keeps a steady input exact, and its rate at zero.
        change_in_gap = (filled[0] - start) * (1 - self._kept_share**self._gap_rows)
        lagged = start + _smoothed(filled - start, change_in_gap, self._kept_share)

        # For each row, and last for the next chunk: the latest known row before it, and the lag there.
        # A row of an earlier chunk has a negative number, and its lag is `start`.
        known_rows = np.vstack([-1 - self._gap_rows, np.where(known, row, -np.inf)])
        earlier_row = np.maximum.accumulate(known_rows)
        places = (earlier_row + 1).clip(0).astype(np.intp)
        earlier_lagged = np.take_along_axis(np.vstack([start, lagged]), places, axis=0)
        rates = (lagged - earlier_lagged[:-1]) / ((row - earlier_row[:-1]) * self._period_s)

        self._lagged = earlier_lagged[-1]
        self._gap_rows = count - 1 - earlier_row[-1]
        return np.where(known, lagged, inputs), np.where(known, rates, inputs)


class BalanceHistory:
    """Evaluates the balances along several stretches side by side, a chunk of rows at a time."""

    def __init__(
        self, names: Sequence[str], config: DiagnosisConfig, period_s: float, stretches: int
    ) -> None:
        on_box = Balances(names, config, period_s)
        balances = list(config.balances.values())
        count = len(balances)
        self._period_s = period_s
        self._formulas = on_box.formulas
        self._owners = on_box.owners  # the balance of each limit
        # The formulas give one part, such as the residual, of every balance, and then the next part.
        self._parts = {part: slice(place * count, (place + 1) * count) for place, part in enumerate(PARTS)}
        self._lags = [_Lag(seconds, period_s, stretches) for seconds in self._formulas.time_constants_s]
        settle_s = np.array([[balance.settle_s] for balance in balances])
        self._settling = Settling(settle_s, (count, stretches), period_s)
        offset_bounds = np.array([[balance.own_offset] for balance in balances])
        self._offsets = OwnOffsets(offset_bounds, (count, stretches))
        windows_s = [window_s for balance in balances for window_s in balance.limits]
        self._kept_shares = [float(np.exp(-period_s / window_s)) for window_s in windows_s]
        self._averages = np.zeros((len(windows_s), stretches))

    def chunks(self, block: Floats) -> Iterator[Chunk]:
        """Evaluate `block`, of the shape (rows, channels, stretches), and give the results in order."""
        size = max(_CHUNK_SAMPLES // block.shape[2], 1)
        for start in range(0, len(block), size):
            rows = slice(start, start + size)
            with np.errstate(all="ignore"):
                chunk = self._advance(rows, np.ascontiguousarray(block[rows].swapaxes(0, 1)))
            yield chunk

    def _advance(self, rows: slice, values: Floats) -> Chunk:
        """Evaluate one chunk, and keep the filters' state for the next."""
        lagged, rates = np.empty((2, len(self._lags), *values.shape[1:]))

        def apply_lags(places: slice, inputs: Floats) -> tuple[Floats, Floats]:
            for place, series in enumerate(inputs, places.start):
                lagged[place], rates[place] = self._lags[place](series)
            return lagged[places], rates[places]

        outputs = self._formulas.evaluate(values, apply_lags)
        residuals, scales, when = (outputs[self._parts[part]] for part in ("residual", "scale", "when"))
        applies = abs(when) > 0  # false for NaN too
        known = np.isfinite(residuals / scales) & np.isfinite(when)

        judged, offsets = self._judged_and_offsets(residuals, applies, known)
        residuals = residuals - offsets
        samples = np.where(judged, residuals / scales, 0.0)[self._owners]
        averages = np.array(list(map(_smoothed, samples, self._averages, self._kept_shares)))
        self._averages = averages[:, -1]
        return Chunk(rows, values, lagged, rates, np.where(judged, residuals, np.nan), averages)

    def _judged_and_offsets(self, residuals: Floats, applies: Flags, known: Flags) -> tuple[Flags, Floats]:
        """Where each balance has settled and has measured its own offset, and that offset in each row."""
        judged, offsets = np.empty_like(applies), np.empty_like(residuals)
        for row in range(applies.shape[1]):
            offsets[:, row] = self._offsets.values
            judged[:, row] = self._settling.ready(self._period_s, applies[:, row], known[:, row])
            if not self._offsets.are_measured:
                is_measuring = self._offsets.measure(residuals[:, row], applies[:, row] & known[:, row])
                judged[:, row] &= ~is_measuring
        return judged, offsets
