"""Whether this controller may write to this plant now, and its heartbeat."""

import math
from dataclasses import dataclass

from smr_edge.core.decision import Authority
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Command, Handshake

BEAT_WRAP = 2**16
_BEATS_IN_FLIGHT = 256  # how far the read-back of our own heartbeat may lag


@dataclass
class HandoverMemory:
    handed_over: bool = False  # an operator has asked for advisory authority
    beat: int = 0
    beating: bool = False  # the plant's watchdog may be armed on our id
    verified_s: float | None = None  # when the plant last showed the right identity
    remote: bool = False
    rival: list[int] | None = None  # another controller's id and its last beat
    rival_seen_s: float = 0.0
    rival_live: bool = False


class Handover:
    def __init__(self, identity: int, controller_id: int, timeout_s: float, authority: Authority) -> None:
        self._identity = identity
        self._id = controller_id
        self._timeout_s = timeout_s
        self._authority = authority
        self.memory = HandoverMemory()
        self._may_beat = False
        self.engaged = False  # set points may be written

    @property
    def _wanted(self) -> bool:
        return self._authority == "autonomous" and not self.memory.handed_over

    def observe(self, handshake: Handshake, time_s: float) -> list[Fact]:
        memory = self.memory
        facts = []
        identity, remote, owner, beat, _ = handshake
        if identity is not None and identity != self._identity:
            memory.verified_s, memory.beating = None, False
            message = f"the plant identifies itself as {identity}, not as {self._identity}"
            facts.append(Fact("wrong_plant", "identity", message))
        elif not (identity is None or remote is None or owner is None or beat is None):
            memory.verified_s, memory.remote = time_s, remote
            self._watch_rival(owner, beat, time_s)
        # After a few blind scans the heartbeat stops, so that the plant's own watchdog takes over.
        verified = memory.verified_s is not None and time_s - memory.verified_s <= self._timeout_s
        # Two boxes that backed off together must not return together.
        patience_s = self._timeout_s * (1 + (self._id + memory.beat) % 97 / 97)
        contested = memory.rival is not None and time_s - memory.rival_seen_s <= patience_s
        self._may_beat = verified and not contested
        self.engaged = self._may_beat and memory.remote and self._wanted
        if verified and self._wanted:
            if contested and memory.rival and memory.rival_live:
                facts.append(Fact("other_controller", "heartbeat", f"controller {memory.rival[0]} is alive"))
            if not memory.remote:
                facts.append(Fact("local_control", "plant", "the plant is under local control"))
        return facts

    def why_not_engaged(self, time_s: float) -> str:
        """In words, the first condition for writing set points that does not hold."""
        memory = self.memory
        if self._authority == "advisory":
            return "this controller was started in advisory authority"
        if memory.handed_over:
            return "the plant has been handed over"
        if memory.verified_s is None or time_s - memory.verified_s > self._timeout_s:
            return "the plant does not answer with its identity"
        if not memory.remote:
            return "the plant is under local control"
        return "another controller's heartbeat was seen"

    def _watch_rival(self, owner: int, beat: int, time_s: float) -> None:
        memory = self.memory
        # Our id with a count that we did not write is a cloned box.
        echo = memory.beating and (memory.beat - beat) % BEAT_WRAP <= _BEATS_IN_FLIGHT
        if owner == 0 or (owner == self._id and echo):
            memory.rival = None
            memory.beating &= owner != 0 or self._wanted
        elif memory.rival != [owner, beat]:
            memory.rival_live = memory.rival is not None
            left_by_us = owner == self._id and not (memory.rival_live or memory.beating)
            memory.rival_seen_s = -math.inf if left_by_us else time_s
            memory.rival, memory.beating = [owner, beat], False

    def command(self, setpoints: tuple[float, ...]) -> Command | None:
        """Called once for each completed cycle."""
        memory = self.memory
        if not (self._wanted and self._may_beat):
            return self._release()
        memory.beat, memory.beating = (memory.beat + 1) % BEAT_WRAP, True
        return Command(setpoints if self.engaged else None, self._id, memory.beat)

    def _release(self) -> Command | None:
        """The deliberate hand-over, repeated until the plant shows it, if its watchdog is ours to disarm."""
        return Command(None, 0, self.memory.beat) if self.memory.beating and self._may_beat else None
