"""IAPWS-IF97 water and steam, tabulated from seuif97 so that compiled code can look it up."""

import numpy as np
import seuif97

from smr_edge.core.frame import Floats
from smr_sim.compiled import clip, jitable

KJ_PER_MPA_M3 = 1000.0
HOTTEST_C = 355.0
_STEP_K = 0.5
_STEP_KJ_KG = 5.0
_SUPERHEAT_K = 60.0


def _saturation_row(temp_c: float) -> tuple[float, ...]:
    temp_c = max(temp_c, 0.02)
    pressure, steam = seuif97.tx2p(temp_c, 0), seuif97.tx2h(temp_c, 1)
    # Superheat adds a*x + b*x/(x + 60 K): the heat capacity falls away from saturation.
    near, far = (seuif97.pt2h(pressure, temp_c + x) - steam for x in (_SUPERHEAT_K / 2, _SUPERHEAT_K * 1.5))
    bend = (3 * near - far) / 0.4
    slope = (near - bend / 3) / (_SUPERHEAT_K / 2)
    volumes = seuif97.tx2v(temp_c, 0), seuif97.tx2v(temp_c, 1)
    return pressure, *volumes, seuif97.tx2h(temp_c, 0), steam, slope, bend


_TEMPS_C = np.arange(0, HOTTEST_C + 1, _STEP_K)
_SATURATION = np.array([_saturation_row(temp_c) for temp_c in _TEMPS_C.tolist()])


def _liquid_row(enthalpy: float) -> tuple[float, ...]:
    """Temperature and volume are linear in pressure, exact at saturation and at the operating pressure."""
    enthalpy = max(enthalpy, 20.0)
    temp_c = float(np.interp(enthalpy, _SATURATION[:, 3], _TEMPS_C))
    low, volume = seuif97.tx2p(temp_c, 0), seuif97.tx2v(temp_c, 0)
    high = max(12.755, low + 2)
    pressed_c = seuif97.ph2t(high, enthalpy)
    pressed_c += (enthalpy - seuif97.pt2h(high, pressed_c)) / seuif97.pt(high, pressed_c, 8)  # 8 is cp
    temp_slope = (pressed_c - temp_c) / (high - low)
    volume_slope = (seuif97.pt2v(high, pressed_c) - volume) / (high - low)
    return temp_c - temp_slope * low, temp_slope, volume - volume_slope * low, volume_slope


_LIQUID = np.array([_liquid_row(h) for h in np.arange(0, 1705, _STEP_KJ_KG).tolist()])


@jitable
def _place(table: Floats, position: float) -> tuple[int, float]:
    # Written so that NaN lands on a row too: compiled code does not check its indices.
    row = int(min(position, len(table) - 2)) if position > 0 else 0
    return row, position - row


@jitable
def _at(table: Floats, row: int, share: float, column: int) -> float:
    return table[row, column] + share * (table[row + 1, column] - table[row, column])


@jitable
def liquid(enthalpy_kj_kg: float, pressure_mpa: float) -> tuple[float, float]:
    """Temperature and specific volume."""
    row, share = _place(_LIQUID, enthalpy_kj_kg / _STEP_KJ_KG)
    return (
        _at(_LIQUID, row, share, 0) + pressure_mpa * _at(_LIQUID, row, share, 1),
        _at(_LIQUID, row, share, 2) + pressure_mpa * _at(_LIQUID, row, share, 3),
    )


@jitable
def saturation(temp_c: float) -> tuple[float, float, float, float, float]:
    """Pressure, the specific volumes of water and steam, and their enthalpies."""
    row, share = _place(_SATURATION, temp_c / _STEP_K)
    return (
        _at(_SATURATION, row, share, 0),
        _at(_SATURATION, row, share, 1),
        _at(_SATURATION, row, share, 2),
        _at(_SATURATION, row, share, 3),
        _at(_SATURATION, row, share, 4),
    )


@jitable
def superheat_kj_kg(saturation_c: float, steam_c: float) -> float:
    """What steam holds beyond saturated steam at the same pressure."""
    row, share = _place(_SATURATION, saturation_c / _STEP_K)
    rise = max(steam_c - saturation_c, 0.0)
    return rise * (_at(_SATURATION, row, share, 5) + _at(_SATURATION, row, share, 6) / (rise + _SUPERHEAT_K))


@jitable
def vessel(mass_kg: float, volume_m3: float, metal_kj_k: float, temp_c: float) -> tuple[float, float, float]:
    """Internal energy, pressure and water mass of a vessel whose water, steam and walls share a temperature."""
    pressure, water_m3, steam_m3, water_kj, steam_kj = saturation(temp_c)
    water_kg = max((mass_kg * steam_m3 - volume_m3) / (steam_m3 - water_m3), 0.0)
    pressure *= min(mass_kg * steam_m3 / volume_m3, 1.0)  # boiled dry, the steam thins out
    enthalpy = water_kg * water_kj + (mass_kg - water_kg) * steam_kj + metal_kj_k * temp_c
    return enthalpy - pressure * volume_m3 * KJ_PER_MPA_M3, pressure, water_kg


@jitable
def vessel_temp_c(mass_kg: float, volume_m3: float, metal_kj_k: float, energy_kj: float, last_c: float) -> float:
    """One Newton step from the last temperature. The energy is the state, so no error builds up."""
    here = vessel(mass_kg, volume_m3, metal_kj_k, last_c)[0]
    slope = (vessel(mass_kg, volume_m3, metal_kj_k, last_c + 0.01)[0] - here) / 0.01
    return clip(last_c + (energy_kj - here) / slope, 1.0, HOTTEST_C)
