"""The differences between two configurations, key by key, in words that a person can audit."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

_MOST_IN_SUMMARY = 10
_ABSENT = object()


class Difference(NamedTuple):
    """One changed key. `before` or `after` is None where the key was not set."""

    place: str  # such as supervision.limits.hot.max
    before: str | None
    after: str | None

    def __str__(self) -> str:
        before, after = ("not set" if side is None else side for side in (self.before, self.after))
        return f"{self.place}: {before} -> {after}"


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[Difference]:
    """Compare two written configurations in JSON types. Lists of points and edges are matched by name."""
    # As the journal stores them: a key that is a number, as in a table of values, becomes text.
    return list(_compare((), *json.loads(json.dumps([before, after]))))


def summary(changed: Sequence[Difference]) -> str:
    """The first few differences on one line."""
    more = [f"and {len(changed) - _MOST_IN_SUMMARY} more"] if len(changed) > _MOST_IN_SUMMARY else []
    return "; ".join([*map(str, changed[:_MOST_IN_SUMMARY]), *more])


def _compare(path: tuple[str, ...], before: Any, after: Any) -> Iterator[Difference]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from _compare((*path, key), before.get(key, _ABSENT), after.get(key, _ABSENT))
    elif (old := _by_name(before)) and (new := _by_name(after)):
        yield from _compare(path, old, new)
        old_order, new_order = [name for name in old if name in new], [name for name in new if name in old]
        if old_order != new_order:
            yield Difference(f"{'.'.join(path)} (order)", _in_words(old_order), _in_words(new_order))
    else:
        yield Difference(
            ".".join(path), *(None if side is _ABSENT else _in_words(side) for side in (before, after))
        )


def _by_name(value: Any) -> dict[str, Any] | None:
    """The entries of a list by their names, or None unless each has a name of its own."""
    if not (isinstance(value, list) and all(isinstance(entry, dict) for entry in value)):
        return None
    names = [_name_of(entry) for entry in value]
    if None in names or len(set(names)) < len(names):
        return None
    return dict(zip(map(str, names), value, strict=True))


def _name_of(entry: dict[str, Any]) -> str | None:
    if "from" in entry and "to" in entry:  # an edge, under the id that the commands use for it
        return f"{entry['from']}>{entry['to']}" + (f":{entry['name']}" if entry.get("name") else "")
    return entry.get("name", entry.get("at"))  # a point, or a time of the schedule


def _in_words(value: Any) -> str:
    """A value much as YAML would write it on one line."""
    match value:
        case dict():
            return "{" + ", ".join(f"{key}: {_in_words(item)}" for key, item in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_in_words, value)) + "]"
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float():
            return repr(value).removesuffix(".0")
    return str(value) if str(value).strip() and str(value).isprintable() else repr(value)
