"""From the rows of a CSV file or a sheet to columns: the header, the rows around it, the decimal mark."""

import re
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.tables.cells import (
    FORMULA_STARTS,
    TEXT,
    Column,
    Mark,
    decimal_mark,
    is_number,
    is_status,
    looks_numeric,
    split_unit,
)
from smr_edge.tables.origins import RowOrigins
from smr_edge.tables.table import Table
from smr_edge.tables.times import looks_like_timestamp

MAX_COLUMNS = 5_000
OPENING_LINES = 100  # the header is among these
_MOST_CAPTION_ROWS = 8  # of units, descriptions and the like below the header
_SUMMARIES = ("total", "totals", "grand total", "sum", "average", "mean")
_CHUNK_CELLS = 200_000
_CLOCK_OR_DATE = re.compile(r"\d\d?:\d\d|\d{1,4}[-/.]\w{1,9}[-/.]\d")

Record = tuple[int, list[str]]  # a line number and its cells


def check_shape(source: str, names: Sequence[str], rows: int) -> None:
    """Refuse a table with too many columns, a repeated name or no rows."""
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{source}: has more than {MAX_COLUMNS:,} columns")
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise InputError(f"{source}: the column {name!r} is given twice")
    if not rows or not names:
        raise InputError(f"{source}: has no rows of data")


def table_from_records(
    source: str, line_word: str, records: Iterator[Record], readings: bool, point_is_usual: bool
) -> Table:
    """Find the header among the records, and gather those below it into columns.

    `line_word` is what messages call a record: "line" or "row". Only a table of `readings` has units.
    Where `point_is_usual`, `1.234` is a decimal number unless some number has a comma.
    """
    prefix = f"{source}, {line_word}"
    opening = list(islice(records, OPENING_LINES))
    if not opening:
        raise InputError(f"{source}: is empty")
    header, body = _split_header(prefix, opening)
    captions = _caption_rows(body) if readings else []
    names = _cleaned(np.array(header, dtype=TEXT)).tolist()
    check_shape(source, names, 1)
    parts, lines = _gather(prefix, header, captions, chain(body[len(captions) :], records))
    check_shape(source, names, len(lines))
    columns, remarks = _named_columns(source, names, parts)
    _check_no_summary(f"{prefix} {lines[-1]}", next(iter(columns.values())))

    units: dict[str, str] = {}
    for caption in captions:  # the units come last, after any description
        units |= {name: cell.strip() for name, cell in zip(names, caption, strict=False) if cell.strip()}
    if captions:
        remarks.append(f"Rows of units or descriptions below the header, left out: {len(captions)}")
    for name in columns if readings else ():
        columns[name], unit = split_unit(columns[name])
        if unit:
            units[name] = unit
            remarks.append(f"Read {name!r} without the unit {unit!r} that follows its numbers.")
    origins, mark = RowOrigins.of_file(prefix, lines), _decimal_mark(columns, point_is_usual)
    return Table(source, columns, origins=origins, mark=mark, units=units, remarks=tuple(remarks))


def _width(cells: list[str]) -> int:
    return max(index for index, cell in enumerate(cells, 1) if cell.strip())


def _split_header(prefix: str, opening: list[Record]) -> tuple[list[str], list[Record]]:
    """The header is the first record that is as wide as most. Titles above it are dropped."""
    widths = [_width(cells) for _, cells in opening]
    counts = Counter(widths)
    usual_width = max(counts, key=lambda width: (counts[width], width))
    position = next(index for index, width in enumerate(widths) if width >= usual_width)
    line, cells = opening[position]
    header = cells[: widths[position]]
    if 2 * sum(_is_value(cell) for cell in header) > len(header):
        raise InputError(f"{prefix} {line}: expected a name for each column, but found numbers")
    return header, opening[position + 1 :]


def _is_value(cell: str) -> bool:
    cell = cell.strip()
    return is_number(cell) or _CLOCK_OR_DATE.match(cell) is not None or looks_like_timestamp(cell)


