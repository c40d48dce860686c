"""The controller's step, which the runtime, the rig and replay all call."""

import math
from collections.abc import Collection, Sequence
from typing import Annotated

import numpy as np

from smr_edge.config.controller import Config
from smr_edge.config.slips import slip_facts, with_slips_mended
from smr_edge.controller.migrations import STATE_VERSION, migrated
from smr_edge.controller.output import Output
from smr_edge.controller.pair import Pair
from smr_edge.core.decision import Authority, Decision, Event, Inputs, Reply, Request
from smr_edge.core.errors import InputError
from smr_edge.core.findings import Findings
from smr_edge.core.frame import Frame, Quality
from smr_edge.core.state import Saved, Snapshot, Stateful
from smr_edge.guard.setpoints import LONGEST_STEP_PERIODS
from smr_edge.stages.pipeline import Pipeline
from smr_edge.stages.stage import Move
from smr_edge.supervision import requests
from smr_edge.supervision.situation import Situation
from smr_edge.supervision.supervisor import Supervisor

_NO_INPUTS = Inputs()


class Controller(Stateful):
    """Turns each frame into a decision. `authority` is the most that it may take."""

    cycle: Annotated[int, Saved("cycle")]
    time_s: Annotated[float | None, Saved("time_s")]  # of the last frame
    pipeline: Annotated[Pipeline, Saved("pipeline")]
    supervisor: Annotated[Supervisor, Saved("supervisor")]
    output: Annotated[Output, Saved("output")]
    pair: Annotated[Pair, Saved("pair")]

    def __init__(self, config: Config, authority: Authority | None = None, controller_id: int = 1) -> None:
        self.config = config  # as the user wrote it
        self.authority = authority or config.authority
        if self.authority == "autonomous" and (missing := config.missing_for_autonomy()):
            raise InputError(missing)
        self.controller_id = config.controller_id or controller_id
        self._slip_facts = slip_facts(config)
        mended = with_slips_mended(config)
        self.cycle = 0
        self.time_s = None
        self.pipeline = Pipeline(mended)
        self.output = Output(mended, self.authority, self.controller_id)
        self.supervisor = Supervisor(
            mended.with_default_rules(self.pipeline.rules()),
            self.authority,
            self.output.permit,
            self.pipeline.forbids,
        )
        self.pair = Pair(mended, self.authority, self.controller_id, self.supervisor, self.output)

    def step(self, frame: Frame, inputs: Inputs = _NO_INPUTS) -> Decision:
        """Run one cycle. It uses no I/O, clock, thread or randomness, so a replay gives the same decision."""
        supervisor, output, pair = self.supervisor, self.output, self.pair
        events: list[Event] = []
        step_s = self._advance_time(frame.time_s)

        # 1. The stages interpret the frame.
        findings = self.pipeline.step(
            self._blanked_if_foreign(frame), supervisor.planned, supervisor.alarms.discredited
        )
        facts = [*findings.facts, *inputs.facts, *self._slip_facts]
        # 2. The handshake and the read-backs show who is in control, and where the plant is.
        pairing = pair.hear(inputs.peer)
        output.read_handshake(findings.frame, pairing, facts)
        if pairing:
            pair.follow(inputs.peer, frame.time_s, events)
        now = output.observe(findings, facts, step_s, events, pair.state)
        if pairing:
            now = pair.take_role(now, facts, events)
        supervises = not pair.state.following  # otherwise the supervisor is a copy of the peer's
        if supervises and output.plant_was_moved:
            supervisor.abandon_route()
        # 3. The demand or the schedule may set a target. The consequence table turns the facts into alarms.
        if supervises:
            try:
                supervisor.dispatch(facts, findings, inputs.clock_offset_s, now, events)
            except Exception as error:  # it asks the planner how long a move takes
                self.pipeline.note_failure("dispatch", error)
            supervisor.weigh(facts, findings, now, events)
        # 4. Requests are answered.
        replies = tuple([self._answer(request, now, events) for request in inputs.requests])
        # 5. The supervisor picks a planned move or a fallback, and the guard checks it.
        allowed = self._guarded_move(findings, now, events) if supervises else list(now.current)
        setpoints = output.commit(allowed, supervisor.state.phase, now, events)
        reason = supervisor.note_objection(output.objection) if output.objection else supervisor.state.reason
        command = output.handover.command(setpoints)
        pair_status = pair.end_cycle(events) if pairing else None

        return Decision(
            cycle=self.cycle,
            time_s=frame.time_s,
            authority="autonomous" if now.in_control else "advisory",
            state=supervisor.state.phase,
            reason=reason,
            cause=supervisor.cause,
            held_by=supervisor.state.held_by,
            findings=findings,
            plan=supervisor.plan,
            alarms=pair.alarms(),
            setpoints=setpoints,
            command=command,
            events=tuple(events),
            replies=replies,
            dispatch=supervisor.dispatcher.shown if supervisor.dispatcher else None,
            pair=pair_status,
        )

    def _advance_time(self, time_s: float) -> float:
        """Begin the next cycle, and return the time that it counts for."""
        period_s = self.config.period_s
        elapsed_s = period_s if self.time_s is None else time_s - self.time_s
        step_s = min(elapsed_s, LONGEST_STEP_PERIODS * period_s) if elapsed_s > 0 else period_s
        if elapsed_s > step_s:
            self.supervisor.alarms.discount(elapsed_s - step_s)
        self.cycle, self.time_s = self.cycle + 1, time_s
        return step_s

    def _blanked_if_foreign(self, frame: Frame) -> Frame:
        """Another plant's readings must latch nothing here, and must not enter this plant's history."""
        if frame.handshake.identity in (None, self.config.plant.identity):
            return frame
        values, quality = np.full_like(frame.values, np.nan), np.full_like(frame.quality, Quality.BAD)
        return Frame(frame.time_s, values, quality, (math.nan,) * len(frame.readbacks), frame.handshake)

    def _answer(self, request: Request, now: Situation, events: list[Event]) -> Reply:
        """Carry out one request or refuse it, and put that on record."""
        if refusal := self.pair.refusal(request):
            reply = refusal
        elif request.action == "switch_over":
            reply = self.pair.switch_over()
        elif request.action in ("autonomous", "advisory"):
            reply = self._select_authority(request.action)
        else:
            try:
                reply = requests.handle(self.supervisor, request, now, events)
            except Exception as error:  # a new target is planned at once
                self.pipeline.note_failure("planning", error)
                reply = Reply(False, f"it failed partway, so check the target: {error!r}")
        outcome = "accepted" if reply.accepted else "refused"
        sender = f" from {request.sender}" if request.sender else ""
        subject = f"{request.action} {request.subject}".strip()
        events.append(Event("request", subject, f"{outcome}{sender}: {reply.message}"))
        return reply

    def _select_authority(self, asked: Authority) -> Reply:
        if asked == "autonomous" and self.authority == "advisory":
            return Reply(False, "this controller was started in advisory authority, and never writes")
        self.output.handover.select(asked)
        next_step = f". {self.supervisor.next_step()}" if asked == "autonomous" else ""
        return Reply(True, f"{asked} authority is selected{next_step}")

    def _guarded_move(self, findings: Findings, now: Situation, events: list[Event]) -> list[float]:
        """The set points of this cycle's planned move, or of the fallback that rules instead."""
        supervisor = self.supervisor
        try:
            proposal = supervisor.decide(now, events)
        except Exception as error:  # the planner is a learned part too
            self.pipeline.note_failure("planning", error)
            proposal = None
        if proposal is not None and findings.take_back:
            lowered = supervisor.take_back(findings.take_back, now)
            return self.output.check_move(lowered, now, may_increase=False)
        if proposal is not None:
            proposal = self._reviewed(proposal, findings, now)
            return self.output.check_move(proposal, now, supervisor.may_increase)
        phase = supervisor.state.phase
        allowed = self.output.guard.fall_back(
            phase if phase in ("run_back", "shutdown") else "hold", now.step_s
        )
        if now.in_control and allowed != now.current:
            supervisor.note_ramping()
        return allowed

    def _reviewed(self, proposal: Sequence[float], findings: Findings, now: Situation) -> Sequence[float]:
        """The part of a planned move that the stages let through."""
        if proposal is now.current:
            return proposal
        restraint = self.pipeline.review_move(
            Move(now.current, proposal, now.step_s, self.supervisor.planned), findings
        )
        return self.supervisor.restrain(proposal, *restraint, now) if restraint else proposal

    def snapshot(self) -> Snapshot:
        return {"version": STATE_VERSION} | super().snapshot()

    def restore(self, snapshot: Snapshot, changed_stages: Collection[str] = ()) -> None:
        """Continue exactly where a snapshot of any release was taken, except in `changed_stages`."""
        snapshot = migrated(snapshot)
        for name in changed_stages:
            snapshot["pipeline"]["stages"].pop(name, None)
        super().restore(snapshot)

    def restart(
        self, snapshot: Snapshot, unsaved_s: float = 15.0, changed_stages: Collection[str] = ()
    ) -> None:
        """Take up latches, timers, target, baselines and costs, but read the plant afresh before writing.

        `unsaved_s` is the longest that the controller can have run on after the snapshot was saved.
        """
        self.restore(snapshot, changed_stages)
        self.output.note_restart(unsaved_s)
        self.pair.note_restart()
        self.supervisor.abandon_route()
