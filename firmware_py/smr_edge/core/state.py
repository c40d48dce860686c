"""Declared state: what an object saves across a restart, and under which keys.

A class lists its state among its annotations, each part with the key that it is stored under:

    class Counter(Stateful):
        _count: Annotated[int, Saved("count")]

The keys are a stored format, so an attribute can be renamed freely. To change a key, or a field of a saved
dataclass, add a step to `controller/migrations.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Protocol, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from smr_edge.core.errors import InputError

# Saved state, in types that `json.dumps` takes. NaN and infinity are allowed.
Snapshot = dict[str, Any]


@dataclass(frozen=True)
class Saved:
    """Marks an attribute as state, and names the key that it is stored under."""

    key: str


class Stateful:
    """An object whose attributes that are marked `Saved` can be saved and restored exactly.

    Such an attribute is an array, another `Stateful` (or a list or dict of them), or any type that pydantic
    can check, such as a number, a named tuple or a dataclass.
    """

    def snapshot(self) -> Snapshot:
        """A copy of the state, which later steps do not change."""
        return {key: codec.save(getattr(self, name)) for name, key, codec in _declared_state(self)}

    def restore(self, snapshot: Snapshot) -> None:
        """Continue from a snapshot of an object that was built from the same configuration."""
        for name, key, codec in _declared_state(self):
            if key not in snapshot:
                raise _mismatch()
            setattr(self, name, codec.load(snapshot[key], getattr(self, name)))
        self.after_restore()

    def after_restore(self) -> None:
        """Override this to rebuild whatever is derived from the state."""


class _Codec(Protocol):
    def save(self, value: Any) -> Any: ...
    def load(self, saved: Any, present: Any) -> Any: ...


class _ArrayCodec:
    """An array keeps the shape and the type of element that its owner gave it."""

    def save(self, value: Any) -> Any:
        return np.asarray(value).tolist()

    def load(self, saved: Any, present: Any) -> Any:
        present = np.asarray(present)
        array = np.array(saved, present.dtype)
        if array.size != present.size:
            raise _mismatch()
        return array.reshape(present.shape)


class _PartCodec:
    """Another `Stateful`, or a list or dict of them, is restored in place.

    A part that only one side has, such as a stage that was added to the configuration, is left as it is.
    """

    def save(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.save(part) for part in value]
        if isinstance(value, dict):
            return {name: self.save(part) for name, part in value.items()}
        return None if value is None else value.snapshot()

    def load(self, saved: Any, present: Any) -> Any:
        if isinstance(present, list):
            if len(saved) != len(present):
                raise _mismatch()
            for saved_part, part in zip(saved, present, strict=True):
                self.load(saved_part, part)
        elif isinstance(present, dict):
            for name, part in present.items():
                self.load(saved.get(name), part)
        elif saved is not None and present is not None:
            present.restore(saved)
        return present


class _ValueCodec:
    """Any other value is checked against its declared type when it is restored."""

    def __init__(self, declared: Any) -> None:
        self._adapter = TypeAdapter(declared)

    def save(self, value: Any) -> Any:
        return self._adapter.dump_python(value, warnings=False)

    def load(self, saved: Any, present: Any) -> Any:
        return self._adapter.validate_python(saved)


def _mismatch() -> InputError:
    return InputError("the saved state belongs to another configuration")


def _classes_in(declared: Any) -> Iterator[type]:
    """Every class that a type such as `list[Model] | None` mentions."""
    if isinstance(declared, type):
        yield declared
    for argument in get_args(declared):
        yield from _classes_in(argument)


@cache
def _codec_for(declared: Any) -> _Codec:
    if get_origin(declared) in (np.ndarray, NDArray):
        return _ArrayCodec()
    if any(issubclass(each, Stateful) for each in _classes_in(declared)):
        return _PartCodec()
    return _ValueCodec(declared)


def _declared_state(instance: Stateful) -> list[tuple[str, str, _Codec]]:
    """The attribute's name, the key and the codec of each part of an object's state."""
    owner: type = type(instance)
    return _declared_by(owner)


@cache
def _declared_by(owner: type) -> list[tuple[str, str, _Codec]]:
    parts = []
    for name, hint in get_type_hints(owner, include_extras=True).items():
        if get_origin(hint) is Annotated and isinstance(hint.__metadata__[-1], Saved):
            declared, *notes, saved = get_args(hint)
            parts.append((name, saved.key, _codec_for(Annotated[declared, *notes] if notes else declared)))
    return parts