def _caption_rows(body: list[Record]) -> list[list[str]]:
    """The rows of units and descriptions between the header and the first row with a value."""
    rows = [cells for _, cells in body[: _MOST_CAPTION_ROWS + 1]]
    first_data = next((index for index, cells in enumerate(rows) if any(map(_is_value, cells))), 0)
    captions = []
    for cells in rows[:first_data]:
        pairs = zip(cells, rows[first_data], strict=False)
        above_values = [(cell.strip(), below) for cell, below in pairs if _is_value(below)]
        # A row of missing readings is no caption. It has only status words there, and keeps its timestamp.
        has_words = any(not is_status(cell) for cell, _ in above_values)
        lacks_timestamp = any(":" in below for _, below in above_values)
        if not (has_words or lacks_timestamp):
            break
        captions.append(cells)
    return captions


def _gather(
    prefix: str, header: list[str], captions: list[list[str]], records: Iterator[Record]
) -> tuple[list[list[Column]], Sequence[int]]:
    """Each column's cells in pieces, and each row's line number. Reading in pieces saves memory."""
    width = len(header)
    repeated = [header, *(caption[:width] for caption in captions)]  # where exports were joined
    lines = array("q")
    parts: list[list[Column]] = [[] for _ in header]
    while chunk := list(islice(records, _CHUNK_CELLS // width)):
        for line, cells in chunk:
            if len(cells) < width or any(map(str.strip, cells[width:])):
                raise InputError(f"{prefix} {line}: has {len(cells)} cells, but the header has {width}")
            del cells[width:]
        chunk = [record for record in chunk if record[1] not in repeated]
        lines.extend(line for line, _ in chunk)
        transposed = zip(*(cells for _, cells in chunk), strict=True)
        for part, cells_of_column in zip(parts, transposed, strict=False):
            part.append(_cleaned(np.array(cells_of_column, dtype=TEXT)))
    return parts, lines


def _named_columns(
    source: str, names: list[str], parts: list[list[Column]]
) -> tuple[dict[str, Column], list[str]]:
    """Join the pieces. A nameless first column is an index: the time, or row numbers that are left out."""
    columns, remarks = {}, []
    for index, (name, part) in enumerate(zip(names, parts, strict=True)):
        column = np.concatenate(part)
        part.clear()
        if name:
            columns[name] = column
        elif not (column != "").any():
            continue
        elif index > 0:
            raise InputError(f"{source}: column {index + 1} has data but no name")
        elif _CLOCK_OR_DATE.search(column[0]) and "timestamp" not in names:
            columns["timestamp"] = column
        else:
            remarks.append("The first column is left out, as it has no name.")
    return columns, remarks


def _check_no_summary(place: str, first_column: Column) -> None:
    last = first_column[-1]
    if last.casefold().rstrip(":") in _SUMMARIES and (first_column == last).sum() == 1:
        raise InputError(f"{place}: {last!r} looks like a summary; remove the row")


def _decimal_mark(columns: Mapping[str, Column], point_is_usual: bool) -> Mark | None:
    samples = (column[:: max(1, len(column) // 500)].tolist() for column in columns.values())
    mark = decimal_mark(chain.from_iterable(samples))
    if mark is None and point_is_usual and not any(map(_has_comma, columns.values())):
        return "."
    return mark


def _has_comma(column: Column) -> bool:
    return any(looks_numeric(cell) for cell in column[np.strings.find(column, ",") >= 0].tolist())


def _cleaned(cells: Column) -> Column:
    """Drop padding, and the apostrophe that keeps text from being a spreadsheet formula."""
    cells = np.strings.strip(cells)
    for row in np.flatnonzero(np.strings.startswith(cells, "'")):
        if cells[row].lstrip("'").startswith(FORMULA_STARTS):
            cells[row] = cells[row][1:]
    return cells
