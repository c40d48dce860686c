from typing import TYPE_CHECKING

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(client: "Client") -> None:
    """Lift a requested hold."""
    report(client.request("resume"))
