"""`Controller.step` has no I/O, clock, thread or randomness. The runtime, the rig and replay all call it."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from smr_edge.config.controller import Config
from smr_edge.config.slips import slip_facts, with_slips_mended
from smr_edge.controller.migrations import STATE_VERSION, migrated
from smr_edge.controller.stages import Stages
from smr_edge.core.decision import Authority, Decision, Event, Inputs, Reply, Request
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact, Readings, State
from smr_edge.core.frame import Frame, Quality
from smr_edge.guard.handover import Handover, HandoverMemory
from smr_edge.guard.permit import PermitState, StartPermit
from smr_edge.guard.setpoints import Guard, GuardMemory
from smr_edge.supervision import requests
from smr_edge.supervision.corroboration import Corroboration, CorroborationState
from smr_edge.supervision.facts import FactFinder
from smr_edge.supervision.pilot import Situation
from smr_edge.supervision.supervisor import Supervisor

_NO_INPUTS = Inputs()
_VIRTUAL = int(Quality.VIRTUAL)
_LONGEST_STEP_PERIODS = 3  # a late scan does not earn a large move


def _disowned(frame: Frame) -> Frame:
    """Another plant's readings must latch nothing here, and must not enter this plant's history."""
    values, quality = np.full_like(frame.values, np.nan), np.full_like(frame.quality, Quality.BAD)
    return Frame(frame.time_s, values, quality, (math.nan,) * len(frame.readbacks), frame.handshake)


class Controller:
    def __init__(self, config: Config, authority: Authority | None = None, controller_id: int = 1) -> None:
        authority = authority or config.authority
        if authority == "autonomous" and (missing := config.missing_for_autonomy()):
            raise InputError(missing)
        plant = config.plant
        self.config = config  # as the user wrote it
        self._slip_facts = slip_facts(config)
        config = with_slips_mended(config)
        self._guard_config = config.guard
        self.authority = authority  # the most that it may take
        self.controller_id = config.controller_id or controller_id
        self.stages = Stages(config)
        self._permit = StartPermit(plant, config.guard, self.controller_id, config.period_s)
        self.supervisor = Supervisor(config, authority, self._permit, self.stages.forbids)
        self._finder = FactFinder(config)
        self._corroboration = Corroboration(config)
        self._guard = Guard(plant, config.guard)
        self._handover = Handover(
            plant.identity,
            self.controller_id,
            max(config.guard.handshake_timeout_s, _LONGEST_STEP_PERIODS * config.period_s),
            authority,
        )
        self._virtual_allowed = {plant.channel_index[name] for name in config.supervision.virtual_permissives}
        self.cycle = 0
        self.time_s: float | None = None
        self._in_control = False
        self._objection: str | None = None

    def step(self, frame: Frame, inputs: Inputs = _NO_INPUTS) -> Decision:
        stages, supervisor = self.stages, self.supervisor
        time_s, period_s = frame.time_s, self.config.period_s
        elapsed_s = period_s if self.time_s is None else time_s - self.time_s
        step_s = min(elapsed_s, _LONGEST_STEP_PERIODS * period_s) if elapsed_s > 0 else period_s
        self.cycle, self.time_s = self.cycle + 1, time_s
        if elapsed_s > step_s:
            supervisor.alarms.discount(elapsed_s - step_s)
        events: list[Event] = []

        if frame.handshake.identity not in (None, self.config.plant.identity):
            frame = _disowned(frame)
        readings = stages.validate(frame)
        detection, readings = stages.detect(readings)
        recognition = stages.recognise(readings)
        margins = stages.bound(readings)

        values = readings.values.tolist()
        trusted = self._trusted(readings, values)
        facts = self._finder.find(readings, values, trusted, recognition, detection, margins)
        facts += stages.match(readings, frame.readbacks)
        facts += (*inputs.facts, *readings.facts, *stages.failures, *self._slip_facts)
        stages.failures.clear()
        facts = self._corroboration.weigh(facts, readings, detection, supervisor.alarms.latched, step_s)
        if not self._in_control:
            step_s = period_s
        current = self._take_control(frame, facts, events)
        supervisor.weigh(
            facts, self._unread(frame) if supervisor.alarms.records else (), time_s, step_s, events
        )

        why_not_writing = None if self._in_control else self._handover.why_not_engaged(time_s)
        blocker = self._guard.blocker(trusted)
        now = Situation(
            time_s, step_s, values, trusted, current, recognition, self._in_control, why_not_writing, blocker
        )
        replies = tuple([self._answer(request, now, events) for request in inputs.requests])
        setpoints = self._guard.commit(self._guarded_move(now, events), time_s, self._in_control)
        if self._in_control:
            self._permit.note_written(setpoints, time_s)
        if supervisor.memory.phase == "shutdown":
            self._permit.note_shutdown(setpoints if self._in_control else current)
        reason = self._note_objection(events)
        return Decision(
            self.cycle,
            time_s,
            "autonomous" if self._in_control else "advisory",
            supervisor.memory.phase,
            reason,
            readings,
            recognition,
            detection,
            margins,
            supervisor.plan,
            supervisor.alarms.shown,
            setpoints,
            self._handover.command(setpoints),
            tuple(events),
            replies,
            supervisor.cause,
            supervisor.memory.held_by,
            stages.blamed,
        )

    def _unread(self, frame: Frame) -> list[str]:
        """The channels whose device gave no fresh answer in this scan."""
        codes = frame.quality.tobytes()
        if Quality.MISSING not in codes and Quality.STALE not in codes:
            return []
        names = self.config.plant.channel_index
        return [
            name for name, code in zip(names, codes, strict=True) if code in (Quality.MISSING, Quality.STALE)
        ]

    def on_taking_control(self) -> str:
        """What the controller will do first if it is given control now, in one sentence."""
        memory, plan = self.supervisor.memory, self.supervisor.plan
        if memory.phase in ("shutdown", "run_back"):
            values = getattr(self._guard_config, memory.phase)
            written = ", ".join(f"{name} to {value:g}" for name, value in values.items())
            if memory.phase == "shutdown":
                return f"A shutdown is latched, so it will at once set {written}."
            return f"A run-back is due, so it will lower {written}."
        if memory.phase == "hold":
            return "It will hold the plant."
        if plan.edges:
            return f"It will move the plant to {plan.path[-1]}, in {plan.mode} mode."
        return "It will keep the set points where they are."

    def _trusted(self, readings: Readings, values: list[float]) -> list[float]:
        codes = readings.quality.tobytes()
        if _VIRTUAL not in codes:
            return values
        return [
            math.nan if code == _VIRTUAL and index not in self._virtual_allowed else value
            for index, (code, value) in enumerate(zip(codes, values, strict=True))
        ]

    def _take_control(self, frame: Frame, facts: list[Fact], events: list[Event]) -> list[float]:
        facts += self._handover.observe(frame.handshake, frame.time_s)
        if frame.handshake.clock_stalled:
            facts.append(Fact("clock_stalled", "plant", "the plant's clock has stalled; using the box's"))
        engaged = self._handover.engaged
        if any(fact.kind == "state_lost" for fact in facts):
            self._permit.withdraw("the saved state is in doubt")
        lowered = self._permit.observe(
            frame.readbacks, frame.handshake, self._handover.memory.beat, frame.time_s
        )
        # What someone else has lowered is taken as it reads, and is never written back.
        current = self._guard.track(
            frame.readbacks, frame.time_s, engaged and self._in_control and not lowered
        )
        if lowered and self.supervisor.pilot and self.authority == "autonomous":
            self.supervisor.pilot.leave_course()
        facts += [Fact("stale_input", name, f"{name} does not read back") for name in self._guard.unread]
        if engaged != self._in_control:
            self._in_control = engaged
            message = (
                "writing set points, from the plant's present ones" if engaged else "writing no set points"
            )
            events.append(Event("authority", "autonomous" if engaged else "advisory", message))
            if self.supervisor.pilot:
                self.supervisor.pilot.leave_course()
        return current

    def _answer(self, request: Request, now: Situation, events: list[Event]) -> Reply:
        if request.action == "autonomous" and self.authority == "advisory":
            reply = Reply(False, "this controller was started in advisory authority, and never writes")
        elif request.action in ("autonomous", "advisory"):
            self._handover.memory.handed_over = request.action == "advisory"
            next_step = f". {self.on_taking_control()}" if request.action == "autonomous" else ""
            reply = Reply(True, f"{request.action} authority is selected{next_step}")
        elif request.action == "model":
            change, refused, cause = request.subject.partition(" refused: ")
            request, reply = request._replace(subject=change), Reply(not refused, cause or "done")
        else:
            reply = requests.handle(self.supervisor, request, now, events)
        outcome = "accepted" if reply.accepted else "refused"
        message = f"{outcome}{f' from {request.sender}' if request.sender else ''}: {reply.message}"
        events.append(Event("request", f"{request.action} {request.subject}".strip(), message))
        return reply

    def _guarded_move(self, now: Situation, events: list[Event]) -> list[float]:
        supervisor = self.supervisor
        proposal: Sequence[float] | None
        try:
            proposal = supervisor.decide(now, events)
        except Exception as error:  # the planner is a learned part too
            self.stages.failures.append(Fact("stage_failed", "planning", f"{type(error).__name__}: {error}"))
            proposal = None
        phase = supervisor.memory.phase
        if proposal is not None:
            may_increase = supervisor.may_increase and self._is_permitted(proposal, now)
            return self._guard.check(proposal, now.trusted, now.step_s, may_increase)
        allowed = self._guard.fall_back(phase if phase in ("run_back", "shutdown") else "hold", now.step_s)
        if now.in_control and allowed != now.current:
            supervisor.note_ramping()
        return allowed

    def _is_permitted(self, proposal: Sequence[float], now: Situation) -> bool:
        """The pilot keeps to the start permit. This check does not rely on that."""
        if proposal is now.current or self.authority == "advisory":
            return True
        pairs = enumerate(zip(proposal, now.current, strict=True))
        return self._permit.allows({index: wanted for index, (wanted, present) in pairs if wanted != present})

    def _note_objection(self, events: list[Event]) -> str:
        objection, reason = self._guard.objection, self.supervisor.memory.reason
        if not self._in_control:
            objection = None
        if objection and objection != self._objection:
            events.append(Event("guard", "refused", objection))
        self._objection = objection
        if objection and self.supervisor.pilot:
            self.supervisor.pilot.disturb()
            self.supervisor.memory.waiting_for = objection
        return f"{reason}; the guard objects: {objection}" if objection else reason

    def snapshot(self) -> State:
        return {
            "version": STATE_VERSION,
            "cycle": self.cycle,
            "time_s": self.time_s,
            "in_control": self._in_control,
            "objection": self._objection,
            "failures": [list(fact[:3]) for fact in self.stages.failures],
            "broken_limits": list(self._finder.broken_limits),
            "handover": asdict(self._handover.memory),
            "guard": asdict(self._guard.memory),
            "permit": asdict(self._permit.state),
            "corroboration": asdict(self._corroboration.state),
            "supervisor": self.supervisor.snapshot(),
            "stages": self.stages.snapshot(),
        }

    def restore(self, state: State) -> None:
        """Continue exactly where `snapshot` was taken."""
        state = migrated(state)
        self.cycle, self.time_s = state["cycle"], state["time_s"]
        self._in_control, self._objection = state["in_control"], state["objection"]
        self._finder.broken_limits = state["broken_limits"]
        self._handover.memory = HandoverMemory(**state["handover"])
        self._guard.memory = GuardMemory(**state["guard"])
        if state["permit"] and len(state["permit"]["ceiling"]) == len(self.config.plant.setpoints):
            self._permit.state = PermitState(**state["permit"])
        self._corroboration.state = CorroborationState(**state["corroboration"])
        self.supervisor.restore(state["supervisor"])
        self.stages.restore(state["stages"])
        self.stages.failures = [Fact(*fact) for fact in state["failures"]]

    def restart(self, state: State, unsaved_s: float = 15.0) -> None:
        """Take up latches, timers, target, baselines and costs, but read the plant afresh before writing.

        `unsaved_s` is the longest that the controller can have run on after `state` was saved.
        """
        guard = self._guard.memory
        self.restore(state)
        self._permit.note_restart(unsaved_s)
        self._handover.memory = HandoverMemory(self._handover.memory.handed_over, self._handover.memory.beat)
        self._guard.memory, self._in_control = guard, False
        if self.supervisor.pilot:
            self.supervisor.pilot.leave_course()
