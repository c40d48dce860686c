"""The stage that compares channels with the fixed alarm limits of `supervision.limits`."""

from typing import Annotated

from smr_edge.config.checks import Checks
from smr_edge.config.controller import Config
from smr_edge.core.findings import Fact, Findings
from smr_edge.core.state import Saved
from smr_edge.stages.stage import Stage


class LimitsStage(Stage):
    """Checks the fixed alarm limits of the configuration."""

    name = "limits"

    _broken: Annotated[list[str], Saved("broken")]  # the names of the limits that were broken last cycle

    def __init__(self, config: Config) -> None:
        plant = config.plant
        self._limits = [
            (name, plant.channel_index[limit.channel], limit, Checks(plant, limit.when))
            for name, limit in config.supervision.limits.items()
        ]
        self._broken = []

    @classmethod
    def section(cls) -> None:
        """Its state goes by the limits' names, so it stays valid whatever is changed."""

    @classmethod
    def is_configured(cls, config: Config) -> bool:
        return bool(config.supervision.limits)

    def step(self, findings: Findings) -> None:
        """Report each broken limit. It stays broken until the reading is back inside by the deadband."""
        values = findings.readings.values.tolist()
        broken = []
        for name, index, limit, applies in self._limits:
            value = values[index]
            if name in self._broken:
                # Losing a reading is no evidence that the channel came back, or that the limit has lapsed.
                is_back = limit.min + limit.deadband <= value <= limit.max - limit.deadband
                is_broken = not is_back and not applies.refuted(values)
            else:
                is_broken = (value < limit.min or value > limit.max) and not applies.unmet(values)
            if is_broken:
                message = limit.message or f"{limit.channel} went to {value:.4g}, and should be {limit}"
                findings.facts.append(Fact(limit.kind, name, message, (limit.channel,)))
                broken.append(name)
        self._broken = broken
