"""The hot rod's true temperatures, from the fuel's conductivity."""

import math
from functools import cache
from typing import Literal

import numpy as np

Fuel = Literal["uo2", "u3si2", "un"]

MELTING_K = {"uo2": 3000.0, "u3si2": 1938.0, "un": 3000.0}  # rounded down for the oxide and the nitride
PEAK_KW_M = 21.3  # at rated power
# Film, cladding and gap, then the pellet's mean rise, for the whole core.
MEAN_K_PER_MW = {"uo2": 1.05, "u3si2": 0.73, "un": 0.68}
_FILM_K_PER_KW_M = 1e3 / (math.pi * 9.5e-3 * 12_000.0)
_CLAD_K_PER_KW_M = 1e3 * math.log(9.5 / 8.28) / (2 * math.pi * 15.67)
_GAP_K_PER_KW_M = 1e3 / (math.pi * 8.2e-3 * 5700.0)
_BOILING_SUPERHEAT_K = 5.0
_TEMPS_K = np.arange(273.0, 3400.0, 5.0)


@cache
def _conductivity_integral_w_m(fuel: Fuel) -> np.ndarray:
    """Fink 2000 for UO2, White's 2017 corrigendum for U3Si2, Hayes 1990 for UN with 5 % porosity."""
    t = _TEMPS_K / 1000
    conductivity_w_m_k = {
        "uo2": 100 / (7.5408 + 17.692 * t + 3.6142 * t**2) + 6400 * t**-2.5 * np.exp(-16.35 / t),
        "u3si2": 4.996 + 0.0118 * _TEMPS_K,
        "un": 1.864 * math.exp(-2.14 * 0.05) * _TEMPS_K**0.361,
    }[fuel]
    return np.concatenate([[0.0], np.cumsum(2.5 * (conductivity_w_m_k[1:] + conductivity_w_m_k[:-1]))])


def centre_temp_k(fuel: Fuel, surface_k: float, linear_kw_m: float, conductivity_scale: float = 1.0) -> float:
    integral_w_m = _conductivity_integral_w_m(fuel)
    needed_w_m = 1e3 * linear_kw_m / (4 * math.pi * conductivity_scale)
    return float(np.interp(np.interp(surface_k, _TEMPS_K, integral_w_m) + needed_w_m, integral_w_m, _TEMPS_K))


def surface_temps_k(coolant_c: float, saturation_c: float, linear_kw_m: float) -> tuple[float, float]:
    """Of the cladding, which nucleate boiling holds near saturation, and of the pellet."""
    clad_k = 273.15 + min(coolant_c + _FILM_K_PER_KW_M * linear_kw_m, saturation_c + _BOILING_SUPERHEAT_K)
    return clad_k, clad_k + (_CLAD_K_PER_KW_M + _GAP_K_PER_KW_M) * linear_kw_m
