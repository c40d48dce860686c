"""Loading one file as it stands: CSV, plain or compressed, a workbook, or Parquet."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from smr_edge.core.errors import InputError
from smr_edge.core.text import text_encoding
from smr_edge.tables.arrow import MAX_CELLS, table_from_arrow
from smr_edge.tables.headings import quoted
from smr_edge.tables.records import OPENING_LINES, Record, check_shape, table_from_records
from smr_edge.tables.table import Table

MAX_CSV_BYTES = 4 * 2**30
MAX_UNPACKED_BYTES = 2**30
MAX_LINE_CHARACTERS = 2**20

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET_SUFFIXES = (".parquet", ".pq")
_UNPACKERS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *_UNPACKERS, *WORKBOOK_SUFFIXES, *_PARQUET_SUFFIXES)

_NODE_ID = re.compile(r"\bnsu?=[^;,\s]{1,300};[sigb]=")  # OPC UA's own semicolon separates no cells


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET_SUFFIXES


def read_cells(path: Path, sheet: str | None = None, *, readings: bool = False) -> Table:
    """The cells of one file, under its header.

    A table of `readings` may have units below its header or in its cells. In a table of words, such as a
    tag list, the first row could pass for units, so every cell is kept as it is.
    """
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    if sheet is not None and not is_workbook:
        raise InputError(f"{path}: is not a workbook, so --sheet does not apply")
    try:
        if is_parquet(path):
            return _read_parquet(path)
        if is_workbook:
            return table_from_records(str(path), "row", _workbook_records(path, sheet), readings, True)
        return _read_csv(path, readings)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def _read_parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as stream:
            file = pq.ParquetFile(stream)
            names = file.schema_arrow.names
            check_shape(str(path), names, file.metadata.num_rows)
            if file.metadata.num_rows * file.metadata.num_columns > MAX_CELLS:
                raise InputError(f"{path}: has more than {MAX_CELLS:,} cells; split it")
            columns = ((name, file.read([name], use_threads=False).column(0)) for name in names)
            return table_from_arrow(str(path), columns)
    except pa.ArrowException as error:
        raise InputError(f"{path}: not readable as a Parquet table: {str(error).splitlines()[0]}") from None


def _workbook_records(path: Path, sheet: str | None) -> Iterator[Record]:
    from python_calamine import CalamineError, CalamineWorkbook

    if zipfile.is_zipfile(path):
        _check_unpacked_size(path)
    try:
        with path.open("rb") as stream:
            workbook = CalamineWorkbook.from_filelike(stream)
        if sheet is not None and sheet not in workbook.sheet_names:
            raise InputError(f"{path}: has no sheet {sheet!r}; it has {quoted(workbook.sheet_names)}")
        names = workbook.sheet_names if sheet is None else [sheet]
        sheets = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        filled = [candidate for candidate in sheets if candidate.height]
    except CalamineError as error:
        raise InputError(f"{path}: not readable as a workbook: {error}") from None
    if len(filled) > 1:
        choices = quoted([candidate.name for candidate in filled])
        raise InputError(f"{path}: has the sheets {choices}; name one with --sheet")
    for number, row in enumerate(filled[0].iter_rows() if filled else (), 1):
        cells = [_workbook_cell(value) for value in row]
        if any(map(str.strip, cells)):
            yield number, cells


def _check_unpacked_size(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked_bytes = sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile as error:
        raise InputError(f"{path}: not readable as a workbook: {error}") from None
    if unpacked_bytes > MAX_UNPACKED_BYTES:
        raise InputError(f"{path}: unpacks to over {MAX_UNPACKED_BYTES // 2**30} GiB; save it as CSV")


def _workbook_cell(value: object) -> str:
    """A cell as text. A workbook keeps whole numbers as floats, so a final `.0` is dropped."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _read_csv(path: Path, readings: bool) -> Table:
    content = _unpacked(path)
    stream = io.TextIOWrapper(io.BytesIO(content), text_encoding(content, str(path)), newline="")
    lines = _checked_lines(path, stream)
    opening = list(islice(lines, OPENING_LINES))
    delimiter = _delimiter(opening)
    records = _csv_records(path, chain(opening, lines), delimiter)
    return table_from_records(str(path), "line", records, readings, point_is_usual=delimiter == ",")


def _unpacked(path: Path) -> bytes:
    if path.stat().st_size > MAX_CSV_BYTES:
        raise InputError(f"{path}: larger than {MAX_CSV_BYTES // 2**30} GiB; split it, or save it as Parquet")
    unpack = _UNPACKERS.get(path.suffix.lower())
    if unpack is None:
        if not path.is_file() and not path.is_fifo():
            raise InputError(f"{path}: is not an ordinary file")
        return path.read_bytes()
    try:
        with unpack(path) as stream:
            content = stream.read(MAX_UNPACKED_BYTES + 1)
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: is damaged or cut short: {error}") from None
    if len(content) > MAX_UNPACKED_BYTES:
        raise InputError(f"{path}: unpacks to over {MAX_UNPACKED_BYTES // 2**30} GiB; unpack it first")
    return content


def _checked_lines(path: Path, stream: io.TextIOBase) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS), ""), 1):
        if len(line) >= MAX_LINE_CHARACTERS:
            raise InputError(f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters")
        if "\0" in line:
            raise InputError(f"{path}, line {number}: holds a zero byte; save it as CSV in UTF-8")
        yield line.removeprefix("\ufeff")


def _delimiter(opening: list[str]) -> str:
    """The separator that most lines hold outside quotes. The comma is last, as it may be a decimal mark.

    `csv.Sniffer` is not used because title lines and decimal commas mislead it.
    """
    pieces = "".join(opening).split('"')  # every second piece lies between quotes
    outside_quotes = "".join(pieces[::2])
    lines = [line for line in _NODE_ID.sub("", outside_quotes).splitlines() if line.strip()]
    usual = [mark for mark in "\t;|," if 2 * sum(mark in line for line in lines) > len(lines)]
    # A character that only the cells hold, such as the bar in a node's name, is missing from the header.
    for delimiter in usual:
        first = next(index for index, line in enumerate(lines) if delimiter in line)
        if not any(_is_header_for(other, lines, first - 1) for other in usual if other != delimiter):
            return delimiter
    return ","


def _is_header_for(delimiter: str, lines: list[str], index: int) -> bool:
    """Whether this line and all after it hold the delimiter equally often."""
    return index >= 0 and len({line.count(delimiter) for line in lines[index:]}) == 1


def _csv_records(path: Path, lines: Iterator[str], delimiter: str) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}; is a quote left open?") from None
