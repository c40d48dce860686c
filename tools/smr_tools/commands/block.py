from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client", edge: Annotated[str, typer.Argument(help="Such as 'low_power>half_power', in quotes.")]
) -> None:
    """Keep the planner off an edge of the graph."""
    report(client.request("block", edge))
