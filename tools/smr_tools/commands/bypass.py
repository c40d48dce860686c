from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client",
    alarm: Annotated[str, typer.Argument(help="Its name, as `smr status` shows it.")],
    duration: Annotated[float, typer.Option(min=0, metavar="S", help="0 ends the bypass.")] = 3600.0,
) -> None:
    """Lift one alarm's consequence for a while, for maintenance. Trips and accidents cannot be bypassed."""
    report(client.request("bypass", alarm, duration_s=duration))
