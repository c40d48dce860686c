from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client",
    alarm: Annotated[str, typer.Argument(help="Its name, as `smr status` shows it.")],
    duration: Annotated[float, typer.Option(min=0, metavar="S", help="0 takes it off the shelf.")] = 3600.0,
) -> None:
    """Put an alarm aside for a while. Its consequence stays in force."""
    report(client.request("shelve", alarm, duration_s=duration))
