"""Takes the healthy runs and the fault runs out of the user's tables."""

from collections.abc import Sequence

import numpy as np

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.tables.table import Table
from smr_training.anomaly.preparation import Prepared, prepare
from smr_training.classifier.runs import HEALTH_COLUMN
from smr_training.columns import sensor_columns, varying_labels

SHORTEST_PERIOD_S = 1.0  # faster rows would make the averages too short to find a drift


def channel_names(table: Table, inputs: Sequence[str], ignore: Sequence[str]) -> list[str]:
    """The columns that the user chose, or else every sensor column, without those to `ignore`."""
    ignored = table.require(*ignore)
    chosen = table.require(*inputs) if inputs else sensor_columns(table, None)
    return [name for name in dict.fromkeys(chosen) if name not in ignored]


def split_by_health(table: Table) -> tuple[Table, Table | None]:
    """The healthy rows, and the runs in which a `health` column marks any row as something else."""
    if table.find(HEALTH_COLUMN) not in table.text_names():
        return table, None
    marks = np.strings.lower(table.text(HEALTH_COLUMN))
    if not (marks == "healthy").any():
        raise InputError(f"{table.source}: the column {HEALTH_COLUMN!r} says `healthy` in no row")
    is_fault = (marks != "healthy") & (marks != "")
    faulty = [rows for rows in table.runs().values() if is_fault[rows].any()]
    healthy = table.of_rows(np.flatnonzero(marks == "healthy"))
    return healthy, table.of_rows(np.concatenate(faulty)) if faulty else None


def label_notes(table: Table) -> list[str]:
    """A warning for each label column that tells rows apart, if no `health` column says which are healthy."""
    if table.find(HEALTH_COLUMN) in table.text_names():
        return []
    return [
        f"The column {name!r} varies, but every row is learned as healthy." for name in varying_labels(table)
    ]


def healthy_rows(table: Table, names: Sequence[str], period_s: float | None) -> Prepared:
    """Evenly spaced stretches. A real transient must be seen whole, so nothing is taken for an outlier."""
    row_period_s = table.period_s()
    if row_period_s is None and period_s is None:
        raise InputError(f"{table.source}: has no time column; name it with --time, or give --period-s")
    if period_s and row_period_s and period_s < row_period_s / 1.5:
        raise InputError(f"{table.source}: its rows are {row_period_s:g} s apart, too far for --period-s")
    healthy = prepare(table, names, period_s=period_s, keep_outliers=True)
    if period_s is None and (healthy.period_s or 0.0) < SHORTEST_PERIOD_S:
        return prepare(table, names, period_s=SHORTEST_PERIOD_S, keep_outliers=True)
    return healthy


def fault_runs(table: Table, names: Sequence[str], period_s: float) -> list[tuple[Floats, Floats]]:
    """The times and the readings of each run."""
    if (row_period_s := table.period_s() or period_s) > 1.5 * period_s:
        raise InputError(f"{table.source}: its rows are {row_period_s:g} s apart, not {period_s:g} s")
    times_s, values = table.times_s(None, None, period_s), table.matrix(names)
    return [(times_s[rows], values[rows]) for rows in table.runs().values() if len(rows) > 1]
