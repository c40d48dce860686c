"""`Controller.step` has no I/O, clock, thread or randomness. The runtime, the rig and replay all call it."""

import copy
import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from smr_edge.config.controller import Config
from smr_edge.controller.stages import Stages
from smr_edge.core.decision import Authority, Decision, Event, Inputs, Reply, Request
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Fact, Readings, State
from smr_edge.core.frame import Frame, Quality
from smr_edge.guard.handover import Handover, HandoverMemory
from smr_edge.guard.setpoints import Guard, GuardMemory
from smr_edge.supervision import requests
from smr_edge.supervision.facts import FactFinder
from smr_edge.supervision.pilot import Situation
from smr_edge.supervision.supervisor import Supervisor

STATE_VERSION = 1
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
        self.config = config
        self.authority = authority  # the most that it may take
        self.controller_id = config.controller_id or controller_id
        self.stages = Stages(config)
        self.supervisor = Supervisor(config, self.stages.forbids)
        self._finder = FactFinder(config)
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
        facts = self._finder.find(values, trusted, recognition, detection, margins)
        facts += stages.match(readings, frame.readbacks)
        facts += (*inputs.facts, *readings.facts, *stages.failures)
        stages.failures.clear()
        if not self._in_control:
            step_s = period_s
        current = self._take_control(frame, facts, events)
        supervisor.weigh(facts, time_s, events)
        replies = tuple([self._answer(request, time_s, events) for request in inputs.requests])

        now = Situation(time_s, step_s, values, trusted, current, recognition, self._in_control)
        setpoints = self._guard.commit(self._guarded_move(now, events), time_s, self._in_control)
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
        )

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
        current = self._guard.track(frame.readbacks, frame.time_s, engaged and self._in_control)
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

    def _answer(self, request: Request, time_s: float, events: list[Event]) -> Reply:
        if request.action == "autonomous" and self.authority == "advisory":
            reply = Reply(False, "this controller was started in advisory authority, and never writes")
        elif request.action in ("autonomous", "advisory"):
            self._handover.memory.handed_over = request.action == "advisory"
            reply = Reply(True, f"{request.action} authority is selected")
        elif request.action == "model":
            change, refused, cause = request.subject.partition(" refused: ")
            request, reply = request._replace(subject=change), Reply(not refused, cause or "done")
        else:
            reply = requests.handle(self.supervisor, request, time_s, events)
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
            return self._guard.check(proposal, now.trusted, now.step_s, supervisor.may_increase)
        allowed = self._guard.fall_back(phase if phase in ("run_back", "shutdown") else "hold", now.step_s)
        if now.in_control and allowed != now.current:
            supervisor.note_ramping()
        return allowed

    def _note_objection(self, events: list[Event]) -> str:
        objection, reason = self._guard.objection, self.supervisor.memory.reason
        if not self._in_control:
            objection = None
        if objection and objection != self._objection:
            events.append(Event("guard", "refused", objection))
        self._objection = objection
        if objection and self.supervisor.pilot:
            self.supervisor.pilot.disturb()
        return f"{reason}; the guard objects: {objection}" if objection else reason

    def snapshot(self) -> State:
        return {
            "version": STATE_VERSION,
            "cycle": self.cycle,
            "time_s": self.time_s,
            "in_control": self._in_control,
            "objection": self._objection,
            "failures": [list(fact) for fact in self.stages.failures],
            "broken_limits": list(self._finder.broken_limits),
            "handover": asdict(self._handover.memory),
            "guard": asdict(self._guard.memory),
            "supervisor": self.supervisor.snapshot(),
            "stages": self.stages.snapshot(),
        }

    def restore(self, state: State) -> None:
        """Continue exactly where `snapshot` was taken."""
        if state.get("version") != STATE_VERSION:
            raise InputError(
                f"the controller's state has version {state.get('version')}, not {STATE_VERSION}"
            )
        state = copy.deepcopy(state)
        self.cycle, self.time_s = state["cycle"], state["time_s"]
        self._in_control, self._objection = state["in_control"], state["objection"]
        self._finder.broken_limits = state["broken_limits"]
        self._handover.memory = HandoverMemory(**state["handover"])
        self._guard.memory = GuardMemory(**state["guard"])
        self.supervisor.restore(state["supervisor"])
        self.stages.restore(state["stages"])
        self.stages.failures = [Fact(*fact) for fact in state["failures"]]

    def restart(self, state: State) -> None:
        """Take up latches, timers, target, baselines and costs, but read the plant afresh before writing."""
        guard = self._guard.memory
        self.restore(state)
        self._handover.memory = HandoverMemory(self._handover.memory.handed_over, self._handover.memory.beat)
        self._guard.memory, self._in_control = guard, False
        if self.supervisor.pilot:
            self.supervisor.pilot.leave_course()
