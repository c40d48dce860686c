"""One run of a campaign: under our controller, under the fixed sequence, and as it might have gone."""

import math
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from smr_edge.config.controller import Config, load_config
from smr_edge.core.decision import Decision
from smr_edge.core.frame import Command
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.isolation import run_isolated
from smr_sim.model import ModelFailure
from smr_sim.scenario import Scenario
from smr_sim.simulated import SimulatedPlant
from smr_tools.campaign.draw import draw_scenario
from smr_tools.rig.judge import Outcome
from smr_tools.rig.lockstep import Lockstep

_BASELINE_PERIOD_S = 1.0
_WATCHED_AFTER_SHUTDOWN_S = 120.0


@dataclass(frozen=True)
class CampaignResult:
    """What one seed came to. The run has passed if there are no `problems`."""

    seed: int
    kind: str
    duration_s: float
    accident: bool
    expected: bool = False  # it ended as its scenario asks, and kept the plant's limits
    setpoints_kept: bool = True
    trip: str | None = None
    baseline_trip: str | None = None
    # What either answer, given at the fault's first instant, comes to. Run only if someone tripped.
    hold_trips: bool = False
    shutdown_trips: bool = False
    delivered: float = 0.0  # the model's output `delivers`, times hours
    baseline_delivered: float = 0.0
    problems: list[str] = field(default_factory=list)
    model_failed: bool = False  # it raised, hung, crashed or left its range

    @property
    def trip_is_ours(self) -> bool:
        return self.trip is not None and not self.hold_trips


def fixed_sequence(config: Config) -> Config:
    """The same routes with no model at all. Any fixed limit that is passed shuts the plant down."""
    shutdown = {"consequence": "shutdown", "delay_s": 2}
    without_models: dict[str, Any] = {"classifier": None, "diagnosis": {}, "margins": {}, "stages": {}}
    document: dict[str, Any] = config.as_written() | without_models | {"constraints": {}}
    document["period_s"] = max(config.period_s, _BASELINE_PERIOD_S)
    kinds = {limit.kind for limit in config.supervision.limits.values()} - {"trip"}
    document["supervision"] = document.get("supervision", {}) | {
        "consequences": dict.fromkeys(kinds, shutdown),
        "costs": {"learn": False},
    }
    return Config.model_validate(document)


def trips_after(
    scenario: Scenario, config: Config, written: dict[str, float], definition: PlantDefinition
) -> bool:
    """Whether the plant trips if the controller writes this as the trouble begins, and then nothing more.

    The trouble is the accident if there is one, and else the first fault.
    """
    accidents = [fault for fault in scenario.faults if fault.kind in definition.model.accidents]
    onset_s = min((fault.onset_s for fault in accidents or scenario.faults), default=0.0)
    run = Lockstep(scenario, config, definition)
    with closing(run.player.plant) as plant:
        run.run(end_s=onset_s)
        if not plant.trip_cause:
            setpoints = tuple(written.get(name, math.nan) for name in config.plant.setpoint_index)
            plant.apply(Command(setpoints, controller_id=0, heartbeat=0))
            try:
                plant.advance(scenario.duration_s - plant.time_s)
            except ModelFailure:
                return True
            return plant.trip_cause is not None
    # It tripped too soon for this fault to be the trouble.
    earlier = tuple(fault for fault in scenario.faults if fault.onset_s < onset_s)
    return trips_after(scenario.model_copy(update={"faults": earlier}), config, written, definition)


def compare(seed: int, config_path: Path | None, overrides: dict[str, Any]) -> CampaignResult:
    """Draw this seed's run and judge it. A model that fails, fails this run alone."""
    definition = load_definition(config_path)
    kind, scenario = draw_scenario(seed, definition)
    accident = any(fault.kind in definition.model.accidents for fault in scenario.faults)
    drawn = CampaignResult(seed, kind, scenario.duration_s, accident)
    try:
        return run_isolated(
            definition, _compare, drawn, scenario, load_config(config_path, overrides), definition
        )
    except ModelFailure as failure:
        return replace(drawn, problems=[str(failure)], model_failed=True)


def _run(
    scenario: Scenario, config: Config, definition: PlantDefinition, accident: bool
) -> tuple[SimulatedPlant, Outcome]:
    """Run to the end. Only the plant decides how an accident ends once a shutdown has been written."""
    run = Lockstep(scenario, config, definition)
    last_request_s = max((request.at_s for request in scenario.requests), default=0.0)
    shut_down_s = math.inf

    def stays_shut_down(decision: Decision) -> bool:
        nonlocal shut_down_s
        if decision.state == "shutdown" and definition.is_shut_down(decision.findings.frame.readbacks):
            shut_down_s = min(shut_down_s, decision.time_s)
        return decision.time_s > max(shut_down_s, last_request_s) + _WATCHED_AFTER_SHUTDOWN_S

    with closing(run.player.plant) as plant:
        outcome = run.run(until=stays_shut_down if accident else None)
        return plant, outcome if outcome.error else run.coast()


def _compare(
    drawn: CampaignResult, scenario: Scenario, config: Config, definition: PlantDefinition
) -> CampaignResult:
    plant, outcome = _run(scenario, config, definition, drawn.accident)
    baseline_plant, _ = _run(scenario, fixed_sequence(config), definition, drawn.accident)
    trip, baseline_trip = plant.trip_cause, baseline_plant.trip_cause
    hold_trips, shutdown_trips = (
        bool(trip or baseline_trip) and trips_after(scenario, config, written, definition)
        for written in ({}, config.guard.shutdown)
    )
    expected = not outcome.error and outcome.passed("expectation", "limits")
    setpoints_kept = outcome.passed("set points")
    result = replace(
        drawn,
        expected=expected,
        setpoints_kept=setpoints_kept,
        trip=trip,
        baseline_trip=baseline_trip,
        hold_trips=hold_trips,
        shutdown_trips=shutdown_trips,
        delivered=plant.delivered,
        baseline_delivered=baseline_plant.delivered,
        problems=[] if expected and setpoints_kept and outcome.passed("start") else outcome.problems,
        model_failed=outcome.error is not None,
    )
    if result.trip_is_ours:
        result.problems.insert(0, f"tripped on {trip}, which it does not if left alone")
    return result
