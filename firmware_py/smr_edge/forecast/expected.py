"""Facts about limits and margins that the forecast expects to be passed."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from smr_edge.config.checks import Checks
from smr_edge.config.plant import PlantConfig
from smr_edge.config.supervision import Limit
from smr_edge.core.findings import Fact, Findings, Margin
from smr_edge.core.text import in_words
from smr_edge.forecast.governor import holds
from smr_edge.forecast.model import Forecast
from smr_edge.forecast.plant import PlantForecaster

LIMIT_AHEAD, MARGIN_AHEAD = "forecast_limit", "forecast_margin"
_STEADY_HALF_WIDTHS = 2.0


class Expected(NamedTuple):
    """A limit or a margin that is predicted to be passed."""

    kind: str
    name: str
    in_s: float
    message: str
    rests_on: tuple[str, ...] = ()

    def fact(self) -> Fact:
        """It is `doubted`, so a run-back that does not clear it never ends in a shutdown."""
        return Fact(self.kind, self.name, self.message, self.rests_on, doubted=True)


class LimitsAhead:
    """Compares a forecast with the alarm limits of the channels that it predicts."""

    def __init__(self, plant: PlantForecaster, config: PlantConfig, limits: Mapping[str, Limit]) -> None:
        self._plant = plant
        self._limits = [
            (name, limit, plant.column[limit.channel], Checks(config, limit.when))
            for name, limit in limits.items()
            if limit.channel in plant.column and not plant.discrete[plant.column[limit.channel]]
        ]
        self._columns = np.array([column for _, _, column, _ in self._limits], np.intp)
        self._low = np.array([limit.min for _, limit, _, _ in self._limits])
        self._high = np.array([limit.max for _, limit, _, _ in self._limits])

    def expected(self, forecast: Forecast, findings: Findings) -> Iterator[Expected]:
        """Each limit that applies and is kept now, and that the forecast's middle passes."""
        values = forecast.values[0, :, self._columns].T
        passed = ((values < self._low) | (values > self._high)) & ~forecast.outside[0, :, None]
        for place in np.flatnonzero(passed.any(axis=0)):
            name, limit, column, applies = self._limits[place]
            readings = findings.readings.values.tolist()
            now = readings[self._plant.channels[column]]
            times = np.flatnonzero(passed[:, place] & holds(self._plant, limit.when, forecast.values[0]))
            if len(times) and limit.min <= now <= limit.max and not applies.unmet(readings):
                bound = limit.max if values[times[0], place] > limit.max else limit.min
                course = [now, *values[: times[0] + 1, place]]
                in_s = _crossing_s([0.0, *self._plant.horizons_s[: times[0] + 1]], course, bound)
                message = f"{limit.channel} is forecast to pass {bound:g} in about {in_s:.0f} s"
                yield Expected(LIMIT_AHEAD, name, in_s, message, (limit.channel,))


def _crossing_s(times_s: Sequence[float], values: Sequence[float], bound: float) -> float:
    """When the line between the last two values meets the bound."""
    share = (bound - values[-2]) / (values[-1] - values[-2]) if values[-1] != values[-2] else 0.0
    return float(times_s[-2] + min(max(share, 0.0), 1.0) * (times_s[-1] - times_s[-2]))


def margins_at(
    plant: PlantForecaster, forecast: Forecast, findings: Findings, horizon_s: float
) -> tuple[Margin, ...]:
    """The margins at a horizon, with each channel at the worse end of its band. Empty if outside."""
    place = plant.layout.place_of(horizon_s)
    if findings.margins_for is None or forecast.outside[0, place]:
        return ()
    values, half_width = forecast.values[0, place], forecast.half_width[0, place]
    now = findings.readings.values[plant.channels]
    analogue = ~plant.discrete & np.isfinite(now)
    # Assessing the margins is the dearest part of a check, and in a steady plant it would tell nothing new.
    if (np.abs(values - now) <= _STEADY_HALF_WIDTHS * half_width)[analogue].all():
        return findings.margins
    readings, half_widths = findings.readings.copy(), np.zeros(len(findings.readings.values))
    readings.time_s += horizon_s
    readings.values[plant.channels[analogue]] = values[analogue]
    # A band that is within the instrument's own uncertainty is left out, as the margin's bound has that.
    half_widths[plant.channels[analogue]] = (half_width * (half_width > 2 * plant.uncertainty))[analogue]
    return findings.margins_for(readings, half_widths)


def margins_expected(
    now: Sequence[Margin], ahead: Sequence[tuple[float, Sequence[Margin]]]
) -> Iterator[Expected]:
    """Each margin that is safe now, and exceeded at a horizon."""
    for index, margin in enumerate(now):
        times_s, bounds = [0.0], [margin.bound]
        for horizon_s, margins in ahead if margin.status == "safe" else ():
            if margins[index].status in ("safe", "exceeded"):
                times_s.append(horizon_s)
                bounds.append(margins[index].bound)
            if margins[index].status == "exceeded":
                in_s, limit = (
                    _crossing_s(times_s, bounds, margin.limit),
                    f"{margin.limit:.4g} {margin.unit}".strip(),
                )
                message = (
                    f"the bound on {in_words(margin.name)} is forecast to pass {limit} in about {in_s:.0f} s"
                )
                yield Expected(MARGIN_AHEAD, margin.name, in_s, message)
                break
