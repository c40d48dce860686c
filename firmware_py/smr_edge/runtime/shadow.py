"""A candidate model that sees the controller's readings on a thread of its own, and decides nothing."""

import threading
import time
from collections import Counter, deque
from collections.abc import Sequence

import numpy as np

from smr_edge.controller.stages import Stages
from smr_edge.core.decision import Decision
from smr_edge.core.findings import Detection, Margin, condition_of
from smr_edge.core.frame import Frame

LEAST_S = 60.0  # of plant time in shadow, before a promotion needs no force
MOST_DISAGREEMENT = 0.05
_MOST_WAITING = 5000
_WAKE_S = 0.1
_PAIRS_SHOWN = 10


def _alarming(detection: Detection, source: str) -> str:
    return "alarm" if any(anomaly.source == source for anomaly in detection.anomalies) else "quiet"


def _statuses(margins: Sequence[Margin]) -> str:
    doubts = [f"{m.name} {m.status}" for m in margins if m.status in ("exceeded", "unknown")]
    return ", ".join(doubts) or "safe"


class Shadow:
    def __init__(self, stages: Stages, slot: str, period_s: float) -> None:
        self._stages, self._slot, self._period_s = stages, slot, period_s
        self._waiting: deque[tuple[Frame, Decision]] = deque()
        self._stopping = threading.Event()
        self._pairs: Counter[tuple[str, str]] = Counter()  # what is in service, and the candidate
        self._latest: tuple[str, str] | None = None
        self._bound_shifts: dict[str, float] = {}
        self._skipped = self._stepped = 0
        self._cpu_s = 0.0
        self.failure: str | None = None
        self._thread = threading.Thread(target=self._work, name="shadow", daemon=True)
        self._thread.start()

    def watch(self, frame: Frame, decision: Decision) -> None:
        """All that the scan pays for."""
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append((frame, decision))
        else:
            self._skipped += 1

    def stop(self) -> None:
        """Blocks until the candidate's stages are no longer in use."""
        self._stopping.set()
        self._thread.join()

    def _work(self) -> None:
        while not self._stopping.wait(_WAKE_S):
            while self._waiting and not self._stopping.is_set():
                started_s = time.thread_time()
                self._compare(*self._waiting.popleft())
                self._cpu_s += time.thread_time() - started_s
                self._stepped += 1

    def _compare(self, frame: Frame, decision: Decision) -> None:
        stages, readings = self._stages, decision.readings
        blind = np.isnan(readings.values).all()
        if self._slot == "classifier":
            pair = condition_of(decision.recognition), condition_of(stages.recognise(readings))
        elif self._slot.startswith("diagnosis."):
            source = self._slot.split(".")[2]
            # The decision's readings lack any sensor that the model in service blames.
            detection, _ = stages.detect(readings if blind else stages.validate(frame))
            pair = _alarming(decision.detection, source), _alarming(detection, source)
        else:
            margins = stages.bound(readings)
            pair = _statuses(decision.margins), _statuses(margins)
            for old, new in zip(decision.margins, margins, strict=False):
                if abs(new.bound - old.bound) > abs(self._bound_shifts.get(old.name, 0.0)):
                    self._bound_shifts[old.name] = new.bound - old.bound
        if stages.failures:
            self.failure = stages.failures[-1].message
            stages.failures.clear()
        if not blind:  # two blind models agree, which shows nothing
            self._pairs[pair] += 1
            self._latest = pair

    def _tally(self) -> tuple[int, Counter[tuple[str, str]]]:
        pairs = dict(self._pairs)
        return sum(pairs.values()), Counter({pair: n for pair, n in pairs.items() if pair[0] != pair[1]})

    def doubt(self) -> str | None:
        """Why the evidence so far does not speak for a promotion."""
        compared, differing = self._tally()
        if compared * self._period_s < LEAST_S:
            return f"it has run in shadow for {compared * self._period_s:.0f} s of the {LEAST_S:g} s needed"
        if differing.total() > MOST_DISAGREEMENT * compared:
            return (
                f"it disagreed in {differing.total() / compared:.1%} of cycles, over {MOST_DISAGREEMENT:.0%}"
            )
        if (latest := self._latest) and latest[0] != latest[1]:
            return f"it says {latest[1]} now, where the model in service says {latest[0]}"
        return "it does not keep up with the scan" if self._skipped else None

    def report(self) -> dict[str, object]:
        compared, differing = self._tally()
        return {
            "compared_cycles": compared,
            "compared_s": compared * self._period_s,
            "skipped_cycles": self._skipped,
            "disagreement": differing.total() / compared if compared else None,
            "disagreements": [
                {"in_service": old, "candidate": new, "cycles": cycles}
                for (old, new), cycles in differing.most_common(_PAIRS_SHOWN)
            ],
            "largest_bound_shifts": dict(self._bound_shifts),
            "cpu_s_per_cycle": self._cpu_s / self._stepped if self._stepped else None,
            "failure": self.failure,
            "doubt": self.doubt(),
        }
