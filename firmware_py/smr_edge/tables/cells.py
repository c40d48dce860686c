"""Numbers as historians and spreadsheets spell them.

This is written by hand because no library both takes every locale's spelling and refuses to guess.
"""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Floats

Column = NDArray[Any]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Mark = Literal[".", ","]  # the decimal mark
# A column's `dtype.kind` is one of numpy's codes: b for flags, i and u for integers, f for floats,
# M for dates, and T, U or O for text.

TEXT = np.dtypes.StringDType()
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

# What loggers write in place of a reading.
USUAL_BAD_VALUES = (
    *(-999.0, -999.25, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0),
    *(9999.0, 9999.9, 9999.99, 99999.0, 999999.0),
    *(-32768.0, -32767.0, 32767.0, 65535.0, -1e30, 1e30),
)
_OVERFLOW = 1e37  # instruments send 9.9e37, or the largest 32-bit float
_NEARBY_SHARE = 0.1  # of a usual bad value; if other readings come this close, it is a reading too

_ON_AND_OFF = (
    *(("true", "false"), ("on", "off"), ("yes", "no"), ("open", "closed"), ("running", "stopped")),
    *(("run", "stop"), ("active", "inactive"), ("enabled", "disabled")),
)
_SWITCH_STATES = {word: float(word == pair[0]) for pair in _ON_AND_OFF for word in pair}

# Any word in a column of numbers is a missing reading. These are so even in a column without a number.
_STATUS = re.compile(
    r"|[-?–—.]+|#.*|n/?a|nan|-?inf|null|none|bad.*|missing|error|invalid|no data|no sample|i/o timeout"
    r"|comm fail|scan off|pt created|shutdown|intf shut|configure|calc failed|not connect.*|out of serv.*"
    r"|(over|under) range",
    re.IGNORECASE,
)
_LIKE_A_NUMBER = re.compile(r"[-+\u2212–(<>~$€£'\s]*[.,]?\d")
# For each decimal mark: a sign, digits that may be grouped in threes, a fraction and an exponent.
_SPELLING = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, group in (".,", ",.")
}
# Typographic minus signs, spaces and apostrophes, as their plain forms.
_TYPOGRAPHY = str.maketrans("\u2212–\u00a0\u202f\u2009\u2019", "--   '")
# A unit at the end of a cell, after a space or a fraction, or else beginning with % or °.
# A letter joined to a whole number is no unit: 304L is a steel.
_UNIT = re.compile(r"(?:\d\s+|[.,]\d{1,20}|\d(?=[%°]))((?![eE][-+]?\d)(?:[^\W\d]|[%°])[^\s,]{0,15})$")


class CellError(ValueError):
    """A cell that cannot be read. The table adds the file, the line and the column to the message."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def is_status(cell: str) -> bool:
    """Whether the cell is empty, or is a historian's word for a missing reading."""
    return _STATUS.fullmatch(cell) is not None


def looks_numeric(cell: str) -> bool:
    """Whether the cell starts like a number, as `12 bar`, `<0.1` and a timestamp do."""
    return _LIKE_A_NUMBER.match(cell) is not None


def to_number(cell: str, mark: Mark) -> float | None:
    """The number in a cell with this decimal mark and any thousands mark, or None."""
    cell = cell.translate(_TYPOGRAPHY)
    if not _SPELLING[mark].fullmatch(cell):
        return None
    try:
        return float(re.sub(rf"[^-+\deE{mark}]", "", cell).replace(",", "."))
    except ValueError:
        return None


def is_number(cell: str) -> bool:
    return to_number(cell, ".") is not None or to_number(cell, ",") is not None


def decimal_mark(cells: Iterable[str]) -> Mark | None:
    """The mark of the first cell that can be read in one way only. `1,234` and `1.234` decide nothing."""
    for cell in cells:
        point, comma = to_number(cell, "."), to_number(cell, ",")
        if (point is None) != (comma is None):
            return "." if comma is None else ","
    return None


