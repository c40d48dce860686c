"""The plant's own regulating loops. They have sensors of their own, and follow the set points."""

import math

from numba import njit

from smr_sim.pwr.physics import water
from smr_sim.pwr.physics.core import BORON_PCM_PER_PPM, CONTROL_BANK_PCM
from smr_sim.pwr.physics.secondary import BYPASS_KG_S, MW_PER_KG_S, NO_LOAD_KG_S, TUBES_M3, TURBINE_KG_S
from smr_sim.pwr.physics.state import (
    BANK,
    BYPASS_VALVE,
    CHARGING,
    CORE,
    FEED_VALVE,
    HEATER,
    HOUSE_LOAD_MW,
    LETDOWN,
    NO_FEED,
    POWER,
    PRESSURE,
    REACTOR,
    RISER,
    SPRAY,
    STEAM_MPA,
    SYNCHRONOUS_RPM,
    TEMP,
    TURBINE,
    TURBINE_TRIP,
    TURBINE_VALVE,
    UPPER_RISER,
    WITHDRAWAL,
    Record,
    clamp,
    lag,
)

_BANK_PER_S = 0.003  # 6 mm/s over 2 m
_DROP_S = 2.3  # for the rods to fall in after a trip
_SHUTDOWN_BANK_STOP_PCM = -200  # the shutdown bank is withdrawn only while the core is further from critical
_PCM_PER_E_FOLD = 590.0  # the reactivity asked for when the power is a factor of e below its set point
_LEAST_PCM, _MOST_PCM = -300.0, 130.0  # the limits on that
_ROD_LOOP_S = 2.0  # the time constant with which the control bank removes an error of reactivity
_FASTEST_HEATUP_K_S = 0.0145
_STEAMING_C = 225.0  # below this the shutdown cooler takes the heat
_AUXILIARY_MW = 7.0  # the most that the start-up heater gives, and that the shutdown cooler takes
_LEAST_WETTED = 0.001  # so that steam pressure builds up with the temperature
BASE_CHARGING_KG_S = 1.5
_ON_GRID = 2  # the turbine's set point: 0 is stopped, and 1 carries only the house load
# In each loop below, the numbers are its proportional and integral gains, and the limits of its actuator.


@njit(inline="always")
def _actuate(
    s: Record, actuator: int, value: float, goal: float, step_s: float, time_constant_s: float
) -> float:
    """Move an actuator toward its goal with a lag. A fault slows it down or stops it."""
    return lag(value, goal, step_s * s.freedom[actuator], time_constant_s)


@njit
def _move_rods(s: Record, step_s: float) -> None:
    """Move both rod banks: in for a trip or a shutdown, and else out in turn to follow the power."""
    reach = _BANK_PER_S * step_s
    # `control` and `shutdown` are this step's moves of the two banks, as shares of their full travel.
    if s.tripped:
        control, shutdown = -step_s / _DROP_S, -step_s / _DROP_S
    elif not s.demand[REACTOR]:
        control, shutdown = -reach * s.freedom[BANK], -reach
    elif s.shutdown_bank < 1:
        control = -reach * s.freedom[BANK]
        shutdown = reach if s.reactivity_pcm < _SHUTDOWN_BANK_STOP_PCM else 0.0
    else:
        # A reactivity meter closes the loop, which holds the start-up rate under one decade a minute.
        wanted_power = 0.01 * max(s.demand[POWER], 1.0)
        wanted_pcm = clamp(_PCM_PER_E_FOLD * math.log(wanted_power / s.neutrons), _LEAST_PCM, _MOST_PCM)
        slope_pcm = CONTROL_BANK_PCM * max(1 - math.cos(2 * math.pi * s.control_bank), 0.1)
        control = clamp((wanted_pcm - s.reactivity_pcm) / slope_pcm * step_s / _ROD_LOOP_S, -reach, reach)
        control, shutdown = control * s.freedom[BANK], 0.0
        if s.fault[WITHDRAWAL]:
            control = reach * s.fault[WITHDRAWAL]
    s.control_bank = clamp(s.control_bank + control, 0.0, 1.0)
    s.shutdown_bank = clamp(s.shutdown_bank + shutdown, 0.0, 1.0)


