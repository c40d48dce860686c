"""The plant's state as one record, and the constants that several parts share."""

from typing import Any

import numpy as np
from numba import njit

from smr_sim import faults

Record = Any  # one element of an array of STATE

RATED_MW = 160.0
RATED_FLOW_KG_S = 587.0
RATED_STEAM_KG_S = 67.07
STEAM_MPA = 3.448
HOT_C = 284.1
HOUSE_LOAD_MW = 3.0
SYNCHRONOUS_RPM = 3600.0
CHANNELS = 38

POWER, TEMP, PRESSURE, REACTOR, TURBINE = range(5)  # the set points
# The primary loop in the direction of flow. The pressurizer connects to the upper riser.
DOWNCOMER_TOP, DOWNCOMER, LOWER_PLENUM, CORE, RISER, UPPER_RISER, GENERATOR = 1, 2, 3, 4, 5, 6, 0
NODES = 7

PROCESS_FAULTS = faults.ACCIDENTS + faults.SLOW_FAULTS
(LEAK, BLOCKAGE, NO_FEED, STEAM_BREAK, RUPTURE, WITHDRAWAL, ROD_DROP, TURBINE_TRIP, FOULING, ROOM_LEAK) = (
    range(10)
)
BANK, FEED_VALVE, TURBINE_VALVE, BYPASS_VALVE, HEATER, SPRAY, CHARGING, LETDOWN = range(8)

_PARAMETERS = """beta_scale doppler_pcm_k moderator_pcm_k excess_pcm xenon_flux_cm2_s fuel_k_per_mw generator_kw_k
    flow_scale peaking conductivity_scale identified_leak_kg_s season_s weather_phase hold_after_s shutdown_after_s"""
_CORE = """time_s neutrons log_rate_per_s reactivity_pcm iodine xenon xenon_pcm decay_mw thermal_mw fuel_c
    to_coolant_mw control_bank shutdown_bank boron_ppm"""
_PRIMARY = """flow_kg_s average_c heatup_k_s pressure_mpa level_pct heater_kw spray_kg_s charging_kg_s letdown_kg_s
    charged_ppm auxiliary_mw leak_kg_s rupture_kg_s containment_kpa containment_dose steam_dose"""
_SECONDARY = """steam_mpa steam_c steam_kg_s feed_kg_s feed_c wetted turbine_valve bypass_valve boiling_kg_s
    generator_mw speed_rpm breaker electric_mw passive_valve passive_mw room_c wall_c outdoor_c"""
_CONTROL = """temp_reference_c temp_integral_mw feed_limit_kg_s heater_integral_kw steam_integral_kg_s
    level_integral_kg_s remote watchdog last_beat_s lagged_power_pct tripped first_trip isolated
    trend_pct ramping heating accident"""
_LEDGER = "mass_in_kg energy_in_kj delivered_mwh thermal_mwh stop"

DRUM = np.dtype([(name, "f8") for name in ("liquid_kg", "vapour_kg", "energy_kj", "temp_c", "liquid_m3")])
STATE = np.dtype(
    [
        (name, "f8")
        for group in (_PARAMETERS, _CORE, _PRIMARY, _SECONDARY, _CONTROL, _LEDGER)
        for name in group.split()
    ]
    + [(name, "f8", NODES) for name in ("node_kg", "node_kj", "node_c", "node_h", "node_density")]
    + [
        (name, "f8", CHANNELS)
        for name in ("true", "lagged", "gain", "offset", "stuck_at", "lag_s", "noise", "low", "high")
    ]
    + [(name, "f8", len(faults.ACTUATORS)) for name in ("freedom",)]
    + [("precursors", "f8", 6), ("decay_groups", "f8", 11), ("demand", "f8", 5), ("trip_timers_s", "f8", 16)]
    + [("fault", "f8", len(PROCESS_FAULTS)), ("pressurizer", DRUM), ("tubes", DRUM), ("seed", "u8")]
)
FAULT = np.dtype(
    [("kind", "i8"), ("target", "i8"), *((name, "f8") for name in ("onset_s", "end_s", "ramp_s", "severity"))]
)


@njit(inline="always")
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@njit(inline="always")
def lag(value: float, goal: float, step_s: float, time_constant_s: float) -> float:
    return value + (goal - value) * min(step_s / (time_constant_s + 0.5 * step_s), 1.0)
