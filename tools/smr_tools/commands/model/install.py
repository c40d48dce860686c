from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from smr_tools.commands._remote import remote_as_engineer

if TYPE_CHECKING:
    from smr_edge.api.client import Client


@remote_as_engineer
def command(
    client: "Client",
    bundle: Annotated[Path, typer.Argument(help="The folder that a trainer wrote.")],
    slot: Annotated[str | None, typer.Option(help="Needed only if the bundle fits several.")] = None,
) -> None:
    """Send a bundle to the controller, which verifies it and runs it in shadow."""
    from urllib.parse import quote

    from smr_edge.runtime.model_store import pack

    query = f"?slot={quote(slot, safe='')}" if slot else ""
    print(client.call("POST", f"/api/models/install{query}", pack(bundle), timeout_s=120)["message"])
