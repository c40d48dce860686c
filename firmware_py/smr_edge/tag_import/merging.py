"""Bringing a tag list into a plant file. It adds, changes only on request, and never removes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from smr_edge.config.editing import EditableYaml
from smr_edge.config.fieldbus import BIT_TABLES, Address, Device
from smr_edge.config.loading import load_yaml
from smr_edge.config.plant import PlantConfig
from smr_edge.config.schema import Name, problem
from smr_edge.core.errors import InputError
from smr_edge.tag_import.addresses import Entry
from smr_edge.tag_import.tag_list import Place

_LISTS = ("channels", "setpoints")
_DEFAULTS = {key: Address.model_fields[key].default for key in ("table", "scale", "bias")}


class _Unfinished(BaseModel):
    """A plant file that may have no points yet."""

    model_config = ConfigDict(extra="allow")

    devices: dict[Name, Device] = Field(min_length=1)
    handshake: Entry | None = None
    channels: list[Entry] | None = None
    setpoints: list[Entry] | None = None


@dataclass
class Changes:
    """How a tag list differs from the plant file."""

    added: list[Place] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)  # in words
    unlisted: list[str] = field(default_factory=list)  # the file's points that the list lacks


def _without_defaults(entry: Entry) -> Entry:
    return {
        key: _without_defaults(value) if isinstance(value, dict) else value
        for key, value in entry.items()
        if _DEFAULTS.get(key) != value
    }


def _value_in_force(entry: Entry, key: str) -> object:
    """What the file gives for a key, or else the default."""
    if key == "type" and entry.get("type") is None:
        is_flag = entry.get("bit") is not None or entry.get("table") in BIT_TABLES
        return "bool" if is_flag else "float32"
    return entry.get(key, _DEFAULTS.get(key))


def _reconcile(kept: Entry, listed: Entry, update: bool) -> Iterator[str]:
    """Say where the list differs from the file. With `update`, put the list's values into `kept`."""
    wanted = dict(listed)
    # The file's bit stays where the list gives none, unless the list's type or table leaves no room for one.
    has_no_bits = listed.get("type", "bool") != "bool" or listed.get("table") in BIT_TABLES
    if has_no_bits and "offset" in listed and kept.get("bit") is not None:
        wanted.setdefault("bit", None)
    for key, value in wanted.items():
        present = _value_in_force(kept, key)
        if isinstance(value, dict) and isinstance(present, dict):
            yield from (f"{key}.{words}" for words in _reconcile(present, value, update))
        elif value != present:
            yield f"{key} is {_shown(present)} in the file, {_shown(value)} in the list"
            if update:
                kept[key] = _without_defaults(value) if isinstance(value, dict) else value


def _shown(value: object) -> object:
    return "not given" if value is None else value


def _section_order(place: Place) -> int:
    """New sections are written in this order: the handshake, the channels, the set points."""
    return _LISTS.index(place[0]) if place[0] in _LISTS else -1


class PlantFile:
    """A plant file, or the one in a folder, that a tag list is merged into."""

    def __init__(self, path: Path) -> None:
        self.path = path / "plant.yaml" if path.is_dir() else path
        if not self.path.exists():
            raise InputError(f"{self.path}: does not exist; make a start with `smr init DIR --blank`")
        self.devices = load_yaml(self.path, _Unfinished).devices
        self._file = EditableYaml(self.path)

    def merge(self, entries: Mapping[Place, Entry], update: bool) -> Changes:
        """Add the new entries and compare the others. With `update`, the list's values replace the file's."""
        changes, document = Changes(), self._file.content
        unmatched_points: dict[Place, Entry] = {
            (section, point.get("name", "")): point
            for section in _LISTS
            for point in document.get(section) or ()
        }
        for place in sorted(entries, key=_section_order):
            section, key = place[0], place[-1]
            if not document.get(section):
                document[section] = [] if section in _LISTS else {}
            holder = document[section][place[1]] if section == "devices" else document[section]
            kept = unmatched_points.pop(place, None) if section in _LISTS else holder.get(key)
            if isinstance(kept, dict):
                changes.differences += [f"{key}: {text}" for text in _reconcile(kept, entries[place], update)]
                continue
            changes.added.append(place)
            if section in _LISTS:
                holder.append(_without_defaults(entries[place]))
            else:
                holder[key] = _without_defaults(entries[place])
        changes.unlisted = [str(name) for _, name in unmatched_points]
        return changes

    def save(self, source: Path) -> None:
        """Write the merged file if it is valid. `source` names the tag list in the error if it is not."""
        try:
            PlantConfig.model_validate(self._file.content, context={"folder": self.path.parent})
        except ValidationError as error:
            causes = map(problem, error.errors()[:5])
            raise InputError(f"{self.path} with {source} would not be valid: {'; '.join(causes)}") from None
        self._file.save()
