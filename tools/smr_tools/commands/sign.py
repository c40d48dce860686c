from pathlib import Path
from typing import Annotated

import typer


def command(
    paths: Annotated[list[Path], typer.Argument(help="Bundles, or archives from `smr package`.")],
    key: Annotated[Path, typer.Option(help="NAME.key, from `smr key new`.")],
    passphrase_file: Annotated[Path | None, typer.Option(help="For an encrypted key.")] = None,
) -> None:
    """Sign model bundles or install archives, in place."""
    from smr_edge.bundles.signing import fingerprint, load_private_key
    from smr_tools.deploy.signatures import read_passphrase, sign_path

    private_key = load_private_key(key, read_passphrase(passphrase_file))
    for path in paths:
        sign_path(path, private_key)
        print(f"{path}: signed with the key {fingerprint(private_key.public_key())}")
