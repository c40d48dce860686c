from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption


def command(
    public_key: Annotated[Path, typer.Argument(help="NAME.pub, from `smr key new`.")],
    state_dir: StateDirOption = DEFAULT_STATE_DIR,
) -> None:
    """Trust a key. From now on the box takes only bundles and archives that a trusted key has signed."""
    from smr_edge.bundles.signing import fingerprint, load_public_key, public_pem
    from smr_edge.bundles.trust import TrustedKeys
    from smr_edge.core.errors import InputError
    from smr_edge.core.files import replacing

    key, folder = load_public_key(public_key), TrustedKeys(state_dir).folder
    path = folder / f"{public_key.stem}.pub"
    if path.exists() and path.read_bytes() != public_pem(key):
        raise InputError(f"{path}: another key has this name; revoke that one, or rename this one")
    state_dir.mkdir(0o700, parents=True, exist_ok=True)
    with replacing(path) as scratch:
        folder.chmod(0o755)  # the controller may run as another user
        scratch.write_bytes(public_pem(key))
        scratch.chmod(0o644)
    print(f"{path.stem} ({fingerprint(key)}) is trusted in {state_dir}.")
    print("New bundles and archives must now be signed. The models in service stay.")
