from smr_edge.core.errors import InputError
from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption


def command(state_dir: StateDirOption = DEFAULT_STATE_DIR) -> None:
    """List who holds a token, and in which role."""
    from smr_edge.api.tokens import token_files

    holders = token_files(state_dir)
    if not holders:
        raise InputError(f"{state_dir}: shows no tokens; a controller makes three when it first starts")
    for path, holder in holders.items():
        print(f"{holder.name:<20} {holder.role:<9} {path}")
