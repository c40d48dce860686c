"""Runs the balances and the empirical models, latches their alarms, and finds the likely cause of each.

A source is one balance or one model. A place is a source's index, followed by the run's if there are several.
"""

from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, PlainSerializer

from smr_edge.config.diagnosis import DiagnosisConfig
from smr_edge.config.plant import PlantConfig
from smr_edge.core.findings import Anomaly, Detection, Readings, residuals_of
from smr_edge.core.frame import Codes, Flags, Floats, Quality
from smr_edge.core.state import Saved, Stateful
from smr_edge.core.timer import PeriodTimer
from smr_edge.diagnosis.detection.balances import Balances
from smr_edge.diagnosis.detection.blame import Verdict, blame, known_wrong, sensitivities
from smr_edge.diagnosis.detection.empirical_models import EmpiricalModels
from smr_edge.diagnosis.detection.latches import AnomalyLatches
from smr_edge.formulas import in_run

REVIEW_TICKS = 10  # the blame for an active alarm is reconsidered once in this many diagnosis periods
# A sensor that is the best explanation in so many reviews on end is blamed even in an upset.
MOST_WITHHELD_REVIEWS = 30
TOGETHER_S = 60.0  # two alarms that begin within this time may have one cause
_VIRTUAL = int(Quality.VIRTUAL)
# A key in JSON cannot be a tuple, so the verdicts are stored as a list of pairs.
_SAVED_AS_PAIRS = PlainSerializer(lambda verdicts: list(verdicts.items()))
_READ_FROM_PAIRS = BeforeValidator(lambda pairs: {tuple(place): verdict for place, verdict in pairs})


def _in_upset(verdict: Verdict, earlier: Verdict | None) -> Verdict:
    """The verdict that stands during an upset, when setting a sensor aside could hide a real accident.

    A ramp or a noisy sensor can make an upset last for hours, so blame is put off, and not refused.
    """
    if earlier and earlier.sensor:
        return earlier
    if not verdict.sensor:
        return earlier._replace(withheld_reviews=0) if earlier else verdict
    reviews = earlier.withheld_reviews if earlier and earlier.channels[0] == verdict.channels[0] else 0
    if reviews >= MOST_WITHHELD_REVIEWS:
        return verdict
    return verdict._replace(sensor=False, withheld_reviews=reviews + 1)


def _counted(verdict: Verdict, earlier: Verdict | None) -> Verdict:
    """The verdict, with the number of reviews on end in which the same sensor has been blamed."""
    is_same = earlier is not None and earlier.sensor and earlier.channels[0] == verdict.channels[0]
    reviews = earlier.blamed_reviews + 1 if earlier and is_same and verdict.sensor else 0
    return verdict._replace(blamed_reviews=reviews)


