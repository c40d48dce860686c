"""Times as people give them, and as reports show them."""

import math
from contextlib import suppress
from datetime import UTC, datetime

from smr_edge.core.errors import InputError
from smr_edge.journal.reader import Reader


def controller_time_s(reader: Reader, text: str | None, default_s: float) -> float:
    """The controller time that `text` names: seconds, or an ISO date and time, local unless it has a zone."""
    if text is None:
        return default_s
    with suppress(ValueError):
        if math.isfinite(float(text)):
            return float(text)
    try:
        return reader.time_at(datetime.fromisoformat(text).timestamp())
    except ValueError:
        raise InputError(
            f"{text!r} is neither seconds nor a date and time such as 2027-01-31T23:40"
        ) from None


def utc(unix_s: float, precision: str = "seconds") -> str:
    """A time such as 2027-01-31T23:40:00Z."""
    return datetime.fromtimestamp(unix_s, UTC).isoformat(timespec=precision).replace("+00:00", "Z")
