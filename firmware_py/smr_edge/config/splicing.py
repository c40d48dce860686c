"""Changing values in a YAML text, while its comments and layout stay as they are."""

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import yaml

Splice = tuple[int, int, str]  # from, to, and what goes there


def _flow(value: object) -> str:
    return yaml.safe_dump([value], default_flow_style=True, **_STYLE).strip()[1:-1]


def _block(value: object) -> str:
    """Addresses, which hold only scalars, take one line each."""
    return yaml.safe_dump(value, default_flow_style=None, **_STYLE)


_STYLE: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": math.inf}


def _entry(key: str, value: object) -> str:
    if isinstance(value, list):
        return f"{key}:\n{textwrap.indent(_block(value), '  ')}"
    nested = isinstance(value, dict) and any(isinstance(item, dict) for item in value.values())
    return _block({key: value}) if nested else f"{_flow(key)}: {_flow(value)}\n"


def _end(node: yaml.Node) -> int:
    """Where the node's last value ends. A block's own end lies past the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return node.end_mark.index


def _appended(text: str, node: yaml.CollectionNode, added: dict[str, Any] | list[Any]) -> Splice:
    if node.flow_style:
        last = node.value[-1] if node.value else None
        at = _end(last[1] if isinstance(last, tuple) else last) if last else node.end_mark.index - 1
        return at, at, (", " if last else "") + _flow(added)[1:-1]
    at = text.index("\n", _end(node) - 1) + 1
    first = node.value[0][0] if isinstance(node, yaml.MappingNode) else node.value[0]
    line = text[first.start_mark.index - first.start_mark.column : first.start_mark.index]
    if isinstance(added, list):
        return at, at, textwrap.indent(_block(added), " " * max(0, line.find("-")))
    gap = "" if line else "\n"
    return at, at, textwrap.indent("".join(gap + _entry(*item) for item in added.items()), " " * len(line))


def _key(node: yaml.Node) -> object:
    return node.value if node.value == "<<" else yaml.SafeLoader("").construct_object(node)


def _splices(text: str, node: yaml.Node, old: Any, new: Any) -> Iterator[Splice]:
    if old == new:
        return
    if isinstance(node, yaml.MappingNode) and isinstance(new, dict) and old.keys() <= new.keys():
        written = {_key(key): value for key, value in node.value}
        for key in filter(written.__contains__, old):
            yield from _splices(text, written[key], old[key], new[key])
        # A key that a merge (<<) supplied is overridden by writing it here.
        if added := {k: v for k, v in new.items() if k not in written and (k not in old or old[k] != v)}:
            yield _appended(text, node, added)
    elif isinstance(node, yaml.SequenceNode) and isinstance(new, list) and 0 < len(old) <= len(new):
        for item in zip(node.value, old, new, strict=False):
            yield from _splices(text, *item)
        if new[len(old) :]:
            yield _appended(text, node, new[len(old) :])
    elif (
        not old and isinstance(new, list) and not text[: node.start_mark.index].rstrip().endswith(("{", ","))
    ):
        yield node.start_mark.index, _end(node), "\n" + textwrap.indent(_block(new), "  ").rstrip()
    else:
        start = node.start_mark.index
        yield start, _end(node), (" " if text[start - 1] == ":" else "") + _flow(new)


def rewritten(text: str, new: dict[str, Any]) -> str | None:
    """The text, changed so that it reads as `new`. None where anchors make that impossible."""
    text = text if text.endswith("\n") else f"{text}\n"
    # The C parser's positions are not indexes into a Python string.
    root: Any = yaml.compose(text, yaml.SafeLoader)
    pieces, done = [], 0
    for start, end, piece in sorted(
        _splices(text, root, yaml.load(text, yaml.CSafeLoader), new), key=lambda s: s[0]
    ):
        pieces += [text[done:start], piece]
        done = end
    result = "".join(pieces) + text[done:]
    try:
        return result if yaml.load(result, yaml.CSafeLoader) == new else None
    except yaml.YAMLError:
        return None
