"""The stages that interpret a frame. An exception in one is a fact, and never stops the scan."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.controller import Config
from smr_edge.config.graph import Node
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Detection, Fact, Margin, Readings, Recognition, State
from smr_edge.core.frame import Frame
from smr_edge.diagnosis.detection import Detector
from smr_edge.diagnosis.recognition import Recogniser
from smr_edge.diagnosis.symptoms import Symptoms
from smr_edge.diagnosis.validation import Validator
from smr_edge.margins.monitor import MarginMonitor


class _Stage(Protocol):
    def snapshot(self) -> State: ...
    def restore(self, state: State) -> None: ...


class Stages:
    def __init__(self, config: Config) -> None:
        self.validator = Validator(config.plant, config.diagnosis, config.period_s)
        self.recogniser = _recogniser(config)
        self.detector = Detector(config.plant, config.diagnosis, config.period_s)
        self._symptoms = (
            Symptoms(config.plant, config.diagnosis, config.period_s) if config.diagnosis.symptoms else None
        )
        self.monitor = MarginMonitor(config.plant, config.margins)
        self.blamed: tuple[str, ...] = ()  # in this cycle
        self._margins: tuple[Margin, ...] = ()
        self.failures: list[Fact] = []

    def _failed(self, stage: str, error: Exception) -> None:
        self.failures.append(Fact("stage_failed", stage, f"{type(error).__name__}: {error}"))

    def validate(self, frame: Frame) -> Readings:
        try:
            return self.validator.step(frame)
        except Exception as error:
            self._failed("validation", error)
            return Readings(frame.time_s, frame.values, frame.quality)

    def recognise(self, readings: Readings) -> Recognition | None:
        try:
            if self.blamed:
                readings = self.validator.set_aside(readings, self.blamed)
            return self.recogniser.step(readings) if self.recogniser else None
        except Exception as error:
            self._failed("recognition", error)
            return Recognition("unknown", 0.0, True)

    def detect(self, readings: Readings) -> tuple[Detection, Readings]:
        """A blamed sensor gives way to its virtual value. One that has none stays in use for limits and
        margins, since blame is a guess and must not hide a real excursion."""
        try:
            detection = self.detector.step(readings)
            blamed = [found.channels[0] for found in detection.anomalies if found.blame == "sensor"]
            self.blamed = tuple(dict.fromkeys(blamed))
            if self.blamed:
                aside = self.validator.set_aside(readings, self.blamed)
                lost = np.isnan(aside.values)
                aside.values[lost], aside.quality[lost] = readings.values[lost], readings.quality[lost]
                readings = aside
        except Exception as error:
            self._failed("detection", error)
            detection, self.blamed = Detection(), ()
        return detection, readings

    def match(self, readings: Readings, setpoints: Sequence[float]) -> list[Fact]:
        try:
            return self._symptoms.step(readings, setpoints) if self._symptoms else []
        except Exception as error:
            self._failed("symptoms", error)
            return []

    def bound(self, readings: Readings) -> tuple[Margin, ...]:
        try:
            self._margins = self.monitor.step(readings)
        except Exception as error:
            self._failed("margins", error)
            self._margins = tuple(
                margin._replace(status="unknown", estimate=math.nan, bound=math.nan, note="its model failed")
                for margin in self._margins
            )
        return self._margins

    def forbids(self, node: Node) -> str | None:
        try:
            return self.monitor.forbids(node)
        except Exception as error:
            self._failed("margins", error)
            return "the margins cannot be predicted"

    def _named(self) -> dict[str, _Stage]:
        stages: dict[str, _Stage | None] = {
            "validation": self.validator,
            "detection": self.detector,
            "margins": self.monitor,
            "recognition": self.recogniser,
            "symptoms": self._symptoms,
        }
        return {name: stage for name, stage in stages.items() if stage}

    def snapshot(self) -> State:
        return {name: stage.snapshot() for name, stage in self._named().items()}

    def restore(self, state: State) -> None:
        """A stage that `state` leaves out starts afresh."""
        for name, stage in self._named().items():
            if name in state:
                stage.restore(state[name])


def _recogniser(config: Config) -> Recogniser | None:
    if config.classifier is None:
        return None
    recogniser = Recogniser(load_bundle(config.classifier, "classifier"), config.plant, config.period_s)
    if config.graph:
        normal = {node.condition for node in config.graph.nodes.values() if node.condition}
        normal.update(name for edge in config.graph.edges for name in edge.conditions)
        if missing := normal - set(recogniser.classes):
            raise InputError(f"{config.classifier}: lacks the graph's condition {min(missing)!r}")
        if stray := set(recogniser.classes) - normal - set(config.supervision.accidents):
            raise InputError(
                f"{config.classifier}: its class {min(stray)!r} is neither a condition in the graph "
                "nor listed in supervision.accidents"
            )
    return recogniser
