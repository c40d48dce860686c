"""A configuration with its model bundles, in the form that the journal stores and replay rebuilds."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from smr_edge.bundles.bundle import bundle_files, is_bundle, load_bundle
from smr_edge.config.controller import Config, with_paths
from smr_edge.core.errors import InputError
from smr_edge.core.findings import State

_DECIDING = (
    "version",
    "plant",
    "graph",
    "classifier",
    "diagnosis",
    "margins",
    "period_s",
    "supervision",
    "guard",
)
_STAGE_SECTIONS = {
    "validation": "diagnosis",
    "detection": "diagnosis",
    "symptoms": "diagnosis",
    "recognition": "classifier",
    "margins": "margins",
}


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Setup:
    document: dict[str, Any]  # names each bundle as bundles/<its digest>
    files: dict[str, bytes]

    @classmethod
    def of(cls, config: Config) -> "Setup":
        files: dict[str, bytes] = {}

        def stored(path: Path) -> str:
            if not is_bundle(path):
                return str(path)  # such as a private key, which must never be copied
            name = f"bundles/{load_bundle(path).digest}"
            files.update({f"{name}/{part}": content for part, content in bundle_files(path).items()})
            return name

        written = config.as_written()
        return cls(with_paths({key: written[key] for key in _DECIDING if key in written}, stored), files)

    @cached_property
    def digest(self) -> str:
        return _digest(self.document)

    @cached_property
    def stage_digests(self) -> dict[str, str]:
        """A stage's memory is valid for as long as its digest stays the same."""
        channels = [(channel["name"], channel["unit"]) for channel in self.document["plant"]["channels"]]
        return {
            stage: _digest([channels, self.document.get("period_s"), self.document.get(section)])
            for stage, section in _STAGE_SECTIONS.items()
        }

    def bundle_files(self, digest: str) -> dict[str, bytes]:
        folder = f"bundles/{digest}/"
        return {name.removeprefix(folder): self.files[name] for name in self.files if name.startswith(folder)}

    def usable_part(self, state: State, made_with: dict[str, str]) -> State:
        """A controller's state without the memory of the stages that have changed since."""
        unchanged = [stage for stage, digest in self.stage_digests.items() if made_with.get(stage) == digest]
        return state | {
            "stages": {stage: memory for stage, memory in state["stages"].items() if stage in unchanged}
        }

    def unpack_into(self, folder: Path) -> Config:
        for name, content in self.files.items():
            if not (folder / name).resolve().is_relative_to(folder.resolve()):
                raise InputError(f"the journal names a file outside its own folder: {name}")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return Config.model_validate(self.document, context={"folder": folder})
