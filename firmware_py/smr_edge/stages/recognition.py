"""The stage that names the plant's condition with the classifier."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from smr_edge.bundles.bundle import load_bundle
from smr_edge.config.controller import Config
from smr_edge.config.graph import NORMAL
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact, Findings, Recognition, condition_of
from smr_edge.core.frame import Quality
from smr_edge.core.state import Saved
from smr_edge.core.text import in_words
from smr_edge.diagnosis.recognition.recogniser import Recogniser
from smr_edge.stages.stage import Stage

_UNKNOWN = Fact("unknown_condition", "plant", "the plant looks like no known condition")


class RecognitionStage(Stage):
    """Names the plant's condition with the classifier."""

    name = "recognition"
    model_kind = "classifier"

    recogniser: Annotated[Recogniser, Saved("recogniser")]

    def __init__(self, config: Config) -> None:
        assert config.classifier is not None
        bundle = load_bundle(config.classifier, "classifier")
        self.recogniser = Recogniser(bundle, config.plant, config.period_s)
        self._channel_index = config.plant.channel_index
        self._accidents = frozenset(config.supervision.accidents)
        _check_classes(self.recogniser.classes, config)

    @classmethod
    def section(cls) -> str:
        return "classifier"

    @classmethod
    def is_configured(cls, config: Config) -> bool:
        return config.classifier is not None

    def step(self, findings: Findings) -> None:
        """Classify the readings, and report an accident or an unknown condition."""
        readings = findings.unblamed
        if findings.discredited:  # such a reading would make the plant an unknown one for good
            readings = readings.copy()
            for name in self._channel_index.keys() & findings.discredited:
                readings.put(self._channel_index[name], math.nan, Quality.DISAGREES)
        findings.recognition = recognition = self.recogniser.step(readings)
        if recognition.unknown:
            findings.facts.append(_UNKNOWN)
        elif recognition.condition in self._accidents:
            message = f"the classifier recognised {in_words(recognition.condition)}"
            findings.facts.append(Fact("accident", recognition.condition, message, recognition.rests_on))

    def recover(self, findings: Findings) -> None:
        findings.recognition = Recognition("unknown", 0.0, True)
        findings.facts.append(_UNKNOWN)

    @classmethod
    def model_slots(cls, config: Config) -> dict[str, Path | None]:
        """The slot is there even when it is empty, so that a first classifier can be added in the field."""
        return {"classifier": config.classifier}

    def verdict(self, findings: Findings, slot: str) -> str:
        return condition_of(findings.recognition)


def _check_classes(classes: Sequence[str], config: Config) -> None:
    """Each condition in the graph must be a class, and each class a condition or an accident."""
    if config.graph is None:
        return
    normal = {node.condition for node in config.graph.nodes.values() if node.condition}
    normal.update(name for edge in config.graph.edges for name in edge.conditions)
    if missing := normal - set(classes):
        raise InputError(f"{config.classifier}: lacks the graph's condition {min(missing)!r}")
    if not all(node.condition for node in config.graph.nodes.values()):
        normal.add(NORMAL)
    if stray := set(classes) - normal - set(config.supervision.accidents):
        raise InputError(
            f"{config.classifier}: its class {min(stray)!r} is neither a condition in the graph "
            "nor listed in supervision.accidents"
        )
