"""One reflood run: from a case to clad temperatures."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from smr_sim.decay_heat import HEAT_DECAY_PER_S, HEAT_SHARES
from smr_sim.reflood import water
from smr_sim.reflood.case import TUNED_FLOODING_RATE_M_S, TUNED_PRESSURE_KPA, Case, Profile, RodBundle
from smr_sim.reflood.solver import CLAD_MELTS_K, WATER_J_KGK, Array, FlowChannel, Tuned, march

NODE_M = 0.025
STEP_S = 0.25
_WET_W_M2K = 5000.0
_QUENCH_S = 3.0  # the time constant of a rod's fall to the water's temperature


@dataclass(frozen=True)
class RefloodRun:
    """The results of one run. Histories have a row for each time and a column for each elevation."""

    time_s: Array
    front_m: Array
    hottest_k: Array  # anywhere in the bundle
    clad_k: Array
    dry_k: Array  # the clad, held at its last dry value once it is wet
    quench_s: Array  # infinite for an elevation that stays dry

    @property
    def peak_k(self) -> float:
        return float(self.hottest_k.max())

    @property
    def melted(self) -> bool:
        """Whether the clad melted. The model stops there, and the histories keep their last values."""
        return self.peak_k >= CLAD_MELTS_K


def _profile_at(profile: Profile, elevations_m: Array, beyond: float | None) -> Array:
    known_m, values = np.array(profile).T
    return np.interp(elevations_m, known_m, values, beyond, beyond)


@lru_cache(maxsize=32)
def _mesh(bundle: RodBundle, node_m: float) -> tuple[Array, Array, Array, float]:
    """Divide the bundle into nodes.

    Returns their elevations, their power and initial superheat as shares of the peak, and the average power
    as a share of the peak.
    """
    nodes_m = np.linspace(0.0, bundle.length_m, math.ceil(bundle.length_m / node_m) + 1)
    known_m, shares = np.array(bundle.power_shape).T
    # Averaging over each cell keeps the total power right where the shape has steps.
    within_m = nodes_m[:, None] + nodes_m[1] * (np.arange(20) - 9.5) / 20
    power = (
        _profile_at(bundle.power_shape, within_m.clip(0, bundle.length_m), 0.0).mean(axis=1) / shares.max()
    )
    initial = _profile_at(bundle.initial_shape or bundle.power_shape, nodes_m, None)
    average = np.trapezoid(shares, known_m) / (known_m[-1] - known_m[0]) / shares.max()
    return nodes_m, power, initial / initial.max(), float(average)


@lru_cache(maxsize=32)
def _power_history(after_shutdown_s: float | None, duration_s: float, step_s: float) -> tuple[Array, Array]:
    """The times, and the power in each step over the power when flooding begins."""
    time_s = step_s * np.arange(math.ceil(duration_s / step_s) + 1, dtype=np.float64)
    if after_shutdown_s is None:
        return time_s, np.ones(len(time_s))
    groups = HEAT_SHARES * np.exp(-HEAT_DECAY_PER_S * after_shutdown_s)
    return time_s, np.exp(-np.outer(time_s + step_s / 2, HEAT_DECAY_PER_S)) @ groups / groups.sum()


def _channel(case: Case, node_m: float, step_s: float) -> FlowChannel:
    """The case's constants, in the form that the solver takes."""
    bundle, given, housing = case.bundle, case.conditions, case.bundle.housing
    boiling = water.saturation(given.pressure_kpa)
    rod_perimeter_m = math.pi * bundle.rod_diameter_m
    return FlowChannel(
        node_m=node_m,
        step_s=step_s,
        wet_from_m=bundle.power_shape[0][0],
        mass_flux_kg_m2s=case.flooding_rate_m_s * given.density_kg_m3(),
        flooding_rate_m_s=case.flooding_rate_m_s,
        subcooling_j_kg=1e3 * (boiling.liquid_enthalpy_kj_kg - given.enthalpy_kj_kg()),
        saturation_k=boiling.temperature_k,
        latent_j_kg=boiling.latent_heat_j_kg,
        steam_kg_m3=boiling.steam_density_kg_m3,
        hydraulic_diameter_m=bundle.hydraulic_diameter_m,
        rod_surface_per_m=bundle.rods * rod_perimeter_m / bundle.flow_area_m2,
        rod_j_m2k=bundle.rod_heat_capacity_j_mk / rod_perimeter_m,
        housing_surface_per_m=housing.perimeter_m / bundle.flow_area_m2 if housing else 0.0,
        housing_j_m2k=housing.heat_capacity_j_mk / housing.perimeter_m if housing else 0.0,
        zircaloy=bundle.zircaloy,
    )


