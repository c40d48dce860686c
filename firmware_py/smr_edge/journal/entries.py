"""What a session hands to the journal."""

from typing import NamedTuple

from smr_edge.core.decision import Authority
from smr_edge.core.findings import State
from smr_edge.journal.cycles import Cycle
from smr_edge.journal.setup import Setup

BLOCK_CYCLES = 600  # from one checkpoint to the next


class Checkpoint(NamedTuple):
    """The controller's state before the next cycle. It starts a block."""

    setup: Setup
    authority: Authority
    controller_id: int
    state: State
    continues: bool  # the same controller made the cycle before, and none is missing


class Latest(NamedTuple):
    """The state that a restart takes up."""

    state: State


Entry = Cycle | Checkpoint | Latest
