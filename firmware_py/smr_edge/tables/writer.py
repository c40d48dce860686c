"""Writing CSV and Parquet files, whole or not at all."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby, repeat
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pydantic_core
from numpy.typing import ArrayLike

from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_edge.tables.cells import FORMULA_STARTS, Column
from smr_edge.tables.files import WORKBOOK_SUFFIXES, is_parquet

_CHUNK_ROWS = 5_000


def write_table(path: Path, columns: Mapping[str, ArrayLike]) -> None:
    """Write named columns of equal length as CSV, or as Parquet if the path's suffix says so."""
    write_chunks(path, [columns])


def write_chunks(path: Path, chunks: Iterable[Mapping[str, ArrayLike]]) -> None:
    """Write a table that arrives in pieces. All have the columns of the first."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        raise InputError(f"{path}: a table is written as .csv, which a spreadsheet opens, or as .parquet")
    arrays = ({name: np.asarray(column) for name, column in chunk.items()} for chunk in chunks)
    with replacing(path) as scratch:
        first = next(arrays, None)
        if first is None:
            raise InputError(f"{path}: there are no rows to write")
        (_write_parquet if is_parquet(path) else _write_csv)(scratch, list(first), chain([first], arrays))


def _write_parquet(path: Path, names: list[str], chunks: Iterator[dict[str, Column]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    tables = (pa.table({name: _for_arrow(chunk[name]) for name in names}) for chunk in chunks)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _for_arrow(column: Column) -> Column:
    return column.astype(object) if column.dtype.kind == "T" else column


def _write_csv(path: Path, names: list[str], chunks: Iterator[dict[str, Column]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(map(_as_text, names))
        for chunk in chunks:
            for start in range(0, max(map(len, chunk.values())), _CHUNK_ROWS):
                columns = [chunk[name][start : start + _CHUNK_ROWS] for name in names]
                parts = [
                    (_double_rows if are_doubles else _other_rows)(list(neighbours))
                    for are_doubles, neighbours in groupby(columns, lambda column: column.dtype == np.float64)
                ]
                # A reader would skip a blank line, so a row of one empty cell is quoted.
                file.writelines((",".join(row) or '""') + "\n" for row in zip(*parts, strict=True))


def _double_rows(columns: list[Column]) -> list[str]:
    """Each row of these columns as CSV. pydantic finds a number's shortest exact digits ten times as fast."""
    text = pydantic_core.to_json(np.column_stack(columns).tolist()).decode()
    return text[2:-2].replace("NaN", "").replace("Infinity", "inf").split("],[")


def _other_rows(columns: list[Column]) -> list[str]:
    """Each row of these columns as CSV, without its line end."""
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\n")
    # With one more cell, which is cut off again, the writer does not quote an empty cell that stands alone.
    writer.writerows(zip(*map(_cells, columns), repeat("", len(columns[0])), strict=True))
    return [line.removesuffix(",\n") for line in lines]


def _cells(column: Column) -> list[object]:
    """A column's cells for CSV. A missing number is empty, and a flag is 0 or 1."""
    if column.dtype.kind in "fM":
        return np.where(np.isnan(column), "", column.astype(str)).tolist()
    if column.dtype.kind in "biu":
        return (column + 0).tolist()
    return [_as_text(cell) if isinstance(cell, str) else cell for cell in column.tolist()]


def _as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula. The reader removes it."""
    return f"'{cell}" if cell.lstrip("' ").startswith(FORMULA_STARTS) else cell
