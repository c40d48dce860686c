"""Channels estimated from related ones: the check for disagreement, and the virtual values."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.core.errors import InputError
from smr_edge.core.frame import NAN, ZERO, Flags, Floats, constant
from smr_edge.core.state import Saved, Stateful
from smr_edge.formulas import Filters, Formulas, per_variable

DISAGREE_S = 10.0  # how long a disagreement must last, and how long agreement takes to undo it
_LONGEST_STEP_S = DISAGREE_S / 3  # so that a verdict takes three samples, however far apart they are
_AGREES_AGAIN = 0.5  # in tolerances: how close a failed sensor must come to its estimates to recover
_HALF = constant(0.5)


class Estimates(Stateful):
    """Evaluates each sensor's configured estimates, and compares the sensor with them.

    `virtual` holds each channel's estimated value, or NaN. `disagrees` marks the sensors that have failed:
    those that differed by more than their tolerance, for `DISAGREE_S`, from two or more estimates that agree
    with each other.
    """

    _filters: Annotated[Filters, Saved("filters")]
    _disagreed_s: Annotated[Floats, Saved("against_s")]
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
        self._first_estimates = np.cumsum(counts) - counts  # where each sensor's estimates begin
        self._estimate_count = len(expressions)
        self._rows = np.array([channels.index(name) for name in sensors], np.intp)
        for place, uses, row in zip(
            expressions, self._formulas.uses, self._rows.repeat(counts), strict=False
        ):
            if uses[row]:
                raise InputError(
                    f"diagnosis, {place}: an estimate may not use the channel that it stands in for"
                )
        self._tolerance = per_variable([sensor.tolerance or np.inf for sensor in sensors.values()], batch)
        self._disagreed_s = np.zeros((len(sensors), *batch))
        self.virtual = np.full((len(channels), *batch), np.nan)
        self.disagrees = np.zeros(self.virtual.shape, bool)

    @np.errstate(all="ignore")
    def update(self, elapsed_s: float, values: Floats) -> None:
        """Renew `virtual` and `disagrees`. `values` holds NaN wherever another check has failed."""
        if not self._estimate_count:
            return
        any_in_doubt = np.count_nonzero(self._disagreed_s)
        trusted = np.where(self.disagrees, np.nan, values) if any_in_doubt else values
        outputs = self._filters.evaluate(elapsed_s, trusted)
        estimates, conditions = outputs[: self._estimate_count], outputs[self._estimate_count :]
        estimates[np.isinf(estimates)] = NAN
        lowest = np.fmin.reduceat(estimates, self._first_estimates)
        spread = np.fmax.reduceat(estimates, self._first_estimates) - lowest
        middle = lowest + spread * _HALF
        middle[~((abs(conditions) > ZERO) & (spread < self._tolerance))] = NAN
        self.virtual[self._rows] = middle
        difference = abs(values[self._rows] - middle)
        if not (any_in_doubt or np.count_nonzero(difference > self._tolerance)):
            return
        distance = difference / self._tolerance
        failed = self.disagrees[self._rows]
        known_estimates = np.add.reduceat(np.isfinite(estimates), self._first_estimates, dtype=np.intp)
        estimates_agree = (known_estimates > 1) & (spread < self._tolerance / 2)
        outvoted = estimates_agree & (distance > np.where(failed, _AGREES_AGAIN, 1.0))
        # A failed sensor is trusted again when it is seen to agree, not when its estimates become unknown.
        not_yet_cleared = failed & ~(distance <= _AGREES_AGAIN)
        direction = np.where(outvoted, 1.0, np.where(not_yet_cleared, 0.0, -1.0))
        change_s = direction * min(elapsed_s, _LONGEST_STEP_S)
        self._disagreed_s = np.clip(self._disagreed_s + change_s, 0.0, DISAGREE_S)
        self.disagrees[self._rows] = np.where(failed, self._disagreed_s > 0, self._disagreed_s >= DISAGREE_S)
