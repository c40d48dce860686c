"""The rows that a surrogate learns from, and which of them belong together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.tables.table import Table

_TIME_BLOCKS = 20
_FEWEST_STRETCHES = 3
_SHORTEST_STRETCH = 5  # rows, on average


@dataclass(frozen=True)
class Samples:
    inputs: Sequence[str]
    x: Floats
    y: Floats
    target: str
    groups: NDArray[Any] | None = None  # a label for each row; None if the rows are independent
    baseline: str | None = None  # the input that holds a physics or low-fidelity prediction of the target
    units: Mapping[str, str] = field(default_factory=dict)  # by column name, the target included
    source: str = "the training data"
    notes: tuple[str, ...] = ()  # what the user should know about how the table was read


def samples_of(
    table: Table,
    target: str,
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    baseline: str | None = None,
    *,
    independent: bool = False,
) -> Samples:
    """Rows with a missing value are left out, and counted in the notes."""
    (target,) = table.require(target)
    group = table.group_column(group)
    names = (
        table.require(*inputs) if inputs else [n for n in table.numeric_names() if n not in (target, group)]
    )
    if baseline is not None:
        (baseline,) = table.require(baseline)
        names.append(baseline)
    names = list(dict.fromkeys(names))
    if target in names:
        raise InputError(f"{table.source}: {target} is the target, so it cannot be an input or the baseline")
    if not names:
        raise InputError(f"{table.source}: has no numeric column to predict {target} from")
    x, y = table.matrix(names), table.numbers(target)
    missing = np.isnan(np.column_stack([x, y]))
    whole = missing.sum(1) == 0
    notes = []
    if not whole.all():
        worst = [*names, target][int(missing.sum(0).argmax())]
        if not whole.any():
            raise InputError(f"{table.source}: no row is complete; most gaps are in {worst}")
        notes.append(f"{(~whole).sum():,} rows with a missing value are left out; most gaps are in {worst}")
    if not inputs and (unused := [n for n in table.names if n not in (*names, target, group)]):
        notes.append(f"not numeric, so not used: {', '.join(unused)}")
    groups, how = (None, "single rows") if independent else _groups(table, group, names, x[whole], whole)
    notes.append(f"validated by leaving out {how}")
    return Samples(names, x[whole], y[whole], target, groups, baseline, {}, table.source, tuple(notes))


def _groups(
    table: Table, group: str | None, names: Sequence[str], x: Floats, whole: NDArray[np.bool_]
) -> tuple[NDArray[Any] | None, str]:
    """Rows of one experiment resemble each other, so leaving out single rows would flatter the model."""
    if group is not None:
        labels = np.empty(table.rows, dtype=int)
        for label, rows in enumerate(table.runs(group).values()):
            labels[rows] = label
        return labels[whole], f"whole groups of {group}"
    advice = "(name the groups with --group, or say --independent-rows)"
    changes = (np.diff(x, axis=0) != 0).sum(0)
    held = [i for i in np.argsort(changes, kind="stable") if 0 < changes[i] < len(x) / _SHORTEST_STRETCH]
    # The coarsest grouping that will do is the safest.
    for count in range(1, len(held) + 1):
        labels = np.unique(x[:, held[:count]], axis=0, return_inverse=True)[1]
        if labels.max() + 1 >= _FEWEST_STRETCHES:
            return labels, f"all rows with the same {', '.join(names[i] for i in held[:count])} {advice}"
    if (time := table.time_column()) is not None and len(x) >= _TIME_BLOCKS * _SHORTEST_STRETCH:
        ranks = table.instants_s(time, dates_matter=False)[whole].argsort(kind="stable").argsort()
        return ranks * _TIME_BLOCKS // len(x), f"stretches of {time} {advice}"
    return None, "single rows (if rows share an experiment, name its column with --group)"
