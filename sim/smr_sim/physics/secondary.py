"""The once-through steam generator, passive decay heat removal, and the turbine."""

import math

from smr_sim.compiled import clip, jitable, lag
from smr_sim.faults import KINDS
from smr_sim.physics.fuel import RATED_FLOW_KG_S
from smr_sim.physics.primary import add_water
from smr_sim.physics.water import saturation, superheat_kj_kg, vessel, vessel_temp_c
from smr_sim.state import HOT_LEG, SG_BOTTOM, SG_TOP, Parameters, State

RATED_STEAM_MPA, RATED_STEAM_KG_S = 3.448, 67.07
SG_M3, SG_METAL_KJ_K = 30.0, 6000.0  # with headers and steam lines
FULL_TUBES_KG = 2200.0
CONDENSER_WATER_KG = 1200.0
FEED_KG_S = 85.0
VALVE_KG_S_MPA = 23.0
CONDENSER_MPA = 0.008
HOUSE_KW, WINDAGE_KW = 3000.0, 500.0
ROOM_LEAK_KG_S = 0.02

_BOILING_KW_K = 7600.0  # with the tubes full, at rated primary flow
_DRY_KW_K = 3.0
_SUPERHEAT_UNITS = 6.0
_DECAY_HEAT_KW_K, _POOL_C = 25.0, 35.0
_SAFETY_MPA = 8.6
_BREAK_KG_S, _RUPTURE_KG_S = 100.0, 4.0
_WORK_KJ_KG = 755.0
_ROTOR_KJ = 250e3
_FOULING, _BREAK = KINDS.index("fouling"), KINDS.index("steam_line_break")
_NO_FEED, _RUPTURE = KINDS.index("loss_of_feedwater"), KINDS.index("tube_rupture")
_ROOM_LEAK = KINDS.index("room_steam_leak")


@jitable
def feed_kj_kg(s: State) -> float:
    return saturation(s.feed_c)[3] + 0.6 * s.steam_mpa


@jitable
def work_kj_kg(s: State, p: Parameters) -> float:
    """Warm weather spoils the condenser's vacuum."""
    return _WORK_KJ_KG * p.turbine_factor * (s.steam_kj_kg - 1000) / 1996 * (1 - 0.001 * (s.outdoor_c - 11))


@jitable
def _boil(s: State, p: Parameters, dt: float) -> float:
    """The heat that the wetted part of the tubes takes. The dry part superheats the steam."""
    clean = p.steam_generator_factor * (1 - 0.3 * s.fault[_FOULING])
    wetted = min(s.sg_water_kg / FULL_TUBES_KG, 1.0)
    kw_k = _DRY_KW_K + _BOILING_KW_K * clean * wetted * math.sqrt(math.sqrt(s.flow_kg_s / RATED_FLOW_KG_S))
    boiling_kw = 0.0
    for node in range(SG_TOP, SG_BOTTOM + 1):
        heat_kw = kw_k / 3 * (s.water_c[node] - s.sg_c)
        s.enthalpy_kj[node] -= heat_kw * dt
        boiling_kw += heat_kw
    approach = math.exp(-_SUPERHEAT_UNITS * clean * math.sqrt(1 - wetted))
    s.steam_c = s.sg_c + max(s.water_c[HOT_LEG] - s.sg_c, 0.0) * (1 - approach)
    return boiling_kw


@jitable
def _release_steam(s: State) -> float:
    """All the steam that leaves. The isolation valves are upstream of a break and of the room."""
    open_mpa = 0.0 if s.decay_heat_valve else max(s.steam_mpa - CONDENSER_MPA, 0.0)
    s.turbine_kg_s = 0.0 if s.turbine_tripped else VALVE_KG_S_MPA * s.turbine_valve * open_mpa
    s.bypass_kg_s = VALVE_KG_S_MPA * s.bypass_valve * open_mpa
    lost_kg_s = (_BREAK_KG_S * s.fault[_BREAK] + ROOM_LEAK_KG_S * s.fault[_ROOM_LEAK]) * open_mpa / RATED_STEAM_MPA
    return s.turbine_kg_s + s.bypass_kg_s + lost_kg_s + 100 * max(s.steam_mpa - _SAFETY_MPA, 0.0)


