"""The stage that bounds the safety margins, now and at the operating points of the graph."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from smr_edge.config.controller import Config
from smr_edge.config.graph import Node
from smr_edge.core.findings import Fact, Findings, Margin
from smr_edge.core.state import Saved
from smr_edge.core.text import in_words
from smr_edge.margins.monitor import MarginMonitor
from smr_edge.stages.stage import Stage, bundles_in


class MarginsStage(Stage):
    """Computes the safety margins, and reports those that are exceeded or unknown."""

    name = "margins"
    model_kind = "surrogate"

    monitor: Annotated[MarginMonitor, Saved("monitor")]

    def __init__(self, config: Config) -> None:
        self.monitor = MarginMonitor(config.plant, config.margins, config.period_s)
        self.monitor.check_points(config.graph.nodes if config.graph else {})
        self._period_s = config.margins.period_s
        self._latest: tuple[Margin, ...] = ()

    @classmethod
    def section(cls) -> str:
        return "margins"

    @classmethod
    def is_configured(cls, config: Config) -> bool:
        return True

    def step(self, findings: Findings) -> None:
        findings.margins = self._latest = self.monitor.step(findings.readings, findings.frame.readbacks)
        findings.margins_for = self.monitor.assess
        findings.facts += _facts_of(findings.margins, self._resting_on_blamed_sensors(findings))

    def _resting_on_blamed_sensors(self, findings: Findings) -> Collection[str]:
        """The margins that are exceeded only by the reading of a sensor that the others speak against."""
        if not findings.set_aside:
            return ()
        exceeded = {margin.name for margin in findings.margins if margin.status == "exceeded"}
        without_them = self.monitor.assess(findings.unblamed) if exceeded else ()
        return exceeded - {margin.name for margin in without_them if margin.status == "exceeded"}

    def recover(self, findings: Findings) -> None:
        findings.margins = tuple(
            margin._replace(status="unknown", estimate=math.nan, bound=math.nan, note="its model failed")
            for margin in self._latest
        )
        findings.facts += _facts_of(findings.margins)

    def forbids(self, node: Node) -> str | None:
        return self.monitor.forbids(node)

    @classmethod
    def model_slots(cls, config: Config) -> dict[str, Path | None]:
        return dict(bundles_in(config.margins, "margins"))

    def verdict(self, findings: Findings, slot: str) -> str:
        doubtful = [margin for margin in findings.margins if margin.status in ("exceeded", "unknown")]
        return ", ".join(f"{margin.name} {margin.status}" for margin in doubtful) or "safe"

    def bounds(self, findings: Findings) -> dict[str, float]:
        return {margin.name: margin.bound for margin in findings.margins}

    def inherit(self, predecessor: Self, slot: str) -> None:
        """The power history does not depend on any model, and must not be forgotten."""
        self.restore(predecessor.snapshot())

    def warm_up(self, findings: Findings, nodes: Sequence[Node]) -> None:
        """The margins sample their models on first use, which takes most of a cycle."""
        readings = findings.readings
        self.monitor.step(
            replace(readings, time_s=readings.time_s + self._period_s), findings.frame.readbacks
        )
        for node in nodes:
            self.monitor.forbids(node)


def _facts_of(margins: Sequence[Margin], doubted: Collection[str] = ()) -> Iterator[Fact]:
    """A margin that is `doubted` still runs the plant back, but never leads to a shutdown."""
    for margin in margins:
        if margin.status == "exceeded":
            limit = f"{margin.limit:.4g} {margin.unit}".strip()
            message = (
                f"the bound on {in_words(margin.name)} went to {margin.bound:.4g}, past its limit of {limit}"
            )
            yield Fact("margin_exceeded", margin.name, message, doubted=margin.name in doubted)
        elif margin.status == "unknown":
            yield Fact("margin_unknown", margin.name, f"{in_words(margin.name)} is unknown: {margin.note}")
