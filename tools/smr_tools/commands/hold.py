from typing import TYPE_CHECKING

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(client: "Client") -> None:
    """Keep the set points where they are until `smr resume`."""
    report(client.request("hold"))
