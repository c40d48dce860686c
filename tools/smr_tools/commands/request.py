from typing import TYPE_CHECKING, Annotated, Literal

import typer

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client",
    target: Annotated[
        str, typer.Argument(help="An operating point, a level such as 63, or an output such as 40MW.")
    ],
    mode: Annotated[
        Literal["economic", "maneuver", "stable"] | None,
        typer.Option(help="The present mode when not given."),
    ] = None,
) -> None:
    """Ask a running controller to take the plant to a target."""
    report(client.request("target", target, mode))
