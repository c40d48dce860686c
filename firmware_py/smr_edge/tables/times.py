"""Times as historians and spreadsheets give them: timestamps, local time, and counts of some unit."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.tables.cells import CellError, Mask, Rows, is_status
from smr_edge.tables.headings import bracketed, time_unit_in
from smr_edge.tables.options import DateOrder, TimeUnit

_EPOCH = datetime(1970, 1, 1)
_SECONDS_IN: dict[TimeUnit, float] = {"s": 1.0, "min": 60.0, "h": 3600.0, "d": 86_400.0}
_IN_A_SECOND: dict[TimeUnit, float] = {"ms": 1e3, "us": 1e6, "ns": 1e9}
EPOCH_RANGE_S = (3e8, 4.2e9)  # the years 1979 to 2103
_SPREADSHEET_DAYS = (32_874, 58_440)  # the years 1990 to 2060, counted from 1900
_ZONE_STEP_S = 900  # zones change their offset on the quarter hour

_CLOCK = re.compile(r"(?<![\d:])(\d\d?):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?![\d:]|[.,]\d)")
_THREE_PART_DATE = re.compile(r"\w{1,9}[-/. ]+\w{1,9}[-/., ]+\d{2,4}(?!\w)")
_NUMERIC_DATE = re.compile(r"(?<![\d:])(\d{1,4})([-/.]) ?(\d\d?)\2 ?(\d{1,4})(?!\d)")
_UTC_BEFORE_OFFSET = re.compile(r"(?:UTC|GMT)(?=[-+]\d)")  # dateutil would reverse the sign, as POSIX does


def looks_like_timestamp(cell: str) -> bool:
    """Whether the cell holds both a date and a time of day."""
    clock = _CLOCK.search(cell[:60])
    return clock is not None and _THREE_PART_DATE.search(cell[: clock.start()].rstrip("T")) is not None


def counts_as_seconds(counts: Floats, given: TimeUnit | None, heading: str, caption: str) -> Floats:
    """Convert a time column of numbers. `given` is the user's unit, and `caption` any below the heading."""
    unit = given or _unit_of_epoch(counts) or time_unit_in(caption) or time_unit_in(heading)
    unknown_unit = bracketed(heading) or caption
    if unit is None and counts.min() < EPOCH_RANGE_S[0] and not is_status(unknown_unit):
        raise CellError(0, f"{unknown_unit[:40]!r} is not known as a unit of time; give --time-unit")
    if unit is None and np.nanmax(np.abs(counts)) > 10 * EPOCH_RANGE_S[1]:
        raise CellError(0, "these are too large for seconds; give --time-unit, or save dates as 2024-01-31")
    if unit is None and _are_day_numbers(counts):
        raise CellError(0, "these are a spreadsheet's day numbers; give --time-unit d")
    if unit in _IN_A_SECOND:
        return counts / _IN_A_SECOND[unit]
    return counts * _SECONDS_IN[unit or "s"]


def _unit_of_epoch(counts: Floats) -> TimeUnit | None:
    """The unit in which the counts would be recent dates since 1970, if it is ms, µs or ns."""
    for unit, in_a_second in _IN_A_SECOND.items():
        if EPOCH_RANGE_S[0] < np.nanmin(counts) / in_a_second < EPOCH_RANGE_S[1]:
            return unit
    return None


def _are_day_numbers(counts: Floats) -> bool:
    """Whether the numbers fit a spreadsheet's dates, in steps that are small and not round."""
    if not ((counts > _SPREADSHEET_DAYS[0]) & (counts < _SPREADSHEET_DAYS[1])).all():
        return False
    steps = np.abs(np.diff(counts[:100]))
    millionths = steps * 1e6
    is_small = steps < 0.05  # of a day, which is just over an hour
    is_round = np.abs(millionths - millionths.round()) <= 0.01  # as a step in seconds would be
    return bool((is_small & ~is_round).any())


def parse_timestamps(
    cells: list[str], date_order: DateOrder | None, zone_given: bool, dates_matter: bool
) -> tuple[Floats, Mask]:
    """Seconds from 1970, and which cells name no offset from UTC. Those are read as if they were UTC.

    A date such as 01/02/2024 is refused if its possible readings give different steps in time or,
    where `dates_matter`, different dates.
    """
    try:
        return _seconds(map(datetime.fromisoformat, cells))
    except ValueError:
        pass
    hours, hour_of_row, past_the_hour_s = _split_at_the_hour(cells)
    readings, errors = [], []
    for order in [date_order] if date_order else _possible_orders(cells[0]):
        try:
            moments = [_parse(hour, order, zone_given, row, cells[row]) for hour, row in hours.items()]
            readings.append(_seconds(moments))
        except CellError as error:
            errors.append(error)
    if not readings:
        raise max(errors, key=lambda error: error.row)
    hours_s, is_local = readings[0]
    for other_s, _ in readings[1:]:
        gap_s = other_s - hours_s
        differing = np.flatnonzero(gap_s != (0 if dates_matter else gap_s[0]))
        if len(differing):
            row = list(hours.values())[differing[0]]
            advice = "give --date-order dmy, mdy or ymd"
            raise CellError(row, f"{cells[row]!r} may be day first or month first; {advice}")
    return hours_s[hour_of_row] + past_the_hour_s, is_local[hour_of_row]


def _seconds(moments: Iterable[datetime]) -> tuple[Floats, Mask]:
    seconds, is_local = [], []
    for moment in moments:
        is_local.append(moment.tzinfo is None)
        seconds.append(moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds())
    return np.array(seconds), np.array(is_local)


