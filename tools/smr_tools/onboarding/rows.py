"""The rows of a tag list, with their cells found by meaning."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from smr_edge.core.errors import InputError
from smr_edge.tables.cells import Mark, decimal_mark, to_number
from smr_edge.tables.files import read_cells
from smr_edge.tables.table import Table
from smr_tools.onboarding.spellings import COLUMNS, folded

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
_BLANKS = ("-", "--", "–", "—", "n/a", "na", "null")


@dataclass(frozen=True)
class Row:
    place: str
    cells: Mapping[str, str]  # by meaning; empty cells are left out
    mark: Mark | None

    def text(self, meaning: str) -> str:
        return self.cells.get(meaning, "")

    def word(self, meaning: str, words: Mapping[str, str]) -> str | None:
        cell = self.text(meaning)
        if cell and folded(cell) not in words:
            raise ValueError(
                f"the {meaning} {cell[:40]!r} is none of {', '.join(dict.fromkeys(words.values()))}"
            )
        return words[folded(cell)] if cell else None

    def number(self, meaning: str) -> float | None:
        return self.parsed(meaning, self.cells[meaning]) if meaning in self.cells else None

    def parsed(self, meaning: str, cell: str) -> float:
        number = to_number(cell, self.mark or ".")
        if number is None:
            raise ValueError(f"{meaning}: {cell[:40]!r} is not a plain number like the others")
        if self.mark is None and number != to_number(cell, ","):
            raise ValueError(f"{meaning}: {cell!r} may hold a decimal or a thousands mark; save it as 1234.5")
        return int(number) if number.is_integer() and abs(number) < 1e15 else number


def _match_columns(table: Table, chosen: Sequence[str]) -> dict[str, str]:
    headings = {}
    for choice in chosen:
        meaning, _, heading = choice.partition("=")
        if meaning not in COLUMNS or not heading:
            raise InputError(
                f"--column {choice}: write KEY=HEADING, where KEY is one of {', '.join(COLUMNS)}"
            )
        headings[meaning] = table.require(heading)[0]
    free = {folded(name): name for name in reversed(table.names) if name not in headings.values()}
    for meaning, spellings in COLUMNS.items():
        if found := next(filter(None, map(free.get, spellings.split())), None):
            headings.setdefault(meaning, found)
    shown = ", ".join(repr(name[:40]) for name in table.names[:20])
    for needed in (("name",), ("address", "node", "offset")):
        if not headings.keys() & set(needed):
            raise InputError(
                f"{table.source}: no column of {shown} is known as the {needed[0]}; "
                f"say which with --column {needed[0]}=HEADING"
            )
    return headings


def read_rows(path: Path, chosen: Sequence[str] = ()) -> tuple[list[Row], list[str]]:
    """The rows, and the headings that mean nothing here."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path}: larger than {MAX_BYTES // 2**20} MiB; list only the points that are needed"
        )
    table = read_cells(path)
    if table.rows > MAX_ROWS:
        raise InputError(f"{path}: has more than {MAX_ROWS:,} rows; list only the points that are needed")
    headings = _match_columns(table, chosen)
    columns = {meaning: table.text(heading).tolist() for meaning, heading in headings.items()}
    # An address such as 40001.3 says nothing of the decimal mark.
    mark = decimal_mark(cell for meaning in _NUMBERS for cell in columns.get(meaning, ()))
    rows = []
    for index in range(table.rows):
        cells = {meaning: " ".join(column[index].split()) for meaning, column in columns.items()}
        filled = {meaning: cell for meaning, cell in cells.items() if cell and cell.casefold() not in _BLANKS}
        rows.append(Row(table.place(index), filled, mark))
    return rows, [name for name in table.names if name not in headings.values()]
