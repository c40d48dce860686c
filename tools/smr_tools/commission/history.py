"""A plant's recorded history, brought to the form of the simulated runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from smr_edge.bundles.bundle import digest_of
from smr_edge.config.controller import Config
from smr_edge.config.graph import NORMAL
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Flags, Floats
from smr_edge.core.units import conversion
from smr_edge.diagnosis.recognition.recogniser import due_rows
from smr_edge.tables.options import ReadOptions
from smr_edge.tables.table import Table
from smr_training import api
from smr_training.classifier.history import labelled_by, suspect_notes
from smr_training.classifier.runs import HEALTH_COLUMN, HEALTHY_NAMES, ColumnRoles
from smr_training.dataset import Columns

_LABEL = "label"
_HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class History:
    """The columns `run`, `time_s`, `label` and `health`, then the plant's points that the tables have."""

    columns: Columns
    period_s: float
    notes: list[str]

    @cached_property
    def digest(self) -> str:
        numbered = (
            column if column.dtype.kind in "fi" else np.unique(column, return_inverse=True)[1]
            for column in self.columns.values()
        )
        return digest_of(*numbered)

    @property
    def faults(self) -> tuple[str, ...]:
        labels = self.columns[_LABEL][self.columns[HEALTH_COLUMN] == "fault"]
        return tuple(name for name in np.unique(labels).tolist() if name)

    def parts(self, period_s: float) -> tuple[Columns, Columns]:
        """The rows to learn from, and the last fifth of the healthy rows, thinned to `period_s`.

        A fault's rows are always learned from, since they are few.
        """
        times_s, runs = self.columns["time_s"], Table("", self.columns).runs().values()
        rows = np.concatenate([due_rows(times_s, run, period_s) for run in runs])
        is_healthy = self.columns[HEALTH_COLUMN][rows] == "healthy"
        is_late = is_healthy & (np.cumsum(is_healthy) > (1 - _HELD_OUT_SHARE) * is_healthy.sum())
        learned, held_out = (
            {name: column[part] for name, column in self.columns.items()}
            for part in (rows[~is_late], rows[is_late])
        )
        return learned, held_out


def read_history(
    paths: Sequence[Path],
    intervals: Path | None,
    healthy: Sequence[str],
    config: Config,
    reading: ReadOptions,
) -> History:
    """Read and check the tables. `healthy` names labels that are no fault, besides the graph's conditions."""
    points = {point.name: point.unit for point in (*config.plant.channels, *config.plant.setpoints)}
    table = api.as_table(list(paths), reading, [_LABEL, *points])
    found = {name: column for name in points if (column := table.find(name))}
    channels = [found[name] for name in config.plant.channel_index if name in found]
    if not channels:
        raise InputError(f"{table.source}: no column is named like a channel of {config.plant.name}")
    period_s = table.period_s()
    if period_s is None:
        raise InputError(f"{table.source}: has no column of times that advance; name it with --time")
    readings = {name: _in_unit(table, column, points[name]) for name, column in found.items()}
    notes = table.notes([*found.values(), _LABEL, HEALTH_COLUMN])
    if intervals:
        spans = api.as_intervals(intervals, reading)
        table, suspects = labelled_by(table, spans, ColumnRoles(inputs=channels), None)
        readings = {name: _in_unit(table, column, points[name]) for name, column in found.items()}
        notes += suspect_notes(suspects)
    readings = {name: values for name, values in readings.items() if np.isfinite(values).any()}
    if lacking := [name for name in points if name not in readings]:
        notes.append(f"The history has no readings of {', '.join(lacking)}.")

    labels = table.text(_LABEL) if table.find(_LABEL) else np.full(table.rows, "")
    health = _health(table, labels, healthy, config, notes)
    is_past_limit = _past_a_shutdown_limit(readings, config, table.rows) & (health == "healthy")
    if is_past_limit.any():
        notes.append(f"{is_past_limit.sum():,} rows lie past a trip or accident limit, and are not learned.")
        health, labels = np.where(is_past_limit, "", health), np.where(is_past_limit, "", labels)
    if not (health == "healthy").any():
        raise InputError(f"{table.source}: no row is healthy; name the labels that are with --healthy")
    columns = {
        "run": _run_numbers(table, health),
        "time_s": table.times_s(),
        _LABEL: labels,
        HEALTH_COLUMN: health,
    }
    return History(columns | readings, period_s, notes)


def _run_numbers(table: Table, health: np.ndarray) -> np.ndarray:
    """A new run begins with the first healthy row after a fault, so that each episode is a run of its own.

    The numbers are negative, since a simulated run's number is its seed.
    """
    numbers, last = np.zeros(table.rows, np.int64), 0
    for rows in table.runs().values():
        marked = rows[health[rows] != ""]
        recoveries = marked[1:][(health[marked[:-1]] == "fault") & (health[marked[1:]] == "healthy")]
        numbers[rows] = last - 1 - np.cumsum(np.isin(rows, recoveries))
        last = numbers[rows[-1]]
    return numbers


def _in_unit(table: Table, column: str, unit: str) -> Floats:
    try:
        gain, bias = conversion(table.units.get(column) or unit, unit)
    except ValueError:
        raise InputError(
            f"{table.source}: {column} is in {table.units[column]}, and the plant file has it in {unit}"
        ) from None
    return gain * table.numbers(column) + bias


def conditions_of(config: Config) -> set[str]:
    """The conditions that the graph's points and edges name."""
    graph = config.graph
    if graph is None:
        return set()
    named = {name for edge in graph.edges for name in edge.conditions}
    return named | {node.condition or NORMAL for node in graph.nodes.values()}


def _health(
    table: Table, labels: np.ndarray, healthy: Sequence[str], config: Config, notes: list[str]
) -> np.ndarray:
    """`healthy` or `fault` for each row, or nothing for a row that is not to be learned from."""
    present = [name for name in np.unique(labels).tolist() if name]
    if unknown := [name for name in healthy if name not in present]:
        raise InputError(
            f"--healthy {unknown[0]}: {table.source} has the labels {', '.join(present) or 'none'}"
        )
    if not healthy and table.find(HEALTH_COLUMN) in table.text_names():
        marks = np.strings.lower(table.text(HEALTH_COLUMN))
        return np.where(marks == "healthy", "healthy", np.where(marks == "", "", "fault"))
    if not present:
        notes.append("The history has no labels, so every row is taken as healthy.")
        return np.full(table.rows, "healthy")
    known = {*healthy, *conditions_of(config)}
    sound = [name for name in present if name in known or name.casefold() in HEALTHY_NAMES]
    if faults := [name for name in present if name not in sound]:
        notes.append(f"Taken as faults: {', '.join(faults)}. If that is wrong, give --healthy.")
    return np.where(np.isin(labels, sound), "healthy", np.where(labels == "", "", "fault"))


def _past_a_shutdown_limit(readings: dict[str, Floats], config: Config, rows: int) -> Flags:
    is_past = np.zeros(rows, bool)
    for limit in config.supervision.limits.values():
        if limit.kind in ("trip", "accident") and limit.channel in readings and not limit.when:
            is_past |= (readings[limit.channel] < limit.min) | (readings[limit.channel] > limit.max)
    return is_past
