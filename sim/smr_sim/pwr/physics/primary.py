"""The natural-circulation loop, the pressurizer and the containment."""

import math

import numpy as np
from numba import njit

from smr_sim.pwr.physics import water
from smr_sim.pwr.physics.drum import settle
from smr_sim.pwr.physics.state import (
    BLOCKAGE,
    CORE,
    DOWNCOMER,
    DOWNCOMER_TOP,
    GENERATOR,
    LEAK,
    LOWER_PLENUM,
    NODES,
    RATED_FLOW_KG_S,
    RISER,
    RUPTURE,
    UPPER_RISER,
    Record,
    clamp,
    lag,
)

VOLUMES_M3 = np.array([8.79, 8.79, 8.185, 8.185, 2.52, 8.99, 8.99])  # by node
METAL_KJ_K_M3 = 800.0
PRESSURIZER_M3, PRESSURIZER_METAL_KJ_K = 16.37, 2000.0
PRESSURIZER_LOSS_KW_K = 0.2
CONTAINMENT_KPA = 8.0
# The density of the cold leg less that of the hot leg, at rated pressure and temperatures.
_RATED_BUOYANCY_KG_M3 = water.liquid.py_func(12.755, 258.1)[1] - water.liquid.py_func(12.755, 310.1)[1]
# Flow goes with power to 0.39 and buoyancy with power over flow, so the losses go with flow to 1.564.
_FLOW_EXPONENT = 0.39 / 0.61
_HEATUP_SYSTEM_KG_S = 68.5  # the flow that the heat-up system drives when there is no buoyancy
_CHARGING_DEFICIT_KJ_KG = 67.5  # 15 K below the cold leg, after the regenerative heat exchanger
_SAFETY_MPA = (14.31, 14.48)  # where the safety valves begin to open, and are fully open
_SAFETY_KG_S = 7.98  # through each of the two
_FULL_LEAK_KG_S = 5.0  # of a leak of size 1, at the rated pressure
_FULL_RUPTURE_KG_S = 4.0  # of a tube rupture of size 1, at the rated difference of pressure
_ATMOSPHERIC_H_F, _LATENT_KJ_KG = 420.0, 2260.0  # of water at 100 °C, for the share of a leak that flashes


@njit
def add_water(s: Record, node: int, kg: float, enthalpy_kj_kg: float) -> None:
    """Add water from outside the plant to a node, and count it in the totals of mass and energy."""
    s.node_kg[node] += kg
    s.node_kj[node] += kg * enthalpy_kj_kg
    s.mass_in_kg += kg
    s.energy_in_kj += kg * enthalpy_kj_kg


@njit
def _circulate(s: Record, step_s: float) -> float:
    """Move the water round the loop by buoyancy. Returns the surge into the pressurizer, in kg.

    Each node passes on its inflow, and whatever it no longer has room for.
    """
    density = s.node_density
    heavy = (density[DOWNCOMER_TOP] + density[DOWNCOMER] + density[LOWER_PLENUM]) / 3
    buoyancy = max(heavy - 0.5 * (density[RISER] + density[UPPER_RISER]), 0.0) / _RATED_BUOYANCY_KG_M3
    driven_kg_s = max(RATED_FLOW_KG_S * s.flow_scale * buoyancy**_FLOW_EXPONENT, _HEATUP_SYSTEM_KG_S)
    s.flow_kg_s = lag(s.flow_kg_s, driven_kg_s / (1 + 1.5 * s.fault[BLOCKAGE]), step_s, 4.0 * s.lag_scale)
    passed_kg = first_kg = s.flow_kg_s * step_s
    for node in range(NODES):
        upstream = node - 1 if node else NODES - 1
        excess_kg = s.node_kg[node] - VOLUMES_M3[node] * density[node]
        moved_kj = passed_kg * s.node_h[upstream if passed_kg > 0 else node]
        s.node_kg[node] += passed_kg
        s.node_kj[node] += moved_kj
        s.node_kg[upstream] -= passed_kg
        s.node_kj[upstream] -= moved_kj
        # The last node gave to the first ahead of its turn. An excess leaves within a second.
        passed_kg += (excess_kg + (first_kg if node == UPPER_RISER else 0.0)) * step_s
    return passed_kg - first_kg


@njit
def _pressurize(s: Record, surge_kg: float, step_s: float) -> float:
    """One step of the pressurizer. Returns what the safety valves let into the containment, in kg/s."""
    drum = s.pressurizer
    h_f, h_g, _, _ = water.saturated(drum.temp_c)
    surge_kj = surge_kg * (s.node_h[UPPER_RISER] if surge_kg > 0 else h_f)
    spray_kg = s.spray_kg_s * step_s
    spray_kj = spray_kg * s.node_h[DOWNCOMER]
    s.node_kg[UPPER_RISER] -= surge_kg
    s.node_kj[UPPER_RISER] -= surge_kj
    s.node_kg[DOWNCOMER] -= spray_kg
    s.node_kj[DOWNCOMER] -= spray_kj
    opened = clamp((s.pressure_mpa - _SAFETY_MPA[0]) / (_SAFETY_MPA[1] - _SAFETY_MPA[0]), 0.0, 1.0)
    vented_kg = 2 * _SAFETY_KG_S * opened * step_s
    heat_kj = (s.heater_kw - PRESSURIZER_LOSS_KW_K * (drum.temp_c - 40)) * step_s - vented_kg * h_g
    drum.liquid_kg += surge_kg + spray_kg
    drum.vapour_kg -= vented_kg
    drum.energy_kj += surge_kj + spray_kj + heat_kj
    s.mass_in_kg -= vented_kg
    s.energy_in_kj += heat_kj
    # Cold water that surges in stays at the bottom, so steam condenses on it slowly.
    settle(drum, PRESSURIZER_M3, PRESSURIZER_METAL_KJ_K, step_s * (0.02 + 0.1 * s.spray_kg_s))
    s.pressure_mpa = water.saturation_mpa(drum.temp_c)
    s.level_pct = 100 * drum.liquid_m3 / PRESSURIZER_M3
    return vented_kg / step_s


