"""Bundles that were installed in the field, and the record of which ones were promoted."""

import io
import logging
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from smr_edge.bundles.bundle import MANIFEST, Bundle, bundle_files, load_bundle
from smr_edge.bundles.trust import TrustedKeys
from smr_edge.config.controller import Config
from smr_edge.config.schema import Schema
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing, sync
from smr_edge.journal.setup import Setup
from smr_edge.stages.pipeline import Pipeline, model_slots

FOLDER_NAME = "models"
MOST_BUNDLE_BYTES = 16 * 2**20
_MOST_FILES = 64  # in one bundle
_TAR_BYTES_PER_FILE = 4096  # an upper bound on a file's headers and padding in the archive
_RECORD = "promoted.json"

log = logging.getLogger(__name__)


class Promotion(Schema):
    """A record that a bundle was put in service in a slot: by whom, and when."""

    slot: str
    digest: str = Field(pattern=r"^[0-9a-f]{16}$")
    sender: str
    unix_s: float


class _Record(Schema):
    version: Literal[1] = 1
    promotions: tuple[Promotion, ...] = ()


def digest_in(setup: Setup, slot: str) -> str | None:
    """The digest of the bundle that a setup has in a slot, or None if the slot is empty."""
    named = setup.setting(slot)
    return str(named).removeprefix("bundles/") if named else None


def _was_in_service(digest: str | None, slot: str, last: Setup | None) -> bool:
    return last is not None and digest_in(last, slot) == digest


def _digest_at(folder: Path) -> str | None:
    try:
        return load_bundle(folder).digest
    except InputError:
        return None


def with_bundle(section: Any, slot: str, folder: Path | None) -> Any:
    """A copy of the configuration, or of a section of it, with another bundle in a slot."""
    key, _, rest = slot.partition(".")
    item = with_bundle(dict(section)[key], rest, folder) if rest else folder
    return section | {key: item} if isinstance(section, dict) else section.model_copy(update={key: item})


def pack(folder: Path) -> bytes:
    """A bundle as it travels to the box: its files in one uncompressed tar archive."""
    paths = [folder / name for name in bundle_files(folder)]
    if (
        sum(path.stat().st_size + _TAR_BYTES_PER_FILE for path in paths) + tarfile.RECORDSIZE
        > MOST_BUNDLE_BYTES
    ):
        raise InputError(
            f"{folder}: larger than the {MOST_BUNDLE_BYTES // 2**20} MiB that a controller takes"
        )
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
        for path in paths:
            archive.add(path, path.name)
    return buffer.getvalue()


