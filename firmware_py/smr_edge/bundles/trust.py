"""The public keys that a box trusts. They are the files of one folder in its state folder."""

import logging
from pathlib import Path

from smr_edge.core.errors import InputError

FOLDER_NAME = "trusted-keys"

log = logging.getLogger(__name__)


class TrustedKeys:
    """Checks signatures against a box's keys, which it reads at each use, so changes need no restart."""

    def __init__(self, state_dir: Path) -> None:
        self.folder = state_dir / FOLDER_NAME

    def files(self) -> list[Path]:
        """The key files. Unreadable ones count too, so that damage cannot switch the checks off."""
        try:
            return sorted(self.folder.iterdir())
        except FileNotFoundError:
            return []

    def check(self, listing: Path, source: str) -> str | None:
        """The trusted key that signed a list of checksums, or None if the box trusts no keys.

        Raises an OperationError about `source` if the box has keys and none of them signed it.
        """
        if not (files := self.files()):
            return None
        from smr_edge.bundles.signing import load_public_key, signer

        keys = {}
        for path in files:
            try:
                keys[path.stem] = load_public_key(path)
            except (InputError, OSError) as error:
                log.error("a trusted key is unusable: %s", error)
        return signer(listing, keys, source)
