from typing import TYPE_CHECKING, Annotated, Literal

import typer

from smr_edge.core.errors import InputError
from smr_tools.commands._remote import remote, report

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client",
    authority: Annotated[Literal["advisory", "autonomous"], typer.Argument()],
    preview: Annotated[
        bool, typer.Option("--preview", help="Only say what taking control would do next.")
    ] = False,
) -> None:
    """Hand the plant over (advisory), or take it back (autonomous)."""
    if preview and authority == "advisory":
        raise InputError("--preview is for `smr authority autonomous`")
    if preview:
        print(client.call("GET", "/api/preview/control")["next"])
    else:
        report(client.request(authority))
