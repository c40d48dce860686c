"""Steady heat conduction through the hottest spot of the hottest rod."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.margins import Rod
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.sampling import Draws, Sampled
from smr_edge.margins.surrogate import Z_95, Surrogate
from smr_edge.margins.water import boiling_point_k, one_boiling_point_k

TEMPERATURE = "temperature_k"
CONDUCTIVITY = "conductivity_w_mk"
_RINGS = 4

# The range of the data behind Jens and Lottes' correlation for a boiling wall (ANL-4627, 1951).
_BOILING_PRESSURE_MPA = (0.7, 17.2)
_BOILING_WATER_K = (388.0, 613.0)
_BOILING_MOST_FLUX_W_M2 = 7.9e6


class RodTemperatures(NamedTuple):
    """Samples of the pellet's temperatures."""

    surface_k: Floats  # of the pellet
    mean_k: Floats
    centre_k: Floats


class HotRod:
    """The hottest rod, with random samples of its uncertain design figures."""

    def __init__(self, rod: Rod, draws: Draws) -> None:
        self._rated_w_m = 1e3 * draws.of(rod.peak_linear_power_kw_m)
        self._perimeter_m = math.pi * rod.diameter_m
        self._film_w_m2k = draws.of(rod.film_coefficient_w_m2k)
        log_diameter_ratio = math.log(rod.diameter_m / (rod.diameter_m - 2 * rod.clad_thickness_m))
        clad_mk_w = log_diameter_ratio / (2 * math.pi * draws.of(rod.clad_conductivity_w_mk))
        gap_mk_w = 1 / (math.pi * rod.pellet_diameter_m * draws.of(rod.gap_conductance_w_m2k))
        self._resistance_mk_w = clad_mk_w + gap_mk_w
        # One error for the whole curve: errors that changed sign along it would cancel in the integral.
        self._conductivity_error = draws.standard()
        self._grid_k, self._log_conductivity, self._log_sigma = _conductivity_curve(rod)
        self._most_rated_flux_w_m2 = float(self._rated_w_m.max()) / self._perimeter_m
        self._most_rated_film_drop_k = float((self._rated_w_m / self._film_w_m2k).max()) / self._perimeter_m

    def why_boiling_is_unknown(self, core: Mapping[str, float]) -> str | None:
        """Why the correlation for a boiling wall does not hold. None if it does, or if no sample boils."""
        heat_share = core["heat"] / 100
        pressure_mpa, water_k = core["pressure"], core["outlet"]
        if water_k + heat_share * self._most_rated_film_drop_k <= one_boiling_point_k(pressure_mpa):
            return None
        if not _BOILING_PRESSURE_MPA[0] <= pressure_mpa <= _BOILING_PRESSURE_MPA[1]:
            need = "a pressure of {:g} to {:g} MPa".format(*_BOILING_PRESSURE_MPA)
        elif not _BOILING_WATER_K[0] <= water_k <= _BOILING_WATER_K[1]:
            need = "water at {:g} to {:g} K".format(*_BOILING_WATER_K)
        elif heat_share * self._most_rated_flux_w_m2 > _BOILING_MOST_FLUX_W_M2:
            need = f"a heat flux of at most {_BOILING_MOST_FLUX_W_M2 / 1e6:g} MW/m²"
        else:
            return None
        return f"the rod's wall may boil, and the correlation for that needs {need}"

    def temperatures(self, core: Mapping[str, Floats]) -> RodTemperatures:
        """The steady temperatures for each sample of the core's `heat`, `outlet` and `pressure`."""
        power_w_m = np.maximum(core["heat"], 0) / 100 * self._rated_w_m
        flux_w_m2 = power_w_m / self._perimeter_m
        # Once the wall boils, it stays just above saturation (Jens and Lottes).
        superheat_k = 25 * (flux_w_m2 / 1e6) ** 0.25 * np.exp(-core["pressure"] / 6.2)
        boiling_k = np.maximum(boiling_point_k(core["pressure"]) + superheat_k, core["outlet"])
        # Where water has no boiling point, `fmin` takes the film alone.
        wall_k = np.fmin(core["outlet"] + flux_w_m2 / self._film_w_m2k, boiling_k)
        # The conductivity integral rises by the same amount across each ring of equal volume.
        rise_w_m = power_w_m / (4 * math.pi * _RINGS)
        rings_k = [wall_k + power_w_m * self._resistance_mk_w]
        for _ in range(_RINGS):
            # One step of Kutta's third-order method.
            first = rise_w_m / self._conductivity(rings_k[-1])
            second = rise_w_m / self._conductivity(rings_k[-1] + first / 2)
            third = rise_w_m / self._conductivity(rings_k[-1] - first + 2 * second)
            rings_k.append(rings_k[-1] + (first + 4 * second + third) / 6)
        mean_k = np.asarray(np.trapezoid(rings_k, axis=0)) / _RINGS
        return RodTemperatures(rings_k[0], mean_k, rings_k[-1])

    def within_data(self, values: Floats, coldest_k: Floats, hottest_k: Floats) -> Sampled:
        """`values`, with NaN for each sample whose temperatures leave the conductivity model's data."""
        low_k, high_k = self._grid_k[0], self._grid_k[-1]
        known = (coldest_k >= low_k) & (hottest_k <= high_k)
        if known.all():
            return Sampled(values)
        why = f"the fuel's conductivity is known only from {low_k:.0f} to {high_k:.0f} K"
        return Sampled(np.where(known, values, np.nan), why)

    def _conductivity(self, temperature_k: Floats) -> Floats:
        error = self._conductivity_error * np.interp(temperature_k, self._grid_k, self._log_sigma)
        return np.exp(np.interp(temperature_k, self._grid_k, self._log_conductivity) + error)


