"""Combines several files into one table.

The files may hold later stretches of the same channels, separate runs, or different channels. A wide table
has a column for each channel. A long table has a row for each sample, with the channel's tag in a column.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.tables import long_format, quality
from smr_edge.tables.cells import TEXT, Column, Mark, Rows, rows_by_code
from smr_edge.tables.origins import RowOrigins
from smr_edge.tables.table import Table
from smr_edge.tables.time_column import usual_step_s
from smr_edge.tables.times import EPOCH_RANGE_S

_MOST_STEPS_BETWEEN_FILES = 10  # after a longer pause, a file is a run of its own


def combine(tables: Sequence[Table], source: str) -> Table:
    """One table with the rows of all. It is long if the files are, or if they hold different channels."""
    tables = [_with_headings_of(tables[0], table) for table in tables]
    file_names = _short_names([table.source for table in tables])
    layouts = [long_format.find_layout(table) for table in tables]
    for table, layout in zip(tables, layouts, strict=True):
        if (layout is None) != (layouts[0] is None):
            raise InputError(
                f"{table.source}: is not laid out like {tables[0].source}; one is long and one wide"
            )
    if layouts[0] is not None:
        return _mark_runs_of_long_files(stack(tables, source), layouts[0], file_names)
    if all(map(_holds_one_nameless_tag, tables)):
        tagged = [
            table.with_columns({"tag": np.full(table.rows, name, dtype=TEXT)})
            for table, name in zip(tables, file_names, strict=True)
        ]
        return stack(tagged, source)
    if _hold_different_channels(tables):
        return stack([part for table in tables for part in _long_parts(table)], source)
    return _split_into_runs(stack(tables, source), file_names)


def _short_names(sources: Sequence[str]) -> list[str]:
    """The files' names without folder and suffix, unless two would then be the same."""
    names = [Path(source.removesuffix(".gz")).stem for source in sources]
    return names if len(set(names)) == len(names) else list(sources)


def _with_headings_of(first: Table, table: Table) -> Table:
    """Spell headings as the first file does, where they differ only in letter case or spacing."""
    spelled = {name: first.find(name) or name for name in table.names}
    if len(set(spelled.values())) < len(spelled):
        return table
    return replace(
        table,
        columns={spelled[name]: column for name, column in table.columns.items()},
        units={spelled.get(name, name): unit for name, unit in table.units.items()},
    )


def _holds_one_nameless_tag(table: Table) -> bool:
    """Whether the only reading is called `value`, so that the file's name must be the tag."""
    channels = [name for name in table.channel_names() if not quality.names_quality(name)]
    is_plain = table.time_column() is not None and table.group_column() is None and not table.find("label")
    return is_plain and channels == [long_format.value_column(table)]


def _hold_different_channels(tables: Sequence[Table]) -> bool:
    """Whether the files fall into sets that have no channel in common."""
    channel_sets = {
        frozenset(name for name in table.channel_names() if not quality.names_quality(name))
        for table in tables
    }
    counts = Counter(name for channels in channel_sets for name in channels)
    return len(channel_sets) > 1 and max(counts.values(), default=0) == 1


def _long_parts(table: Table) -> list[Table]:
    """A long table for each channel of a wide one."""
    table = quality.apply_quality_columns(table)
    channels = table.channel_names()
    if table.time_column() is None or not channels:
        raise InputError(f"{table.source}: shares no channel with the other files, and has no timed readings")
    others = {name: column for name, column in table.columns.items() if name not in channels}
    parts = []
    for name in channels:
        is_bad = table.bad_quality.get(name, np.zeros(table.rows, dtype=bool))
        sample_columns = {
            "tag": np.full(table.rows, name, dtype=TEXT),
            "value": np.where(is_bad, np.nan, table.plain_numbers(name)),
        }
        parts.append(replace(table, columns=others | sample_columns, bad_quality={}))
    return parts


def stack(tables: Sequence[Table], source: str) -> Table:
    """The rows of all tables, one after another. Where a file lacks a column, its cells are empty."""
    first = tables[0]
    units: dict[str, str] = {}
    for table in tables:
        if table.time_column() != first.time_column():
            raise InputError(
                f"{table.source}: its time column is {table.time_column()!r}, "
                f"but that of {first.source} is {first.time_column()!r}"
            )
        for name, unit in table.units.items():
            if units.setdefault(name, unit) != unit:
                raise InputError(
                    f"{table.source}: gives {name} in {unit}, but an earlier file in {units[name]}"
                )
    marks = {table.mark for table in tables if table.mark is not None}
    # Files with different decimal marks are all rewritten with a point.
    mark: Mark | None = "." if len(marks) > 1 else next(iter(marks), None)
    names = dict.fromkeys(name for table in tables for name in table.names)
    remarks = dict.fromkeys(remark for table in tables for remark in table.remarks)
    return Table(
        source,
        {name: _stacked_column(tables, name, mark) for name in names},
        origins=RowOrigins.joined([table.row_origins for table in tables]),
        mark=mark,
        options=first.options,
        units=units,
        remarks=tuple(remarks),
    )


