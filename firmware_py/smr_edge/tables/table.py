"""Named columns, read as numbers, text, times or runs on request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.tables.cells import (
    TEXT,
    CellError,
    Column,
    Mark,
    is_number,
    is_status,
    looks_numeric,
    parse_numbers,
)
from smr_edge.tables.times import parse_timestamps

Rows = NDArray[np.intp]

_TIME_NAMES = ("time_s", "timestamp", "datetime", "time", "date")
_NAMES_SHOWN = 12


def _folded(name: str) -> str:
    return re.sub(r"[\s_()\[\]-]", "", name).casefold()


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(repr(name[:60]) for name in names[:_NAMES_SHOWN]) + more


class Table:
    def __init__(
        self,
        source: str,
        columns: Mapping[str, Column],
        lines: Sequence[int] | None = None,
        mark: Mark | None = ".",
    ) -> None:
        self.source = source
        self.names = tuple(columns)
        self._columns = {name: np.asarray(column) for name, column in columns.items()}
        self.rows = len(self._columns[self.names[0]])
        self._lines = lines
        self._mark = mark

    def with_columns(self, columns: Mapping[str, Column]) -> "Table":
        return Table(self.source, {**self._columns, **columns}, self._lines, self._mark)

    def place(self, row: int) -> str:
        where = f"row {row + 1}" if self._lines is None else f"line {self._lines[row]}"
        return f"{self.source}, {where}"

    def find(self, name: str) -> str | None:
        """The column of this name. Failing that, the only one that differs in letter case or spacing."""
        if name in self._columns:
            return name
        alike = [other for other in self.names if _folded(other) == _folded(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, *names: str) -> list[str]:
        found = [self.find(name) for name in names]
        missing = [name for name, match in zip(names, found, strict=True) if match is None]
        if missing:
            close = get_close_matches(missing[0], [name for name in self.names if name not in found], 1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {_listed(self.names)}"
            raise InputError(f"{self.source}: no column {_listed(missing)}; {hint}")
        return [match for match in found if match is not None]

    def text(self, name: str) -> Column:
        column = self._columns[self.require(name)[0]]
        text = column.astype(TEXT)
        if column.dtype.kind in "fM":
            text[np.isnan(column)] = ""
        return text

    def numbers(self, name: str) -> Floats:
        """NaN stands for a missing reading: an empty cell, a word such as `Bad`, or infinity."""
        column = self._columns[self.require(name)[0]]
        if column.dtype.kind in "biuf":
            numbers = column.astype(np.float64)
        else:
            cells = self.text(name)
            with self._naming_cells(name):
                numbers = parse_numbers(cells, self._mark)
                if np.isnan(numbers).all():
                    numbers = _switch_states(cells)
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def matrix(self, names: Sequence[str]) -> Floats:
        matrix = np.empty((self.rows, len(names)))
        for index, name in enumerate(self.require(*names)):
            matrix[:, index] = self.numbers(name)
        return matrix

    def numeric_names(self) -> list[str]:
        """The columns of readings. One with a few misspelled numbers is listed, and fails when read."""
        return [name for name in self.names if self._is_numeric(self._columns[name])]

    def channel_names(self, *others: str | None) -> list[str]:
        """The numeric columns, without `others` and without those that are named like a time or a run."""
        taken = {self.find(name) for name in (*others, *_TIME_NAMES, "run") if name is not None}
        return [name for name in self.numeric_names() if name not in taken]

    def time_column(self, name: str | None = None) -> str | None:
        if name is not None:
            return self.require(name)[0]
        return next(filter(None, map(self.find, _TIME_NAMES)), None)

    def group_column(self, name: str | None = None) -> str | None:
        return self.find("run") if name is None else self.require(name)[0]

    def runs(self, name: str | None = None) -> dict[str, Rows]:
        """The rows of each run, in the order of the file. A table without a group column is one run."""
        column = self.group_column(name)
        if column is None:
            return {"": np.arange(self.rows)}
        numbering: dict[str, int] = {}
        codes = np.array([numbering.setdefault(cell, len(numbering)) for cell in self.text(column).tolist()])
        if "" in numbering:
            raise InputError(f"{self.place(int(np.argmax(codes == numbering[''])))}: {column} is empty")
        groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        return dict(zip(numbering, groups, strict=True))

    def times_s(
        self,
        name: str | None = None,
        group: str | None = None,
        period_s: float = 1.0,
        *,
        dates_matter: bool = False,
    ) -> Floats:
        """Seconds, or Unix seconds for timestamps. Without a time column, rows are `period_s` apart."""
        column = self.time_column(name)
        if column is None:
            return np.arange(self.rows, dtype=np.float64) * period_s
        times_s = self.instants_s(column, dates_matter=dates_matter)
        for run, rows in self.runs(group).items():
            backwards = np.flatnonzero(np.diff(times_s[rows]) < 0)
            if len(backwards):
                before, row = rows[backwards[0] : backwards[0] + 2]
                was, now = self.text(column)[[before, row]]
                advice = f" in run {run!r}" if run else "; sort the rows, or name the runs with --group"
                raise InputError(f"{self.place(row)}: {column} runs backwards, from {was} to {now}{advice}")
        return times_s

    def period_s(self, name: str | None = None, group: str | None = None) -> float | None:
        """The usual step in time, which gaps do not change. None if the table does not show one."""
        if self.time_column(name) is None:
            return None
        times_s = self.times_s(name, group)
        steps_s = np.concatenate([np.diff(times_s[rows]) for rows in self.runs(group).values()])
        return float(f"{np.median(steps_s[steps_s > 0]):.4g}") if steps_s.any() else None

    def instants_s(self, name: str, *, dates_matter: bool = True) -> Floats:
        """A column of seconds or timestamps, in any order."""
        column = self._columns[self.require(name)[0]]
        with self._naming_cells(name):
            if column.dtype.kind == "M":
                times_s = (column - np.datetime64(0, "s")) / np.timedelta64(1, "s")
            elif self._is_numeric(column):
                times_s = self.numbers(name)
                if _folded(name) != "times" and _are_day_numbers(times_s):
                    raise CellError(
                        0, "these are a spreadsheet's day numbers; save dates as 2024-01-31 13:45:00"
                    )
            else:
                cells = self.text(name).tolist()
                if "" in cells:
                    raise CellError(cells.index(""), "the time is missing")
                times_s = parse_timestamps(self._with_dates(name, cells), dates_matter)
            if np.isnan(times_s).any():
                raise CellError(int(np.argmax(np.isnan(times_s))), "the time is missing")
        return times_s

    def _with_dates(self, name: str, cells: list[str]) -> list[str]:
        """Join a time of day to the date in a column of its own."""
        date = self.find("date")
        if date is None or date == self.find(name) or not re.match(r"\d\d?:", cells[0]):
            return cells
        return [f"{day} {clock}" for day, clock in zip(self.text(date).tolist(), cells, strict=True)]

    def _is_numeric(self, column: Column) -> bool:
        if column.dtype.kind in "biufM":
            return column.dtype.kind != "M" and not np.isnan(column).all()
        spread = column[:: max(1, self.rows // 200)]
        for sample in (spread, column):
            cells = [cell for cell in map(str, sample.tolist()) if not is_status(cell)]
            if cells:
                numbers = sum(map(is_number, cells))
                switches = all(cell.casefold() in ("true", "false") for cell in cells)
                return switches or 2 * numbers > sum(map(looks_numeric, cells))
        return False

    @contextmanager
    def _naming_cells(self, name: str) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            raise InputError(f"{self.place(error.row)}, column {name!r}: {error}") from None


def _are_day_numbers(times: Floats) -> bool:
    """Counted from 1900, the years 1990 to 2060, in steps of under a thousandth that are not round."""
    steps = np.diff(times[:100]) * 1e6
    in_range = bool(((times > 32_874) & (times < 58_440)).all())
    return in_range and bool(((np.abs(steps) < 1e3) & (np.abs(steps - steps.round()) > 0.01)).any())


def _switch_states(cells: Column) -> Floats:
    """Read a column without a number: true and false, or a sensor that was out throughout."""
    states = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells.tolist()):
        if cell.casefold() in ("true", "false"):
            states[row] = cell.casefold() == "true"
        elif not is_status(cell):
            raise CellError(row, f"expected numbers, but found text such as {cell[:40]!r}")
    return states
