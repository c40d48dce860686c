from typing import Annotated

import typer

from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption


def command(
    name: Annotated[str, typer.Argument(help="As `smr key list` shows it.")],
    state_dir: StateDirOption = DEFAULT_STATE_DIR,
) -> None:
    """Stop trusting a key. The models in service stay."""
    from smr_edge.bundles.trust import TrustedKeys
    from smr_edge.core.errors import InputError

    trusted = TrustedKeys(state_dir)
    paths = [path for path in trusted.files() if path.stem == name]
    if not paths:
        raise InputError(f"{state_dir}: no trusted key is named {name}")
    for path in paths:
        path.unlink()
    print(f"{name} is revoked" + ("" if trusted.files() else "; no key is left, so no signature is checked"))
