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

from pydantic import BaseModel, Field, ValidationError

from smr_edge.bundles.bundle import MANIFEST, Bundle, load_bundle
from smr_edge.config.controller import Config
from smr_edge.config.schema import Schema
from smr_edge.controller.stages import Stages
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing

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


def _paths(value: object, place: str) -> Iterator[tuple[str, Path]]:
    if isinstance(value, Path):
        yield place, value
    elif isinstance(value, BaseModel | dict):
        for key, item in dict(value).items():
            yield from _paths(item, f"{place}.{key}")


def slots_of(config: Config) -> dict[str, Path | None]:
    """Each place in the configuration that names a bundle. A first classifier may be added in the field."""
    named = [*_paths(config.diagnosis, "diagnosis"), *_paths(config.margins, "margins")]
    return {"classifier": config.classifier, **dict(named)}


def with_bundle(section: Any, slot: str, folder: Path) -> Any:
    key, _, rest = slot.partition(".")
    item = with_bundle(dict(section)[key], rest, folder) if rest else folder
    return section | {key: item} if isinstance(section, dict) else section.model_copy(update={key: item})


def pack(folder: Path) -> bytes:
    """A bundle as it travels to the box: its files in one uncompressed tar archive."""
    paths = [folder / name for name in (MANIFEST, *load_bundle(folder).manifest.checksums)]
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


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class ModelStore:
    def __init__(self, state_dir: Path, configured: Config) -> None:
        self.folder = state_dir.absolute() / "models"
        self.configured = configured
        self.promotions: list[Promotion] = []
        self.set_aside: list[str] = []  # why promoted bundles could not be taken up at the start

    def take_up(self) -> Config:
        """The configuration with its promoted bundles. One that no longer loads yields to the last."""
        try:
            self.promotions = list(
                _Record.model_validate_json((self.folder / _RECORD).read_bytes()).promotions
            )
        except FileNotFoundError:
            return self.configured
        except (OSError, ValidationError):
            self.set_aside.append(f"{self.folder / _RECORD} is unreadable, so no promotion is in force")
        sound: set[str] = set()
        for promotion in self.promotions[::-1]:
            if promotion.slot in sound:
                continue
            try:
                Stages(self.config_with([promotion]))
                sound.add(promotion.slot)
                log.info(
                    "%s is the promoted bundle %s, not the configured one", promotion.slot, promotion.digest
                )
            except Exception as error:
                self.set_aside.append(
                    f"the promoted {promotion.slot} {promotion.digest} is not used: {error}"
                )
                self.promotions.remove(promotion)
        for complaint in self.set_aside:
            log.error("%s", complaint)
        return self.config_with(self.promotions)

    def config_with(self, promotions: Sequence[Promotion]) -> Config:
        config = self.configured
        for promotion in promotions:
            if promotion.slot not in slots_of(self.configured):
                raise InputError("the configuration names no bundle there")
            config = with_bundle(config, promotion.slot, self.folder / promotion.digest)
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
                digest = load_bundle(arrived).digest
            except tarfile.TarError as error:
                raise InputError(f"the bundle is not an uncompressed tar archive: {error}") from None
            except InputError as error:
                raise InputError(str(error).replace(f"{scratch}/", "")) from None
            (self.folder / digest).mkdir(exist_ok=True)
            for path in arrived.iterdir():  # one by one, since a copy that is in service may be there
                path.replace(self.folder / digest / path.name)
        _sync(self.folder / digest)
        return load_bundle(self.folder / digest)

    def record(self, promotions: Sequence[Promotion]) -> None:
        with replacing(self.folder / _RECORD) as scratch:
            _write_durably(scratch, _Record(promotions=tuple(promotions)).model_dump_json(indent=1).encode())
        _sync(self.folder)

    def tidy(self, candidate: str | None) -> None:
        """Delete the bundles that nothing can return to."""
        if self.set_aside:
            return  # their owner may yet want them
        kept = {candidate, *(promotion.digest for promotion in self.promotions)}
        configured = {path.resolve() for path in slots_of(self.configured).values() if path}
        for path in self.folder.glob("[0-9a-f]" * 16):
            if path.name not in kept and path.resolve() not in configured:
                shutil.rmtree(path, ignore_errors=True)
