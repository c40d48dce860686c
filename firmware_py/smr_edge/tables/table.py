"""Named columns, read as numbers, text, times or runs on request."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.tables import cells, headings, times
from smr_edge.tables.cells import TEXT, CellError, Column, Mark, Mask, Rows
from smr_edge.tables.notes import left_out_lines, missing_lines
from smr_edge.tables.options import DEFAULT_OPTIONS, ReadOptions
from smr_edge.tables.origins import RowOrigins
from smr_edge.tables.time_column import find_time_column, usual_step_s


@dataclass(eq=False, repr=False)
class Table:
    """A table in memory. Columns stay as they were read, mostly as text, until they are asked for.

    Where a method takes the name of the time or the group column, None means the one in `options` or,
    failing that, the one with a usual name.
    """

    source: str  # the file or folder, for messages
    columns: Mapping[str, Column]
    _: KW_ONLY
    origins: RowOrigins | None = None
    mark: Mark | None = "."  # None if no cell shows which decimal mark the file has
    options: ReadOptions = DEFAULT_OPTIONS
    units: Mapping[str, str] = field(default_factory=dict)  # of the columns for which the file gives one
    bad_quality: Mapping[str, Mask] = field(default_factory=dict)  # by column, the cells marked as bad
    remarks: tuple[str, ...] = ()  # what the reader did to the file, for `notes`

    def __post_init__(self) -> None:
        self.columns = {name: np.asarray(column) for name, column in self.columns.items()}
        self.names = tuple(self.columns)
        self.rows = len(self.columns[self.names[0]])
        self._times_s: dict[tuple[str, str | None, bool], Floats] = {}
        self._missing_counts: dict[str, dict[str, int]] = {}

    def with_columns(self, columns: Mapping[str, Column]) -> "Table":
        """A copy with columns added or replaced."""
        return replace(self, columns={**self.columns, **columns})

    def of_rows(self, rows: Rows) -> "Table":
        """A copy with only these rows, in this order."""
        return replace(
            self,
            columns={name: column[rows] for name, column in self.columns.items()},
            origins=self.row_origins.of_rows(rows),
            bad_quality={name: bad[rows] for name, bad in self.bad_quality.items()},
        )

    @cached_property
    def row_origins(self) -> RowOrigins:
        return self.origins or RowOrigins.of_file(f"{self.source}, row", np.arange(1, self.rows + 1))

    def place(self, row: int) -> str:
        """The file and the line of a row, for a message."""
        return self.row_origins.place(row)

    def find(self, name: str) -> str | None:
        """The column of this name. Failing that, the only one that differs in letter case or spacing."""
        if name in self.columns:
            return name
        alike = [other for other in self.names if headings.folded(other) == headings.folded(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, *names: str) -> list[str]:
        """Like `find` for several names, with an InputError if a column is missing."""
        found = [self.find(name) for name in names]
        missing = [name for name, match in zip(names, found, strict=True) if match is None]
        if missing:
            close = get_close_matches(missing[0], [name for name in self.names if name not in found], 1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {headings.quoted(self.names)}"
            raise InputError(f"{self.source}: no column {headings.quoted(missing)}; {hint}")
        return [match for match in found if match is not None]

    def text(self, name: str) -> Column:
        """A column as text. A missing cell is empty."""
        column = self.columns[self.require(name)[0]]
        text = column.astype(TEXT)
        if column.dtype.kind in "fM":
            text[np.isnan(column)] = ""
        return text

    def as_read(self, name: str) -> Column:
        """A column for another table's output: numbers as numbers, and all else as it was spelled."""
        column = self.columns[name]
        if column.dtype.kind == "M" and self.units.get(name) == "UTC":
            return np.datetime_as_string(column, timezone="UTC")
        if column.dtype.kind in "biufM" or not self._numeric[name]:
            return column
        with suppress(ValueError, OverflowError):
            whole = column.astype(np.int64)
            return whole if (whole.astype(TEXT) == column).all() else column  # run 007 keeps its name
        with suppress(InputError):
            if all(map(cells.is_number, cells.spread_sample(column))):
                return self.plain_numbers(name)
        return column

    def numbers(self, name: str) -> Floats:
        """A column of readings. NaN stands for an empty cell, a word, a bad value or a bad quality."""
        (name,) = self.require(name)
        numbers = self.plain_numbers(name)
        causes = {"empty or not a number": np.isnan(numbers)}
        if name in self.bad_quality:
            causes["of bad quality"] = self.bad_quality[name] & ~np.isnan(numbers)
            numbers[self.bad_quality[name]] = np.nan
        bad = cells.find_bad_values(numbers, self.options.bad_values, self.options.usual_bad_values)
        for value in np.unique(numbers[bad])[:5]:
            causes[f"with the bad value {value:g}"] = numbers == value
        numbers[bad] = np.nan
        self._missing_counts[name] = {cause: int(rows.sum()) for cause, rows in causes.items() if rows.any()}
        return numbers

    def plain_numbers(self, name: str) -> Floats:
        """A column as numbers, with no regard to bad values and quality."""
        column = self.columns[name]
        if column.dtype.kind in "biuf":
            numbers = column.astype(np.float64)
        else:
            with self._naming_cells(name):
                numbers = cells.parse_numbers(self.text(name), self.mark)
                if np.isnan(numbers).all():
                    cells.check_no_text(self.text(name))
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def matrix(self, names: Sequence[str]) -> Floats:
        """The `numbers` of several columns, with the shape (rows, names)."""
        matrix = np.empty((self.rows, len(names)))
        for index, name in enumerate(self.require(*names)):
            matrix[:, index] = self.numbers(name)
        return matrix

    @cached_property
    def _numeric(self) -> dict[str, bool]:
        return {name: cells.holds_readings(column) for name, column in self.columns.items()}

    def numeric_names(self) -> list[str]:
        """The columns of readings. One with a few misspelled numbers is listed, and fails when read."""
        return [name for name in self.names if self._numeric[name]]

    def channel_names(self, *others: str | None) -> list[str]:
        """The numeric columns, without `others` and without those that give the time or the run."""
        taken = {self.find(name) for name in others if name is not None} | self._times_and_runs()
        return [name for name in self.numeric_names() if name not in taken]

    def text_names(self) -> list[str]:
        """The columns of words, such as categories, without those that give the time or the run."""
        others = self._times_and_runs().union(self.numeric_names())
        wordy = (name for name in self.names if name not in others and self.columns[name].dtype.kind in "TUO")
        return [name for name in wordy if cells.spread_sample(self.columns[name])]

    def _times_and_runs(self) -> set[str | None]:
        named_as_times = filter(headings.names_a_time, self.names)
        return {self.time_column(), self.group_column(), self.find("run"), *named_as_times}

    def time_column(self, name: str | None = None) -> str | None:
        """The name of the column that gives the time, if there is one."""
        name = self.options.time if name is None else name
        return self._usual_time_column if name is None else self.require(name)[0]

    @cached_property
    def _usual_time_column(self) -> str | None:
        return find_time_column(self.columns, self.mark)

    def date_column(self) -> str | None:
        """The column that gives the date, for a time column that gives only the time of day."""
        return next(filter(headings.names_only_a_date, self.names), None)

    def group_column(self, name: str | None = None) -> str | None:
        """The name of the column that names runs, if there is one."""
        name = self.options.group if name is None else name
        return self.find("run") if name is None else self.require(name)[0]

    def runs(self, name: str | None = None) -> dict[str, Rows]:
        """The rows of each run, in the order of the file. A table without a group column is one run."""
        column = self.group_column(name)
        if column is None:
            return {"": np.arange(self.rows)}
        names, codes = cells.numbered(self.text(column))
        runs = dict(zip(names, cells.rows_by_code(codes), strict=True))
        if "" in runs:
            raise InputError(f"{self.place(runs[''][0])}: {column} is empty")
        return runs

    def times_s(
        self,
        name: str | None = None,
        group: str | None = None,
        period_s: float = 1.0,
        *,
        dates_matter: bool = False,
    ) -> Floats:
        """Seconds, or Unix seconds for timestamps. Without a time column, rows are `period_s` apart.

        Time may not run backwards within a run.
        """
        column = self.time_column(name)
        if column is None:
            return np.arange(self.rows, dtype=np.float64) * period_s
        key = (column, self.group_column(group), dates_matter)
        if key not in self._times_s:
            runs = self.runs(group)
            times_s = self.instants_s(column, dates_matter=dates_matter, series=list(runs.values()))
            for run, rows in runs.items():
                self._check_order(column, times_s, run, rows)
            self._times_s[key] = times_s
        return self._times_s[key].copy()

    def _check_order(self, column: str, times_s: Floats, run: str, rows: Rows) -> None:
        backwards = np.flatnonzero(np.diff(times_s[rows]) < 0)
        if not len(backwards):
            return
        before, row = rows[backwards[0] : backwards[0] + 2]
        if self.options.zone is None and times.may_be_daylight_saving(times_s[before], times_s[row]):
            advice = ", as local time does when daylight saving ends; give --zone, such as Europe/Berlin"
        elif self.group_column() is not None:
            advice = f" in run {run!r}"
        else:
            advice = "; sort the rows, name the runs with --group, or name tag and value with --long"
        was, now = self.text(column)[[before, row]]
        raise InputError(f"{self.place(row)}: {column} runs backwards, from {was} to {now}{advice}")

    def period_s(self, name: str | None = None, group: str | None = None) -> float | None:
        """The usual step in time, which gaps do not change. None if the table does not show one."""
        if self.time_column(name) is None:
            return None
        times_s = self.times_s(name, group)
        return usual_step_s(np.concatenate([np.diff(times_s[rows]) for rows in self.runs(group).values()]))

    def instants_s(self, name: str, *, dates_matter: bool = True, series: Sequence[Rows] = ()) -> Floats:
        """A column of times in any order, as seconds. For `series`, see `times.local_to_utc`."""
        (name,) = self.require(name)
        column, zone = self.columns[name], self.options.zone
        with self._naming_cells(name):
            if self._numeric[name]:
                counts = _complete(self.plain_numbers(name))
                return times.counts_as_seconds(counts, self.options.time_unit, name, self.units.get(name, ""))
            if column.dtype.kind == "M":
                times_s = _complete((column - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
                is_local = np.ones(self.rows, dtype=bool)
            else:
                order = self.options.date_order
                times_s, is_local = times.parse_timestamps(
                    self._timestamps(name), order, zone is not None, dates_matter or zone is not None
                )
            if zone is None or not is_local.any() or headings.names_utc(f"{name} {self.units.get(name)}"):
                return times_s
            if not is_local.all():
                raise CellError(int(np.argmax(is_local != is_local[0])), "only some times name their zone")
            return times.local_to_utc(times_s, zone, series)

    def _timestamps(self, name: str) -> list[str]:
        """The cells of a time column. A time of day is joined to the date in a column of its own."""
        stamps = self.text(name).tolist()
        if "" in stamps:
            raise CellError(stamps.index(""), "the time is missing")
        date = self.date_column()
        if date is None or date == name or not re.match(r"\d\d?:", stamps[0]):
            return stamps
        return [f"{day} {clock}" for day, clock in zip(self.text(date).tolist(), stamps, strict=True)]

    def notes(self, used: Iterable[str | None]) -> list[str]:
        """Lines for the user: how the table was read, its columns that are not `used`, and missing cells.

        Cells are counted in the `used` columns that have been read as numbers.
        """
        found = {self.find(name) for name in used if name is not None}
        has_a_role = {*found, self.time_column(), self.group_column()}
        left_out = {name: column for name, column in self.columns.items() if name not in has_a_role}
        missing = {name: self._missing_counts.get(name, {}) for name in self.names if name in found}
        return [*self.remarks, *left_out_lines(left_out), *missing_lines(missing, self.rows)]

    @contextmanager
    def _naming_cells(self, name: str) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            raise InputError(f"{self.place(error.row)}, column {name!r}: {error}") from None


def _complete(times_s: Floats) -> Floats:
    if np.isnan(times_s).any():
        raise CellError(int(np.argmax(np.isnan(times_s))), "the time is missing")
    return times_s
