"""The margins' state: decay heat from past power, and the plant's drift from its design values."""

import math
from bisect import bisect
from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated

import numpy as np

from smr_edge.config.margins import Core, SteadyStates
from smr_edge.core.frame import Floats
from smr_edge.core.state import Saved, Stateful

_PEAK_DELAY_S = 100.0  # about when the clad is hottest in a reflood
_DRIFT_TIME_CONSTANT_S = 120.0
# The sign of a change that brings the core nearer to its limits; 0 if either sign may.
ADVERSE_SIGN = {"power": 1.0, "flow": -1.0, "inlet": 1.0, "outlet": 1.0, "pressure": 0.0}
# The change in drift that is worth new margins: a share of the flow, K, K and MPa.
_DEAD_BAND = {"flow": 0.02, "inlet": 1.0, "outlet": 1.0, "pressure": 0.1}


class PowerHistory(Stateful):
    """Tracks decay heat and the fuel's thermal lag. The first reading is taken to have held for ever."""

    _lagged: Annotated[Floats, Saved("lagged")]
    _last: Annotated[tuple[float, float] | None, Saved("last")]  # the last reading's time and power

    def __init__(self, core: Core) -> None:
        groups = core.decay_heat
        fractions = np.array(groups.fractions if groups else [])
        decay_rates_per_s = np.array(groups.rates_per_s if groups else [])
        later = fractions * np.exp(-_PEAK_DELAY_S * decay_rates_per_s)
        # The power passes through one first-order lag for each decay group, and a last one for the fuel.
        self._rates_per_s = np.array([*decay_rates_per_s, 1 / core.fuel_time_constant_s])
        # Rows: decay heat now, the steady power with the same decay heat later, and the fuel's lag.
        self._weights = np.array([[*fractions, 0], [*later / later.sum(), 0], [*0 * fractions, 1]])
        self._prompt_share = 1 - float(fractions.sum())
        self._kept_after = lru_cache(1)(lambda elapsed_s: np.exp(-elapsed_s * self._rates_per_s))
        self._lagged = np.zeros(len(self._rates_per_s))
        self._last = None

    def update(self, time_s: float, power_percent: float) -> tuple[float, float]:
        """Add a reading of the power, and return two values in percent of rated power.

        They are the heat that the rods give off, and the steady power that would leave as much decay heat.
        """
        if not math.isnan(power_percent):
            self._lagged = self._lagged_at(time_s, power_percent)
            self._last = time_s, power_percent
        return self._heat_and_prior(self._lagged, power_percent)

    def peek(self, time_s: float, power_percent: float) -> tuple[float, float]:
        """What `update` would return after a straight ramp to this predicted power. Nothing is added."""
        if self._last is None or time_s <= self._last[0]:
            return self._heat_and_prior(self._lagged_at(time_s, power_percent), power_percent)
        last_s, last_percent = self._last
        time_constants = self._rates_per_s * (time_s - last_s)
        behind = (power_percent - last_percent) * -np.expm1(-time_constants) / time_constants
        lagged = power_percent - behind + (self._lagged - last_percent) * np.exp(-time_constants)
        return self._heat_and_prior(lagged, power_percent)

    def _lagged_at(self, time_s: float, power_percent: float) -> Floats:
        if self._last is None:
            return np.full_like(self._lagged, power_percent)
        last_s, last_percent = self._last
        # Across a gap, assume the higher of its two ends.
        held = max(power_percent, last_percent)
        return held + (self._lagged - held) * self._kept_after(max(time_s - last_s, 0.0))

    def _heat_and_prior(self, lagged: Floats, power_percent: float) -> tuple[float, float]:
        if math.isnan(power_percent):
            return math.nan, math.nan
        decay, prior, fuel = self._weights.dot(lagged).tolist()
        fission = max(power_percent, fuel)
        return self._prompt_share * fission + decay, max(prior, fission)


class DesignDrift(Stateful):
    """How far some signals have moved from their design values: smoothed, and then passed by a dead band."""

    _smooth: Annotated[dict[str, float], Saved("smooth")]  # the measured drift of each signal
    _drift: Annotated[dict[str, float], Saved("drift")]  # the same, as last taken into predictions

    def __init__(self, dead_bands: Mapping[str, float]) -> None:
        self._dead_bands = dead_bands
        self._smooth = dict.fromkeys(dead_bands, 0.0)
        self._drift = dict.fromkeys(dead_bands, 0.0)

    def follow(self, measured: Mapping[str, float], step_s: float) -> bool:
        """Take in the present drift of each signal, or NaN. True if the predictions have changed."""
        gain = -math.expm1(-step_s / _DRIFT_TIME_CONSTANT_S)
        changed = False
        for name, drift in measured.items():
            if not math.isfinite(drift):
                continue
            self._smooth[name] = smooth = self._smooth[name] + gain * (drift - self._smooth[name])
            # The dead band keeps noise from blocking and freeing an edge by turns.
            if abs(smooth - self._drift[name]) > self._dead_bands[name]:
                self._drift[name], changed = smooth, True
        return changed


class Outlook(DesignDrift):
    """Predicts the core's state at another power: the design's steady state plus the measured drift."""

    def __init__(self, steady: SteadyStates) -> None:
        self._powers = steady.power_percent
        columns = {"flow": steady.flow_kg_s, "inlet": steady.inlet_k, "outlet": steady.outlet_k}
        self._columns = {name: column for name, column in columns.items() if column}
        self._columns["pressure"] = (steady.pressure_mpa,) * len(self._powers)
        super().__init__({name: _DEAD_BAND[name] for name in self._columns})

    def design(self, power_percent: float) -> dict[str, float]:
        """Interpolate the design's steady states. Above the table, extrapolate; below, use its first row."""
        row = min(max(bisect(self._powers, power_percent), 1), len(self._powers) - 1)
        share = max(power_percent - self._powers[row - 1], 0) / (self._powers[row] - self._powers[row - 1])
        return {name: at[row - 1] + share * (at[row] - at[row - 1]) for name, at in self._columns.items()}

    def observe(self, core: dict[str, float], step_s: float) -> bool:
        """Follow the plant's drift from its design. True if the outlook has changed."""
        if math.isnan(core["heat"]):
            return False
        # Below the table the plant says nothing about power operation, so the drift fades.
        comparable = core["heat"] >= self._powers[0]
        drifts = {}
        for name, expected in self.design(core["heat"]).items():
            seen = core.get(name, math.nan) if comparable else expected
            drifts[name] = seen / expected - 1 if name == "flow" else seen - expected
        return self.follow(drifts, step_s)

    def at(self, power_percent: float, pressure_mpa: float | None) -> dict[str, float]:
        """The core's expected state at this power, and at this pressure if one is given."""
        core = self.design(power_percent)
        for name, drift in self._drift.items():
            if drift * ADVERSE_SIGN[name] >= 0:  # no credit for being better than the design
                core[name] += core[name] * drift if name == "flow" else drift
        if pressure_mpa is not None:
            core["pressure"] = pressure_mpa
        return {**core, "heat": power_percent, "prior_power": power_percent}