def _unpack(packed: bytes) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file in an uploaded archive. Links and folders are refused."""
    with tarfile.open(fileobj=io.BytesIO(packed), mode="r:") as archive:
        for count, member in enumerate(archive):
            name = member.name.removeprefix("./")
            if name == ".":
                continue
            plain = member.isreg() and not member.issparse() and re.fullmatch(r"\w[\w.-]{0,100}", name)
            content = archive.extractfile(member) if plain and count <= _MOST_FILES else None
            if content is None:
                raise InputError(f"{name[:100]!r}: a bundle is up to {_MOST_FILES} plain files, in no folder")
            yield name, content.read()


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


class ModelStore:
    """Keeps each installed bundle, under its digest, and the list of promotions, oldest first.

    Both are in the folder `models` of the state folder. A slot's latest promotion overrides the bundle that
    the configuration names.
    """

    def __init__(self, state_dir: Path, configured: Config) -> None:
        self.folder = state_dir.absolute() / FOLDER_NAME
        self.configured = configured
        self.promotions: list[Promotion] = []
        self.set_aside: list[str] = []  # why promoted bundles were passed over
        self._trusted = TrustedKeys(state_dir)

    def check_signed(self, folder: Path, source: str) -> None:
        """Raise an OperationError if the box has trusted keys, and none of them signed the bundle."""
        self._trusted.check(folder / MANIFEST, source)

    def startup_config(self, last: Setup | None = None) -> Config:
        """The configuration to start with. `last` is the setup that ran before.

        Only a bundle that enters service needs a signature. Those of `last` stay without one, so that
        trusting or revoking a key cannot keep an unmanned box from restarting.
        """
        config = self.with_promotions(last)
        for slot, folder in model_slots(config).items():
            if folder and not _was_in_service(_digest_at(folder), slot, last):
                self.check_signed(folder, str(folder))
        return config

    def with_promotions(self, last: Setup | None) -> Config:
        """The configuration with its promoted bundles. If one no longer loads, the one before is used."""
        try:
            self.promotions = list(
                _Record.model_validate_json((self.folder / _RECORD).read_bytes()).promotions
            )
        except FileNotFoundError:
            return self.configured
        except (OSError, ValidationError):
            self.set_aside.append(f"{self.folder / _RECORD} is unreadable, so no promotion is in force")
        config = self._with_damaged_replaced()
        for slot in dict.fromkeys(promotion.slot for promotion in self.promotions):
            self.promotions, complaints = self.usable(self.promotions, slot, config, last)
            self.set_aside += complaints
        for complaint in self.set_aside:
            log.error("%s", complaint)
        config = self.configured
        for slot, digest in {promotion.slot: promotion.digest for promotion in self.promotions}.items():
            log.info("%s is the promoted bundle %s, not the configured one", slot, digest)
            config = with_bundle(config, slot, self.folder / digest)
        return config

    def _with_damaged_replaced(self) -> Config:
        """The configuration with a sound promoted bundle in place of each damaged configured one.

        Promotions are tested in this configuration, so that one slot's damage does not fail those of the
        others.
        """
        config, configured = self.configured, model_slots(self.configured)
        damaged = {slot for slot, folder in configured.items() if folder and _digest_at(folder) is None}
        for promotion in self.promotions:
            if promotion.slot in damaged and _digest_at(self.folder / promotion.digest) == promotion.digest:
                config = with_bundle(config, promotion.slot, self.folder / promotion.digest)
        return config

    def usable(
        self, promotions: Sequence[Promotion], slot: str, config: Config, last: Setup | None = None
    ) -> tuple[list[Promotion], list[str]]:
        """The promotions without the slot's latest ones that do not load in `config`, and why they do not."""
        kept, complaints = list(promotions), []
        for promotion in [promotion for promotion in reversed(promotions) if promotion.slot == slot]:
            try:
                self._check_loads(promotion, config, last)
                break
            except Exception as error:  # a file with the right checksum can still fail to load in any way
                complaints.append(f"the promoted {slot} {promotion.digest} is not used: {error}")
                kept.remove(promotion)
        return kept, complaints

    def _check_loads(self, promotion: Promotion, config: Config, last: Setup | None) -> None:
        """Raise an error unless the promoted bundle is unchanged, signed if it must be, and loads."""
        folder = self.folder / promotion.digest
        if promotion.slot not in model_slots(config):
            raise InputError("the configuration names no bundle there")
        if load_bundle(folder).digest != promotion.digest:  # no checksum covers the manifest itself
            raise InputError(f"{folder / MANIFEST}: has changed since it was installed")
        if not _was_in_service(promotion.digest, promotion.slot, last):
            self.check_signed(folder, str(folder))
        Pipeline(with_bundle(config, promotion.slot, folder))

    def folder_for(self, promotions: Sequence[Promotion], slot: str) -> Path | None:
        """The folder of the slot's latest promotion, or else that of its configured bundle."""
        digests = [promotion.digest for promotion in promotions if promotion.slot == slot]
        return self.folder / digests[-1] if digests else model_slots(self.configured)[slot]

    def with_running_bundles(self, config: Config, setup: Setup, changing: str) -> Config:
        """The configuration with the bundles that are running now, in every slot but `changing`.

        If such a bundle has changed on disk since it was loaded, the copy in `setup` is written out and used.
        """
        for slot, folder in model_slots(config).items():
            digest = digest_in(setup, slot)
            if slot != changing and folder and digest and _digest_at(folder) != digest:
                (self.folder / digest).mkdir(parents=True, exist_ok=True)
                for name, content in setup.bundle_files(digest).items():
                    with replacing(self.folder / digest / name) as scratch:
                        _write_durably(scratch, content)
                config = with_bundle(config, slot, self.folder / digest)
        return config

    def add(self, packed: bytes) -> Bundle:
        """Verify a packed bundle, and keep it under its digest."""
        self.folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix=".") as scratch:
            arrived = Path(scratch, "bundle")
            arrived.mkdir()
            try:
                for name, content in _unpack(packed):
                    _write_durably(arrived / name, content)
                self.check_signed(arrived, "the bundle")  # before anything in it is parsed
                digest = load_bundle(arrived).digest
            except tarfile.TarError as error:
                raise InputError(f"the bundle is not an uncompressed tar archive: {error}") from None
            except InputError as error:
                raise InputError(str(error).replace(f"{scratch}/", "")) from None
            (self.folder / digest).mkdir(exist_ok=True)
            for path in arrived.iterdir():  # one by one, since a copy that is in service may be there
                path.replace(self.folder / digest / path.name)
        sync(self.folder / digest)
        return load_bundle(self.folder / digest)

    def record(self, promotions: Sequence[Promotion]) -> None:
        """Write the list of promotions to disk, so that it survives a power cut."""
        with replacing(self.folder / _RECORD) as scratch:
            _write_durably(scratch, _Record(promotions=tuple(promotions)).model_dump_json(indent=1).encode())
        sync(self.folder)

    def delete_unused(self, candidate: str | None) -> None:
        """Delete the stored bundles that are not promoted, configured or the candidate."""
        if self.set_aside:
            return  # a person may want to inspect or repair the bundles that were set aside
        kept = {candidate, *(promotion.digest for promotion in self.promotions)}
        configured = {path.resolve() for path in model_slots(self.configured).values() if path}
        for path in self.folder.glob("[0-9a-f]" * 16):
            if path.name not in kept and path.resolve() not in configured:
                shutil.rmtree(path, ignore_errors=True)