def _stacked_column(tables: Sequence[Table], name: str, mark: Mark | None) -> Column:
    """One column of all the tables. It stays numbers or dates if it is so in each, or else becomes text.

    `mark` is the decimal mark that the text must have.
    """
    kinds = {table.columns[name].dtype.kind if name in table.columns else None for table in tables}
    all_numbers, all_dates = kinds <= {"i", "u", "f"}, kinds == {"M"}  # numpy's codes for kinds of element
    if all_numbers or all_dates:
        return np.concatenate([table.columns[name] for table in tables])
    parts: list[Column] = []
    for table in tables:
        if name not in table.columns:
            parts.append(np.full(table.rows, "", dtype=TEXT))
        elif table.mark not in (mark, None) and name in table.numeric_names():
            table.plain_numbers(name)  # so that a misspelled number is reported with its file's own mark
            without_thousands = np.strings.replace(table.text(name), ".", "")
            parts.append(np.strings.replace(without_thousands, ",", "."))
        else:
            parts.append(table.text(name))
    return np.concatenate(parts)


def _mark_runs_of_long_files(
    table: Table, layout: long_format.LongLayout, file_names: Sequence[str]
) -> Table:
    """Add a `run` column if the long files are separate runs, and not parts of one history.

    They are separate if their times are elapsed seconds, and two begin with the same tag at the same time.
    """
    time = table.time_column()
    assert time is not None
    if table.group_column() is not None or time not in table.numeric_names():
        return table
    times_s, tags = table.instants_s(time), table.text(layout.tag)
    starts = [(times_s[rows[0]], tags[rows[0]]) for rows in rows_by_code(table.row_origins.files)]
    is_unix_time = times_s.max() > EPOCH_RANGE_S[0]
    if is_unix_time or len(set(starts)) == len(starts):
        return table
    return table.with_columns({"run": np.array(file_names, dtype=TEXT)[table.row_origins.files]})


def _split_into_runs(table: Table, file_names: Sequence[str]) -> Table:
    """Put the files in order of time. One that does not continue the one before starts a run."""
    if table.group_column() is not None:
        return table
    files = rows_by_code(table.row_origins.files)
    runs = dict(zip(file_names, files, strict=True))
    if (time := table.time_column()) is not None:
        runs = _join_consecutive_files(table, time, runs)
    rows = np.concatenate(list(runs.values()))
    remarks = (
        [f"The files make {len(runs):,} runs, each named after its first file."] if len(runs) > 1 else []
    )
    if len(rows) < table.rows:
        remarks.append(f"Rows left out, as an earlier file has them too: {table.rows - len(rows):,}")
    combined = replace(table.of_rows(rows), remarks=(*table.remarks, *remarks))
    if len(runs) == 1:
        return combined
    run_names = np.repeat(np.array(list(runs), dtype=TEXT), [len(run) for run in runs.values()])
    return combined.with_columns({"run": run_names})


def _join_consecutive_files(table: Table, time: str, files: dict[str, Rows]) -> dict[str, Rows]:
    """The rows of each run, under the name of its first file. `files` gives the rows of each file.

    A file continues the one before if it starts later, with no long pause between them, and any rows in which
    they overlap are identical. Those rows are kept once.
    """
    times_s = table.instants_s(time, dates_matter=False, series=list(files.values()))
    steps_s = np.concatenate([np.diff(times_s[rows]) for rows in files.values()])
    longest_pause_s = _MOST_STEPS_BETWEEN_FILES * (usual_step_s(steps_s) or np.inf)
    starts_s = {name: times_s[rows[0]] for name, rows in files.items()}
    runs: dict[str, list[Rows]] = {}
    run: list[Rows] = []  # the parts of the latest run, one for each file
    for name in sorted(files, key=lambda name: starts_s[name]):
        rows = files[name]
        if run and starts_s[name] > times_s[run[-1][0]]:
            previous = run[-1]
            previous_end_s = times_s[previous[-1]]
            overlap = int(np.count_nonzero(times_s[rows] <= previous_end_s))
            previous_tail = previous[max(0, len(previous) - overlap) :]
            follows_soon = starts_s[name] - previous_end_s <= longest_pause_s
            if follows_soon and _same_cells(table, previous_tail, rows[:overlap]):
                if overlap < len(rows):
                    run.append(rows[overlap:])
                continue
        run = runs[name] = [rows]
    return {name: np.concatenate(parts) for name, parts in runs.items()}


def _same_cells(table: Table, rows: Rows, others: Rows) -> bool:
    return all(
        np.array_equal(column[rows].astype(TEXT), column[others].astype(TEXT))
        for column in table.columns.values()
    )
