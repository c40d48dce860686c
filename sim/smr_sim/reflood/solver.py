"""The compiled time march. docs/reflood.md gives the equations.

Each step balances the water below the quench front, moves the front, and sweeps steam and droplets up the
dry length. The fluid is quasi-steady: it crosses the bundle in under a second, and the rods take minutes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smr_sim.compiling import cached_njit

Array = NDArray[np.float64]

WATER_J_KGK = 4250.0
CLAD_MELTS_K = 2100.0  # the march ends here
_STEAM_J_KGK = 2150.0

# Scales that make the tuned coefficients numbers of a convenient size.
_LIQUID_FLUX_KG_M2S = 30.0
_STEAM_KG_M3 = 2.0
_WALL_J_M2K = 1e4

# Set by judgement and not tuned.
_FRONT_M_S = 0.003
_REWET_PER_SUBCOOLING = 2.0
_REWET_ROUNDING_K = 10.0
_HOLDUP_STEAM_M_S = 5.0
_CONDENSING_SUBCOOLING_K = 50.0
_ENTRAINING_FLUX = 4.6  # (σ g Δρ)^¼, so that half the water is entrained at a Kutateladze number of 1
_ROD_RELEASE_S = 3.0
_HOUSING_RELEASE_S = 10.0

# Cathcart and Pawel's parabolic law for oxygen uptake, and the heat of reaction per mass of oxygen.
_UPTAKE_KG2_M4S = 36.22
_UPTAKE_ACTIVATION_K = 20_100.0
_OXIDATION_J_KG = 18.4e6
_OXIDATION_FROM_K = 800.0  # below it the heat is negligible


class FlowChannel(NamedTuple):
    """The bundle as one channel. Flows are per flow area; a surface is wall area per fluid volume."""

    node_m: float
    step_s: float
    wet_from_m: float
    mass_flux_kg_m2s: float
    flooding_rate_m_s: float
    subcooling_j_kg: float
    saturation_k: float
    latent_j_kg: float
    steam_kg_m3: float
    hydraulic_diameter_m: float
    rod_surface_per_m: float
    rod_j_m2k: float
    housing_surface_per_m: float
    housing_j_m2k: float
    zircaloy: bool


class Tuned(NamedTuple):
    """`Coefficients`, in a form that numba takes."""

    rewet_superheat_k: float
    film_w_m2k: float
    film_holdup_exponent: float
    film_length_m: float
    length_pressure_exponent: float
    length_flow_exponent: float
    steam_factor: float
    droplet_wall_w_m2k: float
    droplet_steam_per_m: float


@cached_njit
def steam_w_m2k(flux_kg_m2s: float, film_k: float, diameter_m: float) -> float:
    """Dittus and Boelter's convection with a laminar floor. Steam's Prandtl number is close to 1."""
    conductivity_w_mk = 0.027 + 1.15e-4 * (film_k - 400.0)
    viscosity_pa_s = 4.07e-8 * film_k - 3e-6
    return conductivity_w_mk / diameter_m * (4.0 + 0.023 * (flux_kg_m2s * diameter_m / viscosity_pa_s) ** 0.8)


@cached_njit
def _front_m_s(channel: FlowChannel, superheat_k: float, rewet_k: float) -> float:
    """Yamanouchi's conduction-controlled rewetting, held below the speed of the water."""
    excess_k = _REWET_ROUNDING_K * math.log1p(math.exp((superheat_k - rewet_k) / _REWET_ROUNDING_K))
    conduction_s_m = (
        math.sqrt(superheat_k * excess_k) / rewet_k * channel.rod_j_m2k / _WALL_J_M2K / _FRONT_M_S
    )
    return 1.0 / (conduction_s_m + 1.0 / channel.flooding_rate_m_s)


