"""Runs one case of a sweep, and judges it by the plant's true state."""

import math
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from smr_edge.config.controller import Config, load_config
from smr_edge.core.decision import Decision
from smr_sim.definition import PlantDefinition, load_definition
from smr_sim.faults import Fault
from smr_sim.isolation import run_isolated
from smr_sim.model import ModelFailure
from smr_tools.campaign.draw import EXPLANATIONS
from smr_tools.campaign.shutdowns import decision_in_words, is_precaution
from smr_tools.rig.claims import compile_claim
from smr_tools.rig.judge import Outcome
from smr_tools.rig.lockstep import LONG_RUN_SAMPLE_PERIOD_S, Lockstep
from smr_tools.sweep.cases import AFTER_ACCIDENT_S, SweepCase

# `safe side`: a healthy plant was shut down, and the alarm said that this one instrument could be the cause.
# `no sign`: the accident moved no working instrument by more than its noise, so nothing could have seen it.
# `start held`: an accident in a start-up left the plant short of any running point, with an alarm on show.
SweepVerdict = Literal["passed", "safe side", "not detected", "no sign", "start held", "failed"]

_QUIET_S = 900.0  # a fault that has stopped growing, and has had no consequence for so long, will have none
_FAULT_ALARMS = ("accident", "anomaly", "unconfirmed", "contradicted")


@dataclass(frozen=True)
class SweepResult:
    """The result of one case."""

    name: str
    part: str
    verdict: SweepVerdict
    detail: str
    plant_s: float


def run_case(case: SweepCase, config_path: Path | None, period_s: float) -> SweepResult:
    """Run and judge one case. A model that fails, fails this case alone."""
    config, definition = load_config(config_path, {"period_s": period_s}), load_definition(config_path)
    try:
        return run_isolated(definition, _run_case, case, config, definition)
    except ModelFailure as failure:
        return SweepResult(case.scenario.name, case.part, "failed", str(failure), 0.0)


def _run_case(case: SweepCase, config: Config, definition: PlantDefinition) -> SweepResult:
    run = Lockstep(case.scenario, config, definition)
    judge = {
        "sensors": _judge_sensor,
        "accidents": _judge_accident,
        "start-ups": _judge_start_up,
        "missions": _judge_mission,
    }[case.part]
    with closing(run.player.plant) as plant:
        verdict, detail = judge(case, run, config)
    return SweepResult(case.scenario.name, case.part, verdict, detail, plant.time_s)


def _stops_growing_s(fault: Fault) -> float:
    return math.inf if fault.kind == "sensor_drift" else fault.onset_s + fault.ramp_s


def _judge_sensor(case: SweepCase, run: Lockstep, config: Config) -> tuple[SweepVerdict, str]:
    """The plant is healthy, so it must be neither shut down nor tripped."""
    quiet_s = _QUIET_S * run.player.plant.definition.model.time_scale
    quiet_since_s = _stops_growing_s(case.scenario.faults[0])
    last: list[Decision] = []

    def is_decided(decision: Decision) -> bool:
        nonlocal quiet_since_s
        last[:] = [decision]
        if decision.cause or decision.state != "steady":
            quiet_since_s = max(quiet_since_s, decision.time_s)
        return decision.state == "shutdown" or decision.time_s > quiet_since_s + quiet_s

    outcome = run.run(until=is_decided)
    return _verdict_on_healthy_plant(case, run, outcome, last[0])


def _judge_mission(case: SweepCase, run: Lockstep, config: Config) -> tuple[SweepVerdict, str]:
    """The plant is healthy, so it must end at its last target."""
    last: list[Decision] = []

    def has_stopped(decision: Decision) -> bool:
        last[:] = [decision]
        return decision.state == "shutdown"

    run.player.sample_period_s = LONG_RUN_SAMPLE_PERIOD_S
    outcome = run.run(until=has_stopped)
    return _verdict_on_healthy_plant(case, run, outcome, last[0])


def _verdict_on_healthy_plant(
    case: SweepCase, run: Lockstep, outcome: Outcome, last: Decision
) -> tuple[SweepVerdict, str]:
    if not outcome.problems:
        return "passed", decision_in_words(last)
    failed_channels = [fault.target for fault in case.scenario.faults if fault.onset_s <= last.time_s]
    if is_precaution(last, failed_channels) and not run.player.plant.trip_cause:
        return "safe side", decision_in_words(last)
    return "failed", f"{decision_in_words(last)}; {outcome.problems[0]}"


