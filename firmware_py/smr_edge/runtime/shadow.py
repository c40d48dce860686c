"""A candidate model that sees the controller's readings on a thread of its own, and decides nothing."""

import threading
import time
from collections import Counter, deque
from dataclasses import replace

import numpy as np

from smr_edge.core.findings import Findings
from smr_edge.stages.stage import Stage

LEAST_S = 60.0  # of plant time in shadow, before a promotion needs no force
MOST_DISAGREEMENT = 0.05  # the share of cycles in which the two may differ, for a promotion without force
_MOST_WAITING = 5000  # cycles in the queue; further ones are skipped, so that memory stays bounded
_WAKE_S = 0.1  # how often the shadow's thread looks at the queue
_PAIRS_SHOWN = 10  # the report lists this many of the commonest disagreements


class Shadow:
    """Runs the stage that holds a candidate model, and counts how often it agrees with the one in service."""

    def __init__(self, stage: Stage, slot: str, period_s: float) -> None:
        self._stage, self._slot, self._period_s = stage, slot, period_s
        self._waiting: deque[Findings] = deque()
        self._stopping = threading.Event()
        self._pairs: Counter[tuple[str, str]] = Counter()  # cycles, by (verdict in service, candidate's)
        self._latest: tuple[str, str] | None = None
        self._bound_shifts: dict[str, float] = {}
        self._skipped = self._stepped = 0
        self._cpu_s = 0.0
        self.failure: str | None = None
        self._thread = threading.Thread(target=self._work, name="shadow", daemon=True)
        self._thread.start()

    def watch(self, findings: Findings) -> None:
        """Queue one cycle for the shadow's thread. This is the only work done on the scan's thread."""
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(findings)
        else:
            self._skipped += 1

    def stop(self) -> None:
        """Blocks until the candidate's stage is no longer in use."""
        self._stopping.set()
        self._thread.join()

    def _work(self) -> None:
        while not self._stopping.wait(_WAKE_S):
            while self._waiting and not self._stopping.is_set():
                started_s = time.thread_time()
                self._compare(self._waiting.popleft())
                self._cpu_s += time.thread_time() - started_s
                self._stepped += 1

    def _compare(self, in_service: Findings) -> None:
        """Step the candidate on one cycle, and count how its verdict and bounds compare."""
        stage = self._stage
        # The candidate reads what the earlier stages found, and writes its results over a copy.
        candidate = replace(in_service, facts=[], reports={})
        try:
            stage.step(candidate)
        except Exception as error:
            self.failure = f"{type(error).__name__}: {error}"
            stage.recover(candidate)
        new_bounds = stage.bounds(candidate)
        for name, bound in stage.bounds(in_service).items():
            shift = new_bounds.get(name, bound) - bound
            if abs(shift) > abs(self._bound_shifts.get(name, 0.0)):
                self._bound_shifts[name] = shift
        if not np.isnan(in_service.readings.values).all():  # agreement without any reading shows nothing
            self._latest = stage.verdict(in_service, self._slot), stage.verdict(candidate, self._slot)
            self._pairs[self._latest] += 1

    def _tally(self) -> tuple[int, Counter[tuple[str, str]]]:
        """How many cycles were compared, and the count of each pair of verdicts that differ."""
        pairs = dict(self._pairs)
        return sum(pairs.values()), Counter({pair: n for pair, n in pairs.items() if pair[0] != pair[1]})

    def doubt(self) -> str | None:
        """Why the candidate should not be promoted yet, or None if there is no such reason."""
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
        """The comparison so far, as JSON values for the API."""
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