def _conductivity_curve(rod: Rod) -> tuple[Floats, Floats, Floats]:
    """Temperatures across the model's domain, with the logarithm of the conductivity and its sigma."""
    model = Surrogate(load_bundle(rod.conductivity, "surrogate"))
    if TEMPERATURE not in model.inputs or model.settings.target != CONDUCTIVITY:
        raise InputError(
            f"{rod.conductivity}: must give {CONDUCTIVITY} from {TEMPERATURE}; see `smr train fuel`"
        )
    others = sorted(set(model.inputs) - {TEMPERATURE})
    if others != sorted(rod.conductivity_at):
        raise InputError(
            f"rod.conductivity_at: {rod.conductivity} needs exactly: {', '.join(others) or 'nothing'}"
        )
    column = model.inputs.index(TEMPERATURE)
    rows = np.tile([rod.conductivity_at.get(name, 0.0) for name in model.inputs], (100, 1))
    rows[:, column] = np.linspace(model.settings.low[column], model.settings.high[column], len(rows))
    mean, lower, _, outside = model.predict(rows)
    if outside.any():
        raise InputError(f"rod.conductivity_at: {model.why_outside(rows[outside][0])} ({rod.conductivity})")
    if not (lower > 0).all():
        raise InputError(f"{rod.conductivity}: its interval reaches a conductivity of zero")
    return rows[:, column].copy(), np.log(mean), np.log(mean / lower) / Z_95


class FuelTemperature:
    """The model of the fuel margin. Its load is the pellet's centre temperature in K."""

    quantities: tuple[str, ...] = ("heat", "outlet", "pressure")
    allowance = 0.0

    def __init__(self, rod: HotRod, limit_k: float) -> None:
        self._rod, self._limit_k = rod, limit_k

    def __call__(self, core: Mapping[str, Floats]) -> Sampled:
        surface_k, _, centre_k = self._rod.temperatures(core)
        # Data up to the limit are enough to show that it is broken.
        return self._rod.within_data(centre_k, surface_k, np.minimum(centre_k, self._limit_k))

    def why_too_hopeful(self, core: Mapping[str, float]) -> str | None:
        return self._rod.why_boiling_is_unknown(core)
