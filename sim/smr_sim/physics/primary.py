"""The natural circulation loop, the pressurizer and the containment.

Every exchange takes mass and enthalpy from one place and gives them to another, or books them at the
plant's boundary, so both are conserved whatever the step.
"""

import math

import numpy as np

from smr_sim.compiled import clip, jitable, lag
from smr_sim.faults import KINDS
from smr_sim.physics.fuel import RATED_FLOW_KG_S
from smr_sim.physics.water import KJ_PER_MPA_M3, liquid, saturation, vessel, vessel_temp_c
from smr_sim.state import COLD_LEG, CORE, HOT_LEG, LOOP_NODES, RISER, SG_TOP, SURGE_LAYER, Parameters, State

NODE_M3 = np.array([2.52, 8.99, 8.99, 5.86, 5.86, 5.86, 8.185, 8.185])
PRESSURIZER_M3 = 16.37
PRIMARY_M3 = float(NODE_M3.sum()) + PRESSURIZER_M3
NODE_METAL_KJ_K = 8000.0
PRESSURIZER_METAL_KJ_K = 6000.0
CONTAINMENT_VACUUM_KPA = 3.0

# The height that water climbs at each node's density. The steam generator's centre is 8.4 m above the core's.
_CLIMB_M = np.array([1.0, 4.9, 5.6, -2.2, -2.2, -2.2, -2.45, -2.45])
_RATED_LOSS_PA = 8180.0
_LOSS_EXPONENT = 1.6  # friction and form losses together
_INERTIA_PER_M = 15.0
_INJECTION_PA = 90.0  # the charging nozzle's jet keeps the loop turning without heat
_CORE_BYPASS = 0.07
_METAL_S = 200.0
_LOSS_KW_K, _PRESSURIZER_LOSS_KW_K, _POOL_C = 0.125, 0.2, 35.0
_LAYER_MIXING_S = 1200.0
_HEEL_KG = 300.0  # below the surge line
_TANK_KJ_KG = 170.0
_REGENERATION = 0.9
_RELIEF_KG_S_MPA = 7.98 / 14.31
_LEAK_KG_S = 5.0
_COOLANT_LEAK, _LOSS_OF_FLOW = KINDS.index("coolant_leak"), KINDS.index("loss_of_flow")


@jitable
def add_water(s: State, node: int, mass_kg: float, enthalpy_kj_kg: float) -> None:
    s.mass_kg[node] += mass_kg
    s.enthalpy_kj[node] += mass_kg * enthalpy_kj_kg


@jitable
def _move(s: State, source: int, sink: int, mass_kg: float) -> None:
    enthalpy = s.water_kj_kg[source if mass_kg > 0 else sink]
    add_water(s, source, -mass_kg, enthalpy)
    add_water(s, sink, mass_kg, enthalpy)


@jitable
def _to_pressurizer(s: State, node: int, mass_kg: float, enthalpy_kj_kg: float) -> None:
    add_water(s, node, -mass_kg, enthalpy_kj_kg)
    s.pressurizer_kg += mass_kg
    s.pressurizer_kj += mass_kg * enthalpy_kj_kg


@jitable
def _from_outside(s: State, node: int, mass_kg: float, enthalpy_kj_kg: float) -> None:
    add_water(s, node, mass_kg, enthalpy_kj_kg)
    s.mass_in_kg += mass_kg
    s.energy_in_kj += mass_kg * enthalpy_kj_kg


@jitable
def _drive_flow(s: State, p: Parameters, dt: float) -> None:
    head_pa = _INJECTION_PA
    for node in range(LOOP_NODES):
        head_pa -= 9.81 * _CLIMB_M[node] / s.water_m3_kg[node]
    blockage = 1 + 7 * s.fault[_LOSS_OF_FLOW]
    loss_pa = _RATED_LOSS_PA * p.loop_loss_factor * blockage * (s.flow_kg_s / RATED_FLOW_KG_S) ** _LOSS_EXPONENT
    change = (head_pa - loss_pa) / (_INERTIA_PER_M / dt + _LOSS_EXPONENT * loss_pa / s.flow_kg_s)
    s.flow_kg_s = max(s.flow_kg_s + change, 5.0)


