"""Whether this controller may write to this plant now, and its heartbeat."""

import math
from dataclasses import dataclass
from typing import Annotated

from smr_edge.core.decision import Authority
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Command, Handshake
from smr_edge.core.state import Saved, Stateful

BEAT_WRAP = 2**16
_BEATS_IN_FLIGHT = 256  # how far the read-back of our own heartbeat may lag


@dataclass
class HandoverState:
    handed_over: bool = False  # an operator has asked for advisory authority
    beat: int = 0
    beating: bool = False  # the plant's watchdog may be armed on our id
    verified_s: float | None = None  # when the plant last showed the right identity
    remote: bool = False
    rival: list[int] | None = None  # another controller's id and its last beat
    rival_seen_s: float = 0.0
    rival_live: bool = False


class Handover(Stateful):
    """Reads the handshake in each scan, and writes the heartbeat while it may."""

    state: Annotated[HandoverState, Saved("state")]

    def __init__(self, identity: int, controller_id: int, timeout_s: float, authority: Authority) -> None:
        self._identity = identity
        self._id = controller_id
        self._timeout_s = timeout_s
        self._authority = authority
        self.state = HandoverState()
        self._may_beat = False
        self.engaged = False  # set points may be written

    @property
    def _wanted(self) -> bool:
        return self._authority == "autonomous" and not self.state.handed_over

    def forget_plant(self) -> None:
        """After a restart, keep only the operator's choice and the heartbeat's count."""
        self.state = HandoverState(self.state.handed_over, self.state.beat)

    def observe(self, handshake: Handshake, time_s: float) -> list[Fact]:
        """Take in one scan's handshake, set `engaged`, and return what stands in the way as facts."""
        state = self.state
        facts = []
        identity, remote, owner, beat, _ = handshake
        if identity is not None and identity != self._identity:
            state.verified_s, state.beating = None, False
            message = f"the plant identifies itself as {identity}, not as {self._identity}"
            facts.append(Fact("wrong_plant", "identity", message))
        elif not (identity is None or remote is None or owner is None or beat is None):
            state.verified_s, state.remote = time_s, remote
            self._watch_rival(owner, beat, time_s)
        # After a few blind scans the heartbeat stops, so that the plant's own watchdog takes over.
        verified = state.verified_s is not None and time_s - state.verified_s <= self._timeout_s
        # Two boxes that backed off together must not return together.
        patience_s = self._timeout_s * (1 + (self._id + state.beat) % 97 / 97)
        contested = state.rival is not None and time_s - state.rival_seen_s <= patience_s
        self._may_beat = verified and not contested
        self.engaged = self._may_beat and state.remote and self._wanted
        if verified and self._wanted:
            if contested and state.rival and state.rival_live:
                facts.append(Fact("other_controller", "heartbeat", f"controller {state.rival[0]} is alive"))
            if not state.remote:
                facts.append(Fact("local_control", "plant", "the plant is under local control"))
        return facts

    def why_not_engaged(self, time_s: float) -> str:
        """In words, the first condition for writing set points that does not hold."""
        state = self.state
        if self._authority == "advisory":
            return "this controller was started in advisory authority"
        if state.handed_over:
            return "the plant has been handed over"
        if state.verified_s is None or time_s - state.verified_s > self._timeout_s:
            return "the plant does not answer with its identity"
        if not state.remote:
            return "the plant is under local control"
        return "another controller's heartbeat was seen"

    def _watch_rival(self, owner: int, beat: int, time_s: float) -> None:
        state = self.state
        # Our id with a count that we did not write is a cloned box.
        echo = state.beating and (state.beat - beat) % BEAT_WRAP <= _BEATS_IN_FLIGHT
        if owner == 0 or (owner == self._id and echo):
            state.rival = None
            state.beating &= owner != 0 or self._wanted
        elif state.rival != [owner, beat]:
            state.rival_live = state.rival is not None
            left_by_us = owner == self._id and not (state.rival_live or state.beating)
            state.rival_seen_s = -math.inf if left_by_us else time_s
            state.rival, state.beating = [owner, beat], False

    def command(self, setpoints: tuple[float, ...]) -> Command | None:
        """What to write at the end of a cycle, if anything. Each call counts one heartbeat."""
        state = self.state
        if not (self._wanted and self._may_beat):
            return self._release()
        state.beat, state.beating = (state.beat + 1) % BEAT_WRAP, True
        return Command(setpoints if self.engaged else None, self._id, state.beat)

    def _release(self) -> Command | None:
        """The deliberate hand-over, repeated until the plant shows it, if its watchdog is ours to disarm."""
        return Command(None, 0, self.state.beat) if self.state.beating and self._may_beat else None
