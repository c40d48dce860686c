"""Bringing a tag list into a plant file. It adds, changes only on request, and never removes."""

import json
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from smr_edge.config.fieldbus import Address, Device
from smr_edge.config.loading import load_yaml
from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Name, problem
from smr_edge.config.splicing import rewritten
from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_tools.onboarding.tag_list import Place

_LISTS = ("channels", "setpoints")
_DEFAULTS = {key: Address.model_fields[key].default for key in ("table", "scale", "bias")}

Entry = dict[str, Any]


class _Unfinished(BaseModel):
    """A plant file that may have no points yet."""

    model_config = ConfigDict(extra="allow")

    devices: dict[Name, Device] = Field(min_length=1)
    handshake: Entry | None = None
    channels: list[Entry] | None = None
    setpoints: list[Entry] | None = None


@dataclass
class Changes:
    added: list[Place] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)


def _brief(entry: Entry) -> Entry:
    return {
        key: _brief(value) if isinstance(value, dict) else value
        for key, value in entry.items()
        if _DEFAULTS.get(key) != value
    }


def _reconcile(kept: Entry, listed: Entry, update: bool) -> Iterator[str]:
    """Say where the list differs from the file, and with `update` let the list win."""
    wanted = dict(listed)
    if "offset" in listed and kept.get("bit") is not None:
        wanted.setdefault("bit", None)
    for key, value in wanted.items():
        present = kept.get(key, _DEFAULTS.get(key))
        if key == "type" and present is None:
            present = (
                "bool"
                if kept.get("bit") is not None or kept.get("table") in ("coil", "discrete")
                else "float32"
            )
        if isinstance(value, dict) and isinstance(present, dict):
            yield from (f"{key}.{words}" for words in _reconcile(present, value, update))
        elif value != present:
            yield f"{key} is {'not given' if present is None else present} in the file, {value} in the list"
            if update:
                kept[key] = _brief(value) if isinstance(value, dict) else value


class PlantFile:
    def __init__(self, path: Path) -> None:
        self.path = path / "plant.yaml" if path.is_dir() else path
        if not self.path.exists():
            raise InputError(f"{self.path}: does not exist; make a start with `smr init DIR --blank`")
        self.devices = load_yaml(self.path, _Unfinished).devices
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                self._text = file.read()
                self._newline = "\r\n" if file.newlines == "\r\n" else "\n"
        except UnicodeDecodeError:
            raise InputError(f"{self.path}: not UTF-8 text") from None
        # The copy parts values that an anchor had joined.
        self._document: Entry = json.loads(json.dumps(yaml.load(self._text, yaml.CSafeLoader), default=str))

    def merge(self, entries: Mapping[Place, Entry], update: bool) -> Changes:
        changes, document = Changes(), self._document
        points: dict[Place, Entry] = {
            (key, point.get("name", "")): point for key in _LISTS for point in document.get(key) or ()
        }
        for place in sorted(entries, key=lambda place: _LISTS.index(place[0]) if place[0] in _LISTS else -1):
            section, key = place[0], place[-1]
            if not document.get(section):
                document[section] = [] if section in _LISTS else {}
            holder = document[section][place[1]] if section == "devices" else document[section]
            kept = points.pop(place, None) if section in _LISTS else holder.get(key)
            if isinstance(kept, dict):
                changes.differences += [f"{key}: {text}" for text in _reconcile(kept, entries[place], update)]
                continue
            changes.added.append(place)
            if section in _LISTS:
                holder.append(_brief(entries[place]))
            else:
                holder[key] = _brief(entries[place])
        changes.unlisted = [str(name) for _, name in points]
        return changes

    def save(self, source: Path) -> None:
        try:
            PlantConfig.model_validate(self._document, context={"folder": self.path.parent})
        except ValidationError as error:
            causes = map(problem, error.errors()[:5])
            raise InputError(f"{self.path} with {source} would not be valid: {'; '.join(causes)}") from None
        text = rewritten(self._text, self._document)
        if text is None:
            raise InputError(
                f"{self.path}: cannot be changed in place; write out its anchors (&) and aliases (*)"
            )
        if text.rstrip() != self._text.rstrip():
            with replacing(self.path.resolve()) as scratch:
                scratch.write_text(text, encoding="utf-8", newline=self._newline)
                shutil.copymode(self.path, scratch)
