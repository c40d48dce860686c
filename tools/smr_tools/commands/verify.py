from pathlib import Path
from typing import Annotated

import typer

from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption


def command(
    path: Annotated[Path, typer.Argument(help="A bundle, or an install archive, packed or not.")],
    key: Annotated[Path | None, typer.Option(help="A public key; the box's own when not given.")] = None,
    state_dir: StateDirOption = DEFAULT_STATE_DIR,
) -> None:
    """Check the signature and the checksums of a model bundle or an install archive."""
    from smr_edge.bundles.signing import load_public_key, signer
    from smr_edge.bundles.trust import TrustedKeys
    from smr_edge.core.errors import InputError
    from smr_tools.deploy.signatures import verify_path

    trusted = TrustedKeys(state_dir)
    if key:
        keys = {key.stem: load_public_key(key)}
        name = verify_path(path, lambda listing, source: signer(listing, keys, source))
    elif trusted.files():
        name = verify_path(path, trusted.check)
    else:
        raise InputError(f"{state_dir}: trusts no keys; name a public key with --key")
    print(f"{path}: signed by {name}, and unchanged since")
