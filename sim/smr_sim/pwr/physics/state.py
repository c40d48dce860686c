"""The plant's state as one record, and the constants that several parts share.

numba compiles the physics, so the state is a numpy record and not an object. Every function in this package
calls it `s`, and changes it in place. The upper-case integers below are places in its arrays.
"""

from typing import Any

import numpy as np
from numba import njit

from smr_sim.instruments import TABLE_ROWS
from smr_sim.pwr import faults

Record = Any  # one element of an array of STATE

RATED_MW = 160.0
RATED_FLOW_KG_S = 587.0
RATED_STEAM_KG_S = 67.07
STEAM_MPA = 3.448
HOT_C = 284.1  # the average coolant temperature in operation
HOUSE_LOAD_MW = 3.0
SYNCHRONOUS_RPM = 3600.0
CHANNELS, SETPOINTS = 38, 5

POWER, TEMP, PRESSURE, REACTOR, TURBINE = range(5)  # the set points
# The primary loop in the direction of flow. The pressurizer connects to the upper riser.
DOWNCOMER_TOP, DOWNCOMER, LOWER_PLENUM, CORE, RISER, UPPER_RISER, GENERATOR = 1, 2, 3, 4, 5, 6, 0
NODES = 7

PROCESS_FAULTS = faults.ACCIDENTS + faults.SLOW_FAULTS
# Places in `s.fault`, which holds each fault's present size.
(LEAK, BLOCKAGE, NO_FEED, STEAM_BREAK, RUPTURE, WITHDRAWAL, ROD_DROP, TURBINE_TRIP, FOULING, ROOM_LEAK) = (
    range(10)
)
# Places in `s.freedom`: the actuators.
BANK, FEED_VALVE, TURBINE_VALVE, BYPASS_VALVE, HEATER, SPRAY, CHARGING, LETDOWN = range(8)

# The record's fields. Each string lists several names.
_SCALARS = (
    # Drawn from the seed.
    "beta_scale doppler_pcm_k moderator_pcm_k excess_pcm xenon_flux_cm2_s fuel_k_per_mw generator_kw_k",
    "flow_scale peaking conductivity_scale identified_leak_kg_s season_s weather_phase",
    "rod_worth_scale rod_shape rod_skew heat_transfer_exponent feed_heating_k feed_heating_exponent",
    "feed_lag_s lag_scale",
    # The core. Neutrons are a share of rated power, and banks a share of full withdrawal.
    "time_s neutrons log_rate_per_s reactivity_pcm iodine xenon xenon_pcm decay_mw thermal_mw fuel_c",
    "to_coolant_mw control_bank shutdown_bank boron_ppm",
    # The primary side.
    "flow_kg_s average_c heatup_k_s pressure_mpa level_pct heater_kw spray_kg_s charging_kg_s letdown_kg_s",
    "charged_ppm auxiliary_mw leak_kg_s rupture_kg_s containment_kpa containment_dose steam_dose",
    # The secondary side.
    "steam_mpa steam_c steam_kg_s feed_kg_s feed_c wetted turbine_valve bypass_valve boiling_kg_s",
    "generator_mw speed_rpm breaker electric_mw passive_valve passive_mw room_c wall_c outdoor_c",
    # Regulating loops and protection.
    "temp_reference_c temp_integral_mw feed_limit_kg_s heater_integral_kw steam_integral_kg_s",
    "level_integral_kg_s lagged_power_pct tripped first_trip isolated",
    # Labels, and what has crossed the plant's boundary.
    "trend_pct ramping heating accident mass_in_kg energy_in_kj delivered_mwh thermal_mwh stop",
)
# And those that are arrays, with their lengths. `demand` holds the set points.
_ARRAYS = {
    "node_kg node_kj node_c node_h node_density": NODES,
    "true lag_s": CHANNELS,
    "precursors": 6,
    "decay_groups": 11,
    "demand": SETPOINTS,
    "trip_timers_s": 16,
    "fault": len(PROCESS_FAULTS),
    "freedom": len(faults.ACTUATORS),  # 1 for a healthy actuator, 0 for a stuck one
}

DRUM = np.dtype([(name, "f8") for name in ("liquid_kg", "vapour_kg", "energy_kj", "temp_c", "liquid_m3")])
STATE = np.dtype(
    [
        *((name, "f8") for names in _SCALARS for name in names.split()),
        *((name, "f8", size) for names, size in _ARRAYS.items() for name in names.split()),
        ("pressurizer", DRUM),
        ("tubes", DRUM),
        ("instruments", "f8", (TABLE_ROWS, CHANNELS)),
        ("noise_key", "i8"),
    ]
)


@njit(inline="always")
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@njit(inline="always")
def lag(value: float, goal: float, step_s: float, time_constant_s: float) -> float:
    """One step of a first-order lag from `value` toward `goal`."""
    return value + (goal - value) * min(step_s / (time_constant_s + 0.5 * step_s), 1.0)