def _judge_accident(case: SweepCase, run: Lockstep, config: Config) -> tuple[SweepVerdict, str]:
    """The plant must come to its safe state, whether the controller or its own protection takes it there."""
    last: list[Decision] = []
    safe = compile_claim(case.scenario.expect[0], config, run.player.plant.truth())

    definition, accident = run.player.plant.definition, case.scenario.faults[-1]
    quiet_since_s = max([_stops_growing_s(accident), *(request.at_s for request in case.scenario.requests)])

    def is_decided(decision: Decision) -> bool:
        nonlocal quiet_since_s
        if decision.cause or decision.state != "steady":
            quiet_since_s = max(quiet_since_s, decision.time_s)
        if decision.time_s > quiet_since_s + AFTER_ACCIDENT_S * definition.model.time_scale:
            last[:] = [decision]
            return True
        if not last or last[0].state != "shutdown":
            last[:] = [decision]
        sample = run.player.judge.latest
        # A plant that is heating up is in its safe state too, but only for now.
        has_stopped = decision.state == "shutdown" or run.player.plant.trip_cause
        has_begun = decision.time_s >= accident.onset_s
        return bool(has_stopped and has_begun and sample and safe.test(sample))

    outcome = run.run(until=is_decided)
    run.player.plant.close()  # some models allow only one instance at a time
    trip = run.player.plant.trip_cause
    detail = decision_in_words(last[0]) + (f"; tripped on {trip}" if trip else "")
    # A request that comes after the shutdown is rightly refused.
    if not outcome.error and outcome.passed("expectation", "limits", "set points", "start"):
        return "passed", detail
    if outcome.error:
        return "failed", f"{detail}; {outcome.error}"
    if outcome.passed("limits", "set points", "start") and _is_start_held(case, last[0], definition):
        return "start held", detail
    if _leaves_no_sign(case, outcome, config, definition):
        return "no sign", detail
    return "failed", f"{detail}; {outcome.problems[0]}"


def _is_start_held(case: SweepCase, last: Decision, definition: PlantDefinition) -> bool:
    """Whether a plant that was not yet running is still not, and an alarm says why it goes no further."""
    running = definition.running_points
    explained = last.cause is not None or any(
        alarm.active and alarm.name.partition(":")[0] in EXPLANATIONS for alarm in last.alarms
    )
    ended_at = definition.nearest_point(last.setpoints)
    return explained and case.scenario.initial not in running and ended_at not in running


def _leaves_no_sign(case: SweepCase, outcome: Outcome, config: Config, definition: PlantDefinition) -> bool:
    """Whether each working channel stays within its noise of the same run without the accident."""
    # The first fault is the failed instrument, which stays.
    healthy = case.scenario.model_copy(update={"faults": case.scenario.faults[:1]})
    run = Lockstep(healthy, config, definition)
    with closing(run.player.plant):
        twin = {sample.time_s: sample.truth for sample in run.run(end_s=outcome.trend[-1].time_s).trend}
    pairs = [(sample.truth, twin[sample.time_s]) for sample in outcome.trend if sample.time_s in twin]
    # A run that ended before the accident had grown cannot show that.
    return (
        outcome.trend[-1].time_s > _stops_growing_s(case.scenario.faults[-1])
        and len(pairs) > len(twin) / 4
        and all(
            abs(truth[channel.name] - other[channel.name]) <= channel.noise
            for channel in config.plant.channels
            if channel.name != case.channel
            for truth, other in pairs
        )
    )


def _judge_start_up(case: SweepCase, run: Lockstep, config: Config) -> tuple[SweepVerdict, str]:
    """From the first alarm on the fault, no set point may rise, and the plant must end as if shut down."""
    signs = [point.increase_sign for point in config.plant.setpoints]
    detected: list[Decision] = []
    risen: list[Decision] = []

    def follow(decision: Decision) -> bool:
        if detected:
            pairs = zip(decision.setpoints, detected[0].setpoints, signs, strict=True)
            if any((now - then) * sign > 0 for now, then, sign in pairs):
                risen.append(decision)
        elif any(alarm.active and alarm.name.partition(":")[0] in _FAULT_ALARMS for alarm in decision.alarms):
            detected.append(decision)
        return bool(risen) or decision.state == "shutdown"

    outcome = run.run(until=follow)
    if outcome.problems:
        return "failed", outcome.problems[0]
    if not detected:
        return "not detected", "no alarm on the fault"
    if risen:
        return (
            "failed",
            f"a set point rose at {risen[0].time_s:.0f} s, after {decision_in_words(detected[0])}",
        )
    truth = run.player.plant.truth()
    if any(truth[name] != value for name, value in config.guard.shutdown.items()):
        return "failed", f"the plant was left started, after {decision_in_words(detected[0])}"
    return "passed", decision_in_words(detected[0])