@njit
def _leak(s: Record, step_s: float) -> None:
    """Take out what leaks into the containment, and what passes a ruptured tube into the steam side."""
    pressure_mpa = s.pressure_mpa
    opening_kg_s = _FULL_LEAK_KG_S * s.fault[LEAK] + s.identified_leak_kg_s
    s.leak_kg_s = opening_kg_s * math.sqrt(max(pressure_mpa - 1e-3 * s.containment_kpa, 0.0) / 12.755)
    add_water(s, DOWNCOMER, -s.leak_kg_s * step_s, s.node_h[DOWNCOMER])
    room_left = max(1 - s.wetted**4, 0.0)
    s.rupture_kg_s = (
        _FULL_RUPTURE_KG_S
        * s.fault[RUPTURE]
        * room_left
        * math.sqrt(max(pressure_mpa - s.steam_mpa, 0.0) / 9.3)
    )
    ruptured_kg = s.rupture_kg_s * step_s
    s.node_kg[GENERATOR] -= ruptured_kg
    s.node_kj[GENERATOR] -= ruptured_kg * s.node_h[GENERATOR]
    s.tubes.liquid_kg += ruptured_kg
    s.tubes.energy_kj += ruptured_kg * s.node_h[GENERATOR]


@njit
def _contain(s: Record, steam_kg_s: float, step_s: float) -> None:
    """One step of the containment's pressure, and of the dose rates there and at the steam line.

    Flashed steam raises the pressure until the pool-cooled wall condenses as much as comes in.
    """
    s.containment_kpa = lag(
        s.containment_kpa, CONTAINMENT_KPA + 600.0 * steam_kg_s, step_s, 600.0 * s.lag_scale
    )
    s.containment_dose = lag(s.containment_dose, 10.0 + 2e4 * steam_kg_s, step_s, 120.0 * s.lag_scale)
    # Nitrogen-16 follows the power; fission products in the coolant do not.
    s.steam_dose = lag(
        s.steam_dose, 0.2 + 100.0 * s.rupture_kg_s * (0.1 + s.neutrons), step_s, 8.0 * s.lag_scale
    )


@njit
def advance_primary(s: Record, step_s: float) -> None:
    """One step of the loop: flow, heat and water in and out, the pressurizer, and then the temperatures."""
    surge_kg = _circulate(s, step_s)
    s.node_kj[CORE] += 1e3 * s.to_coolant_mw * step_s
    s.node_kj[RISER if s.auxiliary_mw > 0 else GENERATOR] += 1e3 * s.auxiliary_mw * step_s
    s.node_kj[GENERATOR] -= 1e3 * s.passive_mw * step_s
    s.energy_in_kj += 1e3 * (s.auxiliary_mw - s.passive_mw) * step_s
    charged_kg = s.charging_kg_s * step_s
    add_water(s, DOWNCOMER, charged_kg, s.node_h[DOWNCOMER] - _CHARGING_DEFICIT_KJ_KG)
    add_water(s, DOWNCOMER, -s.letdown_kg_s * step_s, s.node_h[DOWNCOMER])
    s.boron_ppm += (s.charged_ppm - s.boron_ppm) * charged_kg / (s.node_kg.sum() + s.pressurizer.liquid_kg)
    _leak(s, step_s)
    vented_kg_s = _pressurize(s, surge_kg, step_s)
    flashing = clamp((s.node_h[DOWNCOMER] - _ATMOSPHERIC_H_F) / _LATENT_KJ_KG, 0.02, 1.0)
    _contain(s, flashing * s.leak_kg_s + vented_kg_s, step_s)

    for node in range(NODES):
        metal_kj_k, temp_c = METAL_KJ_K_M3 * VOLUMES_M3[node], s.node_c[node]
        # One Newton step a tick keeps up, since a node moves by a fraction of a kelvin.
        held_kj = s.node_kg[node] * water.liquid(s.pressure_mpa, temp_c)[0] + metal_kj_k * temp_c
        capacity_kj_k = s.node_kg[node] * water.heat_capacity_kj_kg_k(s.pressure_mpa, temp_c) + metal_kj_k
        s.node_c[node] = temp_c + (s.node_kj[node] - held_kj) / capacity_kj_k
        s.node_h[node], s.node_density[node] = water.liquid(s.pressure_mpa, s.node_c[node])
    before_c, s.average_c = s.average_c, 0.5 * (s.node_c[UPPER_RISER] + s.node_c[LOWER_PLENUM])
    s.heatup_k_s = lag(s.heatup_k_s, (s.average_c - before_c) / step_s, step_s, 600.0)
