"""The state machine. The highest consequence among the active alarms picks the state."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, dataclass, field

from smr_edge.config.controller import Config
from smr_edge.config.graph import Node
from smr_edge.config.supervision import Level
from smr_edge.core.decision import FALLBACKS, Authority, Event, Phase, Plan
from smr_edge.core.findings import Fact, State
from smr_edge.guard.permit import StartPermit
from smr_edge.supervision.alarm_record import AlarmRecord
from smr_edge.supervision.alarms import Alarms
from smr_edge.supervision.corroboration import safe_side_note
from smr_edge.supervision.pilot import Pilot, Restriction, Situation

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
class SupervisorMemory:
    phase: Phase = "starting"
    reason: str = "waiting for the plant"
    advised: bool = False  # the state is a fallback that is not being written
    held_by: str | None = None  # the operator who asked for a hold
    descent_asked: bool = False  # a person has asked to come down during the present alarm's hold
    pending: list[list[str]] = field(default_factory=list)  # facts to report in the next cycle
    waiting_for: str | None = None  # what kept the plant from moving toward its target in the last cycle
    # These two count only while the controller is in control.
    held_s: float = 0.0
    run_back_s: float = 0.0
    dwelt_s: float = 0.0
    run_backs_s: list[float] = field(default_factory=list)  # when the recent ones began


class Supervisor:
    """Owns the alarms and the pilot, and chooses between a planned move and a fallback in each cycle."""

    def __init__(
        self, config: Config, authority: Authority, permit: StartPermit, forbids: Callable[[Node], str | None]
    ) -> None:
        self.config = config.supervision
        self.alarms = Alarms(self.config)
        self.permit = permit
        self.pilot = Pilot(config, config.graph, forbids) if config.graph else None
        self.memory = SupervisorMemory()
        self._may_write = authority == "autonomous"  # mere advice starts nothing, and waits for nothing

    @property
    def plan(self) -> Plan:
        return self.pilot.plan if self.pilot else Plan()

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

    def weigh(
        self, facts: list[Fact], unread: Collection[str], time_s: float, step_s: float, events: list[Event]
    ) -> None:
        """Turn this cycle's facts, and the supervisor's own, into alarms."""
        memory = self.memory
        if memory.pending:
            facts += [Fact(kind, subject, message) for kind, subject, message in memory.pending]
            memory.pending = []
        if memory.held_s > self.config.hold.longest_s:
            message = f"the plant was held for over {self.config.hold.longest_s:g} s"
            facts.append(Fact("hold_expired", "plant", message))
        if memory.run_back_s > self.config.run_back.longest_s and self.alarms.level == Level.run_back:
            facts += self._run_back_expired()
        if self.pilot:
            facts += self.pilot.facts()
            if self._may_write:
                facts += self._waiting_facts(self.pilot)
        if facts or self.alarms.records:
            self.alarms.update(facts, unread, time_s, step_s, events)

    def _run_back_expired(self) -> list[Fact]:
        """A cause that the other instruments speak against leaves the plant run back, and no lower."""
        causes = self.alarms.fallback_causes
        if not causes:
            return []
        instruments = tuple(
            name for name in causes[0].rests_on if all(name in each.rests_on for each in causes)
        )
        message = f"the run-back did not clear its cause: {causes[0].message}"
        message += safe_side_note(instruments) if instruments else ""
        return [Fact("run_back_expired", "plant", message, instruments)]

    def _waiting_facts(self, pilot: Pilot) -> list[Fact]:
        """Whatever keeps the plant from its target until a person acts."""
        facts, target = [], pilot.memory.target
        if self.permit.state.lowered_from:
            message = (
                f"something other than this controller lowered {', '.join(self.permit.lowered_setpoints())}; "
                "the plant will not be raised until a person requests a target"
            )
            facts.append(Fact("lowered_elsewhere", "plant", message))
        if target and pilot.memory.withheld:
            facts.append(Fact("target_withheld", target, self.withheld_message(target)))
        if target and self.memory.waiting_for:
            message = f"the plant is kept from {target}: {self.memory.waiting_for}"
            facts.append(Fact("kept_from_target", target, message))
        return facts

    def withheld_message(self, target: str) -> str:
        return f"not rising to {target} until a person requests it: {self.permit.state.withdrawn_because}"

    def apply_permit(self) -> None:
        """Withhold a target that lies above what a person has allowed."""
        pilot = self.pilot
        if pilot and self._may_write:
            target = pilot.memory.target
            pilot.withhold(
                target is not None and not self.permit.allows(pilot.atlas.points[target].setpoints)
            )

    def decide(self, now: Situation, events: list[Event]) -> Sequence[float] | None:
        """Take the next state. Returns the planned set points, or None where a fallback rules."""
        memory, pilot = self.memory, self.pilot
        counted_s = now.step_s if now.in_control else 0.0
        memory.held_s = memory.held_s + counted_s if self.alarms.holding else 0.0
        memory.descent_asked &= self.alarms.holding
        memory.waiting_for = None
        self.apply_permit()
        if fallback := self._fallback(now, counted_s):
            self._fall_back(*fallback, now, events)
            return None
        if memory.phase == "starting" and not any(value == value for value in now.values):
            return now.current
        if pilot is None:
            self._enter("steady", "watching; no graph is configured", now, events)
            return now.current
        proposal = pilot.fly(now, self.restriction, events)
        reason, target = pilot.reason, pilot.memory.target
        if target and pilot.memory.withheld:
            reason = f"{reason}; {self.withheld_message(target)}"
        if pilot.plan.edges:
            memory.waiting_for = pilot.waiting_for if now.in_control else "no set point is being written"
        self._enter("transition" if pilot.plan.edges else "steady", reason, now, events)
        return proposal

    def _fall_back(self, phase: Phase, reason: str, now: Situation, events: list[Event]) -> None:
        memory, pilot = self.memory, self.pilot
        if pilot and phase != "shutdown" and memory.phase not in FALLBACKS and now.in_control:
            pilot.keep_place(now.current)
        self._enter(phase, reason, now, events)
        if pilot is None:
            return
        if phase == "hold":
            pilot.pause(now, events)
            if pilot.plan.edges and self.alarms.level < Level.hold:
                memory.waiting_for = reason
            return
        pilot.leave_course()
        if phase == "shutdown" and pilot.memory.target:
            pilot.set_target(None, None)  # a reset must not start the plant

    def _fallback(self, now: Situation, counted_s: float) -> tuple[Phase, str] | None:
        """The fallback that rules now, with its reason, if any does."""
        memory, alarms = self.memory, self.alarms
        reason = alarms.ruling.message if alarms.ruling else ""
        if alarms.level == Level.shutdown:
            memory.run_back_s = 0.0
            return "shutdown", reason
        if alarms.level == Level.run_back:
            if memory.phase != "run_back":
                self._begin_run_back(now)
            memory.run_back_s += counted_s
            memory.dwelt_s += now.step_s
            return "run_back", reason
        if memory.phase == "run_back" and memory.dwelt_s < self.config.run_back.dwell_s:
            memory.dwelt_s += now.step_s
            dwell_s = self.config.run_back.dwell_s
            return "run_back", f"the cause has cleared; the plant rests at the run-back for {dwell_s:g} s"
        if memory.held_by is not None and alarms.level < Level.hold:
            return "hold", f"hold requested by {memory.held_by}"
        if alarms.level == Level.hold and not self._descends_through_hold():
            return "hold", reason
        return None

    def _descends_through_hold(self) -> bool:
        """An alarm's hold gives way to a person who, knowing of it, asks to come down."""
        memory, pilot = self.memory, self.pilot
        under_way = pilot is not None and bool(pilot.memory.edges)
        return memory.descent_asked and memory.held_by is None and under_way

    def _begin_run_back(self, now: Situation) -> None:
        memory, config = self.memory, self.config.run_back
        memory.run_back_s = memory.dwelt_s = 0.0
        if now.in_control:
            recent_s = [at_s for at_s in memory.run_backs_s if now.time_s - at_s < config.window_s]
            memory.run_backs_s = [*recent_s, now.time_s]
            if len(recent_s) >= config.retries:
                message = (
                    f"{len(recent_s) + 1} run-backs within {config.window_s:g} s; not returning until a reset"
                )
                memory.pending.append(["run_back_limit", "plant", message])

    def note_ramping(self) -> None:
        """The dwell of a run-back counts from when its set points stop moving."""
        self.memory.dwelt_s = 0.0

    def _enter(self, phase: Phase, reason: str, now: Situation, events: list[Event]) -> None:
        memory = self.memory
        advised = phase in FALLBACKS and not now.in_control
        if advised:
            reason += _ADVICE_NOTE
        if phase != memory.phase or advised != memory.advised:
            if phase not in TRANSITIONS[memory.phase]:
                raise AssertionError(f"no transition from {memory.phase} to {phase}")
            by_alarm = phase in FALLBACKS and self.alarms.level >= Level.hold
            is_advice = not now.in_control and phase != "steady"
            events.append(Event("state", phase, reason, is_advice, cause=self.cause if by_alarm else None))
        memory.phase, memory.reason, memory.advised = phase, reason, advised

    def snapshot(self) -> State:
        return {
            "memory": asdict(self.memory),
            "alarms": {name: asdict(record) for name, record in self.alarms.records.items()},
            "pilot": self.pilot.snapshot() if self.pilot else None,
        }

    def restore(self, state: State) -> None:
        self.memory = SupervisorMemory(**state["memory"])
        self.alarms.records = {name: AlarmRecord(**record) for name, record in state["alarms"].items()}
        self.alarms.summarise()
        if self.pilot and state["pilot"]:
            self.pilot.restore(state["pilot"])
