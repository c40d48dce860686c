"""Reactor protection. Nothing on the fieldbus can mask or reset a trip."""

import math

from numba import njit

from smr_sim.pwr.physics.state import POWER, RATED_FLOW_KG_S, REACTOR, UPPER_RISER, Record, lag

TRIPS = (
    "power high",
    "power rate high",
    "start-up rate high",
    "pressurizer level high",
    "pressurizer level low",
    "pressure low",
    "flow low",
    # These also isolate the steam plant and open passive decay heat removal.
    "pressure high",
    "hot leg temperature high",
    "steam pressure high",
    "steam pressure low",
    "steam superheat high",
    "steam superheat low",
    "containment pressure high",
)
_FIRST_ISOLATING = TRIPS.index("pressure high")
_TEMPERATURE_TRIPS = tuple(
    TRIPS.index(name) for name in ("hot leg temperature high", "steam superheat high", "steam superheat low")
)
_DELAY_S, _TEMPERATURE_DELAY_S = 2.0, 8.0  # for which a limit must be exceeded
_PASSIVE_VALVE_STROKE_S = 5.0
DPM_PER_S = 60 / math.log(10)  # from the growth rate of the power to decades per minute


@njit
def _exceeded(s: Record) -> tuple[bool, ...]:
    """Whether each limit is exceeded now, in the order of `TRIPS`."""
    power_pct, superheat_k = 100 * s.neutrons, s.steam_c - s.tubes.temp_c
    rods_out, critical = s.shutdown_bank > 0, s.demand[REACTOR] > 0 and s.shutdown_bank >= 1
    starting = not s.breaker and s.lagged_power_pct < 20 and s.demand[POWER] < 20
    change_pct = power_pct - s.lagged_power_pct
    return (
        power_pct > (25.0 if starting else 120.0),
        change_pct > 15 or (critical and change_pct < -15),
        power_pct < 15 and s.log_rate_per_s * DPM_PER_S > 3,
        rods_out and s.level_pct > 80,
        rods_out and s.level_pct < 35,
        critical and s.pressure_mpa < 11.86,
        power_pct > 15 and s.flow_kg_s < 0.65 * RATED_FLOW_KG_S * s.neutrons**0.39,
        s.pressure_mpa > 13.79,
        s.node_c[UPPER_RISER] > 321.1,
        s.steam_mpa > 5.52,
        s.average_c > 255 and power_pct + s.lagged_power_pct > 0.5 and s.steam_mpa < 2.07,
        s.breaker > 0 and superheat_k > 83,
        s.breaker > 0 and superheat_k < 0.5,
        s.containment_kpa > 65.5,
    )


@njit
def protect(s: Record, step_s: float) -> None:
    """Trip the reactor once a limit has been exceeded for its delay, and isolate it if that trip asks."""
    s.lagged_power_pct = lag(s.lagged_power_pct, 100 * s.neutrons, step_s, 60.0)
    for index, exceeded in enumerate(_exceeded(s)):
        s.trip_timers_s[index] = s.trip_timers_s[index] + step_s if exceeded else 0.0
        delay_s = _TEMPERATURE_DELAY_S if index in _TEMPERATURE_TRIPS else _DELAY_S
        if s.trip_timers_s[index] > delay_s - 1e-6:
            s.tripped = 1.0
            s.first_trip = s.first_trip or index + 1.0  # counted from 1, as 0 means none
            s.isolated = 1.0 if index >= _FIRST_ISOLATING else s.isolated
    stroke = (step_s if s.isolated else -step_s) / _PASSIVE_VALVE_STROKE_S
    s.passive_valve = min(max(s.passive_valve + stroke, 0.0), 1.0)
