"""Whether this controller may write to this plant now, and its heartbeat.

A box of a pair first claims the plant: it writes the heartbeat alone, and adds set points only once the plant
has shown its id for `claim_time_s`. Of two boxes that claim at once, one sees the other's id and stops.
"""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from smr_edge.config.controller import Config
from smr_edge.core.decision import Authority
from smr_edge.core.findings import Fact
from smr_edge.core.frame import Command, Handshake
from smr_edge.core.state import Saved, Stateful

BEAT_WRAP = 2**16
_MOST_READBACK_LAG_BEATS = 256  # how far the read-back of our own heartbeat may lag
_SHORTEST_CLAIM_S = 0.5
_OLDEST_SAMPLE_POLLS = 3

# How long the heartbeat must stand still before a box of a pair claims the plant, in handshake timeouts.
# The box that is likeliest to have the latest state goes first.
_WAIT_AFTER_WATCHING = 1.0  # it saw the other box's heartbeat running
_WAIT_TO_RETURN = 1.5  # the last heartbeat is its own, or nobody's
_WAIT_UNSEEN = 2.0  # it found the other box's heartbeat stopped
_WAIT_UNTIL_VACANT = 3.0  # by now, any box that could take the plant has done so


def claim_time_s(config: Config) -> float:
    """How long a claim must stand. A box of a pair must get from its read to its write in less."""
    plant = config.plant
    poll_s = plant.handshake and plant.devices[plant.device_of(plant.handshake.heartbeat)].poll_s
    return max(_SHORTEST_CLAIM_S, 2 * config.period_s, _OLDEST_SAMPLE_POLLS * (poll_s or 0.0))


class Pairing(NamedTuple):
    """What the hand-over needs to know of the pair that this box belongs to."""

    active: bool
    peer_id: int | None = None
    offered_at_beat: int | None = None  # the peer has stopped at this heartbeat, for this box to take over


@dataclass
class HandoverState:
    """Who controls the plant, as far as this controller knows, and the count of its own heartbeat."""

    handed_over: bool = False  # an operator has asked for advisory authority
    beat: int = 0
    beating: bool = False  # the plant's watchdog may be armed on our id
    verified_s: float | None = None  # when the plant last showed the right identity
    remote: bool = False
    rival: list[int] | None = None  # another controller's id and its last beat
    rival_seen_s: float = 0.0
    rival_live: bool = False
    holding: bool = False  # we are beating, and the claim, if one was needed, has stood
    # Only a box of a pair keeps these.
    shown: list[int] | None = None  # the id and the beat that the plant last showed
    shown_since_s: float | None = None  # None until the plant has been read in this run
    claimed_s: float | None = None  # when the plant first showed our claim
    released: bool = False  # the plant shows a hand-over that another box made


