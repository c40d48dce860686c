"""How promptly a controller answers, as the plant sees it."""

import math
from collections import Counter

_BINS_PER_DOUBLING = 32  # so that a quantile is within about 2 %, in bounded memory
_SHORTEST_S = 1e-6


class ScanTiming:
    """Counts scans and heartbeats, and keeps a histogram of the time from each scan to its heartbeat."""

    def __init__(self) -> None:
        self.scans = 0
        self.beats = 0
        self.missed_cycles = 0  # between the first heartbeat and the latest
        self.worst_s = math.nan
        self._bins: Counter[int] = Counter()
        self._read_s: float | None = None
        self._first_beat_period = 0.0

    def scanned(self, now_s: float) -> None:
        self.scans += 1
        self._read_s = now_s

    def heartbeat_received(self, now_s: float, period: float) -> None:
        """Record a heartbeat that came when the plant's time was `period` scan periods."""
        if not self.beats:
            self._first_beat_period = period
        self.missed_cycles = max(round(period - self._first_beat_period) - self.beats, 0)
        self.beats += 1
        if self._read_s is not None:
            latency_s, self._read_s = max(now_s - self._read_s, _SHORTEST_S), None
            self._bins[math.ceil(_BINS_PER_DOUBLING * math.log2(latency_s))] += 1
            self.worst_s = latency_s if math.isnan(self.worst_s) else max(self.worst_s, latency_s)

    def latency_s(self, quantile: float) -> float:
        """A quantile of the time from a scan's first read to its heartbeat; NaN before the first."""
        remaining = quantile * self._bins.total()
        for index, count in sorted(self._bins.items()):
            remaining -= count
            if remaining <= 0:
                return min(2 ** (index / _BINS_PER_DOUBLING), self.worst_s)
        return math.nan
