"""Reading CSV and Parquet files, as historians and spreadsheets save them."""

import csv
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.tables.cells import (
    FORMULA_STARTS,
    TEXT,
    Column,
    decimal_mark,
    is_number,
    is_status,
    looks_numeric,
)
from smr_edge.tables.table import Table

MAX_CSV_BYTES = 4 * 2**30
MAX_PARQUET_CELLS = 500_000_000
MAX_COLUMNS = 5_000
MAX_LINE_CHARACTERS = 2**20
_OPENING_LINES = 100  # the header is among these
_SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean")
_CHUNK_CELLS = 200_000
_NODE_ID = re.compile(r"\bnsu?=[^;,\s]{1,300};[sigb]=")  # OPC UA's own semicolon separates no cells

Record = tuple[int, list[str]]  # a line number and its cells


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def read_table(path: Path, *, units_row: bool = True) -> Table:
    """A table of words has no `units_row`: its first row could pass for one."""
    try:
        return _read_parquet(path) if is_parquet(path) else _read_csv(path, units_row)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8, or as .parquet") from None


def _check_shape(path: Path, names: Sequence[str], rows: int) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path}: has more than {MAX_COLUMNS:,} columns")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(f"{path}: the column {name!r} is given twice")
    if not rows or not names:
        raise InputError(f"{path}: has no rows of data")


def _read_parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns: dict[str, Column] = {}
    try:
        with path.open("rb") as stream:
            file = pq.ParquetFile(stream)
            _check_shape(path, file.schema_arrow.names, file.metadata.num_rows)
            if file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS:
                raise InputError(f"{path}: has more than {MAX_PARQUET_CELLS:,} cells; split it")
            for field in file.schema_arrow:
                if field.name.startswith("__index_level_") and pa.types.is_integer(field.type):
                    continue  # row numbers that pandas left behind
                column = file.read([field.name], use_threads=False).column(0)
                if pa.types.is_duration(field.type):
                    columns[field.name] = column.to_numpy() / np.timedelta64(1, "s")
                elif pa.types.is_integer(field.type) or pa.types.is_floating(field.type):
                    columns[field.name] = column.to_numpy()
                elif pa.types.is_timestamp(field.type):
                    columns[field.name] = column.cast(pa.timestamp(field.type.unit)).to_numpy()
                else:
                    columns[field.name] = column.cast(pa.string()).fill_null("").to_numpy().astype(TEXT)
    except pa.ArrowException as error:
        raise InputError(f"{path}: not readable as a Parquet table: {str(error).splitlines()[0]}") from None
    return Table(str(path), columns)


