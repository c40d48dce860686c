"""Labelled runs, and their division into training, validation and test rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from smr_edge.bundles.bundle import Input, digest_of
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.diagnosis.recognition.features import LARGEST_READING, Mask, Rows
from smr_edge.tables.cells import Column
from smr_edge.tables.table import Table
from smr_training.columns import sensor_columns

UNLABELLED = -1
HEALTH_COLUMN = "health"  # says `healthy` in the rows whose class is no fault
MAX_CLASSES = 64
MAX_CHANNELS = 300
LEAST_CLASS_ROWS = 10
VALIDATION_SHARE, TEST_SHARE = 0.10, 0.15
_PIECE_ROWS = 1_500
HEALTHY_NAMES = ("normal", "nominal", "healthy", "ok")


@dataclass(frozen=True)
class LabelledRuns:
    """Readings with a class for each row. `values` has the shape (rows, inputs); `runs` lists their rows."""

    source: str
    inputs: tuple[Input, ...]
    classes: tuple[str, ...]
    healthy: tuple[str, ...]
    period_s: float
    values: Floats
    times_s: Floats
    labels: Rows  # an index into `classes`, or UNLABELLED
    runs: Sequence[Rows]

    @property
    def is_healthy(self) -> Mask:
        return np.isin(self.labels, [self.classes.index(name) for name in self.healthy])

    @property
    def digest(self) -> str:
        return digest_of(self.values, self.times_s, self.labels)

    def episodes(self) -> Rows:
        """How many separate spells each class has."""
        labelled = (self.labels[rows][self.labels[rows] >= 0] for rows in self.runs)
        firsts = [labels[np.diff(labels, prepend=UNLABELLED) != 0] for labels in labelled]
        return np.bincount(np.concatenate(firsts), minlength=len(self.classes))

    @cached_property
    def pieces(self) -> list[Rows]:
        """Long runs cut up, so that many can step side by side. The longest come first."""
        cut = [run[at : at + _PIECE_ROWS] for run in self.runs for at in range(0, len(run), _PIECE_ROWS)]
        return sorted(cut, key=len, reverse=True)

    @cached_property
    def _counts_in_pieces(self) -> Rows:
        return np.array(
            [np.bincount(self.labels[rows] + 1, minlength=len(self.classes) + 1)[1:] for rows in self.pieces]
        )

    def sample(self, most_rows: int, rng: np.random.Generator) -> Self:
        """Random pieces with about `most_rows` in all, among them some of every class."""
        if len(self.labels) <= most_rows:
            return self
        counts, lengths = self._counts_in_pieces, np.array([len(rows) for rows in self.pieces])
        shares = np.sqrt(counts.sum(axis=0))
        chosen = set()
        for label in np.flatnonzero(shares):
            odds = np.sqrt(counts[:, label]) / np.sqrt(counts[:, label]).sum()
            wanted = most_rows * shares[label] / shares.sum() / (odds @ lengths)
            chosen.update(rng.choice(len(odds), int(wanted) + 1, p=odds).tolist())
        return self.of_runs([self.pieces[index] for index in sorted(chosen)])

    def of_runs(self, runs: Sequence[Rows]) -> Self:
        """A compact copy in which each of `runs` is a run. Rows may repeat."""
        rows = np.concatenate(runs)
        packed = consecutive([len(run) for run in runs])
        return replace(
            self, values=self.values[rows], times_s=self.times_s[rows], labels=self.labels[rows], runs=packed
        )

    def only(self, chosen: Mask, most_rows: float = np.inf) -> Self:
        """The runs that have a chosen row, thinned to about `most_rows`. Other rows lose their label."""
        runs = [rows[: np.flatnonzero(chosen[rows])[-1] + 1] for rows in self.runs if chosen[rows].any()]
        if (share := most_rows / sum(map(len, runs))) < 1:
            kept = np.random.default_rng(0).permutation(len(runs))[: max(1, round(share * len(runs)))]
            runs = [runs[index] for index in sorted(kept)]
        return replace(self, labels=np.where(chosen, self.labels, UNLABELLED)).of_runs(runs)

    def near_labels(self, lead_s: float) -> Self:
        """Without the rows that no labelled row follows within `lead_s`. Each such gap starts a new run."""
        runs: list[Rows] = []
        for rows in self.runs:
            labelled_s = np.where(self.labels[rows] >= 0, self.times_s[rows], np.inf)
            next_s = np.minimum.accumulate(labelled_s[::-1])[::-1]
            kept = np.flatnonzero(next_s - self.times_s[rows] <= lead_s)
            runs += filter(len, np.split(rows[kept], np.flatnonzero(np.diff(kept) > 1) + 1))
        return self.of_runs(runs)


def consecutive(lengths: Sequence[int]) -> list[Rows]:
    """The row numbers of runs of these lengths, laid end to end."""
    return np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1])


def encode_labels(cells: Column, known: Sequence[str] = ()) -> tuple[tuple[str, ...], Rows]:
    """The classes, `known` ones first, and each row's index. Letter case makes no new class."""
    spellings, rows = np.unique(cells, return_inverse=True)
    names: dict[str, str] = {}
    for name in (*known, *filter(None, spellings.tolist())):
        names.setdefault(name.casefold(), name)
    index = {key: number for number, key in enumerate(names)} | {"": UNLABELLED}
    return tuple(names.values()), np.array([index[name.casefold()] for name in spellings.tolist()])[rows]


def readings_of(table: Table, names: Sequence[str]) -> Floats:
    """The named columns as numbers. A reading too large for the box's features is missing."""
    values = table.matrix(names)
    values[np.abs(values) >= LARGEST_READING] = np.nan
    return values


