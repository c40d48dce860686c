"""A volume of water under its own steam: the pressurizer, and the inside of the steam generator.

As in steam tables, `_f` marks a property of the saturated liquid, and `_g` one of the vapour.
"""

from numba import njit

from smr_sim.pwr.physics import water
from smr_sim.pwr.physics.state import Record


@njit
def settle(drum: Record, volume_m3: float, metal_kj_k: float, condensing: float) -> None:
    """Boil off the liquid's surplus heat, or condense the share `condensing` of its deficit.

    Mass and energy are conserved.
    """
    steam_m3 = max(volume_m3 - drum.liquid_m3, 0.02 * volume_m3)
    temp_c = water.vapour_temp_c(drum.vapour_kg / steam_m3)
    h_f, h_g, _, density_g = water.saturated(temp_c)
    next_h_f, _, _, next_density_g = water.saturated(temp_c + 1)
    surplus_kj = drum.energy_kj - drum.vapour_kg * h_g - drum.liquid_kg * h_f - metal_kj_k * temp_c
    # Boiling also raises the saturation temperature, and the liquid and the metal must follow it.
    capacity_kj_k = drum.liquid_kg * (next_h_f - h_f) + metal_kj_k
    following_kj_kg = capacity_kj_k / (steam_m3 * (next_density_g - density_g))
    boiled_kg = surplus_kj / (h_g - h_f + following_kj_kg)
    if boiled_kg > 0:
        boiled_kg = min(boiled_kg, drum.liquid_kg)
    else:  # at most a tenth of the vapour condenses in one step
        boiled_kg = max(condensing * boiled_kg, -0.1 * drum.vapour_kg)
    drum.liquid_kg -= boiled_kg
    drum.vapour_kg += boiled_kg
    liquid_c = temp_c + (surplus_kj - boiled_kg * (h_g - h_f)) / capacity_kj_k
    drum.liquid_m3 = drum.liquid_kg / water.saturated(min(liquid_c, temp_c + 10))[2]
    drum.temp_c = water.vapour_temp_c(drum.vapour_kg / max(volume_m3 - drum.liquid_m3, 0.02 * volume_m3))


def fill(drum: Record, volume_m3: float, metal_kj_k: float, temp_c: float, liquid_m3: float) -> None:
    """Set a drum to equilibrium at a temperature, with the given volume of liquid."""
    h_f, h_g, density_f, density_g = water.saturated.py_func(temp_c)
    drum.temp_c, drum.liquid_m3 = temp_c, liquid_m3
    drum.liquid_kg, drum.vapour_kg = liquid_m3 * density_f, (volume_m3 - liquid_m3) * density_g
    drum.energy_kj = drum.liquid_kg * h_f + drum.vapour_kg * h_g + metal_kj_k * temp_c
