from typing import TYPE_CHECKING, Annotated, Literal

import typer

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client",
    mode: Annotated[
        Literal["economic", "maneuver", "stable"] | None,
        typer.Option(help="The present mode when not given."),
    ] = None,
) -> None:
    """Let the demand signal or the dated schedule move the plant, over the whole range of its levels."""
    report(client.request("follow", mode=mode))
