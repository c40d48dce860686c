"""Water at reflood pressures, from IAPWS-IF97. The case's limits keep every call in range."""

from typing import NamedTuple

import seuif97

_ZERO_C_K = 273.15
COLDEST_K = 275.0


class Saturation(NamedTuple):
    """The properties of boiling water and its steam at one pressure."""

    temperature_k: float
    liquid_enthalpy_kj_kg: float
    latent_heat_j_kg: float
    steam_density_kg_m3: float


def saturation(pressure_kpa: float) -> Saturation:
    """Look up the saturation properties at a pressure."""
    mpa = pressure_kpa / 1e3
    liquid_kj_kg = seuif97.px2h(mpa, 0.0)
    latent_j_kg = 1e3 * (seuif97.px2h(mpa, 1.0) - liquid_kj_kg)
    return Saturation(
        seuif97.px2t(mpa, 0.0) + _ZERO_C_K, liquid_kj_kg, latent_j_kg, 1 / seuif97.px2v(mpa, 1.0)
    )


def enthalpy_kj_kg(pressure_kpa: float, temperature_k: float) -> float:
    return seuif97.pt2h(pressure_kpa / 1e3, temperature_k - _ZERO_C_K)


def density_kg_m3(pressure_kpa: float, liquid_enthalpy_kj_kg: float) -> float:
    return 1 / seuif97.ph2v(pressure_kpa / 1e3, liquid_enthalpy_kj_kg)
