from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._remote import remote

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote
def command(
    client: "Client",
    browser: Annotated[bool, typer.Option(help="Open the link, or only print it.")] = True,
) -> None:
    """Open a running controller's console, signed in. The link works once."""
    from smr_tools.desktop import open_in_browser

    print(client.sign_in_link())
    if browser:
        open_in_browser(client.sign_in_link())
