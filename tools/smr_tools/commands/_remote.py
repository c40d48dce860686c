"""What the commands that talk to a running controller share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smr_edge.core.errors import InputError, OperationError
from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption

if TYPE_CHECKING:
    from smr_edge.api.client import Client
    from smr_edge.api.tokens import Role
    from smr_edge.core.decision import Reply


def _connect(
    role: "Role | None",
    state_dir: StateDirOption = DEFAULT_STATE_DIR,
    url: Annotated[
        str | None, typer.Option(envvar="SMR_URL", help="The controller's address, if it runs elsewhere.")
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(envvar="SMR_TOKEN_FILE", help="The state folder's own when not given.")
    ] = None,
    ca_file: Annotated[
        Path | None, typer.Option(envvar="SMR_CA_FILE", help="The certificate to trust for --url.")
    ] = None,
) -> "Client":
    """A client for the controller that the options name. `remote` copies the options from this signature."""
    from contextlib import suppress

    from smr_edge.api.client import Client
    from smr_edge.api.tokens import read_token, token_path

    token = local_token = read_token(token_file) if token_file else None
    if role and not token:
        with suppress(OSError, InputError):  # the controller then says what is lacking
            local_token = read_token(token_path(state_dir, role))
    if url is None:
        return Client.local(state_dir, local_token)
    # The state folder's token goes only to the controller that it belongs to.
    with suppress(OperationError, OSError):
        local = Client.local(state_dir, local_token)
        if local.url == url.rstrip("/").replace("//localhost:", "//127.0.0.1:"):
            return local
    return Client(url, token, ca_file)


def remote(command: Callable[..., None], role: "Role | None" = None) -> Callable[..., None]:
    """Replace a command's first parameter, a client, with the options that say where to connect.

    On the box, the client has the state folder's token of `role`, or else an operator's.
    """
    connecting = dict(list(inspect.signature(_connect).parameters.items())[1:])
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *connecting.values()]

    @functools.wraps(command)
    def connected(**options: Any) -> None:
        command(_connect(role, **{name: options.pop(name) for name in connecting}), **options)

    connected.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    connected.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return connected


def remote_as_engineer(command: Callable[..., None]) -> Callable[..., None]:
    return remote(command, "engineer")


def report(reply: "Reply") -> None:
    if not reply.accepted:
        raise OperationError(f"refused: {reply.message}")
    print(reply.message)
