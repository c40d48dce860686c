"""Range, rate, permissives and fresh inputs for every outgoing set point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from smr_edge.config.checks import Checks
from smr_edge.config.plant import PlantConfig
from smr_edge.config.resolution import Resolution
from smr_edge.config.supervision import GuardConfig
from smr_edge.core.decision import FALLBACKS, Fallback
from smr_edge.core.state import Saved, Stateful

# A read-back this close, as a share of the range, is the written value as the plant rounds it.
READBACK_TOLERANCE = 1e-3
LONGEST_STEP_PERIODS = 3  # a late scan counts for this many periods at most, so it makes no large move


def readback_tolerance(plant: PlantConfig, index: int, readback: float) -> float:
    """How far `readback` may lie from a value of set point `index` and still be that value, rounded."""
    point = plant.setpoints[index]
    return READBACK_TOLERANCE * (point.high - point.low) + plant.resolutions[index].rounding(readback)


class _Limits(NamedTuple):
    """What one set point may be, how fast it may move, and what permits an increase."""

    name: str
    low: float
    high: float
    rate_per_s: float  # infinite for a discrete set point
    sign: float  # of an increase
    readback_allowance: float  # how far a ramp may run ahead of its read-back, rounding apart
    resolution: Resolution
    permissives: Checks

    def admits(self, value: float) -> bool:
        """Whether the value is in range and, for a discrete set point, a whole number."""
        return self.low <= value <= self.high and not (self.rate_per_s == math.inf and value % 1)

    def follows(self, readback: float, written: float) -> bool:
        """Whether the read-back is the written value, allowing for the plant's lag and for rounding."""
        distance = abs(readback - written)
        if distance <= self.readback_allowance:
            return True
        return distance <= self.readback_allowance + self.resolution.rounding(readback)

    def permitted(self, readback: float, tolerance: float) -> float:
        """The read-back as a permitted value: the range's end if it is just outside, or NaN if invalid."""
        inside = min(max(readback, self.low), self.high)
        near = abs(readback - inside) <= tolerance
        return inside if near and self.admits(inside) else math.nan


@dataclass
class GuardState:
    """What the guard knows of each set point, in the plant's order."""

    current: list[float]  # what the plant is following, NaN until it has been read
    changed_s: list[float]  # when the controller last changed it


class Guard(Stateful):
    """Checks every set point before it is written, and computes those of a fallback."""

    state: Annotated[GuardState, Saved("state")]

    def __init__(self, plant: PlantConfig, config: GuardConfig) -> None:
        self._plant = plant
        self._lag_s = config.readback_lag_s
        self._limits = [
            _Limits(
                point.name,
                point.low,
                point.high,
                point.rate_per_s or math.inf,
                point.increase_sign,
                max((point.rate_per_s or 0) * self._lag_s, READBACK_TOLERANCE * (point.high - point.low)),
                resolution,
                Checks(plant, config.permissives.get(point.name, {})),
            )
            for point, resolution in zip(plant.setpoints, plant.resolutions, strict=True)
        ]
        self._fresh = [(name, plant.channel_index[name]) for name in config.fresh]
        self._fallbacks = {
            name: [(plant.setpoint_index[point], value) for point, value in getattr(config, name).items()]
            for name in FALLBACKS
        }
        self.forget_plant()
        self.unread: list[str] = []  # the set points with no usable read-back in this scan
        self.objection: str | None = None  # why the last proposal was not passed as it stood

    def forget_plant(self) -> None:
        """Take every set point as unknown until it has been read."""
        self.state = GuardState([math.nan] * len(self._limits), [-math.inf] * len(self._limits))

    def track(self, readbacks: Sequence[float], time_s: float, in_control: bool) -> list[float]:
        """Update the present set points from their read-backs, and return them.

        Every move starts from these, so taking control is bumpless. While the controller is in control, it
        keeps the written value as long as the read-back only lags behind it, or is missing.
        """
        current, changed_s = self.state.current, self.state.changed_s
        self.unread = []
        for index, (limits, readback) in enumerate(zip(self._limits, readbacks, strict=True)):
            if in_control and limits.follows(readback, current[index]):
                continue
            readback = limits.permitted(readback, readback_tolerance(self._plant, index, readback))
            if math.isnan(readback):
                self.unread.append(limits.name)
            is_discrete = limits.rate_per_s == math.inf
            awaiting_readback = is_discrete and time_s - changed_s[index] <= self._lag_s
            if not (in_control and (awaiting_readback or math.isnan(readback))):
                current[index] = readback
        return current

    def check(
        self, proposal: Sequence[float], values: Sequence[float], step_s: float, may_increase: bool
    ) -> list[float]:
        """As much of a planned move as the rules allow. One refused set point stops them all."""
        current = self.state.current
        self.objection = None
        if proposal is current:
            return current
        allowed = []
        for limits, now, wanted in zip(self._limits, current, proposal, strict=True):
            if wanted != now:
                self.objection = self._refusal(limits, now, wanted, values, may_increase)
                if self.objection:
                    return current
            allowed.append(approach(now, wanted, limits.rate_per_s * step_s))
        return allowed

    def blocker(self, values: Sequence[float]) -> str | None:
        """The missing reading, if there is one, that stops every planned move in either direction."""
        if self.unread:
            return f"{self.unread[0]} does not read back"
        for name, index in self._fresh:
            if not math.isfinite(values[index]):
                return f"{name} has no good reading"
        return None

    def _refusal(
        self, limits: _Limits, now: float, wanted: float, values: Sequence[float], may_increase: bool
    ) -> str | None:
        """Why one set point may not move from `now` to `wanted`, or None if it may."""
        if blocker := self.blocker(values):
            return blocker
        if not limits.admits(wanted):
            return f"{limits.name} cannot take the value {wanted:g}"
        if (wanted - now) * limits.sign <= 0:
            return None
        return (
            limits.permissives.unmet(values) if may_increase else f"an increase of {limits.name} is refused"
        )

    def fall_back(self, fallback: Fallback, step_s: float) -> list[float]:
        """This cycle's set points for a fallback. It needs no reading, and never increases one.

        A shutdown is written at once. A hold or a run-back ramps at the full permitted rate.
        """
        self.objection = None
        allowed = list(self.state.current)
        for index, value in self._fallbacks[fallback]:
            limits, now = self._limits[index], allowed[index]
            if not (value - now) * limits.sign > 0:
                reach = math.inf if fallback == "shutdown" else limits.rate_per_s * step_s
                allowed[index] = approach(now, value, reach)
        return allowed

    def commit(self, allowed: list[float], time_s: float, in_control: bool) -> tuple[float, ...]:
        """Record the set points as written, and return them. An unknown one is NaN, and is not written."""
        if in_control and allowed != self.state.current:
            for index, (now, value) in enumerate(zip(self.state.current, allowed, strict=True)):
                if value != now:
                    self.state.changed_s[index] = time_s
            self.state.current = allowed
        return tuple(allowed)


def approach(now: float, goal: float, reach: float) -> float:
    """The value that lies at most `reach` from `now`, toward `goal`."""
    if reach == math.inf or abs(goal - now) <= reach:
        return goal
    return now + math.copysign(reach, goal - now)