@njit
def critical_boron_ppm(s: Record) -> float:
    """The boron that offsets the excess reactivity and the xenon, leaving only power to the rods."""
    return max(-(s.excess_pcm + s.xenon_pcm) / BORON_PCM_PER_PPM, 0.0)


@njit
def level_programme_pct(power: float) -> float:
    """The pressurizer level that is wanted at a share of rated power."""
    return 50.0 + 10.0 * min(power, 1.0)


@njit
def _hold_inventory(s: Record, step_s: float) -> None:
    """Hold the pressurizer's level by charging and letdown, and set the boron of the charged water."""
    s.charged_ppm = clamp(s.boron_ppm + 150.0 * (critical_boron_ppm(s) - s.boron_ppm), 0.0, 4000.0)
    error_pct = level_programme_pct(s.neutrons) - s.level_pct
    s.level_integral_kg_s = clamp(s.level_integral_kg_s + 4e-4 * error_pct * step_s, -2.0, 2.0)
    net_kg_s = 0.3 * error_pct + s.level_integral_kg_s
    charging_kg_s = clamp(BASE_CHARGING_KG_S + net_kg_s, 0.5, 5.5)
    letdown_kg_s = 0.0 if s.level_pct < 40 else clamp(charging_kg_s - net_kg_s, 0.0, 5.5)
    s.charging_kg_s = _actuate(s, CHARGING, s.charging_kg_s, charging_kg_s, step_s, 5.0)
    s.letdown_kg_s = _actuate(s, LETDOWN, s.letdown_kg_s, letdown_kg_s, step_s, 5.0)


@njit
def _hold_pressure(s: Record, step_s: float) -> None:
    """Hold the primary pressure with the pressurizer's heaters and spray."""
    # An interlock keeps the hot leg subcooled whatever is asked for.
    goal_mpa = max(s.demand[PRESSURE], min(water.saturation_mpa(s.node_c[UPPER_RISER] + 15.0), 12.755))
    error_mpa = goal_mpa - s.pressure_mpa
    s.heater_integral_kw = clamp(s.heater_integral_kw + 30.0 * error_mpa * step_s, 0.0, 400.0)
    heater_kw = clamp(s.heater_integral_kw + 6000.0 * error_mpa, 0.0, 800.0) if s.level_pct > 15 else 0.0
    s.heater_kw = _actuate(s, HEATER, s.heater_kw, heater_kw, step_s, 5.0)
    s.spray_kg_s = _actuate(s, SPRAY, s.spray_kg_s, clamp(-20.0 * (error_mpa + 0.04), 0.0, 4.5), step_s, 2.0)


