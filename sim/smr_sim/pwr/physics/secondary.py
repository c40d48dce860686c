"""The once-through steam generators, the turbine, and passive decay heat removal."""

import math

from numba import njit

from smr_sim.pwr.physics import water
from smr_sim.pwr.physics.drum import settle
from smr_sim.pwr.physics.state import (
    FOULING,
    GENERATOR,
    HOUSE_LOAD_MW,
    RATED_FLOW_KG_S,
    RATED_STEAM_KG_S,
    ROOM_LEAK,
    STEAM_BREAK,
    STEAM_MPA,
    SYNCHRONOUS_RPM,
    UPPER_RISER,
    Record,
    clamp,
    lag,
)

TUBES_M3, STEAM_SIDE_M3, TUBE_METAL_KJ_K = 4.7, 30.0, 5000.0
TURBINE_KG_S, BYPASS_KG_S = 80.0, 80.0  # wide open, at the rated pressure
NO_LOAD_KG_S = 1.5
MW_PER_KG_S = 50.0 / (RATED_STEAM_KG_S - NO_LOAD_KG_S)
ROOM_LEAK_KG_S = 0.02
_SUPERHEATER_KG_S = 560.0  # its conductance over the heat capacity of steam
_RELIEF_MPA = 9.0
_POOL_C = 40.0
_PASSIVE_MW_K = 6.0 / 244.0**1.25  # natural convection that removes 6 MW at 244 K above the pool


@njit
def heated_feed_c(s: Record, turbine_kg_s: float) -> float:
    """The feedwater's steady temperature. It rises with the turbine's steam, which the heaters use."""
    return 50.0 + s.feed_heating_k * (turbine_kg_s / RATED_STEAM_KG_S) ** s.feed_heating_exponent


@njit
def _advance_turbine(s: Record, turbine_kg_s: float, step_s: float) -> None:
    """One step of the turbine's speed, the electric power, and the feedwater's temperature."""
    spare_mw = MW_PER_KG_S * (turbine_kg_s - NO_LOAD_KG_S)
    if s.breaker:
        s.speed_rpm, s.electric_mw = SYNCHRONOUS_RPM, max(spare_mw, 0.0)
    else:
        goal_rpm = SYNCHRONOUS_RPM if turbine_kg_s > 0.9 * NO_LOAD_KG_S else 0.0
        s.speed_rpm += clamp(goal_rpm - s.speed_rpm, -15.0 * step_s, 30.0 * step_s)
        at_speed = s.speed_rpm > 0.99 * SYNCHRONOUS_RPM
        s.electric_mw = clamp(spare_mw, 0.0, HOUSE_LOAD_MW) if at_speed else 0.0
    s.delivered_mwh += s.breaker * (s.electric_mw - HOUSE_LOAD_MW) * step_s / 3600
    s.feed_c = lag(s.feed_c, heated_feed_c(s, turbine_kg_s), step_s, s.feed_lag_s)


@njit
def advance_secondary(s: Record, step_s: float) -> None:
    """One step of the steam side: what leaves it, the heat that it takes, and the turbine."""
    tubes, hot_c = s.tubes, s.node_c[UPPER_RISER]
    opening = s.steam_mpa / STEAM_MPA
    turbine_kg_s = TURBINE_KG_S * s.turbine_valve * opening * (1 - s.passive_valve)
    s.steam_kg_s = turbine_kg_s + BYPASS_KG_S * s.bypass_valve * opening * (1 - s.passive_valve)
    lost_kg_s = (100.0 * s.fault[STEAM_BREAK] + ROOM_LEAK_KG_S * s.fault[ROOM_LEAK]) * opening
    out_kg_s = s.steam_kg_s + lost_kg_s + 100.0 * max(s.steam_mpa - _RELIEF_MPA, 0.0)
    out_kg_s = min(out_kg_s, 0.5 * tubes.vapour_kg / step_s)

    # The wetted part of the tubes boils, and the dry part above it superheats. Each is a heat exchanger,
    # whose size is given as a number of transfer units.
    clean = 1 - 0.3 * s.fault[FOULING]
    dry_units = _SUPERHEATER_KG_S * clean * max(1 - s.wetted, 0.0) / max(out_kg_s, 1e-3)
    superheat_k = max(hot_c - tubes.temp_c, 0.0) * (1 - math.exp(-dry_units))
    superheat_kj_kg = water.superheat_kj_kg(tubes.temp_c, superheat_k)
    stream_kw_k = s.flow_kg_s * water.heat_capacity_kj_kg_k(s.pressure_mpa, s.average_c)
    wet_units = s.generator_kw_k * clean * min(s.wetted, 1.0) / stream_kw_k
    if s.heat_transfer_exponent:
        wet_units *= (s.flow_kg_s / RATED_FLOW_KG_S) ** s.heat_transfer_exponent
    boiling_kw = stream_kw_k * (hot_c - tubes.temp_c) * (1 - math.exp(-wet_units))
    s.generator_mw = 1e-3 * (boiling_kw + out_kg_s * superheat_kj_kg)
    s.node_kj[GENERATOR] -= 1e3 * s.generator_mw * step_s
    s.steam_c = lag(s.steam_c, tubes.temp_c + superheat_k, step_s, 3.0 * s.lag_scale)

    h_g, feed_h = water.saturated(tubes.temp_c)[1], water.liquid(s.steam_mpa, s.feed_c)[0]
    s.boiling_kg_s = boiling_kw / (h_g - feed_h)
    tubes.liquid_kg += s.feed_kg_s * step_s
    tubes.vapour_kg -= out_kg_s * step_s
    tubes.energy_kj += (boiling_kw + s.feed_kg_s * feed_h - out_kg_s * h_g) * step_s
    s.mass_in_kg += (s.feed_kg_s - out_kg_s) * step_s
    s.energy_in_kj += (s.feed_kg_s * feed_h - out_kg_s * (h_g + superheat_kj_kg)) * step_s
    settle(tubes, STEAM_SIDE_M3, TUBE_METAL_KJ_K, 1.0)
    s.steam_mpa, s.wetted = water.saturation_mpa(tubes.temp_c), tubes.liquid_m3 / TUBES_M3

    s.passive_mw = s.passive_valve * _PASSIVE_MW_K * max(s.node_c[GENERATOR] - _POOL_C, 0.0) ** 1.25
    _advance_turbine(s, turbine_kg_s, step_s)
