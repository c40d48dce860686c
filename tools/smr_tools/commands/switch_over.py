import time
from typing import TYPE_CHECKING

from smr_edge.core.errors import OperationError
from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client

_POLL_S = 0.1
_GIVE_UP_S = 60.0


@remote
def command(client: "Client") -> None:
    """Pass control from the active box of a pair to its standby, and wait until that has it."""
    report(client.request("switch_over"))
    give_up_s = time.monotonic() + _GIVE_UP_S
    while not (pair := client.status()["pair"])["following"]:
        if pair["role"] == "active":
            raise OperationError("the standby did not take over, so this box is the active one again")
        if time.monotonic() > give_up_s:
            raise OperationError(
                f"after {_GIVE_UP_S:g} s this box has not heard that the other has taken over"
            )
        time.sleep(_POLL_S)
    print(f"controller {pair['peer_id']} is active, and this box is its standby")
