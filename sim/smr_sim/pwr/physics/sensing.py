"""The true value of each of the 38 channels, and how its sensor lags behind that."""

import math

from numba import njit

from smr_sim.instruments import SENSED
from smr_sim.pwr.physics.protection import DPM_PER_S
from smr_sim.pwr.physics.state import CHANNELS, CORE, LOWER_PLENUM, UPPER_RISER, Record, lag

_BYPASS_SHARE = 0.07  # of the flow passes the fuel by, so the core's exit is hotter than the mixed flow


@njit
def sense(s: Record, step_s: float) -> None:
    """Bring the true and the sensed values up to date, in the order of the plant file."""
    inlet_c = s.node_c[LOWER_PLENUM]
    log_power = math.log10(s.neutrons)
    true = (
        100 * s.neutrons,
        log_power + 2,
        min(log_power + 10.5, 6.0),
        s.log_rate_per_s * DPM_PER_S,
        100 * s.control_bank,
        100 * s.shutdown_bank,
        s.boron_ppm,
        inlet_c + (s.node_c[CORE] - inlet_c) / (1 - _BYPASS_SHARE),
        s.node_c[UPPER_RISER],
        inlet_c,
        s.average_c,
        s.flow_kg_s,
        s.pressure_mpa,
        s.level_pct,
        s.pressurizer.temp_c,
        s.heater_kw,
        s.spray_kg_s,
        s.charging_kg_s,
        s.letdown_kg_s,
        s.auxiliary_mw,
        s.steam_mpa,
        s.steam_c,
        s.steam_kg_s,
        s.feed_kg_s,
        s.feed_c,
        100 * min(s.wetted, 1.0),
        100 * s.turbine_valve,
        100 * s.bypass_valve,
        s.speed_rpm,
        s.electric_mw,
        s.breaker,
        math.log10(s.steam_dose),
        s.containment_kpa,
        math.log10(s.containment_dose),
        s.isolated,
        s.room_c,
        s.outdoor_c,
        s.tripped,
    )
    for index in range(CHANNELS):
        s.true[index] = true[index]
        s.instruments[SENSED, index] = lag(s.instruments[SENSED, index], true[index], step_s, s.lag_s[index])