class Detector(Stateful):
    """Turns validated readings into anomalies, each blamed on a sensor or on the process.

    With `runs`, `advance` takes arrays of shape (channels, runs) and watches the runs side by side.
    """

    _timer: Annotated[PeriodTimer, Saved("timer")]
    _balances: Annotated[Balances, Saved("balances")]
    _models: Annotated[EmpiricalModels, Saved("models")]
    alarms: Annotated[AnomalyLatches, Saved("latches")]
    scores: Annotated[Floats, Saved("scores")]
    _ticks: Annotated[int, Saved("ticks")]
    _time_s: Annotated[float, Saved("time_s")]
    # By source and run.
    _verdicts: Annotated[dict[tuple[int, ...], Verdict], _SAVED_AS_PAIRS, _READ_FROM_PAIRS, Saved("verdicts")]

    def __init__(
        self, plant: PlantConfig, config: DiagnosisConfig, period_s: float, runs: int | None = None
    ) -> None:
        batch = () if runs is None else (runs,)
        self._channels = list(plant.channel_index)
        self._spans = np.array([channel.high - channel.low for channel in plant.channels])
        self._timer = PeriodTimer(config.period_s, period_s)
        own_period_s = max(config.period_s, period_s)
        self._balances = Balances(self._channels, config, own_period_s, batch)
        self._models = EmpiricalModels(plant, config, own_period_s, batch)
        self.sources = [*config.balances, *config.models]
        self._units = [balance.unit for balance in config.balances.values()]
        self._units += ["" for _ in config.models]
        self.scores = np.zeros((len(self.sources), *batch))
        self.alarms = AnomalyLatches(self.scores.shape)
        self._verdicts = {}
        self._ticks = 0
        self._time_s = np.nan
        self._latest = Detection()
        self._offsets_shown: tuple[Floats | None, dict[str, float]] = None, {}

    def step(self, readings: Readings) -> Detection:
        if self.advance(readings.time_s, readings.values, readings.quality):
            self._latest = self._detection()
        return self._latest

    def advance(self, time_s: float, values: Floats, quality: Codes) -> bool:
        """Take in one cycle, and say whether the detectors ran in it."""
        elapsed_s = self._timer.elapsed_s(time_s)
        if not elapsed_s or not self.sources:
            return False
        completed = None
        if np.count_nonzero(quality):
            is_good, is_virtual = quality == 0, quality == _VIRTUAL
            if np.count_nonzero(is_virtual):
                completed = np.where(is_good | is_virtual, values, np.nan)
            values = np.where(is_good, values, np.nan)
        self.scores = latched = self._balances.step(elapsed_s, values, completed, self._established())
        if self._models.each:
            self._models.step(time_s, values)
            latched = np.concatenate([self.scores, self._models.latched])
            self.scores = np.concatenate([self.scores, self._models.scores])
        self.alarms.update(time_s, latched)
        self._ticks, self._time_s = self._ticks + 1, time_s
        if self._verdicts or np.count_nonzero(self.alarms.active):
            self._review(values if completed is None else completed)
        return True

    def anomalies(self, *run: int) -> tuple[Anomaly, ...]:
        """The events that are going on, in the given run if there are several."""
        return tuple(
            Anomaly(
                self.sources[place[0]],
                tuple(self._channels[row] for row in verdict.channels),
                float(self.alarms.since_s[place]),
                "sensor" if verdict.sensor else "process",
                float(self.scores[place]),
                tuple(self._channels[row] for row in verdict.suspects),
                verdict.process_possible and not verdict.withheld_reviews,
            )
            for place, verdict in self._verdicts.items()
            if place[1:] == run
        )

    @property
    def own_offsets(self) -> dict[str, float]:
        """The offset that each balance has taken as this plant's own, if any."""
        values = self._balances.offsets.values
        if values is not self._offsets_shown[0]:
            pairs = zip(self._balances.names, values.tolist(), strict=True)
            self._offsets_shown = values, {name: offset for name, offset in pairs if offset}
        return self._offsets_shown[1]

    def after_restore(self) -> None:
        self._latest = self._detection() if self._ticks else Detection()

    def inherit(self, predecessor: "Detector", new_model: str) -> None:
        """Take over the state of a detector that differs in one model. That model keeps its own state."""
        index = self.sources.index(new_model) - len(self._balances.names)
        snapshot = predecessor.snapshot()
        snapshot["models"]["each"][index] = self._models.each[index].snapshot()
        self.restore(snapshot)

    def _established(self) -> Flags | None:
        """The balances that have long blamed a sensor. Their alarms stand until they are judged again.

        A sensor is not mended by the plant going where no balance can check it.
        """
        places = [place for place, verdict in self._verdicts.items() if verdict.is_established]
        if not places:
            return None
        flags = np.zeros(self.scores.shape, bool)
        flags[tuple(zip(*places, strict=True))] = True
        return flags[: len(self._balances.names)]

    def _is_remembered(self, place: tuple[int, ...]) -> bool:
        """Whether this is a balance with an established verdict and no new evidence."""
        is_balance = place[0] < len(self._balances.names)
        return (
            is_balance and self._verdicts[place].is_established and np.isnan(self._balances.residuals[place])
        )

    def _review(self, values: Floats) -> None:
        """Give each new alarm a verdict, renew those that are due, and drop those of cleared alarms."""
        earlier = self._verdicts
        places = [tuple(place) for place in np.argwhere(self.alarms.active).tolist()]
        self._verdicts = {place: earlier[place] for place in places if place in earlier}
        # An alarm whose score has fallen below 1 keeps its verdict: so small a residual is no evidence.
        is_review_time = self._ticks % REVIEW_TICKS == 0
        due = [
            place
            for place in places
            if place not in earlier
            or (is_review_time and self.scores[place] > 1 and not self._is_remembered(place))
        ]
        balances = len(self._balances.names)
        for run in sorted({place[1:] for place in due}):
            slopes = sensitivities(self._balances, in_run(values, run), self._spans)
            sources = [place[0] for place in due if place[1:] == run]
            standing = [verdict for place, verdict in self._verdicts.items() if place[1:] == run]
            for source in sources:
                self._verdicts[source, *run] = (
                    blame(self._balances, source, run, slopes, standing)
                    if source < balances
                    else self._model_verdict(source - balances, run)
                )
            for source in [source for source in sources if source < balances]:
                self._share_blame(source, run, slopes[source])
            is_upset = abs(in_run(self._balances.upset, run)[0]) > 0
            for place in [(source, *run) for source in sources]:
                verdict, before = self._verdicts[place], earlier.get(place)
                if is_upset and not (verdict.sensor and verdict.channels[0] in known_wrong(standing)):
                    verdict = _in_upset(verdict, before)
                self._verdicts[place] = _counted(verdict, before)
        self._verdicts = dict(sorted(self._verdicts.items()))

    def _model_verdict(self, index: int, run: tuple[int, ...]) -> Verdict:
        """A model's verdict, with the channel that it names first as the one suspect."""
        verdict = self._models.verdict(index, run)
        return verdict._replace(suspects=verdict.channels[:1])

    def _share_blame(self, source: int, run: tuple[int, ...], slopes: Floats) -> None:
        """Blame this balance's alarm on a sensor that another blames, if this one reads only its rate.

        A sensor that jumps disturbs such a balance too, although its steady error does not move it.
        """
        for (other, *its_run), verdict in self._verdicts.items():
            if other == source or tuple(its_run) != run or not verdict.sensor:
                continue
            channel = verdict.channels[0]
            apart_s = abs(self.alarms.since_s[source, *run] - self.alarms.since_s[other, *run])
            together = apart_s < TOGETHER_S or self._verdicts[source, *run].sensor
            if self._balances.formulas.uses[source, channel] and not slopes[channel] and together:
                self._verdicts[source, *run] = Verdict((channel,), True, (channel,))
                return

    def _detection(self) -> Detection:
        values = self._balances.residuals.tolist() + self._models.values()
        outside = [False] * len(self._balances.names) + self._models.outside.tolist()
        scores, times_s = self.scores.tolist(), [self._time_s] * len(values)
        rows = zip(self.sources, self._units, values, scores, times_s, outside, strict=True)
        return Detection(residuals_of(rows), self.anomalies() if self._verdicts else ())
