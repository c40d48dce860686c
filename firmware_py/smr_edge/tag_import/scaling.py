"""A row's range, and the scaling from its raw number to its value."""

import re
from typing import NamedTuple

from smr_edge.tag_import.rows import TagRow
from smr_edge.tag_import.spellings import SCALINGS, SWITCHES

# Such as 0..400, -50 to 150 or 0-100.
_RANGE = re.compile(r"(.+?)\s*(?:\.{2,3}|…|\bto\b|(?<=\d)\s*[-–])\s*(.+)", re.IGNORECASE)
_USUAL_DIVISORS = (10, 100, 1_000, 10_000)


class Range(NamedTuple):
    """An instrument's range. An end that the row does not give is None."""

    low: float | None
    high: float | None


def range_of(row: TagRow) -> Range:
    """The instrument's range, from two columns or from one."""
    low, high = row.number("low"), row.number("high")
    if low is not None or high is not None or "range" not in row.cells:
        return Range(low, high)
    match = _RANGE.fullmatch(row.text("range")[:80])
    if not match:
        raise ValueError(f"the range {row.text('range')[:40]!r} does not read like 0..100")
    return Range(row.parsed("range", match[1]), row.parsed("range", match[2]))


def scaling_of(row: TagRow, is_integer: bool) -> dict[str, float]:
    """The address's `scale` and `bias`. `is_integer` says that the raw number moves in whole steps."""
    if row.word("negate", SWITCHES) == "yes":
        raise ValueError("a negated value needs a negative scale instead")
    if row.word("scaling", SCALINGS) == "none":
        return {}
    if "raw_low" in row.cells or "raw_high" in row.cells:
        return _from_raw_range(row)

    factor, divisor = row.number("scale"), row.number("divisor")
    if divisor == 0:
        raise ValueError("the divisor may not be 0")
    scale = (1 if factor is None else factor) / (divisor or 1)
    if factor is not None and divisor is None:
        _check_factor(row, factor, is_integer)
    return {"scale": scale, "bias": row.number("bias") or 0}


def _check_factor(row: TagRow, factor: float, is_integer: bool) -> None:
    """Ask about a factor that is likely to be a divisor."""
    heading = row.doubtful.get("scale")
    low, high = range_of(row)
    if is_integer and low is not None and high is not None and abs(factor) > max(high - low, 1):
        raise ValueError(
            f"with a scale of {factor:g}, one raw step is wider than the range {low:g} to {high:g}; "
            f"if the raw number is divided by it, pass --column 'divisor={heading or 'HEADING'}'"
        )
    if heading is not None and factor in _USUAL_DIVISORS:
        raise ValueError(
            f"some makers multiply by a gain of {factor:g}, and others divide by it; "
            f"pass --column 'scale={heading}' or --column 'divisor={heading}'"
        )


def _from_raw_range(row: TagRow) -> dict[str, float]:
    raw_low, raw_high = row.number("raw_low"), row.number("raw_high")
    low, high = range_of(row)
    if raw_low is None or raw_high is None or raw_low == raw_high or low is None or high is None:
        raise ValueError("raw scaling needs two different raw values, a low and a high")
    if row.cells.keys() & {"scale", "divisor", "bias"}:
        raise ValueError("give either a raw range, or a scale and a bias")
    scale = (high - low) / (raw_high - raw_low)
    bias = low - scale * raw_low
    # Fifteen digits drop the rounding noise of the division.
    return {"scale": float(f"{scale:.15g}"), "bias": float(f"{bias:.15g}")}
