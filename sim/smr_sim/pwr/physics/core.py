"""The core: reactivity, power and the mean fuel temperature."""

import math

from numba import njit

from smr_sim.pwr.physics import kinetics
from smr_sim.pwr.physics.state import CORE, HOT_C, LOWER_PLENUM, RATED_MW, ROD_DROP, Record, lag

CONTROL_BANK_PCM, SHUTDOWN_BANK_PCM = 3578.0, 6400.0
ZERO_POWER_BANK_PCM = 1700.0  # where the boron programme puts the control bank
BORON_PCM_PER_PPM = -10.0
FUEL_MJ_K = 3.3
SOURCE = 1e-10  # in rated power times reactivity, so the count rate is inverse to the shutdown margin
_DROPPED_ROD_PCM = 600.0
_JUMP_PCM = 5.0  # a larger change within one step is a prompt jump, which needs shorter steps


@njit
def bank_share(s: Record, withdrawn: float) -> float:
    """The share of a bank's worth that is out of the core: an S-curve, which `rod_skew` makes lopsided."""
    position = withdrawn + s.rod_skew * withdrawn * (1 - withdrawn)
    return position - s.rod_shape * math.sin(2 * math.pi * position) / (2 * math.pi)


@njit
def reactivity_pcm(s: Record) -> float:
    """The sum of the excess reactivity and those of rods, boron, xenon, moderator and fuel temperature."""
    coolant_c = 0.5 * (s.node_c[LOWER_PLENUM] + s.node_c[CORE])
    # The moderator coefficient falls with the square of temperature, as water's expansion does.
    moderator_pcm = s.moderator_pcm_k * HOT_C / 3 * ((coolant_c / HOT_C) ** 3 - 1)
    rods_pcm = s.rod_worth_scale * CONTROL_BANK_PCM * bank_share(s, s.control_bank) - ZERO_POWER_BANK_PCM
    inserted_pcm = SHUTDOWN_BANK_PCM * (1 - bank_share(s, s.shutdown_bank))
    rods_pcm -= s.rod_worth_scale * (inserted_pcm + _DROPPED_ROD_PCM * s.fault[ROD_DROP])
    poisons_pcm = BORON_PCM_PER_PPM * s.boron_ppm + s.xenon_pcm
    return s.excess_pcm + rods_pcm + poisons_pcm + moderator_pcm + s.doppler_pcm_k * (s.fuel_c - HOT_C)


@njit
def advance_core(s: Record, step_s: float) -> None:
    """One step of the neutrons, the xenon, the decay heat and the fuel temperature."""
    before_pcm, before = s.reactivity_pcm, s.neutrons
    s.reactivity_pcm = reactivity_pcm(s)
    jumped = abs(s.reactivity_pcm - before_pcm) > _JUMP_PCM
    s.neutrons = kinetics.advance_neutrons(
        before, s.precursors, 1e-5 * s.reactivity_pcm, jumped, s.beta_scale, SOURCE, step_s
    )
    s.log_rate_per_s = lag(s.log_rate_per_s, math.log(s.neutrons / before) / step_s, step_s, 3.0)
    s.iodine, s.xenon = kinetics.advance_xenon(s.iodine, s.xenon, s.xenon_flux_cm2_s * s.neutrons, step_s)
    s.xenon_pcm = kinetics.xenon_worth_pcm(s.xenon)
    s.decay_mw = RATED_MW * kinetics.advance_decay_heat(s.decay_groups, s.neutrons, step_s)
    s.thermal_mw = RATED_MW * kinetics.PROMPT_SHARE * s.neutrons + s.decay_mw
    s.to_coolant_mw = (s.fuel_c - 0.5 * (s.node_c[LOWER_PLENUM] + s.node_c[CORE])) / s.fuel_k_per_mw
    s.fuel_c += step_s * (s.thermal_mw - s.to_coolant_mw) / FUEL_MJ_K
    s.energy_in_kj += 1e3 * s.thermal_mw * step_s
    s.thermal_mwh += s.thermal_mw * step_s / 3600
