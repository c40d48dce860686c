"""The rows of a tag list, with their cells found by meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from smr_edge.core.errors import InputError
from smr_edge.tables.cells import Mark, decimal_mark, to_number
from smr_edge.tables.files import read_cells
from smr_edge.tables.table import Table
from smr_edge.tag_import.columns import match_columns
from smr_edge.tag_import.spellings import BLANKS, folded

MAX_BYTES = 8 * 2**20
MAX_ROWS = 5_000
_NUMBERS = (
    "low",
    "high",
    "raw_low",
    "raw_high",
    "scale",
    "divisor",
    "bias",
    "noise",
    "uncertainty",
    "rate_per_s",
)
# These may hold an OPC UA name, in which every space counts.
_KEPT_AS_WRITTEN = ("address", "node", "member", "readback")
_NESTED_SUFFIXES = (".json", ".xml", ".l5x", ".yaml", ".yml")
_NESTED_STARTS = (b"{", b"[", b"<")


@dataclass(frozen=True)
class TagRow:
    """One row of a tag list. A method raises a ValueError for a cell that it cannot read."""

    place: str  # the file and the line
    cells: Mapping[str, str]  # by meaning; empty cells are left out
    mark: Mark | None  # the list's decimal mark, if it shows one
    doubtful: Mapping[str, str]  # by meaning: the headings that might also mean something else

    def text(self, meaning: str) -> str:
        return self.cells.get(meaning, "")

    def word(self, meaning: str, words: Mapping[str, str]) -> str | None:
        """What `words` gives for the cell's spelling, or None for an empty cell."""
        if meaning not in self.cells:
            return None
        cell = self.cells[meaning]
        if folded(cell) not in words:
            known = ", ".join(dict.fromkeys(words.values()))
            raise ValueError(
                f"the {meaning} {cell[:40]!r} is none of {known}; --column {meaning}= sets the column aside"
            )
        return words[folded(cell)]

    def number(self, meaning: str) -> float | None:
        return self.parsed(meaning, self.cells[meaning]) if meaning in self.cells else None

    def parsed(self, meaning: str, cell: str) -> float:
        """The number in a piece of text, as an int if it is whole."""
        number = to_number(cell, self.mark or ".")
        if number is None:
            raise ValueError(f"{meaning}: {cell[:40]!r} is not a plain number like the others")
        if self.mark is None and number != to_number(cell, ","):
            raise ValueError(f"{meaning}: {cell!r} may hold a decimal or a thousands mark; save it as 1234.5")
        return int(number) if number.is_integer() and abs(number) < 1e15 else number


class Sheet(NamedTuple):
    """A tag list as it was read."""

    rows: list[TagRow]
    unused_headings: list[str]


def read_rows(path: Path, chosen: Sequence[str] = (), sheet: str | None = None) -> Sheet:
    """Read a tag list. `chosen` holds the user's KEY=HEADING choices, and `sheet` a workbook's sheet."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path}: larger than {MAX_BYTES // 2**20} MiB; list only the points that are needed"
        )
    try:
        return _rows_of(read_cells(path, sheet), chosen)
    except InputError:
        if not _is_nested(path):
            raise
        raise InputError(
            f"{path}: looks like JSON, XML or YAML, but a table is needed, with one row for each tag; "
            "export the tags as CSV or as an Excel workbook"
        ) from None


def _is_nested(path: Path) -> bool:
    with path.open("rb") as file:
        opening = file.read(100).lstrip(b"\xef\xbb\xbf \t\r\n")
    return path.suffix.lower() in _NESTED_SUFFIXES or opening.startswith(_NESTED_STARTS)


def _rows_of(table: Table, chosen: Sequence[str]) -> Sheet:
    if table.rows > MAX_ROWS:
        raise InputError(
            f"{table.source}: has more than {MAX_ROWS:,} rows; list only the points that are needed"
        )
    matched = match_columns(table, chosen)
    columns = {meaning: table.text(heading).tolist() for meaning, heading in matched.headings.items()}
    # An address such as 40001.3 says nothing of the decimal mark.
    mark = decimal_mark(cell for meaning in _NUMBERS for cell in columns.get(meaning, ()))
    rows = []
    for index in range(table.rows):
        cells = {}
        for meaning, column in columns.items():
            cell = column[index] if meaning in _KEPT_AS_WRITTEN else " ".join(column[index].split())
            if cell.casefold() not in BLANKS:
                cells[meaning] = cell
        rows.append(TagRow(table.place(index), cells, mark, matched.doubtful))
    return Sheet(rows, matched.unused)
