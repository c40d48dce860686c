"""A configuration with its model bundles, in the form that the journal stores and replay rebuilds."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from smr_edge.bundles.bundle import bundle_files, is_bundle, load_bundle
from smr_edge.config.controller import Config, with_paths
from smr_edge.core.errors import InputError
from smr_edge.journal.changes import Difference, differences
from smr_edge.stages.registry import stage_classes

# The keys of the controller file that affect a decision.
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
    "stages",
    "dispatch",
)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _other_settings(written: dict[str, Any]) -> dict[str, Any]:
    """The keys that decide nothing, for the record of changes. Viewers read it, so it holds no secret."""
    others = with_paths(
        {key: written[key] for key in written if key not in _DECIDING}, lambda path: path.name
    )
    api = others.setdefault("api", {})
    api.pop("port", None)  # often given on the command line, where `smr check` cannot see it
    if webhook := api.get("webhook"):
        webhook["url"] = f"{urlsplit(webhook['url']).hostname} (digest {_digest(webhook['url'])[:6]})"
    return others


@dataclass(frozen=True)
class Setup:
    """All that a decision depends on besides state and inputs: the configuration and the bundles' files."""

    document: dict[str, Any]  # names each bundle as bundles/<its digest>
    files: dict[str, bytes]
    others: dict[str, Any] | None = None  # the other keys, outside the digest; None in a format 1 journal

    @classmethod
    def of(cls, config: Config) -> "Setup":
        """Collect the setup of a loaded configuration, reading its bundles from disk."""
        files: dict[str, bytes] = {}

        def stored(path: Path) -> str:
            if not is_bundle(path):
                return str(path)  # such as a private key, which must never be copied
            name = f"bundles/{load_bundle(path).digest}"
            files.update({f"{name}/{part}": content for part, content in bundle_files(path).items()})
            return name

        written = config.as_written()
        deciding = {key: written[key] for key in _DECIDING if key in written}
        return cls(with_paths(deciding, stored), files, _other_settings(written))

    @cached_property
    def digest(self) -> str:
        return _digest(self.document)

    @cached_property
    def stage_digests(self) -> dict[str, str]:
        """A digest of each stage's configuration. Its saved state is valid while that is unchanged."""
        channels = [(channel["name"], channel["unit"]) for channel in self.document["plant"]["channels"]]
        return {
            stage.name: _digest([channels, self.document.get("period_s"), self.setting(section)])
            for stage in stage_classes()
            if (section := stage.section())
        }

    def setting(self, place: str) -> Any:
        """What the configuration holds at a place such as `diagnosis.models`, or None."""
        found: Any = self.document
        for key in place.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return found

    def bundle_files(self, digest: str) -> dict[str, bytes]:
        """The files of one bundle, by their names within it."""
        folder = f"bundles/{digest}/"
        return {name.removeprefix(folder): self.files[name] for name in self.files if name.startswith(folder)}

    def changed_stages(self, earlier_digests: dict[str, str]) -> list[str]:
        """The stages that are configured otherwise than when they had these digests."""
        return [stage for stage, digest in self.stage_digests.items() if earlier_digests.get(stage) != digest]

    def differences_from(self, earlier: "Setup") -> list[Difference]:
        """What has changed, as far as both setups are on record."""
        if earlier.others is None or self.others is None:
            return differences(earlier.document, self.document)
        return differences(earlier.document | earlier.others, self.document | self.others)

    def unpack_into(self, folder: Path) -> Config:
        """Write the bundles under `folder`, and return the configuration that names them there."""
        for name, content in self.files.items():
            if not (folder / name).resolve().is_relative_to(folder.resolve()):
                raise InputError(f"the journal names a file outside its own folder: {name}")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return Config.model_validate(self.document, context={"folder": folder})
