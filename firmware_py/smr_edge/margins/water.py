"""Water from 0 to 360 °C, interpolated in saturation values of IAPWS-IF97. Beyond that a property is NaN.

The table is written out because the steam-table libraries are too large or not built for the box.
"""

import math
from bisect import bisect
from functools import lru_cache

import numpy as np

from smr_edge.core.frame import Floats

# Temperature in °C, pressure in MPa, the liquid's enthalpy and the latent heat in kJ/kg,
# and the rise of the liquid's enthalpy with pressure in kJ/kg per MPa.
_SATURATION = (
    (0, 0.00061121, 0.0, 2500.9, 1.02),
    (20, 0.0023392, 83.9, 2453.5, 0.94),
    (60, 0.019946, 251.2, 2357.7, 0.84),
    (100, 0.10142, 419.1, 2256.5, 0.75),
    (140, 0.3615, 589.2, 2144.2, 0.65),
    (180, 1.0026, 763.2, 2014.0, 0.52),
    (200, 1.5547, 852.4, 1939.7, 0.42),
    (220, 2.3193, 943.6, 1857.4, 0.30),
    (240, 3.3467, 1037.5, 1765.5, 0.13),
    (260, 4.6921, 1134.8, 1661.8, -0.11),
    (280, 6.4165, 1236.7, 1543.2, -0.48),
    (290, 7.4416, 1289.8, 1476.8, -0.74),
    (300, 8.5877, 1344.8, 1404.8, -1.10),
    (310, 9.8647, 1402.0, 1325.9, -1.60),
    (320, 11.284, 1462.1, 1238.6, -2.33),
    (330, 12.858, 1525.7, 1140.5, -3.33),
    (340, 14.6, 1594.4, 1027.6, -4.96),
    (350, 16.529, 1670.9, 892.7, -7.95),
    (360, 18.666, 1761.5, 719.5, -14.61),
)
_CELSIUS, _PRESSURE, _LIQUID, _LATENT, _COMPRESSION = np.array(_SATURATION).T.copy()
_KELVIN, _LOG_PRESSURE = _CELSIUS + 273.15, np.log(_PRESSURE)
_KELVIN_LIST: list[float] = _KELVIN.tolist()
_LOG_PRESSURE_LIST: list[float] = _LOG_PRESSURE.tolist()

# A reading of boiling water may lie this far above the boiling point, through the errors of its instruments.
_MOST_SUPERHEAT_K = 5.0


def _lookup(at: Floats | float, along: Floats, column: Floats) -> Floats:
    return np.asarray(np.interp(at, along, column, left=np.nan, right=np.nan))


def boiling_point_k(pressure_mpa: Floats) -> Floats:
    """The saturation temperature at each pressure."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return _lookup(np.log(pressure_mpa), _LOG_PRESSURE, _KELVIN)


def latent_heat_kj_kg(pressure_mpa: Floats) -> Floats:
    """The heat of vaporisation at each pressure."""
    return _lookup(boiling_point_k(pressure_mpa), _KELVIN, _LATENT)


def subcooling_kj_kg(pressure_mpa: Floats, temperature_k: Floats) -> Floats:
    """The heat that brings liquid to the boil. It is negative above the boiling point."""
    vapour_pressure_mpa = np.exp(_lookup(temperature_k, _KELVIN, _LOG_PRESSURE))
    excess_mpa = np.maximum(pressure_mpa - vapour_pressure_mpa, 0)
    compression = _lookup(temperature_k, _KELVIN, _COMPRESSION) * excess_mpa
    saturated = _lookup(boiling_point_k(pressure_mpa), _KELVIN, _LIQUID)
    return saturated - _lookup(temperature_k, _KELVIN, _LIQUID) - compression


@lru_cache(1)  # each margin asks for the same pressure
def one_boiling_point_k(pressure_mpa: float) -> float:
    """As `boiling_point_k`, and several times quicker for a single pressure."""
    if not _SATURATION[0][1] <= pressure_mpa <= _SATURATION[-1][1]:
        return math.nan
    log_pressure = math.log(pressure_mpa)
    above = bisect(_LOG_PRESSURE_LIST, log_pressure, 1, len(_KELVIN_LIST) - 1)
    low, high = _LOG_PRESSURE_LIST[above - 1 : above + 1]
    low_k, high_k = _KELVIN_LIST[above - 1 : above + 1]
    return low_k + (log_pressure - low) / (high - low) * (high_k - low_k)


def why_not_liquid(pressure_mpa: float, temperature_k: float) -> str | None:
    """Why coolant in this state cannot be taken for liquid water. None if it can, or if a value is NaN."""
    if math.isnan(pressure_mpa) or math.isnan(temperature_k):
        return None
    boiling_k = one_boiling_point_k(pressure_mpa)
    if math.isnan(boiling_k):
        return f"water's properties are known from {_PRESSURE[0]:.1g} to {_PRESSURE[-1]:.1f} MPa"
    if temperature_k > boiling_k + _MOST_SUPERHEAT_K:
        return "the model needs liquid water, and the coolant is above water's boiling point"
    if temperature_k < _KELVIN_LIST[0]:
        return "the model needs liquid water, and the coolant is below water's freezing point"
    return None
