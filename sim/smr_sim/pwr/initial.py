"""A plant drawn from a seed, and its state at rest at an operating point."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq

from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_sim import decay_heat, instruments
from smr_sim.model import ParameterValues
from smr_sim.pwr.fuel import MEAN_K_PER_MW
from smr_sim.pwr.physics import controls, core, drum, kinetics, primary, room, secondary, water
from smr_sim.pwr.physics.state import (
    CORE,
    HOT_C,
    HOUSE_LOAD_MW,
    NODES,
    POWER,
    PRESSURE,
    RATED_FLOW_KG_S,
    RATED_MW,
    RATED_STEAM_KG_S,
    REACTOR,
    STATE,
    SYNCHRONOUS_RPM,
    TEMP,
    TURBINE,
    Record,
)

_SHUT_DOWN_FOR_S = 3 * 86400.0  # a plant that starts below full power came down that long ago
_GAIN_ERROR = ("neutron_power_pct", "_kg_s", "_mw", "_kw")
_RATED = {"neutron_power_pct": 100.0, "primary_flow_kg_s": 587.0, "electric_power_mw": 50.0}
_LAG_S = {"_temp_c": 2.0, "boron_ppm": 20.0, "_usv_h": 1.0, "_level_pct": 1.0, "_kg_s": 0.5}
# Each figure's nominal value, and how far either way a seed moves it at a `design_spread` of 1.
_DESIGN = {
    "rod_worth_scale": (1.0, 0.15),
    "rod_shape": (1.0, -0.3),
    "rod_skew": (0.0, 0.2),
    "heat_transfer_exponent": (0.0, 0.3),
    "feed_heating_k": (98.7, 10.0),
    "feed_heating_exponent": (0.5, 0.15),
    "feed_lag_s": (40.0, 20.0),
    "lag_scale": (1.0, 0.5),
}
_ONE_SIDED = ("rod_shape", "heat_transfer_exponent")  # the nominal value is an end of what can be
_ALSO_SETTABLE = ("moderator_pcm_k", "doppler_pcm_k", "flow_scale", "generator_kw_k")


def _draw_parameters(s: Record, seed: int, given: ParameterValues) -> None:
    """Set the figures that are given, and draw the others. Seed 0 is the nominal plant."""
    draw = np.random.default_rng([seed, 1]).uniform(-1, 1, 12) * bool(seed)
    burnup = draw[0]  # -1 at the start of the cycle
    s.beta_scale = (0.0059 - 0.0005 * burnup) / kinetics.BETA
    s.doppler_pcm_k = -3.6 + 0.5 * draw[1]
    s.moderator_pcm_k = -45.0 - 20.0 * burnup + 5.0 * draw[2]
    s.excess_pcm = 11_000.0 - 4000.0 * burnup
    s.xenon_flux_cm2_s = 2.2e13 + 0.2e13 * draw[3]
    s.conductivity_scale, s.peaking = 1 + 0.03 * draw[4], 1 + 0.02 * draw[5]
    s.fuel_k_per_mw = MEAN_K_PER_MW[str(given.get("fuel", "uo2"))] / s.conductivity_scale
    s.generator_kw_k = 5700.0 * (1 + 0.06 * draw[6])
    s.flow_scale = 1 + 0.03 * draw[7]
    s.identified_leak_kg_s = 0.001 * (1 + draw[8])
    s.season_s, s.weather_phase = room.YEAR_S * (0.3 + 0.5 * draw[9]), math.pi * draw[10]
    spread = float(given.get("design_spread", 0.0)) * bool(seed)
    shares = np.random.default_rng([seed, 7]).uniform(-spread, spread, len(_DESIGN))
    for share, (name, (nominal, reach)) in zip(shares, _DESIGN.items(), strict=True):
        s[name] = nominal + reach * (abs(share) if name in _ONE_SIDED else share)
    for name in given.keys() - {"fuel", "design_spread"}:
        if name not in (*_DESIGN, *_ALSO_SETTABLE):
            raise InputError(f"parameters: the reference plant has no {name!r}")
        s[name] = given[name]


def calibrated_instruments(config: PlantConfig, seed: int) -> Floats:
    """The lab's instruments, except that those of power and flow err in proportion to their reading."""
    table = instruments.calibrated_table(config, seed)
    for index, channel in enumerate(config.channels):
        if channel.name.endswith(_GAIN_ERROR):
            rated = _RATED.get(channel.name, 0.67 * channel.high)
            table[instruments.GAIN, index] += table[instruments.OFFSET, index] / rated
            table[instruments.OFFSET, index] = 0.0
    return table


def _fit_instruments(s: Record, seed: int, config: PlantConfig) -> None:
    s.instruments[:], s.noise_key = calibrated_instruments(config, seed), instruments.noise_key(seed)
    for index, channel in enumerate(config.channels):
        lags_s = [lag_s for ending, lag_s in _LAG_S.items() if channel.name.endswith(ending)]
        s.lag_s[index] = s.lag_scale * lags_s[0] if lags_s else 0.0