def spread_sample(column: Column, size: int = 200) -> list[str]:
    """About `size` cells from all over a column of text, without the missing ones."""
    sample = [cell for cell in column[:: max(1, len(column) // size)].tolist() if not is_status(cell)]
    return sample or [cell for cell in dict.fromkeys(column.tolist()) if not is_status(cell)][:size]


def holds_readings(column: Column) -> bool:
    """Whether a column is mostly numbers, or is all switch states such as ON and OFF."""
    if column.dtype.kind in "biufM":
        return column.dtype.kind != "M" and not np.isnan(column).all()
    cells = spread_sample(column)
    if not cells:
        return False
    if all(cell.casefold() in _SWITCH_STATES for cell in cells):
        return True
    return 2 * sum(map(is_number, cells)) >= len(cells)


def split_unit(column: Column) -> tuple[Column, str | None]:
    """Take off a unit that follows every number of a column, as in `1648.8 kg/s`. Also gives the unit."""
    cells = spread_sample(column, 20)
    match = _UNIT.search(cells[0][:80]) if cells else None
    if match is None or not is_number(cells[0].removesuffix(match[1]).strip()):
        return column, None
    unit, bare = match[1], []
    for cell in column.tolist():
        number = cell.removesuffix(unit).rstrip()
        # `5 kPa` among cells in `Pa` leaves `5 k`, which ends in no digit.
        if looks_numeric(cell) and (number == cell or not number[-1:].isdigit()):
            return column, None
        bare.append(number if looks_numeric(cell) else cell)
    return np.array(bare, dtype=TEXT), unit


def numbered(column: Column) -> tuple[list[str], Rows]:
    """The distinct cells in order of appearance, and for each row the index of its cell among them."""
    indices: dict[str, int] = {}
    codes = np.array([indices.setdefault(cell, len(indices)) for cell in column.tolist()], dtype=np.intp)
    return list(indices), codes


def rows_by_code(codes: Rows) -> list[Rows]:
    """For each code from 0 up, the rows that have it, in order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def parse_numbers(cells: Column, mark: Mark | None) -> Floats:
    """Words and empty cells become NaN. A misspelled number is an error, since it may hide a reading."""
    if mark == ".":
        try:
            return cells.astype(np.float64)
        except ValueError:
            pass
    numbers = []
    read_slowly: dict[str, float] = {}
    for row, cell in enumerate(cells.tolist()):
        number = read_slowly.get(cell)
        if number is None:
            number = _read_quickly(cell, mark)
        if number is None:
            number = read_slowly[cell] = _read_slowly(row, cell, mark)
        numbers.append(number)
    return np.array(numbers, np.float64)


def _read_quickly(cell: str, mark: Mark | None) -> float | None:
    """The number as `float` reads it, which is nearly always enough. None if it needs a closer look."""
    if mark is None or (mark == "," and "." in cell):
        return None
    try:
        return float(cell.replace(mark, "."))
    except ValueError:
        return None


def _read_slowly(row: int, cell: str, mark: Mark | None) -> float:
    if not looks_numeric(cell):
        return _SWITCH_STATES.get(cell.casefold(), math.nan)
    number = to_number(cell, mark or ".")
    if number is None:
        has_other_mark = to_number(cell, "." if mark == "," else ",") is not None
        if has_other_mark:
            raise CellError(row, f"{cell[:40]!r} has another decimal mark than the rest of the file")
        raise CellError(row, f"{cell[:40]!r} is not a plain number")
    if mark is None and number != to_number(cell, ","):
        advice = "give --decimal point or --decimal comma"
        raise CellError(row, f"{cell!r} may hold a decimal mark or a thousands mark; {advice}")
    return number


def check_no_text(cells: Column) -> None:
    """For a column without any number: raise a CellError unless every cell means a missing reading."""
    for row, cell in enumerate(cells.tolist()):
        if not is_status(cell):
            raise CellError(row, f"expected numbers, but found text such as {cell[:40]!r}")


def find_bad_values(numbers: Floats, given: Sequence[float], usual: bool) -> Mask:
    """The cells that hold one of the `given` bad values or, if `usual`, one such as -9999.

    A usual bad value counts only where it lies well outside the range of the column's other readings.
    """
    bad = np.isin(numbers, given)
    if not usual:
        return bad
    bad |= np.abs(numbers) >= _OVERFLOW
    suspect = np.isin(numbers, USUAL_BAD_VALUES)
    if not suspect.any():
        return bad
    others = numbers[~suspect & ~bad & ~np.isnan(numbers)]
    if not len(others):
        return bad | suspect
    if others.min() == others.max() == 0:  # a switch that is stored as no bits or all bits
        suspect &= ~np.isin(numbers, (32767, 65535))
    distance = np.maximum(others.min() - numbers, numbers - others.max())
    return bad | (suspect & (distance > _NEARBY_SHARE * np.abs(numbers)))
