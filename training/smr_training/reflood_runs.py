"""Training rows for the reflood surrogates: physics runs spread over ranges of conditions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.stats import qmc

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_sim.reflood.accuracy import RBHT_8009_ELEVATION_M
from smr_sim.reflood.case import load_case
from smr_training.surrogate.samples import SurrogateSamples
from smr_training.uq.models import Physics

_INITIAL = "initial_clad_temperature_k"
_EARLY_S = 20.0
_FLOWS = ("flooding_rate_m_s", "mass_flow_kg_s")
_UNITS = {
    "prior_power_percent": "%",
    "average_power_kw_m": "kW/m",
    "pressure_kpa": "kPa",
    "flooding_rate_m_s": "m/s",
    "mass_flow_kg_s": "kg/s",
    "inlet_subcooling_k": "K",
    "inlet_enthalpy_kj_kg": "kJ/kg",
    "time_s": "s",
    _INITIAL: "K",
    "clad_temperature_k": "K",
    "peak_clad_temperature_k": "K",
}


@dataclass(frozen=True)
class ConditionRanges:
    """A reflood case, with a range for each condition that varies. All are known before flooding begins."""

    case: str
    elevation_m: float | None
    ranges: Mapping[str, tuple[float, float]]

    def physics(self) -> Physics:
        return Physics(load_case(self.case), self.elevation_m, self.case)

    def spread(self, count: int, seed: int) -> Floats:
        """Rows of conditions that fill the ranges evenly.

        A flow is spread evenly in its inverse, because the peak changes fastest at slow flooding.
        """
        shares = qmc.Halton(len(self.ranges), rng=seed).random(count)
        return np.column_stack(
            [
                1 / (1 / low + share * (1 / high - 1 / low)) if name in _FLOWS else low + share * (high - low)
                for (name, (low, high)), share in zip(self.ranges.items(), shares.T, strict=True)
            ]
        )


PLANT = ConditionRanges(
    "reference-plant",
    None,
    {
        "prior_power_percent": (0, 130),
        _INITIAL: (450, 1300),
        "pressure_kpa": (150, 650),
        "flooding_rate_m_s": (0.015, 0.1),
        "inlet_subcooling_k": (5, 100),
    },
)
RBHT = ConditionRanges(
    "rbht-8009",
    RBHT_8009_ELEVATION_M,
    {
        "pressure_kpa": (220, 420),
        "average_power_kw_m": (0.7, 1.0),
        "inlet_enthalpy_kj_kg": (330, 515),
        "mass_flow_kg_s": (0.1, 0.5),
        _INITIAL: (950, 1200),
    },
)


@dataclass(frozen=True)
class Runs:
    """The inputs of physics runs, with each run's peak and history of the clad temperature."""

    names: list[str]
    inputs: Floats
    peak_k: Floats
    time_s: Floats
    history_k: Floats  # a row for each run

    def peaks(self) -> SurrogateSamples:
        """Samples of the peak. The initial temperature is the baseline, so a surrogate learns the rise."""
        return SurrogateSamples(
            self.names, self.inputs, self.peak_k, "peak_clad_temperature_k", None, _INITIAL, _UNITS
        )

    def histories(self, rows_per_run: int | None = None) -> SurrogateSamples:
        """Samples of the temperature against time, with each run as a group.

        With `rows_per_run`, times are drawn at random, and more often early, while the clad is dry.
        """
        moments = np.tile(np.arange(len(self.time_s)), (len(self.inputs), 1))
        if rows_per_run is not None:
            # The smallest keys win, so a time's chance falls as its key's scale grows.
            keys = np.random.default_rng(0).exponential(size=moments.shape) * (self.time_s + _EARLY_S)
            moments = keys.argsort(axis=1)[:, :rows_per_run]
        run = np.arange(len(self.inputs)).repeat(moments.shape[1])
        x = np.column_stack([self.inputs[run], self.time_s[moments.ravel()]])
        clad_k = self.history_k[run, moments.ravel()]
        return SurrogateSamples([*self.names, "time_s"], x, clad_k, "clad_temperature_k", run, units=_UNITS)


def run_physics(conditions: ConditionRanges, inputs: Floats, jobs: int | None = None) -> Runs:
    """Run the physics for each row of `inputs`, whose columns are in the order of `conditions.ranges`."""
    physics = conditions.physics()
    outputs = physics.run(dict(zip(conditions.ranges, inputs.T, strict=True)), jobs)
    if outputs.failed.any():
        raise InputError(f"{conditions.case}: a run has no peak: {outputs.causes[outputs.failed.argmax()]}")
    return Runs(list(conditions.ranges), inputs, outputs.value, physics.axis, outputs.curves)
