from typing import TYPE_CHECKING

from smr_tools.commands._remote import remote_as_engineer

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote_as_engineer
def command(client: "Client") -> None:
    """Stop running the candidate, and delete the controller's copy of it."""
    print(client.call("POST", "/api/models/discard", {})["message"])
