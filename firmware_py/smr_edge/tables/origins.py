"""Where each row of a table came from, so that a message can name the file and the line."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smr_edge.tables.cells import Rows


class RowOrigins(NamedTuple):
    """For each row, its file and its line or row number in that file."""

    prefixes: tuple[str, ...]  # one for each file, such as "history.csv, line"
    files: Rows  # an index into `prefixes`
    numbers: Rows

    @classmethod
    def of_file(cls, prefix: str, numbers: Sequence[int] | Rows) -> "RowOrigins":
        return cls((prefix,), np.zeros(len(numbers), dtype=np.intp), np.asarray(numbers, dtype=np.intp))

    @classmethod
    def joined(cls, parts: Sequence["RowOrigins"]) -> "RowOrigins":
        """The origins of several tables' rows, one table after another."""
        prefixes: list[str] = []
        files = []
        for part in parts:
            files.append(part.files + len(prefixes))
            prefixes += part.prefixes
        return cls(tuple(prefixes), np.concatenate(files), np.concatenate([part.numbers for part in parts]))

    def of_rows(self, rows: Rows) -> "RowOrigins":
        return RowOrigins(self.prefixes, self.files[rows], self.numbers[rows])

    def place(self, row: int) -> str:
        return f"{self.prefixes[self.files[row]]} {self.numbers[row]}"
