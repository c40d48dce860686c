"""What the stages found, stated as facts for the consequence table."""

from collections.abc import Sequence

from smr_edge.config.checks import Checks
from smr_edge.config.controller import Config
from smr_edge.core.findings import Detection, Fact, Margin, Recognition


class FactFinder:
    def __init__(self, config: Config) -> None:
        plant = config.plant
        self._accidents = frozenset(config.supervision.accidents)
        self._limits = [
            (name, plant.channel_index[limit.channel], limit, Checks(plant, limit.when))
            for name, limit in config.supervision.limits.items()
        ]
        self._fresh = [(name, plant.channel_index[name]) for name in config.guard.fresh]
        self.broken_limits: list[str] = []

    def find(
        self,
        values: Sequence[float],
        trusted: Sequence[float],
        recognition: Recognition | None,
        detection: Detection,
        margins: Sequence[Margin],
    ) -> list[Fact]:
        facts = self._limit_facts(values)
        for name, index in self._fresh:
            if trusted[index] != trusted[index]:
                facts.append(Fact("stale_input", name, f"{name} has no good reading"))
        if recognition and recognition.unknown:
            facts.append(Fact("unknown_condition", "plant", "the plant looks like no known condition"))
        elif recognition and recognition.condition in self._accidents:
            facts.append(Fact("accident", recognition.condition, f"recognised {recognition.condition}"))
        for anomaly in detection.anomalies:
            kind = "anomaly" if anomaly.blame == "process" else "sensor_anomaly"
            message = f"{anomaly.source} blames the {anomaly.blame}: {', '.join(anomaly.channels)}"
            facts.append(Fact(kind, anomaly.source, message))
        for margin in margins:
            if margin.status == "exceeded":
                message = f"the bound is {margin.bound:.4g}, the limit {margin.limit:.4g} {margin.unit}"
                facts.append(Fact("margin_exceeded", margin.name, message.strip()))
            elif margin.status == "unknown":
                facts.append(Fact("margin_unknown", margin.name, margin.note))
        return facts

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
                message = limit.message or f"{limit.channel} is {value:.4g}, and should be {limit}"
                facts.append(Fact(limit.kind, name, message))
        if facts or self.broken_limits:
            self.broken_limits = [fact.subject for fact in facts]
        return facts
