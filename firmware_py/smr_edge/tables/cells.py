"""Numbers as historians and spreadsheets spell them."""

import math
import re
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.frame import Floats

Column = NDArray[Any]
Mark = Literal[".", ","]

TEXT = np.dtypes.StringDType()
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

# Any word in a column of numbers is a missing reading. These are so even in a column without a number.
_STATUS = re.compile(
    r"|[-?–—.]+|#.*|n/?a|nan|null|none|bad.*|missing|error|invalid|no data|no sample|i/o timeout|comm fail"
    r"|scan off|pt created|shutdown|configure|calc failed|not connect.*|out of serv.*|(over|under) range",
    re.IGNORECASE,
)
_LIKE_A_NUMBER = re.compile(r"[-+\u2212–(<>~$€£'\s]*[.,]?\d")
_SPELLING = {
    mark: re.compile(rf"[-+]?(\d*|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?")
    for mark, group in (".,", ",.")
}
_PLAIN = str.maketrans("\u2212–\u00a0\u202f\u2009\u2019", "--   '")


class CellError(ValueError):
    def __init__(self, row: int, cause: str) -> None:
        super().__init__(cause)
        self.row = row


def is_status(cell: str) -> bool:
    return _STATUS.fullmatch(cell) is not None


def looks_numeric(cell: str) -> bool:
    return _LIKE_A_NUMBER.match(cell) is not None


def to_number(cell: str, mark: Mark) -> float | None:
    cell = cell.translate(_PLAIN)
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


def parse_numbers(cells: Column, mark: Mark | None) -> Floats:
    """Words and empty cells become NaN. A misspelled number is an error, since it may hide a reading."""
    if mark == ".":
        try:
            return cells.astype(np.float64)
        except ValueError:
            pass
    known: dict[str, float] = {}
    texts = cells.tolist()
    # Where the mark is known, only the few cells that `float` refuses need the slow reading.
    quick = [cell.replace(".", "?").replace(",", ".") for cell in texts] if mark == "," else texts
    numbers = []
    for row, (cell, plain) in enumerate(zip(texts, quick, strict=True)):
        try:
            numbers.append(known[cell] if cell in known or mark is None else float(plain))
        except (KeyError, ValueError):
            numbers.append(known.setdefault(cell, _parse(row, cell, mark)))
    return np.array(numbers, np.float64)


def _parse(row: int, cell: str, mark: Mark | None) -> float:
    if not looks_numeric(cell):
        return math.nan
    number = to_number(cell, mark or ".")
    if number is None:
        other = to_number(cell, "." if mark == "," else ",") is not None
        cause = "has another decimal mark than the rest of the file" if other else "is not a plain number"
        raise CellError(row, f"{cell[:40]!r} {cause}")
    if mark is None and number != to_number(cell, ","):
        raise CellError(row, f"{cell!r} may hold a decimal mark or a thousands mark; save numbers as 1234.5")
    return number