class ColumnRoles(NamedTuple):
    """Which column is which. None takes the usual name, if the table has it."""

    label: str = "label"
    group: str | None = None
    time: str | None = None
    inputs: Sequence[str] = ()  # every sensor column when empty
    ignore: Sequence[str] = ()


def input_names(table: Table, columns: ColumnRoles) -> list[str]:
    """The columns that the classifier reads: those named, or every sensor that is not ignored."""
    not_inputs = [columns.label, columns.time, *table.require(*columns.ignore)]
    named = list(dict.fromkeys(table.require(*columns.inputs)))
    names = named or sensor_columns(table, columns.group, *not_inputs)
    if not 0 < len(names) <= MAX_CHANNELS:
        raise InputError(
            f"{table.source}: has {len(names)} columns of readings; 1 to {MAX_CHANNELS} are needed"
        )
    if table.find(columns.label) in names:
        raise InputError(f"--inputs: {columns.label!r} is the label, so it cannot be an input")
    return names


def from_table(
    table: Table, columns: ColumnRoles, healthy: Sequence[str] = (), period_s: float | None = None
) -> LabelledRuns:
    """Check a table, and take its runs, labels and readings. `period_s` is for one without a time column."""
    classes, labels = encode_labels(table.text(columns.label))
    _check_classes(f"{table.source}, column {columns.label!r}", classes, labels)
    runs = list(table.runs(columns.group).values())
    times_s = table.times_s(columns.time, columns.group, period_s or 1.0)
    shown_s = table.period_s(columns.time, columns.group)
    if shown_s and period_s:
        raise InputError(f"{table.source}: has a time column, so --period-s does not apply")
    if shown_s is None and table.time_column(columns.time):
        raise InputError(f"{table.source}: {table.time_column(columns.time)} never advances within a run")
    names = input_names(table, columns)
    for name in healthy:
        if name not in classes:
            raise InputError(f"--healthy {name}: the classes of {table.source} are {', '.join(classes)}")
    return LabelledRuns(
        source=table.source,
        inputs=tuple(Input(name=name) for name in names),
        classes=classes,
        healthy=tuple(healthy) or _likely_healthy(table, classes, labels, runs),
        period_s=shown_s or period_s or 1.0,
        values=readings_of(table, names),
        times_s=times_s,
        labels=labels,
        runs=runs,
    )


def _check_classes(place: str, classes: Sequence[str], labels: Rows) -> None:
    if len(classes) < 2:
        found = f"only the class {classes[0]!r}" if classes else "no label"
        raise InputError(f"{place}: holds {found}; a classifier needs at least two classes")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{place}: holds {len(classes):,} classes, over the limit of {MAX_CLASSES}")
    for name, count in zip(classes, np.bincount(labels[labels >= 0]), strict=True):
        if count < LEAST_CLASS_ROWS:
            raise InputError(f"{place}: the class {name!r} has {count} rows; it needs {LEAST_CLASS_ROWS}")


def _likely_healthy(
    table: Table, classes: Sequence[str], labels: Rows, runs: Sequence[Rows]
) -> tuple[str, ...]:
    """The classes that a `health` column marks; else one named like `normal`; else those that open runs."""
    if table.find(HEALTH_COLUMN) in table.text_names():
        is_marked = np.strings.lower(table.text(HEALTH_COLUMN)) == "healthy"
        if marked := tuple(name for label, name in enumerate(classes) if is_marked[labels == label].all()):
            return marked
    if named := tuple(name for name in classes if name.casefold() in HEALTHY_NAMES):
        return named
    labelled_runs = (labels[rows][labels[rows] != UNLABELLED] for rows in runs)
    opening = {int(run[0]) for run in labelled_runs if len(run)}
    return tuple(name for label, name in enumerate(classes) if label in opening)


class Split(NamedTuple):
    """Which labelled rows train, validate and test."""

    training: Mask
    validation: Mask
    test: Mask
    by_time: tuple[str, ...]  # classes with too few runs, divided into early and late rows instead


def split_runs(data: LabelledRuns, seed: int, test_share: float = TEST_SHARE) -> Split:
    """Whole runs go to one side, in proportion among the runs that share their rarest class."""
    present = np.array([np.isin(range(len(data.classes)), data.labels[rows]) for rows in data.runs])
    rarest = np.where(present, present.sum(axis=0), np.inf).argmin(axis=1)
    parts = np.zeros(len(data.labels), dtype=int)
    rng = np.random.default_rng(seed)
    for stratum in np.unique(rarest):
        members = rng.permutation(np.flatnonzero(rarest == stratum))
        for run, part in zip(members, _parts(len(members), test_share), strict=True):
            parts[data.runs[run]] = part
    needed = {0, 1, 2} if test_share else {0, 1}
    # The runs of a scarce class do not reach every part, so its rows are divided by time.
    scarce = [label for label in range(len(data.classes)) if set(parts[data.labels == label]) < needed]
    in_order = np.concatenate(data.runs)
    for label in scarce:
        rows = in_order[data.labels[in_order] == label]
        parts[rows] = _parts(len(rows), test_share)
    training, validation, test = ((parts == part) & (data.labels != UNLABELLED) for part in range(3))
    return Split(training, validation, test, tuple(data.classes[label] for label in scarce))


def _parts(count: int, test_share: float) -> Rows:
    """For each of `count` items in order: 0 for training, 1 for validation or 2 for test."""
    if count < 3:
        return np.zeros(count, dtype=np.intp)
    held = [max(share > 0, round(count * share)) for share in (VALIDATION_SHARE, test_share)]
    return np.repeat([0, 1, 2], [count - sum(held), *held])
