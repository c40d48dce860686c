"""Which columns of a table a trainer learns from."""

from collections.abc import Sequence

import numpy as np

from smr_edge.tables.headings import LABEL_NAMES
from smr_edge.tables.table import Table


def listed(names: str | Sequence[str] | None) -> list[str]:
    """The names in an option such as `--inputs A,B`, or in a list."""
    if names is not None and not isinstance(names, str):
        return [str(name) for name in names]
    return [name.strip() for name in (names or "").split(",") if name.strip()]


def varying_labels(table: Table) -> list[str]:
    """The label columns that tell rows apart."""
    labels = (name for name in table.names if name.casefold() in LABEL_NAMES)
    return [name for name in labels if len(set(table.text(name).tolist()) - {""}) > 1]


def sensor_columns(table: Table, group: str | None, *others: str | None) -> list[str]:
    """The numeric columns without `others`, and without labels and row counters, which give answers away."""
    runs = [rows for rows in table.runs(group).values() if len(rows) > 2]

    def counts_rows(name: str) -> bool:
        numbers = table.numbers(name)
        through_the_table = table.rows > 2 and (np.diff(numbers) == 1).all()
        through_each_run = bool(runs) and all((np.diff(numbers[rows]) == 1).all() for rows in runs)
        return bool(through_the_table or through_each_run)

    names = table.channel_names(group, *others)
    return [name for name in names if name.casefold() not in LABEL_NAMES and not counts_rows(name)]