@jitable
def _circulate(s: State, dt: float) -> None:
    """Each node passes on what it has no room for, so the loop's swell ends up in the hot leg."""
    moved_kg = s.flow_kg_s * dt
    bypass_kg = _CORE_BYPASS * moved_kg
    _move(s, HOT_LEG, SG_TOP, moved_kg)
    for turn in range(1, LOOP_NODES):
        node = (HOT_LEG + turn) % LOOP_NODES
        if node == COLD_LEG:
            _move(s, COLD_LEG, RISER, bypass_kg)
        _move(s, node, (node + 1) % LOOP_NODES, s.mass_kg[node] - NODE_M3[node] / s.water_m3_kg[node])


@jitable
def _exchange_heat(s: State, p: Parameters, dt: float) -> None:
    s.enthalpy_kj[CORE] += s.fuel_to_coolant_kw * dt
    s.enthalpy_kj[RISER if s.auxiliary_kw > 0 else SG_TOP] += s.auxiliary_kw * dt
    lost_kw = _PRESSURIZER_LOSS_KW_K * (s.pressurizer_c - _POOL_C)
    s.pressurizer_kj += (s.heater_kw - lost_kw) * dt
    for node in range(LOOP_NODES):
        wall_kw = NODE_METAL_KJ_K / _METAL_S * (s.water_c[node] - s.metal_c[node])
        pool_kw = _LOSS_KW_K * p.heat_loss_factor * (s.metal_c[node] - _POOL_C)
        s.enthalpy_kj[node] -= wall_kw * dt
        s.metal_c[node] += (wall_kw - pool_kw) * dt / NODE_METAL_KJ_K
        lost_kw += pool_kw
    s.energy_in_kj += (s.auxiliary_kw + s.heater_kw - lost_kw) * dt


@jitable
def _charge_and_leak(s: State, dt: float) -> None:
    cold_kj_kg = s.water_kj_kg[COLD_LEG]
    regained = _REGENERATION * min(s.letdown_kg_s / max(s.charging_kg_s, 1e-6), 1.0)
    s.leak_kg_s = _LEAK_KG_S * s.fault[_COOLANT_LEAK] * math.sqrt(s.pressure_mpa / 12.755)
    _from_outside(s, RISER, s.charging_kg_s * dt, _TANK_KJ_KG + regained * (cold_kj_kg - _TANK_KJ_KG))
    _from_outside(s, COLD_LEG, -(s.letdown_kg_s + s.leak_kg_s) * dt, cold_kj_kg)
    s.boron_ppm += (s.charging_ppm - s.boron_ppm) * s.charging_kg_s * dt / primary_mass_kg(s)


@jitable
def primary_mass_kg(s: State) -> float:
    total = s.pressurizer_kg
    for node in range(LOOP_NODES + 1):
        total += s.mass_kg[node]
    return total


@jitable
def _surge(s: State, dt: float) -> None:
    _, _, _, water_kj_kg, steam_kj_kg = saturation(s.pressurizer_c)
    for node in range(LOOP_NODES):  # water above saturation boils, and the steam rises to the top
        excess_kj = s.enthalpy_kj[node] - s.mass_kg[node] * water_kj_kg
        if excess_kj > 0:
            _to_pressurizer(s, node, excess_kj / (steam_kj_kg - water_kj_kg) * dt / (2 + dt), steam_kj_kg)
    _to_pressurizer(s, COLD_LEG, s.spray_kg_s * dt, s.water_kj_kg[COLD_LEG])
    layer_kg = s.mass_kg[SURGE_LAYER] - 1.0  # a last kilogram keeps its enthalpy defined
    mixed_kg = layer_kg * dt / _LAYER_MIXING_S
    _to_pressurizer(s, SURGE_LAYER, mixed_kg, s.water_kj_kg[SURGE_LAYER])
    surge_kg = s.mass_kg[HOT_LEG] - NODE_M3[HOT_LEG] / s.water_m3_kg[HOT_LEG]
    layered_kg = max(surge_kg, mixed_kg - layer_kg)
    _move(s, HOT_LEG, SURGE_LAYER, layered_kg)
    # Once the pressurizer is down to its heel, the top of the riser drains instead.
    drained_kg = min(layered_kg - surge_kg, max(s.pressurizer_water_kg - _HEEL_KG, 0.0) * dt / (2 + dt))
    _to_pressurizer(s, HOT_LEG, -drained_kg, water_kj_kg)


