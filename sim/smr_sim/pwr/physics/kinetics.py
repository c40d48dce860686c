"""Six-group point kinetics, iodine and xenon, and decay heat."""

import math

import numpy as np
from numba import njit

from smr_sim.decay_heat import HEAT_DECAY_PER_S, HEAT_SHARES

GENERATION_S = 2e-5  # the prompt neutron generation time
# The decay constant and the delayed fraction of each group of precursors.
DECAY_PER_S = np.array([0.0127, 0.0317, 0.115, 0.311, 1.40, 3.87])
BETAS = np.array([0.000266, 0.001491, 0.001316, 0.002849, 0.000896, 0.000182])
BETA = float(BETAS.sum())

PROMPT_SHARE = 1 - float(HEAT_SHARES.sum())

_IODINE_PER_S, _XENON_PER_S = 2.9173e-5, 2.1158e-5
_IODINE_YIELD, _XENON_YIELD = 0.061, 0.003
_XENON_CM2, _NEUTRONS_PER_FISSION = 2.6e-18, 2.43

# The (1,2) Padé approximant of the exponential is L-stable and needs one complex solve.
_POLE = complex(2, math.sqrt(2))
_RESIDUE = (6 - _POLE) / (_POLE - _POLE.conjugate())
_JUMP_SUBSTEPS = 32
_MOST_SUBSTEPS = 20_000
_MOST_GROWTH = 0.02  # of the logarithm of the power in one substep


@njit
def advance_neutrons(
    neutrons: float,
    precursors: np.ndarray,
    rho: float,
    jumped: bool,
    beta_scale: float,
    source: float,
    step_s: float,
) -> float:
    """One step of point kinetics at the reactivity `rho`. Returns the neutrons, and updates `precursors`.

    Precursors are scaled to equal the neutrons in equilibrium. `jumped` asks for substeps that resolve a
    prompt jump.
    """
    beta = BETA * beta_scale
    # A bound on how fast the power can grow. Near prompt criticality the delayed growth is fast too.
    growth_per_s = max(rho - beta, 0.0) / GENERATION_S + (15.0 if rho > 0.7 * beta else 0.0)
    needed = min(math.ceil(growth_per_s * step_s / _MOST_GROWTH), _MOST_SUBSTEPS)
    count = max(_JUMP_SUBSTEPS if jumped else 1, needed)
    h = step_s / count
    # Each substep solves (h A - pole) x = A y + source for the state y. Eliminating the six precursors
    # leaves one equation for the neutrons: pivot * solved = right.
    for _ in range(count):
        right = complex(((rho - beta) * neutrons + source) / GENERATION_S)
        pivot = h * (rho - beta) / GENERATION_S - _POLE
        for i in range(6):
            feed, inverse = BETAS[i] * beta_scale / GENERATION_S, 1 / (h * DECAY_PER_S[i] + _POLE)
            right += feed * (precursors[i] + h * DECAY_PER_S[i] * (neutrons - precursors[i]) * inverse)
            pivot += feed * h * h * DECAY_PER_S[i] * inverse
        solved = right / pivot
        for i in range(6):
            change = DECAY_PER_S[i] * (h * solved - neutrons + precursors[i]) / (h * DECAY_PER_S[i] + _POLE)
            precursors[i] += 2 * h * (_RESIDUE * change).real
        neutrons += 2 * h * (_RESIDUE * solved).real
    return neutrons


@njit
def advance_xenon(iodine: float, xenon: float, flux_cm2_s: float, step_s: float) -> tuple[float, float]:
    """One step of iodine and xenon, whose concentrations are per unit of fission cross section."""
    born = _IODINE_PER_S * iodine + _XENON_YIELD * flux_cm2_s
    return (
        iodine + step_s * (_IODINE_YIELD * flux_cm2_s - _IODINE_PER_S * iodine),
        xenon + step_s * (born - (_XENON_PER_S + _XENON_CM2 * flux_cm2_s) * xenon),
    )


def equilibrium_xenon(flux_cm2_s: float) -> tuple[float, float]:
    """The iodine and the xenon after a long time at a steady flux."""
    burnt_per_s = _XENON_PER_S + _XENON_CM2 * flux_cm2_s
    iodine = _IODINE_YIELD * flux_cm2_s / _IODINE_PER_S
    xenon = (_IODINE_YIELD + _XENON_YIELD) * flux_cm2_s / burnt_per_s
    return iodine, xenon


@njit
def xenon_worth_pcm(xenon: float) -> float:
    return -1e5 * _XENON_CM2 * xenon / _NEUTRONS_PER_FISSION


@njit
def advance_decay_heat(groups: np.ndarray, neutrons: float, step_s: float) -> float:
    """Returns the decay heat as a share of rated power."""
    total = 0.0
    for j in range(len(groups)):
        x = HEAT_DECAY_PER_S[j] * step_s
        groups[j] += (HEAT_SHARES[j] * neutrons - groups[j]) * x / (1 + 0.5 * x)
        total += groups[j]
    return total