@njit
def _hold_temperature(s: Record, step_s: float) -> None:
    """Hold the average temperature with the feedwater or, when cold, the auxiliary heater and cooler.

    The heat to be removed sets the wetted length of the tubes, and feedwater follows that.
    """
    reach_k = _FASTEST_HEATUP_K_S * step_s
    moved_k = clamp(s.demand[TEMP] - s.temp_reference_c, -reach_k, reach_k)
    s.temp_reference_c = s.average_c if s.isolated else s.temp_reference_c + moved_k
    # Sensors all along both legs, since at low flow a change takes minutes to go round.
    error_k = 0.5 * (s.node_c[RISER:].mean() + s.node_c[:CORE].mean()) - s.temp_reference_c
    s.temp_integral_mw = clamp(s.temp_integral_mw + 0.01 * error_k * step_s, -25.0, 40.0)
    remove_mw = s.thermal_mw + 2.5 * error_k + s.temp_integral_mw
    if remove_mw < -_AUXILIARY_MW or s.isolated:
        # Anti-windup: no actuator can follow, so this step's integration is undone.
        s.temp_integral_mw = 0.0 if s.isolated else s.temp_integral_mw - 0.01 * error_k * step_s
    steaming = s.average_c > _STEAMING_C and not s.isolated
    cooler_mw = 0.0 if steaming else _AUXILIARY_MW
    heater_mw = _AUXILIARY_MW if s.neutrons < 0.05 else 0.0
    auxiliary_mw = 0.0 if s.isolated else clamp(-remove_mw, -cooler_mw, heater_mw)
    s.auxiliary_mw = lag(s.auxiliary_mw, auxiliary_mw, step_s, 10.0)

    per_wetted_mw = 1.05e-3 * s.generator_kw_k * max(s.average_c - s.tubes.temp_c, 15.0)
    wetted = clamp(remove_mw / per_wetted_mw if steaming else 0.0, _LEAST_WETTED, 0.95)
    lacking_kg = 800.0 * TUBES_M3 * (wetted - s.wetted)
    feed_kg_s = 0.0 if s.isolated else clamp(s.steam_kg_s + lacking_kg / 15.0, 0.0, 85.0)
    if s.fault[NO_FEED]:  # it takes away a share of the flow that there was when it began
        feed_kg_s = min(feed_kg_s, s.feed_limit_kg_s * (1 - s.fault[NO_FEED]))
    else:
        s.feed_limit_kg_s = s.feed_kg_s
    if s.isolated or s.fault[NO_FEED]:  # isolation valves and pumps do not depend on the control valve
        s.feed_kg_s = lag(s.feed_kg_s, feed_kg_s, step_s, 2.0)
    else:
        s.feed_kg_s = _actuate(s, FEED_VALVE, s.feed_kg_s, feed_kg_s, step_s, 2.0)


@njit
def steam_programme_mpa(average_c: float) -> float:
    """The steam pressure that is wanted: the rated one, or less while the coolant is cold."""
    return min(STEAM_MPA, water.saturation_mpa(max(average_c - 30.0, 40.0)))


@njit
def _hold_steam(s: Record, step_s: float) -> None:
    """Hold the steam pressure. The turbine takes the steam that it may, and the bypass the rest."""
    error_mpa = s.steam_mpa - steam_programme_mpa(s.average_c)
    s.steam_integral_kg_s = clamp(s.steam_integral_kg_s + 1.5 * error_mpa * step_s, -s.boiling_kg_s, 10.0)
    wanted_kg_s = max(s.boiling_kg_s + 40.0 * error_mpa + s.steam_integral_kg_s, 0.0) * (1 - s.isolated)
    mode = 0.0 if s.tripped or s.fault[TURBINE_TRIP] else s.demand[TURBINE]
    at_speed = s.speed_rpm > 0.999 * SYNCHRONOUS_RPM
    s.breaker = 1.0 if mode == _ON_GRID and at_speed else 0.0
    allowed_kg_s = NO_LOAD_KG_S + (HOUSE_LOAD_MW / MW_PER_KG_S if at_speed else 0.0)
    opening = max(s.steam_mpa, 0.1) / STEAM_MPA
    if s.breaker:  # load is picked up gently
        allowed_kg_s = TURBINE_KG_S * s.turbine_valve * opening + 1.0
    if mode:
        goal = min(wanted_kg_s, allowed_kg_s) / (TURBINE_KG_S * opening)
        s.turbine_valve = _actuate(s, TURBINE_VALVE, s.turbine_valve, min(goal, 1.0), step_s, 1.0)
    else:  # the stop valves
        s.turbine_valve = lag(s.turbine_valve, 0.0, step_s, 0.3)
    spare_kg_s = wanted_kg_s - TURBINE_KG_S * s.turbine_valve * opening - s.breaker
    goal = clamp(spare_kg_s / (BYPASS_KG_S * opening), 0.0, 1.0)
    s.bypass_valve = _actuate(s, BYPASS_VALVE, s.bypass_valve, goal, step_s, 1.0)


@njit
def regulate(s: Record, step_s: float) -> None:
    """One step of every regulating loop."""
    _move_rods(s, step_s)
    _hold_inventory(s, step_s)
    _hold_pressure(s, step_s)
    _hold_temperature(s, step_s)
    _hold_steam(s, step_s)