@jitable
def relief_pressure_mpa(cold_leg_c: float) -> float:
    """Where the safety valves lift: lower in a cold vessel, which is brittle."""
    if cold_leg_c > 159:
        return 14.31
    return 2.62 + 1.62 * clip((cold_leg_c - 89) / 27, 0.0, 1.0) + 1.62 * clip((cold_leg_c - 116) / 20, 0.0, 1.0)


@jitable
def _relieve(s: State, dt: float) -> None:
    lift_mpa = relief_pressure_mpa(s.water_c[COLD_LEG])
    s.relief_open = s.pressure_mpa > lift_mpa * (0.9 if s.relief_open else 1.0)
    relief_kg_s = _RELIEF_KG_S_MPA * s.pressure_mpa if s.relief_open else 0.0
    relief_kj = relief_kg_s * dt * saturation(s.pressurizer_c)[4]
    s.pressurizer_kg -= relief_kg_s * dt
    s.pressurizer_kj -= relief_kj
    s.mass_in_kg -= relief_kg_s * dt
    s.energy_in_kj -= relief_kj
    # Steam fills the 170 m3 containment, and condenses on its wall in the pool.
    flashed = max((s.water_kj_kg[COLD_LEG] - 300) / 2300, 0.01)
    s.containment_steam_kpa = lag(s.containment_steam_kpa, 200 * (relief_kg_s + flashed * s.leak_kg_s), 200.0, dt)
    source_usv_h = 1 + 2 * s.flux + (relief_kg_s + s.leak_kg_s) * (300 + 3000 * s.flux)
    s.containment_usv_h = lag(s.containment_usv_h, source_usv_h, 30.0, dt)


@jitable
def find_pressure(s: State) -> None:
    """The saturated region takes the room that the water leaves, and sets the pressure of it all."""
    water_m3 = 0.0
    for node in range(LOOP_NODES + 1):
        s.water_kj_kg[node] = s.enthalpy_kj[node] / s.mass_kg[node]
        s.water_c[node], s.water_m3_kg[node] = liquid(s.water_kj_kg[node], s.pressure_mpa)
        water_m3 += s.mass_kg[node] * s.water_m3_kg[node]
    room_m3 = s.pressurizer_m3 = PRIMARY_M3 - water_m3
    energy_kj = s.pressurizer_kj - s.pressure_mpa * room_m3 * KJ_PER_MPA_M3
    s.pressurizer_c = vessel_temp_c(s.pressurizer_kg, room_m3, PRESSURIZER_METAL_KJ_K, energy_kj, s.pressurizer_c)
    _, pressure, s.pressurizer_water_kg = vessel(s.pressurizer_kg, room_m3, PRESSURIZER_METAL_KJ_K, s.pressurizer_c)
    work_kj_m3 = (pressure - s.pressure_mpa) * KJ_PER_MPA_M3
    s.pressurizer_kj += work_kj_m3 * room_m3
    for node in range(LOOP_NODES + 1):
        s.enthalpy_kj[node] += work_kj_m3 * s.mass_kg[node] * s.water_m3_kg[node]
    s.pressure_mpa = pressure
    steam_m3 = room_m3 - s.pressurizer_water_kg * saturation(s.pressurizer_c)[1]
    s.level_pct = 100 * (1 - steam_m3 / PRESSURIZER_M3)  # below 0 once the riser drains


@jitable
def step_primary(s: State, p: Parameters, dt: float) -> None:
    _drive_flow(s, p, dt)
    _exchange_heat(s, p, dt)
    _charge_and_leak(s, dt)
    _circulate(s, dt)
    _surge(s, dt)
    _relieve(s, dt)
    find_pressure(s)
    average_c = (s.water_c[HOT_LEG] + s.water_c[COLD_LEG]) / 2
    s.heatup_rate_k_s = lag(s.heatup_rate_k_s, (average_c - s.average_c) / dt, 300.0, dt)
    s.average_c = average_c