def _split_at_the_hour(cells: list[str]) -> tuple[dict[str, int], Rows, Floats]:
    """Split each timestamp into its whole hour and the seconds past it.

    dateutil takes 60 µs a cell, so it is given each hour only once.
    Returns each whole hour's text with its first row, each row's index among those, and its remainder.
    """
    first_rows: dict[str, int] = {}
    first_row_of_row = np.empty(len(cells), dtype=np.intp)
    past_the_hour_s = np.zeros(len(cells))
    for row, cell in enumerate(cells):
        hour = cell[:80]
        if clock := _CLOCK.search(hour):
            hour = f"{hour[: clock.end(1)]}:00{hour[clock.end() :]}"
            past_the_hour_s[row] = 60 * int(clock[2]) + float((clock[3] or "0").replace(",", "."))
        first_row_of_row[row] = first_rows.setdefault(hour, row)
    return first_rows, np.searchsorted(list(first_rows.values()), first_row_of_row), past_the_hour_s


def _possible_orders(cell: str) -> list[DateOrder]:
    date = _NUMERIC_DATE.search(cell)
    if date is None or date[2] == ".":  # a month in letters, or the European 31.01.2024
        return ["dmy"]
    if date[2] == "-" and len(date[4]) == 2:
        return ["dmy", "mdy", "ymd"]
    return ["dmy", "mdy"]


def _parse(hour: str, order: DateOrder, zone_given: bool, row: int, cell: str) -> datetime:
    """One call of dateutil, held to `order`: by itself it swaps day and month wherever that fits."""
    from dateutil import parser  # here, because most files never need it

    def zone_of(name: str | None, offset_s: int | None) -> timezone | None:
        if offset_s is not None:
            return timezone(timedelta(seconds=offset_s))
        if name and not zone_given:
            raise CellError(row, f"{name!r} in {cell[:40]!r} names no one zone; give --zone")
        return None

    unreadable = CellError(row, f"{cell[:40]!r} is neither seconds nor like 2024-01-31 13:45:00")
    if not _CLOCK.search(hour) and not _THREE_PART_DATE.search(hour):
        raise unreadable
    date = _NUMERIC_DATE.search(hour)
    if date and len(date[1]) == 4:
        order = "ymd"
    text = _UTC_BEFORE_OFFSET.sub("", hour).replace("_", " ")
    try:
        moment = parser.parse(
            text, default=_EPOCH, dayfirst=order == "dmy", yearfirst=order == "ymd", tzinfos=zone_of
        )
    except CellError:
        raise
    except (ValueError, OverflowError):
        raise unreadable from None
    if date and (moment.day, moment.month) != _day_and_month(date, order):
        raise CellError(row, f"{cell[:40]!r} does not have day and month in the order of the other dates")
    return moment


def _day_and_month(date: re.Match[str], order: DateOrder) -> tuple[int, int]:
    parts = dict(zip(order, (date[1], date[3], date[4]), strict=True))
    return int(parts["d"]), int(parts["m"])


def local_to_utc(local_s: Floats, zone: str, series: Sequence[Rows]) -> Floats:
    """Convert local clock readings to Unix seconds.

    When daylight saving ends, an hour comes twice. Each of `series` lists rows that were recorded one
    after another, and their order tells the first pass through that hour from the second.
    """
    steps, step_of_row = np.unique(local_s // _ZONE_STEP_S, return_inverse=True)
    moments = [
        (_EPOCH + timedelta(seconds=step * _ZONE_STEP_S)).replace(tzinfo=ZoneInfo(zone)) for step in steps
    ]
    first_pass_s = np.array([moment.timestamp() for moment in moments]) - steps * _ZONE_STEP_S
    second_pass_s = (
        np.array([moment.replace(fold=1).timestamp() for moment in moments]) - steps * _ZONE_STEP_S
    )
    repeat_s = (second_pass_s - first_pass_s)[step_of_row]  # negative in the hour that spring skips
    if (repeat_s < 0).any():
        raise CellError(int(np.argmax(repeat_s < 0)), f"clocks in {zone} skip this time; is --zone right?")
    in_second_pass = np.zeros(len(local_s), dtype=bool)
    for rows in series:
        if local_s[rows[0]] > local_s[rows[-1]] + repeat_s[rows[0]]:
            rows = rows[::-1]  # the newest row comes first
        repeated = rows[repeat_s[rows] > 0]
        other_year = np.abs(np.diff(local_s[repeated])) > _SECONDS_IN["d"]
        for night in filter(len, np.split(repeated, np.flatnonzero(other_year) + 1)):
            in_second_pass[night[_second_pass_start(local_s, night, rows) :]] = True
    return local_s + first_pass_s[step_of_row] + repeat_s * in_second_pass


def _second_pass_start(local_s: Floats, night: Rows, series: Rows) -> int:
    """Where, among the rows of one repeated hour, the clock was put back."""
    steps_s = np.diff(local_s[night])
    turns = np.flatnonzero(steps_s < 0) if (steps_s < 0).any() else np.flatnonzero(steps_s == 0)
    if len(turns) > 1:
        cause = "the hour that daylight saving repeats is out of order; export the rows unsorted, or in UTC"
        raise CellError(int(night[turns[1] + 1]), cause)
    if len(turns) == 1:
        return int(turns[0]) + 1
    return 0 if night[0] == series[0] else len(night)


def may_be_daylight_saving(before_s: float, after_s: float) -> bool:
    """Whether a step back in time fits the end of daylight saving: up to an hour, on a weekend night."""
    if not (0 <= before_s - after_s <= _SECONDS_IN["h"] and EPOCH_RANGE_S[0] < after_s < EPOCH_RANGE_S[1]):
        return False
    moment = datetime.fromtimestamp(after_s, UTC)
    is_weekend = moment.isoweekday() >= 6
    return is_weekend and (moment.hour <= 3 or moment.hour == 23)
