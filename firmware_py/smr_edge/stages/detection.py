"""The stage that watches balances and empirical models, and sets aside the sensors that they blame."""

import math
from pathlib import Path
from typing import Annotated, Self

from smr_edge.config.controller import Config
from smr_edge.core.findings import Anomaly, Detection, Fact, Findings
from smr_edge.core.frame import Quality
from smr_edge.core.state import Saved
from smr_edge.core.text import in_words
from smr_edge.diagnosis.detection.detector import Detector
from smr_edge.stages.stage import Stage, bundles_in


def _model_in(slot: str) -> str:
    """The NAME in the slot `diagnosis.models.NAME.bundle`."""
    return slot.split(".")[2]


class DetectionStage(Stage):
    """Runs the balances and the anomaly models, and sets aside the sensors that they blame."""

    name = "detection"
    model_kind = "anomaly"

    detector: Annotated[Detector, Saved("detector")]

    def __init__(self, config: Config) -> None:
        self.detector = Detector(config.plant, config.diagnosis, config.period_s)
        self._channel_index = config.plant.channel_index
        self._first_model = len(
            config.diagnosis.balances
        )  # the models follow the balances among the residuals
        self._has_offsets = any(balance.own_offset for balance in config.diagnosis.balances.values())

    @classmethod
    def section(cls) -> str:
        return "diagnosis"

    @classmethod
    def is_configured(cls, config: Config) -> bool:
        return True

    def step(self, findings: Findings) -> None:
        """Report each anomaly, and each model that is outside the operating points that it knows."""
        findings.detection = detection = self.detector.step(findings.validated)
        if self._has_offsets:
            findings.reports[self.name] = {"own_offsets": self.detector.own_offsets}
        if detection.anomalies:
            self._set_aside_blamed_sensors(findings)
            findings.facts += [self._fact_of(anomaly, findings) for anomaly in detection.anomalies]
        for residual in detection.residuals[self._first_model :]:
            if residual.outside:
                message = f"the model {residual.name} never saw this operating point, and judges nothing here"
                findings.facts.append(Fact("model_outside", residual.name, message))

    def recover(self, findings: Findings) -> None:
        findings.detection, findings.set_aside = Detection(), ()
        findings.readings = findings.unblamed = findings.validated

    def _set_aside_blamed_sensors(self, findings: Findings) -> None:
        """Replace each blamed sensor by its virtual value.

        One that has none is hidden from the classifier only. Limits and margins go on reading it, because
        blame is a judgement, and must not hide a real excursion.
        """
        blamed = [each.channels[0] for each in findings.detection.anomalies if each.blame == "sensor"]
        findings.set_aside = tuple(dict.fromkeys(blamed))
        if not blamed:
            return
        findings.readings, findings.unblamed = findings.validated.copy(), findings.validated.copy()
        for row in map(self._channel_index.__getitem__, findings.set_aside):
            if findings.validated.quality.item(row) != Quality.GOOD:
                continue
            estimate = math.nan if findings.estimates is None else findings.estimates[row]
            if math.isnan(estimate):
                findings.unblamed.put(row, math.nan, Quality.DISAGREES)
            else:
                findings.unblamed.put(row, estimate, Quality.VIRTUAL)
                findings.readings.put(row, estimate, Quality.VIRTUAL)

    def _fact_of(self, anomaly: Anomaly, findings: Findings) -> Fact:
        check = f"the {in_words(anomaly.source)} check"
        if anomaly.blame == "process":
            message = f"{check} blames the process; it reads {', '.join(anomaly.channels)}"
            doubted = not anomaly.process_possible
            return Fact("anomaly", anomaly.source, message, anomaly.suspects, anomaly.score, doubted)
        sensor = anomaly.channels[0]
        is_virtual = findings.readings.quality.item(self._channel_index[sensor]) == Quality.VIRTUAL
        stand_in = "a virtual value stands in" if is_virtual else "nothing can stand in for it"
        message = f"{check} blames the sensor {sensor}, which is set aside; {stand_in}"
        return Fact("sensor_anomaly", anomaly.source, message, (sensor,), anomaly.score)

    @classmethod
    def model_slots(cls, config: Config) -> dict[str, Path | None]:
        return dict(bundles_in(config.diagnosis, "diagnosis"))

    def verdict(self, findings: Findings, slot: str) -> str:
        in_alarm = any(anomaly.source == _model_in(slot) for anomaly in findings.detection.anomalies)
        return "alarm" if in_alarm else "quiet"

    def inherit(self, predecessor: Self, slot: str) -> None:
        """A slow leak that the other detectors are following must not be forgotten."""
        self.detector.inherit(predecessor.detector, _model_in(slot))
