from typing import Annotated

import typer

from smr_edge.core.errors import InputError
from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption


def command(
    name: Annotated[str, typer.Argument(help="As `smr token list` shows it.")],
    state_dir: StateDirOption = DEFAULT_STATE_DIR,
) -> None:
    """Delete a token. The controller replaces its own, which are named after the roles, with new ones."""
    from smr_edge.api.tokens import token_files

    paths = [path for path, holder in token_files(state_dir).items() if holder.name == name]
    if not paths:
        raise InputError(f"{state_dir}: no token is named {name}")
    for path in paths:
        path.unlink()
    print(f"{name} is revoked")
