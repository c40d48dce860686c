from pathlib import Path
from typing import Annotated

import typer


def command(
    name: Annotated[Path, typer.Argument(help="Writes NAME.key, which is private, and NAME.pub.")],
    passphrase_file: Annotated[Path | None, typer.Option(help="Encrypt the key with its first line.")] = None,
) -> None:
    """Make an Ed25519 key for signing. Do this on a machine other than the box."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    from smr_edge.bundles.signing import fingerprint, private_pem, public_pem
    from smr_edge.core.errors import InputError
    from smr_edge.core.files import replacing
    from smr_tools.deploy.signatures import read_passphrase

    private, public = Path(f"{name}.key"), Path(f"{name}.pub")
    for path in (private, public):
        if path.exists():
            raise InputError(f"{path}: exists already; choose another name")
    key, passphrase = Ed25519PrivateKey.generate(), read_passphrase(passphrase_file)
    with replacing(private) as private_scratch, replacing(public) as public_scratch:
        private_scratch.touch(0o600, exist_ok=False)
        private_scratch.write_bytes(private_pem(key, passphrase))
        public_scratch.write_bytes(public_pem(key.public_key()))
    print(f"Key {fingerprint(key.public_key())}: keep {private} off the box, and give the box {public}.")
