"""Symptoms: configured conditions on channels and set points, each reported as a fact while it holds."""

from collections.abc import Sequence
from itertools import compress
from typing import Annotated

import numpy as np

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.core.findings import Fact, Readings
from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.core.timer import PeriodTimer
from smr_edge.formulas import Filters, Formulas, per_variable

_LONGEST_STEP_PERIODS = 1.5  # a longer gap between samples does not show that a condition held throughout


class Symptoms(Stateful):
    """Evaluates each symptom's condition, and times how long it has held.

    With `runs`, `advance` takes arrays of shape (variables, runs) and watches the runs side by side.
    """

    _timer: Annotated[PeriodTimer, Saved("timer")]
    _filters: Annotated[Filters, Saved("filters")]
    _lasted_s: Annotated[Floats, Saved("lasted_s")]
    _unknown: Annotated[Flags, Saved("unknown")]

    def __init__(
        self, plant: PlantConfig, config: DiagnosisConfig, period_s: float, runs: int | None = None
    ) -> None:
        batch = () if runs is None else (runs,)
        symptoms = config.symptoms
        patterns = {f"symptoms.{name}.when": symptom.when for name, symptom in symptoms.items()}
        self._formulas = Formulas(patterns, [*plant.channel_index, *plant.setpoint_index], config)
        self._filters = Filters(self._formulas, batch)
        self._timer = PeriodTimer(config.period_s, period_s)
        self._period_s = max(config.period_s, period_s)
        # Half a period less than `for_s` is enough, so that jitter does not delay a symptom by a whole one.
        needed_s = [max(symptom.for_s - self._period_s / 2, 0.0) for symptom in symptoms.values()]
        self._needed_s = per_variable(needed_s, batch)
        self._lasted_s = np.zeros((len(symptoms), *batch))
        self._unknown = np.zeros((len(symptoms), *batch), bool)
        self.after_restore()
        self._facts, self._unknown_facts = [], []
        for (name, symptom), uses in zip(symptoms.items(), self._formulas.uses, strict=True):
            read = tuple(channel for channel, used in zip(plant.channel_index, uses, strict=False) if used)
            rests_on = symptom.rests_on or (read if len(read) == 1 else ())
            self._facts.append(Fact(symptom.kind, name, symptom.message or symptom.when, rests_on))
            message = f"the symptom {name} could be present, but a reading that would tell is missing"
            self._unknown_facts.append(Fact("symptom_unknown", name, message))

    @property
    def present(self) -> Flags:
        return self._lasted_s > self._needed_s

    def step(self, readings: Readings, setpoints: Sequence[float]) -> list[Fact]:
        """A fact for each symptom that is present, and for each that a missing reading leaves unknown."""
        if elapsed_s := self._timer.elapsed_s(readings.time_s):
            values = np.concatenate([readings.values, setpoints])
            if np.count_nonzero(readings.quality):
                # A virtual value comes from other channels, which would then count as evidence twice.
                values[readings.quality.nonzero()] = np.nan
            self.advance(elapsed_s, values)
        if self._all_absent:
            return []
        return [*compress(self._facts, self.present), *compress(self._unknown_facts, self._unknown)]

    def after_restore(self) -> None:
        self._all_absent = not (np.count_nonzero(self._lasted_s) or np.count_nonzero(self._unknown))

    def advance(self, elapsed_s: float, values: Floats) -> None:
        """Evaluate the conditions once, and update how long each has held.

        `values` holds the channels, then the set points, with NaN for whatever is not good.
        """
        truths = self._filters.evaluate(elapsed_s, values)
        if self._all_absent and not np.count_nonzero(truths):
            return
        holds, self._unknown = abs(truths) > 0, np.isnan(truths)
        counted_s = min(elapsed_s, _LONGEST_STEP_PERIODS * self._period_s)
        self._lasted_s = (self._lasted_s + counted_s) * holds  # back to zero where it does not hold
        self.after_restore()
