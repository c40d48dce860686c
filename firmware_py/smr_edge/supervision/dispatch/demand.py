"""Turns the samples of a demand channel into a steady value, or says why it cannot be followed."""

import math
import statistics
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated, Literal

from smr_edge.core.state import Saved, Stateful

DemandFault = Literal["lost", "absurd", "noisy"]

SAMPLES = 9  # the demand is their median, so a glitch of up to four is ignored
_NOISY_DEADBANDS = 2.0  # a signal is noisy if the median of its second differences is larger than this
MOST_REVERSALS = 4  # within the window; one more, and following it would be hunting
REVERSAL_WINDOW_S = 600.0


@dataclass
class DemandState:
    """The latest samples, the steady value that they gave, and any fault of the signal."""

    samples: list[float] = field(default_factory=list)
    value: float = math.nan  # the last median that lay outside the deadband of the one before
    is_rising: bool | None = None
    reversals_s: list[float] = field(default_factory=list)  # when the value changed direction
    fault: DemandFault | None = None
    fault_since_s: float = 0.0


class DemandFilter(Stateful):
    """A median filter with a deadband. It also finds a signal that is lost, out of range or noisy."""

    state: Annotated[DemandState, Saved("state")]

    def __init__(self) -> None:
        self.state = DemandState()

    def observe(self, sample: float, low: float, high: float, deadband: float, time_s: float) -> None:
        """Take in one sample, or NaN. A demand outside `low` to `high` has the fault "absurd"."""
        state = self.state
        state.samples = [*state.samples, sample][-SAMPLES:]
        state.reversals_s = [at_s for at_s in state.reversals_s if time_s - at_s < REVERSAL_WINDOW_S]
        if len(state.samples) < SAMPLES:
            return
        fault = self._judge(low, high, deadband, time_s)
        if fault and not state.fault:
            state.fault_since_s = time_s
        state.fault = fault

    def _judge(self, low: float, high: float, deadband: float, time_s: float) -> DemandFault | None:
        """The signal's fault, if it has one. Moves the steady value if the median has left the deadband."""
        state = self.state
        known = [sample for sample in state.samples if not math.isnan(sample)]
        if len(known) <= SAMPLES // 2:
            return "lost"
        median = statistics.median(known)
        if not low <= median <= high:
            return "absurd"
        # Differences of differences are zero on a ramp, and nearly all zero around one step.
        steps = [later - earlier for earlier, later in pairwise(known)]
        roughness = statistics.median(abs(later - earlier) for earlier, later in pairwise(steps))
        if roughness > _NOISY_DEADBANDS * deadband:
            return "noisy"
        if math.isnan(state.value):
            state.value = median
        elif abs(median - state.value) > deadband:
            is_rising = median > state.value
            if state.is_rising is not None and is_rising != state.is_rising:
                state.reversals_s.append(time_s)
            state.value, state.is_rising = median, is_rising
        return "noisy" if len(state.reversals_s) > MOST_REVERSALS else None
