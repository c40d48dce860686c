"""Which column of a table gives the time, and what its usual step is."""

from collections.abc import Mapping

import numpy as np

from smr_edge.core.frame import Floats
from smr_edge.tables import cells, headings
from smr_edge.tables.cells import CellError, Column, Mark
from smr_edge.tables.times import looks_like_timestamp

_ROWS_CHECKED = 1_000
_RISING_SHARE = 0.9  # of the steps; the others may be starts of runs
_JITTER_SHARE = 0.25  # of the usual step


def find_time_column(columns: Mapping[str, Column], mark: Mark | None) -> str | None:
    """The time column by its heading or, failing that, by its cells. None if there is none."""
    by_folded_name = {headings.folded(name): name for name in reversed(list(columns))}
    for usual in headings.USUAL_TIME_NAMES:
        if usual in columns:
            return usual
        if headings.folded(usual) in by_folded_name:
            return by_folded_name[headings.folded(usual)]
    named = sorted(filter(headings.names_a_time, columns), key=headings.names_only_a_date)
    if named:
        return named[0]
    for name, column in columns.items():
        if _holds_timestamps(column) or (headings.may_name_a_time(name) and _rises(column, mark)):
            return name
    return None


def _holds_timestamps(column: Column) -> bool:
    if column.dtype.kind in "biufM":
        return column.dtype.kind == "M"
    return all(looks_like_timestamp(str(cell)) for cell in (column[0], column[-1]))


def _rises(column: Column, mark: Mark | None) -> bool:
    opening = column[:_ROWS_CHECKED]
    try:
        numbers = (
            opening if column.dtype.kind in "iuf" else cells.parse_numbers(opening.astype(cells.TEXT), mark)
        )
    except CellError:
        return False
    steps = np.diff(numbers.astype(np.float64))
    return bool(steps.any() and (steps > 0).sum() >= _RISING_SHARE * (steps != 0).sum())


def usual_step_s(steps_s: Floats, quantile: float = 0.5) -> float | None:
    """The median step, or another quantile, to four digits. None if time never advances.

    The steps near it are averaged, which cancels jitter and the rounding of times given in hours.
    """
    forward_s = steps_s[steps_s > 0]
    if not len(forward_s):
        return None
    typical_s = np.quantile(forward_s, quantile, method="lower")
    near_s = forward_s[np.abs(forward_s - typical_s) <= _JITTER_SHARE * typical_s]
    return float(f"{near_s.mean():.4g}")
