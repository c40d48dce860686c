"""IAPWS-IF97 water and steam, tabulated once. Degrees Celsius, MPa, kJ/kg and kg/m3."""

import math

import numpy as np
import seuif97
from numba import njit

LOWEST_C, HIGHEST_C = 5.0, 360.0
_STEP_K = 0.5
_SUPERHEAT_STEP_K, _STEAM_STEP_K = 10.0, 5.0

# The saturation line. _F marks the liquid and _G the vapour; H is enthalpy and RHO density.
_T = np.arange(LOWEST_C, HIGHEST_C + _STEP_K, _STEP_K)
_P = np.array([seuif97.tx2p(t, 0.0) for t in _T])
_H_F, _H_G = (np.array([seuif97.tx2h(t, x) for t in _T]) for x in (0.0, 1.0))
_RHO_F, _RHO_G = (np.array([1 / seuif97.tx2v(t, x) for t in _T]) for x in (0.0, 1.0))
# Compressed liquid is linear in pressure between saturation and the operating pressure.
_P_FAR = np.maximum(12.755, _P + 2)
_H_PER_MPA = (np.array([seuif97.pt2h(p, t) for p, t in zip(_P_FAR, _T, strict=True)]) - _H_F) / (_P_FAR - _P)
_RHO_PER_MPA = (np.array([1 / seuif97.pt2v(p, t) for p, t in zip(_P_FAR, _T, strict=True)]) - _RHO_F) / (
    _P_FAR - _P
)
_LOG_RHO_G = np.linspace(math.log(_RHO_G[0]), math.log(_RHO_G[-1]), 2000)
_T_BY_RHO_G = np.interp(_LOG_RHO_G, np.log(_RHO_G), _T)
# The enthalpy above saturated vapour, by saturation temperature (rows) and superheat (columns).
_SUPERHEAT = np.array(
    [
        [0.0, *(seuif97.pt2h(p, t + _SUPERHEAT_STEP_K * k) - h_g for k in range(1, 37))]
        for t, p, h_g in zip(_T[::10], _P[::10], _H_G[::10], strict=True)
    ]
)


@njit(inline="always")
def _lookup(table: np.ndarray, position: float) -> float:
    """Interpolate in a table at a fractional index, and extrapolate beyond its ends."""
    index = min(max(int(position), 0), len(table) - 2)
    return table[index] + (position - index) * (table[index + 1] - table[index])


@njit(inline="always")
def _at(table: np.ndarray, temp_c: float) -> float:
    return _lookup(table, (temp_c - LOWEST_C) / _STEP_K)


@njit
def saturation_mpa(temp_c: float) -> float:
    return _at(_P, temp_c)


@njit
def saturated(temp_c: float) -> tuple[float, float, float, float]:
    """At saturation: the enthalpy of liquid and of vapour, then their densities."""
    return _at(_H_F, temp_c), _at(_H_G, temp_c), _at(_RHO_F, temp_c), _at(_RHO_G, temp_c)


@njit
def vapour_temp_c(density_kg_m3: float) -> float:
    """The temperature of saturated vapour that has this density."""
    position = (math.log(max(density_kg_m3, _RHO_G[0])) - _LOG_RHO_G[0]) / (_LOG_RHO_G[1] - _LOG_RHO_G[0])
    return _lookup(_T_BY_RHO_G, position)


@njit
def liquid(pressure_mpa: float, temp_c: float) -> tuple[float, float]:
    """The enthalpy and the density of compressed liquid."""
    excess_mpa = pressure_mpa - _at(_P, temp_c)
    return (
        _at(_H_F, temp_c) + excess_mpa * _at(_H_PER_MPA, temp_c),
        _at(_RHO_F, temp_c) + excess_mpa * _at(_RHO_PER_MPA, temp_c),
    )


@njit
def heat_capacity_kj_kg_k(pressure_mpa: float, temp_c: float) -> float:
    return liquid(pressure_mpa, temp_c + 0.5)[0] - liquid(pressure_mpa, temp_c - 0.5)[0]


@njit
def superheat_kj_kg(saturation_c: float, superheat_k: float) -> float:
    """The enthalpy of superheated steam, above that of saturated vapour at the same pressure."""
    position = (saturation_c - LOWEST_C) / _STEAM_STEP_K
    row = min(max(int(position), 0), len(_SUPERHEAT) - 2)
    below = _lookup(_SUPERHEAT[row], superheat_k / _SUPERHEAT_STEP_K)
    return below + (position - row) * (_lookup(_SUPERHEAT[row + 1], superheat_k / _SUPERHEAT_STEP_K) - below)


def saturation_c(pressure_mpa: float) -> float:
    return float(np.interp(pressure_mpa, _P, _T))
