"""Adds up one day of a long campaign's plant, from the decisions that the rig samples."""

import math
from dataclasses import dataclass, field
from typing import Literal

from smr_edge.config.controller import Config
from smr_edge.core.decision import Decision, Event
from smr_sim.faults import LINK_FAULTS, SENSOR_FAULTS
from smr_sim.scenario import Scenario
from smr_tools.campaign.long.demand import Demand, demanded_output
from smr_tools.campaign.long.draw import DAY_S
from smr_tools.campaign.shutdowns import decision_in_words, is_precaution
from smr_tools.rig.player import ScenarioPlayer

# What an alarm is put down to. `unattributed`: it names no failed instrument, but there is one.
AlarmCause = Literal["none", "outage", "instrument", "unattributed"]
# `precaution`: the alarm said that the failed instrument could not be told from an accident.
StopKind = Literal["shutdown", "precaution", "trip", "model failed"]

STOPPED = "stopped"  # the cause of a shortfall after a shutdown or a trip
_AFTER_OUTAGE_S, _AFTER_OUTAGE_PERIODS = 30.0, 5  # an outage's own alarms come within the longer of these
_LOG_LINES = 100
# An outage explains no alarm that tells of the process or of an instrument.
_FINDINGS = frozenset(
    ("trip", "accident", "anomaly", "unconfirmed", "contradicted", "symptom", "margin_exceeded")
) | {"sensor_anomaly", "sensor_failed"}


@dataclass
class DayResult:
    """What one day of one plant came to. Sums of output are in its unit times hours."""

    day: int  # from 1
    demanded: float = 0.0
    surplus: float = 0.0  # delivered beyond the demand
    shortfalls: dict[str, float] = field(default_factory=dict)  # by the ruling alarm, or else by the state
    running_h: float = 0.0  # in closed loop, before any stop
    sound_h: float = 0.0  # of those, before any instrument failed
    failures: list[str] = field(default_factory=list)
    link_faults: int = 0
    restarts: int = 0
    alarms: dict[str, dict[str, int]] = field(default_factory=dict)  # by `AlarmCause`, then by name
    stop: StopKind | None = None  # only on the day on which the plant stopped
    stop_detail: str | None = None
    broken_rules: dict[str, str] = field(default_factory=dict)  # by the subject of the rig's check
    log: list[str] = field(default_factory=list)

    def add_shortfall(self, cause: str, amount: float) -> None:
        self.shortfalls[cause] = self.shortfalls.get(cause, 0.0) + amount


def _outages_s(scenario: Scenario) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    """When each link fault begins and ends, and likewise each restart."""
    switches_s = [action.at_s for action in scenario.actions]
    link_faults = [(fault.onset_s, fault.end_s) for fault in scenario.faults if fault.kind in LINK_FAULTS]
    return link_faults, list(zip(switches_s[::2], switches_s[1::2], strict=True))


class DayTally:
    """Sees one day's sampled decisions. `standing` names the alarms that are active, and is kept so."""

    def __init__(
        self, day: int, player: ScenarioPlayer, config: Config, demand: Demand, standing: set[str]
    ) -> None:
        self._player, self._demand, self._standing = player, demand, standing
        self._output = demanded_output(config, player.plant.definition)
        self._findings = _FINDINGS | {limit.kind for limit in config.supervision.limits.values()}
        self._after_outage_s = max(_AFTER_OUTAGE_S, _AFTER_OUTAGE_PERIODS * config.period_s)
        self._time_s = player.plant.time_s
        # The drifts of ageing begin at time 0, and are no failures.
        self._failures = [f for f in player.scenario.faults if f.kind in SENSOR_FAULTS and f.onset_s > 0]
        self._first_failure_s = min((fault.onset_s for fault in self._failures), default=math.inf)
        link_faults, restarts = _outages_s(player.scenario)
        self._outages = link_faults + restarts

        def is_today(time_s: float) -> bool:
            return time_s // DAY_S == day - 1

        self.result = DayResult(
            day,
            failures=[
                f"{fault.in_words}, severity {fault.severity:g}, at {fault.onset_s:.0f} s"
                for fault in self._failures
                if is_today(fault.onset_s)
            ],
            link_faults=sum(is_today(start_s) for start_s, _ in link_faults),
            restarts=sum(is_today(start_s) for start_s, _ in restarts),
        )

    def see(self, decision: Decision) -> bool:
        """Count the time since the last sample as this one shows it. It never asks the run to end."""
        sample, result = self._player.judge.latest, self.result
        assert sample is not None  # the rig has just taken it
        hours, self._time_s = (sample.time_s - self._time_s) / 3600, sample.time_s
        demanded = self._demand.at(sample.time_s)
        excess = max(sample.truth[self._output], 0.0) - demanded
        result.demanded += demanded * hours
        if excess > 0:
            result.surplus += excess * hours
        else:
            result.add_shortfall(
                STOPPED if result.stop else decision.cause or decision.state, -excess * hours
            )
        if result.stop is None:
            result.running_h += hours
            result.sound_h += hours if sample.time_s < self._first_failure_s else 0.0
            for event in decision.events:
                self._note(event, decision)
            self._look_for_stop(decision)
        return False

    def _failed_channels(self) -> set[str | None]:
        return {fault.target for fault in self._failures if fault.onset_s <= self._time_s}

    def _note(self, event: Event, decision: Decision) -> None:
        """Count an alarm when it is raised, and not when it is annunciated again."""
        result = self.result
        if event.kind == "cleared":
            self._standing.discard(event.subject)
        elif event.kind == "alarm" and event.subject not in self._standing:
            self._standing.add(event.subject)
            counts = result.alarms.setdefault(self._cause_of(event.subject, decision), {})
            counts[event.subject] = counts.get(event.subject, 0) + 1
        if event.kind in ("alarm", "cleared") and len(result.log) < _LOG_LINES:
            result.log.append(f"{self._time_s:.0f} s: {event.kind} {event.subject}: {event.message}")

    def _cause_of(self, name: str, decision: Decision) -> AlarmCause:
        kind, _, subject = name.partition(":")
        in_outage = any(start <= self._time_s <= end + self._after_outage_s for start, end in self._outages)
        if in_outage and kind not in self._findings:
            return "outage"
        failed = self._failed_channels()
        if not failed:
            return "none"
        named = {subject}
        named.update(*(alarm.rests_on for alarm in decision.alarms if alarm.name == name))
        named.update(*(each.channels for each in decision.detection.anomalies if each.source == subject))
        return "instrument" if named & failed else "unattributed"

    def _look_for_stop(self, decision: Decision) -> None:
        plant, result = self._player.plant, self.result
        if plant.trip_cause:
            result.stop, result.stop_detail = "trip", f"at {self._time_s:.0f} s, on {plant.trip_cause}"
        elif decision.state == "shutdown":
            result.stop = "precaution" if is_precaution(decision, self._failed_channels()) else "shutdown"
            result.stop_detail = decision_in_words(decision)
        elif plant.definition.is_shut_down(decision.findings.frame.readbacks):
            result.stop, result.stop_detail = "shutdown", f"by {self._time_s:.0f} s, by the plant's watchdog"
