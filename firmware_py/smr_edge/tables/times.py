"""Timestamps as historians and spreadsheets spell them. One without a zone is taken as UTC."""

import re
from datetime import UTC, datetime

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.tables.cells import CellError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"(?:^|(?<=[\sT_]))(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([-+])(\d\d):?(\d\d)?)?$",
    re.IGNORECASE,
)
_DATE = re.compile(
    r"(?:[a-z]{3,9},?\s+(?=\w+\W+\w+\W+\d))?(\d+|[a-z]{3,9})(?:st|nd|rd|th)?([-/.,\s]+)"
    r"(\d+|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,\s]+(\d+)[T_,\s]*",
    re.IGNORECASE,
)


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _midnight_s(text: str, day_first: bool) -> float:
    match = _DATE.fullmatch(text)
    if not match:
        raise ValueError(text)
    first, separator, second, third = match.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif second.isalpha() or (first.isdigit() and (day_first or separator == ".")):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
    century = 0 if len(year) > 2 else 2000 if int(year) < 69 else 1900
    return _seconds(datetime(century + int(year), number, int(day)))


def _clock_s(clock: re.Match[str]) -> float:
    hours, minutes, seconds, half, sign, zone_hours, zone_minutes = clock.groups("")
    hour = int(hours) % 12 + 12 * (half.lower() == "p") if half else int(hours)
    if int(hours) > 24 or int(minutes) > 59:
        raise ValueError(clock.string)
    zone_s = int(f"{sign}1") * (3600 * int(zone_hours or 0) + 60 * int(zone_minutes or 0))
    return 3600 * hour + 60 * int(minutes) + float(seconds.replace(",", ".") or 0) - zone_s


def _read_all(cells: list[str], day_first: bool) -> Floats:
    midnights_s = {"": 0.0}
    times_s = np.empty(len(cells))
    for row, cell in enumerate(cells):
        clock = _CLOCK.search(cell[:80])
        date = cell[: clock.start()] if clock else cell
        try:
            if date not in midnights_s:
                midnights_s[date] = _midnight_s(date, day_first)
            times_s[row] = midnights_s[date] + (_clock_s(clock) if clock else 0)
        except (ValueError, OverflowError):
            raise CellError(row, f"{cell[:40]!r} is neither seconds nor like 2024-01-31 13:45:00") from None
    return times_s


def parse_timestamps(cells: list[str], dates_matter: bool) -> Floats:
    """Unix seconds. A date such as 01/02/2024 is refused if its two readings would give different results."""
    try:
        return np.array([_seconds(datetime.fromisoformat(cell)) for cell in cells])
    except ValueError:
        pass
    readings, errors = [], []
    for day_first in (True, False):
        try:
            readings.append(_read_all(cells, day_first))
        except CellError as error:
            errors.append(error)
    if not readings:
        raise max(errors, key=lambda error: error.row)
    gap_s = readings[0] - readings[-1]
    differing = np.flatnonzero(np.abs(gap_s - (0 if dates_matter else gap_s[0])) > 1)
    if len(differing):
        row = int(differing[0])
        raise CellError(row, f"{cells[row]!r} may be day first or month first; save dates as 2024-01-31")
    return readings[0]
