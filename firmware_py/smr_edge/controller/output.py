"""Decides whether and what the controller may write, from the hand-over, the start permit and the guard."""

import math
from collections.abc import Collection, Sequence
from typing import Annotated

import numpy as np

from smr_edge.config.controller import Config
from smr_edge.core.decision import Authority, Event, Phase
from smr_edge.core.findings import Fact, Findings, Readings
from smr_edge.core.frame import Frame, Quality
from smr_edge.core.peer import PairState
from smr_edge.core.state import Saved, Stateful
from smr_edge.guard.handover import Handover, Pairing, claim_time_s
from smr_edge.guard.permit import StartPermit
from smr_edge.guard.setpoints import LONGEST_STEP_PERIODS, Guard
from smr_edge.supervision.situation import Situation

_BAD, _VIRTUAL = int(Quality.BAD), int(Quality.VIRTUAL)
_FEW_FAILED_SHARE = 0.25  # of the channels; so many may fail one by one while nobody comes to repair them


class Output(Stateful):
    """Finds out whether the controller is in control, and turns a proposal into set points to write."""

    handover: Annotated[Handover, Saved("handover")]
    permit: Annotated[StartPermit, Saved("permit")]
    guard: Annotated[Guard, Saved("guard")]
    in_control: Annotated[bool, Saved("in_control")]
    objection: Annotated[str | None, Saved("objection")]  # why the guard refused the last move

    def __init__(self, config: Config, authority: Authority, controller_id: int) -> None:
        plant = config.plant
        timeout_s = max(config.guard.handshake_timeout_s, LONGEST_STEP_PERIODS * config.period_s)
        self.handover = Handover(plant.identity, controller_id, timeout_s, claim_time_s(config), authority)
        self.permit = StartPermit(plant, config.guard, controller_id, config.period_s)
        self.guard = Guard(plant, config.guard)
        self.in_control = False
        self.objection = None
        self.plant_was_moved = False  # in this cycle: by someone else, or while control changed hands
        self._may_write = authority == "autonomous"
        self._period_s, self._channel_index = config.period_s, plant.channel_index
        self._fresh = [(name, plant.channel_index[name]) for name in config.guard.fresh]
        self._virtual_allowed = {plant.channel_index[name] for name in config.supervision.virtual_permissives}

    def read_handshake(self, frame: Frame, pairing: Pairing | None, facts: list[Fact]) -> None:
        """Find out who controls the plant, and add to `facts` what the handshake shows."""
        facts += self.handover.observe(frame.handshake, frame.time_s, pairing)
        if frame.handshake.clock_stalled:
            facts.append(Fact("clock_stalled", "plant", "the plant's clock has stalled; using the box's"))

    def observe(
        self, findings: Findings, facts: list[Fact], step_s: float, events: list[Event], pair: PairState
    ) -> Situation:
        """Take in the read-backs, and add to `facts` what they show."""
        frame, handover = findings.frame, self.handover
        time_s = frame.time_s + pair.offset_s
        if facts and any(fact.kind == "state_lost" for fact in facts):
            self.permit.withdraw("the saved state is in doubt")
        was_in_control, self.in_control = self.in_control, handover.engaged
        if self.in_control != was_in_control:
            events.append(_authority_event(self.in_control))

        # What someone else has lowered is taken as it reads, and is never written back.
        lowered = not pair.following and self.permit.observe(
            frame.readbacks, frame.handshake, handover.state.beat, time_s
        )
        follows_us = self.in_control and was_in_control and not lowered
        current = self.guard.track(frame.readbacks, time_s, follows_us)
        self.plant_was_moved = (lowered and self._may_write) or self.in_control != was_in_control

        values = findings.readings.values.tolist()
        trusted = self._trusted(findings.readings, values)
        blocker = self.guard.blocker(trusted)
        if blocker:
            facts += self._stale_inputs(findings.readings, trusted)
        return Situation(
            time_s,
            step_s if was_in_control else self._period_s,
            self._with_estimates(values, findings) if findings.set_aside else values,
            trusted,
            current,
            findings.recognition,
            self.in_control,
            None if self.in_control else handover.why_not_engaged(frame.time_s),
            blocker,
            failed=self._failed_channels(findings),
        )

    def _with_estimates(self, values: list[float], findings: Findings) -> list[float]:
        """The values by which the plant is located: a blamed sensor gives way to any estimate."""
        values = values.copy()
        for index in map(self._channel_index.__getitem__, findings.set_aside):
            if findings.estimates is not None and not math.isnan(estimate := findings.estimates.item(index)):
                values[index] = estimate
        return values

    def _failed_channels(self, findings: Findings) -> Collection[int]:
        """The channels whose sensor has failed, is blamed or is disputed. A lost link fails no sensor."""
        codes, doubted = (
            findings.readings.quality.tobytes(),
            (*findings.set_aside, *findings.readings.disputed),
        )
        if not doubted and not any(codes):
            return ()
        failed = {index for index, code in enumerate(codes) if code >= _BAD}
        return failed.union(map(self._channel_index.__getitem__, doubted))

    def _trusted(self, readings: Readings, values: list[float]) -> list[float]:
        """The values that may satisfy a permissive, and NaN for the others."""
        codes = readings.quality.tobytes()
        if _VIRTUAL not in codes:
            return values
        return [
            math.nan if code == _VIRTUAL and index not in self._virtual_allowed else value
            for index, (code, value) in enumerate(zip(codes, values, strict=True))
        ]

    def _stale_inputs(self, readings: Readings, trusted: Sequence[float]) -> list[Fact]:
        """A fact for each read-back and channel that a planned move needs, and that is missing."""
        facts = [Fact("stale_input", name, f"{name} does not read back") for name in self.guard.unread]
        lost = [name for name, index in self._fresh if math.isnan(trusted[index])]
        # One dead instrument among mostly working ones is no evidence that anything is wrong with the plant.
        # If a virtual value could have stood in for it, any other failure may be what keeps that away.
        has_stand_in = any(self._channel_index[name] in self._virtual_allowed for name in lost)
        most_failed = 1 if has_stand_in else max(_FEW_FAILED_SHARE * len(trusted), 1)
        doubted = bool(len(lost) == 1 and np.count_nonzero(readings.quality) <= most_failed)
        return facts + [
            Fact("stale_input", name, f"{name} has no good reading", doubted=doubted) for name in lost
        ]

    def check_move(self, proposal: Sequence[float], now: Situation, may_increase: bool) -> list[float]:
        """As much of a planned move as the guard allows."""
        # The sequencer keeps to the start permit, but this check does not rely on that.
        if may_increase and self._may_write and proposal is not now.current:
            pairs = enumerate(zip(proposal, now.current, strict=True))
            changes = {index: wanted for index, (wanted, present) in pairs if wanted != present}
            may_increase = self.permit.allows(changes)
        return self.guard.check(proposal, now.trusted, now.step_s, may_increase)

    def commit(
        self, allowed: list[float], phase: Phase, now: Situation, events: list[Event]
    ) -> tuple[float, ...]:
        """Record the set points that passed the guard as this cycle's, and return them."""
        setpoints = self.guard.commit(allowed, now.time_s, self.in_control)
        if self.in_control:
            self.permit.note_written(setpoints, now.time_s)
        if phase == "shutdown":
            self.permit.note_shutdown(setpoints if self.in_control else now.current)
        objection = self.guard.objection if self.in_control else None
        if objection and objection != self.objection:
            events.append(Event("guard", "refused", objection))
        self.objection = objection
        return setpoints

    def note_restart(self, unsaved_s: float) -> None:
        """Forget what was last seen of the plant, so that nothing is written before it has been read."""
        self.permit.note_restart(unsaved_s)
        self.handover.forget_plant()
        self.guard.forget_plant()
        self.in_control = False


def _authority_event(in_control: bool) -> Event:
    if in_control:
        return Event("authority", "autonomous", "writing set points, from the plant's present ones")
    return Event("authority", "advisory", "writing no set points")
