"""The forecast and the governor of one configuration, for the stage and for previews."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smr_edge.config.checks import Checks
from smr_edge.config.controller import Config
from smr_edge.config.schema import Band
from smr_edge.core.findings import PlannedTransition, Ramp
from smr_edge.core.frame import Floats
from smr_edge.forecast.governor import FULL_PACE, Governor, Pace, holds, slow_pace
from smr_edge.forecast.model import Indices
from smr_edge.forecast.plans import duration_s, ramped
from smr_edge.forecast.plant import PlantForecaster, Present

_MOST_DECISIONS = 100  # for one transition; a long one is walked in longer strides
_STALLED_HORIZONS = 3  # a move that the governor all but pauses for so long will not arrive
_STALLED_SHARE = 0.01
_MOST_STEPS = 50_000  # of the model; a preview ends there
_SHOWN_TIMES = 80


class Trace(NamedTuple):
    """One channel's predicted trajectory. NaN stands where it is outside what the forecast learned."""

    name: str
    values: list[float]
    lower: list[float]
    upper: list[float]
    min: list[float]  # its constraint, or else its tightest alarm limits, at the times when they apply
    max: list[float]
    constrained: bool


class WhatIf(NamedTuple):
    """How a route would go under the governor."""

    arrival_s: float | None  # when the set points get there; None if the governor would not let them
    binding: str | None  # the constrained channel that costs the most time
    reason: str | None  # why it is slower than its ramps
    times_s: list[float] = []
    setpoints: dict[str, list[float]] = {}  # those that move
    channels: list[Trace] = []


def _spread_steps(count: int) -> Indices:
    return np.unique(np.linspace(1, count, _SHOWN_TIMES).astype(np.intp))


class _Walk:
    """The set points along a previewed route, and the time that each pace has cost."""

    def __init__(self, plant: PlantForecaster | None, present: Present | None, setpoints: Floats) -> None:
        self.plant, self.present, self.setpoints = plant, present, setpoints
        self.series: list[Floats] = []
        self.time_s = 0.0
        self.lost_s: dict[tuple[str, str | None], float] = {}

    def follow(self, ramps: Sequence[Ramp], pace: Pace, for_s: float) -> None:
        start = self.setpoints
        if self.plant and self.present:
            period_s = self.plant.layout.period_s
            steps = max(math.ceil(for_s / period_s - 0.02), 1)
            for_s = steps * period_s
            self.series.append(
                ramped(start, ramps, pace.share * period_s * np.arange(1, steps + 1, dtype=float))
            )
            self.present = self.plant.after(self.present, self.series[-1])
        self.setpoints = ramped(start, ramps, np.array(pace.share * for_s))
        self.time_s += for_s
        if pace.share < 1:
            self.lost_s[pace[1:]] = self.lost_s.get(pace[1:], 0.0) + (1 - pace.share) * for_s


