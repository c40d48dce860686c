from typing import Annotated, Literal

import typer

from smr_edge.core.errors import InputError
from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption


def command(
    name: Annotated[str, typer.Argument(help="What the journal will call its holder.")],
    role: Annotated[
        Literal["viewer", "operator", "engineer"], typer.Option(help="An engineer may change models.")
    ] = "viewer",
    state_dir: StateDirOption = DEFAULT_STATE_DIR,
) -> None:
    """Create a token and print it. A running controller accepts it within two seconds."""
    import os

    from smr_edge.api.tokens import ROLES, create_token, token_files, token_path

    path, folder = token_path(state_dir, role, name), state_dir.stat()
    if name in {*ROLES, *(holder.name for holder in token_files(state_dir).values())}:
        raise InputError(f"{state_dir}: a token is named {name} already; revoke it, or choose another name")
    token = create_token(path)
    if os.geteuid() == 0:  # the controller may run as a user of its own
        os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)
    print(token)