@cached_njit
def _cool_dry_length(
    channel: FlowChannel,
    tuned: Tuned,
    front_m: float,
    steam: float,
    unmet_w_m2: float,
    flux_w_m2: Array,
    power: float,
    rod_k: Array,
    housing_k: Array,
) -> None:
    """Advance the temperatures of the dry rods and housing by one step, in place.

    `steam` is the steam flux that leaves the front, in kg/m²s. `unmet_w_m2` is the heat that the water there
    still needs to reach saturation.
    """
    total, boiling_k = channel.mass_flux_kg_m2s, channel.saturation_k
    rods, housing = channel.rod_surface_per_m, channel.housing_surface_per_m
    holdup = 1.0 / (1.0 + steam / channel.steam_kg_m3 / _HOLDUP_STEAM_M_S)
    film_w_m2k = tuned.film_w_m2k * holdup**tuned.film_holdup_exponent
    film_m = (
        tuned.film_length_m
        * (channel.steam_kg_m3 / _STEAM_KG_M3) ** tuned.length_pressure_exponent
        * ((total - steam) / _LIQUID_FLUX_KG_M2S) ** tuned.length_flow_exponent
    )
    steam_k = boiling_k
    # The node just behind the front is treated as dry, so that the wall at the front can be interpolated.
    for node in range(min(int(front_m / channel.node_m), len(rod_k) - 2), len(rod_k)):
        ahead_m = node * channel.node_m - front_m
        dry_m = min(max(ahead_m + channel.node_m / 2, 0.0), channel.node_m)
        liquid = total - steam
        lift = steam * steam / (channel.steam_kg_m3 * _ENTRAINING_FLUX**2)
        droplets = liquid * lift / (1.0 + lift)
        film_k = (rod_k[node] + steam_k) / 2
        to_steam = tuned.steam_factor * steam_w_m2k(steam, film_k, channel.hydraulic_diameter_m)
        to_liquid = film_w_m2k * math.exp(-max(ahead_m, 0.0) / film_m)
        to_liquid += tuned.droplet_wall_w_m2k * droplets / _LIQUID_FLUX_KG_M2S
        to_liquid *= min(liquid, 1.0)  # fades out as the channel runs dry

        # Heat given to the liquid partly warms it and partly boils it.
        wall_k_per_m = rods * (rod_k[node] - boiling_k) + housing * (housing_k[node] - boiling_k)
        given_w_m2 = to_liquid * wall_k_per_m * dry_m
        warming_share = unmet_w_m2 / (unmet_w_m2 + total * WATER_J_KGK * _CONDENSING_SUBCOOLING_K)
        warming_w_m2 = min(given_w_m2 * warming_share, unmet_w_m2)
        unmet_w_m2 -= warming_w_m2
        boiled = (given_w_m2 - warming_w_m2) / channel.latent_j_kg

        # The steam's superheat, implicitly: walls raise it; fresh steam and droplets lower it.
        to_droplets_w_m2k = tuned.droplet_steam_per_m * droplets * _STEAM_J_KGK * dry_m
        gained_w_m2 = steam * _STEAM_J_KGK * (steam_k - boiling_k) + to_steam * wall_k_per_m * dry_m
        sinks_w_m2k = (
            (steam + boiled) * _STEAM_J_KGK + to_steam * (rods + housing) * dry_m + to_droplets_w_m2k
        )
        superheat_k = gained_w_m2 / (sinks_w_m2k + 1e-9)
        boiled += to_droplets_w_m2k * superheat_k / (channel.latent_j_kg + _STEAM_J_KGK * superheat_k)
        steam, steam_k = min(steam + boiled, total), boiling_k + superheat_k

        # The walls, by a backward Euler step.
        both, drawn_w_m2 = to_steam + to_liquid, to_steam * steam_k + to_liquid * boiling_k
        inertia = channel.rod_j_m2k / channel.step_s
        rod_k[node] = (inertia * rod_k[node] + flux_w_m2[node] * power + drawn_w_m2) / (inertia + both)
        inertia = channel.housing_j_m2k / channel.step_s
        housing_k[node] = (inertia * housing_k[node] + drawn_w_m2) / (inertia + both)


@cached_njit
def oxidise(rod_k: float, uptake_kg_m2: float, step_s: float) -> float:
    """The oxygen that Zircaloy has taken up a step later, given ample steam."""
    return math.sqrt(uptake_kg_m2**2 + _UPTAKE_KG2_M4S * math.exp(-_UPTAKE_ACTIVATION_K / rod_k) * step_s)


