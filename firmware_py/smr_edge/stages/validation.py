"""The stage that marks failed sensors, and puts virtual values in their place."""

from typing import Annotated

from smr_edge.config.controller import Config
from smr_edge.core.findings import Findings
from smr_edge.core.state import Saved
from smr_edge.diagnosis.validation.validator import Validator
from smr_edge.stages.stage import Stage


class ValidationStage(Stage):
    """Finds failed sensors, and gives the later stages the validated readings."""

    name = "validation"

    validator: Annotated[Validator, Saved("validator")]

    def __init__(self, config: Config) -> None:
        self.validator = Validator(config.plant, config.diagnosis, config.period_s)

    @classmethod
    def section(cls) -> str:
        return "diagnosis"

    @classmethod
    def is_configured(cls, config: Config) -> bool:
        return True

    def step(self, findings: Findings) -> None:
        readings = self.validator.step(findings.frame)
        findings.validated = findings.readings = findings.unblamed = readings
        findings.estimates = self.validator.virtual_values
        findings.facts += readings.facts
