from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._remote import remote_as_engineer

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote_as_engineer
def command(
    client: "Client",
    force: Annotated[bool, typer.Option("--force", help="Even after a short or disagreeing run.")] = False,
) -> None:
    """Put the candidate into service."""
    print(client.call("POST", "/api/models/promote", {"force": force})["message"])
