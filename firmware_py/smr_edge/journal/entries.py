"""What a session hands to the journal."""

from typing import NamedTuple

from smr_edge.core.decision import Authority
from smr_edge.core.state import Snapshot
from smr_edge.journal.cycles import Cycle
from smr_edge.journal.setup import Setup

BLOCK_CYCLES = 600  # from one checkpoint to the next


class Checkpoint(NamedTuple):
    """The controller's state before the next cycle. It starts a block."""

    setup: Setup
    authority: Authority
    controller_id: int
    state: Snapshot
    continues: bool  # the same controller made the cycle before, and none is missing


class Latest(NamedTuple):
    """The state that the controller continues from after a restart."""

    state: Snapshot


Entry = Cycle | Checkpoint | Latest
