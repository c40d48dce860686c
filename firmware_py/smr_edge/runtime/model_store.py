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
_MOST_FILES = 64
_RECORD = "promoted.json"

log = logging.getLogger(__name__)


class Promotion(Schema):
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
    if sum(path.stat().st_size + 4096 for path in paths) + tarfile.RECORDSIZE > MOST_BUNDLE_BYTES:
        raise InputError(
            f"{folder}: larger than the {MOST_BUNDLE_BYTES // 2**20} MiB that a controller takes"
        )
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
        for path in paths:
            archive.add(path, path.name)
    return buffer.getvalue()


def _unpack(packed: bytes) -> Iterator[tuple[str, bytes]]:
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
    """The folder `models` in the state folder."""

    def __init__(self, state_dir: Path, configured: Config) -> None:
        self.folder = state_dir.absolute() / FOLDER_NAME
        self.configured = configured
        self.promotions: list[Promotion] = []
        self.set_aside: list[str] = []  # why promoted bundles were passed over
        self._trusted = TrustedKeys(state_dir)

    def check_signed(self, folder: Path, source: str) -> None:
        """Raise an OperationError if the box has trusted keys, and none of them signed the bundle."""
        self._trusted.check(folder / MANIFEST, source)

    def take_up(self, last: Setup | None = None) -> Config:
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
        """The configuration with its promoted bundles. One that no longer loads yields to the one before."""
        try:
            self.promotions = list(
                _Record.model_validate_json((self.folder / _RECORD).read_bytes()).promotions
            )
        except FileNotFoundError:
            return self.configured
        except (OSError, ValidationError):
            self.set_aside.append(f"{self.folder / _RECORD} is unreadable, so no promotion is in force")
        config = self._with_stand_ins()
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

    def _with_stand_ins(self) -> Config:
        """A damaged configured bundle must not count against the promotions of the other slots."""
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
                self._try_out(promotion, config, last)
                break
            except Exception as error:  # checksums that match do not make the contents a model
                complaints.append(f"the promoted {slot} {promotion.digest} is not used: {error}")
                kept.remove(promotion)
        return kept, complaints

    def _try_out(self, promotion: Promotion, config: Config, last: Setup | None) -> None:
        folder = self.folder / promotion.digest
        if promotion.slot not in model_slots(config):
            raise InputError("the configuration names no bundle there")
        if load_bundle(folder).digest != promotion.digest:  # no checksum covers the manifest itself
            raise InputError(f"{folder / MANIFEST}: has changed since it was installed")
        if not _was_in_service(promotion.digest, promotion.slot, last):
            self.check_signed(folder, str(folder))
        Pipeline(with_bundle(config, promotion.slot, folder))

    def folder_for(self, promotions: Sequence[Promotion], slot: str) -> Path | None:
        digests = [promotion.digest for promotion in promotions if promotion.slot == slot]
        return self.folder / digests[-1] if digests else model_slots(self.configured)[slot]

    def keeping_others(self, config: Config, setup: Setup, changing: str) -> Config:
        """The running configuration. Another slot's bundle that has changed on disk comes from memory."""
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
        with replacing(self.folder / _RECORD) as scratch:
            _write_durably(scratch, _Record(promotions=tuple(promotions)).model_dump_json(indent=1).encode())
        sync(self.folder)

    def tidy(self, candidate: str | None) -> None:
        """Delete the bundles that nothing can return to."""
        if self.set_aside:
            return  # their owner may yet want them
        kept = {candidate, *(promotion.digest for promotion in self.promotions)}
        configured = {path.resolve() for path in model_slots(self.configured).values() if path}
        for path in self.folder.glob("[0-9a-f]" * 16):
            if path.name not in kept and path.resolve() not in configured:
                shutil.rmtree(path, ignore_errors=True)