class Lookahead:
    """Paces moves and previews routes. It has no state, so any thread may use it."""

    def __init__(self, config: Config, plant: PlantForecaster | None) -> None:
        self._config, self.plant = config, plant
        self._conditions = [Checks(config.plant, each.when) for each in config.constraints.values()]
        self._governor = Governor(plant, config.constraints) if plant and config.constraints else None

    def pace(
        self,
        present: Present | None,
        setpoints: Sequence[float],
        ramps: Sequence[Ramp],
        values: Sequence[float],
    ) -> Pace:
        """How fast the ramps may go. A constraint applies unless the readings `values` rule that out."""
        if all(condition.refuted(values) for condition in self._conditions):
            return FULL_PACE
        if self._governor is None or present is None:
            return slow_pace(setpoints, ramps, "there is no forecast to keep the constraints by")
        return self._governor.pace(present, ramps)

    def what_if(
        self,
        present: Present | None,
        setpoints: Sequence[float],
        values: Sequence[float],
        planned: Sequence[PlannedTransition],
        edge_times_s: Sequence[float],
    ) -> WhatIf:
        """Walk a route on the model, pacing it as the governor would.

        A switch of a discrete set point takes its edge's time, since the plant sets the pace of that.
        """
        walk = _Walk(self.plant, present, np.array(setpoints))
        arrival_s: float | None = 0.0
        for number, ((ramps, settle_s), edge_time_s) in enumerate(zip(planned, edge_times_s, strict=True)):
            began_s = walk.time_s
            switches = any(math.isinf(r.rate_per_s) and r.goal != walk.setpoints[r.setpoint] for r in ramps)
            if not self._walk_ramps(walk, ramps, values):
                arrival_s = None
                break
            rest_s = settle_s if number < len(planned) - 1 else 0.0
            if rest_s := max(rest_s, began_s + edge_time_s - walk.time_s if switches else 0.0):
                walk.follow((), FULL_PACE, rest_s)
            arrival_s = walk.time_s
        reason, binding = max(walk.lost_s, key=walk.lost_s.__getitem__, default=(None, None))
        answer = WhatIf(arrival_s, binding, reason)
        if self.plant is None or present is None:
            return answer
        walk.follow((), FULL_PACE, self.plant.horizons_s[-1])
        return self._with_trajectory(answer, self.plant, present, np.concatenate(walk.series)[:_MOST_STEPS])

    def _walk_ramps(self, walk: _Walk, ramps: Sequence[Ramp], values: Sequence[float]) -> bool:
        """Take the walk to the ramps' goals. False if the governor stalls on the way."""
        whole_s, stalled_s, is_first = duration_s(walk.setpoints, ramps), 0.0, True
        while any(ramp.goal != walk.setpoints[ramp.setpoint] for ramp in ramps):
            predicted = self.plant.readings(walk.present, values) if self.plant and walk.present else values
            pace = self.pace(walk.present, walk.setpoints.tolist(), ramps, predicted)
            for_s = (
                1.000001 * duration_s(walk.setpoints, ramps) / pace.share + 1e-9 if pace.share else math.inf
            )
            is_clear = is_first and pace is FULL_PACE and self._is_clear(walk, ramps, for_s)
            is_first = False
            if self._governor and walk.present and self.plant and not is_clear:
                for_s = min(for_s, max(self._governor.trial_s / 2, whole_s / _MOST_DECISIONS))
                stalled_s = stalled_s + for_s if pace.share < _STALLED_SHARE else 0.0
                layout = self.plant.layout
                if (
                    stalled_s > _STALLED_HORIZONS * layout.horizons_s[-1]
                    or walk.time_s > _MOST_STEPS * layout.period_s
                ):
                    return False
            walk.follow(ramps, pace, for_s)
        return True

    def _is_clear(self, walk: _Walk, ramps: Sequence[Ramp], for_s: float) -> bool:
        """Whether the ramps keep the constraints at their full rates, so they need no strides."""
        if not (self._governor and self.plant and walk.present):
            return True
        layout = self.plant.layout
        count = min(round(for_s / layout.period_s) + layout.steps[-1], _MOST_STEPS)
        series = ramped(walk.setpoints, ramps, layout.period_s * np.arange(1, count + 1, dtype=float))
        return self._governor.keeps(
            walk.present, self.plant.along(walk.present, series, _spread_steps(count))
        )

    def _with_trajectory(
        self, answer: WhatIf, plant: PlantForecaster, present: Present, series: Floats
    ) -> WhatIf:
        """Add the trajectory of the output, and of each channel that has a constraint or an alarm limit."""
        config = self._config
        steps = _spread_steps(len(series))
        forecast = plant.along(present, series, steps)
        middle, half_width = forecast.values[0].copy(), forecast.half_width[0].copy()
        if self._governor:  # constraints are on true values
            columns = [plant.column[name] for name in config.constraints]
            middle[:, columns], half_width[:, columns] = (
                each[0] for each in self._governor.true_band(present, forecast)
            )
        middle[forecast.outside[0]] = np.nan

        bands: dict[str, list[tuple[Band, dict[str, Band]]]] = {}
        if config.dispatch and config.dispatch.output:
            bands[config.dispatch.output] = []
        bands |= {name: [(constraint, constraint.when)] for name, constraint in config.constraints.items()}
        for limit in config.supervision.limits.values():
            if limit.channel not in config.constraints:
                bands.setdefault(limit.channel, []).append((limit, limit.when))
        traces = []
        for name, limits in bands.items():
            if (column := plant.column.get(name)) is None or plant.discrete[column]:
                continue
            low, high = np.full(len(steps), -np.inf), np.full(len(steps), np.inf)
            for band, when in limits:
                applies = holds(plant, when, forecast.values[0])
                low[applies], high[applies] = (
                    np.maximum(low[applies], band.min),
                    np.minimum(high[applies], band.max),
                )
            values, width = middle[:, column], half_width[:, column]
            parts = (values, values - width, values + width, low, high)
            traces.append(Trace._make((name, *(part.tolist() for part in parts), name in config.constraints)))
        moving = {
            point.name: series[steps - 1, index].tolist()
            for index, point in enumerate(config.plant.setpoints)
            if (series[:, index] != present.setpoints[index]).any()
        }
        return answer._replace(
            times_s=(plant.layout.period_s * steps).tolist(), setpoints=moving, channels=traces
        )
