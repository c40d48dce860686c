"""Stops a move that the plant does not answer as predicted, as when a valve is stuck."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from smr_edge.config.plant import PlantConfig
from smr_edge.core.findings import Fact, Findings, PlannedTransition, Ramp
from smr_edge.core.frame import Flags, Floats, Quality
from smr_edge.core.state import Saved, Stateful
from smr_edge.forecast.model import RECENT_LAG
from smr_edge.forecast.plant import PlantForecaster, Present

DEPARTURE = "forecast_departure"
_FEWEST_CHANNELS = 2  # one wrong sensor shows in one channel only
_FEWEST_STEPS = 2
_MOST_UNSTEADY = 3  # if more channels than this leave the response at rest, the plant is the likelier cause
_WATCHED_SHARE = 0.5  # of the longest horizon: how long after a move the plant is still watched
_BLIND_HORIZONS = 3.0  # the residuals remember a change of regime, or a time outside, for so long
_RECENT_SHARE = (
    0.25  # of the longest horizon: the part of a rise that is taken back if nothing tells how much
)
_LEVELS_TRIED = np.linspace(0.0, 1.0, 61) ** 2  # of the way back to the start of the move
_NAMED_CHANNELS = 3

Goal = tuple[float, ...]


@dataclass
class WatchedMove:
    """Planned motion of the set points in one direction."""

    start: list[float]
    latest: list[float]
    rates_per_s: list[float]
    moved_s: float  # when a set point last changed
    departed_steps: int = 0


@dataclass
class Stop:
    """A move that was stopped."""

    until_s: float
    message: str
    take_back: tuple[Ramp, ...]  # of a rise, until the set points are back
    paused_goal: Goal | None  # of a descent, until another target is asked for


def _goal_of(planned: tuple[PlannedTransition, ...]) -> Goal | None:
    return tuple(ramp.goal for ramp in planned[-1].ramps) if planned else None


class DepartureWatch(Stateful):
    """Watches the residuals during and after planned moves."""

    _move: Annotated[WatchedMove | None, Saved("move")]
    _blind_until_s: Annotated[float, Saved("blind_until_s")]
    stop: Annotated[Stop | None, Saved("stop")]

    def __init__(self, plant: PlantForecaster, config: PlantConfig, retry_s: float) -> None:
        self._plant, self._retry_s = plant, retry_s
        self._watched_s = _WATCHED_SHARE * plant.horizons_s[-1]
        self._memory_s = _BLIND_HORIZONS * float(plant.horizons_s[-1])
        # A discrete set point is never taken back, and so counts neither as a rise nor as a descent.
        self._signs = np.array([0 if point.discrete else point.increase_sign for point in config.setpoints])
        self._names = [point.name for point in config.setpoints]
        delays_s = np.cumsum([0.0, *plant.layout.setpoint_lags_s])
        self._recent_lag, self._earliest_lag = (
            int(np.abs(delays_s - share * plant.horizons_s[-1]).argmin()) for share in (_RECENT_SHARE, 1.0)
        )
        self._move = self.stop = None
        self._blind_until_s = -np.inf

    def ignore_after(self, time_s: float) -> None:
        """Watch no move until the residuals have forgotten this time, at which the model was wrong."""
        self._blind_until_s = max(self._blind_until_s, time_s + self._memory_s)

    def observe(
        self,
        before: Present,
        present: Present,
        findings: Findings,
        moved_s: float,
        unsteady_s: dict[str, float],
    ) -> None:
        """Look at one step of the model. `moved_s` is when a set point last changed.

        `unsteady_s` holds when each unsteady channel last left the response, and is kept up to date.
        """
        time_s = findings.frame.time_s
        response = present.response
        if response.outside[0] or response.regime[0] != before.response.regime[0]:
            self.ignore_after(time_s)
        if time_s < self._blind_until_s:
            self._move = None  # so nothing is ever taken back to before this
            return
        self._follow(before.setpoints, present.setpoints, findings.planned, time_s)
        at_rest = time_s - moved_s > self._watched_s
        sizes, move = self._telling_sizes(present, findings, unsteady_s, at_rest), self._move
        if move is None or self.stop:
            return
        move.departed_steps = move.departed_steps + 1 if (sizes > 1).sum() >= _FEWEST_CHANNELS else 0
        if move.departed_steps >= _FEWEST_STEPS:
            self.stop, self._move = self._stop(move, present, sizes, findings), None

    def report(self, stop: Stop, findings: Findings) -> None:
        """State the fact, and ask for the rise to be taken back. Called in each cycle while a stop stands."""
        if findings.frame.time_s >= stop.until_s:
            self.stop = None
            return
        findings.facts.append(Fact(DEPARTURE, "plant", stop.message))
        readbacks = findings.frame.readbacks
        findings.take_back = stop.take_back = tuple(
            ramp
            for ramp in stop.take_back
            if not (readbacks[ramp.setpoint] - ramp.goal) * self._signs[ramp.setpoint] <= ramp.rate_per_s
        )
        if findings.planned and _goal_of(findings.planned) != stop.paused_goal:
            stop.paused_goal = None

    def _follow(
        self, before: Floats, now: Floats, planned: tuple[PlannedTransition, ...], time_s: float
    ) -> None:
        move, change = self._move, now - before
        if not np.count_nonzero(change):
            if move and time_s - move.moved_s > self._watched_s:
                self._move = None
        elif not planned or self.stop:  # a fallback, or someone else, is moving the plant
            self._move = None
        else:
            if move is None or (change * (before - move.start) < 0).any():
                self._move = move = WatchedMove(before.tolist(), [], [0.0] * len(now), time_s)
            move.latest, move.moved_s = now.tolist(), time_s
            for ramp in planned[0].ramps:
                move.rates_per_s[ramp.setpoint] = max(move.rates_per_s[ramp.setpoint], ramp.rate_per_s)

    def _bounds(self, present: Present) -> Floats:
        response = present.response
        weights = self._plant.model.corrections[response.regime[0]].departure
        return weights[0] + response.activity[0] @ weights[1:]

    def _sizes(self, present: Present) -> Floats:
        """How far each residual has changed lately, where 1 is the most that a healthy plant's does."""
        residuals = present.origin.typical_residuals[0]
        return np.abs(residuals[RECENT_LAG] - residuals[-1]) / self._bounds(present)

    def _telling_sizes(
        self, present: Present, findings: Findings, unsteady_s: dict[str, float], at_rest: bool
    ) -> Floats:
        """The sizes, with 0 for each channel that says nothing of how the plant answers a move.

        Those are the failed and the blamed, and the unsteady: a drifting or noisy sensor that no check has
        found leaves the response at rest too.
        """
        names, time_s = self._plant.layout.channels, findings.frame.time_s
        sizes = self._sizes(present) * (findings.unblamed.quality[self._plant.channels] == int(Quality.GOOD))
        departed = [names[column] for column in (sizes > 1).nonzero()[0].tolist()]
        for name in departed:
            if name in unsteady_s or (at_rest and len(departed) <= _MOST_UNSTEADY):
                unsteady_s[name] = time_s
        for name, seen_s in list(unsteady_s.items()):
            if time_s - seen_s > self._memory_s or name not in self._plant.column:
                del unsteady_s[name]
            else:
                sizes[self._plant.column[name]] = 0.0
        return sizes

    def _stop(self, move: WatchedMove, present: Present, sizes: Floats, findings: Findings) -> Stop:
        worst = [column for column in np.argsort(-sizes).tolist() if sizes[column] > 1]
        named = ", ".join(self._plant.layout.channels[column] for column in worst[:_NAMED_CHANNELS])
        message = f"the plant does not answer the move as predicted, in {named}"
        until_s = findings.frame.time_s + self._retry_s
        risen = (present.setpoints - move.start) * self._signs > 0
        if not risen.any():
            message += f"; the move pauses for {self._retry_s:g} s, or until another target is requested"
            return Stop(until_s, message, (), _goal_of(findings.planned))
        earliest = self._lagged(present, self._earliest_lag, np.array(move.start))
        level = self._answered_level(earliest, present, risen, worst)
        rates = move.rates_per_s
        ramps = tuple(
            Ramp(i, float(level[i]), rates[i], rates[i]) for i in np.flatnonzero(risen).tolist() if rates[i]
        )
        goals = ", ".join(f"{self._names[ramp.setpoint]} to {ramp.goal:.4g}" for ramp in ramps)
        message += f"; taking back {goals}, and trying again in {self._retry_s:g} s"
        return Stop(until_s, message, ramps, None)

    def _answered_level(self, start: Floats, present: Present, risen: Flags, worst: list[int]) -> Floats:
        """The set points at which the channel that lags most would settle where it reads now."""
        plant, origin = self._plant, present.origin
        levels = present.setpoints + _LEVELS_TRIED[:, None] * (start - present.setpoints) * risen
        settled = plant.model.response(plant.model.setpoint_chain.at_rest(levels[:, plant.setpoints]))
        residuals = origin.typical_residuals[0]
        reading = origin.response.outputs[0, 0] + residuals[0]
        misses = np.abs(settled.outputs[:, 0] + residuals[-1] - reading)
        bounds = self._bounds(present)
        for column in worst:
            if misses[0, column] - misses[:, column].min() > bounds[column] / 2:
                # The start is known to have been a steady state, so it is preferred if it fits too.
                return levels[-1 if misses[-1, column] < bounds[column] / 2 else misses[:, column].argmin()]
        return self._lagged(present, self._recent_lag, start)

    def _lagged(self, present: Present, lag: int, start: Floats) -> Floats:
        """The set points of a while ago, as one of the lags remembers them, but not from before `start`."""
        earlier = present.setpoints.copy()
        earlier[self._plant.setpoints] = present.setpoint_lags[lag]
        return earlier.clip(np.minimum(start, present.setpoints), np.maximum(start, present.setpoints))
