"""Tuning the reflood model's coefficients to measured clad temperatures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from smr_sim.reflood import water
from smr_sim.reflood.case import Case, Coefficients
from smr_sim.reflood.model import RefloodRun, simulate
from smr_sim.reflood.solver import Array

# Round first guesses. Starting from the shipped values would leak a left-out test into its own score.
FIRST_GUESS = Coefficients(
    rewet_superheat_k=250.0,
    film_w_m2k=400.0,
    film_holdup_exponent=1.0,
    film_length_m=0.3,
    length_pressure_exponent=0.5,
    length_flow_exponent=0.5,
    steam_factor=1.0,
    droplet_wall_w_m2k=10.0,
    droplet_steam_per_m=0.5,
)
# How far each coefficient, in the order above, may move from its first guess and stay within the schema.
_WIDEST_FACTOR = np.array([2.3, 10, 4.9, 9.9, 5.9, 5.9, 4.9, 40, 30])
_WET_SUPERHEAT_K = 70.0  # a reading this close to saturation is under water

# Weights that put every kind of residual in kelvin.
_QUENCH_WEIGHT_K = 3000.0  # on the log of the quench time
_QUENCH_OFFSET_S = 100.0  # keeps early quenches, which are timed coarsely, from dominating
_PEAK_WEIGHT = 8.0
_GUESS_WEIGHT_K = 60.0  # on the log of each coefficient


@dataclass(frozen=True)
class Experiment:
    """One test. `probe` numbers each reading's elevation in the case; times rise within a probe."""

    name: str
    case: Case
    probe: np.ndarray
    time_s: Array
    clad_k: Array

    def run(self, coefficients: Coefficients) -> RefloodRun:
        return simulate(self.case.model_copy(update={"coefficients": coefficients}))

    def at_readings(self, run: RefloodRun) -> Array:
        """The run's clad temperature at the elevation and time of each reading."""
        predicted_k = np.empty(len(self.time_s))
        for probe, history_k in enumerate(run.clad_k.T):
            rows = self.probe == probe
            predicted_k[rows] = np.interp(self.time_s[rows], run.time_s, history_k)
        return predicted_k


def _residuals_k(experiment: Experiment, coefficients: Coefficients) -> Array:
    """The model's errors in the dry temperatures, the quench times and the peak, all weighted as kelvin.

    Plain differences would reward a slow, smeared quench, since a sharp one that is seconds late costs 300 K.
    So the model's clock is stretched to meet each measured quench, and the stretch is a residual of its own.
    """
    run, case = experiment.run(coefficients), experiment.case
    wet_k = water.saturation(case.conditions.pressure_kpa).temperature_k + _WET_SUPERHEAT_K
    parts = [[_PEAK_WEIGHT * (run.peak_k - experiment.clad_k.max())]]
    for probe, elevation_m in enumerate(case.elevations_m):
        readings = experiment.probe == probe
        time_s, clad_k = experiment.time_s[readings], experiment.clad_k[readings]
        dry = int(np.cumprod(clad_k > wet_k).sum())  # readings before the first wet one
        model_s = time_s[:dry]
        # Above the heated length, water falls from the top, which the model leaves out.
        if 0 < dry < len(time_s) and elevation_m <= case.bundle.power_shape[-1][0]:
            # The quench is taken to be the steepest fall up to that reading.
            slopes_k_s = np.diff(clad_k[: dry + 1]) / np.diff(time_s[: dry + 1])
            dry = int(np.argmin(slopes_k_s)) + 1
            measured_s = (time_s[dry - 1] + time_s[dry]) / 2
            quench_s = min(run.quench_s[probe], case.duration_s * max(elevation_m / run.front_m[-1], 1.0))
            # The stretch grows from none at time 0 to the whole ratio at the quench.
            model_s = time_s[:dry] * (quench_s / measured_s) ** ((time_s[:dry] / measured_s) ** 2)
            parts.append(
                [_QUENCH_WEIGHT_K * np.log((quench_s + _QUENCH_OFFSET_S) / (measured_s + _QUENCH_OFFSET_S))]
            )
        parts.append(np.interp(model_s, run.time_s, run.dry_k[:, probe]) - clad_k[:dry])
    return np.concatenate(parts)


def tune(experiments: Sequence[Experiment]) -> Coefficients:
    """Least squares on the log of each coefficient, with a weak pull towards the first guess."""

    def coefficients(logs: Array) -> Coefficients:
        scaled = zip(FIRST_GUESS, np.exp(logs), strict=True)
        return Coefficients(**{name: guess * factor for (name, guess), factor in scaled})

    def residuals_k(logs: Array) -> Array:
        trial = coefficients(logs)
        return np.concatenate([*(_residuals_k(one, trial) for one in experiments), _GUESS_WEIGHT_K * logs])

    widest = np.log(_WIDEST_FACTOR)
    fit = least_squares(residuals_k, np.zeros(len(widest)), bounds=(-widest, widest), ftol=1e-3, max_nfev=30)
    return coefficients(fit.x)
