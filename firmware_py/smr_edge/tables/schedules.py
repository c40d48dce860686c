"""Reads a dated schedule: a table with a time and a target in each row, as a grid operator sends it."""

import math
import re
from typing import cast, get_args

from smr_edge.core.decision import Mode, ScheduleRow
from smr_edge.core.errors import InputError
from smr_edge.tables.table import Table

# A word of a heading such as "power_mw", "Setpoint MWe" or "Load [%]", and else anything in brackets.
_UNIT_WORD = re.compile(r"(?<![a-z])([kmg]we?|pct|percent|%)(?![a-z])", re.IGNORECASE)
_IN_BRACKETS = re.compile(r"[\[(]([^\])]+)[\])]")
_LEVEL_HEADINGS = ("target", "level")
_HAS_WORDS = re.compile(r"[A-DF-Za-df-z%]")  # an E may be part of a number
_UNITS = {"kw": "kW", "mw": "MW", "gw": "GW", "pct": "%", "percent": "%", "%": "%"}
_LEAST_SPACING_S = 10.0
_DATES_BEGIN_S = 1e9  # numbers below this are seconds from the schedule's start, and no Unix times


def is_dated(rows: list[ScheduleRow]) -> bool:
    return rows[0].unix_s >= _DATES_BEGIN_S


def schedule_rows(table: Table, column: str | None = None, unit: str | None = None) -> list[ScheduleRow]:
    """The rows in order of time, without those that only repeat the one before.

    `column` holds the targets. Its numbers are in `unit`, or else in the unit that its heading gives.
    """
    time_column = table.time_column()
    if time_column is None:
        raise InputError(f"{table.source}: a schedule needs a column of times; name it with --time")
    times_s = table.times_s(dates_matter=True).tolist()
    mode_column = table.find("mode")
    column = table.require(column)[0] if column else _target_column(table, time_column, mode_column)
    targets = _targets(table, column, unit)
    modes = [mode.lower() for mode in table.text(mode_column).tolist()] if mode_column else [""] * table.rows

    rows: list[ScheduleRow] = []
    for number, (time_s, target, mode) in enumerate(zip(times_s, targets, modes, strict=True)):
        if target is None:
            raise InputError(f"{table.place(number)}: {column} has no value")
        if mode and mode not in get_args(Mode):
            raise InputError(
                f"{table.place(number)}: the mode {mode!r} is none of {', '.join(get_args(Mode))}"
            )
        if number and time_s == times_s[number - 1]:
            raise InputError(
                f"{table.place(number)}: this time is given twice; if daylight saving ends there, give --zone"
            )
        if number and time_s - times_s[number - 1] < _LEAST_SPACING_S:
            raise InputError(
                f"{table.place(number)}: is less than {_LEAST_SPACING_S:g} s after the row before; "
                "if the times are days or hours, give --time-unit"
            )
        row = ScheduleRow(time_s, target, cast(Mode, mode) or None)
        # The last row is kept, since it shows where the schedule ends.
        is_repeat = bool(rows) and (row.target, row.mode) == (rows[-1].target, rows[-1].mode)
        if not is_repeat or number == table.rows - 1:
            rows.append(row)
    return rows


def _target_column(table: Table, time_column: str, mode_column: str | None) -> str:
    if named := table.find("target"):
        return named
    others = [name for name in table.names if name not in (time_column, table.date_column(), mode_column)]
    numeric = [name for name in others if name in table.channel_names()]
    if len(choices := numeric or others) != 1:
        found = f"it could be {' or '.join(choices)}" if choices else "there is none"
        raise InputError(f"{table.source}: name the column of targets with --column; {found}")
    return choices[0]


def _targets(table: Table, column: str, unit: str | None) -> list[str | None]:
    """Each row's target as text, or None where there is none."""
    cells = [cell.strip() for cell in table.text(column).tolist()]
    unit = unit or _unit_in(table.units.get(column, "")) or _unit_in(column) or table.units.get(column)
    # A plain number is a level, so megawatts that lack their unit would be taken for per cent.
    if unit is None and column.lower() not in _LEVEL_HEADINGS:
        raise InputError(
            f"{table.source}: the heading {column!r} names no unit; give --unit, or call the column `level`"
        )
    suffix = f" {unit}" if unit else ""
    if any(map(_HAS_WORDS.search, cells)):  # operating points, or numbers with their own units, among them
        with_units = [cell + suffix if cell and not _HAS_WORDS.search(cell) else cell for cell in cells]
        return [cell or None for cell in with_units]
    return [
        None if math.isnan(value) else f"{value:.10g}{suffix}" for value in table.numbers(column).tolist()
    ]


def _unit_in(heading: str) -> str | None:
    if word := _UNIT_WORD.search(heading):
        return _UNITS[word[1].lower().replace("we", "w")]
    return match[1].strip() if (match := _IN_BRACKETS.search(heading)) else None
