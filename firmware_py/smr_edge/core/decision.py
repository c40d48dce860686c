"""What is asked of the controller, and what it answers in each cycle."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from smr_edge.core.findings import Detection, Fact, Findings, Margin, Readings, Recognition
from smr_edge.core.frame import Command
from smr_edge.core.peer import PairStatus, PeerInput

Authority = Literal["advisory", "autonomous"]
Mode = Literal["economic", "maneuver", "stable"]
Priority = Literal["low", "medium", "high"]
Consequence = Literal["warn", "refuse_increase", "hold", "run_back", "shutdown"]
Fallback = Literal["hold", "run_back", "shutdown"]
Phase = Literal["starting", "steady", "transition", Fallback]
FALLBACKS: tuple[Fallback, ...] = get_args(Fallback)
Source = Literal["request", "demand", "schedule"]
Action = Literal[
    "target",
    "follow",  # the demand signal or the dated schedule
    "schedule",  # replaces the dated schedule
    "hold",
    "resume",
    "shutdown",
    "acknowledge",
    "shelve",
    "bypass",
    "reset",
    "block",
    "unblock",
    "advisory",
    "autonomous",
    "switch_over",
    "model",  # changes nothing: it puts a change of bundle on record
]


class ScheduleRow(NamedTuple):
    """A target that holds from its time until the next row's."""

    unix_s: float
    target: str
    mode: Mode | None = None


class Request(NamedTuple):
    """One instruction to the controller, from a person or from an automatic source such as a schedule."""

    action: Action
    subject: str = ""  # the operating point, alarm or edge that the action is about
    mode: Mode | None = None  # None keeps the current mode
    duration_s: float = 0.0  # how long to shelve or bypass an alarm; 0 ends that
    sender: str = ""
    automatic: bool = False  # no person made it, so it cannot start the plant or undo someone's reduction
    refusal: str | None = None  # why the change that a `model` request puts on record was not made
    rows: tuple[ScheduleRow, ...] = ()  # of a `schedule` request
    from_now: bool = False  # shift those rows, so that the first is due at once


class Reply(NamedTuple):
    """Whether a request was accepted, with an explanation for its sender."""

    accepted: bool
    message: str


class Receipt(NamedTuple):
    """A reply as the runtime passes it on, once the request is stored."""

    accepted: bool
    message: str
    on_standby: bool | None = None  # in a pair: whether the other box has the accepted request too


class Inputs(NamedTuple):
    """All that reaches a cycle besides its frame. The journal records it, so a replay sees the same."""

    requests: tuple[Request, ...] = ()
    facts: tuple[Fact, ...] = ()  # what only the runtime can know, such as a failing disk
    clock_offset_s: float | None = None  # Unix time minus the frame's time, whenever that has changed
    peer: PeerInput | None = None  # news of the other box of a pair


class Alarm(NamedTuple):
    """One row of the operator's alarm list."""

    name: str  # "kind:subject"
    priority: Priority
    message: str
    since_s: float
    active: bool  # False once the cause has gone but nobody has acknowledged it
    acknowledged: bool
    shelved_until_s: float | None
    first_out: bool  # it brought about the strongest consequence that is in force
    consequence: Consequence  # the one in force: after escalation, and `warn` while it is bypassed
    bypassed_until_s: float | None = None
    may_bypass: bool = False
    chattering: bool = False  # it comes and goes so often that its changes are no longer logged
    rests_on: tuple[str, ...] = ()  # a failure of any one of these instruments would look the same


class Event(NamedTuple):
    """Something that changed in this cycle, with its reason."""

    kind: Literal[
        "state", "authority", "request", "plan", "arrival", "alarm", "cleared", "guard", "dispatch", "peer"
    ]
    subject: str  # the new state, the operating point, the alarm's name, and so on
    message: str
    advised: bool = False  # a state or a plan that is only advice, because no set point is being written
    priority: Priority | None = None  # of the alarm, in an `alarm` or `cleared` event
    consequence: Consequence | None = None  # likewise
    cause: str | None = None  # the alarm that brought about a `state` event


class Plan(NamedTuple):
    """The target, the route to it, and the edges that routes must avoid."""

    target: str | None = None
    mode: Mode = "economic"
    location: str | None = None  # the operating point that the plant is at, or last left
    path: tuple[str, ...] = ()  # the operating points from `location` to the goal
    edges: tuple[str, ...] = ()  # the first one is under way
    cost: float = 0.0
    blocked: tuple[tuple[str, str], ...] = ()  # edge and reason
    withheld: bool = False  # the target lies above what a person has allowed, so the plant stays


class Dispatch(NamedTuple):
    """Where the target comes from."""

    source: Source | None = None
    asked: str | None = None  # the target as its source gave it, such as "63" or "40 MW"
    level: float | None = None  # the value of the dispatch set point that this comes to
    output: float | None = None  # what was asked for, in the output's unit, if it was asked for so
    following: bool = True  # False while a person's target comes first
    has_sources: bool = False  # there is a demand channel or a dated schedule
    upcoming: ScheduleRow | None = None  # the schedule's next row


@dataclass(slots=True)
class Decision:
    """All that one cycle concluded."""

    cycle: int
    time_s: float
    authority: Authority  # autonomous only while set points are being written
    state: str
    reason: str
    cause: str | None  # the alarm that sets the state or refuses an increase
    held_by: str | None  # who asked for a hold that still stands
    findings: Findings
    plan: Plan
    alarms: tuple[Alarm, ...]
    setpoints: tuple[float, ...]  # what passed the guard; in advisory authority, the advice
    command: Command | None  # what to write
    events: tuple[Event, ...]
    replies: tuple[Reply, ...]  # one for each request of this cycle
    dispatch: Dispatch | None = None  # None without the section `dispatch`
    pair: PairStatus | None = None  # None for a box that runs alone

    @property
    def readings(self) -> Readings:
        return self.findings.readings

    @property
    def recognition(self) -> Recognition | None:
        return self.findings.recognition

    @property
    def detection(self) -> Detection:
        return self.findings.detection

    @property
    def margins(self) -> tuple[Margin, ...]:
        return self.findings.margins

    @property
    def set_aside(self) -> tuple[str, ...]:
        return self.findings.set_aside
