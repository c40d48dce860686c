"""What the two boxes of a pair tell each other, and what a decision shows of the pair."""

from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

Role = Literal["active", "standby"]


class Revision(NamedTuple):
    """Names one version of the pair's shared state. A later version compares as greater."""

    term: int = 0  # rises whenever a box becomes the active one
    serial: int = 0  # rises with each of its cycles that has an event, such as a request


@dataclass(frozen=True)
class PeerReport:
    """One box after one of its cycles. Journals store it and other releases read it, so only add fields."""

    controller_id: int
    revision: Revision
    active: bool
    holds_plant: bool  # the plant shows its heartbeat
    writes: bool  # set points, too
    time_s: float  # on the pair's time
    most_unreported_beats: float  # heartbeats that it may write before its next report arrives
    setpoints: tuple[str, ...]  # their names, in the order that `state` uses
    taken: Revision | None = None  # the last of its peer's revisions that it took up
    offered_at_beat: int | None = None  # it has stopped at this heartbeat, for its peer to take over
    unfit: tuple[str, ...] = ()  # why it could not take over
    events: tuple[tuple[int, str, str], ...] = ()  # serial, subject and message of those not yet taken up
    state: dict[str, Any] | None = None  # a controller's snapshot without its stages; None while it follows


@dataclass(frozen=True)
class PeerInput:
    """News of the peer. A cycle without any leaves the last news standing."""

    address: str
    lost: bool = False  # it has been silent for too long
    report: PeerReport | None = None


@cache
def _input_adapter() -> TypeAdapter[PeerInput]:
    return TypeAdapter(PeerInput)


def peer_input_from(stored: object) -> PeerInput:
    """A `PeerInput` from the JSON object that a journal holds."""
    return _input_adapter().validate_python(stored)


@dataclass
class PairState:
    """What one box keeps about its place in the pair."""

    address: str | None = None  # of the peer; None for a box that runs alone
    active: bool = False
    following: bool = False
    offering: bool = False  # an operator has asked this box to pass control to its peer
    lost: bool = False
    peer: PeerReport | None = None  # its last report, without state and events
    revision: Revision = field(default_factory=Revision)  # of the state that this box has
    taken: Revision | None = None  # the last of the peer's revisions that it took up
    offset_s: float = 0.0  # the pair's time, on which the supervisor runs, less this box's frame time
    faults: tuple[str, ...] = ()  # of this box, once they have lasted
    faultless_s: float | None = None  # the frame time at which it last had none
    unreadable: str | None = None  # why the peer's last state could not be taken up


class PairStatus(NamedTuple):
    """The pair as one box sees it."""

    role: Role  # only the active box takes requests
    following: bool  # the state, plan and alarms are the peer's
    peer_writes: bool  # and it is writing set points
    peer_id: int | None  # None until it has been heard
    peer_address: str
    peer_role: Role | Literal["lost"]
    peer_unfit: tuple[str, ...]
    controlled_by: int | None  # the controller id that the plant last showed; None for nobody