def _read_csv(path: Path, units_row: bool) -> Table:
    if path.stat().st_size > MAX_CSV_BYTES:
        raise InputError(f"{path}: larger than {MAX_CSV_BYTES // 2**30} GiB; split it, or save it as Parquet")
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = _checked(path, iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""))
        opening = list(islice(lines, _OPENING_LINES))
        delimiter = _delimiter(opening)
        header, records = _split_header(path, _records(path, chain(opening, lines), delimiter), units_row)
        columns, line_numbers = _gather(path, header, records)
    cells = (cell for column in columns.values() for cell in column[:: max(1, len(column) // 500)].tolist())
    mark = decimal_mark(cells)
    # Only a file that could hold bare decimal commas, or does hold commas, leaves `1.234` in doubt.
    if mark is None and delimiter == "," and not any(_has_comma(column) for column in columns.values()):
        mark = "."
    return Table(str(path), columns, line_numbers, mark)


def _has_comma(column: Column) -> bool:
    return any(looks_numeric(cell) for cell in column[np.strings.find(column, ",") >= 0].tolist())


def _checked(path: Path, lines: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) >= MAX_LINE_CHARACTERS:
            raise InputError(f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters")
        if "\0" in line:
            raise InputError(f"{path}, line {number}: not UTF-8 text; save it as CSV UTF-8, or as .parquet")
        yield line


def _delimiter(opening: list[str]) -> str:
    """The first that most lines hold outside quotes. The comma is last, as it may be a decimal mark."""
    unquoted = _NODE_ID.sub("", "".join("".join(opening).split('"')[::2]))
    bare = [line for line in unquoted.splitlines() if line.strip()]
    return next((mark for mark in "\t;|" if 2 * sum(mark in line for line in bare) > len(bare)), ",")


def _records(path: Path, lines: Iterator[str], delimiter: str) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}; is a quote left open?") from None


def _width(cells: list[str]) -> int:
    return max(index for index, cell in enumerate(cells, 1) if cell.strip())


def _split_header(
    path: Path, records: Iterator[Record], units_row: bool
) -> tuple[list[str], Iterator[Record]]:
    """The header is the first line that is as wide as most. A title above it and units below are dropped."""
    opening = list(islice(records, _OPENING_LINES))
    if not opening:
        raise InputError(f"{path}: is empty")
    widths = [_width(cells) for _, cells in opening]
    usual = max(Counter(widths).items(), key=lambda item: item[::-1])[0]
    at = next(index for index, width in enumerate(widths) if width >= usual)
    line, header = opening[at]
    if 2 * sum(is_number(cell.strip()) for cell in header) > widths[at]:
        raise InputError(f"{path}, line {line}: expected a name for each column, but found numbers")
    body = opening[at + 1 :]
    if units_row and len(body) > 1 and _holds_units(body[0][1], body[1][1]):
        del body[0]
    return header[: widths[at]], chain(body, records)


def _holds_units(cells: list[str], following: list[str]) -> bool:
    """No number where the next row has one, and not merely a row of missing readings."""
    pairs = [
        (cell.strip(), below) for cell, below in zip(cells, following, strict=False) if looks_numeric(below)
    ]
    if any(looks_numeric(cell) and not cell.startswith("1/") for cell, _ in pairs):
        return False
    return any(not is_status(cell) or ":" in below for cell, below in pairs)


def _gather(
    path: Path, header: list[str], records: Iterator[Record]
) -> tuple[dict[str, Column], Sequence[int]]:
    width = len(header)
    names = _cleaned(np.array(header, dtype=TEXT)).tolist()
    _check_shape(path, names, 1)
    line_numbers = array("q")
    parts: list[list[Column]] = [[] for _ in names]
    while chunk := list(islice(records, _CHUNK_CELLS // width)):
        for line, cells in chunk:
            if len(cells) < width or any(map(str.strip, cells[width:])):
                raise InputError(f"{path}, line {line}: has {len(cells)} cells, but the header has {width}")
            del cells[width:]
        chunk = [record for record in chunk if record[1] != header]  # joined exports repeat it
        line_numbers.extend(line for line, _ in chunk)
        for part, column in zip(parts, zip(*(cells for _, cells in chunk), strict=True), strict=False):
            part.append(_cleaned(np.array(column, dtype=TEXT)))
    _check_shape(path, names, len(line_numbers))
    columns = {}
    for index, (name, part) in enumerate(zip(names, parts, strict=True)):
        cells_of_column = np.concatenate(part)
        part.clear()
        # A nameless first column is an index: row numbers, which are no reading, or the time.
        if name:
            columns[name] = cells_of_column
        elif index == 0 and ":" in cells_of_column[0] and "timestamp" not in names:
            columns["timestamp"] = cells_of_column
        elif index > 0 and (cells_of_column != "").any():
            raise InputError(f"{path}: column {index + 1} has data but no name")
    first = next(iter(columns.values()))
    if first[-1].casefold().rstrip(":") in _SUMMARIES and (first == first[-1]).sum() == 1:
        raise InputError(
            f"{path}, line {line_numbers[-1]}: {first[-1]!r} looks like a summary; remove the row"
        )
    return columns, line_numbers


def _cleaned(cells: Column) -> Column:
    """Drop padding, and the apostrophe that keeps text from being a spreadsheet formula."""
    cells = np.strings.strip(cells)
    for row in np.flatnonzero(np.strings.startswith(cells, "'")):
        if cells[row].lstrip("'").startswith(FORMULA_STARTS):
            cells[row] = cells[row][1:]
    return cells
