"""How high the controller may take the plant without being asked by a person.

The plant's own read-backs are the evidence. Whenever they fall and this controller did not lower them, or
the controller cannot be sure that it saw everything, the ceiling comes down to where the plant now is. Only
a person's request raises it again. A configured target, a schedule and an old target all stay under it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from smr_edge.config.plant import PlantConfig
from smr_edge.config.supervision import GuardConfig
from smr_edge.core.frame import Handshake
from smr_edge.core.state import Saved, Stateful
from smr_edge.guard.handover import BEAT_WRAP
from smr_edge.guard.setpoints import LONGEST_STEP_PERIODS, readback_tolerance

_ANOTHER_CONTROLLER = "another controller has been in control, and this one does not have its latest state"


@dataclass
class PermitState:
    """Each list has one value for each set point, and NaN until that set point has been read."""

    ceiling: list[float]  # the most that the controller may go to by itself
    floor: list[float]  # the least that the plant can show if nobody else has lowered it
    readbacks: list[float]  # the latest ones
    lowered_s: list[float]  # when this controller last lowered each
    read_s: float | None = None  # when the read-backs were last read
    heartbeat: list[int] | None = None  # the controller id and the count that the plant last showed
    unsaved_beats: float | None = None  # after a restart: how far that count may have moved on under us
    by_person: bool = False  # the present target is a person's, and nothing has happened since to void it
    withdrawn_because: str = "this controller has no record of who left the plant where it is"
    lowered_from: list[float] | None = None  # where the set points were before someone else lowered them
    unreported_beats: float | None = None  # in a peer's state: how far its heartbeat may have moved on since
    has_peers_latest: bool = False  # this state is a peer's, and the heartbeat shows that no later one exists


class StartPermit(Stateful):
    """Keeps the ceiling. "Higher" and "lower" follow each set point's own direction of increase."""

    state: Annotated[PermitState, Saved("state")]

    def __init__(self, plant: PlantConfig, config: GuardConfig, controller_id: int, period_s: float) -> None:
        self._plant, self._config = plant, config
        self._id, self._period_s = controller_id, period_s
        self._signs = [point.increase_sign for point in plant.setpoints]
        self.forget()

    def forget(self) -> None:
        """Begin again wherever the plant is found."""
        count = len(self._signs)
        self.state = PermitState(
            [math.nan] * count, [math.nan] * count, [math.nan] * count, [-math.inf] * count
        )

    def after_restore(self) -> None:
        if len(self.state.ceiling) != len(self._signs):  # set points have been added or removed
            self.forget()

    def _is_above(self, index: int, value: float, other: float) -> bool:
        """Whether `value` is higher than `other` by more than rounding. False if either is unknown."""
        excess = (value - other) * self._signs[index]
        return excess > 0 and excess > max(
            readback_tolerance(self._plant, index, value), readback_tolerance(self._plant, index, other)
        )

    def _higher(self, index: int, value: float, other: float) -> float:
        """The higher of two values, or the one that is known."""
        return value if math.isnan(other) or (value - other) * self._signs[index] > 0 else other

    def observe(self, readbacks: Sequence[float], handshake: Handshake, own_beat: int, time_s: float) -> bool:
        """Take in one scan. Returns whether someone else has just lowered a set point.

        `own_beat` is the last heartbeat count that this controller wrote.
        """
        state = self.state
        if handshake.controller_id is not None and handshake.heartbeat is not None:
            self._check_heartbeat(handshake.controller_id, handshake.heartbeat, own_beat)
        if all(map(math.isnan, readbacks)):
            return False
        if state.read_s is not None and time_s - state.read_s > self._config.longest_absence_s:
            self.withdraw(f"this controller did not see the plant for {time_s - state.read_s:.0f} s")
        state.read_s = time_s
        if state.floor == state.readbacks == list(readbacks) and not math.isnan(sum(state.ceiling)):
            return False

        lowered = any(self._is_above(i, state.floor[i], readback) for i, readback in enumerate(readbacks))
        if lowered:
            state.lowered_from = state.lowered_from or list(state.floor)
            state.floor = [
                old if math.isnan(new) else new for old, new in zip(state.floor, readbacks, strict=True)
            ]
            self.withdraw("something other than this controller lowered the plant")
        for index, readback in enumerate(readbacks):
            if not math.isnan(readback):
                self._follow(index, readback, time_s)
        if state.lowered_from and not self.lowered_setpoints():
            state.lowered_from = None
        return lowered

    def _follow(self, index: int, readback: float, time_s: float) -> None:
        state = self.state
        # A set point that rises was raised with permission, or by someone at the plant.
        has_risen = (readback - state.readbacks[index]) * self._signs[index] > 0
        if has_risen or math.isnan(state.ceiling[index]):
            state.ceiling[index] = self._higher(index, readback, state.ceiling[index])
        # Our own reduction may still be on its way, so the floor stays down until it has had time to show.
        if time_s - state.lowered_s[index] > self._config.readback_lag_s:
            state.floor[index] = self._higher(index, readback, state.floor[index])
        state.readbacks[index] = readback

    def _check_heartbeat(self, owner: int, beat: int, own_beat: int) -> None:
        """The plant's heartbeat shows whether anyone has been in control whom this state knows nothing of."""
        state = self.state
        before, state.heartbeat = state.heartbeat, [owner, beat]
        unsaved_beats, state.unsaved_beats = state.unsaved_beats, None
        unreported_beats, state.unreported_beats = state.unreported_beats, None
        if before is None:
            return
        if unreported_beats is not None:
            missed_beats = (beat - before[1]) % BEAT_WRAP
            if owner == before[0] and missed_beats <= unreported_beats:
                state.has_peers_latest = True
                self._allow_for_reduction(missed_beats * LONGEST_STEP_PERIODS * self._period_s)
            else:
                self.withdraw(_ANOTHER_CONTROLLER)
            return
        if before == state.heartbeat:
            return
        is_our_hand_over = owner == 0 and before[0] == self._id and beat == own_beat
        if owner != self._id and not is_our_hand_over:
            self.withdraw(_ANOTHER_CONTROLLER)
        elif unsaved_beats is not None and (
            before[0] != self._id or (beat - before[1]) % BEAT_WRAP > unsaved_beats
        ):
            self.withdraw("the saved state is older than the plant's last heartbeat")

    def note_written(self, setpoints: Sequence[float], time_s: float) -> None:
        """Record the controller's own reductions, so that they are not taken for someone else's."""
        state = self.state
        for index, value in enumerate(setpoints):
            if (value - state.floor[index]) * self._signs[index] <= 0 and value != state.readbacks[index]:
                state.floor[index], state.lowered_s[index] = value, time_s

    def note_shutdown(self, setpoints: Sequence[float]) -> None:
        """A shutdown that latches was not planned, so the ceiling comes down with the set points."""
        state = self.state
        state.by_person, state.withdrawn_because = False, "the plant was shut down"
        for index, value in enumerate(setpoints):
            if (state.ceiling[index] - value) * self._signs[index] > 0:
                state.ceiling[index] = value

    def note_restart(self, unsaved_s: float) -> None:
        """The state may be `unsaved_s` old, and a reduction that was under way went on for that long."""
        self.state.unsaved_beats = unsaved_s / self._period_s + 1
        self._allow_for_reduction(unsaved_s)

    def note_inherited(self, unreported_beats: float) -> None:
        """The state is the peer's. It is the latest if the heartbeat has moved on by no more than this."""
        self.state.unreported_beats, self.state.has_peers_latest = unreported_beats, False

    def _allow_for_reduction(self, unseen_s: float) -> None:
        state = self.state
        for index, point in enumerate(self._plant.setpoints):
            was_lowering = state.read_s is not None and state.lowered_s[index] >= state.read_s
            if was_lowering and point.rate_per_s:
                state.floor[index] -= self._signs[index] * point.rate_per_s * unseen_s

    def withdraw(self, because: str) -> None:
        """Bring the ceiling down to wherever the next read-backs show the plant to be."""
        state = self.state
        state.by_person, state.has_peers_latest, state.withdrawn_because = False, False, because
        state.ceiling = [math.nan] * len(state.ceiling)

    def grant(self, setpoints: Mapping[int, float]) -> None:
        """A person has asked for the point with these set points."""
        state = self.state
        state.by_person, state.lowered_from = True, None
        state.withdrawn_because = "it lies above what a person has allowed"
        for index, value in setpoints.items():
            state.ceiling[index] = self._higher(index, value, state.ceiling[index])

    def note_automatic_target(self) -> None:
        """A schedule has replaced the person's target, so the ceiling applies again."""
        self.state.by_person = False

    def allows(self, setpoints: Mapping[int, float]) -> bool:
        """Whether the controller may go to these set points. A person's target may take any route."""
        return self.state.by_person or self.covers(setpoints)

    def covers(self, setpoints: Mapping[int, float]) -> bool:
        """Whether these set points lie under the ceiling."""
        state = self.state
        for index, value in setpoints.items():
            ceiling = state.readbacks[index] if math.isnan(state.ceiling[index]) else state.ceiling[index]
            if self._is_above(index, value, ceiling):
                return False
        return True

    def lowered_setpoints(self) -> list[str]:
        """In words, each set point that someone else has lowered and that has not come back."""
        state = self.state
        return [
            f"{point.name} from {before:g} to {now:g}"
            for index, (point, before, now) in enumerate(
                zip(
                    self._plant.setpoints, state.lowered_from or state.readbacks, state.readbacks, strict=True
                )
            )
            if self._is_above(index, before, now)
        ]
