"""The configured empirical models, each run at the period that it was trained at."""

import math
from typing import Annotated

import numpy as np

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.core.frame import Flags, Floats
from smr_edge.core.state import Saved, Stateful
from smr_edge.core.timer import PeriodTimer
from smr_edge.diagnosis.detection.blame import Verdict
from smr_edge.diagnosis.detection.empirical import EmpiricalModel
from smr_edge.diagnosis.detection.latches import CLEAR, Settling
from smr_edge.formulas import Filters, Formulas, per_variable


class EmpiricalModels(Stateful):
    """Runs each model while its `when` condition holds, and keeps the latest scores."""

    each: Annotated[list[EmpiricalModel], Saved("each")]
    _timers: Annotated[list[PeriodTimer], Saved("timers")]
    _filters: Annotated[Filters, Saved("filters")]
    _settling: Annotated[Settling, Saved("settling")]
    _timer: Annotated[PeriodTimer, Saved("timer")]
    _judged: Annotated[Flags, Saved("judged")]
    scores: Annotated[Floats, Saved("scores")]
    latched: Annotated[Floats, Saved("latched")]

    def __init__(
        self, plant: PlantConfig, config: DiagnosisConfig, period_s: float, batch: tuple[int, ...]
    ) -> None:
        bundles = [load_bundle(model.bundle, "anomaly") for model in config.models.values()]
        self._rows = [bundle.columns_in(plant) for bundle in bundles]
        self._periods_s = [bundle.manifest.sample_period_s or period_s for bundle in bundles]
        self.each = [EmpiricalModel(bundle, batch) for bundle in bundles]
        # Conditions are looked at as often as the fastest model runs.
        fastest_s = max(period_s, min(self._periods_s, default=period_s))
        self._timer = PeriodTimer(fastest_s, period_s)
        self._timers = [PeriodTimer(each_s, fastest_s) for each_s in self._periods_s]
        conditions = {f"models.{name}.when": model.when for name, model in config.models.items()}
        self._conditions = Formulas(conditions, list(plant.channel_index), config)
        self._filters = Filters(self._conditions, batch)
        self.scores = np.zeros((len(bundles), *batch))
        # Scores for `AnomalyLatches` that make it follow each model's own latch.
        self.latched = np.zeros_like(self.scores)
        self._judged = np.zeros(self.scores.shape, bool)
        self._regional = any(bundle.manifest.settings.get("operating_point") for bundle in bundles)
        self._never_outside = np.zeros(self.scores.shape, bool)
        settle_s = per_variable([model.settle_s for model in config.models.values()], batch)
        self._settling = Settling(settle_s, self.scores.shape, fastest_s)

    def step(self, time_s: float, values: Floats) -> None:
        """Give one scan's values to each model that is due, and update `scores` and `latched`."""
        if not (elapsed_s := self._timer.elapsed_s(time_s)):
            return
        holds = abs(self._filters.evaluate(elapsed_s, values)) > 0
        known = self._conditions.uses @ np.isnan(values) == 0  # no channel of the condition is missing
        self._judged = self._settling.ready(elapsed_s, holds, known)
        for index, model in enumerate(self.each):
            if waited_s := self._timers[index].elapsed_s(time_s):
                periods = waited_s / self._periods_s[index]
                score = model.step(values[self._rows[index]], periods, self._judged[index])
                self.scores[index] = score
                self.latched[index] = np.where(model.alarm, np.inf, np.minimum(score, CLEAR))

    @property
    def outside(self) -> Flags:
        """Which models apply by their `when`, but are at an operating point that they never saw."""
        if not self._regional:
            return self._never_outside  # this is asked in every cycle
        outside = np.array([model.outside for model in self.each])
        return self._judged & outside

    def verdict(self, index: int, run: tuple[int, ...]) -> Verdict:
        """The verdict of one model, with its inputs numbered as the plant's channels."""
        verdict = self.each[index].verdict(run)
        return verdict._replace(channels=tuple(self._rows[index][list(verdict.channels)].tolist()))

    def values(self) -> list[float]:
        """The value to show for each model: its score, or NaN if it does not apply or is outside."""
        rows = zip(self.scores.tolist(), self._judged.tolist(), self.outside.tolist(), strict=True)
        return [score if judged and not outside else math.nan for score, judged, outside in rows]
