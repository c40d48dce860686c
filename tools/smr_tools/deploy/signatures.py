"""Signing and verifying what travels to a box: a model bundle, or an install archive."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from smr_edge.bundles.bundle import MANIFEST, is_bundle, load_bundle
from smr_edge.bundles.signing import sign
from smr_edge.core.errors import InputError
from smr_tools.deploy.install import SUMS
from smr_tools.deploy.packing import check_sums, pack, unpack, write_sums


def read_passphrase(path: Path | None) -> bytes | None:
    """The first line of the file, if one is named."""
    if path is None:
        return None
    with path.open("rb") as file:
        passphrase = file.readline(1000).rstrip(b"\r\n")
    if not passphrase:
        raise InputError(f"{path}: its first line is empty, so it holds no passphrase")
    return passphrase


@contextmanager
def unpacked_archive(path: Path) -> Iterator[Path]:
    """An install archive's folder, with its checksums verified, where no other user can change it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = unpack(path, Path(scratch))
        if not (folder / "install.py").is_file():
            raise InputError(f"{path}: has no installer, so `smr package` did not make it")
        yield folder


def sign_path(path: Path, key: Ed25519PrivateKey) -> None:
    """Sign a bundle, or an archive and the bundles in it. What is damaged is not signed."""
    if path.is_dir():
        load_bundle(path)
        sign(path / MANIFEST, key)
        return
    with unpacked_archive(path) as folder:
        for manifest in folder.glob(f"config/models/*/{MANIFEST}"):
            sign(manifest, key)
        write_sums(folder)
        sign(folder / SUMS, key)
        pack(folder, path, folder.name)


def verify_path(path: Path, check: Callable[[Path, str], str | None]) -> str | None:
    """Verify the checksums of a bundle or an archive, packed or not, and give their list to `check`."""
    if is_bundle(path):
        load_bundle(path)
        return check(path / MANIFEST, str(path))
    if path.is_dir():
        check_sums(path, path)
        return check(path / SUMS, str(path))
    with unpacked_archive(path) as folder:
        return check(folder / SUMS, str(path))
