"""What a column's heading says about its role."""

import re
from collections.abc import Sequence

from smr_edge.tables.options import TimeUnit

USUAL_TIME_NAMES = ("time_s", "timestamp", "datetime", "time")
LABEL_NAMES = ("label", "class", "fault", "anomaly", "alarm", "changepoint")
_NAMES_SHOWN = 12

_TIME_WORDS = {"time", "timestamp", "datetime", "epoch", "elapsed", "unixtime", "zeit", "zeitstempel"}
_DATE_WORDS = {"date", "datum"}
_UTC_WORDS = {"utc", "gmt"}
# These may stand beside a time word. Any other word makes it a reading, as in `residence_time_s`.
_OTHER_WORDS = {
    *("stamp", "unix", "posix", "local", "iso", "and", "in", "t", "ts", "since", "start", "rel", "relative"),
    *("sample", "event", "source", "server", "sim", "simulation", "log", "record", "uhrzeit"),
    *("test", "experiment", "hh", "mm", "ss", "dd", "yy", "yyyy"),
}
_UNIT_SPELLINGS: dict[TimeUnit, tuple[str, ...]] = {
    "ns": ("ns", "nanos", "nanoseconds"),
    "us": ("us", "\u03bcs", "micros", "microseconds"),
    "ms": ("ms", "msec", "millis", "milliseconds"),
    "s": ("s", "sec", "secs", "second", "seconds"),
    "min": ("min", "mins", "minute", "minutes"),
    "h": ("h", "hr", "hrs", "hour", "hours"),
    "d": ("d", "day", "days"),
}
_UNITS = {word: unit for unit, spellings in _UNIT_SPELLINGS.items() for word in spellings}


def folded(name: str) -> str:
    """A name without letter case, spacing and brackets, so that `Time (s)` equals `time_s`."""
    return re.sub(r"[\s_()\[\]-]", "", name).casefold()


def words(name: str) -> list[str]:
    """The words of a heading in lower case. `TimeStamp (UTC)` has three."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.casefold())


def quoted(names: Sequence[str]) -> str:
    """Some names for a message, and a count of the rest."""
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(repr(name[:60]) for name in names[:_NAMES_SHOWN]) + more


def names_a_time(name: str) -> bool:
    """Whether the heading can only be that of the time, as `Time (min)` and `epoch_ms` are."""
    parts = set(words(name))
    known = _TIME_WORDS | _DATE_WORDS | _UTC_WORDS | _OTHER_WORDS | set(_UNITS)
    return bool(parts & (_TIME_WORDS | _DATE_WORDS)) and parts <= known


def may_name_a_time(name: str) -> bool:
    """Whether the heading is like `t`, `Hours` or `time_since_trip`, which a reading might have too."""
    parts = words(name)
    if re.match(r"T(?![a-zS])", name) or not parts:
        return False  # `T` and `T_min` are temperatures
    if parts[0] in _TIME_WORDS:
        return True
    symbols = {"t", "ts", "unix", *_UTC_WORDS}
    if parts[0] in symbols:
        return all(part in _UNITS or part in symbols for part in parts[1:])
    return len(parts) == 1 and parts[0] in _UNITS and len(parts[0]) > 1


def names_only_a_date(name: str) -> bool:
    parts = set(words(name))
    return names_a_time(name) and not parts & _TIME_WORDS


def names_utc(name: str) -> bool:
    return bool(set(words(name)) & _UTC_WORDS) and not re.search(r"[-+]\s*\d", name)


def bracketed(name: str) -> str:
    """What a heading has in brackets, which is mostly a unit. It may be empty."""
    match = re.search(r"[(\[]([^()\[\]]*)[)\]]\s*$", name)
    return match[1].strip() if match else ""


def time_unit_in(text: str) -> TimeUnit | None:
    """The unit of time that a heading or a row of units names."""
    return next((_UNITS[word] for word in reversed(words(text)) if word in _UNITS), None)
