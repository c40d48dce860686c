"""The critical heat flux ratio of the hot channel, by Bowring's correlation (AEEW-R 789, 1972)."""

from collections.abc import Mapping

import numpy as np

from smr_edge.config.margins import HeatFluxLimit
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.sampling import Draws, Sampled
from smr_edge.margins.water import latent_heat_kj_kg, subcooling_kj_kg

# Within Bowring's own ranges, and where its error has been measured.
PRESSURE_MPA = (2.0, 17.0)
MASS_FLUX_KG_M2S = (136.0, 5000.0)
INLET_QUALITY = (-0.9, 0.0)
DIAMETER_M = (0.008, 0.016)
LENGTH_M = (1.0, 3.7)

# The share of the correlation's value that the 2006 look-up table exceeds in 95 % of cases.
# `python -m benchmarks chf` measures it.
ERROR_PRESSURES_MPA = (2.0, 3.0, 5.0, 7.0, 10.0, 12.0, 14.0, 17.0)
ERROR_MASS_FLUXES_KG_M2S = (136.0, 250.0, 400.0, 700.0, 1500.0, 5000.0)
LOWER_SHARES = np.array(
    [
        [0.88, 0.90, 0.93, 0.95, 0.90, 1.05],
        [0.88, 0.91, 0.94, 0.94, 0.89, 0.95],
        [0.58, 0.64, 0.72, 0.78, 0.84, 0.86],
        [0.54, 0.62, 0.71, 0.86, 0.94, 0.88],
        [0.77, 0.85, 0.90, 0.95, 0.97, 0.94],
        [0.90, 0.95, 0.99, 0.98, 0.95, 0.93],
        [1.02, 1.02, 1.01, 0.98, 0.92, 0.83],
        [1.15, 1.11, 1.05, 0.97, 0.90, 0.88],
    ]
)
_BETWEEN_NODES = 0.02  # for what interpolating in that table misses
TABLE_SIGMA = 0.064  # the look-up table's own error against measurements, by heat balance


def bowring(pressure_mpa: Floats, mass_flux: Floats, diameter_m: Floats | float) -> tuple[Floats, Floats]:
    """Bowring's A in kW/m and C in m: the critical flux is (A + D G subcooling / 4) / (C + L)."""
    # The letters are Bowring's own. Each of his four functions of pressure has two branches.
    p = 0.145 * pressure_mpa  # in units of 1000 psi
    is_low = p < 1
    f1_low = (p**18.942 * np.exp(20.89 * (1 - p)) + 0.917) / 1.917
    f1 = np.where(is_low, f1_low, p**-0.368 * np.exp(0.648 * (1 - p)))
    f1_over_f2_low = (p**1.316 * np.exp(2.444 * (1 - p)) + 0.309) / 1.309
    f2 = f1 / np.where(is_low, f1_over_f2_low, p**-0.448 * np.exp(0.245 * (1 - p)))
    f3_low = (p**17.023 * np.exp(16.658 * (1 - p)) + 0.667) / 1.667
    f3 = np.where(is_low, f3_low, p**0.219)
    f4 = f3 * p**1.649
    n = 2 - p / 2

    boil_off_kw_m = latent_heat_kj_kg(pressure_mpa) * diameter_m * mass_flux / 4
    a = 2.317 * boil_off_kw_m * f1 / (1 + 0.0143 * f2 * np.sqrt(diameter_m) * mass_flux)
    c = 0.077 * f3 * diameter_m * mass_flux / (1 + 0.347 * f4 * (mass_flux / 1356) ** n)
    return a, c


def lower_share(pressure_mpa: float, mass_flux: float) -> float:
    """The share of the correlation's value that the true critical flux exceeds in 95 % of cases."""
    by_pressure = [np.interp(mass_flux, ERROR_MASS_FLUXES_KG_M2S, row) for row in LOWER_SHARES]
    return float(np.interp(pressure_mpa, ERROR_PRESSURES_MPA, by_pressure)) - _BETWEEN_NODES


class HeatFlux:
    """The model of the heat flux margin.

    Its load is the inverse ratio: the power over the power at which the channel would reach the boiling
    crisis.
    """

    quantities: tuple[str, ...] = ("heat", "flow", "inlet", "pressure")
    allowance = 0.0

    def __init__(self, config: HeatFluxLimit, draws: Draws) -> None:
        for name, (low, high) in (("heated_diameter_m", DIAMETER_M), ("heated_length_m", LENGTH_M)):
            if not low <= getattr(config, name) <= high:
                raise InputError(
                    f"critical_heat_flux_ratio.{name}: the correlation holds from {low} to {high} m"
                )
        self._diameter_m, self._length_m = config.heated_diameter_m, config.heated_length_m
        self._flux_per_flow = draws.of(config.flow_share) / config.flow_area_m2
        self._rod_kw_m2 = draws.of(config.rod_heat_flux_kw_m2)
        self._peak_kw_m2 = draws.of(config.peak_heat_flux_kw_m2)
        self._table_error = 1 + TABLE_SIGMA * draws.standard()

    def __call__(self, core: Mapping[str, Floats]) -> Sampled:
        pressure_mpa, mass_flux = core["pressure"], core["flow"] * self._flux_per_flow
        subcooling = subcooling_kj_kg(pressure_mpa, core["inlet"])
        a, c = bowring(pressure_mpa, mass_flux, self._diameter_m)
        critical_kw_m = a + self._diameter_m * mass_flux / 4 * subcooling
        # The peak flux is put at the outlet, where the water is hottest. That bounds every axial shape.
        actual_kw_m = (
            np.maximum(core["heat"], 0) / 100 * (c * self._peak_kw_m2 + self._length_m * self._rod_kw_m2)
        )
        loads = actual_kw_m / (critical_kw_m * self._table_error)
        # The correlation's error goes into the bound, but not into the first sample, the best estimate.
        loads[1:] /= lower_share(pressure_mpa[0], mass_flux[0])
        why = None
        for name, values, (low, high), unit in (
            ("an inlet quality", -subcooling / latent_heat_kj_kg(pressure_mpa), INLET_QUALITY, ""),
            ("a pressure", pressure_mpa, PRESSURE_MPA, " MPa"),
            ("a mass flux", mass_flux, MASS_FLUX_KG_M2S, " kg/m²s"),
        ):
            outside = ~((values >= low) & (values <= high))
            if outside.any():
                loads[outside] = np.nan
                why = f"the correlation needs {name} of {low:g} to {high:g}{unit}"
        return Sampled(loads, why)

    def why_too_hopeful(self, core: Mapping[str, float]) -> str | None:
        """None always: the whole range of the correlation is judged sample by sample."""
        return None
