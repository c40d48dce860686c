"""The set points that planned transitions will give, as a series in time."""

import math
from collections.abc import Sequence

import numpy as np

from smr_edge.core.findings import PlannedTransition, Ramp
from smr_edge.core.frame import Floats


def ramped(start: Floats, ramps: Sequence[Ramp], times_s: Floats) -> Floats:
    """The set points (..., set points) after the ramps have run at their full rates for `times_s` (...)."""
    series = np.empty((*times_s.shape, len(start)))
    series[:] = start
    for index, goal, rate_per_s, _ in ramps:
        if distance := goal - start[index]:
            covered = times_s > 0 if math.isinf(rate_per_s) else times_s * (rate_per_s / abs(distance))
            series[..., index] = np.where(covered >= 1, goal, start[index] + covered * distance)
    return series


def duration_s(start: Floats | Sequence[float], ramps: Sequence[Ramp]) -> float:
    """How long the slowest of the ramps takes at its full rate."""
    return max((abs(ramp.goal - start[ramp.setpoint]) / ramp.rate_per_s for ramp in ramps), default=0.0)


def slow_share(start: Floats | Sequence[float], ramps: Sequence[Ramp]) -> float:
    """The share of their rates at which no ramp that has yet to move is faster than its slow ramp."""
    moving = (ramp for ramp in ramps if ramp.goal != start[ramp.setpoint] and math.isfinite(ramp.rate_per_s))
    return min((ramp.slowest_rate_per_s / ramp.rate_per_s for ramp in moving), default=1.0)


def planned_series(
    start: Floats, planned: Sequence[PlannedTransition], share: float, times_s: Floats
) -> Floats:
    """The set points at `times_s`, if all transitions follow each other at a `share` of their rates."""
    series, begins_s = ramped(start, (), times_s), 0.0
    for ramps, settle_s in planned if share > 0 else ():
        later = times_s > begins_s
        series[later] = ramped(start, ramps, share * (times_s[later] - begins_s))
        begins_s += duration_s(start, ramps) / share + settle_s
        start = ramped(start, ramps, np.array(math.inf))
    return series
