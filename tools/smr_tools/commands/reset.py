from typing import TYPE_CHECKING

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(client: "Client") -> None:
    """Clear the controller's latches. The plant's own trip is reset at the plant."""
    report(client.request("reset"))