def _peak_flux_w_m2(case: Case, average_share: float) -> float:
    given = case.conditions
    peak_kw_m = given.peak_power_kw_m or (given.average_power_kw_m or 0.0) / average_share
    return 1e3 * peak_kw_m * given.prior_power_percent / 100 / (math.pi * case.bundle.rod_diameter_m)


def _wet_k(channel: FlowChannel, power: Array, flux_w_m2: Array, below_w_m2: Array) -> Array:
    """The clad under water, at each time and at each elevation that the fluxes are given for."""
    lacking_j_kg = channel.subcooling_j_kg - np.outer(power, below_w_m2) / channel.mass_flux_kg_m2s
    water_k = channel.saturation_k - np.maximum(lacking_j_kg, 0.0) / WATER_J_KGK
    return water_k + np.outer(power, flux_w_m2) / _WET_W_M2K


def simulate(case: Case, node_m: float = NODE_M, step_s: float = STEP_S) -> RefloodRun:
    """Run a case, with nodes at most `node_m` apart and time steps of `step_s`."""
    nodes_m, shape, initial, average_share = _mesh(case.bundle, node_m)
    time_s, power = _power_history(case.conditions.after_shutdown_s, case.duration_s, step_s)
    channel = _channel(case, float(nodes_m[1]), step_s)
    flux_w_m2 = shape * _peak_flux_w_m2(case, average_share)
    # The rods' power below each node, per flow area, by the trapezoidal rule.
    summed_w_m2 = np.cumsum(flux_w_m2) - (flux_w_m2 + flux_w_m2[0]) / 2
    below_w_m2 = summed_w_m2 * nodes_m[1] * channel.rod_surface_per_m
    superheat_k = initial * (case.conditions.initial_clad_temperature_k - channel.saturation_k)
    housing_share = case.bundle.housing.initial_superheat_share if case.bundle.housing else 0.0
    rod_k, housing_k = channel.saturation_k + superheat_k, channel.saturation_k + housing_share * superheat_k
    probes_m = np.array(case.elevations_m)

    record = np.empty((len(time_s), 2 + len(probes_m)))
    tuned = Tuned(**dict(case.coefficients))
    rows = march(channel, tuned, power, flux_w_m2, below_w_m2, rod_k, housing_k, probes_m, record)
    record[rows:] = record[rows - 1]
    front_m, hottest_k, dry_k = record[:, 0], record[:, 1], record[:, 2:]

    # The solver follows dry walls only. Once the front has passed, the clad decays to its wet temperature.
    quench_s = np.interp(probes_m, front_m[:rows], time_s[:rows], right=np.inf)
    since_s = np.maximum(time_s[:, None] - quench_s, 0.0)
    at_quench_k = [np.interp(moment_s, time_s, dry) for moment_s, dry in zip(quench_s, dry_k.T, strict=True)]
    dry_k = np.where(since_s > 0, at_quench_k, dry_k)
    wet_k = _wet_k(channel, power, *(np.interp(probes_m, nodes_m, by) for by in (flux_w_m2, below_w_m2)))
    clad_k = wet_k + (dry_k - wet_k) * np.exp(-np.minimum(since_s / _QUENCH_S, 50.0))
    all_wet, hottest_probe_k = front_m > nodes_m[-1], clad_k.max(axis=1)
    hottest_k = np.where(all_wet, hottest_probe_k, np.maximum(hottest_k, hottest_probe_k))
    return RefloodRun(time_s, np.minimum(front_m, nodes_m[-1]), hottest_k, clad_k, dry_k, quench_s)


def describe(case: Case, run: RefloodRun) -> Iterator[str]:
    """Lines for the terminal: peaks and quench times, and any warning about the result."""
    peak_s = run.time_s[run.hottest_k.argmax()]
    if run.melted:
        yield f"The clad melts ({CLAD_MELTS_K:g} K) after {peak_s:.0f} s, and the model ends there."
        return
    yield f"Peak clad temperature {run.peak_k:.1f} K after {peak_s:.0f} s"
    for elevation_m, clad_k, quench_s in zip(case.elevations_m, run.clad_k.T, run.quench_s, strict=True):
        fate = f"quenched at {quench_s:.0f} s" if math.isfinite(quench_s) else "still dry at the end"
        peak_s = run.time_s[clad_k.argmax()]
        yield f"  {elevation_m:4.2f} m: peak {clad_k.max():6.1f} K at {peak_s:3.0f} s, {fate}"
    if run.hottest_k[-1] > run.hottest_k[-2]:
        yield "The clad is still heating at the end, so the true peak may be higher: raise --duration-s."
    if case.extrapolates:
        yield "An extrapolation: the model is tuned at {:g} to {:g} kPa and {:g} to {:g} m/s.".format(
            *TUNED_PRESSURE_KPA, *TUNED_FLOODING_RATE_M_S
        )
