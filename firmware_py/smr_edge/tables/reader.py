"""Reading tables of readings, as historians and spreadsheets save them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from smr_edge.core.errors import InputError
from smr_edge.tables import long_format
from smr_edge.tables.combining import combine
from smr_edge.tables.files import TABLE_SUFFIXES, read_cells
from smr_edge.tables.headings import quoted
from smr_edge.tables.options import DEFAULT_OPTIONS, ReadOptions
from smr_edge.tables.quality import apply_quality_columns
from smr_edge.tables.table import Table

PathName = str | os.PathLike[str]
Paths = PathName | Sequence[PathName]


def read_table(paths: Paths, options: ReadOptions = DEFAULT_OPTIONS) -> Table:
    """Read a file, a folder or several of them as one table with a column for each channel."""
    named = _as_paths(paths)
    files, passed_over = table_files(named)
    tables = [_with_options(read_cells(file, options.sheet, readings=True), options) for file in files]
    if len(tables) == 1:
        table = tables.pop()
    else:
        source = str(named[0]) if len(named) == 1 else f"{named[0]} and {len(named) - 1} more"
        table = combine(tables, source)
        table = replace(table, remarks=(f"Read {len(files):,} files.", *table.remarks))
        tables.clear()  # frees their cells before a long table is widened
    if passed_over:
        remark = f"Files left out, as they are not tables ({len(passed_over):,}): {quoted(passed_over)}"
        table = replace(table, remarks=(*table.remarks, remark))
    return as_wide_table(table, options)


def as_wide_table(table: Table, options: ReadOptions) -> Table:
    """Apply the options and any quality columns to a table as it was stored, and widen a long one."""
    table = _with_options(table, options)
    layout = long_format.find_layout(table)
    if layout is not None:
        return long_format.widen(table, layout)
    table = apply_quality_columns(table)
    long_format.check_not_long(table)
    return table


def _with_options(table: Table, options: ReadOptions) -> Table:
    if options.decimal is None:
        return replace(table, options=options)
    return replace(table, options=options, mark="." if options.decimal == "point" else ",")


def _as_paths(paths: Paths) -> list[Path]:
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not names:
        raise InputError("name at least one table")
    return [Path(name).expanduser() for name in names]


def table_files(paths: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """The files to read, with each folder replaced by the tables in it. Also what else the folders hold."""
    files, passed_over = [], []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        # A spreadsheet that has a workbook open keeps a lock file named `~$...` beside it.
        entries = [entry for entry in sorted(path.iterdir()) if not entry.name.startswith((".", "~$"))]
        tables = [entry for entry in entries if entry.is_file() and entry.suffix.lower() in TABLE_SUFFIXES]
        if not tables:
            raise InputError(f"{path}: holds no table; name a CSV, Excel or Parquet file, or its folder")
        files += tables
        passed_over += sorted(entry.name for entry in set(entries) - set(tables))
    distinct = {file.resolve(): file for file in files}
    return list(distinct.values()), passed_over
