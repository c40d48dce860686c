from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client", edge: Annotated[str, typer.Argument(help="As `smr status` shows it, in quotes.")]
) -> None:
    """Open an edge that an operator or a failed step has blocked."""
    report(client.request("unblock", edge))
