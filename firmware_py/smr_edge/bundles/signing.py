"""Ed25519 keys in PEM files, and signatures.

What is signed is the one file of a folder that lists the checksums of all the others: a bundle's manifest, or
an archive's SHA256SUMS. The signature lies beside it, so signing does not change a bundle's digest.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, ValidationError

from smr_edge.bundles.bundle import SIGNATURE
from smr_edge.config.schema import Schema, first_problem
from smr_edge.core.errors import InputError, OperationError
from smr_edge.core.files import replacing

_MOST_BYTES = 4096  # of a key file or a signature file; real ones have under 400


class _Signature(Schema):
    version: Literal[1] = 1
    key: str = Field(pattern=r"^[0-9a-f]{16}$")  # its fingerprint
    signature: str = Field(pattern=r"^[0-9a-f]{128}$")


def _read_small(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MOST_BYTES)


def fingerprint(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()[:16]


def public_pem(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def private_pem(key: Ed25519PrivateKey, passphrase: bytes | None) -> bytes:
    encryption = (
        serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    )
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)


def load_public_key(path: Path) -> Ed25519PublicKey:
    """Read a public key from a PEM file. Raises an InputError if it holds anything else."""
    try:
        key = serialization.load_pem_public_key(_read_small(path))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(
            f"{path}: is not a public Ed25519 key in PEM form, such as NAME.pub of `smr key new`"
        )
    return key


def load_private_key(path: Path, passphrase: bytes | None) -> Ed25519PrivateKey:
    """Read a private key from a PEM file. Raises an InputError if it or the passphrase is wrong."""
    try:
        key = serialization.load_pem_private_key(_read_small(path), passphrase)
    except TypeError:
        raise InputError(f"{path}: {'has no' if passphrase else 'needs its'} passphrase") from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        otherwise = ", or the passphrase is wrong" if passphrase else ""
        raise InputError(f"{path}: is not a private Ed25519 key in PEM form{otherwise}")
    return key


def _message(listing: Path) -> bytes:
    # With the file's name in it, a bundle's signature can never pass for an archive's.
    return f"smr-edge {listing.name}\n".encode() + listing.read_bytes()


def sign(listing: Path, key: Ed25519PrivateKey) -> None:
    """Sign a folder's list of checksums, in place of any earlier signature."""
    signature = _Signature(key=fingerprint(key.public_key()), signature=key.sign(_message(listing)).hex())
    with replacing(listing.with_name(SIGNATURE)) as scratch:
        scratch.write_text(signature.model_dump_json(indent=1) + "\n", encoding="utf-8")


def signer(listing: Path, keys: Mapping[str, Ed25519PublicKey], source: str) -> str:
    """The name of the key that signed a list of checksums, or an OperationError about `source`."""
    try:
        found = _Signature.model_validate_json(_read_small(listing.with_name(SIGNATURE)))
    except FileNotFoundError:
        raise OperationError(f"{source}: is not signed; sign it with `smr sign` and a trusted key") from None
    except ValidationError as error:
        raise OperationError(f"{source}: its {SIGNATURE} is unreadable: {first_problem(error)}") from None
    if not listing.is_file():
        raise InputError(f"{source}: has no {listing.name}")
    for name, key in keys.items():
        if fingerprint(key) == found.key:
            try:
                key.verify(bytes.fromhex(found.signature), _message(listing))
            except InvalidSignature:
                raise OperationError(f"{source}: has been changed since {name} signed it") from None
            return name
    raise OperationError(f"{source}: is signed by the key {found.key}, which is not trusted")
