"""A bundle is a folder with a manifest, plain arrays and ONNX networks. Nothing in it is pickled."""

import hashlib
import io
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, JsonValue, ValidationError

from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Schema, first_problem
from smr_edge.core.errors import InputError

MANIFEST = "manifest.json"
SIGNATURE = "signature.json"
_ARRAYS = "arrays.npz"

Kind = Literal["classifier", "anomaly", "estimates", "forecast", "surrogate"]


class Input(Schema):
    """One column or channel that a model reads."""

    name: str
    unit: str | None = None  # None when the training table did not say


class Manifest(Schema):
    """The content of manifest.json: what the model is, what it reads, and a checksum of each file."""

    format_version: Literal[1] = 1
    kind: Kind
    inputs: tuple[Input, ...]
    sample_period_s: float | None = None
    data_digest: str
    seed: int
    scores: dict[str, JsonValue] = {}
    settings: dict[str, Any] = {}  # what this kind of model needs to run
    checksums: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], str] = {}


@dataclass(frozen=True)
class Bundle:
    """A model in memory: its manifest, its arrays and its ONNX graphs, each by name."""

    manifest: Manifest
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    networks: Mapping[str, bytes] = field(default_factory=dict)
    source: str = "the model"  # its folder, for messages

    @property
    def input_names(self) -> list[str]:
        return [item.name for item in self.manifest.inputs]

    @property
    def digest(self) -> str:
        """A short identifier of this exact model. The manifest holds the checksums of everything else."""
        return _sha256(self.manifest.model_dump_json().encode())[:16]

    def columns_in(self, plant: PlantConfig, names: Sequence[str] = ()) -> NDArray[np.intp]:
        """Where the inputs, or `names`, are in the frames. Refuses a missing channel or another unit."""
        names = names or self.input_names
        units = {item.name: item.unit for item in self.manifest.inputs}
        for item in (Input(name=name, unit=units.get(name)) for name in names):
            if item.name not in plant.channel_index:
                raise InputError(f"{self.source}: needs the channel {item.name!r}, which the plant lacks")
            unit = plant.channels[plant.channel_index[item.name]].unit
            if item.unit not in (None, unit):
                raise InputError(f"{self.source}: expects {item.name} in {item.unit}, not in {unit}")
        return np.array([plant.channel_index[name] for name in names], dtype=np.intp)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def digest_of(*arrays: NDArray[Any]) -> str:
    """A fingerprint of training data, for the manifest."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array.astype(str) if array.dtype == object else array).tobytes())
    return digest.hexdigest()


def load_bundle(folder: Path, kind: Kind | None = None) -> Bundle:
    """Read a bundle and verify its checksums. With `kind`, a bundle of any other kind is refused."""
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        contents = {name: (folder / name).read_bytes() for name in manifest.checksums}
    except OSError as error:
        raise InputError(f"{folder}: not a whole model bundle: {error.filename}: {error.strerror}") from None
    except ValidationError as error:
        raise InputError(f"{folder / MANIFEST}: {first_problem(error)}") from None
    if kind not in (None, manifest.kind):
        raise InputError(f"{folder}: its kind is {manifest.kind}, where {kind} is needed")
    for name, content in contents.items():
        if _sha256(content) != manifest.checksums[name]:
            raise InputError(f"{folder / name}: does not match its checksum; the bundle is damaged")
    try:
        arrays = dict(np.load(io.BytesIO(contents.pop(_ARRAYS)))) if _ARRAYS in contents else {}
    except (ValueError, TypeError, EOFError, BadZipFile):
        raise InputError(f"{folder / _ARRAYS}: is not an archive of plain arrays") from None
    networks = {name.removesuffix(".onnx"): content for name, content in contents.items()}
    return Bundle(manifest, arrays, networks, str(folder))


def is_bundle(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def bundle_files(folder: Path) -> dict[str, bytes]:
    """The verified files that make up a bundle, and its signature, without any report beside them."""
    signature = [SIGNATURE] if (folder / SIGNATURE).is_file() else []
    names = (MANIFEST, *load_bundle(folder).manifest.checksums, *signature)
    return {name: (folder / name).read_bytes() for name in names}


def _has_our_manifest(folder: Path) -> bool:
    """Whether the folder's manifest.json is a bundle's. Other programs write files of that name too."""
    try:
        Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (OSError, ValidationError):
        return False
    return True


def check_replaceable(folder: Path) -> None:
    """Refuse to overwrite anything but an earlier bundle. Trainers ask before they start."""
    if folder.exists() and not _has_our_manifest(folder) and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: exists and is not a model bundle; name another folder")
    if Path.cwd().is_relative_to(folder.resolve()):  # the swap would leave the shell in a deleted folder
        raise InputError(f"{folder}: the working folder cannot be replaced by a bundle; name another")


def save_bundle(bundle: Bundle, folder: Path) -> None:
    """Write the bundle beside `folder`, then swap it in. Other files in an earlier bundle are kept."""
    check_replaceable(folder)
    contents = {f"{name}.onnx": model for name, model in bundle.networks.items()}
    if bundle.arrays:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **bundle.arrays)
        contents[_ARRAYS] = buffer.getvalue()
    checksums = {name: _sha256(content) for name, content in contents.items()}
    manifest = bundle.manifest.model_copy(update={"checksums": checksums})
    contents[MANIFEST] = manifest.model_dump_json(indent=1).encode() + b"\n"

    folder = folder.resolve()
    fresh, retired = (folder.with_name(f".{folder.name}.{os.getpid()}.{end}") for end in ("new", "old"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copytree(folder, fresh, symlinks=True)
        if is_bundle(fresh):  # the earlier model may have had networks that this one lacks
            for name in Manifest.model_validate_json((fresh / MANIFEST).read_bytes()).checksums:
                (fresh / name).unlink(missing_ok=True)
        (fresh / SIGNATURE).unlink(missing_ok=True)  # it vouched for the earlier model
        for name, content in contents.items():
            (fresh / name).unlink(missing_ok=True)  # it may be a link into another bundle
            (fresh / name).write_bytes(content)
        folder.rename(retired)
        fresh.rename(folder)
        shutil.rmtree(retired)
    finally:
        shutil.rmtree(fresh, ignore_errors=True)
