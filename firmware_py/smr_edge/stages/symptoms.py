"""The stage that matches the configured patterns across channels and set points."""

from typing import Annotated

from smr_edge.config.controller import Config
from smr_edge.core.findings import Findings
from smr_edge.core.state import Saved
from smr_edge.diagnosis.symptoms import Symptoms
from smr_edge.stages.stage import Stage


class SymptomsStage(Stage):
    """Reports the configured symptoms that are present."""

    name = "symptoms"

    _symptoms: Annotated[Symptoms, Saved("symptoms")]

    def __init__(self, config: Config) -> None:
        self._symptoms = Symptoms(config.plant, config.diagnosis, config.period_s)

    @classmethod
    def section(cls) -> str:
        return "diagnosis"

    @classmethod
    def is_configured(cls, config: Config) -> bool:
        return bool(config.diagnosis.symptoms)

    def step(self, findings: Findings) -> None:
        findings.facts += self._symptoms.step(findings.readings, findings.frame.readbacks)