@cached_njit
def _at(values: Array, position: float) -> float:
    """Interpolate at a position counted in nodes."""
    node = min(int(position), len(values) - 2)
    return values[node] + (values[node + 1] - values[node]) * min(position - node, 1.0)


@cached_njit
def march(
    channel: FlowChannel,
    tuned: Tuned,
    power: Array,
    flux_w_m2: Array,
    below_w_m2: Array,
    rod_k: Array,
    housing_k: Array,
    probes_m: Array,
    record: Array,
) -> int:
    """Step through time until all is wet, the clad melts or `power` ends. Returns the rows filled.

    Each step fills a row of `record`: the front's elevation, the hottest clad, and the dry clad at each
    probe. `below_w_m2` is the rods' power below each node.
    """
    front_m, top_m = channel.wet_from_m, channel.node_m * (len(rod_k) - 1)
    rod_j_m2 = housing_j_m2 = 0.0  # heat of freshly wetted walls, on its way into the water
    uptake_kg_m2 = np.zeros(len(rod_k))
    for step in range(len(power)):
        position = front_m / channel.node_m
        superheat_k = max(_at(rod_k, position) - channel.saturation_k, 1.0)
        housing_superheat_k = _at(housing_k, position) - channel.saturation_k
        hottest_k = _at(rod_k, position)
        for node in range(int(position) + 1, len(rod_k)):
            hottest_k = max(hottest_k, rod_k[node])
        record[step, 0], record[step, 1] = front_m, hottest_k
        for probe in range(len(probes_m)):
            record[step, 2 + probe] = _at(rod_k, probes_m[probe] / channel.node_m)
        if front_m > top_m or hottest_k >= CLAD_MELTS_K:
            return step + 1

        # Below the front, heat beyond what brings the water to saturation makes steam.
        released_w_m2 = rod_j_m2 / _ROD_RELEASE_S + housing_j_m2 / _HOUSING_RELEASE_S
        surplus_w_m2 = _at(below_w_m2, position) * power[step] + released_w_m2
        surplus_w_m2 -= channel.mass_flux_kg_m2s * channel.subcooling_j_kg
        steam = min(max(surplus_w_m2, 0.0) / channel.latent_j_kg, 0.999 * channel.mass_flux_kg_m2s)
        unmet_w_m2 = max(-surplus_w_m2, 0.0)
        _cool_dry_length(channel, tuned, front_m, steam, unmet_w_m2, flux_w_m2, power[step], rod_k, housing_k)
        if channel.zircaloy:
            for node in range(int(position), len(rod_k)):
                if rod_k[node] > _OXIDATION_FROM_K:
                    after_kg_m2 = oxidise(rod_k[node], uptake_kg_m2[node], channel.step_s)
                    rod_k[node] += (after_kg_m2 - uptake_kg_m2[node]) * _OXIDATION_J_KG / channel.rod_j_m2k
                    uptake_kg_m2[node] = after_kg_m2

        # Move the front, and store the heat of the walls that it has wetted.
        subcooling_k = unmet_w_m2 / (channel.mass_flux_kg_m2s * WATER_J_KGK)
        rewet_k = tuned.rewet_superheat_k + _REWET_PER_SUBCOOLING * subcooling_k
        wetted_m = _front_m_s(channel, superheat_k, rewet_k) * channel.step_s
        wetted_m *= min(channel.mass_flux_kg_m2s - steam, 1.0)  # the front stalls when its water boils away
        front_m += wetted_m
        rod_j_m2 *= 1.0 - channel.step_s / _ROD_RELEASE_S
        rod_j_m2 += wetted_m * channel.rod_surface_per_m * channel.rod_j_m2k * superheat_k
        housing_j_m2 *= 1.0 - channel.step_s / _HOUSING_RELEASE_S
        housing_j_m2 += wetted_m * channel.housing_surface_per_m * channel.housing_j_m2k * housing_superheat_k
    return len(power)
