"""The state machine. The highest consequence among the active alarms picks the state."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from smr_edge.config.controller import Config
from smr_edge.config.graph import Node
from smr_edge.config.supervision import Level
from smr_edge.core.decision import FALLBACKS, Authority, Event, Phase, Plan
from smr_edge.core.findings import Fact, Findings, PlannedTransition, Ramp
from smr_edge.core.frame import Frame, Quality
from smr_edge.core.state import Saved, Stateful
from smr_edge.guard.permit import StartPermit
from smr_edge.guard.setpoints import approach
from smr_edge.supervision.alarms import Alarms
from smr_edge.supervision.corroboration import Corroboration, safe_side_note
from smr_edge.supervision.dispatch.dispatcher import Dispatcher
from smr_edge.supervision.dispatch.targets import TargetReader
from smr_edge.supervision.sequencer import Restriction, Sequencer
from smr_edge.supervision.situation import Situation

_ORDINARY: tuple[Phase, ...] = ("steady", "transition", "hold", "run_back", "shutdown")
TRANSITIONS: dict[Phase, tuple[Phase, ...]] = {
    "starting": ("starting", *_ORDINARY),
    "steady": _ORDINARY,
    "transition": _ORDINARY,
    "hold": _ORDINARY,
    "run_back": _ORDINARY,
    "shutdown": ("steady", "hold", "run_back", "shutdown"),  # a reset never starts the plant by itself
}
_ADVICE_NOTE = "; this is advice only, because no set point is being written"


@dataclass
class SupervisorState:
    """The present phase, the requests that are in force, and the timers of holds and run-backs."""

    phase: Phase = "starting"
    reason: str = "waiting for the plant"
    advised: bool = False  # the state is a fallback that is not being written
    advice_asked_s: float | None = None  # when a person last gave a target in advisory authority
    held_by: str | None = None  # the operator who asked for a hold
    descent_asked: bool = False  # a person has asked to come down during the present alarm's hold
    pending: list[list[str]] = field(default_factory=list)  # facts to report in the next cycle
    waiting_for: str | None = None  # what kept the plant from moving toward its target in the last cycle
    held_s: float = 0.0  # how long an alarm has held the plant; counts only while in control
    run_back_s: float = 0.0  # how long the present run-back's alarm has lasted; likewise
    dwelt_s: float = 0.0  # how long the plant has rested at the run-back's set points
    run_backs_s: list[float] = field(default_factory=list)  # when the recent run-backs began


class Supervisor(Stateful):
    """Owns the alarms and the sequencer, and chooses between a planned move and a fallback in each cycle."""

    state: Annotated[SupervisorState, Saved("state")]
    alarms: Annotated[Alarms, Saved("alarms")]
    _corroboration: Annotated[Corroboration, Saved("corroboration")]
    sequencer: Annotated[Sequencer | None, Saved("sequencer")]  # None without a graph
    dispatcher: Annotated[Dispatcher | None, Saved("dispatcher")]  # None without the section `dispatch`

    def __init__(
        self, config: Config, authority: Authority, permit: StartPermit, forbids: Callable[[Node], str | None]
    ) -> None:
        self.config = config.supervision
        self.alarms = Alarms(self.config)
        self._corroboration = Corroboration(config)
        self._guard_config = config.guard
        self._shutdown = [
            (index, config.guard.shutdown[point.name], point.increase_sign)
            for index, point in enumerate(config.plant.setpoints)
            if point.name in config.guard.shutdown
        ]
        self._channels = list(config.plant.channel_index)
        self.permit = permit
        self.sequencer = Sequencer(config, config.graph, forbids) if config.graph else None
        self.dispatcher = (
            Dispatcher(config, self.sequencer.duration_s) if config.dispatch and self.sequencer else None
        )
        self._target_reader = TargetReader(config)
        self.state = SupervisorState()
        self._may_write = authority == "autonomous"  # advice alone needs no permit to raise the plant

    @property
    def plan(self) -> Plan:
        return self.sequencer.plan if self.sequencer else Plan()

    @property
    def planned(self) -> tuple[PlannedTransition, ...]:
        """The transitions that the plant is going through. There are none while a fallback rules."""
        return self.sequencer.planned if self.sequencer and self.state.phase == "transition" else ()

    @property
    def may_increase(self) -> bool:
        return self.alarms.level == Level.warn

    @property
    def cause(self) -> str | None:
        """The name of the alarm whose consequence is in force."""
        return self.alarms.ruling.name if self.alarms.ruling else None

    @property
    def restriction(self) -> Restriction | None:
        ruling = self.alarms.ruling
        return Restriction(ruling.message, self.alarms.stops_start) if ruling else None

    def point_of(self, target: str) -> str:
        """The operating point or level that a target comes to. Raises an InputError if there is none."""
        if self.dispatcher:
            return self.dispatcher.point_of(target)
        return self._target_reader.read(target).name or target

    def abandon_route(self) -> None:
        """Something else has moved the plant, so it must be located afresh."""
        if self.sequencer:
            self.sequencer.abandon_route()

    def dispatch(
        self,
        facts: list[Fact],
        findings: Findings,
        clock_offset_s: float | None,
        now: Situation,
        events: list[Event],
    ) -> None:
        """Let the demand signal or the dated schedule set the target, and add their facts to `facts`."""
        dispatcher, sequencer = self.dispatcher, self.sequencer
        if dispatcher is None or sequencer is None:
            return
        if clock_offset_s is not None:
            dispatcher.state.clock_offset_s = clock_offset_s + findings.frame.time_s - now.time_s
        if self.permit.state.by_person:  # the target may be older than the section `dispatch`
            dispatcher.state.following = False
        order = dispatcher.update(findings, now, self.state.phase == "shutdown")
        facts += dispatcher.facts
        if order is None:
            return
        sequencer.set_target(order.name, order.mode)
        source, asked = dispatcher.state.source, dispatcher.state.asked
        # A correction stays the target of whoever asked for that output.
        if order.is_trim and self.permit.state.by_person:
            self.permit.grant(sequencer.operating_map.point(order.name).setpoints)
        elif not order.is_trim:
            self.permit.note_automatic_target()
            self.state.descent_asked = False
            events.append(
                Event("dispatch", asked or order.name, f"the {source} asks for {asked}", not now.in_control)
            )

    def weigh(self, facts: list[Fact], findings: Findings, now: Situation, events: list[Event]) -> None:
        """Turn this cycle's facts, and the supervisor's own, into alarms."""
        state = self.state
        facts = self._corroboration.weigh(
            facts, findings.readings, findings.detection, self.alarms.latched, self.alarms.lapsed, now.step_s
        )
        if state.pending:
            facts += [Fact(kind, subject, message) for kind, subject, message in state.pending]
            state.pending = []
        if state.held_s > self.config.hold.longest_s:
            message = f"the plant was held for over {self.config.hold.longest_s:g} s"
            facts.append(Fact("hold_expired", "plant", message))
        if state.run_back_s > self.config.run_back.longest_s and self.alarms.level == Level.run_back:
            facts += self._run_back_expired()
        if self.sequencer:
            facts += self.sequencer.facts()
            if self._may_write and not now.standby:
                facts += self._waiting_facts(self.sequencer)
        if facts or self.alarms.records:
            unread = self._unread(findings.frame) if self.alarms.records else []
            is_running = any((now.current[index] - safe) * sign > 0 for index, safe, sign in self._shutdown)
            self.alarms.update(facts, unread, now.time_s, now.step_s, events, is_running)

    def _unread(self, frame: Frame) -> list[str]:
        """The channels whose device gave no fresh answer in this scan."""
        codes = frame.quality.tobytes()
        if Quality.MISSING not in codes and Quality.STALE not in codes:
            return []
        pairs = zip(self._channels, codes, strict=True)
        return [name for name, code in pairs if code in (Quality.MISSING, Quality.STALE)]

    def _run_back_expired(self) -> list[Fact]:
        """The fact that a run-back has lasted too long without clearing its cause.

        There is none if the other instruments contradict every cause. The plant then stays run back.
        """
        causes = self.alarms.fallback_causes
        if not causes:
            return []
        instruments = tuple(
            name for name in causes[0].rests_on if all(name in each.rests_on for each in causes)
        )
        message = f"the run-back did not clear its cause: {causes[0].message}"
        message += safe_side_note(instruments) if instruments else ""
        return [Fact("run_back_expired", "plant", message, instruments)]

    def _waiting_facts(self, sequencer: Sequencer) -> list[Fact]:
        """Whatever keeps the plant from its target until a person acts."""
        facts, target = [], sequencer.state.target
        if self.permit.state.lowered_from:
            message = (
                f"something other than this controller lowered {', '.join(self.permit.lowered_setpoints())}; "
                "the plant will not be raised until a person requests a target"
            )
            facts.append(Fact("lowered_elsewhere", "plant", message))
        if target and sequencer.state.withheld:
            facts.append(Fact("target_withheld", sequencer.alarm_subject, self.withheld_message(target)))
        if target and self.state.waiting_for:
            message = f"the plant is kept from {target}: {self.state.waiting_for}"
            facts.append(Fact("kept_from_target", sequencer.alarm_subject, message))
        return facts

    def withheld_message(self, target: str) -> str:
        return f"not rising to {target} until a person requests it: {self.permit.state.withdrawn_because}"

    def grant(self, setpoints: Mapping[int, float], time_s: float) -> None:
        """A person has asked for these set points."""
        self.permit.grant(setpoints)
        self.state.advice_asked_s = None if self._may_write else time_s

    def _expire_request_for_advice(self, now: Situation) -> None:
        """Whoever asked a box that only advises may not have meant it, so that holds only briefly."""
        asked_s = self.state.advice_asked_s
        if asked_s is None:
            return
        is_old = now.time_s - asked_s > self._guard_config.longest_absence_s
        if is_old:
            self.permit.withdraw("it was requested long ago, while this controller could only advise")
        if is_old or now.in_control:
            self.state.advice_asked_s = None

    def apply_permit(self) -> None:
        """Withhold a target above what a person has allowed, as even theirs is if an edit has raised it."""
        sequencer = self.sequencer
        if sequencer and self._may_write:
            target = sequencer.state.target
            sequencer.withhold(
                target is not None and not self.permit.covers(sequencer.operating_map.point(target).setpoints)
            )

    def decide(self, now: Situation, events: list[Event]) -> Sequence[float] | None:
        """Take the next state. Returns the planned set points, or None where a fallback rules."""
        state, sequencer = self.state, self.sequencer
        counted_s = now.step_s if now.in_control else 0.0
        state.held_s = state.held_s + counted_s if self.alarms.holding else 0.0
        state.descent_asked &= self.alarms.holding
        state.waiting_for = None
        self._expire_request_for_advice(now)
        self.apply_permit()
        if fallback := self._fallback(now, counted_s):
            self._fall_back(*fallback, now, events)
            return None
        if state.phase == "starting" and all(map(math.isnan, now.values)):
            return now.current
        if sequencer is None:
            self._enter("steady", "watching; no graph is configured", now, events)
            return now.current
        proposal = sequencer.follow_route(now, self.restriction, events)
        reason, target = sequencer.reason, sequencer.state.target
        if target and sequencer.state.withheld:
            reason = f"{reason}; {self.withheld_message(target)}"
        if sequencer.plan.edges:
            state.waiting_for = sequencer.waiting_for if now.in_control else "no set point is being written"
        self._enter("transition" if sequencer.plan.edges else "steady", reason, now, events)
        return proposal

    def _fall_back(self, phase: Phase, reason: str, now: Situation, events: list[Event]) -> None:
        """Enter a hold, a run-back or a shutdown, and pause or abandon the route."""
        state, sequencer = self.state, self.sequencer
        if sequencer and phase != "shutdown" and state.phase not in FALLBACKS and now.in_control:
            sequencer.keep_place(now.current)
        self._enter(phase, reason, now, events)
        if sequencer is None:
            return
        if phase == "hold":
            sequencer.pause(now, events)
            if sequencer.plan.edges and self.alarms.level < Level.hold:
                state.waiting_for = reason
            return
        sequencer.abandon_route()
        if phase == "shutdown" and sequencer.state.target:
            sequencer.set_target(None, None)  # a reset must not start the plant

    def _fallback(self, now: Situation, counted_s: float) -> tuple[Phase, str] | None:
        """The fallback that rules now, with its reason, if any does."""
        state, alarms = self.state, self.alarms
        reason = alarms.ruling.message if alarms.ruling else ""
        if alarms.level == Level.shutdown:
            state.run_back_s = 0.0
            return "shutdown", reason
        if alarms.level == Level.run_back:
            if state.phase != "run_back":
                self._begin_run_back(now)
            state.run_back_s += counted_s
            state.dwelt_s += now.step_s
            return "run_back", reason
        if state.phase == "run_back" and state.dwelt_s < self.config.run_back.dwell_s:
            state.dwelt_s += now.step_s
            dwell_s = self.config.run_back.dwell_s
            return "run_back", f"the cause has cleared; the plant rests at the run-back for {dwell_s:g} s"
        if state.held_by is not None and alarms.level < Level.hold:
            return "hold", f"hold requested by {state.held_by}"
        if alarms.level == Level.hold and not self._descends_through_hold():
            return "hold", reason
        return None

    def _descends_through_hold(self) -> bool:
        """Whether a person has asked to come down during an alarm's hold, which overrides that hold."""
        state, sequencer = self.state, self.sequencer
        under_way = sequencer is not None and bool(sequencer.state.edges)
        return state.descent_asked and state.held_by is None and under_way

    def _begin_run_back(self, now: Situation) -> None:
        """Start the timers of a run-back, and report it if there have been too many of late."""
        state, config = self.state, self.config.run_back
        state.run_back_s = state.dwelt_s = 0.0
        if now.in_control:
            recent_s = [at_s for at_s in state.run_backs_s if now.time_s - at_s < config.window_s]
            state.run_backs_s = [*recent_s, now.time_s]
            if len(recent_s) >= config.retries:
                message = (
                    f"{len(recent_s) + 1} run-backs within {config.window_s:g} s; not returning until a reset"
                )
                state.pending.append(["run_back_limit", "plant", message])

    def note_ramping(self) -> None:
        """Restart a run-back's dwell, which counts from when its set points stop moving."""
        self.state.dwelt_s = 0.0

    def _enter(self, phase: Phase, reason: str, now: Situation, events: list[Event]) -> None:
        """Set the phase and its reason, and report a change of phase as an event."""
        state = self.state
        advised = phase in FALLBACKS and not now.in_control
        if advised:
            reason += _ADVICE_NOTE
        if phase != state.phase or advised != state.advised:
            if phase not in TRANSITIONS[state.phase]:
                raise AssertionError(f"no transition from {state.phase} to {phase}")
            by_alarm = phase in FALLBACKS and self.alarms.level >= Level.hold
            is_advice = not now.in_control and phase != "steady"
            events.append(Event("state", phase, reason, is_advice, cause=self.cause if by_alarm else None))
        state.phase, state.reason, state.advised = phase, reason, advised

    def restrain(
        self, proposal: Sequence[float], share: float, reason: str, now: Situation
    ) -> Sequence[float]:
        """Cut this cycle's planned move down to a share of it, as a stage has asked, and say so."""
        assert self.sequencer is not None  # nothing else proposes a move
        proposal = self.sequencer.restrain(proposal, max(share, 0.0), reason, now)
        self.state.reason = self.sequencer.reason
        self.state.waiting_for = self.state.waiting_for or self.sequencer.waiting_for
        return proposal

    def take_back(self, ramps: Sequence[Ramp], now: Situation) -> Sequence[float]:
        """This cycle's part of undoing a rise, as a stage has asked."""
        proposal = list(now.current)
        for index, goal, rate_per_s, _ in ramps:
            proposal[index] = approach(proposal[index], goal, rate_per_s * now.step_s)
        self.state.reason = "taking back a rise that the plant did not answer as predicted"
        self.state.reason += "" if now.in_control else _ADVICE_NOTE
        return proposal

    def note_objection(self, objection: str) -> str:
        """The guard has refused the planned move. Returns the state's reason, with the objection."""
        if self.sequencer:
            self.sequencer.disturb()
            self.state.waiting_for = objection
        return f"{self.state.reason}; the guard objects: {objection}"

    def next_step(self) -> str:
        """What the controller will do first if it is given control now, in one sentence."""
        phase, plan = self.state.phase, self.plan
        if phase in ("shutdown", "run_back"):
            values = getattr(self._guard_config, phase)
            written = ", ".join(f"{name} to {value:g}" for name, value in values.items())
            if phase == "shutdown":
                return f"A shutdown is latched, so it will at once set {written}."
            return f"A run-back is due, so it will lower {written}."
        if phase == "hold":
            return "It will hold the plant."
        if plan.edges:
            return f"It will move the plant to {plan.path[-1]}, in {plan.mode} mode."
        return "It will keep the set points where they are."
