"""The weather, and a steam equipment room with heavy walls."""

import math

from numba import njit

from smr_sim.pwr.physics.state import ROOM_LEAK, STEAM_MPA, Record, lag

_DAY_S = 86400.0
YEAR_S = 365 * _DAY_S
# The walls settle at the base temperature, plus a share of the outdoor one, plus a rise with the power.
_OUTDOOR_SHARE, _FULL_POWER_K, _BASE_C = 0.35, 12.0, 22.0
_WALL_S, _AIR_S = 96 * 3600.0, 1200.0  # time constants
_LEAK_K = 8.0  # how much a steam leak of size 1 warms the air at once, and again through the walls


@njit
def outdoor_temp_c(s: Record, time_s: float) -> float:
    """The outdoor temperature: a yearly wave, a daily one, and two of passing weather fronts."""
    angle = 2 * math.pi * (time_s + s.season_s)
    fronts_k = 2.5 * math.sin(angle / (4.3 * _DAY_S) + s.weather_phase)
    fronts_k += 2.0 * math.sin(angle / (11.7 * _DAY_S) + 3 * s.weather_phase)
    return 10.0 - 12.0 * math.cos(angle / YEAR_S) - 5.0 * math.cos(angle / _DAY_S) + fronts_k


@njit
def wall_goal_c(outdoor_c: float, power: float) -> float:
    return _BASE_C + _OUTDOOR_SHARE * outdoor_c + _FULL_POWER_K * power


@njit
def advance_room(s: Record, power: float, step_s: float) -> None:
    s.outdoor_c = outdoor_temp_c(s, s.time_s)
    leak_k = _LEAK_K * s.fault[ROOM_LEAK] * s.steam_mpa / STEAM_MPA
    s.wall_c = lag(s.wall_c, wall_goal_c(s.outdoor_c, power) + leak_k, step_s, _WALL_S)
    s.room_c = lag(s.room_c, s.wall_c + leak_k, step_s, _AIR_S)
