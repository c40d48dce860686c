from typing import TYPE_CHECKING, Annotated, Literal

import typer

from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client", authority: Annotated[Literal["advisory", "autonomous"], typer.Argument()]
) -> None:
    """Hand the plant over (advisory), or take it back (autonomous)."""
    report(client.request(authority))