@jitable
def _remove_decay_heat(s: State, dt: float) -> tuple[float, float]:
    """The water that drains from the condensers into the tubes, and the heat that they give the pool."""
    if not s.decay_heat_valve:
        s.condenser_water_kg = lag(s.condenser_water_kg, CONDENSER_WATER_KG, 600.0, dt)
        return 0.0, 0.0
    drained_kg_s = s.condenser_water_kg / 30
    s.condenser_water_kg -= drained_kg_s * dt
    return drained_kg_s, _DECAY_HEAT_KW_K * (s.sg_c - _POOL_C) * (1 - s.condenser_water_kg / CONDENSER_WATER_KG)


@jitable
def step_steam_generator(s: State, p: Parameters, dt: float) -> None:
    boiling_kw = _boil(s, p, dt)
    steam_kg_s = _release_steam(s)
    saturated_kj_kg = saturation(s.sg_c)[4]
    superheat = superheat_kj_kg(s.sg_c, s.steam_c)
    s.steam_kj_kg = saturated_kj_kg + superheat
    s.enthalpy_kj[SG_TOP] -= steam_kg_s * superheat * dt
    s.sg_heat_kw = boiling_kw + steam_kg_s * superheat

    s.feed_kg_s = 0.0 if s.decay_heat_valve else FEED_KG_S * s.feed_valve * (1 - s.fault[_NO_FEED])
    drained_kg_s, pool_kw = _remove_decay_heat(s, dt)
    inflow_kw = s.feed_kg_s * feed_kj_kg(s) + drained_kg_s * saturation(_POOL_C)[3] - pool_kw
    inflow_kg_s = s.feed_kg_s + drained_kg_s - steam_kg_s
    s.mass_in_kg += inflow_kg_s * dt
    s.energy_in_kj += (inflow_kw - steam_kg_s * s.steam_kj_kg) * dt

    s.rupture_kg_s = _RUPTURE_KG_S * s.fault[_RUPTURE] * math.sqrt(max(s.pressure_mpa - s.steam_mpa, 0.0) / 9.3)
    add_water(s, SG_BOTTOM, -s.rupture_kg_s * dt, s.water_kj_kg[SG_BOTTOM])
    rupture_kw = s.rupture_kg_s * s.water_kj_kg[SG_BOTTOM]
    source_usv_h = 0.1 + 0.4 * s.flux + s.rupture_kg_s * (50 + 1000 * s.flux)  # mostly nitrogen-16
    s.steam_line_usv_h = lag(s.steam_line_usv_h, source_usv_h, 10.0, dt)

    s.sg_kg += (inflow_kg_s + s.rupture_kg_s) * dt
    s.sg_kj += (boiling_kw + inflow_kw + rupture_kw - steam_kg_s * saturated_kj_kg) * dt
    s.sg_c = vessel_temp_c(s.sg_kg, SG_M3, SG_METAL_KJ_K, s.sg_kj, s.sg_c)
    _, s.steam_mpa, s.sg_water_kg = vessel(s.sg_kg, SG_M3, SG_METAL_KJ_K, s.sg_c)


@jitable
def step_turbine(s: State, p: Parameters, dt: float) -> None:
    shaft_kw = s.turbine_kg_s * work_kj_kg(s, p) - WINDAGE_KW * s.turbine_speed
    if s.breaker_closed:
        s.turbine_speed, s.electric_kw = 1.0, shaft_kw
        s.delivered_kj += max(shaft_kw - HOUSE_KW, 0.0) * dt
    else:
        s.electric_kw = HOUSE_KW if s.generator_on else 0.0
        s.turbine_speed = math.sqrt(max(s.turbine_speed**2 + (shaft_kw - s.electric_kw) * dt / _ROTOR_KJ, 0.0))
    # The feed heaters run on steam bled from the turbine.
    s.feed_c = lag(s.feed_c, 50 + 98.7 * math.sqrt(clip(s.turbine_kg_s / RATED_STEAM_KG_S, 0.0, 1.2)), 60.0, dt)
