from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._remote import remote_as_engineer

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote_as_engineer
def command(
    client: "Client",
    slot: Annotated[str | None, typer.Option(help="That of the last promotion when not given.")] = None,
) -> None:
    """Return to the bundle that was in service before the last promotion."""
    print(client.call("POST", "/api/models/rollback", {"slot": slot}, timeout_s=120)["message"])
