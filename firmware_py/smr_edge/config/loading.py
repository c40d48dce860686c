"""Reading a YAML file into a schema, with errors that name the line."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from smr_edge.config.schema import cause_of
from smr_edge.core.errors import InputError

MAX_FILE_BYTES = 16 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 2_000_000
_ERRORS_SHOWN = 5

Model = TypeVar("Model", bound=BaseModel)


def shipped(*parts: str) -> Path:
    """A file that comes with the package, such as `shipped("configs", "plant.yaml")`."""
    return Path(str(files("smr_edge")), *parts).resolve()


class _Loader(yaml.CSafeLoader):
    """PyYAML's quick loader, which here also refuses a key that is given twice."""

    def __init__(self, raw: bytes) -> None:
        super().__init__(raw)
        self._flattened: set[yaml.MappingNode] = set()

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        # PyYAML would silently keep the last of two equal keys. A merged mapping rightly has such pairs.
        if node in self._flattened:
            return
        self._flattened.add(node)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
        super().flatten_mapping(node)


def _check_size(path: Path, raw: bytes) -> None:
    """Refuse deep nesting and alias expansion before the recursive parser meets them."""
    values = 0
    opened: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in yaml.parse(raw, _Loader):
        values += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = opened.pop()
            anchored[anchor] = values - values_before
        if len(opened) > MAX_DEPTH:
            raise InputError(f"{path}: nested more than {MAX_DEPTH} levels deep")
        if values > MAX_VALUES:
            raise InputError(f"{path}: holds more than {MAX_VALUES:,} values")


def _line_of(node: yaml.Node, place: tuple[int | str, ...]) -> int:
    line = node.start_mark.line
    for step in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
            line = node.start_mark.line
        elif isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if key.value == str(step):
                    node, line = value, key.start_mark.line
    return line + 1


def locate(path: Path, place: tuple[int | str, ...]) -> str:
    """The file, line and key of a setting in a loaded file, or in a file that one of its top keys names."""
    root = yaml.compose(path.read_bytes(), _Loader)
    assert root is not None  # the file has been loaded before
    for key, value in root.value:
        if key.value == place[0] and isinstance(value, yaml.ScalarNode) and place[1:]:
            return locate(path.parent / value.value, place[1:])
    return f"{path}, line {_line_of(root, place)}, {'.'.join(map(str, place))}"


def _explain(path: Path, root: yaml.Node, error: ValidationError) -> str:
    """The first few errors, each with its file, line and key."""
    lines = []
    for item in error.errors()[:_ERRORS_SHOWN]:
        place = ".".join(map(str, item["loc"]))
        where = f"{path}, line {_line_of(root, item['loc'])}, {place}" if place else str(path)
        lines.append(f"{where}: {cause_of(item)}")
    if error.error_count() > _ERRORS_SHOWN:
        lines.append(f"and {error.error_count() - _ERRORS_SHOWN} more")
    return "\n".join(lines)


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Pause the garbage collector, which would take two thirds of the time for a large file."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_garbage_collection_paused()
def load_yaml(path: Path, schema: type[Model]) -> Model:
    """Read and validate one file. Paths inside it are relative to its folder."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(raw) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than {MAX_FILE_BYTES // 2**20} MiB")
    try:
        _check_size(path, raw)
        loader = _Loader(raw)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise InputError(f"{path}: expected YAML keys and values")
        content = loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: not readable as UTF-8 YAML: {str(error).splitlines()[0]}") from None
    try:
        return schema.model_validate(content, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(_explain(path, root, error)) from None
