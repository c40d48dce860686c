from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client", alarm: Annotated[str, typer.Argument(help="Its name; all alarms when not given.")] = ""
) -> None:
    """Acknowledge alarms."""
    report(client.request("acknowledge", alarm))