class Handover(Stateful):
    """Reads the handshake in each scan, and writes the heartbeat while it may."""

    state: Annotated[HandoverState, Saved("state")]

    def __init__(
        self, identity: int, controller_id: int, timeout_s: float, claim_s: float, authority: Authority
    ) -> None:
        self._identity = identity
        self._id = controller_id
        self._timeout_s, self._claim_s = timeout_s, claim_s
        self._authority = authority
        self.state = HandoverState()
        self._may_beat = False
        self._must_skip_write = False
        self.engaged = False  # set points may be written

    @property
    def handed_over(self) -> bool:
        """Whether an operator has handed the plant over, on this box or on its peer."""
        return self.state.handed_over or self.state.released

    @property
    def _wanted(self) -> bool:
        return self._authority == "autonomous" and not self.handed_over

    @property
    def will_beat(self) -> bool:
        """Whether this box holds the plant, or claims it in this cycle."""
        return self._may_beat and self._wanted

    @property
    def last_owner(self) -> int:
        """For a box of a pair: the controller id that the plant last showed, or 0."""
        return self.state.shown[0] if self.state.shown else 0

    def sees_plant(self, time_s: float) -> bool:
        """Whether the handshake has been read, with the right identity, within the timeout."""
        return self.state.verified_s is not None and time_s - self.state.verified_s <= self._timeout_s

    def is_vacant(self) -> bool:
        """For a box of a pair: whether, for all that it has seen, nobody holds the plant or is about to."""
        state = self.state
        if not self.last_owner or state.shown_since_s is None or state.verified_s is None:
            return True
        return state.verified_s - state.shown_since_s > _WAIT_UNTIL_VACANT * self._timeout_s

    def select(self, authority: Authority) -> None:
        """Hand the plant over, or take it back, as an operator has asked."""
        self.state.handed_over, self.state.released = authority == "advisory", False

    def stand_down(self) -> None:
        """Stop the heartbeat and leave the watchdog armed, because the peer is to have the plant."""
        self.state.beating = self.state.holding = False

    def forget_plant(self) -> None:
        """After a restart, keep only the operator's choice, the heartbeat's count, and who had the plant."""
        old = self.state
        self.state = HandoverState(old.handed_over, old.beat, shown=old.shown, released=old.released)

    def observe(self, handshake: Handshake, time_s: float, pairing: Pairing | None = None) -> list[Fact]:
        """Take in one scan's handshake, set `engaged`, and return what stands in the way as facts."""
        state = self.state
        facts = []
        identity, remote, owner, beat, _ = handshake
        if identity is not None and identity != self._identity:
            state.verified_s, state.beating = None, False
            message = f"the plant identifies itself as {identity}, not as {self._identity}"
            facts.append(Fact("wrong_plant", "identity", message))
        elif not (identity is None or remote is None or owner is None or beat is None):
            if pairing:
                self._watch_owner(owner, beat, time_s, pairing.peer_id)
            state.verified_s, state.remote = time_s, remote
            self._watch_rival(owner, beat, time_s)
        # After a few blind scans the heartbeat stops, so that the plant's own watchdog takes over.
        verified = self.sees_plant(time_s)
        if pairing:
            contested = not state.beating and self._must_wait(pairing)
            self._follow_claim(verified, time_s)
        else:
            # Two boxes that backed off together must not return together.
            patience_s = self._timeout_s * (1 + (self._id + state.beat) % 97 / 97)
            contested = state.rival is not None and time_s - state.rival_seen_s <= patience_s
            state.holding = state.beating
        # A box of a pair writes only in a scan that showed whose the plant is.
        self._must_skip_write = pairing is not None and state.verified_s != time_s
        self._may_beat = verified and not contested
        self.engaged = self.will_beat and state.remote and (state.holding or not pairing)
        if verified and self._wanted:
            rival_id = state.rival[0] if contested and state.rival and state.rival_live else None
            if rival_id and not (pairing and pairing.peer_id in (None, rival_id)):
                facts.append(Fact("other_controller", "heartbeat", f"controller {rival_id} is alive"))
            if not state.remote:
                facts.append(Fact("local_control", "plant", "the plant is under local control"))
        return facts

    def why_not_engaged(self, time_s: float) -> str:
        """In words, the first condition for writing set points that does not hold."""
        if self._authority == "advisory":
            return "this controller was started in advisory authority"
        if self.handed_over:
            return "the plant has been handed over"
        if not self.sees_plant(time_s):
            return "the plant does not answer with its identity"
        if not self.state.remote:
            return "the plant is under local control"
        if self._may_beat:
            return "this controller is still claiming the plant"
        return "another controller's heartbeat was seen"

    def _watch_rival(self, owner: int, beat: int, time_s: float) -> None:
        state = self.state
        if state.handed_over and self._is_left_armed(owner, beat):
            state.beating, state.beat = True, beat  # so that the hand-over is written now
        # Our id with a count that we did not write is a cloned box.
        echo = state.beating and (state.beat - beat) % BEAT_WRAP <= _MOST_READBACK_LAG_BEATS
        if owner == 0 or (owner == self._id and echo):
            state.rival = None
            state.beating &= owner != 0 or self._wanted
        elif state.rival != [owner, beat]:
            state.rival_live = state.rival is not None
            left_by_us = owner == self._id and not (state.rival_live or state.beating)
            state.rival_seen_s = -math.inf if left_by_us else time_s
            state.rival, state.beating = [owner, beat], False

    def _is_left_armed(self, owner: int, beat: int) -> bool:
        """Whether the first handshake after a restart shows the heartbeat that this box wrote before it."""
        state = self.state
        is_first = self._authority == "autonomous" and not state.beating and state.rival is None
        # After a kill the saved count lies behind the plant's, and after a lost write ahead of it.
        apart_beats = min((state.beat - beat) % BEAT_WRAP, (beat - state.beat) % BEAT_WRAP)
        return is_first and owner == self._id and apart_beats <= _MOST_READBACK_LAG_BEATS

    def _watch_owner(self, owner: int, beat: int, time_s: float, peer_id: int | None) -> None:
        """Note when the heartbeat last changed, and follow the hand-overs that the peer makes or ends."""
        state = self.state
        before, state.shown = state.shown, [owner, beat]
        if before != state.shown or state.shown_since_s is None:
            state.shown_since_s = time_s
        if owner:
            state.released = False
            if owner == peer_id and before != state.shown:
                state.handed_over = False
        elif before and before != state.shown:
            # A hand-over leaves the last count standing, and a PLC that has restarted shows 0.
            state.released = beat != 0 and (before[0] not in (0, self._id) or beat != state.beat)

    def _must_wait(self, pairing: Pairing) -> bool:
        """Whether it is too early for this box of a pair to claim the plant."""
        state, owner = self.state, self.last_owner
        if state.verified_s is None or state.shown_since_s is None:
            return True
        if state.shown == [pairing.peer_id, pairing.offered_at_beat] or (owner == 0 and pairing.active):
            return False
        if owner in (0, self._id):
            timeouts = _WAIT_TO_RETURN
        else:
            timeouts = _WAIT_AFTER_WATCHING if state.rival_live else _WAIT_UNSEEN
        return state.verified_s - state.shown_since_s < timeouts * self._timeout_s

    def _follow_claim(self, verified: bool, time_s: float) -> None:
        state = self.state
        if not (state.beating and verified):
            state.holding, state.claimed_s = False, None
        elif not state.holding and state.verified_s == time_s and self.last_owner == self._id:
            state.claimed_s = time_s if state.claimed_s is None else state.claimed_s
            state.holding = time_s - state.claimed_s >= self._claim_s

    def command(self, setpoints: tuple[float, ...]) -> Command | None:
        """What to write at the end of a cycle, if anything. Each call counts one heartbeat."""
        state = self.state
        if self._must_skip_write:
            return None
        if not self.will_beat:
            return self._release()
        state.beat, state.beating = (state.beat + 1) % BEAT_WRAP, True
        return Command(setpoints if self.engaged else None, self._id, state.beat)

    def _release(self) -> Command | None:
        """The deliberate hand-over, repeated until the plant shows it, if its watchdog is ours to disarm."""
        return Command(None, 0, self.state.beat) if self.state.beating and self._may_beat else None
