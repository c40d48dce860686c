"""Bowring's correlation against the 2006 look-up table, both by heat balance in a uniformly heated tube."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins import heat_flux
from smr_edge.margins.water import latent_heat_kj_kg, subcooling_kj_kg
from smr_edge.margins.wilks import wilks_rank
from smr_edge.tables.reader import read_table

Span = tuple[float, float]
_COLUMNS = ("pressure_kpa", "mass_flux_kg_m2s", "quality", "chf_kw_m2")
_COLDEST_INLET_K = 300.0
_CASES_PER_NODE = 1000


@dataclass(frozen=True)
class Region:
    """The ranges from which tubes and their conditions are drawn."""

    pressure_mpa: Span = heat_flux.PRESSURE_MPA
    mass_flux: Span = heat_flux.MASS_FLUX_KG_M2S
    inlet_quality: Span = heat_flux.INLET_QUALITY
    diameter_m: Span = heat_flux.DIAMETER_M
    length_m: Span = heat_flux.LENGTH_M


REGIONS = {
    "whole domain": Region(),
    "reference plant": Region((11.0, 14.0), (220.0, 700.0), (-0.45, -0.1), (0.01178, 0.01178), (2.0, 2.0)),
}


class LookUpTable:
    """The 2006 table of critical heat flux, interpolated linearly."""

    def __init__(self, path: Path) -> None:
        rows = read_table(path).matrix(_COLUMNS)
        axes = [np.unique(column) for column in rows.T[:3]]
        shape = [len(axis) for axis in axes]
        if np.isnan(rows).any() or not len(np.unique(rows[:, :3], axis=0)) == len(rows) == np.prod(shape):
            raise InputError(f"{path}: is not a full grid of pressures, mass fluxes and qualities")
        values = rows[np.lexsort(rows.T[2::-1]), 3].reshape(shape)
        self._table = RegularGridInterpolator(axes, values, bounds_error=False)
        self._qualities = axes[2][0], axes[2][-1]

    def heat_balance_kw_m2(
        self, p_mpa: Floats, flux: Floats, inlet: Floats, d_m: Floats, l_m: Floats
    ) -> Floats:
        """The heat flux that equals the table's value at the outlet quality it causes. NaN off the table."""
        quality_per_kw_m2 = 4 * l_m / (flux * d_m * latent_heat_kj_kg(p_mpa))
        low, high = np.maximum(inlet, self._qualities[0]), np.full(len(inlet), self._qualities[1])
        for _ in range(24):  # bisection, for all tubes at once
            outlet = (low + high) / 2
            critical = self._table(np.column_stack([1e3 * p_mpa, flux, outlet])) * (d_m / 0.008) ** -0.5
            applied = (outlet - inlet) / quality_per_kw_m2
            low, high = np.where(critical > applied, outlet, low), np.where(critical > applied, high, outlet)
        return np.where(np.abs(critical / applied - 1) < 1e-2, applied, np.nan)


def ratios(table: LookUpTable, region: Region, cases: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """Pressure, mass flux, and the table's value over the correlation's, for random tubes."""
    random = np.random.default_rng(seed)
    pressure = random.uniform(*region.pressure_mpa, cases)
    flux = np.exp(random.uniform(np.log(region.mass_flux[0]), np.log(region.mass_flux[1]), cases))
    diameter, length = random.uniform(*region.diameter_m, cases), random.uniform(*region.length_m, cases)
    latent = latent_heat_kj_kg(pressure)
    coldest = -subcooling_kj_kg(pressure, np.full(cases, _COLDEST_INLET_K)) / latent
    inlet = random.uniform(np.maximum(coldest, region.inlet_quality[0]), region.inlet_quality[1], cases)
    a, c = heat_flux.bowring(pressure, flux, diameter)
    correlation = (a - diameter * flux / 4 * inlet * latent) / (c + length)
    ratio = table.heat_balance_kw_m2(pressure, flux, inlet, diameter, length) / correlation
    found = ~np.isnan(ratio)
    if not found.any():
        raise InputError("the look-up table does not span the correlation's pressures and mass fluxes")
    return pressure[found], flux[found], ratio[found]


def score(table: LookUpTable, region: Region, cases: int = 10_000) -> dict[str, float]:
    """The correlation's bias and error in a region, and the share of tubes that its allowance covers."""
    pressure, flux, ratio = ratios(table, region, cases, seed=1)
    shares = np.array([heat_flux.lower_share(*point) for point in zip(pressure, flux, strict=True)])
    return {
        "cases": len(ratio),
        "mean": float(ratio.mean()),
        "rmse": float(np.sqrt(np.mean(np.square(1 / ratio - 1)))),
        "covered": float(np.mean(ratio >= shares)),
    }


def lower_shares(table: LookUpTable) -> Floats:
    """The ratio's 95/95 lower bound at each node of the box's table, from other tubes than `score`."""
    shares = []
    for pressure in heat_flux.ERROR_PRESSURES_MPA:
        for flux in heat_flux.ERROR_MASS_FLUXES_KG_M2S:
            ratio = ratios(table, Region((pressure, pressure), (flux, flux)), _CASES_PER_NODE, seed=0)[2]
            shares.append(np.sort(ratio)[wilks_rank(len(ratio)) - 1])
    return np.floor(100 * np.reshape(shares, heat_flux.LOWER_SHARES.shape)) / 100
