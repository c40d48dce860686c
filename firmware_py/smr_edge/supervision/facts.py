"""What the stages found, stated as facts for the consequence table."""

import math
from collections.abc import Iterator, Sequence

from smr_edge.config.checks import Checks
from smr_edge.config.controller import Config
from smr_edge.core.findings import Anomaly, Detection, Fact, Margin, Readings, Recognition
from smr_edge.core.frame import Quality


def in_words(name: str) -> str:
    return name.replace("_", " ")


class FactFinder:
    """States the fixed limits' facts, and those that follow from the stages' results."""

    def __init__(self, config: Config) -> None:
        plant = config.plant
        self._channel_index = plant.channel_index
        self._accidents = frozenset(config.supervision.accidents)
        self._limits = [
            (name, plant.channel_index[limit.channel], limit, Checks(plant, limit.when))
            for name, limit in config.supervision.limits.items()
        ]
        self._fresh = [(name, plant.channel_index[name]) for name in config.guard.fresh]
        self.broken_limits: list[str] = []

    def find(
        self,
        readings: Readings,
        values: Sequence[float],
        trusted: Sequence[float],
        recognition: Recognition | None,
        detection: Detection,
        margins: Sequence[Margin],
    ) -> list[Fact]:
        """`values` are the readings as a list, and `trusted` those that may satisfy the guard."""
        facts = self._limit_facts(values)
        for name, index in self._fresh:
            if math.isnan(trusted[index]):
                # One dead instrument among working ones is no evidence that anything is wrong with the plant.
                only_one = int((readings.quality != Quality.GOOD).sum()) == 1
                facts.append(Fact("stale_input", name, f"{name} has no good reading", doubted=only_one))
        if recognition and recognition.unknown:
            facts.append(Fact("unknown_condition", "plant", "the plant looks like no known condition"))
        elif recognition and recognition.condition in self._accidents:
            message = f"the classifier recognised {in_words(recognition.condition)}"
            facts.append(Fact("accident", recognition.condition, message, recognition.rests_on))
        for anomaly in detection.anomalies:
            facts.append(self._anomaly_fact(anomaly, readings))
        for residual in detection.residuals:
            if residual.outside:
                message = f"the model {residual.name} never saw this operating point, and judges nothing here"
                facts.append(Fact("model_outside", residual.name, message))
        facts += _margin_facts(margins)
        return facts

    def _anomaly_fact(self, anomaly: Anomaly, readings: Readings) -> Fact:
        check = f"the {in_words(anomaly.source)} check"
        if anomaly.blame == "process":
            message = f"{check} blames the process; it reads {', '.join(anomaly.channels)}"
            return Fact(
                "anomaly",
                anomaly.source,
                message,
                anomaly.suspects,
                anomaly.score,
                not anomaly.process_possible,
            )
        sensor = anomaly.channels[0]
        is_virtual = readings.quality[self._channel_index[sensor]] == Quality.VIRTUAL
        stand_in = "a virtual value stands in" if is_virtual else "nothing can stand in for it"
        message = f"{check} blames the sensor {sensor}, which is set aside; {stand_in}"
        return Fact("sensor_anomaly", anomaly.source, message, (sensor,), anomaly.score)

    def _limit_facts(self, values: Sequence[float]) -> list[Fact]:
        facts = []
        for name, index, limit, applies in self._limits:
            value = values[index]
            was_broken = name in self.broken_limits
            if was_broken:
                # Losing a reading is no evidence that the channel came back, or that the limit has lapsed.
                broken = not limit.min + limit.deadband <= value <= limit.max - limit.deadband
            else:
                broken = value < limit.min or value > limit.max
            if broken and not (applies.refuted(values) if was_broken else applies.unmet(values)):
                message = limit.message or f"{limit.channel} went to {value:.4g}, and should be {limit}"
                facts.append(Fact(limit.kind, name, message, (limit.channel,)))
        if facts or self.broken_limits:
            self.broken_limits = [fact.subject for fact in facts]
        return facts


def _margin_facts(margins: Sequence[Margin]) -> Iterator[Fact]:
    for margin in margins:
        if margin.status == "exceeded":
            limit = f"{margin.limit:.4g} {margin.unit}".strip()
            message = (
                f"the bound on {in_words(margin.name)} went to {margin.bound:.4g}, past its limit of {limit}"
            )
            yield Fact("margin_exceeded", margin.name, message)
        elif margin.status == "unknown":
            yield Fact("margin_unknown", margin.name, f"{in_words(margin.name)} is unknown: {margin.note}")
