"""The rows that a surrogate learns from, and which of them belong together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.margins.surrogate import Flags, category_name
from smr_edge.margins.surrogate_tables import input_rows
from smr_edge.tables.table import Table

MOST_CATEGORIES = 50
_ROWS_PER_CATEGORY = 3  # on average; text that repeats less often names rows, and says nothing of new ones
_TIME_BLOCKS = 20
_FEWEST_STRETCHES = 3
_SHORTEST_STRETCH = 5  # rows, on average


@dataclass(frozen=True)
class SurrogateSamples:
    """Complete rows of inputs `x` with one target `y`. A categorical input holds its category's index."""

    inputs: Sequence[str]
    x: Floats
    y: Floats
    target: str
    groups: NDArray[Any] | None = None  # a label for each row; None if the rows are independent
    baseline: str | None = None  # the input that holds a physics or low-fidelity prediction of the target
    units: Mapping[str, str] = field(default_factory=dict)  # by column name, the target included
    source: str = "the training data"
    notes: tuple[str, ...] = ()  # what the user should know about how the table was read
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by input name


def samples_of(
    table: Table,
    targets: Sequence[str],
    inputs: Sequence[str] | None = None,
    group: str | None = None,
    baselines: Sequence[str] = (),
    categorical: Sequence[str] = (),
    *,
    independent: bool = False,
) -> list[SurrogateSamples]:
    """The samples for each target. All have the same inputs; each leaves out its own incomplete rows."""
    targets = list(dict.fromkeys(table.require(*targets)))
    baselines, categorical = table.require(*baselines), table.require(*categorical)
    if not targets:
        raise InputError("name the column to predict with --target")
    if baselines and len(baselines) != len(targets):
        raise InputError("--baseline takes one column for each target, in the same order")
    if independent and group is not None:
        raise InputError("give either --group or --independent-rows")
    group = table.group_column(group)

    notes: list[str] = []
    if inputs:
        names = table.require(*inputs)
    else:
        names, notes = _default_inputs(table, [*targets, group], categorical)
    names = list(dict.fromkeys([*names, *categorical, *baselines]))
    for target in targets:
        if target in names:
            raise InputError(
                f"{table.source}: {target} is the target, so it cannot be an input or a baseline"
            )
    if not names:
        raise InputError(f"{table.source}: has no column to predict {targets[0]} from")
    numeric = table.numeric_names()
    categorical = [name for name in names if name in categorical or name not in (*numeric, *baselines)]

    found = []
    for target, baseline in zip_longest(targets, baselines):
        y = table.numbers(target)
        complete, gap_notes = _complete_rows(table, names, categorical, target)
        # A category that occurs only in incomplete rows has not been learned.
        categories = {name: _categories(table, name, complete) for name in categorical}
        x = input_rows(table, names, categories)[complete]
        quantities = {name: column for name, column in zip(names, x.T, strict=True) if name not in categories}
        groups, how = (None, "single rows") if independent else _groups(table, group, quantities, complete)
        own_notes = (
            *table.notes([*names, *targets, group]),
            *notes,
            *(f"{name} has the categories {', '.join(own)}" for name, own in categories.items()),
            *gap_notes,
            f"validated by leaving out {how}",
        )
        found.append(
            SurrogateSamples(
                names, x, y[complete], target, groups, baseline, {}, table.source, own_notes, categories
            )
        )
    return found


def _category_cells(table: Table, name: str) -> list[str]:
    return [category_name(cell) for cell in table.text(name).tolist()]


def _default_inputs(
    table: Table, taken: Sequence[str | None], categorical: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Each column of numbers, and each of text that repeats. Returns them with notes on the other text."""
    usable, notes = {*table.numeric_names(), *categorical}, []
    for name in table.text_names():
        if name in taken or name in usable:
            continue
        cells = [cell for cell in _category_cells(table, name) if cell]
        distinct = len(set(cells))
        if distinct < 2:
            notes.append(f"{name} is no categorical input: its text never changes")
        elif 2 * len(cells) < table.rows:
            notes.append(f"{name} is no categorical input: it is empty in most rows")
        elif distinct > min(MOST_CATEGORIES, len(cells) / _ROWS_PER_CATEGORY):
            notes.append(f"{name} is no categorical input: it has {distinct:,} different texts")
        else:
            usable.add(name)
    return [name for name in table.names if name in usable and name not in taken], notes


def _complete_rows(
    table: Table, inputs: Sequence[str], categorical: Sequence[str], target: str
) -> tuple[Flags, list[str]]:
    """Flag the rows that have the target and every input. Returns them with a note on the others."""
    missing = {
        name: np.array(_category_cells(table, name)) == ""
        if name in categorical
        else np.isnan(table.numbers(name))
        for name in (*inputs, target)
    }
    complete = ~np.logical_or.reduce(list(missing.values()))
    if complete.all():
        return complete, []
    gaps = ", ".join(f"{name} {flags.sum():,}" for name, flags in missing.items() if flags.any())
    if not complete.any():
        raise InputError(f"{table.source}: no row is complete; missing cells: {gaps}")
    return complete, [f"{(~complete).sum():,} rows with a missing value are left out; missing cells: {gaps}"]


def _categories(table: Table, name: str, rows: Flags) -> tuple[str, ...]:
    categories = sorted({category_name(cell) for cell in table.text(name)[rows].tolist()})
    if len(categories) > MOST_CATEGORIES:
        raise InputError(
            f"{table.source}: {name} has {len(categories):,} different values, such as "
            f"{categories[0][:40]!r}; a categorical input takes at most {MOST_CATEGORIES}"
        )
    return tuple(categories)


def _groups(
    table: Table, group: str | None, quantities: Mapping[str, Floats], complete: Flags
) -> tuple[NDArray[Any] | None, str]:
    """A label for each complete row, and the grouping in words.

    Rows of one experiment resemble each other, so leaving out single rows would understate the error.
    """
    if group is not None:
        labels = np.empty(table.rows, dtype=int)
        for label, rows in enumerate(table.runs(group).values()):
            labels[rows] = label
        return labels[complete], f"whole groups of {group}"

    advice = "(name the groups with --group, or say --independent-rows)"
    row_count = int(complete.sum())
    changes = {name: np.count_nonzero(np.diff(values)) for name, values in quantities.items()}
    steady = [name for name in changes if 0 < changes[name] < row_count / _SHORTEST_STRETCH]
    steady.sort(key=changes.__getitem__)
    # The coarsest grouping that gives enough groups is the safest.
    for count in range(1, len(steady) + 1):
        settings = np.column_stack([quantities[name] for name in steady[:count]])
        labels = np.unique(settings, axis=0, return_inverse=True)[1]
        if labels.max() + 1 >= _FEWEST_STRETCHES:
            return labels, f"all rows with the same {', '.join(steady[:count])} {advice}"

    time = table.time_column()
    if time is not None and row_count >= _TIME_BLOCKS * _SHORTEST_STRETCH:
        ranks = table.instants_s(time, dates_matter=False)[complete].argsort(kind="stable").argsort()
        return ranks * _TIME_BLOCKS // row_count, f"stretches of {time} {advice}"
    return None, "single rows (if rows share an experiment, name its column with --group)"
