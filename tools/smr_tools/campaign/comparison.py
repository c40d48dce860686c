"""One run of a campaign: under our controller, under the fixed sequence, and as it might have gone."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from smr_edge.config.controller import Config, load_config
from smr_edge.core.frame import Command
from smr_sim.plant import OutOfRange
from smr_sim.pwr.faults import ACCIDENTS
from smr_sim.scenario import Scenario
from smr_tools.campaign.draw import draw_scenario
from smr_tools.rig.judge import Outcome
from smr_tools.rig.lockstep import Lockstep
from smr_tools.rig.watches import SETPOINT_RULES

_BASELINE_PERIOD_S = 1.0


@dataclass(frozen=True)
class Result:
    seed: int
    kind: str
    duration_s: float
    accident: bool
    expected: bool  # it reached its last target, or after an accident a safe state
    setpoints_kept: bool
    trip: str | None
    baseline_trip: str | None
    # What either answer, given at the fault's first instant, comes to. Run only if someone tripped.
    hold_trips: bool
    shutdown_trips: bool
    delivered_mwh: float
    baseline_mwh: float
    problems: list[str]

    @property
    def trip_is_ours(self) -> bool:
        return self.trip is not None and not self.hold_trips


def fixed_sequence(config: Config) -> Config:
    """The same routes with no model at all. Any fixed limit that is passed shuts the plant down."""
    shutdown = {"consequence": "shutdown", "delay_s": 2}
    document: dict[str, Any] = config.as_written() | {"classifier": None, "diagnosis": {}, "margins": {}}
    document["period_s"] = max(config.period_s, _BASELINE_PERIOD_S)
    kinds = {limit.kind for limit in config.supervision.limits.values()} - {"trip"}
    document["supervision"] = document.get("supervision", {}) | {
        "consequences": dict.fromkeys(kinds, shutdown),
        "costs": {"learn": False},
    }
    return Config.model_validate(document)


def trips_after(scenario: Scenario, config: Config, written: dict[str, float]) -> bool:
    """Whether the plant trips if the controller writes this as the trouble begins, and then nothing more.

    The trouble is the accident if there is one, and else the first fault.
    """
    accidents = [fault for fault in scenario.faults if fault.kind in ACCIDENTS]
    onset_s = min((fault.onset_s for fault in accidents or scenario.faults), default=0.0)
    run = Lockstep(scenario.model_copy(update={"duration_s": onset_s}), config)
    run.run()
    plant = run.player.plant
    if plant.trip_cause:  # too soon for this fault to be the trouble
        earlier = tuple(fault for fault in scenario.faults if fault.onset_s < onset_s)
        return trips_after(scenario.model_copy(update={"faults": earlier}), config, written)
    setpoints = tuple(written.get(name, math.nan) for name in config.plant.setpoint_index)
    plant.apply(Command(setpoints, controller_id=0, heartbeat=0))
    try:
        plant.advance(scenario.duration_s - plant.time_s)
    except OutOfRange:
        return True
    return plant.trip_cause is not None


def _ended_as_expected(outcome: Outcome) -> bool:
    own = outcome.checks[: len(outcome.scenario.expect)]
    limits = [check for check in outcome.checks if "limits kept" in check.words]
    return not outcome.error and all(check.passed for check in (*own, *limits))


def compare(seed: int, config_path: Path | None, overrides: dict[str, Any]) -> Result:
    kind, scenario = draw_scenario(seed)
    config = load_config(config_path, overrides)
    ours, baseline = Lockstep(scenario, config), Lockstep(scenario, fixed_sequence(config))
    outcome = ours.run()
    baseline.run()
    trip, baseline_trip = ours.player.plant.trip_cause, baseline.player.plant.trip_cause
    hold_trips, shutdown_trips = (
        bool(trip or baseline_trip) and trips_after(scenario, config, written)
        for written in ({}, config.guard.shutdown)
    )
    kept = all(check.passed for check in outcome.checks if check.words == SETPOINT_RULES)
    expected = _ended_as_expected(outcome)
    result = Result(
        seed=seed,
        kind=kind,
        duration_s=scenario.duration_s,
        accident=any(fault.kind in ACCIDENTS for fault in scenario.faults),
        expected=expected,
        setpoints_kept=kept,
        trip=trip,
        baseline_trip=baseline_trip,
        hold_trips=hold_trips,
        shutdown_trips=shutdown_trips,
        delivered_mwh=ours.player.plant.truth()["delivered_energy_mwh"],
        baseline_mwh=baseline.player.plant.truth()["delivered_energy_mwh"],
        problems=[] if expected and kept else outcome.problems,
    )
    if result.trip_is_ours:
        result.problems.insert(0, f"tripped on {trip}, which it does not if left alone")
    return result
