"""Runs the configured stages in order. An exception in one becomes a fact, and never stops the scan."""

from pathlib import Path
from typing import Annotated

from smr_edge.config.controller import Config
from smr_edge.config.graph import Node
from smr_edge.config.supervision import Rule
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact, Findings, PlannedTransition, Readings
from smr_edge.core.frame import Frame
from smr_edge.core.state import Saved, Stateful
from smr_edge.stages.registry import stage_classes
from smr_edge.stages.stage import Move, Restraint, Stage


def model_slots(config: Config) -> dict[str, Path | None]:
    """Each place in the configuration that takes a bundle, and the bundle that is there."""
    return {slot: path for stage in stage_classes() for slot, path in stage.model_slots(config).items()}


def owner_of(slot: str, config: Config) -> type[Stage]:
    """The stage that runs the model in a slot."""
    return next(stage for stage in stage_classes() if slot in stage.model_slots(config))


def _check_sections(config: Config) -> None:
    known = [stage.name for stage in stage_classes() if stage.section() == f"stages.{stage.name}"]
    for name in config.stages:
        if name not in known:
            choices = f"; choose from {', '.join(known)}" if known else ""
            raise InputError(f"stages: there is no stage with a section named {name!r}{choices}")


class Pipeline(Stateful):
    """The stages that a configuration asks for, by name."""

    stages: Annotated[dict[str, Stage], Saved("stages")]
    _failures: Annotated[list[Fact], Saved("failures")]  # not yet reported

    def __init__(self, config: Config) -> None:
        _check_sections(config)
        self.stages = {stage.name: stage(config) for stage in stage_classes() if stage.is_configured(config)}
        self._check_consequences(config)
        self._failures = []
        self._reviewers = [
            stage for stage in self.stages.values() if type(stage).review_move is not Stage.review_move
        ]

    def _check_consequences(self, config: Config) -> None:
        for row in config.supervision.consequences:
            kind = row.partition(":")[0]
            if kind.startswith(tuple(config.stages)) and kind not in self.rules():
                raise InputError(f"supervision.consequences: there is no kind of fact named {kind!r}")

    def rules(self) -> dict[str, Rule]:
        """The default rows that the stages add to the consequence table."""
        return {kind: rule for stage in self.stages.values() for kind, rule in stage.rules.items()}

    def step(
        self, frame: Frame, planned: tuple[PlannedTransition, ...] = (), discredited: tuple[str, ...] = ()
    ) -> Findings:
        """What the stages make of one frame, given what the supervisor made of the last."""
        as_read = Readings(frame.time_s, frame.values, frame.quality)
        findings = Findings(frame, as_read, as_read, as_read, [], {}, planned, discredited)
        for stage in self.stages.values():
            try:
                stage.step(findings)
            except Exception as error:
                self.note_failure(stage.name, error)
                stage.recover(findings)
        if self._failures:
            findings.facts += self._failures
            self._failures = []
        return findings

    def forbids(self, node: Node) -> str | None:
        """Why a stage forbids a rise to this operating point, or None if none does."""
        for stage in self.stages.values():
            try:
                if reason := stage.forbids(node):
                    return reason
            except Exception as error:
                self.note_failure(stage.name, error)
                return f"the {stage.name} stage cannot judge this operating point"
        return None

    def review_move(self, move: Move, findings: Findings) -> Restraint | None:
        """The strongest restraint that any stage asks for. One that fails restrains nothing."""
        strongest = None
        for stage in self._reviewers:
            try:
                restraint = stage.review_move(move, findings)
            except Exception as error:  # the fact `stage_failed` refuses increases from the next cycle on
                self.note_failure(stage.name, error)
                continue
            if restraint and restraint.share < (strongest.share if strongest else 1.0):
                strongest = restraint
        return strongest

    def note_failure(self, part: str, error: Exception) -> None:
        """Report an exception as the fact `stage_failed`, with the next findings."""
        self._failures.append(Fact("stage_failed", part, f"{type(error).__name__}: {error}"))

    def inherit(self, running: "Pipeline", slot: str, owner: str) -> None:
        """Take over the state of a pipeline that differs only in the model in `slot`, which `owner` runs."""
        for name, predecessor in running.stages.items():
            if name == owner and name in self.stages:
                self.stages[name].inherit(predecessor, slot)
            elif name in self.stages:
                self.stages[name].restore(predecessor.snapshot())
