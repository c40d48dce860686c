"""One cycle as the supervisor and the sequencer see it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from smr_edge.core.findings import Recognition


class Situation(NamedTuple):
    """What the supervisor and the sequencer know of the plant in one cycle."""

    time_s: float
    step_s: float  # the time that this cycle counts for
    values: Sequence[float]  # of the channels
    trusted: Sequence[float]  # the same, without the virtual values that may not satisfy a permissive
    current: Sequence[float]  # the set points that the plant follows
    recognition: Recognition | None
    in_control: bool
    why_not_writing: str | None = None  # while not in control
    blocker: str | None = None  # the missing reading for which the guard refuses every planned move
    standby: bool = False  # the other box of a pair has the plant
    failed: Collection[
        int
    ] = ()  # the channels whose sensors have failed, so their values are at best estimates