def _start_primary(s: Record) -> None:
    s.pressure_mpa, s.average_c = s.demand[PRESSURE], s.demand[TEMP]
    s.temp_reference_c = s.average_c
    s.flow_kg_s = RATED_FLOW_KG_S * (s.thermal_mw / RATED_MW) ** 0.39
    rise_k = s.thermal_mw / (5.25e-3 * s.flow_kg_s)
    for node in range(NODES):
        s.node_c[node] = s.average_c + (0.5 if node >= CORE else -0.5) * rise_k
        s.node_h[node], s.node_density[node] = water.liquid.py_func(s.pressure_mpa, s.node_c[node])
    s.node_kg[:] = primary.VOLUMES_M3 * s.node_density
    s.node_kj[:] = s.node_kg * s.node_h + primary.METAL_KJ_K_M3 * primary.VOLUMES_M3 * s.node_c
    s.level_pct = controls.level_programme_pct.py_func(s.neutrons)
    liquid_m3, temp_c = 0.01 * s.level_pct * primary.PRESSURIZER_M3, water.saturation_c(s.pressure_mpa)
    drum.fill(s.pressurizer, primary.PRESSURIZER_M3, primary.PRESSURIZER_METAL_KJ_K, temp_c, liquid_m3)
    s.heater_kw = s.heater_integral_kw = primary.PRESSURIZER_LOSS_KW_K * (temp_c - 40)
    s.charging_kg_s = s.letdown_kg_s = controls.BASE_CHARGING_KG_S
    s.containment_kpa, s.containment_dose, s.steam_dose = primary.CONTAINMENT_KPA, 10.0, 0.2


def _start_secondary(s: Record) -> None:
    s.steam_mpa = controls.steam_programme_mpa.py_func(s.average_c)
    s.steam_c = temp_c = water.saturation_c(s.steam_mpa)
    s.wetted = s.thermal_mw / (1.05e-3 * s.generator_kw_k * (s.average_c - temp_c))
    drum.fill(
        s.tubes, secondary.STEAM_SIDE_M3, secondary.TUBE_METAL_KJ_K, temp_c, s.wetted * secondary.TUBES_M3
    )
    s.steam_c += 0.9 * (s.node_c[CORE] - temp_c)
    s.feed_kg_s = s.steam_kg_s = s.boiling_kg_s = RATED_STEAM_KG_S * s.thermal_mw / RATED_MW
    s.breaker, s.speed_rpm = s.demand[TURBINE] == 2, SYNCHRONOUS_RPM * bool(s.demand[TURBINE])
    house_kg_s = secondary.NO_LOAD_KG_S + HOUSE_LOAD_MW / secondary.MW_PER_KG_S
    turbine_kg_s = (0.0, house_kg_s, s.steam_kg_s)[int(s.demand[TURBINE])]
    s.turbine_valve = turbine_kg_s / secondary.TURBINE_KG_S
    s.feed_c = secondary.heated_feed_c.py_func(s, turbine_kg_s)
    recent_c = np.mean([room.outdoor_temp_c.py_func(s, -3600.0 * hour) for hour in range(192)])
    s.wall_c = s.room_c = room.wall_goal_c.py_func(recent_c, s.neutrons)


def _start_rods(s: Record) -> None:
    s.fuel_c = s.average_c + s.fuel_k_per_mw * s.thermal_mw
    s.boron_ppm = controls.critical_boron_ppm.py_func(s)
    if s.demand[REACTOR]:
        needed_pcm = core.ZERO_POWER_BANK_PCM - s.doppler_pcm_k * (s.fuel_c - HOT_C)
        s.shutdown_bank = 1.0
        needed_share = min(needed_pcm / (s.rod_worth_scale * core.CONTROL_BANK_PCM), 1 - 1e-9)
        s.control_bank = brentq(lambda x: core.bank_share.py_func(s, x) - needed_share, 0, 1)
    s.precursors[:] = s.neutrons
    s.lagged_power_pct = s.trend_pct = 100 * s.neutrons


def initial_state(
    config: PlantConfig, setpoints: Sequence[float], seed: int, parameters: ParameterValues
) -> np.ndarray:
    """A state that is close to steady. The plant then settles it with its own equations."""
    state = np.zeros(1, STATE)
    s = state.view(np.recarray)[0]
    _draw_parameters(s, seed, parameters)
    _fit_instruments(s, seed, config)
    s.demand[:] = setpoints
    s.neutrons = 0.01 * max(s.demand[POWER], 1.0) if s.demand[REACTOR] else 1e-8
    s.iodine, s.xenon = kinetics.equilibrium_xenon(s.xenon_flux_cm2_s * s.neutrons)
    s.xenon_pcm = kinetics.xenon_worth_pcm.py_func(s.xenon)
    left = np.exp(-decay_heat.HEAT_DECAY_PER_S * _SHUT_DOWN_FOR_S)
    s.decay_groups[:] = decay_heat.HEAT_SHARES * (s.neutrons + (1 - s.neutrons) * left)
    s.thermal_mw = RATED_MW * (kinetics.PROMPT_SHARE * s.neutrons + s.decay_groups.sum())
    _start_primary(s)
    _start_secondary(s)
    _start_rods(s)
    return state
