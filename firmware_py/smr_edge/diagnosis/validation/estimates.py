"""Channels estimated from related ones: the check for disagreement, and the virtual values."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.formulas import Filters, Formulas, per_variable

DISAGREE_S = 10.0  # how long a disagreement must last, and how long agreement takes to undo it


class Estimates(Stateful):
    """A sensor is outvoted only by estimates that agree with each other."""

    _filters: Annotated[Filters, Saved("filters")]
    _against_s: Annotated[Floats, Saved("against_s")]
    virtual: Annotated[Floats, Saved("virtual")]
    disagrees: Annotated[Flags, Saved("disagrees")]

    def __init__(self, channels: Sequence[str], config: DiagnosisConfig, batch: tuple[int, ...]) -> None:
        sensors = {name: sensor for name, sensor in config.sensors.items() if sensor.estimates}
        expressions = {
            f"sensors.{name}.estimates.{index}": text
            for name, sensor in sensors.items()
            for index, text in enumerate(sensor.estimates)
        }
        conditions = {f"sensors.{name}.when": sensor.when for name, sensor in sensors.items()}
        self._formulas = Formulas(expressions | conditions, channels, config)
        self._filters = Filters(self._formulas, batch)
        counts = np.array([len(sensor.estimates) for sensor in sensors.values()], np.intp)
        self._starts, self._total = np.cumsum(counts) - counts, len(expressions)
        self._rows = np.array([channels.index(name) for name in sensors], np.intp)
        for place, uses, row in zip(
            expressions, self._formulas.uses, self._rows.repeat(counts), strict=False
        ):
            if uses[row]:
                raise InputError(
                    f"diagnosis, {place}: an estimate may not use the channel that it stands in for"
                )
        self._tolerance = per_variable([sensor.tolerance or np.inf for sensor in sensors.values()], batch)
        self._against_s = np.zeros((len(sensors), *batch))
        self.virtual = np.full((len(channels), *batch), np.nan)
        self.disagrees = np.zeros(self.virtual.shape, bool)

    def update(self, elapsed_s: float, values: Floats) -> None:
        """`values` holds NaN wherever another check has failed."""
        if not self._total:
            return
        trusted = np.where(self.disagrees, np.nan, values)
        with np.errstate(all="ignore"):
            outputs = self._formulas.evaluate(trusted, self._filters.after(elapsed_s))
            estimates, holds = outputs[: self._total], abs(outputs[self._total :]) > 0
            estimates[np.isinf(estimates)] = np.nan
            lowest, highest = (pick.reduceat(estimates, self._starts) for pick in (np.fmin, np.fmax))
            middle = np.where(holds & (highest - lowest < self._tolerance), (lowest + highest) / 2, np.nan)
            distance = abs(values[self._rows] - middle) / self._tolerance
        self.virtual[self._rows] = middle
        if not (distance > 1).any() and not self._against_s.any():
            return
        failed = self.disagrees[self._rows]
        voters = np.add.reduceat(np.isfinite(estimates), self._starts, dtype=np.intp)
        against = (
            (distance > np.where(failed, 0.5, 1.0)) & (voters > 1) & (highest - lowest < self._tolerance / 2)
        )
        # A failed sensor is trusted again when it is seen to agree, not when its estimates go away.
        step_s = np.where(against, 1.0, np.where(failed & ~(distance <= 0.5), 0.0, -1.0))
        self._against_s = np.clip(self._against_s + step_s * min(elapsed_s, DISAGREE_S / 3), 0.0, DISAGREE_S)
        self.disagrees[self._rows] = np.where(failed, self._against_s > 0, self._against_s >= DISAGREE_S)
