"""The state machine. The highest consequence among the active alarms picks the state."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field

from smr_edge.config.controller import Config
from smr_edge.config.graph import Node
from smr_edge.config.supervision import Level
from smr_edge.core.decision import Event, Phase, Plan
from smr_edge.core.findings import Fact, State
from smr_edge.supervision.alarms import Alarms, Record
from smr_edge.supervision.pilot import Pilot, Situation

_ORDINARY: tuple[Phase, ...] = ("steady", "transition", "hold", "run_back", "shutdown")
TRANSITIONS: dict[Phase, tuple[Phase, ...]] = {
    "starting": ("starting", *_ORDINARY),
    "steady": _ORDINARY,
    "transition": _ORDINARY,
    "hold": _ORDINARY,
    "run_back": _ORDINARY,
    "shutdown": ("steady", "hold", "run_back", "shutdown"),  # a reset never starts the plant by itself
}


@dataclass
class SupervisorMemory:
    phase: Phase = "starting"
    reason: str = "waiting for the plant"
    held_by: str | None = None  # the operator who asked for a hold
    pending: list[list[str]] = field(default_factory=list)  # facts to report in the next cycle
    # These two count only while the controller is in control.
    held_s: float = 0.0
    run_back_s: float = 0.0
    dwelt_s: float = 0.0
    run_backs_s: list[float] = field(default_factory=list)  # when the recent ones began


class Supervisor:
    def __init__(self, config: Config, forbids: Callable[[Node], str | None]) -> None:
        self.config = config.supervision
        self.alarms = Alarms(self.config)
        self.pilot = Pilot(config.plant, config.graph, self.config, forbids) if config.graph else None
        self.memory = SupervisorMemory()

    @property
    def plan(self) -> Plan:
        return self.pilot.plan if self.pilot else Plan()

    @property
    def may_increase(self) -> bool:
        return self.alarms.level == Level.warn

    def weigh(self, facts: list[Fact], time_s: float, events: list[Event]) -> None:
        """Turn this cycle's facts, and the supervisor's own, into alarms."""
        memory = self.memory
        if memory.pending:
            facts += [Fact(*fact) for fact in memory.pending]
            memory.pending = []
        if memory.held_s > self.config.hold.longest_s:
            facts.append(Fact("hold_expired", "plant", f"held for over {self.config.hold.longest_s:g} s"))
        if memory.run_back_s > self.config.run_back.longest_s and self.alarms.level == Level.run_back:
            facts.append(Fact("run_back_expired", "plant", "the run-back did not clear its cause"))
        if self.pilot:
            facts += self.pilot.facts()
        if facts or self.alarms.records:
            self.alarms.update(facts, time_s, events)

    def decide(self, now: Situation, events: list[Event]) -> Sequence[float] | None:
        """Take the next state. Returns the planned set points, or None where a fallback rules."""
        memory, alarms = self.memory, self.alarms
        counted_s = now.step_s if now.in_control else 0.0
        memory.held_s = memory.held_s + counted_s if alarms.holding else 0.0
        fallback = self._fallback(now, counted_s)
        if fallback:
            self._enter(*fallback, events)
            if self.pilot and fallback[0] == "hold":
                self.pilot.disturb()
            elif self.pilot:
                self.pilot.leave_course()
                if fallback[0] == "shutdown" and self.pilot.memory.target:
                    self.pilot.set_target(None, None)  # a reset must not start the plant
            return None
        if memory.phase == "starting" and not any(value == value for value in now.values):
            return now.current
        if self.pilot is None:
            self._enter("steady", "watching; no graph is configured", events)
            return now.current
        proposal = self.pilot.fly(now, self.may_increase, events)
        self._enter("transition" if self.pilot.plan.edges else "steady", self.pilot.reason, events)
        return proposal

    def _fallback(self, now: Situation, counted_s: float) -> tuple[Phase, str] | None:
        memory, alarms = self.memory, self.alarms
        if alarms.level == Level.shutdown:
            memory.run_back_s = 0.0
            return "shutdown", alarms.cause
        if alarms.level == Level.run_back:
            if memory.phase != "run_back":
                self._begin_run_back(now)
            memory.run_back_s += counted_s
            memory.dwelt_s += now.step_s
            return "run_back", alarms.cause
        if memory.phase == "run_back" and memory.dwelt_s < self.config.run_back.dwell_s:
            memory.dwelt_s += now.step_s
            return "run_back", memory.reason
        if alarms.level == Level.hold:
            return "hold", alarms.cause
        return None if memory.held_by is None else ("hold", f"hold requested by {memory.held_by}")

    def _begin_run_back(self, now: Situation) -> None:
        memory, config = self.memory, self.config.run_back
        memory.run_back_s = memory.dwelt_s = 0.0
        if now.in_control:
            recent_s = [at_s for at_s in memory.run_backs_s if now.time_s - at_s < config.window_s]
            memory.run_backs_s = [*recent_s, now.time_s]
            if len(recent_s) >= config.retries:
                message = f"{len(recent_s) + 1} run-backs within {config.window_s:g} s; not returning"
                memory.pending.append(["run_back_limit", "plant", message])

    def note_ramping(self) -> None:
        """The dwell of a run-back counts from when its set points stop moving."""
        self.memory.dwelt_s = 0.0

    def _enter(self, phase: Phase, reason: str, events: list[Event]) -> None:
        memory = self.memory
        if phase != memory.phase:
            if phase not in TRANSITIONS[memory.phase]:
                raise AssertionError(f"no transition from {memory.phase} to {phase}")
            events.append(Event("state", phase, reason))
        memory.phase, memory.reason = phase, reason

    def snapshot(self) -> State:
        return {
            "memory": asdict(self.memory),
            "alarms": {name: asdict(record) for name, record in self.alarms.records.items()},
            "pilot": self.pilot.snapshot() if self.pilot else None,
        }

    def restore(self, state: State) -> None:
        self.memory = SupervisorMemory(**state["memory"])
        self.alarms.records = {name: Record(**record) for name, record in state["alarms"].items()}
        self.alarms.summarise()
        if self.pilot and state["pilot"]:
            self.pilot.restore(state["pilot"])
